//! The reads and writes that several jobs share.

pub mod autoscaler;
pub mod inputs;
pub mod ledger;
pub mod rolled;
pub mod shared_crds;
pub mod status;
pub mod turns;
