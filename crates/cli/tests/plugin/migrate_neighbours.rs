//! `migrate` changes nothing that belongs to another group, cluster or tool.

use std::fs;

use nodeadm_e2e::api::{text, yaml_documents};
use nodeadm_e2e::cli::{Outcome, run};
use nodeadm_e2e::tree::folder_of;
use serde_json::Value;
use tempfile::TempDir;

const CONFIG: &str = "apiVersion: bootstrap.cluster.x-k8s.io/v1beta2\nkind: EKSConfigTemplate\nmetadata: {name: w}\nspec: {template: {spec: {}}}\n";
const TEMPLATE: &str = "apiVersion: infrastructure.cluster.x-k8s.io/v1beta2\nkind: AWSMachineTemplate\nmetadata: {name: w}\nspec: {template: {spec: {instanceType: m7i.large}}}\n";

fn group(metadata: &str, kind: &str) -> String {
    format!(
        "apiVersion: cluster.x-k8s.io/v1beta2\nkind: MachineDeployment\nmetadata: {metadata}\nspec:\n  template:\n    spec:\n      \
         bootstrap: {{configRef: {{apiGroup: bootstrap.cluster.x-k8s.io, kind: {kind}ConfigTemplate, name: w}}}}\n      \
         infrastructureRef: {{apiGroup: infrastructure.cluster.x-k8s.io, kind: AWSMachineTemplate, name: w}}\n"
    )
}

fn moving() -> String {
    [CONFIG, TEMPLATE, &group("{name: eks}", "EKS")].join("---\n")
}

fn write(folder: &TempDir, path: &str) -> Outcome {
    run(&["migrate", "--write", folder.path().join(path).to_str().unwrap()], "")
}

/// Also asserts that a second run changes nothing.
#[track_caller]
fn migrated(files: &str, path: &str) -> TempDir {
    let folder = folder_of(files);
    fs::create_dir(folder.path().join(".git")).unwrap();
    let outcome = write(&folder, path);
    assert_eq!(outcome.code, 0, "{outcome:#?}");
    assert!(write(&folder, path).stderr.contains("Wrote 0 files"), "{files}");
    folder
}

fn read(folder: &TempDir, file: &str) -> String {
    fs::read_to_string(folder.path().join(file)).unwrap()
}

fn names(folder: &TempDir, file: &str) -> Vec<String> {
    let name = |object: &Value| format!("{} {}", text(&object["kind"]), text(&object["metadata"]["name"]));
    yaml_documents(&read(folder, file)).iter().map(name).collect()
}

#[test]
fn a_machine_template_stays_for_a_group_that_does_not_move() {
    let kubeadm = group("{name: other}", "Kubeadm");
    for (file, other, given) in [
        ("a/other.yaml", kubeadm.clone(), "."),
        ("a/other.yaml", group("{name: other, namespace: prod}", "Kubeadm"), "."),
        ("a/other.yaml", group("{name: other}", "EKS") + "sops: {mac: a}\n", "."),
        ("a/other.yaml", kubeadm.clone(), "a/nodes.yaml"),
        ("b/other.yaml", kubeadm, "a"),
    ] {
        let folder = migrated(&format!("=== a/nodes.yaml\n{}=== {file}\n{other}", moving()), given);
        let result = read(&folder, "a/nodes.yaml");
        assert!(result.contains(TEMPLATE) && result.matches("w-al2023").count() == 2, "{other}{result}");
        assert_eq!(result.contains(CONFIG), other.contains("EKSConfig"), "{result}");
        assert_eq!(read(&folder, file), other);
    }
}

#[test]
fn another_clusters_machine_template_of_the_same_name_is_not_touched() {
    let (eks, kubeadm) = (group("{name: eks}", "EKS"), group("{name: other}", "Kubeadm"));
    let in_subfolders = format!("=== a/groups/w.yaml\n{CONFIG}---\n{eks}=== a/templates/w.yaml\n{TEMPLATE}");
    for (ours, file, other) in [
        (format!("=== a/nodes.yaml\n{}", moving()), "b/w.yaml", TEMPLATE.to_owned()),
        (in_subfolders, "b/templates/w.yaml", TEMPLATE.to_owned()),
        (format!("=== a.yaml\n{}", moving()), "b.yaml", format!("{TEMPLATE}---\n{kubeadm}")),
    ] {
        assert_eq!(read(&migrated(&format!("{ours}=== {file}\n{other}"), "."), file), other);
    }
}

