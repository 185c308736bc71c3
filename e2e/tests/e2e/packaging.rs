//! The manifests and the image.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use nodeadm_api::{CONFIG_KIND, Group, TEMPLATE_KIND};
use nodeadm_e2e::api::{Id, items, merged, read_yaml, text, yaml_documents};
use nodeadm_e2e::clusterctl;
use nodeadm_e2e::controller::{self, Controller};
use nodeadm_e2e::process::{free_port, output, succeed};
use nodeadm_e2e::scenario::Scenario;
use nodeadm_e2e::tools::{self, Need};
use serde_json::{Value, json};

use crate::{NOTHING, Sites, Test, tests};

pub fn tests() -> Vec<Test> {
    let mut all = tests![NOTHING;
        the_plain_manifest_is_the_kustomize_base_and_lacks_the_shared_group,
        the_releases_schemas_take_the_examples_and_refuse_mistakes,
        the_webhook_overlay_only_adds_and_the_pod_needs_no_certificate,
        the_pod_is_restricted_and_its_arguments_work,
        the_service_account_can_touch_no_other_crd_and_no_template,
        alerts_name_only_metrics_that_exist,
        each_name_that_we_tell_users_to_give_kubectl_finds_the_own_group,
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
    assert!(!manifest.contains("${") && !manifest.contains("cert-manager") && !manifest.contains("--webhook"));
    let groups: Vec<_> =
        yaml_documents(&manifest).iter().filter_map(|object| object["spec"].get("group").cloned()).collect();
    assert_eq!(groups, ["nodeadm.bootstrap.cluster.x-k8s.io"; 2]);
}

fn the_releases_schemas_take_the_examples_and_refuse_mistakes(_: &Sites) {
    let dist = tempfile::tempdir().unwrap();
    let mut validator = Command::new(tools::python());
    validator.arg(tools::repository("e2e/python/validate.py")).arg(clusterctl::release(dist.path()));
    let mut errors_of = |objects: &[Value]| -> Vec<Vec<String>> {
        serde_json::from_str(&succeed(&mut validator, json!(objects).to_string().as_bytes())).unwrap()
    };

    let mut find = Command::new("find");
    find.args(["examples", "templates"].map(tools::repository)).args(["-name", "*.yaml"]);
    let mut valid: Vec<Value> = succeed(&mut find, b"").lines().flat_map(|file| read_yaml(file.as_ref())).collect();
    valid.retain(|object| object["kind"] == CONFIG_KIND || object["kind"] == TEMPLATE_KIND);
    assert!(valid.len() >= 20);
    let free_form_and_null = json!({"kubelet": {"config": {"any": 1}}, "files": null, "updatePolicy": null});
    valid.extend(of_each_kind_and_group(&free_form_and_null));
    assert_eq!(errors_of(&valid).concat(), [""; 0]);

    let mistakes = [
        (json!({"kublet": {}}), "'kublet' was unexpected"),
        (json!({"files": [{"path": "/a", "contents": ""}]}), "'contents' was unexpected"),
        (json!({"files": [{"content": ""}]}), "'path' is a required property"),
        (json!({"kubelet": {"labels": {"a": 1}}}), "1 is not of type"),
        (json!({"updatePolicy": "replace"}), "'replace' is not one of"),
    ];
    let mut invalid = vec![(merged(valid[0].clone(), &json!({"metadata": {"lables": {}}})), "'lables' was unexpected")];
    for (spec, error) in mistakes {
        invalid.extend(of_each_kind_and_group(&spec).into_iter().map(|object| (object, error)));
    }
    let (objects, wanted): (Vec<Value>, Vec<&str>) = invalid.into_iter().unzip();
    for (errors, wanted) in errors_of(&objects).iter().zip(wanted) {
        assert!(errors.len() == 1 && errors[0].contains(wanted), "{errors:?} should say {wanted}");
    }
}

fn of_each_kind_and_group(spec: &Value) -> Vec<Value> {
    let both_kinds = |group: Group| {
        [
            json!({"apiVersion": group.api_version(), "kind": CONFIG_KIND, "spec": spec}),
            json!({"apiVersion": group.api_version(), "kind": TEMPLATE_KIND, "spec": {"template": {"spec": spec}}}),
        ]
    };
    Group::ALL.into_iter().flat_map(both_kinds).collect()
}

fn kustomize(sites: &Sites, folder: &str) -> Vec<Value> {
    let folder = tools::repository("config").join(folder);
    yaml_documents(&sites.plain().server.kubectl(&["kustomize", folder.to_str().unwrap()], ""))
}

fn of_kind(objects: &[Value], kind: &str) -> Value {
    objects.iter().find(|object| object["kind"] == kind).unwrap().clone()
}

fn the_webhook_overlay_only_adds_and_the_pod_needs_no_certificate(sites: &Sites) {
    for (base, overlay) in [("default", "webhook"), ("irsa", "clusterctl")] {
        let (base, mut objects) = (kustomize(sites, base), kustomize(sites, overlay));
        objects.retain(|object| !base.contains(object));
        let kinds: Vec<&str> = objects.iter().map(|object| text(&object["kind"])).collect();
        assert_eq!(kinds, ["Service", "Deployment", "Certificate", "Issuer", "ValidatingWebhookConfiguration"]);

        let pods = [&base, &objects].map(|objects| of_kind(objects, "Deployment")["spec"]["template"]["spec"].take());
        let [before, after] = pods.each_ref().map(|pod| items(&pod["containers"][0]["args"]));
        assert!(after.starts_with(before));
        assert_eq!(pods[1]["volumes"][0]["secret"]["optional"], true);
        for hook in items(&of_kind(&objects, "ValidatingWebhookConfiguration")["webhooks"]) {
            assert_eq!([&hook["failurePolicy"], &hook["sideEffects"]], ["Ignore", "None"]);
        }
    }
}

/// With the webhook's overlay, before cert-manager has made the certificate.
fn the_pod_is_restricted_and_its_arguments_work(sites: &Sites) {
    let s = Scenario::new(sites.plain());
    let deployment = of_kind(&kustomize(sites, "webhook"), "Deployment");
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
    flags.retain(|flag| !flag.starts_with("--webhook-port"));
    let port = format!("--webhook-port={}", free_port());
    flags.extend([&port, "--webhook-host=127.0.0.1"]);
    let controller = s.start_controller(&flags);
    controller.await_metric("nodeadm_leader", 1.0);
}

fn the_service_account_can_touch_no_other_crd_and_no_template(sites: &Sites) {
    let may = |request: &str| sites.plain().server.controller_may(request);
    assert!(may("patch crd/nodeadmconfigs.bootstrap.cluster.x-k8s.io"));
    let templates = "patch nodeadmconfigtemplates.nodeadm.bootstrap.cluster.x-k8s.io";
    for request in ["create crd", "patch crd/machines.cluster.x-k8s.io", templates, "delete machines", "create leases"]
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
    for rule in items(
        &read_yaml(&tools::repository("config/prometheus/component/alerts.yaml"))[0]["spec"]["groups"][0]["rules"],
    ) {
        let words = text(&rule["expr"]).split(|character: char| !character.is_alphanumeric() && character != '_');
        let names: Vec<&str> = words.filter(|word| word.starts_with("nodeadm_")).collect();
        let exists = |name: &&str| metrics.lines().any(|line| line.split([' ', '{']).next() == Some(name));
        assert!(!names.is_empty() && names.iter().all(exists), "{rule}");
    }
}

/// `nodeadmconfigs` does not: kubectl takes it for the shared group's kind.
fn each_name_that_we_tell_users_to_give_kubectl_finds_the_own_group(sites: &Sites) {
    let (s, _controller) = Scenario::running(sites.plain(), &[]);
    s.add_template("own", json!({}));
    s.add_machine("own", json!({}));
    let finds = |name: &str| {
        let mut command = s.site.server.kubectl_command();
        // A cache may be older than the shared group.
        command.env("KUBECACHEDIR", s.site.server.file(&s.namespace)).args(["get", "-n", &s.namespace, name, "own"]);
        output(&mut command, b"").status.success()
    };
    assert!(!finds("nodeadmconfigs") && !finds("nodeadmconfigtemplates"));
    assert!(finds("nodeadmconfigs.nodeadm.bootstrap.cluster.x-k8s.io"));

    let mut grep = Command::new("grep");
    let command = r"kubectl (\S+ ){0,3}(get|describe|wait|edit|explain|patch|annotate|label|delete) (-\S+ (\S+ )?)*\K(nac|nodeadm)[a-z,]*+(?!\.nodeadm)";
    grep.current_dir(tools::repository("")).args([
        "-rhoiP",
        command,
        "README.md",
        "docs",
        "config",
        "examples",
        "crates",
    ]);
    let found = succeed(&mut grep, b"");
    let names: BTreeSet<&str> = found.split([',', '\n']).filter(|name| !name.is_empty()).collect();
    assert!(names.contains("nac") && names.contains("nact"), "{names:?}");
    for name in names {
        assert!(finds(name), "kubectl get {name} finds nothing");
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
