//! Compares one node group: its config, references, owner, infrastructure and ClusterClass.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use nodeadm_api::views::NodeGroupKind;
use serde_json::Value;

use super::capacity::CapacityChange;
use super::consequence::{self, Consequence, Effect};
use super::hidden::{self, Producers};
use super::page::OwnFacts;
use super::running::Running;
use super::side::Side;
use super::userdata::{self, Change, Comparison};
use super::{applied, labels, owner, pool, topology};
use nodeadm_manifests::build::HiddenVariable;
use nodeadm_manifests::inventory::{Inventory, Object};
use nodeadm_manifests::live;

/// The changes that can reach any node group. They are worked out once.
pub struct SharedChanges {
    /// The first is from before the change, and the second from after it.
    producers: [Producers; 2],
    changed_variables: BTreeSet<HiddenVariable>,
    /// Whether anything changes among the objects whose names repeat, between which a reference can be ambiguous.
    do_namesakes_change: bool,
}

impl SharedChanges {
    pub fn of(inventories: [&Inventory; 2]) -> SharedChanges {
        let [before, after] = inventories.map(namesakes);
        SharedChanges {
            producers: inventories.map(Producers::of),
            changed_variables: hidden::changed_variables(inventories),
            do_namesakes_change: before != after,
        }
    }
}

fn namesakes(inventory: &Inventory) -> Vec<(&str, &Value)> {
    let mut counts = HashMap::new();
    for object in &inventory.from_files {
        *counts.entry(object.id()).or_insert(0) += 1;
    }
    let repeated = inventory.from_files.iter().filter(|object| counts[&object.id()] > 1);
    repeated.map(|object| (object.relative_path(), &object.document.value)).collect()
}

#[derive(Default)]
pub struct GroupDiff {
    pub title: String,
    pub file: Option<String>,
    pub consequence: Consequence,
    pub why: String,
    /// A gentler way to the same end, if there is one.
    pub advice: Option<String>,
    pub changes: Vec<Change>,
    pub own_facts: OwnFacts,
    pub capacity: Option<CapacityChange>,
    /// The size of the userdata, before and after.
    pub bytes: [Option<usize>; 2],
    pub payload_bytes: Option<usize>,
}

impl GroupDiff {
    /// An entry for something that is no node group, but may hold or change some.
    pub fn unknown(title: String, why: String) -> GroupDiff {
        GroupDiff { title, consequence: Consequence::Unknown, why, ..Default::default() }
    }

    pub fn has_change(&self) -> bool {
        self.consequence != Consequence::Nothing || !self.changes.is_empty()
    }
}

/// `None` for a group of which we know only that its manifest is the same.
pub fn compare(
    old: Option<&Side>,
    new: Option<&Side>,
    shared: &SharedChanges,
) -> Result<Option<GroupDiff>, live::Error> {
    let (effects, mut changes) = match (old, new) {
        (Some(old), Some(new)) => effects(old, new, shared)?,
        (None, Some(new)) => {
            let changes = new.config.as_ref().map(|config| userdata::changes(None, config.evaluation.inputs()));
            (vec![Effect::certain(Consequence::NewNodes, "the node group is new")], changes.unwrap_or_default())
        }
        (_, None) => {
            (vec![Effect::certain(Consequence::Removed, "the node group is gone from the manifests")], Vec::new())
        }
    };
    let [was, is] = [old, new].map(|side| side?.config.as_ref());
    let (mut consequence, mut why) = consequence::sum(effects);
    if let Some(is) = is.filter(|is| !is.errors().is_empty()) {
        // An error that the change leaves alone does not stop the rest of the change.
        if was.is_some_and(|was| is.has_same_refusal_as(was)) && consequence != Consequence::Unknown {
            let refusal = "its spec is refused already, so a new node can get only userdata that was published earlier";
            why = if why.is_empty() { refusal.to_owned() } else { format!("{why}; {refusal}") };
        } else {
            (consequence, why) = (Consequence::Refused, "it has errors, so the last good userdata stays".to_owned());
        }
    }
    let mut advice = None;
    if let (Some(old), Some(new)) = (old, new) {
        advice = labels::advice(old, new, consequence, &changes)?;
        let running = Running::between(old, new)?;
        (consequence, why) = consequence::with_running((consequence, why), &running.effects);
        changes.extend(running.changes);
    }
    let Some(side) = new.or(old).filter(|_| was.or(is).is_some() || consequence != Consequence::Nothing) else {
        return Ok(None);
    };
    let [old_rendered, new_rendered] = [was, is].map(|config| config?.evaluation.rendered.as_ref());
    Ok(Some(GroupDiff {
        title: side.title.clone(),
        file: side.file().map(str::to_owned),
        consequence,
        why,
        advice,
        own_facts: if changes.is_empty() && consequence == Consequence::Nothing {
            OwnFacts::default()
        } else {
            OwnFacts::of(was, is)
        },
        changes,
        capacity: was.zip(is).and_then(|(was, is)| CapacityChange::between(was, is)),
        bytes: [old_rendered, new_rendered].map(|rendered| Some(rendered?.userdata.len())),
        payload_bytes: new_rendered.and_then(|rendered| Some(rendered.payload.as_ref()?.packed.len())),
    }))
}

