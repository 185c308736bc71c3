use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::{Group, keys};

/// Object metadata, without what changes on every write.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Meta {
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub creation_timestamp: Option<Time>,
    pub deletion_timestamp: Option<Time>,
    pub labels: KnownKeys,
    pub annotations: KnownKeys,
    pub owner_references: Box<[OwnerReference]>,
    pub finalizers: Box<[String]>,
}

impl Meta {
    pub fn created(&self) -> Timestamp {
        self.creation_timestamp.as_ref().map_or(Timestamp::UNIX_EPOCH, |time| time.0)
    }

    pub fn is_deleting(&self) -> bool {
        self.deletion_timestamp.is_some()
    }

    /// Paused by annotation, or on its way to another management cluster.
    pub fn is_paused(&self) -> bool {
        self.annotations.has(keys::PAUSED) || self.annotations.has(keys::DELETE_FOR_MOVE)
    }

    pub fn controller(&self) -> Option<&OwnerReference> {
        self.owner_references.iter().find(|owner| owner.controller)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OwnerReference {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub uid: String,
    pub controller: bool,
}

impl OwnerReference {
    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.kind == kind && group_of(&self.api_version) == group
    }
}

/// A reference to an object in the same namespace.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ObjectRef {
    api_version: String,
    api_group: String,
    pub kind: String,
    pub name: String,
}

impl ObjectRef {
    pub fn group(&self) -> &str {
        if self.api_group.is_empty() { group_of(&self.api_version) } else { &self.api_group }
    }

    /// The group, if this refers to `kind` in one of ours.
    pub fn nodeadm_group(&self, kind: &str) -> Option<Group> {
        Group::from_name(self.group()).filter(|_| self.kind == kind)
    }
}

/// The group in an `apiVersion`; empty for the core API.
pub fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

/// The labels or annotations that [`keys`] names. Others are skipped while parsing.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct KnownKeys(Box<[(Arc<str>, Arc<str>)]>);

impl KnownKeys {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().find(|(name, _)| &**name == key).map(|(_, value)| &**value)
    }

    pub fn has(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    /// The value, or the empty string.
    pub fn text(&self, key: &str) -> &str {
        self.get(key).unwrap_or_default()
    }

    /// Swaps each key and value for a copy that other objects share.
    pub fn share(&mut self, shared: fn(&str) -> Arc<str>) {
        for (key, value) in &mut self.0 {
            (*key, *value) = (shared(key), shared(value));
        }
    }
}

impl<'de> Deserialize<'de> for KnownKeys {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(KnownKeysVisitor)
    }
}

struct KnownKeysVisitor;

impl<'de> Visitor<'de> for KnownKeysVisitor {
    type Value = KnownKeys;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a map of strings")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<KnownKeys, A::Error> {
        let mut kept = Vec::new();
        while let Some(key) = map.next_key::<Cow<str>>()? {
            if keys::is_read(&key) {
                // A manifest may have a bare number, which must not make the whole object unreadable.
                let value = match map.next_value()? {
                    Value::String(text) => text,
                    other => other.to_string(),
                };
                kept.push((key.into(), value.into()));
            } else {
                map.next_value::<IgnoredAny>()?;
            }
        }
        Ok(KnownKeys(kept.into()))
    }
}
