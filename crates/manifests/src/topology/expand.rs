//! From a Cluster and its class, or a class alone, to node groups.

use std::rc::Rc;

use nodeadm_api::views::{CORE_GROUP, Cluster, ControlPlane};
use nodeadm_api::{Group, TEMPLATE_KIND};
use nodeadm_checks::rules;
use nodeadm_node::{quoted, suggest};
use serde_json::{Value, json};

use super::class::{self, WORKER_KINDS, Worker};
use super::field::{Field, Located};
use super::generate::{self, GroupInputs};
use super::other_providers::is_of_another_provider;
use super::patches::{self, PatchContext};
use super::variables::{Variables, refused};
use super::{CLASS_KIND, DEFER_UPGRADE, HOLD_UPGRADES, Topology, builtins, class_of, live_state, lookup};
use crate::input::has_variable;
use crate::inventory::{Inventory, Object};
use crate::live;
use crate::owner::Owner;

const SUPPLY: &str = "pass its file too";

/// What the groups of one Cluster share.
struct Expansion<'a> {
    inventory: &'a Inventory,
    cluster: Option<&'a Rc<Object>>,
    view: Rc<Cluster>,
    control_plane: Option<Rc<ControlPlane>>,
    class: Option<(&'a Rc<Object>, Variables<'a>)>,
    /// Whether the class is not at hand, and the Cluster seems to be another provider's.
    seems_foreign: bool,
    findings: Vec<Located>,
}

/// The groups of this Cluster that are, or could be, bootstrapped by this provider.
pub fn groups_of(cluster: &Rc<Object>, inventory: &Inventory) -> Result<Vec<super::Group>, live::Error> {
    let topology = Field::spec(cluster).get("topology");
    if !topology.get("workers").is_set() {
        return Ok(Vec::new());
    }
    let (namespace, name) = class_of(cluster);
    let class = lookup(inventory, [CORE_GROUP, CLASS_KIND, namespace, name], cluster)?;
    let workers = class.as_ref().map(Worker::all).unwrap_or_default();
    if class.is_some() && workers.iter().all(|worker| worker.api_group().is_none()) {
        return Ok(Vec::new());
    }
    let live = match cluster.source {
        Some(_) if cluster.name().is_empty() => None,
        Some(_) => inventory.live(CORE_GROUP, "Cluster", &cluster.namespace, cluster.name())?.pop(),
        None => Some(cluster.clone()),
    };
    let view = Rc::new(live.as_ref().unwrap_or(cluster).view());
    let seems_foreign = class.is_none() && is_of_another_provider(cluster, inventory);
    let mut expansion = Expansion {
        inventory,
        cluster: Some(cluster),
        view,
        control_plane: None,
        class: None,
        seems_foreign,
        findings: Vec::new(),
    };
    match &class {
        Some(class) => {
            expansion.read_class(class, &workers, live.as_deref());
            expansion.patch_cluster(cluster)?;
        }
        None => {
            let problem = format!("{CLASS_KIND} {} is not at hand", quoted(&format!("{namespace}/{name}")));
            let place = topology.either("classRef.name", "class");
            expansion.findings.push(place.finding(&rules::CLASS_UNKNOWN, problem, SUPPLY));
        }
    }
    let mut groups = Vec::new();
    for kind in &WORKER_KINDS {
        let of_kind = || workers.iter().filter(|worker| worker.kind == kind);
        let mut is_held = false;
        for entry in topology.get("workers").get(kind.list).items() {
            let (name, annotations) = (entry.get("class"), &entry.value["metadata"]["annotations"]);
            let worker = of_kind().find(|worker| worker.name() == name.text());
            let live_owner = live_state::owner(inventory, cluster, kind, entry.text_of("name"))?;
            let mut findings = Vec::new();
            if worker.is_none() && class.is_some() {
                let problem = format!("the {CLASS_KIND} has no such class in {}", kind.list);
                let rule = if has_variable(name.text()) { &rules::CLASS_UNKNOWN } else { &rules::CLASS_WORKER };
                let fix = suggest::fix(name.text(), of_kind().map(Worker::name), "name one that it has");
                findings.push(name.finding(rule, problem, fix));
            }
            is_held |= annotations.get(HOLD_UPGRADES).is_some();
            let version = live_owner.as_ref().map(|owner| owner.text("/spec/template/spec/version"));
            if (is_held || annotations.get(DEFER_UPGRADE).is_some()) && version != Some(&generate::version(cluster)) {
                let problem = "an annotation defers this group's upgrade, and while one is due every change waits";
                findings.push(entry.get("name").finding(&rules::CLASS_UNKNOWN, problem, "remove it to go on"));
            }
            let inputs = GroupInputs { kind, root: cluster, entry: Some(entry), worker };
            groups.extend(expansion.group(&inputs, live_owner, findings)?);
        }
    }
    Ok(groups)
}

