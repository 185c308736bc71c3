//! What kustomizations say about other files: which of them are only patches or inputs, and which objects get patched.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use nodeadm_node::encoding::sha256;
use serde_json::Value;

use super::files::{read_if_there, resolved};
use super::parse;

const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

pub fn is_kustomization(path: &Path) -> bool {
    path.file_name().is_some_and(|name| FILE_NAMES.iter().any(|known| name == *known))
}

pub(super) fn file_in(folder: &Path) -> Option<PathBuf> {
    FILE_NAMES.iter().map(|name| folder.join(name)).find(|file| file.is_file())
}

/// The kinds and names of the objects that patches may change. `None` matches any kind or name.
#[derive(Default)]
pub struct Targets(HashSet<(Option<String>, Option<String>)>);

impl Targets {
    /// A selector's values are regular expressions, and one that is more than a plain word may match anything.
    fn add(&mut self, kind: &Value, name: &Value) {
        let is_plain = |text: &&str| {
            !text.is_empty() && text.chars().all(|character| character.is_ascii_alphanumeric() || character == '-')
        };
        let [kind, name] = [kind, name].map(|value| value.as_str().filter(is_plain).map(str::to_owned));
        self.0.insert((kind, name));
    }

    /// Adds the targets of a Flux Kustomization, whose patches are all inline.
    pub(super) fn add_inline(&mut self, spec: &Value) {
        for patch in items(spec, &["patches"]) {
            self.add_patch(patch, || patch["patch"].as_str().unwrap_or_default().into());
        }
    }

    /// Without a selector, a patch names its own targets.
    fn add_patch(&mut self, patch: &Value, content: impl FnOnce() -> Vec<u8>) {
        if patch["target"].is_object() {
            self.add(&patch["target"]["kind"], &patch["target"]["name"]);
        } else {
            values(&content()).iter().for_each(|part| self.add(&part["kind"], &part["metadata"]["name"]));
        }
    }

    fn with_any_name(&self) -> Targets {
        Targets(self.0.iter().map(|(kind, _)| (kind.clone(), None)).collect())
    }

    pub(crate) fn may_match(&self, kind: &str, name: &str) -> bool {
        [(Some(kind), Some(name)), (Some(kind), None), (None, Some(name)), (None, None)]
            .into_iter()
            .any(|(kind, name)| self.0.contains(&(kind.map(str::to_owned), name.map(str::to_owned))))
    }
}

/// One kustomization file. Its paths have been through [`resolved`].
#[derive(Default)]
struct Kustomization {
    /// Files and folders.
    resources: Vec<PathBuf>,
    patches: Vec<PathBuf>,
    /// What generators, transformers and replacements read.
    inputs: Vec<PathBuf>,
    targets: Targets,
    renames: bool,
    is_component: bool,
    /// The digest of its parsed content, so that editing a comment does not change it.
    digest: String,
}

impl Kustomization {
    fn read(file: &Path) -> Kustomization {
        let bytes = read_if_there(file);
        let Some(value) = values(&bytes).into_iter().next() else {
            return Kustomization { digest: sha256(&bytes), ..Default::default() };
        };
        let folder = file.parent().unwrap_or(file);
        let path = |given: &Value| given.as_str().map(|given| resolved(&folder.join(given)));
        let mut this = Kustomization {
            resources: items(&value, &["resources", "bases", "components"]).filter_map(path).collect(),
            renames: ["namePrefix", "nameSuffix"].iter().any(|key| !value[key].is_null()),
            is_component: value["kind"] == "Component",
            digest: sha256(value.to_string().as_bytes()),
            ..Default::default()
        };
        for patch in items(&value, &["patches", "patchesJson6902", "patchesStrategicMerge"]) {
            // The oldest form is a string, which is a path or the patch itself.
            let (file, inline) = if patch.is_string() { (patch, patch) } else { (&patch["path"], &patch["patch"]) };
            let file = path(file).filter(|file| file.is_file());
            this.targets.add_patch(patch, || {
                file.as_deref().map_or_else(|| inline.as_str().unwrap_or_default().into(), read_if_there)
            });
            this.patches.extend(file);
        }
        for target in items(&value, &["replacements"]).flat_map(|replacement| items(replacement, &["targets"])) {
            this.targets.add(&target["select"]["kind"], &target["select"]["name"]);
        }
        let replacements = items(&value, &["replacements"]).map(|replacement| &replacement["path"]);
        this.inputs.extend(replacements.chain(items(&value, &["transformers"])).filter_map(path));
        if !this.inputs.is_empty() {
            this.targets.add(&Value::Null, &Value::Null);
        }
        for generator in items(&value, &["configMapGenerator", "secretGenerator"]) {
            // A file may be given as `key=path`.
            let given = items(generator, &["files", "envs"]).chain([&generator["env"]]).filter_map(Value::as_str);
            let given = given.map(|given| given.split_once('=').map_or(given, |(_, file)| file));
            this.inputs.extend(given.map(|given| resolved(&folder.join(given))));
        }
        for chart in items(&value, &["helmCharts"]) {
            this.inputs.extend(items(chart, &["additionalValuesFiles"]).chain([&chart["valuesFile"]]).filter_map(path));
        }
        let others = items(&value, &["generators", "configurations", "crds"]).chain([&value["openapi"]["path"]]);
        this.inputs.extend(others.filter_map(path));
        this
    }
}

