//! A panic in a background task ends the process. A panic in a reconcile ends only that reconcile.

use std::panic::AssertUnwindSafe;

use futures::FutureExt;
use nodeadm_node::isolation::WorkerFailure;
use tokio::task::JoinSet;
use tracing::error;

use crate::client::Error;

/// Replaces the default report, whose message can quote a secret.
pub fn log_without_message() {
    std::panic::set_hook(Box::new(|panic| {
        error!(at = panic.location().map(tracing::field::display), "panicked; please report this bug");
    }));
}

/// Fails the reconcile or the review that needed a parser worker, so that it is tried again and no verdict is kept.
pub fn abandon_check(failure: WorkerFailure) -> ! {
    error!("{failure}");
    std::panic::resume_unwind(Box::new(failure))
}

/// Turns a panic into an error.
pub async fn catch(work: impl Future<Output = Result<(), Error>>) -> Result<(), Error> {
    AssertUnwindSafe(work).catch_unwind().await.unwrap_or(Err(Error::Panicked))
}

/// Never returns, and panics when one of the tasks does.
pub async fn propagate(tasks: &mut JoinSet<()>) -> std::convert::Infallible {
    while let Some(ended) = tasks.join_next().await {
        if let Err(failure) = ended
            && failure.is_panic()
        {
            std::panic::resume_unwind(failure.into_panic());
        }
    }
    std::future::pending().await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_caught_panic_is_an_error_without_its_message() {
        let error = catch(async { panic!("hunter2") }).await.unwrap_err();
        assert!(matches!(error, Error::Panicked));
    }

    #[tokio::test]
    #[should_panic(expected = "in a watch")]
    async fn a_background_panic_reaches_the_owner() {
        let mut tasks = JoinSet::new();
        tasks.spawn(std::future::pending());
        tasks.spawn(async {});
        tasks.spawn(async { panic!("in a watch") });
        propagate(&mut tasks).await;
    }
}
