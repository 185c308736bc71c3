//! Each recipe of `docs/recipes.md` passes `check`, and gives its nodes what the page promises.

use std::fs;
use std::process::Command;

use nodeadm_e2e::api::{items, merged, text, yaml_documents};
use nodeadm_e2e::launch::{self, EksCluster};
use nodeadm_e2e::process::succeed;
use nodeadm_e2e::scenario::{CLUSTER, Scenario};
use nodeadm_e2e::tools::{self, Need};
use nodeadm_e2e::{cli, cluster_api, judge, wait};
use nodeadm_node::autoscaler::KEYS;
use nodeadm_node::yaml;
use serde_json::{Value, json};

use crate::cluster_api::{apply_cluster_templates, bootstrapped_machines, userdata_of};
use crate::facts::node_config;
use crate::fetch::{payload, payload_name};
use crate::{NOTHING, Sites, Test, tests};

pub fn tests() -> Vec<Test> {
    let mut all = tests![NOTHING;
        each_passes_check_and_the_page_quotes_it,
        spot_nodes_are_tainted_and_read_their_life_cycle,
        a_group_that_scales_from_zero_is_annotated,
        the_uninitialized_taint_is_registered,
        the_data_disk_gets_the_pause_image_before_it_is_mounted,
        a_token_from_sops_or_external_secrets_is_fetched,
    ];
    all.extend(tests![[Need::CloudInit]; both_baselines_reach_every_group_and_keep_its_own_commands]);
    all.extend(tests![cluster_api::NEEDS; cluster_api_gives_each_machine_of_the_class_the_baseline]);
    all.extend(tests![launch::needs(); cluster_api_and_capa_admit_each]);
    all
}

/// Lists the files and folders of `examples/recipes/`.
fn recipes() -> Vec<String> {
    let entries = fs::read_dir(tools::repository("examples/recipes")).unwrap();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

/// Returns the recipe's YAML: a file as it is, or a folder as kustomize builds it.
fn manifest(recipe: &str) -> String {
    let path = tools::repository("examples/recipes").join(recipe);
    if path.is_dir() {
        succeed(Command::new(tools::program("kubectl")).arg("kustomize").arg(path), b"")
    } else {
        fs::read_to_string(path).unwrap()
    }
}

/// Returns the recipe's objects, without those that only SOPS or External Secrets Operator can read.
fn plain_objects(recipe: &str) -> Vec<Value> {
    let mut objects = yaml_documents(&manifest(recipe));
    objects.retain(|object| object["kind"] != "ExternalSecret" && object["sops"].is_null());
    objects
}

fn kubectl_apply(s: &Scenario, objects: &[Value], dry_run: &str) {
    let arguments = ["apply", dry_run, "--namespace", &s.namespace, "-f", "-"];
    s.site.server.kubectl(&arguments, &yaml::to_stream(objects).unwrap());
}

fn userdata(recipe: &str, group: &str) -> String {
    let outcome = cli::run(&["render", "--name", group, "-"], manifest(recipe));
    assert_eq!(outcome.code, 0, "{outcome:#?}");
    outcome.stdout
}

/// Adds the recipe's node group to a scenario's cluster, and fills in the selector as Cluster API would.
fn apply<'a>(sites: &'a Sites, recipe: &str) -> Scenario<'a> {
    let s = Scenario::with_cluster(sites.plain());
    let mut objects = plain_objects(recipe);
    let group = objects.iter_mut().find(|object| object["kind"] == "MachineDeployment").unwrap();
    let patch = json!({"clusterName": CLUSTER, "selector": {}, "template": {"spec": {"clusterName": CLUSTER}}});
    group["spec"] = merged(group["spec"].take(), &patch);
    kubectl_apply(&s, &objects, "--dry-run=none");
    s
}

fn each_passes_check_and_the_page_quotes_it(_: &Sites) {
    let page = fs::read_to_string(tools::repository("docs/recipes.md")).unwrap();
    let mut all_manifests = String::new();
    for recipe in recipes() {
        assert!(page.contains(&format!("(../examples/recipes/{recipe})")), "the page does not link {recipe}");
        let manifest = manifest(&recipe);
        let outcome = cli::run(&["check", "-o", "json", "-"], &manifest);
        assert!(outcome.code == 0 && !outcome.stderr.contains("Checked 0"), "{recipe}: {outcome:#?}");
        for finding in items(&outcome.json()["findings"]) {
            let is_explained = page.contains(&format!("`{}`", text(&finding["rule"])));
            assert!(recipe.starts_with("baseline") && is_explained, "{recipe}: {finding}");
        }
        all_manifests += &manifest;
    }
    let lines = |text: &str| text.lines().map(|line| format!("{}\n", line.trim())).collect::<String>();
    for quote in page.split("```yaml\n").skip(1).filter_map(|block| block.split("```").next()) {
        assert!(lines(&all_manifests).contains(&lines(quote)), "no recipe has\n{quote}");
    }
}

fn cluster_api_and_capa_admit_each(sites: &Sites) {
    let cluster = EksCluster::unmade(sites.cloud(), &[]);
    for recipe in recipes() {
        kubectl_apply(&cluster.s, &plain_objects(&recipe), "--dry-run=server");
    }
}

