//! `diff` between two files.

use std::fs;

use nodeadm_e2e::api::{items, merged, text, yaml_documents};
use nodeadm_e2e::cli::{Outcome, run};
use nodeadm_e2e::tools;
use serde_json::{Value, json};

pub fn read(path: &str) -> String {
    fs::read_to_string(tools::repository(path)).unwrap()
}

pub fn diff(old: &str, new: &str, format: &str) -> Outcome {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, old).unwrap();
    run(&["diff", "-o", format, file.path().to_str().unwrap(), "-"], new)
}

#[test]
fn each_kind_of_change_has_its_consequence() {
    let (deployment, pool) =
        (read("examples/machine-deployment.yaml"), read("templates/cluster-template-machinepool.yaml"));
    let class = read("templates/clusterclass-eks-nodeadm.yaml");
    let replacing = deployment.replace("      secretsManager:", "      updatePolicy: Replace\n      secretsManager:");
    let managed = pool.replace("AWSMachinePool", "AWSManagedMachinePool");
    let commands = "spec: {preNodeadmCommands: [a]}";
    let edited = |manifest: &str, spec: &str| manifest.replace("workers\nspec: {}", &format!("workers\n{spec}"));
    for (old, new, consequence, code) in [
        (&deployment, deployment.replace("preNodeadm", "preBootstrap"), "nothing", 0),
        (&deployment, replacing.clone(), "nothing", 0),
        (&deployment, deployment.replace("500Mi", "1Gi"), "new-nodes", 1),
        (&replacing, replacing.replace("500Mi", "1Gi"), "replace", 1),
        (&deployment, deployment.replace("nodeadm.bootstrap", "bootstrap"), "replace", 1),
        (&pool, edited(&pool, commands), "new-nodes", 1),
        (&pool, edited(&pool, "spec: {preNodeadmCommands: [a], updatePolicy: Replace}"), "replace", 1),
        (&managed, edited(&managed, commands), "replace", 1),
        (&managed, edited(&managed, "spec: {preNodeadmCommands: [a], updatePolicy: Freeze}"), "nothing", 1),
        (&class, class.replace("      kubelet:", "      updatePolicy: Freeze\n      kubelet:"), "replace", 1),
        (&deployment, "{kind: Namespace, metadata: {name: default}}".to_owned(), "removed", 1),
    ] {
        let outcome = diff(old, &new, "json");
        assert_eq!(
            (text(&outcome.json()["nodeGroups"][0]["consequence"]), outcome.code),
            (consequence, code),
            "{outcome:#?}"
        );
    }
    let new = deployment.replace("500Mi", "1Gi").replace("Befugte", "alle");
    let shown = diff(&deployment, &new, "text").stdout;
    let wanted = "  @@ file /etc/motd @@\n  - Zugriff nur für Befugte\n  + Zugriff nur für alle\n  @@ kubelet.config.evictionHard.memory.available @@\n  - 500Mi\n  + 1Gi\n";
    assert!(
        shown.starts_with("MachineDeployment default/workers: new nodes only") && shown.contains(wanted),
        "{shown}"
    );
    assert_eq!(diff(&deployment, &deployment.replace("500Mi", "500MB"), "text").code, 2);
}

fn consequences(outcome: &Outcome) -> String {
    let json = outcome.json();
    items(&json["nodeGroups"]).iter().map(|group| text(&group["consequence"])).collect::<Vec<_>>().join(" ")
}

/// Merges each patch into the object of its kind, or adds it as a new object if it has an `apiVersion`.
pub fn edited(manifest: &str, patches: &Value) -> String {
    let mut objects = yaml_documents(manifest);
    for (kind, patch) in patches.as_object().unwrap() {
        match objects.iter_mut().find(|object| object["kind"] == *kind) {
            Some(object) => *object = merged(object.take(), patch),
            None => objects.push(merged(json!({"kind": kind}), patch)),
        }
    }
    objects.iter().map(|object| format!("---\n{object}\n")).collect()
}

