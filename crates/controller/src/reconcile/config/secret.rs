//! The writes to a bootstrap Secret.

use nodeadm_api::keys;
use nodeadm_api::owner::Owner;
use nodeadm_api::status::ConfigStatus;
use nodeadm_api::stored::{Role, VALUE, payload_ledgers};
use nodeadm_api::views::Meta;
use nodeadm_node::encoding::to_base64;
use serde_json::{Value, json};
use tracing::info;

use super::gather::Situation;
use super::in_aws;
use super::instances::{self, Listing};
use super::published::{CLOUD_CONFIG, FORMAT};
use super::sibling::Sibling;
use crate::client::{Error, Kind};
use crate::state::{Halt, Run, qualified};
use crate::steps::inputs::desired::Wanted;
use crate::steps::inputs::restore;
use crate::steps::ledger::payload;
use crate::steps::shared_crds;
use nodeadm_lifecycle::digests::Digests;

/// A pool's launch templates may still name this many payloads before the current one.
const EARLIER_PAYLOADS: usize = 3;

pub async fn create(run: &Run<'_>, situation: &Situation<'_>, name: &str, wanted: Wanted<'_>) -> Result<(), Halt> {
    let replaces = !situation.config.status::<ConfigStatus>().data_secret_name.is_empty();
    if replaces {
        shared_crds::confirm(run, situation.config.group).await?;
    }
    post(run, name, filled(run, situation, wanted, replaces).await?).await?;
    announce(run, name, wanted, "published");
    Ok(())
}

/// Creates the Secret with a sibling's userdata, and keeps the payload that this names alive.
pub async fn copy(run: &Run<'_>, situation: &Situation<'_>, sibling: &Sibling) -> Result<(), Halt> {
    let mut secret = stamped(run, situation, situation.desired.digests().ok_or(Error::Stale)?).await?;
    secret["data"] = data(&sibling.userdata);
    for key in [keys::USERDATA_DIGEST, keys::USERDATA_BYTES, keys::PAYLOADS, keys::PAYLOAD_NAME] {
        secret["metadata"]["annotations"][key] = sibling.secret.annotations.get(key).into();
    }
    post(run, &situation.secret_name, secret).await?;
    info!(secret = situation.secret_name, "the spec is refused, so Secret {} was copied", sibling.secret.name);
    Ok(())
}

/// Records the instances that CAPA has listed late, and that may have launched before a pool's Secret was written.
pub async fn follow_listing(run: &Run<'_>, situation: &Situation<'_>, name: &str) -> Result<(), Error> {
    let (Owner::Pool(pool), Some(entry)) = (situation.owner(), run.get(&run.cache.secrets, name)) else {
        return Ok(());
    };
    let Some(secret) = entry.ours.as_deref() else { return Ok(()) };
    let (record, look_again) = instances::follow(secret, &Listing::of(run, pool));
    look_again.inspect(|delay| run.requeue_after(*delay));
    if let Some(record) = record {
        shared_crds::confirm(run, situation.config.group).await?;
        run.patch_secret(name, entry.version, json!({"metadata": {"annotations": {keys::EARLIER_INSTANCES: record}}}))
            .await?;
    }
    Ok(())
}

pub async fn rewrite(run: &Run<'_>, situation: &Situation<'_>, wanted: Wanted<'_>) -> Result<(), Halt> {
    let secret = filled(run, situation, wanted, true).await?;
    patch(run, situation, secret).await?;
    announce(run, &situation.secret_name, wanted, "rewritten");
    Ok(())
}

pub async fn put_back(run: &Run<'_>, situation: &Situation<'_>, wanted: Wanted<'_>) -> Result<(), Halt> {
    patch(run, situation, with_data(run, stamped(run, situation, wanted.digests).await?, situation, wanted, true))
        .await?;
    announce(run, &situation.secret_name, wanted, "put back after an edit by hand");
    Ok(())
}

pub async fn restamp(run: &Run<'_>, situation: &Situation<'_>, digests: &Digests) -> Result<(), Halt> {
    patch(run, situation, stamped(run, situation, digests).await?).await
}

/// With a stale UID the Secret would be collected, and with no owner it would be left behind.
pub async fn mend_ownership(run: &Run<'_>, situation: &Situation<'_>) -> Result<(), Halt> {
    let is_sound = situation.own_secret().is_some_and(|secret| {
        secret.controller().is_some_and(|owner| owner.uid == situation.config.metadata.uid)
            && secret.labels.text(keys::CLUSTER_NAME) == situation.cluster.metadata.name
    });
    if is_sound { Ok(()) } else { patch(run, situation, owned(run, situation).await?).await }
}

/// Deletes a pool's earlier revisions, once the pool has moved on to `current`.
pub async fn drop_superseded(run: &Run<'_>, situation: &Situation<'_>, current: &str) -> Result<(), Error> {
    let config = situation.config;
    if situation.revision == 1 || situation.owner().machine().bootstrap.data_secret_name != current {
        return Ok(());
    }
    for secret in run.list(&run.cache.secrets, &qualified(config.group, &config.metadata.name)) {
        let is_superseded =
            |old: &&Meta| old.name != current && old.controller().is_some_and(|owner| owner.uid == config.metadata.uid);
        if let Some(old) = secret.ours.as_deref().filter(is_superseded) {
            shared_crds::confirm(run, config.group).await?;
            run.api.delete(Kind::SECRET, &run.key(&old.name), secret.version).await?;
        }
    }
    Ok(())
}

