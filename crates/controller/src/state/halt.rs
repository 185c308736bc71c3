//! Why a step gave no result.

use super::Run;
use super::problem::Problem;
use crate::client::Error;
use nodeadm_api::conditions::{Reason, Severity};

pub enum Halt {
    /// Another task is about to supply what is missing, and will wake this one. It is too brief to be worth a status.
    Pending,
    /// The user must be told.
    Blocked(Problem),
    /// The task must be tried again.
    Failed(Error),
}

impl From<Problem> for Halt {
    fn from(problem: Problem) -> Halt {
        Halt::Blocked(problem)
    }
}

impl From<Error> for Halt {
    fn from(error: Error) -> Halt {
        Halt::Failed(error)
    }
}

impl Halt {
    /// A quota or a policy that rejects a Secret is both reported and tried again.
    pub fn of_write(run: &Run<'_>, secret: &str, error: Error) -> Halt {
        if !matches!(error.status_code(), Some(400 | 403 | 422)) {
            return Halt::Failed(error);
        }
        let message = format!("Secret {secret} could not be written: {error}");
        run.fail_at_end(error);
        Halt::Blocked(Problem::new(Severity::Warning, Reason::SecretRejected, message))
    }
}