fn spot_nodes_are_tainted_and_read_their_life_cycle(_: &Sites) {
    let userdata = userdata("spot.yaml", "spot");
    let flags = json!(["--register-with-taints=example.com/interruptible:NoSchedule"]);
    assert_eq!(node_config(&userdata)["kubelet"]["flags"], flags);
    assert!(userdata.contains(" example.com/capacity-type instance-life-cycle "), "{userdata}");
}

fn a_group_that_scales_from_zero_is_annotated(sites: &Sites) {
    let s = apply(sites, "scale-from-zero.yaml");
    let _controller = s.start_controller(&[]);
    let annotations = || {
        let group = s.api.get(&s.core("MachineDeployment", "batch"));
        KEYS.map(|key| Value::from(group["metadata"]["annotations"][key].as_str().unwrap_or("-")))
    };
    wait::until_eq(
        annotations,
        ["example.com/workload=batch", "example.com/workload=batch:NoSchedule", "29", "-", "-"].map(Value::from),
    );
    let flags = json!([
        "--register-with-taints=example.com/workload=batch:NoSchedule",
        "--node-labels=example.com/workload=batch"
    ]);
    assert_eq!(node_config(&userdata("scale-from-zero.yaml", "batch"))["kubelet"]["flags"], flags);
}

fn the_uninitialized_taint_is_registered(_: &Sites) {
    let flags = json!(["--register-with-taints=node.cluster.x-k8s.io/uninitialized:NoSchedule"]);
    assert_eq!(node_config(&userdata("uninitialized-taint.yaml", "ingress"))["kubelet"]["flags"], flags);
}

fn the_data_disk_gets_the_pause_image_before_it_is_mounted(_: &Sites) {
    let objects = yaml_documents(&manifest("data-disk.yaml"));
    let machine = objects.iter().find(|object| object["kind"] == "AWSMachineTemplate").unwrap();
    let device = text(&machine["spec"]["template"]["spec"]["nonRootVolumes"][0]["deviceName"]);
    let userdata = userdata("data-disk.yaml", "data-disk");
    let format = format!("mkfs.xfs -L containerd {device}\n");
    let steps = [format.as_str(), "cp -a /var/lib/containerd/.", ">> /etc/fstab", "mount /var/lib/containerd\n"];
    assert!(steps.map(|step| userdata.find(step).expect(step)).is_sorted(), "{userdata}");
}

fn a_token_from_sops_or_external_secrets_is_fetched(sites: &Sites) {
    for (recipe, group) in [("sops", "sops"), ("external-secrets.yaml", "external")] {
        let objects = yaml_documents(&manifest(recipe));
        let source = objects.iter().find(|object| text(&object["kind"]).ends_with("Secret")).unwrap();
        let s = apply(sites, recipe);
        s.clone_machine(group, "m");
        let _controller = s.start_controller(&[]);
        let name = text(&source["metadata"]["name"]);
        s.await_complaint("m", "Ready", name);

        // In a real cluster, Flux or External Secrets Operator makes this Secret.
        s.put_secret(name, "token", "hunter2");
        let payload = String::from_utf8(payload(&s, &payload_name(&s, "m")).unwrap()).unwrap();
        assert!(payload.contains("/etc/agent/token") && payload.contains("hunter2"), "{payload}");
        assert!(!s.userdata("m").contains("hunter2"));
    }
}

fn both_baselines_reach_every_group_and_keep_its_own_commands(_: &Sites) {
    let ca = fs::read(tools::repository("examples/recipes/baseline-kustomize/baseline/ca.crt")).unwrap();
    let [web, data] = ["web", "data"].map(|group| userdata("baseline-kustomize", group));
    let [class_web, class_data] = ["shop-web", "shop-data"].map(|group| userdata("baseline-clusterclass.yaml", group));
    let verdicts = judge::cloud_init(&[web, data, class_web, class_data]);
    let install = |package: &str| format!("timeout 300 sh -c 'until dnf install -y {package}; do sleep 5; done'\n");
    for (verdict, own_commands) in verdicts.iter().zip(["pipefail\n", &install("nfs-utils")].repeat(2)) {
        let environment = &verdict["nodeConfigs"][0]["spec"]["instance"]["environment"]["default"];
        assert_eq!(environment["HTTPS_PROXY"], "http://proxy.example.com:3128");
        assert_eq!(judge::file_content(verdict, "/etc/pki/ca-trust/source/anchors/nodeadm-0.crt").unwrap(), ca);
        assert_eq!(
            judge::file_content(verdict, "/etc/rsyslog.d/forward.conf").unwrap(),
            b"*.* @@logs.example.com:514\n"
        );
        let commands = format!("{own_commands}{}systemctl enable --now rsyslog\n", install("rsyslog"));
        assert!(text(&verdict["scripts"][0]).contains(&commands), "{verdict}");
    }
}

fn cluster_api_gives_each_machine_of_the_class_the_baseline(sites: &Sites) {
    let s = Scenario::new(sites.with_cluster_api());
    let _controller = s.start_controller(&[]);
    let objects = yaml_documents(&manifest("baseline-clusterclass.yaml").replace("name: shop", "name: made"));
    kubectl_apply(&s, &objects, "--dry-run=none");
    apply_cluster_templates(&s, &[]);
    for machine in bootstrapped_machines(&s, 4) {
        let userdata = userdata_of(&s, &machine);
        for part in ["proxy.example.com:3128", "nodeadm-0.crt", "/etc/rsyslog.d/forward.conf", "enable --now rsyslog"] {
            assert!(userdata.contains(part), "{part} is not in\n{userdata}");
        }
    }
}
