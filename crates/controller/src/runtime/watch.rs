//! Keeps a store equal to the API server.

use std::collections::HashSet;
use std::convert::Infallible;
use std::pin::pin;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use futures::{Stream, StreamExt};
use http_body_util::BodyExt;
use kube::client::Body;
use kube::runtime::watcher;
use tokio::time::{Instant, sleep, timeout_at};
use tracing::{info, warn};

use super::health::Freshness;
use super::object::{Object, Watched};
use super::store::Store;
use super::task::Job;
use crate::client::{Api, Error, Kind, REQUEST_DEADLINE};

/// Pages are small, because a page of Secrets' metadata can repeat all their data in annotations.
const PAGE_SIZE: u32 = 100;
/// The API server ends each watch after this long, and it is resumed without a list. So a watch that works is heard
/// from within [`REQUEST_DEADLINE`] even when nothing changes.
const WATCH_SECONDS: u32 = 20;
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(100))
    .with_max_delay(Duration::from_secs(2))
    .with_jitter()
    .without_max_times();
/// The pauses between lists that succeed while their watches fail, since each list is a load on the API server.
const RELIST_BACKOFF: ExponentialBuilder = BACKOFF.with_max_delay(Duration::from_secs(15));

/// Which objects to watch.
#[derive(Clone, Default)]
pub struct Scope {
    pub namespace: Option<String>,
    pub name: Option<String>,
}

/// What a watch reports.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    NotServed,
    /// The store has taken in a full list, or a later change.
    Current,
}

/// Never returns. Waits for the CRD, and follows it to another version.
///
/// After any failure it lists again, because the API server may have come back with older data.
pub async fn keep_current<T: Object, J: Job>(
    api: &Api,
    kind: Kind,
    scope: Scope,
    store: &Store<T, J>,
    freshness: &Freshness,
    report: impl Fn(Progress),
) {
    let mut watch = Watch { api, kind, scope, store, freshness, longest_list: 0, listed_at: None };
    let mut last_complaint = String::new();
    let (mut pauses, mut relist_pauses) = (BACKOFF.build(), RELIST_BACKOFF.build());
    loop {
        let Err(error) = watch.list_and_watch(&report).await;
        store.set_watched(false);
        let pause = match watch.listed_at.take() {
            None => pauses.next(),
            Some(listed_at) => {
                pauses = BACKOFF.build();
                if listed_at.elapsed() > Duration::from_secs(1) {
                    relist_pauses = RELIST_BACKOFF.build();
                    last_complaint.clear();
                }
                relist_pauses.next()
            }
        };
        if matches!(error, Error::NotServed(_)) {
            freshness.confirm(Instant::now());
            report(Progress::NotServed);
        } else if error.is_unreachable() {
            freshness.excuse(Instant::now());
        }
        let complaint = error.to_string();
        if error.is_not_found() {
            info!(kind = kind.name, "the version in use is not served");
            api.forget_version(kind);
        } else if complaint != last_complaint {
            warn!(kind = kind.name, "cannot watch, and will retry: {complaint}");
            last_complaint = complaint;
        }
        sleep(pause.unwrap_or_default()).await;
    }
}

struct Watch<'a, T, J> {
    api: &'a Api,
    kind: Kind,
    scope: Scope,
    store: &'a Store<T, J>,
    freshness: &'a Freshness,
    /// The most objects that an unfinished list has delivered since the last full one.
    longest_list: usize,
    /// When this attempt's list ended.
    listed_at: Option<Instant>,
}

impl<T: Object, J: Job> Watch<'_, T, J> {
    async fn list_and_watch(&mut self, report: impl Fn(Progress)) -> Result<Infallible, Error> {
        let resource = self.api.resource(self.kind).await?;
        let client = confirming_client(self.api.client.clone(), self.freshness.clone());
        let objects: kube::Api<Watched<T>> = match &self.scope.namespace {
            Some(namespace) => kube::Api::namespaced_with(client, namespace, &resource),
            None => kube::Api::all_with(client, &resource),
        };
        let config = watcher::Config {
            field_selector: self.scope.name.as_ref().map(|name| format!("metadata.name={name}")),
            page_size: Some(PAGE_SIZE),
            timeout: Some(WATCH_SECONDS),
            ..Default::default()
        };
        let mut events = pin!(watcher(objects, config));
        let mut listed = HashSet::new();
        loop {
            match self.next(&mut events).await? {
                watcher::Event::Init => self.store.begin_list(),
                watcher::Event::InitApply(object) => {
                    self.store.put(&object.key, object.entry(), None);
                    listed.insert(object.key);
                    if listed.len() > self.longest_list {
                        self.longest_list = listed.len();
                        self.freshness.excuse(Instant::now());
                    }
                }
                watcher::Event::InitDone => {
                    self.store.end_list(&std::mem::take(&mut listed));
                    self.store.set_watched(true);
                    (self.longest_list, self.listed_at) = (0, Some(Instant::now()));
                    self.freshness.confirm(Instant::now());
                }
                watcher::Event::Apply(object) => {
                    // The reply to a write of ours may have brought this very version, which is not parsed again.
                    let held = self.store.peek(&object.key).filter(|held| object.is_at(held.version));
                    self.store.put_watched(&object.key, object.revision.version, held.or_else(|| object.entry()));
                }
                watcher::Event::Delete(object) => self.store.put_watched(&object.key, object.revision.version, None),
            }
            if self.listed_at.is_some() {
                report(Progress::Current);
            }
        }
    }

    /// Fails once nothing has been heard for [`REQUEST_DEADLINE`], be it of a page, a watch's start or an open watch.
    async fn next<E>(&self, events: &mut (impl Stream<Item = watcher::Result<E>> + Unpin)) -> Result<E, Error> {
        let mut heard = Instant::now();
        loop {
            match timeout_at(heard + REQUEST_DEADLINE, events.next()).await {
                Ok(Some(event)) => return event.map_err(cause),
                Err(_) if self.freshness.last_confirmed() > heard => heard = self.freshness.last_confirmed(),
                Ok(None) | Err(_) => return Err(Error::Deadline),
            }
        }
    }
}

fn cause(error: watcher::Error) -> Error {
    match error {
        watcher::Error::InitialListFailed(error)
        | watcher::Error::WatchStartFailed(error)
        | watcher::Error::WatchFailed(error) => error.into(),
        watcher::Error::WatchError(status) => kube::Error::Api(status).into(),
        watcher::Error::NoResourceVersion => Error::Stale,
    }
}

/// Confirms `freshness` whenever a watch delivers anything or ends in good order. kube's watcher shows neither
/// bookmarks nor ends, so from outside it a quiet watch looks like a dead one.
fn confirming_client(client: kube::Client, freshness: Freshness) -> kube::Client {
    let service = tower::service_fn(move |request: http::Request<Body>| {
        let (client, freshness) = (client.clone(), freshness.clone());
        async move {
            let is_watch = request.uri().query().is_some_and(|query| query.split('&').any(|part| part == "watch=true"));
            let response = client.send(request).await?;
            if !is_watch || !response.status().is_success() {
                return Ok::<_, kube::Error>(response.map(BodyExt::boxed_unsync));
            }
            let at_end = freshness.clone();
            let on_frame = move |frame| {
                freshness.confirm(Instant::now());
                frame
            };
            // Trailers are asked for once the body has ended without an error.
            let on_end = async move {
                at_end.confirm(Instant::now());
                None
            };
            Ok(response.map(|body| body.map_frame(on_frame).with_trailers(on_end).boxed_unsync()))
        }
    });
    kube::Client::new(service, "")
}
