//! Says whether a template is ready, and sums up the MachineDeployments that use it.

mod claims;
mod counts;
mod launches;

use nodeadm_api::conditions;
use nodeadm_api::conditions::{ConditionType, Reason, Status};
use nodeadm_api::status::{MirrorState, TemplateStatus};
use nodeadm_api::views::CORE_GROUP;
use nodeadm_api::{Group, keys};
use serde_json::json;

use crate::client::{Error, Kind};
use crate::state::verdicts::Joining;
use crate::state::{Bootstrap, Run, qualified};
use crate::steps::inputs::desired;
use crate::steps::status::events;
use claims::Origin;
use counts::with_machine_counts;

pub(super) async fn reconcile(run: &Run<'_>, group: Group) -> Result<(), Error> {
    let Some(template) = run.subject(run.cache.templates(group)) else { return Ok(()) };
    let metadata = &template.metadata;
    if !run.serves(group) || !run.is_selected(metadata) || metadata.is_deleting() || metadata.is_paused() {
        return Ok(());
    }
    let before: TemplateStatus = template.status();
    let mut after = TemplateStatus { observed_generation: Some(template.generation), ..Default::default() };
    let mut deployments = run.list(&run.cache.deployments, &qualified(group, &metadata.name));
    deployments.retain(|deployment| !deployment.metadata.is_deleting());
    let (mut paused, mut unseen, mut lacks_access_entry) = (Vec::new(), Vec::new(), false);
    for deployment in &deployments {
        let name = &deployment.metadata.name;
        let report = run.get(&run.cache.reports, name);
        let Some(report) = report.filter(|report| report.template == (metadata.uid.clone(), template.generation))
        else {
            // The MachineDeployment's job has yet to report, and will wake this task when it does.
            return Ok(());
        };
        match &report.status {
            Some(status) => {
                let mut status = with_machine_counts(run, status.clone());
                let remembered = before.node_groups.iter().find(|old| old.name == *name);
                status.latest_launch =
                    launches::latest(run, name, &report, remembered.and_then(|it| it.latest_launch.as_ref()));
                let outcome = |joined| status.latest_launch.as_ref().filter(|launch| launch.joined == joined);
                match (&report.joining, outcome(Status::False)) {
                    (Joining::Cannot(why), _) => status.cannot_join.clone_from(why),
                    (_, Some(failed)) => status.cannot_join = launches::describe(failed),
                    (Joining::NoAccessEntry, None) => lacks_access_entry |= outcome(Status::True).is_none(),
                    (Joining::NotSeen, None) => unseen.push(name.as_str()),
                    (Joining::Can, None) => {}
                }
                after.node_groups.push(status);
                after.warnings.extend(report.warnings.iter().cloned());
            }
            None => {
                paused.push(name.as_str());
                unseen.push(name.as_str());
                after.node_groups.extend(before.node_groups.iter().find(|old| old.name == *name).cloned());
                after.warnings.extend(before.warnings.iter().cloned());
                after.observed_generation = before.observed_generation;
            }
        }
    }
    after.conditions = before.conditions.clone();
    let unjudged = unjudged(&template, &after, &paused);
    let ready = if deployments.is_empty() {
        let verdict = desired::without_cluster(run, &template, None).await?;
        after.warnings = verdict.warnings.to_vec();
        claims::ready_unused(verdict.userdata.err(), origin(&template))
    } else {
        let judged = after.node_groups.iter().filter(|group| !unjudged.contains(&group.name.as_str()));
        claims::ready(&Vec::from_iter(judged), &unjudged)
    };
    let joined = (!deployments.is_empty()).then(|| launches::joined(&after.node_groups, &unjudged));
    conditions::set(&mut after.conditions, ConditionType::Ready, Some(ready), template.generation);
    if deployments.is_empty() || paused.len() < deployments.len() {
        let claim =
            claims::nodes_can_join(&after.node_groups, &unseen, lacks_access_entry).filter(|_| !deployments.is_empty());
        conditions::set(&mut after.conditions, ConditionType::NodesCanJoin, claim, template.generation);
    }
    conditions::set(&mut after.conditions, ConditionType::Joined, joined, template.generation);
    after.warnings.sort();
    after.warnings.dedup();
    if after == before {
        return Ok(());
    }
    let kind = Kind::template(group);
    run.write_status(&template, json!(after)).await?;
    let told = alarms(&before);
    for (reason, message) in alarms(&after).into_iter().filter(|alarm| !told.contains(alarm)) {
        events::warn(run.context, kind, metadata, &reason, &message).await;
    }
    Ok(())
}

fn origin(template: &Bootstrap) -> Origin<'_> {
    let metadata = &template.metadata;
    match metadata.owner_references.iter().find(|owner| owner.is(CORE_GROUP, "ClusterClass")) {
        Some(class) => Origin::Class(&class.name),
        None if metadata.labels.has(keys::TOPOLOGY_OWNED) => Origin::Generated,
        None => Origin::User,
    }
}

/// A paused group keeps its last entry, which counts for as long as the spec is the one that it was judged with.
fn unjudged<'a>(template: &Bootstrap, status: &TemplateStatus, paused: &[&'a str]) -> Vec<&'a str> {
    let is_spec_unchanged = status.observed_generation == Some(template.generation);
    let mut unjudged = paused.to_vec();
    unjudged.retain(|name| !is_spec_unchanged || status.node_groups.iter().all(|group| group.name != *name));
    unjudged
}

/// What a person should act on, as reason and message.
fn alarms(status: &TemplateStatus) -> Vec<(String, String)> {
    let mut alarms: Vec<_> =
        status.warnings.iter().map(|warning| ("SpecWarning".to_owned(), warning.clone())).collect();
    if let Some(ready) =
        status.condition(ConditionType::Ready).filter(|ready| ready.is_false() && status.node_groups.is_empty())
    {
        alarms.push((ready.reason.unwrap_or(Reason::Other).to_string(), ready.message.clone()));
    }
    for group in &status.node_groups {
        let about = |message: &str| format!("MachineDeployment {}: {message}", group.name);
        if !group.valid || group.reason == Some(Reason::RolloutBlocked) {
            alarms.push((group.reason.unwrap_or(Reason::Other).to_string(), about(&group.message)));
        }
        if !group.cannot_join.is_empty() {
            alarms.push((Reason::NodesCannotJoin.to_string(), about(&group.cannot_join)));
        }
        if let Some(mirror) = group.mirror.as_ref().filter(|mirror| mirror.state == MirrorState::Failed) {
            alarms.push((Reason::MirrorFailed.to_string(), about(&mirror.message)));
        }
    }
    alarms
}
