//! One EKS cluster that CAPA makes, in a namespace of its own, with our controller watching it.

use nodeadm_node::yaml;
use serde_json::{Value, json};

use super::{Cloud, Kind, NodeGroup};
use crate::api::{Id, text, yaml_documents};
use crate::controller::Controller;
use crate::network::Inside;
use crate::scenario::Scenario;
use crate::{clusterctl, managers, wait};

/// The control plane's version. Node groups start one minor version behind, so that they can be upgraded.
pub const VERSION: &str = "v1.34.0";

/// Keeps its thread in the cloud's network. Threads that it starts may use what it holds.
pub struct EksCluster<'a> {
    pub s: Scenario<'a>,
    pub controller: Controller,
    cloud: &'a Cloud,
    _inside: Inside,
}

impl<'a> EksCluster<'a> {
    /// The namespace and the controller only, for a test that applies a Cluster itself.
    pub fn unmade(cloud: &'a Cloud, flags: &[&str]) -> EksCluster<'a> {
        let inside = cloud.network.enter();
        let s = Scenario::new(&cloud.site);
        EksCluster { controller: s.start_controller(flags), s, cloud, _inside: inside }
    }

    /// Applies a cluster with no node group, and returns before CAPA has finished.
    pub fn new(cloud: &'a Cloud, flags: &[&str]) -> EksCluster<'a> {
        let cluster = EksCluster::unmade(cloud, flags);
        let mut objects = cluster.template("cluster-template.yaml");
        objects.retain(|object| object["metadata"]["name"] == cluster.name());
        for object in objects.iter_mut().filter(|object| object["kind"] == "AWSManagedControlPlane") {
            // The fewest that EKS takes, since each costs calls.
            object["spec"]["network"] = json!({"vpc": {"availabilityZoneUsageLimit": 2}});
        }
        cluster.apply(&objects);
        cluster.s.roll_all_at_once(cluster.name());
        cluster
    }

    /// The cluster is named after its namespace. CAPA names things in AWS after objects, so start their names with this.
    pub fn name(&self) -> &str {
        &self.s.namespace
    }

    /// One of `templates/`, filled in for this cluster.
    pub fn template(&self, file: &str) -> Vec<Value> {
        yaml_documents(&clusterctl::fill_template_for(self.name(), file))
    }

    /// One `kubectl apply`, which writes the objects in this order.
    #[track_caller]
    pub fn apply(&self, objects: &[Value]) {
        let arguments = ["apply", "--namespace", self.name(), "-f", "-"];
        self.s.site.server.kubectl(&arguments, &yaml::to_stream(objects).unwrap());
    }

    /// Names a node group, whose objects are all called `<cluster>-<name>`. It creates nothing.
    pub fn group(&self, kind: Kind, name: &str) -> NodeGroup<'_> {
        self.group_named(kind, &format!("{}-{name}", self.name()))
    }

    /// The node group whose Machine, MachineDeployment or MachinePool has exactly this name.
    pub fn group_named(&self, kind: Kind, name: &str) -> NodeGroup<'_> {
        NodeGroup::new(&self.s, kind, name)
    }

    /// The MachineDeployment or MachinePool that a ClusterClass made for this entry of the topology.
    pub fn topology_group(&self, kind: Kind, name: &str) -> NodeGroup<'_> {
        let label = if kind == Kind::Deployment { "deployment-name" } else { "pool-name" };
        let (owners, selector) = (self.s.core(kind.owner(), ""), format!("topology.cluster.x-k8s.io/{label}={name}"));
        let owner = wait::until_some("the topology's node group", || self.s.api.list(&owners, &selector).pop());
        self.group_named(kind, text(&owner["metadata"]["name"]))
    }

    /// Makes EC2 refuse this cluster's new Machines, or take them again.
    pub fn withhold_capacity(&self, lacking: bool) {
        self.s.site.aws.steer("POST /_capacity", json!({"scope": self.name(), "lacking": lacking}));
    }

    /// Does what an instance refresh would do to a pool, and has CAPA look.
    pub fn replace_instances(&self, pool: &NodeGroup) {
        self.s.site.aws.steer("POST /_replace", json!({"group": pool.name}));
        let look = json!({"metadata": {"annotations": {"look": fastrand::u64(..).to_string()}}});
        self.s.api.patch(&Id::of(&pool.infrastructure()), look);
    }

    /// Publishes a new EKS image for a version such as `1.34`, to every cluster in the cloud.
    pub fn release_image(&self, version: &str) {
        self.s.site.aws.steer("POST /_release", json!({"version": version}));
    }

    /// Waits until all three controllers have done what they will about the changes so far.
    pub fn settle(&self) {
        managers::settle(&self.s, &self.controller, &self.cloud.metrics_ports());
    }
}
