//! What a node must know of its cluster, derived one way for the controller and the CLI.

pub mod endpoint;
pub mod kubeconfig;
mod placeholders;
pub mod service_range;

use nodeadm_api::owner::Owner;
use nodeadm_api::spec::ClusterOverrides;
use nodeadm_api::views::{Cluster, ControlPlane, MachineSpec, NodeGroupKind};
use serde::Serialize;

pub use placeholders::{PLACEHOLDER_CERTIFICATE, placeholder, placeholder_references};

use crate::encoding::{from_base64, to_base64};
use crate::kubelet::names::is_subdomain;

/// AWS's limit on the address ranges of one VPC.
const MOST_VPC_RANGES: usize = 50;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct ClusterFacts {
    /// The name in EKS.
    pub name: String,
    pub endpoint: String,
    /// PEM, in base64.
    pub certificate_authority: String,
    pub service_range: String,
    /// Whether the VPC has IPv6, if a control plane says.
    pub ipv6: Option<bool>,
    /// Whether a person gave the service range, so that it may be wrong and its length is real.
    pub is_range_declared: bool,
    /// Whether the control plane lets some role join under an instance ID.
    pub admits_instance_ids: bool,
    pub region: String,
    pub vpc_ranges: Vec<String>,
    /// A change to these reaches the userdata that is rendered afterwards, but replaces no node.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub secondary_vpc_ranges: Vec<String>,
    pub pod_ranges: Vec<String>,
    pub service_domain: String,
}

/// The MachineDeployment, MachinePool or lone Machine that the userdata is for.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct NodeGroupFacts {
    pub kind: &'static str,
    pub name: String,
    pub namespace: String,
    /// The Cluster object's name.
    pub cluster_name: String,
    pub kubernetes_version: String,
}

impl NodeGroupFacts {
    pub fn of(owner: Owner, cluster: &Cluster) -> NodeGroupFacts {
        let (kind, name) = owner.node_group();
        NodeGroupFacts::new(kind, name, cluster, owner.machine())
    }

    pub fn new(kind: NodeGroupKind, name: &str, cluster: &Cluster, machine: &MachineSpec) -> NodeGroupFacts {
        NodeGroupFacts {
            kind: kind.name(),
            name: name.to_owned(),
            namespace: cluster.metadata.namespace.clone(),
            cluster_name: cluster.metadata.name.clone(),
            kubernetes_version: machine.version.clone(),
        }
    }
}

/// A fact that is not known yet. The message names the way out.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Missing {
    #[error(
        "Cluster {cluster} has {found}, not an AWSManagedControlPlane; give spec.cluster.name, \
         apiServerEndpoint, certificateAuthority and cidr to use it anyway"
    )]
    ForeignControlPlane { cluster: String, found: String },
    #[error("AWSManagedControlPlane {0} does not exist; create it, or correct the Cluster's controlPlaneRef")]
    ControlPlane(String),
    #[error("waiting for the infrastructure of Cluster {0}")]
    Infrastructure(String),
    #[error("waiting for AWSManagedControlPlane {0} to be initialized")]
    Initialization(String),
    #[error("waiting for spec.eksClusterName of AWSManagedControlPlane {0}; or give spec.cluster.name")]
    Name(String),
    #[error(
        "waiting for a real address in spec.controlPlaneEndpoint of AWSManagedControlPlane {0}; \
         or give one in spec.cluster.apiServerEndpoint"
    )]
    Endpoint(String),
    #[error("{0}; or give spec.cluster.certificateAuthority")]
    CertificateAuthority(String),
    #[error("the cluster's service range is not known; give spec.cluster.cidr")]
    ServiceRange,
}

/// The objects that facts come from.
#[derive(Clone, Copy)]
pub struct Sources<'a> {
    pub cluster: &'a Cluster,
    pub control_plane: Option<&'a ControlPlane>,
    /// The CA from the kubeconfig Secret, or the reason why there is none.
    pub certificate_authority: Result<&'a str, &'a str>,
    /// What the workload cluster answered, if it was asked.
    pub asked_service_range: Option<&'a str>,
}

/// Whether the spec gives every fact that a node needs, so that no control plane is needed.
pub(crate) fn is_self_contained(overrides: &ClusterOverrides) -> bool {
    [&overrides.name, &overrides.api_server_endpoint, &overrides.certificate_authority, &overrides.cidr]
        .iter()
        .all(|fact| !fact.is_empty())
}

