//! The health, metrics and admission endpoints.

mod gauges;
mod listen;
mod webhook;

use std::io;
use std::sync::Arc;

use axum::Router;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use tokio::task::JoinSet;
use tokio::time::Instant;

use crate::metrics;
use crate::runtime::Readiness;
use crate::state::Context;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub async fn start(context: &Arc<Context>, readiness: &Readiness, tasks: &mut JoinSet<()>) -> io::Result<()> {
    let readiness = readiness.clone();
    let ready = move || {
        std::future::ready(match readiness.waiting_for() {
            None => (StatusCode::OK, "ok".to_owned()),
            Some(what) => (StatusCode::SERVICE_UNAVAILABLE, format!("waiting for {what}")),
        })
    };
    let probed = context.clone();
    let alive = move || {
        std::future::ready(match probed.health.stalled(Instant::now()).as_slice() {
            [] => (StatusCode::OK, "ok".to_owned()),
            stalled => (StatusCode::SERVICE_UNAVAILABLE, format!("out of date: {}", stalled.join(", "))),
        })
    };
    let health = Router::new().route("/healthz", get(alive)).route("/readyz", get(ready));
    serve(&context.options.health_addr, health, tasks).await?;

    let outcomes = webhook::start(context, tasks);

    let scraped = context.clone();
    let scrape = move || {
        let text = outcomes.encode() + &metrics::encode(&scraped.metrics, &gauges::read(&scraped));
        std::future::ready(([(CONTENT_TYPE, OPEN_METRICS)], text))
    };
    serve(&context.options.diagnostics_address, Router::new().route("/metrics", get(scrape)), tasks).await
}

async fn serve(address: &str, routes: Router, tasks: &mut JoinSet<()>) -> io::Result<()> {
    if matches!(address, "" | "0") {
        return Ok(());
    }
    let listener = listen::on(address).await?;
    // Serving never ends: axum retries a failed accept.
    tasks.spawn(async move { _ = axum::serve(listener, routes).await });
    Ok(())
}
