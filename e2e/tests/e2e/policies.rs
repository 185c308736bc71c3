//! `updatePolicy: Replace` and `Freeze`.

mod records;

use nodeadm_e2e::api::{merged, text};
use nodeadm_e2e::cluster_api::NEEDS;
use nodeadm_e2e::scenario::Scenario;
use nodeadm_e2e::tools::Need;
use nodeadm_e2e::wait;
use serde_json::{Value, json};

use crate::changes::{max_pods, max_pods_in};
use crate::cluster_api::{
    apply_cluster_templates, apply_example, bootstrapped_machines, machine_sets, pools_secret, userdata_of,
};
use crate::contract::file_from;
use crate::{NOTHING, Sites, Test, tests};

pub fn tests() -> Vec<Test> {
    let mut all =
        tests![NOTHING; freeze_holds_a_change_until_the_policy_changes, a_rollout_field_that_is_not_ours_is_left_alone];
    all.extend(tests![NEEDS; replace_rolls_a_deployment_once_for_each_change_and_never_otherwise]);
    all.extend(tests![[&NEEDS[..], &[Need::Program("clusterctl")]].concat(); replace_gives_a_pool_a_new_secret_name_for_each_change]);
    all.extend(records::tests());
    all
}

pub fn policy(name: &str) -> Value {
    json!({"updatePolicy": name})
}

pub fn rollout_after(s: &Scenario) -> Value {
    s.api.get(&s.core("MachineDeployment", "workers"))["spec"]["rollout"]["after"].take()
}

fn freeze_holds_a_change_until_the_policy_changes(sites: &Sites) {
    let (s, _controller) = Scenario::running(sites.plain(), &[]);
    let frozen = merged(max_pods(10), &policy("Freeze"));
    s.add_machine("machine", frozen.clone());
    s.add_pool("pool", "AWSMachinePool", frozen.clone());
    s.add_pool("managed", "AWSManagedMachinePool", frozen);
    for name in ["machine", "pool", "managed"] {
        let before = s.published(name);
        s.edit_config(name, max_pods(20));
        assert_eq!(s.await_condition(name, "UpToDate", "False")["reason"], "Frozen");
        assert_eq!(s.published(name), before);
        s.edit_config(name, policy("NewNodes"));
        assert_eq!(
            (max_pods_in(&s.userdata(name)), s.published(name)["metadata"]["uid"].take()),
            (json!(20), before["metadata"]["uid"].clone())
        );
    }
}

fn a_rollout_field_that_is_not_ours_is_left_alone(sites: &Sites) {
    let (s, controller) = Scenario::running(sites.plain(), &[]);
    let deployment = s.core("MachineDeployment", "workers");
    s.add_template("t", policy("Replace"));
    s.add_deployment("workers", "t", 0);
    s.await_rollout_record("workers");
    s.api.patch(&deployment, json!({"spec": {"rollout": {"after": "2099-01-01T00:00:00Z"}}}));
    s.edit_template("t", max_pods(10));
    controller.outwait_settling();
    assert_eq!(rollout_after(&s), "2099-01-01T00:00:00Z");

    let apply = |spec: Value| {
        let arguments =
            ["apply", "--server-side", "--force-conflicts", "--field-manager=kustomize-controller", "-f", "-"];
        s.site.server.kubectl(&arguments, &deployment.with(json!({"spec": spec})).to_string());
    };
    let reason = || s.node_group("t")["reason"].take();
    apply(json!({"rollout": {"after": "2020-01-01T00:00:00Z"}}));
    s.edit_template("t", max_pods(20));
    wait::until_eq(reason, "RolloutBlocked");
    assert!(s.await_events("RolloutBlocked", 1)[0].contains("kustomize-controller"));
    assert_eq!(rollout_after(&s), "2020-01-01T00:00:00Z");
    apply(json!({"rollout": {"after": "2021-01-01T00:00:00Z"}}));
    wait::until_eq(reason, Value::Null);

    s.edit_template("t", max_pods(30));
    wait::until_eq(reason, "RolloutBlocked");
    apply(json!({"rollout": {"strategy": {"type": "RollingUpdate"}}}));
    wait::until("our own rollout", || text(&rollout_after(&s)) > "2022");
}

