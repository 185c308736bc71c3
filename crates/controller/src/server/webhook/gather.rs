//! What the webhook reads besides the request. It reads no Secret and no ConfigMap.

use std::time::Duration;

use kube::api::ListParams;
use kube::core::{DynamicObject, Request, Resource};
use nodeadm_api::owner::Owner;
use nodeadm_api::views::{CORE_GROUP, Meta};
use nodeadm_api::{Group, keys};
use nodeadm_lifecycle::admission::{CachedOwner, ClassPatches, ClassSpec, ReferringGroup, Write};
use serde::Deserialize;
use serde_json::Value;
use tracing::warn;

use crate::client::{Error, Key, Kind};
use crate::options::SharedGroup;
use crate::state::Context;
use crate::steps::shared_crds::{crd_keys, is_ours};

const CLASS: Kind = Kind { group: CORE_GROUP, name: "ClusterClass", plural: "clusterclasses" };
const CLASS_DEADLINE: Duration = Duration::from_millis(1500);
/// Pages are small, because one class can be over a megabyte.
const CLASSES_PER_PAGE: u32 = 8;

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

/// Looks at the Cluster that owns the object, and at the one that its label names.
pub fn is_cluster_paused(context: &Context, write: &Write) -> bool {
    let object = &write.new.metadata;
    let owners = object.owner_references.iter().filter(|owner| owner.is(CORE_GROUP, Kind::CLUSTER.name));
    let mut names = owners.map(|owner| owner.name.as_str()).chain(object.labels.get(keys::CLUSTER_NAME));
    let cluster = |name| context.cache.clusters.peek(&Key::new(&object.namespace, name));
    names.any(|name| cluster(name).is_some_and(|cluster| cluster.is_paused()))
}

pub fn node_groups(context: &Context, write: &Write) -> Vec<ReferringGroup> {
    let (cache, object) = (&context.cache, &write.new.metadata);
    let refers = |owner: Owner| {
        owner.metadata().namespace == object.namespace && owner.source() == Some((write.group, &object.name))
    };
    let mut owners = Vec::new();
    if write.is_template {
        cache
            .deployments
            .for_each(|it| owners.extend(refers(Owner::Deployment(it)).then(|| CachedOwner::Deployment(it.clone()))));
    } else {
        cache.pools.for_each(|it| owners.extend(refers(Owner::Pool(it)).then(|| CachedOwner::Pool(it.clone()))));
        cache
            .machines
            .for_each(|it| owners.extend(refers(Owner::Machine(it)).then(|| CachedOwner::Machine(it.clone()))));
    }
    let with_infrastructure = |owner: CachedOwner| {
        let reference = &owner.view().machine().infrastructure_ref;
        let store = cache.infrastructure(&reference.kind);
        let found = store.and_then(|(_, store)| store.peek(&Key::new(&object.namespace, &reference.name)));
        ReferringGroup { infrastructure: found.map(|found| found.value), owner }
    };
    owners.into_iter().map(with_infrastructure).collect()
}

pub async fn class_patches(context: &Context, write: &Write<'_>) -> ClassPatches {
    let (template, mut patches) = (&write.new.metadata, ClassPatches::default());
    let listing = read_classes(context, write.group, template, &mut patches);
    match tokio::time::timeout(CLASS_DEADLINE, listing).await.unwrap_or(Err(Error::Deadline)) {
        Ok(()) | Err(Error::NotServed(_)) => {}
        Err(error) => {
            warn!("the webhook cannot list ClusterClasses: {error}");
            patches.may_change_anything |=
                template.owner_references.iter().any(|owner| owner.is(CORE_GROUP, CLASS.name));
        }
    }
    patches
}

/// A class's templates are always in its own namespace.
async fn read_classes(
    context: &Context,
    group: Group,
    template: &Meta,
    patches: &mut ClassPatches,
) -> Result<(), Error> {
    #[derive(Deserialize)]
    struct Page {
        metadata: kube::core::ListMeta,
        items: Vec<Class>,
    }
    #[derive(Deserialize)]
    struct Class {
        #[serde(default)]
        spec: ClassSpec,
    }
    let classes = Request::new(DynamicObject::url_path(&context.api.resource(CLASS).await?, Some(&template.namespace)));
    let mut params = ListParams::default().limit(CLASSES_PER_PAGE);
    loop {
        let page: Page = context.api.client.request(classes.list(&params).map_err(kube::Error::BuildRequest)?).await?;
        page.items.into_iter().for_each(|class| patches.add(class.spec, group, &template.name));
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(());
        }
    }
}
