//! Reads a manifest's documents, also where its text is not quite YAML yet.

use std::borrow::Cow;
use std::ops::Range;

use granit_parser::ScalarStyle;
use nodeadm_node::yaml::{Document, Limits, ReadError, Reader};
use serde_json::Value;

use super::{Fault, MOST_FILE_BYTES, has_variable, is_list, masks, pasted};

const LIMITS: Limits = Limits { bytes: MOST_FILE_BYTES, depth: 100, values: 4_000_000, aliased_values: 500_000 };

/// The documents that `keep` accepts, with each `List` replaced by its items.
pub(super) fn parse(text: &str, keep: fn(&Value) -> bool) -> Result<Vec<Document>, Fault> {
    let kept = |readable: &str, original: &str| {
        let mut documents = Vec::new();
        each_document(readable, original, &keep, |whole| {
            documents.extend(without_lists(whole).into_iter().filter(|document| keep(&document.value)));
        })
        .map(|()| documents)
    };
    kept(text, text).or_else(|error| {
        if error.is_limit() {
            return Err(error.into());
        }
        // `[${A}]` is YAML only once clusterctl has filled it in, and joined JSON is no YAML at all.
        let masked = has_variable(text).then(|| kept(&masks::masked(text), text));
        let error = match masked {
            Some(Ok(documents)) => return Ok(documents),
            // The first error was only a variable, and this one is what the user must mend.
            Some(Err(later)) if later.offset > error.offset => later,
            _ => error,
        };
        if error.is_limit() {
            return Err(error.into());
        }
        let with_separators = text.starts_with('{').then(|| separated(text)).and_then(|text| kept(&text, &text).ok());
        with_separators.ok_or_else(|| pasted::cause(text, error.offset).unwrap_or(error).into())
    })
}

/// The documents of a text that is YAML as it stands, including empty ones, and with each `List` in one piece.
pub fn whole_documents(text: &str) -> Result<Vec<Document>, Fault> {
    let mut documents = Vec::new();
    each_document(text, text, &|_| true, |document| documents.push(document))?;
    Ok(documents)
}

/// Makes a stream of documents of JSON objects that follow one another.
pub fn separated(text: &str) -> String {
    text.replace("}\n{", "}\n---\n{")
}

/// `readable` is `original`, or a masked copy of it. The items of a `List` that `keep` rejects are left out.
fn each_document(
    readable: &str,
    original: &str,
    keep: &dyn Fn(&Value) -> bool,
    mut visit: impl FnMut(Document),
) -> Result<(), ReadError> {
    let on_scalar = |scalar: &mut Cow<str>, style: ScalarStyle, range: Range<usize>| {
        if style != ScalarStyle::Plain {
            return Ok(());
        }
        if scalar.contains('$') && readable.get(range.clone()) != original.get(range.clone()) {
            *scalar = masks::unmasked(original.get(range.clone()).unwrap_or_default()).into();
        }
        if scalar.is_ascii() { Ok(()) } else { pasted::in_plain_scalar(scalar, range.start) }
    };
    let keeps_item = |item: &Value| keep(item) || is_list(item);
    let reader = Reader::new(readable, LIMITS).on_scalar(&on_scalar).filter_items(&keeps_item);
    reader.documents().try_for_each(|document| document.map(&mut visit))
}

fn without_lists(document: Document) -> Vec<Document> {
    match &document.value {
        Value::Null => Vec::new(),
        value if is_list(value) => document.into_items("items").into_iter().flat_map(without_lists).collect(),
        _ => vec![document],
    }
}
