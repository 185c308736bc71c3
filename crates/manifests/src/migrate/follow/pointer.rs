//! Reads and writes JSON by pointer.

use serde_json::{Value, json};

/// Null if it is absent.
pub(crate) fn at<'a>(value: &'a Value, pointer: &str) -> &'a Value {
    value.pointer(pointer).unwrap_or(&Value::Null)
}

pub fn text<'a>(value: &'a Value, pointer: &str) -> &'a str {
    at(value, pointer).as_str().unwrap_or_default()
}

/// The items of a list, each with its pointer.
pub fn items<'a>(value: &'a Value, pointer: &str) -> Vec<(String, &'a Value)> {
    let list = at(value, pointer).as_array().into_iter().flatten();
    list.enumerate().map(|(index, item)| (format!("{pointer}/{index}"), item)).collect()
}

/// Whether a pointer is this one, or leads into it.
pub(crate) fn is_within(pointer: &str, outer: &str) -> bool {
    pointer.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Makes the maps that are missing on the way. Their keys must need no escape.
pub(crate) fn set(value: &mut Value, pointer: &str, new: Value) {
    if let Some(place) = value.pointer_mut(pointer) {
        *place = new;
    } else if let Some((parent, key)) = pointer.rsplit_once('/') {
        match value.pointer_mut(parent) {
            Some(Value::Object(fields)) => drop(fields.insert(key.to_owned(), new)),
            _ => set(value, parent, json!({key: new})),
        }
    }
}
