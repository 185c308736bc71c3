//! The kinds of object that the controller touches.

use nodeadm_api::crd::{CONFIG_PLURAL, TEMPLATE_PLURAL};
use nodeadm_api::views::{CONTROL_PLANE_GROUP, CORE_GROUP, ControlPlane, INFRASTRUCTURE_GROUP, NodeGroupKind};
use nodeadm_api::{CONFIG_KIND, Group, TEMPLATE_KIND};

/// A kind has no version here: the API server is asked which one it serves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Kind {
    pub group: &'static str,
    pub name: &'static str,
    pub plural: &'static str,
}

impl Kind {
    pub const SECRET: Kind = Kind::new("", "Secret", "secrets");
    pub const CONFIG_MAP: Kind = Kind::new("", "ConfigMap", "configmaps");
    pub const NAMESPACE: Kind = Kind::new("", "Namespace", "namespaces");
    pub const EVENT: Kind = Kind::new("events.k8s.io", "Event", "events");
    pub const LEASE: Kind = Kind::new("coordination.k8s.io", "Lease", "leases");
    pub const CRD: Kind = Kind::new("apiextensions.k8s.io", "CustomResourceDefinition", "customresourcedefinitions");
    pub const CLUSTER: Kind = Kind::new(CORE_GROUP, "Cluster", "clusters");
    pub const MACHINE: Kind = Kind::new(CORE_GROUP, "Machine", "machines");
    pub const POOL: Kind = Kind::new(CORE_GROUP, "MachinePool", "machinepools");
    pub const DEPLOYMENT: Kind = Kind::new(CORE_GROUP, "MachineDeployment", "machinedeployments");
    pub const MACHINE_SET: Kind = Kind::new(CORE_GROUP, "MachineSet", "machinesets");
    pub const CONTROL_PLANE: Kind = Kind::new(CONTROL_PLANE_GROUP, ControlPlane::KIND, "awsmanagedcontrolplanes");
    pub const MACHINE_TEMPLATE: Kind = Kind::new(INFRASTRUCTURE_GROUP, "AWSMachineTemplate", "awsmachinetemplates");
    pub const AWS_MACHINE: Kind = Kind::new(INFRASTRUCTURE_GROUP, "AWSMachine", "awsmachines");
    pub const AWS_POOL: Kind = Kind::new(INFRASTRUCTURE_GROUP, "AWSMachinePool", "awsmachinepools");
    pub const MANAGED_POOL: Kind = Kind::new(INFRASTRUCTURE_GROUP, "AWSManagedMachinePool", "awsmanagedmachinepools");
    pub const CONTROLLER_IDENTITY: Kind =
        Kind::new(INFRASTRUCTURE_GROUP, "AWSClusterControllerIdentity", "awsclustercontrolleridentities");
    pub const ROLE_IDENTITY: Kind =
        Kind::new(INFRASTRUCTURE_GROUP, "AWSClusterRoleIdentity", "awsclusterroleidentities");
    pub const STATIC_IDENTITY: Kind =
        Kind::new(INFRASTRUCTURE_GROUP, "AWSClusterStaticIdentity", "awsclusterstaticidentities");

    const fn new(group: &'static str, name: &'static str, plural: &'static str) -> Kind {
        Kind { group, name, plural }
    }

    pub const fn config(group: Group) -> Kind {
        Kind::new(group.name(), CONFIG_KIND, CONFIG_PLURAL)
    }

    pub const fn template(group: Group) -> Kind {
        Kind::new(group.name(), TEMPLATE_KIND, TEMPLATE_PLURAL)
    }

    pub const fn node_group(kind: NodeGroupKind) -> Kind {
        match kind {
            NodeGroupKind::MachineDeployment => Kind::DEPLOYMENT,
            NodeGroupKind::MachinePool => Kind::POOL,
            NodeGroupKind::Machine => Kind::MACHINE,
        }
    }

    /// Kubernetes' own kinds need no discovery.
    pub(super) fn fixed_version(self) -> Option<&'static str> {
        let built_in = self.group.is_empty() || self.group.ends_with(".k8s.io");
        built_in.then_some("v1")
    }
}
