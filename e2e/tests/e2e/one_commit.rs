//! One commit is one replacement, in whichever order its objects are applied.

use nodeadm_e2e::api::{merged, text};
use nodeadm_e2e::cluster_api::NEEDS;
use nodeadm_e2e::scenario::{CLUSTER, Scenario};
use nodeadm_e2e::wait;
use serde_json::{Value, json};

use crate::changes::{max_pods, max_pods_in};
use crate::cluster_api::{apply_example, bootstrapped_machines, machine_sets, userdata_of};
use crate::contract::file_from;
use crate::policies::{policy, rollout_after};
use crate::{NOTHING, Sites, Test, tests};

pub fn tests() -> Vec<Test> {
    let mut all = tests![NOTHING;
        a_pool_is_published_once_for_an_edit_and_a_rotation,
        a_rollout_names_its_cause_and_is_not_lost_behind_an_earlier_version_change,
    ];
    all.extend(tests![NEEDS; a_version_change_carries_an_edit_in_either_order]);
    all
}

fn a_pool_is_published_once_for_an_edit_and_a_rotation(sites: &Sites) {
    let (s, controller) = Scenario::running(sites.plain(), &["--rollout-delay=10s"]);
    s.roll_all_at_once(CLUSTER);
    s.put_secret("registry", "token", "first");
    let pools = [
        ("refreshed", "AWSMachinePool", "Replace"),
        ("replaced", "AWSManagedMachinePool", "Replace"),
        ("managed", "AWSManagedMachinePool", "NewNodes"),
    ];
    for (name, kind, update_policy) in pools {
        s.add_pool(name, kind, merged(file_from("registry", "token"), &policy(update_policy)));
        s.published(name);
    }
    controller.settle();
    let earlier_writes = s.writes().len();
    pools.iter().for_each(|(name, ..)| s.edit_config(name, max_pods(20)));
    s.await_reason("managed", "UpToDate", "ChangeSettling");
    s.put_secret("registry", "token", "second");
    for (name, ..) in pools {
        let userdata = s.userdata(name);
        assert!(max_pods_in(&userdata) == 20 && userdata.contains("second"));
    }
    controller.settle();
    let mut writes = s.writes().split_off(earlier_writes);
    writes.retain(|write| write.contains(" secrets "));
    assert_eq!(writes.len(), 3, "{writes:?}");
    assert_eq!(
        s.await_events("ReplacingNodes", 3),
        ["the nodes are being replaced, because these changed: Secret registry, spec.kubelet.config"; 3]
    );
}

fn set_version(s: &Scenario, version: &str) {
    s.api.patch(&s.core("MachineDeployment", "workers"), json!({"spec": {"template": {"spec": {"version": version}}}}));
}

fn a_rollout_names_its_cause_and_is_not_lost_behind_an_earlier_version_change(sites: &Sites) {
    let (s, controller) = Scenario::running(sites.plain(), &[]);
    s.add_template("t", policy("Replace"));
    s.add_deployment("workers", "t", 0);
    s.await_rollout_record("workers");
    drop(controller);
    // While no controller runs, a version change is rolled out, and only then is the template edited.
    set_version(&s, "v1.34.1");
    s.clone_machine("workers", "m");
    s.edit_template("t", max_pods(20));
    s.api.patch(&s.core("Machine", "m"), json!({"spec": {"bootstrap": {"dataSecretName": "m-nodeadm"}}}));

    let _controller = s.start_controller(&[]);
    wait::until("a rollout", || rollout_after(&s).is_string());
    wait::until_eq(
        || s.events("ReplacingNodes"),
        ["the nodes are being replaced, because these changed: spec.kubelet.config"],
    );
}

fn a_version_change_carries_an_edit_in_either_order(sites: &Sites) {
    for is_template_first in [true, false] {
        let s = Scenario::new(sites.with_cluster_api());
        let controller = s.start_controller(&["--rollout-delay=8s"]);
        apply_example(&s, "machine-deployment.yaml");
        s.api.patch(&s.core("MachineDeployment", "workers"), json!({"spec": {"replicas": 1}}));
        s.edit_template("workers", policy("Replace"));
        s.provision("demo", "demo");
        let old = bootstrapped_machines(&s, 1).remove(0);
        s.await_rollout_record("workers");
        controller.settle();

        let version = format!("{}1", text(&old["spec"]["version"]).trim_end_matches('0'));
        if is_template_first {
            s.edit_template("workers", max_pods(20));
            set_version(&s, &version);
        } else {
            set_version(&s, &version);
            wait::until("a copy of the old template", || s.api.list(&s.config(""), "").len() == 2);
            s.edit_template("workers", max_pods(20));
        }
        let new =
            bootstrapped_machines(&s, 2).into_iter().find(|machine| machine["spec"]["version"] == version).unwrap();
        assert_eq!(max_pods_in(&userdata_of(&s, &new)), 20);
        let copy = s.api.get(&s.config(text(&new["spec"]["bootstrap"]["configRef"]["name"])));
        assert_eq!(copy["spec"]["kubelet"]["config"]["maxPods"], 20);
        controller.outwait_settling();
        assert_eq!((machine_sets(&s), rollout_after(&s), s.events("ReplacingNodes").len()), (2, Value::Null, 0));
    }
}
