//! What becomes of userdata once it is rendered: what a change of it does to nodes.
//!
//! The controller acts on these decisions and the plugin predicts them, so each has one copy, here.

pub mod admission;
pub mod applier;
pub mod autoscaler;
pub mod change;
pub mod console;
pub mod digests;
pub mod join;
pub mod named_inputs;
pub mod rollout;
pub mod rollout_after;
pub mod turns;
