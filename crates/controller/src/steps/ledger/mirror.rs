//! Says what a node group's mirror should hold, by writing its ledger. AWS is left to the ledger's own task.

use nodeadm_api::Group;
use nodeadm_api::aws_names::mirror_path;
use nodeadm_api::conditions::Severity;
use nodeadm_api::owner::Owner;
use nodeadm_api::spec::{SecretsManagerMode, Spec};
use nodeadm_api::status::{MirrorState, MirrorStatus};
use nodeadm_api::stored::Role;
use nodeadm_api::views::Cluster;
use nodeadm_node::encoding::digest_fields;

use crate::aws::IdentityName;
use crate::client::Kind;
use crate::state::{Halt, Run};
use crate::steps::inputs::{cluster_secret, restore};
use crate::steps::ledger::address::Address;
use crate::steps::ledger::{self, Contents};

pub struct Request<'a> {
    pub owner: Owner<'a>,
    pub cluster: &'a Cluster,
    pub source: Group,
    pub spec: &'a Spec,
    /// With none, the mirror keeps the last good one.
    pub userdata: Option<&'a [u8]>,
}

pub fn is_on(run: &Run<'_>, spec: &Spec) -> bool {
    spec.secrets_manager.mode.map_or(run.context.options.mirror_by_default, |mode| mode == SecretsManagerMode::Mirror)
}

/// A failure shows in the status and is tried again, but holds no Machine back.
pub async fn keep(run: &Run<'_>, request: Request<'_>) -> MirrorStatus {
    let (kind, name) = request.owner.node_group();
    let (address, identity) = match Address::in_cluster(run, request.cluster, mirror_path(kind, name)) {
        Ok(found) => found,
        Err(problem) => {
            return MirrorStatus { name: String::new(), state: MirrorState::Failed, message: problem.message };
        }
    };
    let (is_brief, message) = match write_ledger(run, &request, &address, &identity).await {
        Ok(()) | Err(Halt::Pending) => {
            return ledger::status(run, request.cluster, &address.ledger_name(Role::Mirror), address.aws_name());
        }
        Err(Halt::Blocked(problem)) => (problem.severity == Severity::Info, problem.message),
        Err(Halt::Failed(error)) => {
            let stalled = (error.is_conflict(), format!("the mirror's Secret could not be written: {error}"));
            run.fail_at_end(error);
            stalled
        }
    };
    MirrorStatus {
        name: address.aws_name(),
        state: if is_brief { MirrorState::Pending } else { MirrorState::Failed },
        message,
    }
}

async fn write_ledger(
    run: &Run<'_>,
    request: &Request<'_>,
    address: &Address,
    identity: &IdentityName,
) -> Result<(), Halt> {
    let Some(value) = request.userdata else { return Ok(()) };
    let (owner, name) = (request.owner.metadata(), address.ledger_name(Role::Mirror));
    if restore::is_restored(owner) && run.get(&run.cache.secrets, &name).is_none() {
        restore::await_secret(run, owner, &name)?;
    }
    let salt = cluster_secret::salt(run, request.cluster).await?;
    let kms_key = &request.spec.secrets_manager.kms_key_id;
    let contents = Contents {
        role: Role::Mirror,
        address,
        identity,
        kms_key,
        source: request.source,
        owner: (Kind::node_group(request.owner.node_group().0), owner),
        value,
        version: &digest_fields([salt.as_bytes(), kms_key.as_bytes(), value]),
        more_annotations: &[],
    };
    ledger::write(run, contents).await
}
