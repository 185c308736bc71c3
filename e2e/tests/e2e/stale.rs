//! Which nodes are out of date, and why, and what it costs to say so.

use nodeadm_api::keys;
use nodeadm_e2e::api::{Id, merged, text};
use nodeadm_e2e::cluster_api::NEEDS;
use nodeadm_e2e::controller::Controller;
use nodeadm_e2e::scenario::{Scenario, condition};
use nodeadm_e2e::{tools, wait};
use serde_json::{Value, json};

use crate::changes::max_pods;
use crate::cluster_api::bootstrapped_machines;
use crate::contract::file_from;
use crate::{NOTHING, Sites, Test, tests};

pub fn tests() -> Vec<Test> {
    let mut all = tests![NEEDS; the_configs_the_count_and_the_metric_agree_at_one_write_for_each_machine];
    all.extend(tests![NOTHING;
        a_machine_is_compared_with_whatever_template_its_deployment_names,
        a_secret_without_names_is_not_rewritten_and_says_what_it_can,
        a_pool_follows_the_instances_that_are_older_than_its_secret,
    ]);
    all
}

/// The condition's status and reason, and the changed inputs.
fn verdict(status: &Value) -> Value {
    let up_to_date = condition(status, "UpToDate");
    json!([up_to_date["status"], up_to_date["reason"], status["changedInputs"]])
}

fn current() -> Value {
    json!(["True", "UpToDate", null])
}

fn unknown() -> Value {
    json!(["Unknown", "NextNodeUnknown", null])
}

#[track_caller]
fn await_verdict(s: &Scenario, config: &str, wanted: Value) {
    wait::until_eq(|| verdict(&s.status(config)), wanted);
}

