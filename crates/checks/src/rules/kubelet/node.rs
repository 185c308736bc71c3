//! Whether the Node registers, and as what: labels, taints, and the flags that nodeadm owns.

use std::net::IpAddr;

use nodeadm_api::spec::Kubelet;

use super::STOPS;
use super::arguments::Flag;
use super::settings::Settings;
use crate::{Findings, rules};
use nodeadm_node::FieldPath;
use nodeadm_node::kubelet::names::{KEY_SYNTAX, VALUE_SYNTAX, is_key, is_reserved_label, is_value};
use nodeadm_node::kubelet::taints::{self, Taint};
use nodeadm_node::quoted;

declare_rules! {
    KUBELET_LABEL "kubelet-label" Error {
        summary: "A label is malformed, or in a namespace that a kubelet may not set.",
        reason: "Kubelet does not start with such a label. Most labels under `kubernetes.io` and `k8s.io` are kept for \
            the control plane.",
        example: [r#"kubelet: {labels: {node-role.kubernetes.io/worker: ""}}"#],
        fix: "Use a domain of your own. Put `node-role` and `node-restriction` labels on the Machine, from which \
            Cluster API copies them.",
    }
    KUBELET_TAINT "kubelet-taint" Error {
        summary: "A taint is malformed or repeated.",
        reason: "Kubelet or the API server refuses the taint, so the Node does not register.",
        example: ["kubelet: {flags: [--register-with-taints=dedicated=gpu:NoShedule]}"],
        fix: "Write `key=value:effect`, and give each pair of key and effect once.",
    }
    KUBELET_DOUBTFUL "kubelet-doubtful" Warning {
        summary: "A setting replaces something that nodeadm computes or that the node relies on.",
        reason: "The node may still work, but it loses a value that nodeadm chose for it. A flag replaces a whole map, \
            where the config is merged by key.",
        example: ["kubelet: {flags: [--eviction-hard=memory.available<1Gi]}"],
        fix: "Remove the setting, or move it to `kubelet.config`.",
    }
    LABEL_FIELD "label-field" Fatal {
        summary: "An entry of kubelet.labels is not a label.",
        reason: "The labels are joined into one flag, in which a malformed one would change the others or stop \
            kubelet.",
        example: [r#"kubelet: {labels: {team: "data,web"}}"#],
        fix: "Keep to Kubernetes' syntax: up to 63 letters, digits, `-`, `_` or `.`, and an optional domain before the \
            key.",
    }
    LABEL_METADATA "label-metadata" Fatal {
        summary: "An entry of kubelet.labelsFromMetadata names a path that is not offered.",
        reason: "Anyone who can list Nodes reads their labels, so only paths that cannot hold a credential are \
            offered.",
        example: ["kubelet: {labelsFromMetadata: {example.com/address: local-ipv4}}"],
        fix: "Use one of the paths that the message lists.",
    }
    TAINT_FOLDED "taint-folded" Fatal {
        summary: "A taint that has to be folded with others is malformed.",
        reason: "Kubelet takes only its last source of taints, so the provider joins them all into one flag. A \
            malformed taint cannot be written there.",
        example: [r#"kubelet: {taints: [{key: "gpu only", effect: NoSchedule}]}"#],
        fix: "Give the taint's key and value in the syntax of a label.",
    }
}

/// nodeadm sets these flags, and a value in the spec replaces nodeadm's.
const NODEADM_FLAGS: [&str; 9] = [
    "config",
    "config-dir",
    "kubeconfig",
    "bootstrap-kubeconfig",
    "hostname-override",
    "node-ip",
    "cloud-provider",
    "provider-id",
    "runtime-cgroups",
];

pub fn check(kubelet: &Kubelet, flags: &[Flag], settings: &Settings, findings: &mut Findings) {
    labels(kubelet, flags, findings);
    taints(flags, settings, findings);
    for flag in flags {
        owned_flag(flag, flags, findings);
    }
    if let Some(path) = settings.origin("registerNode").filter(|_| *settings.get("registerNode") == false) {
        findings.add(
            &rules::KUBELET_LATE_FAILURE,
            path,
            "nothing else registers the Node, so it would never join",
            "remove it",
        );
    }
    if kubelet.config.contains_key("providerID") {
        let problem = "Cluster API matches the Node to its Machine by the ID that nodeadm sets";
        findings.add(&rules::KUBELET_DOUBTFUL, &FieldPath::of("kubelet.config.providerID"), problem, "remove it");
    }
    if let Some(path) = settings.origin("cgroupDriver").filter(|_| settings.text("cgroupDriver") == "cgroupfs") {
        findings.add(
            &rules::KUBELET_DOUBTFUL,
            path,
            "containerd uses the systemd driver, and the two must agree",
            "remove it",
        );
    }
    if let Some(path) = settings.origin("maxPods").filter(|_| !kubelet.max_pods_expression.is_empty()) {
        findings.add(
            &rules::OVERRIDDEN,
            path,
            "this wins over maxPodsExpression, which then only sizes the reserved memory",
            "keep only one",
        );
    }
}

fn labels(kubelet: &Kubelet, flags: &[Flag], findings: &mut Findings) {
    let in_flags = flags.iter().filter(|flag| flag.name == "node-labels").flat_map(|flag| {
        flag.value
            .as_object()
            .into_iter()
            .flatten()
            .map(|(key, value)| (key, value.as_str().unwrap_or_default(), flag.path.clone(), true))
    });
    let in_field = kubelet
        .labels
        .iter()
        .map(|(key, value)| (key, value.as_str(), FieldPath::of("kubelet.labels").key(key), false));
    // These come last on the node. Their values are not known, and differ from any that can be written.
    let from_metadata = (kubelet.labels_from_metadata.keys())
        .map(|key| (key, "(from metadata)", FieldPath::of("kubelet.labelsFromMetadata").key(key), false));
    let mut seen = std::collections::BTreeMap::new();
    for (key, value, path, is_flag) in in_flags.chain(in_field).chain(from_metadata) {
        let mut refuse =
            |problem: String, fix: &str| findings.add(&rules::KUBELET_LABEL, &path, format!("{problem}, {STOPS}"), fix);
        // The syntax of `kubelet.labels` is checked when it is resolved into a flag.
        if is_flag && !is_key(key) {
            refuse(format!("{} is not a label's key", quoted(key)), &format!("use {KEY_SYNTAX}"));
        } else if is_flag && value.contains('$') {
            refuse(
                format!("nothing expands {}", quoted(value)),
                "use kubelet.labelsFromMetadata, or write the label from preNodeadmCommands into /etc/eks/nodeadm.d/",
            );
        } else if is_flag && !is_value(value) {
            refuse(format!("{} is not a label's value", quoted(value)), &format!("use {VALUE_SYNTAX}"));
        } else if is_reserved_label(key) {
            let fix =
                "use a domain of your own; Cluster API copies node-role and node-restriction labels from the Machine";
            refuse(format!("a kubelet may not set the label {}", quoted(key)), fix);
        }
        if seen.insert(key, value).is_some_and(|earlier| earlier != value) {
            findings.add(
                &rules::OVERRIDDEN,
                &path,
                format!("the label {} is given another value elsewhere, and only one can count", quoted(key)),
                "keep only one",
            );
        }
    }
}

fn taints(flags: &[Flag], settings: &Settings, findings: &mut Findings) {
    let mut check_list = |list: Vec<Taint>, path: &FieldPath| {
        for (index, taint) in list.iter().enumerate() {
            if let Some((problem, fix)) = taint.fault() {
                findings.add(&rules::KUBELET_TAINT, path, format!("{problem}, so the node would not register"), fix);
            } else if list[..index].iter().any(|earlier| earlier.collides_with(taint)) {
                findings.add(
                    &rules::KUBELET_TAINT,
                    path,
                    format!("{taint} repeats a key and effect, so the node would not register"),
                    "keep one",
                );
            }
        }
    };
    for flag in flags.iter().filter(|flag| flag.name == taints::FLAG) {
        check_list(
            flag.value.as_array().into_iter().flatten().filter_map(|taint| taint.as_str()).map(Taint::parse).collect(),
            &flag.path,
        );
    }
    if let Some(path) = settings.origin(taints::CONFIG_KEY) {
        let list = settings.list(taints::CONFIG_KEY);
        check_list(list.iter().map(Taint::from_json).collect(), path);
        if list.iter().any(|taint| !taint["timeAdded"].is_null()) {
            findings.add(&rules::KUBELET_TAINT, path, format!("a taint has timeAdded, {STOPS}"), "remove it");
        }
    }
}

fn owned_flag(flag: &Flag, all: &[Flag], findings: &mut Findings) {
    let (name, text) = (flag.name.as_str(), flag.value.as_str().unwrap_or_default());
    let (rule, problem) = match name {
        "help" => (&rules::KUBELET_FLAG_VALUE, "kubelet would print its help and exit".to_owned()),
        "version" if text != "false" => {
            (&rules::KUBELET_FLAG_VALUE, "kubelet would print its version and exit".to_owned())
        }
        "exit-on-lock-contention" if flag.value == true && !all.iter().any(|other| other.name == "lock-file") => {
            (&rules::KUBELET_CONFLICT, format!("this needs --lock-file, {STOPS}"))
        }
        "cloud-provider" if text == "external" => return,
        "cloud-provider" if !text.is_empty() => {
            (&rules::KUBELET_LATE_FAILURE, format!("kubelet has no cloud provider built in, {STOPS}"))
        }
        "node-ip" if !text.is_empty() && text.split(',').any(|address| address.trim().parse::<IpAddr>().is_err()) => {
            (&rules::KUBELET_LATE_FAILURE, format!("{} is not an IP address, and nothing expands it", quoted(text)))
        }
        _ if NODEADM_FLAGS.contains(&name) => (
            &rules::KUBELET_DOUBTFUL,
            format!("this replaces the --{name} that nodeadm works out, which the Node needs to join"),
        ),
        _ => return,
    };
    findings.add(rule, &flag.path, problem, "remove it");
}
