//! What the next node of a Machine's MachineDeployment would get.
//!
//! It is worked out from the same cached objects as the Machine's own userdata, so that the two never disagree for a
//! moment, which would cost a write. The renderer remembers its result, so the group is still rendered once.

use nodeadm_api::TEMPLATE_KIND;
use nodeadm_api::owner::Owner;

use super::gather::Situation;
use crate::state::{Run, Served};
use crate::steps::inputs::desired::{self, Desired};
use nodeadm_lifecycle::digests::Digests;

pub enum NextNode {
    Known(Digests),
    /// The task will run again shortly.
    Loading,
    Unknown,
}

pub async fn of(run: &Run<'_>, situation: &Situation<'_>, deployment: &str, published: &Digests) -> NextNode {
    // The report changes with the template's spec. Subscribing to the template would wake every Machine at each new count.
    run.get(&run.cache.reports, deployment);
    let Some(deployment) = run.get(&run.cache.deployments, deployment) else { return NextNode::Unknown };
    let Some((group, name)) = deployment.machine().bootstraps_from(TEMPLATE_KIND) else { return NextNode::Unknown };
    match run.served(group) {
        Served::Yes => {}
        Served::No => return NextNode::Unknown,
        Served::Unknown => return NextNode::Loading,
    }
    let template = run.cache.templates(group).peek(&run.key(name));
    let Some(template) = template.filter(|template| run.is_selected(&template.metadata)) else {
        return NextNode::Unknown;
    };
    let is_faithful_copy = group == situation.config.group
        && deployment.machine().version == situation.owner().machine().version
        && template.spec().ok() == situation.desired.spec;
    // A refused spec gives a new Machine userdata only where a running one has the same inputs.
    let known = |desired: &Desired| {
        let is_published = |next: &Digests| next.fingerprint.same_inputs(&published.fingerprint);
        let next = desired.digests().filter(|next| desired.userdata().is_some() || is_published(next));
        next.cloned().map_or(NextNode::Unknown, NextNode::Known)
    };
    if is_faithful_copy {
        return known(&situation.desired);
    }
    // Boxed, so that the many tasks that never come here do not carry room for it.
    match Box::pin(desired::desired(run, &template, &situation.cluster, Owner::Deployment(&deployment))).await {
        Ok(Some(desired)) => known(&desired),
        Ok(None) => NextNode::Loading,
        Err(error) => {
            run.fail_at_end(error);
            NextNode::Loading
        }
    }
}
