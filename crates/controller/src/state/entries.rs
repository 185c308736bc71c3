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
use crate::runtime::watch::Object;

macro_rules! plain_objects {
    ($($view:ty),*) => {$(
        impl Object for $view {
            fn parse(json: &str, _: u64) -> serde_json::Result<Self> {
                serde_json::from_str(json)
            }
        }
    )*};
}
plain_objects!(Cluster, ControlPlane, Identity, Infrastructure, Machine);

impl Object for MachineGroup {
    fn parse(json: &str, _: u64) -> serde_json::Result<MachineGroup> {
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

impl Bootstrap {
    /// The config's spec, or the one inside the template. The error names the field that is malformed or too large.
    pub fn spec(&self) -> Result<Spec, String> {
        read_spec(&self.spec_json, self.is_template).map_err(|unreadable| unreadable.to_string())
    }

    /// An unreadable status counts as empty, and so is overwritten.
    pub fn status<T: DeserializeOwned + Default>(&self) -> T {
        serde_json::from_str(&self.status_json).unwrap_or_default()
    }
}

impl Object for Bootstrap {
    fn parse(json: &str, _: u64) -> serde_json::Result<Bootstrap> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Wire<'a> {
            api_version: &'a str,
            kind: &'a str,
            metadata: &'a RawValue,
            spec: Option<&'a RawValue>,
            status: Option<&'a RawValue>,
        }
        #[derive(Deserialize)]
        struct Generation {
            generation: i64,
        }
        let wire: Wire = serde_json::from_str(json)?;
        Ok(Bootstrap {
            group: Group::from_name(views::group_of(wire.api_version)).unwrap_or(Group::Own),
            is_template: wire.kind == TEMPLATE_KIND,
            metadata: serde_json::from_str(wire.metadata.get())?,
            generation: serde_json::from_str::<Generation>(wire.metadata.get())?.generation,
            spec_json: intern(wire.spec.map_or("{}", RawValue::get)),
            status_json: wire.status.map_or("{}", RawValue::get).into(),
        })
    }
}

/// The clones of one template share one copy of their spec, and their Secrets one copy of each digest.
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

    fn parse(_: &str, version: u64) -> serde_json::Result<Versioned> {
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

    fn parse(json: &str, _: u64) -> serde_json::Result<NamespaceLabels> {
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

    fn parse(json: &str, version: u64) -> serde_json::Result<SecretEntry> {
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
            metadata.labels.share(intern);
            metadata.annotations.share(intern);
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
