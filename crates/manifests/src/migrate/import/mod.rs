//! Templates from what people have outside Cluster API. Whatever is not carried over gets a note, which names it and
//! never quotes its value.

mod cloud_config;
mod directives;
mod draft;
mod eksctl;
pub(crate) mod embedded;
pub(crate) mod flags;
mod here_documents;
mod karpenter;
mod lenient_yaml;
mod node_config;
mod nodeadm_init;
pub(crate) mod placeholders;
mod script;
mod shell_variables;
mod userdata;

use std::ops::Range;

use nodeadm_api::views::group_of;
use nodeadm_node::encoding::from_base64;
use regex::Regex;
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
    if !peeled.was_wrapped && !embedded::written_sources(&peeled.text).is_empty() {
        return None;
    }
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

fn is_source(document: &Value) -> bool {
    [karpenter::NODE_CLASS, karpenter::NODE_POOL, eksctl::CLUSTER_CONFIG].contains(&kind_of(document))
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

fn pattern(fixed: &str) -> Regex {
    Regex::new(fixed).expect("a fixed pattern")
}

/// The first few names, for a note.
fn listed(names: impl ExactSizeIterator<Item = String>) -> String {
    const SHOWN: usize = 12;
    let more = names.len().checked_sub(SHOWN + 1).map(|others| format!("and {} more", others + 1));
    Vec::from_iter(names.take(SHOWN).chain(more)).join(", ")
}

/// The text with `filler` in place of each of these parts. Parts that overlap count as one.
fn spliced(text: &str, mut parts: Vec<Range<usize>>, filler: &str) -> String {
    parts.sort_by_key(|part| (part.start, std::cmp::Reverse(part.end)));
    let (mut result, mut copied) = (String::new(), 0);
    for part in parts {
        if part.start >= copied {
            result.extend([&text[copied..part.start], filler]);
        }
        copied = copied.max(part.end);
    }
    result + &text[copied..]
}

fn indent_of(line: &str) -> usize {
    line.len() - line.trim_start_matches([' ', '\t']).len()
}

/// The text without the indentation of its first line. A template's tags may stand further left.
fn dedented(text: &str) -> String {
    let first = text.lines().find(|line| !line.trim().is_empty()).map_or(0, indent_of);
    text.split_inclusive('\n').map(|line| &line[indent_of(line).min(first)..]).collect()
}
