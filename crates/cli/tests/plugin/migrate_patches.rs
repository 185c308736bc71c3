//! `migrate` on ClusterClass patches and overlays. The end-to-end tests hold the same files against the real programs.

use std::fs;

use nodeadm_e2e::api::yaml_documents;
use nodeadm_e2e::cli::run;
use nodeadm_e2e::tools;
use nodeadm_e2e::tree::folder_of;
use serde_json::{Value, json};

const LAST_ON_NODE: &str = "{op: add, path: /spec/template/spec/containerRuntime, value: containerd}";
const ON_IMAGE: &str = "{op: add, path: /spec/template/spec/ami, value: {eksLookupType: AmazonLinuxGPU}}";
const ON_EXTRA: &str = "{op: add, path: /spec/template/spec/kubeletExtraArgs, valueFrom: {variable: extra}}";

fn read(file: &str) -> String {
    fs::read_to_string(tools::repository(&format!("e2e/cases/{file}"))).unwrap()
}

fn class_with(old: &str, operation: &Value) -> String {
    read("al2-class.yaml").replace(old, &operation.to_string())
}

fn add(field: &str, value_from: Value) -> Value {
    json!({"op": "add", "path": format!("/spec/template/spec/{field}"), "valueFrom": value_from})
}

/// The userdata of one group's twin, by the ClusterClass preview.
#[track_caller]
fn migrated_userdata(class: &str, group: &str) -> String {
    let migrated = run(&["migrate", "--strict", "-"], class);
    let left = Vec::from_iter(migrated.stderr.lines().filter(|line| line.contains("left for you")));
    let is_only_removal = left.len() == 3 && left.iter().all(|line| line.contains(" remove "));
    assert!(migrated.code == 1 && is_only_removal && !migrated.stderr.contains("error["), "{migrated:#?}");
    assert_eq!(run(&["migrate", "-"], &migrated.stdout).stdout, migrated.stdout);
    run(&["render", "--name", &format!("{group}-nodeadm"), "-"], &migrated.stdout).stdout
}

#[test]
fn a_class_of_either_version_gives_each_group_what_it_had() {
    let mut objects = yaml_documents(&read("al2-class.yaml"));
    let class = &mut objects[4];
    let reference = |part: &mut Value| json!({"ref": part["templateRef"].take()});
    class["apiVersion"] = "cluster.x-k8s.io/v1beta1".into();
    for part in ["controlPlane", "infrastructure"] {
        class["spec"][part] = reference(&mut class["spec"][part]);
    }
    let worker = &mut class["spec"]["workers"]["machineDeployments"][0];
    let [bootstrap, infrastructure] = ["bootstrap", "infrastructure"].map(|part| reference(&mut worker[part]));
    *worker = json!({"class": "general", "template": {"bootstrap": bootstrap, "infrastructure": infrastructure}});
    let in_v1beta1: String = objects.iter().map(|object| format!("---\n{object}\n")).collect();

    for class in [read("al2-class.yaml"), in_v1beta1] {
        let (web, own) = (migrated_userdata(&class, "made-web"), migrated_userdata(&class, "made-own"));
        for part in ["--v=2", "--max-pods=58", "team=web", "a=b:NoSchedule", "- \"172.20.0.10", "echo patched"] {
            assert!(web.contains(part), "{part}: {web}");
        }
        assert!(!web.contains("team=none") && !web.contains("web-nodeadm"), "{web}");
        assert!(own.contains("--max-open-files=2000") && !own.contains("--max-pods"), "{own}");
    }
}

#[test]
fn the_old_groups_of_a_class_stay_as_they_are() {
    let old = yaml_documents(&read("al2-class.yaml"));
    let outcome = run(&["migrate", "-"], read("al2-class.yaml"));
    let new = yaml_documents(&outcome.stdout);
    assert!(old[..4].iter().all(|template| new.contains(template)), "{}", outcome.stdout);
    assert!(!outcome.stderr.contains("laid out anew"), "{}", outcome.stderr);
    for (index, list, key, added) in [
        (4, "/spec/workers/machineDeployments", "class", &["general-nodeadm"][..]),
        (5, "/spec/topology/workers/machineDeployments", "name", &["web-nodeadm", "own-nodeadm"]),
    ] {
        let [old, new] = [&old[index], &new[index + 2]].map(|it| it.pointer(list).unwrap().as_array().unwrap());
        let twins = new.strip_prefix(&old[..]).unwrap();
        assert_eq!(Vec::from_iter(twins.iter().map(|twin| twin[key].as_str().unwrap())), added);
    }
    let image = &new[6]["spec"]["patches"][2]["definitions"];
    let names = [0, 1].map(|index| &image[index]["selector"]["matchResources"]["machineDeploymentClass"]["names"]);
    assert_eq!(names, [&json!(["general"]), &json!(["general-nodeadm"])]);
}

