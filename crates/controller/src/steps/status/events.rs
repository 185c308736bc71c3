//! Kubernetes Events, for what a person should act on or know of. Callers send one only when the matter is new.

use k8s_openapi::jiff::Timestamp;
use nodeadm_api::stored::with_suffix;
use nodeadm_api::views::Meta;
use serde_json::json;
use tracing::{info, warn};

use crate::client::{Error, FIELD_MANAGER, Key, Kind, Write};
use crate::state::Context;

const LONGEST_NOTE: usize = 1024;

/// Sends a warning, and logs it. An event that cannot be sent fails nothing.
pub async fn warn(context: &Context, kind: Kind, about: &Meta, reason: &str, note: &str) {
    warn!(reason, "{note}");
    if let Err(error) = send(context, "Warning", kind, about, reason, note).await {
        warn!(reason, "an event was lost: {error}");
    }
}

/// A namespace that is being deleted takes no new events. The warning is then about the Namespace, which puts it in `default`.
pub async fn warn_even_if_namespace_ends(context: &Context, kind: Kind, about: &Meta, reason: &str, note: &str) {
    warn!(reason, "{note}");
    let mut sent = send(context, "Warning", kind, about, reason, note).await;
    if sent.as_ref().is_err_and(|error| matches!(error.status_code(), Some(403 | 404))) {
        let namespace = Meta { name: about.namespace.clone(), ..Meta::default() };
        sent = send(context, "Warning", Kind::NAMESPACE, &namespace, reason, note).await;
    }
    if let Err(error) = sent {
        warn!(reason, "an event was lost: {error}");
    }
}

/// Says that we have started to replace a node group's nodes, and why.
pub async fn replacing_nodes(context: &Context, kind: Kind, group: &Meta, why: &str) {
    inform(context, kind, group, "ReplacingNodes", &format!("the nodes are being replaced, because {why}")).await;
}

pub async fn rollout_withdrawn(context: &Context, deployment: &Meta) {
    let note = "the rollout is withdrawn, because the inputs are again those of the running Machines";
    inform(context, Kind::DEPLOYMENT, deployment, "RolloutWithdrawn", note).await;
}

async fn inform(context: &Context, kind: Kind, group: &Meta, reason: &str, note: &str) {
    info!(reason, "{note}");
    if let Err(error) = send(context, "Normal", kind, group, reason, note).await {
        warn!(reason, "an event was lost: {error}");
    }
}

async fn send(context: &Context, level: &str, kind: Kind, about: &Meta, reason: &str, note: &str) -> Result<(), Error> {
    let mut regarding = context.api.reference(kind, about).await?;
    regarding["namespace"] = about.namespace.as_str().into();
    let event = json!({
        "eventTime": format!("{:.6}", Timestamp::now()),
        "type": level,
        "action": "Reconcile",
        "reason": reason,
        "note": note[..note.floor_char_boundary(LONGEST_NOTE)],
        "regarding": regarding,
        "reportingController": nodeadm_api::keys::PREFIX.to_owned() + "controller",
        "reportingInstance": FIELD_MANAGER,
    });
    // Events about a cluster-scoped object live in the default namespace.
    let namespace = if about.namespace.is_empty() { "default" } else { &about.namespace };
    let key = Key::new(namespace, &with_suffix(&about.name, &format!("{:016x}", fastrand::u64(..))));
    context.api.write(Kind::EVENT, &key, Write::Create(event)).await.map(drop)
}
