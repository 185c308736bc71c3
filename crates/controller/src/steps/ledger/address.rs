//! Where in AWS a ledger's secret lives.

use nodeadm_api::aws_names;
use nodeadm_api::conditions::{Reason, Severity};
use nodeadm_api::keys;
use nodeadm_api::stored::{Role, with_suffix};
use nodeadm_api::views::{Cluster, Meta};
use nodeadm_node::encoding::digest_fields;

use crate::aws::IdentityName;
use crate::client::is_object_name;
use crate::state::{Problem, Run};

/// Whose an AWS secret is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tenant {
    pub namespace: String,
    pub cluster: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    pub region: String,
    pub prefix: String,
    pub tenant: Tenant,
    pub path: String,
}

impl Address {
    /// Where a new secret of this cluster goes, and as whom.
    pub fn in_cluster(run: &Run<'_>, cluster: &Cluster, path: String) -> Result<(Address, IdentityName), Problem> {
        let unusable = |message: String| Problem::new(Severity::Error, Reason::SecretsManagerUnusable, message);
        let name = &cluster.metadata.name;
        let control_plane = run.control_plane(cluster).ok_or_else(|| {
            unusable(format!(
                "Secrets Manager needs the region and identity of an AWSManagedControlPlane, and Cluster {name} has \
                 none; set spec.secretsManager.mode to Disabled"
            ))
        })?;
        if !is_region(&control_plane.spec.region) {
            let name = &control_plane.metadata.name;
            return Err(unusable(format!("spec.region of AWSManagedControlPlane {name} is not a region; set it")));
        }
        let address = Address {
            region: control_plane.spec.region.clone(),
            prefix: run.context.options.secrets_manager_prefix.clone(),
            tenant: Tenant { namespace: cluster.metadata.namespace.clone(), cluster: name.clone() },
            path,
        };
        Ok((address, IdentityName::of(&control_plane)))
    }

    /// Tenants can write Secrets, so the namespace is the real one and no part may leave its place in the name.
    pub fn of_ledger(ledger: &Meta) -> Option<Address> {
        let stored = |key: &str| ledger.annotations.text(key).to_owned();
        let address = Address {
            region: stored(keys::AWS_REGION),
            prefix: stored(keys::AWS_PREFIX),
            tenant: Tenant {
                namespace: ledger.namespace.clone(),
                cluster: ledger.labels.text(keys::CLUSTER_NAME).to_owned(),
            },
            path: stored(keys::AWS_PATH),
        };
        let is_sound = is_region(&address.region)
            && is_object_name(&address.tenant.cluster)
            && address.path.split('/').all(is_object_name)
            && Role::of(ledger).is_some_and(|role| role.is_ledger() && address.ledger_name(role) == ledger.name);
        is_sound.then_some(address)
    }

    pub fn aws_name(&self) -> String {
        format!("{}/{}", self.folder(), self.path)
    }

    pub fn folder(&self) -> String {
        aws_names::folder(&self.prefix, &self.tenant.namespace, &self.tenant.cluster)
    }

    /// One address has one ledger, so two can never fight over an AWS secret.
    pub fn ledger_name(&self, role: Role) -> String {
        let id = digest_fields([&self.region, &self.aws_name()]);
        with_suffix(&self.tenant.cluster, &format!("nodeadm-{}-{}", role.label(), &id[..16]))
    }
}

/// The region becomes part of a host name.
pub fn is_region(region: &str) -> bool {
    region.len() <= 32 && is_object_name(region) && !region.contains('.')
}
