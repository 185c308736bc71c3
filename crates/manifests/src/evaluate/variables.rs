//! A value that clusterctl or Flux has yet to fill in cannot be judged.

use std::collections::HashMap;

use nodeadm_checks::{Finding, rules};
use nodeadm_node::Segment;
use serde_json::Value;

use crate::input::has_variable;
use crate::schema::is_about_name;

/// A variable in one of these is the shell's.
const COMMAND_FIELDS: [&str; 3] = ["preNodeadmCommands", "postNodeadmCommands", "preBootstrapCommands"];

/// Makes each error a warning that filling in a variable could end. `written` is the spec as the file has it.
pub fn soften(findings: &mut [Finding], written: &Value) {
    let place = |finding: &Finding| (finding.rule.id, finding.path.to_string());
    let mut counts = HashMap::new();
    for finding in findings.iter() {
        *counts.entry(place(finding)).or_insert(0) += 1;
    }
    for finding in findings {
        if finding.is_error() && depends_on_variable(finding, counts[&place(finding)], written) {
            finding.doubt("unless its variable is filled in");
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

/// `count` is how many findings its rule has at its path.
fn depends_on_variable(finding: &Finding, count: usize, written: &Value) -> bool {
    let path = &finding.path.0;
    let is_command = matches!(path.first(), Some(Segment::Key(field)) if COMMAND_FIELDS.contains(&field.as_str()));
    if is_command || [&rules::USERDATA_SIZE, &rules::PAYLOAD_SIZE].contains(&finding.rule) {
        return false;
    }
    let value = path.iter().fold(written, |inner, segment| match segment {
        Segment::Key(key) => &inner[key],
        Segment::Index(index) => &inner[index],
    });
    if !is_about_name(finding.rule) {
        return has_variable(&finding.path.to_string()) || has_variable(&value.to_string());
    }
    // An unknown name stays unknown whatever its value turns out to be.
    if let Some(Segment::Key(key)) = path.last() {
        return has_variable(key);
    }
    let words = value.as_str().unwrap_or_default().split_whitespace();
    let name_has_variable = |setting: &str| has_variable(setting.split_once('=').map_or(setting, |(name, _)| name));
    let with_variable = if *finding.rule == rules::KUBELET_GATE_UNKNOWN {
        let gates = words.flat_map(|word| word.trim_start_matches("--feature-gates=").split(','));
        gates.filter(|gate| name_has_variable(gate)).count()
    } else {
        words.filter(|word| word.starts_with('-') && name_has_variable(word)).count()
    };
    // One item of `flags` can hold several names. If variables do not account for all its findings, one is really unknown.
    with_variable >= count
}
