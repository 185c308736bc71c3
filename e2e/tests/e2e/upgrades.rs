//! What earlier releases stored is adopted with no node replaced, and a running group scales up whatever refuses its spec.
//!
//! `fixtures/<release>.json` holds a release's objects and AWS secrets. Each is recorded once, by
//! running this test with `RECORD=<release>`, and is never edited.

use std::collections::HashMap;
use std::fs;

use nodeadm_api::{Group, keys};
use nodeadm_e2e::api::{Id, items, merged, text};
use nodeadm_e2e::aws::ACCOUNT;
use nodeadm_e2e::scenario::Scenario;
use nodeadm_e2e::{tools, wait};
use serde_json::{Value, json};

use crate::contract::file_from;
use crate::fetch::fetching_token;
use crate::mirror::mirrored;
use crate::{NOTHING, Sites, Test, tests};

pub fn tests() -> Vec<Test> {
    tests![NOTHING;
        each_releases_objects_are_adopted_with_no_node_replaced,
        a_running_group_scales_up_with_a_spec_that_is_refused,
        a_group_that_no_longer_fits_still_scales_up,
    ]
}

/// Owners come before what they own.
const KINDS: &str =
    "clusters,awsmanagedcontrolplanes,machinedeployments,machinepools,machines,nact,nac,nodeadmc,secrets";

fn each_releases_objects_are_adopted_with_no_node_replaced(sites: &Sites) {
    if let Ok(release) = std::env::var("RECORD") {
        return record(sites, &release);
    }
    let files = fs::read_dir(tools::repository("e2e/fixtures")).unwrap().map(|file| file.unwrap().path());
    let fixtures: Vec<_> = files.filter(|file| file.is_file()).collect();
    assert!(fixtures.len() >= 3);
    for file in fixtures {
        let fixture: Value = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
        let s = Scenario::in_namespace(sites.plain(), text(&fixture["namespace"]));
        // For the shared group's CRDs.
        drop(s.start_controller(&[]));
        put_back(&s, &fixture);

        let (before, mirror) = (what_nodes_get(&s), s.mirror_name("machinedeployment", "workers"));
        let controller = s.start_controller(&[]);
        wait::until("a call to AWS for each secret", || {
            controller.metric("nodeadm_aws_calls_total") >= items(&fixture["aws"]).len() as f64
        });
        controller.outwait_settling();
        assert_eq!(what_nodes_get(&s), before);
        for secret in s.secrets("bootstrap") {
            assert!(secret["metadata"]["annotations"][keys::NODE_DIGEST].is_string());
            let patch = format!("patch secrets {}", Id::of(&secret).name);
            assert!(s.writes().iter().filter(|write| **write == patch).count() <= 1, "{:#?}", s.writes());
        }
        // Only a MachineDeployment's mirror tells of the next node, which gets today's frames.
        assert_eq!(s.site.aws.writes(&s.namespace), s.site.aws.writes(&mirror));
        assert_eq!(s.node_group("t")["machinesOutOfDate"], 0);

        drop(controller);
        let writes = s.writes();
        let controller = s.start_controller(&[]);
        controller.settle();
        assert_eq!(s.writes(), writes);

        let same_on_the_node = json!({"preBootstrapCommands": ["true\r"], "ignoreChecks": ["secret-in-userdata"]});
        s.edit_template("t", same_on_the_node.clone());
        s.edit_config("fetched", same_on_the_node);
        wait::until_eq(|| s.status("fetched")["observedGeneration"].take(), 2);
        controller.outwait_settling();
        assert_eq!(what_nodes_get(&s), before);
        assert_eq!(s.node_group("t")["machinesOutOfDate"], 0);
        assert_eq!(s.events("ReplacingNodes"), [""; 0]);

        s.clone_machine("workers", "fresh");
        wait::until_eq(|| s.site.aws.value(&mirror), Some(s.userdata("fresh")));
    }
}

fn a_running_group_scales_up_with_a_spec_that_is_refused(sites: &Sites) {
    let swap =
        json!({"preNodeadmCommands": ["swapon /swap"], "ignoreChecks": ["swap"], "secretsManager": {"mode": "Fetch"}});
    for (spec, rule) in [(file_from("registry", "token"), "secret-in-userdata"), (swap, "swap")] {
        let (s, _controller) = Scenario::running(sites.plain(), &[]);
        s.put_secret("registry", "token", "first");
        s.add_template("t", spec);
        s.add_deployment("workers", "t", 0);
        s.clone_machine("workers", "old");
        let old = s.published("old");
        s.launch("old");
        // To the controller, this is a rule that has become an error.
        s.edit_template("t", json!({"ignoreChecks": null}));
        s.clone_machine("workers", "new");
        s.await_complaint("new", "Ready", rule);

        s.join("old");
        let new = s.published("new");
        let payloads = |secret: &Value| secret["metadata"]["annotations"][keys::PAYLOADS].clone();
        assert_eq!((&new["data"], payloads(&new)), (&old["data"], payloads(&old)));
        s.await_condition("new", "UpToDate", "True");
        let ready = s.await_template("t", "Ready", "False");
        assert!(text(&ready["message"]).contains(rule), "{ready}");

        let at_version = |version| json!({"spec": {"template": {"spec": {"version": version}}}});
        s.api.patch(&s.core("MachineDeployment", "workers"), at_version("v1.33.0"));
        s.clone_machine("workers", "other-version");
        s.await_complaint("other-version", "Ready", rule);
        s.api.patch(&s.core("MachineDeployment", "workers"), at_version("v1.34.0"));
        s.edit_template("t", json!({"kubelet": {"labels": {"a": "b"}}}));
        s.clone_machine("workers", "other-inputs");
        s.await_complaint("other-inputs", "Ready", rule);
    }
}

