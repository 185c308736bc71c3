//! Simulated instances and Nodes, and the turns that depend on them.

use nodeadm_api::keys;
use serde_json::{Value, json};

use super::{CLUSTER, Scenario};
use crate::api::Id;

impl Scenario<'_> {
    /// For a test in which no Node joins, so that no group's turn would ever end.
    pub fn roll_all_at_once(&self, cluster: &str) {
        self.set_concurrency(cluster, Some("1000"));
    }

    pub fn set_concurrency(&self, cluster: &str, value: Option<&str>) {
        let annotations = json!({keys::ROLLOUT_CONCURRENCY: value});
        self.api.patch(&self.core("Cluster", cluster), json!({"metadata": {"annotations": annotations}}));
    }

    /// A machine template with which nodes can join.
    pub fn add_machine_template(&self, name: &str) {
        let machine = json!({
            "instanceType": "m5.large",
            "ami": {"eksLookupType": "AmazonLinux2023"},
            "cloudInit": {"insecureSkipSecretsManager": true},
        });
        self.api.create(
            &self.infrastructure("AWSMachineTemplate", name).with(json!({"spec": {"template": {"spec": machine}}})),
        );
    }

    /// A MachineDeployment of one replica, with a template and a machine template of its name.
    pub fn add_group(&self, name: &str, spec: Value) {
        self.add_machine_template(name);
        self.add_template(name, spec);
        self.add_deployment(name, name, 1);
    }

    /// A new Machine of the MachineDeployment, whose instance runs.
    pub fn add_launched(&self, deployment: &str, machine: &str) {
        self.clone_machine(deployment, machine);
        self.published(machine);
        self.launch(machine);
    }

    /// The same, with a Node.
    pub fn add_joined(&self, deployment: &str, machine: &str) {
        self.add_launched(deployment, machine);
        self.join(machine);
        self.await_condition(machine, "Joined", "True");
    }

    /// What Cluster API and the garbage collector do to an old or unhealthy Machine.
    pub fn remove_machine(&self, machine: &str) {
        let all = [self.core("Machine", machine), self.config(machine), self.secret(&format!("{machine}-nodeadm"))];
        all.iter().for_each(|id| self.api.delete(id));
    }

    /// What Cluster API lists of a pool. Each character names an instance, or its Node.
    pub fn list_in_pool(&self, pool: &str, instances: &str, nodes: &str) {
        let ids: Value = instances.chars().map(|name| format!("aws:///us-west-2a/i-0000000{name}")).collect();
        let nodes: Value = nodes.chars().map(|name| json!({"name": format!("node-{name}"), "uid": name})).collect();
        self.api.patch(&self.core("MachinePool", pool), json!({"spec": {"providerIDList": ids}}));
        self.api.patch_status(&self.core("MachinePool", pool), json!({"nodeRefs": nodes}));
    }

    /// Lets the management cluster play the workload cluster.
    pub fn open_workload_cluster(&self) {
        self.put_kubeconfig(CLUSTER, self.site.server.port, &self.site.server.admin_token);
    }

    /// Gives the Machine a Node that exists, and returns that.
    pub fn register(&self, machine: &str) -> Id {
        let node = Id::new("v1", "Node", "", &format!("{}-{machine}", self.namespace));
        self.api.create(&node.with(json!({})));
        self.api.patch_status(&self.core("Machine", machine), json!({"nodeRef": {"name": node.name}}));
        node
    }
}