/// Each row is what both sides have, the edit, and its consequence.
#[track_caller]
fn assert_rows(manifest: &str, rows: &[(Value, Value, &str)]) {
    for (both, edit, wanted) in rows {
        let old = edited(manifest, both);
        let outcome = diff(&old, &edited(&old, edit), "json");
        assert_eq!(consequences(&outcome), *wanted, "{both} {edit} {outcome:#?}");
        match *wanted {
            "nothing" => assert!(outcome.code < 2),
            "refused" => assert_eq!(outcome.code, 2),
            _ => assert_eq!(outcome.code, 1),
        }
    }
}

pub fn inner(kind: &str, spec: Value) -> Value {
    json!({kind: {"spec": {"template": {"spec": spec}}}})
}

pub fn outer(kind: &str, spec: Value) -> Value {
    json!({kind: {"spec": spec}})
}

#[test]
fn a_deployment_is_judged_with_its_owner_and_machine_template() {
    let none = || json!({});
    let config = |spec| inner("NodeadmConfigTemplate", spec);
    let (replacing, edit) = (config(json!({"updatePolicy": "Replace"})), config(json!({"postNodeadmCommands": ["a"]})));
    let after = |time: Value| outer("MachineDeployment", json!({"rollout": {"after": time}}));
    let strategy = |kind| outer("MachineDeployment", json!({"rollout": {"strategy": {"type": kind}}}));
    let version = |version| inner("MachineDeployment", json!({"version": version}));
    let label = |value| config(json!({"updatePolicy": "Replace", "kubelet": {"labels": {"site": value}}}));
    let flux = |value| json!({"Kustomization": {"apiVersion": "kustomize.toolkit.fluxcd.io/v1", "metadata": {"name": "a"}, "spec": {"postBuild": {"substitute": {"SITE": value}}}}});
    let elsewhere = inner(
        "MachineDeployment",
        json!({"bootstrap": {"configRef": {"apiGroup": "bootstrap.cluster.x-k8s.io", "kind": "EKSConfigTemplate"}}}),
    );
    let ours = inner(
        "MachineDeployment",
        json!({"bootstrap": {"configRef": {"apiGroup": "nodeadm.bootstrap.cluster.x-k8s.io", "kind": "NodeadmConfigTemplate"}}}),
    );
    let old_time = || after("2026-01-01T00:00:00Z".into());
    assert_rows(
        &read("examples/machine-deployment.yaml"),
        &[
            (none(), old_time(), "replace"),
            (old_time(), after("2025-01-01T00:00:00Z".into()), "nothing"),
            (old_time(), after(Value::Null), "nothing"),
            (none(), inner("MachineDeployment", json!({"failureDomain": "us-west-2b"})), "replace"),
            (none(), outer("MachineDeployment", json!({"replicas": 9})), "scale"),
            (none(), version("v1.34.9"), "replace"),
            (version("${OLD}"), version("${NEW}"), "unknown"),
            (none(), inner("AWSMachineTemplate", json!({"instanceType": "c7i.large"})), "refused"),
            (none(), inner("AWSMachineTemplate", json!({"hostAffinity": "default"})), "nothing"),
            (none(), config(json!({"kubelet": {"config": {"maxPod": 1}}})), "refused"),
            (strategy("OnDelete"), version("v1.34.9"), "new-nodes"),
            (strategy("OnDelete"), strategy("RollingUpdate"), "unknown"),
            (merged(strategy("OnDelete"), &replacing), edit.clone(), "new-nodes"),
            (merged(old_time(), &replacing), edit.clone(), "new-nodes"),
            (merged(old_time(), &replacing), after(Value::Null), "unknown"),
            (label("${SITE}"), edit, "replace"),
            (label("${SITE}"), none(), "nothing"),
            (label("${SITE}"), label("paris"), "unknown"),
            (merged(label("${SITE}"), &flux("paris")), flux("rome"), "unknown unknown"),
            (elsewhere, ours, "replace"),
            (none(), inner("MachineDeployment", json!({"bootstrap": {"configRef": {"name": "wrokers"}}})), "unknown"),
        ],
    );
}

