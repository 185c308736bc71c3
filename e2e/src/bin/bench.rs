//! `make bench`: the release build against a real API server, beside a floor that makes only the two writes.
//!
//! Arguments pick runs: plain, referenced, mirror, fetch, tenfold, plugin. The default is all.

use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use nodeadm_e2e::api::{Api, merged};
use nodeadm_e2e::controller::{self, Controller};
use nodeadm_e2e::scenario::{CLUSTER, Scenario, owner_reference};
use nodeadm_e2e::site::Site;
use nodeadm_e2e::{cli, offline, tools};
use nodeadm_userdata::encoding::to_base64;
use serde_json::{Value, json};

/// As many as the controller runs at once for one namespace.
const WRITERS: usize = 12;

fn main() {
    let chosen: Vec<String> = std::env::args().skip(1).collect();
    let is_chosen = |name: &str| chosen.is_empty() || chosen.iter().any(|given| given == name);
    let example = &nodeadm_e2e::api::read_yaml(&tools::repository("examples/machine-deployment.yaml"))[3];
    let plain = merged(example["spec"]["template"]["spec"].clone(), &json!({"secretsManager": null}));
    let referenced = merged(
        plain.clone(),
        &json!({"files": [{"path": "/a", "contentFrom": {"secret": {"name": "registry", "key": "token"}}}]}),
    );
    let in_mode = |mode: &str| merged(referenced.clone(), &json!({"secretsManager": {"mode": mode}}));
    if is_chosen("plugin") {
        plugin(example);
    }
    let runs = [
        ("plain", &plain, 1),
        ("referenced", &referenced, 1),
        ("mirror", &in_mode("Mirror"), 1),
        ("fetch", &in_mode("Fetch"), 1),
        ("tenfold", &plain, 10),
    ];
    for (name, spec, scale) in runs.into_iter().filter(|(name, ..)| is_chosen(name)) {
        println!("\n{name}: {} Machines beside {} unrelated Secrets", 1000 * scale, 2000 * scale);
        let site = Site::new("v1beta2");
        let s = Scenario::in_namespace(&site, "fleet");
        let controller = fleet(&s, spec, 1000 * scale);
        if name == "plain" {
            churn(&s, &controller);
            latency(&site, "control plane ready to Secret");
            noisy_neighbour(&site, &controller);
        }
    }
}

fn in_parallel(count: usize, work: impl Fn(usize) + Sync) {
    let next = AtomicUsize::new(0);
    let take = || Some(next.fetch_add(1, Ordering::Relaxed)).filter(|number| *number < count);
    thread::scope(|scope| (0..WRITERS).for_each(|_| drop(scope.spawn(|| std::iter::from_fn(take).for_each(&work)))));
}

