//! Whether a live Node has what its spec says. An AMI that is too old for a field ignores it without a word.

use std::collections::BTreeMap;

use nodeadm_api::spec::Spec;
use nodeadm_node::capacity::Sizing;
use nodeadm_node::credentials::masked;
use nodeadm_node::kubelet::taints::{self, Taint};
use nodeadm_node::kubelet::{flags, go};
use serde_json::{Value, json};

use super::{Link, Stage};

const FIX: &str = "see whether the AMI is too old for the setting, or something on the node or in the cluster overrides it; \
                   then replace the Machine";
const DROP_IN_FOLDERS: [&str; 3] = ["/etc/eks/nodeadm.d", "/etc/kubernetes/kubelet", "/etc/eks/kubelet"];
/// Kubelet's flag for a config key is the key in lower case with hyphens, but for these.
const OTHER_FLAGS: [(&str, &str); 8] = [
    ("reservedSystemCPUs", "reserved-cpus"),
    ("imageGCHighThresholdPercent", "image-gc-high-threshold"),
    ("imageGCLowThresholdPercent", "image-gc-low-threshold"),
    ("podPidsLimit", "pod-max-pids"),
    ("registryPullQPS", "registry-qps"),
    ("eventRecordQPS", "event-qps"),
    ("imageMinimumGCAge", "minimum-image-ttl-duration"),
    ("logging", "v"),
];

/// `configz` gives the config that kubelet runs with, and is called only if the spec sets any.
pub fn compare(spec: &Spec, node: &Value, configz: impl FnOnce() -> Result<Value, String>) -> Vec<Link> {
    let mut differences = labels(spec, node);
    let mut links = Vec::from_iter(taints(spec, node));
    match pod_limit(spec, node) {
        Ok(difference) => differences.extend(difference),
        Err(why) => links.push(Link::note(Stage::Node, format!("its pod limit was not compared: {why}"))),
    }
    if !spec.kubelet.config.is_empty() {
        match configz() {
            Ok(running) => differences.extend(config(spec, &running)),
            Err(why) => links.push(Link::note(Stage::Node, format!("kubelet's config was not compared: {why}"))),
        }
    }
    let message = masked(&format!("it differs from the spec:\n{}", differences.join("\n")));
    links.push(match differences.is_empty() {
        true if links.is_empty() => {
            Link::ok(Stage::Node, "its labels, taints, pod limit and kubelet config are the spec's")
        }
        true => return links,
        false if has_drop_ins(spec) => {
            Link::note(Stage::Node, message + "\nThe spec's own files or commands may do that.")
        }
        false => Link::broken(Stage::Node, message, FIX),
    });
    links
}

fn has_drop_ins(spec: &Spec) -> bool {
    let texts = json!([
        spec.files.iter().map(|file| &file.path).collect::<Vec<_>>(),
        spec.pre_nodeadm_commands,
        spec.pre_bootstrap_commands
    ]);
    DROP_IN_FOLDERS.iter().any(|folder| texts.to_string().contains(folder))
}

fn listed(spec: &Spec, flag: &str) -> Vec<String> {
    let lists = flags::values(&spec.kubelet.flags, flag);
    lists.iter().flat_map(|list| list.split(',')).filter(|item| !item.is_empty()).map(str::to_owned).collect()
}

fn labels(spec: &Spec, node: &Value) -> Vec<String> {
    let from_flags = listed(spec, "node-labels");
    let mut wanted: BTreeMap<&str, &str> = from_flags.iter().filter_map(|label| label.split_once('=')).collect();
    wanted.extend(spec.kubelet.labels.iter().map(|(key, value)| (key.as_str(), value.as_str())));
    wanted.retain(|key, _| !spec.kubelet.labels_from_metadata.contains_key(*key));
    let differs = |(key, value): (&str, &str)| match node["metadata"]["labels"][key].as_str() {
        None => Some(format!("the label {key} is missing")),
        Some(held) => (held != value).then(|| format!("the label {key} is {held:?}, not {value:?}")),
    };
    wanted.into_iter().filter_map(differs).collect()
}

