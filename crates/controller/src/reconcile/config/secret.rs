//! The writes to a bootstrap Secret.

use nodeadm_api::keys;
use nodeadm_api::owner::Owner;
use nodeadm_api::status::ConfigStatus;
use nodeadm_api::stored::{PREVIOUS, Role, VALUE, payload_ledgers};
use nodeadm_api::views::{MachineGroup, Meta};
use nodeadm_node::encoding::to_base64;
use serde_json::{Value, json};
use tracing::info;

use super::gather::Situation;
use super::going_back::{self, LastGood, RolledBack};
use super::in_aws;
use super::instances::{self, Listing};
use super::joined::{self, Progress};
use super::published::{CLOUD_CONFIG, FORMAT};
use super::sibling::Sibling;
use crate::client::{Error, Kind};
use crate::state::{Halt, Problem, Run, qualified};
use crate::steps::inputs::desired::Wanted;
use crate::steps::inputs::restore;
use crate::steps::ledger::payload;
use crate::steps::shared_crds;
use nodeadm_api::conditions::{Reason, Severity};
use nodeadm_api::spec::OnFailure;
use nodeadm_lifecycle::change::Consumer;
use nodeadm_lifecycle::digests::Digests;
use nodeadm_lifecycle::join::JoinRecord;
use std::collections::BTreeSet;
use std::time::Duration;

/// A pool's launch templates may still name this many payloads before the current one.
const EARLIER_PAYLOADS: usize = 3;

pub async fn create(run: &Run<'_>, situation: &Situation<'_>, name: &str, wanted: Wanted<'_>) -> Result<(), Halt> {
    let replaces = !situation.config.status::<ConfigStatus>().data_secret_name.is_empty();
    if replaces {
        shared_crds::confirm(run, situation.config.group).await?;
    }
    post(run, name, filled(run, situation, name, wanted, replaces).await?).await?;
    announce(run, name, wanted, "published");
    Ok(())
}

/// Creates the Secret with a sibling's userdata, and keeps the payload that this names alive.
pub async fn copy(run: &Run<'_>, situation: &Situation<'_>, sibling: &Sibling) -> Result<(), Halt> {
    let mut secret = stamped(run, situation, situation.desired.digests().ok_or(Error::Stale)?).await?;
    secret["data"] = data(&sibling.userdata);
    for key in [keys::USERDATA_DIGEST, keys::USERDATA_BYTES, keys::PAYLOADS, keys::PAYLOAD_NAME, keys::REPORTS] {
        secret["metadata"]["annotations"][key] = sibling.secret.annotations.get(key).into();
    }
    post(run, &situation.secret_name, secret).await?;
    info!(secret = situation.secret_name, "the spec is refused, so Secret {} was copied", sibling.secret.name);
    Ok(())
}

/// Publishes a pool's last good userdata as its next revision, at which CAPA refreshes the instances once more.
pub async fn go_back(run: &Run<'_>, situation: &Situation<'_>, name: &str) -> Result<(), Halt> {
    let (Owner::Pool(pool), Some(failed), Some(digests)) =
        (situation.owner(), situation.own_secret(), &situation.published)
    else {
        return Err(Error::Stale.into());
    };
    let failure = going_back::cause(failed).ok_or(Error::Stale)?;
    let Some(last_good) = LastGood::of_secret(run, failed).await? else {
        let message =
            format!("the last good userdata in Secret {} was changed by hand, so the pool cannot go back", failed.name);
        return Err(Problem::new(Severity::Warning, Reason::SecretModified, message).into());
    };
    shared_crds::confirm(run, situation.config.group).await?;
    let mut secret = merged(owned(run, situation).await?, last_good.annotations());
    secret["data"] = data(&last_good.userdata);
    let ledgers = payload_ledgers(&last_good.description).take(1).chain(payload_ledgers(failed).take(EARLIER_PAYLOADS));
    let earlier = instances::record(
        Some((failed, Some(digests))),
        &Listing::of(run, pool),
        &Digests::of_secret(&last_good.description),
    );
    let annotations = json!({
        keys::PAYLOADS: payload_list(ledgers),
        keys::EARLIER_INSTANCES: earlier,
        keys::USERDATA_VERSION: new_version(),
        keys::TURN: pool.metadata.name,
        keys::ROLLED_BACK: json!(RolledBack::new(&digests.fingerprint, failure)).to_string(),
    });
    post(run, name, merged(secret, annotations)).await
}

