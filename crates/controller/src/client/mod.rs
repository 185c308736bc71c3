//! Calls to the management cluster's API server, by [`Kind`] and [`Key`].

pub mod connect;
mod discovery;
mod error;
mod fence;
mod key;
mod kind;
pub mod workload;

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use http::Method;
use http::header::{ACCEPT, CONTENT_TYPE};
use k8s_openapi::ByteString;
use kube::api::ApiResource;
use nodeadm_api::views::Meta;
use parking_lot::Mutex;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub use error::Error;
pub use fence::Fence;
pub use key::{Key, is_object_name};
pub use kind::Kind;

pub const FIELD_MANAGER: &str = "nodeadm-controller";

/// How long a request may take, with its body and the client's own retries.
pub const REQUEST_DEADLINE: Duration = Duration::from_secs(30);

const JSON: &str = "application/json";
const METADATA_ONLY: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";

/// A change to one object.
pub enum Write {
    Create(Value),
    /// Creates by server-side apply, which RBAC can limit by name. Conflicts with an object that someone else made.
    Apply(Value),
    Merge(Value),
    /// Replaces the whole status, provided that the object is still the one with this UID.
    Status {
        uid: String,
        status: Value,
    },
    /// Replaces the whole spec, provided that the object is still the one with this UID, at this generation.
    Spec {
        uid: String,
        generation: i64,
        spec: Value,
    },
}

impl Write {
    /// What the object must be for this write to succeed.
    pub fn precondition(&self) -> Precondition {
        match self {
            Write::Create(_) => Precondition::Absent,
            Write::Merge(patch) => {
                let version = patch["metadata"]["resourceVersion"].as_str().and_then(|version| version.parse().ok());
                version.map_or(Precondition::None, Precondition::Version)
            }
            Write::Apply(_) | Write::Status { .. } | Write::Spec { .. } => Precondition::None,
        }
    }
}

#[derive(Clone, Copy)]
pub enum Precondition {
    None,
    Absent,
    Version(u64),
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct SecretData {
    pub data: BTreeMap<String, ByteString>,
}

impl SecretData {
    pub fn value(&self, key: &str) -> Option<&[u8]> {
        self.data.get(key).map(|value| value.0.as_slice())
    }
}

pub struct Api {
    pub client: kube::Client,
    pub fence: Fence,
    versions: Mutex<HashMap<Kind, &'static str>>,
}

impl Api {
    pub fn new(client: kube::Client) -> Api {
        Api { client, fence: Fence::default(), versions: Mutex::default() }
    }

    pub async fn version(&self, kind: Kind) -> Result<&'static str, Error> {
        if let Some(version) = kind.fixed_version().or_else(|| self.versions.lock().get(&kind).copied()) {
            return Ok(version);
        }
        let version = within_deadline(discovery::served_version(&self.client, kind)).await?;
        self.versions.lock().insert(kind, version);
        Ok(version)
    }

    /// Makes the next request look the version up again, as an upgrade of Cluster API may stop serving the one in use.
    pub fn forget_version(&self, kind: Kind) {
        self.versions.lock().remove(&kind);
    }

    pub async fn resource(&self, kind: Kind) -> Result<ApiResource, Error> {
        let gvk = kube::core::GroupVersionKind::gvk(kind.group, self.version(kind).await?, kind.name);
        Ok(ApiResource::from_gvk_with_plural(&gvk, kind.plural))
    }

    /// How an owner reference or an event names this object.
    pub async fn reference(&self, kind: Kind, object: &Meta) -> Result<Value, Error> {
        let api_version = self.resource(kind).await?.api_version;
        Ok(json!({"apiVersion": api_version, "kind": kind.name, "name": object.name, "uid": object.uid}))
    }

