//! Keeps one AWS secret equal to one *ledger*: a labelled Kubernetes Secret with a finalizer.
//!
//! The ledger holds all the state, since status and UIDs do not survive `clusterctl move` and the
//! control plane is deleted before its Secrets. Tenants can write it, so none of it is trusted.

mod apply;
mod clean_up;
mod gather;
mod plan;
mod remote_plan;
mod sync;

use nodeadm_api::views::{Cluster, Meta};
use nodeadm_api::{Group, keys};
use serde_json::{Value, json};

use crate::aws::{AwsError, IdentityName, RemoteSecret};
use crate::client::{Error, Kind};
use crate::state::Run;
use crate::steps::inputs::restore;
use crate::steps::ledger::address::Address;
use crate::steps::ledger::identity;
use crate::steps::status::events;
use remote_plan::WriterRecord;

/// A ledger whose AWS secret is this controller's to look after.
struct Ledger {
    metadata: Meta,
    /// Each write names it, and so fails if the ledger has changed since it was read.
    version: u64,
    address: Address,
    source: Group,
    is_payload: bool,
}

pub(super) async fn reconcile(run: &Run<'_>) -> Result<(), Error> {
    let Some(gathered) = gather::gather(run).await? else { return Ok(()) };
    let step = plan::next_step(gathered.state());
    apply::apply(run, gathered, step).await
}

impl Ledger {
    fn annotation(&self, key: &str) -> Option<&str> {
        self.metadata.annotations.get(key)
    }

    /// Whether it was restored or moved, and has not been synced since. Its owner references may then be stale.
    fn is_fresh_copy(&self) -> bool {
        match self.annotation(keys::LEDGER_UID) {
            Some(uid) => uid != self.metadata.uid,
            None => restore::is_restored(&self.metadata),
        }
    }

    /// Writes only if something differs. A value of `None` removes the annotation.
    async fn annotate(&mut self, run: &Run<'_>, wanted: &[(&str, Option<&str>)]) -> Result<(), Error> {
        if wanted.iter().all(|(key, value)| self.annotation(key) == *value) {
            return Ok(());
        }
        self.patch(run, json!({"annotations": wanted.iter().copied().collect::<Value>()})).await
    }

    async fn patch(&mut self, run: &Run<'_>, metadata: Value) -> Result<(), Error> {
        self.version = run.patch_secret(&self.metadata.name, self.version, json!({"metadata": metadata})).await?;
        let written = run.get(&run.cache.secrets, &self.metadata.name).filter(|secret| secret.version == self.version);
        self.metadata = written.and_then(|secret| secret.ours.as_deref().cloned()).ok_or(Error::Stale)?;
        Ok(())
    }

    /// Checks, every time, that the namespace may use the identity.
    async fn remote<'a>(&self, run: &Run<'a>, identity: &IdentityName) -> Result<RemoteSecret<'a>, AwsError> {
        let Address { region, tenant, .. } = &self.address;
        let chain = identity::resolve(run, identity, &tenant.namespace).await?;
        Ok(RemoteSecret {
            session: run.context.aws.session(region, chain).await,
            metrics: &run.context.metrics,
            fence: &run.api.fence,
            name: self.address.aws_name(),
            is_binary: self.is_payload,
        })
    }

    fn record<'a>(&'a self, writer: &'a str) -> WriterRecord<'a> {
        WriterRecord {
            tenant: &self.address.tenant,
            is_payload: self.is_payload,
            writer,
            last_writer: self.annotation(keys::AWS_WRITER),
            last_version: self.metadata.annotations.text(keys::AWS_SYNCED),
            is_restored: self.annotation(keys::RESTORED).is_some() || self.metadata.owner_references.is_empty(),
        }
    }

    /// Says that an AWS secret is left for a person to delete.
    async fn report_orphan(&self, run: &Run<'_>, cluster: Option<&Cluster>, why: &str) {
        let (name, region) = (self.address.aws_name(), &self.address.region);
        let message =
            format!("AWS secret {name} in {region} is left behind; delete it by hand once nothing uses it: {why}");
        let (kind, about) =
            cluster.map_or((Kind::SECRET, &self.metadata), |cluster| (Kind::CLUSTER, &cluster.metadata));
        run.context.metrics.orphaned();
        events::warn_even_if_namespace_ends(run.context, kind, about, "SecretOrphaned", &message).await;
    }
}

fn in_other_account(earlier: &str, now: &str) -> String {
    format!("it is in account {earlier:.20}, and the cluster now uses {now}")
}