#[test]
fn a_value_that_cannot_be_read_is_never_guessed() {
    let file = json!([{"path": "/etc/token", "contentFrom": {"secret": {"name": "token", "key": "value"}}}]);
    let using = inner(
        "NodeadmConfigTemplate",
        json!({"updatePolicy": "Replace", "files": file, "ignoreChecks": ["secret-in-userdata"]}),
    );
    let sops = |value| json!({"Secret": {"apiVersion": "v1", "metadata": {"name": "token"}, "sops": {}, "data": {"value": format!("ENC[{value}]")}}});
    let external = |key| json!({"ExternalSecret": {"apiVersion": "external-secrets.io/v1", "metadata": {"name": "a"}, "spec": {"target": {"name": "token"}, "dataFrom": [{"extract": {"key": key}}]}}});
    let masked =
        json!({"Secret": {"apiVersion": "v1", "metadata": {"name": "token"}, "data": {"value": "KipTT1BTKio="}}});
    let with = |source| merged(using.clone(), &source);
    assert_rows(
        &read("examples/machine-deployment.yaml"),
        &[
            (with(sops("a")), sops("a"), "nothing"),
            (with(sops("a")), sops("b"), "unknown"),
            (
                with(sops("a")),
                merged(sops("b"), &inner("NodeadmConfigTemplate", json!({"postNodeadmCommands": ["a"]}))),
                "replace",
            ),
            (with(external("a")), outer("ExternalSecret", json!({"refreshInterval": "1h"})), "nothing"),
            (with(external("a")), external("b"), "unknown"),
            (using.clone(), sops("a"), "unknown"),
            (with(token("**SOPS**")), token("**SOPS**"), "unknown"),
            (with(token("a")), token("**SOPS**"), "unknown"),
            (with(masked.clone()), masked, "unknown"),
        ],
    );
}

#[test]
fn a_pool_is_judged_with_capas_object() {
    let none = || json!({});
    let version = |version| inner("MachinePool", json!({"version": version}));
    let edit = outer("NodeadmConfig", json!({"postNodeadmCommands": ["a"], "updatePolicy": "Replace"}));
    let managed = edited(&read("examples/managed-node-group.yaml"), &version("v1.33.0"));
    let pool = |spec| outer("AWSManagedMachinePool", spec);
    assert_rows(
        &managed,
        &[
            (none(), pool(json!({"awsLaunchTemplate": {"instanceType": "c7i.large"}})), "replace"),
            (none(), pool(json!({"scaling": {"maxSize": 99}})), "nothing"),
            (none(), pool(json!({"amiType": "AL2023_x86_64_STANDARD"})), "refused"),
            (none(), pool(json!({"awsLaunchTemplate": null})), "unknown"),
            (none(), version("v1.34.0"), "replace"),
            (pool(json!({"awsLaunchTemplate": {"ami": {"id": "ami-1"}}})), version("v1.34.0"), "unknown"),
            (pool(json!({"awsLaunchTemplate": {"ami": {"id": "ami-1"}}})), version("v1.32.0"), "nothing"),
            (pool(json!({"awsLaunchTemplate": null})), version("v1.32.0"), "nothing"),
            (none(), outer("AWSManagedControlPlane", json!({"additionalTags": {"a": "b"}})), "replace"),
            (pool(json!({"awsLaunchTemplate": null})), edit.clone(), "nothing"),
            (
                outer("NodeadmConfig", json!({"updatePolicy": "Freeze"})),
                outer("NodeadmConfig", json!({"updatePolicy": "NewNodes"})),
                "unknown",
            ),
        ],
    );
    let pool = |spec| outer("AWSMachinePool", spec);
    let launch_template = |spec| pool(json!({"awsLaunchTemplate": spec}));
    let never_refreshed = || pool(json!({"refreshPreferences": {"disable": true}}));
    assert_rows(
        &managed.replace("AWSManagedMachinePool", "AWSMachinePool"),
        &[
            (none(), launch_template(json!({"instanceType": "c7i.large"})), "replace"),
            (none(), launch_template(json!({"sshKeyName": ""})), "nothing"),
            (none(), launch_template(json!({"instanceMetadataOptions": {"httpPutResponseHopLimit": 1}})), "replace"),
            (none(), launch_template(json!({"rootVolume": {"size": 99}})), "unknown"),
            (none(), version("v1.33.1"), "nothing"),
            (none(), version("v1.34.0"), "replace"),
            (launch_template(json!({"ami": {"id": "ami-1"}})), version("v1.34.0"), "nothing"),
            (never_refreshed(), launch_template(json!({"instanceType": "c7i.large"})), "new-nodes"),
            (never_refreshed(), edit, "new-nodes"),
        ],
    );
}

