//! Follows what points into the old objects: ClusterClass patches and kustomize overlays.

mod class;
mod fields;
mod launch;
mod left;
mod overlay;
mod pointer;

use super::manifest::Manifest;

pub use overlay::patch_documents;

/// Runs once the objects themselves are converted.
pub fn follow(manifests: &mut [Manifest]) {
    // A class must know whose flags an overlay changes, and an overlay must see the parents that a class adds.
    let flags_vary = overlay::plan(manifests).flags_vary;
    class::follow(manifests, &flags_vary);
    overlay::plan(manifests).write(manifests);
}
