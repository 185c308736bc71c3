//! Reads a cluster. Nothing here writes.

use std::error::Error;
use std::time::Duration;

use kube::config::{KubeConfigOptions, Kubeconfig};
use nodeadm_userdata::facts::kubeconfig::Access;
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
        Live::start(async {
            let options = KubeConfigOptions { context: connection.context.clone(), ..Default::default() };
            Ok(match &connection.kubeconfig {
                Some(path) => kube::Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &options).await?,
                None if options.context.is_some() => kube::Config::from_kubeconfig(&options).await?,
                None => kube::Config::infer().await?,
            })
        })
    }

    /// A workload cluster, through the inline values of its kubeconfig.
    pub fn workload(access: &Access) -> Result<Live, String> {
        Live::start(async {
            let kubeconfig = serde_json::from_value(access.kubeconfig().ok_or("its server is not https")?)?;
            Ok(kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?)
        })
    }

    fn start(config: impl Future<Output = Result<kube::Config, Box<dyn Error>>>) -> Result<Live, String> {
        let start = || -> Result<Live, Box<dyn Error>> {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            let client = runtime.block_on(async { Ok::<_, Box<dyn Error>>(kube::Client::try_from(config.await?)?) })?;
            Ok(Live { client, runtime })
        };
        start().map_err(|error| format!("cannot connect to a cluster: {error}"))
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
            let path = format!(
                "/{root}/{scope}{}{}/{name}",
                kind.to_lowercase(),
                if kind.ends_with('s') { "es" } else { "s" }
            );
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
