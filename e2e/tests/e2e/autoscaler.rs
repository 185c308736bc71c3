//! `annotateForAutoscaler`.

use std::fs;

use nodeadm_api::keys;
use nodeadm_e2e::api::{Id, text};
use nodeadm_e2e::cluster_api::NEEDS;
use nodeadm_e2e::controller::Controller;
use nodeadm_e2e::scenario::Scenario;
use nodeadm_e2e::{tools, wait};
use nodeadm_node::autoscaler::KEYS;
use serde_json::{Value, json};

use crate::cluster_api::bootstrapped_machines;
use crate::policies::rollout_after;
use crate::{NOTHING, Sites, Test, tests, topology};

pub fn tests() -> Vec<Test> {
    let mut all = tests![NOTHING;
        a_deployment_is_annotated_with_no_rollout_and_no_idle_write,
        another_managers_value_is_reported_and_never_taken,
        a_pool_is_annotated_for_what_its_secret_holds,
    ];
    all.extend(tests![NEEDS; a_topology_keeps_our_annotations_and_we_keep_its_own]);
    all
}

/// Labels, taints and pod limit, with a dash for one that is absent.
fn annotations(s: &Scenario, group: &Id) -> String {
    let object = s.api.get(group);
    let values = KEYS.map(|key| object["metadata"]["annotations"][key].as_str().unwrap_or("-")).join(" ");
    // The last two are shown only for a group with GPUs.
    values.strip_suffix(" - -").unwrap_or(&values).to_owned()
}

fn team(name: &str) -> Value {
    json!({"kubelet": {"labels": {"team": name}}})
}

fn switch(is_on: bool) -> Value {
    json!({"annotateForAutoscaler": is_on})
}

fn assert_idle(s: &Scenario, controller: &Controller, disturb: impl FnOnce()) {
    let writes = || s.writes().into_iter().filter(|write| write.contains("machinedeployments")).count();
    controller.settle();
    let before = writes();
    assert!(before > 0, "the first annotations took a write: {:#?}", s.writes());
    disturb();
    controller.settle();
    assert_eq!(writes(), before, "{:#?}", s.writes());
}

fn a_deployment_is_annotated_with_no_rollout_and_no_idle_write(sites: &Sites) {
    let (s, controller) = Scenario::running(sites.plain(), &[]);
    let group = s.core("MachineDeployment", "workers");
    let taints = "--register-with-taints=gpu=yes:NoSchedule,node.cilium.io/agent-not-ready:NoExecute";
    s.add_template(
        "workers",
        json!({"updatePolicy": "Replace", "kubelet": {"labels": {"team": "a"}, "flags": [taints]}}),
    );
    s.add_deployment("workers", "workers", 0);
    s.await_rollout_record("workers");
    let untouched = s.api.get(&group);

    s.edit_template("workers", switch(true));
    wait::until_eq(|| annotations(&s, &group), "team=a gpu=yes:NoSchedule -");
    let instance = json!({"spec": {"template": {"spec": {"instanceType": "t3.medium"}}}});
    s.api.create(&s.infrastructure("AWSMachineTemplate", "workers").with(instance));
    wait::until_eq(|| annotations(&s, &group), "team=a gpu=yes:NoSchedule 17");
    s.api.patch(&group, json!({"metadata": {"annotations": {keys::AUTOSCALER_LABELS: null}}}));
    wait::until_eq(|| annotations(&s, &group), "team=a gpu=yes:NoSchedule 17");
    assert_idle(&s, &controller, || {
        s.edit_template("workers", json!({"ignoreChecks": ["ami-lookup"]}));
        s.node_group("workers");
    });

    s.edit_template("workers", switch(false));
    wait::until_eq(
        || s.api.get(&group)["metadata"]["annotations"].take(),
        untouched["metadata"]["annotations"].clone(),
    );
    controller.outwait_settling();
    assert_eq!((rollout_after(&s), &s.api.get(&group)["spec"]), (Value::Null, &untouched["spec"]));
}

