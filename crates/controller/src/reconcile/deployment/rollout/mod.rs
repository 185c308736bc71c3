//! `updatePolicy: Replace` for a MachineDeployment: one rollout for each change, through its rollout-after field.
//!
//! An annotation records what was last rolled, and is written together with that field. It says when to look at the
//! Machines; they say whether a rollout is due.

mod machines;
mod plan;

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use nodeadm_api::conditions::{Reason, Severity};
use nodeadm_api::keys;
use nodeadm_api::spec::UpdatePolicy;
use nodeadm_lifecycle::rollout::{self, Record};
use nodeadm_lifecycle::rollout_after;
use serde_json::{Value, json};
use tracing::info;

use super::Situation;
use crate::client::{Error, Kind, Write};
use crate::state::{Halt, LastRolled, Problem, Run, Settling, qualified};
use crate::steps::inputs::cluster_secret;
use crate::steps::status::events;
use crate::steps::{rolled, shared_crds};
use plan::{Last, RolloutPlan, RolloutState, Scope, Start};

/// Cluster API acts on the field only once its own clock has passed it.
const CLOCK_MARGIN: SignedDuration = SignedDuration::from_millis(500);

/// Starts a rollout if one is due, and fails if it cannot be started. `is_publishable` says that a new Machine would get
/// userdata.
pub(super) async fn advance(run: &Run<'_>, situation: &Situation, is_publishable: bool) -> Result<(), Halt> {
    let Situation { deployment, template, cluster, desired } = situation;
    let Some(spec) = &desired.spec else { return Ok(()) };
    if spec.update_policy != Some(UpdatePolicy::Replace) {
        run.cache.last_rolled.put_derived(&run.task.key, Some(LastRolled::OtherPolicy));
        return Ok(store(run, situation, None, json!({})).await?);
    }
    let Some(digests) = desired.digests().filter(|_| is_publishable || desired.salt().is_some()) else { return Ok(()) };
    let salt = cluster_secret::salt(run, cluster).await?;
    let mut current = Record::new(&salt, template.group, &template.metadata.name, digests);
    current.shape = Some(rollout::shape(deployment.machine()));

    let inputs = format!("{} {:?}", current.inputs, current.shape);
    let settling = Settling::of(inputs, run.cache.settling.peek(&run.task.key).as_deref());
    let (time_left, now) = (settling.time_left(rolled::delay(run)), Timestamp::now());
    let state = RolloutState {
        last: last(run, situation, &salt, &current),
        current,
        is_publishable,
        is_paused: deployment.is_rollout_paused(),
        rollout_after: deployment.rollout_after(),
        has_settled: time_left.is_zero(),
        now,
    };
    if let Some(scheduled) = state.scheduled() {
        run.requeue_after(now.duration_until(scheduled).unsigned_abs());
    }
    let settle = || {
        run.cache.settling.put_derived(&run.task.key, Some(settling));
        run.requeue_after(time_left);
    };
    match plan::plan(state) {
        RolloutPlan::Nothing => run.cache.settling.put_derived(&run.task.key, None),
        RolloutPlan::Store(record) => store(run, situation, Some(&record), json!({})).await?,
        RolloutPlan::Settle(last) => {
            remember(run, situation, &last);
            settle();
        }
        RolloutPlan::Recover { current, can_roll } => {
            if !machines::need_rollout(run, situation, Scope::MadeUnderReplace, now).await? {
                store(run, situation, Some(&current), json!({})).await?;
            } else if can_roll {
                roll(run, situation, &current.unknown(), Box::new(current)).await?;
            } else if !time_left.is_zero() {
                settle();
            }
        }
        RolloutPlan::RollIfBehind { last, current, scope } => {
            if machines::need_rollout(run, situation, scope, now).await? {
                roll(run, situation, &last, current).await?;
            } else {
                info!("no Machine needs another rollout to get the change");
                store(run, situation, Some(&current), json!({})).await?;
            }
        }
    }
    Ok(())
}

