//! One module for each [`Job`], and the steps that they share.

mod cluster_secret;
mod config;
pub mod deployment;
pub mod kubeconfig;
mod ledger;
mod mirror;
mod payload;
mod problem;
pub mod renders;
pub mod rollout;
pub mod service_range;
mod template;
mod userdata;

use crate::context::Run;
use crate::error::Error;
use crate::task::Job;

pub async fn run(run: &Run<'_>) -> Result<(), Error> {
    match run.task.job {
        Job::Config(group) => config::reconcile(run, group).await,
        Job::Template(group) => template::reconcile(run, group).await,
        Job::Deployment => deployment::reconcile(run).await,
        Job::Kubeconfig => kubeconfig::reconcile(run).await,
        // Boxed, so that the many small tasks do not carry room for these large ones.
        Job::ServiceRange => Box::pin(service_range::reconcile(run)).await,
        Job::Ledger => Box::pin(ledger::reconcile(run)).await,
    }
}
