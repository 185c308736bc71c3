//! The Secret in which a Cluster keeps its salt and its service range. The Cluster owns it, so it moves along.

use nodeadm_api::keys;
use nodeadm_api::stored::{Role, SALT, SERVICE_RANGE, cluster_secret_name};
use nodeadm_api::views::{Cluster, Meta};
use nodeadm_node::encoding::to_base64;
use serde_json::{Value, json};

use crate::client::{Error, Kind};
use crate::state::{Data, Halt, Job, Problem, Run};
use crate::steps::inputs::restore::{self, is_owned_by};

/// The data key of the endpoint that the service range was asked of. No two EKS clusters have the same.
const ASKED_OF: &str = "serviceRangeAskedOf";
/// Stands in for that endpoint when the range may be another cluster's.
const UNKNOWN: &str = "unknown";

struct ClusterSecret {
    metadata: Meta,
    version: u64,
    data: Data,
}

impl ClusterSecret {
    fn value(&self, key: &str) -> Option<String> {
        self.data.get(key).filter(|value| !value.is_empty()).map(|value| String::from_utf8_lossy(value).into_owned())
    }

    /// Whether the range may be that of an earlier Cluster of the same name, and the endpoint cannot tell.
    fn is_range_doubtful(&self, cluster: &Cluster) -> bool {
        let has_other_owner = !self.metadata.owner_references.is_empty();
        !is_owned_by(&self.metadata, &cluster.metadata) && (has_other_owner || self.value(ASKED_OF).is_none())
    }
}

/// The service range that this workload cluster gave, if it has been asked.
pub async fn service_range(run: &Run<'_>, cluster: &Cluster) -> Result<Option<String>, Error> {
    let Some(secret) = read(run, cluster).await? else { return Ok(None) };
    let is_of_another = secret.value(ASKED_OF).is_some_and(|asked| asked != endpoint(run, cluster));
    Ok(secret.value(SERVICE_RANGE).filter(|_| !is_of_another && !secret.is_range_doubtful(cluster)))
}

pub async fn keep_service_range(run: &Run<'_>, cluster: &Cluster, range: &str) -> Result<(), Halt> {
    let secret = read(run, cluster).await?;
    // The prefix length depends on how the range was asked for and means nothing to a node, but would count as a change.
    let base = |range: &str| range.split('/').next().map(str::to_owned);
    let earlier =
        secret.as_ref().and_then(|secret| secret.value(SERVICE_RANGE)).filter(|earlier| base(earlier) == base(range));
    let data = [(SERVICE_RANGE, earlier.as_deref().unwrap_or(range)), (ASKED_OF, &endpoint(run, cluster))];
    write(run, cluster, secret.as_ref(), &data).await
}

/// The random value that goes into digests, so that nobody can guess a secret input from its digest.
pub async fn existing_salt(run: &Run<'_>, cluster: &Cluster) -> Result<Option<String>, Error> {
    Ok(read(run, cluster).await?.and_then(|secret| secret.value(SALT)))
}

/// Has the salt made if there is none. The task is woken when that has succeeded or failed.
pub async fn salt(run: &Run<'_>, cluster: &Cluster) -> Result<String, Halt> {
    if let Some(salt) = existing_salt(run, cluster).await? {
        return Ok(salt);
    }
    match run.get(&run.cache.salt_problems, &cluster.metadata.name) {
        Some(problem) => Err(Problem::clone(&problem).into()),
        None => {
            run.start(Job::Salt, &cluster.metadata.name);
            Err(Halt::Pending)
        }
    }
}

pub async fn create_salt(run: &Run<'_>, cluster: &Cluster) -> Result<(), Halt> {
    let secret = read(run, cluster).await?;
    if secret.as_ref().is_some_and(|secret| secret.value(SALT).is_some()) {
        return Ok(());
    }
    let mut random = [0; 32];
    getrandom::fill(&mut random).map_err(Error::Random)?;
    write(run, cluster, secret.as_ref(), &[(SALT, &hex::encode(random))]).await
}

/// Makes the Cluster its owner, unless it is.
pub async fn adopt(run: &Run<'_>, cluster: &Cluster) -> Result<(), Halt> {
    match read(run, cluster).await? {
        Some(secret) if !is_owned_by(&secret.metadata, &cluster.metadata) => {
            write(run, cluster, Some(&secret), &[]).await
        }
        _ => Ok(()),
    }
}

fn endpoint(run: &Run<'_>, cluster: &Cluster) -> String {
    let own = run.control_plane(cluster).map(|control_plane| control_plane.spec.control_plane_endpoint.host.clone());
    own.filter(|host| !host.is_empty()).unwrap_or_else(|| cluster.spec.control_plane_endpoint.host.clone())
}

async fn read(run: &Run<'_>, cluster: &Cluster) -> Result<Option<ClusterSecret>, Error> {
    let name = cluster_secret_name(&cluster.metadata.name);
    let Some(secret) = run.get(&run.cache.secrets, &name) else { return Ok(None) };
    let Some(metadata) = secret.as_role(Role::Cluster).cloned() else { return Ok(None) };
    let data = run.secret_data(&name).await?.ok_or(Error::Stale)?;
    Ok(Some(ClusterSecret { metadata, version: secret.version, data }))
}

/// Sets these keys and the owner. Fails if another task has written since `read`.
async fn write(
    run: &Run<'_>,
    cluster: &Cluster,
    read: Option<&ClusterSecret>,
    values: &[(&str, &str)],
) -> Result<(), Halt> {
    let (name, owner) = (cluster_secret_name(&cluster.metadata.name), &cluster.metadata);
    let is_doubtful =
        read.is_some_and(|secret| secret.value(SERVICE_RANGE).is_some() && secret.is_range_doubtful(cluster));
    let values = is_doubtful.then_some(&(ASKED_OF, UNKNOWN)).into_iter().chain(values);
    let data: Value = values.map(|(key, value)| (*key, to_base64(value.as_bytes()))).collect();
    let written = if let Some(secret) = read {
        let mut patch = json!({"data": data});
        if !is_owned_by(&secret.metadata, owner) && !owner.is_deleting() {
            patch["metadata"]["ownerReferences"] =
                json!([restore::confirmed_reference(run, Kind::CLUSTER, owner).await?]);
        }
        run.patch_secret(&name, secret.version, patch).await.map(drop)
    } else {
        if run.get(&run.cache.secrets, &name).is_some_and(|secret| secret.role() != Some(Role::Cluster)) {
            return Err(Problem::foreign_secret(&name, "the cluster's salt and service range").into());
        }
        if restore::is_restored(owner) {
            restore::await_secret(run, owner, &name)?;
        }
        let metadata = json!({
            "labels": {keys::CLUSTER_NAME: owner.name, keys::ROLE: Role::Cluster.label()},
            "ownerReferences": [run.api.reference(Kind::CLUSTER, owner).await?],
        });
        run.create_secret(&name, json!({"metadata": metadata, "data": data})).await
    };
    written.map_err(|error| Halt::of_write(run, &name, error))
}
