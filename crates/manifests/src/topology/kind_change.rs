//! Finds the groups whose bootstrap template would be of another kind, whoever provides the two kinds.
//!
//! Cluster API's webhooks allow that. Its topology controller then applies the new template with the old one's UID,
//! fails, and acts on no other change to the Cluster.

use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;

use nodeadm_api::views::{CORE_GROUP, group_of};
use serde_json::Value;

use super::class::{WORKER_KINDS, Worker};
use super::field::Field;
use super::{CLASS_KIND, class_of, is_core, live_state, lookup};
use crate::input::has_variable;
use crate::inventory::{Inventory, Object};
use crate::live;

pub struct KindChange {
    /// Such as `MachineDeployment default/prod-workers`.
    pub title: String,
    /// The Cluster, or a class that no Cluster at hand uses, before and after.
    pub roots: [Rc<Object>; 2],
    /// Each is a kind with its API group.
    pub from: String,
    pub to: String,
}

/// The kind of each group's bootstrap template, by the group's title.
type Kinds = BTreeMap<String, String>;

pub fn bootstrap_kind_changes(old: &Inventory, new: &Inventory) -> Result<Vec<KindChange>, live::Error> {
    let in_files = |kind| new.from_files.iter().filter(move |object| is_core(object, kind));
    let mut roots: Vec<Rc<Object>> = in_files("Cluster").cloned().chain(live_state::other_clusters(new)?).collect();
    roots.retain(|cluster| Field::spec(cluster).get("topology.workers").is_set());
    if !old.has_cluster() {
        let used: HashSet<(&str, &str)> = roots.iter().map(|cluster| class_of(cluster)).collect();
        let alone = in_files(CLASS_KIND).filter(|class| !used.contains(&(class.namespace.as_str(), class.name())));
        let alone: Vec<Rc<Object>> = alone.cloned().collect();
        roots.extend(alone);
    }
    let mut changes = Vec::new();
    for root in roots {
        let Some(earlier) = old.get(CORE_GROUP, root.kind(), root.name(), &root)? else { continue };
        let mut before = kinds(&earlier, old, old.has_cluster())?;
        for (title, to) in kinds(&root, new, false)? {
            if let Some(from) = before.remove(&title).filter(|from| *from != to) {
                changes.push(KindChange { title, roots: [earlier.clone(), root.clone()], from, to });
            }
        }
    }
    Ok(changes)
}

/// With `as_made`, the live groups decide, since their class may have changed in vain already.
fn kinds(root: &Rc<Object>, inventory: &Inventory, as_made: bool) -> Result<Kinds, live::Error> {
    let title = |kind: &str, name: &str| format!("{kind} {}/{}-{name}", root.namespace, root.name());
    if root.kind() == CLASS_KIND {
        let entry =
            |worker: &Worker| Some((title(worker.kind.kind.name(), worker.name()), kind_of(worker.bootstrap.value)?));
        return Ok(Worker::all(root).iter().filter_map(entry).collect());
    }
    let (namespace, name) = class_of(root);
    let class = lookup(inventory, [CORE_GROUP, CLASS_KIND, namespace, name], root)?;
    let workers = class.as_ref().map(Worker::all).unwrap_or_default();
    let mut kinds = Kinds::new();
    for kind in &WORKER_KINDS {
        for entry in Field::spec(root).get("topology.workers").get(kind.list).items() {
            let name = entry.text_of("name");
            let found = if as_made {
                let owner = live_state::owner(inventory, root, kind, name)?;
                owner.and_then(|owner| {
                    kind_of(&owner.document.value["spec"]["template"]["spec"]["bootstrap"]["configRef"])
                })
            } else {
                let worker =
                    workers.iter().find(|worker| worker.kind == kind && worker.name() == entry.text_of("class"));
                worker.and_then(|worker| kind_of(worker.bootstrap.value))
            };
            kinds.extend(found.map(|found| (title(kind.kind.name(), name), found)));
        }
    }
    Ok(kinds)
}

/// A pool refers to a config where its class refers to a template, so both are named by the template's kind.
fn kind_of(reference: &Value) -> Option<String> {
    let group = reference["apiGroup"].as_str().or(reference["apiVersion"].as_str().map(group_of))?;
    let kind = format!("{}Template.{group}", reference["kind"].as_str()?.trim_end_matches("Template"));
    (!has_variable(&kind)).then_some(kind)
}
