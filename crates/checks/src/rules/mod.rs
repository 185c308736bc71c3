//! The rules, with a folder for each topic. Each rule is declared beside the code that reports it. A rule that another
//! crate reports is declared in the topic that it belongs to.
//!
//! Only what is known to break the node, to leak a secret or to be silently ignored is an error. What is doubtful is a
//! warning, because a wrong refusal stops a rollout.

#[macro_use]
mod rule;

mod cluster;
mod commands;
mod containerd;
mod drop_ins;
mod faults;
mod general;
mod host;
pub mod infrastructure;
mod instance;
mod kubelet;
mod manifests;
mod max_pods;
mod network;
mod secrets;
pub(crate) mod size;
mod system;

use std::sync::LazyLock;

use nodeadm_node::Inputs;
use nodeadm_node::resolve::Node;

use crate::Findings;
use crate::effects::Boot;
pub use drop_ins::merge_node_config;
pub use infrastructure::stops_joining;
pub(crate) use network::expiry;
pub use rule::{Level, Rule, Topic};

topics! {
    "Any field": general;
    "Manifests and ClusterClasses": manifests;
    "Size": size;
    "Secrets": secrets;
    "The cluster": cluster;
    "Kubelet": kubelet::arguments, kubelet::config, kubelet::values, kubelet::conflicts, kubelet::resources,
        kubelet::node, kubelet;
    "containerd": containerd, containerd::schema, containerd::keys, containerd::daemon, containerd::runtimes,
        containerd::runtime_spec, containerd::mirrors, containerd::hosts_file;
    "nodeadm's own settings": instance;
    "Proxies and certificates": network::proxy, network::certificates, network::expiry, network;
    "Files, users and disks": host::files, host::users, host::disks;
    "Commands": commands, commands::amazon_linux, commands::boot_order;
    "What files, commands and units do": system::rewritten, system::unread, system::hidden, system::local_storage,
        system::units, system::swap, system::sysctl;
    "Drop-in files": drop_ins;
    "The node group's other objects": infrastructure, infrastructure::image, infrastructure::image_fit,
        infrastructure::instance_types, infrastructure::version_skew, infrastructure::autoscaler,
        infrastructure::shared_group;
}

pub static ALL: LazyLock<Vec<&Rule>> = LazyLock::new(|| TOPICS.iter().flat_map(Topic::rules).collect());

pub fn ids() -> impl Iterator<Item = &'static str> {
    ALL.iter().map(|rule| rule.id)
}

pub fn by_id(id: &str) -> Option<&'static Rule> {
    ALL.iter().copied().find(|rule| rule.id == id)
}

pub(crate) fn check_spec(inputs: Inputs, node: &Node, findings: &mut Findings) {
    let boot = Boot::of(inputs.spec, node);
    secrets::check_references(inputs.spec, findings);
    let run_rules = |inputs: Inputs, findings: &mut Findings| check_settings(inputs, &boot, findings);
    drop_ins::check(inputs, node, &boot, run_rules, findings);
    containerd::hosts_file::check(&boot.files, findings);
    for (path, pem) in &node.certificates {
        network::certificates::check(pem, "so it would not be trusted", path, findings);
    }
    general::check_ignored_ids(inputs.spec, findings);
}

/// The checks whose outcome a drop-in file can change. They run again on the spec with those files merged in.
fn check_settings(inputs: Inputs, boot: &Boot, findings: &mut Findings) {
    let (spec, version) = (inputs.spec, &inputs.node_group.kubernetes_version);
    cluster::check(inputs, findings);
    kubelet::check(&spec.kubelet, version, findings);
    max_pods::check(&spec.kubelet.max_pods_expression, findings);
    kubelet::credential_providers::check(&spec.kubelet, boot, findings);
    containerd::check(spec, version, boot, findings);
    instance::check(inputs, findings);
    host::files::check(spec, findings);
    network::proxy::check(spec, boot, findings);
    host::users::check(spec, findings);
    host::disks::check(spec, findings);
    commands::check(spec, boot, findings);
    system::check(inputs, boot, findings);
    secrets::check_node_config(spec, findings);
}
