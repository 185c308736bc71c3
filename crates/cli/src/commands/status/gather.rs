//! Lists what `status` reads: one request for each kind, and no Secret.

use std::collections::HashMap;

use nodeadm_api::crd::{CONFIG_PLURAL, TELLTALE_FIELD};
use nodeadm_api::owner::Owner;
use nodeadm_api::status::{ConfigStatus, TemplateStatus};
use nodeadm_api::views::{self, CORE_GROUP, MachineGroup, Meta};
use nodeadm_api::{CONFIG_KIND, Group, TEMPLATE_KIND};
use nodeadm_lifecycle::{applier, rollout_after};
use nodeadm_node::credentials::masked;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::report::FailedTopology;
use nodeadm_manifests::live::{self, Live};
use nodeadm_manifests::topology;

const TOPOLOGY_NAME: &str = "topology.cluster.x-k8s.io/deployment-name";

/// Objects by their namespace and name.
pub type Named<T> = HashMap<(String, String), T>;

/// A list that was forbidden is `None`, or has no entry for its API group.
#[derive(Default)]
pub struct Fleet {
    pub clusters: Option<Named<Cluster>>,
    pub deployments: Vec<Deployment>,
    pub pools: Vec<Pool>,
    pub machines: Option<Vec<Machine>>,
    pub templates: HashMap<Group, Named<Source<TemplateStatus>>>,
    pub configs: HashMap<Group, Named<Source<ConfigStatus>>>,
    /// The API server's message for each list that was forbidden.
    pub forbidden: Vec<String>,
    /// Some groups use the shared API group, which is CAPA's here.
    pub is_shared_group_foreign: bool,
}

pub struct Cluster {
    pub view: views::Cluster,
    /// The position of each MachineDeployment for which its topology sets the rollout-after field, by its name there.
    pub rolled_by_topology: HashMap<String, usize>,
    pub topology_failure: Option<String>,
}

pub struct Deployment {
    pub view: MachineGroup,
    /// The version of Cluster API's group that it was read in.
    pub version: String,
    pub rollout_after_applier: Option<String>,
    /// Empty unless a ClusterClass made it.
    pub topology_name: String,
}

pub struct Pool {
    pub view: MachineGroup,
    pub provider_ids: Vec<String>,
}

pub struct Machine {
    pub view: views::Machine,
    /// A rollout that is under way will replace it.
    pub is_outgoing: bool,
    pub has_node: bool,
}

/// A config or a template.
pub struct Source<Status> {
    pub metadata: Meta,
    pub generation: i64,
    pub status: Status,
    pub is_fetched: bool,
    pub policy_applier: Option<String>,
}

impl Cluster {
    pub fn read(object: Value) -> serde_json::Result<Cluster> {
        let entries = items(&object["spec"]["topology"]["workers"]["machineDeployments"]).enumerate();
        let rolled = entries.filter(|(_, entry)| entry["rollout"]["after"].is_string());
        let rolled_by_topology = rolled.map(|(position, entry)| (text(&entry["name"]), position)).collect();
        let topology_failure = topology::failure(&object).map(str::to_owned);
        Ok(Cluster { rolled_by_topology, topology_failure, view: serde_json::from_value(object)? })
    }
}

impl Deployment {
    pub fn read(object: Value) -> serde_json::Result<Deployment> {
        Ok(Deployment {
            version: text(&object["apiVersion"]).rsplit('/').next().unwrap_or_default().to_owned(),
            rollout_after_applier: rollout_after::applier(&object).map(str::to_owned),
            topology_name: text(&object["metadata"]["labels"][TOPOLOGY_NAME]),
            view: serde_json::from_value(object)?,
        })
    }
}

impl Pool {
    pub fn read(object: Value) -> serde_json::Result<Pool> {
        let provider_ids = items(&object["spec"]["providerIDList"]).map(text).collect();
        Ok(Pool { provider_ids, view: serde_json::from_value(object)? })
    }
}

impl Machine {
    pub fn read(object: Value) -> serde_json::Result<Machine> {
        let status = &object["status"];
        let is_outgoing = items(&status["conditions"])
            .chain(items(&status["v1beta2"]["conditions"]))
            .any(|condition| condition["type"] == "UpToDate" && condition["status"] == "False");
        Ok(Machine { is_outgoing, has_node: status["nodeRef"].is_object(), view: serde_json::from_value(object)? })
    }
}

