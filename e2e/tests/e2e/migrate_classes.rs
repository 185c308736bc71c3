//! What `migrate` makes of a ClusterClass, judged by Cluster API.

use std::cell::LazyCell;
use std::fs;

use nodeadm_e2e::api::{items, text, yaml_documents};
use nodeadm_e2e::cli::run;
use nodeadm_e2e::cluster_api::NEEDS;
use nodeadm_e2e::recording::{self, Answers};
use nodeadm_e2e::scenario::{Scenario, condition};
use nodeadm_e2e::{generated, tools, wait};
use serde_json::{Value, json};

use crate::cluster_api::userdata_of;
use crate::topology::{apply, apply_class, generated_for, provisioned};
use crate::{NOTHING, Sites, Test, tests};

pub fn tests() -> Vec<Test> {
    let mut all = tests![NEEDS;
        cluster_api_applies_the_patches_of_a_migrated_class,
        a_running_cluster_gets_its_new_groups_and_loses_the_old_ones_later,
    ];
    all.extend(tests![NOTHING; replay_cluster_api_applies_the_patches_of_a_migrated_class]);
    all
}

fn read(file: &str) -> String {
    fs::read_to_string(tools::repository(&format!("e2e/cases/{file}"))).unwrap()
}

/// Waits until the topology has been reconciled to exactly these groups, and returns their MachineDeployments.
fn reconciled(s: &Scenario, groups: &[&str]) -> Vec<Value> {
    wait::until_ok("the topology to be reconciled", || {
        let cluster = s.api.get(&s.core("Cluster", "made"));
        let state = condition(&cluster["status"], "TopologyReconciled");
        let deployments = s.api.list(&s.core("MachineDeployment", ""), "");
        let name = |it: &Value| text(&it["metadata"]["labels"]["topology.cluster.x-k8s.io/deployment-name"]).to_owned();
        let mut names = Vec::from_iter(deployments.iter().map(name));
        names.sort();
        let is_done = state["status"] == "True" && state["observedGeneration"] == cluster["metadata"]["generation"];
        if is_done && names == groups { Ok(deployments) } else { Err((names, state)) }
    })
}

fn a_running_cluster_gets_its_new_groups_and_loses_the_old_ones_later(sites: &Sites) {
    let old = read("al2-class.yaml");
    let (class, cluster) = old.rsplit_once("---\n").unwrap();
    let s = provisioned(sites, class, cluster);
    let _controller = s.start_controller(&[]);
    let before = reconciled(&s, &["own", "web"]);

    let migrated = run(&["migrate", "-"], &old).stdout;
    let (class, cluster) = migrated.rsplit_once("---\n").unwrap();
    apply_class(&s, class);
    apply(&s, cluster);
    let after = reconciled(&s, &["own", "own-nodeadm", "web", "web-nodeadm"]);
    assert!(before.iter().all(|old| after.iter().any(|it| it["spec"] == old["spec"])), "an old group was changed");
    let machine = wait::until_some("userdata for the new group", || {
        let machines = s.api.list(&s.core("Machine", ""), "topology.cluster.x-k8s.io/deployment-name=web-nodeadm");
        machines.into_iter().find(|machine| machine["spec"]["bootstrap"]["dataSecretName"].is_string())
    });
    assert!(userdata_of(&s, &machine).contains("--node-labels=team=web\n"));

    let mut cluster = yaml_documents(cluster).remove(0);
    cluster["spec"]["topology"]["workers"]["machineDeployments"].as_array_mut().unwrap().drain(..2);
    apply(&s, &cluster.to_string());
    reconciled(&s, &["own-nodeadm", "web-nodeadm"]);
    let mut class = yaml_documents(class).pop().unwrap();
    class["spec"]["workers"]["machineDeployments"].as_array_mut().unwrap().remove(0);
    for patch in class["spec"]["patches"].as_array_mut().unwrap() {
        patch["definitions"] = items(&patch["definitions"])[1..].into();
    }
    apply_class(&s, &class.to_string());
    cluster["spec"]["topology"]["workers"]["machineDeployments"][0]["replicas"] = 2.into();
    apply(&s, &cluster.to_string());
    let last = reconciled(&s, &["own-nodeadm", "web-nodeadm"]);
    assert!(last.iter().all(|new| after.iter().any(|it| it["spec"]["template"] == new["spec"]["template"])));
}

fn cluster_api_applies_the_patches_of_a_migrated_class(sites: &Sites) {
    recording::check("migrate_classes.templates", |answers| check_patched_templates(sites, answers));
}

fn replay_cluster_api_applies_the_patches_of_a_migrated_class(sites: &Sites) {
    recording::replay("migrate_classes.templates", |answers| check_patched_templates(sites, answers));
}

fn check_patched_templates(sites: &Sites, answers: &Answers) {
    let outcome = run(&["migrate", "-"], read("al2-class.yaml"));
    assert_eq!(outcome.code, 0, "{}", outcome.stderr);
    let (class, cluster) = outcome.stdout.rsplit_once("---\n").unwrap();
    let manifests = yaml_documents(&outcome.stdout);
    let s = LazyCell::new(|| provisioned(sites, class, cluster));
    let web = ["--v=2", "--max-pods=58", "--node-labels=team=web", "--register-with-taints=a=b:NoSchedule"];
    for (group, flags) in [("web-nodeadm", &web[..]), ("own-nodeadm", &["--max-open-files=2000", "--v=4"])] {
        let templates = answers.to(group, &json!(manifests), || {
            let spec_of = |kind| generated_for(&s, &kind, group)["spec"]["template"]["spec"].take();
            let machine = spec_of(s.infrastructure("AWSMachineTemplate", ""));
            json!({"NodeadmConfigTemplate": spec_of(s.template("")), "AWSMachineTemplate": machine})
        });
        let (config, machine) = (&templates["NodeadmConfigTemplate"], &templates["AWSMachineTemplate"]);
        assert_eq!(
            config["kubelet"],
            json!({"flags": flags, "config": {"clusterDNS": ["169.254.20.10", "172.20.0.10"]}})
        );
        assert_eq!(config["preNodeadmCommands"], json!(["echo base", "echo patched"]));
        assert_eq!(text(&machine["ami"]["eksLookupType"]), "AmazonLinux2023GPU");
        if let Some(fault) = generated::rendering_fault(&manifests, &format!("made-{group}"), &templates) {
            panic!("{fault}");
        }
    }
}
