//! The manifests and the image.

use std::fs;
use std::process::Command;

use nodeadm_e2e::api::{Id, items, read_yaml, text, yaml_documents};
use nodeadm_e2e::controller::{self, Controller};
use nodeadm_e2e::process::{output, succeed};
use nodeadm_e2e::scenario::Scenario;
use nodeadm_e2e::tools::{self, Need};
use nodeadm_e2e::{clusterctl, wait};
use serde_json::json;

use crate::{NOTHING, Sites, Test, tests};

pub fn tests() -> Vec<Test> {
    let mut all = tests![NOTHING;
        the_plain_manifest_is_the_kustomize_base_and_lacks_the_shared_group,
        the_pod_is_restricted_and_its_arguments_work,
        the_service_account_can_touch_no_other_crd_and_no_spec,
        alerts_name_only_metrics_that_exist,
    ];
    all.extend(tests![[Need::Root]; the_images_entry_point_runs]);
    all
}

fn the_plain_manifest_is_the_kustomize_base_and_lacks_the_shared_group(sites: &Sites) {
    let dist = tempfile::tempdir().unwrap();
    let manifest = fs::read_to_string(clusterctl::release(dist.path()).join("install.yaml")).unwrap();
    assert_eq!(
        manifest,
        sites.plain().server.kubectl(&["kustomize", tools::repository("config").to_str().unwrap()], "")
    );
    assert!(!manifest.contains("${"));
    let groups: Vec<_> =
        yaml_documents(&manifest).iter().filter_map(|object| object["spec"].get("group").cloned()).collect();
    assert_eq!(groups, ["nodeadm.bootstrap.cluster.x-k8s.io"; 2]);
}

fn the_pod_is_restricted_and_its_arguments_work(sites: &Sites) {
    let s = Scenario::new(sites.plain());
    let deployment = s.api.get(&Id::new("apps/v1", "Deployment", "nodeadm-system", "nodeadm-controller"));
    let pod = Id::new("v1", "Pod", "nodeadm-system", "probe");
    let mut spec = deployment["spec"]["template"]["spec"].clone();
    let admit = |spec| {
        s.api.request("POST", &format!("{}?dryRun=All", pod.collection()), Some(&pod.with(json!({"spec": spec}))))
    };
    admit(spec.clone()).unwrap();
    let container = spec["containers"][0].clone();
    spec["securityContext"] = json!({});
    assert!(admit(spec).unwrap_err().1.contains("restricted"));
    assert_eq!(container["securityContext"]["readOnlyRootFilesystem"], true);

    let mut flags: Vec<&str> = items(&container["args"]).iter().map(text).collect();
    flags.extend(["--leader-election-namespace=nodeadm-system", "--leader-election-id", &s.namespace]);
    let controller = s.start_controller(&flags);
    wait::until_eq(|| controller.metric("nodeadm_leader"), 1.0);
}

fn the_service_account_can_touch_no_other_crd_and_no_spec(sites: &Sites) {
    let may = |request: &str| {
        let mut command = sites.plain().server.kubectl_command();
        command.args(["auth", "can-i", "--as", nodeadm_e2e::server::CONTROLLER_USER]).args(request.split(' '));
        output(&mut command, b"").status.success()
    };
    assert!(may("patch crd/nodeadmconfigs.bootstrap.cluster.x-k8s.io"));
    for request in
        ["create crd", "patch crd/machines.cluster.x-k8s.io", "patch nac", "delete machines", "create leases"]
    {
        assert!(!may(request), "{request}");
    }
}

fn alerts_name_only_metrics_that_exist(sites: &Sites) {
    let (s, controller): (Scenario, Controller) = Scenario::running(sites.plain(), &[]);
    s.add_machine("m", json!({}));
    s.published("m");
    controller.settle();
    let metrics = controller.metrics();
    s.site.server.kubectl(&["kustomize", tools::repository("config/prometheus").to_str().unwrap()], "");
    for rule in items(&read_yaml(&tools::repository("config/prometheus/alerts.yaml"))[0]["spec"]["groups"][0]["rules"])
    {
        let words = text(&rule["expr"]).split(|character: char| !character.is_alphanumeric() && character != '_');
        let names: Vec<&str> = words.filter(|word| word.starts_with("nodeadm_")).collect();
        let exists = |name: &&str| metrics.lines().any(|line| line.split([' ', '{']).next() == Some(name));
        assert!(!names.is_empty() && names.iter().all(exists), "{rule}");
    }
}

/// With the debug build. `make image` does the same with the release build, and holds it to its size.
fn the_images_entry_point_runs(_: &Sites) {
    let dist = tempfile::tempdir().unwrap();
    let stripped = dist.path().join("stripped");
    succeed(Command::new("strip").arg(controller::program()).arg("-o").arg(&stripped), b"");
    let mut command = Command::new(tools::python());
    command.arg(tools::repository("hack/image.py")).arg(stripped).env("DIST", dist.path());
    let printed = String::from_utf8(output(&mut command, b"").stdout).unwrap();
    assert!(printed.ends_with(concat!("answers: nodeadm-controller ", env!("CARGO_PKG_VERSION"), "\n")), "{printed}");
}
