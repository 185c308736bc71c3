//! What is kept of each kind of object.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, LazyLock};

use nodeadm_api::spec::Spec;
use nodeadm_api::stored::Role;
use nodeadm_api::views::{self, Cluster, ControlPlane, Identity, Infrastructure, Machine, MachineGroup, Meta};
use nodeadm_api::{CONFIG_KIND, Group, TEMPLATE_KIND, keys};
use nodeadm_lifecycle::admission::read_spec;
use nodeadm_lifecycle::autoscaler::applied_keys;
use parking_lot::Mutex;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::value::RawValue;

use crate::client::FIELD_MANAGER;
use crate::runtime::{Object, Revision, WeightedLru};

macro_rules! plain_objects {
    ($($view:ty),*) => {$(
        impl Object for $view {
            fn parse(json: &str, _: Revision) -> serde_json::Result<Self> {
                serde_json::from_str(json)
            }
        }
    )*};
}
plain_objects!(Cluster, ControlPlane, Identity, Infrastructure);

impl Object for Machine {
    fn parse(json: &str, _: Revision) -> serde_json::Result<Machine> {
        let mut machine: Machine = serde_json::from_str(json)?;
        share_texts(&mut machine.metadata);
        Ok(machine)
    }
}

impl Object for MachineGroup {
    fn parse(json: &str, _: Revision) -> serde_json::Result<MachineGroup> {
        let mut group: MachineGroup = serde_json::from_str(json)?;
        if group.metadata.annotations.has(keys::AUTOSCALER_RECORD) {
            group.applied_annotations = applied_keys(&serde_json::from_str(json)?);
        }
        Ok(group)
    }
}

/// Names a config or template across both groups.
pub fn qualified(group: Group, name: &str) -> String {
    format!("{}/{name}", group.name())
}

/// A NodeadmConfig or a NodeadmConfigTemplate. Spec and status stay JSON text, which is small and
/// cannot fail to load, so one malformed object never stops a watch.
#[derive(PartialEq)]
pub struct Bootstrap {
    pub group: Group,
    pub is_template: bool,
    pub metadata: Meta,
    pub generation: i64,
    pub spec_json: Arc<str>,
    status_json: Box<str>,
}

/// Specs with this much text in all are kept parsed, since the Machines of a group come one after another.
const RECENT_SPEC_BYTES: usize = 16 << 10;

type ReadSpec = Result<Arc<Spec>, String>;

impl Bootstrap {
    /// The config's spec, or the one inside the template. The error names the field that is malformed or too large.
    pub fn spec(&self) -> ReadSpec {
        /// By the text, and whether that is a template's.
        type Recent = WeightedLru<(Arc<str>, bool), ReadSpec>;
        static RECENT: LazyLock<Mutex<Recent>> = LazyLock::new(|| Mutex::new(WeightedLru::new(RECENT_SPEC_BYTES)));
        let (id, bytes) = ((self.spec_json.clone(), self.is_template), self.spec_json.len());
        let read = || read_spec(&self.spec_json, self.is_template).map(Arc::new).map_err(|why| why.to_string());
        if bytes > RECENT_SPEC_BYTES {
            return read();
        }
        let mut recent = RECENT.lock();
        recent.get(&id).unwrap_or_else(|| {
            let spec = read();
            recent.insert(id, spec.clone(), bytes);
            spec
        })
    }

    /// An unreadable status counts as empty, and so is overwritten.
    pub fn status<T: DeserializeOwned + Default>(&self) -> T {
        serde_json::from_str(&self.status_json).unwrap_or_default()
    }
}

impl Object for Bootstrap {
    fn parse(json: &str, revision: Revision) -> serde_json::Result<Bootstrap> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Wire<'a> {
            api_version: &'a str,
            kind: &'a str,
            metadata: Meta,
            #[serde(borrow)]
            spec: Option<&'a RawValue>,
            status: Option<&'a RawValue>,
        }
        let mut wire: Wire = serde_json::from_str(json)?;
        share_texts(&mut wire.metadata);
        Ok(Bootstrap {
            group: Group::from_name(views::group_of(wire.api_version)).unwrap_or(Group::Own),
            is_template: wire.kind == TEMPLATE_KIND,
            metadata: wire.metadata,
            generation: revision.generation,
            spec_json: intern(wire.spec.map_or("{}", RawValue::get)),
            status_json: wire.status.map_or("{}", RawValue::get).into(),
        })
    }
}

fn share_texts(metadata: &mut Meta) {
    metadata.labels.share(intern);
    metadata.annotations.share(intern);
}

/// The objects of one node group share one copy of their spec, of each label and of each digest.
fn intern(text: &str) -> Arc<str> {
    static SPECS: LazyLock<Mutex<HashSet<Arc<str>>>> = LazyLock::new(Mutex::default);
    let mut specs = SPECS.lock();
    if let Some(shared) = specs.get(text) {
        return shared.clone();
    }
    if specs.len() == specs.capacity() {
        specs.retain(|spec| Arc::strong_count(spec) > 1);
    }
    let shared: Arc<str> = text.into();
    specs.insert(shared.clone());
    shared
}

