//! Fills in a variable's defaults from its OpenAPI schema, and words what the validator finds in its value.

use nodeadm_node::{FieldPath, suggest};
use serde_json::Value;

use crate::validator::{self, Problem, SchemaKind};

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
                fill_defaults(field, validator::field_schema(schema, name).unwrap_or(&Value::Null));
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| fill_defaults(item, &schema["items"])),
        _ => {}
    }
}

pub(crate) fn violations(value: &Value, schema: &Value) -> Vec<Violation> {
    validator::validate(&mut value.clone(), schema, SchemaKind::ClassVariable).into_iter().map(worded).collect()
}

fn worded(validator::Violation { path, schema, problem }: validator::Violation) -> Violation {
    let shown = |keyword: &str| format!("{:.200}", schema[keyword].to_string());
    let (problem, fix) = match problem {
        Problem::WrongType { wanted, .. } => (format!("is not {wanted}"), format!("give {wanted}")),
        Problem::NotInEnum { .. } => ("is not an allowed value".to_owned(), format!("give one of {}", shown("enum"))),
        Problem::BreaksKeyword(keyword) => {
            (format!("breaks its schema's {keyword}"), format!("keep to {keyword}: {}", shown(keyword)))
        }
        Problem::MissingField(name) => (format!("lacks {name}"), "give it".to_owned()),
        Problem::UnknownField(name) => {
            let otherwise = "remove it, or add it to the variable's schema";
            ("has no such field".to_owned(), suggest::fix(&name, validator::field_names(schema), otherwise))
        }
    };
    Violation { path, problem, fix }
}
