//! Decides which errors might end once clusterctl or Flux has filled in the spec's `${VARIABLES}`.
//!
//! The spec is judged again with sample values in place of its variables. An error is doubted if a sample ends it, or
//! if it is about a variable's own text. Any other error stands, even in a value that holds a variable.

use nodeadm_api::spec::{SecretsManagerMode, Spec};
use nodeadm_checks::{Finding, rules};
use nodeadm_node::Segment;
use serde_json::Value;

use crate::input::{VARIABLE, has_variable};
use crate::schema::is_about_name;

/// One value of each form that a variable commonly stands for.
const SAMPLES: [&str; 9] = ["1", "abc", "true", "false", "", "NoSchedule", "/abc", "10.1.0.0", "https://abc.example"];

/// These fields are not filled in. A variable in a command is the shell's, and a reference must still find its value.
const LEFT_UNFILLED: [&str; 5] =
    ["preNodeadmCommands", "postNodeadmCommands", "preBootstrapCommands", "secret", "configMap"];

/// In these maps a variable may stand for a number or a boolean.
const FREE_FORM: [&str; 2] = ["config", "baseRuntimeSpec"];

/// `written` is the spec as its file has it, and `judge` gives the findings for another spec in the same node group.
pub fn doubt_errors(findings: &mut [Finding], spec: &Spec, written: &Value, judge: impl Fn(&Spec) -> Vec<Finding>) {
    let only_errors = |findings: Vec<Finding>| Vec::from_iter(findings.into_iter().filter(Finding::is_error));
    let errors = only_errors(findings.to_vec());
    if errors.is_empty() || !has_variable(&written.to_string()) {
        return;
    }
    let unfilled = serde_json::to_value(spec).unwrap_or_default();
    let filled = SAMPLES.iter().map(|sample| fill(&unfilled, sample, false)).filter(|filled| *filled != unfilled);
    let trials: Vec<Vec<Finding>> =
        filled.filter_map(|filled| serde_json::from_value(filled).ok()).map(|spec| only_errors(judge(&spec))).collect();
    // The schema has dropped a variable that stands for the mode, so no sample reaches it.
    let if_fetched = written["secretsManager"]["mode"].as_str().is_some_and(has_variable).then(|| {
        let mut fetched = spec.clone();
        fetched.secrets_manager.mode = Some(SecretsManagerMode::Fetch);
        only_errors(judge(&fetched))
    });
    for error in findings.iter_mut().filter(|finding| finding.is_error()) {
        let ends_if_fetched = if_fetched.as_ref().is_some_and(|trial| ends_harmlessly(error, &errors, trial));
        if ends_if_fetched || may_end(error, &errors, &trials, &unfilled) {
            error.doubt("unless its variable is filled in");
        }
    }
}

/// Whether a variable stands for whole settings of kubelet, or for a value that the schema has had to drop.
pub fn hide_kubelet_settings(written: &Value) -> bool {
    let kubelet = &written["kubelet"];
    let flags = kubelet["flags"].as_array().into_iter().flatten().filter_map(Value::as_str);
    [kubelet, &kubelet["config"], &kubelet["flags"]].iter().any(|section| section.as_str().is_some_and(has_variable))
        || flags.flat_map(str::split_whitespace).any(|word| word.starts_with("${"))
        || has_variable(&kubelet["podCapacity"].to_string())
}

/// `errors` are those of the `unfilled` spec, and each trial holds the errors that one sample gives.
fn may_end(error: &Finding, errors: &[Finding], trials: &[Vec<Finding>], unfilled: &Value) -> bool {
    // The message states the size, so every sample changes it.
    if [&rules::USERDATA_SIZE, &rules::PAYLOAD_SIZE].contains(&error.rule) {
        return false;
    }
    let value = error.path.0.iter().fold(unfilled, |inner, segment| match segment {
        Segment::Key(key) => &inner[key],
        Segment::Index(index) => &inner[index],
    });
    if !has_variable(&format!("{}{value}", error.path)) {
        return trials.iter().any(|trial| ends_harmlessly(error, errors, trial));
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

/// Whether a trial ends the error and brings no new one, which might only be hiding it.
fn ends_harmlessly(error: &Finding, errors: &[Finding], trial: &[Finding]) -> bool {
    !holds(trial, error) && trial.iter().all(|left| holds(errors, left))
}

fn holds(findings: &[Finding], wanted: &Finding) -> bool {
    findings
        .iter()
        .any(|found| found.rule == wanted.rule && found.path == wanted.path && found.problem == wanted.problem)
}

fn is_only_variables(value: &Value) -> bool {
    value.as_str().is_some_and(|text| has_variable(text) && VARIABLE.replace_all(text, "").trim().is_empty())
}

/// A copy with `sample` in place of each variable, in keys too.
fn fill(value: &Value, sample: &str, is_free_form: bool) -> Value {
    match value {
        _ if is_free_form && is_only_variables(value) => serde_json::from_str(sample).unwrap_or_else(|_| sample.into()),
        Value::String(text) => VARIABLE.replace_all(text, sample).into(),
        Value::Array(items) => items.iter().map(|item| fill(item, sample, is_free_form)).collect(),
        Value::Object(fields) => {
            let filled = |(key, field): (&String, &Value)| {
                let is_free_form = is_free_form || (FREE_FORM.contains(&key.as_str()) && field.is_object());
                let is_left = LEFT_UNFILLED.contains(&key.as_str());
                let field = if is_left { field.clone() } else { fill(field, sample, is_free_form) };
                (VARIABLE.replace_all(key, sample).into_owned(), field)
            };
            Value::Object(fields.iter().map(filled).collect())
        }
        other => other.clone(),
    }
}
