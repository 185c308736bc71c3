//! What is recognised in a repository but not read as manifests.

use super::files::{Found, display_name};

/// Something that could reach a node group, and that was not evaluated.
pub struct Skipped {
    /// The file, or the chart's folder, as it is shown.
    pub name: String,
    /// Its path from the folder that was given, which is the same in two copies of a repository.
    pub relative: String,
    /// One of the constants below.
    pub what: &'static str,
    /// Changes whenever its content does.
    pub digest: String,
}

impl Skipped {
    pub const CHART: &str = "a Helm chart";
    pub const VALUES: &str = "values for a Helm chart";
    pub const PATCH: &str = "a kustomize patch";
    pub const KUSTOMIZATION: &str = "a kustomization";
    pub(crate) const UNREADABLE: &str = "not YAML";

    pub(super) fn new(found: &Found, what: &'static str, digest: String) -> Skipped {
        Skipped { name: display_name(&found.path), relative: found.relative.display().to_string(), what, digest }
    }
}
