//! Reads a cluster. Nothing here writes.

use std::collections::BTreeMap;
use std::time::Duration;

use kube::config::{KubeConfigOptions, Kubeconfig};
use nodeadm_node::credentials;
use nodeadm_node::facts::kubeconfig::Access;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::runtime::Runtime;

use crate::flags::Connection;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
/// How many levels are kept of an object that is too deep to parse whole. That is far past the limit on a spec, so the
/// checks still refuse such a spec.
const LEVELS_KEPT: usize = 100;

/// A failure in one of the libraries below.
type Cause = Box<dyn std::error::Error + Send + Sync>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot connect to a cluster: {}", without_credentials(.0))]
    Connect(Cause),
    #[error("cannot connect to a cluster: its server is not https")]
    NotHttps,
    #[error("--as-group needs --as")]
    GroupWithoutUser,
    /// kube's own message would print the URL, with any password in it.
    #[error("cannot connect to a cluster: the proxy in HTTPS_PROXY or proxy-url must start with http:// or https://")]
    UnsupportedProxy,
    #[error("cannot read {} from the cluster: {}", format!("{kind} {name}").trim_end(), without_credentials(cause))]
    Read { kind: String, name: String, cause: Cause },
}

impl Error {
    pub fn is_forbidden(&self) -> bool {
        let Error::Read { cause, .. } = self else { return false };
        matches!(cause.downcast_ref(), Some(kube::Error::Api(status)) if status.code == 403)
    }
}

/// kube quotes the lines of a malformed kubeconfig below its message, and the environment of a command that failed.
fn without_credentials(cause: &Cause) -> String {
    credentials::masked(cause.to_string().lines().next().unwrap_or_default())
}

/// The API server stores deeper values than serde_json reads. One such object must not hide the rest of a list,
/// so what it holds below `levels` becomes null.
fn parse(text: &str, levels: usize) -> serde_json::Result<Value> {
    let inner = |raw: &RawValue| if levels == 0 { Ok(Value::Null) } else { parse(raw.get(), levels - 1) };
    serde_json::from_str(text).or_else(|_| {
        if text.starts_with('[') {
            return serde_json::from_str::<Vec<&RawValue>>(text)?.into_iter().map(inner).collect();
        }
        let fields: BTreeMap<String, &RawValue> = serde_json::from_str(text)?;
        fields.into_iter().map(|(name, raw)| inner(raw).map(|value| (name, value))).collect()
    })
}

pub struct Live {
    client: kube::Client,
    runtime: Runtime,
}