/// The facts of a cluster that nodes can join now, or the first thing to wait for.
pub fn derive(overrides: &ClusterOverrides, sources: Sources) -> Result<ClusterFacts, Missing> {
    if !is_self_contained(overrides) {
        await_control_plane(sources)?;
    }
    let facts = known(overrides, sources);
    let control_plane = sources.cluster.managed_control_plane().unwrap_or_default().to_owned();
    if facts.name.is_empty() {
        Err(Missing::Name(control_plane))
    } else if facts.endpoint.is_empty() {
        Err(Missing::Endpoint(control_plane))
    } else if facts.certificate_authority.is_empty() {
        Err(Missing::CertificateAuthority(sources.certificate_authority.err().unwrap_or_default().to_owned()))
    } else if facts.service_range.is_empty() {
        Err(Missing::ServiceRange)
    } else {
        Ok(facts)
    }
}

/// The facts that can be told, with the others left empty.
pub fn known(overrides: &ClusterOverrides, sources: Sources) -> ClusterFacts {
    let control_plane = sources.control_plane.map(|control_plane| &control_plane.spec);
    let name = given(&overrides.name).or(control_plane.map(|spec| spec.eks_cluster_name.as_str()));
    let endpoint = match given(&overrides.api_server_endpoint) {
        Some(host) => endpoint::url(host, 0),
        None => control_plane
            .map(|spec| &spec.control_plane_endpoint)
            .into_iter()
            .chain([&sources.cluster.spec.control_plane_endpoint])
            .find_map(|endpoint| endpoint::url(&endpoint.host, endpoint.port)),
    };
    let certificate_authority = given(&overrides.certificate_authority).or(sources.certificate_authority.ok());
    let declared = given(&overrides.cidr).or_else(|| service_range::declared(sources.cluster, sources.control_plane));
    let service_range = declared.or(sources.asked_service_range);
    let network = &sources.cluster.spec.cluster_network;
    let vpc = control_plane.map(|spec| &spec.network.vpc);
    let vpc_ranges = vpc
        .into_iter()
        .flat_map(|vpc| [&vpc.cidr_block].into_iter().chain(vpc.ipv6.as_ref().map(|ipv6| &ipv6.cidr_block)));
    let secondary_ranges = control_plane.into_iter().flat_map(|spec| {
        let blocks = spec.network.vpc.secondary_cidr_blocks.iter().map(|block| &block.ipv4_cidr_block);
        blocks.chain([&spec.secondary_cidr_block])
    });
    let is_range = |range: &&String| service_range::is_well_formed(range);
    ClusterFacts {
        is_range_declared: declared.is_some(),
        admits_instance_ids: sources.control_plane.is_some_and(ControlPlane::admits_instance_ids),
        region: control_plane.map(|spec| spec.region.clone()).unwrap_or_default(),
        vpc_ranges: vpc_ranges.filter(is_range).cloned().collect(),
        secondary_vpc_ranges: secondary_ranges.filter(is_range).take(MOST_VPC_RANGES).cloned().collect(),
        pod_ranges: network.pods.cidr_blocks.iter().filter(is_range).cloned().collect(),
        service_domain: Some(network.service_domain.clone()).filter(|domain| is_subdomain(domain)).unwrap_or_default(),
        name: name.unwrap_or_default().to_owned(),
        endpoint: endpoint.unwrap_or_default(),
        certificate_authority: certificate_authority.map(in_base64).unwrap_or_default(),
        service_range: service_range.map(service_range::canonical).unwrap_or_default(),
        ipv6: sources.control_plane.map(service_range::is_ipv6),
    }
}

fn await_control_plane(sources: Sources) -> Result<(), Missing> {
    let cluster = sources.cluster;
    let Some(name) = cluster.managed_control_plane() else {
        let found = match &cluster.spec.control_plane_ref {
            Some(reference) => format!("a control plane of kind {}.{}", reference.kind, reference.group()),
            None => "no controlPlaneRef".to_owned(),
        };
        return Err(Missing::ForeignControlPlane { cluster: cluster.metadata.name.clone(), found });
    };
    let control_plane = sources.control_plane.ok_or_else(|| Missing::ControlPlane(name.to_owned()))?;
    if !control_plane.is_initialized() {
        Err(Missing::Initialization(name.to_owned()))
    } else if !cluster.is_infrastructure_ready() {
        Err(Missing::Infrastructure(cluster.metadata.name.clone()))
    } else {
        Ok(())
    }
}

fn given(value: &str) -> Option<&str> {
    (!value.is_empty()).then_some(value)
}

/// Base64 on one line, whether the certificates came as PEM or in base64 already.
fn in_base64(certificates: &str) -> String {
    match from_base64(certificates.as_bytes()) {
        Some(decoded) if !decoded.is_empty() => to_base64(&decoded),
        _ => to_base64(certificates.as_bytes()),
    }
}
