//! Makes a YAML text hold other values, and touches only the lines that must change.

mod comments;
mod spelling;
mod tree;

use std::ops::Range;

use nodeadm_node::yaml;
use serde_json::Value;

use crate::input::whole_documents;

/// A change to an anchored value reaches its aliases, and a merge key hides what it merges. Later passes mend that.
const MOST_PASSES: usize = 4;

pub struct Edited {
    pub text: String,
    /// False if the document had to be written anew.
    pub(crate) keeps_layout: bool,
}

/// The documents of a YAML text that a string holds, such as an inline patch. `None` if it is not YAML.
pub(crate) fn values_in(text: &str) -> Option<Vec<Value>> {
    Some(documents(text)?.into_iter().map(|(_, value)| value).collect())
}

/// That text, with one new value for each of its documents. `None` if it cannot be edited.
pub(crate) fn with_values(text: &str, values: &[Value]) -> Option<String> {
    let documents = documents(text).filter(|documents| documents.len() == values.len())?;
    let mut edited = text.to_owned();
    for ((range, old), new) in documents.into_iter().zip(values).rev() {
        edited.replace_range(range.clone(), &document(&text[range], &old, new)?.text);
    }
    (values_in(&edited)? == values).then_some(edited)
}

/// Where each document that is not empty stands, and its value.
fn documents(text: &str) -> Option<Vec<(Range<usize>, Value)>> {
    let documents = whole_documents(text).ok()?.into_iter().filter(|document| !document.value.is_null());
    documents.map(|document| Some((document.stands_alone?, document.value))).collect()
}

/// The text of one document, which holds `old`, made to hold `new`. The result has been read back.
pub(crate) fn document(text: &str, old: &Value, new: &Value) -> Option<Edited> {
    if old == new {
        return Some(Edited { text: text.to_owned(), keeps_layout: true });
    }
    let is_json = is_json(text);
    let in_place = in_passes(text, old, new, is_json).filter(|edited| !is_json || self::is_json(edited));
    let keeps_layout = in_place.is_some();
    let anew = || {
        let body = if is_json { format!("{new:#}\n") } else { yaml::to_string(new).ok()? };
        // The text may start on the line of its `---`.
        Some(if text.starts_with(['\n', ' ']) { format!("\n{body}") } else { body })
    };
    let edited = in_place.or_else(anew)?;
    let text = comments::carried_over(text, &edited);
    (value_of(&text)? == *new).then_some(Edited { text, keeps_layout })
}

/// Edits a map that stands at `range` of a larger text. Returns where the part to replace ends, and its new text.
/// `None` if it needs no edit, or cannot be edited alone, as when it uses an anchor from elsewhere.
pub(crate) fn nested_map(whole: &str, range: Range<usize>, old: &Value, new: &Value) -> Option<(usize, String)> {
    let own = whole.get(range.clone()).filter(|_| old != new)?.trim_end();
    let (indent, end) = if own.starts_with('{') {
        (String::new(), range.start + own.len())
    } else {
        let column = whole[..range.start].chars().rev().take_while(|character| *character != '\n').count();
        let end = range.start + own.len();
        (" ".repeat(column), whole[end..].find('\n').map_or(whole.len(), |rest| end + rest + 1))
    };
    let edited = document(&format!("{indent}{}", &whole[range.start..end]), old, new)?;
    Some((end, edited.text.strip_prefix(&indent).filter(|_| edited.keeps_layout)?.to_owned()))
}

pub(crate) fn is_json(text: &str) -> bool {
    serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok()
}

fn in_passes(text: &str, old: &Value, new: &Value, is_json: bool) -> Option<String> {
    let (mut text, mut held) = (text.to_owned(), old.clone());
    for _ in 0..MOST_PASSES {
        text = tree::edited(&text, &held, new, is_json)?;
        held = value_of(&text)?;
        if held == *new {
            return Some(text);
        }
    }
    None
}

pub(crate) fn value_of(text: &str) -> Option<Value> {
    <[Value; 1]>::try_from(values_in(text)?).ok().map(|[value]| value)
}
