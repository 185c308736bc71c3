//! The management cluster that folders are applied to.

use nodeadm_node::yaml;
use serde_json::{Value, json};

use super::folder::{Folder, Shape};
use super::topology::GROUPS;
use crate::api::{Id, text};
use crate::controller::Controller;
use crate::launch::{Kind, NodeGroup};
use crate::process::output;
use crate::scenario::{Scenario, condition};
use crate::{managers, wait};

pub struct Stage<'a> {
    pub s: &'a Scenario<'a>,
    pub controller: &'a Controller,
    pub metrics_ports: &'a [u16],
    /// Without CAPA, the stage itself reports control planes as ready and upgraded.
    pub has_capa: bool,
}

impl Stage<'_> {
    pub(super) fn create(&self, cluster: &[Value], folders: &[Folder]) {
        let objects = cluster.iter().chain(folders.iter().flat_map(|folder| &folder.objects));
        let (clusters, others): (Vec<&Value>, Vec<&Value>) = objects.partition(|object| object["kind"] == "Cluster");
        for objects in [others, clusters.clone()] {
            let (applied, complaints) = self.kubectl_apply(&objects);
            assert_eq!(applied.len(), objects.len(), "{complaints}");
            self.await_classes(folders);
        }
        clusters.iter().for_each(|cluster| self.s.roll_all_at_once(&Id::of(cluster).name));
        if !self.has_capa {
            clusters.iter().for_each(|cluster| self.provision(&Id::of(cluster).name));
        }
        for group in folders.iter().flat_map(|folder| self.groups(folder)) {
            match group.kind {
                Kind::Deployment => drop(self.s.api.patch(&group.owner(), json!({"spec": {"replicas": 0}}))),
                _ => drop(group.await_launch()),
            }
        }
        self.settle(folders);
    }

    /// Returns for each folder what the API server said, if it rejected an object.
    pub(super) fn apply(&self, old: &[Folder], new: &[Folder]) -> Vec<Option<String>> {
        let changes: Vec<Vec<&Value>> = new.iter().zip(old).map(|(new, old)| new.changed_from(old).collect()).collect();
        let (applied, complaints) = self.kubectl_apply(&changes.concat());
        self.settle(new);
        let is_applied = |object: &&Value| {
            let Id { kind, name, .. } = Id::of(object);
            applied.contains(&format!("{}/{name}", kind.to_lowercase()))
        };
        changes.iter().map(|objects| (!objects.iter().all(is_applied)).then(|| complaints.clone())).collect()
    }

    /// The folder's node groups, in the order of [`Folder::titles`].
    pub(super) fn groups(&self, folder: &Folder) -> Vec<NodeGroup<'_>> {
        if let Shape::Plain(kind) = folder.shape {
            return vec![NodeGroup::new(self.s, kind, &folder.name)];
        }
        let find = |group: &str| {
            let selector = format!(
                "{}={},topology.cluster.x-k8s.io/deployment-name={group}",
                nodeadm_api::keys::CLUSTER_NAME,
                folder.name
            );
            let owner = wait::until_ok("the topology's node group", || {
                let found = self.s.api.list(&self.s.core("MachineDeployment", ""), &selector).pop();
                found.ok_or_else(|| self.topology_condition(folder))
            });
            NodeGroup::new(self.s, Kind::Deployment, text(&owner["metadata"]["name"]))
        };
        GROUPS.map(find).into()
    }

    pub(super) fn topology_condition(&self, folder: &Folder) -> Value {
        condition(&self.s.api.get(&self.s.core("Cluster", &folder.name))["status"], "TopologyReconciled")
    }

    /// Applies the objects as Flux does. Returns each object that was taken as `kind/name`, and the errors.
    fn kubectl_apply(&self, objects: &[&Value]) -> (Vec<String>, String) {
        let mut command = self.s.site.server.kubectl_command();
        command.args(["apply", "--server-side", "--force-conflicts", "--field-manager=kustomize-controller"]);
        command.args(["-f", "-", "-o", "name"]);
        let objects: Vec<Value> = objects.iter().copied().cloned().collect();
        let output = output(&mut command, yaml::to_stream(&objects).unwrap().as_bytes());
        let printed = String::from_utf8_lossy(&output.stdout);
        let without_group = |line: &str| {
            let (resource, name) = line.split_once('/').unwrap();
            format!("{}/{name}", resource.split('.').next().unwrap())
        };
        (printed.lines().map(without_group).collect(), String::from_utf8_lossy(&output.stderr).into_owned())
    }

    fn await_classes(&self, folders: &[Folder]) {
        for class in folders.iter().flat_map(|folder| &folder.objects).filter(|object| object["kind"] == "ClusterClass")
        {
            wait::until("Cluster API to read the class", || {
                let live = self.s.api.get(&Id::of(class));
                live["status"]["observedGeneration"] == live["metadata"]["generation"]
            });
        }
    }

    fn settle(&self, folders: &[Folder]) {
        self.await_classes(folders);
        let topologies = || folders.iter().filter(|folder| folder.shape == Shape::Topology);
        for folder in topologies() {
            // Cluster API does not watch a class's templates. This stands in for its periodic look.
            let touch = json!({"metadata": {"annotations": {"look": fastrand::u64(..).to_string()}}});
            self.s.api.patch(&self.s.core("Cluster", &folder.name), touch);
        }
        topologies().for_each(|folder| self.await_upgrade(folder));
        managers::settle(self.s, self.controller, self.metrics_ports);
    }

    fn await_upgrade(&self, folder: &Folder) {
        let spec = self.s.api.get(&self.s.core("Cluster", &folder.name))["spec"].take();
        let (wanted, control_plane) =
            (&spec["topology"]["version"], self.s.control_plane(text(&spec["controlPlaneRef"]["name"])));
        wait::until_eq(|| self.s.api.get(&control_plane)["spec"]["version"].take(), wanted.clone());
        self.s.api.patch_status(&control_plane, json!({"version": wanted}));
        for group in self.groups(folder) {
            wait::until_eq(
                || self.s.api.get(&group.owner())["spec"]["template"]["spec"]["version"].take(),
                wanted.clone(),
            );
        }
    }

    fn provision(&self, cluster: &str) {
        let s = self.s;
        let [control_plane, infrastructure] = ["controlPlaneRef", "infrastructureRef"].map(|field| {
            wait::until_ok("the Cluster's references", || {
                let live = s.api.get(&s.core("Cluster", cluster));
                live["spec"][field]["name"].as_str().map(str::to_owned).ok_or(live)
            })
        });
        s.provision(cluster, &control_plane);
        let infrastructure = s.infrastructure("AWSManagedCluster", &infrastructure);
        s.api.patch(&infrastructure, json!({"spec": {"controlPlaneEndpoint": {"host": "eks.invalid", "port": 443}}}));
        s.api.patch_status(&infrastructure, json!({"ready": true}));
    }
}