/// Makes a change, waits for all three configs, the count and the metric, and returns the writes for single Machines.
#[track_caller]
fn writes_of(s: &Scenario, controller: &Controller, change: impl FnOnce(), wanted: Value) -> usize {
    let before = s.writes().len();
    change();
    let stale = if wanted[0] == "False" { 3 } else { 0 };
    let seen = || {
        let configs: Vec<Value> = s.api.list(&s.config(""), "").iter().map(|it| verdict(&it["status"])).collect();
        let metric = controller.metric(r#"nodeadm_configs{state="out_of_date""#) as i64;
        json!([configs, s.node_group("workers")["machinesOutOfDate"], metric])
    };
    let all = json!([[wanted, wanted, wanted], stale, stale]);
    wait::until_eq(seen, all.clone());
    controller.settle();
    assert_eq!(seen(), all);
    let is_a_machines = |write: &&String| write.contains(" nodeadmconfigs ") || write.contains(" secrets workers-");
    s.writes()[before..].iter().filter(is_a_machines).count()
}

fn the_configs_the_count_and_the_metric_agree_at_one_write_for_each_machine(sites: &Sites) {
    let s = Scenario::new(sites.with_cluster_api());
    s.put_secret("registry", "token", "first-value");
    let example = std::fs::read_to_string(tools::repository("examples/machine-deployment.yaml")).unwrap();
    let example = example.replace("replicas: 3", "replicas: 0");
    s.site.server.kubectl(&["apply", "--namespace", &s.namespace, "-f", "-"], &example);
    s.edit_template("workers", file_from("registry", "token"));
    s.edit_template("workers", json!({"secretsManager": null}));
    s.provision("demo", "demo");
    let controller = s.start_controller(&[]);
    s.edit_template("workers", max_pods(10));
    s.node_group("workers");
    controller.settle();

    let scale_up = || _ = s.api.patch(&s.core("MachineDeployment", "workers"), json!({"spec": {"replicas": 3}}));
    assert_eq!(writes_of(&s, &controller, scale_up, current()), 6, "{:#?}", s.writes());
    for machine in bootstrapped_machines(&s, 3) {
        s.launch(&Id::of(&machine).name);
    }
    let s = &s;
    let edit = |patch: Value| move || s.edit_template("workers", patch);
    let edited = || json!(["False", "TemplateChanged", ["spec.kubelet.config"]]);
    assert_eq!(writes_of(s, &controller, edit(json!({"updatePolicy": "NewNodes"})), current()), 0);
    assert_eq!(writes_of(s, &controller, edit(max_pods(20)), edited()), 3);
    assert_eq!(writes_of(s, &controller, edit(max_pods(30)), edited()), 0);

    let mistake = || json!({"mounts": [["only-one-field"]], "users": [{"name": "not a name"}]});
    let mended = || json!({"mounts": null, "users": null});
    assert_eq!(writes_of(s, &controller, edit(mistake()), edited()), 0);
    assert_eq!(s.node_group("workers")["valid"], false);
    drop(controller);
    let controller = s.start_controller(&[]);
    assert_eq!(writes_of(s, &controller, || {}, edited()), 0);
    assert_eq!(writes_of(s, &controller, edit(merged(mistake(), &max_pods(10))), edited()), 0);
    assert_eq!(writes_of(s, &controller, edit(mended()), current()), 3);
    assert_eq!(writes_of(s, &controller, edit(mistake()), unknown()), 3);
    assert_eq!(writes_of(s, &controller, edit(mended()), current()), 3);

    let rotate = |value| move || s.put_secret("registry", "token", value);
    let rotated = json!(["False", "MachineLaunched", ["Secret registry"]]);
    assert_eq!(writes_of(s, &controller, rotate("second-value"), rotated), 3);
    assert!(!json!(s.api.list(&s.config(""), "")).to_string().contains("-value"));
    assert_eq!(writes_of(s, &controller, rotate("first-value"), current()), 3);
    for reason in ["TemplateChanged", "MachineLaunched", "NextNodeUnknown"] {
        assert_eq!(s.events(reason), [""; 0]);
    }
}

fn launched_machine(s: &Scenario, spec: Value) {
    s.put_secret("registry", "token", "first");
    s.add_template("t", spec);
    s.add_deployment("workers", "t", 0);
    s.add_launched("workers", "m");
}

fn a_machine_is_compared_with_whatever_template_its_deployment_names(sites: &Sites) {
    let (s, _controller) = Scenario::running(sites.plain(), &[]);
    let spec = json!({"files": [{"path": "/v", "template": true, "content": "{{nodeGroup.kubernetesVersion}}"}]});
    launched_machine(&s, spec.clone());
    let change = |machine: Value| {
        s.api.patch(&s.core("MachineDeployment", "workers"), json!({"spec": {"template": {"spec": machine}}}));
    };
    let point_at = |name: &str| change(json!({"bootstrap": {"configRef": {"name": name}}}));
    point_at("other");
    await_verdict(&s, "m", unknown());
    s.add_template("other", merged(spec.clone(), &max_pods(20)));
    await_verdict(&s, "m", json!(["False", "TemplateChanged", ["spec.kubelet.config"]]));
    assert!(text(&condition(&s.status("m"), "UpToDate")["message"]).ends_with("These differ: spec.kubelet.config"));
    wait::until_eq(|| s.node_group("other")["machinesOutOfDate"].take(), 1);
    s.add_template("same", spec);
    point_at("same");
    await_verdict(&s, "m", current());
    change(json!({"version": "v1.33.99"}));
    await_verdict(&s, "m", json!(["False", "TemplateChanged", ["another fact, such as the version or region"]]));
}

fn a_secret_without_names_is_not_rewritten_and_says_what_it_can(sites: &Sites) {
    let (s, controller) = Scenario::running(sites.plain(), &[]);
    launched_machine(&s, file_from("registry", "token"));
    let (id, unnamed) = (Id::of(&s.published("m")), json!({"metadata": {"annotations": {keys::INPUT_DIGESTS: null}}}));
    s.api.patch(&id, unnamed.clone());
    s.edit_template("t", max_pods(20));
    await_verdict(&s, "m", json!(["False", "TemplateChanged", ["spec.kubelet.config"]]));
    // While the inputs stay, their names are written again. Once they have changed, it is too late.
    wait::until("the names to be back", || s.api.get(&id)["metadata"]["annotations"][keys::INPUT_DIGESTS].is_string());
    drop(controller);
    let secret = s.api.patch(&id, unnamed);
    s.put_secret("registry", "token", "second");
    let controller = s.start_controller(&[]);
    let names = ["inputs whose names were not recorded", "spec.kubelet.config"];
    await_verdict(&s, "m", json!(["False", "MachineLaunched", names]));
    controller.settle();
    assert_eq!(s.published("m"), secret);
}

fn a_pool_follows_the_instances_that_are_older_than_its_secret(sites: &Sites) {
    let (s, controller) = Scenario::running(sites.plain(), &[]);
    let run = |pool: &str, instances: &[u32]| {
        let ids: Vec<String> = instances.iter().map(|number| format!("aws:///us-west-2a/i-{number}")).collect();
        s.api.patch(&s.core("MachinePool", pool), json!({"spec": {"providerIDList": ids}}));
    };
    let pools = [
        ("kept", "AWSMachinePool", "NewNodes"),
        ("renamed", "AWSMachinePool", "Replace"),
        ("managed", "AWSManagedMachinePool", "NewNodes"),
    ];
    s.roll_all_at_once(nodeadm_e2e::scenario::CLUSTER);
    for (pool, kind, policy) in pools {
        s.add_pool(pool, kind, merged(max_pods(10), &json!({"updatePolicy": policy})));
        s.hand_over("MachinePool", pool);
        run(pool, &[1, 2]);
    }
    controller.settle();
    for (pool, ..) in pools {
        assert_eq!(verdict(&s.status(pool)), current());
        s.edit_config(pool, max_pods(20));
        await_verdict(&s, pool, json!(["False", "InstancesOutOfDate", ["spec.kubelet.config"]]));
        run(pool, &[2, 3, 4]);
        s.await_complaint(pool, "UpToDate", "1 of the pool's 3 instances");
        s.edit_config(pool, max_pods(10));
        s.await_complaint(pool, "UpToDate", "2 of the pool's 3 instances");
        run(pool, &[2, 5]);
        await_verdict(&s, pool, current());
    }
    // CAPA has not yet listed the third instance when the userdata changes.
    s.add_pool("late", "AWSMachinePool", max_pods(10));
    s.api.patch(&s.core("MachinePool", "late"), json!({"spec": {"replicas": 3}}));
    s.published("late");
    run("late", &[1, 2]);
    controller.settle();
    s.edit_config("late", max_pods(20));
    s.await_complaint("late", "UpToDate", "2 of the pool's 2 instances");
    run("late", &[3]);
    await_verdict(&s, "late", json!(["Unknown", "InstancesUnknown", null]));
    run("late", &[4]);
    await_verdict(&s, "late", current());

    let unrecorded = json!({"metadata": {"annotations": {keys::EARLIER_INSTANCES: null}}});
    s.api.patch(&Id::of(&s.published("kept")), unrecorded);
    await_verdict(&s, "kept", json!(["Unknown", "InstancesUnknown", null]));
}
