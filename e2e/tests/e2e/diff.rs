//! `diff` against a cluster.

use nodeadm_e2e::api::{Id, items, merged, text};
use nodeadm_e2e::cli::live;
use nodeadm_e2e::scenario::Scenario;
use serde_json::{Value, json};

use crate::changes::max_pods;
use crate::{NOTHING, Sites, Test, tests};

pub fn tests() -> Vec<Test> {
    tests![NOTHING; against_a_cluster_secrets_are_masked_and_held_changes_count, against_a_cluster_only_what_the_files_change_counts, against_a_cluster_consenting_replaces_no_node]
}

/// A spec with a Secret's value in plain userdata, to which its owner has consented.
fn file_from(secret: &str, key: &str) -> Value {
    let file =
        json!({"path": "/etc/token", "permissions": "0600", "contentFrom": {"secret": {"name": secret, "key": key}}});
    json!({"files": [file], "ignoreChecks": ["secret-in-userdata"]})
}

fn against_a_cluster_consenting_replaces_no_node(sites: &Sites) {
    let (s, controller) = Scenario::running(sites.plain(), &[]);
    s.put_secret("registry", "token", "hunter2");
    let spec = merged(file_from("registry", "token"), &json!({"updatePolicy": "Replace"}));
    s.add_template("t", spec.clone());
    s.add_deployment("workers", "t", 0);
    s.add_pool("p", "AWSManagedMachinePool", spec.clone());
    s.published("p");
    s.await_rollout_record("workers");
    controller.settle();
    let withdrawn = json!({"ignoreChecks": null});
    s.edit_template("t", withdrawn.clone());
    s.edit_config("p", withdrawn.clone());
    s.await_condition("p", "UpToDate", "False");
    s.await_template("t", "Ready", "False");

    let consequences = |spec: Value| {
        let template = s.template("t").with(json!({"spec": {"template": {"spec": spec}}}));
        let config = s.config("p").with(json!({"spec": spec}));
        let outcome = live(&s, &["diff", "-o", "json", "-"], format!("{template}\n{config}"));
        Value::from_iter(items(&outcome.json()["nodeGroups"]).iter().map(|group| group["consequence"].clone()))
    };
    assert_eq!(consequences(merged(spec.clone(), &withdrawn)), json!(["nothing", "nothing"]));
    assert_eq!(consequences(spec.clone()), json!(["nothing", "nothing"]));
    assert_eq!(consequences(merged(spec.clone(), &max_pods(9))), json!(["replace", "replace"]));

    // This edit was never published, so consenting now rolls it out.
    s.edit_template("t", max_pods(9));
    s.edit_config("p", max_pods(9));
    assert_eq!(consequences(merged(spec.clone(), &max_pods(9))), json!(["replace", "replace"]));
    assert_eq!(consequences(spec), json!(["nothing", "nothing"]));
}

fn against_a_cluster_secrets_are_masked_and_held_changes_count(sites: &Sites) {
    let (s, _controller) = Scenario::running(sites.plain(), &[]);
    s.put_secret("registry", "token", "hunter2");
    s.add_pool("p", "AWSManagedMachinePool", file_from("registry", "token"));
    s.published("p");
    let config =
        |patch: Value| s.config("p").with(json!({"spec": merged(file_from("registry", "token"), &patch)})).to_string();
    assert_eq!(live(&s, &["diff", "-"], config(json!({}))).code, 0);
    let rotated = s.secret("registry").with(json!({"stringData": {"token": "hunter3"}}));
    let masked = s.secret("registry").with(json!({"stringData": {"token": "**SOPS**"}}));
    let replacing = config(json!({"updatePolicy": "Replace"}));
    let outcome = live(&s, &["diff", "-o", "json", "-"], format!("{masked}\n{replacing}"));
    assert_eq!(outcome.json()["nodeGroups"][0]["consequence"], "unknown", "{outcome:#?}");
    for format in ["text", "markdown", "json"] {
        let outcome = live(&s, &["diff", "-o", format, "-"], format!("{rotated}\n{}", config(max_pods(9))));
        assert!(
            outcome.code == 1 && outcome.stdout.contains("new secret content") && !outcome.stdout.contains("hunter"),
            "{outcome:#?}"
        );
    }
    s.put_secret("registry", "token", "hunter3");
    s.await_condition("p", "UpToDate", "False");
    let respelt = live(&s, &["diff", "-o", "json", "-"], config(json!({})).replace("\"0600\"", "\"600\""));
    assert_eq!((text(&respelt.json()["nodeGroups"][0]["consequence"]), respelt.code), ("nothing", 0));
    let released = live(&s, &["diff", "-o", "json", "-"], config(json!({"updatePolicy": "Replace"})));
    assert_eq!(released.json()["nodeGroups"][0]["consequence"], "replace");
}

