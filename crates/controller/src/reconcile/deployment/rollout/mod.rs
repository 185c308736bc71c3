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
use crate::steps::turns::{self, Place};
use crate::steps::{rolled, shared_crds};
use nodeadm_api::owner::Owner;
use plan::{Last, RolloutPlan, RolloutState, Scope, Step, Survey};

/// Cluster API acts on the field only once its own clock has passed it.
const CLOCK_MARGIN: SignedDuration = SignedDuration::from_millis(500);

/// Starts a rollout if one is due, and fails if it cannot be started. `is_publishable` says that a new Machine would get
/// userdata.
pub(super) async fn advance(run: &Run<'_>, situation: &Situation, is_publishable: bool) -> Result<(), Halt> {
    let mut place = Place::Out;
    let outcome = decide_and_apply(run, situation, is_publishable, &mut place).await;
    turns::take_place(run, Owner::Deployment(&situation.deployment), place);
    outcome
}

/// `place` is where the group is left in its Cluster's queue.
async fn decide_and_apply(
    run: &Run<'_>,
    situation: &Situation,
    is_publishable: bool,
    place: &mut Place,
) -> Result<(), Halt> {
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

    let inputs = format!("{:?}", (&current.inputs, &current.shape, deployment.is_rollout_paused()));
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
    let mut settle = || {
        *place = Place::Waiting;
        run.cache.settling.put_derived(&run.task.key, Some(settling.clone()));
        run.requeue_after(time_left);
        Ok(())
    };
    let (last, current, scope) = match plan::plan(state) {
        RolloutPlan::Nothing => return Ok(()),
        RolloutPlan::Store(mut record) => {
            record.holds_turn = record.holds_turn && !machines::have_joined(run, situation);
            return Ok(store(run, situation, Some(&record), json!({})).await?);
        }
        RolloutPlan::Hold(record) => {
            store(run, situation, Some(&record), json!({})).await?;
            let message = "a change waits, because the MachineDeployment has spec.paused or a rollout set for later";
            return Err(Problem::new(Severity::Info, Reason::RolloutHeld, message).into());
        }
        RolloutPlan::Settle(last) => {
            remember(run, situation, &last);
            return settle();
        }
        RolloutPlan::Recover { current, can_roll } => {
            if !machines::need_rollout(run, situation, Scope::MadeUnderReplace, now).await? {
                return Ok(store(run, situation, Some(&current), json!({})).await?);
            } else if !can_roll {
                return if time_left.is_zero() { Ok(()) } else { settle() };
            }
            (current.unknown(), current, Scope::MadeUnderReplace)
        }
        RolloutPlan::RollIfBehind { last, current, scope } => (*last, *current, scope),
    };
    // Boxed, so that the many tasks that never come here do not carry room for it.
    Box::pin(roll(run, situation, (last, current), scope, is_publishable, place)).await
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
async fn roll(
    run: &Run<'_>,
    situation: &Situation,
    (mut last, mut current): (Record, Record),
    scope: Scope,
    is_publishable: bool,
    place: &mut Place,
) -> Result<(), Halt> {
    let Situation { deployment, template, cluster, desired } = situation;
    shared_crds::confirm(run, template.group).await?;
    let live: Value = run.api.get(Kind::DEPLOYMENT, &run.task.key).await?.ok_or(Error::Stale)?;
    let version = run.api.version(Kind::DEPLOYMENT).await?;
    let is_own_rollout = last.rolled_at.as_deref() == Some(deployment.rollout_after());
    let is_behind = machines::need_rollout(run, situation, scope, Timestamp::now()).await?;
    let owner = Owner::Deployment(deployment);
    let step = plan::step(Survey {
        start: plan::start(&live, deployment),
        is_reverted: is_own_rollout && scope == Scope::All && machines::are_mostly_current(run, situation),
        is_behind,
        is_publishable,
        // Such a rollout replaces nothing by itself, so it would never end.
        obstacle: turns::obstacle(run, cluster, owner, &desired.verdict.joining).filter(|_| !deployment.is_on_delete()),
    });
    let mut patch = json!({"metadata": {"resourceVersion": live["metadata"]["resourceVersion"]}});
    match step {
        Step::Stale => Err(Error::Stale.into()),
        Step::Keep => Ok(store(run, situation, Some(&last), patch).await?),
        Step::Record => {
            info!("no Machine needs another rollout to get the change");
            current.holds_turn = current.holds_turn && !machines::have_joined(run, situation);
            Ok(store(run, situation, Some(&current), patch).await?)
        }
        Step::Withdraw => {
            patch["spec"] = rollout_after::removed_from(&live);
            current.holds_turn = current.holds_turn && !machines::have_joined(run, situation);
            store(run, situation, Some(&current), patch).await?;
            events::rollout_withdrawn(run.context, &deployment.metadata).await;
            Ok(())
        }
        Step::Wait(problem) => {
            *place = if problem.reason == Reason::WaitingForTurn { Place::Waiting } else { Place::Out };
            store(run, situation, Some(&last), patch).await?;
            Err(problem.into())
        }
        Step::Owe { applier } => {
            last.owed_at = Some(rollout_after::value(&live).to_owned());
            store(run, situation, Some(&last), patch).await?;
            let message = format!(
                "a rollout is due, but {applier} manages the MachineDeployment's rollout-after field; \
                 set it to the present time there, or remove it there"
            );
            Err(Problem::new(Severity::Warning, Reason::RolloutBlocked, message).into())
        }
        Step::Roll => {
            turns::take_place(run, owner, Place::Started);
            let now = (Timestamp::now() - CLOCK_MARGIN).strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
            patch["spec"] = rollout_after::set_to(&now, version);
            current.holds_turn = !deployment.is_on_delete() && !machines::have_joined(run, situation);
            current.rolled_at = Some(now);
            // A write whose answer is lost may have been made, so the turn is kept until the next run has looked.
            *place = Place::Started;
            store(run, situation, Some(&current), patch).await?;
            *place = Place::Out;
            if !deployment.is_on_delete() {
                let why = format!("these changed: {}", current.named.changes_since(&last.named));
                events::replacing_nodes(run.context, Kind::DEPLOYMENT, &deployment.metadata, &why).await;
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
    if record.is_none_or(|record| record.pending_since.is_none() && record.owed_at.is_none()) {
        run.cache.settling.put_derived(&run.task.key, None);
    }
    Ok(())
}
