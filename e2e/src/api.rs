//! A blocking client for objects as JSON.

use std::path::Path;
use std::sync::Arc;

use kube::config::{KubeConfigOptions, Kubeconfig};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

/// Names an object, or with an empty name its collection.
#[derive(Clone, Debug)]
pub struct Id {
    pub api_version: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
}

impl Id {
    pub fn new(api_version: &str, kind: &str, namespace: &str, name: &str) -> Id {
        Id { api_version: api_version.into(), kind: kind.into(), namespace: namespace.into(), name: name.into() }
    }

    pub fn of(object: &Value) -> Id {
        let metadata = &object["metadata"];
        Id::new(
            text(&object["apiVersion"]),
            text(&object["kind"]),
            text(&metadata["namespace"]),
            text(&metadata["name"]),
        )
    }

    /// The object, with these fields merged in.
    pub fn with(&self, fields: Value) -> Value {
        let mut object = json!({"apiVersion": self.api_version, "kind": self.kind, "metadata": {"name": self.name}});
        if !self.namespace.is_empty() {
            object["metadata"]["namespace"] = self.namespace.as_str().into();
        }
        merged(object, &fields)
    }

    pub fn collection(&self) -> String {
        let root = if self.api_version.contains('/') { "apis" } else { "api" };
        let namespace =
            if self.namespace.is_empty() { String::new() } else { format!("/namespaces/{}", self.namespace) };
        format!("/{root}/{}{namespace}/{}", self.api_version, plural(&self.kind))
    }

    pub fn path(&self) -> String {
        format!("{}/{}", self.collection(), self.name)
    }
}

pub fn plural(kind: &str) -> String {
    let kind = kind.to_lowercase();
    match kind.strip_suffix('y') {
        Some(stem) => format!("{stem}ies"),
        None if kind.ends_with('s') => format!("{kind}es"),
        None => format!("{kind}s"),
    }
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// As a JSON merge patch does: null removes.
pub fn merged(mut base: Value, patch: &Value) -> Value {
    let Some(changes) = patch.as_object() else { return patch.clone() };
    let mut fields = base.as_object_mut().map(std::mem::take).unwrap_or_default();
    for (key, change) in changes {
        let old = fields.remove(key).unwrap_or_default();
        if !change.is_null() {
            fields.insert(key.clone(), merged(old, change));
        }
    }
    fields.into()
}

pub fn yaml_documents(text: &str) -> Vec<Value> {
    let documents = serde_yaml::Deserializer::from_str(text).map(|document| Value::deserialize(document).unwrap());
    documents.filter(|document| !document.is_null()).collect()
}

pub fn read_yaml(path: &Path) -> Vec<Value> {
    yaml_documents(&std::fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display())))
}

/// The status code, 0 if there was no answer, and the message.
pub type Failure = (u16, String);

#[derive(Clone)]
pub struct Api {
    client: kube::Client,
    /// Its own, since a shared one could open a connection on a thread that is in another network namespace.
    runtime: Arc<Runtime>,
}

impl Api {
    pub fn connect(kubeconfig: &Path) -> Api {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let client = runtime.block_on(async {
            let kubeconfig = Kubeconfig::read_from(kubeconfig).unwrap();
            let mut config =
                kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await.unwrap();
            config.proxy_url = None;
            config.try_into().unwrap()
        });
        Api { client, runtime: runtime.into() }
    }

    pub fn request(&self, method: &str, path: &str, body: Option<&Value>) -> Result<Value, Failure> {
        let content_type = match (method, body) {
            ("PATCH", Some(Value::Array(_))) => "application/json-patch+json",
            ("PATCH", _) => "application/merge-patch+json",
            _ => "application/json",
        };
        let request = http::Request::builder().method(method).uri(path).header("Content-Type", content_type);
        let request = request.body(body.map(|body| body.to_string().into_bytes()).unwrap_or_default()).unwrap();
        match self.runtime.block_on(self.client.request_text(request)) {
            Ok(answer) => Ok(serde_json::from_str(&answer).unwrap_or(Value::String(answer))),
            Err(kube::Error::Api(status)) => Err((status.code, status.message)),
            Err(error) => Err((0, error.to_string())),
        }
    }

    /// For requests that must run side by side on one thread.
    pub fn run<T>(&self, work: impl AsyncFnOnce(&kube::Client) -> T) -> T {
        self.runtime.block_on(work(&self.client))
    }

    /// Null if there is no such object.
    #[track_caller]
    pub fn get(&self, id: &Id) -> Value {
        match self.request("GET", &id.path(), None) {
            Err((404, _)) => Value::Null,
            answer => answer.unwrap(),
        }
    }

    #[track_caller]
    pub fn list(&self, id: &Id, selector: &str) -> Vec<Value> {
        let list = self.request("GET", &format!("{}?labelSelector={selector}", id.collection()), None).unwrap();
        let kind = json!({"apiVersion": id.api_version, "kind": id.kind});
        items(&list["items"]).iter().map(|item| merged(item.clone(), &kind)).collect()
    }

    /// Also writes the status, if the object has one.
    pub fn try_create(&self, object: &Value) -> Result<Value, Failure> {
        let id = Id::of(object);
        let created = self.request("POST", &format!("{}?fieldValidation=Strict", id.collection()), Some(object))?;
        Ok(if object["status"].is_object() { self.patch_status(&id, object["status"].clone()) } else { created })
    }

    #[track_caller]
    pub fn create(&self, object: &Value) -> Value {
        self.try_create(object).unwrap()
    }

    #[track_caller]
    pub fn patch(&self, id: &Id, patch: Value) -> Value {
        self.request("PATCH", &id.path(), Some(&patch)).unwrap()
    }

    #[track_caller]
    pub fn patch_status(&self, id: &Id, status: Value) -> Value {
        self.request("PATCH", &format!("{}/status", id.path()), Some(&json!({"status": status}))).unwrap()
    }

    #[track_caller]
    pub fn delete(&self, id: &Id) {
        self.request("DELETE", &id.path(), None).unwrap();
    }
}
