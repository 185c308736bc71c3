//! Defaults and validates a variable's value by its OpenAPI schema.
//!
//! `format`, `not` and CEL rules are left to Cluster API, so a value that passes here can still be refused.

use nodeadm_node::{FieldPath, suggest};
use regex::Regex;
use serde_json::{Map, Value};

use crate::input::has_variable;

/// Never holds the value, which may be a secret.
pub struct Violation {
    pub path: FieldPath,
    pub problem: String,
    pub fix: String,
}

pub fn fill_defaults(value: &mut Value, schema: &Value) {
    if value.is_null() {
        *value = schema["default"].clone();
    }
    match value {
        Value::Object(fields) => {
            for (name, property) in schema["properties"].as_object().into_iter().flatten() {
                if !property["default"].is_null() {
                    fields.entry(name).or_insert(Value::Null);
                }
            }
            for (name, field) in fields {
                fill_defaults(field, schema["properties"].get(name).unwrap_or(&schema["additionalProperties"]));
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| fill_defaults(item, &schema["items"])),
        _ => {}
    }
}

pub fn violations(value: &Value, schema: &Value) -> Vec<Violation> {
    let mut found = Vec::new();
    validate(value, schema, &FieldPath::default(), &mut found);
    found
}

fn validate(value: &Value, schema: &Value, path: &FieldPath, found: &mut Vec<Violation>) {
    if !schema.is_object() || value.as_str().is_some_and(has_variable) {
        return;
    }
    if let Some((problem, fix)) = mismatch(value, schema) {
        return found.push(Violation { path: path.clone(), problem, fix });
    }
    for part in list(&schema["allOf"]) {
        validate(value, part, path, found);
    }
    match value {
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                validate(item, &schema["items"], &path.index(index), found);
            }
        }
        Value::Object(fields) => validate_fields(fields, schema, path, found),
        _ => {}
    }
}

fn validate_fields(fields: &Map<String, Value>, schema: &Value, path: &FieldPath, found: &mut Vec<Violation>) {
    for name in list(&schema["required"]).iter().filter_map(Value::as_str).filter(|name| !fields.contains_key(*name)) {
        found.push(Violation { path: path.clone(), problem: format!("lacks {name}"), fix: "give it".to_owned() });
    }
    // A part of allOf, anyOf or oneOf has no type, and names only the fields that it restricts.
    let is_closed = schema["type"] == "object" && schema["x-kubernetes-preserve-unknown-fields"] != true;
    for (name, field) in fields {
        match schema["properties"].get(name).or(schema.get("additionalProperties")) {
            Some(inner) => validate(field, inner, &path.key(name), found),
            None if is_closed => {
                let known = schema["properties"].as_object().into_iter().flat_map(Map::keys).map(String::as_str);
                let fix = suggest::fix(name, known, "remove it, or add it to the variable's schema");
                found.push(Violation { path: path.key(name), problem: "has no such field".to_owned(), fix });
            }
            None => {}
        }
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn mismatch(value: &Value, schema: &Value) -> Option<(String, String)> {
    let is_integer = value.as_f64().is_some_and(|number| number.fract() == 0.0);
    let (fits, wanted) = match schema["type"].as_str().unwrap_or_default() {
        _ if schema["x-kubernetes-int-or-string"] == true => {
            (is_integer || value.is_string(), "an integer or a string")
        }
        "string" => (value.is_string(), "a string"),
        "integer" => (is_integer, "an integer"),
        "number" => (value.is_number(), "a number"),
        "boolean" => (value.is_boolean(), "true or false"),
        "array" => (value.is_array(), "a list"),
        "object" => (value.is_object(), "a map"),
        _ => (true, ""),
    };
    if !fits {
        return Some((format!("is not {wanted}"), format!("give {wanted}")));
    }
    let choices = list(&schema["enum"]);
    let is_chosen = |choice: &Value| choice == value || (value.is_number() && choice.as_f64() == value.as_f64());
    if !choices.is_empty() && !choices.iter().any(is_chosen) && !has_variable(&format!("{value}{}", schema["enum"])) {
        return Some((
            "is not an allowed value".to_owned(),
            format!("give one of {:.200}", schema["enum"].to_string()),
        ));
    }
    let fits_none = |key: &&str| {
        let parts = list(&schema[key]);
        !parts.is_empty() && parts.iter().all(|part| !violations(value, part).is_empty())
    };
    let broken = ["anyOf", "oneOf"].into_iter().find(fits_none).or_else(|| broken_limit(value, schema))?;
    Some((format!("breaks its schema's {broken}"), format!("keep to {broken}: {:.200}", schema[broken].to_string())))
}

/// The keyword that the value does not keep to.
fn broken_limit(value: &Value, schema: &Value) -> Option<&'static str> {
    let (size, least, most) = match value {
        Value::Number(number) => (number.as_f64()?, "minimum", "maximum"),
        Value::String(text) => (text.chars().count() as f64, "minLength", "maxLength"),
        Value::Array(items) => (items.len() as f64, "minItems", "maxItems"),
        Value::Object(fields) => (fields.len() as f64, "minProperties", "maxProperties"),
        _ => return None,
    };
    let excludes = |key: &str, limit: f64| value.is_number() && schema[key] == true && size == limit;
    if schema[least].as_f64().is_some_and(|limit| size < limit || excludes("exclusiveMinimum", limit)) {
        return Some(least);
    }
    if schema[most].as_f64().is_some_and(|limit| size > limit || excludes("exclusiveMaximum", limit)) {
        return Some(most);
    }
    let (text, pattern) = (value.as_str()?, schema["pattern"].as_str()?);
    // Go and Rust agree on the syntax that both accept, as long as the text is ASCII.
    (text.is_ascii() && !has_variable(pattern) && !Regex::new(pattern).ok()?.is_match(text)).then_some("pattern")
}
