//! A Cluster's node groups take turns, and go back. The instances and Nodes are simulated.

use nodeadm_e2e::api::{Id, merged, text};
use nodeadm_e2e::controller::Controller;
use nodeadm_e2e::scenario::{CLUSTER, Restore, Scenario, condition};
use nodeadm_e2e::wait;
use serde_json::{Value, json};

use crate::changes::{max_pods, max_pods_in};
use crate::policies::policy;
use crate::{NOTHING, Sites, Test, tests};

pub fn tests() -> Vec<Test> {
    tests![NOTHING;
        groups_go_one_at_a_time_and_deployments_first,
        a_failure_stops_the_rest_and_a_revert_withdraws_the_rollout,
        a_group_that_failed_takes_its_correction,
        a_concurrency_of_zero_holds_every_group,
        a_pool_goes_back_once,
    ]
}

const GROUPS: [&str; 3] = ["a", "b", "p"];

/// The MachineDeployments `a` and `b` and the pool `p`, under `Replace`, each with a node that has joined.
pub fn add_groups(s: &Scenario) {
    let spec = merged(max_pods(10), &policy("Replace"));
    for name in ["a", "b"] {
        s.add_group(name, spec.clone());
        s.await_rollout_record(name);
        s.add_joined(name, &format!("{name}-old"));
    }
    s.add_pool("p", "AWSMachinePool", spec);
    s.hand_over("MachinePool", "p");
    s.list_in_pool("p", "1", "1");
    s.await_condition("p", "Joined", "True");
}

/// The pool is edited first, and must still go last.
fn edit_groups(s: &Scenario, pods: u32) {
    s.edit_config("p", max_pods(pods));
    ["b", "a"].iter().for_each(|name| s.edit_template(name, max_pods(pods)));
}

/// Holds the groups until the controller has seen every edit, however long those take.
pub fn edit_groups_together(s: &Scenario, pods: u32) {
    s.set_concurrency(CLUSTER, Some("0"));
    edit_groups(s, pods);
    s.await_complaint("p", "UpToDate", "rollout-concurrency is 0");
    for name in ["a", "b"] {
        s.await_group_message(name, "rollout-concurrency is 0");
    }
    s.set_concurrency(CLUSTER, None);
}

/// The groups that have been told to replace their nodes.
pub fn started(s: &Scenario) -> String {
    let has_started = |name: &&str| match *name {
        "p" => s.secrets("bootstrap").iter().any(|it| text(&it["metadata"]["name"]).starts_with("p-nodeadm-rev-")),
        _ => s.api.get(&s.core("MachineDeployment", name))["spec"]["rollout"]["after"].is_string(),
    };
    GROUPS.into_iter().filter(has_started).collect()
}

#[track_caller]
pub fn assert_started(s: &Scenario, controller: &Controller, wanted: &str) {
    wait::until_eq(|| started(s), wanted);
    controller.outwait_settling();
    assert_eq!(started(s), wanted);
}

fn groups_go_one_at_a_time_and_deployments_first(sites: &Sites) {
    // The order holds only among edits that come within this delay of the first.
    let (s, controller) = Scenario::running(sites.plain(), &["--rollout-delay=6s"]);
    add_groups(&s);
    edit_groups(&s, 20);
    assert_started(&s, &controller, "a");
    s.await_group_message("b", "MachineDeployment a");
    s.await_reason("p", "UpToDate", "WaitingForTurn");
    controller.await_metric("nodeadm_changes_held", 2.0);

    s.add_joined("a", "a-new");
    assert_started(&s, &controller, "a");
    s.remove_machine("a-old");
    assert_started(&s, &controller, "ab");
    s.add_launched("b", "b-new");
    s.remove_machine("b-old");
    assert_started(&s, &controller, "ab");
    s.join("b-new");
    assert_started(&s, &controller, "abp");

    // The pool holds the turn as the others did.
    s.edit_template("a", max_pods(30));
    wait::until_eq(|| s.node_group("a")["reason"].take(), "WaitingForTurn");
    s.hand_over("MachinePool", "p");
    s.list_in_pool("p", "2", "2");
    wait::until_eq(|| s.events("ReplacingNodes").len(), 4);
}

