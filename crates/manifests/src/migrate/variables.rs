//! `[${A}]` is YAML only once clusterctl or Flux has filled it in. Meanwhile a plain word stands for each variable.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

static VARIABLE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$\{([^}\n]*)\}").expect("a fixed pattern"));
static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"_variable_([0-9a-f]*)_").expect("a fixed pattern"));

pub fn hidden(text: &str) -> String {
    VARIABLE.replace_all(text, |found: &Captures| format!("_variable_{}_", hex::encode(&found[1]))).into_owned()
}

pub(crate) fn shown(text: &str) -> String {
    let variable = |found: &Captures| match hex::decode(&found[1]) {
        Ok(name) => format!("${{{}}}", String::from_utf8_lossy(&name)),
        Err(_) => found[0].to_owned(),
    };
    WORD.replace_all(text, variable).into_owned()
}

/// The value with each of its keys and strings changed.
pub(crate) fn in_strings(value: &Value, change: fn(&str) -> String) -> Value {
    match value {
        Value::String(text) => change(text).into(),
        Value::Array(items) => items.iter().map(|item| in_strings(item, change)).collect(),
        Value::Object(fields) => fields.iter().map(|(key, field)| (change(key), in_strings(field, change))).collect(),
        other => other.clone(),
    }
}
