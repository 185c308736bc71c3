//! Mirror mode, against moto.

use nodeadm_api::keys;
use nodeadm_e2e::api::{Id, items, merged, text};
use nodeadm_e2e::aws::ACCOUNT;
use nodeadm_e2e::controller::Controller;
use nodeadm_e2e::scenario::{CLUSTER, Scenario, condition};
use nodeadm_e2e::wait;
use serde_json::{Value, json};

use crate::changes::{max_pods, max_pods_in};
use crate::contract::file_from;
use crate::{NOTHING, Sites, Test, tests};

pub fn tests() -> Vec<Test> {
    tests![NOTHING;
        it_follows_a_template_with_no_machine_and_a_b_a_ends_at_a,
        it_follows_swaps_and_rotations_and_keeps_the_last_good_value,
        pools_and_lone_machines_report_their_own_mirror,
        an_outage_shows_and_holds_no_machine_back,
        a_lost_reply_adds_no_second_version,
        it_goes_with_its_group_and_comes_back_with_it,
        it_is_deleted_after_the_control_plane_has_gone,
        what_changes_in_aws_is_put_right,
        a_failing_clean_up_is_given_up_and_reported,
        an_orphan_of_a_namespace_that_is_being_deleted_is_reported_in_default,
        no_call_is_made_while_paused_or_moving,
        another_tenants_secret_is_never_touched,
        a_flapping_input_cannot_use_up_the_versions,
    ]
}

pub fn mirrored(spec: Value) -> Value {
    merged(spec, &json!({"secretsManager": {"mode": "Mirror"}}))
}

/// Puts the Secret's token in the userdata, and so in the mirror.
pub fn mirroring_token(secret: &str) -> Value {
    mirrored(merged(file_from(secret, "token"), &json!({"ignoreChecks": ["secret-in-userdata"]})))
}

/// A MachineDeployment `workers` whose mirror has been made, and the mirror's name.
fn synced<'a>(sites: &'a Sites, flags: &[&str]) -> (Scenario<'a>, Controller, String) {
    let (s, controller) = Scenario::running(sites.plain(), flags);
    s.add_template("t", mirrored(max_pods(10)));
    s.add_deployment("workers", "t", 0);
    await_state(&s, "t", "Synced");
    let name = s.mirror_name("machinedeployment", "workers");
    (s, controller, name)
}

fn await_state(s: &Scenario, template: &str, state: &str) {
    wait::until_eq(|| s.node_group(template)["mirror"]["state"].take(), state);
}

fn await_max_pods(s: &Scenario, name: &str, count: u32) {
    wait::until_eq(|| s.site.aws.value(name).map(|value| max_pods_in(&value)), Some(json!(count)));
}

fn await_deletion(s: &Scenario, name: &str) {
    wait::until("a deletion with a recovery window", || !s.site.aws.describe(name)["DeletedDate"].is_null());
    wait::until("the ledger to go", || s.secrets("mirror").is_empty());
}

fn it_follows_a_template_with_no_machine_and_a_b_a_ends_at_a(sites: &Sites) {
    let (s, controller, name) = synced(sites, &[]);
    assert_eq!(s.node_group("t")["mirror"]["name"], name);
    for count in [20, 10, 20, 10] {
        s.edit_template("t", max_pods(count));
        await_max_pods(&s, &name, count);
    }
    s.clone_machine("workers", "m");
    assert_eq!(s.site.aws.value(&name), Some(s.userdata("m")));
    assert_eq!(condition(&s.status("m"), "Mirrored"), Value::Null);

    s.api.patch(&s.template("t"), json!({"spec": {"template": {"metadata": {"labels": {"a": "b"}}}}}));
    s.put_kubeconfig(CLUSTER, 1, "rotated");
    await_state(&s, "t", "Synced");
    controller.settle();
    let writes = s.writes();
    drop(controller);
    s.start_controller(&[]).settle();
    assert_eq!(s.writes(), writes);
    assert_eq!(
        s.site.aws.writes(&s.namespace),
        ["CreateSecret", "PutSecretValue", "PutSecretValue", "PutSecretValue", "PutSecretValue"]
    );
}