#[test]
fn a_class_of_the_shared_group_gets_twins_too() {
    let class = read("class.yaml").replace("nodeadm.bootstrap.", "bootstrap.") + "---\n" + &read("topology.yaml");
    let outcome = run(&["migrate", "-"], &class);
    // Only the patch of the third group reads its name, in a form that is not rewritten.
    assert_eq!(outcome.stderr.matches("left for you: it reads the name or class").count(), 1);
    let migrated = outcome.stdout;
    for group in ["made-web", "made-batch"] {
        let userdata = |manifests: &str, name: &str| run(&["render", "--name", name, "-"], manifests).stdout;
        let old = userdata(&class, group);
        assert!(old.contains("NodeConfig"), "{group}");
        assert_eq!(userdata(&migrated, group), old);
        assert_eq!(userdata(&migrated, &format!("{group}-nodeadm")), old);
    }
}

#[test]
fn the_clusters_of_a_class_move_one_at_a_time() {
    let whole = read("al2-class.yaml");
    let (class, cluster) = whole.rsplit_once("---\n").unwrap();
    let folder = folder_of(&format!("=== class.yaml\n{class}=== a.yaml\n{cluster}=== b.yaml\n{cluster}"));
    let write = |file: &str| run(&["migrate", "--write", folder.path().join(file).to_str().unwrap()], "").stderr;
    let twins = |file: &str| fs::read_to_string(folder.path().join(file)).unwrap().matches("general-nodeadm").count();
    assert!(write("a.yaml").contains("migrate the class too"));
    write("class.yaml");
    assert!(write("a.yaml").contains("remove web once they have joined"));
    assert_eq!([twins("a.yaml"), twins("b.yaml")], [2, 0]);
}

#[test]
fn a_template_of_flags_keeps_its_meaning() {
    let map = "v: \"5\"\n{{- range $name, $value := .extra }}\n{{- if ne $name \"v\" }}\n{{ $name }}: {{ $value | quote }}\n{{- end }}\n{{- end }}\n";
    for (field, template, wanted) in [
        ("kubeletExtraArgs/max-open-files", "\"{{ .pods }}00\"", "--max-open-files=5800"),
        ("kubeletExtraArgs/max-open-files", "{{ .pods | quote }}\n", "--max-open-files=58"),
        ("kubeletExtraArgs/v", "'{{ if .extra }}7{{ else }}8{{ end }}'", "--v=7"),
        ("kubeletExtraArgs", map, "--max-open-files=2000"),
    ] {
        let userdata = migrated_userdata(&class_with(ON_EXTRA, &add(field, json!({"template": template}))), "made-own");
        assert!(userdata.contains(wanted), "{template}: {userdata}");
    }
}

#[test]
fn an_uncertain_operation_is_left_with_its_line() {
    for (old, operation) in [
        (LAST_ON_NODE, add("kubeletExtraArgs", json!({"template": "{{ toJson .extra }}"}))),
        (LAST_ON_NODE, add("kubeletExtraArgs/v", json!({"template": "{{ if .extra }}\"1\"{{ end }}"}))),
        (LAST_ON_NODE, add("useMaxPods", json!({"variable": "pods"}))),
        (ON_IMAGE, add("ami/eksLookupType", json!({"variable": "pods"}))),
        (ON_IMAGE, json!({"op": "add", "path": "/spec/template/spec/ami/id", "value": "ami-0123456789abcdef0"})),
        (ON_IMAGE, json!({"op": "remove", "path": "/spec/template/spec/cloudInit"})),
    ] {
        let class = class_with(old, &operation);
        let line = 1 + class.lines().position(|line| line.contains(&operation.to_string())).unwrap();
        let outcome = run(&["migrate", "--strict", "-"], &class);
        let is_named = |said: &str| said.contains(&format!("<stdin>:{line}:")) && said.contains("left for you");
        assert!(outcome.code == 1 && outcome.stderr.lines().any(is_named), "{operation}: {}", outcome.stderr);
        assert!(outcome.stdout.contains(&operation.to_string()), "{}", outcome.stdout);
    }
    let external = "  patches:\n    - {name: hook, external: {generatePatchesExtension: a.b}}\n";
    let outcome = run(&["migrate", "-"], read("al2-class.yaml").replace("  patches:\n", external));
    assert!(outcome.stderr.contains("may match only the old API group"), "{}", outcome.stderr);
}

