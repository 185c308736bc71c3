//! Values that one job derives for another, or for its own next run.

use std::time::{Duration, Instant};

use nodeadm_api::Group;
use nodeadm_api::status::NodeGroupStatus;
use nodeadm_lifecycle::digests::Digests;

use super::verdicts::Joining;
use crate::client::Key;
use nodeadm_lifecycle::rollout::Record;

/// The CA in base64, or why there is none.
#[derive(PartialEq)]
pub struct Authority(pub Result<String, String>);

/// Why the last attempt gave no range.
#[derive(PartialEq)]
pub struct Unanswered(pub String);

/// What the template's status is made from.
#[derive(PartialEq)]
pub struct Report {
    /// The UID and generation of the template that was looked at.
    pub template: (String, i64),
    /// `None` while paused. Machines are not counted yet.
    pub status: Option<NodeGroupStatus>,
    /// What the next node would get. The group's Machines are woken when this changes.
    pub next_node: Option<Digests>,
    pub warnings: Vec<String>,
    pub joining: Joining,
    /// The ledger of the next node's payload, which is kept in AWS even while no Machine names it.
    pub payload_ledger: Option<String>,
}

/// What the controller remembers of a MachineDeployment's rollouts, in case its record or its cluster's salt is lost.
#[derive(Clone, PartialEq)]
pub enum LastRolled {
    /// The group had a policy other than `Replace`, under which no record is kept.
    OtherPolicy,
    Record {
        record: Box<Record>,
        /// The qualified name of the template, and the digests, that the record was made from.
        template: String,
        digests: Digests,
    },
}

/// What a read of a bootstrap Secret's data showed.
#[derive(PartialEq)]
pub struct Inspected {
    pub version: u64,
    pub is_modified: bool,
}

/// A change that has yet to stand for long enough to replace nodes.
#[derive(Clone, PartialEq)]
pub struct Settling {
    /// A digest of the inputs.
    pub inputs: String,
    pub since: Instant,
}

impl Settling {
    /// Keeps the start time of `earlier` if that was for the same inputs, and otherwise starts now.
    pub fn of(inputs: String, earlier: Option<&Settling>) -> Settling {
        let since =
            earlier.filter(|earlier| earlier.inputs == inputs).map_or_else(Instant::now, |earlier| earlier.since);
        Settling { inputs, since }
    }

    pub fn time_left(&self, delay: Duration) -> Duration {
        delay.saturating_sub(self.since.elapsed())
    }
}

/// Whether this controller serves an API group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Served {
    /// It is ours, and its objects are loaded.
    Yes,
    /// It is turned off, its CRDs are another provider's, or we may not create them.
    No,
    /// Its CRDs could not be read or created yet, or its objects are still loading. Their absence proves nothing.
    Unknown,
}

impl Served {
    pub fn key() -> Key {
        Key::new("", Group::Shared.name())
    }
}
