//! The Helm chart and the kustomize components, under the real Helm and kustomize.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use nodeadm_e2e::api::{Id, items, text, yaml_documents};
use nodeadm_e2e::clusterctl::{self, empty_site, pod};
use nodeadm_e2e::process::{output, succeed};
use nodeadm_e2e::scenario::Scenario;
use nodeadm_e2e::server::CONTROLLER_USER;
use nodeadm_e2e::site::Site;
use nodeadm_e2e::tools::{self, Need};
use nodeadm_e2e::{crds, wait};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::changes::max_pods;
use crate::clusterctl::await_denial;
use crate::mirror::mirrored;
use crate::{NOTHING, Sites, Test, tests};

const ROLE: &str = "arn:aws:iam::111122223333:role/nodeadm-controller";

pub fn tests() -> Vec<Test> {
    let mut all = tests![[Need::Program("helm")];
        the_chart_gives_what_kustomize_gives,
        values_reach_the_pod_and_mistakes_are_refused,
        helm_installs_upgrades_confines_and_leaves_the_crds,
    ];
    all.extend(tests![NOTHING; the_manuals_overlay_confines_an_install_that_was_not]);
    all
}

/// Helm, with a home of its own.
struct Helm(TempDir);

impl Helm {
    fn new() -> Helm {
        Helm(tempfile::tempdir().unwrap())
    }

    fn command(&self, verb: &str) -> Command {
        let mut command = Command::new(tools::program("helm"));
        command.env_clear().env("HOME", self.0.path()).args([verb, "nodeadm", "--namespace=nodeadm-system"]);
        command
    }

    /// It reads the values from its input.
    fn template(&self) -> Command {
        let mut command = self.command("template");
        command.arg(tools::repository("config/chart")).arg("--values=-");
        command
    }

    fn render(&self, values: &Value) -> Vec<Value> {
        yaml_documents(&succeed(&mut self.template(), values.to_string().as_bytes()))
    }

    fn install(&self, site: &Site, chart: &Path, values: &Value) {
        let mut command = self.command("upgrade");
        command.arg(chart).args(["--install", "--create-namespace", "--values=-"]);
        succeed(command.env("KUBECONFIG", site.server.admin_kubeconfig()), values.to_string().as_bytes());
    }
}

fn kustomize(folder: &Path) -> String {
    succeed(Command::new(tools::program("kubectl")).arg("kustomize").arg(folder), b"")
}

/// Builds the install page's overlay, which has every component.
fn the_manuals_overlay(watched: &str) -> String {
    let manual = fs::read_to_string(tools::repository("docs/install.md")).unwrap();
    let mut blocks = manual.split("```yaml\n").filter_map(|block| block.split("```").next());
    let overlay = blocks.find(|block| block.starts_with("# kustomization.yaml")).unwrap();
    let folder = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(tools::repository("config"), folder.path().join("config")).unwrap();
    fs::write(folder.path().join("kustomization.yaml"), overlay.replace("=team", &format!("={watched}"))).unwrap();
    kustomize(folder.path())
}

/// Without what is meant to differ: Helm makes the namespace itself, keeps the CRDs, and replaces the pod for a new role.
fn comparable(objects: Vec<Value>) -> BTreeMap<String, Value> {
    let tidy = |mut object: Value| {
        if object["kind"] == "CustomResourceDefinition" {
            object["metadata"]["annotations"].take();
        } else if object["kind"] == "Deployment" {
            let pod = &mut object["spec"]["template"];
            pod["metadata"]["annotations"].take();
            pod["spec"]["containers"][0]["args"].as_array_mut().unwrap().sort_by_key(Value::to_string);
        }
        (Id::of(&object).path(), object)
    };
    objects.into_iter().filter(|object| object.is_object() && object["kind"] != "Namespace").map(tidy).collect()
}

