//! Fetch mode's payloads in Secrets Manager.

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use nodeadm_api::keys;
use nodeadm_e2e::api::{Id, merged, text};
use nodeadm_e2e::aws::ACCOUNT;
use nodeadm_e2e::scenario::{Scenario, condition};
use nodeadm_e2e::wait;
use nodeadm_node::encoding::{from_base64, gunzip, sha256};
use serde_json::{Value, json};

use crate::contract::file_from;
use crate::policies::{policy, rollout_after};
use crate::{NOTHING, Sites, Test, tests};

pub fn tests() -> Vec<Test> {
    tests![NOTHING;
        a_thousand_machines_share_one_salted_payload,
        waiting_machines_do_not_race_to_write_their_ledger,
        no_stub_is_published_before_its_payload,
        a_payload_that_aws_refuses_starts_no_rollout_and_can_be_corrected,
        a_payload_over_the_limit_is_refused,
        a_lost_payload_or_ledger_is_put_back,
        old_payloads_outlive_their_users_and_are_then_swept,
        a_swept_payload_that_is_needed_again_is_restored,
        a_payload_that_cannot_be_made_again_is_reported_lost,
        a_payload_under_an_earlier_prefix_is_still_checked,
    ]
}

pub fn fetching_token() -> Value {
    merged(file_from("registry", "token"), &json!({"secretsManager": {"mode": "Fetch"}, "ignoreChecks": null}))
}

/// Turns [`fetching_token`] into a spec with no payload.
fn inline() -> Value {
    json!({"secretsManager": null, "ignoreChecks": ["secret-in-userdata"]})
}

pub fn payload(s: &Scenario, name: &str) -> Option<Vec<u8>> {
    let answer = s.site.aws.call_in(ACCOUNT, "GetSecretValue", json!({"SecretId": name}));
    gunzip(&from_base64(answer["SecretBinary"].as_str()?.as_bytes())?, 1 << 22).ok()
}

pub fn payload_name(s: &Scenario, config: &str) -> String {
    s.published(config);
    text(&s.status(config)["secretsManagerName"]).to_owned()
}

/// Makes it look as if nothing had wanted the ledgers of this role for so long.
pub fn age_ledgers(s: &Scenario, role: &str, hours: i64) {
    let since = Timestamp::now() - SignedDuration::from_hours(hours);
    for ledger in s.secrets(role) {
        s.api.patch(&Id::of(&ledger), json!({"metadata": {"annotations": {keys::UNUSED_SINCE: since.to_string()}}}));
    }
}

