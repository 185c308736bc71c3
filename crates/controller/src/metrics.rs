//! Prometheus metrics. Every label has a small, fixed set of values.

use std::collections::HashMap;
use std::sync::atomic::AtomicU64;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets, linear_buckets};
use prometheus_client::registry::Registry;

use crate::client::{Key, Kind};

type Labels<const N: usize> = [(&'static str, &'static str); N];

pub struct Metrics {
    reconciles: Family<Labels<2>, Counter>,
    latency: Family<Labels<1>, Histogram>,
    userdata: Histogram,
    aws_calls: Family<Labels<2>, Counter>,
    orphans: Counter,
    pub leader: Gauge,
    /// Since when each ledger has been behind in AWS.
    behind: Mutex<HashMap<Key, Instant>>,
}

impl Default for Metrics {
    fn default() -> Metrics {
        Metrics {
            reconciles: Family::default(),
            latency: Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.001, 4.0, 8))),
            userdata: Histogram::new(linear_buckets(2048.0, 2048.0, 8)),
            aws_calls: Family::default(),
            orphans: Counter::default(),
            leader: Gauge::default(),
            behind: Mutex::default(),
        }
    }
}

impl Metrics {
    pub fn reconciled(&self, job: &'static str, succeeded: bool, took: Duration) {
        self.reconciles.get_or_create(&[("task", job), result(succeeded)]).inc();
        self.latency.get_or_create(&[("task", job)]).observe(took.as_secs_f64());
    }

    pub fn published(&self, bytes: usize) {
        self.userdata.observe(bytes as f64);
    }

    pub fn called_aws(&self, operation: &'static str, succeeded: bool) {
        self.aws_calls.get_or_create(&[("operation", operation), result(succeeded)]).inc();
    }

    pub fn orphaned(&self) {
        self.orphans.inc();
    }

    /// Records whether a ledger's task ended with work left to do.
    pub fn ledger_behind(&self, ledger: &Key, is_behind: bool) {
        if is_behind {
            self.behind.lock().entry(ledger.clone()).or_insert_with(Instant::now);
        } else {
            self.behind.lock().remove(ledger);
        }
    }
}

fn result(succeeded: bool) -> (&'static str, &'static str) {
    ("result", if succeeded { "success" } else { "error" })
}

/// What is read off the cache at each scrape, so that it cannot drift.
pub struct Gauges {
    pub queued: usize,
    pub running: usize,
    pub configs_by_state: [(&'static str, i64); 6],
    pub templates_by_state: [(&'static str, i64); 4],
    pub groups_that_cannot_join: usize,
    pub groups_that_failed_to_join: usize,
    pub held_changes: usize,
    pub largest_userdata: i64,
    pub watch_staleness: Vec<(Kind, Duration)>,
    pub is_shared_group_served: bool,
}

/// The OpenMetrics text.
pub fn encode(metrics: &Metrics, gauges: &Gauges) -> String {
    let gauge = |value: f64| {
        let gauge = Gauge::<f64, AtomicU64>::default();
        gauge.set(value);
        gauge
    };
    let lag = metrics.behind.lock().values().map(Instant::elapsed).max().unwrap_or_default();
    let by_state = |counts: &[(&'static str, i64)]| {
        let family = Family::<Labels<1>, Gauge>::default();
        for &(state, count) in counts {
            family.get_or_create(&[("state", state)]).set(count);
        }
        family
    };
    let staleness = Family::<Labels<2>, Gauge<f64, AtomicU64>>::default();
    for (kind, age) in &gauges.watch_staleness {
        staleness.get_or_create(&[("group", kind.group), ("kind", kind.name)]).set(age.as_secs_f64());
    }

    let mut registry = Registry::with_prefix("nodeadm");
    registry.register("reconciles", "Reconciles, by task and result", metrics.reconciles.clone());
    registry.register("reconcile_duration_seconds", "How long a reconcile took", metrics.latency.clone());
    registry.register("queue_depth", "Reconciles that wait for their turn", gauge(gauges.queued as f64));
    registry.register("reconciles_running", "Reconciles that are under way", gauge(gauges.running as f64));
    registry.register("configs", "NodeadmConfigs, by state", by_state(&gauges.configs_by_state));
    registry.register("templates", "NodeadmConfigTemplates, by state", by_state(&gauges.templates_by_state));
    registry.register(
        "node_groups_cannot_join",
        "Node groups whose nodes get userdata but cannot join",
        gauge(gauges.groups_that_cannot_join as f64),
    );
    registry.register(
        "node_groups_join_failed",
        "Node groups whose latest launch failed to join",
        gauge(gauges.groups_that_failed_to_join as f64),
    );
    registry.register(
        "changes_held",
        "Node groups with a change that is held, or waits to replace nodes",
        gauge(gauges.held_changes as f64),
    );
    registry.register("userdata_bytes", "The size of each userdata published", metrics.userdata.clone());
    registry.register("userdata_largest_bytes", "The largest userdata in use", gauge(gauges.largest_userdata as f64));
    registry.register("aws_calls", "Calls to Secrets Manager, by operation and result", metrics.aws_calls.clone());
    registry.register(
        "mirror_lag_seconds",
        "The longest that an AWS secret has been failing to sync",
        gauge(lag.as_secs_f64()),
    );
    registry.register("orphaned_secrets", "AWS secrets left behind by a deletion", metrics.orphans.clone());
    registry.register(
        "shared_group_served",
        "1 while the shared API group is ours",
        gauge(u8::from(gauges.is_shared_group_served).into()),
    );
    registry.register("watch_staleness_seconds", "How long ago each kind was last known to be up to date", staleness);
    registry.register("leader", "1 on the replica that writes", metrics.leader.clone());
    let mut text = String::new();
    let _ = prometheus_client::encoding::text::encode(&mut text, &registry);
    text
}
