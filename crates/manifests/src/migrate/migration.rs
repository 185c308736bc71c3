//! All the files that were given, and what becomes of their manifests.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use nodeadm_api::TEMPLATE_KIND;
use serde_json::Value;

use super::file::YamlFile;
use super::manifest::{Manifest, Note};
use super::{MigrateError, convert, export, fetch, follow, import, machine_templates};
use crate::input::{self, File, Source};

const IMPORTED_EXTENSION: &str = "nodeadm.yaml";

pub struct Input {
    pub path: PathBuf,
    /// `None` for userdata, and for a template of a Helm chart.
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
}

impl Migration {
    /// Files that are edited in place may have a Helm chart among them. A stream would lose its templates.
    pub fn read(paths: &[PathBuf], is_in_place: bool) -> Result<Migration, MigrateError> {
        let mut migration = Migration::default();
        for path in input::editable_files(paths)? {
            let (name, bytes) = (input::display_name(&path), input::read(&path)?);
            let stem = path.file_stem().filter(|_| !input::is_stdin(&path)).unwrap_or("nodes".as_ref());
            if let Some(imported) = import::from_bytes(&stem.to_string_lossy(), &bytes) {
                let imported = imported.map_err(|cause| MigrateError::Import { name, cause: cause.into() })?;
                migration.add_other(path, imported.notes, imported.templates);
            } else if is_in_place && let Some(notes) = chart_template_notes(&path, &bytes) {
                migration.add_other(path, notes, Vec::new());
            } else if let Some(yaml) = YamlFile::read(&path, &bytes) {
                migration.add(path, yaml.manifests(), Some(yaml), Vec::new());
            } else {
                migration.unreadable.push(input::parse(&name, &bytes));
            }
        }
        Ok(migration)
    }

    fn add(&mut self, path: PathBuf, manifests: Vec<Manifest>, yaml: Option<YamlFile>, templates: Vec<Value>) {
        let first = self.manifests.len();
        self.manifests.extend(manifests);
        self.inputs.push(Input { path, yaml, manifests: first..self.manifests.len(), templates });
    }

    fn add_other(&mut self, path: PathBuf, notes: Vec<Note>, templates: Vec<Value>) {
        let source = Rc::new(Source { name: input::display_name(&path), text: String::new() });
        let manifest = Manifest { notes, ..Manifest::new(path.clone(), source, Default::default(), Value::Null) };
        self.add(path, vec![manifest], None, templates);
    }

    pub fn convert(&mut self) {
        // A kustomize patch is no whole object, so it is put aside until the objects are converted.
        let patches = follow::patch_documents(&self.manifests).into_iter();
        let patches = Vec::from_iter(patches.map(|index| (index, self.manifests[index].old.take())));
        convert::all(&mut self.manifests);
        machine_templates::update(&mut self.manifests);
        self.import_documents();
        self.name_templates();
        for (index, patch) in patches {
            let manifest = &mut self.manifests[index];
            (manifest.old, manifest.new, manifest.notes) = (patch.clone(), patch, Vec::new());
        }
        let exposed_by_overlays = follow::follow(&mut self.manifests);
        self.choose_fetch(exposed_by_overlays);
        for manifest in &mut self.manifests {
            export::clean(manifest);
            if manifest.new != manifest.old {
                keep_if_unsafe_to_edit(manifest);
            }
        }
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
        let all = Vec::from_iter(self.manifests.iter().map(|manifest| &manifest.old));
        let mut imports = Vec::from_iter(all.iter().map(|document| import::from_document(document, &all)));
        for input in &mut self.inputs {
            for index in input.manifests.clone() {
                let Some(imported) = imports[index].take() else { continue };
                self.manifests[index].is_imported = !imported.templates.is_empty();
                self.manifests[index].notes.extend(imported.notes);
                input.templates.extend(imported.templates);
            }
        }
    }

    /// Gives each new template a name that no other has. What an earlier run imported does not count.
    fn name_templates(&mut self) {
        let is_earlier_import = |manifest: &Manifest| manifest.source.name.ends_with(IMPORTED_EXTENSION);
        let templates = self.manifests.iter().filter(|manifest| manifest.new["kind"] == TEMPLATE_KIND);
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

fn keep_if_unsafe_to_edit(manifest: &mut Manifest) {
    if manifest.old["sops"].is_object() {
        (manifest.new, manifest.is_kept_too) = (manifest.old.clone(), false);
        manifest.notes.clear();
        manifest.leave("/sops", "an edit would break its SOPS signature; decrypt it, migrate it and encrypt it again");
    } else if manifest.repeats_key {
        manifest.leave("", "it gives a key twice, and only the last value was migrated");
    }
}

/// `None` unless the file is one that Helm fills in.
fn chart_template_notes(path: &Path, bytes: &[u8]) -> Option<Vec<Note>> {
    let text = String::from_utf8_lossy(bytes);
    let is_template = text.contains("{{") && path.ancestors().skip(1).any(|folder| folder.join("Chart.yaml").is_file());
    let is_old = text.contains("EKSConfig") || text.contains("NodeadmConfig") && !text.contains("nodeadm.bootstrap.");
    let note =
        Note::left("", "it is a template of a Helm chart; migrate what `helm template` prints, and copy the changes");
    is_template.then(|| Vec::from_iter(is_old.then_some(note)))
}
