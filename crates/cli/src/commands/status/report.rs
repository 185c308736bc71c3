//! What `status` says of one node group, or of one Cluster.

use std::collections::BTreeSet;

use nodeadm_api::status::MirrorState;
use nodeadm_api::views::NodeGroupKind;
use serde::Serialize;

/// `None` means that it cannot be told, unless a field says otherwise.
pub struct Report {
    pub namespace: String,
    pub cluster: String,
    pub kind: NodeGroupKind,
    pub name: String,
    /// Its template or config, as kubectl takes it.
    pub source: String,
    /// Whether what its next node would get is free of errors.
    pub valid: Option<bool>,
    /// Whether nothing is known that keeps its nodes from joining.
    pub can_join: Option<bool>,
    /// Whether the latest node from its present inputs has joined. `None` also if there has been none.
    pub joined: Option<bool>,
    /// Its Machines, or a pool's instances.
    pub nodes: Option<Vec<Node>>,
    pub change: Change,
    pub aws: Aws,
    pub userdata_bytes: Option<i64>,
    pub changed_inputs: BTreeSet<String>,
    pub notes: Vec<Note>,
    /// `None` if no node is stale.
    pub roll: Option<Roll>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Node {
    pub name: String,
    pub state: State,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changed_inputs: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum State {
    Current,
    Stale,
    /// One of a pool's instances, of which some are stale.
    PerhapsStale,
    /// It is refused its userdata, AWS refuses its payload, or it has failed to join.
    Stuck,
    /// One of a pool's instances, of which some have failed to join.
    PerhapsStuck,
    /// It has no userdata yet, or has yet to join, and nothing has failed.
    Waiting,
    /// One of a pool's instances, of which some have yet to join.
    PerhapsWaiting,
    /// It has userdata, which could not be compared with the next node's.
    NotCompared,
    Unknown,
}

/// A change that does not go out by itself, or not yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Change {
    None,
    Settling,
    Held,
    /// It waits for its turn among the Cluster's groups.
    Waiting,
    RolledBack,
    Blocked,
    Unknown,
}

/// What is kept in Secrets Manager.
#[derive(Clone, Copy, PartialEq)]
pub enum Aws {
    Nothing,
    Mirror(MirrorState),
    Payload(Payload),
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum Payload {
    Stored,
    /// No config has had one stored yet.
    Pending,
    Failed,
}

pub struct Note {
    pub topic: Topic,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Topic {
    Invalid,
    CannotJoin,
    CannotTell,
    Waiting,
    Stuck,
    Stale,
    Change,
    Aws,
}

/// A Cluster on whose changes Cluster API has stopped acting.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct FailedTopology {
    pub namespace: String,
    pub cluster: String,
    pub message: String,
}

/// How to replace the stale nodes.
#[derive(Serialize)]
pub struct Roll {
    /// `None` where no command would do it, or where it would do harm.
    pub command: Option<String>,
    pub remark: Option<String>,
}

impl Report {
    pub fn count(&self, states: &[State]) -> usize {
        self.nodes.iter().flatten().filter(|node| states.contains(&node.state)).count()
    }

    pub fn has(&self, states: &[State]) -> bool {
        self.count(states) > 0
    }

    /// Only the first on each topic is kept, since a group's Machines usually fail alike.
    pub fn note(&mut self, topic: Topic, message: &str) {
        if self.notes.iter().all(|note| note.topic != topic && note.message != message) {
            self.notes.push(Note { topic, message: message.to_owned() });
        }
    }

    /// Something is broken, or may be. Stale nodes and held changes are what the update policy asked for.
    pub fn needs_attention(&self) -> bool {
        self.valid != Some(true)
            || self.can_join != Some(true)
            || self.nodes.is_none()
            || self.has(&[State::Stuck, State::PerhapsStuck, State::Unknown])
            || matches!(self.change, Change::Blocked | Change::RolledBack)
            || matches!(self.aws, Aws::Mirror(MirrorState::Failed) | Aws::Payload(Payload::Failed))
    }
}
