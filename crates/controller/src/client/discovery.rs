//! Finds the version at which the API server serves a kind.

use kube::Client;
use nodeadm_node::encoding::to_base64;
use sha2::{Digest, Sha256};

use super::{Error, Kind};

/// The versions that our views can read, newest first.
const READABLE: [&str; 2] = ["v1beta2", "v1beta1"];

/// Prefers the stored version, which needs no conversion webhook.
pub(super) async fn served_version(client: &Client, kind: Kind) -> Result<&'static str, Error> {
    let mut newest = None;
    for version in READABLE {
        let resources = match client.list_api_group_resources(&format!("{}/{version}", kind.group)).await {
            Ok(list) => list.resources,
            Err(kube::Error::Api(status)) if status.code == 404 => continue,
            Err(error) => return Err(error.into()),
        };
        let Some(resource) = resources.into_iter().find(|resource| resource.name == kind.plural) else { continue };
        let hash = to_base64(&Sha256::digest(format!("{}/{version}/{}", kind.group, kind.name))[..8]);
        if resource.storage_version_hash == Some(hash) {
            return Ok(version);
        }
        newest.get_or_insert(version);
    }
    newest.ok_or(Error::NotServed(kind))
}
