//! An Auto Scaling pool goes back to its last good userdata when a refresh fails, since Auto Scaling does not wait for Nodes.
//!
//! The Secret of a refresh carries that userdata along, so that it is moved and restored with it.

use std::sync::Arc;

use nodeadm_api::conditions::{Reason, Severity};
use nodeadm_api::keys;
use nodeadm_api::stored::{PREVIOUS, VALUE};
use nodeadm_api::views::Meta;
use nodeadm_lifecycle::digests::Digests;
use nodeadm_lifecycle::join::{JoinFailure, JoinRecord};
use nodeadm_node::encoding::digest_fields;
use nodeadm_node::{Fingerprint, NodeDigest};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::client::Error;
use crate::state::{Problem, Run};

/// The annotations that describe one userdata.
const DESCRIPTION: [&str; 10] = [
    keys::SPEC_DIGEST,
    keys::REFERENCES_DIGEST,
    keys::NODE_DIGEST,
    keys::INPUT_DIGESTS,
    keys::USERDATA_DIGEST,
    keys::USERDATA_BYTES,
    keys::PAYLOADS,
    keys::PAYLOAD_NAME,
    keys::REPORTS,
    keys::JOINED,
];

pub struct LastGood {
    /// Only its annotations are set.
    pub description: Meta,
    pub userdata: Arc<[u8]>,
}

impl LastGood {
    /// The Secret's own userdata or, until a node has joined with that, the one that it carries.
    pub async fn of_secret(run: &Run<'_>, secret: &Meta) -> Result<Option<LastGood>, Error> {
        let record = JoinRecord::of_secret(secret);
        let (description, key) = match carried(secret) {
            Some(carried) if !record.joined => (carried, PREVIOUS),
            None if !record.joined && record.failure.is_some() => return Ok(None),
            _ => (secret.clone(), VALUE),
        };
        let userdata = run.secret_data(&secret.name).await?.and_then(|data| data.get(key).cloned());
        let is_intact =
            |userdata: &Arc<[u8]>| digest_fields([userdata]) == description.annotations.text(keys::USERDATA_DIGEST);
        Ok(userdata.filter(is_intact).map(|userdata| LastGood { description, userdata }))
    }

    pub fn annotations(&self) -> Value {
        DESCRIPTION.into_iter().filter_map(|key| Some((key, self.description.annotations.get(key)?))).collect()
    }
}

fn carried(secret: &Meta) -> Option<Meta> {
    let annotations: Value = serde_json::from_str(secret.annotations.get(keys::PREVIOUS)?).ok()?;
    serde_json::from_value(json!({"annotations": annotations})).ok()
}

/// Why the pool should go back: an instance of our refresh has failed, and none has joined.
pub fn cause(secret: &Meta) -> Option<JoinFailure> {
    let record = JoinRecord::of_secret(secret);
    record.failure.filter(|_| !record.joined && secret.annotations.has(keys::PREVIOUS))
}

/// The inputs that a pool has gone back from.
#[derive(Serialize, Deserialize)]
pub struct RolledBack {
    spec: String,
    references: String,
    node: String,
    pub failure: JoinFailure,
}

impl RolledBack {
    pub fn new(failed: &Fingerprint, failure: JoinFailure) -> RolledBack {
        let node = failed.node.as_ref().map(ToString::to_string).unwrap_or_default();
        RolledBack { spec: failed.spec.clone(), references: failed.references.clone(), node, failure }
    }

    pub fn of_secret(secret: &Meta) -> Option<RolledBack> {
        serde_json::from_str(secret.annotations.get(keys::ROLLED_BACK)?).ok()
    }

    /// Whether these inputs give the node that failed.
    pub fn is_of(&self, inputs: &Digests) -> bool {
        let (spec, references) = (self.spec.clone(), self.references.clone());
        !inputs.fingerprint.changes_node(&Fingerprint { spec, references, node: NodeDigest::parse(&self.node) })
    }
}

pub fn problem() -> Problem {
    let message = "no node joined with this change, so the pool has its last good userdata again; the condition Joined says \
                   what failed. Correct the inputs, or revert them";
    Problem::new(Severity::Warning, Reason::RolledBack, message)
}