#[test]
fn a_group_is_never_pointed_at_an_unrelated_template() {
    let unrelated = TEMPLATE.replace("name: w", "name: w-al2023").replace("m7i", "t3");
    for file in ["a/other.yaml", "shared/other.yaml"] {
        let folder = migrated(&format!("=== a/nodes.yaml\n{}=== {file}\n{unrelated}", moving()), ".");
        assert_eq!(read(&folder, "a/nodes.yaml").matches("name: w-al2023-2}").count(), 2);
        assert_eq!(read(&folder, file), unrelated);
    }
}

#[test]
fn clusters_that_share_templates_move_one_at_a_time() {
    let [a, b] = ["{name: a}", "{name: b}"].map(|metadata| group(metadata, "EKS"));
    let files = format!("=== a/shared.yaml\n{CONFIG}---\n{TEMPLATE}=== a/group.yaml\n{a}=== b/group.yaml\n{b}");
    let folder = migrated(&files, "a");
    let both =
        ["EKSConfigTemplate w", "NodeadmConfigTemplate w", "AWSMachineTemplate w", "AWSMachineTemplate w-al2023"];
    assert_eq!(names(&folder, "a/shared.yaml"), both);
    assert_eq!(read(&folder, "b/group.yaml"), b);

    let outcome = write(&folder, "b");
    assert!(outcome.stderr.contains("Wrote 1 file; 0 things left"), "{outcome:#?}");
    assert_eq!(read(&folder, "b/group.yaml").replace("name: b}", "name: a}"), read(&folder, "a/group.yaml"));
}

#[test]
fn what_a_generator_or_a_chart_reads_is_data() {
    let node_config = "apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec: {}\n";
    for (reader, given) in [
        ("kustomization.yaml\nsecretGenerator: [{name: a, files: [key=files/node.yaml]}]", "."),
        ("kustomization.yaml\nconfigMapGenerator: [{name: a, files: [files/node.yaml]}]", "files"),
        ("Chart.yaml\n{apiVersion: v2, name: a, version: 1.0.0}", "."),
    ] {
        let folder = migrated(&format!("=== {reader}\n=== files/node.yaml\n{node_config}"), given);
        assert_eq!(read(&folder, "files/node.yaml"), node_config);
        assert!(write(&folder, given).stderr.contains("reads this file as data"));
    }
}

#[test]
fn an_overlay_that_was_not_given_is_named() {
    let overlay =
        format!("=== b/kustomization.yaml\nresources: [../a]\npatches: [{{path: p.yaml}}]\n=== b/p.yaml\n{TEMPLATE}");
    let folder =
        folder_of(&format!("=== a/kustomization.yaml\nresources: [w.yaml]\n=== a/w.yaml\n{}{overlay}", moving()));
    fs::create_dir(folder.path().join(".git")).unwrap();
    let said = write(&folder, "a").stderr;
    assert!(said.contains("b/p.yaml:1: AWSMachineTemplate w: left for you: it must change too"), "{said}");
    assert_eq!(read(&folder, "b/p.yaml"), TEMPLATE);
}

#[cfg(unix)]
#[test]
fn a_file_keeps_its_hard_links_and_its_owner() {
    use std::os::unix::fs::{MetadataExt, chown};
    let folder = folder_of(&format!("=== a/w.yaml\n{}=== b/keep\n", moving()));
    let [file, link] = ["a/w.yaml", "b/w.yaml"].map(|name| folder.path().join(name));
    fs::hard_link(&file, &link).unwrap();
    // Only root can give a file away. For anyone else, the same inode shows that the owner would stay.
    let _ = chown(&file, Some(1234), Some(1234));
    let identity = || file.metadata().map(|it| (it.ino(), it.nlink(), it.uid(), it.gid())).unwrap();
    let before = identity();
    assert_eq!(write(&folder, ".").code, 0);
    assert_eq!(identity(), before);
    assert!(read(&folder, "b/w.yaml").contains("NodeadmConfigTemplate"));
}

#[cfg(unix)]
#[test]
fn hard_links_that_need_different_edits_are_refused() {
    let eks = group("{name: eks}", "EKS");
    let folder = folder_of(&format!("=== a/w.yaml\n{TEMPLATE}=== a/group.yaml\n{CONFIG}---\n{eks}=== b/keep\n"));
    fs::hard_link(folder.path().join("a/w.yaml"), folder.path().join("b/w.yaml")).unwrap();
    let outcome = write(&folder, ".");
    assert!(outcome.code == 2 && outcome.stderr.contains("hard links"), "{outcome:#?}");
    assert_eq!(read(&folder, "a/w.yaml"), TEMPLATE);
}
