//! `doctor` compares a Node and its kubelet's config with the spec. The join tests give it those of real nodes.

use std::fs;
use std::net::TcpStream;
use std::process::Command;

use nodeadm_api::keys;
use nodeadm_e2e::api::{merged, text};
use nodeadm_e2e::cli::{self, Outcome};
use nodeadm_e2e::process::{Process, free_port};
use nodeadm_e2e::scenario::{CLUSTER, Scenario};
use nodeadm_e2e::site::Site;
use nodeadm_e2e::tools;
use serde_json::{Value, json};

use crate::{NOTHING, Sites, Test, tests};

pub fn tests() -> Vec<Test> {
    tests![NOTHING; a_setting_that_the_node_ignored_is_a_broken_link, all_namespaces_shows_the_groups_with_a_problem]
}

/// Runs `doctor` on the Machine, with a workload cluster that has this Node, whose kubelet runs with this config.
pub fn doctor(s: &Scenario, machine: &str, node: &Value, config: &Value) -> Outcome {
    let (port, answers) = (free_port(), s.site.server.file(&format!("{}.answers", s.namespace)));
    let configz = format!("/api/v1/nodes/{}/proxy/configz", text(&node["metadata"]["name"]));
    fs::write(&answers, json!({"/api/v1/nodes": {"items": [node]}, configz: {"kubeletconfig": config}}).to_string())
        .unwrap();
    let mut command = Command::new(tools::python());
    command
        .arg(tools::repository("e2e/python/canned.py"))
        .arg(port.to_string())
        .arg(s.site.server.file(""))
        .arg(&answers);
    let mut server = Process::start(&mut command, &answers.with_extension("log"));
    server.wait_until("it listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
    s.put_kubeconfig(CLUSTER, port, "token");
    s.hand_over("Machine", machine);
    s.api.patch(&s.core("Machine", machine), json!({"spec": {"providerID": node["spec"]["providerID"]}}));
    cli::live(s, &["doctor", machine], "")
}

fn a_setting_that_the_node_ignored_is_a_broken_link(sites: &Sites) {
    let (s, _controller) = Scenario::running(sites.plain(), &[]);
    let taint = json!({"key": "dedicated", "effect": "NoSchedule"});
    let config = json!({"podPidsLimit": 999, "imageMaximumGCAge": "2h"});
    let kubelet = json!({"labels": {"team": "data"}, "taints": [taint], "config": config, "podCapacity": {"prefixDelegation": true}});
    s.add_machine("m", json!({"kubelet": kubelet}));
    let node = json!({
        "metadata": {"name": "n", "labels": {"team": "data", "node.kubernetes.io/instance-type": "m5.large"}},
        "spec": {"providerID": "aws:///us-west-2a/i-0123456789abcdef0", "taints": [taint]},
        "status": {"capacity": {"pods": "110"}, "conditions": [{"type": "Ready", "status": "True"}]},
    });
    let running = json!({"podPidsLimit": 999, "imageMaximumGCAge": "2h0m0s"});
    let failed = json!({"metadata": {"annotations": {keys::RESULT: "failed: postNodeadmCommands"}}});
    let rows = [
        (json!({}), json!({}), 0, "are the spec's"),
        (json!({"status": {"capacity": {"pods": "29"}}}), json!({}), 1, "the pod limit is 29, not 110"),
        (json!({"metadata": {"labels": {"team": null}}}), json!({}), 1, "the label team is missing"),
        (json!({"spec": {"taints": null}}), json!({}), 0, "it lacks the taints dedicated"),
        (json!({}), json!({"imageMaximumGCAge": null}), 1, "kubelet.config.imageMaximumGCAge is not set"),
        (failed, json!({}), 1, "step postNodeadmCommands failed"),
    ];
    for (in_node, in_config, code, said) in rows {
        let outcome = doctor(&s, "m", &merged(node.clone(), &in_node), &merged(running.clone(), &in_config));
        assert!(outcome.code == code && outcome.stdout.contains(said), "{said}: {outcome:#?}");
    }
}

fn all_namespaces_shows_the_groups_with_a_problem(sites: &Sites) {
    let site = Site::beside(sites.plain());
    let [healthy, broken] = [(); 2].map(|()| Scenario::new(&site));
    let _controller = nodeadm_e2e::controller::Controller::start(&site, &["--join-timeout=1s"]);
    for s in [&healthy, &broken] {
        s.add_cluster(&json!({}), &json!({}));
        s.add_group("workers", json!({}));
        s.add_launched("workers", "m");
        s.hand_over("Machine", "m");
    }
    healthy.join("m");
    healthy.await_condition("m", "Joined", "True");
    broken.open_workload_cluster();
    broken.await_condition("m", "Joined", "False");

    let all = cli::live(&healthy, &["doctor", "-A"], "");
    let says = |outcome: &Outcome, text: &str| outcome.stdout.contains(text);
    assert!(all.code == 1 && says(&all, &broken.namespace) && !says(&all, &healthy.namespace), "{all:#?}");
    assert!(says(&all, "has not registered") && says(&all, "examined: 2. With a problem: 1."), "{all:#?}");
    let named = cli::live(&healthy, &["doctor", "-A", "workers"], "");
    assert!(named.code == 1 && says(&named, &broken.namespace) && says(&named, &healthy.namespace), "{named:#?}");
}
