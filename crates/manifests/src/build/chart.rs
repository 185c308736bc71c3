//! A local Helm chart with a release's values, and a copy of both for `helm template`.

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::Serialize;
use serde_json::{Value, json};

use super::kustomization::Role;
use super::tools::{Job, Work};
use super::tree::{Tree, may_read, normalized};
use super::{items, text};
use crate::input::{self, resolved};

const DEEPEST_DEPENDENCY: usize = 5;

#[derive(Default, Serialize)]
pub(super) struct Release {
    pub name: String,
    pub namespace: String,
    /// Texts of YAML. A later one overrides those before it.
    pub values: Vec<String>,
    /// Arguments such as `--set=a=b`.
    pub settings: Vec<String>,
    /// Whether the chart's own `values.yaml` is left out.
    pub replaces_defaults: bool,
    /// Lists of kustomize patches, which are applied to the result one after the other.
    pub patches: Vec<Value>,
    /// Each file's path in the chart, and on disk.
    #[serde(skip)]
    pub files: Vec<(PathBuf, PathBuf)>,
}

pub(super) fn is_chart(folder: &Path) -> bool {
    folder.join("Chart.yaml").is_file()
}

/// Each file's path in the folder, and on disk.
pub(super) fn files_in(folder: &Path) -> Vec<(PathBuf, PathBuf)> {
    let found = input::expand(&[folder.to_owned()], &[]).unwrap_or_default().into_iter();
    found.filter(|file| file.real.is_file()).map(|file| (file.relative, file.real)).collect()
}

/// Plans the rendering of a chart. `value_files` are those that `release.values` were read from. Also returns the name
/// of a dependency that is not in the repository, without which there is nothing to run.
pub(super) fn job(tree: &Tree, chart: &Path, mut release: Release, value_files: &[PathBuf]) -> (Job, Option<String>) {
    let mut reads = Vec::new();
    let missing = add_chart(tree, chart, Path::new(""), &mut release.files, &mut reads).err();
    reads.extend(release.files.iter().map(|(_, file)| file).chain(value_files).cloned());
    let settings = json!([release, Vec::from_iter(release.files.iter().map(|(name, _)| name.display().to_string()))]);
    let work = match reads.iter().find(|path| !may_read(chart, path)) {
        Some(path) => Work::Refused(format!("it reads {}, which is no file of the repository", path.display())),
        None if missing.is_some() => Work::Nothing,
        None => Work::Helm(release),
    };
    (Job::new(tree, chart, reads.into_iter().map(|path| (path, Role::Input)).collect(), &settings, work), missing)
}

/// Puts a `file://` dependency where `helm dependency build` would.
fn add_chart(
    tree: &Tree,
    chart: &Path,
    within: &Path,
    files: &mut Vec<(PathBuf, PathBuf)>,
    folders: &mut Vec<PathBuf>,
) -> Result<(), String> {
    let own = files_in(chart);
    folders.push(chart.to_owned());
    files.extend(own.iter().map(|(name, file)| (within.join(name), file.clone())));
    for dependency in items(&tree.first_value(&chart.join("Chart.yaml"))["dependencies"]) {
        let name = text(&dependency["name"]);
        let place = Path::new("charts").join(name);
        let is_archive = |file: &Path| {
            file.to_string_lossy().starts_with(&format!("{}-", place.display()))
                && file.extension().is_some_and(|extension| extension == "tgz")
        };
        if own.iter().any(|(file, _)| file.starts_with(&place) || is_archive(file)) {
            continue;
        }
        let local = text(&dependency["repository"]).strip_prefix("file://");
        let is_sound = !name.contains(['/', '\\']) && name != ".." && within.iter().count() < 2 * DEEPEST_DEPENDENCY;
        match local.map(|path| resolved(&normalized(&chart.join(path)))).filter(|path| is_sound && is_chart(path)) {
            Some(inner) => add_chart(tree, &inner, &within.join(place), files, folders)?,
            None => return Err(name.to_owned()),
        }
    }
    Ok(())
}

impl Release {
    /// Copies the chart and the values to `place`. Returns helm's arguments for a run in that folder.
    pub fn stage(&self, place: &Path) -> io::Result<Vec<String>> {
        for (name, file) in &self.files {
            let copy = place.join("chart").join(name);
            fs::create_dir_all(copy.parent().unwrap_or(place))?;
            if !(self.replaces_defaults && name == Path::new("values.yaml")) {
                fs::copy(file, copy)?;
            }
        }
        let mut arguments = vec!["template".to_owned(), format!("--namespace={}", self.namespace)];
        for (number, values) in self.values.iter().enumerate() {
            fs::write(place.join(format!("values-{number}.yaml")), values)?;
            arguments.push(format!("--values=values-{number}.yaml"));
        }
        arguments.extend(self.settings.iter().cloned());
        arguments.extend(["--", &self.name, "./chart"].map(str::to_owned));
        Ok(arguments)
    }

    /// The template that Helm names in a comment above each object, after the chart's name.
    pub fn template_of(&self, document: &str) -> Option<&PathBuf> {
        let (_, path) = document.lines().find_map(|line| line.strip_prefix("# Source: "))?.split_once('/')?;
        self.files.iter().find(|(name, _)| name == Path::new(path)).map(|(_, file)| file)
    }
}
