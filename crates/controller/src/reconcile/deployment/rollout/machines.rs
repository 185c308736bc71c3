//! Whether a MachineDeployment has a Machine that lacks the next node's userdata, and that nothing is replacing yet.

use std::collections::BTreeSet;

use k8s_openapi::jiff::Timestamp;
use nodeadm_api::spec::UpdatePolicy;
use nodeadm_api::stored::bootstrap_secret_name;
use nodeadm_api::views::{Machine, MachineGroup, Meta};
use nodeadm_api::{CONFIG_KIND, keys};
use nodeadm_lifecycle::rollout::shape;

use super::Situation;
use super::plan::Scope;
use crate::client::{Error, Kind};
use crate::runtime::Stored;
use crate::state::{Bootstrap, Run};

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