#[test]
fn a_merge_patch_stays_a_patch_and_copies_no_flag_of_its_base() {
    let folder = folder_of(&read("al2-overlays.txt"));
    let outcome = run(&["migrate", "--write", folder.path().to_str().unwrap()], "");
    assert_eq!(outcome.code, 0, "{}", outcome.stderr);
    let file = |name: &str| fs::read_to_string(folder.path().join(name)).unwrap();
    let spec = |name: &str| yaml_documents(&file(name))[0]["spec"]["template"]["spec"].take();
    assert_eq!(spec("merge/config.yaml")["kubelet"], json!({"config": {"clusterDNS": ["169.254.20.10"]}}));
    assert!(file("merge/config.yaml").contains("# Keeps other pods off."));
    assert_eq!(
        spec("merge/machine.yaml"),
        json!({"instanceType": "g5.xlarge", "ami": {"eksLookupType": "AmazonLinux2023GPU"}})
    );
    for name in ["merge/kustomization.yaml", "middle/kustomization.yaml", "spot/taint.yaml"] {
        assert!(file(name).contains("/kubelet/flags/-\n") && !file(name).contains("team=none"), "{}", file(name));
    }
}

#[test]
fn overlays_that_cannot_be_built_are_said_to_be_unchecked() {
    let folder = folder_of(&read("al2-overlays.txt"));
    let mut command = nodeadm_e2e::cli::command();
    command.env("PATH", folder.path()).args(["migrate", "--write", "--strict"]).arg(folder.path());
    let outcome = nodeadm_e2e::cli::finish(&mut command, "");
    let is_said = |line: &str| line.contains("left for you: the result was not checked") && line.contains("kustomize");
    assert!(outcome.code == 1 && outcome.stderr.lines().any(is_said), "{}", outcome.stderr);
}

#[test]
fn an_uncertain_overlay_is_left_with_its_line() {
    let patch = |kind: &str, operation: &str| format!("patches:\n- target: {{kind: {kind}}}\n  patch: '[{operation}]'");
    let copies = Vec::from_iter((0..30).map(|index| format!("{{op: copy, from: /spec, path: /spec/c{index}}}")));
    let deeper =
        (0..20).map(|power| format!("{{op: copy, from: /spec, path: {}}}", "/spec".repeat((1 << power.min(15)) + 1)));
    for (kustomization, said) in [
        (patch("MachineDeployment", &Vec::from_iter(deeper).join(", ")), "100 deep"),
        (patch("MachineDeployment", &copies.join(", ")), "3 MiB"),
        (patch("AWSMachineTemplate", "{op: add, path: /spec/template/spec/ami, value: {id: ami-1}}"), "the image"),
        (patch("EKSConfig", "{op: add, path: /spec/dnsClusterIP, value: a}"), "nothing in these files"),
        (patch("EKSConfigTemplate", "{op: remove, path: /spec/template/spec/ntp}"), "does not apply"),
        (patch("MachineDeployment", "{op: replace, path: /spec/template/spec/infrastructureRef/name, value: big}"), "big"),
        (
            "replacements:\n- source: {kind: MachineDeployment}\n  targets: [{select: {kind: EKSConfigTemplate}, fieldPaths: [spec.template.spec.kubeletExtraArgs.v]}]".to_owned(),
            "kubeletExtraArgs has a new form",
        ),
    ] {
        let files = format!("{}=== odd/kustomization.yaml\nresources: [../base]\n{kustomization}\n", read("al2-overlays.txt"));
        let folder = folder_of(&files);
        let outcome = run(&["migrate", "--write", "--strict", folder.path().to_str().unwrap()], "");
        let is_named = |line: &str| ["odd/kustomization.yaml:4:", "left for you", said].iter().all(|part| line.contains(part));
        assert!(outcome.code == 1 && outcome.stderr.lines().any(is_named), "{kustomization}: {}", outcome.stderr);
    }
}
