//! Our pod limits and reservations, against the real nodeadm's and kubelet's. `CASES` and `SEED` give other runs.

use std::cell::LazyCell;
use std::process::Command;

use fastrand::Rng;
use nodeadm_api::spec::Spec;
use nodeadm_e2e::api::text;
use nodeadm_e2e::join::{self, Instance};
use nodeadm_e2e::process::succeed;
use nodeadm_e2e::recording::{self, Answers};
use nodeadm_e2e::scenario::Scenario;
use nodeadm_e2e::tools::{self, Need};
use nodeadm_e2e::{judge, offline};
use nodeadm_node::capacity::{InstanceType, Sizing};
use nodeadm_node::kubelet::go;
use serde_json::{Value, json};

use crate::{NOTHING, Sites, Test, tests};

pub fn tests() -> Vec<Test> {
    let mut all = tests![NOTHING; the_api_server_refuses_a_pod_capacity_that_cannot_be, replay_nodeadm_works_out_the_figures_that_we_do];
    all.extend(tests![
        [Need::Root, Need::Program("nodeadm"), Need::Program("ip"), Need::Program("mount")];
        nodeadm_works_out_the_figures_that_we_do,
    ]);
    all.extend(tests![join::NEEDS; a_node_keeps_from_pods_what_we_said]);
    all
}

/// Expressions that users write, and some on which nodeadm falls back for some types.
const EXPRESSIONS: [&str; 10] = [
    "110",
    "((default_enis - 1) * (ips_per_eni - 1)) + 2",
    "default_enis * (ips_per_eni - 1) * 16 + 2",
    "max_pods < 58 ? max_pods : 58",
    "max_pods - 30",
    "max_pods / 2 + max_pods % 7",
    "double(max_pods) * 0.75",
    "uint(max_pods) + 1u",
    "string(max_pods + 3)",
    "max_pods * 10000000 > 0 ? max_pods * -1 : 1",
];

fn kubelet_section(rng: &mut Rng) -> Value {
    match rng.u8(..10) {
        0 => json!({}),
        1..=3 => json!({"maxPodsExpression": rng.choice(EXPRESSIONS)}),
        _ => json!({"podCapacity": {
            "prefixDelegation": rng.bool(),
            "reservedENIs": rng.choice([0, 0, 1, 1, 2, 3, 20]),
            "limit": rng.choice([None, None, Some(1), Some(30), Some(110), Some(250), Some(5000)]).flatten(),
        }}),
    }
}

fn nodeadm_works_out_the_figures_that_we_do(_: &Sites) {
    recording::check("pod_capacity.nodeadm", compare_with_nodeadms_figures);
}

fn replay_nodeadm_works_out_the_figures_that_we_do(_: &Sites) {
    recording::replay("pod_capacity.nodeadm", compare_with_nodeadms_figures);
}

/// For each case, the figures in the kubelet configuration that nodeadm writes. Null for a type that it does not list.
fn nodeadms_figures(cases: &[Value]) -> Vec<Value> {
    let mut command = Command::new(tools::python());
    command.arg(tools::repository("e2e/python/nodeadm_init.py")).arg(tools::program("nodeadm"));
    let configs: Vec<Option<Value>> =
        serde_json::from_str(&succeed(&mut command, json!(cases).to_string().as_bytes())).unwrap();
    let figures = |config: Value| {
        json!([
            config["maxPods"],
            config["kubeReserved"]["cpu"],
            config["kubeReserved"]["memory"],
            config["kubeReserved"]["ephemeral-storage"],
            config["evictionHard"]["memory.available"],
        ])
    };
    configs.into_iter().map(|config| config.map(figures).into()).collect()
}

