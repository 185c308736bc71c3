//! `status`, and the commands that it prints.

use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

use nodeadm_api::Group;
use nodeadm_e2e::api::{Id, items, merged, text};
use nodeadm_e2e::cli::{self, live};
use nodeadm_e2e::cluster_api::NEEDS;
use nodeadm_e2e::launch::{self, EksCluster, Kind};
use nodeadm_e2e::process::succeed;
use nodeadm_e2e::scenario::{CLUSTER, Scenario};
use nodeadm_e2e::{controller, tools, wait};
use serde_json::{Value, json};

use crate::changes::{max_pods, max_pods_in};
use crate::cluster_api::{apply_cluster_templates, apply_example, bootstrapped_machines, machine_sets};
use crate::policies::policy;
use crate::{NOTHING, Sites, Test, tests};

pub fn tests() -> Vec<Test> {
    let mut all = tests![NOTHING; it_lists_each_kind_once_and_believes_no_missing_status];
    all.extend(tests![NEEDS; a_viewer_sees_what_is_stale_and_the_command_rolls_it]);
    all.extend(tests![[&NEEDS[..], &[tools::Need::Program("clusterctl")]].concat();
        the_command_rolls_a_group_of_a_cluster_class,
    ]);
    all.extend(tests![launch::needs(); the_commands_replace_the_instances_of_pools]);
    all
}

/// Waits until the group whose name starts so has these fields.
#[track_caller]
fn await_group(s: &Scenario, name: &str, wanted: Value) -> Value {
    wait::until_ok(&format!("{name} to have {wanted}"), || {
        let report = live(s, &["status", "-o", "json"], "").json();
        let group = items(&report["nodeGroups"]).iter().find(|group| text(&group["name"]).starts_with(name));
        group.filter(|group| merged((*group).clone(), &wanted) == **group).cloned().ok_or_else(|| {
            sleep(Duration::from_millis(200));
            report.to_string()
        })
    })
}

/// Runs the group's command in a shell, and returns it.
fn roll(s: &Scenario, name: &str) -> String {
    let command = wait::until_ok("a command", || {
        let group = await_group(s, name, json!({}));
        group["roll"]["command"].as_str().map(str::to_owned).ok_or(group.to_string())
    });
    let path = std::env::join_paths([tools::program("kubectl"), tools::python()].map(|it| it.with_file_name("")));
    let mut shell = Command::new("/bin/sh");
    shell.env_clear().env("PATH", path.unwrap()).envs(s.site.aws.environment());
    shell.env("KUBECONFIG", s.site.server.admin_kubeconfig()).env("KUBECACHEDIR", s.site.server.file("kubectl-cache"));
    succeed(&mut shell, command.as_bytes());
    command
}

/// The rollout-after field has whole seconds, and must be later than the newest MachineSet.
fn outwait_second() {
    sleep(Duration::from_secs(1));
}

fn let_viewer_list(s: &Scenario, role: &str, resources: &str) {
    let kubectl = |line: String| s.site.server.kubectl(&Vec::from_iter(line.split(' ')), "");
    kubectl(format!("-n {} create role {role} --verb list --resource {resources}", s.namespace));
    kubectl(format!("-n {} create rolebinding {role} --role {role} --user viewer", s.namespace));
}

