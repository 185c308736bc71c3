//! What Argo CD makes of an Application.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use globset::Glob;
use nodeadm_node::FieldPath;
use serde_json::{Value, json};

use super::chart::{self, Release};
use super::delivery::{Context, Plan, REMOTE, inside, is_top};
use super::kustomization::{append, written};
use super::locate::Layer;
use super::tools::{Job, Work};
use super::tree::{Tree, relative};
use super::{items, text};
use crate::input::{has_manifest_extension, kustomization_in};
use crate::object::Object;

/// Each source, and its place in the Application.
fn sources(object: &Object) -> Vec<(FieldPath, &Value)> {
    let (spec, place) = (&object.document.value["spec"], FieldPath::of("spec.sources"));
    let several =
        Vec::from_iter(items(&spec["sources"]).enumerate().map(|(index, source)| (place.index(index), source)));
    if several.is_empty() { vec![(FieldPath::of("spec.source"), &spec["source"])] } else { several }
}

/// The URL and revision of each source.
pub(super) fn revision(object: &Object) -> Value {
    sources(object).into_iter().map(|(_, source)| json!([source["repoURL"], source["targetRevision"]])).collect()
}

pub(super) fn plans(object: &Rc<Object>, context: &Context) -> Vec<Plan> {
    let only_lends_values = |source: &Value| source["ref"].is_string() && source["path"].is_null();
    let built = sources(object).into_iter().filter(|(_, source)| !only_lends_values(source));
    let namespace = object.text("/spec/destination/namespace");
    built
        .map(|(place, source)| Plan { namespace: namespace.to_owned(), ..plan(object, &place, source, context) })
        .collect()
}

fn plan(object: &Rc<Object>, place: &FieldPath, source: &Value, context: &Context) -> Plan {
    let (tree, path) = (context.tree, text(&source["path"]));
    let lent =
        items(&source["helm"]["valueFiles"]).filter_map(|file| Some(text(file).strip_prefix('$')?.split_once('/')?.1));
    // Every repository has a top, so that path does not show that the source is this one.
    let Some(folder) = inside(&context.top(path), path).filter(|folder| !is_top(path) && folder.is_dir()) else {
        let files = lent.filter_map(|file| inside(&context.top(file), file)).collect();
        return Plan { job: Job::of_files(tree, &context.top(path), files, Work::Nothing), ..Plan::unread(REMOTE) };
    };
    let mut source = source.clone();
    for name in [".argocd-source.yaml".to_owned(), format!(".argocd-source-{}.yaml", object.name())] {
        if let overrides @ Value::Object(_) = tree.first_value(&folder.join(name)) {
            json_patch::merge(&mut source, &overrides);
        }
    }
    let unread = |what: &str| {
        let files = chart::files_in(&folder).into_iter().map(|(_, file)| file).chain([folder.clone()]);
        Plan { job: Job::of_files(tree, &folder, files.collect(), Work::Nothing), ..Plan::unread(what) }
    };
    let is_directory = source["directory"].is_object();
    if source["plugin"].is_object() {
        unread("built by a plugin")
    } else if chart::is_chart(&folder) && !is_directory && !source["kustomize"].is_object() {
        helm(object, &place.key("helm"), &source["helm"], &folder, &context.top(path), tree)
    } else if kustomization_in(&folder).is_some() && !is_directory {
        let layers = vec![Layer::Patches(object.clone(), place.key("kustomize").0)];
        Plan { layers, ..kustomize(&source["kustomize"], &folder, tree) }
    } else {
        let mut files = directory(&source["directory"], &folder);
        if files.iter().any(|file| file.extension().is_some_and(|extension| extension == "jsonnet")) {
            return unread("built by Jsonnet");
        }
        files.retain(|file| has_manifest_extension(file));
        Plan { job: Job::of_files(tree, &folder, files, Work::Files), ..Default::default() }
    }
}

fn directory(settings: &Value, folder: &Path) -> Vec<PathBuf> {
    let [include, exclude] = ["include", "exclude"].map(|field| {
        let pattern = settings[field].as_str().filter(|pattern| !pattern.is_empty())?;
        Some(Glob::new(pattern).ok()?.compile_matcher())
    });
    let files = chart::files_in(folder).into_iter().filter(|(name, _)| {
        (settings["recurse"] == true || name.iter().count() == 1)
            && include.as_ref().is_none_or(|pattern| pattern.is_match(name))
            && !exclude.as_ref().is_some_and(|pattern| pattern.is_match(name))
    });
    files.map(|(_, file)| file).collect()
}

