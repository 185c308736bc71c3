//! Finds objects in the files or, failing that, in a live cluster.

mod namesakes;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use nodeadm_checks::{Finding, rules};
use nodeadm_node::FieldPath;

use crate::diagnostic::Diagnostic;
use crate::flags::Connection;
pub use crate::input::Skipped;
use crate::input::{Document, File, Origin, Repository, Source};
use crate::live::{self, Live};
use crate::object::Id;
pub use crate::object::Object;
use namesakes::{Namesakes, Resolution};

type Index = HashMap<String, Rc<Object>>;

#[derive(Default)]
pub struct Inventory {
    pub from_files: Vec<Rc<Object>>,
    pub skipped: Vec<Skipped>,
    by_id: HashMap<Id, Namesakes>,
    /// The warnings about ambiguous references, by the file and id of the object that holds the reference.
    doubts: RefCell<HashMap<(String, Id), Vec<Diagnostic>>>,
    live: Option<Rc<Live>>,
    fetched: RefCell<HashMap<Id, Vec<Rc<Object>>>>,
    /// By group, kind, namespace and the index's name.
    indexes: RefCell<HashMap<Id, Rc<Index>>>,
    pub namespace: String,
    /// Set if Clusters in other namespaces could not be listed, though they may use a class in the files.
    pub is_missing_clusters: Cell<bool>,
}

impl Inventory {
    /// Files that could not be read add nothing.
    pub fn new(files: Vec<File>, connection: &Connection, live: Option<Rc<Live>>) -> Inventory {
        let files = files.into_iter().map(|file| (file, Origin::default())).collect();
        Inventory::of(Repository { files, skipped: Vec::new() }, connection, live)
    }

    pub fn of(repository: Repository, connection: &Connection, live: Option<Rc<Live>>) -> Inventory {
        let namespace = connection
            .namespace
            .as_deref()
            .or(live.as_deref().map(Live::default_namespace))
            .unwrap_or("default")
            .to_owned();
        let mut inventory = Inventory { live, namespace, skipped: repository.skipped, ..Default::default() };
        for (File { source, documents }, origin) in repository.files {
            let origin = Rc::new(origin);
            for document in documents.into_iter().flatten() {
                let object = inventory.object(document, Some(source.clone()), origin.clone());
                inventory.by_id.entry(object.id()).or_default().add(object.clone());
                inventory.from_files.push(object);
            }
        }
        inventory
    }

    /// Several files may hold an object of one name, so this takes the one closest to `near`. If that is ambiguous, it
    /// notes a warning and asks only the cluster.
    pub fn get(&self, group: &str, kind: &str, name: &str, near: &Object) -> Result<Option<Rc<Object>>, live::Error> {
        self.get_near_either(group, kind, name, near, None)
    }

    /// Like [`Inventory::get`], but the place of `other` can settle or raise an ambiguity. For a template that several
    /// clusters share, `other` is the MachineDeployment.
    pub(crate) fn get_near_either(
        &self,
        group: &str,
        kind: &str,
        name: &str,
        near: &Object,
        other: Option<&Object>,
    ) -> Result<Option<Rc<Object>>, live::Error> {
        let id = [group, kind, &near.namespace, name].map(str::to_owned);
        let meant = |near: &Object| self.by_id.get(&id)?.resolve(near, self.by_id.get(&near.written_id()));
        match (meant(near), other.and_then(meant).zip(other)) {
            (Some(Resolution::Found(object)), Some((Resolution::Foreign(same), other)))
                if Rc::ptr_eq(&object, &same) =>
            {
                self.note_ambiguity(&Resolution::Foreign(same), other);
            }
            (Some(Resolution::Found(object)), _)
            | (Some(Resolution::Ambiguous(_)), Some((Resolution::Found(object), _))) => {
                return Ok(Some(object));
            }
            (Some(doubt), _) => self.note_ambiguity(&doubt, near),
            (None, _) => {}
        }
        if name.is_empty() { Ok(None) } else { Ok(self.fetch(id)?.pop()) }
    }

    fn note_ambiguity(&self, doubt: &Resolution, near: &Object) {
        let file = |object: &Object| object.source.as_ref().map(|source| source.name.clone()).unwrap_or_default();
        let [_, kind, _, name] = near.written_id();
        let (object, why) = match doubt {
            Resolution::Found(_) => return,
            Resolution::Ambiguous([one, other]) => (one, format!("differs between {} and {}", file(one), file(other))),
            Resolution::Foreign(one) => (one, format!("in {} seems to belong to another {kind} {name}", file(one))),
        };
        let problem = format!("the {} {} {why}, so it is not taken from the files", object.kind(), object.name());
        let fix = "keep it in this file or folder, or give one cluster's files at a time";
        let finding = Finding::new(&rules::REFERENCE_AMBIGUOUS, FieldPath::default(), problem, fix);
        let diagnostic = Diagnostic { object: format!("{kind}/{name}"), ..Diagnostic::of(&finding, near) };
        self.doubts.borrow_mut().entry((file(near), near.written_id())).or_default().push(diagnostic);
    }