#[test]
fn groups_of_one_name_are_told_apart_by_their_folders() {
    let scratch = tempfile::tempdir().unwrap();
    let write = |path: &str, text: &str| {
        let path = scratch.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    };
    let group = |version: &str| {
        edited(&read("examples/machine-deployment.yaml"), &inner("MachineDeployment", json!({"version": version})))
    };
    for (path, version) in [
        ("old/b/x", "v1.32.0"),
        ("old/c/x", "v1.33.0"),
        ("new/a/x", "v1.34.0"),
        ("new/b/x", "v1.32.0"),
        ("new/c/renamed", "v1.33.0"),
    ] {
        write(&format!("{path}.yaml"), &group(version));
    }
    let [old, new] = ["old", "new"].map(|side| scratch.path().join(side).display().to_string());
    let compare = || run(&["diff", "-o", "json", &old, &new], "");
    assert_eq!(consequences(&compare()), "nothing nothing new-nodes");
    assert!(text(&compare().json()["nodeGroups"][2]["file"]).ends_with("new/a/x.yaml"));

    for side in ["old", "new"] {
        write(&format!("{side}/chart/Chart.yaml"), "apiVersion: v2\nname: a\nversion: 1.0.0\n");
        write(&format!("{side}/chart/templates/a.yaml"), "{{- if .Values.a }}\nkind: NodeadmConfig\n{{- end }}\n");
    }
    assert_eq!(consequences(&compare()), "nothing nothing new-nodes");
    write("new/chart/values.yaml", "a: true\n");
    assert_eq!(consequences(&compare()), "nothing nothing new-nodes unknown");
}

#[test]
fn a_topology_is_judged_by_what_its_class_makes_of_it() {
    let cluster = read("templates/cluster-template-topology.yaml").replace("${KUBERNETES_VERSION}", "v1.33.0");
    let manifest = format!("{}\n---\n{cluster}", read("templates/clusterclass-eks-nodeadm.yaml"));
    let none = || json!({});
    let topology = |topology| outer("Cluster", json!({"topology": topology}));
    let pods = |count| {
        topology(json!({"variables": [{"name": "region", "value": "us-west-2"}, {"name": "maxPods", "value": count}]}))
    };
    let external = || {
        outer("ClusterClass", json!({"patches": [{"name": "theirs", "external": {"generatePatchesExtension": "a"}}]}))
    };
    let base = |config| inner("NodeadmConfigTemplate", json!({"kubelet": {"config": config}}));
    assert_rows(
        &manifest,
        &[
            (pods(20), none(), "nothing"),
            (pods(20), pods(30), "replace"),
            (pods(20), topology(json!({"version": "v1.34.0"})), "replace"),
            (pods(20), inner("AWSMachineTemplate", json!({"sshKeyName": "other"})), "replace"),
            (pods(20), base(json!({"podPidsLimit": 999})), "replace"),
            (pods(20), base(json!({"maxPods": 40})), "nothing"),
            (merged(pods(20), &external()), none(), "nothing"),
            (merged(pods(20), &external()), pods(30), "unknown"),
        ],
    );
}

fn token_file(permissions: &str) -> Value {
    let source = json!({"secret": {"name": "token", "key": "value"}});
    json!({"files": [{"path": "/etc/token", "permissions": permissions, "contentFrom": source}]})
}

fn token(value: &str) -> Value {
    json!({"Secret": {"apiVersion": "v1", "metadata": {"name": "token"}, "stringData": {"value": value}}})
}

fn encrypted_token(value: &str) -> Value {
    merged(token(&format!("ENC[{value}]")), &json!({"Secret": {"sops": {}}}))
}

fn consent() -> Value {
    json!({"ignoreChecks": ["secret-in-userdata"]})
}

