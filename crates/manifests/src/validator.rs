//! Validates a value against an OpenAPI schema: our CRD's, or that of a ClusterClass's variable.
//!
//! `format`, `not` and CEL rules are not checked, so a value that passes here can still be refused.

use nodeadm_node::FieldPath;
use regex::Regex;
use serde_json::{Map, Value};

use crate::input::has_variable;

#[derive(Clone, Copy, PartialEq)]
pub enum SchemaKind {
    /// The API server drops null fields, and every integer in a spec has 32 bits. `pattern` and `minimum` are left to
    /// the rules, which explain the same faults better.
    Crd,
    ClassVariable,
}

pub struct Violation<'a> {
    pub path: FieldPath,
    /// The schema of the value at `path` or, for an unknown field, of the map that holds it.
    pub schema: &'a Value,
    pub problem: Problem<'a>,
}

pub enum Problem<'a> {
    /// `wanted` reads as in "give a list".
    WrongType {
        found: Value,
        wanted: &'static str,
    },
    NotInEnum {
        found: Value,
    },
    /// The value does not keep to this keyword of the schema, such as `maxLength`.
    BreaksKeyword(&'static str),
    MissingField(&'a str),
    UnknownField(String),
}

/// Removes from `value` each part that is reported, so that what is left fits the schema. An unfilled variable that
/// does not fit is removed without a report.
pub(crate) fn validate<'a>(value: &mut Value, schema: &'a Value, kind: SchemaKind) -> Vec<Violation<'a>> {
    let mut validator = Validator { kind, found: Vec::new() };
    if !validator.keep(value, schema, &FieldPath::default()) {
        *value = Value::Null;
    }
    validator.found
}

/// The schema of a map's field, if the map may have that field.
pub(crate) fn field_schema<'a>(schema: &'a Value, name: &str) -> Option<&'a Value> {
    schema["properties"].get(name).or(schema.get("additionalProperties"))
}

pub(crate) fn field_names(schema: &Value) -> impl Iterator<Item = &str> {
    schema["properties"].as_object().into_iter().flat_map(Map::keys).map(String::as_str)
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

struct Validator<'a> {
    kind: SchemaKind,
    found: Vec<Violation<'a>>,
}

impl<'a> Validator<'a> {
    /// Whether the value fits, once the parts of it that do not fit are removed.
    fn keep(&mut self, value: &mut Value, schema: &'a Value, path: &FieldPath) -> bool {
        if !schema.is_object() {
            return true;
        }
        if let Some(problem) = self.mismatch(value, schema) {
            if !value.as_str().is_some_and(has_variable) {
                self.found.push(Violation { path: path.clone(), schema, problem });
            }
            return false;
        }
        for part in list(&schema["allOf"]) {
            self.keep(&mut value.clone(), part, path);
        }
        match value {
            Value::Array(items) => {
                let mut indexes = 0..;
                let mut next_path = || path.index(indexes.next().unwrap_or_default());
                items.retain_mut(|item| self.keep(item, &schema["items"], &next_path()));
                true
            }
            Value::Object(fields) => self.keep_fields(fields, schema, path),
            _ => true,
        }
    }

    fn keep_fields(&mut self, fields: &mut Map<String, Value>, schema: &'a Value, path: &FieldPath) -> bool {
        // A part of allOf, anyOf or oneOf has no type, and names only the fields that it restricts.
        let is_closed = schema["type"] == "object" && schema["x-kubernetes-preserve-unknown-fields"] != true;
        if is_closed && self.kind == SchemaKind::Crd {
            fields.retain(|_, field| !field.is_null());
        }
        let required = || list(&schema["required"]).iter().filter_map(Value::as_str);
        for name in required().filter(|name| !fields.contains_key(*name)) {
            self.found.push(Violation { path: path.clone(), schema, problem: Problem::MissingField(name) });
        }
        fields.retain(|name, field| match field_schema(schema, name) {
            Some(inner) => self.keep(field, inner, &path.key(name)),
            None if is_closed => {
                self.found.push(Violation {
                    path: path.key(name),
                    schema,
                    problem: Problem::UnknownField(name.clone()),
                });
                false
            }
            None => true,
        });
        required().all(|name| fields.contains_key(name))
    }

    /// What is wrong with the value itself, as opposed to a value inside it.
    fn mismatch(&self, value: &Value, schema: &Value) -> Option<Problem<'a>> {
        let is_integer = match self.kind {
            SchemaKind::Crd => value.as_i64().is_some_and(|number| i32::try_from(number).is_ok()),
            SchemaKind::ClassVariable => value.as_f64().is_some_and(|number| number.fract() == 0.0),
        };
        let (fits, wanted) = match schema["type"].as_str().unwrap_or_default() {
            _ if schema["x-kubernetes-int-or-string"] == true => {
                (is_integer || value.is_string(), "an integer or a string")
            }
            "string" => (value.is_string(), "a string"),
            "integer" if self.kind == SchemaKind::Crd => (is_integer, "a whole number"),
            "integer" => (is_integer, "an integer"),
            "number" => (value.is_number(), "a number"),
            "boolean" => (value.is_boolean(), "true or false"),
            "array" => (value.is_array(), "a list"),
            "object" => (value.is_object(), "a map"),
            _ => (true, ""),
        };
        if !fits {
            return Some(Problem::WrongType { found: value.clone(), wanted });
        }
        let choices = list(&schema["enum"]);
        let is_chosen = |choice: &Value| choice == value || (value.is_number() && choice.as_f64() == value.as_f64());
        let may_be_chosen =
            || self.kind == SchemaKind::ClassVariable && has_variable(&format!("{value}{}", schema["enum"]));
        if !choices.is_empty() && !choices.iter().any(is_chosen) && !may_be_chosen() {
            return Some(Problem::NotInEnum { found: value.clone() });
        }
        let fits_none = |keyword: &&str| {
            let parts = list(&schema[keyword]);
            !parts.is_empty() && parts.iter().all(|part| !validate(&mut value.clone(), part, self.kind).is_empty())
        };
        let broken = ["anyOf", "oneOf"].into_iter().find(fits_none).or_else(|| broken_limit(value, schema))?;
        (self.kind == SchemaKind::ClassVariable || broken == "maxLength").then_some(Problem::BreaksKeyword(broken))
    }
}

/// The keyword for a size or a pattern that the value does not keep to.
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
