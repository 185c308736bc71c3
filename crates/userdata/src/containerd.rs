//! The names by which containerd's two config schemas are told apart.

/// Schema 2, for containerd 1.7. containerd 2 migrates it.
pub const CRI_PLUGIN: &str = "io.containerd.grpc.v1.cri";
/// Schema 3, for containerd 2 alone.
pub const IMAGES_PLUGIN: &str = "io.containerd.cri.v1.images";
