//! All that a reconcile can read without a request.

use std::sync::Arc;

use nodeadm_api::stored::{Role, payload_ledgers};
use nodeadm_api::views::{Cluster, ControlPlane, Identity, Infrastructure, Machine, MachineGroup};
use nodeadm_api::{Group, TEMPLATE_KIND, keys};

use super::contents::Contents;
use super::derived::{
    Authority, ConsoleAnswer, Contender, Inspected, LastRolled, NodeResults, Question, Report, Served, Settling,
    Sightings, Unanswered,
};
use super::entries::{Bootstrap, NamespaceLabels, SecretEntry, Versioned, has_our_finalizer, qualified};
use super::job::Job;
use super::problem::Problem;
use super::{Scheduler, Store};
use crate::client::Kind;

pub struct Cache {
    pub secrets: Store<SecretEntry>,
    pub config_maps: Store<Versioned>,
    pub clusters: Store<Cluster>,
    pub control_planes: Store<ControlPlane>,
    pub machine_templates: Store<Infrastructure>,
    pub aws_pools: Store<Infrastructure>,
    pub managed_pools: Store<Infrastructure>,
    pub machines: Store<Machine>,
    pub pools: Store<MachineGroup>,
    pub deployments: Store<MachineGroup>,
    configs: [Store<Bootstrap>; 2],
    templates: [Store<Bootstrap>; 2],
    pub contents: Contents,

    pub controller_identities: Store<Identity>,
    pub role_identities: Store<Identity>,
    pub static_identities: Store<Identity>,
    pub namespaces: Store<NamespaceLabels>,
    /// The Secrets in `--capa-namespace`, which hold the keys of static identities. `--namespace` may leave it out of
    /// `secrets`.
    pub capa_secrets: Store<Versioned>,

    /// Keyed by the name of the kubeconfig Secret.
    pub authorities: Store<Authority>,
    /// Keyed by the Cluster's name.
    pub unanswered: Store<Unanswered>,
    /// Why a cluster's salt cannot be made, keyed by the Cluster's name.
    pub salt_problems: Store<Problem>,
    /// Keyed by the MachineDeployment's name.
    pub last_rolled: Store<LastRolled>,
    /// Keyed by the MachineDeployment's name.
    pub reports: Store<Report>,
    /// Keyed by the MachineDeployment's name.
    pub settling: Store<Settling>,
    /// Keyed by the name of a pool's config.
    settling_configs: [Store<Settling>; 2],
    /// Keyed by the config's name.
    inspected: [Store<Inspected>; 2],
    /// By the kind and name of a node group, and listed by Cluster.
    pub contenders: Store<Contender>,
    /// By a config's qualified name, and listed by Cluster.
    pub questions: Store<Question>,
    /// By a config's qualified name, as are the next two.
    pub node_results: Store<NodeResults>,
    pub consoles: Store<ConsoleAnswer>,
    pub sightings: Store<Sightings>,
    /// Has one entry, once the leader has looked.
    pub shared_group: Store<Served>,
}

impl Cache {
    pub fn new(scheduler: &Arc<Scheduler>) -> Cache {
        Cache {
            secrets: Store::new("secrets", scheduler).indexed_by(config_and_payloads).starting(job_for_secret),
            config_maps: Store::new("config maps", scheduler),
            clusters: Store::new("clusters", scheduler),
            control_planes: Store::new("control planes", scheduler),
            machine_templates: Store::new("machine templates", scheduler),
            aws_pools: Store::new("AWS pools", scheduler),
            managed_pools: Store::new("managed pools", scheduler),
            machines: Store::new("machines", scheduler).indexed_by(deployment_of),
            pools: Store::new("pools", scheduler),
            deployments: Store::new("deployments", scheduler)
                .indexed_by(template_and_cluster)
                .starting(job_for_deployment),
            configs: Group::ALL
                .map(|group| Store::new(qualified(group, "configs"), scheduler).starting(job_for_bootstrap)),
            templates: Group::ALL
                .map(|group| Store::new(qualified(group, "templates"), scheduler).starting(job_for_bootstrap)),
            contents: Contents::default(),
            controller_identities: Store::new("controller identities", scheduler),
            role_identities: Store::new("role identities", scheduler),
            static_identities: Store::new("static identities", scheduler),
            namespaces: Store::new("namespaces", scheduler),
            capa_secrets: Store::new("CAPA's secrets", scheduler),
            authorities: Store::new("authorities", scheduler),
            unanswered: Store::new("unanswered", scheduler),
            salt_problems: Store::new("salt problems", scheduler),
            last_rolled: Store::new("last rolled", scheduler),
            reports: Store::new("reports", scheduler)
                .indexed_by(|report| Vec::from_iter(report.payload_ledger.clone())),
            settling: Store::new("settling", scheduler),
            settling_configs: Group::ALL.map(|group| Store::new(qualified(group, "settling"), scheduler)),
            inspected: Group::ALL.map(|group| Store::new(qualified(group, "inspected"), scheduler)),
            contenders: Store::new("contenders", scheduler).indexed_by(|it| vec![it.cluster.clone()]),
            questions: Store::new("questions", scheduler).indexed_by(|it| vec![it.cluster.clone()]),
            node_results: Store::new("node results", scheduler),
            consoles: Store::new("consoles", scheduler),
            sightings: Store::new("sightings", scheduler),
            shared_group: Store::new("shared group", scheduler),
        }
    }

