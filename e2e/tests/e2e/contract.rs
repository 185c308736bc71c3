//! Cluster API's bootstrap contract, and bad input.

use nodeadm_api::{Group, crd, keys};
use nodeadm_e2e::api::{Id, merged, text};
use nodeadm_e2e::controller::Controller;
use nodeadm_e2e::scenario::{CLUSTER, Scenario, condition, secret_value};
use nodeadm_e2e::site::Site;
use nodeadm_e2e::wait;
use serde_json::{Value, json};

use crate::{NOTHING, Sites, Test, tests};

pub fn tests() -> Vec<Test> {
    tests![NOTHING;
        both_groups_get_a_secret_and_a_status_for_both_contracts,
        a_new_machine_costs_two_writes_and_a_restart_none,
        a_config_waits_for_its_owner,
        nothing_is_published_while_paused,
        a_deleted_secret_is_restored,
        a_secret_that_is_not_ours_is_never_overwritten,
        a_missing_secret_or_key_is_named_and_awaited,
        a_quota_that_refuses_any_of_our_secrets_is_named,
        a_cluster_outside_the_watch_filter_is_named,
        v1beta1_is_read_and_a_malformed_object_stops_no_other,
    ]
}

/// A spec with a file from a Secret, which consents to having it in plain userdata.
pub fn file_from(secret: &str, key: &str) -> Value {
    let file = json!({"path": "/etc/token", "contentFrom": {"secret": {"name": secret, "key": key}}});
    json!({"files": [file], "ignoreChecks": ["secret-in-userdata"]})
}

fn both_groups_get_a_secret_and_a_status_for_both_contracts(sites: &Sites) {
    let (mut s, _controller) = Scenario::running(sites.plain(), &[]);
    for (group, name, secret_name) in [(Group::Own, "a", "a-nodeadm"), (Group::Shared, "b", "b")] {
        s.group = group;
        // Cluster API clones `template: {}` into a config with no spec.
        let config = s.adopt(&s.add_owner("Machine", name, "AWSMachine"), json!({})).unwrap();
        let (secret, status) = (s.published(name), s.status(name));
        assert_eq!(secret["metadata"]["name"], secret_name);
        assert_eq!(secret["type"], "cluster.x-k8s.io/secret");
        assert_eq!(secret["metadata"]["labels"][keys::CLUSTER_NAME], CLUSTER);
        assert_eq!(secret["metadata"]["ownerReferences"], nodeadm_e2e::scenario::owner_reference(&config));
        assert_eq!(status["ready"], true);
        assert_eq!(status["initialization"]["dataSecretCreated"], true);
        assert_eq!(status["observedGeneration"], 1);
        assert_eq!(status["userdataBytes"], secret_value(&secret, "value").len());
        let conditions = ["DataSecretAvailable", "UpToDate", "Paused", "Mirrored"]
            .map(|kind| condition(&status, kind)["status"].take());
        assert_eq!(json!(conditions), json!(["True", "True", "False", null]));
    }
    assert_eq!(s.site.aws.calls(&s.namespace), [Value::Null; 0]);
}

