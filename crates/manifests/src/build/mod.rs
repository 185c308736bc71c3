//! A repository as the cluster would be given it.
//!
//! Each root is built with the user's own kustomize or Helm, and with what a Flux or Argo CD object in the files sets.
//! Such an object is called a delivery here. Whatever cannot be built is listed as [`Unread`].

mod argo;
mod chart;
mod delivery;
mod envsubst;
mod flux;
mod kustomization;
mod locate;
mod output;
mod revision;
mod roots;
mod tools;
mod tree;
mod walk;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::PathBuf;
use std::rc::Rc;

use globset::GlobMatcher;

use crate::input::{File, ReadError};
use crate::inventory::Object;
pub(crate) use locate::{Recipe, Spot, Wanted};
pub use revision::Revision;
pub use roots::patch_files;
pub use tools::Builder;
pub use tree::Given;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error("{0} holds no Kubernetes object; did the command that writes it fail?")]
    Empty(String),
    #[error("building {root} needs {tool}, which is not on PATH; install it, or leave that out with --exclude")]
    MissingTool { root: String, tool: &'static str },
    #[error("cannot build {root}: {why}")]
    Failed { root: String, why: String },
    #[error("cannot write to a temporary folder: {0}")]
    Scratch(#[from] std::io::Error),
    #[error("--base: {0}")]
    Git(String),
}

/// Where an object comes from.
#[derive(Clone, Default)]
pub struct Origin {
    /// Its file or root from the folder that was given, followed by the deliveries that lead to it.
    pub relative: String,
    /// The same path as it is shown. Of several objects with one name, a reference means the nearest by this.
    pub(crate) position: PathBuf,
    /// The `relative` of the outermost file or root.
    root: String,
    /// Why the cluster may be given something other than what was built.
    pub doubt: Option<String>,
    /// The file that holds a built object's manifest or template.
    pub file: Option<PathBuf>,
    /// `None` for an object that was read as it is written.
    pub(crate) recipe: Option<Rc<Recipe>>,
}

/// Something that could reach a node group, and that was not built.
pub struct Unread {
    pub name: String,
    /// Identifies it in another copy of the repository.
    pub relative: String,
    /// Completes the sentence "It is ...".
    pub what: String,
    pub kind: UnreadKind,
    /// Changes whenever anything that it is made from does.
    pub digest: String,
    root: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum UnreadKind {
    Source,
    /// A file that has a finding of its own.
    Fault,
    /// The URL and revision of a source for which the files stand in.
    Revision,
}

/// A Flux variable whose value is not at hand.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct HiddenVariable {
    /// It reaches the objects whose [`Origin::relative`] is at or below this path.
    pub scope: String,
    /// `None` for all the variables of a ConfigMap or Secret that is not in the files.
    pub name: Option<String>,
    /// The digest of its ciphertext, or of whatever else defines it.
    pub digest: String,
}

#[derive(Default)]
pub struct Repository {
    pub objects: Vec<Rc<Object>>,
    /// The namespace of objects that name none.
    pub namespace: String,
    pub unreadable: Vec<File>,
    pub unread: Vec<Unread>,
    pub hidden_variables: BTreeSet<HiddenVariable>,
    /// What the builds have copied from Secrets into other objects. No output may show it.
    pub secrets: BTreeSet<String>,
    /// The digest of each file that a build has read outside the given paths, by its name.
    pub outside: BTreeMap<String, String>,
    roots: HashSet<String>,
    /// For each file and folder that a build has read: its root, and whether a delivery led there.
    used: HashMap<String, (String, bool)>,
}

impl Repository {
    /// A file or base that a change takes out of use stays on disk, where it looks like a root of its own. This drops
    /// such roots, and likewise those that the change first puts to use, so that their groups are seen to go or come.
    pub fn drop_unused(old: &mut Repository, new: &mut Repository) {
        let unused = |side: &Repository, other: &Repository, counts_deliveries: bool| -> HashSet<String> {
            let is_unused = |root: &&String| {
                other.used.get(*root).is_some_and(|(user, is_delivered)| {
                    user != *root && (side.roots.contains(user) || *is_delivered && counts_deliveries)
                })
            };
            side.roots.iter().filter(is_unused).cloned().collect()
        };
        // When a repository gets its first delivery, what that delivers was applied in some other way before.
        let had_deliveries = old.used.values().any(|(_, is_delivered)| *is_delivered);
        let roots = [unused(old, new, had_deliveries), unused(new, old, true)];
        for (side, roots) in [old, new].into_iter().zip(roots) {
            side.objects.retain(|object| !roots.contains(&object.origin.root));
            side.unread.retain(|unread| !roots.contains(&unread.root));
        }
    }
}

impl Builder {
    /// `namespace` is that of objects which name none.
    pub fn read(&mut self, givens: &[Given], excluded: &[GlobMatcher], namespace: &str) -> Result<Repository, Error> {
        let tree = Rc::new(tree::Tree::new(givens, excluded, namespace));
        let candidates = roots::Candidates::find(&tree, givens)?;
        walk::run(self, &tree, &candidates)
    }
}

fn items(list: &serde_json::Value) -> impl Iterator<Item = &serde_json::Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &serde_json::Value) -> &str {
    value.as_str().unwrap_or_default()
}