fn the_chart_gives_what_kustomize_gives(_: &Sites) {
    let (helm, on) = (Helm::new(), json!({"enabled": true}));
    let folder = |name: &str| kustomize(&tools::repository("config").join(name));
    for (built, values) in [
        (folder("default"), json!({})),
        (folder("clusterctl"), json!({"roleARN": ROLE, "webhook": on})),
        (folder("prometheus"), json!({"alerts": on})),
        (the_manuals_overlay("team"), json!({"roleARN": ROLE, "webhook": on, "alerts": on, "watchNamespace": "team"})),
    ] {
        let [ours, wanted] = [helm.render(&values), yaml_documents(&built)].map(comparable);
        assert_eq!(Vec::from_iter(ours.keys()), Vec::from_iter(wanted.keys()), "{values}");
        for (path, object) in &ours {
            assert_eq!(*object, wanted[path], "{path} with {values}");
        }
    }
}

fn values_reach_the_pod_and_mistakes_are_refused(_: &Sites) {
    let (helm, digest) = (Helm::new(), format!("sha256:{}", "0".repeat(64)));
    let values = json!({
        "image": {"repository": "example.com/c", "tag": "1", "digest": digest},
        "flags": {"shared-group": "off", "max-concurrent-reconciles": 4},
        "proxy": {"url": "http://proxy.example.com:3128", "noProxy": [".example.com", "10.0.0.0/8"]},
        "caConfigMap": "ours",
        "resources": {"limits": {"memory": "1Gi"}},
        "nodeSelector": {"a": "b"},
        "priorityClassName": "high",
    });
    let deployment = helm.render(&values).into_iter().find(|object| object["kind"] == "Deployment").unwrap();
    let pod = &deployment["spec"]["template"]["spec"];
    let container = &pod["containers"][0];
    assert_eq!(container["image"], format!("example.com/c:1@{digest}"));
    for flag in ["--shared-group=off", "--max-concurrent-reconciles=4", "--join-timeout=5m"] {
        assert!(items(&container["args"]).contains(&json!(flag)), "{container}");
    }
    let variables = [
        ("HTTPS_PROXY", "http://proxy.example.com:3128"),
        ("NO_PROXY", ".example.com,10.0.0.0/8"),
        ("SSL_CERT_DIR", &format!("/etc/ssl/certs:{}", text(&container["volumeMounts"][0]["mountPath"]))),
    ];
    for (name, value) in variables {
        assert!(items(&container["env"]).contains(&json!({"name": name, "value": value})), "{container}");
    }
    assert_eq!(pod["volumes"], json!([{"name": container["volumeMounts"][0]["name"], "configMap": {"name": "ours"}}]));
    assert_eq!(container["resources"]["limits"], values["resources"]["limits"]);
    for key in ["nodeSelector", "priorityClassName"] {
        assert_eq!(pod[key], values[key]);
    }

    for (mistake, named) in [
        (json!({"watchNamespaces": "team"}), "watchNamespaces"),
        (json!({"flags": {"namespace": "team"}}), "namespace"),
        (json!({"flags": {"join-timeout": "5"}}), "join-timeout"),
        (json!({"roleARN": "nodeadm-controller"}), "roleARN"),
        (json!({"proxy": {"noProxy": [""]}}), "noProxy"),
    ] {
        let outcome = output(&mut helm.template(), mistake.to_string().as_bytes());
        let said = String::from_utf8_lossy(&outcome.stderr);
        assert!(!outcome.status.success() && said.contains("schema") && said.contains(named), "{mistake}: {said}");
    }
}

/// With the kinds of all that the provider works with, and nothing of its own.
fn site_without_the_provider() -> Site {
    let site = empty_site();
    let mut kinds = crds::core("v1beta2");
    kinds.extend(["Issuer", "Certificate"].map(|kind| crds::stand_in("cert-manager.io", "v1", kind, "Namespaced")));
    let monitoring = |kind| crds::stand_in("monitoring.coreos.com", "v1", kind, "Namespaced");
    kinds.extend(["PodMonitor", "PrometheusRule"].map(monitoring));
    crds::install(&site.server.api, &kinds);
    site.install_capa();
    site
}

