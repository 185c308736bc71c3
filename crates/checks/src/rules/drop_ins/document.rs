//! Reads YAML or JSON as Kubernetes' Go decoders do: the first document only, and by the rules of YAML 1.1.

use nodeadm_api::spec::JsonObject;
use nodeadm_node::limits;
use nodeadm_node::yaml::{Limits, Reader};
use serde_json::Value;

const LIMITS: Limits =
    Limits { bytes: limits::DROP_IN_BYTES, depth: limits::NESTING, values: 50_000, aliased_values: 5000 };

pub struct Document {
    pub fields: JsonObject,
    /// Whether a map gives a key twice. `fields` holds the key's last value.
    pub(crate) has_repeated_key: bool,
}

/// Carries no parser message, since one could quote a Secret.
#[derive(Debug, thiserror::Error)]
pub enum Unread {
    #[error("is not YAML (see line {0})")]
    Yaml(usize),
    #[error("starts with a brace and is not JSON (see line {0})")]
    Json(usize),
    #[error("is not UTF-8 text")]
    Binary,
    #[error("holds no map of settings")]
    NoMap,
    /// We cannot read the file, but the program on the node may be able to.
    #[error("is too large or too deeply nested, or uses UTF-16, MIME or YAML tags")]
    Unsupported,
}

pub fn read(content: &[u8]) -> Result<Document, Unread> {
    let text = String::from_utf8_lossy(content);
    let is_utf_16 = content.starts_with(b"\xff\xfe") || content.starts_with(b"\xfe\xff");
    if is_utf_16 || is_multipart(&text) {
        return Err(Unread::Unsupported);
    }
    // JSON goes through the YAML reader too, because serde_json does not tell of repeated keys.
    let as_yaml = Reader::new(&text, LIMITS).first();
    if as_yaml.as_ref().map_or_else(|error| error.is_limit(), |document| document.has_unknown_tag) {
        return Err(Unread::Unsupported);
    }
    let has_repeated_key = as_yaml.as_ref().is_ok_and(|document| !document.repeated_keys.is_empty());
    let line_at = |offset: usize| Unread::Yaml(1 + text.bytes().take(offset).filter(|byte| *byte == b'\n').count());
    let value = if text.trim_start().starts_with('{') {
        serde_json::from_str(&text).map_err(|error| Unread::Json(error.line()))?
    } else if str::from_utf8(content).is_err() {
        return Err(Unread::Binary);
    } else if let Some(offset) = text.find(is_forbidden_in_yaml) {
        return Err(line_at(offset));
    } else {
        as_yaml.map_err(|error| line_at(error.offset))?.value
    };
    match value {
        Value::Object(fields) => Ok(Document { fields, has_repeated_key }),
        _ => Err(Unread::NoMap),
    }
}

/// Go's decoder refuses these anywhere, even in a comment.
fn is_forbidden_in_yaml(character: char) -> bool {
    character.is_control() && !"\t\n\r\u{85}".contains(character)
}

fn is_multipart(text: &str) -> bool {
    let mut headers = text.lines().take_while(|line| !line.is_empty()).map(str::to_lowercase);
    headers.any(|line| line.starts_with("content-type:") && line.contains("multipart/"))
}
