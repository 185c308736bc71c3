//! What a user asks for.
//!
//! Fields that CAPA 2.11 has carry no schema rule, because every manifest that its CRDs accept
//! must fit ours. No field of [`Spec`] has a schema default: one would start ClusterClass rollouts.

mod files;
mod host;
mod network;
mod nodeadm;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use crate::is_default;

pub use files::*;
pub use host::*;
pub use network::*;
pub use nodeadm::*;

/// Server-side apply leaves null where it has removed a map's last key.
fn null_as_empty<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(deserializer: D) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

/// Does the same for a map of maps, at both levels. An inner map that is null is left out.
fn nulls_as_empty<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<BTreeMap<String, T>, D::Error> {
    let maps: BTreeMap<String, Option<T>> = null_as_empty(deserializer)?;
    Ok(maps.into_iter().filter_map(|(key, map)| Some((key, map?))).collect())
}

/// How a node is set up before it joins the cluster.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    /// Overrides the facts that are otherwise read from the Cluster, its control plane and its kubeconfig.
    /// With name, apiServerEndpoint, certificateAuthority and cidr all given, any control plane kind will do.
    #[serde(default, deserialize_with = "null_as_empty", skip_serializing_if = "is_default")]
    pub cluster: ClusterOverrides,
    /// Settings for kubelet, merged over nodeadm's defaults.
    #[serde(default, deserialize_with = "null_as_empty", skip_serializing_if = "is_default")]
    pub kubelet: Kubelet,
    /// Settings for containerd, merged over nodeadm's defaults.
    #[serde(default, deserialize_with = "null_as_empty", skip_serializing_if = "is_default")]
    pub containerd: Containerd,
    /// Settings that nodeadm applies to the instance itself.
    #[serde(default, deserialize_with = "null_as_empty", skip_serializing_if = "is_default")]
    pub instance: Instance,
    /// nodeadm's own feature gates, such as InstanceIdNodeName and FastImagePull.
    /// Kubelet's gates belong in kubelet.config.featureGates.
    #[serde(default, deserialize_with = "null_as_empty", skip_serializing_if = "is_default")]
    pub feature_gates: BTreeMap<String, bool>,
    /// Run once per instance as one bash script with errexit, nounset and pipefail,
    /// after nodeadm has written its configuration and before it starts containerd and kubelet.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pre_nodeadm_commands: Vec<String>,
    /// The earlier name of preNodeadmCommands. Give only one of the two.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pre_bootstrap_commands: Vec<String>,
    /// Run once per instance like preNodeadmCommands, as soon as nodeadm has started kubelet.
    /// The Node may not be registered yet.
    #[serde(default, skip_serializing_if = "is_default")]
    pub post_nodeadm_commands: Vec<String>,
    /// What happens when a file, a user, a mount or one of preNodeadmCommands fails.
    /// Block, the default, keeps kubelet down. Continue lets the node join.
    #[serde(default, skip_serializing_if = "is_default")]
    pub on_failure: Option<OnFailure>,
    /// A proxy for nodeadm, containerd, kubelet and the commands.
    #[serde(default, deserialize_with = "null_as_empty", skip_serializing_if = "is_default")]
    pub proxy: Proxy,
    /// CA certificates that the node trusts before containerd starts.
    #[serde(default, rename = "trustedCAs", skip_serializing_if = "is_default")]
    pub trusted_cas: Vec<Certificates>,
    /// Files to write, in order, before any command runs.
    #[serde(default, skip_serializing_if = "is_default")]
    pub files: Vec<File>,
    /// Users to create beside the image's default user.
    #[serde(default, skip_serializing_if = "is_default")]
    pub users: Vec<User>,
    /// Time synchronisation.
    #[serde(default, deserialize_with = "null_as_empty", skip_serializing_if = "is_default")]
    pub ntp: Ntp,
    /// Partitions and filesystems to create.
    #[serde(default, deserialize_with = "null_as_empty", skip_serializing_if = "is_default")]
    pub disk_setup: DiskSetup,
    /// Lines for /etc/fstab: device, mount point and, optionally, type, options, dump and pass.
    /// Give a disk that may be absent the option nofail.
    #[serde(default, skip_serializing_if = "is_default")]
    pub mounts: Vec<Vec<String>>,
    /// Whether and how AWS Secrets Manager is used.
    #[serde(default, deserialize_with = "null_as_empty", skip_serializing_if = "is_default")]
    pub secrets_manager: SecretsManager,
    /// What a change does to userdata that is already published. NewNodes, the default, replaces no node,
    /// except that an edit of the spec rolls a managed node group. Replace rolls the node group once for each change.
    /// Freeze keeps a published Secret as it is.
    #[serde(default, skip_serializing_if = "is_default")]
    pub update_policy: Option<UpdatePolicy>,
    /// When true, the controller keeps the annotations capacity.cluster-autoscaler.kubernetes.io/labels, taints,
    /// maxPods, gpu-count and gpu-type of the MachineDeployment or MachinePool equal to what its next node would have, so
    /// that it can scale from zero. A value that someone else has set is left alone.
    #[serde(default, skip_serializing_if = "is_default")]
    pub annotate_for_autoscaler: Option<bool>,
    /// IDs of rules, as they stand in brackets after a finding. Their errors become warnings, and their warnings are not shown.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ignore_checks: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum OnFailure {
    Block,
    Continue,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Default)]
