//! Reads a ClusterClass, in v1beta1 or v1beta2, and finds what Cluster API would refuse in its patches.

use std::rc::Rc;

use nodeadm_api::views::{NodeGroupKind, group_of};
use nodeadm_api::{Group, TEMPLATE_KIND};
use nodeadm_checks::rules;
use nodeadm_node::{quoted, suggest};

use super::field::{Field, Located};
use super::lookup;
use crate::inventory::{Inventory, Object};
use crate::live;

const MOST_PATH_BYTES: usize = 512;

/// The names that go with one kind of node group.
#[derive(PartialEq)]
pub struct WorkerKind {
    pub kind: NodeGroupKind,
    /// The name of its list under `workers`, both in a class and in a topology.
    pub list: &'static str,
    pub selector: &'static str,
    pub builtin: &'static str,
    /// The label that holds a group's name in the topology.
    pub label: &'static str,
}

pub(crate) static WORKER_KINDS: [WorkerKind; 2] = [
    WorkerKind {
        kind: NodeGroupKind::MachineDeployment,
        list: "machineDeployments",
        selector: "machineDeploymentClass",
        builtin: "machineDeployment",
        label: "topology.cluster.x-k8s.io/deployment-name",
    },
    WorkerKind {
        kind: NodeGroupKind::MachinePool,
        list: "machinePools",
        selector: "machinePoolClass",
        builtin: "machinePool",
        label: "topology.cluster.x-k8s.io/pool-name",
    },
];

impl WorkerKind {
    pub fn is_pool(&self) -> bool {
        self.kind == NodeGroupKind::MachinePool
    }
}

/// One entry of a class's `workers`.
pub struct Worker<'a> {
    pub kind: &'static WorkerKind,
    pub field: Field<'a>,
    pub bootstrap: Field<'a>,
    pub infrastructure: Field<'a>,
}

impl<'a> Worker<'a> {
    pub fn all(class: &'a Rc<Object>) -> Vec<Worker<'a>> {
        let of_kind = |kind: &'static WorkerKind| {
            Field::spec(class).get("workers").get(kind.list).items().map(move |field| Worker {
                kind,
                bootstrap: field.either("bootstrap.templateRef", "template.bootstrap.ref"),
                infrastructure: field.either("infrastructure.templateRef", "template.infrastructure.ref"),
                field,
            })
        };
        WORKER_KINDS.iter().flat_map(of_kind).collect()
    }

    pub fn name(&self) -> &'a str {
        self.field.text_of("class")
    }

    /// `None` if another provider bootstraps it.
    pub(crate) fn api_group(&self) -> Option<Group> {
        Group::from_name(group_of(self.bootstrap.text_of("apiVersion")))
            .filter(|_| self.bootstrap.text_of("kind") == TEMPLATE_KIND)
    }

    /// Whether a patch's selector picks the template that this worker refers to with `reference`.
    pub(crate) fn is_selected(&self, reference: &Field, selector: &Field) -> bool {
        let names = selector.value["matchResources"][self.kind.selector]["names"].as_array();
        is_of_type(reference, selector)
            && names.into_iter().flatten().any(|name| matches_name(name.as_str().unwrap_or_default(), self.name()))
    }
}

/// Whether a name in a patch's selector, which may start or end with `*`, matches this class of workers.
pub(crate) fn matches_name(pattern: &str, class: &str) -> bool {
    pattern == class
        || pattern.strip_prefix('*').is_some_and(|end| class.ends_with(end))
        || pattern.strip_suffix('*').is_some_and(|start| class.starts_with(start))
}

pub(crate) fn is_of_type(reference: &Field, selector: &Field) -> bool {
    ["apiVersion", "kind"].iter().all(|key| reference.value[key] == selector.value[key])
}

/// The template that a class refers to.
pub fn template(reference: &Field, inventory: &Inventory) -> Result<Option<Rc<Object>>, live::Error> {
    let (group, class) = (group_of(reference.text_of("apiVersion")), reference.object);
    lookup(inventory, [group, reference.text_of("kind"), &class.namespace, reference.text_of("name")], class)
}

/// What would keep the class from being applied.
pub(crate) fn faults(class: &Rc<Object>, workers: &[Worker]) -> Vec<Located> {
    let spec = Field::spec(class);
    let variables: Vec<&str> = spec.get("variables").items().map(|variable| variable.text_of("name")).collect();
    let mut faults = Vec::new();
    for definition in spec.get("patches").items().flat_map(|patch| patch.get("definitions").items()) {
        faults.extend(selector_faults(&definition.get("selector"), workers));
        faults.extend(definition.get("jsonPatches").items().filter_map(|step| operation_fault(&step, &variables)));
    }
    faults
}

fn refused(field: &Field, problem: &str, fix: impl Into<String>) -> Located {
    field.finding(&rules::CLASS_PATCH, format!("{problem}, so Cluster API would refuse the class"), fix)
}

fn selector_faults(selector: &Field, workers: &[Worker]) -> Vec<Located> {
    let mut faults = Vec::new();
    for kind in &WORKER_KINDS {
        let of_kind = || workers.iter().filter(|worker| worker.kind == kind);
        for name in selector.get("matchResources").get(kind.selector).get("names").items() {
            let mut named = of_kind().filter(|worker| matches_name(name.text(), worker.name())).peekable();
            if named.peek().is_none() {
                let fix = suggest::fix(name.text(), of_kind().map(Worker::name), "name a class under workers");
                faults.push(refused(&name, &format!("no class in {} has this name", kind.list), fix));
            } else if !named
                .any(|worker| is_of_type(&worker.bootstrap, selector) || is_of_type(&worker.infrastructure, selector))
            {
                let problem = format!("this selects no template of {}", quoted(name.text()));
                faults.push(refused(selector, &problem, "give the apiVersion and kind that its reference has"));
            }
        }
    }
    faults
}

fn operation_fault(operation: &Field, variables: &[&str]) -> Option<Located> {
    let (op, path) = (operation.text_of("op"), operation.get("path"));
    if !["add", "replace", "remove"].contains(&op) {
        return Some(refused(&operation.get("op"), "there is no such operation", "give add, replace or remove"));
    }
    if !path.text().starts_with("/spec/") || path.text().len() > MOST_PATH_BYTES {
        return Some(refused(&path, "the path is outside /spec/, or too long", "start it with /spec/template/spec"));
    }
    let mut indexes = path.text().split('/').filter_map(|segment| segment.parse::<i64>().ok());
    if indexes.any(|index| op != "add" || index != 0) {
        return Some(refused(&path, "the path names an item of a list", "add at 0 or -, or replace the whole list"));
    }
    let sources = ["value", "valueFrom.variable", "valueFrom.template"].map(|source| operation.get(source));
    if op != "remove" && sources.iter().filter(|source| source.is_set()).count() != 1 {
        let fix = "give one of value, valueFrom.variable and valueFrom.template";
        return Some(refused(operation, "this has no value, or more than one", fix));
    }
    let [_, variable, _] = &sources;
    let name = variable.text().split(['.', '[']).next().unwrap_or_default();
    (variable.is_set() && name != "builtin" && !variables.contains(&name)).then(|| {
        let fix = suggest::fix(name, variables.iter().copied(), "define it under the class's variables");
        refused(variable, "the class defines no such variable", fix)
    })
}
