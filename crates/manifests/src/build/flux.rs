//! What Flux makes of a Kustomization and a HelmRelease.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use nodeadm_node::{FieldPath, Segment};
use serde_json::{Value, json};

use super::chart::{self, Release};
use super::delivery::{Context, Plan, Pool, REMOTE, inside, is_top};
use super::envsubst::{Missing, Variable, Variables};
use super::kustomization::{append, written};
use super::locate::Layer;
use super::tools::{Job, Work};
use super::tree::{Tree, relative, values};
use super::{items, text};
use crate::input::{self, is_object, kustomization_in};
use crate::object::Object;

const SOURCE_GROUP: &str = "source.toolkit.fluxcd.io";
/// The name that `flux bootstrap` gives to the repository's own source, and to its namespace.
const OWN_SOURCE: &str = "flux-system";

/// The references to the ConfigMaps and Secrets that it takes variables or values from.
pub(super) fn references(object: &Object) -> impl Iterator<Item = &Value> {
    let spec = &object.document.value["spec"];
    items(&spec["postBuild"]["substituteFrom"]).chain(items(&spec["valuesFrom"]))
}

/// Its source's name, URL and revision.
pub(super) fn revision(object: &Object, pool: &Pool) -> Value {
    let reference = source_reference(object);
    let source = pool.find(SOURCE_GROUP, reference, object);
    let spec = source.as_ref().map_or(&Value::Null, |source| &source.document.value["spec"]);
    json!([
        reference["kind"],
        reference["name"],
        spec["url"],
        spec["ref"],
        spec["include"],
        spec["chart"],
        spec["version"]
    ])
}

fn source_reference(object: &Object) -> &Value {
    let spec = &object.document.value["spec"];
    let places = [&spec["sourceRef"], &spec["chart"]["spec"]["sourceRef"], &spec["chartRef"]];
    places.into_iter().find(|reference| reference.is_object()).unwrap_or(&Value::Null)
}

/// The folder at a path in its source. The source is taken for this repository if that has the path, unless its URL is
/// known to be another. Every repository has a top, so that path counts only if the source is known to be this one.
fn local_folder(object: &Object, path: &str, context: &Context) -> Option<PathBuf> {
    let repository = |reference: &Value| {
        let source = context.pool.find(SOURCE_GROUP, reference, object).filter(|it| it.kind() == "GitRepository")?;
        let url = source.text("/spec/url").trim_end_matches('/').trim_end_matches(".git").to_lowercase();
        Some(Vec::from_iter(url.rsplit(['/', ':']).take(2).map(str::to_owned)))
    };
    let reference = source_reference(object);
    let own = json!({"kind": "GitRepository", "name": OWN_SOURCE, "namespace": OWN_SOURCE});
    let is_local = match repository(reference).zip(repository(&own)) {
        Some((theirs, ours)) => theirs == ours,
        None => reference["kind"] != "HelmRepository" && (!is_top(path) || reference["name"] == OWN_SOURCE),
    };
    inside(&context.top(path), path).filter(|folder| is_local && folder.is_dir())
}

