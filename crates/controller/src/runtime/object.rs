//! An object on its way from the API server into a store.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use kube::api::{ApiResource, ObjectMeta};
use kube::core::DynamicResourceScope;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use tracing::warn;

use super::store::Stored;
use crate::client::Key;

/// An entry that is read from the API server.
pub trait Object: PartialEq + Send + Sync + Sized + 'static {
    /// Whether to ask the API server for metadata alone.
    const METADATA_ONLY: bool = false;

    fn parse(json: &str, revision: Revision) -> serde_json::Result<Self>;
}

#[derive(Clone, Copy)]
pub struct Revision {
    /// The `resourceVersion`, or 0 if that is not a number.
    pub version: u64,
    /// 0 for a kind that has none.
    pub generation: i64,
}

/// An object of which only the name and the revision have been parsed so far.
pub struct Watched<T> {
    /// Only the `resourceVersion`, which is all that the watcher reads.
    metadata: ObjectMeta,
    pub key: Key,
    pub revision: Revision,
    json: Box<str>,
    view: PhantomData<T>,
}

impl<T: Object> Watched<T> {
    pub fn new(json: Box<str>) -> serde_json::Result<Watched<T>> {
        #[derive(Deserialize)]
        struct Head {
            metadata: Identity,
        }
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Identity {
            name: String,
            namespace: String,
            resource_version: String,
            generation: i64,
        }
        let Head { metadata } = serde_json::from_str(&json)?;
        let version = metadata.resource_version.parse().unwrap_or_default();
        Ok(Watched {
            key: Key::new(&metadata.namespace, &metadata.name),
            revision: Revision { version, generation: metadata.generation },
            metadata: ObjectMeta { resource_version: Some(metadata.resource_version), ..Default::default() },
            json,
            view: PhantomData,
        })
    }

    pub fn is_at(&self, version: u64) -> bool {
        version != 0 && version == self.revision.version
    }

    /// Parses the rest. `None` if the object does not fit its view.
    pub fn entry(&self) -> Option<Stored<T>> {
        let value =
            T::parse(&self.json, self.revision).inspect_err(|error| warn!(object = %self.key, "ignored: {error}"));
        Some(Stored { version: self.revision.version, value: Arc::new(value.ok()?) })
    }
}

impl<'de, T: Object> Deserialize<'de> for Watched<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Watched::new(<&RawValue>::deserialize(deserializer)?.get().into()).map_err(serde::de::Error::custom)
    }
}

impl<T> Clone for Watched<T> {
    fn clone(&self) -> Self {
        Watched { metadata: self.metadata.clone(), key: self.key.clone(), json: self.json.clone(), ..*self }
    }
}

impl<T> fmt::Debug for Watched<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(&self.key, formatter)
    }
}

impl<T: Object> kube::Resource for Watched<T> {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &ApiResource) -> Cow<'_, str> {
        resource.kind.as_str().into()
    }

    fn group(resource: &ApiResource) -> Cow<'_, str> {
        resource.group.as_str().into()
    }

    fn version(resource: &ApiResource) -> Cow<'_, str> {
        resource.version.as_str().into()
    }

    fn plural(resource: &ApiResource) -> Cow<'_, str> {
        resource.plural.as_str().into()
    }

    fn metadata_api() -> bool {
        T::METADATA_ONLY
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