fn a_viewer_sees_what_is_stale_and_the_command_rolls_it(sites: &Sites) {
    let s = Scenario::new(sites.with_cluster_api());
    let _controller = s.start_controller(&[]);
    apply_example(&s, "machine-deployment.yaml");
    s.provision("demo", "demo");
    let machines = bootstrapped_machines(&s, 3);
    machines.iter().for_each(|machine| s.join(text(&machine["metadata"]["name"])));
    let healthy =
        json!({"valid": true, "joined": true, "canJoin": true, "current": 3, "secretsManager": {"mirror": "Synced"}});
    let group = await_group(&s, "workers", healthy);
    assert_eq!(group["userdataBytes"], s.node_group("workers")["userdataBytes"]);
    s.site.server.kubectl(&["-n", &s.namespace, "get", text(&group["source"])], "");

    s.edit_template("workers", max_pods(58));
    await_group(&s, "workers", json!({"current": 0, "stale": 3, "changedInputs": ["spec.kubelet.config"]}));
    let doctor = live(&s, &["doctor", "demo"], "").stdout;
    assert!(doctor.contains("note   config") && !doctor.contains("BROKEN config"), "{doctor}");

    let as_viewer = |said: &str| {
        wait::until_ok(said, || {
            let outcome = live(&s, &["--as", "viewer", "status", "demo", "-o", "wide"], "");
            let words: Vec<&str> = outcome.stdout.split_whitespace().collect();
            if words.join(" ").contains(said) { Ok(outcome) } else { Err(outcome) }
        })
    };
    let own = Group::Own.name();
    let_viewer_list(&s, "groups", &format!("clusters,machinedeployments,machinepools,nodeadmconfigtemplates.{own}"));
    let partial = as_viewer("demo md/workers yes unproven ?/? ? ?");
    assert!(partial.code == 2 && partial.stderr.contains("you may not list machines."), "{partial:#?}");
    let_viewer_list(&s, "machines", &format!("machines,nodeadmconfigs.{own}"));
    let whole = as_viewer("demo md/workers yes unproven 0/3 3 0 -");
    assert_eq!((whole.code, &*whole.stderr), (0, ""));
    assert!(machines.iter().all(|machine| whole.stdout.contains(text(&machine["metadata"]["name"]))), "{whole:#?}");
    assert!(!whole.stdout.contains("maxPods"), "{whole:#?}");

    outwait_second();
    roll(&s, "workers");
    // No Node is ever ready here, so the rollout ends at its first new Machine.
    bootstrapped_machines(&s, 4).iter().for_each(|machine| s.join(text(&machine["metadata"]["name"])));
    let replacing = json!({"command": null, "remark": "Cluster API is already replacing them"});
    wait::until_eq(|| await_group(&s, "workers", json!({"current": 1}))["roll"].take(), replacing);
    assert_eq!(machine_sets(&s), 2);

    s.edit_template("workers", json!({"kubelet": {"flags": ["--node-labels=node-role.kubernetes.io/worker=true"]}}));
    let group = await_group(&s, "workers", json!({"valid": false}));
    assert!(text(&group["notes"][0]["message"]).contains("node-role"), "{group}");
    assert_eq!(live(&s, &["status"], "").code, 1);
}

fn the_command_rolls_a_group_of_a_cluster_class(sites: &Sites) {
    let s = Scenario::new(sites.with_cluster_api());
    let _controller = s.start_controller(&[]);
    apply_cluster_templates(&s, &["clusterclass-eks-nodeadm.yaml", "cluster-template-topology.yaml"]);
    bootstrapped_machines(&s, 1);
    let cluster = s.core("Cluster", "made");
    let change_a_fact = |range: &str| {
        s.api.patch(&cluster, json!({"spec": {"clusterNetwork": {"services": {"cidrBlocks": [range]}}}}));
        outwait_second();
    };
    // Without it no instance is launched, and a Machine would simply get the new userdata.
    let launch_all = |count: usize| {
        for machine in bootstrapped_machines(&s, count) {
            s.launch(text(&machine["metadata"]["name"]));
            s.join(text(&machine["metadata"]["name"]));
        }
        await_group(&s, "made", json!({"current": 1}));
    };
    launch_all(1);
    change_a_fact("10.101.0.0/16");
    assert!(roll(&s, "made").contains("patch machinedeployment."));
    launch_all(2);
    assert_eq!(machine_sets(&s), 2);

    // Once the topology sets the field, it would undo such a patch.
    let deployment = Id::of(&s.api.list(&s.core("MachineDeployment", ""), "")[0]);
    let mut workers = s.api.get(&cluster)["spec"]["topology"]["workers"].take();
    workers["machineDeployments"][0]["rollout"]["after"] = s.api.get(&deployment)["spec"]["rollout"]["after"].take();
    s.api.patch(&cluster, json!({"spec": {"topology": {"workers": workers}}}));
    change_a_fact("10.102.0.0/16");
    assert!(roll(&s, "made").contains("patch cluster."));
    wait::until_eq(|| machine_sets(&s), 3);
}

