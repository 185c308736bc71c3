//! The fields that an object in the shared API group would lose to CAPA 2.11's schema.

use nodeadm_api::Group;
use nodeadm_api::spec::Spec;
use serde_json::{Value, json};

use crate::{Findings, rules};
use nodeadm_node::FieldPath;

declare_rules! {
    CAPA_PRUNES "capa-prunes" Warning {
        summary: "An object in the shared API group uses a field that CAPA 2.11's schema lacks.",
        reason: "CAPA 2.11 installs its own CRDs under the same names. The API server would then silently drop the \
            fields that they lack.",
        example: ["updatePolicy: Replace", "# NodeadmConfigTemplate", "apiVersion: bootstrap.cluster.x-k8s.io/v1beta2"],
        fix: "Move the object to this provider's own API group, with `kubectl nodeadm migrate`, before you upgrade \
            CAPA.",
    }
}

const SPEC: &[&str] =
    &["kubelet", "containerd", "featureGates", "preNodeadmCommands", "files", "users", "ntp", "diskSetup", "mounts"];
const FILE: &[&str] = &["path", "owner", "permissions", "encoding", "append", "content", "contentFrom"];

/// Adds one finding, which lists the fields that would be lost.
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
