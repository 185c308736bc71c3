//! Builds a kustomization from the old and the migrated objects side by side.
//!
//! A patch is rewritten for the first object that it reaches, and must then prove right for every one.

use serde_json::{Value, json};

use super::object::{NAME, Object, Renamed};
use super::rewrites::Rewrites;
use super::selector::{self, Side};
use super::tree::{Patch, Site, Tree};
use super::{patch, references};
use crate::migrate::fetch;
use crate::migrate::follow::fields::ARGUMENTS;
use crate::migrate::follow::left::NotRewritten;
use crate::migrate::follow::pointer::{at, items, set, text};
use crate::migrate::manifest::Note;

/// How many kustomizations one build may enter. It ends a circle too.
const MOST_ENTERED: usize = 5000;
const MOST_DEPTH: usize = 50;

pub struct Build<'a> {
    pub tree: &'a Tree<'a>,
    pub renamed: &'a Renamed<'a>,
    pub rewrites: &'a mut Rewrites,
    pub(crate) entered: usize,
}

impl Build<'_> {
    /// Applies a kustomization in kustomize's own order. A component is given the objects of what includes it.
    pub fn run(&mut self, index: usize, objects: &mut Vec<Object>, depth: usize) -> Result<(), NotRewritten> {
        self.entered += 1;
        if self.entered > MOST_ENTERED || depth > MOST_DEPTH {
            return Err(NotRewritten::TooManyBases);
        }
        let tree = self.tree;
        for path in tree.paths(index, &["resources", "bases"]) {
            let documents = tree.documents(index, path).iter().map(|&document| (document, &tree.manifests[document]));
            let of_cluster_api = documents.filter(|(_, manifest)| manifest.group().ends_with("cluster.x-k8s.io"));
            objects.extend(of_cluster_api.map(|(document, manifest)| Object::new(document, manifest)));
            if let Some(base) = tree.inner(index, path) {
                let mut built = Vec::new();
                self.run(base, &mut built, depth + 1)?;
                objects.append(&mut built);
            }
        }
        for component in tree.paths(index, &["components"]).into_iter().filter_map(|path| tree.inner(index, path)) {
            self.run(component, objects, depth + 1)?;
        }
        for patch in ["patchesStrategicMerge", "patches"].iter().flat_map(|field| tree.patches(index, field)) {
            self.patch(&patch, objects);
        }
        for object in objects.iter_mut() {
            set_metadata(&tree.manifests[index].old, object);
        }
        for patch in tree.patches(index, "patchesJson6902") {
            self.patch(&patch, objects);
        }
        for site in tree.replacements(index) {
            references::replacement(&site, tree, objects, self.rewrites);
        }
        for (site, _) in tree.items(&Site::new(index, "/vars")) {
            references::var(&site, tree, objects, self.rewrites);
        }
        Ok(())
    }

    fn patch(&mut self, patch: &Patch, objects: &mut Vec<Object>) {
        for index in self.targets(patch, objects) {
            let before = &objects[index];
            let old = match patch::applied(&patch.body, &before.old) {
                Ok(old) => old,
                Err(why) => {
                    if before.is_migrated {
                        self.rewrites.leave(&patch.site, why);
                    }
                    continue;
                }
            };
            let flags = format!("{}/{ARGUMENTS}", before.eks_spec().unwrap_or_default());
            if at(&old, &flags) != at(&before.old, &flags) {
                self.rewrites.flags_vary.insert(before.manifest);
            }
            let mut after = match before.patched_to(old, self.renamed) {
                Ok(after) => after,
                Err(why) => {
                    self.rewrites.leave(&patch.site, why);
                    continue;
                }
            };
            let may_become_operations = patch.takes_any_form && patch.body.is_object() && before.eks_spec().is_some();
            match self.prove(patch, before, &after) {
                Ok(new) => after.new = new,
                Err(_) if may_become_operations && !self.rewrites.as_operations.contains(&patch.site) => {
                    self.rewrites.as_operations.insert(patch.site.clone());
                }
                Err(why) => self.rewrites.leave(&patch.site, why),
            }
            if after.is_migrated && fetch::exposes_secret(&after.new) {
                self.choose_fetch(patch, before);
            }
            objects[index] = after;
        }
        objects.retain(|object| !object.old.is_null());
    }

    /// The base gets Fetch mode, which is of no use if the patch then takes it away.
    fn choose_fetch(&mut self, patch: &Patch, before: &Object) {
        self.rewrites.exposed.insert(before.manifest);
        let mut base = before.new.clone();
        fetch::choose(&mut base);
        let patched = self.rewrites.values.get(&patch.site).and_then(|body| patch::applied(body, &base).ok());
        if patched.is_some_and(|patched| fetch::exposes_secret(&patched)) {
            let text = "it undoes the Fetch mode of its base, and a Secret's value is refused in plain userdata; set \
                        secretsManager.mode to Fetch here";
            let notes = self.rewrites.notes.entry(patch.site.clone()).or_default();
            notes.retain(|note| note.text != text);
            notes.push(Note::left("", text));
        }
    }

    fn targets(&mut self, patch: &Patch, objects: &[Object]) -> Vec<usize> {
        let target = self.tree.value(&patch.target);
        if target.is_object() {
            return references::retarget(&patch.target, target, objects, true, self.rewrites);
        }
        let (group, version) = text(&patch.body, "/apiVersion").split_once('/').unwrap_or_default();
        let mut own =
            json!({"group": group, "version": version, "kind": patch.body["kind"], "name": at(&patch.body, NAME)});
        if let Some(namespace) = patch.body.pointer("/metadata/namespace") {
            own["namespace"] = namespace.clone();
        }
        if !own["kind"].is_string() {
            return Vec::new();
        }
        let selected = selector::select(&own, objects, Side::Old);
        let has_two_names = selected.iter().any(|index| objects[*index].is_kept_too);
        if has_two_names && !patch.takes_any_form {
            self.rewrites.leave(&patch.site, NotRewritten::Selector);
        } else if has_two_names || self.rewrites.as_operations.contains(&patch.site) {
            references::retarget(&patch.target, &own, objects, true, self.rewrites);
        }
        selected
    }

    /// What the rewritten patch makes of the migrated object, if that is what the old patch meant.
    fn prove(&mut self, patch: &Patch, before: &Object, after: &Object) -> Result<Value, NotRewritten> {
        if !self.rewrites.values.contains_key(&patch.site) {
            let mut notes = Vec::new();
            let body = if patch.body.is_array() {
                patch::as_operations(&patch.body, before, self.renamed, &mut notes)?
            } else if self.rewrites.as_operations.contains(&patch.site) {
                let operations = patch::spelt_out(&patch.body, before, after);
                patch::as_operations(&operations, before, self.renamed, &mut notes)?
            } else {
                patch::as_merge(&patch.body, before, after, &mut notes)?
            };
            self.rewrites.values.insert(patch.site.clone(), body);
            self.rewrites.notes.insert(patch.site.clone(), notes);
        }
        let body = &self.rewrites.values[&patch.site];
        let new = patch::applied(body, &before.new).map_err(|_| NotRewritten::Patch)?;
        let suits_the_kept = !before.is_kept_too || patch::applied(body, &before.old)?["spec"] == after.old["spec"];
        let has_same_labels = ["labels", "annotations"].iter().all(|key| {
            let [old, new] = [&after.old, &new].map(|value| &value["metadata"][key]);
            patch.body.is_array() || body.is_object() || old == new
        });
        if after.means(&new) && suits_the_kept && has_same_labels { Ok(new) } else { Err(NotRewritten::Patch) }
    }
}

/// The changes to metadata by which a later selector may match.
fn set_metadata(kustomization: &Value, object: &mut Object) {
    object.rename(text(kustomization, "/namePrefix"), text(kustomization, "/nameSuffix"));
    object.namespaces.extend(kustomization["namespace"].as_str().map(str::to_owned));
    let mut maps =
        vec![("labels", &kustomization["commonLabels"]), ("annotations", &kustomization["commonAnnotations"])];
    maps.extend(items(kustomization, "/labels").into_iter().map(|(_, entry)| ("labels", &entry["pairs"])));
    for (field, added) in maps {
        let Some(added) = added.as_object() else { continue };
        for value in [&mut object.old, &mut object.new] {
            let mut all = value["metadata"][field].as_object().cloned().unwrap_or_default();
            all.extend(added.clone());
            set(value, &format!("/metadata/{field}"), all.into());
        }
    }
}