/// Stores what has been seen of the nodes: who has joined or failed, who was listed late, and the end of a pool's turn.
pub async fn follow_nodes(run: &Run<'_>, situation: &Situation<'_>, name: &str) -> Result<Progress, Error> {
    let entry = run.get(&run.cache.secrets, name).ok_or(Error::Stale)?;
    let secret = entry.ours.as_deref().ok_or(Error::Stale)?;
    let progress = joined::observe(run, situation, secret);
    let mut changes = serde_json::Map::new();
    if progress.record != JoinRecord::of_secret(secret) {
        changes.insert(keys::JOINED.to_owned(), progress.record.annotation().into());
    }
    if let Owner::Pool(pool) = situation.owner() {
        let (record, look_again) = instances::follow(secret, &Listing::of(run, pool));
        look_again.inspect(|delay| run.requeue_after(*delay));
        changes.extend(record.map(|record| (keys::EARLIER_INSTANCES.to_owned(), record.into())));
        if secret.annotations.has(keys::TURN) && progress.is_finished && !secret.annotations.has(keys::ROLLED_BACK) {
            changes.insert(keys::TURN.to_owned(), Value::Null);
        }
    }
    if !changes.is_empty() {
        let write = async {
            shared_crds::confirm(run, situation.config.group).await?;
            run.patch_secret(name, entry.version, json!({"metadata": {"annotations": changes}})).await
        };
        match write.await {
            // Our own write wakes nothing, and the plan goes by what is stored.
            Ok(_) if progress.record.failure.is_some() => run.requeue_after(Duration::ZERO),
            Ok(_) => {}
            Err(error) => run.fail_at_end(error),
        }
    }
    Ok(progress)
}

pub async fn rewrite(run: &Run<'_>, situation: &Situation<'_>, wanted: Wanted<'_>) -> Result<(), Halt> {
    let secret = filled(run, situation, &situation.secret_name, wanted, true).await?;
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

fn new_version() -> String {
    format!("{:016x}", fastrand::u64(..))
}

fn merged(mut secret: Value, annotations: Value) -> Value {
    for (key, value) in annotations.as_object().into_iter().flatten() {
        secret["metadata"]["annotations"][key] = value.clone();
    }
    secret
}

/// Names each ledger once, in this order.
fn payload_list<'a>(ledgers: impl Iterator<Item = &'a str>) -> Option<String> {
    let mut seen = BTreeSet::new();
    Some(Vec::from_iter(ledgers.filter(|ledger| seen.insert(*ledger))).join(" ")).filter(|list| !list.is_empty())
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
    annotations[keys::ROLLED_BACK] = Value::Null;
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
    // A node that has launched reports or not by the userdata that it got, and that is not known.
    if situation.consumer != Consumer::LaunchedMachine {
        let on_failure = |policy| if policy == OnFailure::Block { joined::BLOCK } else { "Continue" };
        annotations[keys::REPORTS] = wanted.userdata.reports.map(on_failure).into();
    }
    if situation.published.as_ref().is_some_and(|published| wanted.digests.changes_node(published)) {
        annotations[keys::JOINED] = Value::Null;
    }
    if let Owner::Pool(pool) = situation.owner() {
        let digests = situation.published.as_ref().filter(|_| !situation.is_modified);
        let outgoing = situation.own_secret().map(|secret| (secret, digests));
        annotations[keys::EARLIER_INSTANCES] =
            instances::record(outgoing, &Listing::of(run, pool), wanted.digests).into();
        // Stored with the data, so that a crash before the nudge does not lose it.
        annotations[keys::USERDATA_VERSION] = replaces.then(new_version).into();
    }
    secret
}

/// The whole Secret, once the payload that it names is in AWS.
async fn filled(
    run: &Run<'_>,
    situation: &Situation<'_>,
    name: &str,
    wanted: Wanted<'_>,
    replaces: bool,
) -> Result<Value, Halt> {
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
    let last_good = match situation.own_secret().filter(|_| situation.refreshes_instances()) {
        Some(outgoing) => LastGood::of_secret(run, outgoing).await?,
        None => None,
    };
    if let Some(last_good) = &last_good {
        secret["data"][PREVIOUS] = to_base64(&last_good.userdata).into();
        secret["metadata"]["annotations"][keys::PREVIOUS] = last_good.annotations().to_string().into();
        ledgers.extend(payload_ledgers(&last_good.description).next());
    } else if situation.own_secret().is_some_and(|outgoing| outgoing.annotations.has(keys::PREVIOUS))
        && name == situation.secret_name
    {
        secret["data"][PREVIOUS] = Value::Null;
        secret["metadata"]["annotations"][keys::PREVIOUS] = Value::Null;
    }
    let annotations = &mut secret["metadata"]["annotations"];
    let is_empty = |pool: &MachineGroup| pool.instances().is_empty() && pool.spec.replicas.unwrap_or_default() == 0;
    if situation.replaces_nodes() && !matches!(situation.owner(), Owner::Pool(pool) if is_empty(pool)) {
        annotations[keys::TURN] = situation.owner().metadata().name.as_str().into();
    }
    annotations[keys::PAYLOADS] = payload_list(ledgers.into_iter()).into();
    annotations[keys::PAYLOAD_NAME] = payload.as_ref().map(|names| names.aws.as_str()).into();
    Ok(secret)
}
