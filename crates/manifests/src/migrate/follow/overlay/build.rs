//! Builds a kustomization from the old and the migrated objects side by side.
//!
//! A patch is rewritten for the first object that it reaches, and must then prove right for every one.

use serde_json::{Value, json};

use super::object::{Context, NAME, Object};
use super::rewrites::{Rewrites, Rewritten};
use super::selector::{self, Side};
use super::tree::{Patch, Site, Tree};
use super::{patch, references, topology};
use crate::migrate::fetch;
use crate::migrate::follow::fields::{self, ARGUMENTS};
use crate::migrate::follow::left::NotRewritten;
use crate::migrate::follow::pointer::{at, items, set, text};
use crate::migrate::manifest::Note;

/// How many kustomizations one build may enter. It ends a circle too.
const MOST_ENTERED: usize = 5000;
const MOST_DEPTH: usize = 50;

pub struct Build<'a> {
    pub tree: &'a Tree<'a>,
    pub context: Context<'a>,
    pub rewrites: &'a mut Rewrites,
    /// The kustomizations that it has been through.
    pub(crate) entered: Vec<usize>,
}

impl Build<'_> {
    /// Applies a kustomization in kustomize's own order. A component is given the objects of what includes it.
    pub fn run(&mut self, index: usize, objects: &mut Vec<Object>, depth: usize) -> Result<(), NotRewritten> {
        self.entered.push(index);
        if self.entered.len() > MOST_ENTERED || depth > MOST_DEPTH {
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
                    self.rewrites.has_oversized_patch |= why == NotRewritten::TooLarge;
                    if before.is_migrated || why == NotRewritten::TooLarge {
                        self.rewrites.leave(&patch.site, why);
                    }
                    continue;
                }
            };
            if before.is_bystander && self.tree.manifests[patch.site.manifest].is_bystander {
                objects[index] = Object { new: old.clone(), old, ..before.clone() };
                continue;
            }
            if before.is_bystander && fields::new_kind(&before.old).is_some() {
                self.rewrites.leave(&patch.site, NotRewritten::NoTarget);
            }
            let flags = format!("{}/{ARGUMENTS}", before.eks_spec().unwrap_or_default());
            if at(&old, &flags) != at(&before.old, &flags) {
                let names = at(&old, &flags).as_object().into_iter().flat_map(|arguments| arguments.keys());
                let names = names.map(|name| fields::flag_name(&fields::flag(name, &json!(""))));
                self.rewrites.flags_vary.entry(before.manifest).or_default().extend(names);
            }
            self.rewrites.appended_to.extend(patch::merged_arguments(&patch.body, before).map(|_| before.manifest));
            let mut after = match before.patched_to(old, self.context) {
                Ok(after) => after,
                Err(why) => {
                    self.rewrites.leave(&patch.site, why);
                    continue;
                }
            };
            match self.prove(patch, before, &after) {
                Ok(new) => after.new = new,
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
        let body = self.rewrites.patches.get(&patch.site).and_then(|rewritten| rewritten.body.as_ref());
        if body.and_then(|body| patch::applied(body, &base).ok()).is_some_and(|it| fetch::exposes_secret(&it)) {
            let text = "it undoes the Fetch mode of its base, and a Secret's value is refused in plain userdata; set \
                        secretsManager.mode to Fetch here";
            let notes = self.rewrites.notes.entry(patch.site.clone()).or_default();
            notes.retain(|note| note.text != text);
            notes.push(Note::left("", text));
        }
    }

    /// The objects that a patch reaches. It also settles how the rewritten patch selects their successors.
    fn targets(&mut self, patch: &Patch, objects: &[Object]) -> Vec<usize> {
        let given = self.tree.value(&patch.target);
        let Some(old) = given.is_object().then(|| given.clone()).or_else(|| own_target(&patch.body)) else {
            return Vec::new();
        };
        let selected = selector::select(&old, objects, Side::Old);
        let Some(first) = selected.first().map(|index| &objects[*index]) else { return selected };
        self.rewrites.reached.insert(patch.site.clone());
        let is_copy = selector::needs_copy(&old, &selected, objects);
        let rewritten = self.rewrites.patches.entry(patch.site.clone()).or_insert_with(|| Rewritten {
            patch: patch.clone(),
            target: selector::rewritten(&old, objects, true, is_copy).unwrap_or_else(|| old.clone()),
            is_copy,
            body: None,
            flags: None,
            sets_only_flags: false,
            readdressed: first.is_renamed().then(|| patch::readdressed(&patch.body, first)),
        });
        if rewritten.is_copy != is_copy || !selector::is_right(&rewritten.target, &selected, objects, is_copy) {
            (rewritten.target, rewritten.readdressed) = (old, None);
            self.rewrites.leave(&patch.site, NotRewritten::Selector);
        }
        selected
    }

    /// What the rewritten patch makes of the migrated object, if that is what the old patch meant.
    fn prove(&mut self, patch: &Patch, before: &Object, after: &Object) -> Result<Value, NotRewritten> {
        let rewritten = self.rewrites.patches.get_mut(&patch.site).ok_or(NotRewritten::Selector)?;
        if rewritten.body.is_none() {
            let mut notes = Vec::new();
            let flags = patch::flag_operations(&patch.body, before, after);
            let body = match &patch.body {
                body @ Value::Array(_) if before.kind() == "Cluster" => topology::operations(body, before, after)?,
                body @ Value::Array(_) => patch::as_operations(body, before, self.context, &mut notes)?,
                body => patch::as_merge(body, before, after, flags.is_none(), &mut notes)?,
            };
            // kustomize takes no empty patch.
            rewritten.flags = flags.filter(|flags| *flags != json!([]));
            rewritten.sets_only_flags = rewritten.flags.is_some()
                && *at(&body, before.eks_spec().unwrap_or_default()) == json!({})
                && ["labels", "annotations"].iter().all(|key| body["metadata"][key].is_null());
            rewritten.body = Some(body);
            self.rewrites.notes.insert(patch.site.clone(), notes);
        }
        let patched = |object: &Value| {
            let mut bodies = rewritten.body.iter().chain(&rewritten.flags);
            bodies
                .try_fold(object.clone(), |object, body| patch::applied(body, &object))
                .map_err(|_| NotRewritten::Patch)
        };
        let new = patched(&before.new)?;
        let reaches_the_kept = before.is_kept_too && !rewritten.is_copy;
        let suits_the_kept = !reaches_the_kept || patched(&before.old)?["spec"] == after.old["spec"];
        if after.means(&new) && suits_the_kept { Ok(new) } else { Err(NotRewritten::Patch) }
    }
}

/// The object that a merge patch with no target names.
fn own_target(body: &Value) -> Option<Value> {
    let (group, version) = text(body, "/apiVersion").split_once('/').unwrap_or_default();
    let mut own = json!({"group": group, "version": version, "kind": body["kind"].as_str()?, "name": at(body, NAME)});
    if let Some(namespace) = body.pointer("/metadata/namespace") {
        own["namespace"] = namespace.clone();
    }
    Some(own)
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