fn fleet(s: &Scenario, spec: &Value, machines: usize) -> Controller {
    let noise: Vec<u8> = std::iter::repeat_with(|| fastrand::u8(..)).take(20_000).collect();
    let data = json!({"data": {"value": to_base64(&noise)}});
    in_parallel(2 * machines, |number| {
        drop(s.api.create(&s.secret(&format!("unrelated-{number}")).with(data.clone())))
    });
    s.add_cluster(&json!({}), &json!({}));
    s.put_secret("registry", "token", "a token");
    s.add_template("t", spec.clone());
    s.add_deployment("workers", "t", 0);
    let labels = json!({"labels": {nodeadm_api::keys::DEPLOYMENT_NAME: "workers"}});
    in_parallel(machines, |number| {
        let name = format!("m{number}");
        let machine = s
            .core("Machine", &name)
            .with(json!({"metadata": labels, "spec": s.machine_spec(&s.config(&name), "AWSMachine")}));
        s.adopt(&s.api.create(&machine), json!({"metadata": labels, "spec": spec})).unwrap();
    });

    let floor = floor(s, spec, machines);
    let (requests_before, started) = (s.site.server.requests(&s.namespace).len(), Instant::now());
    let controller = Controller::spawn(s.site, s.site.server.port, &["--shared-group=off"]);
    // The log is polled first, since a scrape costs the controller time.
    while controller.process.log().matches(": published").count() < machines
        || controller.metric(r#"nodeadm_configs{state="ready"}"#) < machines as f64
    {
        sleep(Duration::from_millis(40));
    }
    let took = started.elapsed().as_secs_f64();
    controller.settle();
    println!("  floor {floor:.2} s, controller {took:.2} s: {:.2} times the floor", took / floor);
    println!("  peak memory {:.1} MiB, CPU {:.2} s", peak_mebibytes(&controller), cpu_seconds(&controller));
    let requests = s.site.server.requests(&s.namespace).split_off(requests_before);
    let reads = requests.iter().filter(|request| request.starts_with("get ")).count();
    println!("  {} API writes, {reads} reads, {} AWS calls", requests.len() - reads, s.site.aws.calls("").len());

    drop(controller);
    let before = (s.writes().len(), s.site.aws.writes("").len());
    let controller = Controller::start(s.site, &["--shared-group=off"]);
    controller.settle();
    println!(
        "  restart: {} API writes, {} AWS writes",
        s.writes().len() - before.0,
        s.site.aws.writes("").len() - before.1
    );
    controller
}

/// Under the controller's own account, with a Secret and a status of the same size as its own.
fn floor(s: &Scenario, spec: &Value, machines: usize) -> f64 {
    let api = Api::connect(&controller::kubeconfig(s.site, s.site.server.port));
    let facts = nodeadm_userdata::facts::ClusterFacts {
        certificate_authority: to_base64(s.site.server.certificate.as_bytes()),
        ..offline::cluster()
    };
    let userdata = offline::render(&spec.to_string(), &facts, b"a token").unwrap().userdata;
    let secret = json!({"metadata": {"ownerReferences": owner_reference(&s.api.get(&s.config("m0")))}, "data": {"value": to_base64(userdata.as_bytes())}});
    let conditions = ["Ready", "DataSecretAvailable", "UpToDate", "Paused"]
        .map(|kind| json!({"type": kind, "status": "False", "reason": "Floor", "observedGeneration": 1, "lastTransitionTime": "2026-01-01T00:00:00Z"}));
    let status = json!({"ready": false, "initialization": {"dataSecretCreated": false}, "observedGeneration": 1, "conditions": conditions});
    let started = Instant::now();
    in_parallel(machines, |number| {
        api.create(&s.secret(&format!("floor-{number}")).with(secret.clone()));
        api.patch_status(&s.config(&format!("m{number}")), status.clone());
    });
    started.elapsed().as_secs_f64()
}

fn churn(s: &Scenario, controller: &Controller) {
    let (cpu, writes) = (cpu_seconds(controller), s.writes().len());
    in_parallel(1000, |number| {
        drop(s.api.patch_status(&s.core("Machine", &format!("m{number}")), json!({"phase": "Provisioning"})))
    });
    (0..100).for_each(|number| s.put_kubeconfig(CLUSTER, 1, &number.to_string()));
    println!(
        "  1000 status changes and 100 token rotations: CPU {:.2} s, {} writes",
        cpu_seconds(controller) - cpu,
        s.writes().len() - writes
    );
}

/// For ten clusters, each in a namespace of its own.
fn latency(site: &Site, title: &str) {
    let trial = |_| {
        let s = Scenario::new(site);
        s.add_cluster(&json!({}), &json!({"status": {"ready": false, "initialized": false}}));
        s.add_machine("m", json!({}));
        s.await_condition("m", "Ready", "False");
        let started = Instant::now();
        s.api.patch_status(&s.control_plane(CLUSTER), json!({"ready": true, "initialized": true}));
        while s.api.get(&s.secret("m-nodeadm")).is_null() {
            sleep(Duration::from_millis(2));
        }
        started.elapsed().as_secs_f64()
    };
    println!("  {title}: at most {:.3} s in 10 trials", (0..10).map(trial).fold(0.0, f64::max));
}

/// Each of its configs is different and too large, which takes the longest to find out. Its cluster is unreachable.
fn noisy_neighbour(site: &Site, controller: &Controller) {
    let s = Scenario::new(site);
    s.add_cluster(&json!({"spec": {"paused": true, "clusterNetwork": null}}), &json!({}));
    s.put_secret("large", "value", std::iter::repeat_with(|| fastrand::u8(..)).take(900_000).collect::<Vec<_>>());
    let owner = owner_reference(&s.add_owner("Machine", "m", "AWSMachine"));
    in_parallel(5000, |number| {
        let file = json!({"path": format!("/{number}"), "contentFrom": {"secret": {"name": "large", "key": "value"}}});
        s.api.create(
            &s.config(&format!("c{number}"))
                .with(json!({"metadata": {"ownerReferences": owner}, "spec": {"files": [file]}})),
        );
    });
    controller.settle();
    s.pause(false);
    sleep(Duration::from_secs(3));
    latency(site, "the same, beside a tenant with 5000 slow configs");
    println!("  of those, {} were still queued", controller.metric("nodeadm_queue_depth"));
}

fn plugin(template: &Value) {
    let variant = |number: usize| {
        let labels = json!({"kubelet": {"flags": [format!("--node-labels=group=g{number}")]}});
        merged(
            template.clone(),
            &json!({"metadata": {"name": format!("t{number}")}, "spec": {"template": {"spec": labels}}}),
        )
    };
    let manifests = nodeadm_userdata::yaml::to_stream(&(0..1000).map(variant).collect::<Vec<_>>()).unwrap();
    let started = Instant::now();
    let outcome = cli::run(&["check", "-"], manifests);
    println!("plugin: {} in {:.2} s", outcome.stderr.trim(), started.elapsed().as_secs_f64());
}

fn peak_mebibytes(controller: &Controller) -> f64 {
    let status = fs::read_to_string(format!("/proc/{}/status", controller.process.id())).unwrap();
    status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap().parse::<f64>().unwrap() / 1024.0
}

/// User and system time, which the kernel counts in hundredths.
fn cpu_seconds(controller: &Controller) -> f64 {
    let stat = fs::read_to_string(format!("/proc/{}/stat", controller.process.id())).unwrap();
    stat.split(' ').skip(13).take(2).map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>() / 100.0
}