/// An object of which only the version is kept.
#[derive(PartialEq)]
pub struct Versioned(u64);

impl Object for Versioned {
    const METADATA_ONLY: bool = true;

    fn parse(_: &str, Revision { version, .. }: Revision) -> serde_json::Result<Versioned> {
        Ok(Versioned(version))
    }
}

/// A Namespace, of which only the labels are kept.
#[derive(PartialEq, Deserialize)]
pub struct NamespaceLabels {
    metadata: Labels,
}

#[derive(PartialEq, Deserialize)]
struct Labels {
    #[serde(default)]
    labels: BTreeMap<String, String>,
}

impl NamespaceLabels {
    pub fn labels(&self) -> &BTreeMap<String, String> {
        &self.metadata.labels
    }
}

impl Object for NamespaceLabels {
    const METADATA_ONLY: bool = true;

    fn parse(json: &str, _: Revision) -> serde_json::Result<NamespaceLabels> {
        serde_json::from_str(json)
    }
}

/// A Secret. Of other people's, only the name and version are kept.
#[derive(PartialEq)]
pub struct SecretEntry {
    /// The version is part of the entry, so that every write wakes its readers: any write may have changed the data.
    version: u64,
    pub ours: Option<Box<Meta>>,
    /// Whether this is a bootstrap Secret whose field managers show that we were the last to write its data.
    pub is_data_ours: bool,
}

impl SecretEntry {
    pub fn role(&self) -> Option<Role> {
        Role::of(self.ours.as_ref()?)
    }

    /// The metadata, if the Secret has this role.
    pub fn as_role(&self, role: Role) -> Option<&Meta> {
        self.ours.as_deref().filter(|_| self.role() == Some(role))
    }
}

impl Object for SecretEntry {
    const METADATA_ONLY: bool = true;

    fn parse(json: &str, Revision { version, .. }: Revision) -> serde_json::Result<SecretEntry> {
        #[derive(Deserialize)]
        struct Wire {
            metadata: Meta,
        }
        let Wire { mut metadata } = serde_json::from_str(json)?;
        let is_ours = metadata.labels.has(keys::ROLE)
            || has_our_finalizer(&metadata)
            || metadata.controller().is_some_and(|owner| owner.kind == CONFIG_KIND);
        let is_data_ours = Role::of(&metadata) == Some(Role::Bootstrap) && manages_data(json)?;
        if is_ours {
            share_texts(&mut metadata);
        }
        Ok(SecretEntry { version, ours: is_ours.then(|| Box::new(metadata)), is_data_ours })
    }
}

/// Whoever changes or removes a field takes it from its earlier manager.
fn manages_data(secret: &str) -> serde_json::Result<bool> {
    #[derive(Deserialize)]
    struct Secret {
        metadata: Metadata,
    }
    #[derive(Deserialize)]
    struct Metadata {
        #[serde(default, rename = "managedFields")]
        managers: Vec<Manager>,
    }
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Manager {
        manager: String,
        fields_v1: Fields,
    }
    #[derive(Default, Deserialize)]
    struct Fields {
        #[serde(default, rename = "f:data")]
        data: BTreeMap<String, IgnoredAny>,
    }
    let Secret { metadata } = serde_json::from_str(secret)?;
    Ok(metadata.managers.iter().any(|Manager { manager, fields_v1 }| {
        manager == FIELD_MANAGER && ["f:value", "f:format"].iter().all(|key| fields_v1.data.contains_key(*key))
    }))
}

pub fn has_our_finalizer(metadata: &Meta) -> bool {
    metadata.finalizers.iter().any(|finalizer| finalizer == keys::FINALIZER)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::runtime::{Stored, Watched};

    fn bootstrap(kind: &str, spec: &Value) -> Stored<Bootstrap> {
        let metadata = json!({"name": "a", "generation": 3, "resourceVersion": "7"});
        let object = json!({"apiVersion": Group::Own.api_version(), "kind": kind, "metadata": metadata, "spec": spec});
        Watched::new(object.to_string().into()).unwrap().entry().unwrap()
    }

    #[test]
    fn a_config_and_a_template_with_the_same_text_each_get_their_own_spec() {
        for padding in [0, RECENT_SPEC_BYTES] {
            let commands = |command: &str| json!([format!("{command}{}", " ".repeat(padding))]);
            let template = json!({"spec": {"preNodeadmCommands": commands("inner")}});
            let spec = json!({"preNodeadmCommands": commands("outer"), "template": template});
            for (kind, command) in [(CONFIG_KIND, "outer"), (TEMPLATE_KIND, "inner"), (CONFIG_KIND, "outer")] {
                let object = bootstrap(kind, &spec);
                assert_eq!(json!(object.spec().unwrap().pre_nodeadm_commands), commands(command));
                assert_eq!((object.version, object.generation), (7, 3));
            }
        }
    }
}