fn a_thousand_machines_share_one_salted_payload(sites: &Sites) {
    let [(s, controller), (twin, _twins_controller)] = [(); 2].map(|()| Scenario::running(sites.plain(), &[]));
    for s in [&s, &twin] {
        s.put_secret("registry", "token", "hunter2");
        s.add_template("t", fetching_token());
        s.add_deployment("workers", "t", 0);
    }
    twin.clone_machine("workers", "m0");
    (0..1000).for_each(|number| s.clone_machine("workers", &format!("m{number}")));
    controller.await_metric(r#"nodeadm_configs{state="ready"}"#, 1000.0);

    let name = payload_name(&s, "m999");
    assert!(name.starts_with(&format!("cluster-api-nodeadm/{}/one/payload/", s.namespace)));
    assert_eq!(s.site.aws.writes(&s.namespace), ["CreateSecret"]);
    assert!(s.site.aws.calls(&s.namespace).len() < 10);
    let digest = sha256(&payload(&s, &name).unwrap());
    assert!(s.userdata("m0") == s.userdata("m999") && s.userdata("m0").contains(&digest));
    assert_ne!(sha256(&payload(&twin, &payload_name(&twin, "m0")).unwrap()), digest);
    assert_eq!(condition(&s.status("m0"), "Mirrored"), Value::Null);
}

fn waiting_machines_do_not_race_to_write_their_ledger(sites: &Sites) {
    let s = Scenario::new(sites.plain());
    s.add_cluster(&json!({}), &json!({}));
    s.put_secret("registry", "token", "hunter2");
    s.add_template("t", fetching_token());
    s.add_deployment("workers", "t", 0);
    let machines = Vec::from_iter((0..30).map(|number| format!("m{number}")));
    machines.iter().for_each(|name| s.clone_machine("workers", name));
    let controller = s.start_controller(&[]);
    machines.iter().for_each(|name| drop(s.published(name)));
    controller.settle();
    let count = |start: &str| s.writes().iter().filter(|write| write.starts_with(start)).count();
    assert_eq!(count("create secrets one-nodeadm-payload-"), 1, "{:?}", s.writes());
    assert_eq!([count("create secrets m"), count("patch nodeadmconfigs m")], [30, 30], "{:?}", s.writes());
}

fn no_stub_is_published_before_its_payload(sites: &Sites) {
    let (s, _controller) = Scenario::running(sites.plain(), &[]);
    s.put_secret("registry", "token", "first");
    s.site.aws.fault(&s.namespace, Some("deny"));
    s.add_pool("p", "AWSMachinePool", fetching_token());
    s.await_complaint("p", "Ready", "AccessDeniedException");
    assert!(s.secrets("bootstrap").is_empty());
    s.site.aws.fault(&s.namespace, None);
    let first = s.userdata("p");

    s.site.aws.fault(&s.namespace, Some("outage"));
    s.put_secret("registry", "token", "second");
    s.await_complaint("p", "UpToDate", "ServiceUnavailable");
    assert_eq!(s.userdata("p"), first);
    s.site.aws.fault(&s.namespace, None);
    s.await_condition("p", "UpToDate", "True");
    assert!(s.userdata("p").contains(&sha256(&payload(&s, &payload_name(&s, "p")).unwrap())));
}

fn a_payload_that_aws_refuses_starts_no_rollout_and_can_be_corrected(sites: &Sites) {
    let (s, controller) = Scenario::running(sites.plain(), &[]);
    let ready = || condition(&s.api.get(&s.template("t"))["status"], "Ready");
    s.put_secret("registry", "token", "x");
    s.add_template("t", merged(fetching_token(), &policy("Replace")));
    s.add_deployment("workers", "t", 0);
    s.await_rollout_record("workers");
    wait::until_eq(|| ready()["status"].take(), "True");
    controller.settle();
    let ledgers = s.secrets("payload");
    assert!(ledgers.len() == 1 && ledgers[0]["metadata"]["annotations"][keys::UNUSED_SINCE].is_null());
    drop(controller);
    let (writes, controller) = (s.writes(), s.start_controller(&[]));
    controller.settle();
    assert_eq!(s.writes(), writes);

    s.site.aws.fault(&s.namespace, Some("deny"));
    s.edit_template("t", json!({"secretsManager": {"kmsKeyID": "alias/typo"}}));
    wait::until_eq(|| json!([ready()["status"], ready()["reason"]]), json!(["False", "PayloadNotStored"]));
    s.clone_machine("workers", "m");
    wait::until_eq(|| s.node_group("t")["machinesStuck"].take(), 1);
    controller.outwait_settling();
    assert_eq!(rollout_after(&s), Value::Null);

    // The first payload is in AWS already, so this works while the second is still refused.
    s.edit_template("t", json!({"secretsManager": {"kmsKeyID": null}}));
    s.published("m");
    wait::until_eq(|| json!([ready()["status"], s.node_group("t")["machinesStuck"]]), json!(["True", 0]));
    controller.outwait_settling();
    assert_eq!(rollout_after(&s), Value::Null);
}

fn a_payload_over_the_limit_is_refused(sites: &Sites) {
    let (s, _controller) = Scenario::running(sites.plain(), &[]);
    s.put_secret("registry", "token", std::iter::repeat_with(|| fastrand::u8(..)).take(60_000).collect::<Vec<_>>());
    s.add_machine("m", fetching_token());
    s.await_complaint(
        "m",
        "Ready",
        r#"limit for Secrets Manager is 49152; the largest parts are spec.files[0] "/etc/token""#,
    );
    assert!(s.site.aws.calls(&s.namespace).is_empty());
}

fn a_lost_payload_or_ledger_is_put_back(sites: &Sites) {
    let (s, _controller) = Scenario::running(sites.plain(), &["--sync-period=1s"]);
    s.put_secret("registry", "token", "first");
    s.add_machine("m", fetching_token());
    let name = payload_name(&s, "m");
    let original = payload(&s, &name);
    // From here on the payload cannot be rendered again.
    s.launch("m");
    s.api.delete(&s.secret("registry"));
    s.await_condition("m", "UpToDate", "False");

    let ledger = s.secrets("payload").remove(0);
    s.api.delete(&Id::of(&ledger));
    wait::until("a new ledger", || {
        s.secrets("payload").first().is_some_and(|new| new["metadata"]["uid"] != ledger["metadata"]["uid"])
    });
    assert_eq!(s.site.aws.writes(&name), ["CreateSecret"]);
    for (operation, damage) in [
        ("DeleteSecret", json!({"RecoveryWindowInDays": 7})),
        ("PutSecretValue", json!({"SecretBinary": "eA=="})),
        ("DeleteSecret", json!({"ForceDeleteWithoutRecovery": true})),
    ] {
        assert!(s.site.aws.call_in(ACCOUNT, operation, merged(damage, &json!({"SecretId": name}))).is_object());
        wait::until("the payload to be back", || payload(&s, &name) == original);
    }
}

fn old_payloads_outlive_their_users_and_are_then_swept(sites: &Sites) {
    let (s, controller) = Scenario::running(sites.plain(), &[]);
    let age_all = |hours: i64| {
        controller.settle();
        age_ledgers(&s, "payload", hours);
        controller.settle();
    };
    s.put_secret("registry", "token", "x");
    s.add_machine("m", fetching_token());
    s.add_pool("p", "AWSMachinePool", json!({}));
    let mut names = vec![payload_name(&s, "m")];
    s.edit_config("m", inline());
    for number in 0..5 {
        s.edit_config("p", merged(fetching_token(), &json!({"preNodeadmCommands": [format!("echo {number}")]})));
        s.await_condition("p", "UpToDate", "True");
        names.push(payload_name(&s, "p"));
    }
    let present = || names.iter().map(|name| if payload(&s, name).is_some() { 'y' } else { '-' }).collect::<String>();
    age_all(23);
    assert_eq!(present(), "yyyyyy");
    age_all(25);
    wait::until_eq(present, "-yyyyy");
    age_all(7 * 24 + 1);
    wait::until_eq(present, "--yyyy");
    s.api.delete(&s.cluster());
    wait::until_eq(present, "------");
    let mut deletions = s.site.aws.calls(&s.namespace);
    deletions.retain(|call| call["operation"] == "DeleteSecret");
    assert!(deletions.iter().all(|call| call["parameters"]["RecoveryWindowInDays"] == 7), "{deletions:#?}");
}

fn a_swept_payload_that_is_needed_again_is_restored(sites: &Sites) {
    let (s, _controller) = Scenario::running(sites.plain(), &[]);
    s.put_secret("registry", "token", "x");
    s.add_machine("first", fetching_token());
    let name = payload_name(&s, "first");
    let original = payload(&s, &name).unwrap();
    s.edit_config("first", inline());
    wait::until("the payload to be unused", || {
        s.secrets("payload")[0]["metadata"]["annotations"][keys::UNUSED_SINCE].is_string()
    });
    age_ledgers(&s, "payload", 25);
    wait::until("the sweep", || s.secrets("payload").is_empty());
    assert!(!s.site.aws.describe(&name)["DeletedDate"].is_null(), "it went with no recovery window");

    s.add_machine("second", fetching_token());
    assert_eq!(payload_name(&s, "second"), name);
    assert_eq!(payload(&s, &name), Some(original));
    assert_eq!(s.site.aws.writes(&name), ["CreateSecret", "DeleteSecret", "RestoreSecret"]);
}

fn a_payload_that_cannot_be_made_again_is_reported_lost(sites: &Sites) {
    let (s, controller) = Scenario::running(sites.plain(), &[]);
    s.put_secret("registry", "token", "first");
    s.add_pool("p", "AWSManagedMachinePool", fetching_token());
    let (name, published) = (payload_name(&s, "p"), s.published("p"));
    s.put_secret("registry", "token", "second");
    s.await_reason("p", "UpToDate", "ChangeHeld");
    drop(controller);
    s.erase(&Id::of(&s.secrets("payload")[0]));
    s.site.aws.call_in(ACCOUNT, "DeleteSecret", json!({"SecretId": name, "ForceDeleteWithoutRecovery": true}));

    let _controller = s.start_controller(&[]);
    assert_eq!(s.await_reason("p", "Ready", "PayloadLost")["status"], "False");
    let status = s.status("p");
    assert_eq!((&status["ready"], &status["dataSecretName"]), (&json!(true), &published["metadata"]["name"]));
    assert_eq!(s.api.get(&Id::of(&published))["data"], published["data"]);

    s.put_secret("registry", "token", "first");
    s.await_condition("p", "Mirrored", "True");
    assert_eq!(s.published("p")["data"], published["data"]);
    assert!(s.userdata("p").contains(&sha256(&payload(&s, &name).unwrap())));
}

fn a_payload_under_an_earlier_prefix_is_still_checked(sites: &Sites) {
    let (s, controller) = Scenario::running(sites.plain(), &[]);
    s.put_secret("registry", "token", "x");
    s.add_pool("p", "AWSManagedMachinePool", fetching_token());
    let (name, userdata) = (payload_name(&s, "p"), s.userdata("p"));
    let original = payload(&s, &name);
    drop(controller);

    let _controller = s.start_controller(&["--secrets-manager-prefix=other", "--sync-period=1s"]);
    let damage = |operation: &str, body: Value| {
        assert!(s.site.aws.call_in(ACCOUNT, operation, merged(body, &json!({"SecretId": name}))).is_object());
    };
    for (operation, body) in
        [("DeleteSecret", json!({"RecoveryWindowInDays": 7})), ("PutSecretValue", json!({"SecretBinary": "eA=="}))]
    {
        damage(operation, body);
        wait::until("the payload to be back", || payload(&s, &name) == original);
    }
    s.await_condition("p", "Mirrored", "True");
    assert_eq!(s.userdata("p"), userdata);
    damage("DeleteSecret", json!({"ForceDeleteWithoutRecovery": true}));
    s.await_complaint("p", "Mirrored", &name);
}
