//! Values that reach a node but cannot be read in the files: encrypted or external Secrets, and Flux's variables.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use nodeadm_node::{Reference, SourceKind};
use serde_json::Value;

use super::applied;
use super::side::{Config, Side};
use nodeadm_manifests::build::HiddenVariable;
use nodeadm_manifests::inventory::{Inventory, Object};
use nodeadm_manifests::live;

/// The objects in the files from which a controller makes a Secret, by its namespace and name, and then by folder.
pub struct Producers(HashMap<[String; 2], BTreeMap<PathBuf, Rc<Object>>>);

impl Producers {
    pub fn of(inventory: &Inventory) -> Producers {
        let mut producers: HashMap<_, BTreeMap<_, _>> = HashMap::new();
        for object in &inventory.from_files {
            let Some(target) = object.produced_secret() else { continue };
            producers
                .entry([object.namespace.clone(), target.to_owned()])
                .or_default()
                .insert(folder(object), object.clone());
        }
        Producers(producers)
    }

    fn get(&self, reference: &Reference, near: &Object) -> Option<&Rc<Object>> {
        let found = self
            .0
            .get(&[near.namespace.clone(), reference.name.clone()])
            .filter(|_| reference.kind == SourceKind::Secret)?;
        folder(near).ancestors().find_map(|folder| found.get(folder)).or_else(|| found.values().next())
    }
}

fn folder(object: &Object) -> PathBuf {
    Path::new(object.relative_path()).parent().map(Path::to_owned).unwrap_or_default()
}

/// Where a referenced value comes from.
enum Origin {
    Readable,
    /// Ciphertext, or a variable.
    Hidden(Value),
    /// Flux has printed the same mask for every value.
    Masked,
    Produced(Rc<Object>),
    NotAtHand,
}

fn referred(side: &Side, config: &Config, reference: &Reference) -> Result<Option<Rc<Object>>, live::Error> {
    let group = &config.group;
    side.inventory.get_near_either("", reference.kind.name(), &reference.name, &group.source, Some(group.home()))
}

fn origin(side: &Side, config: &Config, reference: &Reference, producers: &Producers) -> Result<Origin, live::Error> {
    let near = &config.group.source;
    let object = referred(side, config, reference)?;
    Ok(match (object, producers.get(reference, near)) {
        (Some(object), _) if object.is_masked(&reference.key) => Origin::Masked,
        (Some(object), _) if object.data(&reference.key) == Some(None) => Origin::Hidden(
            ["data", "stringData", "binaryData"]
                .map(|field| object.document.value[field][&reference.key].clone())
                .into(),
        ),
        (Some(object), _) if object.source.is_some() => Origin::Readable,
        (_, Some(producer)) => Origin::Produced(producer.clone()),
        (Some(_), None) => Origin::Readable,
        (None, None) => Origin::NotAtHand,
    })
}

/// Why it cannot be told whether a value that both sides refer to changes. `None` if it can.
pub fn doubt(
    sides: [(&Side, &Config); 2],
    reference: &Reference,
    producers: &[Producers; 2],
) -> Result<Option<String>, live::Error> {
    let [(old, was), (new, is)] = sides;
    let name = format!("{} {}", reference.kind.name(), reference.name);
    let mut before = origin(old, was, reference, &producers[0])?;
    let after = origin(new, is, reference, &producers[1])?;
    if let (Origin::Produced(producer), true) = (&after, old.inventory.has_cluster()) {
        // It may not be ours to read, which is one more way not to know.
        let stored = old.inventory.get(producer.group(), producer.kind(), producer.name(), producer);
        before = stored.ok().flatten().map_or(before, Origin::Produced);
    }
    Ok(match (before, after) {
        (Origin::Readable, Origin::Readable) | (Origin::NotAtHand, Origin::NotAtHand) => None,
        (Origin::Masked, _) | (_, Origin::Masked) => {
            Some(format!("Flux has masked {name}, so it may have changed; give the repository, not what flux prints"))
        }
        (Origin::Hidden(was), Origin::Hidden(is)) => {
            (was != is).then(|| format!("{name} changes, but is encrypted or holds a variable"))
        }
        (Origin::Produced(was), Origin::Produced(is)) => {
            let [mut before, mut after] = applied::specs(&was, &is);
            for spec in [&mut before, &mut after].into_iter().filter_map(Value::as_object_mut) {
                spec.remove("refreshInterval");
            }
            (before != after).then(|| format!("{} {} changes, which may change {name}", is.kind(), is.name()))
        }
        (Origin::Readable, Origin::Hidden(_)) if old.inventory.has_cluster() => {
            Some(format!("{name} is encrypted or holds a variable, so it cannot be compared with the cluster's"))
        }
        _ => Some(format!("{name} cannot be read both before and after")),
    })
}

/// The variables whose values are not at hand, and that are defined differently after the change.
pub fn changed_variables([old, new]: [&Inventory; 2]) -> BTreeSet<HiddenVariable> {
    if old.has_cluster() { BTreeSet::new() } else { &old.hidden_variables ^ &new.hidden_variables }
}

/// The first of these variables that the group uses: in `objects`, in its class and Cluster, or in what it refers to.
pub fn used_variable(
    side: &Side,
    objects: &[Rc<Object>],
    variables: &BTreeSet<HiddenVariable>,
) -> Result<Option<String>, live::Error> {
    if variables.is_empty() {
        return Ok(None);
    }
    let mut objects = objects.to_vec();
    objects.extend(side.topology().into_iter().flat_map(|topology| topology.inputs().cloned()));
    if let Some(config) = &side.config {
        for reference in config.evaluation.inputs().references.keys() {
            objects.extend(referred(side, config, reference)?);
        }
    }
    Ok(objects.iter().find_map(|object| {
        let text = object.document.value.to_string();
        let uses = text.split("${").skip(1).map(|rest| rest.trim_start_matches('#'));
        let mut names = uses.filter_map(|rest| rest.split(|it: char| !it.is_ascii_alphanumeric() && it != '_').next());
        let reaches = |variable: &HiddenVariable, name: &str| {
            variable.name.as_ref().is_none_or(|own| own == name)
                && Path::new(object.relative_path()).starts_with(&variable.scope)
        };
        names.find(|name| variables.iter().any(|variable| reaches(variable, name))).map(str::to_owned)
    }))
}
