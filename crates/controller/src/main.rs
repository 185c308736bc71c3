//! `nodeadm-controller`: publishes the userdata of NodeadmConfigs, and mirrors it to Secrets Manager.
//!
//! Watches fill the `cache`. A change there wakes the tasks that read it (`scheduler`), which wait
//! their turn in a `queue` until the `worker` runs them through `reconcile`.

mod api;
mod aws;
mod cache;
mod context;
mod error;
mod events;
mod manager;
mod metrics;
mod options;
mod queue;
mod readiness;
mod reconcile;
mod scheduler;
mod secrets;
mod server;
mod shared_group;
mod task;
mod worker;

use std::process::ExitCode;

use clap::Parser;
use tracing::{Level, error};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use options::Options;

fn main() -> ExitCode {
    let options = Options::parse();
    start_logging(&options);
    // One thread: the work is waiting for servers, and more threads would only cost memory.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    match runtime.map_err(manager::Fatal::Io).and_then(|runtime| runtime.block_on(manager::run(options))) {
        Ok(()) => ExitCode::SUCCESS,
        Err(fatal) => {
            error!("{fatal}");
            ExitCode::FAILURE
        }
    }
}

fn start_logging(options: &Options) {
    // Libraries log request and response bodies, which can hold secrets, so only our own messages pass.
    let level = if options.v >= 4 { Level::DEBUG } else { Level::INFO };
    let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), level);
    let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
    tracing_subscriber::registry().with(ours).with(lines).init();
}
