//! Carries out a plan.

use nodeadm_api::conditions::{Reason, Severity};
use nodeadm_api::keys;
use nodeadm_api::owner::Owner;
use nodeadm_api::status::MirrorStatus;
use nodeadm_api::views::Meta;
use serde_json::json;

use super::gather::Situation;
use super::plan::SecretPlan;
use super::{going_back, heal, in_aws, joined, secret};
use crate::client::{Error, Kind, Write};
use crate::runtime::Stored;
use crate::state::{Bootstrap, Halt, Problem, Run, SecretEntry};
use crate::steps::status::events;
use crate::steps::turns::{self, Place};
use crate::steps::{autoscaler, shared_crds};

/// The result of carrying out a plan, from which the status is made.
pub enum Applied {
    /// A payload is on its way to AWS, or the spec was replaced. The task runs again too soon for a status to be useful.
    Pending,
    /// The change waits for `--rollout-delay`.
    Settling,
    Unpublished(Problem),
    Published(Box<Published>),
}

pub struct Published {
    pub name: String,
    pub secret: Stored<SecretEntry>,
    pub bytes: Option<i64>,
    pub payload_name: Option<String>,
    /// Why the Secret is behind its inputs.
    pub held: Option<Problem>,
    /// Why a node that launches with the Secret may not join.
    pub damage: Option<Problem>,
    /// The mirror or payload, where this config is the one to report on it.
    pub mirror: Option<MirrorStatus>,
    pub join: joined::Claims,
}

pub async fn apply(run: &Run<'_>, situation: &Situation<'_>, mut plan: SecretPlan) -> Result<Applied, Error> {
    let place = match &plan {
        _ if !situation.replaces_nodes() => Place::Out,
        SecretPlan::Settle => Place::Waiting,
        SecretPlan::Queue(problem) if problem.reason == Reason::WaitingForTurn => Place::Waiting,
        _ if plan.replaces_nodes(situation.consumer) => Place::Started,
        _ => Place::Out,
    };
    turns::take_place(run, situation.owner(), place);
    let is_timed = matches!(plan, SecretPlan::Settle | SecretPlan::Queue(_)) || plan.replaces_nodes(situation.consumer);
    run.cache
        .settling_configs(situation.config.group)
        .put_derived(&run.task.key, is_timed.then(|| situation.settling.clone()));
    match write(run, situation, &plan).await {
        Ok(()) if plan == SecretPlan::Settle => {
            run.requeue_after(situation.time_left);
            return Ok(Applied::Settling);
        }
        Ok(()) => announce_replacement(run, situation, &plan).await,
        Err(Halt::Pending) => return Ok(Applied::Pending),
        Err(Halt::Blocked(problem)) if situation.published.is_some() => plan = SecretPlan::Hold(problem),
        Err(Halt::Blocked(problem)) => return Ok(Applied::Unpublished(with_advice(run, problem, situation))),
        Err(Halt::Failed(error)) => return Err(error),
    }
    if place == Place::Started {
        // Either the Secret records the turn now, or the change could not be published.
        turns::take_place(run, situation.owner(), Place::Out);
    }
    let is_new_revision = matches!(plan, SecretPlan::CreateRevision | SecretPlan::GoBack);
    plan = match plan {
        SecretPlan::Queue(problem) => SecretPlan::Hold(problem),
        SecretPlan::GoBack => SecretPlan::Hold(going_back::problem()),
        plan => plan,
    };
    if let (SecretPlan::Restamp | SecretPlan::CopySibling, Err(problem)) = (&plan, situation.desired.wanted()) {
        plan = SecretPlan::Hold(problem.clone());
    }
    if let (Owner::Pool(_), SecretPlan::Hold(problem)) = (situation.owner(), &mut plan) {
        *problem = with_advice(run, problem.clone(), situation);
    }
    let name = if is_new_revision { situation.next_secret_name() } else { situation.secret_name.clone() };
    let progress = secret::follow_nodes(run, situation, &name).await?;
    let entry = run.get(&run.cache.secrets, &name).ok_or(Error::Stale)?;
    let secret = entry.ours.as_deref().ok_or(Error::Stale)?;
    let is_modified = situation.is_modified
        && !is_new_revision
        && matches!(plan, SecretPlan::Keep | SecretPlan::Restamp | SecretPlan::Hold(_));
    // A failure of any of these steps is retried later, and does not stop the status from being written.
    for tidied in [
        nudge_pool(run, situation, secret).await,
        annotate_pool(run, situation, secret, &plan).await,
        secret::drop_superseded(run, situation, &name).await,
    ] {
        if let Err(error) = tidied {
            run.fail_at_end(error);
        }
    }
    let in_aws = in_aws::keep(run, situation, secret, is_modified).await;
    Ok(Applied::Published(Box::new(Published {
        bytes: secret.annotations.text(keys::USERDATA_BYTES).parse().ok(),
        payload_name: secret.annotations.get(keys::PAYLOAD_NAME).map(str::to_owned),
        held: if let SecretPlan::Hold(problem) = plan { Some(problem) } else { None },
        damage: is_modified.then(|| modified(&name)).or(in_aws.lost_payload),
        mirror: in_aws.mirror,
        join: joined::claims(run, situation, secret, &progress),
        name,
        secret: entry,
    })))
}