    /// Whether a lookup from this object has so far found several candidates, and taken none.
    pub fn is_in_doubt(&self, object: &Object) -> bool {
        let file = object.source.as_ref().map(|source| source.name.clone()).unwrap_or_default();
        self.doubts.borrow().contains_key(&(file, object.written_id()))
    }

    /// Takes the warnings about ambiguous lookups, so that each is reported once.
    pub fn take_doubts(&self) -> Vec<Diagnostic> {
        self.doubts.borrow_mut().values_mut().flat_map(std::mem::take).collect()
    }

    /// Whether the object is in any file, or in the cluster.
    pub fn has(&self, group: &str, kind: &str, namespace: &str, name: &str) -> Result<bool, live::Error> {
        let id = [group, kind, namespace, name].map(str::to_owned);
        Ok(self.by_id.contains_key(&id) || !name.is_empty() && !self.fetch(id)?.is_empty())
    }

    /// Asks the cluster first. Use it for an object that controllers fill in, of which a manifest shows only a part.
    pub(crate) fn get_preferring_live(
        &self,
        group: &str,
        kind: &str,
        name: &str,
        near: &Object,
    ) -> Result<Option<Rc<Object>>, live::Error> {
        let live = if name.is_empty() { None } else { self.live(group, kind, &near.namespace, name)?.pop() };
        if live.is_some() { Ok(live) } else { self.get(group, kind, name, near) }
    }

    /// Asks only the cluster. An empty name lists all objects of the kind, and an empty namespace means all namespaces.
    pub fn live(&self, group: &str, kind: &str, namespace: &str, name: &str) -> Result<Vec<Rc<Object>>, live::Error> {
        self.fetch([group, kind, namespace, name].map(str::to_owned))
    }

    /// Lists live objects and indexes them by `key_of`. The index is cached under `name`, so many lookups cost one pass.
    pub(crate) fn live_index(
        &self,
        name: &str,
        group: &str,
        kind: &str,
        namespace: &str,
        key_of: impl Fn(&Object) -> Option<String>,
    ) -> Result<Rc<Index>, live::Error> {
        let id = [group, kind, namespace, name].map(str::to_owned);
        if let Some(index) = self.indexes.borrow().get(&id) {
            return Ok(index.clone());
        }
        let listed = self.live(group, kind, namespace, "")?;
        let index = Rc::new(listed.into_iter().filter_map(|object| Some((key_of(&object)?, object))).collect());
        self.indexes.borrow_mut().insert(id, Rc::clone(&index));
        Ok(index)
    }

    pub(crate) fn is_in_files(&self, object: &Object) -> bool {
        self.by_id.contains_key(&object.id())
    }

    /// Whether kustomize may change it with a patch or a replacement, which is not applied here.
    pub fn is_patched(&self, object: &Object) -> bool {
        object.origin.patched.iter().any(|targets| targets.may_match(object.kind(), object.name()))
    }

    pub fn has_cluster(&self) -> bool {
        self.live.is_some()
    }

    fn fetch(&self, id: Id) -> Result<Vec<Rc<Object>>, live::Error> {
        let Some(live) = &self.live else { return Ok(Vec::new()) };
        if let Some(found) = self.fetched.borrow().get(&id) {
            return Ok(found.clone());
        }
        let [group, kind, namespace, name] = &id;
        let values = match live.get(group, kind, namespace, name)? {
            Some(list) if name.is_empty() => list["items"].as_array().cloned().unwrap_or_default(),
            found => Vec::from_iter(found),
        };
        let found: Vec<_> =
            values.into_iter().map(|value| self.object(Document::of(value), None, Rc::default())).collect();
        self.fetched.borrow_mut().insert(id, found.clone());
        Ok(found)
    }

