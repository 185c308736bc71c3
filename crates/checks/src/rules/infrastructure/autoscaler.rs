//! Compares what the autoscaler reads from a group's annotations with the node that the group would launch.

use std::collections::BTreeMap;

use nodeadm_api::keys;
use nodeadm_api::spec::Spec;
use nodeadm_api::views::MachineGroup;

use crate::{Findings, rules};
use nodeadm_api::owner::Owner;
use nodeadm_node::autoscaler::is_start_up_taint;
use nodeadm_node::autoscaler::ownership::foreign;
use nodeadm_node::autoscaler::{KEYS, NextNode};
use nodeadm_node::kubelet::taints::Taint;
use nodeadm_node::{FieldPath, quoted};

declare_rules! {
    SCALE_FROM_ZERO "scale-from-zero" Warning {
        summary: "A group can scale from zero, and the autoscaler's annotations on it are missing or stale.",
        reason: "While a group has no node, cluster-autoscaler knows its labels, taints, pod limit and GPUs \
            only from annotations. Without them, pods stay Pending or useless nodes start.",
        example: [
            "kubelet: {labels: {team: data}}",
            "# MachineDeployment",
            "metadata:",
            "  annotations:",
            r#"    cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size: "0""#,
            r#"    cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: "5""#,
        ],
        fix: "Set `annotateForAutoscaler` to `true`, or add the annotations that the message gives.",
    }
}

/// What the autoscaler takes for a pod limit that is absent or 0.
const ASSUMED_PODS: i64 = 110;

/// Adds at most one finding. `spec` must have no errors.
pub fn check(owner: Owner, spec: &Spec, instance_types: &[&str], findings: &mut Findings) {
    let (Owner::Deployment(group) | Owner::Pool(group)) = owner else { return };
    let is_kept = spec.annotates_for_autoscaler();
    if !is_kept && !can_scale_from_zero(group) {
        return;
    }
    let node = NextNode::of(spec, instance_types);
    let (mut faults, mut settings, mut removals) = (Vec::new(), Vec::new(), Vec::new());
    for key in KEYS {
        let given = foreign(group, key);
        if is_kept && given.is_none() {
            continue;
        }
        let text = given.unwrap_or_default();
        let fault = match key {
            keys::AUTOSCALER_LABELS => label_fault(&node, text),
            keys::AUTOSCALER_TAINTS => taint_fault(&node, text, group),
            keys::AUTOSCALER_MAX_PODS => pod_fault(&node, text),
            _ => gpu_fault(&node, text),
        };
        let Some(fault) = fault else { continue };
        faults.push(fault);
        match node.annotation(key) {
            Some(value) => settings.push(format!("{key}: {value:?}")),
            None => removals.push(key),
        }
    }
    if faults.is_empty() {
        return;
    }

    // Both annotations of the GPUs have the same fault.
    faults.dedup();
    let (kind, name) = owner.node_group();
    let problem = format!("when {} {name} has no node, the autoscaler {}", kind.name(), faults.join(", and "));
    let is_generated = group.metadata.labels.has(keys::TOPOLOGY_OWNED);
    let place = if is_generated { "the group's metadata.annotations in the topology" } else { "its annotations" };
    let mut edits = Vec::new();
    if !settings.is_empty() {
        edits.push(format!("set {{{}}}", settings.join(", ")));
    }
    if !removals.is_empty() {
        edits.push(format!("remove {}", removals.join(" and ")));
    }
    let otherwise = if is_kept {
        "the controller changes no value that another manager has set, and takes over once that is removed"
    } else {
        "annotateForAutoscaler has the controller keep those that you leave out"
    };
    let fix = format!("in {place}, {}; {otherwise}", edits.join(" and "));
    findings.add(&rules::SCALE_FROM_ZERO, &FieldPath::default(), problem, fix);
}

fn can_scale_from_zero(group: &MachineGroup) -> bool {
    let size = |key| group.metadata.annotations.text(key).parse::<i64>().ok();
    size(keys::AUTOSCALER_MIN_SIZE) == Some(0) && size(keys::AUTOSCALER_MAX_SIZE).is_some_and(|most| most > 0)
}

/// Extra labels in the annotation are not reported, because Cluster API, the cloud provider and agents add their own.
fn label_fault(node: &NextNode, annotation: &str) -> Option<String> {
    let seen: BTreeMap<&str, &str> = annotation.split(',').filter_map(|entry| entry.split_once('=')).collect();
    let (key, value) = node.labels.iter().find(|(key, value)| seen.get(key.as_str()) != Some(&value.as_str()))?;
    Some(format!("does not see the label {}, so pods that select it stay Pending", quoted(&format!("{key}={value}"))))
}

fn taint_fault(node: &NextNode, annotation: &str, group: &MachineGroup) -> Option<String> {
    let wanted = node.taints.as_ref()?;
    let seen: Vec<Taint> = annotation.split(',').map(Taint::parse).filter(|taint| taint.fault().is_none()).collect();
    // The autoscaler reads these by itself, and Cluster API puts them on the node.
    let of_machine: Vec<Taint> = group.machine().taints.iter().map(Taint::from_json).collect();
    if let Some(unseen) = wanted.iter().find(|taint| !seen.contains(taint) && !of_machine.contains(taint)) {
        return Some(format!("does not see the taint {unseen}, so it starts nodes for pods that cannot run there"));
    }
    // EKS has taints of its own for a managed node group.
    if group.is_managed_node_group() {
        return None;
    }
    let is_accounted_for = |taint: &Taint| wanted.contains(taint) || of_machine.contains(taint);
    let extra = seen.iter().find(|taint| !is_accounted_for(taint) && !is_start_up_taint(taint))?;
    Some(format!(
        "expects the taint {extra}, which the spec does not give, so pods that do not tolerate it stay Pending"
    ))
}

fn pod_fault(node: &NextNode, annotation: &str) -> Option<String> {
    let seen = match annotation.parse::<i64>() {
        Ok(0) => ASSUMED_PODS,
        Ok(pods) => pods,
        Err(_) if annotation.is_empty() => ASSUMED_PODS,
        Err(_) => return Some(format!("cannot read {} as a pod limit, so it starts no node", quoted(annotation))),
    };
    let pods = node.max_pods.filter(|pods| i64::from(*pods) != seen)?;
    Some(format!("counts on {seen} pods where a node takes {pods}"))
}

/// Any value is taken, because a device plugin that shares GPUs offers other counts and names.
fn gpu_fault(node: &NextNode, annotation: &str) -> Option<String> {
    (node.gpus.is_some() && annotation.is_empty())
        .then(|| "sees no GPU, so pods that ask for one stay Pending".to_owned())
}
