//! What keeps something from being done, in the words of a condition.

use nodeadm_api::conditions::{Claim, Reason, Severity, Status};
use nodeadm_checks::{Refusal, rules};
use nodeadm_node::facts::Missing;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub severity: Severity,
    pub reason: Reason,
    pub message: String,
}

impl Problem {
    pub fn new(severity: Severity, reason: Reason, message: impl Into<String>) -> Problem {
        let mut message = message.into();
        // A Machine's copy of the condition takes 10,240 characters, and advice may be appended.
        message.truncate(message.floor_char_boundary(8192));
        Problem { severity, reason, message }
    }

    pub fn claim(&self, status: Status) -> Claim {
        Claim { severity: Some(self.severity), ..Claim::new(status, self.reason, &self.message) }
    }

    pub fn no_cluster(name: &str) -> Problem {
        Problem::new(
            Severity::Warning,
            Reason::WaitingForCluster,
            format!("Cluster {name} does not exist in this namespace"),
        )
    }

    /// `wanted_for` completes "a Secret of that name is needed for".
    pub fn foreign_secret(name: &str, wanted_for: &str) -> Problem {
        let message = format!(
            "Secret {name} exists and belongs to someone else, but its name is needed for {wanted_for}; \
             delete or rename one of them"
        );
        Problem::new(Severity::Error, Reason::SecretNotOwned, message)
    }
}

impl From<&Missing> for Problem {
    fn from(missing: &Missing) -> Problem {
        let (severity, reason) = match missing {
            Missing::ForeignControlPlane { .. } => (Severity::Error, Reason::UnsupportedControlPlane),
            Missing::Infrastructure(_) => (Severity::Info, Reason::WaitingForClusterInfrastructure),
            Missing::ControlPlane(_) | Missing::Initialization(_) | Missing::Name(_) | Missing::Endpoint(_) => {
                (Severity::Info, Reason::WaitingForControlPlaneInitialization)
            }
            Missing::CertificateAuthority(_) => (Severity::Warning, Reason::WaitingForKubeconfig),
            Missing::ServiceRange => (Severity::Warning, Reason::WaitingForServiceRange),
        };
        Problem::new(severity, reason, missing.to_string())
    }
}

impl From<&Refusal> for Problem {
    fn from(refusal: &Refusal) -> Problem {
        let only_references =
            refusal.findings.iter().all(|finding| !finding.is_error() || *finding.rule == rules::REFERENCE_MISSING);
        let reason = if only_references { Reason::ReferenceNotFound } else { Reason::InvalidSpec };
        Problem::new(Severity::Error, reason, refusal.to_string())
    }
}