/// The stored record or, if that is lost or has another salt, the one that this controller remembers.
fn last(run: &Run<'_>, situation: &Situation, salt: &str, current: &Record) -> Last {
    let Situation { deployment, template: present, .. } = situation;
    let stored = rolled::last(deployment).filter(|stored| stored.is_comparable_to(current));
    match (stored, run.cache.last_rolled.peek(&run.task.key).as_deref()) {
        (Some(mut stored), Some(LastRolled::Record { record, .. })) if record.inputs == stored.inputs => {
            stored.pending_since = stored.pending_since.or(record.pending_since.clone());
            Last::Stored(stored)
        }
        (Some(stored), _) => Last::Stored(stored),
        (None, Some(LastRolled::OtherPolicy)) => Last::OtherPolicy,
        (None, Some(LastRolled::Record { record, template, digests }))
            if *template == qualified(present.group, &present.metadata.name) =>
        {
            Last::Remembered(Record::new(salt, present.group, &present.metadata.name, digests).with_state_of(record))
        }
        (None, _) => Last::Lost,
    }
}

/// A record is remembered with the unsalted digests that it was made from, if those are known.
fn remember(run: &Run<'_>, situation: &Situation, record: &Record) {
    let Situation { template, desired, .. } = situation;
    let earlier = run.cache.last_rolled.peek(&run.task.key);
    let earlier = match earlier.as_deref() {
        Some(LastRolled::Record { digests, .. }) => Some(digests),
        _ => None,
    };
    let Some(salt) = desired.salt() else { return };
    let is_its_source =
        |it: &&_| Record::new(salt, template.group, &template.metadata.name, it).inputs == record.inputs;
    let remembered = desired.digests().into_iter().chain(earlier).find(is_its_source).map(|digests| {
        let template = qualified(template.group, &template.metadata.name);
        LastRolled::Record { record: Box::new(record.clone()), template, digests: digests.clone() }
    });
    run.cache.last_rolled.put_derived(&run.task.key, remembered);
}

/// Reads the MachineDeployment afresh, because the cache has neither the field's managers nor, perhaps, our own last
/// rollout.
async fn roll(run: &Run<'_>, situation: &Situation, last: &Record, mut current: Box<Record>) -> Result<(), Halt> {
    shared_crds::confirm(run, situation.template.group).await?;
    let live: Value = run.api.get(Kind::DEPLOYMENT, &run.task.key).await?.ok_or(Error::Stale)?;
    let mut patch = json!({"metadata": {"resourceVersion": live["metadata"]["resourceVersion"]}});
    match plan::start(&live, &situation.deployment) {
        Start::Stale => Err(Error::Stale.into()),
        Start::Blocked { applier } => {
            let mut owed = last.clone();
            owed.owed_at = Some(rollout_after::value(&live).to_owned());
            store(run, situation, Some(&owed), patch).await?;
            let message = format!(
                "a rollout is due, but {applier} manages the MachineDeployment's rollout-after field; \
                 set it to the present time there, or remove it there"
            );
            Err(Problem::new(Severity::Warning, Reason::RolloutBlocked, message).into())
        }
        Start::Now => {
            let now = (Timestamp::now() - CLOCK_MARGIN).strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
            patch["spec"] = rollout_after::set_to(&now, run.api.version(Kind::DEPLOYMENT).await?);
            current.has_rolled = true;
            store(run, situation, Some(&current), patch).await?;
            if !situation.deployment.is_on_delete() {
                let why = format!("these changed: {}", current.named.changes_since(&last.named));
                events::replacing_nodes(run.context, Kind::DEPLOYMENT, &situation.deployment.metadata, &why).await;
            }
            Ok(())
        }
    }
}

/// Writes the record, or removes it, together with `patch`. It writes nothing if that would change nothing.
async fn store(run: &Run<'_>, situation: &Situation, record: Option<&Record>, mut patch: Value) -> Result<(), Error> {
    let deployment = &situation.deployment;
    let is_stored = match record {
        Some(_) => rolled::last(deployment).as_ref() == record,
        None => !deployment.metadata.annotations.has(keys::ROLLED),
    };
    if !is_stored || patch.get("spec").is_some() {
        patch["metadata"]["annotations"][keys::ROLLED] = record.map(Record::annotation).into();
        run.write(&run.cache.deployments, Kind::DEPLOYMENT, run.task.key.name(), Write::Merge(patch)).await?;
    }
    record.inspect(|record| remember(run, situation, record));
    if record.is_none_or(|record| record.owed_at.is_none()) {
        run.cache.settling.put_derived(&run.task.key, None);
    }
    Ok(())
}
