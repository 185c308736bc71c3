//! Assumes the role of an AWSClusterRoleIdentity, and keeps its credentials until they are about to expire.

use std::time::{Duration, SystemTime};

use aws_credential_types::Credentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_credential_types::provider::{self, ProvideCredentials, future};
use nodeadm_api::views::IdentitySpec;
use tokio::sync::Mutex;

use super::error::RoleNotAssumed;
use super::signer::Signer;
use crate::client::FIELD_MANAGER;

/// STS allows no more when one role assumes another, and the pod's own credentials are nearly always a role's.
const LONGEST_SESSION_SECONDS: u64 = 3600;
/// Credentials with less time left than this are renewed.
const RENEWAL_MARGIN: Duration = Duration::from_secs(60);

/// Provides one role's credentials, with errors that name the role.
#[derive(Debug)]
pub(super) struct Role {
    sts: aws_sdk_sts::Client,
    source: Signer,
    identity: IdentitySpec,
    /// Locked during a renewal, so that concurrent callers share one.
    held: Mutex<Option<Credentials>>,
}

impl Role {
    pub(super) fn new(sts: aws_sdk_sts::Client, source: Signer, identity: IdentitySpec) -> Role {
        Role { sts, source, identity, held: Mutex::default() }
    }

    /// Whether forgetting it would cost no call to STS.
    pub(super) fn is_spent(&self) -> bool {
        self.held.try_lock().is_ok_and(|held| !held.as_ref().is_some_and(is_fresh))
    }

    async fn credentials(&self) -> provider::Result {
        let mut held = self.held.lock().await;
        if let Some(credentials) = held.clone().filter(is_fresh) {
            return Ok(credentials);
        }
        Ok(held.insert(self.assume().await?).clone())
    }

    /// Like CAPA, it does not send the identity's `policyARNs`.
    async fn assume(&self) -> provider::Result {
        let IdentitySpec { role_arn, session_name, external_id, inline_policy, duration_seconds, .. } = &self.identity;
        let if_set = |text: &String| (!text.is_empty()).then(|| text.clone());
        let seconds = (*duration_seconds).min(LONGEST_SESSION_SECONDS) as i32;
        let call = (self.sts.assume_role().role_arn(role_arn))
            .role_session_name(if session_name.is_empty() { FIELD_MANAGER } else { session_name })
            .set_external_id(if_set(external_id))
            .set_policy(if_set(inline_policy))
            .set_duration_seconds((seconds > 0).then_some(seconds));
        let answer = call.customize().config_override(self.source.for_sts()).send().await;
        let answer = answer.map_err(|error| CredentialsError::provider_error(RoleNotAssumed::new(role_arn, &error)))?;
        let given = answer.credentials.ok_or_else(|| CredentialsError::unhandled("STS gave no credentials"))?;
        let expiry = SystemTime::try_from(given.expiration).map_err(CredentialsError::unhandled)?;
        let token = Some(given.session_token);
        Ok(Credentials::new(
            given.access_key_id,
            given.secret_access_key,
            token,
            Some(expiry),
            "AWSClusterRoleIdentity",
        ))
    }
}

fn is_fresh(credentials: &Credentials) -> bool {
    credentials.expiry().is_some_and(|expiry| expiry > SystemTime::now() + RENEWAL_MARGIN)
}

impl ProvideCredentials for Role {
    fn provide_credentials<'a>(&'a self) -> future::ProvideCredentials<'a>
    where
        Self: 'a,
    {
        future::ProvideCredentials::new(self.credentials())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_renewed_shortly_before_they_expire() {
        let lasting = |seconds| {
            Credentials::new("id", "key", None, Some(SystemTime::now() + Duration::from_secs(seconds)), "test")
        };
        assert_eq!([0, 30, 900].map(|seconds| is_fresh(&lasting(seconds))), [false, false, true]);
    }
}
