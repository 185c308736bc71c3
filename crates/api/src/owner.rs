//! From the object that refers to a config or template, to the node group that it stands for.

use crate::views::{Machine, MachineGroup, MachineSpec, Meta, NodeGroupKind};
use crate::{CONFIG_KIND, Group, TEMPLATE_KIND};

/// What makes nodes from a config or template.
#[derive(Clone, Copy)]
pub enum Owner<'a> {
    Machine(&'a Machine),
    Pool(&'a MachineGroup),
    Deployment(&'a MachineGroup),
}

impl<'a> Owner<'a> {
    pub fn metadata(self) -> &'a Meta {
        match self {
            Owner::Machine(machine) => &machine.metadata,
            Owner::Pool(group) | Owner::Deployment(group) => &group.metadata,
        }
    }

    /// The Machine's spec, or the one that the group makes its Machines from.
    pub fn machine(self) -> &'a MachineSpec {
        match self {
            Owner::Machine(machine) => &machine.spec,
            Owner::Pool(group) | Owner::Deployment(group) => group.machine(),
        }
    }

    /// The MachineDeployment or MachinePool, unless this is a Machine.
    pub fn machine_group(self) -> Option<&'a MachineGroup> {
        match self {
            Owner::Machine(_) => None,
            Owner::Pool(group) | Owner::Deployment(group) => Some(group),
        }
    }

    pub fn cluster_name(self) -> &'a str {
        match self {
            Owner::Machine(machine) => &machine.spec.cluster_name,
            Owner::Pool(group) | Owner::Deployment(group) => &group.spec.cluster_name,
        }
    }

    /// A MachineDeployment's Machines belong to it. Any other Machine is a group of its own.
    pub fn node_group(self) -> (NodeGroupKind, &'a str) {
        match self {
            Owner::Machine(machine) => match machine.deployment() {
                Some(deployment) => (NodeGroupKind::MachineDeployment, deployment),
                None => (NodeGroupKind::Machine, &machine.metadata.name),
            },
            Owner::Pool(pool) => (NodeGroupKind::MachinePool, &pool.metadata.name),
            Owner::Deployment(deployment) => (NodeGroupKind::MachineDeployment, &deployment.metadata.name),
        }
    }

    /// The API group and name of its template, for a MachineDeployment, or else of its config. `None` if that is not ours.
    pub fn source(self) -> Option<(Group, &'a str)> {
        self.machine().bootstraps_from(if matches!(self, Owner::Deployment(_)) { TEMPLATE_KIND } else { CONFIG_KIND })
    }
}
