//! What a kustomization reads, and a copy of it that can be built from a temporary folder.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use nodeadm_node::yaml;
use serde_json::{Value, json};

use super::tools::{Job, Work};
use super::tree::{Tree, may_read, normalized, relative, values};
use super::{chart, items, text};
use crate::input::{self, kustomization_in, resolved};

/// What a file or folder is to a build.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Resource,
    Component,
    Kustomization,
    Patch,
    /// The config of a generator.
    Generator,
    /// The config of a transformer or validator.
    Transformer,
    Input,
}

/// The fields that name a path, in the order in which kustomize applies them.
const PATHS: [(&str, Role); 21] = [
    ("resources/*", Role::Resource),
    ("bases/*", Role::Resource),
    ("configMapGenerator/*/files/*", Role::Input),
    ("configMapGenerator/*/envs/*", Role::Input),
    ("configMapGenerator/*/env", Role::Input),
    ("secretGenerator/*/files/*", Role::Input),
    ("secretGenerator/*/envs/*", Role::Input),
    ("secretGenerator/*/env", Role::Input),
    ("helmCharts/*/valuesFile", Role::Input),
    ("helmCharts/*/additionalValuesFiles/*", Role::Input),
    ("generators/*", Role::Generator),
    ("components/*", Role::Component),
    ("patchesStrategicMerge/*", Role::Patch),
    ("patches/*/path", Role::Patch),
    ("patchesJson6902/*/path", Role::Patch),
    ("replacements/*/path", Role::Input),
    ("configurations/*", Role::Input),
    ("crds/*", Role::Input),
    ("openapi/path", Role::Input),
    ("transformers/*", Role::Transformer),
    ("validators/*", Role::Transformer),
];

/// The same for the config of a generator or transformer.
const CONFIG_PATHS: [&str; 7] =
    ["path", "paths/*", "files/*", "envs/*", "env", "replacements/*/path", "targetFilePath"];

/// The other fields that are known. An unknown one might name a file.
const OTHER_FIELDS: &str = "apiVersion kind metadata namePrefix nameSuffix namespace commonLabels labels \
    commonAnnotations images imageTags replicas vars sortOptions generatorOptions buildMetadata helmGlobals";

/// All that a kustomization reads, through its bases and components.
#[derive(Default)]
pub(super) struct Reads {
    pub paths: Vec<(PathBuf, Role)>,
    /// The remote sources and plugins, which a build leaves out.
    pub left_out: Vec<(String, Role)>,
    uses_helm: bool,
    may_read_more: bool,
    forbidden: Option<PathBuf>,
    seen: HashSet<PathBuf>,
}

impl Reads {
    pub fn of(tree: &Tree, folder: &Path, kustomization: &Value) -> Reads {
        let mut reads = Reads { paths: vec![(folder.to_owned(), Role::Resource)], ..Default::default() };
        reads.add_kustomization(tree, folder, kustomization.clone());
        reads
    }

    fn add_kustomization(&mut self, tree: &Tree, folder: &Path, mut kustomization: Value) {
        self.seen.insert(folder.to_owned());
        let is_known = |field: &String| {
            OTHER_FIELDS
                .split(' ')
                .chain(PATHS.iter().filter_map(|(path, _)| path.split('/').next()))
                .any(|it| it == field)
        };
        self.may_read_more |= !kustomization.as_object().is_some_and(|fields| fields.keys().all(is_known));
        for release in items(&kustomization["helmCharts"]) {
            let Some(chart) = local_chart(folder, &kustomization, release) else {
                self.left_out.push((format!("the remote chart {}", text(&release["name"])), Role::Resource));
                continue;
            };
            self.uses_helm = true;
            self.paths.push((chart.clone(), Role::Input));
            chart::files_in(&chart).into_iter().for_each(|(_, file)| self.add_file(&chart, file, Role::Input));
        }
        for (pattern, role) in PATHS {
            visit(&mut kustomization, pattern, &mut |entry| {
                self.add_entry(tree, folder, entry, role);
                true
            });
        }
        self.paths.extend(kustomization_in(folder).map(|file| (resolved(&file), Role::Kustomization)));
    }

