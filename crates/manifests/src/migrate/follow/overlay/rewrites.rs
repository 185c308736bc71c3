//! What is to change in the kustomizations and their files.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde_json::Value;

use super::tree::Site;
use crate::migrate::edit;
use crate::migrate::follow::left::NotRewritten;
use crate::migrate::follow::pointer::set;
use crate::migrate::manifest::{Manifest, Note};

#[derive(Default)]
pub struct Rewrites {
    /// The new value of each place that was reached, changed or not. An outer place sorts, and is written, first.
    pub values: BTreeMap<Site, Value>,
    /// Their pointers start at the site.
    pub notes: BTreeMap<Site, Vec<Note>>,
    pub left: BTreeMap<Site, NotRewritten>,
    /// The merge patches whose targets differ in their flags, and which therefore become JSON patches.
    pub(crate) as_operations: HashSet<Site>,
    /// The manifests whose flags some patch changes.
    pub(crate) flags_vary: HashSet<usize>,
    /// The manifests that would put a Secret's value into plain userdata once they are patched.
    pub(crate) exposed: BTreeSet<usize>,
}

impl Rewrites {
    pub(crate) fn leave(&mut self, site: &Site, why: NotRewritten) {
        self.left.entry(site.clone()).or_insert(why);
    }

    /// Each build that reaches a place must want the same value there.
    pub(crate) fn agree(&mut self, site: &Site, value: Value, otherwise: NotRewritten) {
        if *self.values.entry(site.clone()).or_insert_with(|| value.clone()) != value {
            self.leave(site, otherwise);
        }
    }

    pub fn write(mut self, manifests: &mut [Manifest]) {
        for (site, value) in std::mem::take(&mut self.values) {
            if self.left.contains_key(&site) {
                continue;
            }
            let manifest = &mut manifests[site.manifest];
            let Some(value) = stored(&site, value, &manifest.new) else {
                self.leave(&site, NotRewritten::Patch);
                continue;
            };
            set(&mut manifest.new, &site.pointer, value);
            for note in self.notes.remove(&site).unwrap_or_default() {
                manifest.notes.push(Note { pointer: format!("{}{}", site.pointer, note.pointer), ..note });
            }
        }
        for (site, why) in self.left {
            manifests[site.manifest].leave(&site.pointer, why.to_string());
        }
    }
}

/// An inline patch goes back into its string.
fn stored(site: &Site, value: Value, holder: &Value) -> Option<Value> {
    let Some(index) = site.inline else { return Some(value) };
    let text = holder.pointer(&site.pointer)?.as_str()?;
    let mut documents = edit::values_in(text)?;
    if *documents.get(index)? == value {
        return Some(text.into());
    }
    documents[index] = value;
    edit::with_values(text, &documents).map(Value::from)
}
