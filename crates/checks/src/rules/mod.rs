//! Judges a spec by what it would do on the node.
//!
//! Only what is known to break the node, or to be silently ignored, is an error. The doubtful is a
//! warning, because a wrong refusal stops a production scale-up.

pub(crate) mod autoscaler;
mod catalog;
mod cluster;
mod commands;
mod containerd;
mod disks;
mod drop_ins;
mod exposure;
mod faults;
mod files;
pub mod infrastructure;
mod instance;
mod kubelet;
mod max_pods;
mod proxy_by_hand;
pub(crate) mod shared_group;
pub(crate) mod size;
mod users;
mod written;
mod x509;

pub use drop_ins::merge_node_config;
pub use infrastructure::stops_joining;

use crate::Findings;
pub use catalog::*;
use nodeadm_node::resolve::Node;
use nodeadm_node::{FieldPath, Inputs, suggest};

pub(crate) fn check_spec(inputs: Inputs, node: &Node, findings: &mut Findings) {
    let written = written::files(inputs.spec, node);
    drop_ins::check(inputs, node, &written, |inputs, findings| every_rule(inputs, &written, findings), findings);
    for (path, pem) in &node.certificates {
        x509::check(pem, "so it would not be trusted", path, findings);
    }
}

fn every_rule(inputs: Inputs, written: &written::WrittenFiles, findings: &mut Findings) {
    let (spec, version) = (inputs.spec, &inputs.node_group.kubernetes_version);
    cluster::check(inputs, findings);
    kubelet::check(&spec.kubelet, version, findings);
    max_pods::check(&spec.kubelet.max_pods_expression, findings);
    containerd::check(spec, version, findings);
    instance::check(inputs, findings);
    files::check(spec, findings);
    proxy_by_hand::check(spec, written, findings);
    users::check(spec, findings);
    disks::check(spec, findings);
    commands::check(spec, findings);
    exposure::check(spec, findings);
    for (index, id) in spec.ignore_checks.iter().enumerate() {
        let path = FieldPath::of("ignoreChecks").index(index);
        match ALL.iter().find(|rule| rule.id == id) {
            None => findings.add(
                &IGNORE_UNKNOWN,
                &path,
                "there is no such rule",
                suggest::fix(id, ALL.iter().map(|rule| rule.id), "remove it"),
            ),
            Some(rule) if rule.level == Level::Fatal => {
                findings.add(
                    &IGNORE_UNKNOWN,
                    &path,
                    "this rule cannot be ignored, as there would be nothing to render",
                    "remove it",
                );
            }
            Some(_) => {}
        }
    }
}
