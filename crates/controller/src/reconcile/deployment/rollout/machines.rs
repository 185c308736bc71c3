//! What a MachineDeployment's Machines say of its rollouts: whether one is due, can be withdrawn, or has ended.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::jiff::Timestamp;
use nodeadm_api::spec::UpdatePolicy;
use nodeadm_api::stored::bootstrap_secret_name;
use nodeadm_api::views::{Machine, MachineGroup, Meta};
use nodeadm_api::{CONFIG_KIND, keys};
use nodeadm_lifecycle::join::JoinRecord;
use nodeadm_lifecycle::rollout::shape;

use super::Situation;
use super::plan::Scope;
use crate::client::{Error, Kind};
use crate::runtime::Stored;
use crate::state::{Bootstrap, Run};

/// Whether a Machine in scope lacks the next node's userdata, and nothing is replacing it yet.
pub(super) async fn need_rollout(
    run: &Run<'_>,
    situation: &Situation,
    scope: Scope,
    now: Timestamp,
) -> Result<bool, Error> {
    let deployment = &situation.deployment;
    let mut machines = run.list(&run.cache.machines, &deployment.metadata.name);
    machines.retain(|machine| !machine.metadata.is_deleting());
    if scope == Scope::All && machines.iter().all(|machine| machine.spec.provider_id.is_empty()) {
        // A rollout costs such a group no node, and covers a Machine whose Secret CAPA is reading just now.
        return Ok(true);
    }
    let rolled_at = deployment.rollout_after().parse::<Timestamp>().ok().filter(|after| *after <= now);
    let is_rolled = |object: &Meta| rolled_at.is_some_and(|after| object.created() < after);
    let mut sets = BTreeSet::new();
    for machine in machines.iter().filter(|machine| is_behind(run, situation, machine, scope)) {
        match machine.metadata.controller().filter(|owner| owner.kind == Kind::MACHINE_SET.name) {
            Some(set) => drop(sets.insert(&set.name)),
            None if scope != Scope::All && is_rolled(&machine.metadata) => {}
            None if machine.spec.version == deployment.machine().version => return Ok(true),
            None => {}
        }
    }
    for name in sets {
        let set: Option<MachineGroup> = run.api.get(Kind::MACHINE_SET, &run.key(name)).await?;
        if set.is_some_and(|set| shape(set.machine()) == shape(deployment.machine()) && !is_rolled(&set.metadata)) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether the largest MachineSet is from before the rollout, and all its Machines have the next node's userdata.
///
/// With no rollout-after field, Cluster API keeps the largest set, or of two as large the older.
pub(super) fn are_mostly_current(run: &Run<'_>, situation: &Situation) -> bool {
    let deployment = &situation.deployment;
    let Ok(rolled_at) = deployment.rollout_after().parse::<Timestamp>() else { return false };
    let machines = run.list(&run.cache.machines, &deployment.metadata.name);
    let mut sets: BTreeMap<_, Vec<&Machine>> = BTreeMap::new();
    for machine in machines.iter().filter(|machine| !machine.metadata.is_deleting()) {
        let set = machine.metadata.controller().map(|set| &set.name).ok_or(machine.metadata.created() < rolled_at);
        sets.entry(set).or_default().push(machine);
    }
    let oldest = |set: &[&Machine]| set.iter().map(|machine| machine.metadata.created()).min();
    sets.values().max_by_key(|set| (set.len(), std::cmp::Reverse(oldest(set)))).is_some_and(|set| {
        oldest(set) < Some(rolled_at) && !set.iter().any(|machine| is_behind(run, situation, machine, Scope::All))
    })
}

/// Whether the old Machines are gone, and as many new ones as are wanted have joined.
pub(super) fn have_joined(run: &Run<'_>, situation: &Situation) -> bool {
    let deployment = &situation.deployment;
    let has_joined = |machine: &Machine| {
        let secret = (machine.spec.bootstraps_from(CONFIG_KIND))
            .and_then(|(group, name)| run.get(&run.cache.secrets, &bootstrap_secret_name(group, name)));
        secret.is_some_and(|secret| secret.ours.as_deref().is_some_and(|secret| JoinRecord::of_secret(secret).joined))
    };
    let machines = run.list(&run.cache.machines, &deployment.metadata.name);
    machines.len() >= deployment.spec.replicas.unwrap_or_default()
        && machines.iter().all(|machine| has_joined(machine) && !is_behind(run, situation, machine, Scope::All))
}

/// Whether the Machine is in scope, and has or is about to get other userdata than the next node.
fn is_behind(run: &Run<'_>, situation: &Situation, machine: &Machine, scope: Scope) -> bool {
    let Some((group, name)) = machine.spec.bootstraps_from(CONFIG_KIND) else {
        return matches!(scope, Scope::All | Scope::NotCarried);
    };
    let config = run.get(run.cache.configs(group), name);
    let is_in_scope = match scope {
        Scope::All | Scope::NotCarried => true,
        Scope::MadeSince(since) => machine.metadata.created() >= since,
        Scope::MadeUnderReplace => config.as_ref().is_some_and(|config| is_copy_under_replace(situation, config)),
    };
    let secret = run.get(&run.cache.secrets, &bootstrap_secret_name(group, name));
    is_in_scope
        && match (secret.as_ref().and_then(|secret| secret.ours.as_deref()), situation.desired.digests()) {
            (Some(secret), Some(next_node)) => next_node.changes_node(&situation.desired.digests_of(secret)),
            _ => config.is_some_and(|config| config.spec().ok() != situation.desired.spec),
        }
}

fn is_copy_under_replace(situation: &Situation, config: &Stored<Bootstrap>) -> bool {
    config.metadata.annotations.text(keys::CLONED_FROM_NAME) == situation.template.metadata.name
        && config.spec().is_ok_and(|spec| spec.update_policy == Some(UpdatePolicy::Replace))
}
