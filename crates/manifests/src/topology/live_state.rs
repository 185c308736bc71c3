//! What a live cluster adds to a topology: its real groups, its stored defaults, and Clusters that are in no file.

use std::collections::{BTreeSet, HashSet};
use std::rc::Rc;

use nodeadm_api::keys;
use nodeadm_api::views::{CORE_GROUP, group_of};
use serde_json::{Value, json};

use super::class::{Worker, WorkerKind};
use super::field::Field;
use super::variables::Variables;
use super::{CLASS_KIND, class_of, is_core};
use crate::inventory::{Inventory, Object};
use crate::live;

pub fn owner(
    inventory: &Inventory,
    cluster: &Object,
    kind: &WorkerKind,
    name: &str,
) -> Result<Option<Rc<Object>>, live::Error> {
    let key_of = |object: &Object| {
        let name = object.document.value["metadata"]["labels"][kind.label].as_str().filter(|_| is_owned(object))?;
        Some(format!("{}/{name}", object.text("/spec/clusterName")))
    };
    let index = inventory.live_index("topology", CORE_GROUP, kind.kind.name(), &cluster.namespace, key_of)?;
    Ok(index.get(&format!("{}/{name}", cluster.name())).cloned())
}

/// Whether Cluster API made it from a topology.
pub fn is_owned(object: &Object) -> bool {
    object.document.value["metadata"]["labels"].get(keys::TOPOLOGY_OWNED).is_some()
}

/// Why Cluster API has failed to reconcile this Cluster's topology. An upgrade that is under way is no failure.
pub fn failure(cluster: &Value) -> Option<&str> {
    let mut conditions = cluster["status"]["conditions"].as_array()?.iter();
    let condition = conditions.find(|held| held["type"] == "TopologyReconciled" && held["status"] == "False")?;
    // In v1beta1 the reason is TopologyReconcileFailed.
    let reason = condition["reason"].as_str().filter(|reason| reason.ends_with("ReconcileFailed"))?;
    Some(condition["message"].as_str().unwrap_or(reason))
}

/// A default is written into the Cluster. Whether a later default replaces it depends on how the Cluster is applied.
pub(crate) fn doubt_earlier_defaults(variables: &mut Variables, live: &Object) {
    let differs = |name: &str| given(&live.document.value, name).is_some_and(|held| *held != variables.values[name]);
    let stale: Vec<&str> = variables.defaulted().filter(|name| differs(name) && !was_applied(live, name)).collect();
    let reason = "for which the live Cluster holds an earlier default, and may keep it";
    variables.unknowable.extend(stale.into_iter().map(|name| (name.to_owned(), reason)));
}

fn given<'a>(cluster: &'a Value, variable: &str) -> Option<&'a Value> {
    let all = cluster["spec"]["topology"]["variables"].as_array()?;
    all.iter().find(|item| item["name"] == variable).map(|item| &item["value"])
}

/// Whether a manifest gave the live Cluster this variable.
pub fn was_applied(live: &Object, variable: &str) -> bool {
    let last_applied = live.text("/metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration");
    let key = format!("k:{}", json!({"name": variable}));
    let managers = live.document.value["metadata"]["managedFields"].as_array().into_iter().flatten();
    let mut applies = managers.filter(|manager| manager["operation"] == "Apply");
    given(&serde_json::from_str(last_applied).unwrap_or_default(), variable).is_some()
        || applies.any(|apply| apply["fieldsV1"]["f:spec"]["f:topology"]["f:variables"].get(&key).is_some())
}

/// The live Clusters that are in no file, but share a namespace with the files or use a class that the files change.
pub(crate) fn other_clusters(inventory: &Inventory) -> Result<Vec<Rc<Object>>, live::Error> {
    if !inventory.has_cluster() {
        return Ok(Vec::new());
    }
    let namespaces: BTreeSet<&str> = inventory.from_files.iter().map(|object| object.namespace.as_str()).collect();
    let in_files: HashSet<[String; 4]> = inventory.from_files.iter().map(|object| object.id()).collect();
    let is_in_files = |reference: &Field| {
        let (group, namespace) = (group_of(reference.text_of("apiVersion")), &reference.object.namespace);
        in_files.contains(&[group, reference.text_of("kind"), namespace, reference.text_of("name")].map(str::to_owned))
    };
    let mut classes: Vec<_> =
        inventory.from_files.iter().filter(|object| is_core(object, CLASS_KIND)).cloned().collect();
    let mut clusters = Vec::new();
    for namespace in &namespaces {
        clusters.extend(inventory.live(CORE_GROUP, "Cluster", namespace, "")?);
        // A user who may not list classes can still work with groups that have none.
        let live = inventory.live(CORE_GROUP, CLASS_KIND, namespace, "").unwrap_or_default();
        classes.extend(live.into_iter().filter(|class| {
            Worker::all(class)
                .iter()
                .any(|worker| is_in_files(&worker.bootstrap) || is_in_files(&worker.infrastructure))
        }));
    }
    let touched: HashSet<(&str, &str)> = classes.iter().map(|class| (class.namespace.as_str(), class.name())).collect();
    if !touched.is_empty() {
        let everywhere = inventory.live(CORE_GROUP, "Cluster", "", "").unwrap_or_else(|_| {
            inventory.is_missing_clusters.set(true);
            Vec::new()
        });
        let elsewhere = everywhere.into_iter().filter(|cluster| !namespaces.contains(cluster.namespace.as_str()));
        clusters.extend(elsewhere.filter(|cluster| touched.contains(&class_of(cluster))));
    }
    clusters.retain(|cluster| !in_files.contains(&cluster.id()));
    Ok(clusters)
}
