//! Asks a workload cluster for its service range, once.

use nodeadm_node::facts::kubeconfig::Access;
use nodeadm_node::facts::service_range::{around_kubernetes_service, is_well_formed};

use crate::client::Error;
use crate::client::workload::{self, Workload};
use crate::state::{Halt, Run, Unanswered};
use crate::steps::inputs::{cluster_secret, kubeconfig};

pub(super) async fn reconcile(run: &Run<'_>) -> Result<(), Error> {
    let (store, key) = (&run.cache.unanswered, &run.task.key);
    let cluster = run.is_awaited(store).then(|| run.get(&run.cache.clusters, key.name())).flatten();
    let Some(cluster) = cluster.filter(|cluster| !cluster.is_paused()) else {
        store.put_derived(key, None);
        return Ok(());
    };
    if cluster_secret::service_range(run, &cluster).await?.is_none() {
        let answer = match kubeconfig::read(run, &cluster.kubeconfig_secret()).await? {
            Ok(access) => ask(access).await,
            Err(why) => Err(why),
        };
        let kept = match answer {
            Ok(range) => match cluster_secret::keep_service_range(run, &cluster, &range).await {
                Ok(()) | Err(Halt::Pending) => Ok(()),
                Err(Halt::Blocked(problem)) => Err(problem.message),
                Err(Halt::Failed(error)) => return Err(error),
            },
            Err(why) => Err(why),
        };
        if let Err(why) = kept {
            store.put_derived(key, Some(Unanswered(why.clone())));
            return Err(Error::Remote(format!("no service range: {why}")));
        }
    }
    store.put_derived(key, None);
    Ok(())
}

async fn ask(access: Access) -> Result<String, String> {
    let cluster = Workload::connect(&access).await?;
    match cluster.get("/apis/networking.k8s.io/v1/servicecidrs/kubernetes").await {
        Ok(object) => {
            if let Some(range) = object["spec"]["cidrs"][0].as_str().filter(|range| is_well_formed(range)) {
                return Ok(range.to_owned());
            }
        }
        Err(error @ workload::Unanswered::Unreachable) => return Err(error.to_string()),
        // Before 1.33 there is no ServiceCIDR.
        Err(workload::Unanswered::Status(_)) => {}
    }
    let service =
        cluster.get("/api/v1/namespaces/default/services/kubernetes").await.map_err(|error| error.to_string())?;
    let range = service["spec"]["clusterIP"].as_str().and_then(around_kubernetes_service);
    range.ok_or_else(|| "its kubernetes Service has no address".to_owned())
}
