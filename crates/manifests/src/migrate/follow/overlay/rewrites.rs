//! What is to change in the kustomizations and their files.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use nodeadm_node::yaml;
use serde_json::{Value, json};

use super::tree::{Patch, Site};
use crate::migrate::edit;
use crate::migrate::follow::left::NotRewritten;
use crate::migrate::follow::pointer::{at, set};
use crate::migrate::manifest::{Manifest, Note};

/// What one patch becomes.
pub struct Rewritten {
    pub patch: Patch,
    /// What selects the migrated objects, whether or not the patch is written with a target.
    pub target: Value,
    /// Whether the old patch stays for the old objects, and the new one goes beside it.
    pub is_copy: bool,
    /// `None` until it has reached an object.
    pub body: Option<Value>,
    /// The flags that a merge patch set, as a JSON patch that follows it.
    pub flags: Option<Value>,
    /// Whether the body has nothing left to do beside those.
    pub sets_only_flags: bool,
    /// The body to write if the patch is left for the user, so that it still finds a renamed machine template.
    pub readdressed: Option<Value>,
}

#[derive(Default)]
pub struct Rewrites {
    pub patches: BTreeMap<Site, Rewritten>,
    /// The patches and selectors that matched an object.
    pub reached: HashSet<Site>,
    /// The items of lists that stay as they were, beside what is written for them.
    pub copied: BTreeSet<Site>,
    pub has_oversized_patch: bool,
    /// The new value of each place that was reached, changed or not. An outer place sorts, and is written, first.
    pub values: BTreeMap<Site, Value>,
    /// Their pointers start at the site.
    pub notes: BTreeMap<Site, Vec<Note>>,
    pub left: BTreeMap<Site, NotRewritten>,
    /// The manifests that need a list of flags, even an empty one, for a patch to append to.
    pub(crate) appended_to: HashSet<usize>,
    /// The manifests whose flags some patch changes, with the names of the flags that they may then have.
    pub(crate) flags_vary: BTreeMap<usize, BTreeSet<String>>,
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
        self.values.retain(|site, _| !self.left.contains_key(site));
        // By manifest, list and index. They are inserted last, and from the end, since each one moves what follows it.
        let mut added: BTreeMap<(usize, String, usize), Vec<Value>> = BTreeMap::new();
        for (site, rewritten) in std::mem::take(&mut self.patches) {
            let entry = rewritten.patch.entry.clone();
            let entries = self.place(rewritten, manifests);
            // kustomize applies the oldest form first, and that form takes no target.
            let place = place_after(&entry).filter(|(list, _)| list != "/patchesStrategicMerge");
            let (list, index) = place.unwrap_or(("/patches".to_owned(), 0));
            match entries {
                Some(entries) if entries.is_empty() => {}
                Some(entries) => added.entry((entry.manifest, list, index)).or_default().extend(entries),
                None => self.leave(&site, NotRewritten::Patch),
            }
        }
        for (site, value) in std::mem::take(&mut self.values) {
            let manifest = &mut manifests[site.manifest];
            match stored(&site, value, &manifest.new) {
                Some(value) => set(&mut manifest.new, &site.pointer, value),
                None => self.leave(&site, NotRewritten::Patch),
            }
        }
        for site in self.copied.iter().rev() {
            let (manifest, Some((list, index))) = (&mut manifests[site.manifest], place_after(site)) else { continue };
            let new = at(&manifest.new, &site.pointer).clone();
            set(&mut manifest.new, &site.pointer, at(&manifest.old, &site.pointer).clone());
            if at(&manifest.old, &list).as_array().is_some_and(|items| !items.contains(&new)) {
                added.entry((site.manifest, list, index)).or_default().push(new);
            }
        }
        for ((manifest, list, index), values) in added.into_iter().rev() {
            let mut items = at(&manifests[manifest].new, &list).as_array().cloned().unwrap_or_default();
            let index = index.min(items.len());
            items.splice(index..index, values);
            set(&mut manifests[manifest].new, &list, items.into());
        }
        for (site, notes) in self.notes.into_iter().filter(|(site, _)| !self.left.contains_key(site)) {
            let placed = |note: Note| Note { pointer: format!("{}{}", site.pointer, note.pointer), ..note };
            manifests[site.manifest].notes.extend(notes.into_iter().map(placed));
        }
        for (site, why) in self.left {
            manifests[site.manifest].leave(&site.pointer, why.to_string());
        }
    }

    /// Notes what changes where the patch stands, and returns the entries to add after it.
    fn place(&mut self, rewritten: Rewritten, manifests: &[Manifest]) -> Option<Vec<Value>> {
        let Rewritten { patch, target, is_copy, mut body, mut flags, sets_only_flags, readdressed } = rewritten;
        let mut has_target = at(&manifests[patch.target.manifest].old, &patch.target.pointer).is_object();
        if self.left.contains_key(&patch.site) {
            (body, flags) = (readdressed, None);
        } else if sets_only_flags && (is_copy || patch.takes_any_form) {
            (body, has_target) = (flags.take(), true);
        }
        if !is_copy {
            self.values.extend(body.take().map(|body| (patch.site, body)));
            self.values.extend(has_target.then(|| (patch.target, target.clone())));
        }
        let entry = |body: Value| Some(json!({"target": target, "patch": yaml::to_string(&body).ok()?}));
        body.into_iter().chain(flags).map(entry).collect()
    }
}

/// The list that holds an item, and the index that follows it.
fn place_after(item: &Site) -> Option<(String, usize)> {
    let (list, index) = item.pointer.rsplit_once('/')?;
    Some((list.to_owned(), index.parse::<usize>().ok()? + 1))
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
