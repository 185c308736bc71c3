//! Why a call to AWS failed.
//!
//! The messages are stored and shown to tenants, and each new one costs writes and events.
//! So they hold no value, and nothing that differs between two attempts, such as a request's ID.

use std::error::Error as StdError;

use aws_sdk_secretsmanager::error::{ErrorMetadata, ProvideErrorMetadata, SdkError};

use crate::client::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    CreateSecret,
    DeleteSecret,
    DescribeInstances,
    DescribeSecret,
    GetConsoleOutput,
    PutSecretValue,
    RestoreSecret,
    TagResource,
    UpdateSecret,
}

impl Operation {
    pub fn name(self) -> &'static str {
        match self {
            Operation::CreateSecret => "CreateSecret",
            Operation::DeleteSecret => "DeleteSecret",
            Operation::DescribeInstances => "DescribeInstances",
            Operation::DescribeSecret => "DescribeSecret",
            Operation::GetConsoleOutput => "GetConsoleOutput",
            Operation::PutSecretValue => "PutSecretValue",
            Operation::RestoreSecret => "RestoreSecret",
            Operation::TagResource => "TagResource",
            Operation::UpdateSecret => "UpdateSecret",
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum AwsError {
    /// The CAPA identity is missing, or may not be used.
    #[error("{0}")]
    Identity(String),
    #[error(transparent)]
    Role(RoleNotAssumed),
    #[error("{} failed: {cause}", operation.name())]
    Call { operation: Operation, cause: String },
    #[error(transparent)]
    Kubernetes(#[from] Error),
}

#[derive(Clone, Debug, thiserror::Error)]
#[error(
    "AssumeRole of {role:.300} failed: {cause}; its trust policy must admit the controller's role, or that of its sourceIdentityRef"
)]
pub struct RoleNotAssumed {
    role: String,
    cause: String,
}

impl RoleNotAssumed {
    /// In a chain of roles, names the first that failed.
    pub(super) fn new(role: &str, error: &(dyn StdError + 'static)) -> RoleNotAssumed {
        let earlier = among_causes::<RoleNotAssumed>(error).cloned();
        earlier.unwrap_or_else(|| RoleNotAssumed { role: role.to_owned(), cause: root_cause(error) })
    }
}

impl AwsError {
    pub(super) fn of_credentials(operation: Operation, error: &(dyn StdError + 'static)) -> AwsError {
        match among_causes::<RoleNotAssumed>(error) {
            Some(role) => AwsError::Role(role.clone()),
            None => AwsError::Call { operation, cause: format!("no credentials: {}", root_cause(error)) },
        }
    }

    pub(super) fn of_call<E>(operation: Operation, error: &SdkError<E>) -> AwsError
    where
        E: ProvideErrorMetadata + StdError + 'static,
    {
        if let Some(role) = among_causes::<RoleNotAssumed>(error) {
            return AwsError::Role(role.clone());
        }
        let cause = match error {
            SdkError::ServiceError(answer) => match (error.code(), error.message()) {
                // These name the role and the action or key that it lacks. Other messages can quote the request.
                (Some(code @ ("AccessDeniedException" | "EncryptionFailure")), Some(message)) => {
                    format!("{code}: {message:.600}")
                }
                (Some(code), _) => format!("{code:.100}"),
                (None, _) => format!("HTTP {}", answer.raw().status()),
            },
            SdkError::TimeoutError(_) => "no answer in time".to_owned(),
            SdkError::DispatchFailure(failure) if failure.is_other() => {
                format!("no credentials, or no connection: {}", root_cause(error))
            }
            _ => "Secrets Manager cannot be reached".to_owned(),
        };
        AwsError::Call { operation, cause }
    }
}

fn causes<'a>(error: &'a (dyn StdError + 'static)) -> impl Iterator<Item = &'a (dyn StdError + 'static)> {
    std::iter::successors(Some(error), |&error| error.source())
}

fn among_causes<'a, T: StdError + 'static>(error: &'a (dyn StdError + 'static)) -> Option<&'a T> {
    causes(error).find_map(|cause| cause.downcast_ref())
}

/// Keeps only the error code of an answer from STS.
fn root_cause(error: &(dyn StdError + 'static)) -> String {
    match among_causes::<ErrorMetadata>(error) {
        Some(answer) => format!("{:.100}", answer.code().unwrap_or("an error with no code")),
        None => format!("{:.600}", causes(error).last().map(ToString::to_string).unwrap_or_default()),
    }
}
