//! Finds the errors that must not deny a write: those that a ClusterClass's patch, a drop-in file or another version of
//! Kubernetes may mend, and those that the object already had.

use nodeadm_api::spec::{File, Spec};
use nodeadm_checks::Finding;
use nodeadm_checks::rules::{self, Rule};
use nodeadm_node::kubelet::flags;
use nodeadm_node::kubelet::tables::{self, Table};
use nodeadm_node::{FieldPath, Segment, suggest};
use serde_json::{Value, json};

use super::{ClassPatches, errors, is_same_error};

/// These rules object to a name, which no value mends.
const WRONG_NAME: [&Rule; 3] = [&rules::KUBELET_CONFIG_UNKNOWN, &rules::KUBELET_GATE_UNKNOWN, &rules::NODEADM_GATE];

/// These rules report a setting that lacks another, which a class that is still to be applied may give.
const INCOMPLETE: [&Rule; 4] =
    [&rules::CLUSTER_OUTPOST, &rules::FILE_SOURCE, &rules::KUBELET_GATE_NEEDED, &rules::LOCAL_STORAGE];

const SIZE: [&Rule; 2] = [&rules::USERDATA_SIZE, &rules::PAYLOAD_SIZE];

/// What people write where a patch is to put the value, in lower case.
const STAND_INS: [&str; 10] =
    ["placeholder", "replace", "patch", "overrid", "overwrit", "changeme", "dummy", "todo", "tbd", "unset"];
const STAND_IN_BYTES: usize = 100;

const DROP_IN_FOLDERS: [&str; 2] = ["/nodeadm.d/", "/config.json.d/"];
const NODECONFIG_FIELDS: [&str; 5] = ["cluster", "containerd", "featureGates", "instance", "kubelet"];

/// Kubernetes lets nodes fall this many minor versions behind, so one upgrade spans no more, and neither does its revert.
const VERSION_SKEW: u32 = 3;

/// Doubts the errors that a ClusterClass's patch, or a drop-in file whose content is not known here, may mend.
pub(super) fn doubt_patchable_errors(findings: &mut [Finding], spec: &Spec, patches: Option<&ClassPatches>) {
    let written = json!(spec);
    let has_unread_drop_in =
        spec.files.iter().any(|file| is_drop_in(file) && (file.content_from.is_some() || file.template));
    for error in errors(findings) {
        if patches.is_some_and(|patches| patches.may_mend(error) || awaits_patch(error, &written)) {
            error.doubt("unless a ClusterClass patch changes it");
        } else if has_unread_drop_in && can_drop_in_mend(error) {
            error.doubt("unless a drop-in file changes it");
        }
    }
}

/// An update may keep the errors that the object had, so that they can be mended one at a time.
pub(super) fn doubt_kept_errors(findings: &mut [Finding], old_findings: &[Finding]) {
    let mut old = Vec::from_iter(old_findings.iter().filter(|finding| finding.is_error()));
    // Nothing else is checked in a spec that cannot be read, and the size is checked only when all else is sound.
    let hid_everything = old.iter().any(|error| [&rules::INPUT_LIMIT, &rules::SCHEMA].contains(&error.rule));
    let hid_size = !old.is_empty();
    for error in errors(findings) {
        let is_size = SIZE.contains(&error.rule);
        // An item keeps its problem when it moves in a list.
        let same = (old.iter().position(|earlier| earlier.rule == error.rule && earlier.problem == error.problem))
            .or_else(|| old.iter().position(|earlier| is_same_error(earlier, error)));
        let was_there = same.map(|index| old.swap_remove(index)).is_some();
        if was_there || hid_everything || (is_size && hid_size) {
            error.doubt("as before this change");
        }
    }
}

/// The minor versions that the same commit could give the node groups, nearest first. There are none if there is no
/// error, or if some error is in a field that means the same in every version.
pub(super) fn other_versions(findings: &[Finding], spec: &Spec, present: Option<u32>) -> Vec<u32> {
    let has_drop_in = spec.files.iter().any(is_drop_in);
    let may_differ = |error: &&Finding| {
        !SIZE.contains(&error.rule)
            && (is_under(error, &NODECONFIG_FIELDS) || (has_drop_in && is_under(error, &["files"])))
    };
    let errors = Vec::from_iter(findings.iter().filter(|finding| finding.is_error()));
    if errors.is_empty() || !errors.iter().all(may_differ) {
        return Vec::new();
    }
    let is_in_reach = |minor: &u32| present.is_none_or(|present| *minor != present && minor + VERSION_SKEW >= present);
    let mut minors = Vec::from_iter(tables::covered().filter(is_in_reach));
    minors.sort_by_key(|minor| minor.abs_diff(present.unwrap_or(u32::MAX)));
    minors
}

/// The flags of the latest kubelets are not all known, so there a strange flag only warns. A misspelt one is not new.
pub(super) fn is_misspelt_flag(finding: &Finding, spec: &Spec, minor: u32) -> bool {
    let Some(Segment::Index(item)) = finding.path.0.last() else { return false };
    if *finding.rule != rules::KUBELET_FLAG_UNKNOWN || finding.is_ignored {
        return false;
    }
    let words = flags::split(spec.kubelet.flags.get(*item..=*item).unwrap_or_default()).words;
    let mut names = words.iter().filter_map(|word| flags::name_and_value(&word.text));
    names.any(|(name, _)| !Table::Flags.has_row(&name) && suggest::nearest(&name, Table::Flags.names(minor)).is_some())
}

fn is_drop_in(file: &File) -> bool {
    DROP_IN_FOLDERS.iter().any(|folder| file.path.contains(folder))
}

fn is_under(finding: &Finding, fields: &[&str]) -> bool {
    fields.iter().any(|field| finding.path.0.starts_with(&FieldPath::of(field).0))
}

fn can_drop_in_mend(finding: &Finding) -> bool {
    finding.rule.level != rules::Level::Fatal
        && !WRONG_NAME.contains(&finding.rule)
        && is_under(finding, &NODECONFIG_FIELDS)
}

/// Whether the value is left out or is a stand-in, as if for a class that has not been applied yet.
fn awaits_patch(finding: &Finding, written: &Value) -> bool {
    if WRONG_NAME.contains(&finding.rule) || finding.path.0.is_empty() {
        return false;
    }
    let value = finding.path.0.iter().try_fold(written, |value, segment| match segment {
        // The rest of the path leads into containerd's TOML.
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
