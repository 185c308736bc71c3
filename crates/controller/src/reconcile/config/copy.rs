//! A Machine's copy of its template, while it has no bootstrap data yet.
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

use crate::client::Error;
use crate::state::{Bootstrap, Halt, Problem, Run};
use crate::steps::inputs::age;
use crate::steps::{rolled, shared_crds};

/// Beyond the delay, a Machine waits no longer than this for the MachineDeployment's job.
const GRACE: Duration = Duration::from_secs(3);

/// Holds the Machine back while the commit that started a rollout may be incomplete, and keeps its copy current meanwhile.
pub async fn await_commit(run: &Run<'_>, config: &Bootstrap, machine: &Machine) -> Result<(), Halt> {
    let Some(name) = machine.deployment().filter(|_| machine.spec.bootstrap.data_secret_name.is_empty()) else {
        return Ok(());
    };
    if !config.spec().is_ok_and(|spec| spec.update_policy == Some(UpdatePolicy::Replace)) {
        return Ok(());
    }
    let Some(time_left) = (rolled::delay(run) + GRACE).checked_sub(age::of(&config.metadata)) else { return Ok(()) };
    let Some(deployment) = run.get(&run.cache.deployments, name) else { return Ok(()) };
    let last_shape = rolled::last(&deployment).and_then(|last| last.shape);
    let copied_from = (config.group, config.metadata.annotations.text(keys::CLONED_FROM_NAME));
    if last_shape.is_none_or(|last| last == shape(deployment.machine()))
        || deployment.machine().bootstraps_from(TEMPLATE_KIND) != Some(copied_from)
    {
        return Ok(());
    }
    run.requeue_after(time_left);
    if let Some(template) = run.get(run.cache.templates(config.group), copied_from.1)
        && template.spec() != config.spec()
        && renders(run, name, &template)
    {
        take_spec(run, config, &template).await?;
        return Err(Halt::Pending);
    }
    let message =
        format!("MachineDeployment {name} has just changed, and the rest of that commit has --rollout-delay to arrive");
    Err(Problem::new(Severity::Info, Reason::ChangeSettling, message).into())
}

fn renders(run: &Run<'_>, deployment: &str, template: &Bootstrap) -> bool {
    let report = run.get(&run.cache.reports, deployment);
    report.is_some_and(|report| {
        report.template == (template.metadata.uid.clone(), template.generation) && report.next_node.is_some()
    })
}

pub async fn take_spec(run: &Run<'_>, config: &Bootstrap, template: &Bootstrap) -> Result<(), Error> {
    shared_crds::confirm(run, config.group).await?;
    if template.group != config.group {
        shared_crds::confirm(run, template.group).await?;
    }
    let written: serde_json::Value = serde_json::from_str(&template.spec_json).unwrap_or_default();
    let spec = written["template"].get("spec").cloned().unwrap_or_else(|| serde_json::json!({}));
    run.write_spec(config, spec).await
}
