//! The webhook, as kubectl and Cluster API meet it. Each test registers it for its own namespace.

use std::fs;
use std::net::TcpStream;
use std::sync::atomic::{AtomicBool, Ordering};

use nodeadm_api::{Group, keys};
use nodeadm_e2e::api::{merged, text};
use nodeadm_e2e::cluster_api::NEEDS;
use nodeadm_e2e::controller::Controller;
use nodeadm_e2e::process::output;
use nodeadm_e2e::scenario::{Scenario, VELERO_LABEL};
use nodeadm_e2e::site::Site;
use nodeadm_e2e::webhook::{Identity, Webhook};
use nodeadm_e2e::{crds, tools, wait};
use serde_json::{Value, json};

use crate::cluster_api::{bootstrapped_machines, userdata_of};
use crate::clusterctl::misspelt;
use crate::{NOTHING, Sites, Test, tests, topology};

pub fn tests() -> Vec<Test> {
    let mut all = tests![NOTHING;
        kubectl_gets_the_finding_with_its_fix_and_warnings_as_warnings,
        what_was_restored_or_already_wrong_is_admitted,
        a_certificate_may_come_late_and_rotate,
        a_standby_answers_for_both_groups_and_with_no_controller_all_is_admitted,
        idle_connections_and_large_specs_keep_nobody_out,
        large_objects_fit_in_the_controllers_memory,
        slow_dry_runs_in_four_namespaces_keep_nobody_out,
        an_upgrade_can_be_reverted_and_a_class_can_patch_fetch_in,
    ];
    all.extend(tests![NEEDS;
        one_commit_raises_the_version_and_uses_its_flag,
        a_cluster_class_patches_what_its_template_leaves_open,
    ]);
    all
}

const FIX: &str = "did you mean maxPods? [kubelet-config-unknown]";

fn template(s: &Scenario, name: &str, spec: Value) -> Value {
    s.template(name).with(json!({"spec": {"template": {"spec": spec}}}))
}

fn start(s: &Scenario, webhook: &Webhook, flags: &[&str]) -> Controller {
    let own = webhook.flags();
    s.start_controller(&Vec::from_iter(own.iter().map(String::as_str).chain(flags.iter().copied())))
}

fn admitting<'a>(s: &Scenario<'a>) -> (Webhook<'a>, Controller) {
    let webhook = Webhook::new(s.site);
    let controller = start(s, &webhook, &[]);
    webhook.register(Some(&s.namespace));
    (webhook, controller)
}

/// What kubectl prints on stderr: the warnings, or the denial.
fn apply(s: &Scenario, flags: &[&str], manifest: &impl ToString) -> Result<String, String> {
    let mut kubectl = s.site.server.kubectl_command();
    kubectl.args(["apply", "--namespace", &s.namespace, "-f", "-"]).args(flags);
    let output = output(&mut kubectl, manifest.to_string().as_bytes());
    let stderr = String::from_utf8(output.stderr).unwrap();
    if output.status.success() { Ok(stderr) } else { Err(stderr) }
}

#[track_caller]
fn assert_denied(outcome: Result<String, String>, part: &str) {
    assert!(outcome.as_ref().is_err_and(|denial| denial.contains(part)), "{outcome:?}");
}

#[track_caller]
fn assert_warned(outcome: Result<String, String>, part: &str) {
    assert!(outcome.as_ref().is_ok_and(|said| said.contains("Warning: spec.") && said.contains(part)), "{outcome:?}");
}

fn verdicts(controller: &Controller, verdict: &str) -> f64 {
    controller.metric(&format!("nodeadm_admissions_total{{verdict=\"{verdict}"))
}

fn reviews(controller: &Controller) -> f64 {
    controller.metric("nodeadm_admissions_total")
}

