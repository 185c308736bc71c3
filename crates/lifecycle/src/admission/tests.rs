use nodeadm_api::keys;
use serde_json::{Value, from_value, json};

use super::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Outcome {
    Silent,
    Warned,
    Denied,
}
use Outcome::*;

/// What is around a template: the node groups that refer to it, or else the patches of its classes.
type Users = (Vec<ReferringGroup>, Option<ClassPatches>);

fn review(old: Option<&Value>, spec: &Value, (node_groups, class_patches): Users) -> SpecReview {
    let wrap = |spec: &Value| json!({"template": {"spec": spec}}).to_string();
    let (spec_json, old_spec_json) = (wrap(spec), old.map(wrap));
    SpecReview {
        api_group: Group::Own,
        is_template: true,
        spec_json,
        old_spec_json,
        node_groups,
        class_patches,
        now: Default::default(),
    }
}

fn answer(old: Option<&Value>, spec: &Value, users: Users) -> Answer {
    decide(&review(old, spec, users), &|| true).unwrap()
}

#[track_caller]
fn expect(old: Option<&Value>, spec: &Value, users: Users, wanted: Outcome) {
    let answer = answer(old, spec, users);
    let outcome = match &answer {
        Answer { denial: Some(_), .. } => Denied,
        Answer { warnings, .. } if warnings.is_empty() => Silent,
        _ => Warned,
    };
    assert_eq!(outcome, wanted, "{:.300}\n{answer:#?}", spec.to_string());
}

fn deployment(version: &str, spec: Value) -> ReferringGroup {
    let mut deployment = json!({"metadata": {"name": version}, "spec": spec});
    let machine = json!({"version": version, "infrastructureRef": {"kind": "AWSMachineTemplate"}});
    deployment["spec"]["template"] = json!({"spec": machine});
    ReferringGroup { owner: CachedOwner::Deployment(from_value(deployment).unwrap()), infrastructure: None }
}

fn at(versions: &[&str]) -> Users {
    (versions.iter().map(|version| deployment(version, json!({}))).collect(), None)
}

fn unused() -> Users {
    (Vec::new(), Some(ClassPatches::default()))
}

fn config(config: Value) -> Value {
    json!({"kubelet": {"config": config}})
}

fn flags(flags: &[&str]) -> Value {
    json!({"kubelet": {"flags": flags}})
}

fn secret_file() -> Value {
    json!({"files": [{"path": "/etc/token", "contentFrom": {"secret": {"name": "a", "key": "b"}}}]})
}

fn bulk() -> Value {
    config(json!({"x": vec![json!({"a": 0}); 6000]}))
}

/// Text that does not compress, and makes the userdata too large from a few hundred lines on.
fn file_of_noise(lines: u32) -> Value {
    let content: String = (0..lines).map(|line| nodeadm_node::encoding::digest_fields([line.to_string()])).collect();
    json!({"files": [{"path": "/etc/noise", "content": content}]})
}

#[test]
fn a_setting_is_denied_only_if_no_version_in_reach_takes_it() {
    let cases: [(Value, &[&str], Outcome); 20] = [
        (config(json!({"maxPods": 58})), &["v1.34.0"], Silent),
        (config(json!({"maxPod": 58})), &["v1.34.0"], Denied),
        (config(json!({"maxPod": 58})), &[], Denied),
        (config(json!({"maxPod": 58})), &[""], Denied),
        // The controller only warns of what its tables do not cover.
        (config(json!({"maxPod": 58})), &["v1.99.0"], Warned),
        (config(json!({"MaxPods": 58})), &["v1.31.0"], Warned),
        (config(json!({"MaxPods": 58})), &["v1.35.0"], Denied),
        (flags(&["--fail-cgroupv1=false"]), &["v1.30.0"], Warned),
        (flags(&["--fail-cgroupv1=false"]), &["v1.31.0"], Silent),
        // The same commit may revert the upgrade.
        (flags(&["--register-schedulable=true"]), &["v1.34.0"], Warned),
        (flags(&["--register-schedulable=true", "--max-pod=58"]), &["v1.34.0"], Denied),
        (flags(&["--register-schedulable=true"]), &["v1.33.0"], Silent),
        (flags(&["--cloud-config=/etc/cloud"]), &["v1.34.0"], Warned),
        (flags(&["--cloud-config=/etc/cloud"]), &["v1.34.0", "v1.33.0"], Warned),
        (flags(&["--cloud-config=/etc/cloud"]), &[], Warned),
        (flags(&["--max-pod=58"]), &["v1.33.0"], Denied),
        (flags(&["--max-pod=58"]), &[], Denied),
        (flags(&["--a-flag-of-the-next-release"]), &["v1.34.0"], Warned),
        (json!({"kubelet": {"config": {"maxPod": 58}}, "ignoreChecks": ["kubelet-config-unknown"]}), &[], Warned),
        (json!({"preNodeadmCommands": ["if true; then"]}), &["v1.34.0"], Denied),
    ];
    for (spec, versions, wanted) in cases {
        expect(None, &spec, at(versions), wanted);
    }
}

