//! `check` on whole node groups: the cases of `findings.yaml` and `reports.yaml`, which are model-labelled.

mod examples;
mod fixes;
mod noise;

use nodeadm_api::Group;
use nodeadm_e2e::api::{items, merged, read_yaml, text};
use nodeadm_e2e::cli::run;
use nodeadm_e2e::tools;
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
    assert_all_hold("e2e/cases/findings.yaml");
}

#[test]
fn each_report_gets_its_finding() {
    assert_all_hold("e2e/cases/reports.yaml");
}

fn assert_all_hold(file: &str) {
    let mut wrong = Vec::new();
    for case in read_yaml(&tools::repository(file)) {
        let found = items(&run(&["check", "-o", "json", "-"], node_group(&case)).json()["findings"]).to_vec();
        if !holds(&case, &found) {
            wrong.push(format!("{}: {}", text(&case["name"]), json!(found)));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
