//! One file: the manifests in its text, and that text again once they have changed.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use nodeadm_node::Segment;
use serde_json::{Value, json};

use super::manifest::Manifest;
use super::{MigrateError, edit, variables};
use crate::input::{self, Decoded, Document, Place, Source};

pub struct YamlFile {
    pub path: PathBuf,
    pub bytes: Vec<u8>,
    /// With plain newlines, and amended where it is no YAML as it stands.
    pub source: Rc<Source>,
    documents: Vec<Document>,
    amendment: Amendment,
}

#[derive(Clone, Copy, PartialEq)]
enum Amendment {
    None,
    HiddenVariables,
    SeparatedJson,
}

/// What takes a manifest's place in its file.
pub type Successors<'a> = &'a dyn Fn(&Manifest) -> Vec<Value>;

impl YamlFile {
    /// `None` if it is not YAML.
    pub fn read(path: &Path, bytes: &[u8]) -> Option<YamlFile> {
        let text = Some(Decoded::strict(bytes).ok()?.normalized()).filter(|text| !text.contains('\0'))?;
        [Amendment::None, Amendment::HiddenVariables, Amendment::SeparatedJson].into_iter().find_map(|amendment| {
            let text = match amendment {
                Amendment::None => text.clone(),
                Amendment::HiddenVariables => variables::hidden(&text),
                Amendment::SeparatedJson => input::separated(&text),
            };
            let mut documents = input::whole_documents(&text).ok()?;
            documents.retain(|document| !document.value.is_null());
            let source = Rc::new(Source { name: input::display_name(path), text });
            Some(YamlFile { path: path.to_owned(), bytes: bytes.to_owned(), source, documents, amendment })
        })
    }

    pub(crate) fn manifests(&self) -> Vec<Manifest> {
        let mut manifests = Vec::new();
        for document in &self.documents {
            let first = manifests.len();
            self.collect(&document.value, &document.place, &mut manifests);
            for manifest in &mut manifests[first..] {
                manifest.repeats_key =
                    document.repeated_keys.iter().any(|key| manifest.place.value.contains(&key.start));
            }
        }
        manifests
    }

    fn collect(&self, value: &Value, place: &Place, manifests: &mut Vec<Manifest>) {
        if let Some(items) = value["items"].as_array().filter(|_| input::is_list(value)) {
            let places = place.find(&[Segment::Key("items".into())]);
            let placed = items.iter().enumerate().map(|(index, item)| (item, places.find(&[Segment::Index(index)])));
            return placed.for_each(|(item, place)| self.collect(item, place, manifests));
        }
        let old = self.amended(value, variables::shown);
        manifests.push(Manifest::new(self.path.clone(), self.source.clone(), place.clone(), old));
    }

    fn amended(&self, value: &Value, change: fn(&str) -> String) -> Value {
        if self.amendment == Amendment::HiddenVariables { variables::in_strings(value, change) } else { value.clone() }
    }

    /// Its text with what succeeds each of its `manifests`, which are in the order that it gave them.
    pub(crate) fn text_with(&self, manifests: &mut [Manifest], successors: Successors) -> Result<String, MigrateError> {
        let failed = || MigrateError::Edit(self.source.name.clone());
        let (source, mut text, mut copied) = (&self.source.text, String::new(), 0);
        let (mut wanted, mut next) = (Vec::new(), 0);
        for document in &self.documents {
            let (first, range) = (next, document.stands_alone.clone().ok_or_else(failed)?);
            let old_text = &source[range.clone()];
            let mut values = self.successors(&document.value, manifests, &mut next, successors);
            if values.len() > 1 && edit::is_json(old_text) {
                values = vec![json!({"apiVersion": "v1", "kind": "List", "items": values})];
            }
            text += &source[copied..range.start];
            let begun = input::is_list(&document.value)
                .then(|| self.with_items_edited(range.clone(), &manifests[first..next], successors))
                .flatten();
            let (old_text, old) = begun.as_ref().map_or((old_text, &document.value), |(text, held)| (text, held));
            for (index, value) in values.iter().enumerate() {
                let edited = edit::document(old_text, old, value).ok_or_else(failed)?;
                if let Some(manifest) = manifests.get_mut(first).filter(|_| !edited.keeps_layout) {
                    manifest.inform("", "its lines could not be edited one by one, so it is laid out anew");
                }
                if index == 0 { text += &edited.text } else { append_document(&mut text, &edited.text) }
            }
            if values.is_empty() && range.start > 0 {
                text += "\n";
            }
            copied = range.end;
            wanted.extend(values);
        }
        text += &source[copied..];
        if text != *source && edit::values_in(&text) != Some(wanted) {
            return Err(failed());
        }
        Ok(if self.amendment == Amendment::HiddenVariables { variables::shown(&text) } else { text })
    }

    /// The text of a List with each item edited alone where that can be done, and the value that it then holds.
    /// Within the whole List, every edit would take time in proportion to the number of items.
    fn with_items_edited(&self, list: Range<usize>, items: &[Manifest], of: Successors) -> Option<(String, Value)> {
        let (source, mut text, mut copied) = (&self.source.text, String::new(), list.start);
        for item in items {
            let [old, new] =
                [&item.old, of(item).last().unwrap_or(&item.old)].map(|it| self.amended(it, variables::hidden));
            if item.place.value.start >= copied
                && let Some((end, edited)) = edit::nested_map(source, item.place.value.clone(), &old, &new)
            {
                text += &source[copied..item.place.value.start];
                text += &edited;
                copied = end;
            }
        }
        text += source.get(copied..list.end)?;
        let held = edit::value_of(&text)?;
        Some((text, held))
    }

    fn successors(&self, value: &Value, manifests: &[Manifest], next: &mut usize, of: Successors) -> Vec<Value> {
        if let Some(items) = value["items"].as_array().filter(|_| input::is_list(value)) {
            let mut list = value.clone();
            list["items"] = items.iter().flat_map(|item| self.successors(item, manifests, next, of)).collect();
            return vec![list];
        }
        *next += 1;
        of(&manifests[*next - 1]).iter().map(|value| self.amended(value, variables::hidden)).collect()
    }

    /// The bytes that save this text, or `None` if the file holds it already.
    pub(crate) fn saved(&self, text: &str) -> Option<Vec<u8>> {
        let is_separated = self.amendment == Amendment::SeparatedJson;
        let text = if is_separated { text.replace("}\n---\n{", "}\n{") } else { text.to_owned() };
        (text != Decoded::lossy(&self.bytes).normalized()).then(|| super::save::encoded_like(&self.bytes, &text))
    }
}

/// Adds documents to a stream, behind a `---` unless they bring their own.
pub(crate) fn append_document(stream: &mut String, text: &str) {
    if !stream.is_empty() && !stream.ends_with('\n') {
        stream.push('\n');
    }
    if !stream.is_empty() && !text.is_empty() && !text.starts_with("---\n") {
        *stream += if text.starts_with('\n') { "---" } else { "---\n" };
    }
    *stream += text;
}
