//! Finds references to a config that does not exist, where the files suggest that the reference is mistyped.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use nodeadm_api::views::{CORE_GROUP, ObjectRef};
use nodeadm_api::{CONFIG_KIND, Group, TEMPLATE_KIND};
use nodeadm_checks::{Finding, rules};
use nodeadm_node::FieldPath;
use nodeadm_node::suggest::nearest;

use crate::diagnostic::Diagnostic;
use crate::input::has_variable;
use crate::inventory::{Inventory, Object};
use crate::live;
use crate::node_group::api_group_of;

/// A search compares one name with every config's. If more configs than this are absent, they are kept elsewhere.
const MOST_SEARCHES: usize = 200;

struct Reference<'a> {
    holder: &'a Rc<Object>,
    path: FieldPath,
    given: ObjectRef,
    /// The kind of ours that belongs there.
    kind: &'static str,
}

/// The field to correct, what is wrong, and the fix.
type Typo = (&'static str, String, String);

pub fn find(inventory: &Inventory) -> Result<Vec<Diagnostic>, live::Error> {
    let references: Vec<Reference> = inventory.from_files.iter().flat_map(references_in).collect();
    let mut configs = Configs {
        used: references.iter().map(|reference| (&*reference.holder.namespace, &*reference.given.name)).collect(),
        ..Default::default()
    };
    for config in inventory.from_files.iter().filter(|object| api_group_of(object).is_some()) {
        configs.by_namespace.entry(&config.namespace).or_default().insert(config.name(), config);
        if !configs.used.contains(&(&config.namespace, config.name())) {
            configs.unused.insert(config.name(), config);
        }
    }
    let mut diagnostics = Vec::new();
    for reference in &references {
        let Reference { holder, given, .. } = reference;
        let is_unfilled = [given.group(), &given.kind, &given.name].into_iter().any(has_variable);
        if is_unfilled || holder.origin.doubt.is_some() {
            continue;
        }
        let is_ours = given.nodeadm_group(reference.kind).is_some();
        let is_other_provider = !is_ours && nearest(&given.kind, [CONFIG_KIND, TEMPLATE_KIND]).is_none();
        // Another provider's kind, such as KubeadmConfig, can be only a few letters from ours.
        let is_other_provider =
            (is_other_provider || given.kind.starts_with("Kubeadm")) && given.group() != Group::Own.name();
        if is_other_provider || is_ours && inventory.has(given.group(), &given.kind, &holder.namespace, &given.name)? {
            continue;
        }
        if let Some((field, problem, fix)) = configs.typo_in(reference) {
            let path = reference.path.key(field);
            let finding = Finding::new(&rules::CONFIG_REF, path, problem, fix);
            diagnostics.push(Diagnostic::of(&finding, holder));
        }
    }
    Ok(diagnostics)
}

fn references_in(holder: &Rc<Object>) -> Vec<Reference<'_>> {
    let spec = &holder.document.value["spec"];
    let in_template = FieldPath::of("template.spec.bootstrap.configRef");
    let places = match holder.kind() {
        _ if holder.group() != CORE_GROUP => Vec::new(),
        "Machine" => vec![(FieldPath::of("bootstrap.configRef"), CONFIG_KIND)],
        "MachinePool" => vec![(in_template, CONFIG_KIND)],
        "MachineDeployment" => vec![(in_template, TEMPLATE_KIND)],
        _ => Vec::new(),
    };
    let references = places.into_iter().filter_map(|(path, kind)| {
        Some(Reference { holder, given: serde_json::from_value(path.value_in(spec).clone()).ok()?, path, kind })
    });
    references.collect()
}

/// The NodeadmConfigs and NodeadmConfigTemplates in the files.
#[derive(Default)]
struct Configs<'a> {
    by_namespace: HashMap<&'a str, BTreeMap<&'a str, &'a Object>>,
    /// The namespaces and names that something refers to.
    used: HashSet<(&'a str, &'a str)>,
    unused: HashMap<&'a str, &'a Object>,
    searches: usize,
}

impl Configs<'_> {
    fn typo_in(&mut self, Reference { holder, given, kind, .. }: &Reference) -> Option<Typo> {
        let (group, name, namespace) = (given.group(), given.name.as_str(), holder.namespace.as_str());
        let neighbours = self.by_namespace.get(namespace);
        let namesake = neighbours.and_then(|configs| configs.get(name));
        let group_field = if holder.text("/apiVersion").ends_with("/v1beta1") { "apiVersion" } else { "apiGroup" };
        if given.kind != *kind {
            let problem = format!("a {} takes a {kind}, and this names the kind {:?}", holder.kind(), given.kind);
            return Some(("kind", problem, format!("did you mean {kind}?")));
        }
        if let Some(config) = namesake {
            return Some(if config.kind() == *kind {
                let problem = format!("the {kind} {name} in the files is not in the group {group:?}");
                (group_field, problem, format!("did you mean {}?", config.group()))
            } else {
                let problem =
                    format!("{name} in the files is a {}, and a {} takes a {kind}", config.kind(), holder.kind());
                ("name", problem, format!("make it a {kind}"))
            });
        }
        if Group::from_name(group).is_none() {
            let meant = nearest(group, Group::ALL.map(Group::name))?;
            return Some((group_field, format!("the group {group:?} has no {kind}"), format!("did you mean {meant}?")));
        }
        let problem = format!("there is no {kind} {name:?} in the namespace {namespace} in the files");
        if let Some(config) = self.unused.get(name) {
            return Some((
                "name",
                problem,
                format!("the one in the namespace {} cannot be used from here", config.namespace),
            ));
        }
        self.searches += 1;
        let neighbours = neighbours.filter(|_| self.searches <= MOST_SEARCHES)?;
        // `workers-a`, which has a group of its own, does not suggest that `workers-b` is mistyped.
        let stem = |name: &'_ str| name.rsplit_once('-').map(|(stem, _)| stem.to_owned());
        let is_sibling =
            |other: &str| self.used.contains(&(namespace, other)) && stem(name).is_some() && stem(other) == stem(name);
        let candidates = neighbours.iter().filter(|(other, config)| config.kind() == *kind && !is_sibling(other));
        let meant = nearest(name, candidates.map(|(other, _)| *other))?;
        Some(("name", problem, format!("did you mean {meant}?")))
    }
}
