//! How a node reaches the outside: proxies, private CAs and registry mirrors.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::KeyRef;
use crate::is_default;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Proxy {
    /// The proxy's URL for plain HTTP. nodeadm prints it to the console, so give no password.
    #[serde(default, skip_serializing_if = "is_default")]
    pub http: String,
    /// The proxy's URL for HTTPS.
    #[serde(default, skip_serializing_if = "is_default")]
    pub https: String,
    /// Hosts, domains and ranges to reach directly. Loopback, instance metadata, the API server
    /// and the cluster's own ranges and domains are added.
    #[serde(default, skip_serializing_if = "is_default")]
    pub no_proxy: Vec<String>,
}

impl Proxy {
    pub fn has_url(&self) -> bool {
        !self.http.is_empty() || !self.https.is_empty()
    }
}

/// One or more certificates in PEM.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Certificates {
    /// The PEM itself.
    #[serde(default, skip_serializing_if = "is_default")]
    pub content: String,
    /// Where to read the PEM. Wins over content.
    #[serde(default, skip_serializing_if = "is_default")]
    pub content_from: Option<CertificateSource>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CertificateSource {
    /// A key of a Secret in this namespace.
    #[serde(default, skip_serializing_if = "is_default")]
    pub secret: Option<KeyRef>,
    /// A key of a ConfigMap in this namespace.
    #[serde(default, skip_serializing_if = "is_default")]
    pub config_map: Option<KeyRef>,
}

/// A registry and its mirrors.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Registry {
    /// The registry as image names spell it, such as docker.io or example.com:5000; or _default for all others.
    pub host: String,
    /// Tried in order, before the registry itself.
    #[serde(default, skip_serializing_if = "is_default")]
    pub mirrors: Vec<Mirror>,
}

/// A server to pull from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Mirror {
    /// Its URL. A path is taken as the whole API root, so include /v2 in it.
    pub url: String,
    /// The CA of its certificate.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ca: Option<Certificates>,
    /// Credentials, which are sent with every request and stored in a file that only root can read.
    #[serde(default, skip_serializing_if = "is_default")]
    pub auth: Option<RegistryAuth>,
    /// Accept any certificate.
    #[serde(default, skip_serializing_if = "is_default")]
    pub skip_verify: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RegistryAuth {
    /// A Secret in this namespace with the keys username and password, or token, or .dockerconfigjson.
    pub secret: NameRef,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NameRef {
    /// The object's name.
    pub name: String,
}
