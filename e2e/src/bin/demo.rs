//! `make run`: the main job on loopback, with no AWS account and no Docker.

use nodeadm_e2e::api::text;
use nodeadm_e2e::controller::Controller;
use nodeadm_e2e::scenario::Scenario;
use nodeadm_e2e::site::Site;
use nodeadm_e2e::{cluster_api, tools, wait};
use serde_json::json;

const EXAMPLE: &str = "examples/machine-deployment.yaml";

fn main() {
    step("Starting etcd, kube-apiserver, moto (in place of AWS) and nodeadm-controller");
    let lack = cluster_api::NEEDS.into_iter().find_map(|need| need.lack());
    let site = if lack.is_none() { Site::with_cluster_api() } else { Site::new("v1beta2") };
    let controller = Controller::start(&site, &[]);
    let scenario = Scenario::in_namespace(&site, "default");

    step(&format!("kubectl apply -f {EXAMPLE}"));
    print!("{}", site.server.kubectl(&["apply", "-f", tools::repository(EXAMPLE).to_str().unwrap()], ""));
    println!("There is no EKS here, so a stand-in for CAPA reports the control plane ready.");
    scenario.provision("demo", "demo");
    match lack {
        None => println!("Cluster API's real manager creates the Machines."),
        Some(lack) => {
            println!("Cluster API's manager is not running ({lack}), so a small stand-in creates the Machines.");
            let provisioned = json!({"initialization": {"infrastructureProvisioned": true}});
            scenario.api.patch_status(&scenario.core("Cluster", "demo"), provisioned);
            (0..3).for_each(|number| scenario.clone_machine("workers", &format!("workers-{number}")));
        }
    }
    let configs = wait::until_some("three configs", || {
        Some(scenario.api.list(&scenario.config(""), "")).filter(|all| all.len() == 3)
    });
    let userdata: Vec<String> =
        configs.iter().map(|config| scenario.userdata(text(&config["metadata"]["name"]))).collect();
    step("kubectl get nac");
    print!("{}", site.server.kubectl(&["get", "nac"], ""));
    step("The userdata in each Machine's Secret");
    print!("{}", userdata[0]);

    let mirror = text(&scenario.node_group("workers")["mirror"]["name"]).to_owned();
    wait::until_eq(|| site.aws.value(&mirror), Some(userdata[0].clone()));
    step(&format!("Secrets Manager holds the same {} bytes in {mirror}", userdata[0].len()));

    step("Editing the template: kubelet.config.maxPods becomes 58");
    scenario.edit_template("workers", json!({"kubelet": {"config": {"maxPods": 58}}}));
    let edited =
        wait::until_some("the mirror to follow", || site.aws.value(&mirror).filter(|value| *value != userdata[0]));
    println!("The mirror followed. Its new lines:");
    let is_new = |line: &&str| line.starts_with(' ') && !userdata[0].contains(line);
    edited.lines().filter(is_new).for_each(|line| println!("+ {line}"));
    wait::until_eq(|| scenario.node_group("workers")["machinesOutOfDate"].take(), 3);
    step("kubectl get nact: no node was replaced, and the template says how many are behind");
    print!("{}", site.server.kubectl(&["get", "nact"], ""));

    if std::env::var("KEEP").is_ok_and(|keep| !matches!(keep.as_str(), "" | "0")) {
        step("Left running");
        println!("export KUBECONFIG={}", site.server.admin_kubeconfig().display());
        println!("kubectl is {}; moto is at http://127.0.0.1:{}", tools::program("kubectl").display(), site.aws.port);
        let ids: Vec<String> = nodeadm_e2e::process::running().iter().map(u32::to_string).collect();
        println!("To stop: kill -9 {}; rm -r {}", ids.join(" "), site.server.file("").display());
        // Skips the destructors, which would stop everything.
        std::process::exit(0);
    }
    step("Cleaning up");
    drop(controller);
}

fn step(title: &str) {
    println!("\n==> {title}");
}
