//! What `migrate` makes of ClusterClass patches and overlays, judged by Cluster API and kustomize.

use std::cell::LazyCell;
use std::fs;
use std::path::Path;
use std::process::Command;

use nodeadm_e2e::api::{text, yaml_documents};
use nodeadm_e2e::cli::run;
use nodeadm_e2e::cluster_api::NEEDS;
use nodeadm_e2e::generated;
use nodeadm_e2e::process::succeed;
use nodeadm_e2e::recording::{self, Answers};
use nodeadm_e2e::tools::{self, Need};
use nodeadm_e2e::tree::folder_of;
use serde_json::{Value, json};

use crate::topology::{generated_for, provisioned};
use crate::{NOTHING, Sites, Test, tests};

pub fn tests() -> Vec<Test> {
    let mut all = tests![[Need::Program("kubectl")]; a_migrated_overlay_builds_what_its_old_build_migrates_to];
    all.extend(tests![NEEDS; cluster_api_applies_the_patches_of_a_migrated_class]);
    all.extend(tests![NOTHING; replay_cluster_api_applies_the_patches_of_a_migrated_class]);
    all
}

fn read(file: &str) -> String {
    fs::read_to_string(tools::repository(&format!("e2e/cases/{file}"))).unwrap()
}

fn build(folder: &Path) -> String {
    succeed(Command::new(tools::program("kubectl")).arg("kustomize").arg(folder), b"")
}

/// Parses the manifests, and sorts the objects and the flags, whose order means nothing.
fn meaning(manifests: &str) -> Vec<Value> {
    let mut objects = yaml_documents(manifests);
    objects.sort_by_key(|object| object["kind"].to_string());
    for object in &mut objects {
        if let Some(Value::Array(flags)) = object.pointer_mut("/spec/template/spec/kubelet/flags") {
            flags.sort_by_key(Value::to_string);
        }
    }
    objects
}

fn a_migrated_overlay_builds_what_its_old_build_migrates_to(_: &Sites) {
    let folder = folder_of(&read("al2-overlays.txt"));
    let overlays = ["merge", "operations", "middle", "top"].map(|name| folder.path().join(name));
    let wanted = overlays.each_ref().map(|overlay| meaning(&run(&["migrate", "-"], build(overlay)).stdout));
    let outcome = run(&["migrate", "--write", "--strict", folder.path().to_str().unwrap()], "");
    assert_eq!(outcome.code, 0, "{}", outcome.stderr);
    for (overlay, wanted) in overlays.iter().zip(wanted) {
        assert_eq!(meaning(&build(overlay)), wanted, "{}", overlay.display());
    }
}

fn cluster_api_applies_the_patches_of_a_migrated_class(sites: &Sites) {
    recording::check("migrate_classes.templates", |answers| check_patched_templates(sites, answers));
}

fn replay_cluster_api_applies_the_patches_of_a_migrated_class(sites: &Sites) {
    recording::replay("migrate_classes.templates", |answers| check_patched_templates(sites, answers));
}

fn check_patched_templates(sites: &Sites, answers: &Answers) {
    let outcome = run(&["migrate", "--strict", "-"], read("al2-class.yaml"));
    assert_eq!(outcome.code, 0, "{}", outcome.stderr);
    let (class, cluster) = outcome.stdout.rsplit_once("---\n").unwrap();
    let manifests = yaml_documents(&outcome.stdout);
    let s = LazyCell::new(|| provisioned(sites, class, cluster));
    let web = ["--v=2", "--max-pods=58", "--node-labels=team=web", "--register-with-taints=a=b:NoSchedule"];
    for (group, flags) in [("web", &web[..]), ("own", &["--max-open-files=2000", "--v=4"])] {
        let templates = answers.to(group, &json!(manifests), || {
            let spec_of = |kind| generated_for(&s, &kind, group)["spec"]["template"]["spec"].take();
            let machine = spec_of(s.infrastructure("AWSMachineTemplate", ""));
            json!({"NodeadmConfigTemplate": spec_of(s.template("")), "AWSMachineTemplate": machine})
        });
        let (config, machine) = (&templates["NodeadmConfigTemplate"], &templates["AWSMachineTemplate"]);
        assert_eq!(
            config["kubelet"],
            json!({"flags": flags, "config": {"clusterDNS": ["169.254.20.10", "172.20.0.10"]}})
        );
        assert_eq!(config["preNodeadmCommands"], json!(["echo base", "echo patched"]));
        assert_eq!(text(&machine["ami"]["eksLookupType"]), "AmazonLinux2023GPU");
        if let Some(fault) = generated::rendering_fault(&manifests, &format!("made-{group}"), &templates) {
            panic!("{fault}");
        }
    }
}