pub(super) fn kustomization(object: &Rc<Object>, context: &Context) -> Plan {
    let (tree, spec) = (context.tree, &object.document.value["spec"]);
    let variables = variables(object, context.pool);
    let Some(folder) = local_folder(object, text(&spec["path"]), context) else {
        return Plan { variables, ..Plan::unread(REMOTE) };
    };
    let resources = kustomization_in(&folder).is_none().then(|| resources_in(tree, &folder));
    let original = match &resources {
        Some(found) => {
            json!({"resources": Vec::from_iter(found.iter().map(|it| relative(&folder, it).display().to_string()))})
        }
        None => written(tree, &folder),
    };
    // Flux edits the kustomization itself. An overlay would differ: its patches come after the renaming.
    let mut edited = original.clone();
    if edited.is_object() {
        for (theirs, ours) in
            [("targetNamespace", "namespace"), ("namePrefix", "namePrefix"), ("nameSuffix", "nameSuffix")]
        {
            if spec[theirs].is_string() {
                edited[ours] = spec[theirs].clone();
            }
        }
        append(&mut edited, "patches", items(&spec["patches"]));
        let is_wanted = |path: &&Value| spec["ignoreMissingComponents"] != true || folder.join(text(path)).exists();
        append(&mut edited, "components", items(&spec["components"]).filter(is_wanted));
    }
    let is_edited = edited != original;
    let plan = match resources {
        Some(files) if files.is_empty() || !is_edited && variables.is_none() && files.iter().all(|it| it.is_file()) => {
            Plan { job: Job::of_files(tree, &folder, files, Work::Files), ..Default::default() }
        }
        Some(_) => Plan::kustomize(tree, &folder, Some(edited)),
        None => Plan::kustomize(tree, &folder, is_edited.then_some(edited)),
    };
    let layers = vec![Layer::Patches(object.clone(), FieldPath::of("spec").0)];
    Plan { variables, metadata: spec["commonMetadata"].clone(), layers, ..plan }
}

/// What Flux lists for a folder that has no kustomization: its manifests, and the outermost folders that have one.
fn resources_in(tree: &Tree, folder: &Path) -> Vec<PathBuf> {
    let mut resources = Vec::new();
    for (name, file) in chart::files_in(folder) {
        let around = name.ancestors().skip(1).map(|inner| folder.join(inner));
        match around.filter(|inner| kustomization_in(inner).is_some() || chart::is_chart(inner)).last() {
            Some(inner) => resources.extend(kustomization_in(&inner).map(|_| input::resolved(&inner))),
            None if name.extension().is_some_and(|it| it == "yaml" || it == "yml") => {
                resources.extend(values(&tree.parsed(&file)).any(is_object).then_some(file));
            }
            None => {}
        }
    }
    resources.dedup();
    resources.retain(|resource| !tree.is_excluded(resource));
    resources
}

/// `None` if there is no variable, in which case Flux leaves every `${` alone.
fn variables(object: &Rc<Object>, pool: &Pool) -> Option<Variables> {
    let mut variables = Variables::default();
    let mut define = |holder: &Rc<Object>, field: &str, value: &dyn Fn(&str, &Value) -> Option<String>| {
        let path = FieldPath::of(field);
        for (name, written) in path.value_in(&holder.document.value).as_object().into_iter().flatten() {
            let value = value(name, written).map(|value| value.replace('\n', ""));
            variables.defined.insert(name.clone(), Variable { value, holder: holder.clone(), path: path.key(name).0 });
        }
    };
    let mut missing = Missing::None;
    for reference in references(object) {
        let Some(holder) = pool.find("", reference, object) else {
            missing = missing.max(if reference["optional"] == true { Missing::Optional } else { Missing::Required });
            continue;
        };
        for field in ["data", "stringData"] {
            define(&holder, field, &|name, _| String::from_utf8(holder.data(name)??).ok());
        }
    }
    define(object, "spec.postBuild.substitute", &|_, written| match written {
        Value::String(value) => Some(value.clone()).filter(|value| !value.starts_with("ENC[")),
        other => Some(other.to_string()),
    });
    (!variables.defined.is_empty() || missing != Missing::None).then_some(Variables { missing, ..variables })
}

