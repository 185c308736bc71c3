//! Reads a workload cluster's kubeconfig.

use nodeadm_api::stored::VALUE;
use nodeadm_node::facts::kubeconfig::{self, Access};

use crate::client::{Error, Kind, SecretData};
use crate::state::Run;

/// Bypasses the cache of contents, so that no token stays in memory.
pub async fn read(run: &Run<'_>, name: &str) -> Result<Result<Access, String>, Error> {
    if run.get(&run.cache.secrets, name).is_none() {
        return Ok(Err(format!("waiting for the kubeconfig Secret {name}")));
    }
    let secret: SecretData = run.api.get(Kind::SECRET, &run.key(name)).await?.ok_or(Error::Stale)?;
    let access = kubeconfig::current_context(secret.value(VALUE).unwrap_or_default());
    Ok(access.map_err(|unusable| format!("the key {VALUE} of Secret {name} {unusable}; mend it")))
}