fn announce(run: &Run<'_>, secret: &str, wanted: Wanted<'_>, what: &str) {
    let bytes = wanted.userdata.text.len();
    run.context.metrics.published(bytes);
    info!(secret, bytes, "{what}");
}

fn data(userdata: &[u8]) -> Value {
    json!({VALUE: to_base64(userdata), FORMAT: to_base64(CLOUD_CONFIG)})
}

async fn post(run: &Run<'_>, name: &str, mut secret: Value) -> Result<(), Halt> {
    if let Some(annotations) = secret["metadata"]["annotations"].as_object_mut() {
        annotations.retain(|_, value| !value.is_null());
    }
    run.create_secret(name, secret).await.map_err(|error| Halt::of_write(run, name, error))
}

async fn patch(run: &Run<'_>, situation: &Situation<'_>, patch: Value) -> Result<(), Halt> {
    shared_crds::confirm(run, situation.config.group).await?;
    let (name, version) = (&situation.secret_name, situation.secret.as_ref().ok_or(Error::Stale)?.version);
    run.patch_secret(name, version, patch).await.map(drop).map_err(|error| Halt::of_write(run, name, error))
}

/// The Secret's labels and owner.
async fn owned(run: &Run<'_>, situation: &Situation<'_>) -> Result<Value, Error> {
    let (config, kind) = (situation.config, Kind::config(situation.config.group));
    let mut controller = match situation.own_secret() {
        Some(secret) if !restore::is_owned_by(secret, &config.metadata) => {
            restore::confirmed_reference(run, kind, &config.metadata).await?
        }
        _ => run.api.reference(kind, &config.metadata).await?,
    };
    controller["controller"] = true.into();
    Ok(json!({"metadata": {
        "labels": {keys::CLUSTER_NAME: situation.cluster.metadata.name, keys::ROLE: Role::Bootstrap.label()},
        "annotations": {keys::CONFIG: qualified(config.group, &config.metadata.name)},
        "ownerReferences": [controller],
    }}))
}

/// Adds the digests of the inputs and of the node.
async fn stamped(run: &Run<'_>, situation: &Situation<'_>, digests: &Digests) -> Result<Value, Error> {
    let mut secret = owned(run, situation).await?;
    let annotations = &mut secret["metadata"]["annotations"];
    annotations[keys::SPEC_DIGEST] = digests.fingerprint.spec.as_str().into();
    annotations[keys::REFERENCES_DIGEST] = digests.fingerprint.references.as_str().into();
    annotations[keys::NODE_DIGEST] = digests.fingerprint.node.as_ref().map(ToString::to_string).into();
    annotations[keys::INPUT_DIGESTS] = digests.named.annotation().into();
    Ok(secret)
}

/// Adds the userdata. Annotations that no longer apply are null.
fn with_data(run: &Run<'_>, mut secret: Value, situation: &Situation, wanted: Wanted<'_>, replaces: bool) -> Value {
    let (userdata, digest) = (&wanted.userdata.text, &wanted.userdata.digest);
    secret["data"] = data(userdata.as_bytes());
    let annotations = &mut secret["metadata"]["annotations"];
    annotations[keys::USERDATA_DIGEST] = digest.as_str().into();
    annotations[keys::USERDATA_BYTES] = userdata.len().to_string().into();
    if let Owner::Pool(pool) = situation.owner() {
        let digests = situation.published.as_ref().filter(|_| !situation.is_modified);
        let outgoing = situation.own_secret().map(|secret| (secret, digests));
        annotations[keys::EARLIER_INSTANCES] =
            instances::record(outgoing, &Listing::of(run, pool), wanted.digests).into();
        // Stored with the data, so that a crash before the nudge does not lose it.
        annotations[keys::USERDATA_VERSION] = replaces.then(|| format!("{:016x}", fastrand::u64(..))).into();
    }
    secret
}

/// The whole Secret, once the payload that it names is in AWS.
async fn filled(run: &Run<'_>, situation: &Situation<'_>, wanted: Wanted<'_>, replaces: bool) -> Result<Value, Halt> {
    let payload = match in_aws::payload_request(situation, wanted.userdata) {
        Some(request) => Some(payload::provide(run, request).await?),
        None => None,
    };
    let mut secret = with_data(run, stamped(run, situation, wanted.digests).await?, situation, wanted, replaces);
    let current = payload.as_ref().map(|names| names.ledger.as_str());
    let mut ledgers = Vec::from_iter(current);
    if matches!(situation.owner(), Owner::Pool(_)) {
        let earlier = situation.own_secret().into_iter().flat_map(payload_ledgers);
        ledgers.extend(earlier.filter(|earlier| Some(*earlier) != current).take(EARLIER_PAYLOADS));
    }
    let annotations = &mut secret["metadata"]["annotations"];
    annotations[keys::PAYLOADS] = (!ledgers.is_empty()).then(|| ledgers.join(" ")).into();
    annotations[keys::PAYLOAD_NAME] = payload.as_ref().map(|names| names.aws.as_str()).into();
    Ok(secret)
}
