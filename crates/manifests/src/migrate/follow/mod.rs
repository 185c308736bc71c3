//! Follows what points into the old objects: ClusterClass patches and kustomize overlays.

mod class;
pub mod fields;
pub mod launch;
mod left;
mod overlay;
pub mod pointer;

use std::collections::BTreeSet;

use serde_json::json;

use super::groups;
use super::manifest::Manifest;
use super::scope::Scope;

pub(crate) use overlay::{contents_of_kustomizations, data_files, patch_documents};

pub(crate) struct Followed {
    /// The manifests to which an overlay adds a Secret's value.
    pub exposed: BTreeSet<usize>,
    pub has_oversized_patch: bool,
}

/// Runs once the objects themselves are converted.
pub(crate) fn follow(manifests: &mut [Manifest], scope: &Scope) -> Followed {
    // A class must know whose flags an overlay changes, and an overlay must see all that a class adds.
    let trial = overlay::rewrites(manifests, scope);
    for index in trial.appended_to {
        let list = format!("{}{}", fields::spec_of(manifests[index].kind()), fields::FLAGS);
        if pointer::at(&manifests[index].new, &list).is_null() {
            pointer::set(&mut manifests[index].new, &list, json!([]));
        }
    }
    class::follow(manifests, scope, &trial.flags_vary);
    groups::add_to_clusters(manifests, scope);
    let rewrites = overlay::rewrites(manifests, scope);
    let followed = Followed { exposed: rewrites.exposed.clone(), has_oversized_patch: rewrites.has_oversized_patch };
    rewrites.write(manifests);
    followed
}
