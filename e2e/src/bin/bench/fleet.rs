//! Waiting Machines beside unrelated Secrets, served by the controller or by the floor.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use k8s_openapi::jiff::Timestamp;
use nodeadm_api::Group;
use nodeadm_e2e::api::{Api, text};
use nodeadm_e2e::controller::{self, Controller};
use nodeadm_e2e::scenario::{Scenario, owner_reference};
use nodeadm_e2e::site::Site;
use nodeadm_e2e::webhook::Webhook;
use nodeadm_e2e::{offline, wait};
use nodeadm_node::encoding::to_base64;
use nodeadm_node::facts::ClusterFacts;
use serde_json::{Value, json};

use crate::pod;
use crate::usage::{self, cpu_seconds};

/// As many as the controller runs at once for one namespace.
pub const WRITERS: usize = 12;
const TOKEN: &str = "a token";

pub struct Fleet<'a> {
    pub s: Scenario<'a>,
    spec: &'a Value,
    pub configs: Vec<Value>,
}

pub fn in_parallel<T: Send>(count: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let next = AtomicUsize::new(0);
    let take = || Some(next.fetch_add(1, Ordering::Relaxed)).filter(|number| *number < count);
    thread::scope(|scope| {
        let write = || std::iter::from_fn(take).map(&work).collect::<Vec<_>>();
        let writers: Vec<_> = (0..WRITERS).map(|_| scope.spawn(write)).collect();
        writers.into_iter().flat_map(|writer| writer.join().unwrap()).collect()
    })
}

pub fn noise(bytes: usize) -> Vec<u8> {
    std::iter::repeat_with(|| fastrand::u8(..)).take(bytes).collect()
}

/// From `started` to the end of a request in the audit log.
fn seconds_to(request: &Value, started: Timestamp) -> f64 {
    text(&request["stageTimestamp"]).parse::<Timestamp>().unwrap().duration_since(started).as_secs_f64()
}

