use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Deserializer};

use super::{Meta, ObjectRef};
use crate::{Group, keys};

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Machine {
    pub metadata: Meta,
    pub spec: MachineSpec,
    status: MachineStatus,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct MachineStatus {
    node_ref: Option<NodeRef>,
    #[serde(rename = "conditions", deserialize_with = "infrastructure_ready_since")]
    launched: Option<Timestamp>,
}

/// Keeps only this of the conditions, so that a change to the others starts no task.
fn infrastructure_ready_since<'de, D: Deserializer<'de>>(conditions: D) -> Result<Option<Timestamp>, D::Error> {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Condition {
        r#type: String,
        status: String,
        last_transition_time: Option<String>,
    }
    let conditions = Option::<Vec<Condition>>::deserialize(conditions)?.unwrap_or_default();
    let ready = conditions.into_iter().find(|it| it.r#type == "InfrastructureReady" && it.status == "True");
    Ok(ready.and_then(|ready| ready.last_transition_time?.parse().ok()))
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct NodeRef {
    pub name: Box<str>,
    /// Only a MachinePool gives this.
    pub uid: Box<str>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MachineSpec {
    pub cluster_name: String,
    pub version: String,
    pub failure_domain: String,
    #[serde(rename = "providerID")]
    pub provider_id: String,
    pub bootstrap: Bootstrap,
    pub infrastructure_ref: ObjectRef,
    /// The labels that Cluster API copies from the Machine to its Node.
    pub taints: Box<[serde_json::Value]>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Bootstrap {
    pub config_ref: ObjectRef,
    pub data_secret_name: String,
}

impl Machine {
    /// The name of its Node, once Cluster API has found one.
    pub fn node(&self) -> Option<&str> {
        self.status.node_ref.as_ref().map(|node| &*node.name).filter(|name| !name.is_empty())
    }

    /// Since when its instance has been running, if Cluster API says.
    pub fn launched(&self) -> Option<Timestamp> {
        self.status.launched
    }

    pub fn deployment(&self) -> Option<&str> {
        self.metadata.labels.get(keys::DEPLOYMENT_NAME)
    }
}

impl MachineSpec {
    /// The group and name of the object of ours, of this kind, that it bootstraps from.
    pub fn bootstraps_from(&self, kind: &str) -> Option<(Group, &str)> {
        let reference = &self.bootstrap.config_ref;
        Some((reference.nodeadm_group(kind)?, &reference.name))
    }
}

/// A MachineDeployment, a MachineSet or a MachinePool, which agree in all that we read.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MachineGroup {
    pub metadata: Meta,
    pub spec: MachineGroupSpec,
    pub status: MachineGroupStatus,
    /// The keys of the autoscaler's annotations that another manager applies. It is left empty unless we have written one.
    #[serde(skip)]
    pub applied_annotations: Vec<&'static str>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MachineGroupSpec {
    pub cluster_name: String,
    pub template: MachineTemplate,
    pub replicas: Option<usize>,
    paused: Option<bool>,
    #[serde(rename = "providerIDList")]
    provider_id_list: Option<Box<[String]>>,
    rollout_after: Option<String>,
    rollout: Rollout,
    strategy: Strategy,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MachineGroupStatus {
    node_refs: Option<Box<[NodeRef]>>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Rollout {
    after: Option<String>,
    strategy: Strategy,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct Strategy {
    #[serde(rename = "type")]
    kind: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MachineTemplate {
    pub spec: MachineSpec,
}

impl MachineGroup {
    pub fn machine(&self) -> &MachineSpec {
        &self.spec.template.spec
    }

    /// Cluster API still scales such a MachineDeployment, but starts no rollout.
    pub fn is_rollout_paused(&self) -> bool {
        self.spec.paused == Some(true)
    }

    /// The provider IDs of a MachinePool's instances.
    pub fn instances(&self) -> &[String] {
        self.spec.provider_id_list.as_deref().unwrap_or_default()
    }

    /// A MachinePool's Nodes. Cluster API leaves the list as it was while none of the instances has one.
    pub fn nodes(&self) -> &[NodeRef] {
        self.status.node_refs.as_deref().unwrap_or_default()
    }

    /// The rollout-after field, or the empty string if it is unset.
    pub fn rollout_after(&self) -> &str {
        self.spec.rollout_after.as_deref().or(self.spec.rollout.after.as_deref()).unwrap_or_default()
    }

    /// A rollout of such a MachineDeployment replaces only the Machines that someone deletes.
    pub fn is_on_delete(&self) -> bool {
        self.spec.rollout.strategy.kind == "OnDelete" || self.spec.strategy.kind == "OnDelete"
    }

    /// CAPA replaces every node of such a pool when one byte of its userdata changes.
    pub fn is_managed_node_group(&self) -> bool {
        self.machine().infrastructure_ref.kind == "AWSManagedMachinePool"
    }
}

/// A set of nodes that share their userdata.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum NodeGroupKind {
    MachineDeployment,
    MachinePool,
    /// A Machine that belongs to no MachineDeployment.
    Machine,
}

impl NodeGroupKind {
    pub const ALL: [NodeGroupKind; 3] = [Self::MachineDeployment, Self::MachinePool, Self::Machine];

    pub const fn name(self) -> &'static str {
        match self {
            Self::MachineDeployment => "MachineDeployment",
            Self::MachinePool => "MachinePool",
            Self::Machine => "Machine",
        }
    }
}

/// Takes the instance's ID from `aws:///zone/i-…`, `aws:////i-…` or a bare `i-…`.
pub fn instance_id(provider_id: &str) -> Option<&str> {
    let id = match provider_id.strip_prefix("aws://") {
        Some(path) => path.strip_prefix('/')?.rsplit('/').next().filter(|_| path.matches('/').count() <= 2)?,
        None => provider_id,
    };
    let digits = id.strip_prefix("i-")?;
    (matches!(digits.len(), 8 | 17) && digits.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f')))
        .then_some(id)
}
