//! nodeadm's own NodeConfig as a template, and what is left out of any NodeConfig because it is true of the old nodes only.

use nodeadm_api::{Group, TEMPLATE_KIND};
use nodeadm_checks::Findings;
use nodeadm_node::kubelet::taints;
use nodeadm_node::{FieldPath, Segment};
use serde_json::{Value, json};

use super::eks_config::token;
use super::import::{flags, placeholders};
use super::manifest::Note;
use crate::schema;

/// Karpenter takes this taint off the Nodes that it launched. Any other Node would keep it, and run no pod.
pub(crate) const UNREGISTERED: &str = "karpenter.sh/unregistered";
pub(crate) const OWN_POD_LIMIT: &str =
    "Karpenter may have worked maxPods out for one instance type; see that it suits yours";
/// The labels under `karpenter.sh/` that Karpenter sets. People set others there, such as `controller`.
const KARPENTERS_LABELS: [&str; 6] =
    ["capacity-type", "do-not-sync-taints", "initialized", "nodepool", "provisioner-name", "registered"];

/// The template has a name only if the NodeConfig had one.
pub fn template(node_config: &Value, notes: &mut Vec<Note>) -> Value {
    let keys = node_config.as_object().into_iter().flat_map(|fields| fields.keys());
    for stray in keys.filter(|key| !["apiVersion", "kind", "metadata", "spec"].contains(&key.as_str())) {
        let text = format!("{stray} is not carried over: it stands beside spec, where nodeadm does not read it");
        notes.push(Note::left(&format!("/{}", token(stray)), text));
    }
    let mut spec = Some(&node_config["spec"]).filter(|spec| !spec.is_null()).cloned().unwrap_or(json!({}));
    notes.extend(leave_out_facts(&mut spec));
    notes.extend(leave_out_karpenters_marks(&mut spec));
    notes.extend(leave_out_misfits(&mut spec));
    let mut templated = Vec::new();
    placeholders::prune(&mut spec.clone(), &FieldPath::default(), &mut templated);
    for path in templated {
        notes.push(Note::informs("/spec", format!("{path} keeps its variable, which clusterctl or Flux must fill in")));
    }
    let metadata = node_config["metadata"].as_object().cloned().unwrap_or_default();
    json!({"apiVersion": Group::Own.api_version(), "kind": TEMPLATE_KIND, "metadata": metadata, "spec": {"template": {"spec": spec}}})
}

/// Takes out the fields for which the API server would refuse the whole template.
fn leave_out_misfits(spec: &mut Value) -> Vec<Note> {
    let mut findings = Findings::default();
    schema::validate(&mut spec.clone(), false, &mut findings);
    let pointer_of = |path: &[Segment]| {
        String::from_iter(path.iter().map(|segment| match segment {
            Segment::Key(key) => format!("/{}", token(key)),
            Segment::Index(index) => format!("/{index}"),
        }))
    };
    let mut notes = Vec::new();
    // From the last, so that the indexes of a list stay true.
    for finding in findings.into_vec().into_iter().rev() {
        let Some((last, parent)) = finding.path.0.split_last() else { continue };
        match (spec.pointer_mut(&pointer_of(parent)), last) {
            (Some(Value::Object(fields)), Segment::Key(key)) => _ = fields.remove(key),
            (Some(Value::Array(items)), Segment::Index(index)) if *index < items.len() => _ = items.remove(*index),
            _ => continue,
        }
        let text =
            format!("{} is not carried over: it is unknown, or has a form that its field cannot take", finding.path);
        notes.push(Note::left(&format!("/spec{}", pointer_of(&finding.path.0)), text));
    }
    remove_if_empty(spec, "cluster");
    notes
}

pub(crate) fn leave_out_facts(spec: &mut Value) -> Vec<Note> {
    let Some(Value::Object(cluster)) = spec.get_mut("cluster") else { return Vec::new() };
    let facts = ["name", "apiServerEndpoint", "certificateAuthority", "cidr"].into_iter();
    let notes = Vec::from_iter(facts.filter(|fact| cluster.remove(*fact).is_some()).map(|fact| {
        let text = format!("cluster.{fact} is left out, since the controller reads it from the cluster");
        Note::informs(&format!("/spec/cluster/{fact}"), text)
    }));
    remove_if_empty(spec, "cluster");
    notes
}

/// Takes out what Karpenter adds to the userdata of one instance.
pub(crate) fn leave_out_karpenters_marks(spec: &mut Value) -> Vec<Note> {
    let Some(kubelet) = spec.get_mut("kubelet") else { return Vec::new() };
    let is_mark = |flag: &str, entry: &str| match (flag, flags::key_of(entry)) {
        (flags::LABELS, key) => {
            key.starts_with("karpenter.k8s.aws/")
                || key.strip_prefix("karpenter.sh/").is_some_and(|name| KARPENTERS_LABELS.contains(&name))
        }
        (flag, key) => flag == taints::FLAG && key == UNREGISTERED,
    };
    let mut removed = kubelet.get_mut("flags").map(|list| flags::remove(list, is_mark)).unwrap_or_default();
    if let Some(config) = kubelet.get_mut("config")
        && let Some(Value::Array(list)) = config.get_mut(taints::CONFIG_KEY)
        && list.iter().any(|taint| taint["key"] == UNREGISTERED)
    {
        list.retain(|taint| taint["key"] != UNREGISTERED);
        remove_if_empty(config, taints::CONFIG_KEY);
        removed.push(format!("the taint {UNREGISTERED}"));
    }
    if removed.is_empty() {
        return Vec::new();
    }
    let mut texts = Vec::from_iter(removed.iter().map(|what| {
        let why = if what.contains(UNREGISTERED) { "nothing would take it off" } else { "it would not be true" };
        format!("{what} is left out: Karpenter does not launch these nodes, so {why}")
    }));
    if !kubelet["config"]["maxPods"].is_null() {
        texts.push(OWN_POD_LIMIT.to_owned());
    }
    ["config", "flags"].into_iter().for_each(|key| remove_if_empty(kubelet, key));
    texts.into_iter().map(|text| Note::informs("/spec/kubelet", text)).collect()
}

fn remove_if_empty(map: &mut Value, key: &str) {
    if let Value::Object(fields) = map {
        fields.retain(|name, field| name != key || (*field != json!({}) && *field != json!([])));
    }
}
