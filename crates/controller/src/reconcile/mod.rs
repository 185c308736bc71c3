//! One module for each [`Job`].

mod adoption;
mod config;
mod consoles;
mod deployment;
mod kubeconfig;
mod ledger;
mod node_results;
mod salt;
mod service_range;
mod template;

use crate::client::Error;
use crate::state::{Job, Run};

pub async fn run(run: &Run<'_>) -> Result<(), Error> {
    match run.task.job {
        Job::Config(group) => config::reconcile(run, group).await,
        Job::Template(group) => template::reconcile(run, group).await,
        Job::Deployment => deployment::reconcile(run).await,
        Job::Kubeconfig => kubeconfig::reconcile(run).await,
        // Boxed, so that the many small tasks do not carry room for these large ones.
        Job::ServiceRange => Box::pin(service_range::reconcile(run)).await,
        Job::Salt => Box::pin(salt::reconcile(run)).await,
        Job::NodeResults => Box::pin(node_results::reconcile(run)).await,
        Job::Consoles => Box::pin(consoles::reconcile(run)).await,
        Job::Ledger => Box::pin(ledger::reconcile(run)).await,
        Job::Adoption => Box::pin(adoption::reconcile(run)).await,
    }?;
    run.take_failure().map_or(Ok(()), Err)
}