impl Live {
    pub fn connect(connection: &Connection) -> Result<Live, Error> {
        if connection.as_user.is_none() && !connection.as_group.is_empty() {
            return Err(Error::GroupWithoutUser);
        }
        Live::start(async {
            let options = KubeConfigOptions { context: connection.context.clone(), ..Default::default() };
            let mut config = match &connection.kubeconfig {
                Some(path) => kube::Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &options).await?,
                None if options.context.is_some() => kube::Config::from_kubeconfig(&options).await?,
                None => kube::Config::infer().await?,
            };
            if let Some(user) = &connection.as_user {
                config.auth_info.impersonate = Some(user.clone());
                config.auth_info.impersonate_groups = Some(connection.as_group.clone());
            }
            Ok(config)
        })
    }

    /// Connects to a workload cluster with the inline values of its kubeconfig.
    pub fn workload(access: &Access) -> Result<Live, Error> {
        let kubeconfig = access.kubeconfig().ok_or(Error::NotHttps)?;
        Live::start(async {
            let kubeconfig = serde_json::from_value(kubeconfig)?;
            Ok(kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?)
        })
    }

    fn start(config: impl Future<Output = Result<kube::Config, Cause>>) -> Result<Live, Error> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| Error::Connect(error.into()))?;
        let config = runtime.block_on(config).map_err(Error::Connect)?;
        match runtime.block_on(async { kube::Client::try_from(config) }) {
            Ok(client) => Ok(Live { client, runtime }),
            Err(kube::Error::ProxyProtocolUnsupported { .. } | kube::Error::ProxyProtocolDisabled { .. }) => {
                Err(Error::UnsupportedProxy)
            }
            Err(error) => Err(Error::Connect(error.into())),
        }
    }

    pub fn default_namespace(&self) -> &str {
        self.client.default_namespace()
    }

    /// An empty name gives the list. `None` if there is no such object or kind.
    pub fn get(&self, group: &str, kind: &str, namespace: &str, name: &str) -> Result<Option<Value>, Error> {
        let parsed = self.text(group, kind, namespace, name)?.map(|text| parse(&text, LEVELS_KEPT)).transpose();
        parsed.map_err(|error| Error::Read { kind: kind.to_owned(), name: name.to_owned(), cause: error.into() })
    }

    /// The config that a Node's kubelet says it runs with. Null if it does not say.
    pub fn kubelet_config(&self, node: &str) -> Result<Value, Error> {
        let failed = |cause| Error::Read { kind: "/configz of Node".to_owned(), name: node.to_owned(), cause };
        let reply =
            self.runtime.block_on(self.request(&format!("/api/v1/nodes/{node}/proxy/configz"))).map_err(failed)?;
        let whole: Value = serde_json::from_str(&reply.unwrap_or_default()).unwrap_or_default();
        Ok(whole["kubeletconfig"].clone())
    }

    /// Lists objects in one request, and maps each with `keep`. Only one object at a time is held in full.
    pub fn list<T>(
        &self,
        group: &str,
        kind: &str,
        namespace: &str,
        keep: impl Fn(Value) -> serde_json::Result<T>,
    ) -> Result<Vec<T>, Error> {
        #[derive(Deserialize)]
        struct List<'a> {
            #[serde(borrow)]
            items: Vec<&'a RawValue>,
        }
        let Some(text) = self.text(group, kind, namespace, "")? else { return Ok(Vec::new()) };
        serde_json::from_str(&text)
            .and_then(|list: List| list.items.iter().map(|item| keep(parse(item.get(), LEVELS_KEPT)?)).collect())
            .map_err(|error| Error::Read { kind: kind.to_owned(), name: String::new(), cause: error.into() })
    }

    fn text(&self, group: &str, kind: &str, namespace: &str, name: &str) -> Result<Option<String>, Error> {
        if name.contains(['/', '?', '#', '%', ' ']) {
            return Ok(None);
        }
        let roots = if group.is_empty() {
            vec!["api/v1".to_owned()]
        } else if !group.ends_with("cluster.x-k8s.io") {
            ["v1", "v1beta1", "v1alpha1"].map(|version| format!("apis/{group}/{version}")).into()
        } else {
            ["v1beta2", "v1beta1"].map(|version| format!("apis/{group}/{version}")).into()
        };
        let scope = if namespace.is_empty() { String::new() } else { format!("namespaces/{namespace}/") };
        let plural = format!("{}{}", kind.to_lowercase(), if kind.ends_with('s') { "es" } else { "s" });
        for root in roots {
            let path = format!("/{root}/{scope}{plural}/{name}");
            let reply = self.runtime.block_on(self.request(path.trim_end_matches('/')));
            let reply = reply.map_err(|cause| Error::Read { kind: kind.to_owned(), name: name.to_owned(), cause })?;
            if reply.is_some() {
                return Ok(reply);
            }
        }
        Ok(None)
    }

    /// `None` for a 404.
    async fn request(&self, path: &str) -> Result<Option<String>, Cause> {
        let request = http::Request::get(path).body(Vec::new())?;
        match tokio::time::timeout(REQUEST_TIMEOUT, self.client.request_text(request)).await? {
            Ok(text) => Ok(Some(text)),
            Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
            Err(error) => Err(error.into()),
        }
    }
}
