//! `nodeadm-controller`: publishes the userdata of NodeadmConfigs, and mirrors it to Secrets Manager.
//!
//! Each layer imports only from those after it: `reconcile`, `steps`, `state`, `aws`, `runtime`, `client`.
//! Start-up, the endpoints and the `worker` stand above them all.

mod aws;
mod client;
mod manager;
mod metrics;
mod options;
mod reconcile;
mod runtime;
mod server;
mod shared_group;
mod state;
mod steps;
mod worker;

use std::process::ExitCode;

use tracing::{Level, error};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use options::{LogFormat, Options};

fn main() -> ExitCode {
    nodeadm_node::isolation::enable(nodeadm_checks::PARSER_JOBS, runtime::panics::abandon_check);
    let options = Options::from_command_line();
    start_logging(&options);
    runtime::panics::log_without_message();
    // One thread: the work is waiting for servers, and more threads would only cost memory.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let outcome = runtime.map_err(manager::Fatal::Io).and_then(|runtime| {
        let outcome = runtime.block_on(manager::run(options));
        // Dropping it would wait for a name lookup that hangs.
        runtime.shutdown_background();
        outcome
    });
    match outcome {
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
    let lines = match options.logging_format {
        LogFormat::Text => lines.boxed(),
        LogFormat::Json => lines.json().flatten_event(true).with_span_list(false).boxed(),
    };
    tracing_subscriber::registry().with(ours).with(lines).init();
}
