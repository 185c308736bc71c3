//! Caches, queues and leader election, for any controller.
//!
//! A [`watch`] fills a [`Store`]. A [`Task`] reads stores through a [`Reader`], which subscribes it to what it read.
//! When that changes, the [`Scheduler`] puts the task on a queue again.

mod health;
pub mod leader;
mod lru;
#[cfg(test)]
mod model;
mod object;
pub mod panics;
mod queue;
mod reader;
mod readiness;
mod scheduler;
mod store;
mod task;
pub mod watch;

pub use health::{Freshness, Health};
pub use lru::WeightedLru;
pub use object::{Object, Revision, Watched};
pub use reader::Reader;
pub use readiness::Readiness;
pub use scheduler::Scheduler;
pub use store::{Store, Stored};
pub use task::{Backoff, Job, Lane, Policy, Task};