    /// Reads from the API server, and not from the cache.
    pub async fn get<T: DeserializeOwned>(&self, kind: Kind, key: &Key) -> Result<Option<T>, Error> {
        // Names can come from tenants, and must not reach another path.
        if !key.is_well_formed() {
            return Ok(None);
        }
        let path = format!("{}/{}", self.collection(kind, key).await?, key.name());
        match self.send(Method::GET, path, JSON, JSON, None).await {
            // A parser's message could quote a Secret.
            Ok(text) => serde_json::from_str(&text).map(Some).map_err(|_| Error::Unreadable(kind)),
            Err(error) if error.is_not_found() => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Returns the object as stored; of a Secret, only the metadata.
    pub async fn write(&self, kind: Kind, key: &Key, write: Write) -> Result<String, Error> {
        if kind != Kind::LEASE {
            self.fence.check()?;
        }
        let (method, tail, content_type, body) = match write {
            Write::Create(mut object) => {
                object["apiVersion"] = self.resource(kind).await?.api_version.into();
                object["kind"] = kind.name.into();
                object["metadata"]["name"] = key.name().into();
                (Method::POST, String::new(), JSON, object)
            }
            Write::Apply(object) => (Method::PATCH, format!("/{}", key.name()), "application/apply-patch+yaml", object),
            Write::Merge(patch) => (Method::PATCH, format!("/{}", key.name()), "application/merge-patch+json", patch),
            Write::Status { uid, status } => {
                let patch = json!([
                    {"op": "test", "path": "/metadata/uid", "value": uid},
                    {"op": "add", "path": "/status", "value": status},
                ]);
                (Method::PATCH, format!("/{}/status", key.name()), "application/json-patch+json", patch)
            }
            Write::Spec { uid, generation, spec } => {
                let patch = json!([
                    {"op": "test", "path": "/metadata/uid", "value": uid},
                    {"op": "test", "path": "/metadata/generation", "value": generation},
                    {"op": "add", "path": "/spec", "value": spec},
                ]);
                (Method::PATCH, format!("/{}", key.name()), "application/json-patch+json", patch)
            }
        };
        let path = format!("{}{tail}?fieldManager={FIELD_MANAGER}", self.collection(kind, key).await?);
        let accept = if kind == Kind::SECRET { METADATA_ONLY } else { JSON };
        self.send(method, path, accept, content_type, Some(body)).await
    }

    /// Deletes the object, unless it has changed since this version.
    pub async fn delete(&self, kind: Kind, key: &Key, version: u64) -> Result<(), Error> {
        let path = format!("{}/{}", self.collection(kind, key).await?, key.name());
        self.fence.check()?;
        let options = json!({"preconditions": {"resourceVersion": version.to_string()}});
        match self.send(Method::DELETE, path, JSON, JSON, Some(options)).await {
            Err(error) if !error.is_not_found() => Err(error),
            _ => Ok(()),
        }
    }

    async fn collection(&self, kind: Kind, key: &Key) -> Result<String, Error> {
        let version = self.version(kind).await?;
        let root = if kind.group.is_empty() { "/api".to_owned() } else { format!("/apis/{}", kind.group) };
        Ok(match key.namespace() {
            "" => format!("{root}/{version}/{}", kind.plural),
            namespace => format!("{root}/{version}/namespaces/{namespace}/{}", kind.plural),
        })
    }

    async fn send(
        &self,
        method: Method,
        path: String,
        accept: &str,
        content_type: &str,
        body: Option<Value>,
    ) -> Result<String, Error> {
        let request = http::Request::builder()
            .method(method)
            .uri(path)
            .header(ACCEPT, accept)
            .header(CONTENT_TYPE, content_type)
            .body(body.map(|body| body.to_string().into_bytes()).unwrap_or_default())
            .map_err(kube::Error::HttpError)?;
        within_deadline(self.client.request_text(request)).await
    }
}

async fn within_deadline<T>(request: impl Future<Output = Result<T, impl Into<Error>>>) -> Result<T, Error> {
    tokio::time::timeout(REQUEST_DEADLINE, request).await.map_err(|_| Error::Deadline)?.map_err(Into::into)
}
