//! Validates an object against the CRD's schema, as the API server would.

use std::sync::LazyLock;

use nodeadm_api::spec::Spec;
use nodeadm_api::{Group, TEMPLATE_KIND, VERSION, crd};
use nodeadm_checks::rules::Rule;
use nodeadm_checks::{Finding, Findings, rules};
use nodeadm_node::{FieldPath, Segment, quoted, suggest};
use serde_json::Value;

use crate::object::Object;
use crate::secrets::{Variables, is_secret_path};
use crate::validator::{self, Problem, SchemaKind, Violation};

pub(crate) static CONFIG: LazyLock<Value> = LazyLock::new(crd::spec_schema);
static TEMPLATE: LazyLock<Value> = LazyLock::new(crd::template_spec_schema);

/// Removes nulls, as the server does, and whatever is reported or is a variable of the wrong type. Paths start at the
/// object's `spec`.
pub(crate) fn validate(spec: &mut Value, is_template: bool, findings: &mut Findings) {
    if !spec.is_null() {
        let violations = validator::validate(spec, if is_template { &TEMPLATE } else { &CONFIG }, SchemaKind::Crd);
        findings.extend(violations.into_iter().map(finding));
    }
}

/// Whether the CRD has a field at this path, which starts at the object's `spec`.
pub(crate) fn has_field(path: &FieldPath, is_template: bool) -> bool {
    let root: &Value = if is_template { &TEMPLATE } else { &CONFIG };
    let found = path.0.iter().try_fold(root, |schema, segment| match segment {
        Segment::Key(name) => validator::field_schema(schema, name),
        Segment::Index(_) => schema.get("items"),
    });
    found.is_some()
}

/// Whether this rule objects to a name, whatever value is given for it.
pub(crate) fn is_about_name(rule: &Rule) -> bool {
    [
        &rules::KUBELET_FLAG_UNKNOWN,
        &rules::KUBELET_CONFIG_UNKNOWN,
        &rules::KUBELET_GATE_UNKNOWN,
        &rules::FILE_OWNER_UNKNOWN,
        &rules::IGNORE_UNKNOWN,
    ]
    .contains(&rule)
}

fn finding(Violation { path, schema, problem }: Violation) -> Finding {
    let (problem, fix) = match problem {
        Problem::UnknownField(name) => {
            let problem = "there is no such field: kubectl would refuse it, and a lenient client would drop it";
            let fix = suggest::fix(&name, validator::field_names(schema), "remove it, or check its indentation");
            return Finding::new(&rules::SCHEMA, path, problem, fix);
        }
        Problem::MissingField(name) => (format!("{name} is missing"), "give it".to_owned()),
        Problem::WrongType { found, wanted } => {
            let needs_quotes = schema["type"] == "string" && !found.is_array() && !found.is_null();
            let fix = if needs_quotes { "put it in quotes".to_owned() } else { format!("give {wanted}") };
            (format!("kubectl reads this as {} and not {wanted}", describe(&found, &path)), fix)
        }
        Problem::NotInEnum { found } => {
            let names: Vec<&str> = validator::list(&schema["enum"]).iter().filter_map(Value::as_str).collect();
            let found = quoted(found.as_str().unwrap_or_default());
            (format!("{found} is not allowed"), format!("give one of {}", names.join(", ")))
        }
        Problem::BreaksKeyword(max_length) => {
            (format!("this is over {} characters", schema[max_length]), "shorten it".to_owned())
        }
    };
    Finding::new(&rules::SCHEMA, path, format!("{problem}, so the API server would refuse it"), fix)
}

fn describe(value: &Value, path: &FieldPath) -> String {
    match value {
        Value::Number(_) if is_secret_path(&path.to_string(), Variables::All) => "a number".to_owned(),
        Value::Number(number) => format!("the number {number}"),
        Value::Bool(boolean) => format!("the boolean {boolean}"),
        Value::String(_) => "a string".to_owned(),
        Value::Array(_) => "a list".to_owned(),
        Value::Object(_) => "a map".to_owned(),
        Value::Null => "null".to_owned(),
    }
}

/// Returns the valid part of the spec, the spec as it is written, and a finding for each thing that the API server
/// would refuse.
pub(crate) fn read_spec(source: &Object, api_group: Group) -> (Spec, Value, Vec<Finding>) {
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
