//! The validating webhook. It only reads, so standbys serve it too.
//!
//! Whatever goes wrong here, the write is admitted, and the controller judges it afterwards as it would with no webhook.

mod certificate;
mod connections;
mod gather;
mod review;
mod verdicts;

use std::sync::Arc;
use std::time::Duration;

use nodeadm_lifecycle::admission::{self, Answer, Case};
use tokio::task::JoinSet;
use tokio::time::Instant;
use tracing::debug;

use crate::state::Context;
use crate::state::lanes::{Lanes, QUICK_BYTES};
use review::{Request, Review};
use verdicts::{Verdict, Verdicts};

/// Under the `timeoutSeconds` of the shipped configuration, so that the user hears why nothing was checked.
const DEADLINE: Duration = Duration::from_millis(2500);
const QUICK_LANES: usize = 4;
const SLOW_LANES: usize = 2;

struct Webhook {
    context: Arc<Context>,
    verdicts: Verdicts,
    /// Apart, so that a small spec never waits for a large one. No reconcile waits for either.
    quick_lanes: Lanes,
    slow_lanes: Lanes,
}

/// Serves from when there is a certificate.
pub fn start(context: &Arc<Context>, tasks: &mut JoinSet<()>) -> Verdicts {
    let verdicts = Verdicts::default();
    if let Some(address) = context.options.webhook.address() {
        let (certificates, certificate) = tokio::sync::watch::channel(None);
        tasks.spawn(certificate::follow(context.options.webhook.webhook_cert_dir.clone().into(), certificates));
        let webhook = Arc::new(Webhook {
            context: context.clone(),
            verdicts: verdicts.clone(),
            quick_lanes: Lanes::new(QUICK_LANES),
            slow_lanes: Lanes::new(SLOW_LANES),
        });
        tasks.spawn(connections::serve(address, certificate, webhook));
    }
    verdicts
}

impl Webhook {
    /// From one AdmissionReview to another. `None` if the body is not one.
    async fn answer(&self, body: &[u8]) -> Option<String> {
        let Review { request } = serde_json::from_slice(body).ok()?;
        let deadline = Instant::now() + DEADLINE;
        let decided = tokio::time::timeout_at(deadline, self.decide(&request, deadline)).await;
        let (verdict, answer) = decided.ok().flatten().unwrap_or_else(|| (Verdict::Unchecked, Answer::unchecked()));
        self.verdicts.count(verdict);
        debug!(namespace = request.namespace, name = request.name, verdict = verdict.name(), "reviewed");
        Some(review::response(&request.uid, &answer))
    }

    /// `None` if it cannot be told.
    async fn decide(&self, request: &Request<'_>, deadline: Instant) -> Option<(Verdict, Answer)> {
        let exempt = Some((Verdict::Exempt, Answer::default()));
        let context = &*self.context;
        let Some(write) = request.write().filter(|write| gather::is_selected(context, write)) else { return exempt };
        if write.is_exempt(gather::is_cluster_paused(context, &write)) {
            return exempt;
        }
        let specs = [Some(&write.new), write.old.as_ref()].map(|object| object.map(|object| object.spec_json()));
        let is_quick = specs.iter().flatten().all(|json| admission::is_within(json, write.is_template, QUICK_BYTES));
        let turn = if is_quick { &self.quick_lanes } else { &self.slow_lanes }.enter(&request.namespace).await;
        if !gather::is_served(context, write.group).await.ok()? {
            return exempt;
        }
        let machines = gather::machines(context, &write);
        let case = Case {
            group: write.group,
            is_template: write.is_template,
            spec_json: write.new.spec_json().to_owned(),
            old_spec_json: specs[1].map(str::to_owned),
            users: gather::users(context, &write, &machines).await,
            infrastructure: gather::infrastructure(context, &request.namespace, &machines),
        };
        // The thread outlives a request that is given up, so it keeps the lane, and stops at the deadline.
        let work = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            admission::decide(&case, &|| Instant::now() < deadline)
        });
        let answer = work.await.ok()??;
        Some((Verdict::of(&answer), answer))
    }
}
