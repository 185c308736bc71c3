//! The fields that end up in nodeadm's NodeConfig.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{null_as_empty, nulls_as_empty};
use crate::is_default;

pub type JsonObject = serde_json::Map<String, serde_json::Value>;

fn any_object(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClusterOverrides {
    /// The cluster's name in EKS.
    #[schemars(length(max = 100))]
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: String,
    /// The API server's URL, or its host and optional port.
    #[schemars(length(max = 512))]
    #[serde(default, skip_serializing_if = "is_default")]
    pub api_server_endpoint: String,
    /// The API server's CA certificates: PEM, or PEM in base64 as a kubeconfig holds it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub certificate_authority: String,
    /// The service range, such as 10.100.0.0/16. nodeadm derives the DNS address and the IP family from it.
    #[schemars(length(max = 49), regex(pattern = r"^([0-9a-fA-F:.]+/[0-9]{1,3})?$"))]
    #[serde(default, skip_serializing_if = "is_default")]
    pub cidr: String,
    /// True for a local cluster on AWS Outposts. Needs id.
    #[serde(default, skip_serializing_if = "is_default")]
    pub enable_outpost: Option<bool>,
    /// The ID of a local cluster on AWS Outposts.
    #[serde(default, skip_serializing_if = "is_default")]
    pub id: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "!has(self.podCapacity) || !has(self.maxPodsExpression) || size(self.maxPodsExpression) == 0 || !(has(self.podCapacity.limit) || (has(self.podCapacity.prefixDelegation) && self.podCapacity.prefixDelegation) || (has(self.podCapacity.reservedENIs) && self.podCapacity.reservedENIs > 0))",
    "message": "podCapacity becomes a maxPodsExpression: give only one of them",
}]))]
pub struct Kubelet {
    /// A partial KubeletConfiguration. Maps are merged with nodeadm's by key; lists replace nodeadm's.
    #[schemars(schema_with = "any_object")]
    #[serde(default, deserialize_with = "null_as_empty", skip_serializing_if = "is_default")]
    pub config: JsonObject,
    /// Command-line arguments, such as --v=2. They are joined with spaces and split again by systemd,
    /// so quotes work and nothing is expanded.
    #[serde(default, skip_serializing_if = "is_default")]
    pub flags: Vec<String>,
    /// Labels that the Node registers with, beside any in flags.
    #[serde(default, deserialize_with = "null_as_empty", skip_serializing_if = "is_default")]
    pub labels: BTreeMap<String, String>,
    /// Labels whose values the node reads at boot from its instance metadata, each with its path under meta-data/:
    /// ami-id, ami-launch-index, instance-id, instance-life-cycle, instance-type, or placement/ followed by
    /// availability-zone, availability-zone-id, group-name, host-id, partition-number or region.
    /// A path that the instance lacks gives no label.
    #[serde(default, deserialize_with = "null_as_empty", skip_serializing_if = "is_default")]
    pub labels_from_metadata: BTreeMap<String, String>,
    /// Taints that the Node registers with, beside any in flags and config.
    #[serde(default, skip_serializing_if = "is_default")]
    pub taints: Vec<Taint>,
    /// A CEL expression over default_enis, ips_per_eni and max_pods that gives the node's pod limit.
    #[schemars(length(max = 1024))]
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_pods_expression: String,
    /// The pod limit, by how the VPC CNI is set up. It becomes a maxPodsExpression, so the reserved memory follows.
    /// Give neither maxPodsExpression nor maxPods beside it.
    #[serde(default, deserialize_with = "null_as_empty", skip_serializing_if = "is_default")]
    pub pod_capacity: PodCapacity,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PodCapacity {
    /// True if the CNI gives each address slot a prefix of sixteen: ENABLE_PREFIX_DELEGATION, or IPv6.
    #[serde(default, skip_serializing_if = "is_default")]
    pub prefix_delegation: bool,
    /// How many ENIs give pods no address: one for custom networking, and one for security groups for pods.
    #[schemars(range(min = 0))]
    #[serde(default, rename = "reservedENIs", skip_serializing_if = "is_default")]
    pub reserved_enis: i32,
    /// The most pods on any instance type. Unset means 110 with prefixDelegation, and otherwise no cap.
    #[schemars(range(min = 1))]
    #[serde(default, skip_serializing_if = "is_default")]
    pub limit: Option<i32>,
}

impl PodCapacity {
    /// Whether it asks for anything but nodeadm's standard limit.
    pub fn is_set(&self) -> bool {
        !is_default(self)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Containerd {
    /// TOML that is merged over nodeadm's /etc/containerd/config.toml.
    #[serde(default, skip_serializing_if = "is_default")]
    pub config: String,
    /// A partial OCI runtime spec that every container starts from. Lists replace nodeadm's.
    #[schemars(schema_with = "any_object")]
    #[serde(default, deserialize_with = "null_as_empty", skip_serializing_if = "is_default")]
    pub base_runtime_spec: JsonObject,
    /// Registries to pull through mirrors. Each becomes a hosts.toml.
    #[serde(default, skip_serializing_if = "is_default")]
    pub registries: Vec<super::Registry>,
}

/// A taint of the Node.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Taint {
    /// The taint's key.
    pub key: String,
    /// The taint's value.
    #[serde(default, skip_serializing_if = "is_default")]
    pub value: String,
    /// What it does to pods that do not tolerate it.
    #[schemars(extend("enum" = ["NoSchedule", "PreferNoSchedule", "NoExecute"]))]
    pub effect: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Instance {
    /// What to do with the instance's NVMe instance-store disks.
    #[serde(default, deserialize_with = "null_as_empty", skip_serializing_if = "is_default")]
    pub local_storage: LocalStorage,
    /// Environment variables by systemd service, named without .service. Those under default
    /// go to nodeadm and to every service. nodeadm prints them to the console, so give no secrets.
    #[serde(default, deserialize_with = "nulls_as_empty", skip_serializing_if = "is_default")]
    pub environment: BTreeMap<String, BTreeMap<String, String>>,
    /// DNS settings for systemd-resolved.
    #[serde(default, deserialize_with = "null_as_empty", skip_serializing_if = "is_default")]
    pub network: Network,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LocalStorage {
    /// RAID0 and RAID10 make one array of all disks; Mount mounts each on its own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub strategy: Option<StorageStrategy>,
    /// Where the disks are mounted. nodeadm's default is /mnt/k8s-disks/.
    #[serde(default, skip_serializing_if = "is_default")]
    pub mount_path: String,
    /// Directories to keep on the root volume.
    #[serde(default, skip_serializing_if = "is_default")]
    pub disabled_mounts: Vec<DisabledMount>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum StorageStrategy {
    #[serde(rename = "RAID0")]
    Raid0,
    #[serde(rename = "RAID10")]
    Raid10,
    Mount,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DisabledMount {
    Containerd,
    PodLogs,
    #[serde(rename = "SOCI")]
    Soci,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Network {
    /// Addresses of DNS servers.
    #[serde(default, skip_serializing_if = "is_default")]
    pub nameservers: Vec<String>,
    /// Search domains.
    #[serde(default, skip_serializing_if = "is_default")]
    pub domains: Vec<String>,
}
