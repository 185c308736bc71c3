//! The few fields that we read of other people's objects.
//!
//! Every field is optional, and each view reads both Cluster API's v1beta1 and v1beta2 spelling.
//! Two views compare equal when nothing that we read differs, so status churn wakes nothing.

mod cluster;
mod identity;
mod infrastructure;
mod machine;
mod meta;

pub use cluster::*;
pub use identity::*;
pub use infrastructure::*;
pub use machine::*;
pub use meta::*;

pub const CORE_GROUP: &str = "cluster.x-k8s.io";
pub const CONTROL_PLANE_GROUP: &str = "controlplane.cluster.x-k8s.io";
pub const INFRASTRUCTURE_GROUP: &str = "infrastructure.cluster.x-k8s.io";
