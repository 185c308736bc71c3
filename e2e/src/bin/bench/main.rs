//! `make bench`: the release build against a real API server, beside a floor that makes only the two writes.
//!
//! Arguments pick runs: plugin, preview, builds, boot, plain, running, referenced, mirror, fetch, tenfold,
//! clusters-100, clusters-300, clusters-1000. The plain run includes CAPA's manager if that is on `PATH`.
//! The argument bare adds the bare client to the runs that have a floor. `CASES` is the number of rounds.

mod bare;
mod boot;
mod builds;
mod capa;
mod clusters;
mod fleet;
mod pod;
mod preview;
mod running;
mod usage;

use std::time::Instant;

use nodeadm_api::Group;
use nodeadm_e2e::api::{merged, read_yaml};
use nodeadm_e2e::{cli, strings, tools};
use serde_json::{Value, json};

use fleet::Fleet;

fn main() {
    let chosen: Vec<String> = std::env::args().skip(1).collect();
    let is_chosen = |name: &str| chosen.is_empty() || chosen.iter().any(|given| given == name);
    let template = &read_yaml(&tools::repository("examples/machine-deployment.yaml"))[3];
    let plain = merged(template["spec"]["template"]["spec"].clone(), &json!({"secretsManager": null}));
    let file = json!({"path": "/a", "contentFrom": {"secret": {"name": "registry", "key": "token"}}});
    let referenced = merged(plain.clone(), &json!({"ignoreChecks": ["secret-in-userdata"], "files": [file]}));
    let in_mode = |mode: &str| merged(referenced.clone(), &json!({"secretsManager": {"mode": mode}}));
    if is_chosen("plugin") {
        plugin(template);
    }
    if is_chosen("preview") {
        preview::compare();
    }
    if is_chosen("builds") {
        builds::compare();
    }
    if is_chosen("boot") {
        boot::compare();
    }
    if is_chosen("running") {
        while_running(&plain);
    }
    let runs = [
        ("plain", &plain, 1000),
        ("referenced", &referenced, 1000),
        ("mirror", &in_mode("Mirror"), 1000),
        ("fetch", &in_mode("Fetch"), 1000),
        ("tenfold", &plain, 10_000),
    ];
    for (name, spec, machines) in runs.into_iter().filter(|(name, ..)| is_chosen(name)) {
        println!("\n{name}: {machines} Machines beside {} unrelated Secrets", 2 * machines);
        let with_capa = name == "plain" && capa::lack().inspect(|why| println!("  CAPA is skipped: {why}")).is_none();
        let sides = Sides { bare: is_chosen("bare"), capa: with_capa };
        let rounds = Vec::from_iter((0..strings::setting("CASES", 1)).map(|_| round(spec, machines, sides)));
        for (side, title) in ["controller", "bare client", "CAPA"].into_iter().enumerate() {
            let mut ratios = Vec::from_iter(rounds.iter().filter_map(|round| round[side]));
            ratios.sort_by(f64::total_cmp);
            if !ratios.is_empty() {
                println!("  {title}, times the floor: {ratios:.2?}");
            }
        }
    }
    for count in [100, 300, 1000].into_iter().filter(|count| is_chosen(&format!("clusters-{count}"))) {
        clusters::run(&referenced, count);
    }
}

/// Who runs in a round beside the floor and the controller.
#[derive(Clone, Copy)]
struct Sides {
    bare: bool,
    capa: bool,
}

/// The times of the controller, the bare client and CAPA, over the same floor's. Each side gets servers of its own, so
/// that none finds another's writes.
fn round(spec: &Value, machines: usize, sides: Sides) -> [Option<f64>; 3] {
    let floor = Fleet::load(&pod::installed_site(), Group::Own, spec, machines).floor();
    let (ours, written) = {
        let site = pod::installed_site();
        let fleet = Fleet::load(&site, Group::Own, spec, machines);
        let (took, controller) = fleet.serve();
        fleet.restart(controller);
        (took, bare::Written::in_fleet(&fleet))
    };
    let bare = || bare::serve(&Fleet::load(&pod::installed_site(), Group::Own, spec, machines), &written);
    [Some(ours), sides.bare.then(bare), sides.capa.then(|| capa::serve(spec, machines))].map(|took| Some(took? / floor))
}

fn while_running(spec: &Value) {
    println!("\nrunning: beside 1000 Machines");
    let site = pod::installed_site();
    let fleet = Fleet::load(&site, Group::Own, spec, 1000);
    let (_, controller) = fleet.serve();
    running::churn(&fleet.s, &controller);
    running::latency(&site, "control plane ready to Secret", &json!({}));
    running::noisy_neighbour(&site, &controller);
}

fn plugin(template: &Value) {
    let variant = |number: usize| {
        let labels = json!({"kubelet": {"flags": [format!("--node-labels=group=g{number}")]}});
        merged(
            template.clone(),
            &json!({"metadata": {"name": format!("t{number}")}, "spec": {"template": {"spec": labels}}}),
        )
    };
    let manifests = nodeadm_node::yaml::to_stream(&(0..1000).map(variant).collect::<Vec<_>>()).unwrap();
    let started = Instant::now();
    let outcome = cli::run(&["check", "-"], manifests);
    println!("plugin: {} in {:.2} s", outcome.stderr.trim(), started.elapsed().as_secs_f64());
}
