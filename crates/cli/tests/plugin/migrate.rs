//! `migrate`.

use std::fs;
use std::path::Path;

use nodeadm_e2e::api::{text, yaml_documents};
use nodeadm_e2e::cli::{Outcome, run};
use serde_json::json;

#[test]
fn the_shared_group_and_a_node_config_move_to_the_own_group() {
    let example = "examples/machine-deployment-shared-group.yaml";
    let outcome = run(&["migrate", example], "");
    let original = std::fs::read_to_string(nodeadm_e2e::tools::repository(example)).unwrap();
    assert_eq!(
        yaml_documents(&outcome.stdout),
        yaml_documents(&original.replace(": bootstrap.cluster", ": nodeadm.bootstrap.cluster"))
    );
    assert!(outcome.stderr.contains("MachineDeployment default: applying this rolls it once"));

    let node_config = json!({"apiVersion": "node.eks.aws/v1alpha1", "kind": "NodeConfig", "spec": {"cluster": {"name": "a"}, "kubelet": {"flags": ["--v=2"]}}});
    let outcome = run(&["migrate", "-"], node_config.to_string());
    let template = yaml_documents(&outcome.stdout).remove(0);
    assert_eq!(
        (text(&template["kind"]), &template["spec"]["template"]["spec"]),
        ("NodeadmConfigTemplate", &json!({"kubelet": {"flags": ["--v=2"]}}))
    );
    assert!(outcome.stderr.contains("cluster.name is left out"));
}

fn write(folder: &Path) -> Outcome {
    run(&["migrate", "--write", folder.to_str().unwrap()], "")
}

/// What `--write` makes of one file, which a second run leaves alone.
fn written(bytes: &[u8]) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.yaml");
    fs::write(&path, bytes).unwrap();
    let outcome = write(folder.path());
    assert!(outcome.code == 0 && outcome.stdout.is_empty(), "{outcome:#?}");
    assert!(write(folder.path()).stderr.contains("Wrote 0 files"));
    fs::read(path).unwrap()
}

/// The text before and after a diff, whose lines start with a space, `-` or `+`.
fn sides(diff: &str) -> [String; 2] {
    ['+', '-'].map(|other| {
        let lines = diff.lines().skip(1).filter(|line| !line.starts_with(other));
        lines.map(|line| format!("{}\n", line.get(1..).unwrap_or_default())).collect()
    })
}

const GROUP: &str = r#"
 # The workers.
 ---
-apiVersion: bootstrap.cluster.x-k8s.io/v1beta2  # old
-kind: "EKSConfigTemplate"
+apiVersion: nodeadm.bootstrap.cluster.x-k8s.io/v1beta2  # old
+kind: "NodeadmConfigTemplate"
 metadata: {name: t}
 spec:
   template:
     spec:
-      kubeletExtraArgs:
-        v: "2" # until the incident is closed
-        # Billing reads this.
-        node-labels: team=${TEAM}
+      kubelet:
+        flags:
+          - --v=2 # until the incident is closed
+          # Billing reads this.
+          - --node-labels=team=${TEAM}

-      preBootstrapCommands: # first
+      preNodeadmCommands: # first
         - 'docker=no' # {"$imagepolicy": "flux-system:agent"}
         - |
           echo é # not a comment
 ---
 apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
 kind: AWSMachineTemplate
 metadata:
-  name: &name m
+  name: &name m-al2023
   labels:
-    group: *name
+    group: m
 spec:
   template:
     spec:
       additionalSecurityGroups: [{id: ${GROUP:=a}}]
-      ami: {eksLookupType: AmazonLinux}
+      ami: {eksLookupType: AmazonLinux2023}
+      cloudInit:
+        insecureSkipSecretsManager: true
 ---
 apiVersion: cluster.x-k8s.io/v1beta2
 kind: MachineDeployment
 metadata: {name: workers}
 spec:
   template:
     spec:
       bootstrap:
