//! Reconciles a NodeadmConfig: gather (reads), plan (pure), apply (writes), status (pure).

mod apply;
mod commit;
mod gather;
mod going_back;
mod heal;
mod in_aws;
mod instances;
mod joined;
mod launch;
mod next_node;
mod plan;
mod published;
mod secret;
mod sibling;
mod staleness;
mod status;

use nodeadm_api::Group;
use nodeadm_api::conditions::Reason;
use nodeadm_api::owner::Owner;
use nodeadm_api::status::ConfigStatus;
use serde_json::json;

use crate::client::{Error, Kind};
use crate::state::{Bootstrap, Run};
use crate::steps::status::events;
use crate::steps::turns;
use apply::{Applied, Published};
use gather::{Gathered, Situation};
use instances::Listing;
use next_node::NextNode;
use staleness::{Against, Freshness, Next};

pub(super) async fn reconcile(run: &Run<'_>, group: Group) -> Result<(), Error> {
    let Some(config) = run.subject(run.cache.configs(group)) else {
        published::forget(run, group);
        joined::forget(run, group);
        turns::leave(run);
        return Ok(());
    };
    if !run.serves(group) || !run.is_selected(&config.metadata) {
        return Ok(());
    }
    let before: ConfigStatus = config.status();
    let draft = status::Draft::new(&before, config.generation);
    let gathered = gather::gather(run, &config).await?;
    if config.metadata.is_deleting() {
        joined::forget(run, group);
    }
    if matches!(gathered, Gathered::Paused | Gathered::Waiting(_)) {
        turns::leave(run);
    }
    let after = match gathered {
        Gathered::Nothing => return Ok(()),
        Gathered::Paused => draft.paused(),
        Gathered::Waiting(problem) => draft.waiting(&problem),
        Gathered::Ready(situation) => {
            let verdict = &situation.desired.verdict;
            let is_pools = matches!(situation.owner(), Owner::Pool(_)) && situation.is_in_use();
            let draft = draft.with_joining(is_pools.then(|| verdict.joining.clone()));
            let warnings = verdict.warnings.to_vec();
            match apply::apply(run, &situation, plan::plan(&situation.state(run))).await? {
                Applied::Pending => return Ok(()),
                Applied::Settling => draft.settling(),
                Applied::Unpublished(problem) => draft.unpublished(&problem, warnings),
                Applied::Published(published) => {
                    let freshness = freshness(run, &situation, &published, &before).await;
                    draft.published(&published, freshness, warnings)
                }
            }
        }
    };
    if after != before {
        report(run, &config, &before, &after).await?;
    }
    Ok(())
}

/// Gathers what the Secret is compared with, as it stands after this run's writes.
async fn freshness(
    run: &Run<'_>,
    situation: &Situation<'_>,
    published: &Published,
    before: &ConfigStatus,
) -> Freshness {
    let Some(secret) = published.secret.ours.as_deref() else { return Freshness::AsBefore };
    let digests = situation.desired.digests_of(secret);
    let (next_node, earlier);
    let against = match situation.owner() {
        Owner::Machine(machine) if machine.deployment().is_some() => {
            let (_, deployment) = situation.owner().node_group();
            next_node = next_node::of(run, situation, deployment, &digests).await;
            let next = match &next_node {
                NextNode::Known(digests) => Next::Known(digests),
                NextNode::Loading => Next::Loading,
                NextNode::Unknown => Next::Unknown,
            };
            Against::NextNode(deployment, next)
        }
        Owner::Pool(pool) if situation.is_in_use() => {
            earlier = instances::earlier(secret, &Listing::of(run, pool), situation.desired.salt());
            Against::Instances { earlier: &earlier, running: pool.instances().len() }
        }
        _ => Against::Nothing,
    };
    let own = situation.desired.digests();
    staleness::decide(staleness::Comparison { published: digests, own, held: published.held.as_ref(), against, before })
}

async fn report(run: &Run<'_>, config: &Bootstrap, before: &ConfigStatus, after: &ConfigStatus) -> Result<(), Error> {
    let (kind, metadata) = (Kind::config(config.group), &config.metadata);
    run.write_status(config, json!(after)).await?;
    for condition in status::new_alarms(before, after) {
        events::warn(
            run.context,
            kind,
            metadata,
            &condition.reason.unwrap_or(Reason::Other).to_string(),
            &condition.message,
        )
        .await;
    }
    // A clone's warnings are its template's, and an event for each Machine would be a third write.
    let is_pools = metadata.owner_references.iter().any(|owner| owner.kind == Kind::POOL.name);
    for warning in after.warnings.iter().filter(|warning| !before.warnings.contains(warning)) {
        if is_pools {
            events::warn(run.context, kind, metadata, "SpecWarning", warning).await;
        } else if !metadata.annotations.has(nodeadm_api::keys::CLONED_FROM_NAME) {
            tracing::warn!("{warning}");
        }
    }
    Ok(())
}
