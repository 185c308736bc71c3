//! The calls on one secret in Secrets Manager. Its value is never read: a version's ID says what it holds.

use std::collections::BTreeMap;

use aws_sdk_secretsmanager::error::{ProvideErrorMetadata, SdkError};
use aws_sdk_secretsmanager::primitives::Blob;
use aws_sdk_secretsmanager::types::Tag;
use nodeadm_node::encoding::digest_fields;

use super::Session;
use super::error::{AwsError, Operation};
use crate::client::Fence;
use crate::metrics::Metrics;

/// Every deletion can be undone for this long, since another management cluster may still use the secret.
const RECOVERY_DAYS: i64 = 7;
const DEFAULT_KMS_KEY: &str = "alias/aws/secretsmanager";
const NOT_FOUND: &str = "ResourceNotFoundException";

pub type Tags = BTreeMap<String, String>;

/// What AWS says of a secret.
#[derive(Clone, Default)]
pub struct Found {
    pub account: String,
    pub tags: Tags,
    /// Empty for the account's default key.
    pub kms_key: String,
    pub is_scheduled_for_deletion: bool,
    pub current_version: String,
    /// The IDs of the versions that have a stage, sorted.
    pub versions: Vec<String>,
}

pub struct RemoteSecret<'a> {
    pub session: Session,
    pub metrics: &'a Metrics,
    pub fence: &'a Fence,
    pub name: String,
    pub is_binary: bool,
}

/// Sends a call with the session's credentials and region. The SDK's calls share no trait.
macro_rules! send {
    ($session:expr, $call:expr) => {
        $call.customize().config_override($session.signer.for_secrets_manager()).send().await
    };
}

impl RemoteSecret<'_> {
    pub async fn describe(&self) -> Result<Option<Found>, AwsError> {
        let answer = match send!(self.session, self.session.client.describe_secret().secret_id(&self.name)) {
            Err(error) if error.code() == Some(NOT_FOUND) => Ok(None),
            answer => answer.map(Some),
        };
        let Some(found) = self.record(Operation::DescribeSecret, answer)? else { return Ok(None) };
        let stages: BTreeMap<String, Vec<String>> =
            found.version_ids_to_stages.iter().flatten().map(|(id, stages)| (id.clone(), stages.clone())).collect();
        let current = stages.iter().find(|(_, stages)| stages.iter().any(|stage| stage == "AWSCURRENT"));
        let text = |value: Option<&str>| value.unwrap_or_default().to_owned();
        Ok(Some(Found {
            account: text(found.arn().and_then(account_of)),
            tags: found.tags().iter().map(|tag| (text(tag.key()), text(tag.value()))).collect(),
            kms_key: text(found.kms_key_id().filter(|key| *key != DEFAULT_KMS_KEY)),
            is_scheduled_for_deletion: found.deleted_date.is_some(),
            current_version: text(current.map(|(id, _)| id.as_str())),
            versions: stages.into_keys().collect(),
        }))
    }

    /// Returns the account that it was created in.
    pub async fn create(&self, version: &str, value: Vec<u8>, kms_key: &str, tags: &Tags) -> Result<String, AwsError> {
        let (text, binary) = self.encode(value);
        let create = (self.session.client.create_secret().name(&self.name))
            .client_request_token(version_id(version, &[]))
            .set_kms_key_id((!kms_key.is_empty()).then(|| kms_key.to_owned()))
            .set_tags(Some(tag_list(tags)))
            .set_secret_string(text)
            .set_secret_binary(binary);
        self.fence.check()?;
        let created = self.record(Operation::CreateSecret, send!(self.session, create))?;
        Ok(created.arn().and_then(account_of).unwrap_or_default().to_owned())
    }

    pub async fn restore(&self) -> Result<(), AwsError> {
        self.fence.check()?;
        self.record(
            Operation::RestoreSecret,
            send!(self.session, self.session.client.restore_secret().secret_id(&self.name)),
        )
        .map(drop)
    }

    pub async fn tag(&self, tags: &Tags) -> Result<(), AwsError> {
        let tag = self.session.client.tag_resource().secret_id(&self.name).set_tags(Some(tag_list(tags)));
        self.fence.check()?;
        self.record(Operation::TagResource, send!(self.session, tag)).map(drop)
    }

    /// An empty key stands for the account's default.
    pub async fn set_kms_key(&self, key: &str) -> Result<(), AwsError> {
        let key = if key.is_empty() { DEFAULT_KMS_KEY } else { key };
        let update = self.session.client.update_secret().secret_id(&self.name).kms_key_id(key);
        self.fence.check()?;
        self.record(Operation::UpdateSecret, send!(self.session, update)).map(drop)
    }

    pub async fn put(&self, version: &str, value: Vec<u8>, earlier: &[String]) -> Result<(), AwsError> {
        let (text, binary) = self.encode(value);
        let put = (self.session.client.put_secret_value().secret_id(&self.name))
            .client_request_token(version_id(version, earlier))
            .set_secret_string(text)
            .set_secret_binary(binary);
        self.fence.check()?;
        self.record(Operation::PutSecretValue, send!(self.session, put)).map(drop)
    }

    pub async fn delete(&self) -> Result<(), AwsError> {
        let delete = self.session.client.delete_secret().secret_id(&self.name).recovery_window_in_days(RECOVERY_DAYS);
        self.fence.check()?;
        self.record(Operation::DeleteSecret, send!(self.session, delete)).map(drop)
    }

    fn encode(&self, value: Vec<u8>) -> (Option<String>, Option<Blob>) {
        if self.is_binary {
            (None, Some(Blob::new(value)))
        } else {
            (Some(String::from_utf8_lossy(&value).into_owned()), None)
        }
    }

    fn record<T, E>(&self, operation: Operation, answer: Result<T, SdkError<E>>) -> Result<T, AwsError>
    where
        E: ProvideErrorMetadata + std::error::Error + 'static,
    {
        self.metrics.called_aws(operation.name(), answer.is_ok());
        answer.map_err(|error| AwsError::of_call(operation, &error))
    }
}

pub(super) fn account_of(arn: &str) -> Option<&str> {
    arn.split(':').nth(4).filter(|account| !account.is_empty())
}

fn tag_list(tags: &Tags) -> Vec<Tag> {
    tags.iter().map(|(key, value)| Tag::builder().key(key).value(value).build()).collect()
}

/// AWS ignores a write whose ID it has seen, so a retry is harmless. The earlier IDs go in so that A, B, A ends at A.
fn version_id(version: &str, earlier: &[String]) -> String {
    format!("{version}{}", digest_fields(earlier))
}
