//! Objects that tell Flux or Argo CD to change manifests on their way to the cluster.

use std::collections::HashMap;

use nodeadm_node::encoding::sha256;
use serde_json::{Value, json};

use super::{File, Skipped};

pub(super) fn is_flux_kustomization(object: &Value) -> bool {
    is(object, "kustomize.toolkit.fluxcd.io/", "Kustomization")
}

fn is(object: &Value, group: &str, kind: &str) -> bool {
    object["kind"] == kind && object["apiVersion"].as_str().is_some_and(|version| version.starts_with(group))
}

pub(super) fn objects(file: &File) -> impl Iterator<Item = &Value> {
    file.documents.iter().flatten().map(|document| &document.value)
}

/// The digest of each ConfigMap and Secret, by name. Flux and Argo CD may take values from them.
pub(super) struct ValueSources(HashMap<String, String>);

impl ValueSources {
    pub fn of<'a>(files: impl Iterator<Item = &'a File>) -> ValueSources {
        let mut digests = HashMap::<String, String>::new();
        for source in
            files.flat_map(objects).filter(|object| object["kind"] == "ConfigMap" || object["kind"] == "Secret")
        {
            let digest = digests.entry(source["metadata"]["name"].to_string()).or_default();
            *digest = sha256(format!("{digest}{source}").as_bytes());
        }
        ValueSources(digests)
    }
}

/// The kind of change that a file's Flux and Argo CD objects make, as a constant of [`Skipped`], and a digest of their
/// settings. Helm values count only if the files hold a chart.
pub(super) fn settings<'a>(
    file: &File,
    has_chart: bool,
    sources: impl Fn() -> &'a ValueSources,
) -> Option<(&'static str, String)> {
    let (mut what, mut all) = (None, String::new());
    for object in objects(file) {
        let spec = &object["spec"];
        let is_argo = is(object, "argoproj.io/", "Application") || is(object, "argoproj.io/", "ApplicationSet");
        let (kind, set, taken_from) = if is_flux_kustomization(object) {
            let keys = ["patches", "postBuild", "components", "namePrefix", "nameSuffix", "targetNamespace"];
            if keys.iter().all(|key| spec[key].is_null()) {
                continue;
            }
            (Skipped::KUSTOMIZATION, json!(keys.map(|key| &spec[key])), &spec["postBuild"]["substituteFrom"])
        } else if is_argo && spec["source"]["kustomize"].is_object() {
            (Skipped::KUSTOMIZATION, spec["source"].clone(), &Value::Null)
        } else if has_chart && (is_argo || is(object, "helm.toolkit.fluxcd.io/", "HelmRelease")) {
            (Skipped::VALUES, spec.clone(), &spec["valuesFrom"])
        } else {
            continue;
        };
        what = Some(kind);
        all += &set.to_string();
        let names = taken_from.as_array().into_iter().flatten().map(|source| source["name"].to_string());
        all.extend(names.filter_map(|name| sources().0.get(&name).cloned()));
    }
    Some((what?, sha256(all.as_bytes())))
}
