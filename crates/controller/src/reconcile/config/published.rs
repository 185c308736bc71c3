//! What is known of a bootstrap Secret that exists, with as few reads of its data as can be.

use nodeadm_api::keys;
use nodeadm_api::stored::VALUE;
use nodeadm_node::encoding::digest_fields;

use crate::client::{Error, Kind, SecretData};
use crate::runtime::Stored;
use crate::state::{Bootstrap, Inspected, Run, SecretEntry};

/// The data key that tells CAPA what the userdata is, and its value.
pub const FORMAT: &str = "format";
pub const CLOUD_CONFIG: &[u8] = b"cloud-config";

/// Reads the data only if someone else wrote it last, and then once for each version.
pub async fn is_modified(run: &Run<'_>, config: &Bootstrap, secret: &Stored<SecretEntry>) -> Result<bool, Error> {
    let Some(metadata) = secret.ours.as_deref().filter(|_| !secret.is_data_ours) else { return Ok(false) };
    let Some(digest) = metadata.annotations.get(keys::USERDATA_DIGEST) else { return Ok(false) };
    let inspected = run.cache.inspected(config.group);
    if let Some(known) = inspected.peek(&run.task.key).filter(|known| known.version == secret.version) {
        return Ok(known.is_modified);
    }
    let data: SecretData = run.api.get(Kind::SECRET, &run.key(&metadata.name)).await?.ok_or(Error::Stale)?;
    let is_modified = data.value(VALUE).is_none_or(|value| digest_fields([value]) != digest)
        || data.value(FORMAT) != Some(CLOUD_CONFIG);
    inspected.put_derived(&run.task.key, Some(Inspected { version: secret.version, is_modified }));
    Ok(is_modified)
}

/// Drops what is remembered about the Secret of a config that is gone.
pub fn forget(run: &Run<'_>, group: nodeadm_api::Group) {
    run.cache.settling_configs(group).put_derived(&run.task.key, None);
    run.cache.inspected(group).put_derived(&run.task.key, None);
}
