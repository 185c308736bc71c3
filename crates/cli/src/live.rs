//! Reads a management cluster. Nothing here writes.

use std::time::Duration;

use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::Value;
use tokio::runtime::Runtime;

use crate::arguments::Connection;

const PATIENCE: Duration = Duration::from_secs(30);

pub struct Live {
    client: kube::Client,
    runtime: Runtime,
}

impl Live {
    pub fn connect(connection: &Connection) -> Result<Live, String> {
        let failed = |error: &dyn std::fmt::Display| format!("cannot connect to a cluster: {error}");
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(|error| failed(&error))?;
        let client = runtime.block_on(async {
            let options = KubeConfigOptions { context: connection.context.clone(), ..Default::default() };
            let config = match &connection.kubeconfig {
                Some(path) => {
                    let kubeconfig = Kubeconfig::read_from(path).map_err(|error| failed(&error))?;
                    kube::Config::from_custom_kubeconfig(kubeconfig, &options).await.map_err(|error| failed(&error))?
                }
                None if options.context.is_some() => {
                    kube::Config::from_kubeconfig(&options).await.map_err(|error| failed(&error))?
                }
                None => kube::Config::infer().await.map_err(|error| failed(&error))?,
            };
            kube::Client::try_from(config).map_err(|error| failed(&error))
        })?;
        Ok(Live { client, runtime })
    }

    pub fn default_namespace(&self) -> &str {
        self.client.default_namespace()
    }

    /// With an empty name, the list. `None` if there is no such object or kind.
    pub fn get(&self, group: &str, kind: &str, namespace: &str, name: &str) -> Result<Option<Value>, String> {
        if name.contains(['/', '?', '#', '%', ' ']) {
            return Ok(None);
        }
        let roots = if group.is_empty() {
            vec!["api/v1".to_owned()]
        } else {
            ["v1beta2", "v1beta1"].map(|version| format!("apis/{group}/{version}")).into()
        };
        let scope = if namespace.is_empty() { String::new() } else { format!("namespaces/{namespace}/") };
        for root in roots {
            let path = format!("/{root}/{scope}{}s/{name}", kind.to_lowercase());
            let failed = |error: &dyn std::fmt::Display| format!("cannot read {kind} {name} from the cluster: {error}");
            let request =
                http::Request::get(path.trim_end_matches('/')).body(Vec::new()).map_err(|error| failed(&error))?;
            match self
                .runtime
                .block_on(async { tokio::time::timeout(PATIENCE, self.client.request_text(request)).await })
            {
                Ok(Ok(text)) => return Ok(serde_json::from_str(&text).ok()),
                Ok(Err(kube::Error::Api(status))) if status.code == 404 => {}
                Ok(Err(error)) => return Err(failed(&error)),
                Err(late) => return Err(failed(&late)),
            }
        }
        Ok(None)
    }
}
