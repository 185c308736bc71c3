//! Values that one job derives for another, or for its own next run.

use std::time::{Duration, Instant};

use nodeadm_api::Group;
use nodeadm_api::status::NodeGroupStatus;
use nodeadm_lifecycle::digests::Digests;

use super::problem::Problem;
use super::verdicts::Joining;
use crate::client::Key;
use k8s_openapi::jiff::Timestamp;
use nodeadm_lifecycle::join::NodeResult;
use nodeadm_lifecycle::rollout::Record;
use nodeadm_lifecycle::turns::GroupName;
use nodeadm_node::Fingerprint;
use std::collections::{BTreeMap, BTreeSet};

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
    /// The fingerprint of the present inputs, even if they are refused, and an opaque name for their node.
    pub content: Option<(Fingerprint, String)>,
    /// The ledger of the next node's payload, which is kept in AWS even while no Machine names it.
    pub payload_ledger: Option<String>,
}

/// A node group that has a change to roll out.
#[derive(PartialEq)]
pub struct Contender {
    pub cluster: String,
    pub group: GroupName,
    /// It has been given the turn, and the write that records this may still be on its way.
    pub has_started: bool,
}

/// What a config's task wants to know from outside the management cluster.
#[derive(PartialEq)]
pub struct Question {
    /// The config's qualified name, under which the answers are kept too.
    pub config: String,
    pub cluster: String,
    /// The Nodes whose results it awaits.
    pub nodes: Vec<String>,
    /// The provider ID of an instance that has failed to join. It is a tenant's input.
    pub failed_instance: Option<String>,
}

#[derive(Clone, Default, PartialEq)]
pub struct NodeResults {
    /// By the Node's name.
    pub found: BTreeMap<String, NodeResult>,
    /// Why the others cannot be read just now.
    pub trouble: Option<String>,
}

/// What came of asking EC2 for an instance's console.
#[derive(Clone, PartialEq)]
pub struct ConsoleAnswer {
    /// The provider ID that was asked about.
    pub instance: String,
    /// Why the instance did not join, or a sentence that says why the console does not tell.
    pub cause: Result<Problem, String>,
}

/// What the controller remembers of a config's instances, since nothing records when they launched.
#[derive(Clone, Default, PartialEq)]
pub struct Sightings {
    /// By provider ID: when an instance that may lack a Node was first seen.
    pub first_seen: BTreeMap<String, Timestamp>,
    /// The provider IDs and the Nodes that a pool had when each of its instances last had a Node.
    pub proven: BTreeSet<String>,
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
