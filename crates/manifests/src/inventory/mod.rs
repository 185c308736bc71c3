//! Finds objects in the files or, failing that, in a live cluster.

pub(crate) mod namesakes;

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use nodeadm_checks::{Finding, rules};
use nodeadm_node::FieldPath;

use crate::build::{HiddenVariable, Origin, Repository, Unread};
use crate::diagnostic::Diagnostic;
use crate::flags::Connection;
use crate::input::{Document, File};
use crate::live::{self, Live};
use crate::object::Id;
pub use crate::object::Object;
use namesakes::{Namesakes, Resolution};

type Index = HashMap<String, Rc<Object>>;

#[derive(Default)]
pub struct Inventory {
    pub from_files: Vec<Rc<Object>>,
    pub unread: Vec<Unread>,
    pub hidden_variables: BTreeSet<HiddenVariable>,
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
        let (namespace, mut objects) = (connection.default_namespace(live.as_deref()).to_owned(), Vec::new());
        for File { source, documents } in files {
            let origin = Rc::new(Origin::of_file(&source.name));
            let object = |document| Object::new(document, Some(source.clone()), origin.clone(), &namespace);
            objects.extend(documents.into_iter().flatten().map(object));
        }
        Inventory::with(objects, namespace, live)
    }

    pub fn of(repository: Repository, live: Option<Rc<Live>>) -> Inventory {
        let Repository { objects, namespace, unread, hidden_variables, .. } = repository;
        Inventory { unread, hidden_variables, ..Inventory::with(objects, namespace, live) }
    }

    fn with(from_files: Vec<Rc<Object>>, namespace: String, live: Option<Rc<Live>>) -> Inventory {
        let mut by_id = HashMap::<Id, Namesakes>::new();
        from_files.iter().for_each(|object| by_id.entry(object.id()).or_default().add(object.clone()));
        Inventory { from_files, by_id, live, namespace, ..Default::default() }
    }

    /// Several files may hold an object of one name, so this takes the one closest to `near`. If that is ambiguous, it
    /// notes a warning and asks only the cluster.
    pub fn get(&self, group: &str, kind: &str, name: &str, near: &Object) -> Result<Option<Rc<Object>>, live::Error> {
        self.get_near_either(group, kind, name, near, None)
    }

    /// Like [`Inventory::get`], but the place of `other` can settle or raise an ambiguity. For a template that several
    /// clusters share, `other` is the MachineDeployment.
    pub fn get_near_either(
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
        let file = |object: &Object| object.file_name().to_owned();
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
        self.doubts.borrow().contains_key(&(object.file_name().to_owned(), object.written_id()))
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
        let found: Vec<_> = values
            .into_iter()
            .map(|value| Object::new(Document::of(value), None, Rc::default(), &self.namespace))
            .collect();
        self.fetched.borrow_mut().insert(id, found.clone());
        Ok(found)
    }
}
