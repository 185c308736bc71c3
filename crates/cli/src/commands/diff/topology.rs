//! What Cluster API cannot do to a group under ClusterClass, and what keeps its preview from being certain.

use std::collections::BTreeSet;
use std::rc::Rc;

use serde_json::Value;

use super::applied;
use super::consequence::Consequence;
use super::group::GroupDiff;
use super::side::Side;
use nodeadm_manifests::inventory::{Inventory, Object};
use nodeadm_manifests::live;
use nodeadm_manifests::topology::{KindChange, Topology, bootstrap_kind_changes, fill_defaults, was_applied};

/// Such a group may be another provider's before or after, and would then seem to come or go.
pub fn refuse_other_bootstrap_kinds(
    old: &Inventory,
    new: &Inventory,
    diffs: &mut Vec<GroupDiff>,
) -> Result<(), live::Error> {
    for KindChange { title, roots, from, to } in bootstrap_kind_changes(old, new)? {
        let files = roots.map(|root| root.source.as_ref().map(|source| source.name.clone()));
        diffs.retain(|diff| diff.title != title || !(diff.file.is_none() || files.contains(&diff.file)));
        let why = format!(
            "Cluster API cannot change a group's bootstrap template from {from} to {to}, and would stop acting on the \
             whole Cluster; add a group under a new name, and remove this one later"
        );
        let [_, file] = files;
        diffs.push(GroupDiff { title, file, consequence: Consequence::Refused, why, ..Default::default() });
    }
    Ok(())
}

/// `is_changed` is whether the generated objects differ. What cannot be evaluated counts only if something changes.
pub fn doubts(old: &Side, new: &Side, is_changed: bool) -> Vec<String> {
    let (Some(was), Some(is)) = (old.topology(), new.topology()) else { return Vec::new() };
    let reasons: BTreeSet<&String> = was.unknown.iter().chain(&is.unknown).collect();
    let mut doubts = Vec::new();
    if !reasons.is_empty()
        && (is_changed
            || was.unknown != is.unknown
            || inputs(was).into_iter().zip(inputs(is)).any(|(was, is)| differs(was, is)))
    {
        doubts.extend(reasons.into_iter().cloned());
    }
    if is_changed {
        doubts.extend(changed_defaults(was, is).map(|name| {
            format!("the default of the variable {name} changes, but a Cluster keeps the one that it was given until an apply replaces its variables")
        }));
    }
    doubts
}

fn inputs(topology: &Topology) -> [&Option<Rc<Object>>; 4] {
    [&topology.cluster, &topology.class, &topology.template, &topology.infrastructure_template]
}

fn differs(was: &Option<Rc<Object>>, is: &Option<Rc<Object>>) -> bool {
    let (Some(was), Some(is)) = (was, is) else { return was.is_some() != is.is_some() };
    let [before, after] = applied::specs(was, is);
    before != after
}

fn named<'a>(object: &'a Option<Rc<Object>>, pointer: &str) -> impl Iterator<Item = (&'a str, &'a Value)> + use<'a> {
    let items = object.as_ref().and_then(|object| object.document.value.pointer(pointer)?.as_array());
    items.into_iter().flatten().filter_map(|item| Some((item["name"].as_str()?, item)))
}

/// Cluster API writes defaults into the Cluster, nested ones too. These are the variables that the new Cluster leaves,
/// in whole or in part, to a default that differs from what was written, or from the old default.
fn changed_defaults<'a>(was: &'a Topology, is: &'a Topology) -> impl Iterator<Item = &'a str> {
    const GIVEN: &str = "/spec/topology/variables";
    let changed = named(&is.class, "/spec/variables").filter(move |(name, variable)| {
        let find = |object, pointer| named(object, pointer).find(|(other, _)| other == name).map(|(_, item)| item);
        let given = find(&is.cluster, GIVEN).map(|given| &given["value"]);
        let with_defaults = |variable: &Value| {
            let mut value = given.cloned().unwrap_or_default();
            fill_defaults(&mut value, &variable["schema"]["openAPIV3Schema"]);
            value
        };
        let by_old_class = || find(&was.class, "/spec/variables").map(with_defaults).filter(|value| !value.is_null());
        let Some(cluster) = &was.cluster else { return false };
        let earlier = match (find(&was.cluster, GIVEN), given) {
            (Some(held), None) if cluster.source.is_none() && !was_applied(cluster, name) => {
                Some(held["value"].clone())
            }
            (Some(_), None) | (None, Some(_)) => None,
            (None, None) | (Some(_), Some(_)) => by_old_class(),
        };
        earlier.is_some_and(|earlier| earlier != with_defaults(variable))
    });
    changed.map(|(name, _)| name)
}
