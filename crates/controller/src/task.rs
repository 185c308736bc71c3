//! Names for objects, and for the work to do on them.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use nodeadm_api::Group;

/// `namespace/name`, with an empty namespace for a cluster-scoped object.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Key(Arc<str>);

impl Key {
    pub fn new(namespace: &str, name: &str) -> Key {
        Key([namespace, name].join("/").into())
    }

    pub fn namespace(&self) -> &str {
        self.0.split_once('/').map_or("", |(namespace, _)| namespace)
    }

    pub fn name(&self) -> &str {
        self.0.split_once('/').map_or("", |(_, name)| name)
    }

    /// Another object in the same namespace.
    pub fn sibling(&self, name: &str) -> Key {
        Key::new(self.namespace(), name)
    }

    pub fn is_well_formed(&self) -> bool {
        is_object_name(self.name())
    }
}

impl fmt::Display for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

pub fn is_object_name(name: &str) -> bool {
    name.len() <= 253
        && name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.'))
}

/// What a task does. Each has a module in `reconcile`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Job {
    Config(Group),
    Template(Group),
    Deployment,
    Kubeconfig,
    ServiceRange,
    Ledger,
}

impl Job {
    pub fn name(self) -> &'static str {
        match self {
            Job::Config(_) => "config",
            Job::Template(_) => "template",
            Job::Deployment => "deployment",
            Job::Kubeconfig => "kubeconfig",
            Job::ServiceRange => "service-range",
            Job::Ledger => "secrets-manager",
        }
    }

    /// Calls something other than the management cluster, and so must not take a Machine's turn.
    pub fn is_remote(self) -> bool {
        matches!(self, Job::ServiceRange | Job::Ledger)
    }

    /// A template's status looks at every Machine, so a burst of them is gathered into one run.
    pub fn debounce(self) -> Option<Duration> {
        matches!(self, Job::Template(_)).then_some(Duration::from_millis(500))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Task {
    pub job: Job,
    pub key: Key,
}
