//! The writes that are never denied, because they carry a spec that someone else wrote earlier.

use nodeadm_api::views::Meta;
use nodeadm_api::{Group, keys};
use serde::Deserialize;
use serde_json::value::RawValue;

/// The topology controller puts this on the dry runs with which it looks for changes.
const TOPOLOGY_DRY_RUN: &str = "topology.cluster.x-k8s.io/dry-run";
/// `clusterctl move` puts no mark on what it creates, but the API server names it as a field manager.
const CLUSTERCTL: &str = "clusterctl";

/// The creation or update of a config or template.
pub struct Write<'a> {
    pub group: Group,
    pub is_template: bool,
    pub new: Object<'a>,
    pub old: Option<Object<'a>>,
}

pub struct Object<'a> {
    pub metadata: Meta,
    marks: Marks,
    spec: Option<&'a RawValue>,
}

/// The parts of the metadata that [`Meta`] does not keep.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Marks {
    annotations: std::collections::BTreeMap<String, serde::de::IgnoredAny>,
    managed_fields: Vec<Manager>,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(default)]
struct Manager {
    manager: String,
    time: Option<String>,
}

impl<'a> Object<'a> {
    pub fn parse(json: &'a str) -> serde_json::Result<Object<'a>> {
        #[derive(Deserialize)]
        struct Wire<'a> {
            #[serde(borrow)]
            metadata: &'a RawValue,
            #[serde(borrow)]
            spec: Option<&'a RawValue>,
        }
        let Wire { metadata, spec } = serde_json::from_str(json)?;
        Ok(Object {
            metadata: serde_json::from_str(metadata.get())?,
            marks: serde_json::from_str(metadata.get())?,
            spec,
        })
    }

    pub fn spec_json(&self) -> &'a str {
        self.spec.map_or("{}", RawValue::get)
    }
}

impl Write<'_> {
    /// A move pauses the Cluster before it creates what the Cluster owns.
    pub fn is_exempt(&self, is_cluster_paused: bool) -> bool {
        let (new, old) = (&self.new, self.old.as_ref());
        let Meta { labels, annotations, .. } = &new.metadata;
        let is_unchanged = old.is_some_and(|old| old.spec_json() == new.spec_json());
        let is_copy = annotations.has(keys::CLONED_FROM_NAME)
            || labels.has(keys::TOPOLOGY_OWNED)
            || new.marks.annotations.contains_key(TOPOLOGY_DRY_RUN);
        let is_leaving = new.metadata.is_deleting() || annotations.has(keys::DELETE_FOR_MOVE);
        // Both marks stay on the object, so they count only in the write that sets them.
        let is_restored = labels.get(keys::VELERO_RESTORE).is_some_and(|restore| {
            old.is_none_or(|old| old.metadata.labels.get(keys::VELERO_RESTORE) != Some(restore))
        });
        let is_moved = (new.marks.managed_fields.iter().filter(|entry| entry.manager == CLUSTERCTL))
            .any(|entry| old.is_none_or(|old| !old.marks.managed_fields.contains(entry)));
        is_unchanged || is_copy || is_leaving || is_restored || is_moved || (is_cluster_paused && old.is_none())
    }
}
