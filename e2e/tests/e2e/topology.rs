//! The plugin's expansion of a ClusterClass, held against what Cluster API's real manager makes of it.

use std::cell::LazyCell;
use std::fs;
use std::sync::Once;

use nodeadm_e2e::api::{Id, text, yaml_documents};
use nodeadm_e2e::cli::{live, run};
use nodeadm_e2e::cluster_api::NEEDS;
use nodeadm_e2e::recording::{self, Answers};
use nodeadm_e2e::scenario::Scenario;
use nodeadm_e2e::{crds, generated, tools, wait};
use serde_json::{Value, json};

use crate::cluster_api::{bootstrapped_machines, userdata_of};
use crate::{NOTHING, Sites, Test, tests};

pub fn tests() -> Vec<Test> {
    let mut all = tests![NEEDS;
        render_patches_as_cluster_api_does,
        each_group_renders_to_the_published_bytes,
        check_and_cluster_api_refuse_the_same_edits,
        doctor_names_the_patch_or_variable_to_edit,
        a_change_of_bootstrap_kind_is_refused_and_its_failure_is_reported,
    ];
    all.extend(
        tests![NOTHING; replay_render_patches_as_cluster_api_does, replay_check_and_cluster_api_refuse_the_same_edits],
    );
    all
}

fn read(file: &str) -> String {
    fs::read_to_string(tools::repository(&format!("e2e/cases/{file}"))).unwrap()
}

/// CAPA has no template for a pool, so a schemaless kind stands in.
pub fn scenario(sites: &Sites) -> Scenario<'_> {
    static INSTALL: Once = Once::new();
    let s = Scenario::new(sites.with_cluster_api());
    INSTALL.call_once(|| {
        let definitions = ["SamplePool", "SamplePoolTemplate"].map(|kind| {
            let mut crd = crds::stand_in("infrastructure.cluster.x-k8s.io", "v1beta2", kind, "Namespaced");
            crd["metadata"]["labels"] = json!({"cluster.x-k8s.io/v1beta1": "v1beta2"});
            crd
        });
        crds::install(s.api, &definitions);
    });
    s
}

pub fn apply(s: &Scenario, manifest: &str) {
    s.site.server.kubectl(&["apply", "--namespace", &s.namespace, "-f", "-"], manifest);
}

pub fn apply_class(s: &Scenario, manifest: &str) {
    apply(s, manifest);
    wait::until("the class to be reconciled", || {
        let class = s.api.get(&s.core("ClusterClass", "eks"));
        class["status"]["observedGeneration"] == class["metadata"]["generation"]
    });
}

pub fn provision(s: &Scenario) {
    let only = |id| wait::until_some("CAPA's object", || s.api.list(&id, "").pop());
    s.provision("made", text(&only(s.control_plane(""))["metadata"]["name"]));
    let infrastructure = Id::of(&only(s.infrastructure("AWSManagedCluster", "")));
    s.api.patch(&infrastructure, json!({"spec": {"controlPlaneEndpoint": {"host": "eks.invalid", "port": 443}}}));
    s.api.patch_status(&infrastructure, json!({"ready": true}));
}

/// A scenario in which Cluster API has been given this class and this Cluster.
pub fn provisioned<'a>(sites: &'a Sites, class: &str, cluster: &str) -> Scenario<'a> {
    let s = scenario(sites);
    apply_class(&s, class);
    apply(&s, cluster);
    provision(&s);
    s
}

/// Waits for the object of this kind that Cluster API generates for the group with this name in the topology.
pub fn generated_for(s: &Scenario, kind: &Id, group: &str) -> Value {
    let find = |label: &str| s.api.list(kind, &format!("topology.cluster.x-k8s.io/{label}={group}")).pop();
    wait::until_some("a generated object", || find("deployment-name").or_else(|| find("pool-name")))
}

fn render_patches_as_cluster_api_does(sites: &Sites) {
    recording::check("topology.templates", |answers| compare_patched_templates(sites, answers));
}

fn replay_render_patches_as_cluster_api_does(sites: &Sites) {
    recording::replay("topology.templates", |answers| compare_patched_templates(sites, answers));
}

fn compare_patched_templates(sites: &Sites, answers: &Answers) {
    let (class, cluster) = (read("class.yaml"), read("topology.yaml"));
    let manifests = yaml_documents(&format!("{class}---\n{cluster}"));
    let s = LazyCell::new(|| provisioned(sites, &class, &cluster));
    for group in ["web", "train", "batch"] {
        let templates = answers.to(group, &json!(manifests), || {
            let bootstrap = match group {
                "batch" => generated_for(&s, &s.config(""), group)["spec"].take(),
                _ => generated_for(&s, &s.template(""), group)["spec"]["template"]["spec"].take(),
            };
            let region = s.api.list(&s.control_plane(""), "")[0]["spec"]["region"].take();
            json!({"NodeadmConfigTemplate": bootstrap, "AWSManagedControlPlaneTemplate": {"region": region}})
        });
        if let Some(fault) = generated::rendering_fault(&manifests, &format!("made-{group}"), &templates) {
            panic!("{fault}");
        }
    }
}