/// No instance type comes twice until all have come.
fn compare_with_nodeadms_figures(answers: &Answers) {
    let rng = &mut answers.rng();
    let mut types: Vec<InstanceType> = InstanceType::all().collect();
    rng.shuffle(&mut types);
    let (mut cases, mut ours) = (Vec::new(), Vec::new());
    for instance in types.iter().cycle().take(answers.cases(40)) {
        // With this gate, nodeadm does not ask EC2 for the node's name.
        let spec = json!({"kubelet": kubelet_section(rng), "featureGates": {"InstanceIdNodeName": true}});
        let userdata = offline::render(&spec.to_string(), &offline::cluster(), b"").unwrap().userdata;
        cases.push(json!({"userdata": userdata, "instanceType": instance.name, "cpus": instance.cpus}));
        ours.push((sizing(&spec).on(instance.name).unwrap(), spec));
    }
    let theirs = LazyCell::new(|| nodeadms_figures(&cases));

    let (mut compared, mut disagreements) = (0, Vec::new());
    for (index, ((capacity, spec), case)) in ours.iter().zip(&cases).enumerate() {
        let input = json!([judge::node_config_parts(text(&case["userdata"])), case["cpus"]]);
        let written = answers.to(capacity.instance.name, &input, || theirs[index].clone());
        if written.is_null() {
            continue;
        }
        let reserved = capacity.kube_reserved;
        let said = json!([
            capacity.pods,
            format!("{}m", reserved.cpu_milli),
            format!("{}Mi", reserved.memory_mib),
            format!("{}Gi", reserved.disk_mib / 1024),
            format!("{}Mi", capacity.eviction_memory_mib),
        ]);
        compared += 1;
        if said != written {
            disagreements.push(format!("{} with {spec}: we say {said}, nodeadm {written}", capacity.instance.name));
        }
    }
    println!("{compared} of {} cases are of types that nodeadm lists; {} differ", cases.len(), disagreements.len());
    assert!(disagreements.is_empty(), "\n{}", disagreements.join("\n"));
    assert!(compared * 2 > cases.len());
}

fn sizing(spec: &Value) -> Sizing {
    Sizing::of(&serde_json::from_value::<Spec>(spec.clone()).unwrap())
}

/// The node calls itself an m5.large, but has this machine's CPUs and memory. So only differences are compared.
fn a_node_keeps_from_pods_what_we_said(sites: &Sites) {
    let spec = json!({"kubelet": {
        "podCapacity": {"prefixDelegation": true, "reservedENIs": 1, "limit": 40},
        "config": {"kubeReserved": {"cpu": "0.25"}, "systemReserved": {"cpu": "500m", "memory": "1Gi"}},
        "flags": ["--system-reserved memory=64Mi", "--system-reserved=ephemeral-storage=10Mi", "--eviction-hard=nodefs.available<1Mi"],
    }});
    let said = sizing(&spec).on("m5.large").unwrap();
    let (s, _controller) = Scenario::running(sites.joinable(), &[]);
    let mut instance = Instance::of(&s, spec);
    instance.power_on();
    let status = instance.await_node()["status"].take();
    let amount = |part: &str, resource: &str| go::quantity(text(&status[part][resource])).unwrap();
    let kept =
        |resource: &str, unit: f64| ((amount("capacity", resource) - amount("allocatable", resource)) / unit).round();
    assert_eq!(amount("capacity", "pods"), f64::from(said.pods));
    assert_eq!(kept("cpu", 0.001), said.reserved().cpu_milli as f64);
    assert_eq!(kept("memory", 1048576.0), (said.reserved().memory_mib + said.eviction_memory_mib) as f64);
}

fn the_api_server_refuses_a_pod_capacity_that_cannot_be(sites: &Sites) {
    let s = Scenario::new(sites.plain());
    let create =
        |name: &str, kubelet: &Value| s.api.try_create(&s.config(name).with(json!({"spec": {"kubelet": kubelet}})));
    for kubelet in [
        json!({"podCapacity": {"limit": 0}}),
        json!({"podCapacity": {"reservedENIs": -1}}),
        json!({"podCapacity": {"limit": 30}, "maxPodsExpression": "30"}),
        json!({"podCapacity": {"reservedENIs": 1}, "maxPodsExpression": "30"}),
        json!({"podCapacity": {"prefixDelegation": true}, "maxPodsExpression": "30"}),
    ] {
        let (code, message) = create("bad", &kubelet).unwrap_err();
        assert!(code == 422 && message.contains("podCapacity"), "{kubelet}: {code} {message}");
    }
    create("alone", &json!({"podCapacity": {"limit": 30}, "maxPodsExpression": ""})).unwrap();
    create("unset", &json!({"podCapacity": {"prefixDelegation": false}, "maxPodsExpression": "30"})).unwrap();
}