#[test]
fn what_is_not_there_yet_draws_nothing_and_hides_nothing() {
    let from = json!({"configMap": {"name": "later", "key": "value"}});
    let waiting = json!({
        "trustedCAs": [{"contentFrom": {"configMap": {"name": "later", "key": "ca"}}}],
        "files": [
            {"path": "/etc/plain", "contentFrom": from},
            {"path": "/etc/packed", "contentFrom": from, "encoding": "gzip"},
            {"path": "/etc/facts", "template": true, "content": "{{cluster.region}} {{nodeGroup.kubernetesVersion}}"},
        ],
    });
    expect(None, &waiting, unused(), Silent);
    expect(None, &waiting, at(&["v1.34.0"]), Silent);

    let mut large = file_of_noise(1000);
    large["trustedCAs"] = waiting["trustedCAs"].clone();
    expect(None, &large, unused(), Denied);
    large["secretsManager"] = json!({"mode": "Fetch"});
    assert_eq!(answer(None, &large, unused()).denial, None);

    let mut conflict = config(json!({"imageGCLowThresholdPercent": 90}));
    expect(None, &conflict, at(&["v1.34.0"]), Denied);
    conflict["files"] = json!([{"path": "/etc/eks/nodeadm.d/more.yaml", "contentFrom": from}]);
    expect(None, &conflict, at(&["v1.34.0"]), Warned);
}

#[test]
fn an_update_is_denied_only_for_an_error_that_it_adds() {
    let typo = config(json!({"maxPod": 58}));
    let too_many = json!({"preNodeadmCommands": vec!["true"; 1001]});
    let cases = [
        (json!({}), typo.clone(), Denied),
        (typo.clone(), config(json!({"maxPod": 60, "podPidsLimit": 4096})), Warned),
        (typo.clone(), config(json!({"maxPod": 58, "podPidLimit": 4096})), Denied),
        (typo.clone(), config(json!({"maxPods": 58})), Silent),
        (flags(&["--max-pod=58"]), flags(&["--v=2", "--max-pod=58"]), Warned),
        (flags(&["--max-pod=58"]), flags(&["--node-label=a=b", "--max-pod=58"]), Denied),
        (file_of_noise(1000), file_of_noise(900), Warned),
        (file_of_noise(10), file_of_noise(900), Denied),
        (too_many, typo.clone(), Warned),
        (json!({}), bulk(), Denied),
        (bulk(), bulk(), Warned),
        (bulk(), typo, Warned),
        (secret_file(), json!({"files": secret_file()["files"], "kubelet": {"flags": ["--v=2"]}}), Warned),
    ];
    for (old, new, wanted) in cases {
        expect(Some(&old), &new, at(&["v1.34.0"]), wanted);
    }
}

