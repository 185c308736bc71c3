//! Reads the CA from a kubeconfig Secret. CAPA rotates the token beside it all the time, and as a
//! task of its own that costs one read and wakes no config.

use nodeadm_userdata::facts::kubeconfig::{self, Access};
use nodeadm_userdata::stored::VALUE;

use crate::api::{Kind, SecretData};
use crate::cache::Entry;
use crate::context::Run;
use crate::error::Error;

/// The CA in base64, or why there is none.
#[derive(PartialEq)]
pub struct Authority(pub Result<String, String>);

impl Entry for Authority {}

pub(super) async fn reconcile(run: &Run<'_>) -> Result<(), Error> {
    let (store, key) = (&run.cache.authorities, &run.task.key);
    if !run.is_awaited(store) {
        store.put_derived(key, None);
        return Ok(());
    }
    let version = run.get(&run.cache.secrets, key.name()).map_or(0, |secret| secret.version);
    if store.peek(key).is_none_or(|held| held.version != version) {
        let authority = Authority(read(run, key.name()).await?.map(|access| access.cluster.certificate_authority_data));
        store.put(key, Some(crate::cache::Stored { version, value: authority.into() }), None);
    }
    Ok(())
}

/// Bypasses the cache of contents, so that no token stays in memory.
pub(super) async fn read(run: &Run<'_>, name: &str) -> Result<Result<Access, String>, Error> {
    if run.get(&run.cache.secrets, name).is_none() {
        return Ok(Err(format!("waiting for the kubeconfig Secret {name}")));
    }
    let secret: SecretData = run.api.get(Kind::SECRET, &run.key(name)).await?.ok_or(Error::Stale)?;
    let access = kubeconfig::current_context(secret.value(VALUE).unwrap_or_default());
    Ok(access.map_err(|unusable| format!("the key {VALUE} of Secret {name} {unusable}; mend it")))
}
