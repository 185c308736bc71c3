//! Whether a Machine has launched. Its provider ID comes only once its instance runs, so its AWSMachine is asked.

use std::time::Duration;

use nodeadm_api::views::Machine;
use serde_json::Value;

use crate::client::{Error, Kind};
use crate::state::Run;

const WHILE_LAUNCHING: Duration = Duration::from_secs(5);

/// Reads from the API server and not the cache, so call it only when a Secret is about to be rewritten.
pub async fn has_launched(run: &Run<'_>, machine: &Machine) -> Result<bool, Error> {
    let reference = &machine.spec.infrastructure_ref;
    let mut aws_machine = None;
    if reference.kind == Kind::AWS_MACHINE.name {
        aws_machine = match run.api.get::<Value>(Kind::AWS_MACHINE, &run.key(&reference.name)).await {
            Err(Error::NotServed(_)) => None,
            found => found?,
        };
    }
    let Some(aws_machine) = aws_machine else {
        let live: Machine = run.api.get(Kind::MACHINE, &run.key(&machine.metadata.name)).await?.ok_or(Error::Stale)?;
        return Ok(!live.spec.provider_id.is_empty());
    };
    if ["instanceID", "providerID"]
        .iter()
        .any(|field| aws_machine["spec"][field].as_str().is_some_and(|id| !id.is_empty()))
    {
        return Ok(true);
    }
    // CAPA sets this before it reads the Secret. If the launch then fails, the Secret can be rewritten after all.
    let mut conditions = aws_machine["status"]["conditions"].as_array().into_iter().flatten();
    let is_launching = conditions.any(|condition| condition["reason"] == "InstanceProvisionStarted");
    if is_launching {
        run.requeue_after(WHILE_LAUNCHING);
    }
    Ok(is_launching)
}
