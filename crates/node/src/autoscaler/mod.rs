//! The annotations by which cluster-autoscaler knows a node that does not exist yet.

mod next_node;
pub mod ownership;

use nodeadm_api::keys;

pub use next_node::{NextNode, is_start_up_taint};

pub const KEYS: [&str; 5] = [
    keys::AUTOSCALER_LABELS,
    keys::AUTOSCALER_TAINTS,
    keys::AUTOSCALER_MAX_PODS,
    keys::AUTOSCALER_GPU_COUNT,
    keys::AUTOSCALER_GPU_TYPE,
];
