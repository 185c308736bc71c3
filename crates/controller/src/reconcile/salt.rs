//! Makes a cluster's salt when another task first needs it.

use crate::client::Error;
use crate::state::{Halt, Run};
use crate::steps::inputs::cluster_secret;

pub(super) async fn reconcile(run: &Run<'_>) -> Result<(), Error> {
    let (problems, key) = (&run.cache.salt_problems, &run.task.key);
    let cluster = run.is_awaited(problems).then(|| run.get(&run.cache.clusters, key.name())).flatten();
    let outcome = match cluster.filter(|cluster| !cluster.is_paused()) {
        Some(cluster) => cluster_secret::create_salt(run, &cluster).await,
        None => Ok(()),
    };
    match outcome {
        Ok(()) | Err(Halt::Pending) => problems.put_derived(key, None),
        Err(Halt::Blocked(problem)) => problems.put_derived(key, Some(problem)),
        Err(Halt::Failed(error)) => return Err(error),
    }
    Ok(())
}
