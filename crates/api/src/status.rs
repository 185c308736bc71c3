//! What the controller reports. One shape serves Cluster API's v1beta1 and v1beta2 contracts.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::conditions::{Condition, ConditionType, Reason, Severity, Status};
use crate::is_default;

/// The state of the bootstrap Secret.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ConfigStatus {
    /// True once the bootstrap Secret exists. Read by Cluster API's v1beta1 contract.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ready: Option<bool>,
    /// Read by Cluster API's v1beta2 contract.
    #[serde(default, skip_serializing_if = "is_default")]
    pub initialization: Initialization,
    /// The Secret whose key value holds the userdata.
    #[serde(default, skip_serializing_if = "is_default")]
    pub data_secret_name: String,
    /// The size of the published userdata. EC2 takes at most 16384 bytes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub userdata_bytes: Option<i64>,
    /// The name of this config's secret in AWS Secrets Manager.
    #[serde(default, skip_serializing_if = "is_default")]
    pub secrets_manager_name: String,
    /// Settings that are doubtful but were not refused.
    #[serde(default, skip_serializing_if = "is_default")]
    pub warnings: Vec<String>,
    /// The settings, references and facts in which the next node would differ from the running ones, by name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub changed_inputs: Vec<String>,
    /// The generation that this status describes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub observed_generation: Option<i64>,
    /// Ready, DataSecretAvailable, Joined, Paused and UpToDate. Mirrored where a mirror is kept, and NodesCanJoin for a pool.
    #[serde(default, skip_serializing_if = "is_default")]
    pub conditions: Vec<Condition>,
}

impl ConfigStatus {
    pub fn condition(&self, kind: ConditionType) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.kind == kind)
    }

    /// Whether it will get no Secret until a person acts.
    pub fn is_refused(&self) -> bool {
        self.condition(ConditionType::Ready).is_some_and(|ready| ready.severity == Some(Severity::Error))
    }

    /// Whether it has no Secret, and is refused or has a payload that AWS does not take.
    pub fn is_stuck(&self) -> bool {
        let lacks_payload = |ready: &Condition| ready.has_reason(Reason::PayloadNotStored);
        self.data_secret_name.is_empty()
            && (self.is_refused() || self.condition(ConditionType::Ready).is_some_and(lacks_payload))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Initialization {
    /// True once the bootstrap Secret exists.
    #[serde(default, skip_serializing_if = "is_default")]
    pub data_secret_created: Option<bool>,
}

/// The state of the node groups that use this template.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TemplateStatus {
    /// One entry for each MachineDeployment that uses this template.
    #[serde(default, skip_serializing_if = "is_default")]
    pub node_groups: Vec<NodeGroupStatus>,
    /// Settings that are doubtful but were not refused.
    #[serde(default, skip_serializing_if = "is_default")]
    pub warnings: Vec<String>,
    /// The generation that this status describes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub observed_generation: Option<i64>,
    /// Ready and, once a MachineDeployment uses the template, NodesCanJoin and Joined.
    #[serde(default, skip_serializing_if = "is_default")]
    pub conditions: Vec<Condition>,
}

impl TemplateStatus {
    pub fn condition(&self, kind: ConditionType) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.kind == kind)
    }
}

/// A MachineDeployment that uses this template.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NodeGroupStatus {
    /// The MachineDeployment's name.
    pub name: String,
    /// Its Cluster's name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cluster_name: String,
    /// False when a new Machine would be refused its userdata.
    pub valid: bool,
    /// Why a new Machine would be refused, or would have to wait, in CamelCase.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "String")]
    pub reason: Option<Reason>,
    /// What is wrong, and the way out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: String,
    /// Why its nodes cannot join although they get their userdata: an image that does not run nodeadm, or a launch that failed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cannot_join: String,
    /// The size of the userdata that the next node would get.
    #[serde(default, skip_serializing_if = "is_default")]
    pub userdata_bytes: Option<i64>,
    /// Machines whose userdata differs from what the next node would get.
    pub machines_out_of_date: i64,
    /// Machines whose own copy of the template was refused.
    pub machines_stuck: i64,
    /// The latest launch of the next node's userdata that has joined or failed, or else one that is under way.
    #[serde(default, skip_serializing_if = "is_default")]
    pub latest_launch: Option<Launch>,
    /// The copy in AWS Secrets Manager, in Mirror mode.
    #[serde(default, skip_serializing_if = "is_default")]
    pub mirror: Option<MirrorStatus>,
}

/// One Machine's launch. It is remembered after the Machine has gone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Launch {
    /// The Machine's name.
    pub machine: String,
    /// When the Machine was created.
    #[schemars(extend("format" = "date-time"))]
    pub created: String,
    /// An opaque name for what the node got.
    pub content: String,
    /// Whether it joined: True, False or Unknown.
    #[schemars(with = "String")]
    pub joined: Status,
    /// The cause, in CamelCase.
    #[schemars(with = "String")]
    pub reason: Reason,
    /// What went wrong, or is waited for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MirrorStatus {
    /// The secret's name in AWS Secrets Manager.
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: String,
    /// Synced, Pending or Failed.
    pub state: MirrorState,
    /// Why it is not synced.
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Default)]
pub enum MirrorState {
    Synced,
    #[default]
    Pending,
    Failed,
}