#[test]
fn a_spec_that_is_refused_already_stops_only_a_change_of_its_own_inputs() {
    let config = |spec| inner("NodeadmConfigTemplate", spec);
    let spec = merged(token_file("0600"), &json!({"updatePolicy": "Replace"}));
    let with = |secret: Value| merged(config(spec.clone()), &secret);
    let edit = || config(json!({"postNodeadmCommands": ["a"]}));
    assert_rows(
        &read("examples/machine-deployment.yaml"),
        &[
            (with(token("a")), outer("MachineDeployment", json!({"replicas": 9})), "scale"),
            (with(token("a")), inner("MachineDeployment", json!({"failureDomain": "us-west-2b"})), "replace"),
            (with(token("a")), edit(), "refused"),
            (with(token("a")), token("b"), "refused"),
            (with(encrypted_token("a")), encrypted_token("b"), "refused"),
            (with(token("a")), config(consent()), "nothing"),
            (with(encrypted_token("a")), config(consent()), "nothing"),
            (with(token("a")), merged(config(consent()), &edit()), "unknown"),
        ],
    );
    let config = |spec| outer("NodeadmConfig", spec);
    let managed = read("examples/managed-node-group.yaml");
    assert_rows(&managed, &[(merged(config(token_file("0600")), &token("a")), config(consent()), "nothing")]);
    let refused = edited(&managed, &config(token_file("0600")));
    let outcome = diff(&refused, &refused, "text");
    assert!(outcome.code == 0 && outcome.stderr.contains("error[secret-in-userdata]"), "{outcome:#?}");

    let strict = |manifest: &str| run(&["check", "--strict", "-"], manifest);
    let outcome = strict(&edited(&refused, &config(consent())));
    assert!(outcome.code == 0 && outcome.stdout.contains("warning[secret-in-userdata]"), "{outcome:#?}");
    let mistyped = json!({"ignoreChecks": ["secret-in-userdata", "no-such-rule"]});
    assert_eq!(strict(&edited(&refused, &config(mistyped))).code, 1);
}

#[test]
fn a_respelt_mode_releases_no_held_change() {
    let config = |permissions| outer("NodeadmConfig", merged(token_file(permissions), &consent()));
    let with = |permissions, secret: Value| merged(config(permissions), &secret);
    assert_rows(
        &read("examples/managed-node-group.yaml"),
        &[
            (with("0600", token("a")), config("600"), "nothing"),
            (with("0600", token("a")), with("600", token("b")), "nothing"),
            (with("0600", encrypted_token("a")), with("600", encrypted_token("b")), "nothing"),
            (with("0600", token("a")), with("0640", token("b")), "replace"),
        ],
    );
}

#[test]
fn a_rollout_that_waits_still_counts() {
    let replacing = inner("NodeadmConfigTemplate", json!({"updatePolicy": "Replace"}));
    let with = |spec| merged(replacing.clone(), &outer("MachineDeployment", spec));
    let edit = || inner("NodeadmConfigTemplate", json!({"postNodeadmCommands": ["a"]}));
    assert_rows(
        &read("examples/machine-deployment.yaml"),
        &[
            (with(json!({"paused": true})), edit(), "replace"),
            (with(json!({"paused": true})), with(json!({"paused": false})), "unknown"),
            (with(json!({"rollout": {"after": "2999-01-01T00:00:00Z"}})), edit(), "replace"),
        ],
    );
}

#[test]
fn no_doubt_hides_a_certain_refusal() {
    let mistyped = inner("MachineDeployment", json!({"bootstrap": {"configRef": {"name": "wrokers"}}}));
    let resized = inner("AWSMachineTemplate", json!({"instanceType": "c7i.large"}));
    assert_rows(&read("examples/machine-deployment.yaml"), &[(json!({}), merged(mistyped, &resized), "refused")]);
}

