//! What a controller that already serves a fleet does with churn, a new cluster and a noisy neighbour.

use std::net::TcpListener;
use std::thread::sleep;
use std::time::{Duration, Instant};

use nodeadm_e2e::controller::Controller;
use nodeadm_e2e::scenario::{CLUSTER, Scenario, owner_reference};
use nodeadm_e2e::site::Site;
use serde_json::{Value, json};

use crate::fleet::{in_parallel, noise};
use crate::usage::{cpu_seconds, mebibytes};

pub fn churn(s: &Scenario, controller: &Controller) {
    let used = || (cpu_seconds(controller.process.id()), s.writes().len());
    let before = used();
    in_parallel(1000, |number| {
        _ = s.api.patch_status(&s.core("Machine", &format!("m{number}")), json!({"phase": "Provisioning"}))
    });
    (0..100).for_each(|number| s.put_kubeconfig(CLUSTER, 1, &number.to_string()));
    println!(
        "  1000 status changes and 100 token rotations: CPU {:.2} s, {} writes",
        used().0 - before.0,
        used().1 - before.1
    );
}

/// The worst of ten clusters, each in a namespace of its own.
pub fn latency(site: &Site, title: &str, spec: &Value) {
    let trial = |_| {
        let s = Scenario::new(site);
        s.add_cluster(&json!({}), &json!({"status": {"ready": false, "initialized": false}}));
        s.add_machine("m", spec.clone());
        s.await_condition("m", "Ready", "False");
        let started = Instant::now();
        s.api.patch_status(&s.control_plane(CLUSTER), json!({"ready": true, "initialized": true}));
        while s.api.get(&s.secret("m-nodeadm")).is_null() {
            sleep(Duration::from_millis(2));
        }
        started.elapsed().as_secs_f64()
    };
    println!("  {title}: at most {:.3} s", (0..10).map(trial).fold(0.0, f64::max));
}

/// Each of its configs is different and too large, which takes the longest to find out. Its cluster never answers.
pub fn noisy_neighbour(site: &Site, controller: &Controller) {
    let (s, silent) = (Scenario::new(site), TcpListener::bind("127.0.0.1:0").unwrap());
    s.add_cluster(&json!({"spec": {"paused": true, "clusterNetwork": null}}), &json!({}));
    s.put_kubeconfig(CLUSTER, silent.local_addr().unwrap().port(), "token");
    s.put_secret("large", "value", noise(900_000));
    let owner = owner_reference(&s.add_owner("Machine", "m", "AWSMachine"));
    in_parallel(5000, |number| {
        let file = json!({"path": format!("/{number}"), "contentFrom": {"secret": {"name": "large", "key": "value"}}});
        let config = json!({"metadata": {"ownerReferences": owner}, "spec": {"files": [file]}});
        s.api.create(&s.config(&format!("c{number}")).with(config));
    });
    controller.settle();
    s.pause(false);
    latency(site, "the same, beside a cluster that does not answer", &json!({}));
    s.await_condition("c0", "Ready", "False");
    latency(site, "the same, beside 5000 slow configs", &json!({}));
    let large = json!({"files": [{"path": "/a", "content": "a line\n".repeat(3000)}]});
    latency(site, "the same, for a config that must itself be compressed", &large);
    let (queued, peak) = (controller.metric("nodeadm_queue_depth"), mebibytes(controller.process.id(), "VmHWM"));
    println!("  {queued} of the slow ones were still queued; peak memory {peak:.1} MiB");
}
