//! Restores from a backup, and the loss of the cluster Secret.

use std::collections::BTreeMap;

use nodeadm_api::keys;
use nodeadm_e2e::api::{Id, items, merged, text};
use nodeadm_e2e::controller::Controller;
use nodeadm_e2e::scenario::{CLUSTER, Restore, Scenario, VELERO_LABEL, condition};
use nodeadm_e2e::tools::Need;
use nodeadm_e2e::{strings, wait};
use serde_json::{Value, json};

use crate::changes::max_pods;
use crate::contract::file_from;
use crate::fetch::{age_ledgers, fetching_token, payload, payload_name};
use crate::mirror::{mirrored, mirroring_token};
use crate::policies::{policy, rollout_after};
use crate::{NOTHING, Sites, Test, tests};

pub fn tests() -> Vec<Test> {
    let mut all = tests![NOTHING;
        a_restore_with_secrets_first_changes_nothing,
        a_restore_with_secrets_last_changes_nothing,
        a_restore_in_any_order_changes_nothing,
        a_config_waits_for_its_secret_until_the_restore_timeout,
        a_ledger_whose_owner_never_returns_goes_after_its_retention_time,
        a_ledger_restored_with_a_stale_owner_waits_for_the_new_one,
        losing_the_salt_replaces_no_node,
    ];
    all.extend(tests![[Need::Program("kube-controller-manager")]; a_restored_cluster_secret_goes_with_its_cluster]);
    all
}

const ROLES: [&str; 4] = ["bootstrap", "cluster", "mirror", "payload"];

fn replacing(spec: Value) -> Value {
    merged(spec, &policy("Replace"))
}

/// Node groups of every kind and mode. What `held` and `launched` have published cannot be rendered again.
fn fleet(sites: &Sites) -> (Scenario<'_>, Controller) {
    let s = Scenario::new(sites.plain());
    s.add_cluster(&json!({"spec": {"clusterNetwork": null}}), &json!({}));
    s.put_kubeconfig(CLUSTER, s.site.server.port, &s.site.server.admin_token);
    s.put_secret("registry", "token", "steady");
    s.put_secret("rotated", "token", "first");
    let controller = s.start_controller(&[]);
    let rotating = merged(fetching_token(), &file_from("rotated", "token"));
    for (name, spec) in [("fetched", fetching_token()), ("mirrored", mirroring_token("registry"))] {
        s.add_template(name, replacing(spec));
        s.add_deployment(name, name, 0);
    }
    s.clone_machine("fetched", "clone");
    s.add_machine("launched", mirroring_token("rotated"));
    s.add_pool("held", "AWSManagedMachinePool", rotating);
    s.add_pool("managed", "AWSManagedMachinePool", mirrored(json!({})));
    s.add_pool("replaced", "AWSMachinePool", replacing(fetching_token()));
    s.published("replaced");
    s.edit_config("replaced", json!({"preNodeadmCommands": ["true"]}));
    s.await_condition("replaced", "UpToDate", "True");
    ["held", "managed", "replaced"].iter().for_each(|pool| s.hand_over("MachinePool", pool));
    ["clone", "launched"].iter().for_each(|machine| s.hand_over("Machine", machine));
    s.launch("launched");
    s.put_secret("rotated", "token", "second");
    s.await_reason("held", "UpToDate", "ChangeHeld");
    s.await_reason("launched", "UpToDate", "MachineLaunched");
    for config in ["launched", "held", "managed", "replaced"] {
        s.await_condition(config, "Mirrored", "True");
    }
    ["fetched", "mirrored"].iter().for_each(|deployment| s.await_rollout_record(deployment));
    wait::until_eq(|| s.node_group("mirrored")["mirror"]["state"].take(), "Synced");
    wait::until_eq(|| s.api.get(&s.secret("replaced-nodeadm")), Value::Null);
    controller.settle();
    (s, controller)
}

/// All that a restore must bring back as it was, by object.
fn state(s: &Scenario) -> BTreeMap<String, Value> {
    let objects = s.back_up();
    let owner_of = |object: &Value| {
        let uid = &items(&object["metadata"]["ownerReferences"]).first()?["uid"];
        let owner = Id::of(objects.iter().find(|owner| owner["metadata"]["uid"] == *uid)?);
        Some(format!("{} {}", owner.kind, owner.name))
    };
    let describe = |object: &Value| {
        let (id, status) = (Id::of(object), &object["status"]);
        let reasons = ["Ready", "UpToDate", "Mirrored"].map(|kind| condition(status, kind)["reason"].take());
        let description = json!({
            "data": object["data"],
            "spec": object["spec"],
            "owner": owner_of(object),
            "nudge": object["metadata"]["annotations"][keys::USERDATA_VERSION],
            "secret": status["dataSecretName"],
            "reasons": reasons,
            "mirror": status["nodeGroups"][0]["mirror"],
        });
        (format!("{} {}", id.kind, id.name), description)
    };
    objects.iter().map(describe).collect()
}

