//! Which of several objects of one name is meant. Repositories repeat names, in a folder or a file for each cluster.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use crate::object::Object;

/// The objects in the files that share a group, kind, namespace and name.
#[derive(Default)]
pub struct Namesakes {
    all: Vec<Rc<Object>>,
    /// An index by each file and folder that holds one of them, so that a lookup costs the same however many there are.
    scopes: OnceCell<HashMap<PathBuf, Scope>>,
}

struct Scope {
    /// The choice among all that are at or below this path.
    anywhere: Choice,
    /// The choice among those in the folder's own files, leaving out its subfolders.
    directly: Option<Choice>,
}

#[derive(Clone)]
struct Choice {
    object: Rc<Object>,
    /// Another candidate whose content differs.
    rival: Option<Rc<Object>>,
}

impl Choice {
    fn add(&mut self, object: &Rc<Object>) {
        if self.rival.is_none() && self.object.document.value != object.document.value {
            self.rival = Some(object.clone());
        }
    }
}

pub enum Resolution {
    Found(Rc<Object>),
    /// These two are equally near, and their content differs.
    Ambiguous([Rc<Object>; 2]),
    /// The nearest candidate lies beside another object with the referrer's name, so it seems to belong to that one.
    Foreign(Rc<Object>),
}

impl Namesakes {
    pub fn add(&mut self, object: Rc<Object>) {
        self.all.push(object);
    }

    /// Picks the candidate in the file of `near`, or else in the smallest folder around that file. `peers` are the
    /// namesakes of `near`.
    pub(crate) fn resolve(&self, near: &Object, peers: Option<&Namesakes>) -> Option<Resolution> {
        let peers = peers.filter(|peers| peers.all.len() > 1);
        if let ([only], None) = (&self.all[..], peers) {
            return Some(Resolution::Found(only.clone()));
        }
        let (shared, scope) = around(near).find_map(|path| Some((path, self.scopes().get(path)?)))?;
        let Choice { object, rival } = scope.directly.as_ref().unwrap_or(&scope.anywhere).clone();
        let branch = around(&object).take_while(|path| *path != shared).last();
        let is_foreign = peers.zip(branch).is_some_and(|(peers, branch)| peers.scopes().contains_key(branch));
        Some(match rival {
            Some(rival) => Resolution::Ambiguous([object, rival]),
            None if is_foreign => Resolution::Foreign(object),
            None => Resolution::Found(object),
        })
    }

    fn scopes(&self) -> &HashMap<PathBuf, Scope> {
        self.scopes.get_or_init(|| {
            let mut scopes = HashMap::<PathBuf, Scope>::new();
            // Within a file the last counts, as it does when the file is applied.
            for same_file in self.all.chunk_by(|one, other| file_of(one) == file_of(other)) {
                let Some(object) = same_file.last() else { continue };
                let alone = || Choice { object: object.clone(), rival: None };
                for (height, path) in around(object).enumerate() {
                    let scope =
                        scopes.entry(path.to_owned()).or_insert_with(|| Scope { anywhere: alone(), directly: None });
                    scope.anywhere.add(object);
                    if height == 1 {
                        scope.directly.get_or_insert_with(alone).add(object);
                    }
                }
            }
            scopes
        })
    }
}

/// For a built object, its build counts as a file.
fn file_of(object: &Object) -> &Path {
    &object.origin.position
}

/// The object's file, and then each folder around that. The last is the empty path, which holds everything.
fn around(object: &Object) -> impl Iterator<Item = &Path> {
    let file = file_of(object);
    file.ancestors().chain(file.has_root().then_some(Path::new("")))
}
