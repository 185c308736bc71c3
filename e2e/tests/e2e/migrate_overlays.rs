//! What `migrate` makes of overlays, judged by kustomize.

use std::fs;
use std::process::Command;

use nodeadm_e2e::api::{items, yaml_documents};
use nodeadm_e2e::cli::{self, Outcome, run};
use nodeadm_e2e::process::succeed;
use nodeadm_e2e::tools::{self, Need};
use nodeadm_e2e::tree::folder_of;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Sites, Test, tests};

pub fn tests() -> Vec<Test> {
    tests![[Need::Program("kustomize")];
        a_migrated_overlay_builds_what_its_old_build_migrates_to,
        a_later_edit_of_the_base_reaches_an_overlay_that_sets_one_flag,
        a_patch_that_is_left_still_finds_its_renamed_machine_template,
        what_is_built_wrong_afterwards_is_left_for_the_user,
        an_overlay_of_a_class_reaches_both_the_old_groups_and_their_twins,
    ]
}

fn read(file: &str) -> String {
    fs::read_to_string(tools::repository(&format!("e2e/cases/{file}"))).unwrap()
}

fn on_base(files: &str) -> TempDir {
    let all = read("al2-overlays.txt");
    folder_of(&format!("{}{files}", all.split("=== spot/").next().unwrap()))
}

fn build(folder: &TempDir, root: &str) -> String {
    succeed(Command::new(tools::program("kustomize")).arg("build").arg(folder.path().join(root)), b"")
}

fn migrate(folder: &TempDir, paths: &[&str]) -> Outcome {
    let mut command = cli::command();
    command.env("PATH", tools::program("kustomize").parent().unwrap()).current_dir(folder.path());
    cli::finish(command.args(["migrate", "--write", "--strict"]).args(paths), "")
}

/// Parses the manifests, and sorts the objects and the flags, whose order means nothing.
fn meaning(manifests: &str) -> Vec<Value> {
    let mut objects = yaml_documents(manifests);
    objects.sort_by_key(|object| format!("{} {}", object["kind"], object["metadata"]["name"]));
    for object in &mut objects {
        if let Some(Value::Array(flags)) = object.pointer_mut("/spec/template/spec/kubelet/flags") {
            flags.sort_by_key(Value::to_string);
        }
    }
    objects
}

fn of_kind(manifests: &str, kind: &str) -> Vec<Value> {
    meaning(manifests).into_iter().filter(|object| object["kind"] == kind).collect()
}

fn a_migrated_overlay_builds_what_its_old_build_migrates_to(_: &Sites) {
    let folder = folder_of(&read("al2-overlays.txt"));
    let overlays = ["merge", "operations", "middle", "top"];
    let wanted = overlays.map(|overlay| meaning(&run(&["migrate", "-"], build(&folder, overlay)).stdout));
    let outcome = migrate(&folder, &["."]);
    assert_eq!(outcome.code, 0, "{}", outcome.stderr);
    assert!(outcome.stderr.contains("base/nodes.yaml: 3 node groups are built from this file"), "{}", outcome.stderr);
    for (overlay, wanted) in overlays.iter().zip(wanted) {
        assert_eq!(meaning(&build(&folder, overlay)), wanted, "{overlay}");
    }
}

fn config_patch(name: &str, arguments: &str) -> String {
    format!(
        "apiVersion: bootstrap.cluster.x-k8s.io/v1beta2\nkind: EKSConfigTemplate\nmetadata: {{name: {name}}}\n\
         spec: {{template: {{spec: {{kubeletExtraArgs: {arguments}}}}}}}\n"
    )
}

fn a_later_edit_of_the_base_reaches_an_overlay_that_sets_one_flag(_: &Sites) {
    for patches in ["patches: [{path: p.yaml}]", "patchesStrategicMerge: [p.yaml]"] {
        let patch = config_patch("workers", "{max-pods: '58'}");
        let folder =
            on_base(&format!("=== o/kustomization.yaml\nresources: [../base]\n{patches}\n=== o/p.yaml\n{patch}"));
        let outcome = migrate(&folder, &["."]);
        assert_eq!(outcome.code, 0, "{}", outcome.stderr);
        let base = folder.path().join("base/nodes.yaml");
        fs::write(&base, fs::read_to_string(&base).unwrap().replace("--v=2", "--v=5")).unwrap();
        let template = of_kind(&build(&folder, "o"), "NodeadmConfigTemplate").remove(0);
        let flags = json!(["--max-pods=58", "--node-labels=team=none", "--v=5"]);
        assert_eq!(template["spec"]["template"]["spec"]["kubelet"]["flags"], flags);
    }
}

fn a_patch_that_is_left_still_finds_its_renamed_machine_template(_: &Sites) {
    let folder = on_base(
        "=== o/kustomization.yaml\nresources: [../base]\npatches: [{path: p.yaml}]\n=== o/p.yaml\n\
         apiVersion: infrastructure.cluster.x-k8s.io/v1beta2\nkind: AWSMachineTemplate\nmetadata: {name: workers}\n\
         spec: {template: {spec: {ami: {id: ami-1}}}}\n",
    );
    let outcome = migrate(&folder, &["."]);
    assert!(outcome.code == 1 && outcome.stderr.contains("it decides the image"), "{}", outcome.stderr);
    let template = of_kind(&build(&folder, "o"), "AWSMachineTemplate").remove(0);
    assert_eq!(template["spec"]["template"]["spec"]["ami"]["id"], "ami-1");
}