/// Loses the namespace, and restores it in the batches that `order` makes. The controller comes to rest after each.
fn restore_and_compare(
    s: &Scenario,
    lost: Controller,
    order: impl FnOnce(Vec<Value>) -> [Vec<Value>; 2],
) -> Controller {
    drop(lost);
    let (before, backup) = (state(s), s.back_up());
    assert!(ROLES.iter().all(|role| !s.secrets(role).is_empty()));
    let (aws_writes, earlier_writes) = (s.site.aws.writes(&s.namespace), s.writes().len());
    s.erase_all();

    let (controller, mut restore) = (s.start_controller(&[]), Restore::new(s));
    for batch in order(backup) {
        restore.create(&batch);
        controller.settle();
    }
    controller.outwait_settling();
    assert_eq!(s.site.aws.writes(&s.namespace), aws_writes);
    let mut deletions = s.writes().split_off(earlier_writes);
    deletions.retain(|write| write.starts_with("delete "));
    assert_eq!(deletions, [""; 0]);
    wait::until_ok("everything to be as it was", || {
        let after = state(s);
        let mut changed = before.keys().chain(after.keys()).filter(|name| before.get(*name) != after.get(*name));
        match changed.next() {
            Some(name) => Err(format!("{name} was {} and is {}", json!(before.get(name)), json!(after.get(name)))),
            None => Ok(()),
        }
    });
    controller
}

fn split_off_secrets(backup: Vec<Value>) -> (Vec<Value>, Vec<Value>) {
    backup.into_iter().partition(|object| object["kind"] == "Secret")
}

fn a_restore_with_secrets_first_changes_nothing(sites: &Sites) {
    let (s, controller) = fleet(sites);
    let _controller = restore_and_compare(&s, controller, |backup| split_off_secrets(backup).into());
    assert!(payload(&s, &payload_name(&s, "held")).is_some());
}

fn a_restore_with_secrets_last_changes_nothing(sites: &Sites) {
    let (s, controller) = fleet(sites);
    // The user's own Secrets are there, so that only ours keep the controller from rendering afresh.
    let is_ours = |object: &Value| object["metadata"]["labels"][keys::ROLE].is_string();
    restore_and_compare(&s, controller, |backup| {
        let (ours, others) = backup.into_iter().partition(is_ours);
        [others, ours]
    });
}

/// `CASES` is the number of orders.
fn a_restore_in_any_order_changes_nothing(sites: &Sites) {
    let ((s, mut controller), mut rng) = (fleet(sites), strings::seeded());
    for _ in 0..strings::setting("CASES", 3) {
        controller = restore_and_compare(&s, controller, |mut backup| {
            rng.shuffle(&mut backup);
            let rest = backup.split_off(rng.usize(backup.len() / 2..backup.len()));
            [backup, rest]
        });
    }
}

fn a_config_waits_for_its_secret_until_the_restore_timeout(sites: &Sites) {
    let (s, controller) = Scenario::running(sites.plain(), &[]);
    let add_labelled = |name: &str| {
        let restored = json!({"metadata": {"labels": {VELERO_LABEL: "nightly"}}});
        s.adopt(&s.add_owner("Machine", name, "AWSMachine"), restored).unwrap();
    };
    add_labelled("labelled");
    let owner = s.add_owner("Machine", "named", "AWSMachine");
    s.api.patch(&Id::of(&owner), json!({"spec": {"bootstrap": {"dataSecretName": "named-nodeadm"}}}));
    controller.settle();
    s.adopt(&owner, json!({})).unwrap();
    for config in ["labelled", "named"] {
        assert_eq!(s.await_reason(config, "Ready", "WaitingForRestore")["status"], "False");
    }
    assert!(s.secrets("bootstrap").is_empty());
    drop(controller);

    let _controller = s.start_controller(&["--restore-timeout=3s"]);
    add_labelled("later");
    ["labelled", "named", "later"].iter().for_each(|config| drop(s.published(config)));
}

fn a_ledger_whose_owner_never_returns_goes_after_its_retention_time(sites: &Sites) {
    let (s, controller) = Scenario::running(sites.plain(), &[]);
    s.put_secret("registry", "token", "x");
    s.add_pool("fetched", "AWSMachinePool", fetching_token());
    s.add_pool("mirrored", "AWSMachinePool", mirrored(json!({})));
    ["fetched", "mirrored"].iter().for_each(|pool| drop(s.await_condition(pool, "Mirrored", "True")));
    drop(controller);
    let ledgers = || [s.secrets("mirror"), s.secrets("payload")].concat();
    let backup = ledgers();
    s.erase_all();

    let controller = s.start_controller(&[]);
    Restore::new(&s).create(&backup);
    let age = |hours: i64| ["mirror", "payload"].iter().for_each(|role| age_ledgers(&s, role, hours));
    controller.settle();
    age(23);
    controller.settle();
    assert_eq!(ledgers().len(), 2);
    assert_eq!(s.site.aws.writes(&s.namespace), ["CreateSecret", "CreateSecret"]);
    age(7 * 24 + 1);
    wait::until("the ledgers to go", || ledgers().is_empty());
    assert_eq!(s.site.aws.writes(&s.namespace)[2..], ["DeleteSecret", "DeleteSecret"]);
}

