//! Prometheus metrics. Every label has a small, fixed set of values.

use std::collections::HashMap;
use std::sync::atomic::AtomicU64;
use std::time::{Duration, Instant};

use nodeadm_api::status::{ConfigStatus, PAUSED, READY, UP_TO_DATE};
use nodeadm_api::{Group, keys};
use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets, linear_buckets};
use prometheus_client::registry::Registry;

use crate::context::Context;
use crate::shared_group::Served;
use crate::task::{Job, Key};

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
    pub fn reconciled(&self, job: Job, succeeded: bool, took: Duration) {
        self.reconciles.get_or_create(&[("task", job.name()), result(succeeded)]).inc();
        self.latency.get_or_create(&[("task", job.name())]).observe(took.as_secs_f64());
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

/// The OpenMetrics text. Gauges are read off the cache at this moment, so they cannot drift.
pub fn scrape(context: &Context) -> String {
    let metrics = &context.metrics;
    let gauge = |value: f64| {
        let gauge = Gauge::<f64, AtomicU64>::default();
        gauge.set(value);
        gauge
    };
    let lag = metrics.behind.lock().values().map(Instant::elapsed).max().unwrap_or_default();
    let is_shared_served = context.cache.shared_group.peek(&Served::key()).is_some();
    let queued = context.scheduler.local.depth() + context.scheduler.remote.depth();
    let (configs, largest) = configs_by_state(context);

    let mut registry = Registry::with_prefix("nodeadm");
    registry.register("reconciles", "Reconciles, by task and result", metrics.reconciles.clone());
    registry.register("reconcile_duration_seconds", "How long a reconcile took", metrics.latency.clone());
    registry.register("queue_depth", "Reconciles that wait for their turn", gauge(queued as f64));
    registry.register("configs", "NodeadmConfigs, by state", configs);
    registry.register("userdata_bytes", "The size of each userdata published", metrics.userdata.clone());
    registry.register("userdata_largest_bytes", "The largest userdata in use", gauge(largest as f64));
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
        gauge(u8::from(is_shared_served).into()),
    );
    registry.register("leader", "1 on the replica that writes", metrics.leader.clone());
    let mut text = String::new();
    let _ = prometheus_client::encoding::text::encode(&mut text, &registry);
    text
}

fn configs_by_state(context: &Context) -> (Family<Labels<1>, Gauge>, i64) {
    let family = Family::<Labels<1>, Gauge>::default();
    for state in ["ready", "out_of_date", "waiting", "refused", "paused"] {
        family.get_or_create(&[("state", state)]).set(0);
    }
    let mut largest = 0;
    let filter = &context.options.watch_filter;
    for group in Group::ALL {
        context.cache.configs(group).for_each(|config| {
            if filter.is_empty() || config.metadata.labels.text(keys::WATCH_FILTER) == filter {
                let status: ConfigStatus = config.status();
                largest = largest.max(status.userdata_bytes.unwrap_or_default());
                family.get_or_create(&[("state", state(&status))]).inc();
            }
        });
    }
    (family, largest)
}

fn state(status: &ConfigStatus) -> &'static str {
    let is = |kind: &str, value: &str| status.condition(kind).is_some_and(|condition| condition.status == value);
    if is(PAUSED, "True") {
        "paused"
    } else if status.is_refused() {
        "refused"
    } else if !is(READY, "True") {
        "waiting"
    } else if is(UP_TO_DATE, "False") {
        "out_of_date"
    } else {
        "ready"
    }
}
