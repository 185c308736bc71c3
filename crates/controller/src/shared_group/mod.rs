//! Serves `bootstrap.cluster.x-k8s.io` for as long as CAPA does not.
//!
//! CAPA 2.11 ships CRDs of the same names and a controller that cannot be turned off. Whoever wrote
//! the CRDs last has the group.

mod claim;

use std::sync::Arc;
use std::time::Duration;

use nodeadm_api::Group;
use tokio::sync::watch::{Receiver, Sender};
use tokio::task::JoinSet;
use tracing::{info, warn};

use crate::client::Kind;
use crate::options::SharedGroup;
use crate::runtime::watch::{self, Progress, Scope};
use crate::runtime::{Backoff, Freshness, panics};
use crate::state::{Context, Served, Store, Versioned};
use crate::steps::shared_crds::crd_keys;
use crate::steps::status::events;
use claim::CrdOwnership;

const RETRY: Backoff = Backoff { first: Duration::from_millis(500), longest: Duration::from_secs(30) };
const KINDS: [Kind; 2] = [Kind::config(Group::Shared), Kind::template(Group::Shared)];

/// Never returns. Calls `attempted` whenever the group has been loaded, or an attempt to have it has failed.
pub async fn supervise(context: &Arc<Context>, attempted: impl Fn()) {
    if context.options.shared_group != SharedGroup::Auto {
        set_served(context, Served::No);
        attempted();
        return std::future::pending().await;
    }
    let (mut crd_watches, mut crd_versions) = watch_crds(context);
    let mut objects = Objects { context, watches: JoinSet::new(), loaded: Sender::default() };
    let mut pauses = RETRY.pauses();
    let mut last_complaint = None;
    loop {
        let claim = claim::claim(&context.api).await;
        let was_serving = served(context) == Served::Yes;
        match claim {
            CrdOwnership::Ours(_) | CrdOwnership::Outdated(_) => objects.load(),
            CrdOwnership::Theirs(_) | CrdOwnership::Refused(_) => objects.unload().await,
            // A 403 settles nothing either: an API server that has just started can deny what it will allow.
            CrdOwnership::Unreadable(_) | CrdOwnership::Failed(_) => {}
        }
        let complaint = complaint(&claim);
        if let Some(message) = complaint.as_ref().filter(|_| complaint != last_complaint) {
            match &claim {
                CrdOwnership::Theirs(crd) if was_serving => {
                    events::warn(context, Kind::CRD, crd, "SharedGroupLost", message).await;
                }
                _ => warn!("{message}"),
            }
        }
        last_complaint = complaint;

        let is_settled = matches!(claim, CrdOwnership::Ours(_) | CrdOwnership::Theirs(_));
        let pause = pauses.next().unwrap_or(RETRY.longest);
        if is_settled {
            pauses = RETRY.pauses();
        }
        tokio::select! {
            () = tokio::time::sleep(pause), if !is_settled => {}
            () = news(&mut crd_versions, &claim) => {}
            () = objects.serve(&attempted) => {}
            never = panics::propagate(&mut crd_watches) => match never {},
        }
    }
}

fn complaint(claim: &CrdOwnership) -> Option<String> {
    let (shared, own) = (Group::Shared.name(), Group::Own.name());
    Some(match claim {
        CrdOwnership::Ours(_) => return None,
        CrdOwnership::Outdated(error) => {
            format!("the CRDs of {shared} cannot be updated, so they may lack fields: {error}")
        }
        CrdOwnership::Theirs(_) => {
            format!("standing down from {shared}: its CRDs belong to another provider; {own} is still served")
        }
        CrdOwnership::Unreadable(error) | CrdOwnership::Refused(error) => {
            format!("cannot claim {shared}; allow its CRDs, or pass --shared-group=off: {error}")
        }
        CrdOwnership::Failed(error) => format!("cannot tell who has {shared}; {own} is still served: {error}"),
    })
}

