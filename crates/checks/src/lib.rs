//! Judges a node group by what it would do on the node. [`judge`] is the entry point.

mod effects;
mod finding;
pub mod rules;
mod shell;
mod verdict;

pub use finding::{Certainty, Finding, Findings, Severity, summarise_errors};
pub use k8s_openapi::jiff::Timestamp;
pub use shell::PARSER_JOBS;
pub use verdict::{NodeGroup, Refusal, Rendered, findings_of, judge};
