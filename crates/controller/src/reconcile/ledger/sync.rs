//! Makes the AWS secret equal to the ledger, and notes on the ledger how that went.

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use nodeadm_api::keys;
use nodeadm_api::stored::VALUE;
use nodeadm_api::views::Cluster;
use nodeadm_node::encoding::digest_fields;
use tracing::info;

use super::Ledger;
use super::remote_plan::{self, SyncRefusal, SyncStep, WantedSecret};
use crate::aws::{AwsError, Found, IdentityName, Operation, RemoteSecret};
use crate::client::{Error, Kind, SecretData};
use crate::state::Run;
use crate::steps::ledger::address::Address;

/// A tenant can write the annotation, so a time that we cannot have written is ignored.
const LONGEST_SPENT: SignedDuration = SignedDuration::from_hours(48);

enum Failure {
    Aws(AwsError),
    Refused(SyncRefusal),
}

impl<E: Into<AwsError>> From<E> for Failure {
    fn from(error: E) -> Failure {
        Failure::Aws(error.into())
    }
}

/// What is known of the AWS secret once it is equal to the ledger.
struct Synced {
    account: String,
    was_created: bool,
    /// Whether this management cluster is its writer.
    is_ours: bool,
}

pub(super) async fn sync(run: &Run<'_>, ledger: &mut Ledger, cluster: &Cluster) -> Result<(), Error> {
    // Without a control plane there is no identity to ask as. The config or template reports that.
    let Ok((current, identity)) = Address::in_cluster(run, cluster, ledger.address.path.clone()) else { return Ok(()) };
    let may_create = current == ledger.address;
    if !may_create && ledger.annotation(keys::UNUSED_SINCE).is_some() {
        return Ok(());
    }
    let annotations = ledger.metadata.annotations.clone();
    let tags = run.control_plane(cluster).map(|control_plane| control_plane.spec.additional_tags.clone());
    let (version, kms_key) = (annotations.text(keys::AWS_VERSION), annotations.text(keys::AWS_KMS_KEY));
    let wanted = WantedSecret { version, kms_key, tags: &tags.unwrap_or_default(), may_create };
    let writer = run.context.aws.writer(run.api).await?;
    let (message, is_known_behind) = match make_equal(run, ledger, &identity, writer, &wanted).await {
        Ok(synced) => return note_success(run, ledger, cluster, &identity, writer, &synced).await,
        Err(Failure::Aws(AwsError::Kubernetes(error))) => return Err(error),
        Err(Failure::Aws(error)) => {
            let is_write = |operation| ![Operation::DescribeSecret, Operation::TagResource].contains(&operation);
            (error.to_string(), matches!(error, AwsError::Call { operation, .. } if is_write(operation)))
        }
        Err(Failure::Refused(refusal)) => {
            let message = format!("AWS secret {} {refusal}", ledger.address.aws_name());
            (message, matches!(refusal, SyncRefusal::Foreign | SyncRefusal::Moved))
        }
    };
    let synced = if is_known_behind { Some("") } else { annotations.get(keys::AWS_SYNCED) };
    ledger.annotate(run, &[(keys::AWS_ERROR, Some(&message)), (keys::AWS_SYNCED, synced)]).await?;
    Err(Error::Remote(message))
}

async fn make_equal(
    run: &Run<'_>,
    ledger: &mut Ledger,
    identity: &IdentityName,
    writer: &str,
    wanted: &WantedSecret<'_>,
) -> Result<Synced, Failure> {
    let remote = ledger.remote(run, identity).await?;
    let found = remote.describe().await?;
    match remote_plan::sync(ledger.record(writer), wanted, found.as_ref()) {
        SyncStep::Refuse(refusal) => Err(Failure::Refused(refusal)),
        SyncStep::Create { tags } => {
            let account = remote.create(wanted.version, value(run, ledger).await?, wanted.kms_key, &tags).await?;
            info!(name = remote.name, "created in AWS");
            Ok(Synced { account, was_created: true, is_ours: true })
        }
        SyncStep::Update { restore, tags, set_kms_key, put } => {
            let found = found.unwrap_or_default();
            if restore {
                remote.restore().await?;
            }
            if !tags.is_empty() {
                remote.tag(&tags).await?;
            }
            if put {
                put_version(run, ledger, &remote, &found, set_kms_key.then_some(wanted.kms_key)).await?;
            }
            let tagged = tags.get(keys::WRITER_TAG).or(found.tags.get(keys::WRITER_TAG));
            Ok(Synced {
                is_ours: tagged.is_some_and(|tagged| tagged == writer),
                account: found.account,
                was_created: false,
            })
        }
    }
}

