//! Where the fields of an EKSConfig, and the old kinds, have gone.

use nodeadm_api::views::group_of;
use nodeadm_api::{Group, TEMPLATE_KIND};
use nodeadm_node::kubelet::flags::name_and_value;
use serde_json::{Value, json};

use super::pointer::{at, is_within, text};
use crate::migrate::{eks_config, successor};

pub(crate) const TEMPLATE_SPEC: &str = "/spec/template/spec";
pub(crate) const ARGUMENTS: &str = "kubeletExtraArgs";
pub const FLAGS: &str = "/kubelet/flags";

/// The fields whose values change their form, and where each ends up.
pub(crate) const RESHAPED: [(&str, &str); 5] = [
    (ARGUMENTS, FLAGS),
    ("dnsClusterIP", "/kubelet/config/clusterDNS"),
    ("useMaxPods", "/kubelet/config/maxPods"),
    ("serviceIPV6Cidr", "/cluster/cidr"),
    ("dockerConfigJson", "/containerd/registries"),
];

/// The new name of a field whose value stays as it is.
pub(crate) fn carried_over(field: &str) -> Option<&str> {
    match field {
        "files" | "users" | "ntp" | "diskSetup" | "mounts" => Some(field),
        "preBootstrapCommands" => Some("preNodeadmCommands"),
        "postBootstrapCommands" => Some("postNodeadmCommands"),
        _ => None,
    }
}

/// What a pointer into an EKSConfig or its template leads to.
pub enum Reach<'a> {
    /// Something that is the same at this new pointer.
    Same(String),
    /// The whole spec, or more.
    Whole,
    /// A field that changes its form or is dropped, and the key within it.
    Changed { field: &'a str, key: Option<&'a str> },
}

pub(crate) fn reach<'a>(pointer: &'a str, spec: &str) -> Reach<'a> {
    if is_within(spec, pointer) {
        return Reach::Whole;
    }
    let Some(inner) = pointer.strip_prefix(spec).and_then(|rest| rest.strip_prefix('/')) else {
        return Reach::Same(pointer.to_owned());
    };
    let (field, key) = inner.split_once('/').map_or((inner, None), |(field, key)| (field, Some(key)));
    match carried_over(field) {
        Some(new) => Reach::Same(format!("{spec}/{new}{}", &inner[field.len()..])),
        None => Reach::Changed { field, key },
    }
}

pub(crate) fn spec_of(kind: &str) -> &'static str {
    if kind.ends_with("Template") { TEMPLATE_SPEC } else { "/spec" }
}

pub(crate) fn converted(spec: &Value) -> Value {
    eks_config::convert(spec.clone(), &mut Vec::new())
}

/// One entry of kubeletExtraArgs as a flag.
pub(crate) fn flag(name: &str, value: &Value) -> String {
    text(&converted(&json!({ARGUMENTS: {name: value}})), "/kubelet/flags/0").to_owned()
}

pub(crate) fn flag_name(flag: &str) -> String {
    name_and_value(flag).map(|(name, _)| name).unwrap_or_default()
}

/// The kind that takes the place of the one that a reference or selector names. No group means any.
pub(crate) fn new_kind(reference: &Value) -> Option<&'static str> {
    let given = [text(reference, "/apiGroup"), text(reference, "/group"), group_of(text(reference, "/apiVersion"))];
    let group = given.into_iter().find(|group| !group.is_empty()).unwrap_or(Group::Shared.name());
    successor(group, text(reference, "/kind"))
}

/// Points a reference or selector at the own group, if it names an old kind.
pub(crate) fn redirect(reference: &mut Value) {
    let Some(kind) = new_kind(reference) else { return };
    let api_version = Group::Own.api_version();
    let version = api_version.rsplit('/').next().unwrap_or_default();
    let group = Group::Own.name();
    for (key, new) in
        [("kind", kind), ("apiGroup", group), ("group", group), ("apiVersion", &api_version), ("version", version)]
    {
        if !at(reference, &format!("/{key}")).is_null() {
            reference[key] = new.into();
        }
    }
}

/// Whether some text, such as a patch that is not followed, may be about an old kind.
pub(crate) fn mentions_old_kind(text: &str) -> bool {
    let shared = text.replace(Group::Own.name(), "").contains(Group::Shared.name());
    text.contains("EKSConfig") || (shared && text.contains(TEMPLATE_KIND.trim_end_matches("Template")))
}
