//! Values that reach a node but cannot be read in the files: encrypted or external Secrets, and Flux's variables.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use nodeadm_node::{Reference, SourceKind};
use serde_json::Value;

use super::applied;
use super::side::{Config, Side};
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
    Produced(Rc<Object>),
    NotAtHand,
}

fn origin(side: &Side, config: &Config, reference: &Reference, producers: &Producers) -> Result<Origin, live::Error> {
    let near = &config.group.source;
    let object = side.inventory.get("", reference.kind.name(), &reference.name, near)?;
    Ok(match (object, producers.get(reference, near)) {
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

/// The variables that Flux Kustomizations in the files define differently after the change.
pub fn changed_variables(inventories: [&Inventory; 2]) -> Result<BTreeSet<String>, live::Error> {
    if inventories[0].has_cluster() {
        return Ok(BTreeSet::new());
    }
    let (before, after) = (definitions(inventories[0])?, definitions(inventories[1])?);
    Ok(before.symmetric_difference(&after).map(|[name, ..]| name.clone()).collect())
}

/// Lists each variable as its name, its Kustomization's name, and its value.
fn definitions(inventory: &Inventory) -> Result<BTreeSet<[String; 3]>, live::Error> {
    let mut definitions = BTreeSet::new();
    for object in inventory.from_files.iter().filter(|object| object.group() == "kustomize.toolkit.fluxcd.io") {
        let mut add = |values: &Value| {
            for (name, value) in values.as_object().into_iter().flatten() {
                definitions.insert([name.clone(), object.name().to_owned(), value.to_string()]);
            }
        };
        let post_build = &object.document.value["spec"]["postBuild"];
        add(&post_build["substitute"]);
        for from in post_build["substituteFrom"].as_array().into_iter().flatten() {
            let [kind, name] = ["kind", "name"].map(|field| from[field].as_str().unwrap_or_default());
            if let Some(source) = inventory.get("", kind, name, object)? {
                add(&source.document.value["data"]);
                add(&source.document.value["stringData"]);
            }
        }
    }
    Ok(definitions)
}

/// The first of these variables that the object uses.
pub fn used_variable<'a>(object: &Object, variables: &'a BTreeSet<String>) -> Option<&'a String> {
    if variables.is_empty() {
        return None;
    }
    let text = object.document.value.to_string();
    let mut names = text
        .split("${")
        .skip(1)
        .filter_map(|rest| rest.split(|it: char| !it.is_ascii_alphanumeric() && it != '_').next());
    names.find_map(|name| variables.get(name))
}
