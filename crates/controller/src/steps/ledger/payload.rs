//! Sees to it that a Fetch-mode payload is in AWS before any userdata names it.

use crate::runtime::Stored;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use nodeadm_api::TEMPLATE_KIND;
use nodeadm_api::conditions::{Reason, Severity};
use nodeadm_api::spec::Spec;
use nodeadm_api::status::MirrorState;
use nodeadm_api::stored::{Role, is_synced};
use nodeadm_api::views::{Cluster, MachineGroup};
use nodeadm_api::{Group, keys};
use nodeadm_node::{Payload, PayloadStore};
use serde_json::json;

use crate::client::{Error, Kind};
use crate::state::{Halt, Problem, Run};
use crate::steps::inputs::cluster_secret;
use crate::steps::ledger::address::Address;
use crate::steps::ledger::{self, Contents};

/// An unused payload is safe from the sweep for far longer than this.
const RECENT: SignedDuration = SignedDuration::from_hours(1);

pub async fn store(run: &Run<'_>, cluster: &Cluster, group: Group) -> Result<PayloadStore, Halt> {
    let (address, _) = Address::in_cluster(run, cluster, String::new())?;
    Ok(PayloadStore::new(address.folder(), &cluster_secret::salt(run, cluster).await?, group))
}

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub payload: &'a Payload,
    pub cluster: &'a Cluster,
    pub source: Group,
    pub spec: &'a Spec,
    pub is_for_pool: bool,
}

pub struct Names {
    pub ledger: String,
    pub aws: String,
}

impl Request<'_> {
    pub fn names(&self, run: &Run<'_>) -> Result<Names, Problem> {
        let (address, _) = Address::in_cluster(run, self.cluster, self.payload.path())?;
        Ok(Names { ledger: address.ledger_name(Role::Payload), aws: address.aws_name() })
    }
}

/// Why AWS does not have the payload, if it has been asked to store it and has not.
pub fn refusal(run: &Run<'_>, request: Request<'_>) -> Option<Problem> {
    let names = request.names(run).ok()?;
    let secret = run.get(&run.cache.secrets, &names.ledger)?;
    let status = ledger::status(run, request.cluster, &names.ledger, names.aws);
    (status.state == MirrorState::Failed && !is_synced(secret.as_role(Role::Payload)?)).then(|| {
        let message =
            format!("the payload cannot be stored as {}, and will be tried again: {}", status.name, status.message);
        Problem::new(Severity::Warning, Reason::PayloadNotStored, message)
    })
}

/// Whether a bootstrap Secret names the payload of this ledger, or the next node of a MachineDeployment may.
pub fn is_in_use(run: &Run<'_>, ledger: &str, cluster: &str) -> bool {
    let is_unreported = |deployment: &Stored<MachineGroup>| {
        let template = deployment.machine().bootstraps_from(TEMPLATE_KIND);
        let template = template.and_then(|(group, name)| run.get(run.cache.templates(group), name));
        template.is_some_and(|template| run.is_selected(&template.metadata) && !deployment.metadata.is_deleting())
            && run.get(&run.cache.reports, &deployment.metadata.name).is_none()
    };
    run.has_any(&run.cache.secrets, ledger)
        || run.has_any(&run.cache.reports, ledger)
        || run.list(&run.cache.deployments, cluster).iter().any(is_unreported)
}

/// Succeeds once the payload is in AWS.
pub async fn provide(run: &Run<'_>, request: Request<'_>) -> Result<Names, Halt> {
    let (address, identity) = Address::in_cluster(run, request.cluster, request.payload.path())?;
    let contents = Contents {
        role: Role::Payload,
        address: &address,
        identity: &identity,
        kms_key: &request.spec.secrets_manager.kms_key_id,
        source: request.source,
        owner: (Kind::CLUSTER, &request.cluster.metadata),
        value: &request.payload.packed,
        version: &request.payload.id,
        more_annotations: if request.is_for_pool { &[(keys::USED_BY_POOL, "true")] } else { &[] },
    };
    ledger::write(run, contents).await?;
    let names = Names { ledger: address.ledger_name(Role::Payload), aws: address.aws_name() };
    let secret = run.get(&run.cache.secrets, &names.ledger).ok_or(Error::Stale)?;
    let ledger = secret.as_role(Role::Payload).ok_or(Error::Stale)?;
    if !is_synced(ledger) {
        return Err(refusal(run, request).map_or(Halt::Pending, Halt::Blocked));
    }
    let now = Timestamp::now();
    if ledger.annotations.text(keys::UNUSED_SINCE).parse().is_ok_and(|since| now.duration_since(since) > RECENT) {
        // This and the sweep both name the version that they saw, so only one of them can win.
        let restart = json!({"metadata": {"annotations": {keys::UNUSED_SINCE: now.to_string()}}});
        run.patch_secret(&names.ledger, secret.version, restart).await?;
    }
    Ok(names)
}
