//! Writes a ledger, on behalf of the task that knows what it should hold.

pub mod address;
pub mod identity;
pub mod mirror;
pub mod payload;

use nodeadm_api::status::{MirrorState, MirrorStatus};
use nodeadm_api::stored::{Role, VALUE, is_synced};
use nodeadm_api::views::{Cluster, Meta};
use nodeadm_api::{Group, keys};
use nodeadm_node::encoding::{digest_fields, to_base64};
use serde_json::{Value, json};

use crate::aws::IdentityName;
use crate::client::Kind;
use crate::state::{Halt, Problem, Run, has_our_finalizer};
use crate::steps::ledger::address::Address;
use crate::steps::shared_crds;

/// What a ledger should hold.
pub struct Contents<'a> {
    pub role: Role,
    pub address: &'a Address,
    pub identity: &'a IdentityName,
    pub kms_key: &'a str,
    pub source: Group,
    pub owner: (Kind, &'a Meta),
    pub value: &'a [u8],
    /// A salted digest of the value and the key.
    pub version: &'a str,
    pub more_annotations: &'a [(&'a str, &'a str)],
}

/// Does nothing while an earlier ledger of that name is being deleted; its end wakes the task.
pub async fn write(run: &Run<'_>, contents: Contents<'_>) -> Result<(), Halt> {
    let Contents { role, address, identity, kms_key, source, owner, value, mut version, more_annotations } = contents;
    let name = address.ledger_name(role);
    let _turn = run.context.ledger_writers.enter(&run.key(&name).to_string()).await;
    let secret = run.get(&run.cache.secrets, &name);
    let foreign = || Problem::foreign_secret(&name, "the copy in Secrets Manager");
    let existing = secret.as_ref().map(|secret| secret.as_role(role).ok_or_else(foreign)).transpose()?;
    if let Some(held) = existing.map(|ledger| &ledger.annotations)
        && held.get(keys::AWS_VERSION).is_some_and(|held| held != version)
        && held.text(keys::AWS_KMS_KEY) == kms_key
        && held.text(keys::USERDATA_DIGEST) == digest_fields([value])
    {
        // Only the salt is new.
        version = held.text(keys::AWS_VERSION);
    }
    let annotations = [
        (keys::AWS_REGION, address.region.as_str()),
        (keys::AWS_PREFIX, &address.prefix),
        (keys::AWS_PATH, &address.path),
        (keys::AWS_KMS_KEY, kms_key),
        (keys::AWS_VERSION, version),
        (keys::SOURCE_GROUP, source.name()),
    ];
    let annotations = [&annotations, more_annotations].concat();
    let mut finalizers = vec![keys::FINALIZER];
    if let Some(ledger) = existing {
        let is_current = annotations.iter().all(|(key, value)| ledger.annotations.text(key) == *value)
            && ledger.annotations.has(keys::USERDATA_DIGEST)
            && has_our_finalizer(ledger);
        if is_current || ledger.is_deleting() {
            return Ok(());
        }
        finalizers.extend(ledger.finalizers.iter().map(String::as_str).filter(|other| *other != keys::FINALIZER));
    }
    let (identity, digest) = (identity.to_string(), digest_fields([value]));
    let derived = [(keys::AWS_IDENTITY, identity.as_str()), (keys::USERDATA_DIGEST, &digest)];
    let mut ledger = json!({
        "metadata": {
            "labels": {keys::CLUSTER_NAME: address.tenant.cluster, keys::ROLE: role.label()},
            "annotations": annotations.into_iter().chain(derived).collect::<Value>(),
            "finalizers": finalizers,
        },
        "data": {VALUE: to_base64(value)},
    });
    let written = if let Some(secret) = &secret {
        shared_crds::confirm(run, source).await?;
        run.patch_secret(&name, secret.version, ledger).await.map(drop)
    } else {
        ledger["metadata"]["ownerReferences"] = json!([run.api.reference(owner.0, owner.1).await?]);
        run.create_secret(&name, ledger).await
    };
    written.map_err(|error| Halt::of_write(run, &name, error))
}

/// How the ledger of this name stands.
pub fn status(run: &Run<'_>, cluster: &Cluster, ledger_name: &str, aws_name: String) -> MirrorStatus {
    let secret = run.get(&run.cache.secrets, ledger_name);
    let (state, message) = match secret.as_ref().and_then(|secret| secret.ours.as_deref()) {
        None => (MirrorState::Pending, "there is nothing to send to AWS yet".to_owned()),
        Some(ledger) => match ledger.annotations.get(keys::AWS_ERROR) {
            Some(error) => (MirrorState::Failed, error.to_owned()),
            None if is_synced(ledger) => (MirrorState::Synced, String::new()),
            None if run.is_selected(&cluster.metadata) => (MirrorState::Pending, "being sent to AWS".to_owned()),
            None => {
                let (name, label, value) =
                    (&cluster.metadata.name, keys::WATCH_FILTER, &run.context.options.watch_filter);
                let message =
                    format!("--watch-filter leaves Cluster {name} to another controller; label it {label}={value}");
                (MirrorState::Failed, message)
            }
        },
    };
    MirrorStatus { name: aws_name, state, message }
}
