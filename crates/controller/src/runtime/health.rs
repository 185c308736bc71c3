//! How far each watch may be behind the API server, for liveness and metrics.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::client::Kind;

/// This gives a watch time to notice that it is stuck, and to try twice more.
const LONGEST_STALL: Duration = Duration::from_secs(90);

/// When one watch's store was last known to be up to date. The watch updates it.
#[derive(Clone)]
pub struct Freshness(Arc<Mutex<Times>>);

struct Times {
    current: Instant,
    excused: Instant,
}

impl Default for Freshness {
    fn default() -> Freshness {
        let now = Instant::now();
        Freshness(Arc::new(Mutex::new(Times { current: now, excused: now })))
    }
}

impl Freshness {
    /// The store is known to be up to date.
    pub(super) fn confirm(&self, now: Instant) {
        *self.0.lock() = Times { current: now, excused: now };
    }

    /// The store is behind, and a restart would not help: for example, the API server is down, or a long list is advancing.
    pub fn excuse(&self, now: Instant) {
        self.0.lock().excused = now;
    }

    pub(super) fn last_confirmed(&self) -> Instant {
        self.0.lock().current
    }
}

/// The watches that the controller depends on.
#[derive(Default)]
pub struct Health(Mutex<HashMap<Kind, Freshness>>);

impl Health {
    pub fn add(&self, kind: Kind, freshness: &Freshness) {
        self.0.lock().insert(kind, freshness.clone());
    }

    pub fn remove(&self, kind: Kind) {
        self.0.lock().remove(&kind);
    }

    /// How long ago each kind was last known to be up to date.
    pub fn staleness(&self, now: Instant) -> Vec<(Kind, Duration)> {
        self.0.lock().iter().map(|(kind, freshness)| (*kind, now - freshness.last_confirmed())).collect()
    }

    /// The kinds that have been out of date for too long with no excuse, by their plurals.
    pub fn stalled(&self, now: Instant) -> Vec<&'static str> {
        let watches = self.0.lock();
        let stalled = watches.iter().filter(|(_, freshness)| now - freshness.0.lock().excused > LONGEST_STALL);
        let mut plurals: Vec<_> = stalled.map(|(kind, _)| kind.plural).collect();
        plurals.sort_unstable();
        plurals
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_excuse_keeps_a_watch_alive_but_does_not_make_it_fresh() {
        let (health, freshness, start) = (Health::default(), Freshness::default(), Instant::now());
        let at = |seconds| start + Duration::from_secs(seconds);
        health.add(Kind::SECRET, &freshness);
        freshness.confirm(at(0));
        assert!(health.stalled(at(90)).is_empty());
        assert_eq!(health.stalled(at(91)), ["secrets"]);

        freshness.excuse(at(600));
        assert!(health.stalled(at(690)).is_empty());
        assert_eq!(health.staleness(at(690)), [(Kind::SECRET, Duration::from_secs(690))]);
        assert_eq!(health.stalled(at(691)), ["secrets"]);

        freshness.confirm(at(700));
        assert!(health.stalled(at(701)).is_empty());
        health.remove(Kind::SECRET);
        assert!(health.stalled(at(9000)).is_empty());
    }
}
