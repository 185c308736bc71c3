//! Whether the rollout that Cluster API has started by itself replaces every Machine that lacks our change.

use std::collections::BTreeSet;

use nodeadm_api::CONFIG_KIND;
use nodeadm_api::stored::bootstrap_secret_name;
use nodeadm_api::views::{Machine, MachineGroup};
use nodeadm_lifecycle::digests::Digests;
use nodeadm_lifecycle::rollout::shape;

use super::Situation;
use crate::client::{Error, Kind};
use crate::state::Run;

pub(super) async fn is_carried(run: &Run<'_>, situation: &Situation) -> Result<bool, Error> {
    let deployment = &situation.deployment;
    let machines = run.list(&run.cache.machines, &deployment.metadata.name);
    let mut sets = BTreeSet::new();
    for machine in
        machines.iter().filter(|machine| !machine.metadata.is_deleting() && is_behind(run, situation, machine))
    {
        match machine.metadata.controller().filter(|owner| owner.kind == Kind::MACHINE_SET.name) {
            Some(set) => drop(sets.insert(&set.name)),
            None if machine.spec.version == deployment.machine().version => return Ok(false),
            None => {}
        }
    }
    for name in sets {
        let set: Option<MachineGroup> = run.api.get(Kind::MACHINE_SET, &run.key(name)).await?;
        if set.is_some_and(|set| shape(set.machine()) == shape(deployment.machine())) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Whether it has, or is about to get, other userdata than the next node.
fn is_behind(run: &Run<'_>, situation: &Situation, machine: &Machine) -> bool {
    let Some((group, config)) = machine.spec.bootstraps_from(CONFIG_KIND) else { return true };
    let secret = run.get(&run.cache.secrets, &bootstrap_secret_name(group, config));
    match (secret.as_ref().and_then(|secret| secret.ours.as_deref()), situation.desired.wanted()) {
        (Some(secret), Ok(next_node)) => next_node.digests.changes_node(&Digests::of_secret(secret)),
        _ => {
            run.get(run.cache.configs(group), config).is_some_and(|config| config.spec().ok() != situation.desired.spec)
        }
    }
}
