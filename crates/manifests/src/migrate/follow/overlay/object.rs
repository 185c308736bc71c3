//! One object part of the way through a build, as it was and as it is migrated.

use serde_json::Value;

use crate::migrate::follow::fields;
use crate::migrate::follow::launch::{self, MACHINE_TEMPLATE};
use crate::migrate::follow::left::NotRewritten;
use crate::migrate::follow::pointer::{at, set, text};
use crate::migrate::manifest::Manifest;
use crate::migrate::scope::Scope;
use crate::migrate::{groups, is_eks_config, meaning};

pub const NAME: &str = "/metadata/name";

/// Where a patched object's references are looked up.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub manifests: &'a [Manifest],
    pub scope: &'a Scope,
}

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
    pub is_bystander: bool,
}

impl Object {
    pub fn new(index: usize, manifest: &Manifest) -> Object {
        let (old, new) = (manifest.old.clone(), manifest.new.clone());

        Object {
            manifest: index,
            names: vec![[&old, &new].map(|value| text(value, NAME).to_owned())],
            namespaces: vec![manifest.namespace().to_owned()],
            is_kept_too: manifest.is_kept_too,
            is_bystander: manifest.is_bystander,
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

    /// Where its spec is, if it is an EKSConfig or a template of one, and is migrated.
    pub(crate) fn eks_spec(&self) -> Option<&'static str> {
        (self.is_migrated && is_eks_config(self.kind())).then(|| fields::spec_of(self.kind()))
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
    pub(crate) fn patched_to(&self, old: Value, context: Context) -> Result<Object, NotRewritten> {
        let mut new = old.clone();
        if old.is_null() {
            return Ok(Object { old, new, ..self.clone() });
        }
        if let Some(spec) = self.eks_spec() {
            set(&mut new, spec, fields::converted(at(&old, spec)));
        } else if self.is_migrated && launch::settings_of(self.kind()).is_some() {
            new = launch::corrected(self.kind(), &self.old, new)?;
        } else if self.kind() == "ClusterClass" {
            new = self.patched_class(new)?;
        } else if self.kind() == "Cluster" {
            if let Some(class) = groups::class_of(&old, self.manifest, context.manifests, context.scope) {
                new = groups::with_twins(&old, &class.new);
            }
        } else if let Some(spec) = new.get_mut("spec").filter(|_| !self.is_bystander) {
            self.follow_references(spec, false, context)?;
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

    fn follow_references(&self, value: &mut Value, leaves_al2: bool, context: Context) -> Result<(), NotRewritten> {
        if value["kind"] == MACHINE_TEMPLATE && value["name"].is_string() {
            let name = text(value, "/name").to_owned();
            let was_there = || self.old["spec"].to_string().contains(&value.to_string());
            let mut found = context.scope.find(self.manifest, value).into_iter().map(|it| &context.manifests[it]);
            match found.find(|template| template.name() != text(&template.new, NAME)) {
                Some(template) if leaves_al2 => value["name"] = at(&template.new, NAME).clone(),
                Some(template) if !template.is_kept_too => return Err(NotRewritten::MachineTemplate(name)),
                None if leaves_al2 && was_there() => {
                    value["name"] = self.new_machine_template().unwrap_or(&name).into()
                }
                None if leaves_al2 => return Err(NotRewritten::MachineTemplate(name)),
                _ => {}
            }
            return Ok(());
        }
        fields::redirect(value);
        let leaves_al2 = value.get("bootstrap").map_or(leaves_al2, |own| own.to_string().contains("\"EKSConfig"));
        match value {
            Value::Object(map) => {
                map.values_mut().try_for_each(|inner| self.follow_references(inner, leaves_al2, context))
            }
            Value::Array(list) => {
                list.iter_mut().try_for_each(|inner| self.follow_references(inner, leaves_al2, context))
            }
            _ => Ok(()),
        }
    }

    fn new_machine_template(&self) -> Option<&str> {
        at(&self.new, "/spec/template/spec/infrastructureRef/name").as_str()
    }

    /// An overlay may append patches that reach no workers, and change anything but the workers and the patches.
    fn patched_class(&self, mut patched: Value) -> Result<Value, NotRewritten> {
        if !self.is_migrated {
            return Ok(patched);
        }
        let [before, after, migrated] = [&self.old, &patched, &self.new]
            .map(|class| at(class, "/spec/patches").as_array().map_or(&[][..], Vec::as_slice));
        let added = after.strip_prefix(before).ok_or(NotRewritten::ClassPatches)?;
        let said = Value::from(added).to_string();
        let reaches_workers =
            ["machineDeploymentClass", "machinePoolClass", "\"external\""].iter().any(|word| said.contains(word));
        if reaches_workers || patched["spec"]["workers"] != self.old["spec"]["workers"] {
            return Err(NotRewritten::ClassPatches);
        }
        let patches = [migrated, added].concat();
        if !patches.is_empty() {
            set(&mut patched, "/spec/patches", patches.into());
        }
        set(&mut patched, "/spec/workers", self.new["spec"]["workers"].clone());
        Ok(patched)
    }

    /// Whether a value has the settings of the migrated object.
    pub(crate) fn means(&self, value: &Value) -> bool {
        meaning::of_spec(&self.new) == meaning::of_spec(value)
    }
}
