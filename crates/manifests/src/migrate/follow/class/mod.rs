//! Rewrites the inline patches of a ClusterClass. Their selectors have moved with the other references.

mod flags;
mod operation;
mod source;

use std::collections::{HashMap, HashSet};

use nodeadm_api::TEMPLATE_KIND;
use serde_json::Value;

use self::flags::Flags;
use super::fields::{self, FLAGS, TEMPLATE_SPEC};
use super::launch;
use super::left::NotRewritten;
use super::pointer::{at, items, set, text};
use crate::migrate::is_eks_config;
use crate::migrate::manifest::{Manifest, Note};
use crate::topology::matches_name;

/// One of the class's kinds of node group.
struct Worker {
    name: String,
    /// The key of `matchResources` that names it.
    role: &'static str,
    bootstrap: Value,
    infrastructure: Value,
    /// The manifests of its bootstrap template.
    templates: Vec<usize>,
    flags: Flags,
}

impl Worker {
    fn is_named_by(&self, selector: &Value) -> bool {
        let patterns = items(selector, &format!("/matchResources/{}/names", self.role));
        patterns.iter().filter_map(|(_, pattern)| pattern.as_str()).any(|pattern| matches_name(pattern, &self.name))
    }

    fn leaves_al2(&self) -> bool {
        is_eks_config(text(&self.bootstrap, "/kind"))
    }
}

/// `flags_vary` holds the templates whose flags an overlay changes.
pub(crate) fn follow(manifests: &mut [Manifest], flags_vary: &HashSet<usize>) {
    let patches = super::overlay::patch_documents(manifests);
    let whole: Vec<usize> = (0..manifests.len()).filter(|index| !patches.contains(index)).collect();
    let mut templates: HashMap<String, Vec<usize>> = HashMap::new();
    for &index in whole.iter().filter(|index| manifests[**index].kind() == "EKSConfigTemplate") {
        templates.entry(manifests[index].name().to_owned()).or_default().push(index);
    }
    for index in whole {
        if manifests[index].kind() != "ClusterClass" || manifests[index].old["spec"] == manifests[index].new["spec"] {
            continue;
        }
        let workers = workers(&manifests[index], manifests, &templates, flags_vary);
        let mut class = Class { workers, notes: Vec::new(), parents: Vec::new() };
        let patches = class.patches(&manifests[index]);
        let manifest = &mut manifests[index];
        manifest.notes.append(&mut class.notes);
        if !patches.is_empty() {
            set(&mut manifest.new, "/spec/patches", patches.into());
        } else if let Some(Value::Object(spec)) = manifest.new.get_mut("spec") {
            spec.remove("patches");
        }
        for (template, pointer, empty) in class.parents {
            if at(&manifests[template].new, &pointer).is_null() {
                set(&mut manifests[template].new, &pointer, empty);
            }
        }
    }
}

fn workers(
    class: &Manifest,
    manifests: &[Manifest],
    templates: &HashMap<String, Vec<usize>>,
    flags_vary: &HashSet<usize>,
) -> Vec<Worker> {
    let mut workers = Vec::new();
    for (list, role) in [("machineDeployments", "machineDeploymentClass"), ("machinePools", "machinePoolClass")] {
        for (_, worker) in items(&class.old, &format!("/spec/workers/{list}")) {
            let [bootstrap, infrastructure] = ["bootstrap", "infrastructure"].map(|part| {
                let in_v1beta1 = &worker["template"][part]["ref"];
                if in_v1beta1.is_null() { &worker[part]["templateRef"] } else { in_v1beta1 }.clone()
            });
            let mut templates = templates.get(text(&bootstrap, "/name")).cloned().unwrap_or_default();
            templates.retain(|index| {
                let namespaces = [class, &manifests[*index]].map(|manifest| manifest.text("/metadata/namespace"));
                namespaces[0] == namespaces[1] || namespaces.contains(&"")
            });
            let flags = match templates[..] {
                [only] if !flags_vary.contains(&only) => {
                    Flags::of(at(&manifests[only].new, &format!("{TEMPLATE_SPEC}{FLAGS}")))
                }
                _ => Flags::default(),
            };
            let name = text(worker, "/class").to_owned();
            workers.push(Worker { name, role, bootstrap, infrastructure, templates, flags });
        }
    }
    workers
}

struct Class {
    workers: Vec<Worker>,
    notes: Vec<Note>,
    /// Cluster API makes no missing parent: each is a template, a pointer and an empty value.
    parents: Vec<(usize, String, Value)>,
}

impl Class {
    /// Cluster API takes no empty list, so a definition or patch that has nothing more to do goes.
    fn patches(&mut self, class: &Manifest) -> Vec<Value> {
        let mut patches = Vec::new();
        for (pointer, old) in items(&class.old, "/spec/patches") {
            let mut patch = at(&class.new, &pointer).clone();
            if old["external"].is_object() {
                self.leave(&format!("{pointer}/external"), NotRewritten::External);
            }
            let before: Vec<Flags> = self.workers.iter().map(|worker| worker.flags.clone()).collect();
            let (given, mut definitions) = (items(&class.old, &format!("{pointer}/definitions")), Vec::new());
            for (pointer, _) in &given {
                let mut definition = at(&class.new, pointer).clone();
                let operations = self.operations(&class.old, pointer);
                if !operations.is_empty() {
                    set(&mut definition, "/jsonPatches", operations.into());
                    definitions.push(definition);
                }
            }
            if !text(old, "/enabledIf").is_empty() {
                for (worker, before) in self.workers.iter_mut().zip(&before) {
                    worker.flags = worker.flags.or(before);
                }
            }
            if given.is_empty() {
                patches.push(patch);
            } else if !definitions.is_empty() {
                set(&mut patch, "/definitions", definitions.into());
                patches.push(patch);
            }
        }
        patches
    }

    fn operations(&mut self, class: &Value, definition: &str) -> Vec<Value> {
        let selector = at(class, &format!("{definition}/selector"));
        let kind = text(selector, "/kind");
        let is_of_type = |reference: &Value| ["kind", "apiVersion"].iter().all(|key| reference[key] == selector[key]);
        let named = (0..self.workers.len()).filter(|index| self.workers[*index].is_named_by(selector));
        let (selected, others): (Vec<usize>, Vec<usize>) = named.partition(|index| {
            is_of_type(&self.workers[*index].bootstrap) || is_of_type(&self.workers[*index].infrastructure)
        });
        // Kinds that were distinct are now one, so a selector may reach more groups than it did.
        let is_ours = |reference: &Value| fields::new_kind(reference).is_some() || reference["kind"] == TEMPLATE_KIND;
        if is_ours(selector) && others.iter().any(|index| is_ours(&self.workers[*index].bootstrap)) {
            self.leave(&format!("{definition}/selector"), NotRewritten::Selector);
        }
        let leaving = selected.iter().filter(|index| self.workers[**index].leaves_al2()).count();

        let mut operations = Vec::new();
        for (pointer, old) in items(class, &format!("{definition}/jsonPatches")) {
            let rewritten = if is_eks_config(kind) {
                self.on_config(old, &pointer, &selected)
            } else if leaving == 0 || !launch::is_decided_at(kind, text(old, "/path")) {
                Ok(Some(old.clone()))
            } else if leaving == selected.len() {
                operation::on_launch_settings(old, kind).map(Some)
            } else {
                Err(NotRewritten::Launch)
            };
            match rewritten {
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