    /// Forgets the data of Secrets and ConfigMaps that no task reads any more.
    pub fn drop_unused_contents(&self, scheduler: &Scheduler) {
        self.contents.retain(|kind, key| {
            if kind == Kind::SECRET {
                scheduler.has_subscribers(self.secrets.topic(key))
                    || scheduler.has_subscribers(self.capa_secrets.topic(key))
            } else {
                scheduler.has_subscribers(self.config_maps.topic(key))
            }
        });
    }

    /// The store of this kind, if it is one of CAPA's kinds that launch instances.
    pub fn infrastructure(&self, kind: &str) -> Option<(Kind, &Store<Infrastructure>)> {
        let stores = [
            (Kind::MACHINE_TEMPLATE, &self.machine_templates),
            (Kind::AWS_POOL, &self.aws_pools),
            (Kind::MANAGED_POOL, &self.managed_pools),
        ];
        stores.into_iter().find(|(known, _)| known.name == kind)
    }

    /// The store of this kind, if it is one of CAPA's identities.
    pub fn identities(&self, kind: &str) -> Option<(Kind, &Store<Identity>)> {
        let stores = [
            (Kind::CONTROLLER_IDENTITY, &self.controller_identities),
            (Kind::ROLE_IDENTITY, &self.role_identities),
            (Kind::STATIC_IDENTITY, &self.static_identities),
        ];
        stores.into_iter().find(|(known, _)| known.name == kind)
    }

    pub fn configs(&self, group: Group) -> &Store<Bootstrap> {
        &self.configs[group as usize]
    }

    pub fn templates(&self, group: Group) -> &Store<Bootstrap> {
        &self.templates[group as usize]
    }

    pub fn settling_configs(&self, group: Group) -> &Store<Settling> {
        &self.settling_configs[group as usize]
    }

    pub fn inspected(&self, group: Group) -> &Store<Inspected> {
        &self.inspected[group as usize]
    }
}

/// A bootstrap Secret is listed by its config, and by the ledger of each payload that it keeps alive.
fn config_and_payloads(secret: &SecretEntry) -> Vec<String> {
    let Some(secret) = secret.as_role(Role::Bootstrap) else { return Vec::new() };
    let turn = secret.annotations.has(keys::TURN).then(|| turn_index(secret.labels.text(keys::CLUSTER_NAME)));
    payload_ledgers(secret).chain(secret.annotations.get(keys::CONFIG)).map(str::to_owned).chain(turn).collect()
}

/// Lists the Secrets of the pools that hold this Cluster's turn.
pub fn turn_index(cluster: &str) -> String {
    format!("turn {cluster}")
}

fn deployment_of(machine: &Machine) -> Vec<String> {
    Vec::from_iter(machine.deployment().map(str::to_owned))
}

/// A MachineDeployment of ours is listed by its template, whose qualified name has a slash, and by its Cluster.
fn template_and_cluster(deployment: &MachineGroup) -> Vec<String> {
    let template = deployment.machine().bootstraps_from(TEMPLATE_KIND);
    template.map_or(Vec::new(), |(group, name)| vec![qualified(group, name), deployment.spec.cluster_name.clone()])
}

fn job_for_secret(secret: &SecretEntry) -> Option<Job> {
    let metadata = secret.ours.as_ref()?;
    match secret.role() {
        _ if has_our_finalizer(metadata) => Some(Job::Ledger),
        Some(Role::Mirror | Role::Payload) => Some(Job::Ledger),
        Some(Role::Cluster) => Some(Job::Adoption),
        Some(Role::Bootstrap) if metadata.owner_references.is_empty() => Some(Job::Adoption),
        Some(Role::Bootstrap) | None => None,
    }
}

fn job_for_deployment(deployment: &MachineGroup) -> Option<Job> {
    deployment.machine().bootstraps_from(TEMPLATE_KIND).map(|_| Job::Deployment)
}

fn job_for_bootstrap(object: &Bootstrap) -> Option<Job> {
    Some(if object.is_template { Job::Template(object.group) } else { Job::Config(object.group) })
}