/// Argo CD edits the kustomization itself, as `kustomize edit` does.
fn kustomize(settings: &Value, folder: &Path, tree: &Tree) -> Plan {
    let original = written(tree, folder);
    let mut edited = original.clone();
    if edited.is_object() {
        for field in ["namespace", "namePrefix", "nameSuffix"].into_iter().filter(|it| !text(&settings[it]).is_empty())
        {
            edited[field] = settings[field].clone();
        }
        if settings["commonAnnotations"].is_object() {
            json_patch::merge(&mut edited["commonAnnotations"], &settings["commonAnnotations"]);
        }
        let labels =
            json!({"pairs": settings["commonLabels"], "includeSelectors": settings["labelWithoutSelector"] != true});
        append(&mut edited, "labels", settings["commonLabels"].is_object().then_some(&labels).into_iter());
        append(&mut edited, "patches", items(&settings["patches"]));
        let is_wanted = |path: &&Value| settings["ignoreMissingComponents"] != true || folder.join(text(path)).exists();
        append(&mut edited, "components", items(&settings["components"]).filter(is_wanted));
    }
    Plan::kustomize(tree, folder, (edited != original).then_some(edited))
}

fn helm(object: &Rc<Object>, place: &FieldPath, settings: &Value, folder: &Path, top: &Path, tree: &Tree) -> Plan {
    let first_set = |texts: &[&str]| texts.iter().find(|text| !text.is_empty()).copied().unwrap_or_default().to_owned();
    let mut release = Release {
        name: first_set(&[text(&settings["releaseName"]), object.name()]),
        namespace: first_set(&[text(&settings["namespace"]), object.text("/spec/destination/namespace"), "default"]),
        ..Default::default()
    };
    let mut plan = Plan { layers: vec![Layer::ValuesFile(folder.join("values.yaml"))], ..Default::default() };
    let (mut files, mut refusal) = (Vec::new(), None);
    let mut find = |path: &str| {
        let found = match path.strip_prefix('$').and_then(|lent| lent.split_once('/')) {
            Some((_, path)) => inside(top, path),
            None => inside(top, relative(top, folder).join(path)),
        };
        if found.is_none() && (path.starts_with('$') || path.contains("://") || path.contains('*')) {
            plan.gap = Plan::unread(format!("a release with values from {path}, which cannot be read")).gap;
        } else if found.is_none() && settings["ignoreMissingValueFiles"] != true {
            refusal = Some(format!("its values file {path} is not in the repository"));
        }
        files.extend(found.clone());
        found
    };
    for file in items(&settings["valueFiles"]).filter_map(|path| find(text(path))) {
        release.values.push(tree.parsed(&file).source.text.clone());
        plan.layers.push(Layer::ValuesFile(file));
    }
    let field = if settings["valuesObject"].is_object() { "valuesObject" } else { "values" };
    release.values.extend(match &settings[field] {
        Value::Null => None,
        Value::String(values) => Some(values.clone()),
        values => Some(values.to_string()),
    });
    plan.layers.extend([field, "parameters"].map(|field| Layer::Values(object.clone(), place.key(field).0)));
    for parameter in items(&settings["parameters"]) {
        let flag = if parameter["forceString"] == true { "--set-string" } else { "--set" };
        let value = text(&parameter["value"]).replace("$ARGOCD_APP_NAMESPACE", &release.namespace);
        let value = value.replace("$ARGOCD_APP_NAME", object.name());
        let is_list = value.starts_with('{') && value.ends_with('}');
        let value = if is_list { value } else { value.replace("\\,", ",").replace(',', "\\,") };
        release.settings.push(format!("{flag}={}={value}", text(&parameter["name"])));
    }
    for parameter in items(&settings["fileParameters"]) {
        let content = find(text(&parameter["path"])).map(|file| tree.parsed(&file).source.text.clone());
        release.settings.extend(content.map(|it| format!("--set-json={}={}", text(&parameter["name"]), json!(it))));
    }
    release.settings.extend((settings["skipSchemaValidation"] == true).then(|| "--skip-schema-validation".to_owned()));
    release.settings.extend(settings["kubeVersion"].as_str().map(|version| format!("--kube-version={version}")));
    release.settings.extend(items(&settings["apiVersions"]).map(|version| format!("--api-versions={}", text(version))));
    let (mut job, lacking) = chart::job(tree, folder, release, &files);
    job.work = refusal.map_or(job.work, Work::Refused);
    Plan { job, gap: Plan::lacking_dependency(lacking).or(plan.gap), ..plan }
}
