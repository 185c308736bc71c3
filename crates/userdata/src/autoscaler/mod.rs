//! The annotations by which cluster-autoscaler knows a node that does not exist yet.
//!
//! `next_node` says what they should be, `check` holds a group's own against that, and `plan` decides what the
//! controller writes.

mod check;
mod next_node;
mod ownership;
mod plan;

pub(crate) use check::check;
pub use next_node::NextNode;
pub use ownership::applied_keys;
pub use plan::{Changes, plan};

use nodeadm_api::keys;

pub const KEYS: [&str; 3] = [keys::AUTOSCALER_LABELS, keys::AUTOSCALER_TAINTS, keys::AUTOSCALER_MAX_PODS];