fn another_managers_value_is_reported_and_never_taken(sites: &Sites) {
    let (s, controller) = Scenario::running(sites.plain(), &[]);
    let group = s.core("MachineDeployment", "workers");
    let apply = |annotations: Value| {
        let manifest = group.with(json!({"metadata": {"annotations": annotations}})).to_string();
        s.site
            .server
            .kubectl(&["apply", "--server-side", "--force-conflicts", "--field-manager=flux", "-f", "-"], &manifest);
    };
    let warnings = || s.api.get(&s.template("workers"))["status"]["warnings"].to_string();
    s.add_template(
        "workers",
        json!({"annotateForAutoscaler": true, "kubelet": {"labels": {"team": "a"}, "config": {"maxPods": 20}}}),
    );
    s.add_deployment("workers", "workers", 0);
    wait::until_eq(|| annotations(&s, &group), "team=a - 20");

    // Applying the value that we wrote makes both of us its managers.
    assert_idle(&s, &controller, || {
        apply(json!({keys::AUTOSCALER_LABELS: "team=a"}));
        controller.settle();
        s.edit_template("workers", team("b"));
        wait::until("a warning", || warnings().contains("team=b") && warnings().contains("another manager"));
    });
    s.await_event("SpecWarning", &["team=b"]);
    assert_eq!(annotations(&s, &group), "team=a - 20");

    apply(json!({}));
    wait::until_eq(|| annotations(&s, &group), "team=b - 20");
    wait::until("the warning to go", || !warnings().contains("scale-from-zero"));

    assert_idle(&s, &controller, || apply(json!({keys::AUTOSCALER_LABELS: "team=b,zone=x"})));
    assert!(!warnings().contains("scale-from-zero"));
    s.edit_template("workers", switch(false));
    wait::until_eq(|| annotations(&s, &group), "team=b,zone=x - -");
}

fn a_pool_is_annotated_for_what_its_secret_holds(sites: &Sites) {
    let (s, controller) = Scenario::running(sites.plain(), &[]);
    let pool = s.core("MachinePool", "pool");
    s.add_pool("pool", "AWSManagedMachinePool", team("a"));
    let secret = s.published("pool");
    s.edit_config("pool", switch(true));
    wait::until_eq(|| annotations(&s, &pool), "team=a - -");
    assert_eq!(s.published("pool"), secret);

    s.edit_config("pool", json!({"updatePolicy": "Freeze", "kubelet": {"labels": {"team": "b"}}}));
    s.await_reason("pool", "UpToDate", "Frozen");
    controller.settle();
    assert_eq!(annotations(&s, &pool), "team=a - -");
    s.edit_config("pool", json!({"updatePolicy": null}));
    wait::until_eq(|| annotations(&s, &pool), "team=b - -");

    let secret = s.published("pool");
    s.edit_config("pool", switch(false));
    wait::until_eq(|| annotations(&s, &pool), "- - -");
    assert_eq!(s.published("pool"), secret);
}

fn a_topology_keeps_our_annotations_and_we_keep_its_own(sites: &Sites) {
    let s = topology::scenario(sites);
    let controller = s.start_controller(&[]);
    let read = |file: &str| fs::read_to_string(tools::repository(&format!("e2e/cases/{file}"))).unwrap();
    let commands = "      preNodeadmCommands: [echo base]";
    topology::apply_class(
        &s,
        &read("class.yaml").replace(commands, &format!("{commands}\n      annotateForAutoscaler: true")),
    );
    topology::apply(&s, &read("topology.yaml"));
    topology::provision(&s);
    let group = |kind: &str, label: &str| {
        let selector = format!("topology.cluster.x-k8s.io/{label}");
        Id::of(&wait::until_some("the group", || s.api.list(&s.core(kind, ""), &selector).pop()))
    };
    let (web, batch) = (group("MachineDeployment", "deployment-name=web"), group("MachinePool", "pool-name=batch"));
    let machines = || bootstrapped_machines(&s, 2).iter().map(|it| text(&it["metadata"]["uid"]).to_owned()).collect();
    let before: Vec<String> = machines();
    wait::until_eq(|| [&web, &batch].map(|group| annotations(&s, group)), ["class=eks - 30"; 2]);

    assert_idle(&s, &controller, || {
        let own = format!("name: web, metadata: {{annotations: {{{}: '12'}}}}", keys::AUTOSCALER_MAX_PODS);
        topology::apply(&s, &read("topology.yaml").replace("name: web", &own));
        wait::until_eq(|| annotations(&s, &web), "class=eks - 12");
        s.await_event("SpecWarning", &["counts on 12 pods"]);
    });
    topology::apply(&s, &read("topology.yaml"));
    wait::until_eq(|| annotations(&s, &web), "class=eks - 30");
    assert_eq!(machines(), before);
    assert_eq!(s.api.list(&s.core("MachineSet", ""), "").len(), 2);
}
