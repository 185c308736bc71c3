//! What names an object or a field without patching it: replacements, vars and configurations.

use super::object::Object;
use super::rewrites::Rewrites;
use super::selector::{self, Side};
use super::tree::{Site, Tree};
use crate::migrate::follow::fields::{self, Reach};
use crate::migrate::follow::left::NotRewritten;
use crate::migrate::follow::pointer::text;
use crate::migrate::is_eks_config;

/// Follows a selector, and gives the objects that it matched. `item` is what to copy if they stay beside their successors.
fn retarget(site: &Site, item: &Site, tree: &Tree, objects: &[Object], rewrites: &mut Rewrites) -> Vec<usize> {
    let old = tree.value(site);
    let selected = selector::select(old, objects, Side::Old);
    if selected.is_empty() || !old.is_object() {
        return Vec::new();
    }
    rewrites.reached.insert(site.clone());
    let is_copy = selector::needs_copy(old, &selected, objects);
    let new = rewrites.values.get(site).cloned().or_else(|| selector::rewritten(old, objects, false, is_copy));
    match new.filter(|new| selector::is_right(new, &selected, objects, is_copy)) {
        Some(new) => {
            rewrites.agree(site, new, NotRewritten::Selector);
            rewrites.copied.extend(is_copy.then(|| item.clone()));
        }
        None => rewrites.leave(site, NotRewritten::Selector),
    }
    selected
}

/// Follows what a replacement or a var reads. It goes on reading an object that stays.
fn source(site: &Site, path: &Site, tree: &Tree, objects: &[Object], rewrites: &mut Rewrites) {
    let selected = selector::select(tree.value(site), objects, Side::Old);
    if selector::needs_copy(tree.value(site), &selected, objects) {
        rewrites.reached.insert(site.clone());
        return;
    }
    for index in retarget(site, site, tree, objects, rewrites) {
        follow_path(path, tree, &objects[index], rewrites);
    }
}

/// Only its selectors and paths are followed. Whether it still writes the right values shows in the real builds.
pub(crate) fn replacement(site: &Site, tree: &Tree, objects: &[Object], rewrites: &mut Rewrites) {
    source(&site.join("/source"), &site.join("/source/fieldPath"), tree, objects, rewrites);
    for (target, _) in tree.items(&site.join("/targets")) {
        for (site, _) in tree.items(&target.join("/reject")) {
            retarget(&site, &site, tree, objects, rewrites);
        }
        for index in retarget(&target.join("/select"), &target, tree, objects, rewrites) {
            for (path, _) in tree.items(&target.join("/fieldPaths")) {
                follow_path(&path, tree, &objects[index], rewrites);
            }
        }
    }
}

pub fn var(site: &Site, tree: &Tree, objects: &[Object], rewrites: &mut Rewrites) {
    let is_camel_case = tree.value(site)["fieldref"].get("fieldPath").is_some();
    let path = site.join(if is_camel_case { "/fieldref/fieldPath" } else { "/fieldref/fieldpath" });
    source(&site.join("/objref"), &path, tree, objects, rewrites);
}

fn follow_path(site: &Site, tree: &Tree, object: &Object, rewrites: &mut Rewrites) {
    let Some(path) = tree.value(site).as_str().filter(|_| object.is_migrated) else { return };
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
/// With `keeps_old`, an item of an old kind stays beside its rewritten copy.
pub(crate) fn configuration(site: &Site, keeps_old: bool, tree: &Tree, rewrites: &mut Rewrites) {
    let old = tree.value(site);
    if fields::new_kind(old).is_some() {
        let mut new = old.clone();
        fields::redirect(&mut new);
        rewrites.agree(site, new, NotRewritten::Selector);
        rewrites.copied.extend(keeps_old.then(|| site.clone()));
    }
    if let Some(path) = old["path"].as_str() {
        match new_path(path, "/", text(old, "/kind")) {
            Ok(new) => rewrites.agree(&site.join("/path"), new.into(), NotRewritten::Patch),
            Err(why) => rewrites.leave(&site.join("/path"), why),
        }
    }
    for key in old.as_object().into_iter().flat_map(|map| map.keys()) {
        for (inner, _) in tree.items(&site.join(&format!("/{key}"))) {
            configuration(&inner, keeps_old, tree, rewrites);
        }
    }
}
