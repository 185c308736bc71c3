//! A repository or a cluster as objects.
//!
//! [`input`] reads manifests as kubectl does, and [`build`] runs kustomize and Helm on them. An [`inventory`] finds
//! objects in the result or in a live cluster, [`node_group`] pairs each config with what uses it, and
//! [`evaluate`] has the checks judge that pair.

pub mod build;
pub mod diagnostic;
pub mod evaluate;
pub mod flags;
pub mod input;
pub mod inventory;
pub mod live;
pub mod migrate;
pub mod near_miss;
pub mod node_group;
pub mod object;
pub mod owner;
mod parallel;
pub mod schema;
pub mod secrets;
pub mod topology;
pub mod unpack;
mod validator;
