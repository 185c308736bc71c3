//! Finds the files that were not given, but may use what is about to change.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::file::YamlFile;
use crate::input::{self, is_kustomization, resolved};

/// The top of the Git work tree that holds a resolved path.
pub(crate) fn repository_of(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| folder.join(".git").exists())
}

/// The other files of the Git repository. Outside one, those beside a named file and the kustomizations above.
pub(crate) fn read(paths: &[PathBuf], given: &[PathBuf]) -> Vec<YamlFile> {
    let paths = Vec::from_iter(paths.iter().map(|path| resolved(path)));
    let repositories: BTreeSet<&Path> = paths.iter().filter_map(|path| repository_of(path)).collect();
    let mut found: BTreeSet<PathBuf> = repositories.into_iter().flat_map(files_in_git).collect();
    for path in &paths {
        found.extend(path.parent().filter(|_| path.is_file()).into_iter().flat_map(files_in));
        found.extend(path.ancestors().flat_map(files_in).filter(|file| is_kustomization(file)));
    }
    let mut seen: HashSet<PathBuf> = given.iter().map(|path| resolved(path)).collect();
    let here = resolved(Path::new("."));
    let is_yaml = |path: &Path| path.extension().is_some_and(|it| it == "yaml" || it == "yml" || it == "json");
    found
        .iter()
        .filter(|path| (is_yaml(path) || is_kustomization(path)) && path.is_file() && seen.insert(resolved(path)))
        .filter_map(|path| {
            let bytes = input::read(path).ok()?;
            let text = input::Decoded::lossy(&bytes).text;
            let may_matter = ["cluster.x-k8s.io", "EKSConfig", "/spec/", "sourceRef", "repoURL"]
                .iter()
                .any(|word| text.contains(word));
            let path = path.strip_prefix(&here).unwrap_or(path);
            (may_matter || is_kustomization(path)).then(|| YamlFile::read(path, &bytes))?
        })
        .collect()
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

/// Git knows which files to ignore. Without it, the whole folder is read.
fn files_in_git(top: &Path) -> Vec<PathBuf> {
    let arguments = ["ls-files", "-z", "--cached", "--others", "--exclude-standard"];
    match Command::new("git").args(arguments).current_dir(top).output() {
        Ok(output) if output.status.success() => {
            String::from_utf8_lossy(&output.stdout).split('\0').map(|name| top.join(name)).collect()
        }
        _ => input::editable_files(&[top.to_owned()]).unwrap_or_default(),
    }
}
