//! Stand-ins for unknown facts and referenced values, so that a spec can be judged before its cluster exists.

use nodeadm_api::spec::{ClusterOverrides, Encoding, KeyRef, Spec};
use nodeadm_api::views::{Cluster, NodeGroupKind};

use super::{ClusterFacts, NodeGroupFacts, Sources, known};
use crate::encoding::{gzip, to_base64};
use crate::{Reference, References, limits, references_of};

/// Stands for a name or a version that is not known.
const UNKNOWN: &str = "PLACEHOLDER";

pub const PLACEHOLDER_CERTIFICATE: &str = "-----BEGIN CERTIFICATE-----\nPLACEHOLDER0\n-----END CERTIFICATE-----\n";

impl NodeGroupFacts {
    pub fn placeholders(kubernetes_version: Option<&str>) -> NodeGroupFacts {
        NodeGroupFacts {
            kind: NodeGroupKind::MachineDeployment.name(),
            name: UNKNOWN.to_owned(),
            namespace: UNKNOWN.to_owned(),
            cluster_name: UNKNOWN.to_owned(),
            kubernetes_version: kubernetes_version.unwrap_or(UNKNOWN).to_owned(),
        }
    }
}

impl ClusterFacts {
    /// The facts that the spec itself gives, and placeholders for the others.
    pub fn placeholders(overrides: &ClusterOverrides) -> ClusterFacts {
        let cluster = &Cluster::default();
        let sources =
            Sources { cluster, control_plane: None, certificate_authority: Err(""), asked_service_range: None };
        let mut facts = known(overrides, sources);
        facts.fill_placeholders();
        facts
    }

    /// Fills each empty fact with a value that nodeadm parses and no cluster has. Returns the fields filled.
    pub fn fill_placeholders(&mut self) -> Vec<&'static str> {
        let range = if self.ipv6 == Some(true) { "2001:db8::/108" } else { "192.0.2.0/24" };
        let certificate = to_base64(PLACEHOLDER_CERTIFICATE.as_bytes());
        let mut filled = Vec::new();
        for (field, fact, placeholder) in [
            ("name", &mut self.name, UNKNOWN),
            ("apiServerEndpoint", &mut self.endpoint, "https://placeholder.invalid"),
            ("certificateAuthority", &mut self.certificate_authority, &certificate),
            ("region", &mut self.region, "placeholder-1"),
            ("cidr", &mut self.service_range, range),
        ] {
            if fact.is_empty() {
                *fact = placeholder.to_owned();
                filled.push(field);
            }
        }
        filled
    }
}

/// A placeholder for everything that the spec refers to.
pub fn placeholder_references(spec: &Spec) -> References {
    // Each placeholder costs a pass over all files. A spec with more references than this is refused for its length.
    let references = references_of(spec).into_iter().take(8 * limits::ITEMS);
    references.map(|reference| (reference.clone(), Ok(placeholder(spec, &reference).into()))).collect()
}

/// A value that passes the checks on whatever it is used for.
pub fn placeholder(spec: &Spec, reference: &Reference) -> Vec<u8> {
    let names_it = |keys: [&Option<KeyRef>; 2]| {
        keys.into_iter().flatten().any(|key| key.name == reference.name && key.key == reference.key)
    };
    let mirrors = spec.containerd.registries.iter().flat_map(|registry| &registry.mirrors);
    let mut certificates = spec
        .trusted_cas
        .iter()
        .chain(mirrors.filter_map(|mirror| mirror.ca.as_ref()))
        .filter_map(|source| source.content_from.as_ref());
    if certificates.any(|from| names_it([&from.secret, &from.config_map])) {
        return PLACEHOLDER_CERTIFICATE.into();
    }
    let text = format!("PLACEHOLDER-{}-{}", reference.name, reference.key).into_bytes();
    let file = spec
        .files
        .iter()
        .find(|file| file.content_from.as_ref().is_some_and(|from| names_it([&from.secret, &from.config_map])));
    match file.and_then(|file| file.encoding) {
        None => text,
        Some(Encoding::Base64) => to_base64(&text).into(),
        Some(Encoding::Gzip) => gzip(&text),
        Some(Encoding::GzipBase64) => to_base64(&gzip(&text)).into(),
    }
}
