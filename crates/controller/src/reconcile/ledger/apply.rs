//! Carries out a ledger's next step.

use std::time::Duration;

use k8s_openapi::api::core::v1::Secret;
use nodeadm_api::keys;
use nodeadm_api::views::Meta;
use serde_json::json;

use super::gather::{Gathered, ManagedLedger};
use super::plan::LedgerStep;
use super::{Ledger, clean_up, sync};
use crate::client::{Error, Kind, Write};
use crate::state::{Run, has_our_finalizer};
use crate::steps::inputs::restore;
use crate::steps::shared_crds;

pub(super) async fn apply(run: &Run<'_>, gathered: Gathered, step: LedgerStep) -> Result<(), Error> {
    let ManagedLedger { mut ledger, cluster, owner, state } = match gathered {
        Gathered::Managed(managed) => *managed,
        Gathered::Abandoned { metadata, version } if step == LedgerStep::Release => {
            return release(run, &metadata, version).await;
        }
        Gathered::Abandoned { .. } => return Ok(()),
    };
    match step {
        LedgerStep::Release => release(run, &ledger.metadata, ledger.version).await,
        LedgerStep::Keep { unused_since } => {
            if unused_since != ledger.annotation(keys::UNUSED_SINCE).and_then(|since| since.parse().ok()) {
                let since = unused_since.map(|since| since.to_string());
                ledger.annotate(run, &[(keys::UNUSED_SINCE, since.as_deref())]).await?;
            }
            match cluster {
                Some(cluster) => sync::sync(run, &mut ledger, &cluster).await,
                None => Ok(()),
            }
        }
        LedgerStep::Adopt => {
            let (kind, owner) = owner.ok_or(Error::Stale)?;
            let reference = restore::confirmed_reference(run, kind, &owner).await?;
            let mut metadata = json!({"ownerReferences": [reference], "annotations": {keys::UNUSED_SINCE: null, keys::LEDGER_UID: ledger.metadata.uid}});
            if !state.names_an_owner || state.is_fresh_copy {
                metadata["annotations"][keys::RESTORED] = ledger.metadata.uid.as_str().into();
            }
            ledger.patch(run, metadata).await?;
            run.requeue_after(Duration::ZERO);
            Ok(())
        }
        LedgerStep::AwaitOwner => {
            let annotations = json!({keys::RESTORED: ledger.metadata.uid, keys::UNUSED_SINCE: state.now.to_string()});
            ledger.patch(run, json!({"ownerReferences": null, "annotations": annotations})).await
        }
        LedgerStep::Delete => {
            shared_crds::confirm(run, ledger.source).await?;
            run.api.delete(Kind::SECRET, &run.task.key, ledger.version).await
        }
        LedgerStep::CleanUp => {
            if has_our_finalizer(&ledger.metadata) {
                clean_up::clean_up(run, &ledger, cluster.as_deref()).await?;
            }
            release(run, &ledger.metadata, ledger.version).await
        }
        LedgerStep::Recreate { keeps_owner } => recreate(run, &ledger, keeps_owner).await,
    }
}

/// Removes our finalizer.
async fn release(run: &Run<'_>, secret: &Meta, version: u64) -> Result<(), Error> {
    if !has_our_finalizer(secret) {
        return Ok(());
    }
    let others: Vec<&String> = secret.finalizers.iter().filter(|finalizer| *finalizer != keys::FINALIZER).collect();
    // The answer is not cached, because it shows an object that is gone by now.
    let patch = json!({"metadata": {"finalizers": others, "resourceVersion": version.to_string()}});
    run.api.write(Kind::SECRET, &run.task.key, Write::Merge(patch)).await.map(drop)
}

async fn recreate(run: &Run<'_>, ledger: &Ledger, keeps_owner: bool) -> Result<(), Error> {
    // The name stays taken until the other finalizers are gone.
    if ledger.metadata.finalizers.len() > 1 {
        return Ok(());
    }
    let Secret { metadata, data, .. } = run.api.get(Kind::SECRET, &run.task.key).await?.ok_or(Error::Stale)?;
    release(run, &ledger.metadata, ledger.version).await?;
    let metadata = json!({
        "labels": metadata.labels,
        "annotations": metadata.annotations,
        "ownerReferences": metadata.owner_references.filter(|_| keeps_owner),
        "finalizers": [keys::FINALIZER],
    });
    run.create_secret(run.task.key.name(), json!({"metadata": metadata, "data": data})).await?;
    // A task's own write does not wake it, and the new ledger may need an owner.
    run.requeue_after(Duration::ZERO);
    Ok(())
}