fn kubectl_gets_the_finding_with_its_fix_and_warnings_as_warnings(sites: &Sites) {
    let s = Scenario::new(sites.plain());
    let (_webhook, controller) = admitting(&s);
    let before = verdicts(&controller, "denied");
    for flags in [&[][..], &["--dry-run=server"], &["--server-side", "--dry-run=server"]] {
        assert_denied(apply(&s, flags, &template(&s, "workers", misspelt())), FIX);
    }
    let config = s.config("pool").with(json!({"spec": misspelt()}));
    assert_denied(apply(&s, &[], &config), "denied the request: spec.kubelet.config.maxPod: ");
    assert_eq!(s.api.get(&s.template("workers")), Value::Null);
    assert_eq!(verdicts(&controller, "denied"), before + 4.0);

    let ignored = merged(misspelt(), &json!({"ignoreChecks": ["kubelet-config-unknown"]}));
    assert_warned(apply(&s, &[], &template(&s, "workers", ignored)), FIX);
    let waiting = json!({"files": [{"path": "/etc/x", "contentFrom": {"configMap": {"name": "later", "key": "x"}}}]});
    assert_eq!(apply(&s, &[], &template(&s, "workers", waiting)), Ok(String::new()));
    assert_eq!(["warned", "allowed", "unchecked"].map(|verdict| verdicts(&controller, verdict)), [1.0, 1.0, 0.0]);

    let instance = json!({"spec": {"template": {"spec": {"instanceType": "m7i.large"}}}});
    s.api.create(&s.infrastructure("AWSMachineTemplate", "workers").with(instance));
    s.add_deployment("workers", "workers", 0);
    wait::until("a warning that no node would join", || {
        let outcome = apply(&s, &["--dry-run=server"], &template(&s, "workers", json!({})));
        outcome.unwrap().contains("[capa-secrets-manager]")
    });
}

fn what_was_restored_or_already_wrong_is_admitted(sites: &Sites) {
    let s = Scenario::new(sites.plain());
    s.add_cluster(&json!({"spec": {"paused": true}}), &json!({}));
    let _running = admitting(&s);
    let with = |name: &str, metadata: Value| merged(template(&s, name, misspelt()), &json!({"metadata": metadata}));
    let edit = |name: &str, config: Value| {
        let patch = json!({"spec": {"template": {"spec": {"kubelet": {"config": config}}}}});
        s.api.request("PATCH", &s.template(name).path(), Some(&patch))
    };

    s.api.create(&with("restored", json!({"labels": {VELERO_LABEL: "nightly"}, "finalizers": ["example.com/hold"]})));
    edit("restored", json!({"podPidsLimit": 4096})).unwrap();
    assert_eq!(edit("restored", json!({"podPidLimit": 4096})).unwrap_err().0, 403);
    s.api.delete(&s.template("restored"));
    edit("restored", json!({"podPidLimit": 4096})).unwrap();

    let as_clusterctl = format!("{}?fieldManager=clusterctl", s.template("").collection());
    s.api.request("POST", &as_clusterctl, Some(&with("moved", json!({})))).unwrap();
    assert_eq!(edit("moved", json!({"podPidLimit": 4096})).unwrap_err().0, 403);
    s.api.create(&with("of-a-paused-cluster", json!({"labels": {keys::CLUSTER_NAME: s.cluster().name}})));
}

fn a_certificate_may_come_late_and_rotate(sites: &Sites) {
    let s = Scenario::new(sites.plain());
    let webhook = Webhook::without_certificate(s.site);
    let (first, second) = (Identity::generate(), Identity::generate());
    webhook.configure(Some(&s.namespace), &first.certificate);
    let controller = start(&s, &webhook, &[]);
    assert!(TcpStream::connect(("127.0.0.1", webhook.port)).is_err());
    s.add_template("unseen", misspelt());

    webhook.mount(&first);
    wait::until("the first certificate to be served", || webhook.denies_a_mistake(&s.namespace));

    // Each new configuration makes the API server connect again.
    let is_served = |identity: &Identity| {
        webhook.configure(Some(&s.namespace), &Identity::generate().certificate);
        wait::until("the webhook to be distrusted", || !webhook.denies_a_mistake(&s.namespace));
        webhook.configure(Some(&s.namespace), &(identity.certificate.clone() + &Identity::generate().certificate));
        wait::until("the certificate to be served", || webhook.denies_a_mistake(&s.namespace));
    };
    fs::write(webhook.folder.join("tls.crt"), &second.certificate).unwrap();
    wait::until("the half-written pair to be seen", || controller.process.log().contains("do not make a pair"));
    is_served(&first);
    webhook.mount(&second);
    is_served(&second);
}