-        configRef: {name: t, kind: EKSConfigTemplate, apiGroup: bootstrap.cluster.x-k8s.io}
+        configRef: {name: t, kind: NodeadmConfigTemplate, apiGroup: nodeadm.bootstrap.cluster.x-k8s.io}
       infrastructureRef:
         <<: {apiGroup: infrastructure.cluster.x-k8s.io, kind: AWSMachineTemplate}
-        name: 'm'
+        name: 'm-al2023'
"#;

const EXPORT: &str = r#"
 apiVersion: v1
 kind: List
 items:
 - apiVersion: cluster.x-k8s.io/v1beta2
   kind: MachinePool
   metadata:
-    finalizers:
-    - machinepool.cluster.x-k8s.io
     name: p
-    uid: "1"
   spec:
-    providerIDList:
-    - aws:///a/i-1
     template:
       spec:
         bootstrap:
-          configRef: {apiGroup: bootstrap.cluster.x-k8s.io, kind: NodeadmConfig, name: c}
+          configRef: {apiGroup: nodeadm.bootstrap.cluster.x-k8s.io, kind: NodeadmConfig, name: c}
-          dataSecretName: c-nodeadm
-  status:
-    replicas: 1
 - apiVersion: v1
   kind: ConfigMap
   metadata:
     managedFields: [{manager: kubectl}]
     name: unrelated
     uid: "2"
   status: {}
 - {apiVersion: v1, kind: Service, metadata: {name: by-hand, creationTimestamp: null}, status: {}}
"#;

const JSON: &str = r#"
 {
-    "kind": "EKSConfig",
-    "apiVersion": "bootstrap.cluster.x-k8s.io/v1beta2",
+    "kind": "NodeadmConfig",
+    "apiVersion": "nodeadm.bootstrap.cluster.x-k8s.io/v1beta2",
     "metadata": {"name": "c"},
     "spec": {
-        "postBootstrapCommands": ["true"],
-        "containerRuntime": "containerd"
+        "postNodeadmCommands": ["true"]
     }
 }
"#;

#[test]
fn only_the_lines_that_must_change_do_however_the_file_was_saved() {
    let savings: [fn(&str) -> Vec<u8>; 4] = [
        |text| text.into(),
        |text| text.trim_end().into(),
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    for [old, new] in [GROUP, EXPORT, JSON].map(sides) {
        assert_eq!(run(&["migrate", "-"], &old).stdout, new);
        for saved in savings {
            let (result, wanted) = (written(&saved(&old)), saved(&new));
            assert!(result == wanted, "{}", String::from_utf8_lossy(&result));
        }
    }
}

#[test]
fn a_failure_leaves_every_file_as_it_was() {
    let (folder, [old, _]) = (tempfile::tempdir().unwrap(), sides(GROUP));
    fs::write(folder.path().join("a.yaml"), &old).unwrap();
    fs::write(folder.path().join("b.yaml"), "a: [").unwrap();
    assert_eq!(write(folder.path()).code, 2);
    assert_eq!(fs::read_to_string(folder.path().join("a.yaml")).unwrap(), old);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
    assert_eq!(run(&["migrate", "--write", "-"], &old).code, 2);
}

#[cfg(unix)]
#[test]
fn a_link_stays_a_link_and_a_file_keeps_its_mode() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let (folder, [old, new]) = (tempfile::tempdir().unwrap(), sides(GROUP));
    let [link, file] = ["a.yaml", "b.yaml"].map(|name| folder.path().join(name));
    fs::write(&file, old).unwrap();
    fs::set_permissions(&file, fs::Permissions::from_mode(0o640)).unwrap();
    symlink("b.yaml", &link).unwrap();
    assert!(write(folder.path()).stderr.contains("Wrote 1 file;"));
    assert!(link.is_symlink());
    assert_eq!(
        (fs::read_to_string(&file).unwrap(), file.metadata().unwrap().permissions().mode() & 0o777),
        (new, 0o640)
    );
}

fn eks_config(spec: &str) -> String {
    format!("apiVersion: bootstrap.cluster.x-k8s.io/v1beta2\nkind: EKSConfig\nmetadata: {{name: c}}\nspec: {spec}\n")
}

const NODE_CONFIG: &str = "apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec: {}\n";

