//! `Joined`, with simulated instances and Nodes.

use nodeadm_api::keys;
use nodeadm_e2e::api::{Id, text};
use nodeadm_e2e::cli::live;
use nodeadm_e2e::scenario::{CLUSTER, Scenario, condition};
use nodeadm_e2e::wait;
use serde_json::{Value, json};

use crate::changes::max_pods;
use crate::{NOTHING, Sites, Test, tests};

pub fn tests() -> Vec<Test> {
    tests![NOTHING;
        a_failure_is_noticed_and_outlives_its_machine,
        a_late_node_clears_the_failure,
        post_commands_hold_ready_until_the_node_reports,
        a_failed_post_command_is_named,
        a_node_that_joins_costs_two_more_writes,
        a_cluster_that_does_not_answer_delays_no_other,
        nodes_may_not_join_without_an_access_entry,
        a_pool_proves_only_its_present_inputs,
    ]
}

pub fn tested() -> Value {
    json!({"postNodeadmCommands": ["true"]})
}

pub fn report(s: &Scenario, node: &Id, result: &str) {
    s.api.patch(node, json!({"metadata": {"annotations": {keys::RESULT: result}}}));
}

/// The exit code, and the group's row from JOINS to STUCK. They come from several objects' statuses.
fn status_row(s: &Scenario) -> (i32, String) {
    let outcome = live(s, &["status"], "");
    let row: Vec<&str> = outcome.stdout.lines().nth(1).unwrap().split_whitespace().collect();
    (outcome.code, row[3..7].join(" "))
}

fn a_failure_is_noticed_and_outlives_its_machine(sites: &Sites) {
    let (s, controller) = Scenario::running(sites.plain(), &["--join-timeout=3s"]);
    s.add_group("workers", json!({}));
    s.clone_machine("workers", "m");
    s.await_condition("m", "Joined", "Unknown");
    assert_eq!(s.await_template("workers", "Joined", "Unknown")["reason"], "NoneLaunched");
    wait::until_eq(|| status_row(&s), (0, "unproven 0/1 0 0".to_owned()));

    s.launch("m");
    assert_eq!(s.await_condition("m", "Ready", "False")["reason"], "JoinTimeout");
    assert!(text(&s.await_template("workers", "Joined", "False")["message"]).contains("Machine m"));
    assert_eq!(s.status("m")["initialization"]["dataSecretCreated"], true);
    wait::until_eq(|| status_row(&s), (1, "NO 0/1 0 1".to_owned()));
    wait::until_eq(|| (s.events("JoinTimeout").len(), s.events("NodesCannotJoin").len()), (1, 1));

    s.remove_machine("m");
    drop(controller);
    let controller = s.start_controller(&[]);
    s.add_launched("workers", "retry");
    controller.settle();
    s.await_template("workers", "NodesCanJoin", "False");
    assert_eq!((status_row(&s).0, controller.metric("nodeadm_node_groups_join_failed")), (1, 1.0));

    s.edit_template("workers", max_pods(20));
    assert_eq!(s.await_template("workers", "Joined", "Unknown")["reason"], "NoneLaunched");
    s.remove_machine("retry");
    s.add_joined("workers", "mended");
    s.await_template("workers", "Joined", "True");
    wait::until_eq(|| status_row(&s), (0, "yes 1/1 0 0".to_owned()));
    controller.await_metric("nodeadm_node_groups_join_failed", 0.0);
}

fn a_late_node_clears_the_failure(sites: &Sites) {
    let (s, controller) = Scenario::running(sites.plain(), &["--join-timeout=1s"]);
    s.add_group("workers", json!({}));
    s.add_launched("workers", "m");
    s.await_template("workers", "Joined", "False");
    s.join("m");
    s.await_condition("m", "Ready", "True");
    s.await_template("workers", "Joined", "True");

    // A restore loses both the Machine's status and the config's.
    drop(controller);
    s.api.patch_status(&s.core("Machine", "m"), Value::Null);
    s.api.patch_status(&s.config("m"), json!({"conditions": null}));
    let _controller = s.start_controller(&["--join-timeout=1s"]);
    s.await_condition("m", "Joined", "True");
}

