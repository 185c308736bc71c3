//! What tasks share and read: the [`Context`], the [`Cache`] with its entries, and one task's [`Run`].

mod cache;
mod config_state;
mod contents;
mod context;
mod derived;
mod entries;
mod halt;
mod job;
pub mod lanes;
mod problem;
pub mod verdicts;

pub use cache::{Cache, turn_index};
pub use config_state::ConfigState;
pub use contents::Data;
pub use context::{Context, Run};
pub use derived::{
    Authority, ConsoleAnswer, Contender, Inspected, LastRolled, NodeResults, Question, Report, Served, Settling,
    Sightings, Unanswered,
};
pub use entries::{Bootstrap, NamespaceLabels, SecretEntry, Versioned, has_our_finalizer, qualified};
pub use halt::Halt;
pub use job::Job;
pub use problem::Problem;

use crate::runtime;

pub type Scheduler = runtime::Scheduler<Job>;
pub type Store<T> = runtime::Store<T, Job>;
pub type Task = runtime::Task<Job>;
