//! The errors that another object may yet mend: a ClusterClass with its patches, or the source of a drop-in file.

use nodeadm_api::spec::Spec;
use serde_json::{Value, json};

use super::Users;
use nodeadm_checks::Finding;
use nodeadm_checks::rules::{self, Rule};
use nodeadm_node::{FieldPath, Segment};

/// No value mends a name that does not exist.
const WRONG_NAME: [&Rule; 3] = [&rules::KUBELET_CONFIG_UNKNOWN, &rules::KUBELET_GATE_UNKNOWN, &rules::NODEADM_GATE];

/// Setting another field can mend these.
const INCOMPLETE: [&Rule; 6] = [
    &rules::CLUSTER_OUTPOST,
    &rules::FILE_SOURCE,
    &rules::KUBELET_CONFLICT,
    &rules::KUBELET_GATE_NEEDED,
    &rules::KUBELET_LATE_FAILURE,
    &rules::LOCAL_STORAGE,
];

/// What people write where a patch is to put the value, in lower case.
const STAND_INS: [&str; 12] =
    ["placeholder", "replace", "patch", "overrid", "overwrit", "changeme", "dummy", "todo", "tbd", "unset", "{{", "${"];
const STAND_IN_BYTES: usize = 100;

const DROP_IN_FOLDERS: [&str; 2] = ["/nodeadm.d/", "/config.json.d/"];
const DROP_IN_FIELDS: [&str; 5] = ["cluster", "containerd", "featureGates", "instance", "kubelet"];

pub(super) fn soften(findings: &mut [Finding], spec: &Spec, users: &Users) {
    if !findings.iter().any(Finding::is_error) {
        return;
    }
    let written = json!(spec);
    let has_unread_drop_in = (spec.files.iter().filter(|file| file.content_from.is_some() || file.template))
        .any(|file| DROP_IN_FOLDERS.iter().any(|folder| file.path.contains(folder)));
    for finding in findings.iter_mut().filter(|finding| finding.is_error()) {
        if let Users::Classes(patches) = users
            && (patches.may_change(&finding.path) || awaits_patch(finding, &written))
        {
            finding.doubt("unless a ClusterClass patch changes it");
        } else if has_unread_drop_in && can_drop_in_mend(finding) {
            finding.doubt("unless a drop-in file changes it");
        }
    }
}

fn can_drop_in_mend(finding: &Finding) -> bool {
    finding.rule.level != rules::Level::Fatal
        && !WRONG_NAME.contains(&finding.rule)
        && DROP_IN_FIELDS.iter().any(|field| finding.path.0.starts_with(&FieldPath::of(field).0))
}

/// Whether something is left out or held open, for a class that may not have been applied yet.
fn awaits_patch(finding: &Finding, written: &Value) -> bool {
    if WRONG_NAME.contains(&finding.rule) || finding.path.0.is_empty() {
        return false;
    }
    let value = finding.path.0.iter().try_fold(written, |value, segment| match segment {
        // A place inside containerd's TOML.
        _ if value.is_string() => Some(value),
        Segment::Key(key) => value.get(key),
        Segment::Index(index) => value.get(index),
    });
    INCOMPLETE.contains(&finding.rule) || value.is_none_or(is_stand_in)
}

fn is_stand_in(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(_) => false,
        Value::Number(number) => number.as_i64() == Some(0),
        Value::String(text) if text.len() > STAND_IN_BYTES => false,
        Value::String(text) => text.is_empty() || STAND_INS.iter().any(|word| text.to_lowercase().contains(word)),
        Value::Array(items) => items.is_empty() || items.iter().any(is_stand_in),
        Value::Object(fields) => fields.is_empty() || fields.values().any(is_stand_in),
    }
}
