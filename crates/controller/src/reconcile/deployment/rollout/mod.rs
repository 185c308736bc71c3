//! `updatePolicy: Replace` for a MachineDeployment: one rollout for each change, through its rollout-after field.
//!
//! What was last rolled is recorded in an annotation, which is written together with that field.

mod carried;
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
use crate::state::{Halt, Problem, Run, Settling};
use crate::steps::inputs::cluster_secret;
use crate::steps::status::events;
use crate::steps::{rolled, shared_crds};
use plan::{Facts, Plan, Start};

/// Cluster API acts on the field only once its own clock has passed it.
const CLOCK_MARGIN: SignedDuration = SignedDuration::from_millis(500);

/// Is blocked if a rollout that is due cannot be started.
pub(super) async fn advance(run: &Run<'_>, situation: &Situation) -> Result<(), Halt> {
    let Situation { deployment, template, cluster, desired, .. } = situation;
    let Some(spec) = &desired.spec else { return Ok(()) };
    let policy = spec.update_policy.unwrap_or_default();
    let mut current = None;
    if let (UpdatePolicy::Replace, Ok(wanted)) = (policy, desired.wanted()) {
        let salt = cluster_secret::salt(run, cluster).await?;
        let mut record = Record::new(&salt, template.group, &template.metadata.name, wanted.digests);
        record.shape = Some(rollout::shape(deployment.machine()));
        current = Some(record);
    }
    let inputs = current.as_ref().map(|current| format!("{} {:?}", current.inputs, current.shape));
    let settling = Settling::of(inputs.unwrap_or_default(), run.cache.settling.peek(&run.task.key).as_deref());
    let time_left = settling.time_left(rolled::delay(run));
    let facts = Facts {
        policy,
        has_annotation: deployment.metadata.annotations.has(keys::ROLLED),
        last: rolled::last(deployment),
        current,
        rollout_after: deployment.rollout_after(),
        has_settled: time_left.is_zero(),
    };
    match plan::plan(facts) {
        Plan::Nothing => run.cache.settling.put_derived(&run.task.key, None),
        Plan::Store(record) => store(run, record.as_ref(), json!({})).await?,
        Plan::Settle => {
            run.cache.settling.put_derived(&run.task.key, Some(settling));
            run.requeue_after(time_left);
        }
        Plan::RollUnlessCarried { current, .. } if carried::is_carried(run, situation).await? => {
            info!("the rollout that Cluster API has started carries the change");
            store(run, Some(&current), json!({})).await?;
        }
        Plan::Roll { last, current } | Plan::RollUnlessCarried { last, current } => {
            roll(run, situation, &last, &current).await?
        }
    }
    Ok(())
}

/// Goes by a fresh read, since the cache has neither the field's managers nor, perhaps, our own last rollout.
async fn roll(run: &Run<'_>, situation: &Situation, last: &Record, current: &Record) -> Result<(), Halt> {
    shared_crds::confirm(run, situation.template.group).await?;
    let live: Value = run.api.get(Kind::DEPLOYMENT, &run.task.key).await?.ok_or(Error::Stale)?;
    let mut patch = json!({"metadata": {"resourceVersion": live["metadata"]["resourceVersion"]}});
    let now = Timestamp::now();
    match plan::start(&live, last, now) {
        Start::Stale => return Err(Error::Stale.into()),
        Start::AlreadyScheduled => {
            info!("the rollout that is already scheduled will carry the change");
            store(run, Some(current), patch).await?;
        }
        Start::Blocked { applier, owed } => {
            if owed.owed_at != last.owed_at {
                store(run, Some(&owed), patch).await?;
            }
            let message = format!(
                "a rollout is due, but {applier} manages the MachineDeployment's rollout-after field; \
                 set it to the present time there, or remove it there"
            );
            return Err(Problem::new(Severity::Warning, Reason::RolloutBlocked, message).into());
        }
        Start::Now => {
            patch["spec"] = rollout_after::set_to(
                &(now - CLOCK_MARGIN).strftime("%Y-%m-%dT%H:%M:%SZ").to_string(),
                run.api.version(Kind::DEPLOYMENT).await?,
            );
            store(run, Some(current), patch).await?;
            if !situation.deployment.is_on_delete() {
                let why = format!("these changed: {}", current.named.changes_since(&last.named));
                events::replacing_nodes(run.context, Kind::DEPLOYMENT, &situation.deployment.metadata, &why).await;
            }
        }
    }
    Ok(())
}

/// Writes the record, or removes it, together with `patch`.
async fn store(run: &Run<'_>, record: Option<&Record>, mut patch: Value) -> Result<(), Error> {
    patch["metadata"]["annotations"][keys::ROLLED] = record.map(Record::annotation).into();
    run.write(&run.cache.deployments, Kind::DEPLOYMENT, run.task.key.name(), Write::Merge(patch)).await?;
    run.cache.settling.put_derived(&run.task.key, None);
    Ok(())
}
