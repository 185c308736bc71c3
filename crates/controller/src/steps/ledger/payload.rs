//! Sees to it that a Fetch-mode payload is in AWS before any userdata names it.

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use nodeadm_api::conditions::{Reason, Severity};
use nodeadm_api::spec::Spec;
use nodeadm_api::status::MirrorState;
use nodeadm_api::stored::{Role, is_synced};
use nodeadm_api::views::Cluster;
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
        let status = ledger::status(run, request.cluster, &names.ledger, names.aws);
        if status.state != MirrorState::Failed {
            return Err(Halt::Pending);
        }
        let message =
            format!("the payload cannot be stored as {}, and will be tried again: {}", status.name, status.message);
        return Err(Problem::new(Severity::Warning, Reason::PayloadNotStored, message).into());
    }
    let now = Timestamp::now();
    if ledger.annotations.text(keys::UNUSED_SINCE).parse().is_ok_and(|since| now.duration_since(since) > RECENT) {
        // This and the sweep both name the version that they saw, so only one of them can win.
        let restart = json!({"metadata": {"annotations": {keys::UNUSED_SINCE: now.to_string()}}});
        run.patch_secret(&names.ledger, secret.version, restart).await?;
    }
    Ok(names)
}