    fn add_entry(&mut self, tree: &Tree, folder: &Path, entry: &str, role: Role) {
        for mut config in configs(tree, folder, entry, role) {
            if config["apiVersion"] != "builtin" {
                self.left_out.push((format!("the plugin {}", text(&config["kind"])), role));
            }
            self.may_read_more |= config["kind"] == "HelmChartInflationGenerator";
            for pattern in CONFIG_PATHS {
                visit(&mut config, pattern, &mut |entry| {
                    self.add_entry(tree, folder, entry, Role::Input);
                    true
                });
            }
        }
        match Entry::of(folder, entry, role) {
            Entry::Inline => {}
            Entry::Remote => self.left_out.push((format!("the remote source {entry}"), role)),
            Entry::Local(path) => {
                self.add_file(folder, path.clone(), role);
                if let Some(file) = kustomization_in(&path).filter(|_| !self.seen.contains(&path)) {
                    self.may_read_more |= matches!(role, Role::Generator | Role::Transformer);
                    self.add_kustomization(tree, &path, tree.first_value(&resolved(&file)));
                }
            }
        }
    }

    fn add_file(&mut self, folder: &Path, path: PathBuf, role: Role) {
        if may_read(folder, &path) { self.paths.push((path, role)) } else { self.forbidden = Some(path) }
    }
}

/// Plans the build of a folder. `edited` replaces its kustomization.
pub(super) fn job(tree: &Tree, folder: &Path, edited: Option<Value>) -> (Job, Vec<(String, Role)>) {
    let kustomization = edited.clone().unwrap_or_else(|| written(tree, folder));
    let reads = Reads::of(tree, folder, &kustomization);
    // If it may read more than is known, another copy of the repository cannot share its result.
    let settings = json!([kustomization, reads.may_read_more.then(|| folder.display().to_string())]);
    let work = match reads.forbidden {
        Some(path) => Work::Refused(format!("it reads {}, which is no file of the repository", path.display())),
        None => Work::Kustomize { edited, uses_helm: reads.uses_helm },
    };
    (Job::new(tree, folder, reads.paths, &settings, work), reads.left_out)
}

/// Null if the folder has no kustomization, or one that cannot be read.
pub(super) fn written(tree: &Tree, folder: &Path) -> Value {
    kustomization_in(folder).map(|file| tree.first_value(&resolved(&file))).unwrap_or_default()
}

/// Adds to one of a kustomization's lists.
pub(super) fn append<'a>(kustomization: &mut Value, field: &str, more: impl Iterator<Item = &'a Value>) {
    let more = Vec::from_iter(more.cloned());
    if !more.is_empty() {
        kustomization[field] = items(&kustomization[field]).cloned().chain(more).collect();
    }
}

/// Writes a kustomization to `place` that builds the same as the one in `folder`, and notes each object's file.
pub(super) fn stage(tree: &Tree, folder: &Path, edited: Option<&Value>, place: &Path) -> io::Result<()> {
    let mut staging = Staging { tree, place, copies: Vec::new(), open: Vec::new(), count: 0 };
    let mut top = match edited {
        Some(edited) => staging.moved(folder, edited.clone()),
        None => json!({"resources": [staging.way_to(folder)]}),
    };
    top["buildMetadata"] = json!(["originAnnotations"]);
    staging.copies.into_iter().chain([(place.to_owned(), top)]).try_for_each(|(place, copy)| write(&place, &copy))
}

pub(super) fn write(place: &Path, kustomization: &Value) -> io::Result<()> {
    fs::create_dir_all(place)?;
    fs::write(place.join("kustomization.yaml"), yaml::to_string(kustomization).map_err(io::Error::other)?)
}

struct Staging<'a> {
    tree: &'a Tree,
    place: &'a Path,
    /// The copies of bases and components, each in a folder beside `place`.
    copies: Vec<(PathBuf, Value)>,
    /// The folders that are being copied, among which one may include another.
    open: Vec<PathBuf>,
    count: usize,
}