fn each_group_renders_to_the_published_bytes(sites: &Sites) {
    let (classes, s) = (scenario(sites), scenario(sites));
    let _controller = s.start_controller(&[]);
    // Only a live cluster knows the values of these built-in variables.
    let builtins = "- echo {{ .builtin.cluster.uid }} {{ .builtin.machineDeployment.name }} {{ index";
    let class = read("class.yaml").replace("- echo {{ index", builtins);
    let cluster =
        read("topology.yaml").replace("{name: eks}", &format!("{{name: eks, namespace: {}}}", classes.namespace));
    apply_class(&classes, &class);
    apply(&s, &cluster);
    provision(&s);
    let machines = bootstrapped_machines(&s, 2);
    let pool = wait::until_some("the pool", || s.api.list(&s.core("MachinePool", ""), "").pop());
    let pools_config = text(&pool["spec"]["template"]["spec"]["bootstrap"]["configRef"]["name"]);
    let of_machine = |machine: &Value| {
        let name = text(&machine["metadata"]["labels"]["topology.cluster.x-k8s.io/deployment-name"]);
        (format!("made-{name}"), userdata_of(&s, machine))
    };
    let template = classes.api.get(&classes.template("base")).to_string();
    for (name, published) in
        machines.iter().map(of_machine).chain([("made-batch".to_owned(), s.userdata(pools_config))])
    {
        // The Cluster, the class and a template each reach the group, the last two from another namespace.
        for (scenario, manifest) in [(&s, &cluster), (&classes, &class), (&classes, &template)] {
            let outcome = live(scenario, &["render", "--live", "--name", &name, "-"], manifest);
            assert!(
                outcome.stdout == published && !outcome.stderr.contains("placeholder"),
                "{published}\n{outcome:#?}"
            );
        }
    }
    let all = live(&s, &["render", "--live", "-"], &cluster).stdout;
    assert_eq!(all.lines().filter(|line| line.starts_with("# Machine")).count(), 3, "{all}");

    // The live Cluster holds the default that it was made with.
    let in_classes = format!("metadata: {{namespace: {}, ", classes.namespace);
    let moved = class.replace("metadata: {", &in_classes).replace("default: AmazonLinux2023", "default: AmazonLinux");
    assert!(!live(&s, &["render", "--live", "-"], &moved).stderr.contains("ami-lookup"));
    let outcome = live(&s, &["render", "--live", "-"], format!("{moved}---\n{cluster}"));
    assert!(outcome.stderr.contains("holds an earlier default"), "{outcome:#?}");
}

fn check_and_cluster_api_refuse_the_same_edits(sites: &Sites) {
    recording::check("topology.refusals", |answers| compare_refusals(sites, answers));
}

fn replay_check_and_cluster_api_refuse_the_same_edits(sites: &Sites) {
    recording::replay("topology.refusals", |answers| compare_refusals(sites, answers));
}

fn compare_refusals(sites: &Sites, answers: &Answers) {
    let (class, cluster) = (read("class.yaml"), read("topology.yaml"));
    let s = LazyCell::new(|| {
        let s = scenario(sites);
        apply_class(&s, &class);
        s
    });
    let is_taken = |manifest: &str| {
        let mut command = s.site.server.kubectl_command();
        command.args(["apply", "--dry-run=server", "--namespace", &s.namespace, "-f", "-"]);
        nodeadm_e2e::cli::finish(&mut command, manifest).code == 0
    };
    for (old, new, is_valid) in [
        ("{maxPods: 58}", "{maxPods: 1}", true),
        ("{maxPods: 58}", "{}", true),
        ("{maxPods: 58}", "{maxPods: null}", true),
        ("{maxPods: 58}", "{maxPods: 0}", false),
        ("{maxPods: 58}", "{maxPods: 1.5}", false),
        ("{maxPods: 58}", "{maxPods: \"58\"}", false),
        ("{maxPods: 58}", "{maxPod: 58}", false),
        ("200Mi", "200", false),
        ("value: us-west-2", "value: Oregon", false),
        ("{name: region, value: us-west-2}", "{name: lookup, value: AmazonLinux}", false),
        ("{name: flags, value", "{name: flag, value", false),
        ("class: general, name", "class: generl, name", false),
        ("[gpu-*]", "[\"*-large\"]", true),
        ("[gpu-*]", "[cpu-*]", false),
        ("flags/0", "flags/1", false),
        ("op: remove", "op: move", false),
        ("path: /spec/template/spec/region", "path: /metadata/name", false),
        ("variable: lookup", "variable: lookups", false),
        ("value: --node-labels=class=eks", "valueFrom: {}", false),
    ] {
        let edited = if cluster.contains(old) { &cluster } else { &class }.replace(old, new);
        let checked = run(&["check", "-"], format!("{class}---\n{cluster}").replace(old, new));
        let input = json!([yaml_documents(&class), yaml_documents(&edited)]);
        let taken = answers.to(&format!("takes {new} for {old}"), &input, || is_taken(&edited).into());
        assert_eq!((taken == true, checked.code == 0), (is_valid, is_valid), "{new}: {checked:#?}");
    }
}

