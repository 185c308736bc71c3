//! Under Cluster API's real manager.

use nodeadm_api::Group;
use nodeadm_e2e::api::text;
use nodeadm_e2e::cluster_api::NEEDS;
use nodeadm_e2e::scenario::Scenario;
use nodeadm_e2e::{tools, wait};
use serde_json::Value;

use crate::facts::node_config;
use crate::{Sites, Test, tests};

pub fn tests() -> Vec<Test> {
    tests![NEEDS; the_shared_group_example_gives_three_machines_their_secret, the_own_group_example_is_mirrored_until_it_is_deleted]
}

pub fn apply_example(s: &Scenario, file: &str) {
    let path = tools::repository(&format!("examples/{file}"));
    s.site.server.kubectl(&["apply", "--namespace", &s.namespace, "-f", path.to_str().unwrap()], "");
}

/// Waits until there are exactly `count` Machines and each has been told of its Secret.
pub fn bootstrapped_machines(s: &Scenario, count: usize) -> Vec<Value> {
    wait::until_ok("Machines with a dataSecretName", || {
        let machines = s.api.list(&s.core("Machine", ""), "");
        let is_done = |machine: &Value| machine["spec"]["bootstrap"]["dataSecretName"].is_string();
        if machines.len() == count && machines.iter().all(is_done) { Ok(machines) } else { Err(machines.len()) }
    })
}

pub fn userdata_of(s: &Scenario, machine: &Value) -> String {
    let bootstrap = &machine["spec"]["bootstrap"];
    let config = text(&bootstrap["configRef"]["name"]);
    assert_eq!(s.published(config)["metadata"]["name"], bootstrap["dataSecretName"]);
    s.userdata(config)
}

fn the_shared_group_example_gives_three_machines_their_secret(sites: &Sites) {
    let s = Scenario { group: Group::Shared, ..Scenario::new(sites.with_cluster_api()) };
    let _controller = s.start_controller(&[]);
    apply_example(&s, "machine-deployment-shared-group.yaml");
    s.provision("default", "default-control-plane");
    for machine in bootstrapped_machines(&s, 3) {
        let kubelet = node_config(&userdata_of(&s, &machine))["kubelet"].take();
        assert_eq!(kubelet["config"]["evictionHard"]["memory.available"], "2000Mi");
    }
}

fn the_own_group_example_is_mirrored_until_it_is_deleted(sites: &Sites) {
    let s = Scenario::new(sites.with_cluster_api());
    let _controller = s.start_controller(&[]);
    apply_example(&s, "machine-deployment.yaml");
    s.provision("demo", "demo");
    let machines = bootstrapped_machines(&s, 3);
    let mirror = format!("cluster-api-nodeadm/{}/demo/machinedeployment/workers/userdata", s.namespace);
    for machine in &machines {
        wait::until_eq(|| s.site.aws.value(&mirror), Some(userdata_of(&s, machine)));
    }
    s.api.delete(&s.core("Cluster", "demo"));
    wait::until("all our Secrets to go", || {
        ["bootstrap", "mirror", "cluster"].iter().all(|role| s.secrets(role).is_empty())
    });
    assert_eq!(s.site.aws.writes(&mirror), ["CreateSecret", "DeleteSecret"]);
}
