//! The fields that an object in the shared API group would lose to CAPA 2.11's schema.

use nodeadm_api::Group;
use nodeadm_api::spec::Spec;
use serde_json::{Value, json};

use crate::{Findings, rules};
use nodeadm_node::FieldPath;

const SPEC: &[&str] =
    &["kubelet", "containerd", "featureGates", "preNodeadmCommands", "files", "users", "ntp", "diskSetup", "mounts"];
const FILE: &[&str] = &["path", "owner", "permissions", "encoding", "append", "content", "contentFrom"];

/// Adds one finding that lists them all.
pub fn check(group: Group, spec: &Spec, findings: &mut Findings) {
    if group != Group::Shared {
        return;
    }
    let written = json!(spec);
    let mut lost: Vec<FieldPath> = Vec::new();
    let mut look = |object: &Value, path: FieldPath, kept: &[&str]| {
        let fields = object.as_object().into_iter().flat_map(|object| object.keys());
        lost.extend(fields.filter(|field| !kept.contains(&field.as_str())).map(|field| path.key(field)));
    };
    look(&written, FieldPath::default(), SPEC);
    look(&written["kubelet"], FieldPath::of("kubelet"), &["config", "flags"]);
    look(&written["containerd"], FieldPath::of("containerd"), &["config", "baseRuntimeSpec"]);
    for (index, file) in written["files"].as_array().into_iter().flatten().enumerate() {
        let path = FieldPath::of("files").index(index);
        look(&file["contentFrom"], path.key("contentFrom"), &["secret"]);
        look(file, path, FILE);
    }
    if let Some(first) = lost.first() {
        let names: Vec<String> = lost.iter().take(12).map(ToString::to_string).collect();
        findings.add(
            &rules::CAPA_PRUNES,
            first,
            format!("installing CAPA 2.11 or later would silently prune {} from this API group", names.join(", ")),
            format!("move to {} before you upgrade CAPA", Group::Own.api_version()),
        );
    }
}
