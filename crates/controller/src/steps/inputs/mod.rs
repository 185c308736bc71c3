//! Reads what userdata depends on.

pub mod age;
pub mod cluster_secret;
pub mod desired;
pub mod kubeconfig;
pub mod restore;