impl<'a> Fleet<'a> {
    pub fn load(site: &'a Site, group: Group, spec: &'a Value, machines: usize) -> Fleet<'a> {
        let s = Scenario { group, ..Scenario::in_namespace(site, "fleet") };
        let data = json!({"data": {"value": to_base64(&noise(20_000))}});
        in_parallel(2 * machines, |number| _ = s.api.create(&s.secret(&format!("other-{number}")).with(data.clone())));
        s.add_cluster(&json!({}), &json!({}));
        s.put_secret("registry", "token", TOKEN);
        s.add_template("t", spec.clone());
        s.add_deployment("workers", "t", 0);
        let labels = json!({"labels": {nodeadm_api::keys::DEPLOYMENT_NAME: "workers"}});
        let configs = in_parallel(machines, |number| {
            let name = format!("m{number}");
            let machine = json!({"metadata": labels, "spec": s.machine_spec(&s.config(&name), "AWSMachine")});
            let machine = s.api.create(&s.core("Machine", &name).with(machine));
            s.adopt(&machine, json!({"metadata": labels, "spec": spec})).unwrap()
        });
        Fleet { s, spec, configs }
    }

    /// Seconds for only the two writes: under the controller's account, with the same userdata and a status of
    /// four conditions.
    pub fn floor(&self) -> f64 {
        let (s, server) = (&self.s, &self.s.site.server);
        let api = Api::connect(&controller::kubeconfig(s.site, server.port));
        let facts =
            ClusterFacts { certificate_authority: to_base64(server.certificate.as_bytes()), ..offline::cluster() };
        let userdata = offline::render(&self.spec.to_string(), &facts, TOKEN.as_bytes()).unwrap().userdata;
        let data = json!({"value": to_base64(userdata.as_bytes()), "format": to_base64(b"cloud-config")});
        let conditions = ["Ready", "DataSecretAvailable", "UpToDate", "Paused"].map(|kind| {
            json!({"type": kind, "status": "True", "reason": kind, "observedGeneration": 1, "lastTransitionTime": "2026-01-01T00:00:00Z"})
        });
        let own_cpu = || cpu_seconds(std::process::id());
        let (own_before, servers_before, started) = (own_cpu(), self.servers_cpu(), Instant::now());
        in_parallel(self.configs.len(), |number| {
            let config = &self.configs[number];
            let name = config["metadata"]["name"].as_str().unwrap();
            let metadata = json!({"labels": config["metadata"]["labels"], "ownerReferences": owner_reference(config)});
            api.create(&s.secret(name).with(json!({"metadata": metadata, "data": data})));
            let status = json!({
                "ready": true,
                "initialization": {"dataSecretCreated": true},
                "dataSecretName": name,
                "observedGeneration": 1,
                "conditions": conditions,
            });
            // The kind of patch that the controller sends.
            let patch = json!([{"op": "add", "path": "/status", "value": status}]);
            api.request("PATCH", &format!("{}/status", s.config(name).path()), Some(&patch)).unwrap();
        });
        let took = started.elapsed().as_secs_f64();
        let (own, servers) = (own_cpu() - own_before, self.servers_cpu() - servers_before);
        println!("  floor: {took:.2} s; servers' CPU {servers:.2} s; its own {own:.2} s");
        took
    }

    /// Seconds from starting the controller to the last config's being ready. Its webhook is in use until then.
    pub fn serve(&self) -> (f64, Controller) {
        let (site, machines) = (self.s.site, self.configs.len());
        let kubeconfig = controller::kubeconfig(site, site.server.port);
        let webhook = Webhook::new(site);
        webhook.configure(None, &std::fs::read_to_string(webhook.folder.join("tls.crt")).unwrap());
        let flags = webhook.flags();
        let (servers_before, started) = (self.servers_cpu(), Timestamp::now());
        let controller = pod::start(site, &kubeconfig, &Vec::from_iter(flags.iter().map(String::as_str)));
        let mut workers = 0.0_f64;
        // A scrape costs the controller time, so they are few, and the end is taken from the audit log.
        while let left @ 1.. = machines - controller.metric(r#"nodeadm_configs{state="ready"}"#) as usize {
            sleep(Duration::from_millis(200 + 2 * left as u64));
            workers = workers.max(usage::children_mebibytes(controller.process.id()));
        }
        let servers = self.servers_cpu() - servers_before;
        assert!(webhook.denies_a_mistake(&self.s.namespace), "the webhook was not in use");
        controller.settle();
        let (first, took) = (self.seconds_to_first_secret(started), self.seconds_to_last_config(started));
        println!("  controller: {took:.2} s; servers' CPU {servers:.2} s; the first Secret after {first:.2} s");
        self.print_usage(controller.process.id());
        let reconciles = controller.metric("nodeadm_reconciles_total");
        println!("    {reconciles} reconciles; parser workers' own memory {workers:.1} MiB");
        (took, controller)
    }

    fn seconds_to_first_secret(&self, started: Timestamp) -> f64 {
        let audited = self.s.site.server.audited(&self.s.namespace);
        let is_machines = |request: &&Value| text(&request["objectRef"]["name"]).ends_with("-nodeadm");
        seconds_to(audited.iter().find(is_machines).unwrap(), started)
    }

    /// From `started` to the last write to a config, by the audit log.
    pub fn seconds_to_last_config(&self, started: Timestamp) -> f64 {
        let audited = self.s.site.server.audited(&self.s.namespace);
        let is_write =
            |request: &&Value| request["objectRef"]["resource"] == "nodeadmconfigs" && request["verb"] != "get";
        seconds_to(audited.iter().rfind(is_write).unwrap(), started)
    }

    pub fn print_usage(&self, process: u32) {
        usage::print(process);
        let (all, writes) = (self.s.site.server.requests(&self.s.namespace).len(), self.s.writes().len());
        println!("    {writes} API writes, {} reads, {} AWS calls", all - writes, self.s.site.aws.calls("").len());
    }

    pub fn restart(&self, controller: Controller) {
        pod::stop(controller);
        let site = self.s.site;
        let writes = || (self.s.writes().len(), self.s.site.aws.writes("").len());
        let before = writes();
        let controller = pod::start(site, &controller::kubeconfig(site, site.server.port), &[]);
        wait::until_eq(|| controller.metric("nodeadm_leader"), 1.0);
        controller.settle();
        println!("  restart: {} API writes, {} AWS writes", writes().0 - before.0, writes().1 - before.1);
    }

    pub fn servers_cpu(&self) -> f64 {
        self.s.site.server.process_ids().into_iter().map(cpu_seconds).sum()
    }
}