fn it_follows_swaps_and_rotations_and_keeps_the_last_good_value(sites: &Sites) {
    let (s, controller, name) = synced(sites, &[]);
    s.put_secret("registry", "token", "first");
    s.add_template("other", merged(mirroring_token("registry"), &max_pods(20)));
    let swap = json!({"spec": {"template": {"spec": {"bootstrap": {"configRef": {"name": "other"}}}}}});
    s.api.patch(&s.core("MachineDeployment", "workers"), swap);
    await_max_pods(&s, &name, 20);

    s.put_secret("registry", "token", "second");
    s.clone_machine("workers", "m");
    wait::until("the rotation", || {
        s.userdata("m").contains("second") && s.site.aws.value(&name) == Some(s.userdata("m"))
    });
    s.api.delete(&s.secret("registry"));
    wait::until_eq(|| s.node_group("other")["valid"].take(), false);
    s.api.delete(&s.template("other"));
    controller.settle();
    assert_eq!(s.site.aws.writes(&s.namespace), ["CreateSecret", "PutSecretValue", "PutSecretValue"]);
}

fn pools_and_lone_machines_report_their_own_mirror(sites: &Sites) {
    let s = Scenario::with_cluster(sites.plain());
    s.api.patch(&s.control_plane(CLUSTER), json!({"spec": {"additionalTags": {"team": "data"}}}));
    let _controller = s.start_controller(&["--mirror-by-default"]);
    s.add_pool("p", "AWSMachinePool", json!({"secretsManager": {"kmsKeyID": "alias/first"}}));
    s.add_machine("m", max_pods(10));
    s.add_machine("off", json!({"secretsManager": {"mode": "Disabled"}}));
    for (kind, config) in [("machinepool", "p"), ("machine", "m")] {
        s.await_condition(config, "Mirrored", "True");
        assert_eq!(s.status(config)["secretsManagerName"], s.mirror_name(kind, config));
        assert_eq!(s.site.aws.value(&s.mirror_name(kind, config)), Some(s.userdata(config)));
    }
    let name = s.mirror_name("machinepool", "p");
    assert_eq!(s.site.aws.describe(&name)["KmsKeyId"], "alias/first");
    assert!(items(&s.site.aws.describe(&name)["Tags"]).contains(&json!({"Key": "team", "Value": "data"})));
    s.edit_config("p", merged(max_pods(20), &json!({"secretsManager": {"kmsKeyID": "alias/second"}})));
    await_max_pods(&s, &name, 20);
    assert_eq!(s.site.aws.describe(&name)["KmsKeyId"], "alias/second");

    s.edit_config("p", json!({"secretsManager": {"mode": "Disabled"}}));
    s.api.delete(&s.core("Machine", "m"));
    await_deletion(&s, &name);
    s.published("p");
    assert_eq!(condition(&s.status("p"), "Mirrored"), Value::Null);
    assert!(s.site.aws.calls(&s.mirror_name("machine", "off")).is_empty());
}

fn an_outage_shows_and_holds_no_machine_back(sites: &Sites) {
    let (s, controller, name) = synced(sites, &[]);
    s.site.aws.fault(&s.namespace, Some("outage"));
    s.edit_template("t", max_pods(20));
    s.clone_machine("workers", "m");
    s.add_pool("p", "AWSMachinePool", mirrored(json!({})));
    await_state(&s, "t", "Failed");
    s.await_complaint("p", "Mirrored", "ServiceUnavailable");
    assert_eq!(max_pods_in(&s.userdata("m")), 20);
    s.published("p");
    wait::until("the lag to show", || controller.metric("nodeadm_mirror_lag_seconds") > 0.0);

    s.site.aws.fault(&s.namespace, None);
    await_max_pods(&s, &name, 20);
    await_state(&s, "t", "Synced");
    s.await_condition("p", "Mirrored", "True");
    controller.await_metric("nodeadm_mirror_lag_seconds", 0.0);
}

