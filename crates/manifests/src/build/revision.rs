//! A copy of a Git revision, to compare the work tree with. Neither the work tree nor `.git` is written to.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

use super::tree::{Given, Tree, normalized, values};
use super::{Error, Repository, delivery, text};
use crate::input::{self, resolved};

pub struct Revision {
    scratch: TempDir,
    commit: String,
    /// The top of the work tree.
    top: PathBuf,
    paths: Vec<PathBuf>,
}

impl Revision {
    /// Copies the whole revision, since a root may read files outside `paths`.
    pub fn check_out(name: &str, paths: &[PathBuf]) -> Result<Revision, Error> {
        let first = resolved(paths.first().map_or(Path::new("."), PathBuf::as_path));
        let folder = first.ancestors().find(|folder| folder.is_dir()).unwrap_or(Path::new("."));
        let top = resolved(Path::new(git(folder, &["rev-parse", "--show-toplevel"], None)?.trim_end()));
        let wanted = format!("{name}^{{commit}}");
        let commit = git(&top, &["rev-parse", "--verify", "--end-of-options", &wanted], None)
            .map_err(|_| Error::Git(format!("there is no revision {name}; a shallow clone must fetch it first")))?;
        let revision = Revision {
            scratch: tempfile::tempdir()?,
            commit: commit.trim_end().to_owned(),
            top,
            paths: paths.to_vec(),
        };
        revision.export(&revision.top, &revision.commit, &revision.copy())?;
        // This marks the top, as it does in the work tree.
        fs::create_dir_all(revision.copy().join(".git"))?;
        Ok(revision)
    }

    fn copy(&self) -> PathBuf {
        resolved(self.scratch.path()).join("tree")
    }

    /// Checks a commit out through an index of its own, and likewise each submodule that the work tree has.
    fn export(&self, repository: &Path, commit: &str, target: &Path) -> Result<(), Error> {
        let index = self.scratch.path().join(format!("index-{commit}"));
        let run = |arguments: &[&str]| git(repository, arguments, Some(&index));
        run(&["read-tree", commit])?;
        run(&["checkout-index", "--all", &format!("--prefix={}/", target.display())])?;
        for entry in run(&["ls-files", "--stage", "-z"])?.split('\0').filter_map(|it| it.strip_prefix("160000 ")) {
            if let Some((commit, path)) =
                entry.split_once(" 0\t").filter(|(_, it)| repository.join(it).join(".git").exists())
            {
                self.export(&repository.join(path), commit, &target.join(path))?;
            }
        }
        Ok(())
    }

    /// The paths in the copy. One that the revision does not have yet is empty.
    pub fn givens(&self) -> Result<Vec<Given>, Error> {
        let given = |shown: &PathBuf| {
            // A link may have led elsewhere in the revision, so it is kept if it is in the work tree.
            let spellings = [normalized(&resolved(Path::new(".")).join(shown)), resolved(shown)];
            let within = spellings.iter().find_map(|path| path.strip_prefix(&self.top).ok());
            let within = within.filter(|_| !input::is_stdin(shown));
            let outside = || Error::Git(format!("{} is not in the repository", input::display_name(shown)));
            let path = self.copy().join(within.ok_or_else(outside)?);
            if path.symlink_metadata().is_err() {
                fs::create_dir_all(path.parent().unwrap_or(&path))?;
                if shown.is_file() { fs::write(&path, "")? } else { fs::create_dir(&path)? }
            }
            Ok(Given { path, shown: shown.clone() })
        };
        self.paths.iter().map(given).collect()
    }

    /// The changed files that no build has read, but that may reach what was built: they deliver it, define a variable
    /// in it, or hold an object that it refers to.
    pub fn unread_changes(&self, old: &Repository, new: &Repository) -> Result<Vec<String>, Error> {
        let tree = Tree::new(&Given::all(&self.paths), &[], "");
        if tree.is_given(&self.top) {
            return Ok(Vec::new());
        }
        let changed = git(&self.top, &["diff-index", "--name-only", "-z", &self.commit, "--"], None)?
            + &git(&self.top, &["ls-files", "--others", "--exclude-standard", "-z"], None)?;
        let users = new
            .objects
            .iter()
            .filter(|it| it.group().ends_with("cluster.x-k8s.io") || it.group().ends_with("fluxcd.io"));
        let specs: String = users.map(|object| object.document.value["spec"].to_string()).collect();
        let reaches = |object: &Value| {
            let (kind, name) = (text(&object["kind"]), &object["metadata"]["name"]);
            let delivers =
                delivery::paths(object).into_iter().filter_map(|path| delivery::inside(&self.top, path)).any(
                    |folder| tree.is_given(&folder) || tree.givens.iter().any(|given| given.path.starts_with(&folder)),
                );
            let maps = [&object["data"], &object["stringData"], &object["spec"]["postBuild"]["substitute"]];
            let mut variables = maps.into_iter().filter_map(Value::as_object).flat_map(|map| map.keys());
            let is_referred = ["Secret", "ConfigMap", "ClusterClass", "Template"].iter().any(|end| kind.ends_with(end))
                && specs.contains(&format!("\"name\":{name}"))
                && !new.objects.iter().any(|object| object.kind() == kind && *name == object.name());
            delivers || is_referred || variables.any(|variable| specs.contains(&format!("${{{variable}")))
        };
        let mut names = Vec::new();
        for within in changed.split('\0').map(Path::new).filter(|path| input::has_manifest_extension(path)) {
            let path = self.top.join(within);
            let name = tree.name(&path);
            if tree.is_given(&path) || old.outside.contains_key(&name) || new.outside.contains_key(&name) {
                continue;
            }
            let [was, is] = [self.copy().join(within), path].map(|path| input::parse("", &input::read_if_there(&path)));
            let differs =
                |one, other| values(one).any(|object| !values(other).any(|it| it == object) && reaches(object));
            names.extend((differs(&was, &is) || differs(&is, &was)).then_some(name));
        }
        Ok(names)
    }
}

fn git(folder: &Path, arguments: &[&str], index: Option<&Path>) -> Result<String, Error> {
    let mut command = Command::new("git");
    command
        .current_dir(folder)
        .args(["-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false"])
        .args(arguments);
    command.envs(index.map(|index| ("GIT_INDEX_FILE", index))).stdin(Stdio::null());
    let output = command.output().map_err(|error| Error::Git(format!("git does not start: {error}")))?;
    if !output.status.success() {
        return Err(Error::Git(format!("git says: {}", String::from_utf8_lossy(&output.stderr).trim())));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
