//! A class's kinds of node group, and the selectors that pick them and their twins.

use std::collections::{BTreeMap, BTreeSet};

use nodeadm_api::{Group, TEMPLATE_KIND};
use serde_json::{Value, json};

use super::flags::Flags;
use crate::migrate::follow::fields::{self, FLAGS, TEMPLATE_SPEC};
use crate::migrate::follow::pointer::{at, items, set, text};
use crate::migrate::manifest::Manifest;
use crate::migrate::scope::Scope;
use crate::migrate::{groups, is_eks_config};
use crate::topology::matches_name;

/// The keys of `matchResources`, in the order of [`groups::LISTS`].
const ROLES: [&str; 2] = ["machineDeploymentClass", "machinePoolClass"];

pub struct Worker {
    name: String,
    role: &'static str,
    bootstrap: Value,
    infrastructure: Value,
    /// The pointer of its list, and the worker that is added there.
    pub twin: Option<(String, Value)>,
    /// The manifests of its twin's bootstrap template.
    pub templates: Vec<usize>,
    pub flags: Flags,
}

impl Worker {
    pub fn all(
        index: usize,
        manifests: &[Manifest],
        scope: &Scope,
        flags_vary: &BTreeMap<usize, BTreeSet<String>>,
    ) -> Vec<Worker> {
        let (class, mut workers) = (&manifests[index], Vec::new());
        for (list, role) in groups::LISTS.map(groups::in_class).into_iter().zip(ROLES) {
            for (pointer, old) in items(&class.old, &list) {
                let name = text(old, "/class").to_owned();
                let [bootstrap, infrastructure] =
                    ["bootstrap", "infrastructure"].map(|part| groups::reference(old, part).clone());
                let mut templates = scope.find(index, &bootstrap);
                templates.retain(|template| manifests[*template].old != manifests[*template].new);
                let flags = match templates[..] {
                    [only] => {
                        let written = Flags::of(at(&manifests[only].new, &format!("{TEMPLATE_SPEC}{FLAGS}")));
                        flags_vary.get(&only).map(|names| written.or(&Flags::among(names))).unwrap_or(written)
                    }
                    _ => Flags::default(),
                };
                let twin = Some(at(&class.new, &pointer).clone()).filter(|new| new != old).map(|mut twin| {
                    set(&mut twin, "/class", groups::twin_name(&name).into());
                    (list.clone(), twin)
                });
                workers.push(Worker { name, role, bootstrap, infrastructure, twin, templates, flags });
            }
        }
        workers
    }

    pub fn leaves_al2(&self) -> bool {
        is_eks_config(text(&self.bootstrap, "/kind"))
    }

    pub fn is_selected(&self, selector: &Value) -> bool {
        self.is_picked(selector, &self.name, &self.bootstrap)
    }

    fn is_twin_selected(&self, selector: &Value) -> bool {
        let bootstrap = json!({"apiVersion": Group::Own.api_version(), "kind": TEMPLATE_KIND});
        self.twin.is_some() && self.is_picked(selector, &groups::twin_name(&self.name), &bootstrap)
    }

    fn is_picked(&self, selector: &Value, name: &str, bootstrap: &Value) -> bool {
        let is_of_type = |reference: &Value| ["kind", "apiVersion"].iter().all(|key| reference[key] == selector[key]);
        let patterns = items(selector, &names_of(self.role));
        (is_of_type(bootstrap) || is_of_type(&self.infrastructure))
            && patterns.iter().any(|(_, pattern)| matches_name(text(pattern, ""), name))
    }
}

fn names_of(role: &str) -> String {
    format!("/matchResources/{role}/names")
}

/// A selector of the same workers as before, and either of their twins too or of no twin.
pub fn kept_selector(old: &Value, workers: &[Worker], with_twins: bool) -> Value {
    let mut new = old.clone();
    for role in ROLES {
        let of_role = || workers.iter().filter(move |worker| worker.role == role);
        let is_wanted = |worker: &Worker| with_twins && worker.twin.is_some() && worker.is_selected(old);
        if of_role().any(|worker| worker.is_twin_selected(old) && !is_wanted(worker)) {
            let names = of_role().filter(|worker| worker.is_selected(old)).map(|worker| worker.name.as_str());
            set(&mut new, &names_of(role), names.collect());
        }
        let missing = Vec::from_iter(of_role().filter(|worker| is_wanted(worker) && !worker.is_twin_selected(&new)));
        if let Some(Value::Array(names)) = new.pointer_mut(&names_of(role)) {
            names.extend(missing.iter().map(|worker| Value::from(groups::twin_name(&worker.name))));
        }
    }
    new
}

/// A selector of the twins of what `old` selects, and of nothing else. It keeps the patterns where they do that.
pub fn twins_selector(old: &Value, workers: &[Worker]) -> Value {
    let mut patterns = old.clone();
    fields::redirect(&mut patterns);
    let mut new = patterns.clone();
    set(&mut new, "/matchResources", json!({}));
    for role in ROLES {
        let of_role = || workers.iter().filter(move |worker| worker.role == role);
        let is_wanted = |worker: &Worker| worker.twin.is_some() && worker.is_selected(old);
        let names: Vec<_> = of_role().filter(|it| is_wanted(it)).map(|it| groups::twin_name(&it.name)).collect();
        let given = at(old, &names_of(role));
        let is_exact = *given == json!(["*"])
            && of_role().all(|it| !it.is_selected(&patterns) && it.is_twin_selected(&patterns) == is_wanted(it));
        if !names.is_empty() {
            set(&mut new, &names_of(role), if is_exact { given.clone() } else { names.into() });
        }
    }
    new
}
