//! The names by which containerd's two config schemas are told apart, and what the AMI sets up for it.

pub mod tables;

use crate::kubelet::tables::minor_of;

/// Schema 2, for containerd 1.7. containerd 2 migrates it.
pub const CRI_PLUGIN: &str = "io.containerd.grpc.v1.cri";
/// Schema 3, for containerd 2 alone.
pub const IMAGES_PLUGIN: &str = "io.containerd.cri.v1.images";
pub const RUNTIME_PLUGIN: &str = "io.containerd.cri.v1.runtime";

pub const HOSTS_DIRECTORY: &str = "/etc/containerd/certs.d";
/// The list that nodeadm gives as `config_path`.
pub const DEFAULT_HOSTS_DIRECTORIES: [&str; 2] = [HOSTS_DIRECTORY, "/etc/docker/certs.d"];

/// Whether the AMI of this Kubernetes version has containerd 1.7. Later ones have containerd 2.
pub fn is_version_1(kubernetes_version: &str) -> bool {
    minor_of(kubernetes_version).is_some_and(|minor| minor <= 29)
}

/// Whether nodeadm picks schema 3. It searches the text for plugin names, even in comments, and ignores `version`.
pub fn is_schema_3(config: &str) -> bool {
    config.contains(IMAGES_PLUGIN) || config.contains(RUNTIME_PLUGIN)
}
