//! One object part of the way through a build, as it was and as it is migrated.

use std::collections::HashMap;

use serde_json::Value;

use crate::migrate::follow::fields::{self, FLAGS};
use crate::migrate::follow::launch::{self, MACHINE_TEMPLATE};
use crate::migrate::follow::left::NotRewritten;
use crate::migrate::follow::pointer::{at, set, text};
use crate::migrate::is_eks_config;
use crate::migrate::manifest::Manifest;

pub const NAME: &str = "/metadata/name";

/// The machine templates that were renamed, by their old names.
pub type Renamed<'a> = HashMap<&'a str, &'a Manifest>;

#[derive(Clone)]
pub struct Object {
    pub manifest: usize,
    pub old: Value,
    pub new: Value,
    /// Each old and new name that it has had. A selector may use an earlier one.
    pub names: Vec<[String; 2]>,
    pub namespaces: Vec<String>,
    pub(crate) is_kept_too: bool,
    pub is_migrated: bool,
}

impl Object {
    pub fn new(index: usize, manifest: &Manifest) -> Object {
        let (old, new) = (manifest.old.clone(), manifest.new.clone());

        Object {
            manifest: index,
            names: vec![[&old, &new].map(|value| text(value, NAME).to_owned())],
            namespaces: vec![manifest.namespace().to_owned()],
            is_kept_too: manifest.is_kept_too,
            is_migrated: ["apiVersion", "spec"].iter().any(|key| old[key] != new[key])
                || at(&old, NAME) != at(&new, NAME),
            old,
            new,
        }
    }

    pub fn kind(&self) -> &str {
        text(&self.old, "/kind")
    }

    pub(crate) fn is_renamed(&self) -> bool {
        self.names.iter().any(|[old, new]| old != new)
    }

    /// Where its spec is, if it is an EKSConfig or a template of one.
    pub(crate) fn eks_spec(&self) -> Option<&'static str> {
        is_eks_config(self.kind()).then(|| fields::spec_of(self.kind()))
    }

    pub(crate) fn rename(&mut self, prefix: &str, suffix: &str) {
        let names = [&mut self.old, &mut self.new].map(|value| {
            let name = format!("{prefix}{}{suffix}", text(value, NAME));
            set(value, NAME, name.as_str().into());
            name
        });
        if !self.names.contains(&names) {
            self.names.push(names);
        }
    }

    /// What this object becomes, once the old one is patched to this.
    pub(crate) fn patched_to(&self, old: Value, renamed: &Renamed) -> Result<Object, NotRewritten> {
        let mut new = old.clone();
        if old.is_null() {
            return Ok(Object { old, new, ..self.clone() });
        }
        if let Some(spec) = self.eks_spec() {
            set(&mut new, spec, fields::converted(at(&old, spec)));
        } else if self.is_migrated && launch::settings_of(self.kind()).is_some() {
            new = launch::corrected(self.kind(), &self.old, new)?;
        } else if let Some(spec) = new.get_mut("spec") {
            self.follow_references(spec, false, renamed)?;
        }
        if self.is_migrated
            && self.kind() == "ClusterClass"
            && let Some(patches) = new.pointer_mut("/spec/patches")
        {
            *patches = self.class_patches(&old)?;
        }
        for pointer in ["/apiVersion", "/kind"] {
            set(&mut new, pointer, at(&self.new, pointer).clone());
        }
        if self.is_renamed() {
            if at(&old, NAME) != at(&self.old, NAME) {
                return Err(NotRewritten::Name);
            }
            set(&mut new, NAME, at(&self.new, NAME).clone());
        }
        let mut patched = Object { old, new, ..self.clone() };
        patched.rename("", "");
        Ok(patched)
    }

    fn follow_references(&self, value: &mut Value, leaves_al2: bool, renamed: &Renamed) -> Result<(), NotRewritten> {
        if value["kind"] == MACHINE_TEMPLATE && value["name"].is_string() {
            let name = text(value, "/name").to_owned();
            let was_there = || self.old["spec"].to_string().contains(&value.to_string());
            match renamed.get(name.as_str()) {
                Some(template) if leaves_al2 => value["name"] = at(&template.new, NAME).clone(),
                Some(template) if !template.is_kept_too => return Err(NotRewritten::MachineTemplate(name)),
                None if leaves_al2 && !was_there() => return Err(NotRewritten::MachineTemplate(name)),
                _ => {}
            }
            return Ok(());
        }
        fields::redirect(value);
        let leaves_al2 = value.get("bootstrap").map_or(leaves_al2, |own| own.to_string().contains("\"EKSConfig"));
        match value {
            Value::Object(map) => {
                map.values_mut().try_for_each(|inner| self.follow_references(inner, leaves_al2, renamed))
            }
            Value::Array(list) => {
                list.iter_mut().try_for_each(|inner| self.follow_references(inner, leaves_al2, renamed))
            }
            _ => Ok(()),
        }
    }

    /// An overlay may append patches that have nothing to do with the migration.
    fn class_patches(&self, patched: &Value) -> Result<Value, NotRewritten> {
        let [before, after, migrated] = [&self.old, patched, &self.new]
            .map(|class| at(class, "/spec/patches").as_array().map_or(&[][..], Vec::as_slice));
        let added = after.strip_prefix(before).ok_or(NotRewritten::ClassPatches)?;
        let said = Value::from(added).to_string();
        let is_concerned = ["/ami", "eksLookupType", "imageLookup", "cloudInit", "\"external\""]
            .iter()
            .any(|word| said.contains(word));
        if is_concerned || fields::mentions_old_kind(&said) {
            return Err(NotRewritten::ClassPatches);
        }
        Ok([migrated, added].concat().into())
    }

    /// Whether a value has the settings of the migrated object. Flags may come in any order.
    pub(crate) fn means(&self, value: &Value) -> bool {
        let meaning = |value: &Value| {
            let mut value = value.clone();
            if let Some(spec) = self.eks_spec() {
                if let Some(Value::Array(flags)) = value.pointer_mut(&format!("{spec}{FLAGS}")) {
                    flags.sort_by_key(Value::to_string);
                }
                prune(&mut value);
            }
            value["spec"].clone()
        };
        meaning(&self.new) == meaning(value)
    }
}

/// Drops what is empty, and says whether anything is left.
fn prune(value: &mut Value) -> bool {
    match value {
        Value::Object(map) => {
            map.retain(|_, inner| prune(inner));
            !map.is_empty()
        }
        Value::Array(list) => !list.is_empty(),
        _ => !value.is_null(),
    }
}
