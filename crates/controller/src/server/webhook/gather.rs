//! What the webhook reads besides the request. It reads no Secret and no ConfigMap.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use kube::api::{DynamicObject, ListParams};
use nodeadm_api::views::{CORE_GROUP, Infrastructure, MachineSpec};
use nodeadm_api::{CONFIG_KIND, Group, TEMPLATE_KIND, keys};
use nodeadm_lifecycle::admission::{Patches, Users, Write};
use serde_json::Value;
use tracing::warn;

use crate::client::{Error, Key, Kind};
use crate::options::SharedGroup;
use crate::state::Context;
use crate::steps::shared_crds::{crd_keys, is_ours};

const CLASS: Kind = Kind { group: CORE_GROUP, name: "ClusterClass", plural: "clusterclasses" };
const CLASS_DEADLINE: Duration = Duration::from_millis(1500);
/// More would not find room among the warnings.
const INFRASTRUCTURE_OBJECTS: usize = 10;

/// Whether `--namespace` and `--watch-filter` leave the object to this controller.
pub fn is_selected(context: &Context, write: &Write) -> bool {
    let (options, object) = (&context.options, &write.new.metadata);
    Key::new(&object.namespace, "any").is_well_formed()
        && options.scope().namespace.is_none_or(|namespace| namespace == object.namespace)
        && (options.watch_filter.is_empty() || object.labels.text(keys::WATCH_FILTER) == options.watch_filter)
}

/// Reads the shared group's CRDs afresh, since a standby does not follow them.
pub async fn is_served(context: &Context, group: Group) -> Result<bool, Error> {
    if group == Group::Own {
        return Ok(true);
    }
    if context.options.shared_group == SharedGroup::Off {
        return Ok(false);
    }
    for key in crd_keys() {
        if !context.api.get::<Value>(Kind::CRD, &key).await?.is_some_and(|crd| is_ours(&crd)) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Of the Cluster that owns the object, or that its label names.
pub fn is_cluster_paused(context: &Context, write: &Write) -> bool {
    let object = &write.new.metadata;
    let owners = object.owner_references.iter().filter(|owner| owner.is(CORE_GROUP, Kind::CLUSTER.name));
    let mut names = owners.map(|owner| owner.name.as_str()).chain(object.labels.get(keys::CLUSTER_NAME));
    let cluster = |name| context.cache.clusters.peek(&Key::new(&object.namespace, name));
    names.any(|name| cluster(name).is_some_and(|cluster| cluster.is_paused()))
}

pub async fn users(context: &Context, write: &Write<'_>, machines: &[MachineSpec]) -> Users {
    if !machines.is_empty() || !write.is_template {
        return Users::Groups(machines.iter().map(|machine| machine.version.clone()).collect());
    }
    let object = &write.new.metadata;
    let listed = tokio::time::timeout(CLASS_DEADLINE, classes(context, &object.namespace)).await;
    Users::Classes(match listed.unwrap_or(Err(Error::Deadline)) {
        Ok(classes) => Patches::of(&classes, write.group, &object.name),
        Err(Error::NotServed(_)) => Patches::default(),
        Err(error) => {
            warn!("the webhook cannot list ClusterClasses: {error}");
            let has_class = object.owner_references.iter().any(|owner| owner.is(CORE_GROUP, CLASS.name));
            if has_class { Patches::Unknown } else { Patches::default() }
        }
    })
}

/// One for each node group that refers to the object.
pub fn machines(context: &Context, write: &Write) -> Vec<MachineSpec> {
    let (cache, object) = (&context.cache, &write.new.metadata);
    let kind = if write.is_template { TEMPLATE_KIND } else { CONFIG_KIND };
    let mut machines = Vec::new();
    let mut visit = |namespace: &str, machine: &MachineSpec| {
        if namespace == object.namespace && machine.bootstraps_from(kind) == Some((write.group, &object.name)) {
            machines.push(machine.clone());
        }
    };
    if write.is_template {
        cache.deployments.for_each(|deployment| visit(&deployment.metadata.namespace, deployment.machine()));
    } else {
        cache.pools.for_each(|pool| visit(&pool.metadata.namespace, pool.machine()));
        cache.machines.for_each(|machine| visit(&machine.metadata.namespace, &machine.spec));
    }
    machines
}

/// Those of CAPA's objects that the node groups refer to and that exist.
pub fn infrastructure(
    context: &Context,
    namespace: &str,
    machines: &[MachineSpec],
) -> Vec<(&'static str, Arc<Infrastructure>)> {
    let references = machines.iter().map(|machine| &machine.infrastructure_ref);
    let names: BTreeSet<_> = references.map(|reference| (&reference.kind, &reference.name)).collect();
    let found = names.into_iter().filter_map(|(kind, name)| {
        let (kind, store) = context.cache.infrastructure(kind)?;
        Some((kind.name, store.peek(&Key::new(namespace, name))?.value))
    });
    found.take(INFRASTRUCTURE_OBJECTS).collect()
}

/// Their specs. A class's templates are always in its own namespace.
async fn classes(context: &Context, namespace: &str) -> Result<Vec<Value>, Error> {
    let resource = context.api.resource(CLASS).await?;
    let api = kube::Api::<DynamicObject>::namespaced_with(context.api.client.clone(), namespace, &resource);
    let listed = api.list(&ListParams::default()).await?;
    Ok(listed.into_iter().filter_map(|mut class| class.data.get_mut("spec").map(Value::take)).collect())
}