impl Staging<'_> {
    /// The way to a base or component, or to a copy of it if something has to be left out.
    fn way_to(&mut self, folder: &Path) -> String {
        let kustomization = written(self.tree, folder);
        if Reads::of(self.tree, folder, &kustomization).left_out.is_empty() {
            return relative(self.place, folder).display().to_string();
        }
        self.count += 1;
        let place = self.place.with_extension(self.count.to_string());
        // Where they include each other no copy is made, so that kustomize fails before it fetches anything.
        if !self.open.iter().any(|open| open == folder) {
            self.open.push(folder.to_owned());
            let copy = self.moved(folder, kustomization);
            self.open.pop();
            self.copies.push((place.clone(), copy));
        }
        relative(self.place, &place).display().to_string()
    }

    /// The kustomization with paths that lead back to `folder`, and without remote sources and plugins.
    fn moved(&mut self, folder: &Path, mut kustomization: Value) -> Value {
        if kustomization["helmCharts"].is_array() {
            let is_local = |release: &&Value| local_chart(folder, &kustomization, release).is_some();
            kustomization["helmCharts"] = items(&kustomization["helmCharts"]).filter(is_local).cloned().collect();
            let home = relative(self.place, &chart_home(folder, &kustomization));
            kustomization["helmGlobals"] = json!({"chartHome": home.display().to_string()});
        }
        for (pattern, role) in PATHS {
            visit(&mut kustomization, pattern, &mut |entry| self.move_entry(folder, entry, role));
        }
        // kustomize refuses a kustomization with nothing in it.
        kustomization["buildMetadata"] = json!(["originAnnotations"]);
        kustomization
    }

    /// Returns whether the entry stays.
    fn move_entry(&mut self, folder: &Path, entry: &mut String, role: Role) -> bool {
        let mut configs = configs(self.tree, folder, entry, role);
        if !configs.is_empty() {
            configs.retain(|config| config["apiVersion"] == "builtin");
            for config in &mut configs {
                for pattern in CONFIG_PATHS {
                    visit(config, pattern, &mut |entry| self.move_entry(folder, entry, Role::Input));
                }
            }
            *entry = yaml::to_stream(&configs).unwrap_or_default();
            return !configs.is_empty();
        }
        match Entry::of(folder, entry, role) {
            Entry::Inline => {}
            Entry::Remote => return false,
            Entry::Local(path) if kustomization_in(&path).is_some() => *entry = self.way_to(&path),
            Entry::Local(_) => {
                // The path is not resolved, because a generator takes its key from the file's name.
                let (key, path) = split_key(entry, role);
                *entry = format!("{key}{}", relative(self.place, &normalized(&folder.join(path))).display());
            }
        }
        true
    }
}

enum Entry {
    Inline,
    Remote,
    Local(PathBuf),
}

impl Entry {
    fn of(folder: &Path, entry: &str, role: Role) -> Entry {
        let path = normalized(&folder.join(split_key(entry, role).1));
        let is_url = || {
            let lower = entry.to_lowercase();
            let has_login = lower.split_once('@').is_some_and(|(user, _)| !user.contains(['/', '.']));
            has_login || lower.contains("://") || ["github.com", "git::", "gh:"].iter().any(|it| lower.starts_with(it))
        };
        if path.exists() {
            Entry::Local(resolved(&path))
        } else if entry.contains('\n') || entry.starts_with('{') {
            Entry::Inline
        } else if is_url() {
            Entry::Remote
        } else {
            Entry::Local(path)
        }
    }
}

/// A generator's file may be given as `key=path`. The first part keeps the sign.
fn split_key(entry: &str, role: Role) -> (&str, &str) {
    entry.split_at(entry.find('=').filter(|_| role == Role::Input).map_or(0, |sign| sign + 1))
}

/// The configs of generators or transformers that an entry holds or names.
fn configs(tree: &Tree, folder: &Path, entry: &str, role: Role) -> Vec<Value> {
    if !matches!(role, Role::Generator | Role::Transformer) {
        return Vec::new();
    }
    match Entry::of(folder, entry, role) {
        Entry::Inline => values(&input::parse("", entry.as_bytes())).cloned().collect(),
        Entry::Local(path) => values(&tree.parsed(&path)).cloned().collect(),
        Entry::Remote => Vec::new(),
    }
}

fn chart_home(folder: &Path, kustomization: &Value) -> PathBuf {
    normalized(&folder.join(kustomization["helmGlobals"]["chartHome"].as_str().unwrap_or("charts")))
}

/// The folder of one of `helmCharts`. `None` if kustomize would download the chart, which writes into the repository.
fn local_chart(folder: &Path, kustomization: &Value, release: &Value) -> Option<PathBuf> {
    let [name, version, repository] = ["name", "version", "repo"].map(|field| text(&release[field]));
    let mut home = chart_home(folder, kustomization);
    if !version.is_empty() && !repository.is_empty() {
        home.push(format!("{name}-{version}"));
    }
    Some(resolved(&home.join(name))).filter(|chart| repository.is_empty() || chart.is_dir())
}

/// Calls `keep` on each text at a pattern such as `patches/*/path`. If it says no, the list's item is removed.
fn visit(value: &mut Value, pattern: &str, keep: &mut dyn FnMut(&mut String) -> bool) -> bool {
    let (first, rest) = pattern.split_once('/').unwrap_or((pattern, ""));
    match (value, first) {
        (Value::String(entry), "") => return keep(entry),
        (Value::Array(list), "*") => list.retain_mut(|item| visit(item, rest, keep)),
        (Value::Object(fields), field) => {
            let is_kept = fields.get_mut(field).is_none_or(|inner| visit(inner, rest, keep));
            if !is_kept {
                fields.remove(field);
            }
            return is_kept;
        }
        _ => {}
    }
    true
}
