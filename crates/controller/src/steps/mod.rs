//! The reads and writes that several jobs share.

pub mod address;
pub mod age;
pub mod autoscaler;
pub mod class;
pub mod cluster_secret;
pub mod desired;
pub mod events;
pub mod identity;
pub mod kubeconfig;
pub mod ledger;
pub mod mirror;
pub mod payload;
pub mod restore;
pub mod rolled;
pub mod shared_crds;
