//! How a MachineDeployment stands, for its template's status.

use nodeadm_api::conditions::{Reason, Severity};
use nodeadm_api::status::{MirrorStatus, NodeGroupStatus};
use nodeadm_api::views::MachineGroup;

use super::Situation;
use crate::client::Error;
use crate::state::verdicts::Joining;
use crate::state::{Bootstrap, Problem, Report, Run};
use crate::steps::inputs::desired;
use crate::steps::status::class;
use nodeadm_api::owner::Owner;

pub(super) fn paused(template: &Bootstrap) -> Report {
    let template = (template.metadata.uid.clone(), template.generation);
    Report {
        template,
        status: None,
        next_node: None,
        warnings: Vec::new(),
        joining: Joining::NotSeen,
        content: None,
        payload_ledger: None,
    }
}

/// A refusal that does not depend on the Cluster is reported before the fact that the Cluster is missing.
pub(super) async fn no_cluster(
    run: &Run<'_>,
    deployment: &MachineGroup,
    template: &Bootstrap,
) -> Result<Report, Error> {
    let verdict = desired::without_cluster(run, template, Some(Owner::Deployment(deployment))).await?;
    let problem = verdict.userdata.err().unwrap_or_else(|| Problem::no_cluster(&deployment.spec.cluster_name));
    Ok(Report { status: Some(status(deployment, Some(&problem))), joining: verdict.joining, ..paused(template) })
}

/// `refusal` is why the next node would get no userdata, and `blocked` why a rollout that is due cannot be started.
pub(super) fn ready(
    situation: &Situation,
    refusal: Option<&Problem>,
    mirror: Option<MirrorStatus>,
    blocked: Option<&Problem>,
) -> Report {
    let Situation { deployment, template, desired, .. } = situation;
    let mut status = status(deployment, refusal);
    status.userdata_bytes = desired.userdata().and_then(|userdata| userdata.text.len().try_into().ok());
    status.mirror = mirror;
    if !status.valid
        && let Some(advice) = class::advice(&template.metadata, &situation.cluster)
    {
        status.message += &format!("\n{advice}");
    }
    if let Some(blocked) = blocked {
        (status.reason, status.message) = (Some(blocked.reason), blocked.message.clone());
    }
    let next_node = desired.wanted().ok().map(|wanted| wanted.digests.clone());
    Report {
        status: Some(status),
        next_node,
        warnings: desired.verdict.warnings.to_vec(),
        joining: desired.verdict.joining.clone(),
        content: desired.digests().map(|it| it.fingerprint.clone()).zip(desired.content()),
        ..paused(template)
    }
}

fn status(deployment: &MachineGroup, problem: Option<&Problem>) -> NodeGroupStatus {
    NodeGroupStatus {
        name: deployment.metadata.name.clone(),
        cluster_name: deployment.spec.cluster_name.clone(),
        valid: problem
            .is_none_or(|problem| problem.severity != Severity::Error && problem.reason != Reason::PayloadNotStored),
        reason: problem.map(|problem| problem.reason),
        message: problem.map(|problem| problem.message.clone()).unwrap_or_default(),
        ..Default::default()
    }
}
