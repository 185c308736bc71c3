//! Generated ClusterClasses with a Cluster each, and edits of them.

use fastrand::Rng;
use serde_json::{Value, json};

use super::bootstrap::{self, POLICIES};
use super::folder::{Folder, Shape, instance_type, merge, next_patch_version, now, pick, rename, toggle, word, zone};
use crate::api::{Id, items, text, yaml_documents};
use crate::launch::{Kind, NodeGroup};
use crate::scenario::Scenario;

/// The MachineDeployments of each topology.
pub(super) const GROUPS: [&str; 2] = ["blue", "green"];
const CLASSES: [&str; 2] = ["general", "general-large"];
const VARIABLES: [&str; 6] = ["maxPods", "team", "instanceType", "tuning", "greetings", "unused"];

/// Every other class is in `shared`, another namespace.
pub fn folders(s: &Scenario, shared: &Scenario, rng: &mut Rng, count: usize) -> Vec<Folder> {
    (0..count).map(|index| folder(s, if index % 2 == 0 { s } else { shared }, rng, format!("c{index}"))).collect()
}

fn folder(s: &Scenario, home: &Scenario, rng: &mut Rng, name: String) -> Folder {
    let template = |id: Id, spec: Value| id.with(json!({"spec": {"template": {"spec": spec}}}));
    let control_plane = Id { kind: "AWSManagedControlPlaneTemplate".into(), ..home.control_plane(&name) };
    let control_plane = template(control_plane, json!({"region": "us-west-2"}));
    let infrastructure = template(home.infrastructure("AWSManagedClusterTemplate", &name), json!({}));
    let [[first, first_machine], [second, second_machine]] = CLASSES.map(|class| {
        let group = NodeGroup::new(home, Kind::Deployment, &format!("{name}-{class}"));
        let policy = pick(rng, &POLICIES);
        [group.bootstrap_manifest(&bootstrap::spec(rng, &name, policy)), group.infrastructure_manifest()]
    });
    let worker = |class: &str, bootstrap: &Value, machine: &Value| json!({"class": class, "bootstrap": reference(bootstrap), "infrastructure": reference(machine)});
    let workers = [worker(CLASSES[0], &first, &first_machine), worker(CLASSES[1], &second, &second_machine)];
    let mut patches: Vec<Value> = catalogue().iter().map(|entry| patch(rng, entry, &first, &first_machine)).collect();
    rng.shuffle(&mut patches);
    patches.truncate(rng.usize(5..=patches.len()));
    let class = home.core("ClusterClass", &name).with(json!({"spec": {
        "controlPlane": reference(&control_plane),
        "infrastructure": reference(&infrastructure),
        "workers": {"machineDeployments": workers},
        "variables": definitions(),
        "patches": patches,
    }}));
    let mut topology = json!({
        "classRef": {"name": name, "namespace": home.namespace},
        "version": "v1.30.0",
        "workers": {"machineDeployments": GROUPS.map(|group| json!({"name": group, "class": pick(rng, &CLASSES)}))},
    });
    for _ in 0..3 {
        edit_variables(rng, &mut topology, "variables");
    }
    let network = json!({"services": {"cidrBlocks": ["172.20.0.0/16"]}});
    let cluster = s.core("Cluster", &name).with(json!({"spec": {"clusterNetwork": network, "topology": topology}}));
    let secret = bootstrap::secret(&s.namespace, &name);
    let objects =
        vec![control_plane, infrastructure, secret, first, second, first_machine, second_machine, class, cluster];
    Folder { name, shape: Shape::Topology, objects }
}

fn reference(template: &Value) -> Value {
    let Id { api_version, kind, name, .. } = Id::of(template);
    json!({"templateRef": {"apiVersion": api_version, "kind": kind, "name": name}})
}

fn definitions() -> Vec<Value> {
    let tuning =
        json!({"collectAt": {"type": "integer", "default": 85}, "parallel": {"type": "boolean", "default": false}});
    let schemas = [
        json!({"type": "integer", "minimum": 1}),
        json!({"type": "string", "default": "core"}),
        json!({"type": "string", "default": "m7i.large"}),
        json!({"type": "object", "default": {}, "properties": tuning}),
        json!({"type": "array", "items": {"type": "string"}}),
        json!({"type": "string"}),
    ];
    let define = |(name, schema)| json!({"name": name, "required": false, "schema": {"openAPIV3Schema": schema}});
    VARIABLES.into_iter().zip(schemas).map(define).collect()
}

fn catalogue() -> Vec<Value> {
    items(&yaml_documents(include_str!("patches.yaml"))[0]).to_vec()
}

fn patch(rng: &mut Rng, entry: &Value, bootstrap: &Value, machine: &Value) -> Value {
    let target = if entry["kind"] == machine["kind"] { machine } else { bootstrap };
    let selector = json!({"apiVersion": target["apiVersion"], "kind": target["kind"], "matchResources": matching(rng)});
    let mut patch =
        json!({"name": entry["name"], "definitions": [{"selector": selector, "jsonPatches": entry["operations"]}]});
    merge(&mut patch, json!({"enabledIf": entry["enabledIf"]}));
    patch
}

fn matching(rng: &mut Rng) -> Value {
    json!({"machineDeploymentClass": {"names": [pick(rng, &["*", "general*", "*-large", CLASSES[0], CLASSES[1]])]}})
}

