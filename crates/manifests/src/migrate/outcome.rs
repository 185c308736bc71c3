//! The migrated texts: as changes to files, as one stream, and as objects to check.

use std::collections::HashSet;

use nodeadm_node::yaml;
use serde_json::Value;

use super::manifest::Manifest;
use super::migration::Input;
use super::save::Change;
use super::{MigrateError, edit, file};
use crate::flags::Connection;
use crate::input;
use crate::inventory::Inventory;

/// What the migration makes of the files.
#[derive(Default)]
pub struct Outcome {
    /// Each file's name, and its text from now on.
    texts: Vec<(String, String)>,
    pub changes: Vec<Change>,
}

impl Outcome {
    pub fn add(&mut self, input: &Input, manifests: &mut [Manifest], is_in_place: bool) -> Result<(), MigrateError> {
        let name = input::display_name(&input.path);
        if let Some(yaml) = &input.yaml {
            let text = yaml.text_with(manifests, &|manifest| successors(manifest, is_in_place))?;
            let change = |bytes| Change { path: input.path.clone(), bytes, like: input.path.clone() };
            self.changes.extend(yaml.saved(&text).map(change));
            self.texts.push((name.clone(), text));
        }
        if input.templates.is_empty() {
            return Ok(());
        }
        let text = yaml::to_stream(&input.templates).map_err(|_| MigrateError::Edit(name))?;
        let path = input.path_of_templates();
        let name = input::display_name(&path);
        if is_in_place && (path.symlink_metadata().is_ok() || self.changes.iter().any(|change| change.path == path)) {
            let held =
                input::read(&path).ok().and_then(|bytes| edit::values_in(&input::Decoded::lossy(&bytes).normalized()));
            if held.as_ref() != Some(&input.templates) {
                manifests[0].leave(
                    "",
                    format!("{name} holds something else, and is not overwritten; move it away to import again"),
                );
            }
            return Ok(());
        }
        self.changes.push(Change { path, bytes: text.clone().into_bytes(), like: input.path.clone() });
        self.texts.push((if input::is_stdin(&input.path) { input::display_name(&input.path) } else { name }, text));
        Ok(())
    }

    pub fn stream(&self) -> String {
        let mut stream = String::new();
        let texts = self.texts.iter().map(|(_, text)| text).filter(|text| !text.trim().is_empty());
        texts.for_each(|text| file::append_document(&mut stream, text));
        file::append_document(&mut stream, "");
        // A document that was only imported from leaves its separator behind.
        let stream = stream.trim_start_matches("---\n---\n").to_owned();
        // kubectl takes a stream that starts with a brace for JSON throughout.
        if stream.starts_with('{') && stream.contains("\n---") { format!("---\n{stream}") } else { stream }
    }

    /// The result as `check` would read it, which takes no kustomize patch for an object.
    pub fn inventory(&self, patches: &HashSet<String>, is_in_place: bool) -> Inventory {
        let files = self.texts.iter().filter(|(name, _)| !patches.contains(name)).map(|(name, text)| {
            let shown = if is_in_place { name.clone() } else { format!("{name} (migrated)") };
            input::parse(&shown, text.as_bytes())
        });
        Inventory::new(files.collect(), &Connection::default(), None)
    }
}

/// What was imported from stays in its file, and is no part of a stream that is meant for kubectl.
fn successors(manifest: &Manifest, is_in_place: bool) -> Vec<Value> {
    match manifest {
        Manifest { is_imported: true, old, .. } => Vec::from_iter(is_in_place.then(|| old.clone())),
        Manifest { is_kept_too: true, old, new, .. } => vec![old.clone(), new.clone()],
        Manifest { new, .. } => vec![new.clone()],
    }
}