fn post_commands_hold_ready_until_the_node_reports(sites: &Sites) {
    let (s, controller) = Scenario::running(sites.plain(), &[]);
    s.add_group("workers", tested());
    s.add_launched("workers", "m");
    assert_eq!(condition(&s.status("m"), "Ready")["status"], "Unknown");
    let node = s.register("m");
    wait::until("the trouble", || text(&condition(&s.status("m"), "Ready")["message"]).contains("cannot be reached"));

    s.open_workload_cluster();
    wait::until("an answer", || !text(&condition(&s.status("m"), "Ready")["message"]).contains("cannot be reached"));
    assert_eq!(condition(&s.status("m"), "Ready")["status"], "Unknown");
    report(&s, &node, "succeeded");
    s.await_condition("m", "Ready", "True");

    s.put_kubeconfig(CLUSTER, 1, "token");
    drop(controller);
    let controller = s.start_controller(&[]);
    controller.settle();
    assert_eq!(condition(&s.status("m"), "Joined")["status"], "True");
    assert_eq!(controller.metric(r#"nodeadm_reconciles_total{task="node-results""#), 0.0);

    s.add_machine("lenient", json!({"postNodeadmCommands": ["true"], "onFailure": "Continue"}));
    s.await_condition("lenient", "Ready", "True");
}

fn a_failed_post_command_is_named(sites: &Sites) {
    let (s, _controller) = Scenario::running(sites.plain(), &[]);
    s.open_workload_cluster();
    s.add_group("workers", tested());
    s.add_launched("workers", "m");
    report(&s, &s.register("m"), "failed: postNodeadmCommands");
    assert_eq!(s.await_complaint("m", "Ready", "postNodeadmCommands")["reason"], "StepFailed");
    assert_eq!(s.await_template("workers", "Joined", "False")["reason"], "StepFailed");
    wait::until_eq(|| status_row(&s), (1, "NO 0/1 0 1".to_owned()));
}

fn a_node_that_joins_costs_two_more_writes(sites: &Sites) {
    let s = Scenario::with_cluster(sites.plain());
    s.open_workload_cluster();
    let controller = s.start_controller(&[]);
    for (name, spec) in [("plain", json!({})), ("tested", tested())] {
        let writes = || s.writes().iter().filter(|write| write.contains(&format!(" {name}-0"))).count();
        s.add_group(name, spec);
        s.node_group(name);
        let machine = &format!("{name}-0");
        s.add_launched(name, machine);
        controller.settle();
        assert_eq!(writes(), 2, "{:#?}", s.writes());
        let node = s.register(machine);
        controller.settle();
        report(&s, &node, "succeeded");
        s.await_condition(machine, "Joined", "True");
        controller.settle();
        assert_eq!(writes(), 4, "{:#?}", s.writes());
    }
}

fn a_cluster_that_does_not_answer_delays_no_other(sites: &Sites) {
    let site = nodeadm_e2e::site::Site::beside(sites.plain());
    // It takes connections, and says nothing.
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let [mute, healthy] = [(); 2].map(|()| Scenario::new(&site));
    let _controller = nodeadm_e2e::controller::Controller::start(&site, &["--concurrency=2"]);
    for s in [&mute, &healthy] {
        s.add_cluster(&json!({}), &json!({}));
        s.add_group("workers", tested());
    }
    mute.put_kubeconfig(CLUSTER, silent.local_addr().unwrap().port(), "token");
    healthy.open_workload_cluster();
    // Asked one after the other, these would outlast the test's patience.
    for machine in (0..30).map(|number| format!("m{number}")) {
        mute.add_launched("workers", &machine);
        mute.join(&machine);
    }
    healthy.add_launched("workers", "m");
    report(&healthy, &healthy.register("m"), "succeeded");
    healthy.await_condition("m", "Ready", "True");
    assert_eq!(condition(&mute.status("m0"), "Joined")["status"], "Unknown");
}

fn nodes_may_not_join_without_an_access_entry(sites: &Sites) {
    let (s, _controller) = Scenario::running(sites.plain(), &[]);
    s.add_group("workers", json!({}));
    s.await_template("workers", "NodesCanJoin", "True");
    let control_plane = s.control_plane(CLUSTER);
    s.api.patch(&control_plane, json!({"spec": {"accessConfig": {"authenticationMode": "api"}}}));
    assert_eq!(s.await_template("workers", "NodesCanJoin", "Unknown")["reason"], "NoAccessEntry");

    let entry = json!({"principalARN": "arn:aws:iam::123456789012:role/nodes", "type": "ec2_linux"});
    s.api.patch(&control_plane, json!({"spec": {"accessEntries": [entry]}}));
    s.await_template("workers", "NodesCanJoin", "True");

    // A node that joins shows that the entry was made elsewhere.
    s.api.patch(&control_plane, json!({"spec": {"accessEntries": null}}));
    s.await_template("workers", "NodesCanJoin", "Unknown");
    s.add_joined("workers", "m");
    s.await_template("workers", "NodesCanJoin", "True");
}

fn a_pool_proves_only_its_present_inputs(sites: &Sites) {
    let (s, _controller) = Scenario::running(sites.plain(), &[]);
    s.add_pool("p", "AWSMachinePool", json!({"updatePolicy": "Freeze"}));
    s.published("p");
    s.list_in_pool("p", "1", "1");
    s.await_condition("p", "Joined", "True");
    s.edit_config("p", max_pods(20));
    s.await_condition("p", "Joined", "Unknown");
    s.edit_config("p", json!({"updatePolicy": "NewNodes"}));
    s.await_reason("p", "UpToDate", "InstancesOutOfDate");
    s.await_condition("p", "Joined", "Unknown");
    s.list_in_pool("p", "12", "12");
    s.await_condition("p", "Joined", "True");
}
