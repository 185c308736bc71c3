//! Sorts a repository's files into manifests, and what only Helm or kustomize can make manifests of.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use globset::GlobMatcher;
use nodeadm_node::encoding::sha256;
use serde_json::Value;

use super::files::{self, Found, ReadError, display_name, folders_around, resolved};
use super::gitops::{self, ValueSources};
use super::kustomize::{self, Kustomizations, Targets};
use super::{File, Skipped, parse_keeping};

/// A manifest file's path in its repository, and what the kustomizations that include it may patch.
#[derive(Default)]
pub struct Origin {
    pub relative: String,
    pub patched: Vec<Rc<Targets>>,
}

#[derive(Default)]
pub struct Repository {
    pub files: Vec<(File, Origin)>,
    pub skipped: Vec<Skipped>,
}

impl Repository {
    /// Documents that are not Kubernetes objects are dropped as they are read.
    pub fn read(paths: &[PathBuf], excluded: &[GlobMatcher]) -> Result<Repository, ReadError> {
        let found = files::expand(paths, excluded)?;
        let roots: HashSet<PathBuf> =
            paths.iter().filter(|path| !files::is_stdin(path)).map(|path| resolved(path)).collect();
        // A kustomization in a folder above the given paths may also name these files.
        let mut folders: HashSet<PathBuf> =
            roots.iter().flat_map(|root| folders_around(root)).map(Path::to_owned).collect();
        folders.extend(found.iter().filter(|file| kustomize::is_kustomization(&file.path)).map(folder_of));
        let mut kustomizations = Kustomizations::read(folders);
        let is_covered = |path: &Path| {
            let root = path.ancestors().find(|folder| roots.contains(*folder));
            root.and_then(|root| path.strip_prefix(root).ok()).is_some_and(|within| files::is_read(path, within))
        };

        let mut repository = Repository::default();
        let mut charts = Charts::default();
        let mut loose_values = Vec::new();
        for file in &found {
            let real = if kustomizations.affect_files() { resolved(&file.path) } else { PathBuf::new() };
            if charts.claim(file)? {
                continue;
            } else if kustomize::is_kustomization(&file.path) && file.path.is_file() {
                let digest = kustomizations.digest(&folder_of(file), &is_covered);
                repository.skipped.push(Skipped::new(file, Skipped::KUSTOMIZATION, digest));
            } else if kustomizations.patches.contains(&real) {
                repository.skipped.push(Skipped::new(file, Skipped::PATCH, sha256(&files::read(&file.path)?)));
            } else if file.is_manifest() && (file.is_named() || !kustomizations.inputs.contains(&real)) {
                let bytes = files::read(&file.path)?;
                let parsed = parse_keeping(&display_name(&file.path), &bytes, is_object);
                match &parsed.documents {
                    Err(_) => repository.skipped.push(Skipped::new(file, Skipped::UNREADABLE, sha256(&bytes))),
                    Ok(objects) if objects.is_empty() => {
                        loose_values.push(Skipped::new(file, Skipped::VALUES, sha256(&bytes)))
                    }
                    Ok(_) => {}
                }
                let patched = kustomizations.targets.get(&real).cloned().unwrap_or_default();
                repository.files.push((parsed, Origin { relative: file.relative.display().to_string(), patched }));
            }
        }
        // Values are often kept apart from their chart, under any name.
        if !charts.contents.is_empty() {
            repository.skipped.extend(loose_values);
        }
        repository.note_gitops(!charts.contents.is_empty());
        repository.skipped.extend(charts.into_skipped());
        repository.skipped.sort_by(|one, other| one.name.cmp(&other.name));
        Ok(repository)
    }

    /// Flux's paths start at a repository that may not be this one, so its patches may be for any file.
    fn note_gitops(&mut self, has_chart: bool) {
        let (sources, mut targets) = (OnceCell::new(), Targets::default());
        let sources = || sources.get_or_init(|| ValueSources::of(self.files.iter().map(|(file, _)| file)));
        for (file, origin) in &self.files {
            let flux = gitops::objects(file).filter(|object| gitops::is_flux_kustomization(object));
            flux.for_each(|object| targets.add_inline(&object["spec"]));
            if let Some((what, digest)) = gitops::settings(file, has_chart, sources) {
                self.skipped.push(Skipped {
                    name: file.source.name.clone(),
                    relative: origin.relative.clone(),
                    what,
                    digest,
                });
            }
        }
        let targets = Rc::new(targets);
        self.files.iter_mut().for_each(|(_, origin)| origin.patched.push(targets.clone()));
    }
}

fn folder_of(file: &Found) -> PathBuf {
    resolved(&Path::new(".").join(file.path.parent().unwrap_or(&file.path)))
}

/// A config of ours is checked even without a name.
fn is_object(value: &Value) -> bool {
    let is_ours = value["apiVersion"].as_str().is_some_and(|version| version.contains("cluster.x-k8s.io"));
    value["kind"].is_string() && (is_ours || value["metadata"]["name"].is_string())
}

#[derive(Default)]
struct Charts {
    is_chart: HashMap<PathBuf, bool>,
    /// By each chart's folder: its relative path, and the names and digests of its files.
    contents: BTreeMap<PathBuf, (PathBuf, String)>,
}

impl Charts {
    /// Adds the file to its chart's digest, and returns whether it has a chart. A template with nothing to fill in
    /// is left out, as a manifest like any other.
    fn claim(&mut self, file: &Found) -> Result<bool, ReadError> {
        if files::is_stdin(&file.path) {
            return Ok(false);
        }
        let mut is_chart = |folder: &Path| match self.is_chart.get(folder) {
            Some(known) => *known,
            None => *self.is_chart.entry(folder.to_owned()).or_insert(folder.join("Chart.yaml").is_file()),
        };
        let Some(folder) = file.path.ancestors().skip(1).find(|folder| is_chart(folder)) else { return Ok(false) };
        let within = file.path.strip_prefix(folder).unwrap_or(&file.path);
        let bytes = files::read(&file.path)?;
        let is_template = within.starts_with("templates") && bytes.windows(2).any(|pair| pair == b"{{");
        if file.is_manifest() && !is_template {
            let objects = parse_keeping("", &bytes, is_object).documents;
            if objects.is_ok_and(|objects| !objects.is_empty()) {
                return Ok(false);
            }
        }
        let relative = file.relative.ancestors().nth(within.components().count()).unwrap_or(Path::new(""));
        let (_, digests) = self.contents.entry(folder.to_owned()).or_insert((relative.to_owned(), String::new()));
        *digests += &format!("{}\0{}", within.display(), sha256(&bytes));
        Ok(true)
    }

    fn into_skipped(self) -> impl Iterator<Item = Skipped> {
        self.contents.into_iter().map(|(path, (relative, digests))| {
            Skipped::new(&Found { path, relative }, Skipped::CHART, sha256(digests.as_bytes()))
        })
    }
}
