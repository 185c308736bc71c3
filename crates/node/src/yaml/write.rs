//! Writes YAML.
//!
//! serde_yaml writes YAML 1.2, but cloud-init and nodeadm read 1.1, where `on`, `1_000` and `12:30`
//! are not strings. serde_yaml has no switch for quoting, but it double-quotes any string with a
//! control character. So risky strings get a marker that holds one, which is cut from the output.

use std::borrow::Cow;
use std::fmt::Write;

use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::encoding::digest_fields;
use crate::limits;

#[derive(Debug, thiserror::Error)]
#[error("a value cannot be written as YAML that reads back unchanged")]
pub struct Unwritable;

/// ASCII-only YAML that a 1.1 reader and a 1.2 reader both read back as `value`.
pub fn to_string(value: &Value) -> Result<String, Unwritable> {
    // No string can hold the digest of the document that it is part of.
    let nonce = digest_fields([value.to_string()]);
    let marked = serde_yaml::to_string(&Marked(value, &format!("\u{1}{nonce}"))).map_err(|_| Unwritable)?;
    let text = escape_non_ascii(marked.replace(&format!("\"\\x01{nonce}"), "\""));
    let reads_back = || serde_yaml::from_str::<Value>(&text).is_ok_and(|read_back| read_back == *value);
    if is_ordinary(value, 0) || reads_back() { Ok(text) } else { Err(Unwritable) }
}

/// Whether it holds only what the tests show to be written correctly. Reading a text back takes longer than writing it.
fn is_ordinary(value: &Value, depth: usize) -> bool {
    let is_ordinary_text = |text: &str| text.bytes().all(|byte| matches!(byte, b' '..=b'~' | b'\n'));
    match value {
        _ if depth > limits::NESTING => false,
        Value::String(text) => is_ordinary_text(text),
        Value::Array(items) => items.iter().all(|item| is_ordinary(item, depth + 1)),
        // serde_json reserves some keys that start with a dollar.
        Value::Object(fields) => fields
            .iter()
            .all(|(key, item)| is_ordinary_text(key) && !key.starts_with('$') && is_ordinary(item, depth + 1)),
        scalar => !scalar.is_f64(),
    }
}

/// Several documents in one stream.
pub fn to_stream<'a>(documents: impl IntoIterator<Item = &'a Value>) -> Result<String, Unwritable> {
    Ok(documents.into_iter().map(to_string).collect::<Result<Vec<_>, _>>()?.join("---\n"))
}

/// A value that is written with the marker before each string that needs quotes.
struct Marked<'a>(&'a Value, &'a str);

impl Serialize for Marked<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Marked(value, marker) = *self;
        match value {
            Value::String(text) => serializer.serialize_str(&mark(text, marker)),
            Value::Array(items) => serializer.collect_seq(items.iter().map(|item| Marked(item, marker))),
            Value::Object(fields) => {
                serializer.collect_map(fields.iter().map(|(key, item)| (mark(key, marker), Marked(item, marker))))
            }
            scalar => scalar.serialize(serializer),
        }
    }
}

fn mark<'a>(text: &'a str, marker: &str) -> Cow<'a, str> {
    if needs_quotes(text) { format!("{marker}{text}").into() } else { text.into() }
}

fn needs_quotes(text: &str) -> bool {
    const WORDS: [&str; 12] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null", "~", "=", "<<"];
    if !text.is_ascii() {
        return true;
    }
    if text.contains('\n') {
        // A block scalar that keeps blank lines at its end would end the document with "...".
        return text.ends_with("\n\n") || text.trim().is_empty();
    }
    WORDS.iter().any(|word| word.eq_ignore_ascii_case(text))
        || (text.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first)) && !text.starts_with("--"))
}

/// Every character that is not ASCII stands in double quotes by now, where escapes work.
fn escape_non_ascii(text: String) -> String {
    if text.is_ascii() {
        return text;
    }
    text.chars().fold(String::new(), |mut escaped, character| {
        let _ = match u32::from(character) {
            0..0x80 => write!(escaped, "{character}"),
            code @ 0x80..0x1_0000 => write!(escaped, "\\u{code:04X}"),
            code => write!(escaped, "\\U{code:08X}"),
        };
        escaped
    })
}