fn served(context: &Context) -> Served {
    context.cache.shared_group.peek(&Served::key()).map_or(Served::Unknown, |served| *served)
}

fn set_served(context: &Context, served: Served) {
    context.cache.shared_group.put_derived(&Served::key(), Some(served));
}

/// The version of each CRD as its watch last saw it: `None` before the first list, and 0 if the CRD is absent.
type CrdVersions = [Option<u64>; 2];

/// The watches, and a signal of each change that they see.
fn watch_crds(context: &Arc<Context>) -> (JoinSet<()>, Receiver<CrdVersions>) {
    let (versions, receiver) = tokio::sync::watch::channel([None; 2]);
    let mut watches = JoinSet::new();
    for (slot, key) in crd_keys().into_iter().enumerate() {
        let (context, versions) = (context.clone(), versions.clone());
        watches.spawn(async move {
            let store = Store::<Versioned>::new(key.to_string(), &context.scheduler);
            let scope = Scope { namespace: None, name: Some(key.name().to_owned()) };
            let version = || store.peek(&key).map_or(0, |crd| crd.version);
            let report = |_| versions.send_modify(|all| all[slot] = Some(version()));
            watch::keep_current(&context.api, Kind::CRD, scope, &store, &Freshness::default(), report).await;
        });
    }
    (watches, receiver)
}

/// Returns when a watch reports anything but the very CRDs that were found to be ours. They are large, so they are not
/// read again for nothing.
async fn news(watched: &mut Receiver<CrdVersions>, claim: &CrdOwnership) {
    while watched.changed().await.is_ok() {
        let CrdOwnership::Ours(read) = claim else { return };
        if watched.borrow().iter().zip(read).any(|(watched, read)| watched.is_some() && watched != read) {
            return;
        }
    }
}

/// The group's configs and templates in the cache.
struct Objects<'a> {
    context: &'a Arc<Context>,
    /// Empty unless the group is ours.
    watches: JoinSet<()>,
    /// Which of [`KINDS`] have been listed.
    loaded: Sender<[bool; 2]>,
}

impl Objects<'_> {
    fn load(&mut self) {
        if !self.watches.is_empty() {
            return;
        }
        set_served(self.context, Served::Unknown);
        self.loaded.send_replace([false; 2]);
        for (slot, kind) in KINDS.into_iter().enumerate() {
            let (context, loaded) = (self.context.clone(), self.loaded.clone());
            self.watches.spawn(async move {
                let freshness = Freshness::default();
                let report = |progress| {
                    if progress == Progress::Current && !loaded.borrow()[slot] {
                        // Only from now on, so that a group that never loads does not restart the controller.
                        context.health.add(kind, &freshness);
                        loaded.send_modify(|all| all[slot] = true);
                    }
                };
                let store = [context.cache.configs(Group::Shared), context.cache.templates(Group::Shared)][slot];
                watch::keep_current(&context.api, kind, context.options.scope(), store, &freshness, report).await;
            });
        }
    }

    async fn unload(&mut self) {
        set_served(self.context, Served::No);
        self.watches.shutdown().await;
        for kind in KINDS {
            self.context.health.remove(kind);
        }
        self.context.cache.configs(Group::Shared).clear();
        self.context.cache.templates(Group::Shared).clear();
    }

    /// Never returns. Marks the group as served once what is being loaded is in, and then calls `attempted`.
    async fn serve(&mut self, attempted: impl Fn()) {
        if !self.watches.is_empty() && served(self.context) != Served::Yes {
            let mut loaded = self.loaded.subscribe();
            tokio::select! {
                _ = loaded.wait_for(|all| *all == [true; 2]) => {}
                never = panics::propagate(&mut self.watches) => match never {},
            }
            set_served(self.context, Served::Yes);
            info!("serving {}", Group::Shared.name());
        }
        attempted();
        panics::propagate(&mut self.watches).await;
    }
}