async fn write(run: &Run<'_>, situation: &Situation<'_>, plan: &SecretPlan) -> Result<(), Halt> {
    let wanted = || situation.desired.wanted().map_err(Problem::clone);
    match plan {
        SecretPlan::Wait(problem) => Err(problem.clone().into()),
        SecretPlan::Keep | SecretPlan::Hold(_) | SecretPlan::Settle | SecretPlan::Queue(_) => {
            secret::mend_ownership(run, situation).await
        }
        SecretPlan::Restamp => secret::restamp(run, situation, situation.desired.digests().ok_or(Error::Stale)?).await,
        SecretPlan::TakeTemplate => {
            let template = situation.new_machine.better_template.as_ref().ok_or(Error::Stale)?;
            take_spec(run, situation.config, template).await?;
            Err(Halt::Pending)
        }
        SecretPlan::CopySibling => {
            secret::copy(run, situation, situation.new_machine.sibling.as_ref().ok_or(Error::Stale)?).await
        }
        SecretPlan::PutBack => secret::put_back(run, situation, wanted()?).await,
        SecretPlan::Rewrite => secret::rewrite(run, situation, wanted()?).await,
        SecretPlan::Create => secret::create(run, situation, &situation.secret_name, wanted()?).await,
        SecretPlan::CreateRevision | SecretPlan::GoBack => {
            let name = situation.next_secret_name();
            if run.get(&run.cache.secrets, &name).is_some() {
                return Err(Problem::foreign_secret(&name, "this pool's next userdata").into());
            }
            match plan {
                SecretPlan::GoBack => secret::go_back(run, situation, &name).await,
                _ => secret::create(run, situation, &name, wanted()?).await,
            }
        }
    }
}

async fn take_spec(run: &Run<'_>, config: &Bootstrap, template: &Bootstrap) -> Result<(), Error> {
    shared_crds::confirm(run, config.group).await?;
    if template.group != config.group {
        shared_crds::confirm(run, template.group).await?;
    }
    let written: serde_json::Value = serde_json::from_str(&template.spec_json).unwrap_or_default();
    run.write_spec(config, written["template"].get("spec").cloned().unwrap_or_else(|| json!({}))).await?;
    tracing::info!("the copy took the spec of NodeadmConfigTemplate {}", template.metadata.name);
    Ok(())
}

async fn announce_replacement(run: &Run<'_>, situation: &Situation<'_>, plan: &SecretPlan) {
    let (Owner::Pool(pool), Ok(wanted)) = (situation.owner(), situation.desired.wanted()) else { return };
    let Some(published) = situation.published.as_ref().filter(|_| plan.replaces_nodes(situation.consumer)) else {
        return;
    };
    let why = format!("these changed: {}", wanted.digests.named.changes_since(&published.named));
    if situation.replaces_nodes() {
        events::replacing_nodes(run.context, Kind::POOL, &pool.metadata, &why).await;
    }
}

fn modified(secret: &str) -> Problem {
    let message = format!(
        "the data of Secret {secret} was changed by hand, and cannot be put back safely; undo the change, or delete the \
         Secret to have it published from the present inputs, which replaces the nodes of a managed node group"
    );
    Problem::new(Severity::Warning, Reason::SecretModified, message)
}

fn with_advice(run: &Run<'_>, mut problem: Problem, situation: &Situation) -> Problem {
    if problem.severity == Severity::Error
        && let Some(advice) = heal::advice(run, situation.config, situation.owner(), &situation.cluster)
    {
        problem.message += &format!("\n{advice}");
    }
    problem
}

/// CAPA does not watch Secrets, and would take up to ten minutes to see new userdata.
async fn nudge_pool(run: &Run<'_>, situation: &Situation<'_>, secret: &Meta) -> Result<(), Error> {
    if let Owner::Pool(pool) = situation.owner()
        && let Some(version) = secret.annotations.get(keys::USERDATA_VERSION)
        && situation.is_in_use()
        && pool.metadata.annotations.text(keys::USERDATA_VERSION) != version
    {
        let patch = json!({"metadata": {"annotations": {keys::USERDATA_VERSION: version}}});
        run.write(&run.cache.pools, Kind::POOL, &pool.metadata.name, Write::Merge(patch)).await?;
    }
    Ok(())
}

/// A pool's next node gets what the Secret holds, which is not the spec while an edit is held back.
async fn annotate_pool(
    run: &Run<'_>,
    situation: &Situation<'_>,
    secret: &Meta,
    plan: &SecretPlan,
) -> Result<(), Error> {
    let Owner::Pool(pool) = situation.owner() else { return Ok(()) };
    if !situation.is_in_use() {
        return Ok(());
    }
    let gets_spec = situation.desired.wanted().is_ok_and(|wanted| {
        !matches!(plan, SecretPlan::Hold(_))
            || secret.annotations.text(keys::SPEC_DIGEST) == wanted.digests.fingerprint.spec
    });
    autoscaler::keep(run, Kind::POOL, &pool.metadata.name, &situation.desired, gets_spec).await
}