/// One group for each of a class's workers, with the variables' defaults.
pub(crate) fn class_alone(class: &Rc<Object>, inventory: &Inventory) -> Result<Vec<super::Group>, live::Error> {
    let workers = Worker::all(class);
    let mut expansion = Expansion {
        inventory,
        cluster: None,
        view: Rc::default(),
        control_plane: None,
        class: None,
        seems_foreign: false,
        findings: Vec::new(),
    };
    expansion.read_class(class, &workers, None);
    let mut groups = Vec::new();
    for worker in &workers {
        let inputs = GroupInputs { kind: worker.kind, root: class, entry: None, worker: Some(worker) };
        groups.extend(expansion.group(&inputs, None, Vec::new())?);
    }
    Ok(groups)
}

impl<'a> Expansion<'a> {
    fn read_class(&mut self, class: &'a Rc<Object>, workers: &[Worker], live: Option<&Object>) {
        self.findings = class::faults(class, workers);
        let mut variables = Variables::defaults(class);
        if let Some(cluster) = self.cluster {
            let given = Field::spec(cluster).get("topology.variables");
            variables.set(&given, &mut self.findings);
            let missing = variables.missing().into_iter();
            self.findings.extend(missing.map(|name| refused(&given, name, "is required and not set", "give it")));
        } else {
            for name in variables.missing() {
                variables.unknowable.insert(name.to_owned(), "which each Cluster must set");
            }
        }
        self.findings.extend(variables.invalid_defaults());
        if let Some(live) = live {
            live_state::doubt_earlier_defaults(&mut variables, live);
        }
        builtins::set_cluster(&mut variables, self.cluster.map(Rc::as_ref), live);
        self.class = Some((class, variables));
    }

    /// A patch that fails on the control plane or the cluster's infrastructure stops the workers too.
    fn patch_cluster(&mut self, cluster: &Rc<Object>) -> Result<(), live::Error> {
        let Some((class, variables)) = &self.class else { return Ok(()) };
        for (part, selected) in [("controlPlane", "controlPlane"), ("infrastructure", "infrastructureCluster")] {
            let reference = Field::spec(class).get(part).either("templateRef", "ref");
            let mut variables = variables.clone();
            variables
                .set(&Field::spec(cluster).get("topology").get(part).get("variables.overrides"), &mut self.findings);
            variables.unknowable.insert("builtin.controlPlane".to_owned(), "which is not worked out");
            if self.findings.iter().any(|located| located.finding.is_error()) {
                break;
            }
            let Some(template) = class::template(&reference, self.inventory)? else { continue };
            let is_selected = |selector: &Field| {
                class::is_of_type(&reference, selector) && selector.value["matchResources"][selected] == true
            };
            let context = PatchContext { variables: &variables, has_cluster: true };
            let patched = patches::apply(class, &template, is_selected, &context);
            if patched.findings.is_empty() && template.kind().strip_suffix("Template") == Some(ControlPlane::KIND) {
                let made = cluster.beside(json!({"spec": patched.spec()}), &cluster.namespace);
                self.control_plane = Some(Rc::new(made.view()));
            }
            self.findings.extend(patched.findings.into_iter().filter(|located| located.finding.is_error()));
        }
        Ok(())
    }

