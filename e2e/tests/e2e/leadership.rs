//! Two replicas, and never two writers.

use nodeadm_e2e::controller::Controller;
use nodeadm_e2e::relay::Relay;
use nodeadm_e2e::scenario::Scenario;
use nodeadm_e2e::wait;
use serde_json::json;

use crate::{NOTHING, Sites, Test, tests};

pub fn tests() -> Vec<Test> {
    tests![NOTHING;
        a_terminated_leader_hands_over_without_the_lease_expiring,
        a_killed_leader_is_succeeded,
        a_leader_that_is_cut_off_exits_before_it_is_succeeded,
        a_frozen_leader_writes_nothing_when_it_thaws,
    ]
}

const SHORT_LEASE: &str = "--leader-elect-lease-duration=12s";

/// The leader goes through `port`.
fn two_replicas<'a>(sites: &'a Sites, port: u16, lease: &str) -> (Scenario<'a>, Controller, Controller) {
    let s = Scenario::with_cluster(sites.plain());
    let flags = [
        "--leader-elect",
        "--leader-election-namespace=nodeadm-system",
        "--leader-elect-retry-period=300ms",
        "--leader-elect-renew-deadline=8s",
        lease,
        "--leader-election-id",
        &s.namespace,
        "--namespace",
        &s.namespace,
    ];
    let leader = Controller::spawn(s.site, port, &flags).ready();
    let standby = Controller::start(s.site, &flags);
    s.add_machine("before", json!({}));
    s.published("before");
    assert_eq!([&leader, &standby].map(|replica| replica.metric("nodeadm_leader")), [1.0, 0.0]);
    assert_eq!(standby.metric("nodeadm_reconciles_total"), 0.0);
    (s, leader, standby)
}

fn a_terminated_leader_hands_over_without_the_lease_expiring(sites: &Sites) {
    let (s, mut leader, _standby) = two_replicas(sites, sites.plain().server.port, "--leader-elect-lease-duration=1h");
    leader.process.signal("TERM");
    assert_eq!(leader.process.await_exit().code(), Some(0));
    s.add_machine("after", json!({}));
    s.published("after");
}

fn a_killed_leader_is_succeeded(sites: &Sites) {
    let (s, mut leader, _standby) = two_replicas(sites, sites.plain().server.port, SHORT_LEASE);
    leader.process.kill();
    s.add_machine("after", json!({}));
    s.published("after");
}

fn a_leader_that_is_cut_off_exits_before_it_is_succeeded(sites: &Sites) {
    let relay = Relay::to(sites.plain().server.port);
    let (s, mut leader, standby) = two_replicas(sites, relay.port, SHORT_LEASE);
    relay.cut();
    s.add_machine("after", json!({}));
    wait::until_eq(|| standby.metric("nodeadm_leader"), 1.0);
    assert_eq!(leader.process.exit_status().and_then(|status| status.code()), Some(1));
    s.published("after");
}

fn a_frozen_leader_writes_nothing_when_it_thaws(sites: &Sites) {
    let (s, mut leader, standby) = two_replicas(sites, sites.plain().server.port, SHORT_LEASE);
    leader.process.signal("STOP");
    s.add_machine("after", json!({}));
    s.published("after");
    standby.settle();
    let writes = s.writes();
    leader.process.signal("CONT");
    assert_eq!(leader.process.await_exit().code(), Some(1));
    assert_eq!(s.writes(), writes);
}
