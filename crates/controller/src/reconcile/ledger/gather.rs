//! Reads all that a ledger's fate depends on.

use k8s_openapi::api::core::v1::Namespace;
use k8s_openapi::jiff::Timestamp;
use nodeadm_api::aws_names;
use nodeadm_api::owner::Owner;
use nodeadm_api::stored::Role;
use nodeadm_api::views::{Cluster, Meta, NodeGroupKind};
use nodeadm_api::{Group, keys};
use serde::de::IgnoredAny;

use super::Ledger;
use super::plan::{Demand, LedgerState, Ownership};
use crate::client::{Error, Key, Kind};
use crate::runtime::Stored;
use crate::state::{Run, Served};
use crate::steps::inputs::restore;
use crate::steps::ledger::address::Address;
use crate::steps::ledger::{mirror, payload};

pub(super) enum Gathered {
    /// It is being deleted, and its AWS secret is not ours to touch.
    Abandoned {
        metadata: Box<Meta>,
        version: u64,
    },
    Managed(Box<ManagedLedger>),
}

impl Gathered {
    pub fn state(&self) -> Option<&LedgerState> {
        match self {
            Gathered::Abandoned { .. } => None,
            Gathered::Managed(managed) => Some(&managed.state),
        }
    }
}

pub(super) struct ManagedLedger {
    pub ledger: Ledger,
    pub cluster: Option<Stored<Cluster>>,
    pub owner: Option<(Kind, Meta)>,
    pub state: LedgerState,
}

/// The Cluster of a payload, or the node group of a mirror.
struct LedgerOwner {
    kind: Kind,
    name: String,
    /// `None` if it does not exist.
    metadata: Option<Meta>,
    demand: Demand,
}

/// Returns `None` if the Secret is to be left as it is.
pub(super) async fn gather(run: &Run<'_>) -> Result<Option<Gathered>, Error> {
    let Some(secret) = run.subject(&run.cache.secrets) else { return Ok(None) };
    let Some(metadata) = secret.ours.clone() else { return Ok(None) };
    let cluster = run.get(&run.cache.clusters, metadata.labels.text(keys::CLUSTER_NAME));
    if cluster.as_ref().is_some_and(|cluster| !run.is_selected(&cluster.metadata)) {
        return Ok(None);
    }
    let is_moving = |object: &Meta| object.annotations.has(keys::DELETE_FOR_MOVE);
    let is_moving = is_moving(&metadata) || cluster.as_ref().is_some_and(|cluster| is_moving(&cluster.metadata));
    let source = Group::from_name(metadata.annotations.text(keys::SOURCE_GROUP));
    if !is_moving && source.is_some_and(|source| run.served(source) == Served::Unknown) {
        return Ok(None);
    }
    let source = source.filter(|source| run.serves(*source));
    let (Some(address), Some(source), false) = (Address::of_ledger(&metadata), source, is_moving) else {
        return Ok(metadata.is_deleting().then_some(Gathered::Abandoned { metadata, version: secret.version }));
    };
    if metadata.is_paused() || cluster.as_ref().is_some_and(|cluster| cluster.is_paused()) {
        return Ok(None);
    }
    let is_payload = secret.role() == Some(Role::Payload);
    let ledger = Ledger { metadata: *metadata, version: secret.version, address, source, is_payload };
    let owner = if is_payload { payload_owner(run, &ledger, cluster.as_deref()) } else { mirror_owner(run, &ledger) };
    let is_deleting = ledger.metadata.is_deleting();
    if owner.metadata.is_none() && !is_deleting {
        // Each kind has its own watch, so the ledger can reach the cache before its owner.
        if run.api.get::<IgnoredAny>(owner.kind, &run.key(&owner.name)).await?.is_some() {
            return Err(Error::Stale);
        }
    }
    let is_cluster_alive = cluster.as_ref().is_some_and(|cluster| !cluster.metadata.is_deleting());
    let mut state = LedgerState {
        is_deleting,
        is_namespace_deleting: false,
        is_cluster_alive,
        is_fresh_copy: ledger.is_fresh_copy(),
        names_an_owner: !ledger.metadata.owner_references.is_empty(),
        ownership: ownership(&ledger, owner.metadata.as_ref()),
        demand: owner.demand,
        unused_since: ledger.annotation(keys::UNUSED_SINCE).and_then(|since| since.parse().ok()),
        is_mirror: !is_payload,
        is_for_pool: ledger.metadata.annotations.has(keys::USED_BY_POOL),
        now: Timestamp::now(),
    };
    // This takes a request, and matters only to a ledger that would be made again.
    state.is_namespace_deleting = state.is_deleted_by_mistake() && !is_namespace_alive(run).await?;
    let owner = owner.metadata.map(|metadata| (owner.kind, metadata));
    Ok(Some(Gathered::Managed(Box::new(ManagedLedger { ledger, cluster, owner, state }))))
}

