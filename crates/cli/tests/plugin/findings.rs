//! `check` on whole node groups: the cases of `findings.yaml`, and a case for every rule. They are model-labelled.

use std::collections::BTreeSet;
use std::fs;

use nodeadm_api::Group;
use nodeadm_api::spec::Spec;
use nodeadm_checks::{Refusal, rules};
use nodeadm_e2e::api::{items, merged, read_yaml, text};
use nodeadm_e2e::cli::run;
use nodeadm_e2e::{offline, tools};
use serde_json::{Value, json};

const INFRASTRUCTURE: &str = "infrastructure.cluster.x-k8s.io";

fn object(api_version: &str, kind: &str, spec: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "workers"}, "spec": spec})
}

/// The owner, config and infrastructure that a case describes: see `e2e/cases/README.md`.
fn node_group(case: &Value) -> String {
    let (kinds, spec, infrastructure) = if case["managedPool"].is_null() {
        let usual = json!({
            "ami": {"eksLookupType": "AmazonLinux2023"},
            "cloudInit": {"insecureSkipSecretsManager": true},
            "instanceType": "zz9.large",
        });
        let machine = merged(usual, case.get("machineTemplate").unwrap_or(&json!({})));
        let [spec, machine] = [&case["spec"], &machine].map(|spec| json!({"template": {"spec": spec}}));
        (["MachineDeployment", "NodeadmConfigTemplate", "AWSMachineTemplate"], spec, machine)
    } else {
        (["MachinePool", "NodeadmConfig", "AWSManagedMachinePool"], case["spec"].clone(), case["managedPool"].clone())
    };
    let machine = json!({
        "clusterName": "one",
        "version": "v1.34.0",
        "bootstrap": {"configRef": {"apiGroup": Group::Own.name(), "kind": kinds[1], "name": "workers"}},
        "infrastructureRef": {"apiGroup": INFRASTRUCTURE, "kind": kinds[2], "name": "workers"},
    });
    let owner = json!({"clusterName": "one", "template": {"spec": machine}});
    let mut owner = object("cluster.x-k8s.io/v1beta2", kinds[0], owner);
    owner["metadata"]["annotations"] = case.get("annotations").cloned().unwrap_or(json!({}));
    let config = object(&Group::Own.api_version(), kinds[1], spec);
    let infrastructure = object(&format!("{INFRASTRUCTURE}/v1beta2"), kinds[2], infrastructure);
    format!("---\n{owner}\n---\n{config}\n---\n{infrastructure}\n")
}

/// Each manifest is a file in a folder of its own.
fn findings(manifests: &[String]) -> Vec<Value> {
    let root = tempfile::tempdir().unwrap();
    for (index, manifest) in manifests.iter().enumerate() {
        let folder = root.path().join(index.to_string());
        fs::create_dir(&folder).unwrap();
        fs::write(folder.join("objects.yaml"), manifest).unwrap();
    }
    items(&run(&["check", "-o", "json", root.path().to_str().unwrap()], "").json()["findings"]).to_vec()
}

fn cases() -> Vec<Value> {
    read_yaml(&tools::repository("e2e/cases/findings.yaml"))
}

fn holds(case: &Value, found: &[Value]) -> bool {
    let is_error = |finding: &Value| finding["severity"] == "error";
    let mentions = |finding: &Value, wanted: &str| {
        ["path", "message", "fix"].iter().any(|field| text(&finding[field]).contains(wanted))
    };
    if let Some(wanted) = case["refuse"].as_str() {
        found.iter().any(|finding| is_error(finding) && mentions(finding, wanted))
    } else if let Some(wanted) = case["warn"].as_str() {
        found.iter().any(|finding| mentions(finding, wanted))
    } else if case["quiet"] == true {
        found.is_empty()
    } else {
        !found.iter().any(is_error)
    }
}

