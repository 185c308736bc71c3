//! The manifests of one node group, or of one ClusterClass and its Cluster.

use fastrand::Rng;
use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::{plain, topology};
use crate::api::{Id, merged, text};
use crate::launch::Kind;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Plain(Kind),
    Topology,
}

#[derive(Clone)]
pub struct Folder {
    /// The name of its MachineDeployment, MachinePool or Cluster.
    pub name: String,
    pub shape: Shape,
    /// In the order in which they are applied, with the owner or Cluster last. An edit keeps each in its place.
    pub objects: Vec<Value>,
}

pub struct Edit {
    pub name: String,
    /// The folder after the edit.
    pub folder: Folder,
    pub is_repair: bool,
}

impl Folder {
    pub fn kind(&self) -> Kind {
        match self.shape {
            Shape::Plain(kind) => kind,
            Shape::Topology => Kind::Deployment,
        }
    }

    /// What the plugin calls its node groups.
    pub fn titles(&self) -> Vec<String> {
        let Id { namespace, name, .. } = Id::of(self.objects.last().unwrap());
        let title = format!("{} {namespace}/{name}", self.kind().owner());
        match self.shape {
            Shape::Plain(_) => vec![title],
            Shape::Topology => topology::GROUPS.iter().map(|group| format!("{title}-{group}")).collect(),
        }
    }

    /// A random edit that changes the text of a manifest.
    pub fn edit(&self, rng: &mut Rng, has_capa: bool) -> Edit {
        loop {
            let mut folder = self.clone();
            let name = match self.shape {
                Shape::Plain(Kind::Deployment) if has_capa && rng.bool() => {
                    plain::edit_machine_template(rng, &mut folder.objects)
                }
                Shape::Plain(kind) => plain::edit(rng, kind, &mut folder.objects),
                Shape::Topology => topology::edit(rng, &mut folder.objects),
            };
            if folder.objects != self.objects {
                return Edit { name, folder, is_repair: false };
            }
        }
    }

    /// The variables that its ClusterClass defines, if it has one.
    pub fn variable_definitions(&self) -> Option<&Value> {
        self.objects.iter().find(|object| object["kind"] == "ClusterClass").map(|class| &class["spec"]["variables"])
    }

    /// Its objects, with a fixed word for the time in each `rollout.after`, so that they are the same in every run.
    pub fn timeless_objects(&self) -> Value {
        fn erase_times(value: &mut Value) {
            if let Some(after) = value.pointer_mut("/rollout/after") {
                *after = "TIME".into();
            }
            match value {
                Value::Array(items) => items.iter_mut().for_each(erase_times),
                Value::Object(fields) => fields.values_mut().for_each(erase_times),
                _ => {}
            }
        }
        let mut objects = json!(self.objects);
        erase_times(&mut objects);
        objects
    }

    /// Its objects that differ from the other's.
    pub fn changed_from<'a>(&'a self, other: &'a Folder) -> impl Iterator<Item = &'a Value> {
        self.objects.iter().filter(|object| !other.objects.contains(object))
    }
}

pub fn merge(target: &mut Value, patch: Value) {
    *target = merged(target.take(), &patch);
}

/// Sets the field, or removes it if it is set.
pub fn toggle(parent: &mut Value, field: &str, value: Value) {
    let value = if parent[field].is_null() { value } else { Value::Null };
    merge(parent, json!({field: value}));
}

/// Gives an object a new name, and returns it.
pub fn rename(rng: &mut Rng, object: &mut Value) -> Value {
    let stem = text(&object["metadata"]["name"]).split('.').next().unwrap();
    object["metadata"]["name"] = format!("{stem}.{}", word(rng)).into();
    object["metadata"]["name"].clone()
}

pub fn word(rng: &mut Rng) -> String {
    format!("w{:06x}", rng.u32(..1 << 24))
}

pub fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

pub fn instance_type(rng: &mut Rng) -> String {
    format!("{}.{}", pick(rng, &["m5", "c5", "r5", "m6i"]), pick(rng, &["large", "xlarge", "2xlarge", "4xlarge"]))
}

pub fn zone(rng: &mut Rng) -> &'static str {
    pick(rng, &["us-west-2a", "us-west-2b"])
}

/// The present time, as `rollout.after` takes it.
pub fn now() -> Value {
    Timestamp::from_second(Timestamp::now().as_second()).unwrap().to_string().into()
}

pub fn next_patch_version(version: &Value) -> Value {
    let (minor, patch) = text(version).rsplit_once('.').unwrap();
    format!("{minor}.{}", patch.parse::<u32>().unwrap() + 1).into()
}
