//! The spec's own config for kubelet's image credential providers, which takes the place of nodeadm's.

use nodeadm_api::spec::Kubelet;
use nodeadm_node::FieldPath;
use nodeadm_node::kubelet::flags;
use serde_json::Value;

use super::STOPS;
use crate::Findings;
use crate::effects::paths::normalised;
use crate::effects::{Boot, WrittenFile};
use crate::rules::KUBELET_DOUBTFUL;
use crate::rules::drop_ins::document::{self, Unread};

const CONFIG_FLAG: &str = "image-credential-provider-config";
const FOLDER_FLAG: &str = "image-credential-provider-bin-dir";
/// The AMI's folder, and the one provider in it.
const FOLDER: &str = "/etc/eks/image-credential-provider";
const ECR: &str = "ecr-credential-provider";

pub fn check(kubelet: &Kubelet, boot: &Boot, findings: &mut Findings) {
    let given = |flag: &str| flags::values(&kubelet.flags, flag).pop().map(|path| normalised(&path));
    let is_there = |path: &str| {
        let is_amis =
            [FOLDER.to_owned(), format!("{FOLDER}/config.json"), format!("{FOLDER}/{ECR}")].contains(&path.into());
        is_amis || boot.files.get(path).is_some() || boot.files.may_fill(path) || boot.mentions(path)
    };
    let [config, folder] = [CONFIG_FLAG, FOLDER_FLAG].map(given);
    for (flag, path) in [(CONFIG_FLAG, &config), (FOLDER_FLAG, &folder)] {
        if path.as_deref().is_some_and(|path| !is_there(path)) {
            let problem = format!("the spec does not write what --{flag} names, and without it kubelet does not start");
            findings.add(
                &KUBELET_DOUBTFUL,
                &FieldPath::of("kubelet.flags"),
                problem,
                "add it to files, unless the image has it",
            );
        }
    }
    let Some(file) = config.and_then(|path| boot.files.get(&path)) else { return };
    let folder = folder.as_deref().unwrap_or(FOLDER);
    let has_program = |name: &str| is_there(&format!("{folder}/{name}")) || boot.files.may_change(folder);
    if let Some((problem, fix)) = fault_in(file, has_program) {
        file.source.warn(&KUBELET_DOUBTFUL, problem, fix, findings);
    }
}

fn fault_in(file: &WrittenFile, has_program: impl Fn(&str) -> bool) -> Option<(String, &'static str)> {
    if file.gap.is_some() || file.has_unknown_values {
        return None;
    }
    let config = match document::read(&file.content) {
        Ok(document) => Value::from(document.fields),
        Err(Unread::Unsupported) => return None,
        Err(fault) => return Some((format!("the config of the credential providers {fault}, {STOPS}"), "correct it")),
    };
    let providers = config["providers"].as_array().map_or(&[][..], Vec::as_slice);
    let is_complete = |provider: &Value| {
        ["name", "apiVersion", "defaultCacheDuration"].iter().all(|key| provider[key].is_string())
            && provider["matchImages"][0].is_string()
    };
    let names = || providers.iter().take(8).filter_map(|provider| provider["name"].as_str());
    let (problem, fix) = if config["kind"] != "CredentialProviderConfig" || !config["apiVersion"].is_string() {
        (format!("this is no CredentialProviderConfig, {STOPS}"), "give its apiVersion and kind")
    } else if providers.is_empty() || !providers.iter().all(is_complete) {
        let fix = "give at least one, each with name, apiVersion, matchImages and defaultCacheDuration";
        (format!("a credential provider is missing or incomplete, {STOPS}"), fix)
    } else if !names().all(has_program) {
        let problem = "the spec does not install a provider that this names, and without it kubelet does not start";
        (problem.into(), "put its program into the folder of the providers, unless the image has it")
    } else if !providers.iter().any(|provider| provider["matchImages"].to_string().contains("ecr")) {
        (
            "no provider matches ECR, so EKS's own add-ons could not be pulled".into(),
            "keep ecr-credential-provider in the list",
        )
    } else {
        return None;
    };
    Some((problem, fix))
}
