//! Asks a workload cluster for its service range, once.

use std::time::Duration;

use http_body_util::BodyExt;
use nodeadm_node::facts::kubeconfig::Access;
use nodeadm_node::facts::service_range::{around_kubernetes_service, is_well_formed};
use serde_json::Value;

use crate::client::Error;
use crate::state::{Halt, Run, Unanswered};
use crate::steps::inputs::{cluster_secret, kubeconfig};

const ASK_TIMEOUT: Duration = Duration::from_secs(5);
/// The server is whatever the tenant's kubeconfig names, so its answer is capped.
const LONGEST_ANSWER: usize = 64 << 10;

pub(super) async fn reconcile(run: &Run<'_>) -> Result<(), Error> {
    let (store, key) = (&run.cache.unanswered, &run.task.key);
    let cluster = run.is_awaited(store).then(|| run.get(&run.cache.clusters, key.name())).flatten();
    let Some(cluster) = cluster.filter(|cluster| !cluster.is_paused()) else {
        store.put_derived(key, None);
        return Ok(());
    };
    if cluster_secret::service_range(run, &cluster).await?.is_none() {
        let answer = match kubeconfig::read(run, &cluster.kubeconfig_secret()).await? {
            Ok(access) => tokio::time::timeout(ASK_TIMEOUT, ask(access)).await.unwrap_or(Err(UNREACHABLE.to_owned())),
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

const UNREACHABLE: &str = "it cannot be reached with its kubeconfig";

/// Errors are fixed phrases, so that a tenant cannot read other servers' answers through them.
async fn ask(access: Access) -> Result<String, String> {
    let client = crate::client::connect::workload(&access).await.map_err(|error| error.to_string())?;
    let declared = get(&client, "/apis/networking.k8s.io/v1/servicecidrs/kubernetes").await;
    let declared = declared.ok().and_then(|object| object["spec"]["cidrs"][0].as_str().map(str::to_owned));
    if let Some(range) = declared.filter(|range| is_well_formed(range)) {
        return Ok(range);
    }
    // Before 1.33 there is no ServiceCIDR.
    let service = get(&client, "/api/v1/namespaces/default/services/kubernetes").await?;
    let range = service["spec"]["clusterIP"].as_str().and_then(around_kubernetes_service);
    range.ok_or_else(|| "its kubernetes Service has no address".to_owned())
}

async fn get(client: &kube::Client, path: &str) -> Result<Value, String> {
    let request = http::Request::get(path).body(kube::client::Body::empty()).map_err(|_| UNREACHABLE)?;
    let response = client.send(request).await.map_err(|_| UNREACHABLE)?;
    if !response.status().is_success() {
        return Err(format!("it answered {}", response.status()));
    }
    let body = http_body_util::Limited::new(response.into_body(), LONGEST_ANSWER).collect().await;
    Ok(serde_json::from_slice(&body.map_err(|_| UNREACHABLE)?.to_bytes()).unwrap_or_default())
}
