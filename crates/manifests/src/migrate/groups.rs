//! Adds a twin beside each old group of a ClusterClass and of its Clusters.
//!
//! Cluster API cannot change the bootstrap kind of a group in a topology. It fails, and then acts on no other change to
//! that Cluster. Twins go to the end of their list, so that a patch with an index still reaches the group that it did.

use nodeadm_api::Group;
use nodeadm_api::views::CORE_GROUP;
use serde_json::{Value, json};

use super::follow::pointer::{at, items, set, text};
use super::manifest::Manifest;
use super::scope::{Scope, group_in};
use super::successor;

pub(crate) const SUFFIX: &str = "-nodeadm";
/// The lists of groups, both in a class and in a topology.
pub(crate) const LISTS: [&str; 2] = ["machineDeployments", "machinePools"];
const MOST_NAME_BYTES: usize = 63;

pub(crate) fn twin_name(name: &str) -> String {
    format!("{name}{SUFFIX}")
}

pub(crate) fn in_class(list: &str) -> String {
    format!("/spec/workers/{list}")
}

pub(crate) fn in_topology(list: &str) -> String {
    format!("/spec/topology/workers/{list}")
}

/// A worker's reference to its `bootstrap` or `infrastructure` template, in v1beta1 or v1beta2.
pub(crate) fn reference<'a>(worker: &'a Value, part: &str) -> &'a Value {
    let in_v1beta1 = &worker["template"][part]["ref"];
    if in_v1beta1.is_null() { &worker[part]["templateRef"] } else { in_v1beta1 }
}

fn is_old(worker: &Value) -> bool {
    let bootstrap = reference(worker, "bootstrap");
    successor(group_in(bootstrap), text(bootstrap, "/kind")).is_some()
}

fn find<'a>(object: &'a Value, list: &str, key: &str, name: &str) -> Option<&'a Value> {
    at(object, list).as_array()?.iter().find(|item| item[key] == name)
}

/// The pointers of a class's old workers whose twin's name is still free.
pub(crate) fn awaiting_twins(class: &Value) -> Vec<String> {
    let of_list = |list: String| {
        let is_free = |worker: &Value| find(class, &list, "class", &twin_name(text(worker, "/class"))).is_none();
        let waiting = items(class, &list).into_iter().filter(|(_, worker)| is_old(worker) && is_free(worker));
        Vec::from_iter(waiting.map(|(pointer, _)| pointer))
    };
    LISTS.map(in_class).into_iter().flat_map(of_list).collect()
}

fn has_twin(class: &Value, list: &str, worker: &str) -> bool {
    let named = |name: &str| find(class, &in_class(list), "class", name);
    let is_own = |twin: &Value| group_in(reference(twin, "bootstrap")) == Group::Own.name();
    named(worker).is_some_and(is_old) && named(&twin_name(worker)).is_some_and(is_own)
}

/// The ClusterClass of a Cluster, whose manifest has this index.
pub(crate) fn class_of<'a>(cluster: &Value, index: usize, all: &'a [Manifest], scope: &Scope) -> Option<&'a Manifest> {
    let topology = at(cluster, "/spec/topology");
    let [name, namespace] = [("name", "class"), ("namespace", "classNamespace")]
        .map(|(key, in_v1beta1)| topology["classRef"].get(key).unwrap_or(&topology[in_v1beta1]));
    let found = scope.find(index, &json!({"kind": "ClusterClass", "name": name, "namespace": namespace}));
    found.iter().map(|index| &all[*index]).min_by_key(|class| class.is_bystander)
}

/// The Cluster with a twin of each group whose class of workers has one.
pub(crate) fn with_twins(cluster: &Value, class: &Value) -> Value {
    let mut new = cluster.clone();
    for list in LISTS {
        let pointer = in_topology(list);
        for (_, group) in items(cluster, &pointer) {
            let name = twin_name(text(group, "/name"));
            let is_free = name.len() <= MOST_NAME_BYTES && find(cluster, &pointer, "name", &name).is_none();
            if is_free
                && has_twin(class, list, text(group, "/class"))
                && let Some(Value::Array(groups)) = new.pointer_mut(&pointer)
            {
                let mut twin = group.clone();
                set(&mut twin, "/name", name.into());
                set(&mut twin, "/class", twin_name(text(group, "/class")).into());
                groups.push(twin);
            }
        }
    }
    new
}

/// Runs once the classes have their twins. It also tells the owners of both kinds what is left to do.
pub(crate) fn add_to_clusters(manifests: &mut [Manifest], scope: &Scope) {
    for index in 0..manifests.len() {
        let manifest = &manifests[index];
        if manifest.is_bystander || manifest.group() != CORE_GROUP {
            continue;
        }
        if manifest.kind() == "ClusterClass" {
            explain_class(&mut manifests[index]);
        } else if manifest.kind() == "Cluster" && at(&manifest.old, "/spec/topology/workers").is_object() {
            let class = class_of(&manifest.old, index, manifests, scope).map(|class| class.new.clone());
            let cluster = &mut manifests[index];
            if let Some(class) = class {
                cluster.new = with_twins(&cluster.new, &class);
                explain_cluster(cluster, &class);
            } else {
                cluster.inform("/spec/topology", "its ClusterClass is not in these files, so it gets no new groups");
            }
        }
    }
}

fn explain_class(class: &mut Manifest) {
    let (old, new) = (class.old.clone(), class.new.clone());
    for list in LISTS {
        for (pointer, worker) in items(&old, &in_class(list)).into_iter().filter(|(_, worker)| is_old(worker)) {
            let name = text(worker, "/class");
            let twin = twin_name(name);
            if !has_twin(&new, list, name) {
                class.leave(&pointer, format!("{name} is not migrated, since the name {twin} is taken"));
                continue;
            }
            let removal = format!(
                "Cluster API cannot change a group's bootstrap kind, so {twin} stands beside {name}; once no Cluster \
                 uses {name}, remove it with its templates and its part of the patches"
            );
            class.leave(&pointer, removal);
            let naming = text(worker, "/naming/template").to_owned() + text(worker, "/namingStrategy/template");
            if !naming.is_empty() && !naming.contains(".random") && !naming.contains(".topologyName") {
                class.leave(&pointer, format!("{twin} would give its group the old one's name; change its naming"));
            }
        }
    }
}

fn explain_cluster(cluster: &mut Manifest, class: &Value) {
    let (old, new) = (cluster.old.clone(), cluster.new.clone());
    for list in LISTS {
        for (pointer, group) in items(&old, &in_topology(list)) {
            let (name, worker) = (text(group, "/name"), text(group, "/class"));
            if !find(class, &in_class(list), "class", worker).is_some_and(is_old) {
                continue;
            }
            let [twin, new_worker] = [name, worker].map(twin_name);
            let added = find(&new, &in_topology(list), "name", &twin).filter(|it| it["class"] == new_worker.as_str());
            let text = if !has_twin(class, list, worker) {
                format!("{name} is not migrated, since its ClusterClass has no {new_worker}; migrate the class too")
            } else if added.is_some() {
                format!("{twin} starts as many nodes again beside {name}; remove {name} once they have joined")
            } else {
                format!(
                    "the name {twin} is taken or too long; add a group of the class {new_worker} in place of {name}"
                )
            };
            cluster.leave(&pointer, text);
        }
    }
}
