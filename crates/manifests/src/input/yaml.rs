//! Reads a manifest's documents, also where its text is not quite YAML yet.

use std::borrow::Cow;
use std::ops::Range;

use granit_parser::ScalarStyle;
use nodeadm_node::yaml::{Document, Limits, ReadError, Reader};
use regex::Captures;
use serde_json::Value;

use super::{Fault, MOST_FILE_BYTES, VARIABLE, has_variable, is_list, pasted};

const LIMITS: Limits = Limits { bytes: MOST_FILE_BYTES, depth: 100, values: 4_000_000, aliased_values: 500_000 };

/// The documents that `keep` accepts, with each `List` replaced by its items.
pub(super) fn parse(text: &str, keep: fn(&Value) -> bool) -> Result<Vec<Document>, Fault> {
    let kept = |readable: &str, original: &str| {
        let mut documents = Vec::new();
        each_document(readable, original, |whole| {
            documents.extend(without_lists(whole).into_iter().filter(|document| keep(&document.value)));
        })
        .map(|()| documents)
    };
    kept(text, text).or_else(|error| {
        if error.is_limit() {
            return Err(error.into());
        }
        // `[${A}]` is YAML only once clusterctl has filled it in, and joined JSON is no YAML at all.
        let with_masks = || has_variable(text).then(|| kept(&masked(text), text).ok())?;
        let with_separators =
            || text.starts_with('{').then(|| separated(text)).and_then(|text| kept(&text, &text).ok());
        with_masks().or_else(with_separators).ok_or_else(|| pasted::cause(text, error.offset).unwrap_or(error).into())
    })
}

/// The documents of a text that is YAML as it stands, including empty ones, and with each `List` in one piece.
pub fn whole_documents(text: &str) -> Result<Vec<Document>, Fault> {
    let mut documents = Vec::new();
    each_document(text, text, |document| documents.push(document))?;
    Ok(documents)
}

/// Makes a stream of documents of JSON objects that follow one another.
pub fn separated(text: &str) -> String {
    text.replace("}\n{", "}\n---\n{")
}

/// `readable` is `original`, or a [`masked`] copy of it. Scalars get their variables back from `original`.
fn each_document(readable: &str, original: &str, mut visit: impl FnMut(Document)) -> Result<(), ReadError> {
    let is_masked = readable != original;
    let on_scalar = |scalar: &mut Cow<str>, style: ScalarStyle, range: Range<usize>| {
        if is_masked && scalar.contains("$<") {
            *scalar = unmasked(scalar, original.get(range.clone()).unwrap_or_default()).into();
        }
        if style == ScalarStyle::Plain { pasted::in_plain_scalar(scalar, range.start) } else { Ok(()) }
    };
    Reader::new(readable, LIMITS).on_scalar(&on_scalar).documents().try_for_each(|document| document.map(&mut visit))
}

/// A plain word of the same length as the variable, so that places in the text stay right.
fn mask(variable: &str) -> String {
    format!("$<{}>", "_".repeat(variable.len() - "${}".len()))
}

fn masked(text: &str) -> Cow<'_, str> {
    VARIABLE.replace_all(text, |variable: &Captures| mask(&variable[0]))
}

/// `written` is the scalar as the original text has it.
fn unmasked(scalar: &str, written: &str) -> String {
    let (mut restored, mut rest) = (String::new(), scalar);
    for variable in VARIABLE.find_iter(written) {
        let Some((before, after)) = rest.split_once(&mask(variable.as_str())) else { break };
        restored.extend([before, variable.as_str()]);
        rest = after;
    }
    restored + rest
}

fn without_lists(document: Document) -> Vec<Document> {
    match &document.value {
        Value::Null => Vec::new(),
        value if is_list(value) => document.into_items("items").into_iter().flat_map(without_lists).collect(),
        _ => vec![document],
    }
}
