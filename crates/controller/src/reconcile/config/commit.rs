//! Holds a new Machine back while the commit that started its rollout may be incomplete.
//!
//! One commit can change both a MachineDeployment and its template. If the MachineDeployment is applied first, Cluster
//! API copies the old template for the first Machines of its rollout, and `Replace` would have to roll them again.

use std::time::Duration;

use nodeadm_api::TEMPLATE_KIND;
use nodeadm_api::conditions::{Reason, Severity};
use nodeadm_api::keys;
use nodeadm_api::spec::UpdatePolicy;
use nodeadm_api::views::Machine;
use nodeadm_lifecycle::rollout::shape;

use crate::runtime::Stored;
use crate::state::{Bootstrap, Problem, Run};
use crate::steps::inputs::age;
use crate::steps::rolled;

/// Beyond the delay, a Machine waits no longer than this for the MachineDeployment's job.
const GRACE: Duration = Duration::from_secs(3);

pub struct OpenCommit {
    pub problem: Problem,
    /// The template, if it has changed since the Machine's copy was made.
    pub newer: Option<Stored<Bootstrap>>,
}

/// `None` if the Machine need not wait.
pub fn open(run: &Run<'_>, config: &Bootstrap, machine: &Machine) -> Option<OpenCommit> {
    let name = machine.deployment().filter(|_| machine.spec.bootstrap.data_secret_name.is_empty())?;
    if !config.spec().is_ok_and(|spec| spec.update_policy == Some(UpdatePolicy::Replace)) {
        return None;
    }
    let time_left = (rolled::delay(run) + GRACE).checked_sub(age::of(&config.metadata))?;
    let deployment = run.get(&run.cache.deployments, name)?;
    let last_shape = rolled::last(&deployment).and_then(|last| last.shape);
    let copied_from = (config.group, config.metadata.annotations.text(keys::CLONED_FROM_NAME));
    if last_shape.is_none_or(|last| last == shape(deployment.machine()))
        || deployment.machine().bootstraps_from(TEMPLATE_KIND) != Some(copied_from)
    {
        return None;
    }
    run.requeue_after(time_left);
    let newer = run.get(run.cache.templates(config.group), copied_from.1);
    let newer = newer.filter(|template| template.spec() != config.spec() && renders(run, name, template));
    let message =
        format!("MachineDeployment {name} has just changed, and the rest of that commit has --rollout-delay to arrive");
    Some(OpenCommit { problem: Problem::new(Severity::Info, Reason::ChangeSettling, message), newer })
}

fn renders(run: &Run<'_>, deployment: &str, template: &Bootstrap) -> bool {
    let report = run.get(&run.cache.reports, deployment);
    report.is_some_and(|report| {
        report.template == (template.metadata.uid.clone(), template.generation) && report.next_node.is_some()
    })
}
