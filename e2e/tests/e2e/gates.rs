//! The shipped health checks for Flux and Argo CD, on the statuses that the controller writes.

use std::fs;
use std::process::Command;

use nodeadm_e2e::api::{Id, items, read_yaml, text};
use nodeadm_e2e::process::succeed;
use nodeadm_e2e::scenario::{CLUSTER, Scenario};
use nodeadm_e2e::tools::{self, Need};
use serde_json::{Value, json};

use crate::changes::max_pods;
use crate::clusterctl::misspelt;
use crate::policies::policy;
use crate::{NOTHING, Sites, Test, tests};

pub fn tests() -> Vec<Test> {
    let mut all = tests![NOTHING; flux_waits_for_a_node_that_has_joined];
    all.extend(tests![[Need::Program("argocd")]; argo_cd_waits_for_a_node_that_has_joined]);
    all
}

/// Evaluates the expressions in the order that Flux does. Flux has no command for this.
fn flux_waits_for_a_node_that_has_joined(sites: &Sites) {
    let checks = read_yaml(&tools::repository("config/gitops/flux.yaml"))[0]["spec"]["healthCheckExprs"].take();
    follow_a_change(sites, &|object| {
        let check = items(&checks).iter().find(|check| check["kind"] == object["kind"]).unwrap();
        let holds = |name: &str| {
            let mut context = cel::Context::default();
            ["metadata", "status"].iter().for_each(|field| context.add_variable(*field, &object[field]).unwrap());
            cel::Program::compile(text(&check[name])).unwrap().execute(&context).unwrap() == true.into()
        };
        let is_observed = object["status"]["observedGeneration"] == object["metadata"]["generation"];
        let outcomes = [("failed", "Degraded"), ("current", "Healthy")];
        outcomes.into_iter().find(|(name, _)| is_observed && holds(name)).map_or("Progressing", |it| it.1).to_owned()
    });
}

fn argo_cd_waits_for_a_node_that_has_joined(sites: &Sites) {
    follow_a_change(sites, &|object| {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, object.to_string()).unwrap();
        let mut argocd = Command::new(tools::program("argocd"));
        argocd
            .env("KUBECONFIG", "/dev/null")
            .args(["admin", "settings", "resource-overrides", "health"])
            .arg(file.path());
        let printed =
            succeed(argocd.arg("--argocd-cm-path").arg(tools::repository("config/gitops/argocd-cm.yaml")), b"");
        printed.lines().find_map(|line| line.strip_prefix("STATUS: ")).unwrap_or(&printed).to_owned()
    });
}

/// `health` gives an object's health in Argo CD's words.
fn follow_a_change(sites: &Sites, health: &dyn Fn(&Value) -> String) {
    let (s, controller) = Scenario::running(sites.plain(), &["--join-timeout=1s"]);
    let expect = |id: &Id, wanted: &str| {
        let object = s.api.get(id);
        assert_eq!(health(&object), wanted, "{:#}", object["status"]);
    };
    let (template, config) = (s.template("workers"), s.config("p"));
    s.add_group("workers", json!({}));
    s.node_group("workers");
    s.await_template("workers", "Ready", "True");
    expect(&template, "Progressing");
    s.add_joined("workers", "first");
    s.await_template("workers", "Joined", "True");
    expect(&template, "Healthy");

    s.edit_template("workers", max_pods(20));
    expect(&template, "Progressing");
    s.await_template("workers", "Ready", "True");
    expect(&template, "Progressing");
    s.add_launched("workers", "second");
    s.await_template("workers", "Joined", "False");
    expect(&template, "Degraded");
    s.edit_template("workers", misspelt());
    s.await_template("workers", "Ready", "False");
    expect(&template, "Degraded");

    s.add_pool("p", "AWSMachinePool", policy("Replace"));
    s.published("p");
    expect(&config, "Progressing");
    s.list_in_pool("p", "1", "1");
    s.await_condition("p", "Joined", "True");
    expect(&config, "Healthy");
    s.set_concurrency(CLUSTER, Some("0"));
    s.edit_config("p", max_pods(20));
    s.await_reason("p", "UpToDate", "WaitingForTurn");
    expect(&config, "Progressing");
    s.edit_config("p", misspelt());
    s.await_reason("p", "UpToDate", "InvalidSpec");
    expect(&config, "Degraded");

    s.add_template("of-class", json!({}));
    s.await_template("of-class", "Ready", "True");
    expect(&s.template("of-class"), "Progressing");
    let class = json!({"apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "ClusterClass", "name": "c", "uid": "1"});
    s.api.patch(&s.template("of-class"), json!({"metadata": {"ownerReferences": [class]}}));
    controller.settle();
    expect(&s.template("of-class"), "Healthy");
}