    fn group(
        &self,
        inputs: &GroupInputs,
        live_owner: Option<Rc<Object>>,
        findings: Vec<Located>,
    ) -> Result<Option<super::Group>, live::Error> {
        let api_group = match (inputs.worker, live_owner.as_ref().and_then(Owner::of)) {
            (Some(worker), _) => worker.api_group(),
            (None, Some(owner)) => owner.view().source().map(|(group, _)| group),
            (None, None) => (!self.seems_foreign).then_some(Group::Own),
        };
        let Some(api_group) = api_group else { return Ok(None) };
        let assumed = json!({"apiVersion": api_group.api_version(), "kind": TEMPLATE_KIND});
        let reference = inputs.worker.map_or(&assumed, |worker| worker.bootstrap.value);
        let owner = inputs.owner(reference);
        let mut topology = Topology {
            cluster: self.cluster.cloned(),
            cluster_view: self.view.clone(),
            control_plane: self.control_plane.clone(),
            class: self.class.as_ref().map(|(class, _)| Rc::clone(class)),
            real_name: live_owner.as_ref().map(|owner| owner.name().to_owned()).or_else(|| inputs.predicted_name()),
            live_owner,
            findings: [self.findings.clone(), findings].concat(),
            ..Default::default()
        };
        let spec = self.patch(inputs, &owner, &mut topology)?;
        let unknown = topology.findings.iter().filter(|found| *found.finding.rule == rules::CLASS_UNKNOWN);
        for Located { finding, .. } in unknown {
            if !topology.unknown.contains(&finding.problem) {
                topology.unknown.push(finding.problem.clone());
            }
        }
        let source = inputs.copy(reference, topology.template.as_ref(), spec);
        Ok(Some(super::Group { source, api_group, owner: Owner::of(&inputs.object(owner)), topology }))
    }

    /// Patches both templates, and returns the bootstrap spec.
    fn patch(&self, inputs: &GroupInputs, owner: &Value, topology: &mut Topology) -> Result<Value, live::Error> {
        let (Some((class, variables)), Some(worker)) = (&self.class, inputs.worker) else { return Ok(json!({})) };
        let mut variables = variables.clone();
        if let Some(entry) = &inputs.entry {
            let overrides = entry.get("variables.overrides");
            variables.set(&overrides, &mut topology.findings);
            topology.overrides = Some(overrides.path);
        }
        builtins::set_group(&mut variables, inputs, owner, topology.real_name.as_deref());
        let context = PatchContext { variables: &variables, has_cluster: self.cluster.is_some() };
        // What the webhooks refuse is never patched, and would only fail a second time.
        let is_refused = topology.is_refused();
        let mut find = |reference: &Field| {
            let found = class::template(reference, self.inventory)?;
            if found.is_none() {
                let [kind, name] = ["kind", "name"].map(|key| reference.text_of(key));
                let problem = format!("{kind:.80} {} is not at hand", quoted(name));
                topology.findings.push(reference.get("name").finding(&rules::CLASS_UNKNOWN, problem, SUPPLY));
            }
            Ok::<_, live::Error>(found)
        };
        let (bootstrap, infrastructure) = (find(&worker.bootstrap)?, find(&worker.infrastructure)?);
        let apply = |reference: &Field, template| {
            patches::apply(class, template, |selector| !is_refused && worker.is_selected(reference, selector), &context)
        };
        let mut spec = json!({});
        if let Some(template) = &bootstrap {
            let patched = apply(&worker.bootstrap, template);
            (spec, topology.origins) = (patched.spec(), patched.origins(&variables));
            topology.is_spec_known = patched.findings.is_empty();
            topology.findings.extend(patched.findings);
        }
        if let Some(template) = &infrastructure {
            let patched = apply(&worker.infrastructure, template);
            topology.infrastructure_origins = patched.origins(&variables);
            topology.infrastructure = Some(inputs.copy(worker.infrastructure.value, Some(template), patched.spec()));
            topology.findings.extend(patched.findings);
        }
        (topology.template, topology.infrastructure_template) = (bootstrap, infrastructure);
        Ok(spec)
    }
}
