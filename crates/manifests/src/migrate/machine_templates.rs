//! Makes CAPA launch Amazon Linux 2023, with the NodeConfig in plain sight, for the groups that leave AL2.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::follow::launch::{MACHINE_TEMPLATE, OWN_IMAGE, lookup_for, settings_of};
use super::follow::pointer::{at, set, text};
use super::manifest::{Manifest, Note};
use super::scope::Scope;
use super::uses::Uses;

pub(crate) const SUFFIX: &str = "-al2023";

pub(crate) fn update(manifests: &mut [Manifest], uses: &Uses, scope: &Scope) {
    // The name of what succeeds each manifest.
    let mut successors: HashMap<usize, String> = HashMap::new();
    for index in 0..manifests.len() {
        if !uses.of(index).any(|user| user.needs_new && !user.is_of_config) {
            continue;
        }
        launch_al2023(&mut manifests[index]);
        let (name, exists) = match manifests[index].kind() {
            MACHINE_TEMPLATE => new_name(index, manifests, uses, scope),
            _ => (manifests[index].name().to_owned(), false),
        };
        let manifest = &mut manifests[index];
        if exists || manifest.is_bystander {
            manifest.restore();
        } else if manifest.kind() == MACHINE_TEMPLATE {
            // Where a reference may mean several, the ones that it does not mean must stay too.
            manifest.is_kept_too = uses.of(index).any(|user| user.needs_old || user.is_ambiguous);
            let now = if manifest.is_kept_too { "it stays, beside a copy named" } else { "it is now named" };
            manifest.inform("/metadata/name", format!("CAPA lets no machine template change, so {now} {name}"));
            manifest.new["metadata"]["name"] = name.as_str().into();
        }
        if exists && !manifest.is_bystander {
            manifest.inform("", format!("{name} is there already, and the groups that move now use it"));
        }
        if exists || !manifest.is_bystander {
            successors.insert(index, name);
        }
    }
    for used in uses.all.iter().filter(|used| used.needs_new && !used.is_of_config) {
        let user = &mut manifests[used.user];
        if let Some(name) = used.targets.iter().find_map(|target| successors.get(target)) {
            set(&mut user.new, &format!("{}/name", used.pointer), name.as_str().into());
        } else {
            let [kind, name] = ["/kind", "/name"].map(|key| text(at(&user.old, &used.pointer), key));
            let what = "set ami.eksLookupType to AmazonLinux2023 and, on a machine template, cloudInit.insecureSkipSecretsManager to true";
            let text = format!("{kind} {name} is not in these files; {what}");
            user.leave(&used.pointer, text);
        }
    }
}

/// The first name that is free, or that a template with the very same spec has. The flag is set in that case.
fn new_name(index: usize, manifests: &[Manifest], uses: &Uses, scope: &Scope) -> (String, bool) {
    let first = format!("{}{SUFFIX}", manifests[index].name());
    let is_of_another_cluster = |other: usize| {
        !scope.share_folder(index, other)
            && !scope.go_together(index, other)
            && uses.of(other).any(|used| scope.share_folder(used.user, other))
    };
    let numbered = (2..).map(|number| format!("{first}-{number}"));
    let chosen = std::iter::once(first.clone()).chain(numbered).find_map(|name| {
        let key = (false, MACHINE_TEMPLATE.to_owned(), name.clone());
        let is_same = |other: usize| manifests[other].old["spec"] == manifests[index].new["spec"];
        let exists = scope.beside(index, &key).is_some_and(is_same);
        (exists || scope.namesakes(index, &key).into_iter().all(is_of_another_cluster)).then_some((name, exists))
    });
    chosen.unwrap_or_default()
}

fn launch_al2023(manifest: &mut Manifest) {
    let kind = manifest.kind().to_owned();
    let pointer = settings_of(&kind).unwrap_or_default();
    let was = |path: &str| manifest.text(&format!("{pointer}{path}"));
    let has_own_image = OWN_IMAGE.iter().any(|path| !was(path).is_empty());
    let lookup = lookup_for(&kind, &manifest.old);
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
        match lookup {
            Ok(lookup) => {
                let mut ami = launch.get("ami").and_then(Value::as_object).cloned().unwrap_or_default();
                ami.insert("eksLookupType".to_owned(), lookup.into());
                launch.insert("ami".to_owned(), ami.into());
            }
            Err(image) => {
                let text = format!("its image is left as it is, since its instance type {}", image.advice());
                notes.push(Note::left(&format!("{pointer}/ami"), text));
            }
        }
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
