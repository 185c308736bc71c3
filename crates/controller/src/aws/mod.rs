//! AWS Secrets Manager and EC2, reached as the identity that a control plane names.

mod ec2;
mod error;
mod identity;
mod role;
mod secret;
mod signer;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_credential_types::Credentials;
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider};
use aws_sdk_secretsmanager::Client;
use aws_sdk_secretsmanager::config::retry::RetryConfig;
use aws_sdk_secretsmanager::config::timeout::TimeoutConfig;
use aws_sdk_secretsmanager::config::{IdentityCache, RuntimeComponentsBuilder, RuntimePlugin, SharedHttpClient};
use aws_smithy_runtime::client::defaults::default_http_client_plugin_v2;
use k8s_openapi::api::core::v1::Namespace;
use nodeadm_node::encoding::digest_fields;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

pub use ec2::Ec2;
pub use error::{AwsError, Operation};
pub use identity::{Chain, IdentityName};
pub use secret::{Found, RemoteSecret, Tags};

use crate::client::{Api, Error, Key, Kind};
use crate::metrics::Metrics;
use role::Role;
use signer::Signer;

const CALL_TIMEOUT: Duration = Duration::from_secs(8);

/// The clients and credentials for one identity in one region.
pub struct Session {
    pub client: Client,
    pub signer: Signer,
    /// The account is known only when the identity is a role.
    pub account: Option<String>,
}

/// All identities and regions share these clients.
struct Clients {
    config: SdkConfig,
    secrets_manager: Client,
    sts: aws_sdk_sts::Client,
}

#[derive(Default)]
pub struct Aws {
    /// Loaded on first use, since loading may ask the instance metadata service.
    clients: OnceCell<Clients>,
    /// The key is a digest of the region, the role and all that it is assumed through.
    roles: Mutex<HashMap<String, Arc<Role>>>,
    writer: OnceCell<String>,
}

impl Aws {
    /// Tells this management cluster from others that write to the same account. Empty if we may not read it.
    pub async fn writer(&self, api: &Api) -> Result<&str, Error> {
        let read = async || match api.get::<Namespace>(Kind::NAMESPACE, &Key::new("", "kube-system")).await {
            Ok(namespace) => Ok(namespace.and_then(|namespace| namespace.metadata.uid).unwrap_or_default()),
            Err(error) if error.status_code() == Some(403) => Ok(String::new()),
            Err(error) => Err(error),
        };
        self.writer.get_or_try_init(read).await.map(String::as_str)
    }

    /// Makes no call: a role is assumed when its credentials are first needed.
    pub async fn session(&self, region: &str, chain: Chain) -> Session {
        let clients = self.clients.get_or_init(|| load(region)).await;
        let account = chain.roles.first().and_then(|role| secret::account_of(&role.role_arn)).map(str::to_owned);
        let mut id = digest_fields([region, &chain.keys.clone().unwrap_or_default().join("\n")]);
        let mut signer = Signer { region: Region::new(region.to_owned()), credentials: chain.keys.map(static_keys) };
        let mut roles = self.roles.lock();
        for mut identity in chain.roles.into_iter().rev() {
            // Who may use a role has no bearing on its credentials.
            identity.allowed_namespaces = None;
            id = digest_fields([id, format!("{identity:?}")]);
            let new_role = || Arc::new(Role::new(clients.sts.clone(), signer.clone(), identity));
            let role: Arc<dyn ProvideCredentials> = roles.entry(id.clone()).or_insert_with(new_role).clone();
            signer.credentials = Some(role.into());
        }
        Session { client: clients.secrets_manager.clone(), signer, account }
    }

    pub async fn ec2<'a>(&'a self, region: &str, chain: Chain, metrics: &'a Metrics) -> Result<Ec2<'a>, AwsError> {
        let signer = self.session(region, chain).await.signer;
        Ec2::new(&self.clients.get_or_init(|| load(region)).await.config, signer, metrics).await
    }

    /// Forgets each role whose credentials have run out, unless a session or another role is using it.
    pub fn drop_unused_roles(&self) {
        self.roles.lock().retain(|_, role| Arc::strong_count(role) > 1 || !role.is_spent());
    }
}

fn static_keys([id, secret, token]: [String; 3]) -> SharedCredentialsProvider {
    let token = Some(token).filter(|token| !token.is_empty());
    SharedCredentialsProvider::new(Credentials::new(id, secret, token, None, "AWSClusterStaticIdentity"))
}

/// The pod's own region, if it has one, decides where its own credentials come from.
async fn load(fallback_region: &str) -> Clients {
    let region = std::env::var("AWS_REGION").ok().filter(|region| !region.is_empty());
    let mut loader = aws_config::defaults(BehaviorVersion::latest())
        .region(Region::new(region.unwrap_or_else(|| fallback_region.to_owned())))
        .identity_cache(IdentityCache::lazy().build())
        // The work queue retries, without holding a slot.
        .retry_config(RetryConfig::disabled())
        .timeout_config(TimeoutConfig::builder().operation_timeout(CALL_TIMEOUT).build());
    if let Some(http_client) = default_http_client() {
        loader = loader.http_client(http_client);
    }
    let config = loader.load().await;
    Clients { secrets_manager: Client::new(&config), sts: aws_sdk_sts::Client::new(&config), config }
}

/// The SDK's own, which follows the proxy variables. Unless it is given one, each client makes another.
fn default_http_client() -> Option<SharedHttpClient> {
    let plugin = default_http_client_plugin_v2(BehaviorVersion::latest())?;
    plugin.runtime_components(&RuntimeComponentsBuilder::new("none")).http_client()
}
