//! Finds out who has the shared group's CRDs, and installs ours if nobody has.

use nodeadm_api::Group;
use nodeadm_api::crd::definitions;
use nodeadm_api::views::Meta;
use serde_json::{Value, json};

use crate::client::{Api, Error, Kind, Write};
use crate::steps::shared_crds::{crd_keys, is_ours, schema};

pub enum CrdOwnership {
    /// With the version at which each CRD was read, if it existed.
    Ours(Vec<Option<u64>>),
    /// They are ours, but their schema differs from this build's, and the update failed.
    Outdated(Error),
    /// Another provider has them. This holds the metadata of one of its CRDs.
    Theirs(Meta),
    /// RBAC does not let us read the CRDs.
    Unreadable(Error),
    /// A CRD is absent, and RBAC or admission does not let us create it.
    Refused(Error),
    /// Nothing was learned.
    Failed(Error),
}

/// Creates the CRDs that are absent and updates those that are ours, unless either is someone else's.
pub async fn claim(api: &Api) -> CrdOwnership {
    let mut found = Vec::new();
    for key in crd_keys() {
        match api.get::<Value>(Kind::CRD, &key).await {
            Ok(Some(crd)) if !is_ours(&crd) => {
                return CrdOwnership::Theirs(serde_json::from_value(crd["metadata"].clone()).unwrap_or_default());
            }
            Ok(crd) => found.push((key, crd)),
            Err(error) if error.status_code() == Some(403) => return CrdOwnership::Unreadable(error),
            Err(error) => return CrdOwnership::Failed(error),
        }
    }
    let version = |crd: &Option<Value>| crd.as_ref()?["metadata"]["resourceVersion"].as_str()?.parse().ok();
    let mut claim = CrdOwnership::Ours(found.iter().map(|(_, crd)| version(crd)).collect());
    for ((key, crd), mut wanted) in found.into_iter().zip(definitions(Group::Shared)) {
        match crd {
            None => match api.write(Kind::CRD, &key, Write::Apply(wanted)).await {
                Ok(_) => {}
                Err(error) if matches!(error.status_code(), Some(400 | 403 | 422)) => {
                    return CrdOwnership::Refused(error);
                }
                Err(error) => return CrdOwnership::Failed(error),
            },
            Some(crd) if schema(&crd) == schema(&wanted) => {}
            Some(crd) => {
                // Fails if CAPA has written in the meantime.
                wanted["metadata"]["resourceVersion"] = crd["metadata"]["resourceVersion"].clone();
                let patch = json!({"metadata": wanted["metadata"], "spec": wanted["spec"]});
                match api.write(Kind::CRD, &key, Write::Merge(patch)).await {
                    Ok(_) => {}
                    Err(error) if error.is_conflict() => return CrdOwnership::Failed(error),
                    Err(error) => claim = CrdOwnership::Outdated(error),
                }
            }
        }
    }
    claim
}