fn a_lost_reply_adds_no_second_version(sites: &Sites) {
    let (s, _controller, name) = synced(sites, &[]);
    s.site.aws.fault(&s.namespace, Some("lose-reply"));
    s.edit_template("t", max_pods(20));
    await_max_pods(&s, &name, 20);
    await_state(&s, "t", "Synced");
    assert_eq!(s.site.aws.writes(&name), ["CreateSecret", "PutSecretValue"]);
}

fn it_goes_with_its_group_and_comes_back_with_it(sites: &Sites) {
    let (s, _controller, name) = synced(sites, &[]);
    s.api.delete(&s.core("MachineDeployment", "workers"));
    await_deletion(&s, &name);
    s.add_deployment("workers", "t", 0);
    await_max_pods(&s, &name, 10);
    assert_eq!(s.site.aws.writes(&name), ["CreateSecret", "DeleteSecret", "RestoreSecret"]);
}

fn it_is_deleted_after_the_control_plane_has_gone(sites: &Sites) {
    let (s, controller, name) = synced(sites, &[]);
    drop(controller);
    for id in [s.control_plane(CLUSTER), s.cluster(), s.template("t"), s.core("MachineDeployment", "workers")] {
        s.api.delete(&id);
    }
    let _controller = s.start_controller(&[]);
    await_deletion(&s, &name);
}

fn what_changes_in_aws_is_put_right(sites: &Sites) {
    let (s, _controller, name) = synced(sites, &["--sync-period=1s"]);
    let value = s.site.aws.value(&name);
    s.site.aws.call_in(ACCOUNT, "PutSecretValue", json!({"SecretId": name, "SecretString": "by hand"}));
    wait::until_eq(|| s.site.aws.value(&name), value.clone());
    // An edit of the ledger must not reach AWS either.
    s.put_secret(text(&s.secrets("mirror")[0]["metadata"]["name"]), "value", "forged");
    s.site.aws.call_in(ACCOUNT, "DeleteSecret", json!({"SecretId": name, "ForceDeleteWithoutRecovery": true}));
    assert_eq!(Some(wait::until_some("the secret to be back", || s.site.aws.value(&name))), value);
}

fn a_failing_clean_up_is_given_up_and_reported(sites: &Sites) {
    let (s, controller, name) = synced(sites, &["--secrets-manager-cleanup-timeout=3s"]);
    s.site.aws.fault(&s.namespace, Some("deny"));
    s.api.delete(&s.core("MachineDeployment", "workers"));
    wait::until("the finalizer to be released", || s.secrets("mirror").is_empty());
    assert!(s.await_events("SecretOrphaned", 1)[0].contains(&name));
    controller.await_metric("nodeadm_orphaned_secrets_total", 1.0);
}

fn an_orphan_of_a_namespace_that_is_being_deleted_is_reported_in_default(sites: &Sites) {
    let (s, _controller, name) = synced(sites, &["--secrets-manager-cleanup-timeout=3s"]);
    s.site.aws.fault(&s.namespace, Some("deny"));
    s.api.delete(&Id::new("v1", "Namespace", "", &s.namespace));
    s.api.delete(&s.core("MachineDeployment", "workers"));
    Scenario::in_namespace(s.site, "default").await_event("SecretOrphaned", &[&name]);
}

