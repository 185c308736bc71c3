//! Holds an object against the CRD's schema, as the API server would.

use std::sync::LazyLock;

use nodeadm_api::spec::Spec;
use nodeadm_api::{Group, TEMPLATE_KIND, VERSION, crd};
use nodeadm_checks::rules::Rule;
use nodeadm_checks::{Finding, Findings, rules};
use nodeadm_node::{FieldPath, Segment, quoted, suggest};
use serde_json::Value;

use crate::input::has_variable;
use crate::object::Object;
use crate::secrets::{Variables, is_secret_path};

static CONFIG: LazyLock<Value> = LazyLock::new(crd::spec_schema);
static TEMPLATE: LazyLock<Value> = LazyLock::new(crd::template_spec_schema);

/// Removes nulls, as the server does, and whatever is reported or is a variable of the wrong type. Paths start at the object's `spec`.
pub fn validate(spec: &mut Value, is_template: bool, findings: &mut Findings) {
    if !spec.is_null() && !keep(spec, if is_template { &TEMPLATE } else { &CONFIG }, &FieldPath::default(), findings) {
        *spec = Value::Null;
    }
}

/// Whether the CRD has a field at this path, which starts at the object's `spec`.
pub fn has_field(path: &FieldPath, is_template: bool) -> bool {
    let root: &Value = if is_template { &TEMPLATE } else { &CONFIG };
    let found = path.0.iter().try_fold(root, |schema, segment| match segment {
        Segment::Key(name) => schema["properties"].get(name).or(schema.get("additionalProperties")),
        Segment::Index(_) => schema.get("items"),
    });
    found.is_some()
}

/// Whether this rule objects to a name, whatever value is given for it.
pub fn is_about_name(rule: &Rule) -> bool {
    [
        &rules::KUBELET_FLAG_UNKNOWN,
        &rules::KUBELET_CONFIG_UNKNOWN,
        &rules::KUBELET_GATE_UNKNOWN,
        &rules::FILE_OWNER_UNKNOWN,
        &rules::IGNORE_UNKNOWN,
    ]
    .contains(&rule)
}

fn keep(value: &mut Value, schema: &Value, path: &FieldPath, findings: &mut Findings) -> bool {
    if let Some((problem, fix)) = mismatch(value, schema, path) {
        if !value.as_str().is_some_and(has_variable) {
            findings.add(&rules::SCHEMA, path, format!("{problem}, so the API server would refuse it"), fix);
        }
        return false;
    }
    match value {
        Value::Array(items) => {
            let mut index = 0..;
            items.retain_mut(|item| {
                keep(item, &schema["items"], &path.index(index.next().unwrap_or_default()), findings)
            });
            true
        }
        Value::Object(fields) if schema["x-kubernetes-preserve-unknown-fields"] != true => {
            fields.retain(|_, field| !field.is_null());
            let required = || schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
            for name in required().filter(|name| !fields.contains_key(*name)) {
                findings.add(
                    &rules::SCHEMA,
                    path,
                    format!("{name} is missing, so the API server would refuse it"),
                    "give it",
                );
            }
            fields.retain(|name, field| match schema["properties"].get(name).or(schema.get("additionalProperties")) {
                Some(inner) => keep(field, inner, &path.key(name), findings),
                None => {
                    let known =
                        schema["properties"].as_object().into_iter().flat_map(|known| known.keys().map(String::as_str));
                    let problem = "there is no such field: kubectl would refuse it, and a lenient client would drop it";
                    findings.add(
                        &rules::SCHEMA,
                        &path.key(name),
                        problem,
                        suggest::fix(name, known, "remove it, or check its indentation"),
                    );
                    false
                }
            });
            required().all(|name| fields.contains_key(name))
        }
        _ => true,
    }
}

fn mismatch(value: &Value, schema: &Value, path: &FieldPath) -> Option<(String, String)> {
    let (fits, wanted) = match schema["type"].as_str()? {
        "string" => (value.is_string(), "a string"),
        "boolean" => (value.is_boolean(), "true or false"),
        // Every integer in the spec has 32 bits.
        "integer" => (value.as_i64().is_some_and(|number| i32::try_from(number).is_ok()), "a whole number"),
        "array" => (value.is_array(), "a list"),
        _ => (value.is_object(), "a map"),
    };
    if !fits {
        let found = match value {
            Value::Number(_) if is_secret_path(&path.to_string(), Variables::All) => "a number".to_owned(),
            Value::Number(number) => format!("the number {number}"),
            Value::Bool(boolean) => format!("the boolean {boolean}"),
            Value::String(_) => "a string".to_owned(),
            Value::Array(_) => "a list".to_owned(),
            Value::Object(_) => "a map".to_owned(),
            Value::Null => "null".to_owned(),
        };
        let fix = if wanted == "a string" && !value.is_array() && !value.is_null() {
            "put it in quotes".to_owned()
        } else {
            format!("give {wanted}")
        };
        return Some((format!("kubectl reads this as {found} and not {wanted}"), fix));
    }
    let text = value.as_str()?;
    if let Some(choices) = schema["enum"].as_array().filter(|choices| !choices.contains(value)) {
        let names: Vec<&str> = choices.iter().filter_map(Value::as_str).collect();
        return Some((format!("{} is not allowed", quoted(text)), format!("give one of {}", names.join(", "))));
    }
    let longest = schema["maxLength"].as_u64().filter(|longest| text.chars().count() as u64 > *longest)?;
    Some((format!("this is over {longest} characters"), "shorten it".to_owned()))
}

/// The spec, the same as it was written, and what the API server would refuse.
pub fn read_spec(source: &Object, api_group: Group) -> (Spec, Value, Vec<Finding>) {
    let (mut findings, object) = (Findings::default(), &source.document.value);
    let is_template = source.kind() == TEMPLATE_KIND;
    let inner = |spec: &Value| if is_template { spec["template"]["spec"].clone() } else { spec.clone() };
    if !source.text("/apiVersion").ends_with(&format!("/{VERSION}")) {
        findings.add(
            &rules::SCHEMA,
            &FieldPath::default(),
            "this object's apiVersion is not served",
            format!("give {}", api_group.api_version()),
        );
    }
    let known = ["apiVersion", "kind", "metadata", "spec", "status", "sops"];
    for key in
        object.as_object().into_iter().flat_map(|fields| fields.keys()).filter(|key| !known.contains(&key.as_str()))
    {
        findings.add(
            &rules::SCHEMA,
            &FieldPath::default(),
            format!("the object has a field {key:.80} beside its spec"),
            "check its indentation",
        );
    }
    let mut spec = object["spec"].clone();
    validate(&mut spec, is_template, &mut findings);
    (serde_json::from_value(inner(&spec)).unwrap_or_default(), inner(&object["spec"]), findings.into_vec())
}