/// Sets one variable of the list in this field, or removes it.
fn edit_variables(rng: &mut Rng, parent: &mut Value, field: &str) {
    let name = pick(rng, &VARIABLES);
    let value = match name {
        "maxPods" => rng.u8(10..).into(),
        "instanceType" => instance_type(rng).into(),
        "tuning" if rng.bool() => json!({"collectAt": rng.u8(85..100)}),
        "tuning" => json!({"parallel": rng.bool()}),
        "greetings" => (0..rng.u8(..3)).map(|_| word(rng)).collect(),
        _ => word(rng).into(),
    };
    let mut list = items(&parent[field]).to_vec();
    let count = list.len();
    list.retain(|variable| variable["name"] != name);
    if list.len() == count || list.is_empty() || rng.bool() {
        list.push(json!({"name": name, "value": value}));
    }
    parent[field] = list.into();
}

#[derive(Clone, Copy, Debug)]
enum Change {
    Bootstrap,
    Variable,
    Override,
    Default,
    VariableOutOfRange,
    UndefinedVariable,
    ToggledPatch,
    ReorderedPatches,
    Selector,
    FailingPatch,
    RenamedBootstrap,
    SwappedMachineTemplate,
    WorkerClass,
    MinorVersion,
    PatchVersion,
    FailureDomain,
    RolloutAfter,
    OnDelete,
    ClassOnDelete,
    MachineLabel,
}

/// Makes one random edit, and returns its name.
pub(super) fn edit(rng: &mut Rng, objects: &mut [Value]) -> String {
    use Change::*;
    #[rustfmt::skip]
    let change = pick(rng, &[
        Bootstrap, Bootstrap, Bootstrap, Bootstrap, Bootstrap, Variable, Variable, Variable, Variable, Override, Override,
        Override, Default, VariableOutOfRange, UndefinedVariable, ToggledPatch, ToggledPatch, ReorderedPatches, Selector,
        FailingPatch, RenamedBootstrap, SwappedMachineTemplate, SwappedMachineTemplate, WorkerClass, MinorVersion,
        PatchVersion, FailureDomain, RolloutAfter, OnDelete, ClassOnDelete, MachineLabel,
    ]);
    let [_, _, secret, first, second, first_machine, second_machine, class, cluster] = objects else { unreachable!() };
    let which = rng.usize(..CLASSES.len());
    let (template, machine) = if which == 0 { (first, first_machine) } else { (second, second_machine) };
    let (class, topology) = (&mut class["spec"], &mut cluster["spec"]["topology"]);
    let mut patches = items(&class["patches"]).to_vec();
    let worker = &mut class["workers"]["machineDeployments"][which];
    let group = &mut topology["workers"]["machineDeployments"][rng.usize(..GROUPS.len())];
    let on_delete = json!({"strategy": {"type": "OnDelete"}});
    match change {
        Bootstrap => return bootstrap::edit(rng, &mut template["spec"]["template"]["spec"], secret),
        Variable => edit_variables(rng, topology, "variables"),
        Override => edit_variables(rng, &mut group["variables"], "overrides"),
        Default => class["variables"][1]["schema"]["openAPIV3Schema"]["default"] = word(rng).into(),
        VariableOutOfRange => group["variables"] = json!({"overrides": [{"name": "maxPods", "value": 0}]}),
        UndefinedVariable => group["variables"] = json!({"overrides": [{"name": "maxPod", "value": 20}]}),
        ToggledPatch => {
            let entry = rng.choice(catalogue()).unwrap();
            match patches.iter().position(|patch| patch["name"] == entry["name"]) {
                Some(index) if patches.len() > 1 => drop(patches.remove(index)),
                Some(_) => {}
                None => patches.push(patch(rng, &entry, template, machine)),
            }
        }
        ReorderedPatches => rng.shuffle(&mut patches),
        Selector => rng.choice(&mut patches).unwrap()["definitions"][0]["selector"]["matchResources"] = matching(rng),
        FailingPatch => {
            let operation = json!({"op": "add", "path": "/spec/template/spec/ntp/enabled", "value": true});
            patches.push(patch(rng, &json!({"name": "failing", "operations": [operation]}), template, machine));
        }
        RenamedBootstrap => worker["bootstrap"]["templateRef"]["name"] = rename(rng, template),
        SwappedMachineTemplate => {
            machine["spec"]["template"]["spec"]["instanceType"] = instance_type(rng).into();
            worker["infrastructure"]["templateRef"]["name"] = rename(rng, machine);
        }
        WorkerClass => group["class"] = CLASSES[which].into(),
        MinorVersion => {
            let minor: u32 = text(&topology["version"]).split('.').nth(1).unwrap().parse().unwrap();
            if minor < 34 {
                topology["version"] = format!("v1.{}.0", minor + 1).into();
            }
        }
        PatchVersion => topology["version"] = next_patch_version(&topology["version"]),
        FailureDomain => group["failureDomain"] = zone(rng).into(),
        RolloutAfter => group["rollout"]["after"] = now(),
        OnDelete => merge(group, json!({"rollout": on_delete})),
        ClassOnDelete => toggle(worker, "rollout", on_delete),
        MachineLabel => group["metadata"] = json!({"labels": {"team": word(rng)}}),
    }
    class["patches"] = patches.into();
    format!("{change:?}")
}
