//! Makes CAPA launch Amazon Linux 2023, with the NodeConfig in plain sight, for the groups that leave AL2.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use serde_json::{Value, json};

use super::follow::launch::{MACHINE_TEMPLATE, OWN_IMAGE, settings_of};
use super::manifest::{Manifest, Note};

/// Namespace, kind and name.
type Id = [String; 3];

struct Reference {
    folder: PathBuf,
    leaves_al2: bool,
}

pub(crate) fn update(manifests: &mut [Manifest]) {
    let mut folders: HashMap<Id, HashSet<PathBuf>> = HashMap::new();
    for manifest in manifests.iter() {
        folders.entry(id(manifest, manifest.kind(), manifest.name())).or_default().insert(folder(manifest));
    }
    let references = redirect(manifests, &folders);
    for manifest in manifests {
        let (own_id, here) = (id(manifest, manifest.kind(), manifest.name()), folder(manifest));
        let Some(all) = references.get(&own_id) else { continue };
        // Names repeat from cluster to cluster, so a reference means the object in its own folder if there is one.
        let means_this =
            |reference: &&Reference| reference.folder == here || !folders[&own_id].contains(&reference.folder);
        let mut users = Vec::from_iter(all.iter().filter(means_this));
        if users.is_empty() {
            users.extend(all);
        }
        if !users.iter().any(|user| user.leaves_al2) {
            continue;
        }
        if manifest.kind() == MACHINE_TEMPLATE {
            let name = renamed(manifest.name());
            if folders.get(&id(manifest, MACHINE_TEMPLATE, &name)).is_some_and(|folders| folders.contains(&here)) {
                manifest.inform("", format!("{name} is there already, and the groups that move now use it"));
                continue;
            }
            manifest.is_kept_too = users.iter().any(|user| !user.leaves_al2);
            manifest
                .inform("/metadata/name", format!("CAPA lets no machine template change, so it is now named {name}"));
            manifest.new["metadata"]["name"] = name.into();
        }
        launch_al2023(manifest);
    }
}

/// Points the groups that leave AL2 at the renamed templates, and returns every reference by what it named.
fn redirect(manifests: &mut [Manifest], present: &HashMap<Id, HashSet<PathBuf>>) -> HashMap<Id, Vec<Reference>> {
    let mut references: HashMap<Id, Vec<Reference>> = HashMap::new();
    for manifest in manifests {
        let (namespace, folder) = (manifest.namespace().to_owned(), folder(manifest));
        let (Some(old), Some(new)) = (manifest.old.get("spec"), manifest.new.get_mut("spec")) else { continue };
        each_reference(old, new, false, &mut |reference, leaves_al2| {
            let target = [namespace.clone(), text(&reference["kind"]), text(&reference["name"])];
            if leaves_al2 && !present.contains_key(&target) {
                let what = "set ami.eksLookupType to AmazonLinux2023 and, on a machine template, cloudInit.insecureSkipSecretsManager to true";
                let text = format!("{} {} is not in these files; {what}", target[1], target[2]);
                return manifest.notes.push(Note::left("/spec", text));
            }
            if leaves_al2 && target[1] == MACHINE_TEMPLATE {
                reference["name"] = renamed(&target[2]).into();
            }
            references.entry(target).or_default().push(Reference { folder: folder.clone(), leaves_al2 });
        });
    }
    references
}

fn id(near: &Manifest, kind: &str, name: &str) -> Id {
    [near.namespace(), kind, name].map(str::to_owned)
}

fn folder(manifest: &Manifest) -> PathBuf {
    manifest.path.parent().unwrap_or(&manifest.path).to_owned()
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn renamed(name: &str) -> String {
    format!("{name}-al2023")
}

/// Visits each reference to one of CAPA's kinds, and says whether the `bootstrap` beside it was an EKSConfig.
fn each_reference(old: &Value, new: &mut Value, leaves_al2: bool, visit: &mut impl FnMut(&mut Value, bool)) {
    let kind = old["kind"].as_str().unwrap_or_default();
    if old["name"].is_string() && settings_of(kind).is_some() && !kind.ends_with("PoolTemplate") {
        return visit(new, leaves_al2);
    }
    let leaves_al2 = old
        .get("bootstrap")
        .map_or(leaves_al2, |was| *was != new["bootstrap"] && was.to_string().contains("\"EKSConfig"));
    match new {
        Value::Object(fields) => {
            fields.iter_mut().for_each(|(key, field)| each_reference(&old[key], field, leaves_al2, visit))
        }
        Value::Array(items) => {
            items.iter_mut().enumerate().for_each(|(index, item)| each_reference(&old[index], item, leaves_al2, visit))
        }
        _ => {}
    }
}

fn launch_al2023(manifest: &mut Manifest) {
    let kind = manifest.kind().to_owned();
    let pointer = settings_of(&kind).unwrap_or_default();
    let was = |path: &str| manifest.text(&format!("{pointer}{path}"));
    let has_own_image = OWN_IMAGE.iter().any(|path| !was(path).is_empty());
    let lookup = if was("/ami/eksLookupType").ends_with("GPU") { "AmazonLinux2023GPU" } else { "AmazonLinux2023" };
    if kind == "AWSManagedMachinePool" && was("/ami/id").is_empty() && manifest.text("/spec/amiType") != "CUSTOM" {
        manifest.leave(
            "/spec/amiType",
            "EKS takes only amiType CUSTOM beside an image lookup, and amiType cannot change; make a new pool with it",
        );
    }
    let notes = &mut manifest.notes;
    let Some(Value::Object(launch)) = manifest.new.pointer_mut(pointer) else {
        let text = "it has no launch template, so CAPA passes it no userdata, and CAPA lets none be added; make a new pool that has awsLaunchTemplate";
        return notes.push(Note::left(pointer, text));
    };
    if has_own_image {
        let text = "it names an image of its own, which is left as it is; replace it with an Amazon Linux 2023 one";
        notes.push(Note::left(&format!("{pointer}/ami"), text));
    } else {
        let mut ami = launch.get("ami").and_then(Value::as_object).cloned().unwrap_or_default();
        ami.insert("eksLookupType".to_owned(), lookup.into());
        launch.insert("ami".to_owned(), ami.into());
    }
    if !kind.ends_with("Pool") {
        // CAPA refuses cloudInit's other settings beside the switch.
        let switch = json!({"insecureSkipSecretsManager": true});
        if launch.insert("cloudInit".to_owned(), switch.clone()) != Some(switch) {
            let text = "CAPA's Secrets Manager stub is now off, with every setting for it in cloudInit, since nodeadm cannot read it; use secretsManager.mode: Fetch for secrets";
            notes.push(Note::informs(&format!("{pointer}/cloudInit"), text));
        }
    }
}
