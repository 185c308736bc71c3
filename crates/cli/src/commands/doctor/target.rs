//! Finds what the user named.

use std::collections::{BTreeSet, HashSet};
use std::rc::Rc;

use nodeadm_api::keys;
use nodeadm_api::views::{CORE_GROUP, NodeGroupKind, instance_id};
use serde_json::Value;

use super::{DoctorError, topology};
use nodeadm_manifests::inventory::{Inventory, Object};
use nodeadm_manifests::owner::Owner;

pub enum Target<'a> {
    Instance(&'a str),
    Cluster(&'a str),
    Named(Option<NodeGroupKind>, &'a str),
}

/// A Machine, a MachineDeployment that has none, or a MachinePool with one of its instances.
pub struct Subject {
    pub object: Rc<Object>,
    pub instance_id: Option<String>,
    /// The instance's own Machine. Not every pool has them.
    pub machine: Option<Rc<Object>>,
}

impl Subject {
    pub fn title(&self) -> String {
        let instance = self.instance_id.as_ref().map(|id| format!(", instance {id}")).unwrap_or_default();
        format!("{} {}/{}{instance}", self.object.kind(), self.object.namespace, self.object.name())
    }

    pub fn is_pool(&self) -> bool {
        self.object.kind() == NodeGroupKind::MachinePool.name()
    }

    pub fn is_empty_deployment(&self) -> bool {
        self.object.kind() == NodeGroupKind::MachineDeployment.name()
    }

    /// The Node that Cluster API has matched with the instance, or nothing.
    pub fn node_ref(&self) -> &str {
        self.machine.as_ref().map_or("", |machine| machine.text("/status/nodeRef/name"))
    }

    /// A pool's Machine has no config of its own, so it stands for its pool.
    fn of_machine(machine: &Rc<Object>, pools: &[Rc<Object>]) -> Subject {
        let owners = machine.document.value["metadata"]["ownerReferences"].as_array();
        let is_owner = |pool: &&Rc<Object>| {
            pool.namespace == machine.namespace
                && owners
                    .into_iter()
                    .flatten()
                    .any(|owner| owner["kind"] == pool.kind() && owner["name"] == pool.name())
        };
        Subject {
            object: pools.iter().find(is_owner).unwrap_or(machine).clone(),
            instance_id: instance_of(machine).map(str::to_owned),
            machine: Some(machine.clone()),
        }
    }

    fn of_pool(pool: &Rc<Object>, machines: &[Rc<Object>]) -> Vec<Subject> {
        let provider_ids = pool.document.value["spec"]["providerIDList"].as_array().into_iter().flatten();
        let subject = |id: &str| Subject {
            object: pool.clone(),
            instance_id: Some(id.to_owned()),
            machine: machines.iter().find(|machine| instance_of(machine) == Some(id)).cloned(),
        };
        let all: Vec<Subject> = provider_ids.filter_map(Value::as_str).filter_map(instance_id).map(subject).collect();
        if all.is_empty() { vec![Subject::of_empty_group(pool)] } else { all }
    }

    /// The subjects of every node group of this provider, in every namespace.
    pub fn all(inventory: &Inventory) -> Result<Vec<Subject>, DoctorError> {
        let list = |kind: NodeGroupKind| inventory.live(CORE_GROUP, kind.name(), "", "");
        let (deployments, pools) = (list(NodeGroupKind::MachineDeployment)?, list(NodeGroupKind::MachinePool)?);
        Ok(Subject::of_cluster(None, &deployments, &pools, &list(NodeGroupKind::Machine)?))
    }

    /// The subjects of each node group that is this provider's, in the Cluster of this name or in any.
    fn of_cluster(
        name: Option<&str>,
        deployments: &[Rc<Object>],
        pools: &[Rc<Object>],
        machines: &[Rc<Object>],
    ) -> Vec<Subject> {
        let is_ours = |object: &&Rc<Object>| {
            name.is_none_or(|name| object.text("/spec/clusterName") == name)
                && Owner::of(object).is_some_and(|it| it.view().source().is_some())
        };
        let mut all: Vec<Subject> = machines.iter().filter(is_ours).map(|it| Subject::of_machine(it, &[])).collect();
        all.sort_by_key(|subject| looks_joined(&subject.object));
        let with_machines: HashSet<_> = all.iter().map(|it| (it.cluster(), it.node_group())).collect();
        let empty = deployments.iter().filter(is_ours).map(Subject::of_empty_group);
        all.extend(empty.filter(|subject| !with_machines.contains(&(subject.cluster(), subject.node_group()))));
        all.extend(pools.iter().filter(is_ours).flat_map(|pool| Subject::of_pool(pool, machines)));
        all
    }

    /// The namespace and name of its Cluster.
    pub fn cluster(&self) -> (String, String) {
        (self.object.namespace.clone(), self.object.text("/spec/clusterName").to_owned())
    }

    /// The kind and name of the node group that it belongs to.
    pub fn node_group(&self) -> Option<(NodeGroupKind, String)> {
        let owner = Owner::of(&self.object)?;
        let (kind, name) = owner.view().node_group();
        Some((kind, name.to_owned()))
    }

    fn of_empty_group(group: &Rc<Object>) -> Subject {
        Subject { object: group.clone(), instance_id: None, machine: None }
    }
}

/// Whether the Machine has a Node, and Cluster API shows no trouble with its config.
fn looks_joined(machine: &Object) -> bool {
    let mut conditions = machine.document.value["status"]["conditions"].as_array().into_iter().flatten();
    !machine.text("/status/nodeRef/name").is_empty()
        && !conditions.any(|it| it["type"] == "BootstrapConfigReady" && it["status"] != "True")
}

fn instance_of(machine: &Object) -> Option<&str> {
    instance_id(machine.text("/spec/providerID"))
}

impl<'a> Target<'a> {
    pub fn parse(text: &'a str) -> Result<Target<'a>, DoctorError> {
        // A node can be named i-….ec2.internal.
        if text.contains(':') || (text.starts_with("i-") && !text.contains('.')) {
            return instance_id(text)
                .map(Target::Instance)
                .ok_or_else(|| DoctorError::MalformedProviderId(text.to_owned()));
        }
        let (kind, name) = text.split_once('/').unwrap_or(("", text));
        let kind = match kind.to_lowercase().trim_end_matches('s') {
            _ if name.is_empty() => return Err(DoctorError::NoName),
            "cluster" | "cl" => return Ok(Target::Cluster(name)),
            "" | "node" => None,
            "machine" | "ma" => Some(NodeGroupKind::Machine),
            "machinedeployment" | "md" => Some(NodeGroupKind::MachineDeployment),
            "machinepool" | "mp" => Some(NodeGroupKind::MachinePool),
            _ => return Err(DoctorError::UnknownKind(kind.to_owned())),
        };
        Ok(Target::Named(kind, name))
    }

    /// An instance or a node is looked for in every namespace, if it is not in the current one.
    pub fn find(&self, inventory: &Inventory) -> Result<Vec<Subject>, DoctorError> {
        let namespace = &inventory.namespace;
        let mut found = self.find_in(inventory, namespace)?;
        if found.is_empty()
            && let Target::Named(kind, name) = self
            && let Some(group) = topology::group_named(inventory, *kind, name)
        {
            if topology::is_generated(&group) {
                return Ok(vec![Subject::of_empty_group(&group)]);
            }
            found = Target::Named(*kind, group.name()).find_in(inventory, namespace)?;
        }
        if found.is_empty()
            && let Target::Named(None, name) = self
        {
            found = Target::Cluster(name).find_in(inventory, namespace)?;
        }
        if found.is_empty() && !matches!(self, Target::Cluster(_)) {
            found = self.find_in(inventory, "").unwrap_or_default();
        }
        self.unless_empty(found, format!("namespace {namespace}"))
    }

    /// All that has this name, in each namespace that has a Cluster.
    pub fn find_anywhere(&self, inventory: &Inventory) -> Result<Vec<Subject>, DoctorError> {
        let clusters = inventory.live(CORE_GROUP, "Cluster", "", "")?;
        let mut found = Vec::new();
        for namespace in BTreeSet::from_iter(clusters.iter().map(|cluster| &cluster.namespace)) {
            let mut here = self.find_in(inventory, namespace)?;
            if let (true, Target::Named(None, name)) = (here.is_empty(), self) {
                here = Target::Cluster(name).find_in(inventory, namespace)?;
            }
            found.append(&mut here);
        }
        self.unless_empty(found, "any namespace".to_owned())
    }

    fn unless_empty(&self, found: Vec<Subject>, scope: String) -> Result<Vec<Subject>, DoctorError> {
        let (Target::Instance(name) | Target::Cluster(name) | Target::Named(_, name)) = self;
        if found.is_empty() { Err(DoctorError::NotFound { name: name.to_string(), scope }) } else { Ok(found) }
    }

    fn find_in(&self, inventory: &Inventory, namespace: &str) -> Result<Vec<Subject>, DoctorError> {
        let list = |kind: NodeGroupKind| inventory.live(CORE_GROUP, kind.name(), namespace, "");
        let (machines, pools) = (list(NodeGroupKind::Machine)?, list(NodeGroupKind::MachinePool)?);
        let of_machine = |machine: &Rc<Object>| Subject::of_machine(machine, &pools);
        let of_pool = |pool: &Rc<Object>| Subject::of_pool(pool, &machines);
        let (kind, name) = match *self {
            Target::Named(kind, name) => (kind, name),
            Target::Cluster(name) => {
                let deployments = list(NodeGroupKind::MachineDeployment)?;
                return Ok(Subject::of_cluster(Some(name), &deployments, &pools, &machines));
            }
            Target::Instance(id) => {
                let mut all = pools.iter().flat_map(of_pool).chain(machines.iter().map(of_machine));
                return Ok(Vec::from_iter(all.find(|subject| subject.instance_id.as_deref() == Some(id))));
            }
        };
        let is_named = |object: &&Rc<Object>| {
            !namespace.is_empty() && object.name() == name && kind.is_none_or(|kind| kind.name() == object.kind())
        };
        if let Some(machine) = machines.iter().find(is_named) {
            return Ok(vec![of_machine(machine)]);
        }
        if let Some(pool) = pools.iter().find(is_named) {
            return Ok(of_pool(pool));
        }
        if let Some(deployment) = list(NodeGroupKind::MachineDeployment)?.iter().find(is_named) {
            let mut members: Vec<&Rc<Object>> = machines
                .iter()
                .filter(|machine| machine.metadata().labels.text(keys::DEPLOYMENT_NAME) == name)
                .collect();
            members.sort_by_key(|machine| looks_joined(machine));
            if members.is_empty() {
                return Ok(vec![Subject::of_empty_group(deployment)]);
            }
            return Ok(members.into_iter().map(of_machine).collect());
        }
        let lists = |object: &Object, list: &str, key: &str| {
            object.document.value["status"][list]
                .as_array()
                .is_some_and(|all| all.iter().any(|entry| entry[key] == name))
        };
        let pool = pools.iter().find(|pool| lists(pool, "nodeRefs", "name")).map(of_pool);
        let machine = machines
            .iter()
            .find(|machine| machine.text("/status/nodeRef/name") == name || lists(machine, "addresses", "address"));
        Ok(machine.map(|machine| vec![of_machine(machine)]).or(pool).filter(|_| kind.is_none()).unwrap_or_default())
    }
}
