//! The names by which containerd's two config schemas are told apart.

/// Schema 2, for containerd 1.7. containerd 2 migrates it.
pub const CRI_PLUGIN: &str = "io.containerd.grpc.v1.cri";
/// Schema 3, for containerd 2 alone.
pub const IMAGES_PLUGIN: &str = "io.containerd.cri.v1.images";
pub const RUNTIME_PLUGIN: &str = "io.containerd.cri.v1.runtime";

/// As nodeadm decides: by substring, comments included, and whatever `version` says.
pub fn is_schema_3(config: &str) -> bool {
    config.contains(IMAGES_PLUGIN) || config.contains(RUNTIME_PLUGIN)
}