fn a_standby_answers_for_both_groups_and_with_no_controller_all_is_admitted(sites: &Sites) {
    let s = Scenario { group: Group::Shared, ..Scenario::new(sites.plain()) };
    let election =
        ["--leader-elect", "--leader-election-namespace=nodeadm-system", "--leader-election-id", &s.namespace];
    let _leader = s.start_controller(&election);
    let webhook = Webhook::new(s.site);
    let standby = start(&s, &webhook, &election);
    webhook.register(Some(&s.namespace));
    assert_denied(apply(&s, &[], &template(&s, "workers", misspelt())), FIX);
    assert_eq!(standby.metric("nodeadm_leader"), 0.0);

    drop(standby);
    assert_eq!(apply(&s, &[], &template(&s, "while-down", misspelt())), Ok(String::new()));

    let without_the_group = start(&s, &webhook, &["--shared-group=off"]);
    wait::until("the webhook to be back", || webhook.denies_a_mistake(&s.namespace));
    assert_eq!(apply(&s, &[], &template(&s, "not-ours", misspelt())), Ok(String::new()));
    assert_eq!(verdicts(&without_the_group, "exempt"), 1.0);
}

fn idle_connections_and_large_specs_keep_nobody_out(sites: &Sites) {
    let s = Scenario::with_cluster(sites.plain());
    let (webhook, mut controller) = admitting(&s);
    let _idle: Vec<_> = (0..200).map(|_| TcpStream::connect(("127.0.0.1", webhook.port)).unwrap()).collect();
    wait::until("a mistake to be denied", || webhook.denies_a_mistake(&s.namespace));
    let large = json!({"files": [{"path": "/etc/large", "content": "x".repeat(1_100_000)}]});
    // It is admitted if the machine is too busy to check it in time.
    _ = s.api.try_create(&template(&s, "large", large));
    wait::until("a mistake to be denied", || webhook.denies_a_mistake(&s.namespace));
    s.add_machine("node", json!({}));
    s.published("node");
    assert_eq!(controller.process.exit_status(), None);
}

/// Repeats a dry run for as long as the machine is too busy to check it in time.
pub fn dry_run(s: &Scenario, object: &Value) -> Result<String, String> {
    wait::until_some("a check", || {
        let outcome = apply(s, &["--server-side", "--dry-run=server"], object);
        Some(outcome).filter(|outcome| !outcome.as_ref().is_ok_and(|said| said.contains("could not check")))
    })
}

/// It has the ClusterClass CRD, but no manager that would act on a class.
fn site_with_classes() -> Site {
    let site = Site::new("v1beta2");
    crds::install(&site.server.api, &[crds::stand_in("cluster.x-k8s.io", "v1beta2", "ClusterClass", "Namespaced")]);
    site
}

/// A ClusterClass that uses the template, and adds this value to it.
fn class(s: &Scenario, name: &str, template: &str, field: &str, value: Value) -> Value {
    let reference = |api_version: &str, kind: &str, name: &str| json!({"templateRef": {"apiVersion": api_version, "kind": kind, "name": name}});
    let (ours, capas) = (Group::Own.api_version(), "infrastructure.cluster.x-k8s.io/v1beta2");
    let selector = json!({
        "apiVersion": ours,
        "kind": "NodeadmConfigTemplate",
        "matchResources": {"machineDeploymentClass": {"names": ["general"]}},
    });
    let operation = json!({"op": "add", "path": format!("/spec/template/spec/{field}"), "value": value});
    s.core("ClusterClass", name).with(json!({"spec": {
        "controlPlane": reference("controlplane.cluster.x-k8s.io/v1beta2", "AWSManagedControlPlaneTemplate", "base"),
        "infrastructure": reference(capas, "AWSManagedClusterTemplate", "base"),
        "workers": {"machineDeployments": [{
            "class": "general",
            "bootstrap": reference(&ours, "NodeadmConfigTemplate", template),
            "infrastructure": reference(capas, "AWSMachineTemplate", "base"),
        }]},
        "patches": [{"name": "only", "definitions": [{"selector": selector, "jsonPatches": [operation]}]}],
    }}))
}