fn a_failure_stops_the_rest_and_a_revert_withdraws_the_rollout(sites: &Sites) {
    let (s, controller) = Scenario::running(sites.plain(), &["--join-timeout=2s"]);
    add_groups(&s);
    edit_groups_together(&s, 20);
    assert_started(&s, &controller, "a");
    s.add_launched("a", "a-dead");
    s.await_template("a", "Joined", "False");
    // A MachineHealthCheck would do this.
    s.remove_machine("a-dead");
    s.add_launched("a", "a-dead-too");
    assert_started(&s, &controller, "a");

    edit_groups(&s, 10);
    assert_started(&s, &controller, "");
    s.await_template("a", "Joined", "True");
    s.remove_machine("a-dead-too");
    assert_started(&s, &controller, "");
    assert_eq!(["ReplacingNodes", "RolloutWithdrawn"].map(|reason| s.await_events(reason, 1).len()), [1, 1]);
    controller.await_metric("nodeadm_changes_held", 0.0);

    s.edit_template("b", max_pods(30));
    assert_started(&s, &controller, "b");
}

fn a_group_that_failed_takes_its_correction(sites: &Sites) {
    let (s, controller) = Scenario::running(sites.plain(), &["--join-timeout=2s"]);
    add_groups(&s);
    s.edit_template("b", max_pods(20));
    assert_started(&s, &controller, "b");
    s.add_launched("b", "b-dead");
    s.await_template("b", "Joined", "False");
    edit_groups(&s, 30);
    wait::until_eq(|| s.events("ReplacingNodes").len(), 2);
    assert_started(&s, &controller, "b");
}

fn a_concurrency_of_zero_holds_every_group(sites: &Sites) {
    let (s, controller) = Scenario::running(sites.plain(), &[]);
    add_groups(&s);
    s.set_concurrency(CLUSTER, Some("0"));
    edit_groups(&s, 20);
    s.await_complaint("p", "UpToDate", "rollout-concurrency is 0");
    assert_started(&s, &controller, "");
    s.set_concurrency(CLUSTER, Some("2"));
    assert_started(&s, &controller, "ab");
}

fn a_pool_goes_back_once(sites: &Sites) {
    let flags = ["--join-timeout=2s"];
    let (s, controller) = Scenario::running(sites.plain(), &flags);
    add_groups(&s);
    let good = s.userdata("p");
    s.edit_config("p", max_pods(20));
    assert_started(&s, &controller, "p");
    s.hand_over("MachinePool", "p");
    wait::until_eq(|| s.api.get(&s.secret("p-nodeadm")), Value::Null);

    // The last good userdata must survive a restore.
    drop(controller);
    let backup = s.back_up();
    s.erase_all();
    Restore::new(&s).create(&backup);
    let controller = s.start_controller(&flags);
    s.list_in_pool("p", "12", "1");
    s.await_reason("p", "UpToDate", "RolledBack");
    assert_eq!((s.userdata("p"), Id::of(&s.published("p")).name), (good, "p-nodeadm-rev-3".to_owned()));
    s.hand_over("MachinePool", "p");
    s.list_in_pool("p", "13", "13");
    s.edit_template("a", max_pods(20));
    assert_started(&s, &controller, "p");
    assert_eq!(condition(&s.status("p"), "Joined")["status"], "False");
    assert_eq!(s.await_events("RolledBack", 1).len(), 1);

    s.edit_config("p", max_pods(10));
    s.await_condition("p", "UpToDate", "True");
    s.await_condition("p", "Joined", "True");
    assert_started(&s, &controller, "ap");
    assert_eq!(
        (max_pods_in(&s.userdata("p")), Id::of(&s.published("p")).name),
        (json!(10), "p-nodeadm-rev-3".to_owned())
    );
}