fn a_new_machine_costs_two_writes_and_a_restart_none(sites: &Sites) {
    let s = Scenario::with_cluster(sites.plain());
    s.put_secret("registry", "token", "one");
    s.put_secret("unrelated", "token", "two");
    let controller = s.start_controller(&[]);
    s.add_template("workers", file_from("registry", "token"));
    s.add_deployment("workers", "workers", 0);
    s.node_group("workers");
    controller.settle();
    let before = s.writes().len();

    (0..5).for_each(|number| s.clone_machine("workers", &format!("m{number}")));
    (0..5).for_each(|number| drop(s.published(&format!("m{number}"))));
    controller.settle();
    assert_eq!(s.writes().len() - before, 10, "{:#?}", s.writes());
    let mut reads = s.site.server.requests(&s.namespace);
    reads.retain(|request| request.starts_with("get "));
    reads.sort();
    assert_eq!(reads, ["get secrets one-kubeconfig", "get secrets one-nodeadm-cluster", "get secrets registry"]);

    let reconciles = || controller.metric(r#"nodeadm_reconciles_total{task="config""#);
    let reconciles_before = reconciles();
    s.put_kubeconfig(CLUSTER, 1, "rotated");
    s.api.patch_status(&s.core("Machine", "m0"), json!({"phase": "Provisioning"}));
    controller.settle();
    assert_eq!(reconciles(), reconciles_before, "token rotation and status churn woke a config");

    drop(controller);
    let controller = s.start_controller(&["--sync-period=2s"]);
    wait::until("a resync", || controller.metric(r#"nodeadm_reconciles_total{task="config""#) >= 20.0);
    assert_eq!(s.writes().len() - before, 10, "{:#?}", s.writes());
}

fn a_config_waits_for_its_owner(sites: &Sites) {
    let (s, _controller) = Scenario::running(sites.plain(), &[]);
    s.api.create(&s.config("early").with(json!({})));
    assert_eq!(s.await_condition("early", "Ready", "False")["reason"], "WaitingForOwner");
    assert!(s.secrets("bootstrap").is_empty());
    let owner = nodeadm_e2e::scenario::owner_reference(&s.add_owner("MachinePool", "early", "AWSMachinePool"));
    s.api.patch(&s.config("early"), json!({"metadata": {"ownerReferences": owner}}));
    s.published("early");
}

fn nothing_is_published_while_paused(sites: &Sites) {
    let s = Scenario::new(sites.plain());
    s.add_cluster(&json!({"spec": {"paused": true}}), &json!({}));
    s.add_pool("pool", "AWSMachinePool", json!({"secretsManager": {"mode": "Mirror"}}));
    let annotated = json!({"metadata": {"annotations": {keys::PAUSED: ""}}});
    s.adopt(&s.add_owner("Machine", "machine", "AWSMachine"), annotated).unwrap();
    let controller = s.start_controller(&[]);
    s.await_condition("pool", "Paused", "True");
    controller.settle();
    assert!(s.secrets("bootstrap").is_empty() && s.site.aws.calls(&s.namespace).is_empty());

    s.pause(false);
    s.published("pool");
    s.await_condition("machine", "Paused", "True");
    assert_eq!(s.secrets("bootstrap").len(), 1);
    s.api.patch(&s.config("machine"), json!({"metadata": {"annotations": null}}));
    s.published("machine");
}

fn a_deleted_secret_is_restored(sites: &Sites) {
    let (s, _controller) = Scenario::running(sites.plain(), &[]);
    s.add_machine("m", json!({"preNodeadmCommands": ["true"]}));
    let first = s.published("m");
    s.api.delete(&Id::of(&first));
    let second = s.published("m");
    assert_ne!(second["metadata"]["uid"], first["metadata"]["uid"]);
    assert_eq!(second["data"], first["data"]);
}

fn a_secret_that_is_not_ours_is_never_overwritten(sites: &Sites) {
    let (mut s, _controller) = Scenario::running(sites.plain(), &[]);
    s.group = Group::Shared;
    s.put_secret("m", "value", "someone else's");
    let theirs = s.api.get(&s.secret("m"));
    s.add_machine("m", json!({}));
    let ready = s.await_complaint("m", "Ready", "Secret m exists");
    assert_eq!((&ready["reason"], &ready["severity"]), (&json!("SecretNotOwned"), &json!("Error")));
    assert_eq!(s.api.get(&s.secret("m")), theirs);
    s.api.delete(&s.secret("m"));
    s.published("m");
}

fn a_missing_secret_or_key_is_named_and_awaited(sites: &Sites) {
    let (s, _controller) = Scenario::running(sites.plain(), &[]);
    let neighbour = Scenario::new(sites.plain());
    neighbour.put_secret("registry", "token", "the neighbour's");
    s.add_machine("m", file_from("registry", "token"));
    s.add_machine("sly", file_from(&format!("../../{}/secrets/registry", neighbour.namespace), "token"));
    s.await_complaint("sly", "Ready", "does not exist");
    s.await_complaint("m", "Ready", r#"spec.files[0].contentFrom: Secret "registry" does not exist"#);
    s.put_secret("registry", "other", "x");
    s.await_complaint("m", "Ready", r#"has no key "token""#);
    s.put_secret("registry", "token", "x");
    s.published("m");
    s.await_events("ReferenceNotFound", 2);
}

fn v1beta1_is_read_and_a_malformed_object_stops_no_other(_: &Sites) {
    let site = Site::new("v1beta1");
    let mut schemaless = crd::definitions(Group::Own)[0].clone();
    schemaless["spec"]["versions"][0]["schema"]["openAPIV3Schema"] =
        json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    site.server.api.patch(&Id::of(&schemaless), json!({"spec": schemaless["spec"]}));
    let s = Scenario::with_cluster(&site);
    let owner = s.add_owner("Machine", "malformed", "AWSMachine");
    wait::until_ok("the new schema", || s.adopt(&owner, json!({"spec": {"files": [{"path": 7}]}})));
    s.add_machine("machine", json!({}));
    s.add_pool("pool", "AWSMachinePool", json!({}));

    let _controller = Controller::start(&site, &[]);
    assert_eq!(s.userdata("machine"), s.userdata("pool"));
    s.await_complaint("malformed", "Ready", "spec.files[0].path cannot be read");
    let published = s.published("pool");
    s.edit_config("pool", json!({"kubelet": "fast"}));
    assert!(text(&s.await_condition("pool", "UpToDate", "False")["message"]).contains("spec.kubelet"));
    assert_eq!(s.published("pool"), published);
}

fn a_quota_that_refuses_any_of_our_secrets_is_named(sites: &Sites) {
    let (s, _controller) = Scenario::running(sites.plain(), &[]);
    // No quota controller runs here, so the test keeps the status, which is all that admission reads.
    let quota = Id::new("v1", "ResourceQuota", &s.namespace, "few");
    let allow = |count: &str| s.api.patch_status(&quota, json!({"hard": {"secrets": count}}));
    let full = json!({"hard": {"secrets": "1"}, "used": {"secrets": "1"}});
    s.api.create(&quota.with(json!({"spec": {"hard": {"secrets": "1"}}, "status": full})));
    let dry_run = format!("{}?dryRun=All", s.secret("").collection());
    wait::until("the quota to hold", || {
        s.api.request("POST", &dry_run, Some(&s.secret("probe").with(json!({})))).is_err()
    });

    s.add_machine("m", json!({"secretsManager": {"mode": "Fetch"}}));
    for (refused, next_limit) in [("one-nodeadm-cluster", "2"), ("one-nodeadm-payload-", "3"), ("m-nodeadm", "4")] {
        let ready = s.await_complaint("m", "Ready", refused);
        assert!(ready["reason"] == "SecretRejected" && text(&ready["message"]).contains("exceeded quota"), "{ready}");
        allow(next_limit);
    }
    s.published("m");
}

fn a_cluster_outside_the_watch_filter_is_named(sites: &Sites) {
    let (s, _controller) = Scenario::running(sites.plain(), &["--watch-filter=blue"]);
    let labelled = json!({"metadata": {"labels": {keys::WATCH_FILTER: "blue"}}});
    for (name, mode) in [("fetched", "Fetch"), ("mirrored", "Mirror")] {
        let fields = merged(labelled.clone(), &json!({"spec": {"secretsManager": {"mode": mode}}}));
        s.adopt(&s.add_owner("MachinePool", name, "AWSMachinePool"), fields).unwrap();
    }
    s.await_complaint("fetched", "Ready", keys::WATCH_FILTER);
    s.await_complaint("mirrored", "Mirrored", keys::WATCH_FILTER);
    s.published("mirrored");
    s.api.patch(&s.cluster(), labelled);
    s.published("fetched");
    s.await_condition("mirrored", "Mirrored", "True");
}
