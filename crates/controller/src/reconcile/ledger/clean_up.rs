//! Deletes the AWS secret of a ledger that is being deleted.

use k8s_openapi::jiff::Timestamp;
use nodeadm_api::keys;
use nodeadm_api::views::Cluster;
use tracing::info;

use super::Ledger;
use super::remote_plan::{self, Deletion};
use crate::aws::{AwsError, IdentityName};
use crate::client::Error;
use crate::state::Run;
use crate::steps::shared_crds;

/// Succeeds once the ledger may go.
pub(super) async fn clean_up(run: &Run<'_>, ledger: &Ledger, cluster: Option<&Cluster>) -> Result<(), Error> {
    shared_crds::confirm(run, ledger.source).await?;
    let why = match delete(run, ledger).await {
        Ok(None) => return Ok(()),
        Ok(Some(why)) => why,
        Err(AwsError::Identity(_)) if ledger.annotation(keys::AWS_SYNCED).is_none() => {
            info!(name = ledger.address.aws_name(), "was never in AWS");
            return Ok(());
        }
        Err(error) => {
            let since = ledger.metadata.deletion_timestamp.as_ref().map_or(Timestamp::UNIX_EPOCH, |time| time.0);
            let spent = Timestamp::now().duration_since(since).try_into().unwrap_or_default();
            if let Some(left) = run.context.options.secrets_manager_cleanup_timeout.checked_sub(spent) {
                run.requeue_after(left);
                return Err(Error::Remote(error.to_string()));
            }
            error.to_string()
        }
    };
    ledger.report_orphan(run, cluster, &why).await;
    Ok(())
}

/// Returns why the secret is left behind, if it is.
async fn delete(run: &Run<'_>, ledger: &Ledger) -> Result<Option<String>, AwsError> {
    let identity = IdentityName::parse(ledger.metadata.annotations.text(keys::AWS_IDENTITY));
    let remote = ledger.remote(run, &identity).await?;
    let found = remote.describe().await?;
    match remote_plan::deletion(ledger.record(run.context.aws.writer(run.api).await?), found.as_ref()) {
        Deletion::Delete => {
            remote.delete().await?;
            info!(name = remote.name, "deleted in AWS");
        }
        Deletion::LeaveBehind => {
            return Ok(Some("another management cluster may have made it, and still use it".to_owned()));
        }
        Deletion::Nothing => {}
    }
    let account = found.map(|found| found.account).or(remote.session.account);
    Ok(match (ledger.annotation(keys::AWS_ACCOUNT), account) {
        (Some(earlier), Some(account)) if earlier != account => Some(super::in_other_account(earlier, &account)),
        _ => None,
    })
}