fn the_commands_replace_the_instances_of_pools(sites: &Sites) {
    let cluster = EksCluster::new(sites.cloud(), &[]);
    let pools = [(Kind::Pool, "NewNodes"), (Kind::Pool, "Freeze"), (Kind::Managed, "Freeze")]
        .map(|(kind, name)| (cluster.group(kind, &format!("{kind:?}-{name}").to_lowercase()), policy(name)));
    for (pool, policy) in &pools {
        // A policy that a manifest sets would have to be changed there.
        let [config, rest @ ..] = pool.manifest(&merged(max_pods(10), policy));
        cluster.s.api.create(&config);
        cluster.apply(&rest);
    }
    let launched = |pool: &launch::NodeGroup| pool.userdata().map(|userdata| max_pods_in(&userdata));
    pools.iter().for_each(|(pool, _)| wait::until_eq(|| launched(pool), Some(json!(10))));
    // An instance that CAPA has yet to list is taken to have the next userdata.
    let is_listed = |pool: &launch::NodeGroup| cluster.s.api.get(&pool.owner())["spec"]["providerIDList"].is_array();
    wait::until("CAPA to list the instance", || is_listed(&pools[0].0));
    cluster.settle();
    pools.iter().for_each(|(pool, _)| cluster.s.edit_config(&pool.name, max_pods(20)));
    wait::until_eq(|| launched(&pools[0].0), Some(json!(20)));
    for (pool, _) in &pools {
        assert_eq!(pool.counts().replacements(), 0);
        roll(&cluster.s, &pool.name);
    }
    for (pool, _) in &pools {
        wait::until_eq(|| Vec::from_iter(pool.rolled_out_userdata().iter().map(|it| max_pods_in(it))), [20]);
    }
}

fn it_lists_each_kind_once_and_believes_no_missing_status(sites: &Sites) {
    let s = Scenario::with_cluster(sites.plain());
    s.add_template("t", json!({}));
    for name in ["a", "b", "c", "d"] {
        s.add_deployment(name, "t", 0);
        (0..5).for_each(|number| s.clone_machine(name, &format!("{name}{number}")));
    }
    s.add_pool("pool", "AWSMachinePool", json!({}));
    s.add_machine("lone", json!({}));

    // No controller runs, and the audit log has the requests of its account.
    let mut command = cli::live_command(&s, &["status", "-o", "json"]);
    let outcome = cli::finish(command.env("KUBECONFIG", controller::kubeconfig(s.site, s.site.server.port)), "");
    let report = outcome.json();
    assert_eq!((outcome.code, items(&report["nodeGroups"]).len()), (1, 6), "{outcome:#?}");
    for group in items(&report["nodeGroups"]) {
        assert!(group["valid"].is_null() && text(&group["notes"][0]["message"]).contains("has no status"), "{group}");
    }
    let kinds =
        ["clusters", "machinedeployments", "machinepools", "machines", "nodeadmconfigtemplates", "nodeadmconfigs"];
    wait::until_eq(|| s.site.server.requests(&s.namespace), kinds.map(|kind| format!("list {kind} ")));

    let everywhere = live(&s, &["status", "-A", CLUSTER], "");
    assert!(everywhere.stdout.starts_with("NAMESPACE"), "{}", everywhere.stderr);
    assert!(everywhere.stdout.contains(&format!("{}/pool", s.namespace)), "{:.4000}", everywhere.stdout);
    let mistyped = live(&s, &["status", "two"], "");
    assert!(mistyped.code == 2 && mistyped.stderr.contains("there is no Cluster two"), "{mistyped:#?}");

    // doctor shows three Machines of each MachineDeployment, the pool and the lone Machine.
    let doctor = live(&s, &["doctor", &format!("cluster/{CLUSTER}")], "");
    assert_eq!((doctor.code, doctor.stdout.matches("First broken link: config").count()), (1, 14), "{doctor:#?}");
}