fn doctor_names_the_patch_or_variable_to_edit(sites: &Sites) {
    let s = scenario(sites);
    let _controller = s.start_controller(&[]);
    let says = |target: &str, phrases: &[&str]| {
        wait::until_ok("doctor to say so", || {
            let outcome = live(&s, &["doctor", target], "");
            if outcome.code == 1 && phrases.iter().all(|said| outcome.stdout.contains(said)) {
                Ok(())
            } else {
                Err(outcome)
            }
        })
    };
    apply_class(&s, &read("class.yaml").replace("config/serializeImagePulls}", "config/absent}"));
    apply(&s, &read("topology.yaml").replace("--max-open-files", "--max-open-fils"));
    let place = "edit spec.patches[3].definitions[0].jsonPatches[0].path of ClusterClass/eks";
    says("made-train", &["First broken link: topology", place]);
    // The patch fails for Cluster API too, and stops a group that it does not select.
    says("md/made-web", &["Cluster API has not made this group", "absent"]);

    apply_class(&s, &read("class.yaml"));
    provision(&s);
    let place = "edit spec.topology.workers.machineDeployments[1].variables.overrides[1].value[0] of Cluster/made";
    says("made-train", &["First broken link: config", place]);
}

fn a_change_of_bootstrap_kind_is_refused_and_its_failure_is_reported(sites: &Sites) {
    let s = scenario(sites);
    let mut crd = ["SampleConfig", "SampleConfigTemplate"]
        .map(|kind| crds::stand_in("bootstrap.cluster.x-k8s.io", "v1beta2", kind, "Namespaced"));
    crd.iter_mut().for_each(|crd| crd["metadata"]["labels"] = json!({"cluster.x-k8s.io/v1beta1": "v1beta2"}));
    crds::install(s.api, &crd);
    let template = |file: &str| fs::read_to_string(tools::repository(&format!("templates/{file}"))).unwrap();
    let ours = template("clusterclass-eks-nodeadm.yaml")
        .replace("name: eks-nodeadm", "name: eks")
        .replace("${AWS_NODE_MACHINE_TYPE:=m7i.large}", "m7i.large")
        .replace("${AWS_SSH_KEY_NAME:=\"\"}", "\"\"");
    let theirs =
        ours.replace("nodeadm.bootstrap", "bootstrap").replace("NodeadmConfigTemplate", "SampleConfigTemplate");
    let topology = json!({
        "classRef": {"name": "eks"},
        "version": "v1.34.0",
        "variables": [{"name": "region", "value": "us-west-2"}],
        "workers": {"machineDeployments": [{"class": "workers", "name": "web", "replicas": 0}]},
    });
    apply_class(&s, &theirs);
    apply(&s, &s.core("Cluster", "made").with(json!({"spec": {"topology": topology}})).to_string());
    provision(&s);
    generated_for(&s, &s.core("MachineDeployment", ""), "web");
    let await_status = |code: i32| wait::until_eq(|| live(&s, &["status"], "").code, code);
    await_status(0);
    let preview = live(&s, &["diff", "-"], &ours);
    assert!(preview.code == 2 && preview.stdout.contains("made-web: refused"), "{preview:#?}");

    apply_class(&s, &ours);
    // For a moment, Cluster API says only that it has yet to look at the class.
    wait::until_ok("the topology to fail", || {
        let failed = live(&s, &["status", "-o", "json"], "").json()["failedTopologies"].take();
        if failed[0]["cluster"] == "made" && text(&failed[0]["message"]).contains("uid mismatch") {
            Ok(())
        } else {
            Err(failed)
        }
    });
    for arguments in [&["status", "made"][..], &["doctor", "made"], &["doctor", "cluster/made", "-A"]] {
        let outcome = live(&s, arguments, "");
        assert!(outcome.code == 1 && outcome.stdout.contains("uid mismatch"), "{outcome:#?}");
    }

    let way_back = live(&s, &["diff", "-"], &theirs);
    assert_eq!(way_back.code, 0, "{way_back:#?}");
    apply_class(&s, &theirs);
    await_status(0);
}