fn ownership(ledger: &Ledger, owner: Option<&Meta>) -> Ownership {
    let metadata = &ledger.metadata;
    match owner {
        // A deletion that orphans its dependents removes their owner references on purpose.
        Some(owner) if restore::is_owned_by(metadata, owner) || owner.is_deleting() => Ownership::Owned,
        Some(_) => Ownership::Unadopted,
        None if !metadata.owner_references.is_empty() => Ownership::Dangling,
        None if ledger.annotation(keys::RESTORED) == Some(&metadata.uid) => Ownership::AwaitingOwner,
        None => Ownership::JustRestored,
    }
}

fn payload_owner(run: &Run<'_>, ledger: &Ledger, cluster: Option<&Cluster>) -> LedgerOwner {
    let is_named = payload::is_in_use(run, &ledger.metadata.name, &ledger.address.tenant.cluster);
    LedgerOwner {
        kind: Kind::CLUSTER,
        name: ledger.address.tenant.cluster.clone(),
        metadata: cluster.map(|cluster| cluster.metadata.clone()),
        demand: if is_named { Demand::Wanted } else { Demand::Unused },
    }
}

fn mirror_owner(run: &Run<'_>, ledger: &Ledger) -> LedgerOwner {
    // A path that names no group gives a name that nothing has.
    let (kind, name) = aws_names::mirrored_group(&ledger.address.path).unwrap_or((NodeGroupKind::Machine, ""));
    let read = |owner: Owner| (owner.metadata().clone(), mirror_demand(run, owner, kind, &ledger.address));
    let found = match kind {
        NodeGroupKind::MachineDeployment => {
            run.get(&run.cache.deployments, name).map(|it| read(Owner::Deployment(&it)))
        }
        NodeGroupKind::MachinePool => run.get(&run.cache.pools, name).map(|it| read(Owner::Pool(&it))),
        NodeGroupKind::Machine => run.get(&run.cache.machines, name).map(|it| read(Owner::Machine(&it))),
    };
    let (metadata, demand) = found.unzip();
    LedgerOwner {
        kind: Kind::node_group(kind),
        name: name.to_owned(),
        metadata,
        demand: demand.unwrap_or(Demand::Unwanted),
    }
}

/// In doubt the mirror is wanted: a missing or unreadable template may be an accident, and the group is still there.
fn mirror_demand(run: &Run<'_>, owner: Owner, kind: NodeGroupKind, address: &Address) -> Demand {
    let Some((group, source)) = owner.source() else { return Demand::Unwanted };
    // A Machine that has joined a MachineDeployment is no group of its own any more.
    if owner.node_group().0 != kind || owner.cluster_name() != address.tenant.cluster || run.served(group) == Served::No
    {
        return Demand::Unwanted;
    }
    let is_template = kind == NodeGroupKind::MachineDeployment;
    let source = run.get(if is_template { run.cache.templates(group) } else { run.cache.configs(group) }, source);
    let Some(source) = source.filter(|source| !source.metadata.is_paused() && run.is_selected(&source.metadata)) else {
        return Demand::Wanted;
    };
    let cluster = run.get(&run.cache.clusters, &address.tenant.cluster);
    let current = cluster.and_then(|cluster| Address::in_cluster(run, &cluster, address.path.clone()).ok());
    let has_moved = current.is_some_and(|(current, _)| current != *address);
    let is_off = source.spec().is_ok_and(|spec| !mirror::is_on(run, &spec));
    if has_moved || is_off { Demand::Unwanted } else { Demand::Wanted }
}

async fn is_namespace_alive(run: &Run<'_>) -> Result<bool, Error> {
    let namespace: Option<Namespace> = run.api.get(Kind::NAMESPACE, &Key::new("", run.task.key.namespace())).await?;
    Ok(namespace.is_some_and(|namespace| namespace.metadata.deletion_timestamp.is_none()))
}
