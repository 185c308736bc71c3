//! Edits, rotates, scales and deletes while things break, and then checks the invariants.
//! `CASES` is the number of faults, and `SEED` picks another run.

use std::collections::BTreeMap;
use std::thread::sleep;
use std::time::Duration;

use fastrand::Rng;
use nodeadm_api::keys;
use nodeadm_e2e::api::{Id, merged, text};
use nodeadm_e2e::api_proxy::ApiProxy;
use nodeadm_e2e::controller::Controller;
use nodeadm_e2e::scenario::{CLUSTER, Restore, Scenario, secret_value};
use nodeadm_e2e::site::Site;
use nodeadm_e2e::{strings, wait};
use serde_json::{Value, json};

use crate::changes::{max_pods, max_pods_in};
use crate::contract::file_from;
use crate::fetch::{fetching_token, payload};
use crate::mirror::{mirrored, renew_version_allowance};
use crate::{NOTHING, Sites, Test, tests, turns};

pub fn tests() -> Vec<Test> {
    tests![NOTHING; the_invariants_hold_while_things_break, a_rollout_keeps_its_turn_while_things_break]
}

/// With their shares. `python/api_proxy.py` and `python/aws.py` carry most of them out.
const FAULTS: [(&str, usize); 15] = [
    ("lag", 5),
    ("hang", 1),
    ("restore", 2),
    ("throttle", 8),
    ("conflict", 9),
    ("lose", 9),
    ("expire", 8),
    ("AWS throttle", 8),
    ("AWS internal", 8),
    ("AWS lose-reply", 8),
    ("AWS expired", 8),
    ("AWS outage", 8),
    ("kill -9", 20),
    ("lost leadership", 4),
    ("API server restart", 2),
];
const DEPLOYMENTS: [&str; 2] = ["mirrored", "fetched"];
const POOLS: [&str; 2] = ["managed", "replaced"];
/// With no resync, which would hide a lost wake-up.
const FLAGS: &str =
    "--sync-period=24h --leader-elect --leader-election-namespace=nodeadm-system --leader-elect-retry-period=200ms";

fn lease() -> Id {
    Id::new("coordination.k8s.io/v1", "Lease", "nodeadm-system", "nodeadm-controller")
}

struct World<'a> {
    s: Scenario<'a>,
    proxy: ApiProxy,
    controller: Controller,
    /// With the userdata of each that has launched.
    machines: BTreeMap<String, Option<Value>>,
    /// How many Machines were made only to see what a next node gets.
    probes: usize,
}

fn the_invariants_hold_while_things_break(_: &Sites) {
    let (site, rng) = (Site::new("v1beta2"), &mut strings::seeded());
    let mut world = World::new(&site);
    let steady = world.s.published("steady")["data"].take();
    world.s.await_rollout_record("steady");

    let mut tally = BTreeMap::new();
    let weighted: Vec<&str> = FAULTS.iter().flat_map(|(fault, weight)| vec![*fault; *weight]).collect();
    for step in 0..strings::setting("CASES", 40) as usize {
        // So that even a short run has each one.
        let fault = FAULTS.get(step).map_or_else(|| *rng.choice(&weighted).unwrap(), |(fault, _)| fault);
        match fault {
            "lag" => world.change_under_lag(rng, step),
            "hang" => world.change_under_hang(rng, step),
            "restore" => world.restore(rng),
            _ => world.change_under(fault, rng, step),
        }
        // The run packs days of changes into minutes.
        if step % 10 == 9 {
            renew_version_allowance(&world.s);
            site.aws.age_versions(&world.s.namespace);
        }
        *tally.entry(fault).or_insert(0) += 1;
        world.check_invariants();
    }
    println!("{tally:?}");
    world.await_convergence();
    let s = &world.s;
    assert_eq!(s.published("steady")["data"], steady);
    assert_eq!(s.published("steady")["metadata"]["annotations"].get(keys::USERDATA_VERSION), None);
    assert_eq!(s.api.get(&s.core("MachineDeployment", "steady"))["spec"].get("rollout"), None);
    assert_eq!(s.site.aws.writes("/steady/"), ["CreateSecret", "CreateSecret"]);
    assert_eq!(s.site.aws.writes("/managed/").iter().find(|write| *write == "DeleteSecret"), None);

    for kind in ["MachineDeployment", "MachinePool", "Cluster"] {
        s.api.list(&s.core(kind, ""), "").iter().for_each(|object| s.api.delete(&Id::of(object)));
    }
    wait::until("no ledger and no finalizer to be left", || {
        s.secrets("mirror").is_empty() && s.secrets("payload").is_empty()
    });
    for name in
        s.site.aws.calls(&s.namespace).iter().map(|call| text(&call["name"])).collect::<std::collections::BTreeSet<_>>()
    {
        let found = s.site.aws.describe(name);
        assert!(found.is_null() || !found["DeletedDate"].is_null(), "{name} is left behind");
    }
}

