//! Templates from what people have outside Cluster API. Whatever is not carried over gets a note, which names it and
//! never quotes its value.

mod cloud_config;
mod draft;
mod eksctl;
mod karpenter;
mod script;
mod userdata;

use nodeadm_api::views::group_of;
use nodeadm_node::encoding::from_base64;
use serde_json::Value;

use super::manifest::Note;
use crate::unpack::{self, gzip, wrapping};
use draft::Draft;

#[derive(Default)]
pub struct Imported {
    pub templates: Vec<Value>,
    pub notes: Vec<Note>,
}

#[derive(Debug, thiserror::Error)]
pub enum ImportError {
    #[error(transparent)]
    Unpack(#[from] unpack::Error),
    #[error("this decodes to something other than MIME userdata, a script, a cloud-config or a NodeConfig")]
    UnknownContent,
}

/// `None` unless the file is userdata. `stem` is its name without the extension.
pub(crate) fn from_bytes(stem: &str, bytes: &[u8]) -> Option<Result<Imported, ImportError>> {
    let peeled = match wrapping::peel(bytes, &wrapping::IN_EC2_OUTPUT) {
        Ok(peeled) => peeled,
        Err(unpack::Error::NotText(_) | unpack::Error::NotUserdata) if !is_encoded(bytes) => return None,
        Err(error) => return Some(Err(error.into())),
    };
    if !userdata::is_marked(&peeled.text) {
        if !peeled.was_wrapped {
            return None;
        }
        if !userdata::is_node_config(&peeled.text) {
            return Some(Err(ImportError::UnknownContent));
        }
    }
    let mut draft = Draft::default();
    if peeled.was_wrapped && String::from_utf8_lossy(bytes).contains("LaunchTemplateVersions") {
        draft.leave("only the first version's userdata is read; its other settings belong on the AWSMachineTemplate");
    }
    Some(userdata::read(&peeled.text, &mut draft).map(|()| draft.finish(stem)).map_err(ImportError::from))
}

/// A short word may be base64 by chance.
fn is_encoded(bytes: &[u8]) -> bool {
    gzip::is_gzip(bytes) || from_base64(bytes).is_some_and(|decoded| decoded.len() > 32)
}

/// `None` unless the document is Karpenter's or eksctl's. `all` holds every document that was read.
pub(crate) fn from_document(document: &Value, all: &[&Value]) -> Option<Imported> {
    match kind_of(document) {
        karpenter::NODE_CLASS => Some(karpenter::node_class(document, all)),
        karpenter::NODE_POOL => Some(karpenter::node_pool(document, all)),
        eksctl::CLUSTER_CONFIG => Some(eksctl::cluster_config(document)),
        _ => None,
    }
}

/// The document's API group and kind.
fn kind_of(document: &Value) -> (&str, &str) {
    (group_of(text(&document["apiVersion"])), text(&document["kind"]))
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A string, or a number or boolean that stands for one.
fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}
