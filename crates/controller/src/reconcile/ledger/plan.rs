//! Decides whether a ledger, and with it its AWS secret, stays or goes.

use k8s_openapi::jiff::{SignedDuration, Timestamp};

/// How long an unused payload is kept. CAPA may have read a Secret just before it changed.
const AFTER_MACHINES: SignedDuration = SignedDuration::from_hours(24);
/// The time is longer for pools, since a managed node group stays on its old launch template until its update succeeds.
const AFTER_POOLS: SignedDuration = SignedDuration::from_hours(7 * 24);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Demand {
    /// A bootstrap Secret names the payload, or the node group asks for the mirror.
    Wanted,
    /// A payload that no bootstrap Secret names, but that a node may still launch with.
    Unused,
    /// A mirror that its node group does not ask for.
    Unwanted,
}

/// How the ledger stands with its owner: the Cluster of a payload, or the node group of a mirror.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ownership {
    Owned,
    /// The owner exists, but the ledger names none, or an earlier object of that name.
    Unadopted,
    /// The ledger names an owner that does not exist.
    Dangling,
    /// The ledger names no owner and none exists, as in the middle of a restore.
    JustRestored,
    /// The ledger still has no owner, and its retention time has been started.
    AwaitingOwner,
}

#[derive(Clone, Copy)]
pub struct LedgerState {
    pub is_deleting: bool,
    pub is_namespace_deleting: bool,
    pub is_cluster_alive: bool,
    /// The ledger has just been restored or moved, so its owner may be still to come, with a new UID.
    pub is_fresh_copy: bool,
    pub names_an_owner: bool,
    pub ownership: Ownership,
    pub demand: Demand,
    pub unused_since: Option<Timestamp>,
    pub is_mirror: bool,
    pub is_for_pool: bool,
    pub now: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LedgerStep {
    /// Keep the AWS secret equal to the ledger. The retention time runs from `unused_since`.
    Keep { unused_since: Option<Timestamp> },
    /// Give the ledger its owner. The retention time starts afresh, as what uses it may be still to come.
    Adopt,
    /// Note that the ledger was restored, drop any stale owner reference, and start the retention time.
    AwaitOwner,
    /// Delete the ledger. Its finalizer leads to `CleanUp`.
    Delete,
    /// Delete the AWS secret, and let the ledger go.
    CleanUp,
    /// Let the ledger go and put a copy in its place, with no call to AWS.
    Recreate { keeps_owner: bool },
    /// Let the ledger go, and leave the AWS secret alone.
    Release,
}

impl LedgerState {
    /// Whether the ledger is being deleted although nodes may need its AWS secret.
    pub fn is_deleted_by_mistake(&self) -> bool {
        let is_payload_in_use = !self.is_mirror && self.is_cluster_alive && self.demand == Demand::Wanted;
        // The garbage collector deletes a copy that still has the UID of its original's owner.
        let is_collected = self.is_fresh_copy && self.names_an_owner && self.ownership != Ownership::Owned;
        self.is_deleting && (is_payload_in_use || is_collected)
    }
}

/// There is no `state` for a ledger that is being deleted, and whose AWS secret is not this controller's.
pub fn next_step(state: Option<&LedgerState>) -> LedgerStep {
    let Some(state) = state else { return LedgerStep::Release };
    if state.is_deleted_by_mistake() && !state.is_namespace_deleting {
        return LedgerStep::Recreate { keeps_owner: state.ownership == Ownership::Owned || !state.is_fresh_copy };
    }
    if state.is_deleting {
        return LedgerStep::CleanUp;
    }
    match (state.ownership, state.demand) {
        (Ownership::Unadopted, _) => LedgerStep::Adopt,
        (Ownership::JustRestored, _) => LedgerStep::AwaitOwner,
        (Ownership::Dangling, _) if state.is_fresh_copy => LedgerStep::AwaitOwner,
        (Ownership::AwaitingOwner, _) | (Ownership::Owned, Demand::Unused) => retain(state),
        (Ownership::Dangling, _) | (Ownership::Owned, Demand::Unwanted) => LedgerStep::Delete,
        (Ownership::Owned, Demand::Wanted) => LedgerStep::Keep { unused_since: None },
    }
}

fn retain(state: &LedgerState) -> LedgerStep {
    let since = state.unused_since.unwrap_or(state.now);
    let retention = if state.is_for_pool || state.is_mirror { AFTER_POOLS } else { AFTER_MACHINES };
    if state.now.duration_since(since) < retention {
        LedgerStep::Keep { unused_since: Some(since) }
    } else {
        LedgerStep::Delete
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hours_ago(hours: i64) -> Timestamp {
        Timestamp::UNIX_EPOCH - SignedDuration::from_hours(hours)
    }

    #[test]
    fn a_secret_goes_only_when_nothing_can_need_it() {
        let wanted = LedgerState {
            is_deleting: false,
            is_namespace_deleting: false,
            is_cluster_alive: true,
            is_fresh_copy: false,
            names_an_owner: true,
            ownership: Ownership::Owned,
            demand: Demand::Wanted,
            unused_since: None,
            is_mirror: false,
            is_for_pool: false,
            now: hours_ago(0),
        };
        let unused = |hours| LedgerState { demand: Demand::Unused, unused_since: Some(hours_ago(hours)), ..wanted };
        let awaiting =
            |hours| LedgerState { ownership: Ownership::AwaitingOwner, demand: Demand::Wanted, ..unused(hours) };
        let keep = |hours: Option<i64>| LedgerStep::Keep { unused_since: hours.map(hours_ago) };
        let deleting = LedgerState { is_deleting: true, ..wanted };
        let copy = LedgerState { is_fresh_copy: true, is_mirror: true, ownership: Ownership::Dangling, ..wanted };
        let collected = LedgerState { is_deleting: true, ..copy };
        let recreate = |keeps_owner| LedgerStep::Recreate { keeps_owner };
        let rows = [
            ("in use", wanted, keep(None)),
            ("in use again", LedgerState { demand: Demand::Wanted, ..unused(99) }, keep(None)),
            ("just out of use", LedgerState { demand: Demand::Unused, ..wanted }, keep(Some(0))),
            ("unused for under a day", unused(23), keep(Some(23))),
            ("unused for a day", unused(24), LedgerStep::Delete),
            ("a pool's, for under a week", LedgerState { is_for_pool: true, ..unused(167) }, keep(Some(167))),
            ("a pool's, for a week", LedgerState { is_for_pool: true, ..unused(168) }, LedgerStep::Delete),
            ("mirroring is turned off", LedgerState { demand: Demand::Unwanted, ..wanted }, LedgerStep::Delete),
            ("the owner is deleted", LedgerState { ownership: Ownership::Dangling, ..wanted }, LedgerStep::Delete),
            (
                "restored before its owner",
                LedgerState { ownership: Ownership::JustRestored, ..unused(99) },
                LedgerStep::AwaitOwner,
            ),
            (
                "restored after its owner",
                LedgerState { ownership: Ownership::Unadopted, ..unused(99) },
                LedgerStep::Adopt,
            ),
            ("no owner for under a day", awaiting(23), keep(Some(23))),
            ("no owner for a day", awaiting(24), LedgerStep::Delete),
            ("a mirror's, for under a week", LedgerState { is_mirror: true, ..awaiting(167) }, keep(Some(167))),
            ("a mirror's, for a week", LedgerState { is_mirror: true, ..awaiting(168) }, LedgerStep::Delete),
            ("a mirror's ledger is deleted", LedgerState { is_mirror: true, ..deleting }, LedgerStep::CleanUp),
            ("an unused payload's is", LedgerState { demand: Demand::Unused, ..deleting }, LedgerStep::CleanUp),
            ("a payload's is, while in use", deleting, recreate(true)),
            ("with its Cluster", LedgerState { is_cluster_alive: false, ..deleting }, LedgerStep::CleanUp),
            ("with its namespace", LedgerState { is_namespace_deleting: true, ..deleting }, LedgerStep::CleanUp),
            ("restored with a stale owner", copy, LedgerStep::AwaitOwner),
            ("and collected", collected, recreate(false)),
            ("beside its new owner", LedgerState { ownership: Ownership::Unadopted, ..collected }, recreate(false)),
            ("a copy's time is up", LedgerState { names_an_owner: false, ..collected }, LedgerStep::CleanUp),
        ];
        for (case, state, wanted) in rows {
            assert_eq!(next_step(Some(&state)), wanted, "{case}");
        }
        assert_eq!(next_step(None), LedgerStep::Release);
    }
}
