//! From the listed objects to a report for each node group. Only a status that describes its object's spec is believed.

use std::collections::HashMap;

use k8s_openapi::jiff::Timestamp;
use nodeadm_api::conditions::{ConditionType, Reason};
use nodeadm_api::owner::Owner;
use nodeadm_api::status::{ConfigStatus, NodeGroupStatus, TemplateStatus};
use nodeadm_api::views::{Meta, NodeGroupKind};
use nodeadm_api::{CONFIG_KIND, Group, TEMPLATE_KIND};

use super::conditions::{JOINING_UNSAID, add_config, add_entry, add_joining, add_joining_of_pool, add_sole_config};
use super::gather::{Cluster, Deployment, Fleet, Machine, Named, Pool, Source};
use super::report::{Aws, Change, Node, Report, State, Topic};
use super::roll::RollAdviser;
use nodeadm_manifests::flags::Connection;

const SEE_CONTROLLER: &str = "see that nodeadm-controller is running, and serves this namespace and API group";

/// Why there is no status to go by.
#[derive(Debug, thiserror::Error)]
enum Doubt {
    #[error("{0} cannot be listed")]
    Forbidden(String),
    #[error("{0} does not exist")]
    Missing(String),
    #[error("Cluster {0} does not exist")]
    NoCluster(String),
    #[error("{0} is paused, so the controller does not look")]
    Paused(String),
    #[error("{0} has no status for this group; {SEE_CONTROLLER}")]
    NoStatus(String),
    #[error("the status of {0} is older than its spec; if that lasts, {SEE_CONTROLLER}")]
    Behind(String),
    #[error("{0}")]
    Settling(String),
}

/// The namespace and name of a MachineDeployment.
type Key<'a> = (&'a str, &'a str);

struct Summary<'a> {
    fleet: &'a Fleet,
    adviser: RollAdviser<'a>,
    members: HashMap<Key<'a>, Vec<&'a Machine>>,
    /// Each MachineDeployment's entry in a template's status, by that template's API group and name too.
    entries: HashMap<(Key<'a>, Group, &'a str), &'a NodeGroupStatus>,
}

/// The reports are sorted by namespace, cluster and name.
pub fn summarize(fleet: &Fleet, connection: &Connection, now: Timestamp) -> Vec<Report> {
    let mut summary =
        Summary { fleet, adviser: RollAdviser { connection, now }, members: HashMap::new(), entries: HashMap::new() };
    for (group, templates) in &fleet.templates {
        for ((namespace, name), template) in templates {
            let entries = template.status.node_groups.iter();
            summary.entries.extend(entries.map(|entry| (((&**namespace, &*entry.name), *group, &**name), entry)));
        }
    }
    let mut alone = Vec::new();
    for machine in fleet.machines.iter().flatten().filter(|machine| !machine.view.metadata.is_deleting()) {
        match machine.view.deployment() {
            Some(name) => summary.members.entry((&machine.view.metadata.namespace, name)).or_default().push(machine),
            None => alone.push(machine),
        }
    }
    let mut reports: Vec<Report> = fleet.deployments.iter().filter_map(|it| summary.deployment(it)).collect();
    reports.extend(fleet.pools.iter().filter_map(|pool| summary.pool(pool)));
    // These are left if their MachineDeployment is gone, or has moved to another provider.
    alone.extend(summary.members.values().flatten());
    reports.extend(alone.into_iter().filter_map(|machine| summary.lone_machine(machine)));
    reports
        .sort_by(|a, b| (&a.namespace, &a.cluster, &a.name, a.kind).cmp(&(&b.namespace, &b.cluster, &b.name, b.kind)));
    reports
}

impl<'a> Summary<'a> {
    /// A report in which nothing is known yet. `None` for what is not this provider's, or is being deleted.
    fn start(&self, owner: Owner, kind: NodeGroupKind) -> Option<Report> {
        let (group, source) = owner.source()?;
        if owner.metadata().is_deleting() || (group == Group::Shared && self.fleet.is_shared_group_foreign) {
            return None;
        }
        let source_kind = if kind == NodeGroupKind::MachineDeployment { TEMPLATE_KIND } else { CONFIG_KIND };
        Some(Report {
            namespace: owner.metadata().namespace.clone(),
            cluster: owner.cluster_name().to_owned(),
            kind,
            name: owner.metadata().name.clone(),
            source: resource(source_kind, group, source),
            valid: None,
            can_join: None,
            joined: None,
            nodes: None,
            change: Change::Unknown,
            aws: Aws::Unknown,
            userdata_bytes: None,
            changed_inputs: Default::default(),
            notes: Vec::new(),
            roll: None,
        })
    }

