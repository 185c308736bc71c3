//! Watches that lag, hang or fall silent. The resync, at its default of ten minutes, hides nothing here.

use std::thread::sleep;
use std::time::Duration;

use nodeadm_e2e::api_proxy::ApiProxy;
use nodeadm_e2e::controller::Controller;
use nodeadm_e2e::scenario::Scenario;
use nodeadm_e2e::{http, wait};
use serde_json::json;

use crate::changes::max_pods;
use crate::{NOTHING, Sites, Test, tests};

pub fn tests() -> Vec<Test> {
    tests![NOTHING;
        a_list_that_is_never_answered_fails_liveness_while_quiet_watches_stay_current,
        an_edit_that_arrives_in_the_reply_to_a_status_write_is_not_lost,
        an_unanswered_request_at_the_start_is_sent_again,
        an_unanswered_list_after_an_expired_watch_is_sent_again,
        a_silent_watch_is_replaced,
    ]
}

fn behind_a_proxy(sites: &Sites) -> (Scenario<'_>, ApiProxy) {
    (Scenario::with_cluster(sites.plain()), ApiProxy::start(sites.plain()))
}

fn spawn(s: &Scenario, proxy: &ApiProxy) -> Controller {
    Controller::spawn_with(s.site, &proxy.kubeconfig, &["--namespace", &s.namespace])
}

fn an_edit_that_arrives_in_the_reply_to_a_status_write_is_not_lost(sites: &Sites) {
    let (s, proxy) = behind_a_proxy(sites);
    let _controller = spawn(&s, &proxy).ready();
    let pools = ["a", "b", "c"];
    for pool in pools {
        s.add_pool(pool, "AWSMachinePool", max_pods(10));
        s.published(pool);
    }
    proxy.lag_watches(Duration::from_secs(1));
    for pods in [21, 22] {
        pools.iter().for_each(|pool| s.edit_config(pool, max_pods(pods)));
        sleep(Duration::from_millis(500));
    }
    for pool in pools {
        s.await_condition(pool, "UpToDate", "True");
        assert!(s.userdata(pool).contains("maxPods: 22"), "{pool}");
    }
}

fn an_unanswered_request_at_the_start_is_sent_again(sites: &Sites) {
    let starts = ["/machines?", "/apis/controlplane.cluster.x-k8s.io/v1beta2", "WATCH ", "POST "].map(|request| {
        let (s, proxy) = behind_a_proxy(sites);
        proxy.hang(1, request);
        let controller = spawn(&s, &proxy);
        s.add_machine("m", json!({}));
        (s, proxy, controller)
    });
    for (s, proxy, _controller) in &starts {
        s.published("m");
        wait::until_eq(|| proxy.hung(), 1);
    }
}

fn an_unanswered_list_after_an_expired_watch_is_sent_again(sites: &Sites) {
    let (s, proxy) = behind_a_proxy(sites);
    let controller = spawn(&s, &proxy).ready();
    controller.settle();
    proxy.hang(1, "/machines?");
    proxy.arm("expire", 0);
    wait::until_eq(|| proxy.hung(), 1);
    s.add_machine("m", json!({}));
    s.published("m");
}

fn a_silent_watch_is_replaced(sites: &Sites) {
    let (s, proxy) = behind_a_proxy(sites);
    let controller = spawn(&s, &proxy).ready();
    controller.settle();
    proxy.silence_watches();
    s.add_machine("m", json!({}));
    s.published("m");
}

fn a_list_that_is_never_answered_fails_liveness_while_quiet_watches_stay_current(sites: &Sites) {
    let (s, proxy) = behind_a_proxy(sites);
    proxy.hang(u32::MAX, "/machines?");
    let controller = spawn(&s, &proxy);
    let machines = "nodeadm_watch_staleness_seconds{group=\"cluster.x-k8s.io\",kind=\"Machine\"}";
    wait::until("the metric to tell", || controller.metric(machines) > 45.0);
    let liveness = || http::get(controller.health_port, "/healthz");
    wait::until_eq(liveness, Some((503, "out of date: machines".to_owned())));
    let requests = s.site.server.requests(&s.namespace);
    assert_eq!(requests.iter().filter(|request| request.starts_with("list configmaps")).count(), 1);

    proxy.hang(0, "");
    wait::until_eq(liveness, Some((200, "ok".to_owned())));
}