#[test]
fn a_template_is_not_denied_for_what_a_patch_may_supply() {
    let own = Group::Own.api_version();
    let class = |template: &str, patch: Value| {
        let reference = json!({"apiVersion": own, "kind": "NodeadmConfigTemplate", "name": template});
        let workers = json!({"machinePools": [{"template": {"bootstrap": {"ref": reference}}}]});
        let class = json!({"workers": workers, "patches": [patch]}).to_string();
        let mut patches = ClassPatches::default();
        patches.add(serde_json::from_str(&class).unwrap(), Group::Own, "base");
        (Vec::new(), Some(patches))
    };
    let patch = |op: &str, path: &str| {
        let selector = json!({"apiVersion": own, "kind": "NodeadmConfigTemplate"});
        let operation = json!({"op": op, "path": format!("/spec/template/spec/{path}")});
        json!({"definitions": [{"selector": selector, "jsonPatches": [operation]}]})
    };
    let setting = |path: &str, value: Value| {
        let mut patch = patch("add", path);
        patch["definitions"][0]["jsonPatches"][0]["value"] = value;
        class("base", patch)
    };
    let swap = json!({"preNodeadmCommands": ["swapon /dev/nvme1n1"]});
    let (typo, word) = (config(json!({"maxPod": 58})), config(json!({"maxPods": "many"})));
    let cases = [
        (typo.clone(), unused(), Denied),
        (config(json!({"maxPod": 0})), unused(), Denied),
        (word.clone(), unused(), Denied),
        (config(json!({"maxPods": "REPLACE_ME"})), unused(), Warned),
        (config(json!({"maxPods": "REPLACE_ME"})), at(&["v1.34.0"]), Denied),
        (json!({"trustedCAs": [{"content": ""}]}), unused(), Warned),
        (json!({"cluster": {"enableOutpost": true}}), unused(), Warned),
        (json!({"cluster": {"enableOutpost": true}}), at(&["v1.34.0"]), Denied),
        (word.clone(), class("base", patch("replace", "kubelet/config/maxPods")), Warned),
        (word.clone(), class("base", patch("add", "kubelet")), Warned),
        (word.clone(), class("base", json!({"external": {}})), Warned),
        (word, class("another", json!({"external": {}})), Denied),
        (typo.clone(), class("base", patch("add", "kubelet/config/maxPods")), Denied),
        (file_of_noise(1000), setting("secretsManager", json!({"mode": "Fetch"})), Warned),
        (file_of_noise(1000), class("base", patch("add", "secretsManager/mode")), Warned),
        (file_of_noise(1000), setting("secretsManager", json!({"mode": "Mirror"})), Denied),
        (file_of_noise(1000), class("base", patch("add", "ignoreChecks")), Denied),
        (secret_file(), unused(), Denied),
        (secret_file(), setting("secretsManager/mode", json!("Fetch")), Warned),
        (secret_file(), setting("ignoreChecks/-", json!("secret-in-userdata")), Warned),
        (typo, setting("ignoreChecks/-", json!("secret-in-userdata")), Denied),
        (swap.clone(), setting("kubelet/config/failSwapOn", json!(false)), Warned),
        (swap, setting("kubelet/config/maxPods", json!(58)), Denied),
        (json!({"files": [{"path": "/a", "template": true, "content": "{{cluster.nmae}}"}]}), unused(), Denied),
        (flags(&["--max-pod=58"]), class("base", patch("add", "kubelet/flags/0")), Denied),
    ];
    for (spec, users, wanted) in cases {
        expect(None, &spec, users, wanted);
    }
}

#[test]
fn copies_moves_restores_and_deletions_are_exempt() {
    let managed = |manager: &str, time: &str| json!({"managedFields": [{"manager": manager, "time": time}]});
    let restored = |name: &str| json!({"labels": {keys::VELERO_RESTORE: name}});
    let cases = [
        (None, json!({}), false),
        (None, managed("kubectl", "1"), false),
        (None, json!({"annotations": {keys::CLONED_FROM_NAME: "base"}}), true),
        (None, json!({"labels": {keys::TOPOLOGY_OWNED: ""}}), true),
        (Some(json!({})), json!({"annotations": {"topology.cluster.x-k8s.io/dry-run": ""}}), true),
        (Some(json!({})), json!({"deletionTimestamp": "2026-01-01T00:00:00Z"}), true),
        (Some(json!({})), json!({"annotations": {keys::DELETE_FOR_MOVE: ""}}), true),
        (None, managed("clusterctl", "1"), true),
        (Some(managed("clusterctl", "1")), managed("clusterctl", "2"), true),
        (Some(managed("clusterctl", "1")), managed("clusterctl", "1"), false),
        (None, restored("monday"), true),
        (Some(restored("monday")), restored("friday"), true),
        (Some(restored("monday")), restored("monday"), false),
    ];
    for (old, new, wanted) in cases {
        let old = old.map(|metadata| json!({"metadata": metadata}).to_string());
        let new = json!({"metadata": new, "spec": {"kubelet": {}}}).to_string();
        let parse = |json| Object::parse(json).unwrap();
        let write = Write { group: Group::Own, is_template: false, new: parse(&new), old: old.as_deref().map(parse) };
        assert_eq!(write.is_exempt(false), wanted, "{old:?} {new}");
        assert_eq!(write.is_exempt(true), wanted || old.is_none(), "paused: {old:?} {new}");
    }
}

