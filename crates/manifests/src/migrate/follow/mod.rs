//! Follows what points into the old objects: ClusterClass patches and kustomize overlays.

mod class;
pub mod fields;
pub mod launch;
mod left;
mod overlay;
pub mod pointer;

use std::collections::BTreeSet;

use super::manifest::Manifest;

pub use overlay::patch_documents;

/// Runs once the objects themselves are converted. Returns the manifests to which an overlay adds a Secret's value.
pub(crate) fn follow(manifests: &mut [Manifest]) -> BTreeSet<usize> {
    // A class must know whose flags an overlay changes, and an overlay must see the parents that a class adds.
    let flags_vary = overlay::rewrites(manifests).flags_vary;
    class::follow(manifests, &flags_vary);
    let rewrites = overlay::rewrites(manifests);
    let exposed = rewrites.exposed.clone();
    rewrites.write(manifests);
    exposed
}
