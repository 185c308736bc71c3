//! Compares a node group's Kubernetes version with its control plane's.
//!
//! The objects of one commit are applied in any order, and EKS takes minutes to upgrade, so skew is often passing. It
//! therefore refuses nothing, and holds no rollout back.

use nodeadm_api::keys;
use nodeadm_api::owner::Owner;
use nodeadm_node::FieldPath;
use nodeadm_node::kubelet::tables::minor_of;

use crate::{Findings, NodeGroup, rules};

declare_rules! {
    VERSION_SKEW "version-skew" Warning {
        summary: "The nodes' Kubernetes version is ahead of the control plane's, or more than three minor versions \
            behind it.",
        reason: "Kubernetes does not support such a kubelet. Cluster API by default makes no Machine for such a \
            MachineDeployment, so it can neither scale up nor roll. Nothing holds a MachinePool back.",
        example: ["# AWSManagedControlPlane", "spec: {version: v1.33.0}"],
        fix: "Upgrade the control plane first, and each node group before it falls four versions behind.",
    }
}

/// How many minor versions a kubelet may be older than the API server.
const MOST_BEHIND: u32 = 3;

pub(crate) fn check(group: NodeGroup, findings: &mut Findings) {
    // Cluster API upgrades the parts of a topology in the right order by itself.
    if group.owner.is_some_and(|owner| owner.metadata().labels.has(keys::TOPOLOGY_OWNED)) {
        return;
    }
    let Some(control_plane) = group.control_plane else { return };
    let running = minor_of(control_plane.running_version());
    let wanted = minor_of(&control_plane.spec.version).max(running);
    let Some((nodes, wanted)) = minor_of(&group.inputs.node_group.kubernetes_version).zip(wanted) else { return };
    let is_pool = matches!(group.owner, Some(Owner::Pool(_)));
    let consequence = match group.owner {
        Some(Owner::Deployment(_)) => "so Cluster API by default makes no Machine for the group",
        _ => "which Kubernetes does not support",
    };
    let (name, oldest) = (&control_plane.metadata.name, wanted.saturating_sub(MOST_BEHIND));
    let (problem, fix) = if nodes > wanted {
        (
            format!(
                "the nodes' version 1.{nodes} is ahead of 1.{wanted} in AWSManagedControlPlane {name}, {consequence}"
            ),
            format!("upgrade the control plane first, or give the group 1.{wanted}"),
        )
    } else if nodes < oldest {
        (
            format!(
                "the nodes' version 1.{nodes} is over {MOST_BEHIND} minor versions behind 1.{wanted} in \
                 AWSManagedControlPlane {name}, {consequence}"
            ),
            format!("give the group 1.{oldest} or later"),
        )
    } else if let Some(running) = running.filter(|running| is_pool && nodes > *running) {
        // A MachineDeployment waits for the control plane's upgrade, in Cluster API's preflight checks.
        (
            format!(
                "AWSManagedControlPlane {name} still runs 1.{running}, and a pool does not wait for it, so nodes of \
                 1.{nodes} may launch ahead of it"
            ),
            format!("keep the group at 1.{running} until the control plane's upgrade has ended"),
        )
    } else {
        return;
    };
    findings.add(&rules::VERSION_SKEW, &FieldPath::default(), problem, fix);
}