impl<Status: DeserializeOwned + Default> Source<Status> {
    /// A status that is not of our shape counts as none.
    pub fn read(object: Value) -> serde_json::Result<Source<Status>> {
        let spec = object.pointer("/spec/template/spec").unwrap_or(&object["spec"]);
        Ok(Source {
            metadata: Meta::deserialize(&object["metadata"])?,
            generation: object["metadata"]["generation"].as_i64().unwrap_or_default(),
            status: Status::deserialize(&object["status"]).unwrap_or_default(),
            is_fetched: spec["secretsManager"]["mode"] == "Fetch",
            policy_applier: applier::of(&object, &["spec", "updatePolicy"]).map(str::to_owned),
        })
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

pub fn named<T>(all: Vec<T>, metadata: fn(&T) -> &Meta) -> Named<T> {
    all.into_iter().map(|one| ((metadata(&one).namespace.clone(), metadata(&one).name.clone()), one)).collect()
}

impl Fleet {
    /// Any Cluster counts, since the failure may be what keeps it from getting a group of this provider.
    pub fn failed_topologies(&self) -> Vec<FailedTopology> {
        let failed = self.clusters.iter().flatten().filter_map(|((namespace, name), cluster)| {
            let message = masked(cluster.topology_failure.as_ref()?);
            Some(FailedTopology { namespace: namespace.clone(), cluster: name.clone(), message })
        });
        let mut failed: Vec<FailedTopology> = failed.collect();
        failed.sort();
        failed
    }

    fn uses(&self, group: Group) -> bool {
        let deployments = self.deployments.iter().map(|deployment| Owner::Deployment(&deployment.view));
        let pools = self.pools.iter().map(|pool| Owner::Pool(&pool.view));
        let machines = self.machines.iter().flatten().map(|machine| Owner::Machine(&machine.view));
        deployments.chain(pools).chain(machines).any(|owner| owner.source().is_some_and(|(used, _)| used == group))
    }
}

struct Lister<'a> {
    live: &'a Live,
    namespace: &'a str,
    forbidden: Vec<String>,
}

impl Lister<'_> {
    fn list<T>(
        &mut self,
        group: &str,
        kind: &str,
        read: fn(Value) -> serde_json::Result<T>,
    ) -> Result<Option<Vec<T>>, live::Error> {
        match self.live.list(group, kind, self.namespace, read) {
            Err(error) if error.is_forbidden() => {
                let scope = if self.namespace.is_empty() { "all namespaces" } else { self.namespace };
                self.forbidden.push(format!("you may not list {}s.{group} in {scope}", kind.to_lowercase()));
                Ok(None)
            }
            listed => listed.map(Some),
        }
    }
}

/// An empty namespace means all.
pub fn gather(live: &Live, namespace: &str, cluster: Option<&str>) -> Result<Fleet, live::Error> {
    let mut lister = Lister { live, namespace, forbidden: Vec::new() };
    let mut fleet = Fleet {
        clusters: lister.list(CORE_GROUP, "Cluster", Cluster::read)?.map(|all| named(all, |it| &it.view.metadata)),
        deployments: lister.list(CORE_GROUP, "MachineDeployment", Deployment::read)?.unwrap_or_default(),
        pools: lister.list(CORE_GROUP, "MachinePool", Pool::read)?.unwrap_or_default(),
        machines: lister.list(CORE_GROUP, "Machine", Machine::read)?,
        ..Default::default()
    };
    if let Some(cluster) = cluster {
        fleet.clusters.iter_mut().for_each(|all| all.retain(|(_, name), _| name == cluster));
        fleet.deployments.retain(|deployment| deployment.view.spec.cluster_name == cluster);
        fleet.pools.retain(|pool| pool.view.spec.cluster_name == cluster);
        fleet.machines.iter_mut().for_each(|all| all.retain(|machine| machine.view.spec.cluster_name == cluster));
    }
    for group in Group::ALL {
        if !fleet.uses(group) {
            continue;
        }
        if group == Group::Shared && is_shared_group_foreign(live)? {
            fleet.is_shared_group_foreign = true;
            continue;
        }
        if let Some(templates) = lister.list(group.name(), TEMPLATE_KIND, Source::read)? {
            fleet.templates.insert(group, named(templates, |it| &it.metadata));
        }
        if let Some(configs) = lister.list(group.name(), CONFIG_KIND, Source::read)? {
            fleet.configs.insert(group, named(configs, |it| &it.metadata));
        }
    }
    fleet.forbidden = lister.forbidden;
    Ok(fleet)
}

/// False for a user who may not read the CRD. CAPA's groups are then listed, as ones of which nothing is known.
fn is_shared_group_foreign(live: &Live) -> Result<bool, live::Error> {
    let name = format!("{CONFIG_PLURAL}.{}", Group::Shared.name());
    let field = format!("/schema/openAPIV3Schema/properties/spec/properties/{TELLTALE_FIELD}");
    match live.get("apiextensions.k8s.io", "CustomResourceDefinition", "", &name) {
        Err(error) if error.is_forbidden() => Ok(false),
        crd => Ok(crd?.is_some_and(|crd| items(&crd["spec"]["versions"]).all(|it| it.pointer(&field).is_none()))),
    }
}