fn may(site: &Site, request: &str) -> bool {
    let mut command = site.server.kubectl_command();
    command.args(["auth", "can-i", "--as", CONTROLLER_USER]).args(request.split(' '));
    let answer = String::from_utf8(output(&mut command, b"").stdout).unwrap();
    assert!(answer.starts_with("yes") || answer.starts_with("no"), "{request}: {answer}");
    answer.starts_with("yes")
}

/// The installed controller does its whole job in the scenario's namespace, and can read no other's Secrets.
fn works_confined(s: &Scenario) {
    wait::until("the narrower role", || !may(s.site, "get secrets -n flux-system"));
    for request in
        ["list secrets -A", "delete secrets -n default", "get secrets -n nodeadm-system", "list configmaps -A"]
    {
        assert!(!may(s.site, request), "{request}");
    }
    let controller = pod::start(s.site, "nodeadm-system");
    await_denial(s);
    s.add_pool("confined", "AWSManagedMachinePool", mirrored(max_pods(10)));
    s.await_condition("confined", "Mirrored", "True");
    s.published("confined");
    let log = controller.process.log();
    let mut refusals = log.lines().filter(|line| line.to_lowercase().contains("forbidden"));
    assert!(refusals.all(|line| line.contains("capa-system")), "{log}");
}

fn helm_installs_upgrades_confines_and_leaves_the_crds(_: &Sites) {
    let (helm, site) = (Helm::new(), site_without_the_provider());
    let chart =
        clusterctl::release(helm.0.path()).join(concat!("nodeadm-controller-", env!("CARGO_PKG_VERSION"), ".tgz"));
    // An earlier chart, whose CRDs lack a short name.
    succeed(Command::new("tar").current_dir(helm.0.path()).arg("-xf").arg(&chart), b"");
    let earlier = helm.0.path().join("nodeadm-controller");
    let file = earlier.join("files/crds.yaml");
    fs::write(&file, fs::read_to_string(&file).unwrap().replace("- nact\n", "- earlier\n")).unwrap();
    let crd = crds::crd_id("nodeadmconfigtemplates.nodeadm.bootstrap.cluster.x-k8s.io");
    let has_short_name = || items(&site.server.api.get(&crd)["spec"]["names"]["shortNames"]).contains(&json!("nact"));
    helm.install(&site, &earlier, &json!({}));
    assert!(!has_short_name());

    let on = json!({"enabled": true});
    helm.install(&site, &chart, &json!({"webhook": on, "alerts": on}));
    assert!(has_short_name());
    let s = Scenario::with_cluster(&site);
    let controller = pod::start(&site, "nodeadm-system");
    s.add_machine("m", json!({}));
    let secret = s.published("m");
    drop(controller);

    // The stand-in for the pod has pointed the webhook at this host, which Helm would take for a conflict.
    site.server.kubectl(&["delete", "validatingwebhookconfiguration", "nodeadm-system-webhook"], "");
    Scenario::in_namespace(&site, "capa-system");
    helm.install(
        &site,
        &chart,
        &json!({"webhook": on, "watchNamespace": s.namespace, "staticIdentitySecrets": ["keys"]}),
    );
    works_confined(&s);
    assert!(may(&site, "get secret/keys -n capa-system") && !may(&site, "get secret/other -n capa-system"));

    succeed(helm.command("uninstall").env("KUBECONFIG", site.server.admin_kubeconfig()), b"");
    let left = site.server.kubectl(&["get", "deployments,clusterroles,roles", "-A", "-o", "name"], "");
    assert!(!left.contains("nodeadm"), "{left}");
    assert!(s.api.get(&crd)["metadata"]["deletionTimestamp"].is_null() && has_short_name());
    assert_eq!(s.published("m")["data"], secret["data"]);
}

fn the_manuals_overlay_confines_an_install_that_was_not(_: &Sites) {
    let site = site_without_the_provider();
    site.install_provider();
    assert!(may(&site, "get secrets -n flux-system"));
    let s = Scenario::with_cluster(&site);
    site.server.kubectl(&["apply", "--server-side", "-f", "-"], &the_manuals_overlay(&s.namespace));
    works_confined(&s);
}
