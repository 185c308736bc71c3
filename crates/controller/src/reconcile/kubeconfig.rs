//! Reads the CA from a kubeconfig Secret. CAPA rotates the token beside it all the time, and as a
//! task of its own that costs one read and wakes no config.

use crate::client::Error;
use crate::runtime::Stored;
use crate::state::{Authority, Run};
use crate::steps::inputs::kubeconfig;

pub(super) async fn reconcile(run: &Run<'_>) -> Result<(), Error> {
    let (store, key) = (&run.cache.authorities, &run.task.key);
    if !run.is_awaited(store) {
        store.put_derived(key, None);
        return Ok(());
    }
    let version = run.get(&run.cache.secrets, key.name()).map_or(0, |secret| secret.version);
    if store.peek(key).is_none_or(|held| held.version != version) {
        let authority =
            Authority(kubeconfig::read(run, key.name()).await?.map(|access| access.cluster.certificate_authority_data));
        store.put(key, Some(Stored { version, value: authority.into() }), None);
    }
    Ok(())
}