pub(super) fn release(object: &Rc<Object>, context: &Context) -> Plan {
    let (tree, spec) = (context.tree, &object.document.value["spec"]);
    let (wanted, target) = (&spec["chart"]["spec"], spec["targetNamespace"].as_str());
    let folder = wanted["chart"].as_str().and_then(|path| local_folder(object, path, context));
    let Some(folder) = folder.filter(|folder| chart::is_chart(folder)) else { return Plan::unread(REMOTE) };
    let usual_name = || target.map_or(object.name().to_owned(), |target| format!("{target}-{}", object.name()));
    let mut release = Release {
        name: spec["releaseName"].as_str().map_or_else(usual_name, str::to_owned),
        namespace: target.unwrap_or(&object.namespace).to_owned(),
        ..Default::default()
    };
    let mut plan =
        Plan { namespace: release.namespace.clone(), metadata: spec["commonMetadata"].clone(), ..Default::default() };

    let (top, mut files) = (context.top(text(&wanted["chart"])), Vec::new());
    for path in items(&wanted["valuesFiles"]).map(text) {
        match inside(&top, path).filter(|file| file.is_file()) {
            Some(file) => files.push(file),
            None if wanted["ignoreMissingValuesFiles"] == true => {}
            None => plan.job.work = Work::Refused(format!("its values file {path} is not in the repository")),
        }
    }
    release.replaces_defaults = !files.is_empty();
    release.values.extend(files.iter().map(|file| tree.parsed(file).source.text.clone()));
    let defaults = files.is_empty().then(|| folder.join("values.yaml"));
    plan.layers.extend(defaults.into_iter().chain(files.clone()).map(Layer::ValuesFile));
    for reference in references(object) {
        add_values(reference, object, context.pool, &mut release, &mut plan);
    }
    if object.document.value["sops"].is_object() {
        plan.gap = Plan::unread("a release whose values are encrypted").gap;
    }
    release.values.extend(spec["values"].is_object().then(|| spec["values"].to_string()));
    plan.layers.push(Layer::Values(object.clone(), FieldPath::of("spec.values").0));
    for (index, renderer) in items(&spec["postRenderers"]).enumerate() {
        release.patches.extend(Some(renderer["kustomize"]["patches"].clone()).filter(Value::is_array));
        plan.layers
            .push(Layer::Patches(object.clone(), FieldPath::of("spec.postRenderers").index(index).key("kustomize").0));
    }
    if matches!(plan.job.work, Work::Refused(_)) {
        return plan;
    }
    let (job, lacking) = chart::job(tree, &folder, release, &files);
    Plan { job, gap: Plan::lacking_dependency(lacking).or(plan.gap), ..plan }
}

/// Adds one item of `valuesFrom`.
fn add_values(reference: &Value, object: &Object, pool: &Pool, release: &mut Release, plan: &mut Plan) {
    let key = reference["valuesKey"].as_str().unwrap_or("values.yaml");
    let holder = pool.find("", reference, object);
    let (holder, content) = match holder.as_ref().and_then(|holder| Some((holder, holder.data(key)?))) {
        Some((holder, Some(content))) => (holder, String::from_utf8_lossy(&content).into_owned()),
        None if reference["optional"] == true => return,
        _ => {
            let [kind, name] = ["kind", "name"].map(|field| text(&reference[field]));
            plan.gap = Plan::unread(format!("a release with values from {kind} {name}, which cannot be read")).gap;
            return;
        }
    };
    if holder.kind() == "Secret" {
        add_texts(&input::yaml_value(&content).unwrap_or_default(), &mut plan.secrets);
    } else {
        plan.layers.push(Layer::Values(holder.clone(), vec![Segment::Key("data".into()), Segment::Key(key.into())]));
    }
    let is_quoted = ['\'', '"'].iter().any(|quote| content.starts_with(*quote) && content.ends_with(*quote));
    match reference["targetPath"].as_str().filter(|path| !path.is_empty()) {
        Some(path) if is_quoted => {
            release.settings.push(format!("--set-string={path}={}", content.trim_matches(['\'', '"'])))
        }
        Some(path) => release.settings.push(format!("--set={path}={content}")),
        None => release.values.push(content),
    }
}

fn add_texts(value: &Value, texts: &mut BTreeSet<String>) {
    match value {
        Value::Object(fields) => fields.values().for_each(|inner| add_texts(inner, texts)),
        Value::Array(list) => list.iter().for_each(|inner| add_texts(inner, texts)),
        Value::String(text) => texts.extend(text.lines().map(|line| line.trim().to_owned())),
        other => _ = texts.insert(other.to_string()),
    }
}