fn replace_rolls_a_deployment_once_for_each_change_and_never_otherwise(sites: &Sites) {
    let s = Scenario::new(sites.with_cluster_api());
    let controller = s.start_controller(&[]);
    s.put_secret("registry", "token", "first");
    apply_example(&s, "machine-deployment.yaml");
    // No node ever joins here, so old Machines go only if all may be unavailable.
    let at_once = json!({"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 1, "maxUnavailable": 1}});
    s.api.patch(
        &s.core("MachineDeployment", "workers"),
        json!({"spec": {"replicas": 1, "rollout": {"strategy": at_once}}}),
    );
    s.edit_template("workers", file_from("registry", "token"));
    s.provision("demo", "demo");
    let original = bootstrapped_machines(&s, 1).remove(0)["metadata"]["name"].take();

    s.edit_template("workers", policy("Replace"));
    s.await_rollout_record("workers");
    s.edit_template("workers", json!({"ignoreChecks": ["recent-ami", "secret-in-userdata"], "onFailure": "Block"}));
    s.edit_template("workers", json!({"kubelet": {"config": {"maxPod": 1}}}));
    controller.outwait_settling();
    s.edit_template("workers", json!({"kubelet": {"config": {"maxPod": null}}}));
    drop(controller);
    let controller = s.start_controller(&[]);
    controller.outwait_settling();
    assert_eq!((rollout_after(&s), machine_sets(&s)), (Value::Null, 1));

    let mut seen = std::collections::BTreeSet::from([text(&original).to_owned()]);
    // Returns the new Machine's userdata.
    let mut await_replacement = || {
        let before = seen.clone();
        wait::until("the Machine to be replaced", || {
            let machines = s.api.list(&s.core("Machine", ""), "");
            let names: Vec<_> = machines.iter().map(|machine| text(&machine["metadata"]["name"]).to_owned()).collect();
            seen.extend(names.clone());
            names.len() == 1 && !before.contains(&names[0])
        });
        userdata_of(&s, &bootstrapped_machines(&s, 1)[0])
    };
    s.edit_template("workers", max_pods(58));
    s.put_secret("registry", "token", "second");
    let userdata = await_replacement();
    assert!(max_pods_in(&userdata) == 58 && userdata.contains("second"));
    s.put_secret("registry", "token", "third");
    assert!(await_replacement().contains("third"));
    let last = rollout_after(&s);
    controller.outwait_settling();
    assert_eq!((seen.len(), rollout_after(&s)), (3, last));
}

fn replace_gives_a_pool_a_new_secret_name_for_each_change(sites: &Sites) {
    let s = Scenario::new(sites.with_cluster_api());
    let controller = s.start_controller(&[]);
    apply_cluster_templates(&s, &["cluster-template-machinepool.yaml"]);
    s.published("made-workers");
    s.edit_config("made-workers", policy("Replace"));
    assert_eq!(s.published("made-workers")["metadata"]["name"], "made-workers-nodeadm");
    for (count, name) in [(10, "made-workers-nodeadm-rev-2"), (20, "made-workers-nodeadm-rev-3")] {
        s.edit_config("made-workers", max_pods(count));
        wait::until_eq(|| pools_secret(&s), name);
        assert_eq!(max_pods_in(&s.userdata("made-workers")), count);
        wait::until_eq(|| s.secrets("bootstrap").len(), 1);
    }
    drop(controller);
    s.api.delete(&s.secret("made-workers-nodeadm-rev-3"));
    s.edit_config("made-workers", policy("NewNodes"));
    let _controller = s.start_controller(&[]);
    assert_eq!(s.published("made-workers")["metadata"]["name"], "made-workers-nodeadm-rev-3");
}