fn large_objects_fit_in_the_controllers_memory(_: &Sites) {
    let site = site_with_classes();
    let s = Scenario::with_cluster(&site);
    // The controller starts first, since a busy API server can take longer to list these than a test waits.
    let webhook = Webhook::new(&site);
    let controller = start(&s, &webhook, &[]);
    let maps = |count| Value::from(vec![json!({"a": 0}); count]);
    let large = json!({"kubelet": {"config": {"x": maps(100_000)}}});
    let specs = [
        json!({"containerd": {"baseRuntimeSpec": {"x": maps(50_000)}}}),
        json!({"files": vec![json!({"path": "/a"}); 6000]}),
        // Each key of this is repeated in managedFields.
        json!({"kubelet": {"config": Value::from_iter((0..6000).map(|key| (key.to_string(), json!({"a": 0}))))}}),
    ];
    (0..8).for_each(|number| s.add_template(&format!("t{number}"), large.clone()));
    s.add_deployment("workers", "t0", 0);
    for (number, spec) in specs.iter().enumerate() {
        s.add_machine(&format!("m{number}"), spec.clone());
    }
    for number in 0..4 {
        s.api.create(&class(&s, &format!("c{number}"), "unused", "kubelet/config/x", maps(100_000)));
    }
    for number in 0..8 {
        wait::until("the template to be refused", || {
            s.api.get(&s.template(&format!("t{number}")))["status"].to_string().contains("[input-limit]")
        });
    }
    for number in 0..specs.len() {
        s.await_complaint(&format!("m{number}"), "Ready", "[input-limit]");
    }
    webhook.register(Some(&s.namespace));
    assert_denied(dry_run(&s, &template(&s, "new", specs[0].clone())), "could never fit in the userdata");
    assert_denied(dry_run(&s, &template(&s, "unused", misspelt())), FIX);

    let status = fs::read_to_string(format!("/proc/{}/status", controller.process.id())).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")).unwrap();
    println!("the peak was {peak} KiB");
    assert!(peak.parse::<u32>().unwrap() < 128 << 10, "{peak} KiB");
}

fn slow_dry_runs_in_four_namespaces_keep_nobody_out(_: &Sites) {
    let site = Site::new("v1beta2");
    let (tenants, webhook) = ([(); 4].map(|()| Scenario::new(&site)), Webhook::new(&site));
    let flags = webhook.flags();
    let controller = Controller::start(&site, &Vec::from_iter(flags.iter().map(String::as_str)));
    webhook.register(None);

    let command = "case a in a)\ncat <<esac\n\nesac\n".repeat(40) + &"esac\n".repeat(40);
    let (before, is_done) = (reviews(&controller), AtomicBool::new(false));
    std::thread::scope(|scope| {
        for s in &tenants {
            let (slow, is_done) = (template(s, "t", json!({"preNodeadmCommands": [command]})), &is_done);
            let (api, path) = (s.api.clone(), format!("{}?dryRun=All", s.template("").collection()));
            // The bound ends this thread if the test fails.
            let runs = (0..200).take_while(move |_| !is_done.load(Ordering::Relaxed));
            scope.spawn(move || runs.for_each(|_| drop(api.request("POST", &path, Some(&slow)))));
        }
        wait::until("the slow dry runs to be under way", || reviews(&controller) >= before + 8.0);
        wait::until("a mistake to be denied", || webhook.denies_a_mistake("default"));
        is_done.store(true, Ordering::Relaxed);
    });
}

