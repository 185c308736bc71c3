//! Rollouts with everything real but AWS: Cluster API and CAPA launch the instances, and real nodes boot from them.

use std::process::Command;

use nodeadm_api::keys;
use nodeadm_e2e::api::{Id, items, merged, text};
use nodeadm_e2e::join::{self, Instance};
use nodeadm_e2e::launch::{self, EksCluster, Kind, NodeGroup, VERSION};
use nodeadm_e2e::process::succeed;
use nodeadm_e2e::scenario::condition;
use nodeadm_e2e::{cli, tools, wait};
use serde_json::{Value, json};

use crate::changes::{max_pods, max_pods_in};
use crate::policies::policy;
use crate::{Sites, Test, tests};

pub fn tests() -> Vec<Test> {
    let mut all =
        tests![[&launch::needs()[..], &join::NEEDS].concat(); a_bad_change_costs_one_node_and_a_revert_keeps_the_rest];
    all.extend(tests![launch::needs(); a_pool_that_goes_back_is_refreshed_once_more]);
    all
}

fn names(group: &NodeGroup) -> Vec<String> {
    group.machines().iter().map(|machine| Id::of(machine).name).collect()
}

/// Waits for CAPA to launch a Machine that is not one of `known`, and gives its instance the userdata that EC2 got.
fn next_instance<'a>(cluster: &EksCluster<'a>, group: &NodeGroup, known: &[String]) -> (String, Instance<'a>) {
    let is_new = |machine: &Value| machine["spec"]["providerID"].is_string() && !known.contains(&Id::of(machine).name);
    let machine = wait::until_some("a new instance", || group.machines().into_iter().find(is_new));
    let mut instance = Instance::launched_as(cluster.s.site, text(&machine["spec"]["providerID"]));
    instance.set_userdata(&group.userdata().unwrap());
    (Id::of(&machine).name, instance)
}

fn restart_controller(cluster: &mut EksCluster, flags: &[&str]) {
    cluster.controller.process.kill();
    cluster.controller = cluster.s.start_controller(flags);
}

fn a_bad_change_costs_one_node_and_a_revert_keeps_the_rest(sites: &Sites) {
    let mut cluster = EksCluster::new(sites.cloud(), &[]);
    let s = &nodeadm_e2e::scenario::Scenario::in_namespace(cluster.s.site, cluster.name());
    let group = NodeGroup::new(s, Kind::Deployment, &format!("{}-workers", s.namespace));
    let good = merged(policy("Replace"), &json!({"preNodeadmCommands": ["true"], "postNodeadmCommands": ["true"]}));
    cluster.apply(&[group.bootstrap_manifest(&good), group.infrastructure_manifest(), group.owner_manifest(VERSION)]);
    let (first, mut old) = next_instance(&cluster, &group, &[]);
    old.power_on();
    s.await_template(&group.name, "Joined", "True");
    assert_eq!(old.node()["metadata"]["annotations"][keys::RESULT], "succeeded");

    let good = merged(good, &max_pods(20));
    s.edit_template(&group.name, good.clone());
    let (healthy, mut running) = next_instance(&cluster, &group, &[first]);
    running.power_on();
    let healthy = [healthy];
    wait::until_eq(|| names(&group), healthy.clone());
    drop(old);
    assert_eq!(running.node()["status"]["capacity"]["pods"], "20");
    wait::until_eq(|| cli::live(s, &["status"], "").code, 0);

    let faults = [
        (
            json!({"preNodeadmCommands": ["echo no luck; exit 3"]}),
            "kubelet is held back",
            "StepFailed",
            "preNodeadmCommands failed",
        ),
        (
            json!({"postNodeadmCommands": ["echo no luck; exit 4"]}),
            "node registered",
            "StepFailed",
            "postNodeadmCommands failed",
        ),
        (max_pods(30), "Unauthorized", "RoleRefused", "access entry"),
    ];
    for (change, on_console, reason, cause) in faults {
        s.edit_template(&group.name, change);
        let (dead, mut instance) = next_instance(&cluster, &group, &healthy);
        if reason == "RoleRefused" {
            instance.refuse_role(true);
        }
        instance.power_on();
        instance.await_console(on_console);
        s.site.aws.set_console(instance.id(), &instance.console());
        // A boot has no fixed length here, so the timeout passes only now.
        restart_controller(&mut cluster, &["--read-console", "--join-timeout=1s"]);
        wait::until_ok("the cause on the Machine", || {
            let shown = condition(&s.api.get(&s.core("Machine", &dead))["status"], "BootstrapConfigReady");
            if shown["reason"] == reason && text(&shown["message"]).contains(cause) { Ok(()) } else { Err(shown) }
        });
        s.await_template(&group.name, "Joined", "False");
        cluster.settle();
        assert_eq!(names(&group), [healthy[0].clone(), dead.clone()]);
        assert_eq!(group.machines()[0]["metadata"]["deletionTimestamp"], Value::Null);
        assert_it_shows(&cluster, &dead, cause);

        restart_controller(&mut cluster, &[]);
        s.edit_template(&group.name, good.clone());
        wait::until_eq(|| names(&group), healthy.clone());
        s.await_template(&group.name, "Joined", "True");
    }
    cluster.settle();
    assert_eq!((names(&group), cli::live(s, &["status"], "").code), (healthy.to_vec(), 0));
    assert_eq!(condition(&running.node()["status"], "Ready")["status"], "True");
}

