//! `kubelet.podCapacity`: the expression that it becomes, and what that gives.
//!
//! The expression is part of the userdata, so a change to its text changes the bytes of new nodes.

use nodeadm_api::spec::PodCapacity;

use super::instance_type::Interfaces;

const ADDRESSES_IN_A_PREFIX: u32 = 16;
/// Kubernetes' own default. Prefixes give far more addresses than a node has memory for.
const LIMIT_WITH_PREFIXES: i32 = 110;

fn limit(wanted: &PodCapacity) -> Option<i32> {
    wanted.limit.or(wanted.prefix_delegation.then_some(LIMIT_WITH_PREFIXES))
}

pub fn expression(wanted: &PodCapacity) -> String {
    // A count below zero would make nodeadm fall back on its standard value.
    let enis = match wanted.reserved_enis {
        0 => "default_enis".to_owned(),
        reserved => format!("(default_enis > {reserved} ? default_enis - {reserved} : 0)"),
    };
    let prefixes = if wanted.prefix_delegation { format!(" * {ADDRESSES_IN_A_PREFIX}") } else { String::new() };
    let pods = format!("{enis} * (ips_per_eni - 1){prefixes} + 2");
    match limit(wanted) {
        // nodeadm's CEL has no function for a minimum.
        Some(limit) => format!("{pods} < {limit} ? {pods} : {limit}"),
        None => pods,
    }
}

/// The value of [`expression`], without the cost of parsing it.
pub(crate) fn pods(wanted: &PodCapacity, instance: Interfaces) -> u32 {
    let enis = instance.enis.saturating_sub(wanted.reserved_enis.unsigned_abs());
    let addresses_in_a_slot = if wanted.prefix_delegation { ADDRESSES_IN_A_PREFIX } else { 1 };
    let pods = enis * (instance.addresses_per_eni - 1) * addresses_in_a_slot + 2;
    limit(wanted).map_or(pods, |limit| pods.min(limit.unsigned_abs()))
}

pub(crate) fn is_in_range(wanted: &PodCapacity) -> bool {
    wanted.reserved_enis >= 0 && wanted.limit.is_none_or(|limit| limit >= 1)
}
