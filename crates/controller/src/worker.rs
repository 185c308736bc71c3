//! Runs tasks as they come due, and retries those that fail.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::task::JoinSet;
use tracing::{Instrument, debug, error_span, warn};

use crate::context::{Context, Run};
use crate::error::Error;
use crate::reconcile;
use crate::task::{Job, Task};

/// The client retries throttled requests for far longer than a slot should be held.
const DEADLINE: Duration = Duration::from_secs(45);
/// How long running tasks get to finish at shutdown.
const DRAIN: Duration = Duration::from_secs(2);

type Failures = Arc<Mutex<HashMap<Task, u32>>>;

/// Works until `stop`. Nothing is running when this returns.
pub async fn work(context: &Arc<Context>, stop: impl Future<Output = ()>) {
    let (scheduler, failures) = (&context.scheduler, Failures::default());
    let mut running = JoinSet::new();
    let mut stop = std::pin::pin!(stop);
    let period = context.options.sync_period;
    let mut resync = tokio::time::interval_at(tokio::time::Instant::now() + period, period);
    loop {
        tokio::select! {
            () = &mut stop => break,
            task = scheduler.local.next() => drop(running.spawn(attempt(context.clone(), task, failures.clone()))),
            task = scheduler.remote.next() => drop(running.spawn(attempt(context.clone(), task, failures.clone()))),
            Some(ended) = running.join_next() => {
                if let Err(failure) = ended {
                    std::panic::resume_unwind(failure.into_panic());
                }
            }
            _ = resync.tick() => {
                context.cache.drop_unused_contents(scheduler);
                scheduler.wake_all();
            }
        }
    }
    let _ = tokio::time::timeout(DRAIN, async { while running.join_next().await.is_some() {} }).await;
    running.shutdown().await;
}

async fn attempt(context: Arc<Context>, task: Task, failures: Failures) {
    let started = Instant::now();
    let run = Run::new(&context, &task);
    let span = error_span!("reconcile", job = task.job.name(), object = %task.key);
    let outcome = tokio::time::timeout(DEADLINE, reconcile::run(&run).instrument(span.clone())).await;
    let outcome = outcome.unwrap_or(Err(Error::Deadline));
    context.metrics.reconciled(task.job, outcome.is_ok(), started.elapsed());
    if task.job == Job::Ledger {
        context.metrics.ledger_behind(&task.key, outcome.is_err());
    }
    match outcome {
        Ok(()) => drop(failures.lock().remove(&task)),
        Err(error) => {
            let earlier = *failures.lock().entry(task.clone()).and_modify(|count| *count += 1).or_default();
            run.again_in(backoff(task.job, earlier));
            span.in_scope(|| {
                if error.is_conflict() { debug!("will retry: {error}") } else { warn!("will retry: {error}") }
            });
        }
    }
    run.finish();
    context.scheduler.queue(&task).done(task);
}

fn backoff(job: Job, earlier_failures: u32) -> Duration {
    let (first, longest) = match job {
        Job::Ledger => (Duration::from_secs(1), Duration::from_secs(300)),
        Job::ServiceRange => (Duration::from_secs(1), Duration::from_secs(60)),
        _ => (Duration::from_millis(100), Duration::from_secs(30)),
    };
    first.saturating_mul(2u32.saturating_pow(earlier_failures)).min(longest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn aws_is_retried_from_one_second_doubling_to_five_minutes() {
        let seconds = [0, 1, 2, 8, 9, 1000].map(|failures| backoff(Job::Ledger, failures).as_secs());
        assert_eq!(seconds, [1, 2, 4, 256, 300, 300]);
    }
}
