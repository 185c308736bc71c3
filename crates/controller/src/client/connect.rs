//! Builds clients. One that comes from a kubeconfig follows `HTTPS_PROXY` and `NO_PROXY`.

use hyper_timeout::TimeoutConnector;
use hyper_util::client::legacy::{self, connect::HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::retry::RetryPolicy;
use kube::client::{Body, ConfigExt};
use kube::config::{InferConfigError, KubeConfigOptions, KubeconfigError};
use nodeadm_node::facts::kubeconfig::Access;
use tower::{BoxError, ServiceBuilder};

/// Takes the place of kube's own errors, which print the proxy's URL with any password in it.
#[derive(Debug, thiserror::Error)]
pub enum ProxyError {
    #[error("the controller's proxy, in HTTPS_PROXY, must be a URL that starts with http://")]
    Url,
    #[error("the controller's NO_PROXY has an empty or malformed entry")]
    NoProxy,
}

impl ProxyError {
    fn in_kubeconfig(error: &KubeconfigError) -> Option<ProxyError> {
        match error {
            KubeconfigError::ParseProxyUrl(_) => Some(ProxyError::Url),
            KubeconfigError::ParseNoProxy(_) => Some(ProxyError::NoProxy),
            _ => None,
        }
    }

    fn in_client(error: &kube::Error) -> Option<ProxyError> {
        matches!(error, kube::Error::ProxyProtocolUnsupported { .. } | kube::Error::ProxyProtocolDisabled { .. })
            .then_some(ProxyError::Url)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum ManagementError {
    #[error(transparent)]
    Proxy(ProxyError),
    #[error("no cluster to connect to; set KUBECONFIG: {0}")]
    Kubeconfig(Box<InferConfigError>),
    #[error(transparent)]
    Client(Box<kube::Error>),
}

/// Connects with `KUBECONFIG`, or else with the pod's ServiceAccount, which uses no proxy.
pub async fn management() -> Result<kube::Client, ManagementError> {
    // If NO_PROXY had a mistake, `infer` would skip the kubeconfig and take the pod's own cluster.
    if let Err(error) = kube::Config::from_kubeconfig(&KubeConfigOptions::default()).await
        && let Some(error) = ProxyError::in_kubeconfig(&error)
    {
        return Err(ManagementError::Proxy(error));
    }
    let mut config = kube::Config::infer().await.map_err(|error| ManagementError::Kubeconfig(error.into()))?;
    let agent = concat!("nodeadm-controller/", env!("CARGO_PKG_VERSION"));
    config.headers.push((http::header::USER_AGENT, http::HeaderValue::from_static(agent)));
    let client = if config.proxy_url.is_some() { kube::Client::try_from(config) } else { without_delay(config) };
    client.map_err(|error| match ProxyError::in_client(&error) {
        Some(error) => ManagementError::Proxy(error),
        None => ManagementError::Client(error.into()),
    })
}

/// A client like kube's own, but with `TCP_NODELAY`, for which kube has no setting.
///
/// Without it, a connection's first request waits until the end of the TLS handshake is acknowledged, which Linux puts
/// off for 40 ms. Each watch keeps a connection, so the steps of a start would meet that wait one after another.
fn without_delay(config: kube::Config) -> Result<kube::Client, kube::Error> {
    // This fails only if a provider is installed already.
    _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    let mut connector = TimeoutConnector::new(config.rustls_https_connector_with_connector(tcp)?);
    connector.set_connect_timeout(config.connect_timeout);
    connector.set_write_timeout(config.write_timeout);
    let pool = legacy::Builder::new(TokioExecutor::new()).pool_timer(TokioTimer::new()).build::<_, Body>(connector);
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .retry(RetryPolicy::server_retry())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(pool);
    Ok(kube::Client::new(service, config.default_namespace))
}

/// The messages are fixed phrases, since tenants read them.
#[derive(Debug, thiserror::Error)]
pub enum WorkloadError {
    #[error(transparent)]
    Proxy(ProxyError),
    #[error("its kubeconfig has no https server with usable inline credentials")]
    Kubeconfig,
}

/// Takes only a tenant's inline values, so the tenant chooses no proxy, program or file.
pub async fn workload(access: &Access) -> Result<kube::Client, WorkloadError> {
    let blame = |proxy: Option<ProxyError>| proxy.map_or(WorkloadError::Kubeconfig, WorkloadError::Proxy);
    let kubeconfig = access.kubeconfig().and_then(|kubeconfig| serde_json::from_value(kubeconfig).ok());
    let kubeconfig = kubeconfig.ok_or(WorkloadError::Kubeconfig)?;
    let config = kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await;
    let mut config = config.map_err(|error| blame(ProxyError::in_kubeconfig(&error)))?;
    config.default_retry = false;
    kube::Client::try_from(config).map_err(|error| blame(ProxyError::in_client(&error)))
}