    fn object(&self, document: Document, source: Option<Rc<Source>>, origin: Rc<Origin>) -> Rc<Object> {
        let namespace = document.value["metadata"]["namespace"]
            .as_str()
            .filter(|given| !given.is_empty())
            .unwrap_or(&self.namespace)
            .to_owned();
        Rc::new(Object { document, source, namespace, origin, made_from: None })
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn read(files: &[(&str, &str)], folder: &str) -> Inventory {
        let tree = tempfile::tempdir().unwrap();
        for (name, content) in files {
            let path = tree.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
        }
        Inventory::of(Repository::read(&[tree.path().join(folder)], &[]).unwrap(), &Default::default(), None)
    }

    #[test]
    fn an_edit_to_anything_that_was_not_evaluated_changes_one_digest() {
        let flux = "{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: f}, \
                    spec: {postBuild: {substituteFrom: [{name: vars}]}}}";
        let release =
            "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: r}, spec: {values: OLD}}";
        let kustomization = "resources: [../../base, .made/a.yaml]\npatches: [{path: p.yaml}]\n\
                             secretGenerator: [{files: [key=token]}]\n";
        // Each file, and what its edit must show in.
        let tree = [
            ("top/chart/Chart.yaml", "version: OLD", "chart"),
            ("top/chart/templates/_helpers.tpl", "OLD", "chart"),
            ("top/chart/values.yaml", "a: OLD", "chart"),
            ("top/prod.yaml", "a: OLD", "prod.yaml"),
            ("top/release.yaml", release, "release.yaml"),
            ("top/flux.yaml", flux, ""),
            ("top/vars.yaml", "{kind: ConfigMap, metadata: {name: vars}, data: {a: OLD}}", "flux.yaml"),
            ("top/plain.yaml", "{kind: ConfigMap, metadata: {name: plain}, data: {a: OLD}}", ""),
            ("top/broken.yaml", "[OLD", "broken.yaml"),
            ("top/a/kustomization.yaml", &format!("# OLD\n{kustomization}"), ""),
            ("top/b/kustomization.yaml", "namePrefix: OLD", "b/kustomization.yaml"),
            ("top/a/p.yaml", "a: OLD", "a/p.yaml"),
            ("top/a/token", "OLD", "a/kustomization.yaml"),
            ("top/a/.made/a.yaml", "a: OLD", "a/kustomization.yaml"),
            ("base/kustomization.yaml", "resources: [a.yaml]\nnamePrefix: OLD", "a/kustomization.yaml"),
            ("base/a.yaml", "a: OLD", "a/kustomization.yaml"),
        ];
        let files = tree.map(|(name, content, _)| (name, content));
        let before = read(&files, "top").skipped;
        for (name, content, wanted) in tree {
            let after = read(&[&files[..], &[(name, &content.replace("OLD", "NEW"))]].concat(), "top").skipped;
            let changed = before.iter().zip(&after).filter(|(old, new)| old.digest != new.digest);
            assert_eq!(changed.map(|(old, _)| old.relative.as_str()).collect::<String>(), wanted, "{name}");
        }
    }

    #[test]
    fn only_what_a_patch_can_reach_counts_as_patched() {
        let objects = "{kind: A, metadata: {name: one}}\n---\n{kind: A, metadata: {name: two}}\n---\n\
                       {kind: B, metadata: {name: three}}";
        for (base, overlay, wanted) in [
            ("", "", ""),
            ("", "patches: [{path: p.yaml}]", "one"),
            ("namePrefix: p-", "patches: [{path: p.yaml}]", "one two"),
            ("", "patchesStrategicMerge: ['{kind: A, metadata: {name: two}}']", "two"),
            ("", "patches: [{patch: '[]', target: {kind: A, name: 't.*'}}]", "one two"),
            ("", "patches: [{patch: '[]', target: {labelSelector: a=b}}]", "one two three"),
            ("", "replacements: [{targets: [{select: {kind: B}}]}]", "three"),
            ("", "components: [../component]", "three"),
        ] {
            let files = [
                ("base/kustomization.yaml", &*format!("resources: [all.yaml]\n{base}")),
                ("base/all.yaml", objects),
                ("apart/all.yaml", objects),
                ("component/kustomization.yaml", "kind: Component\npatches: [{patch: '[]', target: {kind: B}}]"),
                ("prod/kustomization.yaml", &format!("resources: [../base]\n{overlay}")),
                ("prod/p.yaml", "{kind: A, metadata: {name: one}}"),
            ];
            let inventory = read(&files, "");
            let patched = Vec::from_iter(inventory.from_files.iter().filter(|object| inventory.is_patched(object)));
            assert!(patched.iter().all(|object| object.relative_path() == "base/all.yaml"));
            assert_eq!(Vec::from_iter(patched.iter().map(|object| object.name())).join(" "), wanted, "{overlay}");
        }
    }
}
