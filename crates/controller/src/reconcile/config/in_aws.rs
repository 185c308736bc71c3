//! Keeps the payload and the mirror of a published Secret.
//!
//! It goes by what is published, which is what the group's next node gets even while a change is held.

use std::sync::Arc;

use crate::state::verdicts::Userdata;
use nodeadm_api::conditions::{Reason, Severity};
use nodeadm_api::keys;
use nodeadm_api::owner::Owner;
use nodeadm_api::status::MirrorStatus;
use nodeadm_api::stored::{VALUE, payload_ledgers};
use nodeadm_api::views::{Meta, NodeGroupKind};
use nodeadm_lifecycle::change::Consumer;
use nodeadm_node::encoding::digest_fields;

use super::gather::Situation;
use crate::state::{Halt, Problem, Run};
use crate::steps::ledger::{self, mirror, payload};

pub struct InAws {
    /// `None` for a MachineDeployment's Machine, since its template reports.
    pub mirror: Option<MirrorStatus>,
    pub lost_payload: Option<Problem>,
}

pub async fn keep(run: &Run<'_>, situation: &Situation<'_>, secret: &Meta, is_modified: bool) -> InAws {
    let mut in_aws = InAws { mirror: None, lost_payload: None };
    if let (Some(aws_name), Some(ledger_name)) =
        (secret.annotations.get(keys::PAYLOAD_NAME), payload_ledgers(secret).next())
    {
        put_back_ledger(run, situation, aws_name).await;
        in_aws.mirror = Some(ledger::status(run, &situation.cluster, ledger_name, aws_name.to_owned()));
        if Consumer::of(situation.owner()) != Consumer::LaunchedMachine {
            in_aws.lost_payload = lost_payload(run, secret, ledger_name, aws_name);
        }
    }
    if situation.owner().node_group().0 == NodeGroupKind::MachineDeployment {
        in_aws.mirror = None;
    } else if let Some(spec) =
        situation.desired.spec.as_ref().filter(|spec| mirror::is_on(run, spec) && situation.is_in_use())
    {
        let userdata = if is_modified { None } else { published_userdata(run, situation, secret).await };
        let (owner, cluster, source) = (situation.owner(), &situation.cluster, situation.config.group);
        in_aws.mirror = Some(
            mirror::keep(run, mirror::Request { owner, cluster, source, spec, userdata: userdata.as_deref() }).await,
        );
    }
    in_aws
}

/// `None` unless the userdata names a payload.
pub fn payload_request<'a>(situation: &'a Situation<'_>, userdata: &'a Userdata) -> Option<payload::Request<'a>> {
    Some(payload::Request {
        payload: userdata.payload.as_ref()?,
        cluster: &situation.cluster,
        source: situation.config.group,
        spec: situation.desired.spec.as_ref()?,
        is_for_pool: matches!(situation.owner(), Owner::Pool(_)),
    })
}

/// Stores a lost payload again, which is possible only if the present inputs give the same payload.
async fn put_back_ledger(run: &Run<'_>, situation: &Situation<'_>, aws_name: &str) {
    let request = situation.desired.wanted().ok().and_then(|wanted| payload_request(situation, wanted.userdata));
    let Some(request) = request.filter(|request| request.names(run).is_ok_and(|names| names.aws == aws_name)) else {
        return;
    };
    if let Err(Halt::Failed(error)) = payload::provide(run, request).await {
        run.fail_at_end(error);
    }
}

fn lost_payload(run: &Run<'_>, secret: &Meta, ledger_name: &str, aws_name: &str) -> Option<Problem> {
    let message = match run.get(&run.cache.secrets, ledger_name) {
        None => format!(
            "nothing keeps the payload {aws_name} in AWS, as its Secret {ledger_name} is gone; restore that, or delete \
             Secret {} to have it published from the present inputs, which replaces the nodes of a managed node group",
            secret.name
        ),
        Some(ledger) => {
            let annotations = &ledger.ours.as_ref()?.annotations;
            let error = annotations.get(keys::AWS_ERROR).filter(|_| annotations.text(keys::AWS_SYNCED).is_empty())?;
            format!("the payload {aws_name} may not be in AWS, and a new node would wait for it: {error}")
        }
    };
    Some(Problem::new(Severity::Warning, Reason::PayloadLost, message))
}

async fn published_userdata(run: &Run<'_>, situation: &Situation<'_>, secret: &Meta) -> Option<Arc<[u8]>> {
    let digest = secret.annotations.get(keys::USERDATA_DIGEST);
    if let Ok(wanted) = situation.desired.wanted()
        && digest == Some(&wanted.userdata.digest)
    {
        return Some(wanted.userdata.text.as_bytes().into());
    }
    match run.secret_data(&secret.name).await {
        // The data can be newer than the cache. A Secret that CAPA's provider wrote has no digest.
        Ok(data) => {
            data?.get(VALUE).filter(|value| digest.is_none_or(|digest| digest_fields([value]) == digest)).cloned()
        }
        Err(error) => {
            run.fail_at_end(error);
            None
        }
    }
}
