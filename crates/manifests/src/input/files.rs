//! Finds files and reads them.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use globset::GlobMatcher;

use super::MOST_FILE_BYTES;

const STDIN: &str = "-";
const KUSTOMIZATION_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
/// A few links among folders can lead to the same files in countless ways.
const MOST_LINKED_FOLDERS: usize = 10_000;

#[derive(Debug, thiserror::Error)]
#[error("{}: {source}", path.display())]
pub struct ReadError {
    path: PathBuf,
    source: std::io::Error,
}

/// A file that the user named, or that is in a folder that the user named.
pub(crate) struct Found {
    pub path: PathBuf,
    /// Its path from that folder. Empty if the user named the file itself.
    pub relative: PathBuf,
    /// Its path as [`resolved`] gives it.
    pub real: PathBuf,
    pub is_broken_link: bool,
}

impl Found {
    pub(crate) fn is_named(&self) -> bool {
        self.relative.as_os_str().is_empty()
    }

    pub(crate) fn is_manifest(&self) -> bool {
        self.is_named() || has_manifest_extension(&self.path)
    }

    /// A named file is also excluded if a folder above it is. For other files the walk has already tested the folders.
    pub(crate) fn is_excluded(&self, excluded: &[GlobMatcher]) -> bool {
        let judged = self.path.ancestors().take(if self.is_named() { usize::MAX } else { 1 });
        excluded.iter().any(|pattern| judged.clone().any(|path| pattern.is_match(path)))
    }
}

/// Replaces each folder by all its files, in order. Hidden folders are not entered.
pub(crate) fn expand(paths: &[PathBuf], excluded: &[GlobMatcher]) -> Result<Vec<Found>, ReadError> {
    let mut walk = Walk { excluded, files: Vec::new(), open: Vec::new(), linked_folders: 0 };
    for path in paths {
        let found = Found { path: path.clone(), relative: PathBuf::new(), real: resolved(path), is_broken_link: false };
        if path.is_dir() && !is_stdin(path) {
            walk.enter(&found)?;
        } else if is_stdin(path) || !found.is_excluded(excluded) {
            walk.files.push(found);
        }
    }
    let mut seen = HashSet::new();
    walk.files.retain(|file| seen.insert(file.path.clone()));
    Ok(walk.files)
}

struct Walk<'a> {
    excluded: &'a [GlobMatcher],
    files: Vec<Found>,
    /// The folders that the walk is in. A link to one of them, or to a folder around one, would lead in a circle.
    open: Vec<PathBuf>,
    linked_folders: usize,
}

impl Walk<'_> {
    fn enter(&mut self, folder: &Found) -> Result<(), ReadError> {
        let failed = |source| ReadError { path: folder.path.clone(), source };
        let mut entries =
            fs::read_dir(&folder.path).and_then(Iterator::collect::<Result<Vec<_>, _>>).map_err(failed)?;
        entries.sort_by_key(fs::DirEntry::file_name);
        self.open.push(folder.real.clone());
        for entry in entries {
            let (path, name, kind) = (entry.path(), entry.file_name(), entry.file_type().map_err(failed)?);
            let real = if kind.is_symlink() { resolved(&path) } else { folder.real.join(&name) };
            let is_broken_link = kind.is_symlink() && !path.exists();
            let found = Found { path, relative: folder.relative.join(&name), real, is_broken_link };
            if found.is_excluded(self.excluded) {
                continue;
            }
            if kind.is_file() || is_broken_link || found.path.is_file() {
                self.files.push(found);
            } else if found.path.is_dir()
                && !is_hidden(&name)
                && !self.open.iter().any(|it| it.starts_with(&found.real))
            {
                self.linked_folders += usize::from(kind.is_symlink());
                if self.linked_folders > MOST_LINKED_FOLDERS {
                    let why =
                        format!("more than {MOST_LINKED_FOLDERS} links lead to folders; leave some out with --exclude");
                    return Err(failed(std::io::Error::other(why)));
                }
                self.enter(&found)?;
            }
        }
        self.open.pop();
        Ok(())
    }
}

pub fn is_kustomization(path: &Path) -> bool {
    path.file_name().is_some_and(|name| KUSTOMIZATION_NAMES.iter().any(|known| name == *known))
}

pub(crate) fn kustomization_in(folder: &Path) -> Option<PathBuf> {
    KUSTOMIZATION_NAMES.iter().map(|name| folder.join(name)).find(|file| file.is_file())
}

pub(crate) fn has_manifest_extension(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known))
}

fn is_hidden(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".")
}

pub fn is_stdin(path: &Path) -> bool {
    path == Path::new(STDIN)
}

pub fn display_name(path: &Path) -> String {
    match path.strip_prefix(".").unwrap_or(path) {
        _ if is_stdin(path) => "<stdin>".to_owned(),
        rest if rest.as_os_str().is_empty() => ".".to_owned(),
        rest => rest.display().to_string(),
    }
}

/// One spelling for each file, so that `overlay/../base` is `base`.
pub fn resolved(path: &Path) -> PathBuf {
    fs::canonicalize(path).unwrap_or_else(|_| path.to_owned())
}

/// The folders around a resolved path, outwards, as far as the top of its Git repository.
pub(crate) fn folders_around(path: &Path) -> impl Iterator<Item = &Path> {
    std::iter::successors(Some(path), |inner| inner.parent().filter(|_| !inner.join(".git").exists())).skip(1)
}

/// Reads at most one byte more than a file may have, which is enough to refuse it.
pub fn read(path: &Path) -> Result<Vec<u8>, ReadError> {
    let failed = |source| ReadError { path: path.to_owned(), source };
    let reader: Box<dyn Read> =
        if is_stdin(path) { Box::new(std::io::stdin()) } else { Box::new(fs::File::open(path).map_err(failed)?) };
    let mut bytes = Vec::new();
    reader.take(MOST_FILE_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(failed)?;
    Ok(bytes)
}

/// Reads a path that a manifest names. The result is empty unless that is a regular file which can be read.
pub(crate) fn read_if_there(path: &Path) -> Vec<u8> {
    if path.is_file() { read(path).unwrap_or_default() } else { Vec::new() }
}
