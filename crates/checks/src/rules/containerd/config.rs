//! The user's TOML, and where each setting stands in its schema.

use serde_json::Value;

use nodeadm_node::containerd::tables::Reader;
use nodeadm_node::containerd::{CRI_PLUGIN, IMAGES_PLUGIN, RUNTIME_PLUGIN};
use nodeadm_node::quoted;
use nodeadm_node::{FieldPath, Segment};

/// The runtime that nodeadm defines: the first on the standard AMI, the second on the NVIDIA one.
pub(crate) const NODEADM_RUNTIMES: [&str; 2] = ["runc", "nvidia"];

pub struct Config {
    /// The user's settings alone. nodeadm merges them over its template table by table, and a list replaces the template's.
    pub settings: Value,
    pub reader: Reader,
    /// Whether the spec puts files into the folder that containerd imports by itself.
    pub has_drop_ins: bool,
}

pub fn field() -> FieldPath {
    FieldPath::of("containerd.config")
}

impl Config {
    /// The table of the plugin that runs pods.
    pub(crate) fn runtime_plugin(&self) -> &Value {
        &self.settings["plugins"][if self.reader == Reader::Version2 { RUNTIME_PLUGIN } else { CRI_PLUGIN }]
    }

    /// The plugin that pulls images.
    pub(crate) fn images_plugin_name(&self) -> &'static str {
        if self.reader == Reader::Version2 { IMAGES_PLUGIN } else { CRI_PLUGIN }
    }

    pub(crate) fn images_plugin(&self) -> &Value {
        &self.settings["plugins"][self.images_plugin_name()]
    }

    pub fn registry(&self) -> &Value {
        &self.images_plugin()["registry"]
    }

    /// The table that says how layers are unpacked.
    pub(crate) fn unpacking(&self) -> &Value {
        if self.reader == Reader::Version2 { self.images_plugin() } else { &self.images_plugin()["containerd"] }
    }

    pub(crate) fn snapshotter(&self) -> Option<&str> {
        self.unpacking()["snapshotter"].as_str()
    }

    pub(crate) fn pause_image(&self) -> Option<&str> {
        let plugin = self.images_plugin();
        if self.reader == Reader::Version2 { &plugin["pinned_images"]["sandbox"] } else { &plugin["sandbox_image"] }
            .as_str()
    }

    pub(crate) fn default_runtime(&self) -> Option<&str> {
        self.runtime_plugin()["containerd"]["default_runtime_name"].as_str()
    }

    pub(crate) fn runtimes(&self) -> &Value {
        &self.runtime_plugin()["containerd"]["runtimes"]
    }

    /// The strings of a top-level list.
    pub fn list(&self, key: &str) -> impl Iterator<Item = &str> {
        items(&self.settings[key]).filter_map(Value::as_str)
    }

    /// Whether another file may add to the config, so that what seems undefined need not be.
    pub(crate) fn may_import(&self) -> bool {
        self.has_drop_ins || self.list("imports").next().is_some()
    }

    pub(crate) fn disables(&self, plugin: &str) -> bool {
        self.list("disabled_plugins").any(|id| id == plugin)
    }
}

/// A value that is not a table has no entries.
pub fn entries(table: &Value) -> impl Iterator<Item = (&String, &Value)> {
    table.as_object().into_iter().flatten()
}

/// A value that is not a list has no items.
pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// A key as TOML spells it.
pub(crate) fn spelled(name: &str) -> String {
    let is_bare = (1..80).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    if is_bare { name.to_owned() } else { quoted(name) }
}

/// A path as TOML's dotted keys.
pub(crate) fn dotted(path: &[Segment]) -> String {
    let mut text = String::new();
    for step in path {
        match step {
            Segment::Key(name) if text.is_empty() => text += &spelled(name),
            Segment::Key(name) => text += &format!(".{}", spelled(name)),
            Segment::Index(index) => text += &format!("[{index}]"),
        }
    }
    text
}