fn an_upgrade_can_be_reverted_and_a_class_can_patch_fetch_in(_: &Sites) {
    let site = site_with_classes();
    let s = Scenario::new(&site);
    s.add_template("workers", json!({}));
    s.add_deployment("workers", "workers", 0);
    let _running = admitting(&s);
    let reverted = template(&s, "workers", json!({"kubelet": {"flags": ["--register-schedulable=true"]}}));
    assert_warned(dry_run(&s, &reverted), "unless the node group is at Kubernetes 1.33");

    let noise: String = (0..30_000).map(|_| fastrand::alphanumeric()).collect();
    let specs = [
        (json!({"files": [{"path": "/a", "content": noise}]}), "[userdata-size]"),
        (
            json!({"files": [{"path": "/a", "contentFrom": {"secret": {"name": "a", "key": "b"}}}]}),
            "[secret-in-userdata]",
        ),
    ];
    // These fill the first page of the list.
    for number in 0..9 {
        s.api.create(&class(&s, &format!("another-{number}"), "another", "secretsManager", json!({"mode": "Fetch"})));
    }
    for (spec, rule) in &specs {
        assert_denied(dry_run(&s, &template(&s, "base", spec.clone())), rule);
    }
    s.api.create(&class(&s, "eks", "base", "secretsManager", json!({"mode": "Fetch"})));
    for (spec, rule) in &specs {
        wait::until_ok("a warning", || {
            dry_run(&s, &template(&s, "base", spec.clone()))
                .and_then(|said| said.contains(rule).then_some(()).ok_or(said))
        });
    }
}

fn one_commit_raises_the_version_and_uses_its_flag(sites: &Sites) {
    let s = Scenario::new(sites.with_cluster_api());
    let (_webhook, controller) = admitting(&s);
    let example = fs::read_to_string(tools::repository("examples/machine-deployment.yaml")).unwrap();
    // Cluster API makes no Machine that is more than three minor versions behind the control plane.
    let example = example.replace(tools::EXAMPLE_VERSION, "v1.33.0");
    apply(&s, &[], &example.replace("      version: v1.33.0", "      version: v1.30.0")).unwrap();
    let deployment = s.core("MachineDeployment", "workers");
    let name = text(&s.api.get(&deployment)["spec"]["template"]["spec"]["bootstrap"]["configRef"]["name"]).to_owned();
    s.provision("demo", "demo");
    bootstrapped_machines(&s, 3);

    let before = reviews(&controller);
    let newer = template(&s, &name, json!({"kubelet": {"flags": ["--fail-cgroupv1=false"]}}));
    assert_warned(apply(&s, &[], &newer), "it needs Kubernetes 1.31");
    s.api.patch(&deployment, json!({"spec": {"template": {"spec": {"version": "v1.31.0"}}}}));
    let machine = wait::until_some("a Machine of the new version", || {
        let is_new = |machine: &Value| {
            machine["spec"]["version"] == "v1.31.0" && machine["spec"]["bootstrap"]["dataSecretName"].is_string()
        };
        s.api.list(&s.core("Machine", ""), "").into_iter().find(is_new)
    });
    assert!(userdata_of(&s, &machine).contains("--fail-cgroupv1=false"));
    assert_eq!(reviews(&controller), before + 1.0, "a copy or a status reached the webhook");
}

fn a_cluster_class_patches_what_its_template_leaves_open(sites: &Sites) {
    let s = topology::scenario(sites);
    let (_webhook, controller) = admitting(&s);
    let read = |file: &str| fs::read_to_string(tools::repository(&format!("e2e/cases/{file}"))).unwrap();
    let with = |setting: &str| read("class.yaml").replace("config: {", &format!("config: {{{setting}, "));
    // The template comes first in the file, so no class is known yet.
    assert_warned(apply(&s, &[], &with("maxPods: PLACEHOLDER")), "unless a ClusterClass patch changes it");
    topology::apply_class(&s, &with("maxPods: many"));
    assert_denied(apply(&s, &[], &with("maxPod: 58")), FIX);

    let before = reviews(&controller);
    topology::apply(&s, &read("topology.yaml"));
    topology::provision(&s);
    bootstrapped_machines(&s, 2);
    // A variable that makes a wrong flag: the dry runs and the new copies pass, and the controller refuses them.
    topology::apply(&s, &read("topology.yaml").replace("--max-open-files", "--max-open-file"));
    wait::until("Cluster API to make a template with the wrong flag", || {
        let templates = s.api.list(&s.template(""), keys::TOPOLOGY_OWNED);
        templates.iter().any(|template| template["spec"].to_string().contains("--max-open-file="))
    });
    assert_eq!(reviews(&controller), before, "a copy or a dry run reached the webhook");
}
