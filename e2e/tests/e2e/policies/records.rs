//! A record of rollouts that is lost or paused neither loses a rollout nor adds one.

use nodeadm_api::keys;
use nodeadm_e2e::api::merged;
use nodeadm_e2e::controller::Controller;
use nodeadm_e2e::scenario::Scenario;
use nodeadm_e2e::wait;
use serde_json::{Value, json};

use super::{policy, rollout_after};
use crate::changes::max_pods;
use crate::contract::file_from;
use crate::{NOTHING, Sites, Test, tests};

pub fn tests() -> Vec<Test> {
    tests![NOTHING;
        an_edit_and_its_revert_under_a_pause_roll_only_for_a_machine_made_meanwhile,
        an_edit_that_drops_the_record_still_rolls,
        a_dropped_record_alone_rolls_nothing,
        an_edit_rolls_when_the_scheduled_rollout_is_called_off,
        a_rotation_rolls_although_the_salt_is_lost,
    ]
}

/// A MachineDeployment with one launched Machine.
fn running_group<'a>(sites: &'a Sites, update_policy: &str) -> (Scenario<'a>, Controller) {
    let (s, controller) = Scenario::running(sites.plain(), &[]);
    s.put_secret("registry", "token", "first");
    s.add_template("t", merged(file_from("registry", "token"), &policy(update_policy)));
    s.add_deployment("workers", "t", 0);
    s.add_launched("workers", "m");
    s.node_group("t");
    if update_policy == "Replace" {
        s.await_rollout_record("workers");
    }
    controller.settle();
    (s, controller)
}

fn patch_deployment(s: &Scenario, patch: Value) {
    s.api.patch(&s.core("MachineDeployment", "workers"), patch);
}

/// As `kubectl replace` does.
fn drop_record(s: &Scenario) {
    patch_deployment(s, json!({"metadata": {"annotations": {keys::ROLLED: null}}}));
}

#[track_caller]
fn await_rollout(s: &Scenario) {
    wait::until("a rollout", || rollout_after(s).is_string());
    wait::until_eq(|| s.events("ReplacingNodes").len(), 1);
}

#[track_caller]
fn assert_no_rollout(s: &Scenario, controller: &Controller) {
    controller.outwait_settling();
    assert_eq!(rollout_after(s), Value::Null);
}

fn an_edit_and_its_revert_under_a_pause_roll_only_for_a_machine_made_meanwhile(sites: &Sites) {
    let (s, controller) = running_group(sites, "Replace");
    let edit_and_revert = |meanwhile: &dyn Fn()| {
        patch_deployment(&s, json!({"spec": {"paused": true}}));
        s.edit_template("t", max_pods(20));
        assert_no_rollout(&s, &controller);
        meanwhile();
        s.edit_template("t", json!({"kubelet": null}));
        assert_no_rollout(&s, &controller);
        patch_deployment(&s, json!({"spec": {"paused": false}}));
    };
    edit_and_revert(&|| {});
    assert_no_rollout(&s, &controller);
    edit_and_revert(&|| s.add_launched("workers", "scaled-up"));
    await_rollout(&s);
}

fn an_edit_that_drops_the_record_still_rolls(sites: &Sites) {
    let (s, _controller) = running_group(sites, "Replace");
    s.edit_template("t", max_pods(20));
    drop_record(&s);
    await_rollout(&s);

    let (s, controller) = running_group(sites, "Replace");
    drop(controller);
    s.edit_template("t", max_pods(20));
    drop_record(&s);
    let _controller = s.start_controller(&[]);
    await_rollout(&s);
}

fn a_dropped_record_alone_rolls_nothing(sites: &Sites) {
    let (s, controller) = running_group(sites, "NewNodes");
    s.edit_template("t", merged(max_pods(20), &policy("Replace")));
    s.await_rollout_record("workers");
    assert_no_rollout(&s, &controller);
    drop_record(&s);
    s.await_rollout_record("workers");
    assert_no_rollout(&s, &controller);
    drop(controller);
    drop_record(&s);
    assert_no_rollout(&s, &s.start_controller(&[]));
}

fn an_edit_rolls_when_the_scheduled_rollout_is_called_off(sites: &Sites) {
    let (s, controller) = running_group(sites, "Replace");
    patch_deployment(&s, json!({"spec": {"rollout": {"after": "2099-01-01T00:00:00Z"}}}));
    s.edit_template("t", max_pods(20));
    controller.outwait_settling();
    patch_deployment(&s, json!({"spec": {"rollout": null}}));
    await_rollout(&s);
}

fn a_rotation_rolls_although_the_salt_is_lost(sites: &Sites) {
    let (s, controller) = running_group(sites, "Replace");
    s.api.delete(&s.secret("one-nodeadm-cluster"));
    wait::until_eq(|| s.secrets("cluster").len(), 1);
    assert_no_rollout(&s, &controller);
    s.put_secret("registry", "token", "second");
    s.api.delete(&s.secret("one-nodeadm-cluster"));
    await_rollout(&s);
}
