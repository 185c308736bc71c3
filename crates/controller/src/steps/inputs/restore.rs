//! A restore from backup brings objects back in any order, with new UIDs, no owners and no status.

use nodeadm_api::conditions::{Reason, Severity};
use nodeadm_api::keys;
use nodeadm_api::views::Meta;
use serde::Deserialize;
use serde_json::Value;

use crate::client::{Error, Kind};
use crate::state::{Problem, Run};
use crate::steps::inputs::age;

/// Whether Velero made the object.
pub fn is_restored(object: &Meta) -> bool {
    object.labels.has(keys::VELERO_RESTORE)
}

/// Gives a Secret time to follow the object that it belongs to. One that we made meanwhile would take its place.
pub fn await_secret(run: &Run<'_>, restored: &Meta, secret: &str) -> Result<(), Problem> {
    let Some(left) = run.context.options.restore_timeout.checked_sub(age::of(restored)) else { return Ok(()) };
    run.requeue_after(left);
    let message = format!(
        "Secret {secret} is missing, and a restore from backup seems to be under way; \
         it is made anew if it has not come within the controller's --restore-timeout"
    );
    Err(Problem::new(Severity::Info, Reason::WaitingForRestore, message))
}

/// An owner reference for a Secret that exists already. The owner is read afresh, because with the
/// UID of an object that is gone, the garbage collector would delete the Secret.
pub async fn confirmed_reference(run: &Run<'_>, kind: Kind, owner: &Meta) -> Result<Value, Error> {
    #[derive(Deserialize)]
    struct Live {
        metadata: Meta,
    }
    let live: Option<Live> = run.api.get(kind, &run.key(&owner.name)).await?;
    live.filter(|live| live.metadata.uid == owner.uid && !live.metadata.is_deleting()).ok_or(Error::Stale)?;
    run.api.reference(kind, owner).await
}

pub fn is_owned_by(secret: &Meta, owner: &Meta) -> bool {
    secret.owner_references.iter().any(|reference| reference.uid == owner.uid)
}