/// In the places where someone on call looks.
fn assert_it_shows(cluster: &EksCluster, machine: &str, cause: &str) {
    let (s, server) = (&cluster.s, &cluster.s.site.server);
    let table = server.kubectl(&["get", "machine", machine, "--namespace", cluster.name()], "");
    let (headings, row) = table.split_once('\n').unwrap();
    assert!(row[headings.find("READY").unwrap()..].starts_with("False"), "{table}");

    let mut clusterctl = Command::new(tools::program("clusterctl"));
    clusterctl.env("KUBECONFIG", server.admin_kubeconfig()).env("CLUSTERCTL_DISABLE_VERSIONCHECK", "true");
    let tree = succeed(clusterctl.args(["describe", "cluster", cluster.name(), "--namespace", cluster.name()]), b"");
    assert!(tree.contains("BootstrapConfigReady"), "{tree}");

    let (status, doctor) = (cli::live(s, &["status"], ""), cli::live(s, &["doctor", machine], ""));
    assert!(status.code == 1 && status.stdout.contains(cause), "{status:#?}");
    assert!(doctor.code == 1 && doctor.stdout.contains(cause), "{doctor:#?}");
}

fn a_pool_that_goes_back_is_refreshed_once_more(sites: &Sites) {
    let cluster = EksCluster::new(sites.cloud(), &["--join-timeout=3s"]);
    let (s, pool) = (&cluster.s, cluster.group(Kind::Pool, "pool"));
    cluster.apply(&pool.manifest(&merged(max_pods(10), &policy("Replace"))));
    let good = pool.await_launch();
    let instances = || s.api.get(&pool.owner())["spec"]["providerIDList"].take();
    let register = |known: &Value| {
        let listed = wait::until_some("a new instance", || {
            Some(instances()).filter(|now| !items(now).is_empty() && now != known)
        });
        let (id, ready) = (text(&listed[0]), json!({"conditions": [{"type": "Ready", "status": "True"}]}));
        let node = Id::new("v1", "Node", "", id.rsplit('/').next().unwrap());
        s.api.create(&node.with(json!({"spec": {"providerID": id}, "status": ready})));
    };
    register(&Value::Null);
    s.await_condition(&pool.name, "Joined", "True");

    s.edit_config(&pool.name, max_pods(20));
    wait::until_eq(|| pool.counts().instance_refreshes, 1);
    cluster.replace_instances(&pool);
    s.await_reason(&pool.name, "UpToDate", "RolledBack");
    wait::until_eq(|| pool.counts().instance_refreshes, 2);
    let dead = instances();
    cluster.replace_instances(&pool);
    register(&dead);

    s.edit_config(&pool.name, max_pods(10));
    s.await_condition(&pool.name, "Joined", "True");
    cluster.settle();
    let rolled_out = pool.rolled_out_userdata();
    assert_eq!(Vec::from_iter(rolled_out.iter().map(|userdata| max_pods_in(userdata))), [20, 10]);
    assert_eq!(rolled_out[1], good);
}
