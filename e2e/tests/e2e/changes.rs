//! What a change does to userdata that is already published.

use nodeadm_api::keys;
use nodeadm_e2e::api::Id;
use nodeadm_e2e::scenario::Scenario;
use nodeadm_e2e::wait;
use nodeadm_node::encoding::{digest_fields, to_base64};
use serde_json::{Value, json};

use crate::contract::file_from;
use crate::facts::node_config;
use crate::{NOTHING, Sites, Test, tests};

pub fn tests() -> Vec<Test> {
    tests![NOTHING;
        a_machine_takes_changes_until_it_launches,
        a_machine_has_launched_once_its_instance_is_pending,
        a_pool_that_would_not_use_its_userdata_says_so,
        a_pool_is_rewritten_in_place_and_capa_is_nudged,
        a_managed_node_group_takes_edits_and_holds_rotations,
        input_that_turns_bad_keeps_the_last_good_secret,
        bytes_from_another_release_are_kept_until_an_input_changes,
        a_secret_restored_from_backup_is_adopted,
        the_digests_of_named_inputs_differ_between_clusters,
    ]
}

pub fn max_pods(count: u32) -> Value {
    json!({"kubelet": {"config": {"maxPods": count}}})
}

pub fn max_pods_in(userdata: &str) -> Value {
    node_config(userdata)["kubelet"]["config"]["maxPods"].take()
}

fn a_machine_takes_changes_until_it_launches(sites: &Sites) {
    let (s, _controller) = Scenario::running(sites.plain(), &[]);
    s.add_machine("m", max_pods(10));
    s.published("m");
    s.edit_config("m", max_pods(20));
    assert_eq!(max_pods_in(&s.userdata("m")), 20);
    s.launch("m");
    s.edit_config("m", max_pods(30));
    assert_eq!(s.await_condition("m", "UpToDate", "False")["reason"], "MachineLaunched");
    assert_eq!(max_pods_in(&s.userdata("m")), 20);
    s.edit_config("m", max_pods(20));
    s.await_condition("m", "UpToDate", "True");
}

fn a_machine_has_launched_once_its_instance_is_pending(sites: &Sites) {
    let (s, _controller) = Scenario::running(sites.plain(), &[]);
    let aws_machine = s.infrastructure("AWSMachine", "m");
    s.api.create(&aws_machine.with(json!({"spec": {"instanceType": "m5.large"}})));
    s.add_machine("m", max_pods(10));
    s.published("m");
    let set_reason = |reason| {
        let condition = json!({"type": "InstanceReady", "status": "False", "reason": reason, "lastTransitionTime": "2026-01-01T00:00:00Z"});
        s.api.patch_status(&aws_machine, json!({"conditions": [condition]}));
    };
    set_reason("InstanceProvisionStarted");
    s.edit_config("m", max_pods(20));
    s.await_reason("m", "UpToDate", "MachineLaunched");
    set_reason("InstanceProvisionFailed");
    s.await_condition("m", "UpToDate", "True");

    s.api.patch(&aws_machine, json!({"spec": {"instanceID": "i-0123456789abcdef0"}}));
    s.edit_config("m", max_pods(30));
    s.await_reason("m", "UpToDate", "MachineLaunched");
    assert_eq!(max_pods_in(&s.userdata("m")), 20);
}

fn a_pool_that_would_not_use_its_userdata_says_so(sites: &Sites) {
    let (s, _controller) = Scenario::running(sites.plain(), &[]);
    let lookup = json!({"ami": {"eksLookupType": "AmazonLinux2023"}});
    let never_refreshed =
        json!({"minSize": 1, "maxSize": 1, "awsLaunchTemplate": lookup, "refreshPreferences": {"disable": true}});
    let no_launch_template = json!({"amiType": "AL2023_x86_64_STANDARD"});
    let pools = [
        ("bare", "AWSManagedMachinePool", no_launch_template, "amiType CUSTOM and an awsLaunchTemplate"),
        ("typed", "AWSManagedMachinePool", json!({"awsLaunchTemplate": lookup}), "amiType CUSTOM"),
        ("still", "AWSMachinePool", never_refreshed, "refreshPreferences.disable"),
    ];
    for (name, kind, spec, warning) in pools {
        s.add_pool(name, kind, json!({"updatePolicy": "Replace"}));
        s.published(name);
        s.api.create(&s.infrastructure(kind, name).with(json!({"spec": spec})));
        wait::until(warning, || s.status(name)["warnings"].to_string().contains(warning));
    }
    wait::until_eq(|| s.events("SpecWarning").len(), 3);
}

fn a_pool_is_rewritten_in_place_and_capa_is_nudged(sites: &Sites) {
    let (s, _controller) = Scenario::running(sites.plain(), &[]);
    let nudge = || s.api.get(&s.core("MachinePool", "p"))["metadata"]["annotations"][keys::USERDATA_VERSION].take();
    s.put_secret("registry", "token", "first");
    s.add_pool("p", "AWSMachinePool", file_from("registry", "token"));
    let first = s.published("p");
    assert_eq!(nudge(), Value::Null);

    s.put_secret("registry", "token", "second");
    let nudged = wait::until_some("the nudge", || Some(nudge()).filter(Value::is_string));
    let second = s.published("p");
    assert_eq!(second["metadata"]["uid"], first["metadata"]["uid"]);
    assert_ne!(second["data"], first["data"]);
    s.edit_config("p", max_pods(20));
    wait::until("another nudge", || nudge().is_string() && nudge() != nudged);
}

