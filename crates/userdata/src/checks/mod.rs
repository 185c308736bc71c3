//! Judges a spec by what it would do on the node.

mod cluster;
mod commands;
mod shared_group;

pub use shared_group::pruned_by_capa;

use crate::{Findings, Inputs};

pub(crate) fn run(inputs: Inputs, findings: &mut Findings) {
    cluster::check(inputs, findings);
    commands::check(inputs.spec, findings);
}
