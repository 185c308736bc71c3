//! Finds files and reads them.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use globset::GlobMatcher;

use super::MOST_FILE_BYTES;

const STDIN: &str = "-";

#[derive(Debug, thiserror::Error)]
#[error("{}: {source}", path.display())]
pub struct ReadError {
    path: PathBuf,
    source: std::io::Error,
}

/// A file that the user named, or that is in a folder that the user named.
pub(super) struct Found {
    pub path: PathBuf,
    /// Its path from that folder. Empty if the user named the file itself.
    pub relative: PathBuf,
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

/// Replaces each folder by all its files, in order. Hidden folders and links to folders are not entered.
pub(super) fn expand(paths: &[PathBuf], excluded: &[GlobMatcher]) -> Result<Vec<Found>, ReadError> {
    let mut files = Vec::new();
    for path in paths {
        let found = Found { path: path.clone(), relative: PathBuf::new() };
        if path.is_dir() && !is_stdin(path) {
            walk(&found, excluded, &mut files)?;
        } else if is_stdin(path) || !found.is_excluded(excluded) {
            files.push(found);
        }
    }
    let mut seen = HashSet::new();
    files.retain(|file| seen.insert(file.path.clone()));
    Ok(files)
}

fn walk(folder: &Found, excluded: &[GlobMatcher], files: &mut Vec<Found>) -> Result<(), ReadError> {
    let entries = fs::read_dir(&folder.path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let mut entries = entries.map_err(|source| ReadError { path: folder.path.clone(), source })?;
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries {
        let found = Found { path: entry.path(), relative: folder.relative.join(entry.file_name()) };
        if found.is_excluded(excluded) {
            continue;
        }
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            if !is_hidden(&entry.file_name()) {
                walk(&found, excluded, files)?;
            }
        } else if found.path.is_file() {
            files.push(found);
        }
    }
    Ok(())
}

fn has_manifest_extension(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known))
}

fn is_hidden(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".")
}

/// Whether the manifests at this path are read, when it lies at `within` in a folder that was given.
pub(super) fn is_read(path: &Path, within: &Path) -> bool {
    !within.iter().any(is_hidden) && (has_manifest_extension(path) || !path.is_file())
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
pub(super) fn folders_around(path: &Path) -> impl Iterator<Item = &Path> {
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

/// Reads a path that a kustomization names. The result is empty unless that is a regular file which can be read.
pub(super) fn read_if_there(path: &Path) -> Vec<u8> {
    if path.is_file() { read(path).unwrap_or_default() } else { Vec::new() }
}
