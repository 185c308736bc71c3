//! Matches kustomize's selectors, and points them at the migrated objects.

use regex::Regex;
use serde_json::Value;

use super::object::Object;
use crate::migrate::follow::fields;
use crate::migrate::follow::pointer::{set, text};

/// The order is that of `Object::names`.
#[derive(Clone, Copy)]
pub enum Side {
    Old,
    New,
}

enum Pattern<'a> {
    Any,
    Word(&'a str),
    Expression(Option<Regex>),
}

impl Pattern<'_> {
    fn new(given: &str) -> Pattern<'_> {
        match given {
            "" => Pattern::Any,
            _ if is_word(given) => Pattern::Word(given),
            _ => Pattern::Expression(Regex::new(&format!("^(?:{given})$")).ok()),
        }
    }

    fn matches(&self, text: &str) -> bool {
        match self {
            Pattern::Any => true,
            Pattern::Word(word) => *word == text,
            Pattern::Expression(regex) => regex.as_ref().is_some_and(|regex| regex.is_match(text)),
        }
    }
}

/// A variable of Flux or clusterctl is a word too.
fn is_word(given: &str) -> bool {
    !given.contains(['*', '+', '?', '|', '(', '[', '\\', '^']) && !given.ends_with('$')
}

/// The indexes of the objects that it matches.
pub(crate) fn select(selector: &Value, objects: &[Object], side: Side) -> Vec<usize> {
    let [group, version, api_version, kind, name, namespace] =
        ["/group", "/version", "/apiVersion", "/kind", "/name", "/namespace"]
            .map(|key| Pattern::new(text(selector, key)));
    let is_selected = |object: &Object| {
        let value = [&object.old, &object.new][side as usize];
        let (own_group, own_version) = text(value, "/apiVersion").split_once('/').unwrap_or_default();
        kind.matches(text(value, "/kind"))
            && group.matches(own_group)
            && version.matches(own_version)
            && api_version.matches(text(value, "/apiVersion"))
            && object.names.iter().any(|names| name.matches(&names[side as usize]))
            && object.namespaces.iter().any(|own| namespace.matches(own))
            && has_labels(text(selector, "/labelSelector"), &object.old["metadata"]["labels"])
            && has_labels(text(selector, "/annotationSelector"), &object.old["metadata"]["annotations"])
    };
    (0..objects.len()).filter(|index| is_selected(&objects[*index])).collect()
}

fn has_labels(selector: &str, labels: &Value) -> bool {
    let mut is_in_set = false;
    let requirements = selector.split(|character| {
        is_in_set = character == '(' || (is_in_set && character != ')');
        character == ',' && !is_in_set
    });
    requirements.map(str::trim).filter(|requirement| !requirement.is_empty()).all(|requirement| {
        let is_negated = requirement.contains('!') || requirement.contains(" notin");
        let mut words = requirement.split(['!', '=', ' ', '(', ')', ',']).filter(|word| !word.is_empty());
        let value = labels[words.next().unwrap_or_default()].as_str();
        let mut allowed = words.skip(requirement.contains('(').into());
        let has_values = requirement.contains(['=', '(']);
        is_negated != value.is_some_and(|value| !has_values || value.is_empty() || allowed.any(|one| one == value))
    })
}

/// Whether some of these objects stay, and the selector goes on matching only those. Their successors then need a copy.
pub(crate) fn needs_copy(selector: &Value, selected: &[usize], objects: &[Object]) -> bool {
    selected.iter().any(|index| objects[*index].is_kept_too) && select(selector, objects, Side::New).is_empty()
}

/// Whether `new` matches the successors of the selected objects, and the ones that stay unless it is for a copy.
pub(crate) fn is_right(new: &Value, selected: &[usize], objects: &[Object], is_copy: bool) -> bool {
    let (of_old, mut kept) = (select(new, objects, Side::Old), selected.iter().filter(|it| objects[**it].is_kept_too));
    select(new, objects, Side::New) == selected && kept.all(|index| of_old.contains(index) != is_copy)
}

/// A selector that may match the same objects once they are migrated. `None` if that takes a pattern, and none may be.
pub(crate) fn rewritten(selector: &Value, objects: &[Object], may_be_pattern: bool, is_copy: bool) -> Option<Value> {
    let selected: Vec<&Object> =
        select(selector, objects, Side::Old).into_iter().map(|index| &objects[index]).collect();
    let mut new = selector.clone();
    if selected.iter().any(|object| object.old["apiVersion"] != object.new["apiVersion"]) {
        fields::redirect(&mut new);
        let kind = text(&new, "/kind").replace("EKSConfig", nodeadm_api::CONFIG_KIND);
        if !kind.is_empty() {
            set(&mut new, "/kind", kind.into());
        }
    }
    let given = text(selector, "/name");
    let pattern = Pattern::new(given);
    let mut names = selected.iter().flat_map(|object| &object.names);
    let Some([old_name, new_name]) = names.find(|[old, new]| pattern.matches(old) && !pattern.matches(new)) else {
        return Some(new);
    };
    let name =
        if is_word(given) && selected.iter().all(|object| object.is_renamed() && (is_copy || !object.is_kept_too)) {
            new_name.clone()
        } else if !may_be_pattern {
            return None;
        } else if is_word(given) {
            format!("{old_name}|{new_name}")
        } else {
            format!("({})({})?", given.trim_end_matches('$'), new_name.strip_prefix(old_name.as_str())?)
        };
    set(&mut new, "/name", name.into());
    Some(new)
}