/// The fixture is a group with the longest containerd config that release 0.2 could publish.
fn a_group_that_no_longer_fits_still_scales_up(sites: &Sites) {
    let fixture = fs::read(tools::repository("e2e/fixtures/at-the-size-limit/v0.2.0.json")).unwrap();
    let fixture: Value = serde_json::from_slice(&fixture).unwrap();
    let s = Scenario::in_namespace(sites.plain(), text(&fixture["namespace"]));
    put_back(&s, &fixture);
    s.join("old");
    let old = s.api.get(&s.secret("old-nodeadm"));
    let _controller = s.start_controller(&[]);
    s.await_group_message("t", "userdata-size");
    s.clone_machine("workers", "new");
    assert_eq!(s.published("new")["data"], old["data"]);
}

/// Creates a fixture's objects and AWS secrets.
pub fn put_back(s: &Scenario, fixture: &Value) {
    let mut uids = HashMap::new();
    for mut object in items(&fixture["objects"]).iter().cloned() {
        let owners = object["metadata"].get_mut("ownerReferences").and_then(Value::as_array_mut);
        owners.into_iter().flatten().for_each(|owner| owner["uid"] = Value::clone(&uids[text(&owner["uid"])]));
        let uid = text(&object["metadata"]["uid"].take()).to_owned();
        uids.insert(uid, s.api.create(&object)["metadata"]["uid"].take());
    }
    items(&fixture["aws"])
        .iter()
        .for_each(|secret| assert!(s.site.aws.call_in(ACCOUNT, "CreateSecret", secret.clone()).is_object()));
}

/// All that would replace a node if it changed.
pub fn what_nodes_get(s: &Scenario) -> Value {
    let secrets: Vec<Value> = s.secrets("bootstrap").into_iter().map(|mut secret| secret["data"].take()).collect();
    let groups = [("MachineDeployment", "workers"), ("MachinePool", "fetched"), ("MachinePool", "managed")];
    json!([secrets, groups.map(|(kind, name)| s.api.get(&s.core(kind, name))["spec"].take())])
}

fn record(sites: &Sites, release: &str) {
    let mut s = Scenario::in_namespace(sites.plain(), &format!("release-{}", release.replace('.', "-")));
    s.add_cluster(&json!({"spec": {"clusterNetwork": null}}), &json!({}));
    s.put_kubeconfig("one", s.site.server.port, &s.site.server.admin_token);
    s.put_secret("registry", "token", "not-a-real-token");
    let everything = json!({
        "kubelet": {
            "config": {"podPidsLimit": 4096},
            "flags": ["--v=2"],
            "labels": {"a": "b"},
            "labelsFromMetadata": {"example.com/capacity-type": "instance-life-cycle"},
            "podCapacity": {"prefixDelegation": true},
            "taints": [{"key": "a", "effect": "NoSchedule"}],
        },
        "annotateForAutoscaler": true,
        "containerd": {"registries": [{"host": "docker.io", "mirrors": [{"url": "https://m.example.com", "auth": {"secret": {"name": "registry"}}}]}]},
        "proxy": {"https": "http://proxy.example.com:3128"},
        "trustedCAs": [{"content": s.site.server.certificate}],
        "files": [{"path": "/etc/motd", "template": true, "content": "für {{nodeGroup.name}}\n"}],
        "users": [{"name": "ops"}],
        "mounts": [["LABEL=data", "/data"]],
        "preBootstrapCommands": ["true"],
        "postNodeadmCommands": ["true"],
        "updatePolicy": "Replace",
        "ignoreChecks": ["secret-in-userdata"],
    });
    s.add_template("t", mirrored(everything.clone()));
    s.add_deployment("workers", "t", 0);
    s.clone_machine("workers", "clone");
    s.add_pool("fetched", "AWSMachinePool", merged(everything, &fetching_token()));
    let controller = s.start_controller(&[]);
    s.group = Group::Shared;
    s.add_pool("managed", "AWSManagedMachinePool", mirrored(json!({})));
    s.await_condition("managed", "Mirrored", "True");
    s.group = Group::Own;
    ["clone", "fetched"].iter().for_each(|config| drop(s.published(config)));
    s.add_template("plain", json!({}));
    s.add_deployment("plain", "plain", 0);
    s.clone_machine("plain", "joined");
    s.published("joined");
    s.launch("joined");
    s.join("joined");
    s.await_condition("joined", "Joined", "True");
    s.put_kubeconfig("one", 1, "not a real token");
    controller.settle();

    let list: Value =
        serde_json::from_str(&s.site.server.kubectl(&["get", "-n", &s.namespace, "-o", "json", KINDS], "")).unwrap();
    let objects = items(&list["items"])
        .iter()
        .map(|object| merged(object.clone(), &json!({"metadata": {"resourceVersion": null}})));
    let created = s.site.aws.calls(&s.namespace).into_iter().filter(|call| call["operation"] == "CreateSecret");
    let aws = created.map(|call| {
        let value = s.site.aws.call_in(ACCOUNT, "GetSecretValue", json!({"SecretId": call["name"]}));
        let content = json!({"SecretString": value["SecretString"], "SecretBinary": value["SecretBinary"]});
        merged(json!({"Name": call["name"], "ClientRequestToken": value["VersionId"], "Tags": s.site.aws.describe(text(&call["name"]))["Tags"]}), &content)
    });
    let fixture =
        json!({"namespace": s.namespace, "objects": objects.collect::<Value>(), "aws": aws.collect::<Value>()});
    fs::write(tools::repository(&format!("e2e/fixtures/{release}.json")), format!("{fixture:#}\n")).unwrap();
}
