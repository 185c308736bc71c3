//! Moves configs, templates and the references to them to the own group.

use nodeadm_api::{CONFIG_KIND, Group, TEMPLATE_KIND};
use serde_json::Value;

use super::follow::fields::spec_of;
use super::follow::pointer::{at, text};
use super::manifest::{Manifest, Note};
use super::scope::{Scope, group_in};
use super::uses::Uses;
use super::{eks_config, fetch, groups, meaning, node_config};

pub(crate) fn all(manifests: &mut [Manifest], scope: &Scope) {
    let mut owners = Vec::new();
    for (index, manifest) in manifests.iter_mut().enumerate().filter(|(_, manifest)| !manifest.is_bystander) {
        if is_node_config(manifest) {
            manifest.new = node_config::template(&manifest.old, &mut manifest.notes);
        } else if let Some(kind) = successor(manifest.group(), manifest.kind()) {
            if is_eks_config(manifest.kind()) {
                convert_spec(manifest, spec_of(kind));
            }
            (manifest.new["apiVersion"], manifest.new["kind"]) = (Group::Own.api_version().into(), kind.into());
        } else {
            redirect_references(manifest);
            let is_owner = manifest.group() == nodeadm_api::views::CORE_GROUP && manifest.kind() != "ClusterClass";
            owners.extend((is_owner && manifest.new != manifest.old).then_some(index));
        }
    }
    for index in owners {
        let reference = at(&manifests[index].old, "/spec/template/spec/infrastructureRef");
        let pools = Vec::from_iter(scope.find(index, reference).into_iter().map(|pool| &manifests[pool].old));
        let text = what_rolls(&manifests[index], &pools);
        manifests[index].inform("", text);
    }
}

pub(crate) fn is_node_config(manifest: &Manifest) -> bool {
    (manifest.group(), manifest.kind()) == ("node.eks.aws", "NodeConfig")
}

/// Keeps each old config that a group still uses, and makes no second successor of one that has one.
pub(crate) fn keep_used(manifests: &mut [Manifest], uses: &Uses, scope: &Scope) {
    let mut has_successor = vec![false; manifests.len()];
    for index in 0..manifests.len() {
        let config = &manifests[index];
        let Some(kind) = successor(config.group(), config.kind()) else { continue };
        let Some(existing) = scope.beside(index, &(true, kind.to_owned(), config.name().to_owned())) else {
            has_successor[index] = config.new != config.old;
            if has_successor[index] && uses.of(index).any(|user| user.needs_old) {
                manifests[index].is_kept_too = true;
                manifests[index].inform("", "it stays beside its successor, since a group still uses it");
            }
            continue;
        };
        has_successor[index] = true;
        let mut wanted = config.new.clone();
        if fetch::exposes_secret(&wanted) {
            fetch::choose(&mut wanted);
        }
        let differs = meaning::of_spec(&wanted) != meaning::of_spec(&manifests[existing].old);
        let config = &mut manifests[index];
        config.restore();
        if differs && !config.is_bystander && uses.of(index).any(|user| user.needs_new) {
            let text = format!("the groups that move now use the {kind} of this name that was there already");
            config.leave("", format!("{text}; it has other settings, so compare the two"));
        }
    }
    for used in uses.all.iter().filter(|used| used.is_of_config && used.needs_new) {
        if !used.targets.iter().any(|target| has_successor[*target]) {
            let user = &mut manifests[used.user];
            let [kind, name] = ["/kind", "/name"].map(|key| text(at(&user.old, &used.pointer), key));
            let text = format!("{kind} {name} is not in these files; migrate it too before you apply this");
            user.leave(&used.pointer, text);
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

/// A class's workers are redirected where they stand. Once its patches are followed, they become the old ones' twins.
fn redirect_references(manifest: &mut Manifest) {
    let is_class = manifest.kind() == "ClusterClass";
    for pointer in if is_class { groups::awaiting_twins(&manifest.old) } else { vec!["/spec".to_owned()] } {
        if let Some(part) = manifest.new.pointer_mut(&pointer) {
            redirect(part);
        }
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

/// Points every reference at the own group.
fn redirect(value: &mut Value) {
    if let Some(kind) = successor(group_in(value), text(value, "/kind")) {
        match value.get_mut("apiGroup") {
            Some(group) => *group = Group::Own.name().into(),
            None => value["apiVersion"] = Group::Own.api_version().into(),
        }
        value["kind"] = kind.into();
        return;
    }
    match value {
        Value::Object(fields) => fields.values_mut().for_each(redirect),
        Value::Array(items) => items.iter_mut().for_each(redirect),
        _ => {}
    }
}

/// `pools` are the objects in the files that the owner's `infrastructureRef` may mean.
fn what_rolls(owner: &Manifest, pools: &[&Value]) -> &'static str {
    let each_has =
        |pointer: &str, value: Value| !pools.is_empty() && pools.iter().all(|pool| *at(pool, pointer) == value);
    let is_managed = owner.text("/spec/template/spec/infrastructureRef/kind") == "AWSManagedMachinePool";
    let strategies = ["/spec/strategy/type", "/spec/rollout/strategy/type"].map(|pointer| owner.text(pointer));
    match owner.kind() {
        "MachinePool" if is_managed && each_has("/spec/awsLaunchTemplate", Value::Null) => {
            "its managed node group has no launch template and so takes no userdata; its nodes stay as they are"
        }
        "MachinePool" if is_managed && pools.is_empty() => {
            "if the managed node group has a launch template, applying this replaces every node of it once"
        }
        "MachinePool" if is_managed => "applying this replaces every node of the managed node group once",
        "MachinePool" if each_has("/spec/refreshPreferences/disable", true.into()) => {
            "its instance refresh is off, so its nodes stay as they are, and only new ones get the new userdata"
        }
        "MachinePool" => "applying this rolls the pool once, through an instance refresh",
        "MachineDeployment" if strategies.contains(&"OnDelete") => {
            "its strategy is OnDelete, so each node stays as it is until you delete its Machine"
        }
        "MachineDeployment" => "applying this rolls it once, replacing every node",
        _ => "its reference cannot change in place; create it anew",
    }
}