#[test]
fn strict_fails_on_errors_and_on_what_is_left() {
    for (manifest, code, said) in [
        (eks_config("{containerRuntime: containerd}"), 0, "<stdin>:4: EKSConfig c: containerRuntime is not"),
        (eks_config("{boostrapCommandOverride: a}"), 1, "left for you: boostrapCommandOverride"),
        (eks_config("{kubeletExtraArgs: {no-such-flag: a}}"), 1, "error["),
        (eks_config("{}\nsops: {mac: a}"), 1, "SOPS"),
        (
            eks_config("\n  kubeletExtraArgs:\n    v: '2' # {\"$imagepolicy\": \"a:b\"}"),
            1,
            ":6: EKSConfig c: left for you: Flux",
        ),
        (format!("{NODE_CONFIG}kubelet: {{}}"), 1, "<stdin>:4: NodeConfig: left for you: kubelet is not"),
    ] {
        let outcome = run(&["migrate", "--strict", "-"], &manifest);
        assert!(outcome.code == code && outcome.stderr.contains(said), "{manifest}{outcome:#?}");
        assert_eq!(run(&["migrate", "-"], &manifest).code, 0);
    }
}

#[test]
fn addresses_are_split_a_pod_limit_sizes_the_reservation_and_names_differ() {
    let old = eks_config("{dnsClusterIP: '169.254.20.10, 10.96.0.10', useMaxPods: false}");
    let objects = yaml_documents(&run(&["migrate", "-"], [&old, NODE_CONFIG, NODE_CONFIG].join("---\n")).stdout);
    let kubelet = json!({"config": {"clusterDNS": ["169.254.20.10", "10.96.0.10"], "maxPods": 110}});
    assert_eq!(objects[0]["spec"]["kubelet"], kubelet);
    assert_eq!([1, 2].map(|index| text(&objects[index]["metadata"]["name"])), ["nodes", "nodes-2"]);
}

#[test]
fn check_warns_about_a_secret_name_only_in_a_manifest_with_a_reference() {
    let [export, _] = sides(EXPORT);
    let in_git = export.replace("    uid: \"1\"\n", "");
    let warns = |manifest: &str| run(&["check", "-"], manifest).stdout.contains("pool-secret-name");
    assert_eq!([&in_git, &export, &in_git.replace("configRef", "other")].map(|text| warns(text)), [true, false, false]);
}

#[test]
fn each_item_of_an_exported_list_keeps_its_layout_and_loses_the_servers_stamps() {
    let item = |name: &str, group: &str, kind: &str, stamp: &str, field: &str| {
        format!(
            "  - apiVersion: {group}bootstrap.cluster.x-k8s.io/v1beta2 # {name}\n    kind: {kind}\n    metadata:\n{stamp}      name: {name}\n    \
             spec:\n      {field}:\n      - |\n        echo {name}\n\n  # After {name}.\n"
        )
    };
    let machine = |reference: &str| {
        format!("  - {{apiVersion: cluster.x-k8s.io/v1beta1, kind: Machine, metadata: {reference}}}}}}}}}\n")
    };
    let old = ["a", "b"].map(|name| item(name, "", "EKSConfig", "      uid: u\n", "preBootstrapCommands")).concat()
        + &machine(
            "{uid: u, name: m}, spec: {bootstrap: {configRef: {uid: u, apiVersion: bootstrap.cluster.x-k8s.io/v1beta2, kind: EKSConfig, name: a",
        );
    let new = ["a", "b"].map(|name| item(name, "nodeadm.", "NodeadmConfig", "", "preNodeadmCommands")).concat()
        + &machine(
            "{name: m}, spec: {bootstrap: {configRef: {apiVersion: nodeadm.bootstrap.cluster.x-k8s.io/v1beta2, kind: NodeadmConfig, name: a",
        );
    let list = |items: &str| format!("apiVersion: v1\nitems:\n{items}kind: List\n");
    assert_eq!(String::from_utf8(written(list(&old).as_bytes())).unwrap(), list(&new));
}