fn no_call_is_made_while_paused_or_moving(sites: &Sites) {
    let (s, controller, name) = synced(sites, &[]);
    s.pause(true);
    controller.settle();
    let calls = s.site.aws.calls(&name);
    s.edit_template("t", max_pods(20));
    let ledger = Id::of(&s.secrets("mirror")[0]);
    s.api.patch(&ledger, json!({"metadata": {"annotations": {keys::DELETE_FOR_MOVE: ""}}}));
    s.api.delete(&ledger);
    wait::until("the finalizer to be released", || s.secrets("mirror").is_empty());
    controller.settle();
    assert_eq!(s.site.aws.calls(&name), calls);
    s.pause(false);
    await_max_pods(&s, &name, 20);
}

fn another_tenants_secret_is_never_touched(sites: &Sites) {
    let (victim, _victims_controller, name) = synced(sites, &[]);
    let (s, controller) = Scenario::running(sites.plain(), &[]);
    // A copy of the victim's ledger, and one whose prefix spells out the victim's name.
    let original = victim.secrets("mirror").remove(0);
    for (ledger, prefix) in [(text(&original["metadata"]["name"]), "cluster-api-nodeadm"), ("forged", name.as_str())] {
        let mut metadata = json!({});
        ["labels", "annotations", "finalizers"]
            .iter()
            .for_each(|part| metadata[part] = original["metadata"][part].clone());
        metadata["annotations"][keys::AWS_PREFIX] = prefix.into();
        s.api.create(&s.secret(ledger).with(json!({"metadata": metadata, "data": original["data"]})));
        s.api.delete(&s.secret(ledger));
    }
    wait::until("the forgeries to go", || s.secrets("mirror").is_empty());
    assert_eq!(s.site.aws.writes(&victim.namespace), ["CreateSecret"]);

    let taken = s.mirror_name("machinepool", "p");
    s.site.aws.call_in(ACCOUNT, "CreateSecret", json!({"Name": taken, "SecretString": "theirs"}));
    s.add_pool("p", "AWSMachinePool", mirrored(json!({})));
    s.await_complaint("p", "Mirrored", "not tagged as this cluster's");
    s.api.delete(&s.core("MachinePool", "p"));
    wait::until("the ledger to go", || s.secrets("mirror").is_empty());
    controller.settle();
    assert_eq!(s.site.aws.value(&taken).as_deref(), Some("theirs"));
}

/// Gives every mirror its whole allowance of versions back, as time would.
pub fn renew_version_allowance(s: &Scenario) {
    let patch = json!({"metadata": {"annotations": {format!("{}aws-versions-until", keys::PREFIX): null}}});
    for ledger in s.secrets("mirror") {
        let answer = s.api.request("PATCH", &Id::of(&ledger).path(), Some(&patch));
        assert!(matches!(answer, Ok(_) | Err((404, _))), "{answer:?}");
    }
}

fn a_flapping_input_cannot_use_up_the_versions(sites: &Sites) {
    let (s, controller) = Scenario::running(sites.plain(), &[]);
    let name = s.mirror_name("machinepool", "p");
    s.add_pool("p", "AWSMachinePool", mirrored(max_pods(10)));
    let is_refused = || text(&condition(&s.status("p"), "Mirrored")["message"]).contains("changes too often");
    for count in [10, 20].into_iter().cycle().take(56) {
        s.edit_config("p", max_pods(count));
        wait::until("the mirror to follow or refuse", || {
            s.site.aws.value(&name).is_some_and(|value| max_pods_in(&value) == count) || is_refused()
        });
    }
    s.edit_config("p", max_pods(30));
    assert_eq!(max_pods_in(&s.userdata("p")), 30);
    assert_eq!(s.await_complaint("p", "Mirrored", "changes too often")["reason"], "MirrorFailed");
    drop(controller);
    let controller = s.start_controller(&[]);
    controller.settle();
    let updates = s.site.aws.writes(&name).iter().filter(|write| *write == "PutSecretValue").count();
    assert!((45..=50).contains(&updates), "{updates} updates");

    renew_version_allowance(&s);
    await_max_pods(&s, &name, 30);
    s.await_condition("p", "Mirrored", "True");
}
