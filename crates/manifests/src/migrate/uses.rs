//! Who refers to each old config and machine template, and so whether it must stay beside its successor.

use std::collections::HashMap;

use serde_json::Value;

use super::eks_config::token;
use super::follow::launch::settings_of;
use super::follow::pointer::{at, text};
use super::manifest::Manifest;
use super::scope::{Scope, group_in};
use super::successor;

/// One reference, once the groups that move have been pointed at the own API group.
pub(crate) struct Use {
    pub user: usize,
    pub pointer: String,
    pub targets: Vec<usize>,
    /// Whether it has several targets, and no kustomization says that each of them is meant.
    pub is_ambiguous: bool,
    pub is_of_config: bool,
    /// Whether its group needs the migrated object.
    pub needs_new: bool,
    /// Whether the old object is still needed. A ClusterClass needs both.
    pub needs_old: bool,
}

pub(crate) struct Uses {
    pub all: Vec<Use>,
    by_target: HashMap<usize, Vec<usize>>,
}

impl Uses {
    pub fn new(manifests: &[Manifest], scope: &Scope) -> Uses {
        let mut uses = Uses { all: Vec::new(), by_target: HashMap::new() };
        for (user, manifest) in manifests.iter().enumerate() {
            let mut found = Vec::new();
            collect(&manifest.old["spec"], &manifest.new["spec"], "/spec", false, &mut found);
            for (pointer, is_of_config, needs_new) in found {
                let targets = scope.find(user, at(&manifest.old, &pointer));
                targets.iter().for_each(|target| uses.by_target.entry(*target).or_default().push(uses.all.len()));
                let needs_old = !needs_new || manifest.kind() == "ClusterClass";
                let is_ambiguous = targets.len() > 1 && !targets.iter().all(|it| scope.go_together(user, *it));
                uses.all.push(Use { user, pointer, targets, is_ambiguous, is_of_config, needs_new, needs_old });
            }
        }
        uses
    }

    pub fn of(&self, target: usize) -> impl Iterator<Item = &Use> {
        self.by_target.get(&target).into_iter().flatten().map(|index| &self.all[*index])
    }
}

/// Collects each reference's pointer, whether it names a config, and whether its group needs the migrated object.
fn collect(old: &Value, new: &Value, pointer: &str, leaves_al2: bool, found: &mut Vec<(String, bool, bool)>) {
    let kind = text(old, "/kind");
    if old["name"].is_string() && successor(group_in(old), kind).is_some() {
        return found.push((pointer.to_owned(), true, old != new));
    }
    if old["name"].is_string() && settings_of(kind).is_some() && !kind.ends_with("PoolTemplate") {
        return found.push((pointer.to_owned(), false, leaves_al2));
    }
    let leaves_al2 = old
        .get("bootstrap")
        .map_or(leaves_al2, |was| *was != new["bootstrap"] && was.to_string().contains("\"EKSConfig"));
    for (key, field) in old.as_object().into_iter().flatten() {
        collect(field, &new[key], &format!("{pointer}/{}", token(key)), leaves_al2, found);
    }
    for (index, item) in old.as_array().into_iter().flatten().enumerate() {
        collect(item, &new[index], &format!("{pointer}/{index}"), leaves_al2, found);
    }
}
