//! The service range, from which nodeadm derives the DNS address and the IP family. It is never guessed.

use std::net::IpAddr;

use ipnet::IpNet;
use nodeadm_api::views::{Cluster, ControlPlane};

pub fn is_ipv6(control_plane: &ControlPlane) -> bool {
    control_plane.spec.network.vpc.ipv6.is_some()
}

/// The block that CAPA gave EKS. On an IPv6 cluster EKS ignores the Cluster's and picks its own.
pub(super) fn declared<'a>(cluster: &'a Cluster, control_plane: Option<&ControlPlane>) -> Option<&'a str> {
    if control_plane.is_some_and(is_ipv6) {
        return None;
    }
    let blocks = &cluster.spec.cluster_network.services.cidr_blocks;
    blocks.iter().map(String::as_str).find(|block| matches!(block.parse(), Ok(IpNet::V4(_))))
}

/// nodeadm appends to the address as text, so an IPv6 one must be in its shortest form.
pub(super) fn canonical(range: &str) -> String {
    range.parse::<IpNet>().map_or_else(|_| range.to_owned(), |range| range.to_string())
}

/// The range in which this is the `kubernetes` Service, which always has the first address.
/// The length is nominal: nodeadm uses only the base and the family.
pub fn around_kubernetes_service(address: &str) -> Option<String> {
    Some(match address.parse().ok()? {
        IpAddr::V4(address) => format!("{}/16", std::net::Ipv4Addr::from_bits(address.to_bits().checked_sub(1)?)),
        IpAddr::V6(address) => format!("{}/108", std::net::Ipv6Addr::from_bits(address.to_bits().checked_sub(1)?)),
    })
}

/// Whether the text is an IPv4 or IPv6 range in CIDR form.
pub fn is_well_formed(range: &str) -> bool {
    range.parse::<IpNet>().is_ok()
}