#[test]
fn each_case_gets_its_finding() {
    let mut wrong = Vec::new();
    for case in cases() {
        let found = findings(&[node_group(&case)]);
        if !holds(&case, &found) {
            wrong.push(format!("{}: {}", text(&case["name"]), json!(found)));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

/// Files for the rules that one short spec cannot show, each with the rule that it draws.
fn files_by_rule() -> Vec<(&'static str, Vec<String>)> {
    let group = |case: Value| node_group(&merged(json!({"spec": {}}), &case));
    let spec = |spec: Value| group(json!({"spec": spec}));
    let machine = |machine: Value| group(json!({"machineTemplate": machine}));
    let pool = |ami_type: &str| {
        let launch_template = json!({"ami": {"eksLookupType": "AmazonLinux2023"}});
        group(json!({"managedPool": {"amiType": ami_type, "awsLaunchTemplate": launch_template}}))
    };
    let class = |old: &str, new: &str| {
        let read = |file| fs::read_to_string(tools::repository(&format!("e2e/cases/{file}.yaml"))).unwrap();
        ["class", "topology"].map(read).join("---\n").replacen(old, new, 1)
    };
    let mut rng = fastrand::Rng::with_seed(1);
    let noise: String = (0..90_000).map(|_| rng.alphanumeric()).collect();
    let large = json!([{"path": "/a", "content": noise}]);
    let filled = |bytes: usize| spec(json!({"kubelet": {"config": {"providerID": noise[..bytes]}}}));
    let motd =
        |value: &str| format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: m}}, data: {{k: {value}}}}}");
    let reads_motd = spec(json!({"files": [{"path": "/a", "contentFrom": {"configMap": {"name": "m", "key": "k"}}}]}));
    let on_delete = r#""rollout":{"strategy":{"type":"OnDelete"}},"clusterName""#;
    let from_zero = json!({
        "cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size": "0",
        "cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size": "5",
    });
    let in_one_file = [
        ("syntax", "a: [".to_owned()),
        ("schema", spec(json!({"kubelets": {}}))),
        ("input-limit", spec(json!({"preNodeadmCommands": vec!["true"; 1001]}))),
        ("userdata-size", spec(json!({"files": large}))),
        ("payload-size", spec(json!({"files": large, "secretsManager": {"mode": "Fetch"}}))),
        ("size-fallback", filled(14_800)),
        ("capa-secrets-manager", machine(json!({"cloudInit": {"insecureSkipSecretsManager": false}}))),
        ("ami-lookup", machine(json!({"ami": {"eksLookupType": "AmazonLinux"}}))),
        ("metadata-disabled", machine(json!({"instanceMetadataOptions": {"httpEndpoint": "disabled"}}))),
        ("pool-secret-name", pool("CUSTOM").replace(r#""configRef""#, r#""dataSecretName":"a","configRef""#)),
        ("ami-type", pool("AL2023_x86_64_STANDARD")),
        ("operating-system", pool("BOTTLEROCKET_x86_64")),
        ("capa-prunes", spec(json!({"updatePolicy": "Replace"})).replace(Group::Own.name(), Group::Shared.name())),
        ("replace-disabled", spec(json!({"updatePolicy": "Replace"})).replacen("\"clusterName\"", on_delete, 1)),
        ("config-ref", spec(json!({})).replacen(r#"Template","name":"workers""#, r#"Template","name":"worker""#, 1)),
        ("class-variable", class("{maxPods: 58}", "{maxPods: 0}")),
        ("class-patch", class("flags/0", "flags/1")),
        ("class-worker", class("class: general, name", "class: generl, name")),
        ("class-unknown", class("variable: lookup", "variable: builtin.cluster.uid")),
        ("scale-from-zero", group(json!({"annotations": from_zero, "spec": {"kubelet": {"labels": {"a": "b"}}}}))),
        (
            "instance-too-small",
            group(json!({
                "machineTemplate": {"instanceType": "m5.large"},
                "spec": {"kubelet": {"config": {"systemReserved": {"memory": "8Gi"}}}},
            })),
        ),
        (
            "pod-reservation",
            group(json!({
                "machineTemplate": {"instanceType": "m5.large"},
                "spec": {"kubelet": {"config": {"maxPods": 250}}},
            })),
        ),
    ];
    let mut rows = Vec::from_iter(in_one_file.map(|(rule, manifest)| (rule, vec![manifest])));
    rows.push(("reference-ambiguous", vec![reads_motd, motd("one"), motd("other")]));
    rows
}

/// No manifest is known to hold a value that does not read back. A program can make one: serde_json reserves this key.
fn unwritable_value() -> Refusal {
    let mut spec = Spec::default();
    let annotations = json!({"$serde_json::private::RawValue": "{}"});
    spec.containerd.base_runtime_spec.insert("annotations".into(), annotations);
    offline::render_for(spec, "v1.34.0", &offline::cluster(), b"").err().unwrap()
}

#[test]
fn every_rule_has_a_case() {
    let mut shown = BTreeSet::new();
    for (rule, files) in files_by_rule() {
        let found = findings(&files);
        if found.iter().any(|finding| finding["rule"] == rule) {
            shown.insert(rule.to_owned());
        }
    }
    shown.extend(unwritable_value().findings.iter().map(|finding| finding.rule.id.to_owned()));
    // The userdata crate's tests hold each line of these tables to the rules that it starts with.
    for line in offline::verdict_lines() {
        shown.extend(line.split(" | ").next().unwrap().split([' ', '~']).map(str::to_owned));
    }
    let without = Vec::from_iter(rules::ALL.iter().map(|rule| rule.id).filter(|id| !shown.contains(*id)));
    assert_eq!(without, [""; 0]);
}