fn a_ledger_restored_with_a_stale_owner_waits_for_the_new_one(sites: &Sites) {
    let (s, mut controller) = Scenario::running(sites.plain(), &[]);
    s.put_secret("registry", "token", "x");
    s.add_pool("fetched", "AWSMachinePool", fetching_token());
    s.add_pool("mirrored", "AWSMachinePool", mirrored(json!({})));
    let ledgers = || [s.secrets("mirror"), s.secrets("payload")].concat();
    for is_collected in [false, true] {
        ["fetched", "mirrored"].iter().for_each(|pool| drop(s.await_condition(pool, "Mirrored", "True")));
        controller.settle();
        drop(controller);
        let (backup, saved) = (s.back_up(), ledgers());
        s.erase_all();
        for ledger in saved {
            let fresh = json!({"metadata": {"uid": null, "resourceVersion": null, "managedFields": null}});
            let copy = s.api.create(&merged(ledger, &fresh));
            assert!(copy["metadata"]["ownerReferences"].is_array());
            if is_collected {
                s.api.delete(&Id::of(&copy));
            }
        }

        controller = s.start_controller(&[]);
        let count = |wanted: fn(&Value) -> bool| ledgers().iter().filter(|ledger| wanted(&ledger["metadata"])).count();
        wait::until_eq(|| count(|it| it["ownerReferences"].is_null() && it["deletionTimestamp"].is_null()), 2);
        controller.settle();
        Restore::new(&s).create(&backup);
        wait::until_eq(|| count(|it| it["ownerReferences"].is_array()), 2);
        assert_eq!(s.site.aws.writes(&s.namespace), ["CreateSecret", "CreateSecret"]);
    }
}

fn a_restored_cluster_secret_goes_with_its_cluster(sites: &Sites) {
    let (s, controller) = Scenario::running(sites.second(), &[]);
    s.add_pool("p", "AWSMachinePool", mirrored(json!({})));
    s.await_condition("p", "Mirrored", "True");
    drop(controller);
    let backup = s.back_up();
    s.erase_all();

    let _collector = s.site.server.start_controller_manager();
    let _controller = s.start_controller(&[]);
    Restore::new(&s).create(&backup);
    wait::until_eq(
        || s.secrets("cluster")[0]["metadata"]["ownerReferences"][0]["uid"].clone(),
        s.api.get(&s.cluster())["metadata"]["uid"].take(),
    );
    s.api.delete(&s.cluster());
    wait::until("the cluster Secret to be collected", || s.secrets("cluster").is_empty());
}

fn losing_the_salt_replaces_no_node(sites: &Sites) {
    let (s, controller) = Scenario::running(sites.plain(), &[]);
    s.put_secret("registry", "token", "x");
    s.add_template("t", replacing(fetching_token()));
    s.add_deployment("workers", "t", 0);
    s.add_pool("managed", "AWSManagedMachinePool", fetching_token());
    s.add_pool("replaced", "AWSMachinePool", replacing(fetching_token()));
    s.add_pool("mirrored", "AWSManagedMachinePool", mirrored(json!({})));
    let pools = ["managed", "replaced", "mirrored"];
    let published = || {
        pools.map(|pool| {
            s.await_condition(pool, "Mirrored", "True");
            (text(&s.status(pool)["dataSecretName"]).to_owned(), s.userdata(pool))
        })
    };
    let before = published();
    s.await_rollout_record("workers");
    controller.settle();

    s.api.delete(&Id::of(&s.secrets("cluster")[0]));
    controller.settle();
    let nothing_on_the_node = json!({"ignoreChecks": ["recent-ami"], "onFailure": "Block"});
    pools.iter().for_each(|pool| s.edit_config(pool, nothing_on_the_node.clone()));
    s.edit_template("t", nothing_on_the_node);
    controller.outwait_settling();
    assert_eq!(s.site.aws.writes(&s.mirror_name("machinepool", "mirrored")), ["CreateSecret"]);
    assert_eq!(rollout_after(&s), Value::Null);
    assert_eq!(published(), before);
    pools.iter().for_each(|pool| drop(s.await_condition(pool, "UpToDate", "True")));

    s.edit_template("t", max_pods(20));
    wait::until("a real change to roll", || rollout_after(&s).is_string());
}
