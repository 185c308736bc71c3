use std::collections::BTreeMap;

use serde::Deserialize;

use super::{CONTROL_PLANE_GROUP, IdentityRef, Meta, ObjectRef};

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Cluster {
    pub metadata: Meta,
    pub spec: ClusterSpec,
    status: ClusterStatus,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClusterSpec {
    pub paused: bool,
    pub cluster_network: ClusterNetwork,
    pub control_plane_endpoint: Endpoint,
    pub control_plane_ref: Option<ObjectRef>,
    pub topology: Option<Box<Topology>>,
}

/// The name of the ClusterClass, as v1beta1 and as v1beta2 give it.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Topology {
    class: Option<String>,
    class_ref: Option<ObjectRef>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClusterNetwork {
    pub services: Ranges,
    pub pods: Ranges,
    pub service_domain: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Ranges {
    pub cidr_blocks: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Endpoint {
    pub host: String,
    pub port: i64,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ClusterStatus {
    infrastructure_ready: bool,
    initialization: ClusterInitialization,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ClusterInitialization {
    infrastructure_provisioned: bool,
}

impl Cluster {
    pub fn is_paused(&self) -> bool {
        self.spec.paused || self.metadata.is_paused()
    }

    pub fn is_infrastructure_ready(&self) -> bool {
        self.status.infrastructure_ready || self.status.initialization.infrastructure_provisioned
    }

    /// The name of its AWSManagedControlPlane, unless it has another kind or none.
    pub fn managed_control_plane(&self) -> Option<&str> {
        let reference = self.spec.control_plane_ref.as_ref()?;
        (reference.kind == ControlPlane::KIND && reference.group() == CONTROL_PLANE_GROUP).then_some(&reference.name)
    }

    pub fn class_name(&self) -> Option<&str> {
        let topology = self.spec.topology.as_ref()?;
        topology.class_ref.as_ref().map(|class| class.name.as_str()).or(topology.class.as_deref())
    }

    pub fn kubeconfig_secret(&self) -> String {
        format!("{}-kubeconfig", self.metadata.name)
    }
}

/// CAPA's AWSManagedControlPlane.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ControlPlane {
    pub metadata: Meta,
    pub spec: ControlPlaneSpec,
    status: ControlPlaneStatus,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ControlPlaneSpec {
    pub eks_cluster_name: String,
    pub region: String,
    pub version: String,
    /// These three stand in for those that a machine template or pool leaves out.
    pub image_lookup_format: String,
    pub image_lookup_org: String,
    #[serde(rename = "imageLookupBaseOS")]
    pub image_lookup_base_os: String,
    pub control_plane_endpoint: Endpoint,
    pub identity_ref: Option<IdentityRef>,
    pub additional_tags: BTreeMap<String, String>,
    pub network: AwsNetwork,
    /// A range of the VPC for pods.
    pub secondary_cidr_block: String,
    access_config: AccessConfig,
    access_entries: Vec<RoleMapping>,
    iam_authenticator_config: Authenticator,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct AccessConfig {
    authentication_mode: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Authenticator {
    map_roles: Vec<RoleMapping>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RoleMapping {
    r#type: String,
    username: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AwsNetwork {
    pub vpc: Vpc,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Vpc {
    pub cidr_block: String,
    pub secondary_cidr_blocks: Vec<VpcBlock>,
    pub ipv6: Option<VpcIpv6>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct VpcBlock {
    pub ipv4_cidr_block: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct VpcIpv6 {
    pub cidr_block: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ControlPlaneStatus {
    initialized: bool,
    ready: bool,
    version: String,
    initialization: ControlPlaneInitialization,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ControlPlaneInitialization {
    control_plane_initialized: bool,
}

impl ControlPlane {
    pub const KIND: &str = "AWSManagedControlPlane";

    /// The version that EKS runs now, which lags behind the spec's during an upgrade. It is empty if CAPA has not said.
    pub fn running_version(&self) -> &str {
        &self.status.version
    }

    /// Whether some role may join as a Node that is named for its instance.
    pub fn admits_instance_ids(&self) -> bool {
        let mut mappings = self.spec.access_entries.iter().chain(&self.spec.iam_authenticator_config.map_roles);
        mappings.any(|mapping| {
            mapping.r#type.eq_ignore_ascii_case("ec2") || mapping.username == "system:node:{{SessionName}}"
        })
    }

    /// Whether EKS ignores `aws-auth`, where CAPA maps the nodes' roles, and the spec has no access entry for nodes.
    pub fn lacks_access_entry_for_nodes(&self) -> bool {
        let is_for_nodes =
            |entry: &RoleMapping| ["ec2_linux", "ec2"].iter().any(|it| entry.r#type.eq_ignore_ascii_case(it));
        self.spec.access_config.authentication_mode.eq_ignore_ascii_case("api")
            && !self.spec.access_entries.iter().any(is_for_nodes)
    }

    /// CAPA's `ready` alone is not enough: it turns false during an EKS update, when nodes can still join.
    pub fn is_initialized(&self) -> bool {
        self.status.initialized || self.status.ready || self.status.initialization.control_plane_initialized
    }
}
