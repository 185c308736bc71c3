//! Merges a NodeConfig into a draft as nodeadm would, except that a faulty or templated field costs only that field.

use nodeadm_api::spec::{JsonObject, Spec};
use nodeadm_checks::Findings;
use nodeadm_checks::rules::merge_node_config;
use nodeadm_node::{FieldPath, Segment};
use serde_json::{Value, json};

use super::draft::{Draft, NO_FIELD};
use super::placeholders::{self, FILLED_IN};
use super::{flags, lenient_yaml, text};
use crate::migrate::node_config::{leave_out_facts, leave_out_karpenters_marks};
use crate::schema;

const API_VERSION: &str = "node.eks.aws/v1alpha1";
const KIND: &str = "NodeConfig";

pub(crate) fn merge(name: &str, yaml: &str, draft: &mut Draft) {
    let mut documents = lenient_yaml::read(name, yaml, draft).into_iter();
    let Some(first) = documents.next() else { return };
    if documents.next().is_some() {
        draft.omit(&format!("the rest of {name}"), "nodeadm reads only the first YAML document");
    }
    let Value::Object(mut fields) = first else { return draft.omit(name, "it holds no map of settings") };
    // nodeadm matches these two keys in upper or lower case.
    let [api_version, kind] = ["apiVersion", "kind"].map(|wanted| {
        let key = fields.keys().find(|key| key.eq_ignore_ascii_case(wanted)).cloned();
        key.and_then(|key| fields.remove(&key)).unwrap_or_default()
    });
    if kind != KIND && !text(&api_version).starts_with("node.eks.aws") && !kind.is_null() {
        return draft.omit(name, "it is not a NodeConfig");
    }
    if kind != KIND || api_version != API_VERSION {
        draft.leave(format!(
            "{name} lacks the apiVersion or the kind of a NodeConfig, so nodeadm refused it; \
             its settings are carried over all the same"
        ));
    }
    let spec = fields.remove("spec").unwrap_or_default();
    let why = |_: &str| "nodeadm reads nothing beside spec";
    draft.omit_rest(name, &fields.into(), &["metadata"], why);
    merge_spec(name, spec, draft);
}

/// Merges settings of a KubeletConfiguration, which Karpenter and eksctl pass on in a NodeConfig.
pub(crate) fn merge_kubelet_config(name: &str, config: &Value, draft: &mut Draft) {
    let config: JsonObject = draft.entries(name, config).map(|(key, value)| (key.clone(), value.clone())).collect();
    merge_spec(name, json!({"kubelet": {"config": config}}), draft);
}

fn merge_spec(name: &str, mut spec: Value, draft: &mut Draft) {
    for note in [leave_out_facts(&mut spec), leave_out_karpenters_marks(&mut spec)].concat() {
        draft.add(note);
    }
    let list = spec.pointer_mut("/kubelet/flags");
    let mut templated = list.map(|list| flags::remove(list, |_, flag| placeholders::is_in(flag))).unwrap_or_default();
    let (root, mut paths) = (FieldPath::default(), Vec::new());
    let has_any = placeholders::prune(&mut spec, &root, &mut paths);
    // Below these first keys are the maps whose keys are free.
    let is_known = |path: &&FieldPath| schema::has_field(&FieldPath(path.0.iter().take(2).cloned().collect()), false);
    for unknown in paths.iter().filter(|path| !is_known(path)) {
        draft.omit(&format!("{} in {name}", named(unknown)), NO_FIELD);
    }
    templated.extend(paths.iter().filter(is_known).map(named));
    for what in templated {
        draft.omit(&format!("{what} in {name}"), FILLED_IN);
    }

    // Of what the draft holds, only containerd's TOML can make a merge fail.
    let mut base = Spec::default();
    base.containerd.config.clone_from(&draft.spec.containerd.config);
    if !has_any || !keep_valid(name, &mut spec, &root, &base, draft) {
        return;
    }
    let mut findings = Findings::default();
    match merge_node_config(&draft.spec, name, &document(&root, &spec), &mut findings) {
        Some(merged) => draft.spec = merged,
        None => draft.omit(name, "it could not be merged"),
    }
    for finding in findings.into_vec() {
        draft.leave(format!("{}; {}", finding.problem, finding.fix));
    }
}

/// Takes out of `value` the smallest parts that nodeadm cannot take. Returns whether the rest can be merged.
fn keep_valid(name: &str, value: &mut Value, path: &FieldPath, base: &Spec, draft: &mut Draft) -> bool {
    let fix_for = |value: &Value| {
        let mut findings = Findings::default();
        let is_refused = merge_node_config(base, name, &document(path, value), &mut findings).is_none();
        is_refused.then(|| findings.into_vec().pop().map_or("correct it".to_owned(), |finding| finding.fix))
    };
    if fix_for(value).is_none() {
        return true;
    }
    match value {
        Value::Object(fields) if fix_for(&json!({})).is_none() => {
            fields.retain(|key, field| keep_valid(name, field, &path.key(key), base, draft));
        }
        Value::Array(items) if fix_for(&json!([])).is_none() => {
            let mut paths = (0..).map(|index| path.index(index));
            items.retain_mut(|item| keep_valid(name, item, &paths.next().unwrap_or_default(), base, draft));
        }
        _ => {}
    }
    let Some(fix) = fix_for(value) else { return true };
    draft.omit(&format!("{} in {name}", named(path)), &format!("nodeadm cannot take it; {fix}"));
    false
}

/// A NodeConfig that sets only this place in its spec.
fn document(path: &FieldPath, value: &Value) -> String {
    let spec = path.0.iter().rev().fold(value.clone(), |inner, segment| match segment {
        Segment::Key(key) => json!({key: inner}),
        Segment::Index(_) => json!([inner]),
    });
    json!({"apiVersion": API_VERSION, "kind": KIND, "spec": spec}).to_string()
}

fn named(path: &FieldPath) -> String {
    let path = path.to_string();
    path.strip_prefix("spec.").unwrap_or(&path).to_owned()
}
