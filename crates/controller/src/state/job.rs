//! The jobs, and how each is scheduled.

use std::time::Duration;

use nodeadm_api::Group;

use crate::runtime::{self, Backoff, Lane, Policy};

/// What a task does. Each has a module in `reconcile`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Job {
    Config(Group),
    Template(Group),
    Deployment,
    Kubeconfig,
    Salt,
    ServiceRange,
    NodeResults,
    Consoles,
    Ledger,
    Adoption,
}

const API_SERVER: Backoff = Backoff { first: Duration::from_millis(100), longest: Duration::from_secs(30) };
const WORKLOAD_CLUSTER: Backoff = Backoff { first: Duration::from_secs(1), longest: Duration::from_secs(60) };
const AWS: Backoff = Backoff { first: Duration::from_secs(1), longest: Duration::from_secs(300) };

impl runtime::Job for Job {
    fn policy(self) -> Policy {
        let (name, lane, backoff, debounce) = match self {
            Job::Config(_) => ("config", Lane::Local, API_SERVER, None),
            // A template's status looks at every Machine, and Machines come in bursts, so its runs are spaced out.
            Job::Template(_) => ("template", Lane::Local, API_SERVER, Some(Duration::from_millis(500))),
            // This job goes first, because a MachineDeployment's first report wakes each of its Machines that ran before
            // it.
            Job::Deployment => ("deployment", Lane::LocalFirst, API_SERVER, None),
            Job::Kubeconfig => ("kubeconfig", Lane::LocalFirst, API_SERVER, None),
            Job::Salt => ("salt", Lane::LocalFirst, API_SERVER, None),
            Job::ServiceRange => ("service-range", Lane::Remote, WORKLOAD_CLUSTER, None),
            Job::NodeResults => ("node-results", Lane::Remote, WORKLOAD_CLUSTER, None),
            Job::Consoles => ("consoles", Lane::Remote, AWS, None),
            Job::Ledger => ("secrets-manager", Lane::Remote, AWS, None),
            Job::Adoption => ("adoption", Lane::Local, API_SERVER, None),
        };
        Policy { name, lane, backoff, debounce }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::Job as _;

    #[test]
    fn aws_is_retried_from_one_second_doubling_to_five_minutes() {
        let pause = |failures| Job::Ledger.policy().backoff.pauses().nth(failures).unwrap().as_secs();
        assert_eq!([0, 1, 2, 8, 9, 1000].map(pause), [1, 2, 4, 256, 300, 300]);
    }
}
