//! The validating webhook. It only reads, so standbys serve it too.
//!
//! Whatever goes wrong here, the write is admitted, and the controller judges it afterwards as it would with no webhook.

mod certificate;
mod connections;
mod gather;
mod outcomes;
mod review;
mod turns;

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use nodeadm_lifecycle::admission::{self, Answer, SpecReview};
use tokio::task::JoinSet;
use tokio::time::Instant;
use tracing::debug;

use crate::state::Context;
use outcomes::{OutcomeCounts, ReviewOutcome};
use review::{Request, Review};
use turns::Turns;

/// This is under the `timeoutSeconds` of the shipped configuration, so that the user hears why nothing was checked.
const DEADLINE: Duration = Duration::from_millis(4000);

struct Webhook {
    context: Arc<Context>,
    outcomes: OutcomeCounts,
    turns: Arc<Turns>,
}

/// Starts serving as soon as there is a certificate.
pub fn start(context: &Arc<Context>, tasks: &mut JoinSet<()>) -> OutcomeCounts {
    let outcomes = OutcomeCounts::default();
    if let Some(address) = context.options.webhook.address() {
        let (certificates, certificate) = tokio::sync::watch::channel(None);
        tasks.spawn(certificate::follow(context.options.webhook.webhook_cert_dir.clone().into(), certificates));
        let webhook =
            Arc::new(Webhook { context: context.clone(), outcomes: outcomes.clone(), turns: Arc::new(Turns::new()) });
        tasks.spawn(connections::serve(address, certificate, webhook));
    }
    outcomes
}

impl Webhook {
    /// Answers an AdmissionReview. Returns `None` if the body is not one.
    async fn answer(&self, body: &[u8]) -> Option<String> {
        let Review { request } = serde_json::from_slice(body).ok()?;
        let deadline = Instant::now() + DEADLINE;
        let decided = tokio::time::timeout_at(deadline, self.decide(&request, deadline)).await;
        let (outcome, answer) =
            decided.ok().flatten().unwrap_or_else(|| (ReviewOutcome::Unchecked, Answer::unchecked()));
        self.outcomes.count(outcome);
        debug!(namespace = request.namespace, name = request.name, verdict = outcome.name(), "reviewed");
        Some(review::response(&request.uid, &answer))
    }

    /// Returns `None` if the write could not be checked.
    async fn decide(&self, request: &Request<'_>, deadline: Instant) -> Option<(ReviewOutcome, Answer)> {
        let exempt = Some((ReviewOutcome::Exempt, Answer::default()));
        let context = &*self.context;
        let Some(write) = request.write().filter(|write| gather::is_selected(context, write)) else { return exempt };
        if write.is_exempt(gather::is_cluster_paused(context, &write)) {
            return exempt;
        }
        let turn = self.turns.wait(&request.namespace).await;
        if !gather::is_served(context, write.group).await.ok()? {
            return exempt;
        }
        let node_groups = gather::node_groups(context, &write);
        let may_be_of_class = write.is_template && node_groups.is_empty();
        let review = SpecReview {
            api_group: write.group,
            is_template: write.is_template,
            spec_json: write.new.spec_json().to_owned(),
            old_spec_json: write.old.as_ref().map(|old| old.spec_json().to_owned()),
            class_patches: if may_be_of_class { Some(gather::class_patches(context, &write).await) } else { None },
            node_groups,
            now: Timestamp::now(),
        };
        let (turns, namespace) = (self.turns.clone(), request.namespace.clone());
        // The thread outlives a request that is given up, so it keeps the turn, and stops at the deadline.
        let work = tokio::task::spawn_blocking(move || {
            let (_turn, started) = (turn, Instant::now());
            let answer = admission::decide(&review, &|| Instant::now() < deadline);
            // A review that got its turn late is cut short, which does not show that it would have been quick.
            turns.record(namespace, if answer.is_some() { started.elapsed() } else { DEADLINE });
            answer
        });
        let answer = work.await.ok()??;
        Some((ReviewOutcome::of(&answer), answer))
    }
}
