//! Reads a kubeconfig that a tenant may have written.
//!
//! Only inline values are read. An exec plugin, a file path or a proxy URL would let the tenant run
//! programs as the controller or read its files, so these types have no field for one.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::yaml::{Limits, Reader};

const LIMITS: Limits = Limits { bytes: 64 << 10, depth: 32, values: 10_000, aliased_values: 1000 };

/// The current context's inline settings. Certificates and keys stay in base64.
#[derive(Default)]
pub struct Access {
    pub cluster: Server,
    pub user: Credentials,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Server {
    pub server: String,
    pub certificate_authority_data: String,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Credentials {
    pub token: Option<String>,
    pub(crate) client_certificate_data: Option<String>,
    pub(crate) client_key_data: Option<String>,
}

impl Access {
    /// A kubeconfig of these values alone, for a client to load in place of the tenant's. `None` unless the server is https.
    pub fn kubeconfig(&self) -> Option<Value> {
        self.cluster.server.starts_with("https://").then(|| {
            json!({
                "current-context": "workload",
                "contexts": [{"name": "workload", "context": {"cluster": "workload", "user": "workload"}}],
                "clusters": [{"name": "workload", "cluster": self.cluster}],
                "users": [{"name": "workload", "user": self.user}],
            })
        })
    }
}

/// Carries no parser message, since one could quote the token.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unusable {
    #[error("is not a kubeconfig")]
    Malformed,
    #[error("is too large or too deeply nested for a kubeconfig")]
    PastLimits,
    #[error("has no current context that names one of its clusters")]
    NoContext,
    #[error("has no certificate-authority-data in base64 for its current context")]
    NoCertificateAuthority,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Kubeconfig {
    current_context: String,
    contexts: Option<Vec<Entry>>,
    clusters: Option<Vec<Entry>>,
    users: Option<Vec<Entry>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    name: String,
    context: Context,
    cluster: Server,
    user: Option<Credentials>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Context {
    cluster: String,
    user: String,
}

fn parse(kubeconfig: &[u8]) -> Result<Kubeconfig, Unusable> {
    let text = str::from_utf8(kubeconfig).map_err(|_| Unusable::Malformed)?;
    let document = Reader::new(text, LIMITS).first();
    let document =
        document.map_err(|error| if error.is_limit() { Unusable::PastLimits } else { Unusable::Malformed })?;
    serde_json::from_value(document.value).map(Option::unwrap_or_default).map_err(|_| Unusable::Malformed)
}

pub fn current_context(kubeconfig: &[u8]) -> Result<Access, Unusable> {
    let kubeconfig = parse(kubeconfig)?;
    let named = |entries: Option<Vec<Entry>>, name: &str| entries?.into_iter().find(|entry| entry.name == name);
    let context = named(kubeconfig.contexts, &kubeconfig.current_context).ok_or(Unusable::NoContext)?.context;
    let cluster = named(kubeconfig.clusters, &context.cluster).ok_or(Unusable::NoContext)?.cluster;
    if crate::encoding::from_base64(cluster.certificate_authority_data.as_bytes()).is_none_or(|pem| pem.is_empty()) {
        return Err(Unusable::NoCertificateAuthority);
    }
    let user = named(kubeconfig.users, &context.user).and_then(|entry| entry.user).unwrap_or_default();
    Ok(Access { cluster, user })
}
