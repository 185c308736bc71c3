//! Advice for a change of nothing but kubelet's labels, which no running node gets.

use std::collections::BTreeSet;

use nodeadm_api::views::NodeGroupKind;

use super::consequence::Consequence;
use super::owner::{infrastructure, rolling_fields};
use super::side::Side;
use super::userdata::Change;
use super::{applied, pool};
use nodeadm_manifests::live;

pub const FLAGS: &str = "kubelet.flags";
pub const LABELS_FLAG: &str = "--node-labels=";

const SYNCED: &str = "Cluster API syncs it to the running Nodes if its prefix is node-role.kubernetes.io, or is in the \
    domain node.cluster.x-k8s.io or node-restriction.kubernetes.io";

/// Says how to set the label with no rollout. `None` if anything else differs.
pub fn advice(
    old: &Side,
    new: &Side,
    consequence: Consequence,
    changes: &[Change],
) -> Result<Option<String>, live::Error> {
    let is_only_labels = matches!(changes, [change] if is_of_labels(change));
    if !is_only_labels || !matches!(consequence, Consequence::NewNodes | Consequence::Replaced) {
        return Ok(None);
    }
    let [was, is] = applied::specs(&old.object, &new.object).map(|spec| rolling_fields(&spec));
    let launchers = infrastructure(old)?.zip(infrastructure(new)?).map(|(was, is)| applied::specs(&was, &is));
    if ["version", "failureDomain", "infrastructureRef"].iter().any(|field| was[field] != is[field])
        || launchers.is_some_and(|[was, is]| was != is)
    {
        return Ok(None);
    }
    let how = if new.is(NodeGroupKind::MachineDeployment) && new.topology().is_some() {
        format!("put it in metadata.labels of the group, in the Cluster's topology or in the class. {SYNCED}")
    } else if new.is(NodeGroupKind::MachineDeployment) {
        format!("put it in the MachineDeployment's spec.template.metadata.labels. {SYNCED}")
    } else if new.object.text("/spec/template/spec/infrastructureRef/kind") == pool::MANAGED {
        "put it in the AWSManagedMachinePool's spec.labels, which EKS applies to the running nodes".to_owned()
    } else if new.is(NodeGroupKind::MachinePool) {
        "make this edit under updatePolicy NewNodes, and give it to the running nodes with kubectl label".to_owned()
    } else {
        return Ok(None);
    };
    Ok(Some(format!("Only a label differs. To set it with no rollout, {how}.")))
}

fn is_of_labels(change: &Change) -> bool {
    let [was, is] = [&change.old, &change.new]
        .map(|setting| setting.as_ref().map(|it| String::from_utf8_lossy(&it.value)).unwrap_or_default());
    let [was, is] = [&was, &is].map(|flags| flags.lines().partition::<Vec<_>, _>(|flag| flag.starts_with(LABELS_FLAG)));
    let [labels_before, labels_after] = [&was.0, &is.0]
        .map(|flags| BTreeSet::from_iter(flags.iter().flat_map(|flag| flag[LABELS_FLAG.len()..].split(','))));
    change.name == FLAGS && was.1 == is.1 && labels_before != labels_after
}
