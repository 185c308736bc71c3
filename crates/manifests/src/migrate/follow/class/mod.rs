//! Gives a ClusterClass its new workers, and inline patches that do to them what the old patches do to the old ones.

mod flags;
mod names;
mod operation;
mod source;
mod worker;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use self::flags::Flags;
use self::worker::Worker;
use super::fields::{self, TEMPLATE_SPEC};
use super::launch;
use super::left::NotRewritten;
use super::pointer::{at, items, set, text};
use crate::migrate::is_eks_config;
use crate::migrate::manifest::{Manifest, Note};
use crate::migrate::scope::Scope;

/// `flags_vary` holds the templates whose flags an overlay changes, with the names that it may set.
pub(crate) fn follow(manifests: &mut [Manifest], scope: &Scope, flags_vary: &BTreeMap<usize, BTreeSet<String>>) {
    for index in 0..manifests.len() {
        if manifests[index].kind() != "ClusterClass" || manifests[index].old["spec"] == manifests[index].new["spec"] {
            continue;
        }
        let workers = Worker::all(index, manifests, scope, flags_vary);
        let mut class = Class { workers, notes: Vec::new(), parents: Vec::new() };
        let manifest = &mut manifests[index];
        manifest.new = manifest.old.clone();
        for (pointer, _) in items(&manifest.old, "/spec/patches") {
            set(&mut manifest.new, &pointer, class.patch(&manifest.old, &pointer));
        }
        manifest.notes.append(&mut class.notes);
        for (list, twin) in class.workers.into_iter().filter_map(|worker| worker.twin) {
            if let Some(Value::Array(workers)) = manifest.new.pointer_mut(&list) {
                workers.push(twin);
            }
        }
        for (template, pointer, empty) in class.parents {
            if at(&manifests[template].new, &pointer).is_null() {
                set(&mut manifests[template].new, &pointer, empty);
            }
        }
    }
}

struct Class {
    workers: Vec<Worker>,
    notes: Vec<Note>,
    /// Cluster API makes no missing parent: each is a template, a pointer and an empty value.
    parents: Vec<(usize, String, Value)>,
}

impl Class {
    fn patch(&mut self, class: &Value, pointer: &str) -> Value {
        let mut patch = at(class, pointer).clone();
        if patch["external"].is_object() {
            self.leave(&format!("{pointer}/external"), NotRewritten::External);
        }
        let before: Vec<Flags> = self.workers.iter().map(|worker| worker.flags.clone()).collect();
        let given = items(class, &format!("{pointer}/definitions"));
        if !given.is_empty() {
            let definitions = given.iter().flat_map(|(pointer, _)| self.definitions(class, pointer)).collect();
            set(&mut patch, "/definitions", definitions);
        }
        let reaches_twin = given.iter().any(|(_, definition)| !self.moving(&definition["selector"]).is_empty());
        if reaches_twin && !text(&patch, "/enabledIf").is_empty() {
            for (worker, before) in self.workers.iter_mut().zip(&before) {
                worker.flags = worker.flags.or(before);
            }
            match names::in_template(text(&patch, "/enabledIf")) {
                Ok(condition) => set(&mut patch, "/enabledIf", condition.into()),
                Err(why) => self.leave(&format!("{pointer}/enabledIf"), why),
            }
        }
        patch
    }

    /// The indexes of the selected workers that get a twin.
    fn moving(&self, selector: &Value) -> Vec<usize> {
        let moves = |worker: &Worker| worker.twin.is_some() && worker.is_selected(selector);
        (0..self.workers.len()).filter(|index| moves(&self.workers[*index])).collect()
    }

    /// The old definition, followed by one for the twins unless it serves them too.
    fn definitions(&mut self, class: &Value, pointer: &str) -> Vec<Value> {
        let mut old = at(class, pointer).clone();
        let (selector, earlier_notes) = (old["selector"].clone(), self.notes.len());
        let selected = self.moving(&selector);
        let operations = if selected.is_empty() { Vec::new() } else { self.operations(class, pointer, &selected) };
        let serves_twins = fields::new_kind(&selector).is_none()
            && old["jsonPatches"].as_array() == Some(&operations)
            && self.notes.len() == earlier_notes;
        if selector.is_object() {
            set(&mut old, "/selector", worker::kept_selector(&selector, &self.workers, serves_twins));
        }
        // Cluster API takes no definition without operations.
        if serves_twins || operations.is_empty() {
            return vec![old];
        }
        vec![old, json!({"selector": worker::twins_selector(&selector, &self.workers), "jsonPatches": operations})]
    }

    fn operations(&mut self, class: &Value, definition: &str, selected: &[usize]) -> Vec<Value> {
        let kind = text(class, &format!("{definition}/selector/kind"));
        let leaving = selected.iter().filter(|index| self.workers[**index].leaves_al2()).count();
        let mut operations = Vec::new();
        for (pointer, old) in items(class, &format!("{definition}/jsonPatches")) {
            let rewritten = if is_eks_config(kind) {
                self.on_config(old, &pointer, selected)
            } else if leaving == 0 || !launch::is_decided_at(kind, text(old, "/path")) {
                Ok(Some(old.clone()))
            } else if leaving == selected.len() {
                operation::on_launch_settings(old, kind).map(Some)
            } else {
                Err(NotRewritten::Launch)
            };
            match rewritten.and_then(|operation| operation.map(names::in_operation).transpose()) {
                Ok(operation) => operations.extend(operation),
                Err(why) => {
                    self.leave(&pointer, why);
                    operations.push(old.clone());
                }
            }
        }
        operations
    }

    fn on_config(&mut self, old: &Value, pointer: &str, selected: &[usize]) -> Result<Option<Value>, NotRewritten> {
        let each = selected.iter().map(|index| self.workers[*index].flags.clone());
        let mut flags = each.reduce(|all, one| all.or(&one)).unwrap_or_default();
        let mut notes = Vec::new();
        let rewritten = operation::on_config(old, &mut flags, &mut notes);
        if matches!(
            fields::reach(text(old, "/path"), TEMPLATE_SPEC),
            fields::Reach::Changed { field: fields::ARGUMENTS, .. }
        ) {
            for index in selected {
                self.workers[*index].flags = if rewritten.is_ok() { flags.clone() } else { Flags::default() };
            }
        }
        let rewritten = rewritten?;
        if let Some((parent, empty)) = rewritten.as_ref().and_then(operation::needed_parent) {
            if selected.iter().any(|index| self.workers[*index].templates.is_empty()) {
                return Err(NotRewritten::NoTemplate);
            }
            let templates = selected.iter().flat_map(|index| &self.workers[*index].templates);
            self.parents.extend(templates.map(|template| (*template, parent.clone(), empty.clone())));
        }
        self.notes.extend(notes.into_iter().map(|note| Note { pointer: pointer.to_owned(), ..note }));
        Ok(rewritten)
    }

    fn leave(&mut self, pointer: &str, why: NotRewritten) {
        self.notes.push(Note::left(pointer, why.to_string()));
    }
}
