//! Decides which errors might end once clusterctl or Flux has filled in the spec's `${VARIABLES}`.
//!
//! The spec is judged again with sample values in place of its variables. An error is doubted if a sample ends it, or
//! if it is about a variable's own text. Any other error stands, even in a value that holds a variable.

use nodeadm_api::spec::Spec;
use nodeadm_checks::{Finding, rules};
use regex::Captures;
use serde_json::Value;

use crate::input::{VARIABLE, has_variable};
use crate::schema::{self, is_about_name};
use crate::validator::{field_schema, list};

/// One value of each form that a variable commonly stands for.
const SAMPLES: [&str; 9] = ["1", "abc", "true", "false", "", "NoSchedule", "/abc", "10.1.0.0", "https://abc.example"];

/// These fields are not filled in. A variable in a command is the shell's, and a reference must still find its value.
const LEFT_UNFILLED: [&str; 5] =
    ["preNodeadmCommands", "postNodeadmCommands", "preBootstrapCommands", "secret", "configMap"];

/// `written` is the spec as its file has it, and `judge` gives the findings for another spec in the same node group.
pub(crate) fn doubt_errors(
    findings: &mut [Finding],
    spec: &Spec,
    written: &Value,
    judge: impl Fn(&Spec) -> Vec<Finding>,
) {
    let only_errors = |findings: Vec<Finding>| Vec::from_iter(findings.into_iter().filter(Finding::is_error));
    let errors = only_errors(findings.to_vec());
    if errors.is_empty() || !has_variable(&written.to_string()) {
        return;
    }
    let unfilled = serde_json::to_value(spec).unwrap_or_default();
    let filled =
        (0..SAMPLES.len()).map(|round| fill(written, &schema::CONFIG, round)).filter(|filled| filled != written);
    let trial = |mut filled: Value| {
        schema::validate(&mut filled, false, &mut Default::default());
        Some(only_errors(judge(&serde_json::from_value(filled).ok()?)))
    };
    let trials: Vec<Vec<Finding>> = filled.filter_map(trial).collect();
    for error in findings.iter_mut().filter(|finding| finding.is_error()) {
        if may_end(error, &errors, &trials, &unfilled) {
            error.doubt("unless its variable is filled in");
        }
    }
}

/// Whether a variable stands for whole settings of kubelet, or for a value that the schema has had to drop.
pub(crate) fn hide_kubelet_settings(written: &Value) -> bool {
    let kubelet = &written["kubelet"];
    let flags = kubelet["flags"].as_array().into_iter().flatten().filter_map(Value::as_str);
    [kubelet, &kubelet["config"], &kubelet["flags"]].iter().any(|section| section.as_str().is_some_and(has_variable))
        || flags.flat_map(str::split_whitespace).any(|word| word.starts_with("${"))
        || has_variable(&kubelet["podCapacity"].to_string())
}

/// `errors` are those of the `unfilled` spec, and each trial holds the errors that one sample gives.
fn may_end(error: &Finding, errors: &[Finding], trials: &[Vec<Finding>], unfilled: &Value) -> bool {
    // A new error in a trial might only be hiding this one.
    if trials.iter().any(|trial| !holds(trial, error) && trial.iter().all(|left| holds(errors, left))) {
        return true;
    }
    let value = error.path.value_in(unfilled);
    // These messages state the size, so every sample changes them.
    let is_size = [&rules::USERDATA_SIZE, &rules::PAYLOAD_SIZE].contains(&error.rule);
    if is_size || !has_variable(&format!("{}{value}", error.path)) {
        return false;
    }
    if *error.rule == rules::REFERENCE_MISSING {
        return true;
    }
    let alike =
        |all: &[Finding]| all.iter().filter(|other| other.rule == error.rule && other.path == error.path).count();
    let is_ended = trials.iter().any(|trial| !holds(trial, error) && alike(trial) < alike(errors));
    // If every sample changes the message, then the message quotes the variable's own text.
    let is_about_variable = !trials.is_empty() && trials.iter().all(|trial| !holds(trial, error));
    // A value that is all variable can become anything, but an unknown name stays unknown whatever its value is.
    let judges_content = [&rules::DROP_IN, &rules::CERTIFICATE].contains(&error.rule);
    let can_be_anything = is_only_variables(if judges_content { &value["content"] } else { value });
    is_ended || is_about_variable || (can_be_anything && !trials.is_empty() && !is_about_name(error.rule))
}

fn holds(findings: &[Finding], wanted: &Finding) -> bool {
    findings
        .iter()
        .any(|found| found.rule == wanted.rule && found.path == wanted.path && found.problem == wanted.problem)
}

fn is_only_variables(value: &Value) -> bool {
    value.as_str().is_some_and(|text| has_variable(text) && VARIABLE.replace_all(text, "").trim().is_empty())
}

/// A copy with this round's sample in place of each variable, in keys too. A variable that is a whole value gets the
/// type that the schema wants.
fn fill(value: &Value, schema: &Value, round: usize) -> Value {
    let (sample, choices) = (SAMPLES[round], list(&schema["enum"]));
    match value {
        _ if is_only_variables(value) => match schema["type"].as_str() {
            _ if !choices.is_empty() => choices[round % choices.len()].clone(),
            Some("boolean") => round.is_multiple_of(2).into(),
            Some("integer") => 1.into(),
            Some(_) => sample.into(),
            // A value in a map that has no schema, such as `kubelet.config`, may be of any type.
            None => serde_json::from_str(sample).unwrap_or_else(|_| sample.into()),
        },
        Value::String(text) => {
            // A template's tag in a default, as in `${A:-{{cluster.name}}}`, is still there once that is filled in.
            let filled = |found: &Captures| if found[0].contains("{{") { &found[0] } else { sample }.to_owned();
            VARIABLE.replace_all(text, filled).into()
        }
        Value::Array(items) => items.iter().map(|item| fill(item, &schema["items"], round)).collect(),
        Value::Object(fields) => {
            let filled = |(key, field): (&String, &Value)| {
                let schema = field_schema(schema, key).unwrap_or(&Value::Null);
                let field =
                    if LEFT_UNFILLED.contains(&key.as_str()) { field.clone() } else { fill(field, schema, round) };
                (VARIABLE.replace_all(key, sample).into_owned(), field)
            };
            Value::Object(fields.iter().map(filled).collect())
        }
        other => other.clone(),
    }
}
