//! The files of one copy of a repository: their names, their content and their digests.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use globset::GlobMatcher;
use nodeadm_node::encoding::sha256;
use serde_json::Value;

use crate::input::{self, File, display_name, resolved};

/// A file or folder to read.
pub struct Given {
    pub path: PathBuf,
    /// The path as the user wrote it. It differs from `path` in a copy of a Git revision.
    pub shown: PathBuf,
}

impl Given {
    pub fn all(paths: &[PathBuf]) -> Vec<Given> {
        paths.iter().map(|path| Given { path: path.clone(), shown: path.clone() }).collect()
    }
}

/// Every path that is passed to it has been through [`resolved`].
pub(super) struct Tree {
    pub givens: Vec<Given>,
    pub excluded: Vec<GlobMatcher>,
    pub namespace: String,
    parsed: RefCell<HashMap<PathBuf, Rc<File>>>,
    digests: RefCell<HashMap<PathBuf, String>>,
}

impl Tree {
    pub fn new(givens: &[Given], excluded: &[GlobMatcher], namespace: &str) -> Tree {
        let real = |given: &Given| Given { path: resolved(&given.path), shown: given.shown.clone() };
        Tree {
            givens: givens.iter().map(real).collect(),
            excluded: excluded.to_vec(),
            namespace: namespace.to_owned(),
            parsed: Default::default(),
            digests: Default::default(),
        }
    }

    pub fn is_given(&self, path: &Path) -> bool {
        self.givens.iter().any(|given| path.starts_with(&given.path))
    }

    pub fn name(&self, path: &Path) -> String {
        let around = self.givens.iter().find(|given| path.starts_with(&given.path));
        let given = around.or_else(|| self.givens.iter().find(|given| given.path.is_absolute()));
        display_name(&given.map_or(path.to_owned(), |given| normalized(&given.shown.join(relative(&given.path, path)))))
    }

    /// A name that is the same in two copies of the repository.
    pub fn relative(&self, path: &Path) -> String {
        match &self.givens[..] {
            [only] => relative(&only.path, path).display().to_string(),
            _ => self.name(path),
        }
    }

    /// The folders above a given one do not count.
    pub fn is_excluded(&self, path: &Path) -> bool {
        let is_below = |path: &&Path| !self.givens.iter().any(|given| given.path.starts_with(path));
        self.excluded.iter().any(|pattern| path.ancestors().take_while(is_below).any(|path| pattern.is_match(path)))
    }

    /// A file that cannot be read counts as empty. The tool that needs it will say so.
    pub fn parsed(&self, path: &Path) -> Rc<File> {
        let parse = || Rc::new(input::parse(&self.name(path), &input::read_if_there(path)));
        self.parsed.borrow_mut().entry(path.to_owned()).or_insert_with(parse).clone()
    }

    pub fn first_value(&self, path: &Path) -> Value {
        values(&self.parsed(path)).next().cloned().unwrap_or_default()
    }

    pub fn digest(&self, path: &Path) -> String {
        let digest = || if path.is_file() { sha256(&input::read_if_there(path)) } else { path.is_dir().to_string() };
        self.digests.borrow_mut().entry(path.to_owned()).or_insert_with(digest).clone()
    }
}

pub(super) fn values(file: &File) -> impl Iterator<Item = &Value> {
    file.documents.iter().flatten().map(|document| &document.value)
}

/// Takes out `.` and `..` without asking the file system, as kustomize does.
pub(super) fn normalized(path: &Path) -> PathBuf {
    let mut result = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if result.file_name().is_some() => _ = result.pop(),
            Component::ParentDir if result.has_root() => {}
            other => result.push(other),
        }
    }
    result
}

/// The way from one resolved path to another.
pub(super) fn relative(from: &Path, to: &Path) -> PathBuf {
    let shared = from.components().zip(to.components()).take_while(|(one, other)| one == other).count();
    from.components().skip(shared).map(|_| Component::ParentDir).chain(to.components().skip(shared)).collect()
}

/// Whether a build in `folder` may read this path. A pull request must not get a CI runner's own files printed.
pub(super) fn may_read(folder: &Path, path: &Path) -> bool {
    let top = || folder.ancestors().find(|folder| folder.join(".git").exists());
    let is_inside = path.starts_with(folder) || top().is_none_or(|top| path.starts_with(top));
    !path.exists() || path.is_dir() || path.is_file() && is_inside
}
