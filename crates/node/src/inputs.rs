//! All that userdata depends on, and where Fetch mode keeps its payloads.

use nodeadm_api::Group;
use nodeadm_api::spec::Spec;

use crate::encoding;
use crate::facts::{ClusterFacts, NodeGroupFacts};
use crate::{References, Unresolved};
use nodeadm_api::aws_names;

#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    pub spec: &'a Spec,
    pub cluster: &'a ClusterFacts,
    pub node_group: &'a NodeGroupFacts,
    pub references: &'a References,
    /// Used only in Fetch mode.
    pub payload_store: &'a PayloadStore,
}

impl Inputs<'_> {
    /// Equal for inputs with equal results, so that a result can be reused. It is not stable, and is never stored.
    pub fn cache_key(&self, spec_json: &str) -> String {
        let mut node_group = self.node_group.clone();
        if !self.spec.files.iter().any(|file| file.template) {
            node_group.name.clear();
        }
        let store = self.payload_store;
        let surroundings = serde_json::json!([self.cluster, node_group, store.folder, store.salt]).to_string();
        let values = self.references.values().flat_map(|value| match value {
            Ok(value) => [b"found", &value[..]],
            Err(Unresolved::NoKey) => [b"no key", &[][..]],
            Err(Unresolved::NoObject) => [b"no object", &[][..]],
        });
        encoding::digest_fields([spec_json.as_bytes(), surroundings.as_bytes()].into_iter().chain(values))
    }
}

/// Where a cluster keeps its payloads in Secrets Manager.
#[derive(Clone, Default)]
pub struct PayloadStore {
    /// `<prefix>/<namespace>/<cluster>`.
    pub folder: String,
    pub salt: String,
}

impl PayloadStore {
    /// The API group goes into the salt so that no payload belongs to both: one of them can be lost to CAPA.
    pub fn new(folder: String, cluster_salt: &str, group: Group) -> PayloadStore {
        PayloadStore { folder, salt: encoding::digest_fields([cluster_salt, group.name()]) }
    }
}

/// What a node fetches in Fetch mode.
#[derive(Clone)]
pub struct Payload {
    /// A salted digest of the content.
    pub id: String,
    /// A cloud-config, gzipped.
    pub packed: Vec<u8>,
}

impl Payload {
    /// Its name within the cluster's folder.
    pub fn path(&self) -> String {
        aws_names::payload_path(&self.id)
    }
}
