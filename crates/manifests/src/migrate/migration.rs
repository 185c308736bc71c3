//! All the files that were given, and what becomes of their manifests.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use nodeadm_api::TEMPLATE_KIND;
use serde_json::Value;

use super::file::YamlFile;
use super::import::Imported;
use super::manifest::{Manifest, Note};
use super::scope::Scope;
use super::uses::Uses;
use super::{MigrateError, convert, export, fetch, follow, import, machine_templates, surroundings};
use crate::input::{self, File, Source};

const IMPORTED_EXTENSION: &str = "nodeadm.yaml";

pub struct Input {
    pub path: PathBuf,
    /// `None` for what is never edited: userdata, a template of a Helm chart, and a file that was not given.
    pub yaml: Option<YamlFile>,
    /// Its part of [`Migration::manifests`]. A file that is not YAML has an empty one, for its notes.
    pub manifests: Range<usize>,
    /// What was imported from it.
    pub templates: Vec<Value>,
}

impl Input {
    pub(crate) fn path_of_templates(&self) -> PathBuf {
        self.path.with_extension(IMPORTED_EXTENSION)
    }
}

#[derive(Default)]
pub struct Migration {
    pub inputs: Vec<Input>,
    pub manifests: Vec<Manifest>,
    /// The files that are neither YAML nor userdata.
    pub unreadable: Vec<File>,
    /// Whether a patch makes an object so large that kustomize must not be run on it.
    pub has_oversized_patch: bool,
}

impl Migration {
    /// Files that are edited in place may have a Helm chart among them. A stream would lose its templates.
    pub fn read(paths: &[PathBuf], is_in_place: bool) -> Result<Migration, MigrateError> {
        let mut migration = Migration::default();
        let (given, mut unreadable) = (input::editable_files(paths)?, Vec::new());
        for path in given.iter().cloned() {
            let (name, bytes) = (input::display_name(&path), input::read(&path)?);
            let stem = path.file_stem().filter(|_| !input::is_stdin(&path)).unwrap_or("nodes".as_ref());
            let stem = stem.to_string_lossy().into_owned();
            if let Some(imported) = import::from_bytes(&stem, &bytes) {
                let imported = imported.map_err(|cause| MigrateError::Import { name, cause: cause.into() })?;
                migration.add_other(path, imported, Vec::new());
            } else if is_in_place && let Some(notes) = chart_template_notes(&path, &bytes) {
                migration.add_other(path, Imported { notes, templates: Vec::new() }, Vec::new());
            } else if let Some(found) = import::embedded::read(&path, &stem, &bytes) {
                migration.add_other(path, found.imported, found.documents);
            } else if let Some(yaml) = YamlFile::read(&path, &bytes) {
                migration.add(path, yaml.manifests(), Some(yaml), Vec::new());
            } else {
                unreadable.push((path, input::parse(&name, &bytes)));
            }
        }
        for file in if is_in_place { surroundings::read(paths, &given) } else { Vec::new() } {
            let manifests = file.manifests().into_iter().map(|manifest| Manifest { is_bystander: true, ..manifest });
            migration.add(file.path, manifests.collect(), None, Vec::new());
        }
        let data = follow::data_files(&migration.manifests);
        unreadable.retain(|(path, _)| !is_in_place || !data.contains(&input::resolved(path)));
        migration.unreadable = unreadable.into_iter().map(|(_, file)| file).collect();
        Ok(migration)
    }

    fn add(&mut self, path: PathBuf, manifests: Vec<Manifest>, yaml: Option<YamlFile>, templates: Vec<Value>) {
        let first = self.manifests.len();
        self.manifests.extend(manifests);
        self.inputs.push(Input { path, yaml, manifests: first..self.manifests.len(), templates });
    }

    /// Adds a file that is never edited, with the documents in it that are still to be imported.
    fn add_other(&mut self, path: PathBuf, imported: Imported, documents: Vec<Value>) {
        let source = Rc::new(Source { name: input::display_name(&path), text: String::new() });
        let manifest = |document| Manifest::new(path.clone(), source.clone(), Default::default(), document);
        let for_notes = Manifest { notes: imported.notes, ..manifest(Value::Null) };
        let manifests = std::iter::once(for_notes).chain(documents.into_iter().map(manifest)).collect();
        self.add(path, manifests, None, imported.templates);
    }

    pub fn convert(&mut self) {
        // Patches and data are no objects, so they are put aside until the objects are converted.
        let (patches, data) = (follow::patch_documents(&self.manifests), self.data_documents());
        let aside = Vec::from_iter(patches.union(&data).map(|&index| (index, self.manifests[index].clone())));
        for (index, _) in &aside {
            (self.manifests[*index].old, self.manifests[*index].new) = (Value::Null, Value::Null);
        }
        let scope = Scope::new(&self.manifests);
        convert::all(&mut self.manifests, &scope);
        self.manifests.iter_mut().for_each(keep_if_signed);
        let uses = Uses::new(&self.manifests, &scope);
        convert::keep_used(&mut self.manifests, &uses, &scope);
        machine_templates::update(&mut self.manifests, &uses, &scope);
        self.import_documents();
        self.name_templates();
        let (patches, data): (Vec<_>, Vec<_>) = aside.into_iter().partition(|(index, _)| patches.contains(index));
        for (index, patch) in patches {
            self.manifests[index] = patch;
        }
        let followed = follow::follow(&mut self.manifests, &scope);
        self.has_oversized_patch = followed.has_oversized_patch;
        self.choose_fetch(followed.exposed);
        for (index, mut manifest) in data {
            let is_old =
                convert::is_node_config(&manifest) || follow::fields::mentions_old_kind(&manifest.old.to_string());
            if is_old && !manifest.is_bystander {
                manifest.inform("", "a generator or a chart reads this file as data, so it stays as it is");
            }
            self.manifests[index] = manifest;
        }
        self.manifests.iter_mut().filter(|manifest| manifest.new != manifest.old).for_each(finish);
    }