/// Each step of a cluster's rollout meets a restart, a failover, a move and a restore, in a seeded order.
fn a_rollout_keeps_its_turn_while_things_break(_: &Sites) {
    let (site, rng) = (Site::new("v1beta2"), &mut strings::seeded());
    let mut world = World::around(Scenario::with_cluster(&site));
    turns::add_groups(&world.s);
    world.controller.settle();
    turns::edit_groups_together(&world.s, 20);
    for (group, started) in [("a", "a"), ("b", "ab"), ("p", "abp")] {
        wait::until_eq(|| turns::started(&world.s), started);
        let rollouts = |s: &Scenario| {
            let deployments =
                s.api.list(&s.core("MachineDeployment", ""), "").into_iter().map(|mut it| it["spec"].take());
            let secrets = s.secrets("bootstrap").into_iter().map(|mut it| it["metadata"]["name"].take());
            Vec::from_iter(deployments.chain(secrets))
        };
        let before = rollouts(&world.s);
        let mut faults = ["kill -9", "lost leadership", "move", "restore"];
        rng.shuffle(&mut faults);
        for fault in faults {
            match fault {
                "lost leadership" => {
                    world.set_lease_holder("another".into());
                    world.controller.process.await_exit();
                    world.restart_controller();
                }
                "move" => {
                    world.s.pause(true);
                    world.recreate_everything(rng);
                    world.s.pause(false);
                }
                "restore" => world.recreate_everything(rng),
                _ => world.restart_controller(),
            }
            turns::assert_started(&world.s, &world.controller, started);
            assert_eq!(rollouts(&world.s), before, "after {fault}");
        }
        if group != "p" {
            world.s.add_joined(group, &format!("{group}-new"));
            world.s.remove_machine(&format!("{group}-old"));
        }
    }
}