fn a_managed_node_group_takes_edits_and_holds_rotations(sites: &Sites) {
    let (s, _controller) = Scenario::running(sites.plain(), &[]);
    s.put_secret("registry", "token", "first");
    s.add_pool("p", "AWSManagedMachinePool", file_from("registry", "token"));
    let first = s.userdata("p");
    s.put_secret("registry", "token", "second");
    assert_eq!(s.await_condition("p", "UpToDate", "False")["reason"], "ChangeHeld");
    // Not an edit of anything that reaches the node.
    s.edit_config("p", json!({"secretsManager": {"mode": "Disabled"}}));
    assert_eq!(s.userdata("p"), first);
    // Nor is another spelling of the default mode.
    let mut files = file_from("registry", "token")["files"].take();
    files[0]["permissions"] = "644".into();
    s.edit_config("p", json!({"files": files}));
    assert_eq!(s.await_condition("p", "UpToDate", "False")["reason"], "ChangeHeld");
    assert_eq!(s.userdata("p"), first);

    s.edit_config("p", max_pods(20));
    s.await_condition("p", "UpToDate", "True");
    s.add_pool("fresh", "AWSManagedMachinePool", s.api.get(&s.config("p"))["spec"].take());
    assert_eq!(s.userdata("p"), s.userdata("fresh"));
}

fn input_that_turns_bad_keeps_the_last_good_secret(sites: &Sites) {
    let (s, _controller) = Scenario::running(sites.plain(), &[]);
    s.put_secret("registry", "token", "first");
    s.add_pool("p", "AWSMachinePool", file_from("registry", "token"));
    let good = s.published("p");
    s.api.delete(&s.secret("registry"));
    s.await_complaint("p", "UpToDate", "registry");
    s.edit_config("p", json!({"files": [{"path": "relative"}]}));
    s.await_complaint("p", "UpToDate", "spec.files[0].path");
    s.edit_config("p", json!({"files": null}));
    let changed = s.published("p");
    assert_ne!(changed["data"], good["data"]);
    s.api.delete(&s.control_plane("one"));
    s.await_complaint("p", "UpToDate", "AWSManagedControlPlane one does not exist");
    assert_eq!(s.published("p"), changed);
    assert_eq!(s.writes().iter().filter(|write| *write == "patch secrets p-nodeadm").count(), 1);
}

fn bytes_from_another_release_are_kept_until_an_input_changes(sites: &Sites) {
    let (s, controller) = Scenario::running(sites.plain(), &[]);
    s.add_pool("p", "AWSManagedMachinePool", json!({"preBootstrapCommands": ["true"]}));
    let secret = Id::of(&s.published("p"));
    drop(controller);
    let annotations = json!({keys::USERDATA_DIGEST: digest_fields(["older"]), keys::USERDATA_BYTES: "5"});
    let older = json!({"metadata": {"annotations": annotations}, "data": {"value": to_base64(b"older")}});
    s.api.patch(&secret, older);
    // As after `clusterctl move`.
    s.api.request("PATCH", &format!("{}/status", s.config("p").path()), Some(&json!({"status": null}))).unwrap();

    let _controller = s.start_controller(&["--mirror-by-default"]);
    assert_eq!(s.userdata("p"), "older");
    wait::until_eq(|| s.site.aws.value(&s.mirror_name("machinepool", "p")), Some("older".to_owned()));
    s.edit_config("p", json!({"preBootstrapCommands": null, "preNodeadmCommands": ["true"]}));
    assert_eq!(s.userdata("p"), "older");
    s.edit_config("p", max_pods(20));
    assert_eq!(max_pods_in(&s.userdata("p")), 20);
}

fn the_digests_of_named_inputs_differ_between_clusters(sites: &Sites) {
    let [one, other] = [(); 2].map(|()| {
        let (s, _controller) = Scenario::running(sites.plain(), &[]);
        s.put_secret("registry", "token", "hunter2");
        s.add_machine("m", file_from("registry", "token"));
        let annotation = s.published("m")["metadata"]["annotations"][keys::INPUT_DIGESTS].take();
        serde_json::from_str::<Value>(annotation.as_str().unwrap()).unwrap()
    });
    assert!(one["Secret registry"].is_string());
    assert!(one.as_object().unwrap().iter().all(|(name, digest)| other[name] != *digest), "{one} {other}");
}

fn a_secret_restored_from_backup_is_adopted(sites: &Sites) {
    let (s, _controller) = Scenario::running(sites.plain(), &[]);
    s.add_machine("m", json!({}));
    let before = s.published("m");
    s.api.patch(&Id::of(&before), json!({"metadata": {"ownerReferences": null}}));
    wait::until_eq(
        || s.published("m")["metadata"]["ownerReferences"].take(),
        before["metadata"]["ownerReferences"].clone(),
    );
    assert_eq!(s.published("m")["data"], before["data"]);
}