async fn put_version(
    run: &Run<'_>,
    ledger: &mut Ledger,
    remote: &RemoteSecret<'_>,
    found: &Found,
    new_kms_key: Option<&str>,
) -> Result<(), Failure> {
    let value = value(run, ledger).await?;
    let version = ledger.metadata.annotations.text(keys::AWS_VERSION).to_owned();
    if !ledger.is_payload {
        spend_version(run, ledger, &version).await?;
    }
    if let Some(key) = new_kms_key {
        remote.set_kms_key(key).await?;
    }
    remote.put(&version, value, &found.versions).await?;
    info!(name = remote.name, "updated in AWS");
    Ok(())
}

/// Counts a new version against the mirror's allowance. This comes before the call to AWS,
/// since a flapping input changes the ledger meanwhile. A retry of one version is free.
async fn spend_version(run: &Run<'_>, ledger: &mut Ledger, version: &str) -> Result<(), Failure> {
    let (until, last) = ledger.annotation(keys::AWS_VERSIONS_UNTIL).and_then(|spent| spent.split_once(' ')).unzip();
    if last == Some(version) {
        return Ok(());
    }
    let now = Timestamp::now();
    let until = until.and_then(|until| until.parse().ok()).filter(|until| *until < now + LONGEST_SPENT);
    let until = remote_plan::spend_version(until, now).map_err(Failure::Refused)?;
    Ok(ledger.annotate(run, &[(keys::AWS_VERSIONS_UNTIL, Some(&format!("{until:.0} {version}")))]).await?)
}

async fn value(run: &Run<'_>, ledger: &mut Ledger) -> Result<Vec<u8>, Error> {
    let secret: SecretData = run.api.get(Kind::SECRET, &run.task.key).await?.ok_or(Error::Stale)?;
    let digest = ledger.metadata.annotations.text(keys::USERDATA_DIGEST);
    if let Some(value) = secret.value(VALUE).filter(|value| digest_fields([value]) == digest) {
        return Ok(value.to_vec());
    }
    // Edited by hand, or newer than the cache. Without its digest, the task that placed it does so again.
    ledger.annotate(run, &[(keys::USERDATA_DIGEST, None)]).await?;
    Err(Error::Stale)
}

async fn note_success(
    run: &Run<'_>,
    ledger: &mut Ledger,
    cluster: &Cluster,
    identity: &IdentityName,
    writer: &str,
    synced: &Synced,
) -> Result<(), Error> {
    let (before, identity) = (ledger.metadata.annotations.clone(), identity.to_string());
    let mut notes = vec![
        (keys::AWS_SYNCED, before.get(keys::AWS_VERSION)),
        (keys::AWS_IDENTITY, Some(&identity)),
        (keys::AWS_ERROR, None),
    ];
    if synced.is_ours {
        notes.extend([(keys::AWS_WRITER, Some(writer)), (keys::RESTORED, None)]);
    }
    // A ledger that lacks these is not written just to add them.
    let uid = ledger.metadata.uid.clone();
    let is_written = synced.was_created || notes.iter().any(|(key, value)| before.get(key) != *value);
    let extras = [(keys::AWS_ACCOUNT, Some(synced.account.as_str())), (keys::LEDGER_UID, Some(&uid))];
    notes.extend(extras.into_iter().filter(|(key, _)| is_written || before.has(key)));
    ledger.annotate(run, &notes).await?;
    let account = &synced.account;
    let why = match before.get(keys::AWS_ACCOUNT) {
        Some(earlier) if earlier != account => super::in_other_account(earlier, account),
        None if synced.was_created && !before.text(keys::AWS_SYNCED).is_empty() => {
            format!("it had to be created again in account {account}, so it may also be in an earlier account")
        }
        _ => return Ok(()),
    };
    ledger.report_orphan(run, Some(cluster), &why).await;
    Ok(())
}
