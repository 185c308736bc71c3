//! What names an object or a field without patching it: replacements, vars and configurations.

use serde_json::Value;

use super::object::{NAME, Object};
use super::rewrites::Rewrites;
use super::selector::{self, Side};
use super::tree::{Site, Tree};
use crate::migrate::follow::fields::{self, Reach};
use crate::migrate::follow::launch;
use crate::migrate::follow::left::NotRewritten;
use crate::migrate::follow::pointer::{is_within, text};
use crate::migrate::is_eks_config;

/// Follows a selector, and gives the objects that it matched.
pub(crate) fn retarget(
    site: &Site,
    old: &Value,
    objects: &[Object],
    may_be_pattern: bool,
    rewrites: &mut Rewrites,
) -> Vec<usize> {
    let selected = selector::select(old, objects, Side::Old);
    if selected.is_empty() || !old.is_object() {
        return Vec::new();
    }
    let new = rewrites.values.get(site).cloned().or_else(|| selector::rewritten(old, objects, may_be_pattern));
    match new.filter(|new| selector::select(new, objects, Side::New) == selected) {
        Some(new) => rewrites.agree(site, new, NotRewritten::Selector),
        None => rewrites.leave(site, NotRewritten::Selector),
    }
    selected
}

pub(crate) fn replacement(site: &Site, tree: &Tree, objects: &[Object], rewrites: &mut Rewrites) {
    let path = site.join("/source/fieldPath");
    let mut gives_new_name = false;
    for index in retarget(&site.join("/source"), &tree.value(site)["source"], objects, false, rewrites) {
        follow_path(&path, tree, &objects[index], rewrites);
        gives_new_name |= reads_new_name(tree.value(&path), &objects[index]);
    }
    let mut only_sets_references = true;
    for (target, _) in tree.items(&site.join("/targets")) {
        for (site, rejected) in tree.items(&target.join("/reject")) {
            retarget(&site, rejected, objects, false, rewrites);
        }
        let select = target.join("/select");
        let selected = retarget(&select, tree.value(&select), objects, false, rewrites);
        for (site, path) in tree.items(&target.join("/fieldPaths")) {
            let pointer = pointer_of(text(path, ""));
            let is_reference =
                ["/infrastructureRef/name", "/infrastructure/ref/name", "/infrastructure/templateRef/name"]
                    .iter()
                    .any(|end| pointer.ends_with(end));
            only_sets_references &= is_reference;
            for object in selected.iter().map(|index| &objects[*index]).filter(|object| object.is_migrated) {
                follow_path(&site, tree, object, rewrites);
                if launch::is_decided_at(object.kind(), &pointer) {
                    rewrites.leave(&site, NotRewritten::Launch);
                } else if object.kind() == "ClusterClass" && is_within(&pointer, "/spec/patches") {
                    rewrites.leave(&site, NotRewritten::ClassPatches);
                } else if (is_reference && !gives_new_name) || (object.is_renamed() && pointer == NAME) {
                    rewrites.leave(&site, NotRewritten::Name);
                }
            }
        }
    }
    if gives_new_name && !only_sets_references {
        rewrites.leave(site, NotRewritten::Name);
    }
}

pub fn var(site: &Site, tree: &Tree, objects: &[Object], rewrites: &mut Rewrites) {
    let is_camel_case = tree.value(site)["fieldref"].get("fieldPath").is_some();
    let path = site.join(if is_camel_case { "/fieldref/fieldPath" } else { "/fieldref/fieldpath" });
    for index in retarget(&site.join("/objref"), &tree.value(site)["objref"], objects, false, rewrites) {
        follow_path(&path, tree, &objects[index], rewrites);
        if reads_new_name(tree.value(&path), &objects[index]) {
            rewrites.leave(site, NotRewritten::Name);
        }
    }
}

fn reads_new_name(path: &Value, object: &Object) -> bool {
    object.is_renamed() && matches!(text(path, ""), "" | "metadata.name")
}

fn pointer_of(dotted: &str) -> String {
    format!("/{}", dotted.replace('.', "/"))
}

fn follow_path(site: &Site, tree: &Tree, object: &Object, rewrites: &mut Rewrites) {
    let Some(path) = tree.value(site).as_str() else { return };
    match new_path(path, ".", object.kind()) {
        Ok(new) => rewrites.agree(site, new.into(), NotRewritten::Patch),
        Err(why) => rewrites.leave(site, why),
    }
}

fn new_path(path: &str, separator: &str, kind: &str) -> Result<String, NotRewritten> {
    if !is_eks_config(kind) {
        return Ok(path.to_owned());
    }
    let spec = fields::spec_of(kind);
    // A var gives an index in brackets.
    let (plain, rest) = path.split_at(path.find('[').unwrap_or(path.len()));
    let pointer = format!("/{}", plain.trim_start_matches(separator).replace(separator, "/"));
    match fields::reach(&pointer, spec) {
        Reach::Same(new) if new == pointer => Ok(path.to_owned()),
        Reach::Same(new) => Ok(new[1..].replace('/', separator) + rest),
        Reach::Changed { field, .. } => Err(NotRewritten::Field(field.to_owned())),
        Reach::Whole => Err(NotRewritten::Field("the spec".to_owned())),
    }
}

/// A file of `configurations` holds lists of kinds and paths, and a name reference holds such a list itself.
pub(crate) fn configuration(site: &Site, tree: &Tree, rewrites: &mut Rewrites) {
    let old = tree.value(site);
    if fields::new_kind(old).is_some() {
        let mut new = old.clone();
        fields::redirect(&mut new);
        rewrites.agree(site, new, NotRewritten::Selector);
    }
    if let Some(path) = old["path"].as_str() {
        match new_path(path, "/", text(old, "/kind")) {
            Ok(new) => rewrites.agree(&site.join("/path"), new.into(), NotRewritten::Patch),
            Err(why) => rewrites.leave(&site.join("/path"), why),
        }
    }
    for key in old.as_object().into_iter().flat_map(|map| map.keys()) {
        for (inner, _) in tree.items(&site.join(&format!("/{key}"))) {
            configuration(&inner, tree, rewrites);
        }
    }
}
