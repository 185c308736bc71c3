//! `capacity`, and the same figures in `diff`.

use nodeadm_e2e::api::{items, text};
use nodeadm_e2e::cli::{config, run};
use serde_json::{Value, json};

use crate::autoscaler::{example, in_template, read};
use crate::diff::diff;

/// The exit code, and for each row its type, pod limit, reserved memory and memory left.
fn rows(arguments: &[&str], manifest: &str) -> (i32, String) {
    let outcome = run(&[&["capacity", "-o", "json"], arguments].concat(), manifest);
    let report = outcome.json();
    let rows = items(&report["nodeGroups"]).iter().flat_map(|group| items(&group["instanceTypes"])).map(|row| {
        assert_eq!(row["unknown"].is_null(), row["left"].is_object(), "{row}");
        let (reserved, left) = (&row["reserved"]["memoryMiB"], &row["left"]["memoryMiB"]);
        format!("{} {} {reserved} {left}", text(&row["instanceType"]), row["maxPods"])
    });
    (outcome.code, rows.collect::<Vec<_>>().join(", "))
}

#[test]
fn each_group_and_type_has_its_row() {
    let kubelet = |kubelet: Value| config(&json!({"kubelet": kubelet}));
    let prefixes = kubelet(json!({"maxPodsExpression": "default_enis * (ips_per_eni - 1) * 16 + 2"}));
    let topology = format!("{}---\n{}", read("e2e/cases/class.yaml"), read("e2e/cases/topology.yaml"));
    let on_c5 = ["-", "--instance-type=c5.large"];
    for (arguments, manifest, code, wanted) in [
        (&["--instance-type=t3.medium,c5.large"][..], String::new(), 0, "t3.medium 17 442 3554, c5.large 29 574 3422"),
        (&["--instance-type=x99.large"], String::new(), 0, "x99.large null null null"),
        (&["-"], example(&json!({})), 0, "m7i.large 29 574 7118"),
        (&on_c5, example(&json!({})), 0, "c5.large 29 574 3022"),
        (&["-"], kubelet(json!({"config": {"maxPods": 58}})), 0, " 58 null null"),
        (&on_c5, prefixes, 1, "c5.large 434 5029 -1033"),
        (&on_c5, kubelet(json!({"podCapacity": {"prefixDelegation": true, "limit": 58}})), 0, "c5.large 58 893 3103"),
        (&on_c5, kubelet(json!({"podCapacity": {"limit": "${LIMIT}"}})), 0, "c5.large null null null"),
        (&on_c5, kubelet(json!({"config": {"maxPods": "${LIMIT}"}})), 0, "c5.large null null null"),
        (&on_c5, kubelet(json!({"config": "${CONFIG}"})), 0, "c5.large null null null"),
        (&on_c5, kubelet(json!({"flags": ["--v=2 ${MORE}"]})), 0, "c5.large null null null"),
        (&on_c5, kubelet(json!({"maxPod": 5})), 1, "c5.large null null null"),
        (&["-"], topology, 0, "m7i.large 30 574 7418, m7i.large 58 574 7518,  30 null null"),
    ] {
        assert_eq!(rows(arguments, &manifest), (code, wanted.to_owned()), "{manifest}");
    }
    assert_eq!([run(&["capacity"], "").code, run(&["capacity", "-"], "").code], [2, 2]);
}

#[test]
fn the_manual_shows_what_is_printed() {
    let printed = run(&["capacity", "examples/machine-deployment.yaml", "--instance-type", "t3.medium,m7i.large"], "");
    assert!(
        printed.stdout.contains("7118Mi") && read("docs/capacity.md").contains(printed.stdout.trim()),
        "{printed:#?}"
    );
}

#[test]
fn diff_shows_capacity_only_when_it_changes() {
    let with = |spec: Value| example(&json!({"NodeadmConfigTemplate": in_template(spec)}));
    let (old, more_pods) = (example(&json!({})), with(json!({"kubelet": {"maxPodsExpression": "58"}})));
    let group = |new: &str| diff(&old, new, "json").json()["nodeGroups"][0].take();
    let change = group(&more_pods)["capacity"].take();
    assert_eq!([&change["old"][0]["maxPods"], &change["new"][0]["maxPods"]], [29, 58]);
    for format in ["text", "markdown"] {
        let shown = diff(&old, &more_pods, format).stdout;
        assert!(
            shown.contains("- m7i.large: 29 pods") && shown.contains("+ m7i.large: 58 pods; 70m CPU, 893Mi"),
            "{shown}"
        );
    }
    let larger = old.replace("m7i.large", "m7i.xlarge");
    assert_eq!(group(&larger)["capacity"]["new"][0]["maxPods"], 58);
    assert_eq!(group(&with(json!({"preNodeadmCommands": ["true"]})))["capacity"], Value::Null);
}

#[test]
fn annotating_for_the_autoscaler_changes_no_node() {
    let [off, on] = [false, true].map(|is_on| {
        let spec = json!({"updatePolicy": "Replace", "annotateForAutoscaler": is_on});
        example(&json!({"NodeadmConfigTemplate": in_template(spec)}))
    });
    assert_eq!([diff(&off, &on, "text").code, diff(&on, &off, "text").code], [0, 0]);
}

#[test]
fn diff_refuses_reservations_that_the_instance_cannot_hold() {
    let with = |pods: &str| {
        let spec = json!({"updatePolicy": "Replace", "kubelet": {"maxPodsExpression": pods}});
        example(&json!({"NodeadmConfigTemplate": in_template(spec)}))
    };
    let outcome = diff(&with("58"), &with("900"), "json");
    assert_eq!((text(&outcome.json()["nodeGroups"][0]["consequence"]), outcome.code), ("refused", 2));
    assert!(outcome.stderr.contains("error[instance-too-small]"), "{outcome:#?}");
}
