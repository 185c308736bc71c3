//! Moves configs, templates and the references to them to the own group.

use std::collections::HashSet;

use nodeadm_api::views::group_of;
use nodeadm_api::{CONFIG_KIND, Group, TEMPLATE_KIND};
use serde_json::Value;

use super::manifest::{Manifest, Note};
use super::{eks_config, node_config};

pub fn all(manifests: &mut [Manifest]) {
    let present: HashSet<(String, String)> =
        manifests.iter().map(|manifest| (manifest.kind().to_owned(), manifest.name().to_owned())).collect();
    for manifest in manifests {
        if (manifest.group(), manifest.kind()) == ("node.eks.aws", "NodeConfig") {
            manifest.new = node_config::template(&manifest.old, &mut manifest.notes);
        } else if let Some(kind) = successor(manifest.group(), manifest.kind()) {
            if is_eks_config(manifest.kind()) {
                convert_spec(manifest, if kind == TEMPLATE_KIND { "/spec/template/spec" } else { "/spec" });
            }
            (manifest.new["apiVersion"], manifest.new["kind"]) = (Group::Own.api_version().into(), kind.into());
        } else {
            redirect_references(manifest, &present);
        }
    }
}

fn convert_spec(manifest: &mut Manifest, pointer: &str) {
    let Some(old) = manifest.old.pointer(pointer) else { return };
    let mut notes = Vec::new();
    let mut new = eks_config::convert(old.clone(), &mut notes);
    // The flags stand in the order in which the arguments were written.
    if let (Some(arguments), Some(Value::Array(flags))) =
        (old["kubeletExtraArgs"].as_object(), new.pointer_mut("/kubelet/flags"))
    {
        let offset =
            |name: &String| manifest.offset(&format!("{pointer}/kubeletExtraArgs/{}", eks_config::token(name)));
        let mut placed = Vec::from_iter(arguments.keys().map(offset).zip(flags.drain(..)));
        placed.sort_by_key(|(offset, _)| *offset);
        flags.extend(placed.into_iter().map(|(_, flag)| flag));
    }
    for name in old["kubeletExtraArgs"].as_object().into_iter().flat_map(|arguments| arguments.keys()) {
        let at = format!("/kubeletExtraArgs/{}", eks_config::token(name));
        let line =
            manifest.source.text.get(manifest.offset(&format!("{pointer}{at}"))..).and_then(|rest| rest.lines().next());
        if line.is_some_and(|line| line.contains("$imagepolicy")) {
            let text = format!("Flux would replace the whole flag, --{name}= too; remove its $imagepolicy marker");
            notes.push(Note::left(&at, text));
        }
    }
    manifest.notes.extend(notes.into_iter().map(|note| Note { pointer: format!("{pointer}{}", note.pointer), ..note }));
    if let Some(spec) = manifest.new.pointer_mut(pointer) {
        *spec = new;
    }
}

fn redirect_references(manifest: &mut Manifest, present: &HashSet<(String, String)>) {
    let mut moved = Vec::new();
    if let Some(spec) = manifest.new.get_mut("spec") {
        redirect(spec, &mut moved);
    }
    for (kind, name) in moved.iter().filter(|target| !target.1.is_empty() && !present.contains(target)) {
        manifest.leave("/spec", format!("{kind} {name} is not in these files; migrate it too before you apply this"));
    }
    if !moved.is_empty() && manifest.group() == nodeadm_api::views::CORE_GROUP {
        manifest.inform("", what_rolls(manifest));
    }
}

pub(crate) fn is_eks_config(kind: &str) -> bool {
    matches!(kind, "EKSConfig" | "EKSConfigTemplate")
}

pub(crate) fn successor(group: &str, kind: &str) -> Option<&'static str> {
    match kind {
        _ if group != Group::Shared.name() => None,
        "EKSConfig" | CONFIG_KIND => Some(CONFIG_KIND),
        "EKSConfigTemplate" | TEMPLATE_KIND => Some(TEMPLATE_KIND),
        _ => None,
    }
}

/// Points every reference at the own group, and collects the kind and name that each had.
fn redirect(value: &mut Value, moved: &mut Vec<(String, String)>) {
    let text = |key: &str| value[key].as_str().unwrap_or_default().to_owned();
    let (key, group) = if value.get("apiGroup").is_some() {
        ("apiGroup", text("apiGroup"))
    } else {
        ("apiVersion", group_of(&text("apiVersion")).to_owned())
    };
    if let Some(kind) = successor(&group, &text("kind")) {
        moved.push((text("kind"), text("name")));
        value[key] = if key == "apiGroup" { Group::Own.name().into() } else { Group::Own.api_version().into() };
        value["kind"] = kind.into();
        return;
    }
    match value {
        Value::Object(fields) => fields.values_mut().for_each(|field| redirect(field, moved)),
        Value::Array(items) => items.iter_mut().for_each(|item| redirect(item, moved)),
        _ => {}
    }
}

fn what_rolls(owner: &Manifest) -> &'static str {
    match owner.kind() {
        "MachinePool" if owner.text("/spec/template/spec/infrastructureRef/kind") == "AWSManagedMachinePool" => {
            "applying this replaces every node of the managed node group once"
        }
        "MachinePool" => "applying this rolls the pool once, through an instance refresh",
        "ClusterClass" => {
            "applying this rolls every MachineDeployment of the class once; an existing MachinePool cannot change its group, so add a new one"
        }
        "MachineDeployment" => "applying this rolls it once, replacing every node",
        _ => "its reference cannot change in place; create it anew",
    }
}
