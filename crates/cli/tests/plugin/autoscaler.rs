//! `check` on groups that can scale from zero.

use std::fs;

use nodeadm_e2e::api::{items, merged, text, yaml_documents};
use nodeadm_e2e::cli::run;
use nodeadm_e2e::tools;
use serde_json::{Value, json};

const SIZE: &str = "cluster.x-k8s.io/cluster-api-autoscaler-node-group";
const CAPACITY: &str = "capacity.cluster-autoscaler.kubernetes.io";

pub fn read(path: &str) -> String {
    fs::read_to_string(tools::repository(path)).unwrap()
}

/// The example, whose nodes have the label team=data and take 29 pods, with a patch for some of its kinds.
pub fn example(patches: &Value) -> String {
    let objects = yaml_documents(&read("examples/machine-deployment.yaml")).into_iter();
    let patched = objects.map(|object| match patches.get(text(&object["kind"])) {
        Some(patch) => merged(object, patch),
        None => object,
    });
    json!({"apiVersion": "v1", "kind": "List", "items": patched.collect::<Value>()}).to_string()
}

pub fn in_template(spec: Value) -> Value {
    json!({"spec": {"template": {"spec": spec}}})
}

fn annotations(least: &str, capacity: &Value) -> Value {
    let mut all = json!({format!("{SIZE}-min-size"): least, format!("{SIZE}-max-size"): "5"});
    for (name, value) in capacity.as_object().unwrap() {
        all[format!("{CAPACITY}/{name}")] = value.clone();
    }
    all
}

/// Message and fix, or nothing.
fn warning(manifest: &str) -> String {
    let outcome = run(&["check", "-o", "json", "-"], manifest);
    assert_eq!(outcome.code, 0, "{outcome:#?}");
    let report = outcome.json();
    let found = items(&report["findings"]).iter().filter(|finding| finding["rule"] == "scale-from-zero");
    found.map(|finding| format!("{}; {}", text(&finding["message"]), text(&finding["fix"]))).collect()
}

#[test]
fn annotations_are_judged_as_the_autoscaler_reads_them() {
    let tainted = "{kubelet: {taints: [{key: gpu, value: 'yes', effect: NoSchedule}]}}";
    let kept = "{annotateForAutoscaler: true}";
    // The least size, what differs from the right annotations, a patch of the spec, and a part of the warning.
    for (least, given, spec, wanted) in [
        ("0", "{}", "{}", ""),
        ("1", "{labels: null, maxPods: null}", "{}", ""),
        ("0", "{labels: null}", "{}", r#"/labels: "team=data"}"#),
        ("0", "{labels: team=web}", "{}", "team=data"),
        ("0", "{labels: 'kubernetes.io/arch=arm64,team=data,stray'}", "{}", ""),
        ("0", "{labels: 'a=b, team=data'}", "{}", "does not see the label"),
        ("0", "{labels: '${LABELS}'}", "{}", ""),
        ("0", "{maxPods: null}", "{}", "counts on 110 pods where a node takes 29"),
        ("0", "{maxPods: 17}", "{}", r#"/maxPods: "29"}"#),
        ("0", "{maxPods: '0'}", "{kubelet: {config: {maxPods: 110}}}", ""),
        ("0", "{maxPods: 1k}", "{}", "cannot read"),
        ("0", "{}", tainted, r#"/taints: "gpu=yes:NoSchedule"}"#),
        ("0", "{taints: 'gpu=yes:NoSchedule'}", tainted, ""),
        ("0", "{taints: 'gpu=yes:NoSchedule'}", "{}", "remove capacity.cluster-autoscaler.kubernetes.io/taints"),
        ("0", "{}", "{kubelet: {taints: [{key: ebs.csi.aws.com/agent-not-ready, effect: NoExecute}]}}", ""),
        ("0", "{labels: null}", "{ignoreChecks: [scale-from-zero]}", ""),
        ("0", "{labels: null, maxPods: null}", kept, ""),
        ("1", "{labels: team=web}", kept, "another manager"),
    ] {
        let [given, spec]: [Value; 2] = [given, spec].map(|yaml| serde_yaml::from_str(yaml).unwrap());
        let capacity = merged(json!({"labels": "team=data", "maxPods": "29"}), &given);
        let found = warning(&example(&json!({
            "MachineDeployment": {"metadata": {"annotations": annotations(least, &capacity)}},
            "NodeadmConfigTemplate": in_template(spec.clone()),
        })));
        assert!(found.contains(wanted) && found.is_empty() == wanted.is_empty(), "{given} {spec}: {found}");
    }
}

#[test]
fn no_pod_limit_is_guessed_and_a_machines_own_taint_is_no_fault() {
    let annotations = annotations("0", &json!({"labels": "team=data", "maxPods": "7", "taints": "a:NoSchedule"}));
    let taints = in_template(json!({"taints": [{"key": "a", "effect": "NoSchedule", "propagation": "Always"}]}));
    let manifest = example(&json!({
        "MachineDeployment": merged(taints, &json!({"metadata": {"annotations": annotations}})),
        "AWSMachineTemplate": in_template(json!({"instanceType": "x99.large"})),
    }));
    assert_eq!(warning(&manifest), "");
}

#[test]
fn a_group_with_gpus_must_say_so() {
    let with = |instance_type: &str, gpus: Value| {
        let capacity = merged(json!({"labels": "team=data", "maxPods": "20"}), &gpus);
        warning(&example(&json!({
            "MachineDeployment": {"metadata": {"annotations": annotations("0", &capacity)}},
            "AWSMachineTemplate": in_template(json!({"instanceType": instance_type})),
            "NodeadmConfigTemplate": in_template(json!({"kubelet": {"config": {"maxPods": 20}}})),
        })))
    };
    let found = with("g5.12xlarge", json!({}));
    assert!(found.contains(r#"/gpu-count: "4""#) && found.contains(r#"/gpu-type: "nvidia.com/gpu""#), "{found}");
    assert_eq!(with("g5.12xlarge", json!({"gpu-count": "16", "gpu-type": "nvidia.com/gpu.shared"})), "");
    // The GPUs of this type are AMD's.
    assert_eq!(with("g4ad.xlarge", json!({})), "");
}

#[test]
fn a_topologys_groups_take_their_annotations_from_the_cluster() {
    let with = |group: &str, capacity: Value| {
        let metadata = format!("name: {group}, metadata: {}", json!({"annotations": annotations("0", &capacity)}));
        let cluster = read("e2e/cases/topology.yaml").replace(&format!("name: {group}"), &metadata);
        warning(&format!("{}---\n{cluster}", read("e2e/cases/class.yaml")))
    };
    for group in ["web", "batch"] {
        let found = with(group, json!({}));
        let parts = [&format!("made-{group}"), "in the topology", r#""class=eks""#, r#""30""#];
        assert!(parts.iter().all(|part| found.contains(part)), "{found}");
        assert_eq!(with(group, json!({"labels": "class=eks", "maxPods": "30"})), "");
    }
}