/// A missing taint is only a note, since agents such as a CNI remove the taints that nodes start with.
fn taints(spec: &Spec, node: &Value) -> Option<Link> {
    let of = |list: &Value| Vec::from_iter(list.as_array().into_iter().flatten().map(Taint::from_json));
    let mut wanted = of(&json!(spec.kubelet.taints));
    wanted.extend(listed(spec, taints::FLAG).iter().map(|taint| Taint::parse(taint)));
    wanted.extend(spec.kubelet.config.get(taints::CONFIG_KEY).map(of).unwrap_or_default());
    let held = of(&node["spec"]["taints"]);
    wanted.retain(|taint| !held.iter().any(|held| held.collides_with(taint)));
    let names = Vec::from_iter(wanted.iter().map(ToString::to_string)).join(", ");
    (!wanted.is_empty())
        .then(|| Link::note(Stage::Node, format!("it lacks the taints {names}; an agent may have removed them")))
}

fn pod_limit(spec: &Spec, node: &Value) -> Result<Option<String>, String> {
    let held = node["status"]["capacity"]["pods"].as_str().and_then(go::quantity).ok_or("the Node gives none")?;
    let instance_type = Vec::from_iter(node["metadata"]["labels"]["node.kubernetes.io/instance-type"].as_str());
    let wanted = Sizing::of(spec).pod_limit(&instance_type).map_err(|why| why.to_string())?;
    Ok((held != f64::from(wanted)).then(|| format!("the pod limit is {held}, not {wanted}")))
}

/// Leaves out the keys that a flag overrides, and those that are compared on the Node itself.
fn config(spec: &Spec, running: &Value) -> Vec<String> {
    let words = flags::split(&spec.kubelet.flags).words;
    let given: Vec<String> = words.iter().filter_map(|word| Some(flags::name_and_value(&word.text)?.0)).collect();
    let is_overridden = |key: &str| {
        given.iter().any(|flag| flag.replace('-', "") == key.to_lowercase() || OTHER_FLAGS.contains(&(key, flag)))
    };
    let mut differences = Vec::new();
    for (key, wanted) in &spec.kubelet.config {
        if !["apiVersion", "kind", "maxPods", taints::CONFIG_KEY].contains(&key.as_str()) && !is_overridden(key) {
            compare_value(format!("kubelet.config.{key}"), wanted, &running[key], &mut differences);
        }
    }
    differences
}

fn compare_value(path: String, wanted: &Value, running: &Value, differences: &mut Vec<String>) {
    let amount =
        |value: &Value| value.as_str().and_then(|text| go::duration(text).or(go::quantity(text))).or(value.as_f64());
    match wanted {
        Value::Object(fields) => {
            fields
                .iter()
                .for_each(|(key, value)| compare_value(format!("{path}.{key}"), value, &running[key], differences));
        }
        Value::Array(items) if items.len() == running.as_array().map_or(0, Vec::len) => {
            items
                .iter()
                .enumerate()
                .for_each(|(at, item)| compare_value(format!("{path}[{at}]"), item, &running[at], differences));
        }
        // Kubelet puts its default in the place of most zero values, and leaves the others out.
        _ if wanted.is_null() || *wanted == "" || amount(wanted) == Some(0.0) => {}
        Value::Bool(false) if running.is_null() => {}
        _ if wanted == running || amount(wanted).is_some_and(|it| Some(it) == amount(running)) => {}
        _ if running.is_null() => differences.push(format!("{path} is not set")),
        _ => differences.push(format!("{path} is {running}, not {wanted}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_counts_as_kubelet_spells_it() {
        let rows = [
            (json!("5m"), json!("5m0s"), 0),
            (json!("1024Mi"), json!("1Gi"), 0),
            (json!(false), json!(null), 0),
            (json!(0), json!(5), 0),
            (json!({"a": [{"b": 1}]}), json!({"a": [{"b": 1, "c": 2}], "d": 3}), 0),
            (json!(false), json!(true), 1),
            (json!(4096), json!(-1), 1),
            (json!({"a": true, "b": ["x"]}), json!({"b": ["x", "y"]}), 2),
        ];
        for (wanted, running, count) in rows {
            let mut differences = Vec::new();
            compare_value(String::new(), &wanted, &running, &mut differences);
            assert_eq!(differences.len(), count, "{wanted} {running}");
        }
    }
}