pub enum UpdatePolicy {
    #[default]
    NewNodes,
    Replace,
    Freeze,
}

impl Spec {
    pub fn is_fetched(&self) -> bool {
        self.secrets_manager.mode == Some(SecretsManagerMode::Fetch)
    }

    pub fn annotates_for_autoscaler(&self) -> bool {
        self.annotate_for_autoscaler == Some(true)
    }

    /// The commands to run before nodeadm starts kubelet, and the name of the field that holds them.
    pub fn pre_commands(&self) -> (&'static str, &[String]) {
        if self.pre_nodeadm_commands.is_empty() {
            ("preBootstrapCommands", &self.pre_bootstrap_commands)
        } else {
            ("preNodeadmCommands", &self.pre_nodeadm_commands)
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SecretsManager {
    /// Disabled makes no call to AWS. Mirror keeps one AWS secret per node group equal to the userdata
    /// that the group's next node would get. Fetch moves all but the NodeConfig out of the userdata,
    /// into an AWS secret that the node fetches with its own role.
    /// Unset means Mirror if the controller runs with --mirror-by-default, and otherwise Disabled.
    #[serde(default, skip_serializing_if = "is_default")]
    pub mode: Option<SecretsManagerMode>,
    /// The KMS key (ID, ARN or alias) that encrypts the AWS secret. Unset means the account's aws/secretsmanager key.
    #[schemars(length(max = 256))]
    #[serde(default, rename = "kmsKeyID", skip_serializing_if = "is_default")]
    pub kms_key_id: String,
    /// The URL at which the node reaches Secrets Manager in Fetch mode, such as a VPC endpoint's. The controller does not use it.
    #[schemars(length(max = 512))]
    #[serde(default, skip_serializing_if = "is_default")]
    pub endpoint: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum SecretsManagerMode {
    Disabled,
    Mirror,
    Fetch,
}

/// The NodeadmConfig that each Machine of a MachineDeployment gets a copy of.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TemplateSpec {
    /// What Cluster API copies for each new Machine.
    #[serde(default, skip_serializing_if = "is_default")]
    pub template: Template,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Template {
    /// Labels and annotations for each copy.
    #[serde(default, skip_serializing_if = "is_default")]
    pub metadata: TemplateMetadata,
    /// The spec of each copy.
    #[serde(default, deserialize_with = "null_as_empty", skip_serializing_if = "is_default")]
    pub spec: Spec,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TemplateMetadata {
    /// Labels for each copy.
    #[serde(default, deserialize_with = "null_as_empty", skip_serializing_if = "is_default")]
    pub labels: BTreeMap<String, String>,
    /// Annotations for each copy.
    #[serde(default, deserialize_with = "null_as_empty", skip_serializing_if = "is_default")]
    pub annotations: BTreeMap<String, String>,
}
