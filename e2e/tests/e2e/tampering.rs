//! Bootstrap Secrets whose value is changed by hand.

use nodeadm_e2e::api::{Id, merged};
use nodeadm_e2e::scenario::Scenario;
use nodeadm_e2e::wait;
use nodeadm_node::encoding::to_base64;
use serde_json::{Value, json};

use crate::changes::max_pods;
use crate::mirror::mirrored;
use crate::policies::policy;
use crate::{NOTHING, Sites, Test, tests};

pub fn tests() -> Vec<Test> {
    tests![NOTHING;
        a_value_is_put_back_where_that_replaces_no_node,
        a_value_that_cannot_be_put_back_is_reported_and_never_mirrored,
        a_restart_reads_no_sound_secret,
    ]
}

/// Edited, emptied and removed.
fn damaged_values() -> [Value; 3] {
    [json!(to_base64(b"by hand")), json!(""), Value::Null]
}

fn set_value(s: &Scenario, secret: &Value, value: &Value) {
    s.api.patch(&Id::of(secret), json!({"data": {"value": value}}));
}

fn a_value_is_put_back_where_that_replaces_no_node(sites: &Sites) {
    let (s, mut controller) = Scenario::running(sites.plain(), &[]);
    s.add_machine("waiting", json!({}));
    s.add_machine("launched", json!({}));
    s.add_pool("pool", "AWSMachinePool", mirrored(json!({})));
    s.add_pool("replaced", "AWSMachinePool", policy("Replace"));
    let configs = ["waiting", "launched", "pool", "replaced"];
    let secrets = configs.map(|config| s.published(config));
    s.launch("launched");
    s.await_condition("pool", "Mirrored", "True");

    for is_running in [true, false] {
        for value in damaged_values() {
            if !is_running {
                controller.process.kill();
            }
            secrets.iter().for_each(|secret| set_value(&s, secret, &value));
            if !is_running {
                controller = s.start_controller(&[]);
            }
            for secret in &secrets {
                wait::until_eq(|| s.api.get(&Id::of(secret))["data"].take(), secret["data"].clone());
            }
        }
    }
    controller.settle();
    for (config, secret) in configs.iter().zip(&secrets) {
        assert_eq!(s.published(config)["metadata"]["uid"], secret["metadata"]["uid"]);
        s.await_condition(config, "UpToDate", "True");
    }
    assert_eq!(s.site.aws.writes(&s.namespace), ["CreateSecret"]);
}

fn a_value_that_cannot_be_put_back_is_reported_and_never_mirrored(sites: &Sites) {
    let (s, mut controller) = Scenario::running(sites.plain(), &[]);
    s.add_pool("managed", "AWSManagedMachinePool", mirrored(json!({})));
    s.add_pool("frozen", "AWSMachinePool", mirrored(merged(max_pods(10), &policy("Freeze"))));
    s.add_machine("launched", mirrored(max_pods(10)));
    let configs = ["managed", "frozen", "launched"];
    let secrets = configs.map(|config| s.published(config));
    s.launch("launched");
    for (config, reason) in [("frozen", "Frozen"), ("launched", "MachineLaunched")] {
        s.edit_config(config, max_pods(20));
        s.await_reason(config, "UpToDate", reason);
    }
    configs.iter().for_each(|config| drop(s.await_condition(config, "Mirrored", "True")));

    for (value, is_running) in damaged_values().into_iter().zip([false, true, true]) {
        if !is_running {
            controller.process.kill();
        }
        secrets.iter().for_each(|secret| set_value(&s, secret, &value));
        if !is_running {
            controller = s.start_controller(&[]);
        }
        for (config, secret) in configs.iter().zip(&secrets) {
            for kind in ["Ready", "UpToDate", "Mirrored"] {
                assert_eq!(s.await_reason(config, kind, "SecretModified")["status"], "False");
            }
            assert_eq!(s.api.get(&Id::of(secret))["data"]["value"], value);
        }
        for (config, secret) in configs.iter().zip(&secrets) {
            set_value(&s, secret, &secret["data"]["value"]);
            assert_eq!(s.published(config)["data"], secret["data"]);
            s.await_condition(config, "Mirrored", "True");
        }
        s.await_condition("managed", "UpToDate", "True");
    }
    assert_eq!(s.site.aws.writes(&s.namespace), ["CreateSecret"; 3]);
}

fn a_restart_reads_no_sound_secret(sites: &Sites) {
    let (s, controller) = Scenario::running(sites.plain(), &[]);
    s.add_template("t", json!({}));
    s.add_deployment("workers", "t", 0);
    let machines: Vec<String> = (0..20).map(|number| format!("m{number}")).collect();
    machines.iter().for_each(|machine| s.clone_machine("workers", machine));
    let secrets: Vec<Value> = machines.iter().map(|machine| s.published(machine)).collect();
    drop(controller);
    // Another tool's label is no reason to read it.
    s.api.patch(&Id::of(&secrets[1]), json!({"metadata": {"labels": {"backup": "nightly"}}}));
    set_value(&s, &secrets[0], &json!(""));

    let controller = s.start_controller(&[]);
    wait::until_eq(|| s.api.get(&Id::of(&secrets[0]))["data"].take(), secrets[0]["data"].clone());
    controller.settle();
    let mut reads = s.site.server.requests(&s.namespace);
    reads.retain(|request| request.starts_with("get secrets m") && request != "get secrets m0-nodeadm");
    assert_eq!(reads, [""; 0]);
}
