//! Carries out a plan.

use std::sync::Arc;

use nodeadm_api::keys;
use nodeadm_api::status::{ConfigStatus, MirrorStatus};
use nodeadm_api::views::{Machine, NodeGroupKind};
use nodeadm_userdata::Rendered;
use nodeadm_userdata::encoding::to_base64;
use serde_json::{Value, json};
use tracing::info;

use super::gather::{Owner, Situation};
use super::plan::Plan;
use crate::api::{Kind, Write};
use crate::cache::qualified;
use crate::context::Run;
use crate::error::Error;
use crate::reconcile::problem::{Problem, Severity};
use crate::reconcile::{mirror, userdata};
use crate::secrets::{Role, VALUE};
use crate::shared_group;

/// How things stand afterwards.
pub struct Applied {
    /// The Secret, or why there is none.
    pub published: Result<Published, Problem>,
    /// Why the Secret is behind its inputs.
    pub held: Option<Problem>,
    pub mirror: Option<MirrorStatus>,
    pub warnings: Vec<String>,
}

pub struct Published {
    pub name: String,
    pub bytes: Option<i64>,
}

/// The error beside the result is one that must be retried but should not hold back the status.
pub async fn apply(run: &Run<'_>, situation: &Situation<'_>, plan: Plan) -> Result<(Applied, Option<Error>), Error> {
    let desired = &situation.desired;
    let warnings = userdata::warnings(situation.config.group, desired.spec.as_ref(), desired.outcome.as_deref().ok());
    let unpublished = |problem: Problem| Applied {
        published: Err(with_advice(problem, situation)),
        held: None,
        mirror: None,
        warnings: warnings.clone(),
    };
    let held = match (plan, &desired.outcome) {
        (Plan::Wait(problem), _) => return Ok((unpublished(problem), None)),
        (Plan::Create, Ok(rendered)) => match create(run, situation, rendered).await {
            // A quota or a policy: the user must learn of it.
            Err(error) if matches!(error.status_code(), Some(400 | 403 | 422)) => {
                let message = format!("Secret {} could not be created: {error}", situation.secret_name);
                return Ok((unpublished(Problem::new(Severity::Error, "SecretRejected", message)), Some(error)));
            }
            created => created.map(|()| None)?,
        },
        (Plan::Rewrite, Ok(rendered)) => rewrite(run, situation, rendered).await.map(|()| None)?,
        (Plan::Restamp, Ok(rendered)) => {
            patch(run, situation, stamped(run, situation, rendered).await?).await.map(|()| None)?
        }
        (Plan::Hold(problem), _) => mend_ownership(run, situation).await.map(|()| Some(problem))?,
        _ => mend_ownership(run, situation).await.map(|()| None)?,
    };

    let secret = run.get(&run.cache.secrets, &situation.secret_name).ok_or(Error::Stale)?;
    let annotations = &secret.ours.as_ref().ok_or(Error::Stale)?.annotations;
    let published =
        Published { name: situation.secret_name.clone(), bytes: annotations.text(keys::USERDATA_BYTES).parse().ok() };
    let nudged = nudge_pool(run, situation, annotations.get(keys::USERDATA_VERSION)).await;
    let (mirror, failure) = match keep_mirror(run, situation, annotations.text(keys::USERDATA_DIGEST)).await {
        Ok(mirror) => (mirror, nudged.err()),
        Err(error) => (Some(mirror::stalled(&error)), Some(error)),
    };
    Ok((Applied { published: Ok(published), held, mirror, warnings }, failure))
}

/// Cluster API never updates a clone, so mending the template alone would leave the Machine waiting.
fn with_advice(mut problem: Problem, situation: &Situation) -> Problem {
    let template = situation.config.metadata.annotations.get(keys::CLONED_FROM_NAME);
    if let (Some(template), Owner::Machine(machine), Problem::INVALID_SPEC) =
        (template, &situation.owner, problem.reason)
    {
        problem.message += &format!(
            "\nThis config is a copy that is never updated: fix NodeadmConfigTemplate {template}, then delete Machine {}",
            machine.metadata.name
        );
    }
    problem
}

async fn create(run: &Run<'_>, situation: &Situation<'_>, rendered: &Rendered) -> Result<(), Error> {
    let is_restored = !situation.config.status::<ConfigStatus>().data_secret_name.is_empty();
    if is_restored {
        shared_group::confirm(run, situation.config.group).await?;
    }
    let secret = filled(run, situation, rendered, is_restored).await?;
    run.create_secret(&situation.secret_name, secret).await?;
    run.context.metrics.published(rendered.userdata.len());
    info!(secret = situation.secret_name, bytes = rendered.userdata.len(), "published");
    Ok(())
}

