//! A real node: cloud-init, nodeadm, containerd, runc and kubelet in a container, joining a real API server.
//!
//! Each node has its own control groups, and its own network namespace with only loopback, so many can run at once.

mod cgroups;
mod cluster;
mod container;
mod disk;
mod instance;
mod network;

pub use cluster::JoinSite;
pub use disk::Containerd;
pub use instance::Instance;
pub use network::{MIRROR, MIRROR_LOGIN, PLAIN_PROXY, TLS_OPENING_PROXY};

use crate::tools::Need;

pub const NEEDS: [Need; 9] = [
    Need::Root,
    Need::Program("nodeadm"),
    Need::AmiTemplates,
    Need::Program("systemd-nspawn"),
    Need::Program("ip"),
    Need::Program("openssl"),
    Need::NodeImage,
    Need::NodeLayers,
    Need::Kubelets,
];