#[test]
fn an_answer_holds_the_fix_and_is_within_the_api_servers_limits() {
    let denial = answer(None, &config(json!({"maxPod": 58})), at(&["v1.34.0"])).denial.unwrap();
    assert!(denial.starts_with("spec.template.spec.kubelet.config.maxPod: "), "{denial}");
    assert!(denial.ends_with("did you mean maxPods? [kubelet-config-unknown]"), "{denial}");

    let keys: serde_json::Map<_, _> = (0..50).map(|n| (format!("{n}\u{1b}\n{}", "é".repeat(200)), json!(1))).collect();
    let spec = json!({"kubelet": {"config": keys}, "ignoreChecks": ["kubelet-config-unknown"]});
    let warnings = answer(None, &spec, unused()).warnings;
    assert!(warnings.last().unwrap().starts_with("and 4"), "{warnings:#?}");
    assert!(warnings.concat().chars().count() <= 4096 && !warnings.concat().contains(char::is_control));
}

#[test]
fn nothing_is_decided_out_of_time() {
    assert_eq!(decide(&review(None, &config(json!({"maxPod": 58})), at(&[])), &|| false), None);
}

#[test]
fn the_owner_and_its_infrastructure_give_warnings() {
    let mut group = deployment("v1.34.0", json!({"strategy": {"type": "OnDelete"}}));
    let instance = json!({"spec": {"template": {"spec": {"instanceType": "g5.xlarge"}}}});
    group.infrastructure = Some(from_value(instance).map(std::sync::Arc::new).unwrap());
    let spec = json!({"updatePolicy": "Replace", "instance": {"localStorage": {"strategy": "RAID10"}}});
    let Answer { denial, warnings } = answer(None, &spec, (vec![group], None));
    assert_eq!(denial, None);
    for part in ["[replace-disabled]", "[instance-too-small]", "unless the node group's version or infrastructure"] {
        assert!(warnings.iter().any(|warning| warning.contains(part)), "{part}: {warnings:#?}");
    }
}

#[test]
fn a_spec_that_is_too_large_to_parse_gets_the_finding_of_the_checks() {
    let many = |item: Value| Value::from(vec![item; 6000]);
    let specs = [
        config(json!({"x": many(json!({"a": [0, -1.5, "<\n>", null, true]})), "y": {}})),
        json!({"containerd": {"config": "a = 1", "baseRuntimeSpec": {"x": many(json!({"a": 0}))}}}),
        json!({"files": many(json!({"path": "/a"}))}),
        json!({"containerd": {"registries": [{"host": "a", "mirrors": many(json!({"url": "b"}))}]}}),
        json!({"mounts": [["a"], vec!["a"; 60_000]]}),
    ];
    for spec in specs {
        let stored = spec.to_string().replace('<', "\\u003c");
        let early = Finding::from(read_spec(&stored, false).unwrap_err());
        let review = review(None, &spec, unused());
        assert_eq!([early], *judging::findings(&from_value(spec).unwrap(), &review, None, None));
    }
    let spread = json!({"mounts": vec![vec!["a"; 100]; 1000]}).to_string();
    assert!(read_spec(&spread, false).unwrap_err().to_string().contains("101002 values in all"));
}

#[test]
fn a_map_that_is_null_reads_as_empty() {
    fn visit(schema: &Value, wrap: &dyn Fn(Value) -> Value) {
        if schema["nullable"] == true {
            let spec = wrap(Value::Null).to_string();
            assert_eq!(read_spec(&spec, true).ok(), Some(Spec::default()), "{spec}");
        }
        let fields = schema["properties"].as_object().into_iter().flatten().map(|(name, field)| (name.as_str(), field));
        for (name, field) in fields.chain(schema.get("additionalProperties").map(|field| ("any", field))) {
            visit(field, &|value| wrap(json!({name: value})));
        }
    }
    visit(&nodeadm_api::crd::template_spec_schema()["properties"]["template"], &|value| json!({"template": value}));
}