#[test]
fn files_with_nothing_to_migrate_are_said_to_be_so() {
    let outcome = run(&["migrate", "--strict", "-"], "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n");
    assert!(outcome.code == 0 && outcome.stderr.starts_with("Found nothing to migrate"), "{outcome:?}");
}

#[test]
fn a_hash_in_a_value_is_no_comment_even_after_a_long_run_of_comments() {
    let config = format!(
        "apiVersion: bootstrap.cluster.x-k8s.io/v1beta2\nkind: EKSConfig\nmetadata: {{name: a}}\nspec:\n  \
         kubeletExtraArgs:\n{}    v: '2'\n  preBootstrapCommands:\n  - |\n    echo a # in the script\n",
        "    # note\n".repeat(120)
    );
    let migrated = run(&["migrate", "-"], config).stdout;
    assert_eq!(["# note", "# in the script"].map(|text| migrated.matches(text).count()), [120, 1], "{migrated}");
}

/// A node group of this kind with its config, and its infrastructure of that kind with this spec.
fn group_on(owner: &str, config: &str, kind: &str, spec: &str) -> Outcome {
    let group = format!(
        "apiVersion: cluster.x-k8s.io/v1beta1\nmetadata: {{name: g}}\nkind: {owner}\n  template:\n    spec:\n      \
         bootstrap: {{configRef: {{apiVersion: bootstrap.cluster.x-k8s.io/v1beta2, kind: {config}, name: c}}}}\n      \
         infrastructureRef: {{apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: {kind}, name: i}}\n"
    );
    let infrastructure = format!(
        "apiVersion: infrastructure.cluster.x-k8s.io/v1beta2\nkind: {kind}\nmetadata: {{name: i}}\nspec: {spec}\n"
    );
    run(&["migrate", "-"], [group, infrastructure, eks_config("{}").replace("EKSConfig", config)].join("---\n"))
}

#[test]
fn the_nvidia_lookup_goes_only_to_types_that_it_suits() {
    let gpu = "ami: {eksLookupType: AmazonLinuxGPU}";
    let template = |name: &str| {
        let spec = format!("{{template: {{spec: {{instanceType: {name}, {gpu}}}}}}}");
        group_on("MachineDeployment\nspec:", "EKSConfigTemplate", "AWSMachineTemplate", &spec)
    };
    let mixed = format!(
        "{{awsLaunchTemplate: {{{gpu}}}, mixedInstancesPolicy: {{overrides: [{{instanceType: trn1.2xlarge}}]}}}}"
    );
    for (outcome, image) in [
        (template("inf2.xlarge"), "Neuron image"),
        (template("g5g.xlarge"), "NVIDIA image for Arm"),
        (group_on("MachinePool\nspec:", "EKSConfig", "AWSMachinePool", &mixed), "Neuron image"),
    ] {
        let is_left = outcome.stderr.lines().any(|line| line.contains("left for you") && line.contains(image));
        assert!(is_left && !outcome.stdout.contains("2023GPU"), "{outcome:#?}");
    }
    let nvidia = template("g6.xlarge");
    assert!(nvidia.stdout.contains("AmazonLinux2023GPU") && !nvidia.stderr.contains("left for you"), "{nvidia:#?}");
}

#[test]
fn nodes_are_said_to_be_replaced_only_where_they_are() {
    let pool = "MachinePool\nspec:";
    for (owner, kind, spec, said) in [
        (pool, "AWSManagedMachinePool", "{amiType: AL2023_x86_64_STANDARD}", "stay as they are"),
        (pool, "AWSManagedMachinePool", "{awsLaunchTemplate: {ami: {id: ami-1}}}", "replaces every node"),
        (pool, "AWSMachinePool", "{refreshPreferences: {disable: true}}", "stay as they are"),
        ("MachineDeployment\nspec:\n  strategy: {type: OnDelete}", "AWSMachineTemplate", "{}", "stays as it is"),
    ] {
        let notes = group_on(owner, "NodeadmConfig", kind, spec).stderr;
        assert!(notes.contains(said) && notes.contains("replac") == said.contains("replac"), "{notes}");
    }
}