    fn cluster(&self, owner: Owner) -> Option<&'a Cluster> {
        self.fleet.clusters.as_ref()?.get(&(owner.metadata().namespace.clone(), owner.cluster_name().to_owned()))
    }

    /// The owner's template or config, unless the controller is kept from it.
    fn source<Status>(
        &self,
        lists: &'a HashMap<Group, Named<Source<Status>>>,
        kind: &str,
        owner: Owner,
    ) -> Result<(&'a Source<Status>, String), Doubt> {
        let Meta { namespace, name: owner_name, .. } = owner.metadata();
        let (group, name) = owner.source().ok_or_else(|| Doubt::Missing(format!("a {kind} for {owner_name}")))?;
        let title = resource(kind, group, name);
        let Some(list) = lists.get(&group) else { return Err(Doubt::Forbidden(title)) };
        let Some(source) = list.get(&(namespace.clone(), name.to_owned())) else { return Err(Doubt::Missing(title)) };
        if self.fleet.clusters.is_some() && self.cluster(owner).is_none() {
            Err(Doubt::NoCluster(owner.cluster_name().to_owned()))
        } else if self.cluster(owner).is_some_and(|cluster| cluster.view.is_paused()) {
            Err(Doubt::Paused(format!("Cluster {}", owner.cluster_name())))
        } else if owner.metadata().is_paused() {
            Err(Doubt::Paused(owner_name.clone()))
        } else if source.metadata.is_paused() {
            Err(Doubt::Paused(title))
        } else {
            Ok((source, title))
        }
    }

    fn config(&self, owner: Owner) -> Result<&'a Source<ConfigStatus>, Doubt> {
        let (config, title) = self.source(&self.fleet.configs, CONFIG_KIND, owner)?;
        let status = &config.status;
        match status.condition(ConditionType::UpToDate) {
            Some(it) if it.has_reason(Reason::ChangeSettling) => Err(Doubt::Settling(it.message.clone())),
            // CAPA's own provider never writes UpToDate.
            None if status.ready == Some(true) => Err(Doubt::NoStatus(title)),
            _ if status.condition(ConditionType::Ready).is_none() => Err(Doubt::NoStatus(title)),
            _ if status.observed_generation != Some(config.generation) => Err(Doubt::Behind(title)),
            _ => Ok(config),
        }
    }

    fn entry(&self, deployment: &'a Deployment) -> Result<(&'a NodeGroupStatus, &'a Source<TemplateStatus>), Doubt> {
        let (owner, metadata) = (Owner::Deployment(&deployment.view), &deployment.view.metadata);
        let (template, title) = self.source(&self.fleet.templates, TEMPLATE_KIND, owner)?;
        let key = (&*metadata.namespace, &*metadata.name);
        match owner.source().and_then(|(group, name)| self.entries.get(&(key, group, name))) {
            None => Err(Doubt::NoStatus(title)),
            Some(_) if template.status.observed_generation != Some(template.generation) => Err(Doubt::Behind(title)),
            Some(entry) => Ok((entry, template)),
        }
    }

    fn deployment(&mut self, deployment: &'a Deployment) -> Option<Report> {
        let (owner, metadata) = (Owner::Deployment(&deployment.view), &deployment.view.metadata);
        let mut report = self.start(owner, NodeGroupKind::MachineDeployment)?;
        let mut machines = self.members.remove(&(&*metadata.namespace, &*metadata.name)).unwrap_or_default();
        machines.sort_by_key(|machine| &machine.view.metadata.name);
        let entry = self.entry(deployment);
        match &entry {
            Ok((entry, template)) => add_entry(&mut report, entry, template),
            Err(doubt) => add_doubt(&mut report, doubt),
        }
        let mut nodes: Vec<Node> = machines.iter().map(|machine| self.member(&mut report, machine)).collect();
        let stale: Vec<&Machine> =
            machines.iter().zip(&nodes).filter(|(_, node)| node.state == State::Stale).map(|(it, _)| *it).collect();
        // The configs are written one by one after the template changes.
        let is_catching_up = entry.as_ref().is_ok_and(|(entry, _)| entry.machines_out_of_date > stale.len() as i64);
        if is_catching_up && self.fleet.machines.is_some() {
            report.note(Topic::CannotTell, "the template counts more stale Machines than their configs do so far");
        }
        if entry.is_err() || is_catching_up {
            nodes.iter_mut().filter(|node| node.state == State::Current).for_each(|it| it.state = State::NotCompared);
        }
        report.nodes = self.fleet.machines.is_some().then_some(nodes);
        report.roll =
            (!stale.is_empty()).then(|| self.adviser.deployment(&report, deployment, self.cluster(owner), &stale));
        Some(report)
    }

    fn member(&self, report: &mut Report, machine: &Machine) -> Node {
        let (owner, name) = (Owner::Machine(&machine.view), machine.view.metadata.name.clone());
        match self.config(owner) {
            Ok(config) => {
                let state = add_config(report, config);
                let state = add_joining(report, state, config, machine.has_node);
                Node { name, state, changed_inputs: config.status.changed_inputs.clone() }
            }
            Err(doubt) => {
                report.note(Topic::CannotTell, &doubt.to_string());
                Node { name, state: State::Unknown, changed_inputs: Vec::new() }
            }
        }
    }

    fn lone_machine(&self, machine: &Machine) -> Option<Report> {
        let owner = Owner::Machine(&machine.view);
        let mut report = self.start(owner, NodeGroupKind::Machine)?;
        match self.config(owner) {
            Ok(config) => add_sole_config(&mut report, config),
            Err(doubt) => add_doubt(&mut report, &doubt),
        }
        if report.can_join.is_none() {
            report.note(Topic::CannotTell, "it has not joined yet; `kubectl nodeadm doctor` says whether it can");
        }
        report.nodes = Some(vec![self.member(&mut report, machine)]);
        report.roll = report.has(&[State::Stale]).then(RollAdviser::lone_machine);
        Some(report)
    }

    fn pool(&self, pool: &Pool) -> Option<Report> {
        let owner = Owner::Pool(&pool.view);
        let mut report = self.start(owner, NodeGroupKind::MachinePool)?;
        let state = match self.config(owner) {
            Ok(config) => {
                add_sole_config(&mut report, config);
                if report.can_join.is_none() && report.valid == Some(true) {
                    let why = config.status.condition(ConditionType::NodesCanJoin).map(|condition| &*condition.message);
                    report.note(Topic::CannotTell, why.unwrap_or(JOINING_UNSAID));
                }
                let mut state = add_config(&mut report, config);
                let up_to_date = config.status.condition(ConditionType::UpToDate);
                let only_instances = up_to_date.is_some_and(|it| it.has_reason(Reason::InstancesOutOfDate));
                if state == State::Stale {
                    report.roll = Some(self.adviser.pool(&report, pool, config, only_instances));
                }
                if let Some(condition) = up_to_date.filter(|_| only_instances && pool.provider_ids.len() > 1) {
                    report.note(Topic::Stale, &condition.message);
                    state = State::PerhapsStale;
                }
                add_joining_of_pool(&mut report, state, pool.provider_ids.len(), pool.view.nodes().len())
            }
            Err(doubt) => {
                add_doubt(&mut report, &doubt);
                State::Unknown
            }
        };
        let name = |id: &String| id.rsplit('/').next().unwrap_or_default().to_owned();
        let node = |id| Node { name: name(id), state, changed_inputs: Vec::new() };
        report.nodes = Some(pool.provider_ids.iter().map(node).collect());
        Some(report)
    }
}

/// Names an object with its API group, since kubectl takes the bare kind to mean the shared one.
fn resource(kind: &str, group: Group, name: &str) -> String {
    format!("{}.{}/{name}", kind.to_lowercase(), group.name())
}

/// Reports a doubt about the group's own template or config.
fn add_doubt(report: &mut Report, doubt: &Doubt) {
    let topic = match doubt {
        Doubt::Missing(_) => {
            report.valid = Some(false);
            Topic::Invalid
        }
        Doubt::Settling(_) => {
            report.change = Change::Settling;
            Topic::CannotTell
        }
        _ => Topic::CannotTell,
    };
    report.note(topic, &doubt.to_string());
}
