//! Gives a cluster Secret or a bootstrap Secret its owner back after a restore, so that it goes when the owner does.
//!
//! A ledger's own job does the same for it.

use nodeadm_api::stored::{Role, cluster_secret_name};
use nodeadm_api::views::Meta;
use nodeadm_api::{Group, keys};
use serde_json::json;

use crate::client::{Error, Kind};
use crate::state::{Halt, Run};
use crate::steps::inputs::{cluster_secret, restore};

pub(super) async fn reconcile(run: &Run<'_>) -> Result<(), Error> {
    let Some(secret) = run.subject(&run.cache.secrets) else { return Ok(()) };
    let Some(metadata) = secret.ours.as_deref() else { return Ok(()) };
    let cluster = run.get(&run.cache.clusters, metadata.labels.text(keys::CLUSTER_NAME));
    if !is_at_rest(metadata) || cluster.as_ref().is_some_and(|cluster| cluster.is_paused()) {
        return Ok(());
    }
    match (secret.role(), cluster) {
        (Some(Role::Bootstrap), _) if metadata.owner_references.is_empty() => {
            adopt_bootstrap(run, metadata, secret.version).await
        }
        (Some(Role::Cluster), Some(cluster)) => {
            let is_its_secret = metadata.name == cluster_secret_name(&cluster.metadata.name);
            if !is_its_secret || !is_at_rest(&cluster.metadata) || restore::is_owned_by(metadata, &cluster.metadata) {
                return Ok(());
            }
            match cluster_secret::adopt(run, &cluster).await {
                Err(Halt::Failed(error)) => Err(error),
                Ok(()) | Err(Halt::Pending | Halt::Blocked(_)) => Ok(()),
            }
        }
        _ => Ok(()),
    }
}

/// Also reaches the Secrets that the config's job never looks at: a pool's earlier revisions, and those of unused configs.
async fn adopt_bootstrap(run: &Run<'_>, secret: &Meta, version: u64) -> Result<(), Error> {
    let Some((group, name)) = secret.annotations.text(keys::CONFIG).split_once('/') else { return Ok(()) };
    let Some(group) = Group::from_name(group).filter(|group| run.serves(*group)) else { return Ok(()) };
    let config = run.get(run.cache.configs(group), name);
    let Some(config) = config.filter(|config| is_at_rest(&config.metadata) && run.is_selected(&config.metadata)) else {
        return Ok(());
    };
    let mut owner = restore::confirmed_reference(run, Kind::config(group), &config.metadata).await?;
    owner["controller"] = true.into();
    run.patch_secret(&secret.name, version, json!({"metadata": {"ownerReferences": [owner]}})).await.map(drop)
}

/// A deletion that orphans its dependents removes their owner references on purpose.
fn is_at_rest(object: &Meta) -> bool {
    !object.is_paused() && !object.is_deleting()
}