    /// The documents that go into a Secret, a ConfigMap or a chart's output, and are not applied themselves.
    fn data_documents(&self) -> HashSet<usize> {
        let files = follow::data_files(&self.manifests);
        let is_data = |input: &&Input| {
            let path = input::resolved(&input.path);
            let chart = path.ancestors().skip(1).find(|folder| folder.join("Chart.yaml").is_file());
            files.contains(&path) || chart.is_some_and(|chart| path.starts_with(chart.join("files")))
        };
        self.inputs.iter().filter(is_data).flat_map(|input| input.manifests.clone()).collect()
    }

    /// A config that was in the own group already stays as it is, since a new mode could replace its nodes.
    fn choose_fetch(&mut self, mut exposed: BTreeSet<usize>) {
        let patches = follow::patch_documents(&self.manifests);
        let is_whole = |index| !patches.contains(&index);
        exposed.extend(fetch::exposed_by_classes(&self.inputs, &self.manifests, is_whole));
        for (index, manifest) in self.manifests.iter_mut().enumerate().filter(|(index, _)| is_whole(*index)) {
            let is_moved = manifest.old["apiVersion"] != manifest.new["apiVersion"];
            if is_moved && (exposed.contains(&index) || fetch::exposes_secret(&manifest.new)) {
                manifest.notes.push(fetch::choose(&mut manifest.new));
            }
        }
    }

    fn import_documents(&mut self) {
        let all = Vec::from_iter(self.manifests.iter().map(|it| if it.is_bystander { &Value::Null } else { &it.old }));
        let mut imports = Vec::from_iter(all.iter().map(|document| import::from_document(document, &all)));
        for input in &mut self.inputs {
            for index in input.manifests.clone() {
                let Some(imported) = imports[index].take() else { continue };
                self.manifests[index].is_imported = true;
                self.manifests[index].notes.extend(imported.notes);
                input.templates.extend(imported.templates);
            }
        }
    }

    /// Gives each new template a name that no other has. What an earlier run imported does not count.
    fn name_templates(&mut self) {
        let is_earlier_import = |manifest: &Manifest| manifest.source.name.ends_with(IMPORTED_EXTENSION);
        let templates = self.manifests.iter().filter(|it| it.new["kind"] == TEMPLATE_KIND && !it.is_bystander);
        let given =
            templates.filter(|manifest| !is_earlier_import(manifest)).map(|manifest| manifest.name().to_owned());
        let mut taken: HashSet<String> = given.collect();
        let mut free_name = |wanted: &str| {
            let numbered = (2..).map(|number| format!("{wanted}-{number}"));
            std::iter::once(wanted.to_owned())
                .chain(numbered)
                .find(|name| taken.insert(name.clone()))
                .unwrap_or_default()
        };
        for manifest in &mut self.manifests {
            if manifest.kind() == "NodeConfig" && manifest.new["kind"] == TEMPLATE_KIND && manifest.name().is_empty() {
                let name = free_name("nodes");
                manifest.inform("", format!("it had no name, and is now named {name}"));
                manifest.new["metadata"]["name"] = name.into();
            }
        }
        for input in &mut self.inputs {
            for template in &mut input.templates {
                let wanted = template["metadata"]["name"].as_str().unwrap_or("nodes").to_owned();
                let name = free_name(&wanted);
                if name != wanted {
                    let text = format!("another template is named {wanted}, so the one from this file is named {name}");
                    self.manifests[input.manifests.start].inform("", text);
                }
                template["metadata"]["name"] = name.into();
            }
        }
    }
}

fn keep_if_signed(manifest: &mut Manifest) {
    if manifest.old["sops"].is_object() && manifest.new != manifest.old {
        manifest.restore();
        manifest.leave("/sops", "an edit would break its SOPS signature; decrypt it, migrate it and encrypt it again");
    }
}

/// The last step for a manifest that has changed.
fn finish(manifest: &mut Manifest) {
    if manifest.is_bystander {
        manifest.restore();
        return manifest
            .leave("", "it must change too, but is not in the paths given; undo the edits, and give it too");
    }
    export::clean(manifest);
    if manifest.repeats_key {
        manifest.leave("", "it gives a key twice, and only the last value was migrated");
    }
    keep_if_signed(manifest);
}

/// `None` unless the file is one that Helm fills in.
fn chart_template_notes(path: &Path, bytes: &[u8]) -> Option<Vec<Note>> {
    let text = String::from_utf8_lossy(bytes);
    let is_template = text.contains("{{") && path.ancestors().skip(1).any(|folder| folder.join("Chart.yaml").is_file());
    let kinds = ["EKSConfig", "kind: NodeConfig", "kind: EC2NodeClass", "karpenter.sh/v1"];
    let is_old = kinds.iter().any(|kind| text.contains(kind))
        || text.contains("NodeadmConfig") && !text.contains("nodeadm.bootstrap.");
    let note =
        Note::left("", "it is a template of a Helm chart; migrate what `helm template` prints, and copy the changes");
    is_template.then(|| Vec::from_iter(is_old.then_some(note)))
}