#[test]
fn what_reaches_running_nodes_is_never_nothing() {
    let none = || json!({});
    let replicas = |count: Value| outer("MachineDeployment", json!({"replicas": count}));
    let metadata =
        |kind: &str, field: &str, key: &str| outer(kind, json!({"template": {"metadata": {field: {key: "a"}}}}));
    let label = |key| metadata("MachineDeployment", "labels", key);
    let taint = |when| {
        inner("MachineDeployment", json!({"taints": [{"key": "a", "effect": "NoExecute", "propagation": when}]}))
    };
    let bounds = ["min", "max"].map(|end| format!("cluster.x-k8s.io/cluster-api-autoscaler-node-group-{end}-size"));
    let autoscaled = json!({"MachineDeployment": {"metadata": {"annotations": {&bounds[0]: "1", &bounds[1]: "9"}}}});
    let edit = || inner("NodeadmConfigTemplate", json!({"postNodeadmCommands": ["a"]}));
    assert_rows(
        &read("examples/machine-deployment.yaml"),
        &[
            (replicas(20.into()), replicas(0.into()), "scale"),
            (none(), replicas(Value::Null), "scale"),
            (autoscaled, replicas(Value::Null), "nothing"),
            (none(), replicas("${COUNT}".into()), "unknown"),
            (none(), merged(replicas(0.into()), &edit()), "scale"),
            (none(), merged(replicas(0.into()), &inner("MachineDeployment", json!({"version": "v1.34.0"}))), "replace"),
            (none(), label("node-role.kubernetes.io/worker"), "in-place"),
            (none(), label("team.node-restriction.kubernetes.io/name"), "in-place"),
            (
                label("node.cluster.x-k8s.io/team"),
                outer("MachineDeployment", json!({"template": {"metadata": null}})),
                "in-place",
            ),
            (none(), merged(label("node.cluster.x-k8s.io/team"), &edit()), "in-place"),
            (none(), label("a.node-role.kubernetes.io/worker"), "nothing"),
            (none(), label("mynode.cluster.x-k8s.io/team"), "nothing"),
            (none(), metadata("MachineDeployment", "annotations", "node.cluster.x-k8s.io/a"), "in-place"),
            (none(), metadata("MachineDeployment", "annotations", "node-role.kubernetes.io/a"), "nothing"),
            (none(), taint("Always"), "in-place"),
            (none(), taint("OnInitialization"), "new-nodes"),
        ],
    );
    let elsewhere =
        || json!({"MachinePool": {"metadata": {"annotations": {"cluster.x-k8s.io/replicas-managed-by": "a"}}}});
    let most = |size| outer("AWSManagedMachinePool", json!({"scaling": {"maxSize": size}}));
    assert_rows(
        &read("examples/managed-node-group.yaml"),
        &[
            (none(), outer("MachinePool", json!({"replicas": 1})), "scale"),
            (elsewhere(), outer("MachinePool", json!({"replicas": 1})), "nothing"),
            (none(), most(5), "nothing"),
            (none(), most(2), "scale"),
            (elsewhere(), most(5), "scale"),
            (elsewhere(), most(50), "nothing"),
            (none(), metadata("MachinePool", "labels", "node.cluster.x-k8s.io/team"), "unknown"),
        ],
    );
    let workers = |fields| {
        let group = merged(json!({"class": "workers", "name": "workers", "replicas": 20}), &fields);
        outer("Cluster", json!({"topology": {"workers": {"machineDeployments": [group]}}}))
    };
    assert_rows(
        &class_and_cluster(),
        &[
            (workers(none()), workers(json!({"replicas": 0})), "scale"),
            (workers(none()), workers(json!({"metadata": {"labels": {"node.cluster.x-k8s.io/a": "b"}}})), "in-place"),
        ],
    );
}

pub fn class_and_cluster() -> String {
    let cluster = read("templates/cluster-template-topology.yaml").replace("${KUBERNETES_VERSION}", "v1.33.0");
    format!("{}\n---\n{}", read("templates/clusterclass-eks-nodeadm.yaml"), cluster.replace("${CLUSTER_NAME}", "prod"))
}

#[test]
fn a_class_cannot_change_the_kind_of_a_groups_bootstrap_template() {
    for ours in [class_and_cluster(), read("templates/clusterclass-eks-nodeadm.yaml")] {
        let shared = ours.replace("nodeadm.bootstrap", "bootstrap");
        let theirs = shared.replace("NodeadmConfigTemplate", "EKSConfigTemplate");
        for (old, new) in [(&theirs, &ours), (&ours, &theirs), (&shared, &ours), (&theirs, &shared)] {
            let outcome = diff(old, new, "json");
            assert_eq!((consequences(&outcome).as_str(), outcome.code), ("refused", 2), "{outcome:#?}");
            assert!(outcome.stdout.contains("add a group under a new name"), "{outcome:#?}");
        }
    }
    let ours = class_and_cluster();
    let theirs = ours.replace("nodeadm.bootstrap", "bootstrap").replace("NodeadmConfigTemplate", "EKSConfigTemplate");
    let renamed = ours.replace("name: workers", "name: workers-al2023");
    assert_eq!(consequences(&diff(&theirs, &renamed, "json")), "new-nodes");
}
