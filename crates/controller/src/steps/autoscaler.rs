//! `annotateForAutoscaler`: keeps the autoscaler's annotations on a MachineDeployment or a MachinePool.

use nodeadm_api::spec::Spec;
use nodeadm_api::views::MachineGroup;
use nodeadm_lifecycle::autoscaler::plan;
use nodeadm_node::autoscaler::NextNode;
use serde_json::json;
use tracing::info;

use crate::client::{Error, Kind, Write};
use crate::state::Run;
use crate::steps::inputs::desired::Desired;

/// Updates the annotations. If the next node would not get the spec, they keep describing the last spec that a node got.
pub async fn keep(run: &Run<'_>, kind: Kind, name: &str, desired: &Desired, gets_spec: bool) -> Result<(), Error> {
    let store = if kind == Kind::POOL { &run.cache.pools } else { &run.cache.deployments };
    let (Some(group), Some(spec)) = (run.get(store, name), &desired.spec) else { return Ok(()) };
    let is_on = spec.annotates_for_autoscaler();
    if (is_on && !gets_spec) || group.metadata.is_paused() {
        return Ok(());
    }
    let changes = plan(&group, is_on.then(|| next_node(run, &group, spec)).as_ref());
    if changes.is_empty() {
        return Ok(());
    }
    // The patch names the version, so that a value which another manager has just set is not overwritten.
    let patch = json!({"metadata": {"resourceVersion": group.version.to_string(), "annotations": changes}});
    run.write(store, kind, name, Write::Merge(patch)).await?;
    info!("updated the autoscaler's annotations on {} {name}", kind.name);
    Ok(())
}

fn next_node(run: &Run<'_>, group: &MachineGroup, spec: &Spec) -> NextNode {
    let reference = &group.machine().infrastructure_ref;
    let infrastructure = run.infrastructure(reference);
    NextNode::of(spec, &infrastructure.as_ref().map(|it| it.instance_types(&reference.kind)).unwrap_or_default())
}