fn effects(old: &Side, new: &Side, shared: &SharedChanges) -> Result<(Vec<Effect>, Vec<Change>), live::Error> {
    let (mut effects, changes) = match (&old.config, &new.config) {
        (Some(was), Some(is)) => Comparison { old, was, new, is }.effects(&shared.producers)?,
        (_, is) => {
            let changes = is.as_ref().map(|config| userdata::changes(None, config.evaluation.inputs()));
            (Vec::from_iter(of_unread_config(old, new)?), changes.unwrap_or_default())
        }
    };
    let objects = objects(new)?;
    if let Some(name) = hidden::used_variable(new, &objects, &shared.changed_variables)? {
        effects.push(Effect::possible(
            Consequence::Replaced,
            format!("the value of the variable {name} may change, and cannot be read"),
        ));
    }
    if shared.do_namesakes_change && objects.iter().any(|object| new.inventory.is_in_doubt(object)) {
        effects.push(Effect::possible(
            Consequence::Replaced,
            "it refers to a name that several folders have; give one cluster's files at a time",
        ));
    }
    let mut held_back_by = None;
    if new.is(NodeGroupKind::MachineDeployment) {
        effects.extend(owner::of_deployment(old, new)?);
        held_back_by =
            owner::has_on_delete(&applied::specs(&old.object, &new.object)[1]).then_some("its strategy is OnDelete");
    } else if new.is(NodeGroupKind::MachinePool) {
        let (of_pool, spec) = pool::of_pool(old, new)?;
        let is_managed = new.object.text("/spec/template/spec/infrastructureRef/kind") == pool::MANAGED;
        if is_managed && spec.is_object() && spec.get("awsLaunchTemplate").is_none() {
            let why = "the managed node group has no launch template, so CAPA passes it no userdata";
            effects = Vec::from_iter((!changes.is_empty()).then(|| Effect::certain(Consequence::Nothing, why)));
        }
        effects.extend(of_pool);
        held_back_by =
            (spec["refreshPreferences"]["disable"] == true).then_some("its pool has refreshPreferences.disable");
    }
    let is_changed = !changes.is_empty() || effects.iter().any(|effect| effect.consequence != Consequence::Nothing);
    let mut doubts = topology::doubts(old, new, is_changed);
    doubts.extend(objects.iter().find_map(|object| object.origin.doubt.clone()).filter(|_| is_changed));
    if old.config.is_some() && new.config.is_none() && new.referred("bootstrap/configRef")?.is_none() {
        doubts.push("the config or template that it now refers to is not at hand, and may not exist".to_owned());
    }
    if !doubts.is_empty() {
        effects.retain(|effect| effect.is_certain && effect.consequence == Consequence::Refused);
        effects.extend(doubts.into_iter().map(|doubt| Effect::possible(Consequence::Replaced, doubt)));
    } else if let Some(setting) = held_back_by {
        effects = effects.into_iter().map(|effect| effect.without_replacing(setting)).collect();
    }
    Ok((effects, changes))
}

/// The group's owner, config and infrastructure object.
fn objects(side: &Side) -> Result<Vec<Rc<Object>>, live::Error> {
    let config = side.config.as_ref().map(|config| config.group.source.clone());
    Ok([Some(side.object.clone()), config, owner::infrastructure(side)?].into_iter().flatten().collect())
}

/// Compares a config that is another provider's, or not at hand. A changed reference to it is judged with the owner.
fn of_unread_config(old: &Side, new: &Side) -> Result<Option<Effect>, live::Error> {
    let why = match (old.referred("bootstrap/configRef")?, new.referred("bootstrap/configRef")?) {
        (None, None) => return Ok(None),
        (Some(was), Some(is)) => {
            let [before, after] = applied::specs(&was, &is);
            if before == after {
                return Ok(None);
            }
            format!("{} {} changes, and is another provider's", is.kind(), is.name())
        }
        (Some(only), None) | (None, Some(only)) => {
            format!("{} {} is not at hand both before and after", only.kind(), only.name())
        }
    };
    Ok(Some(Effect::possible(Consequence::Replaced, why)))
}