impl<'a> World<'a> {
    fn new(site: &'a Site) -> World<'a> {
        let s = Scenario::with_cluster(site);
        s.roll_all_at_once(CLUSTER);
        s.put_secret("registry", "token", "first");
        let replace = |spec: Value| merged(spec, &json!({"updatePolicy": "Replace"}));
        let token = || mirrored(file_from("registry", "token"));
        for (name, spec) in
            [("mirrored", replace(token())), ("fetched", fetching_token()), ("steady", replace(mirrored(json!({}))))]
        {
            s.add_template(name, spec);
            s.add_deployment(name, name, 0);
        }
        s.add_pool("managed", "AWSManagedMachinePool", replace(token()));
        s.add_pool("replaced", "AWSMachinePool", replace(fetching_token()));
        s.add_pool("steady", "AWSManagedMachinePool", mirrored(json!({})));
        World::around(s)
    }

    fn around(s: Scenario<'a>) -> World<'a> {
        let proxy = ApiProxy::start(s.site);
        let controller = Controller::spawn_with(s.site, &proxy.kubeconfig, &FLAGS.split(' ').collect::<Vec<_>>());
        World { s, proxy, controller, machines: BTreeMap::new(), probes: 0 }
    }

    fn set_lease_holder(&self, holder: Value) {
        self.s.api.patch(&lease(), json!({"spec": {"holderIdentity": holder}}));
    }

    /// A slow restart costs the controller its Lease, so this waits until it has either renewed that or ended.
    fn restart_api_server(&mut self) {
        self.s.site.server.restart();
        let renewed = || self.s.api.get(&lease())["spec"]["renewTime"].take();
        let (before, process) = (renewed(), &mut self.controller.process);
        wait::until("the controller to renew its Lease or end", || {
            process.exit_status().is_some() || renewed() != before
        });
    }

    fn restart_controller(&mut self) {
        self.controller.process.kill();
        self.proxy.arm("none", 0);
        // Saves waiting for the Lease to expire.
        self.set_lease_holder(Value::Null);
        self.controller =
            Controller::spawn_with(self.s.site, &self.proxy.kubeconfig, &FLAGS.split(' ').collect::<Vec<_>>()).ready();
    }

    /// The change is made while the fault is in force.
    fn change_under(&mut self, fault: &str, rng: &mut Rng, step: usize) {
        match fault {
            "kill -9" => self.proxy.arm("freeze", rng.u32(1..5)),
            "lost leadership" => self.set_lease_holder("another".into()),
            "API server restart" => {}
            _ if fault.starts_with("AWS") => self.s.site.aws.fault(&self.s.namespace, fault.strip_prefix("AWS ")),
            _ => self.proxy.arm(fault, rng.u32(1..4)),
        }
        self.change_something(rng, step);
        sleep(Duration::from_millis(rng.u64(30..200)));
        match fault {
            "API server restart" => self.restart_api_server(),
            "lost leadership" => assert_eq!(self.controller.process.await_exit().code(), Some(1)),
            _ => self.s.site.aws.fault(&self.s.namespace, None),
        }
        if fault == "kill -9" || self.controller.process.exit_status().is_some() {
            self.restart_controller();
        }
    }

    /// The second edit comes while the controller is at work on the first.
    fn change_under_lag(&mut self, rng: &mut Rng, step: usize) {
        self.await_controller();
        let (lag, pool) = (rng.u64(100..400), rng.choice(POOLS).unwrap());
        self.proxy.lag_watches(Duration::from_millis(lag));
        self.change_something(rng, step);
        self.s.edit_config(pool, max_pods(rng.u32(20..30)));
        sleep(Duration::from_millis(rng.u64(lag / 2..lag)));
        self.s.edit_config(pool, max_pods(rng.u32(10..14)));
        self.await_convergence();
        // Some of the other faults meet a little lag too.
        self.proxy.lag_watches(Duration::from_millis(rng.choice([0, 50]).unwrap()));
    }

    /// Takes as long as the controller waits for an answer. A restart would hide a stall, so none may come between.
    fn change_under_hang(&mut self, rng: &mut Rng, step: usize) {
        self.await_convergence();
        let (before, verb) = (self.proxy.hung(), rng.choice(["LIST", "POST", "PATCH"]).unwrap());
        self.proxy.hang(1, verb);
        if verb == "LIST" {
            self.proxy.arm("expire", 0);
        }
        self.s.edit_config("replaced", json!({"preNodeadmCommands": [format!("echo {step}")]}));
        wait::until("a request to hang", || self.proxy.hung() > before);
        self.change_something(rng, step);
        self.await_convergence();
    }

    fn restore(&mut self, rng: &mut Rng) {
        self.await_convergence();
        self.recreate_everything(rng);
        self.await_convergence();
    }

    /// Loses the namespace, and restores it in any order under a running controller.
    fn recreate_everything(&mut self, rng: &mut Rng) {
        self.controller.process.kill();
        let mut backup = self.s.back_up();
        self.s.erase_all();
        self.restart_controller();
        rng.shuffle(&mut backup);
        Restore::new(&self.s).create(&backup);
    }

    fn change_something(&mut self, rng: &mut Rng, step: usize) {
        let (s, deployment) = (&self.s, rng.choice(DEPLOYMENTS).unwrap());
        let machine = rng.choice(self.machines.keys().cloned().collect::<Vec<_>>());
        match (rng.u8(..12), machine) {
            (0 | 1, _) => s.edit_template(deployment, max_pods(rng.u32(10..14))),
            (2 | 3, _) => s.edit_config(rng.choice(POOLS).unwrap(), max_pods(rng.u32(10..14))),
            (4, _) => s.put_secret("registry", "token", format!("token {}", rng.u8(..4))),
            (5, _) => {
                s.api.delete(&s.core("MachineDeployment", deployment));
                sleep(Duration::from_millis(rng.u64(..100)));
                s.add_deployment(deployment, deployment, 0);
            }
            (6 | 7, Some(name)) if self.machines[&name].is_none() && self.is_at_rest(&name) => {
                s.launch(&name);
                self.machines
                    .insert(name.clone(), Some(s.api.get(&s.secret(&format!("{name}-nodeadm")))["data"].take()));
            }
            (8 | 9, Some(name)) => {
                [s.core("Machine", &name), s.config(&name)].iter().for_each(|id| s.api.delete(id));
                self.machines.remove(&name);
            }
            _ => {
                s.clone_machine(deployment, &format!("m{step}"));
                self.machines.insert(format!("m{step}"), None);
            }
        }
    }

    /// Whether its Secret already holds the present token, so that no rewrite can be in flight as it launches.
    fn is_at_rest(&self, machine: &str) -> bool {
        let s = &self.s;
        let token = String::from_utf8(secret_value(&s.api.get(&s.secret("registry")), "token")).unwrap();
        self.content(&s.api.get(&s.secret(&format!("{machine}-nodeadm")))).contains(&token)
            && self.controller.reconciles_if_idle().is_some()
    }

    /// The userdata, and the payload that it names.
    fn content(&self, secret: &Value) -> String {
        let userdata = String::from_utf8(secret_value(secret, "value")).unwrap();
        let name = userdata.split_once("--secret-id ").map(|(_, rest)| rest.split(' ').next().unwrap());
        let fetched = name
            .map(|name| payload(&self.s, name).unwrap_or_else(|| panic!("a stub names the missing payload {name}")));
        userdata.clone() + &String::from_utf8(fetched.unwrap_or_default()).unwrap()
    }

    fn check_invariants(&self) {
        let s = &self.s;
        for config in s.api.list(&s.config(""), "").iter().filter(|config| config["status"]["ready"] == true) {
            let secret = s.api.get(&s.secret(text(&config["status"]["dataSecretName"])));
            assert!(!self.content(&secret).is_empty(), "{} is Ready without its Secret", config["metadata"]["name"]);
            if let Some(Some(launched_with)) = self.machines.get(text(&config["metadata"]["name"])) {
                assert_eq!(&secret["data"], launched_with);
            }
        }
    }

    fn await_controller(&mut self) {
        self.proxy.arm("none", 0);
        if self.controller.process.exit_status().is_some() {
            self.restart_controller();
        }
    }

    fn await_convergence(&mut self) {
        self.await_controller();
        let s = &self.s;
        let token = String::from_utf8(secret_value(&s.api.get(&s.secret("registry")), "token")).unwrap();
        let waiting = self.machines.iter().filter(|(_, launched)| launched.is_none()).map(|(name, _)| name.as_str());
        for config in waiting.chain(POOLS) {
            wait::until(&format!("{config} to hold the last token"), || {
                self.content(&s.published(config)).contains(&token)
            });
            // A Machine keeps its copy of the template, which may have been edited since.
            wait::until(&format!("{config} to be behind nothing but its template"), || {
                let up_to_date = nodeadm_e2e::scenario::condition(&s.status(config), "UpToDate");
                up_to_date["status"] == "True" || up_to_date["reason"] == "TemplateChanged"
            });
        }
        for pool in POOLS {
            s.await_condition(pool, "UpToDate", "True");
            let wanted = s.api.get(&s.config(pool))["spec"]["kubelet"]["config"]["maxPods"].take();
            assert_eq!(max_pods_in(&s.userdata(pool)), wanted, "{pool} is UpToDate without its last edit");
        }
        self.probes += 1;
        let probe = &*format!("probe{}", self.probes);
        s.clone_machine("mirrored", probe);
        for (kind, group, config) in [("machinedeployment", "mirrored", probe), ("machinepool", "managed", "managed")] {
            wait::until("the mirror to be current", || {
                s.site.aws.value(&s.mirror_name(kind, group)) == Some(s.userdata(config))
            });
        }
        self.check_invariants();
        for id in [s.core("Machine", probe), s.config(probe), s.secret(&format!("{probe}-nodeadm"))] {
            s.api.delete(&id);
        }
    }
}