fn against_a_cluster_only_what_the_files_change_counts(sites: &Sites) {
    let (s, controller) = Scenario::running(sites.plain(), &[]);
    s.put_secret("registry", "token", "hunter2");
    let spec = merged(file_from("registry", "token"), &json!({"updatePolicy": "Replace"}));
    s.add_template("t", spec.clone());
    s.add_deployment("workers", "t", 0);
    s.add_pool("other", "AWSManagedMachinePool", max_pods(9));
    s.add_pool("refused", "AWSMachinePool", json!({"kubelet": {"config": {"maxPod": 1}}}));
    let machines = s.infrastructure("AWSMachineTemplate", "t");
    let sized = |size: &str| machines.with(json!({"spec": {"template": {"spec": {"instanceType": size}}}}));
    s.api.create(&merged(
        sized("m5.large"),
        &json!({"spec": {"template": {"spec": {"sshKeyName": "set by someone else"}}}}),
    ));
    s.published("other");
    s.await_rollout_record("workers");
    controller.settle();

    let template =
        |patch: Value| s.template("t").with(json!({"spec": {"template": {"spec": merged(spec.clone(), &patch)}}}));
    let encrypted = s.secret("registry").with(json!({"sops": {}, "data": {"token": "ENC[AES256_GCM,data:a]"}}));
    let verdicts = |objects: &[&Value]| {
        let manifest: String = objects.iter().map(|object| format!("---\n{object}\n")).collect();
        let outcome = live(&s, &["diff", "-o", "json", "-"], manifest);
        let groups = outcome.json()["nodeGroups"].take();
        (items(&groups).iter().map(|group| text(&group["consequence"])).collect::<Vec<_>>().join(" "), outcome.code)
    };
    let wanted = |first: &str, code| (format!("{first} nothing nothing"), code);
    assert_eq!(verdicts(&[&template(json!({})), &sized("m5.large")]), wanted("nothing", 0));
    assert_eq!(verdicts(&[&sized("c5.large")]), wanted("refused", 2));
    assert_eq!(verdicts(&[&encrypted]), wanted("unknown", 1));
    assert_eq!(verdicts(&[&encrypted, &template(max_pods(9))]), wanted("replace", 1));

    let external = Id::new("external-secrets.io/v1", "ExternalSecret", &s.namespace, "later").with(json!({"spec": {}}));
    assert_eq!(verdicts(&[&template(file_from("later", "token"))]), wanted("refused", 2));
    assert_eq!(verdicts(&[&template(file_from("later", "token")), &external]), wanted("replace", 1));

    let after =
        s.core("MachineDeployment", "workers").with(json!({"spec": {"rollout": {"after": "2020-01-01T00:00:00Z"}}}));
    s.site.server.kubectl(&["apply", "--server-side", "--field-manager=flux", "-f", "-"], &after.to_string());
    assert_eq!(verdicts(&[&template(max_pods(9))]), wanted("new-nodes", 1));
}
