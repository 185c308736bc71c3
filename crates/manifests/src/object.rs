//! One Kubernetes object, from a file or from the cluster.

use std::rc::Rc;

use nodeadm_api::views::{Meta, group_of};
use nodeadm_node::encoding::from_base64;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::build::{Origin, Spot, Wanted};
use crate::input::{Document, Source, has_variable};

/// What `flux build` and `flux diff` print in place of an encrypted value.
const SOPS_MASK: &[u8] = b"**SOPS**";
/// How a value that SOPS has encrypted begins.
const SOPS_CIPHERTEXT: &[u8] = b"ENC[AES256_GCM,";

/// Group, kind, namespace and name.
pub type Id = [String; 4];

pub struct Object {
    pub document: Document,
    /// Its file, or `None` if it comes from the cluster. A built object has only the name of the file that stands for it.
    pub source: Option<Rc<Source>>,
    pub namespace: String,
    pub origin: Rc<Origin>,
    /// For a generated object, the object in the files that it was generated from.
    pub(crate) made_from: Option<Id>,
}

impl Object {
    /// `namespace` counts if the object names none.
    pub(crate) fn new(
        document: Document,
        source: Option<Rc<Source>>,
        origin: Rc<Origin>,
        namespace: &str,
    ) -> Rc<Object> {
        let own = document.value["metadata"]["namespace"].as_str().filter(|given| !given.is_empty());
        let namespace = own.unwrap_or(namespace).to_owned();
        Rc::new(Object { document, source, namespace, origin, made_from: None })
    }

    /// Empty for an object from the cluster.
    pub(crate) fn file_name(&self) -> &str {
        self.source.as_ref().map_or("", |source| &source.name)
    }

    /// Where a value is written. `None` for an object from the cluster.
    pub(crate) fn spot(&self, wanted: Wanted) -> Option<Spot> {
        match &self.origin.recipe {
            Some(recipe) => Some(recipe.spot(self, wanted)),
            None => Some(Spot::in_document(self.source.as_ref()?, &self.document, wanted)),
        }
    }

    /// See [`Origin::relative`]. Empty for a file that was named, for stdin and for the cluster.
    pub fn relative_path(&self) -> &str {
        &self.origin.relative
    }

    /// Makes a generated object, whose findings and lookups use this object's place in its file.
    pub(crate) fn beside(&self, value: Value, namespace: &str) -> Object {
        let document = Document { place: self.document.place.outline(), ..Document::of(value) };
        let (source, origin, made_from) = (self.source.clone(), self.origin.clone(), Some(self.written_id()));
        Object { document, source, namespace: namespace.to_owned(), origin, made_from }
    }

    /// The id of the object that a user would edit to change this one.
    pub(crate) fn written_id(&self) -> Id {
        self.made_from.clone().unwrap_or_else(|| self.id())
    }

    pub fn text(&self, pointer: &str) -> &str {
        // `Value::pointer` copies each key, which is slow for what is asked this often.
        let value = &self.document.value;
        let by_keys = pointer.split('/').skip(1).try_fold(value, |inner, key| inner.get(key));
        by_keys.or_else(|| value.pointer(pointer)).and_then(Value::as_str).unwrap_or_default()
    }

    pub fn group(&self) -> &str {
        group_of(self.text("/apiVersion"))
    }

    pub fn kind(&self) -> &str {
        self.text("/kind")
    }

    pub fn name(&self) -> &str {
        self.text("/metadata/name")
    }

    pub fn id(&self) -> Id {
        [self.group(), self.kind(), &self.namespace, self.name()].map(str::to_owned)
    }

    /// Nulls and unfilled variables count as unset, and an object that does not fit the view as empty.
    pub fn view<T: DeserializeOwned + Default>(&self) -> T {
        fn prune(value: &mut Value, key: &str) -> bool {
            match value {
                Value::Object(fields) => fields.retain(|key, field| prune(field, key)),
                Value::Array(items) => items.retain_mut(|item| prune(item, "")),
                // A name keeps its variable, so that a reference with the same text still finds the object.
                Value::String(text) => return !has_variable(text) || matches!(key, "name" | "clusterName"),
                _ => {}
            }
            !value.is_null()
        }
        let mut value = self.document.value.clone();
        prune(&mut value, "");
        if value["metadata"].is_object() {
            value["metadata"]["namespace"] = self.namespace.as_str().into();
        }
        serde_json::from_value(value).unwrap_or_default()
    }

    pub fn metadata(&self) -> Meta {
        serde_json::from_value(self.document.value["metadata"].clone()).unwrap_or_default()
    }

    pub fn status<T: DeserializeOwned + Default>(&self) -> T {
        serde_json::from_value(self.document.value["status"].clone()).unwrap_or_default()
    }

    /// The name of the Secret that a controller makes from this object, if it is of such a kind.
    pub fn produced_secret(&self) -> Option<&str> {
        let target = Some(self.text("/spec/target/name")).filter(|name| !name.is_empty());
        ["ExternalSecret", "SealedSecret"].contains(&self.kind()).then(|| target.unwrap_or(self.name()))
    }

    /// A key of a Secret or ConfigMap. `Some(None)` if it is there but encrypted, masked or not filled in.
    pub fn data(&self, key: &str) -> Option<Option<Vec<u8>>> {
        let is_hidden = |bytes: &Vec<u8>| {
            self.document.value.get("sops").is_some()
                || self.source.is_some()
                    && (str::from_utf8(bytes).is_ok_and(is_only_variable) || holds(bytes, SOPS_CIPHERTEXT))
        };
        Some(self.written_data(key)?.filter(|bytes| !is_hidden(bytes) && !self.is_masked(key)))
    }

    /// Whether Flux has printed its mask for this key, which is the same whatever the value is.
    pub fn is_masked(&self, key: &str) -> bool {
        self.source.is_some() && self.written_data(key).flatten().is_some_and(|bytes| holds(&bytes, SOPS_MASK))
    }

    fn written_data(&self, key: &str) -> Option<Option<Vec<u8>>> {
        let value = &self.document.value;
        let (plain, encoded) = if self.kind() == "Secret" { ("stringData", "data") } else { ("data", "binaryData") };
        match (value[plain][key].as_str(), value[encoded][key].as_str()) {
            (None, None) => None,
            (Some(text), _) => Some(Some(text.into())),
            (_, Some(text)) if text.as_bytes() == SOPS_MASK => Some(Some(text.into())),
            (_, Some(text)) => Some(from_base64(text.as_bytes())),
        }
    }
}

fn holds(bytes: &[u8], part: &[u8]) -> bool {
    bytes.windows(part.len()).any(|window| window == part)
}

fn is_only_variable(text: &str) -> bool {
    text.starts_with("${") && text.trim_end().ends_with('}')
}
