//! A copy of the files that the builds read, with the edits made.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use tempfile::TempDir;

use crate::input::resolved;
use crate::migrate::save::Change;
use crate::migrate::surroundings::repository_of;

pub(super) struct Copy {
    /// It stands for the root of the file system, so that every relative path leads where it did.
    top: PathBuf,
    _scratch: TempDir,
}

impl Copy {
    /// `paths` are resolved files and folders.
    pub fn new(paths: impl Iterator<Item = PathBuf>, changes: &[Change]) -> io::Result<Copy> {
        let mut scratch = tempfile::Builder::new();
        #[cfg(unix)]
        scratch.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let scratch = scratch.tempdir()?;
        let copy = Copy { top: resolved(scratch.path()), _scratch: scratch };
        let edits = changes.iter().map(|change| (resolved(&change.path), &change.bytes[..])).collect();
        for path in paths {
            // A build finds the top of its repository by this folder.
            repository_of(&path).map_or(Ok(()), |top| fs::create_dir_all(copy.of(top).join(".git")))?;
            copy.add(&path, &edits)?;
        }
        Ok(copy)
    }

    pub fn of(&self, path: &Path) -> PathBuf {
        self.top.join(PathBuf::from_iter(path.components().filter(|part| matches!(part, Component::Normal(_)))))
    }

    pub fn prefix(&self) -> String {
        self.top.display().to_string()
    }

    fn add(&self, path: &Path, edits: &HashMap<PathBuf, &[u8]>) -> io::Result<()> {
        let target = self.of(path);
        if !path.exists() || path.ends_with(".git") || path == self.top {
            return Ok(());
        }
        let is_new = target.symlink_metadata().is_err();
        fs::create_dir_all(target.parent().unwrap_or(&target))?;
        if path.is_symlink() {
            if is_new {
                link(&self.of(&resolved(path)), &target)?;
                // A link to a folder around it is followed by no walk, and may lead to the whole disk.
                if !path.starts_with(resolved(path)) {
                    self.add(&resolved(path), edits)?;
                }
            }
            return Ok(());
        }
        if path.is_dir() {
            fs::create_dir_all(&target)?;
            return fs::read_dir(path)?.try_for_each(|entry| self.add(&entry?.path(), edits));
        }
        match edits.get(path) {
            Some(bytes) => fs::write(target, bytes),
            None if is_new && path.is_file() => fs::copy(path, target).map(drop),
            None => Ok(()),
        }
    }
}

#[cfg(unix)]
fn link(to: &Path, at: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(to, at)
}

#[cfg(not(unix))]
fn link(_: &Path, _: &Path) -> io::Result<()> {
    Err(io::Error::other("they hold a link"))
}