fn values(bytes: &[u8]) -> Vec<Value> {
    parse("", bytes).documents.into_iter().flatten().map(|document| document.value).collect()
}

fn items<'a>(value: &'a Value, keys: &'a [&str]) -> impl Iterator<Item = &'a Value> {
    keys.iter().filter_map(|key| value[key].as_array()).flatten()
}

/// All the kustomizations that were found. Every path here has been through [`resolved`].
#[derive(Default)]
pub(super) struct Kustomizations {
    by_folder: HashMap<PathBuf, Option<Rc<Kustomization>>>,
    pub patches: HashSet<PathBuf>,
    pub inputs: HashSet<PathBuf>,
    /// For each file of resources, what may be patched in it.
    pub targets: HashMap<PathBuf, Vec<Rc<Targets>>>,
    digests: HashMap<PathBuf, String>,
}

impl Kustomizations {
    /// Reads the kustomization of each folder that has one.
    pub fn read(folders: HashSet<PathBuf>) -> Kustomizations {
        let mut all = Kustomizations::default();
        for folder in folders {
            let Some(kustomization) = all.of(&folder) else { continue };
            all.patches.extend(kustomization.patches.iter().cloned());
            all.inputs.extend(kustomization.inputs.iter().cloned());
            all.note_targets(&kustomization);
        }
        all
    }

    pub(crate) fn affect_files(&self) -> bool {
        !(self.patches.is_empty() && self.inputs.is_empty() && self.targets.is_empty())
    }

    fn of(&mut self, folder: &Path) -> Option<Rc<Kustomization>> {
        let read = || file_in(folder).map(|file| Rc::new(Kustomization::read(&file)));
        self.by_folder.entry(folder.to_owned()).or_insert_with(read).clone()
    }

    /// A component patches the resources of whatever includes it, so its targets count as those of `top`.
    fn note_targets(&mut self, top: &Rc<Kustomization>) {
        let (mut reached, mut waiting) = (HashSet::new(), vec![top.clone()]);
        let (mut targets, mut renames) = (Targets::default(), false);
        while let Some(kustomization) = waiting.pop() {
            if Rc::ptr_eq(&kustomization, top) || kustomization.is_component {
                targets.0.extend(kustomization.targets.0.iter().cloned());
            }
            renames |= kustomization.renames && !Rc::ptr_eq(&kustomization, top);
            for resource in &kustomization.resources {
                if reached.insert(resource.clone()) {
                    waiting.extend(self.of(resource));
                }
            }
        }
        if !targets.0.is_empty() {
            let targets = Rc::new(if renames { targets.with_any_name() } else { targets });
            reached.into_iter().for_each(|file| self.targets.entry(file).or_default().push(targets.clone()));
        }
    }

    /// The digest of a kustomization and of all that it reads, except the resources and patches for which `is_covered`
    /// is true. Those are compared as files of their own.
    pub(crate) fn digest(&mut self, folder: &Path, is_covered: &impl Fn(&Path) -> bool) -> String {
        let mut digests = String::new();
        let (mut seen, mut waiting) = (HashSet::new(), Vec::from_iter(self.of(folder)));
        while let Some(kustomization) = waiting.pop() {
            digests += &kustomization.digest;
            let uncovered =
                kustomization.resources.iter().chain(&kustomization.patches).filter(|path| !is_covered(path));
            for path in uncovered.chain(&kustomization.inputs).filter(|path| seen.insert(path.to_path_buf())) {
                match self.of(path) {
                    Some(inner) => waiting.push(inner),
                    None => {
                        let digest = || sha256(&read_if_there(path));
                        digests += self.digests.entry(path.clone()).or_insert_with(digest);
                    }
                }
            }
        }
        sha256(digests.as_bytes())
    }
}
