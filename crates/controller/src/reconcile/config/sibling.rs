//! Lets a running group scale up although its spec is refused, as it may be after an upgrade brings a new rule.
//!
//! If another Machine of the group got a Node from the same inputs, its userdata is known to work.

use std::sync::Arc;

use nodeadm_api::conditions::Reason;
use nodeadm_api::stored::{Role, VALUE, bootstrap_secret_name};
use nodeadm_api::views::{Machine, Meta};
use nodeadm_api::{CONFIG_KIND, keys};
use nodeadm_lifecycle::digests::Digests;
use nodeadm_lifecycle::join::JoinRecord;
use nodeadm_node::encoding::digest_fields;

use crate::client::Error;
use crate::state::Run;
use crate::state::verdicts::Joining;
use crate::steps::inputs::desired::Desired;

/// The bootstrap Secret of a Machine that has a Node.
pub struct Sibling {
    pub secret: Meta,
    pub userdata: Arc<[u8]>,
}

pub async fn find(run: &Run<'_>, machine: &Machine, desired: &Desired) -> Result<Option<Sibling>, Error> {
    let is_refused = desired.wanted().is_err_and(|problem| problem.reason == Reason::InvalidSpec);
    let (true, Some(deployment), Some(wanted)) = (is_refused, machine.deployment(), desired.digests()) else {
        return Ok(None);
    };
    let set = |machine: &Machine| machine.metadata.controller().map(|owner| owner.name.clone());
    // The version and the instance type are no inputs of userdata, but the refusal may be about them.
    let is_alike = |other: &Machine| {
        other.spec.version == machine.spec.version
            && (!matches!(desired.verdict.joining, Joining::Cannot(_)) || set(other) == set(machine))
    };
    for other in run.list(&run.cache.machines, deployment).iter().filter(|it| it.node().is_some() && is_alike(it)) {
        let Some((group, config)) = other.spec.bootstraps_from(CONFIG_KIND) else { continue };
        let entry = run.get(&run.cache.secrets, &bootstrap_secret_name(group, config));
        let Some(secret) = entry.as_ref().and_then(|entry| entry.as_role(Role::Bootstrap)) else { continue };
        if !Digests::fingerprint_of(secret).same_inputs(&wanted.fingerprint)
            || JoinRecord::of_secret(secret).failure.is_some()
        {
            continue;
        }
        let userdata = run.secret_data(&secret.name).await?.and_then(|data| data.get(VALUE).cloned());
        if let Some(userdata) =
            userdata.filter(|it| digest_fields([it]) == secret.annotations.text(keys::USERDATA_DIGEST))
        {
            return Ok(Some(Sibling { secret: secret.clone(), userdata }));
        }
    }
    Ok(None)
}
