//! Finds where what is built now differs from the migration of what was built before.

use std::collections::HashMap;

use nodeadm_api::Group;
use serde_json::Value;

use crate::migrate::follow::fields::spec_of;
use crate::migrate::follow::launch::MACHINE_TEMPLATE;
use crate::migrate::follow::pointer::{at, items, set, text};
use crate::migrate::manifest::Manifest;
use crate::migrate::meaning;
use crate::migrate::scope::{Scope, group_in};

/// Each root, with a sentence that names a field and never a value. An object that is only in `built` does no harm.
pub(super) fn differences(migrated: &[Manifest], built: &[Manifest]) -> Vec<(String, String)> {
    let successors = |manifest: &Manifest| {
        let kept = manifest.is_kept_too.then(|| manifest.old.clone());
        let like = |value| Manifest::new(manifest.path.clone(), manifest.source.clone(), Default::default(), value);
        Vec::from_iter(kept.into_iter().chain([manifest.new.clone()]).map(like))
    };
    let wanted = Vec::from_iter(migrated.iter().flat_map(successors));
    let id = |it: &Manifest| [&it.source.name, it.group(), it.kind(), it.namespace(), it.name()].map(str::to_owned);
    let mut by_id: HashMap<_, Vec<usize>> = HashMap::new();
    built.iter().enumerate().for_each(|(index, manifest)| by_id.entry(id(manifest)).or_default().push(index));
    let scopes = [&wanted[..], built].map(Scope::new);

    let mut found = Vec::new();
    for (index, manifest) in wanted.iter().enumerate().filter(|(_, it)| it.kind() != MACHINE_TEMPLATE) {
        let ours = comparable(index, &wanted, &scopes[0]);
        let theirs = by_id.get(&id(manifest)).into_iter().flatten().map(|index| comparable(*index, built, &scopes[1]));
        let fields = theirs.map(|theirs| first_difference(&ours, &theirs)).min();
        let title = format!("{} {}", manifest.kind(), manifest.name());
        let text = match fields {
            Some(None) => continue,
            Some(Some(field)) => {
                format!("{title} is now built with another {} than it should be", field.trim_start_matches('.'))
            }
            None => format!("{title} should now be built, and is not"),
        };
        let advice = "look for a patch, transformer or chart that still has the old kind, name or field";
        found.push((manifest.source.name.clone(), format!("{text}; {advice}")));
    }
    found
}

/// The object without what depends on the other roots that share its files.
fn comparable(index: usize, all: &[Manifest], scope: &Scope) -> Value {
    let (manifest, mut object) = (&all[index], all[index].old.clone());
    if manifest.group() == Group::Own.name() {
        // A base gets Fetch mode if any overlay needs it.
        set(&mut object, &format!("{}/secretsManager/mode", spec_of(manifest.kind())), Value::Null);
    }
    // A class sets flags in another way if an overlay changes them.
    for (patch, _) in items(&manifest.old, "/spec/patches") {
        for (pointer, definition) in items(&manifest.old, &format!("{patch}/definitions")) {
            if group_in(at(definition, "/selector")) == Group::Own.name() {
                set(&mut object, &format!("{pointer}/jsonPatches"), Value::Null);
            }
        }
    }
    let mut spec = meaning::of_spec(&object);
    inline_machine_templates(&mut spec, &|reference| scope.find(index, reference).first().map(|it| &all[*it].old));
    set(&mut object, "/spec", spec);
    object
}

/// A machine template counts by its spec, since its new name depends on when a kustomization adds its suffix.
fn inline_machine_templates<'a>(value: &mut Value, find: &impl Fn(&Value) -> Option<&'a Value>) {
    if text(value, "/kind") == MACHINE_TEMPLATE && value["name"].is_string() {
        // One that is not built keeps no name either, for the same reason.
        *value = find(value).map_or(Value::Null, |template| at(template, "/spec/template/spec").clone());
    } else if let Value::Object(fields) = value {
        fields.values_mut().for_each(|field| inline_machine_templates(field, find));
    } else if let Value::Array(list) = value {
        list.iter_mut().for_each(|item| inline_machine_templates(item, find));
    }
}

/// The path of the first field that differs, with a dot before each step.
fn first_difference(one: &Value, other: &Value) -> Option<String> {
    match (one, other) {
        _ if one == other => None,
        (Value::Object(ours), Value::Object(theirs)) => {
            let mut keys = ours.keys().chain(theirs.keys());
            keys.find_map(|key| Some(format!(".{key}{}", first_difference(&one[key], &other[key])?)))
        }
        (Value::Array(ours), Value::Array(theirs))
            if ours.len() == theirs.len() && ours.iter().all(Value::is_object) =>
        {
            let mut pairs = ours.iter().zip(theirs).enumerate();
            pairs.find_map(|(index, (one, other))| Some(format!("[{index}]{}", first_difference(one, other)?)))
        }
        _ => Some(String::new()),
    }
}