async fn rewrite(run: &Run<'_>, situation: &Situation<'_>, rendered: &Rendered) -> Result<(), Error> {
    if let Owner::Machine(machine) = &situation.owner {
        // The cache may not show yet that it has launched.
        let live: Option<Machine> = run.api.get(Kind::MACHINE, &run.key(&machine.metadata.name)).await?;
        live.filter(|live| live.spec.provider_id.is_empty()).ok_or(Error::Stale)?;
    }
    patch(run, situation, filled(run, situation, rendered, true).await?).await?;
    run.context.metrics.published(rendered.userdata.len());
    info!(secret = situation.secret_name, bytes = rendered.userdata.len(), "rewritten");
    Ok(())
}

/// A restore from backup leaves a stale UID or no owner, and the Secret would be collected or left behind.
async fn mend_ownership(run: &Run<'_>, situation: &Situation<'_>) -> Result<(), Error> {
    let is_sound = situation.own_secret().is_some_and(|secret| {
        secret.controller().is_some_and(|owner| owner.uid == situation.config.metadata.uid)
            && secret.labels.text(keys::CLUSTER_NAME) == situation.cluster.metadata.name
    });
    if is_sound { Ok(()) } else { patch(run, situation, owned(run, situation).await?).await }
}

async fn patch(run: &Run<'_>, situation: &Situation<'_>, patch: Value) -> Result<(), Error> {
    shared_group::confirm(run, situation.config.group).await?;
    let version = situation.secret.as_ref().ok_or(Error::Stale)?.version;
    run.patch_secret(&situation.secret_name, version, patch).await
}

async fn owned(run: &Run<'_>, situation: &Situation<'_>) -> Result<Value, Error> {
    let config = situation.config;
    let mut controller = run.api.reference(Kind::config(config.group), &config.metadata).await?;
    controller["controller"] = true.into();
    Ok(json!({"metadata": {
        "labels": {keys::CLUSTER_NAME: situation.cluster.metadata.name, keys::ROLE: Role::Bootstrap.label()},
        "annotations": {keys::CONFIG: qualified(config.group, &config.metadata.name)},
        "ownerReferences": [controller],
    }}))
}

async fn stamped(run: &Run<'_>, situation: &Situation<'_>, rendered: &Rendered) -> Result<Value, Error> {
    let mut secret = owned(run, situation).await?;
    let annotations = &mut secret["metadata"]["annotations"];
    annotations[keys::SPEC_DIGEST] = rendered.fingerprint.spec.as_str().into();
    annotations[keys::REFERENCES_DIGEST] = rendered.fingerprint.references.as_str().into();
    annotations[keys::USERDATA_DIGEST] = rendered.fingerprint.userdata.as_str().into();
    annotations[keys::USERDATA_BYTES] = rendered.userdata.len().to_string().into();
    Ok(secret)
}

async fn filled(run: &Run<'_>, situation: &Situation<'_>, rendered: &Rendered, replaces: bool) -> Result<Value, Error> {
    let mut secret = stamped(run, situation, rendered).await?;
    secret["data"] = json!({VALUE: to_base64(rendered.userdata.as_bytes()), "format": to_base64(b"cloud-config")});
    if replaces && matches!(situation.owner, Owner::Pool(_)) {
        // Stored with the data, so that a crash before the nudge does not lose it.
        secret["metadata"]["annotations"][keys::USERDATA_VERSION] = format!("{:016x}", fastrand::u64(..)).into();
    }
    Ok(secret)
}

/// CAPA does not watch Secrets, and would take up to ten minutes to see new userdata.
async fn nudge_pool(run: &Run<'_>, situation: &Situation<'_>, version: Option<&str>) -> Result<(), Error> {
    if let (Owner::Pool(pool), Some(version)) = (&situation.owner, version)
        && situation.is_in_use()
        && pool.metadata.annotations.text(keys::USERDATA_VERSION) != version
    {
        let patch = json!({"metadata": {"annotations": {keys::USERDATA_VERSION: version}}});
        run.write(&run.cache.pools, Kind::POOL, &pool.metadata.name, Write::Merge(patch)).await?;
    }
    Ok(())
}

/// Mirrors what is published, which is what the group's next node gets even while a change is held.
async fn keep_mirror(run: &Run<'_>, situation: &Situation<'_>, digest: &str) -> Result<Option<MirrorStatus>, Error> {
    let (kind, _) = situation.owner.node_group();
    let Some(spec) = situation.desired.spec.as_ref().filter(|spec| mirror::is_on(run, spec)) else { return Ok(None) };
    if kind == NodeGroupKind::MachineDeployment || !situation.is_in_use() {
        return Ok(None);
    }
    let userdata: Option<Arc<[u8]>> = match &situation.desired.outcome {
        Ok(rendered) if rendered.fingerprint.userdata == digest => Some(rendered.userdata.as_bytes().into()),
        _ => run.secret_data(&situation.secret_name).await?.and_then(|data| data.get(VALUE).cloned()),
    };
    let subject = mirror::Subject { kind, owner: situation.owner.metadata(), cluster: &situation.cluster };
    mirror::keep(run, subject, situation.config.group, spec, userdata.as_deref()).await.map(Some)
}
