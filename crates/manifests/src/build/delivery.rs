//! What the Flux and Argo CD objects have in common: each names a source, and says how to build it.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use nodeadm_api::views::group_of;
use serde_json::{Value, json};

use super::envsubst::Variables;
use super::kustomization::{self, Role};
use super::locate::Layer;
use super::roots::Candidates;
use super::tools::Job;
use super::tree::{Tree, normalized};
use super::{argo, flux, items, text};
use crate::input::resolved;
use crate::inventory::namesakes::{Namesakes, Resolution};
use crate::object::{Id, Object};

pub(super) const REMOTE: &str = "built from a source that is not in this repository";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Kustomization,
    HelmRelease,
    Application,
    /// It makes deliveries from a template, which is not evaluated here.
    Set,
}

impl Kind {
    pub fn of(object: &Value) -> Option<Kind> {
        match (group_of(text(&object["apiVersion"])), text(&object["kind"])) {
            ("kustomize.toolkit.fluxcd.io", "Kustomization") => Some(Kind::Kustomization),
            ("helm.toolkit.fluxcd.io", "HelmRelease") => Some(Kind::HelmRelease),
            ("argoproj.io", "Application") => Some(Kind::Application),
            ("argoproj.io", "ApplicationSet") | ("fluxcd.controlplane.io", "ResourceSet") => Some(Kind::Set),
            _ => None,
        }
    }
}

/// The paths in its sources that a delivery names.
pub(super) fn paths(object: &Value) -> Vec<&str> {
    let spec = &object["spec"];
    let named = match Kind::of(object) {
        Some(Kind::Kustomization) => vec![&spec["path"]],
        Some(Kind::HelmRelease) if spec["chart"]["spec"]["sourceRef"]["kind"] != "HelmRepository" => {
            vec![&spec["chart"]["spec"]["chart"]]
        }
        Some(Kind::Application) => items(&spec["sources"]).chain([&spec["source"]]).map(|it| &it["path"]).collect(),
        _ => Vec::new(),
    };
    named.into_iter().filter_map(Value::as_str).filter(|path| !is_top(path)).collect()
}

pub(super) fn is_top(path: &str) -> bool {
    path.trim_matches(['.', '/']).is_empty()
}

/// The file or folder at a path from the top of a repository, if it is there and inside it.
pub(super) fn inside(top: &Path, path: impl AsRef<Path>) -> Option<PathBuf> {
    let path = path.as_ref();
    let found = resolved(&normalized(&top.join(path.strip_prefix("/").unwrap_or(path))));
    (found.exists() && found.starts_with(top)).then_some(found)
}

/// How to get the objects of one root or source.
#[derive(Default)]
pub(super) struct Plan {
    pub job: Job,
    pub gap: Option<Gap>,
    pub variables: Option<Variables>,
    /// The namespace of objects that name none.
    pub namespace: String,
    /// The `labels` and `annotations` that every object gets.
    pub metadata: Value,
    /// The patches and values that the delivery brings, in the order in which they take effect.
    pub layers: Vec<Layer>,
    pub secrets: BTreeSet<String>,
}

/// What a build lacks.
pub(super) struct Gap {
    /// Completes the sentence "It is ...".
    pub what: String,
    /// Whether it may also change the objects that were built, and not only add others.
    pub may_change_objects: bool,
}

impl Plan {
    pub fn unread(what: impl Into<String>) -> Plan {
        Plan { gap: Some(Gap { what: what.into(), may_change_objects: true }), ..Default::default() }
    }

    /// `edited` replaces the folder's kustomization.
    pub fn kustomize(tree: &Tree, folder: &Path, edited: Option<Value>) -> Plan {
        let (job, left_out) = kustomization::job(tree, folder, edited);
        let changer = left_out.iter().find(|(_, role)| !matches!(role, Role::Resource | Role::Generator));
        let gap = changer
            .or(left_out.first())
            .map(|(name, _)| Gap { what: format!("built in part from {name}"), may_change_objects: changer.is_some() });
        Plan { job, gap, ..Default::default() }
    }

    pub fn lacking_dependency(name: Option<String>) -> Option<Gap> {
        Plan::unread(format!("a chart whose dependency {} is not in this repository", name?)).gap
    }
}

/// What a delivery's plan may draw on.
pub(super) struct Context<'a> {
    pub tree: &'a Tree,
    pub pool: &'a Pool,
    pub candidates: &'a Candidates,
    /// The index of the given path that has led to the delivery.
    pub given: usize,
}

impl Context<'_> {
    /// The top of the repository that this path starts at.
    pub fn top(&self, path: &str) -> PathBuf {
        self.candidates.top(self.tree, self.given, path)
    }
}

/// One plan for each of the delivery's sources.
pub(super) fn plans(object: &Rc<Object>, context: &Context) -> Vec<Plan> {
    match Kind::of(&object.document.value) {
        Some(Kind::Kustomization) => vec![flux::kustomization(object, context)],
        Some(Kind::HelmRelease) => vec![flux::release(object, context)],
        Some(Kind::Application) => argo::plans(object, context),
        Some(Kind::Set) | None => vec![Plan::unread("a template for other objects, which is not evaluated")],
    }
}

/// The ConfigMaps, Secrets, sources and deliveries that have been read so far.
#[derive(Default)]
pub(super) struct Pool {
    by_id: HashMap<Id, Namesakes>,
    /// The ConfigMaps and Secrets, and what makes Secrets.
    by_name: HashMap<String, Vec<Rc<Object>>>,
}

impl Pool {
    pub fn of<'a>(objects: impl Iterator<Item = &'a Rc<Object>>) -> Pool {
        let mut pool = Pool::default();
        for object in objects {
            let has_data = ["ConfigMap", "Secret"].contains(&object.kind());
            if has_data || object.group().ends_with(".toolkit.fluxcd.io") {
                pool.by_id.entry(object.id()).or_default().add(object.clone());
            }
            if let Some(name) = object.produced_secret().or(has_data.then(|| object.name())) {
                pool.by_name.entry(name.to_owned()).or_default().push(object.clone());
            }
        }
        pool
    }

    /// The object that a delivery means by a reference with a `kind`, a `name` and perhaps a `namespace`.
    pub fn find(&self, group: &str, reference: &Value, near: &Object) -> Option<Rc<Object>> {
        let namespace = reference["namespace"].as_str().unwrap_or(&near.namespace);
        let id = [group, text(&reference["kind"]), namespace, text(&reference["name"])].map(str::to_owned);
        match self.by_id.get(&id)?.resolve(near, self.by_id.get(&near.id()))? {
            Resolution::Found(object) => Some(object),
            Resolution::Ambiguous(_) | Resolution::Foreign(_) => None,
        }
    }

    /// The content of the ConfigMap or Secret that a reference means or, failing that, of all that it might mean.
    pub fn content(&self, reference: &Value, near: &Object) -> Value {
        let namesakes = || self.by_name.get(text(&reference["name"])).cloned().unwrap_or_default();
        let objects = self.find("", reference, near).map_or_else(namesakes, |found| vec![found]);
        let content = |object: &Rc<Object>| json!(["data", "stringData", "spec"].map(|it| &object.document.value[it]));
        json!([reference, Vec::from_iter(objects.iter().map(content))])
    }
}
