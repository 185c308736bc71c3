//! Labels whose values the node reads from its instance metadata.

use std::collections::BTreeMap;

use nodeadm_api::spec::Kubelet;

use crate::kubelet::names::{KEY_SYNTAX, is_key};
use crate::quoted;
use crate::{FaultKind, Faults, FieldPath, suggest};

/// The allowed paths below `meta-data/`. Anyone who can list Nodes reads a label, so none may hold a credential.
const PATHS: [&str; 11] = [
    "ami-id",
    "ami-launch-index",
    "instance-id",
    "instance-life-cycle",
    "instance-type",
    "placement/availability-zone",
    "placement/availability-zone-id",
    "placement/group-name",
    "placement/host-id",
    "placement/partition-number",
    "placement/region",
];

pub(super) fn resolve<'a>(kubelet: &'a Kubelet, faults: &mut Faults) -> &'a BTreeMap<String, String> {
    for (key, source) in &kubelet.labels_from_metadata {
        let path = FieldPath::of("kubelet.labelsFromMetadata").key(key);
        if !is_key(key) {
            let problem = "this is not a label's key, so kubelet would not start";
            faults.add(FaultKind::LabelField, &path, problem, format!("use {KEY_SYNTAX}"));
        } else if !PATHS.contains(&source.as_str()) {
            let problem = format!("{} is not among the paths that a label may be read from", quoted(source));
            let fix = suggest::fix(source, PATHS, &format!("use one of {}", PATHS.join(", ")));
            faults.add(FaultKind::LabelMetadata, &path, problem, fix);
        }
    }
    &kubelet.labels_from_metadata
}