fn what_is_built_wrong_afterwards_is_left_for_the_user(_: &Sites) {
    let flux = |target: &str, path: &str| {
        let patch = json!([{"op": "add", "path": format!("/spec/template/spec/{path}"), "value": "3"}]).to_string();
        format!(
            "=== .git/HEAD\n=== flux/a.yaml\napiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {{name: a}}\n\
             spec: {{path: ./base, sourceRef: {{kind: GitRepository, name: flux-system}}, patches: [{{target: {target}, patch: '{patch}'}}]}}\n"
        )
    };
    let transformer = format!(
        "=== o/kustomization.yaml\nresources: [../base]\ntransformers: [t.yaml]\n=== o/t.yaml\n{}\n",
        json!({"apiVersion": "builtin", "kind": "PatchTransformer", "metadata": {"name": "t"}, "patch": config_patch("workers", "{v: '3'}")})
    );
    let replacement = "=== o/kustomization.yaml\nresources: [../base]\nreplacements:\n- source: {kind: AWSMachineTemplate}\n  \
                       targets: [{select: {kind: MachineDeployment}, fieldPaths: [spec.clusterName]}]\n";
    let on_flags = flux("{kind: EKSConfigTemplate}", "kubeletExtraArgs/v");
    for (files, given, said) in [
        (on_flags.clone(), ".", "another spec.template.spec.kubelet.flags"),
        (on_flags, "base", "another spec.template.spec.kubelet.flags"),
        (flux("{kind: AWSMachineTemplate, name: workers}", "instanceType"), ".", "infrastructureRef.instanceType"),
        (transformer, ".", "the result no longer builds"),
        (replacement.to_owned(), ".", "another spec.clusterName"),
    ] {
        let outcome = migrate(&on_base(&files), &[given]);
        let is_said = |line: &str| line.contains("left for you") && line.contains(said);
        assert!(outcome.code == 1 && outcome.stderr.lines().any(is_said), "{files}{}", outcome.stderr);
    }
}

const OVER_CLASS: &str = "resources: [../base]
patches:
  - path: config.yaml
  - target: {kind: AWSMachineTemplate, name: base}
    patch: |
      - {op: replace, path: /spec/template/spec/instanceType, value: c7i.large}
  - target: {kind: Cluster}
    patch: |
      - {op: replace, path: /spec/topology/workers/machineDeployments/1/replicas, value: 7}
      - {op: add, path: /spec/topology/workers/machineDeployments/-, value: {class: general, name: more}}
      - {op: add, path: /spec/topology/workers/machineDeployments/2/replicas, value: 3}
      - {op: remove, path: /spec/topology/workers/machineDeployments/0}
replacements:
  - source: {kind: Cluster}
    targets:
      - select: {kind: EKSConfigTemplate}
        fieldPaths: [spec.template.spec.preBootstrapCommands.0]
";

const OVER_CLUSTER: &str = "resources: [../base]
patches:
  - patch: |
      apiVersion: cluster.x-k8s.io/v1beta2
      kind: Cluster
      metadata: {name: made}
      spec:
        topology:
          workers:
            machineDeployments:
              - {class: general, name: only, replicas: 2}
";

fn an_overlay_of_a_class_reaches_both_the_old_groups_and_their_twins(_: &Sites) {
    let folder = folder_of(&format!(
        "=== base/kustomization.yaml\nresources: [all.yaml]\n=== base/all.yaml\n{}=== a/kustomization.yaml\n{OVER_CLASS}\
         === a/config.yaml\n{}=== b/kustomization.yaml\n{OVER_CLUSTER}",
        read("al2-class.yaml").replace(
            "op: replace\n              path: /spec/template/spec/kubeletExtraArgs/node-labels",
            "op: add\n              path: /spec/template/spec/kubeletExtraArgs/provider-id"
        ),
        config_patch("base", "{v: '6'}")
    ));
    let before = build(&folder, "a");
    let outcome = migrate(&folder, &["."]);
    let mut left = outcome.stderr.lines().filter(|line| line.contains("left for you: "));
    assert!(left.all(|line| line.contains(" remove ")), "{}", outcome.stderr);
    assert!(outcome.stderr.contains("Applying this moves 3 node groups"), "{}", outcome.stderr);

    let after = build(&folder, "a");
    assert_eq!(of_kind(&after, "EKSConfigTemplate"), of_kind(&before, "EKSConfigTemplate"));
    let twin = of_kind(&after, "NodeadmConfigTemplate")[0]["spec"]["template"]["spec"].take();
    assert_eq!(twin["kubelet"]["flags"], json!(["--node-labels=team=none", "--v=6"]));
    assert_eq!(twin["preNodeadmCommands"], json!(["made"]));
    let machines = of_kind(&after, "AWSMachineTemplate");
    assert_eq!(machines[0], of_kind(&before, "AWSMachineTemplate")[0]);
    assert_eq!(machines[1]["spec"]["template"]["spec"]["instanceType"], "c7i.large");
    for (root, wanted) in [
        ("a", json!({"own": 7, "own-nodeadm": 7, "more": 3, "more-nodeadm": 3})),
        ("b", json!({"only": 2, "only-nodeadm": 2})),
    ] {
        let cluster = of_kind(&build(&folder, root), "Cluster").remove(0);
        let groups = items(&cluster["spec"]["topology"]["workers"]["machineDeployments"]).iter();
        assert_eq!(Value::from_iter(groups.map(|it| (it["name"].as_str().unwrap(), it["replicas"].clone()))), wanted);
    }
    assert!(migrate(&folder, &["."]).stderr.contains("Wrote 0 files"));
}
