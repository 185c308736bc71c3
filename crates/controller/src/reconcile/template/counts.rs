//! Counts a MachineDeployment's Machines that are out of date or stuck.

use nodeadm_api::CONFIG_KIND;
use nodeadm_api::conditions::Reason;
use nodeadm_api::status::{ConfigStatus, NodeGroupStatus};

use crate::state::{ConfigState, Run};

/// The counts come from each Machine's config, as the metric does, so the template, the configs and the metric agree.
pub(super) fn with_machine_counts(run: &Run<'_>, mut status: NodeGroupStatus) -> NodeGroupStatus {
    let mut stuck = Vec::new();
    for machine in run.list(&run.cache.machines, &status.name) {
        let Some((group, config)) = machine.spec.bootstraps_from(CONFIG_KIND) else { continue };
        let Some(config) = run.get(run.cache.configs(group), config) else { continue };
        let config: ConfigStatus = config.status();
        status.machines_out_of_date += i64::from(ConfigState::of(&config) == ConfigState::OutOfDate);
        if config.is_stuck() && !machine.metadata.is_deleting() {
            status.machines_stuck += 1;
            stuck.push(machine.metadata.name.clone());
        }
    }
    if status.reason.is_none() && !stuck.is_empty() {
        let more = if stuck.len() > 5 { " and more" } else { "" };
        stuck.truncate(5);
        status.reason = Some(Reason::MachinesStuck);
        status.message = format!(
            "some Machines hold a copy that cannot be published, and that the template cannot mend; their configs say why: {}{more}",
            stuck.join(" ")
        );
    }
    status
}
