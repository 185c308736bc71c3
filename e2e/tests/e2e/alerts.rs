//! The shipped alert rules, judged by promtool on what real controllers report.
//!
//! Each case is ten minutes of a healthy scrape, and then two hours of a scrape that was taken during one fault.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::process::Command;
use std::time::Instant;

use nodeadm_api::{Group, crd, keys};
use nodeadm_e2e::api::{Id, items, read_yaml, text};
use nodeadm_e2e::controller::Controller;
use nodeadm_e2e::process::succeed;
use nodeadm_e2e::scenario::Scenario;
use nodeadm_e2e::server::CONTROLLER_USER;
use nodeadm_e2e::site::Site;
use nodeadm_e2e::tools::{self, Need};
use nodeadm_e2e::wait;
use serde_json::{Value, json};

use crate::changes::max_pods;
use crate::clusterctl::misspelt;
use crate::contract::file_from;
use crate::mirror::mirrored;
use crate::{Sites, Test, tests};

pub fn tests() -> Vec<Test> {
    tests![[Need::Program("promtool")]; each_alert_fires_for_its_own_fault_and_no_other]
}

/// For each series, its value and what it gains in a minute.
type Scrape = BTreeMap<String, (f64, f64)>;

/// The one alert that must fire, if any, and the scrape that must cause it.
type Case = (Option<&'static str>, Scrape);

fn each_alert_fires_for_its_own_fault_and_no_other(_: &Sites) {
    // Of its own, since some faults reach the whole cluster.
    let site = Site::new("v1beta2");
    let (s, controller) = Scenario::running(&site, &["--secrets-manager-cleanup-timeout=1s", "--join-timeout=1s"]);
    add_healthy_group(&s);
    controller.settle();
    let healthy = scrape(&controller);

    let mut cases = vec![(None, healthy.clone())];
    cases.extend(faults_in_specs(&s, &controller));
    cases.push((None, scrape(&controller)));
    cases.extend(faults_in_rollouts(&s, &controller));
    cases.extend(faults_in_aws(&s, &controller));
    drop(controller);
    cases.extend(faults_of_the_controller(&s));

    let rules = read_yaml(&tools::repository("config/prometheus/component/alerts.yaml"))[0]["spec"].take();
    let shipped = items(&rules["groups"]).iter().flat_map(|group| items(&group["rules"]));
    let shipped: BTreeSet<&str> = shipped.map(|rule| text(&rule["alert"])).collect();
    assert_eq!(shipped, cases.iter().filter_map(|(alert, _)| *alert).collect());

    let tests: Vec<Value> = cases.iter().map(|case| promtool_test(&healthy, case)).collect();
    let suite = json!({"rule_files": ["rules.yaml"], "evaluation_interval": "1m", "tests": tests});
    fs::write(site.server.file("rules.yaml"), rules.to_string()).unwrap();
    fs::write(site.server.file("suite.yaml"), suite.to_string()).unwrap();
    succeed(Command::new(tools::program("promtool")).args(["test", "rules"]).arg(site.server.file("suite.yaml")), b"");
}

fn add_healthy_group(s: &Scenario) {
    s.add_machine_template("t");
    s.add_template("t", mirrored(max_pods(10)));
    s.add_deployment("workers", "t", 0);
    s.add_machine("m", json!({}));
    s.published("m");
    wait::until_eq(|| s.node_group("t")["mirror"]["state"].take(), "Synced");
}

/// Each is mended before the next.
fn faults_in_specs(s: &Scenario, controller: &Controller) -> Vec<Case> {
    let mut cases = Vec::new();
    let mut observe = |alert, series: &str, id: Id, fault: Value, mend: Value| {
        let before = controller.metric(series);
        s.api.patch(&id, fault);
        wait::until(&format!("{series} to rise"), || controller.metric(series) > before);
        cases.push((Some(alert), scrape(controller)));
        s.api.patch(&id, mend);
        wait::until_eq(|| controller.metric(series), before);
    };
    let in_template = |spec: Value| json!({"spec": {"template": {"spec": spec}}});
    // The group has no Machine, so this is before any scale-up.
    let (invalid, mended) = (r#"nodeadm_templates{state="invalid"}"#, json!({"kubelet": {"config": {"maxPod": null}}}));
    observe("NodeadmTemplateInvalid", invalid, s.template("t"), in_template(misspelt()), in_template(mended));

    let skips = |skips: bool| in_template(json!({"cloudInit": {"insecureSkipSecretsManager": skips}}));
    let machines = s.infrastructure("AWSMachineTemplate", "t");
    observe("NodeadmNodesCannotJoin", "nodeadm_node_groups_cannot_join", machines, skips(false), skips(true));

    let padding = 15_900 - s.userdata("m").len();
    let padded = json!({"spec": {"containerd": {"config": format!("# {}", "x".repeat(padding))}}});
    let unpadded = json!({"spec": {"containerd": null}});
    observe("NodeadmUserdataNearLimit", "nodeadm_userdata_largest_bytes", s.config("m"), padded, unpadded);

    let refused = || controller.metric(r#"nodeadm_configs{state="refused"}"#);
    s.add_machine("refused", misspelt());
    wait::until_eq(refused, 1.0);
    cases.push((Some("NodeadmConfigsRefused"), scrape(controller)));
    s.api.delete(&s.config("refused"));
    wait::until_eq(refused, 0.0);
    cases
}

fn faults_in_rollouts(s: &Scenario, controller: &Controller) -> [Case; 2] {
    let failed = || controller.metric("nodeadm_node_groups_join_failed");
    s.add_group("failing", json!({}));
    s.add_launched("failing", "dead");
    wait::until_eq(failed, 1.0);
    let join_failed = scrape(controller);
    s.join("dead");
    wait::until_eq(failed, 0.0);

    let held = || controller.metric("nodeadm_changes_held");
    s.put_secret("registry", "token", "first");
    s.add_pool("managed", "AWSManagedMachinePool", file_from("registry", "token"));
    s.published("managed");
    s.put_secret("registry", "token", "rotated");
    wait::until_eq(held, 1.0);
    let change_held = scrape(controller);
    s.put_secret("registry", "token", "first");
    wait::until_eq(held, 0.0);
    [(Some("NodeadmJoinFailed"), join_failed), (Some("NodeadmChangeHeld"), change_held)]
}

fn faults_in_aws(s: &Scenario, controller: &Controller) -> [Case; 2] {
    s.site.aws.fault(&s.namespace, Some("deny"));
    s.edit_template("t", max_pods(20));
    let behind = scrape_while_rising(controller, "nodeadm_mirror_lag_seconds");

    s.api.delete(&s.core("MachineDeployment", "workers"));
    controller.await_metric("nodeadm_orphaned_secrets_total", 1.0);
    controller.await_metric("nodeadm_mirror_lag_seconds", 0.0);
    [(Some("NodeadmSecretsManagerBehind"), behind), (Some("NodeadmSecretOrphaned"), scrape(controller))]
}

fn faults_of_the_controller(s: &Scenario) -> Vec<Case> {
    let mut cases = vec![(Some("NodeadmNoLeader"), Scrape::new())];
    let elected = ["--leader-elect", "--leader-election-namespace=nodeadm-system"];
    let leader = s.start_controller(&elected);
    leader.await_metric("nodeadm_leader", 1.0);
    // Its first reconciles must not count among those of a fault.
    leader.settle();
    cases.push((Some("NodeadmNoLeader"), scrape(&s.start_controller(&elected))));

    without_the_right_to(s, "nodeadmconfigs/status", || {
        s.edit_config("m", max_pods(30));
        wait::until("an error", || leader.metric(r#"nodeadm_reconciles_total{task="config",result="error"}"#) > 0.0);
        let failing = scrape_while_rising(&leader, r#"nodeadm_reconciles_total{task="config""#);
        cases.push((Some("NodeadmReconcilesFailing"), failing));
    });

    without_the_right_to(s, "configmaps", || {
        let blind = Controller::spawn(s.site, s.site.server.port, &[]);
        let mut stale = scrape_while_rising(&blind, r#"nodeadm_watch_staleness_seconds{group="",kind="ConfigMap"}"#);
        // It is a second replica, beside the leader.
        stale.retain(|series, _| series.starts_with("nodeadm_watch_staleness_seconds"));
        cases.push((Some("NodeadmWatchStale"), scrape(&leader).into_iter().chain(stale).collect()));
    });

    for definition in crd::definitions(Group::Shared) {
        s.api.patch(&Id::of(&definition), json!({"metadata": {"labels": {keys::PROVIDER: "infrastructure-aws"}}}));
    }
    leader.await_metric("nodeadm_shared_group_served", 0.0);
    cases.push((Some("NodeadmSharedGroupLost"), scrape(&leader)));
    cases
}

fn without_the_right_to(s: &Scenario, resource: &str, observe: impl FnOnce()) {
    let role = Id::new("rbac.authorization.k8s.io/v1", "ClusterRole", "", "nodeadm-system-controller");
    let rules = s.api.get(&role)["rules"].take();
    let others = items(&rules).iter().filter(|rule| !items(&rule["resources"]).contains(&resource.into()));
    s.api.patch(&role, json!({"rules": others.collect::<Vec<_>>()}));
    let rights = ["auth", "can-i", "--list", "--as", CONTROLLER_USER];
    let last_word = resource.rsplit('/').next().unwrap();
    wait::until("the right to be gone", || !s.site.server.kubectl(&rights, "").contains(last_word));
    observe();
    s.api.patch(&role, json!({"rules": rules}));
}

fn scrape(controller: &Controller) -> Scrape {
    let metrics = controller.metrics();
    let samples = metrics.lines().filter(|line| !line.starts_with('#')).map(|line| line.rsplit_once(' ').unwrap());
    samples.map(|(series, value)| (series.to_owned(), (value.parse().unwrap(), 0.0))).collect()
}

/// The series that start so go on rising as they were seen to.
fn scrape_while_rising(controller: &Controller, start: &str) -> Scrape {
    wait::until(&format!("{start} to appear"), || controller.metric(start) > 0.0);
    let (began, first) = (Instant::now(), scrape(controller));
    let sum = controller.metric(start);
    wait::until(&format!("{start} to rise"), || controller.metric(start) >= sum + 1.0);
    let mut last = scrape(controller);
    let minutes = began.elapsed().as_secs_f64() / 60.0;
    for (series, (value, gain)) in last.iter_mut().filter(|(series, _)| series.starts_with(start)) {
        *gain = (*value - first.get(series).map_or(0.0, |(earlier, _)| *earlier)) / minutes;
    }
    last
}

fn promtool_test(healthy: &Scrape, (alert, faulty): &Case) -> Value {
    let history = |series: &String| {
        let before = healthy.get(series).map_or("_x10".to_owned(), |(value, _)| format!("{value}+0x9"));
        let after = faulty.get(series).map_or("stale".to_owned(), |(value, gain)| format!("{value}+{gain}x120"));
        json!({"series": series, "values": format!("{before} {after}")})
    };
    let series: BTreeSet<&String> = healthy.keys().chain(faulty.keys()).collect();
    let fired = alert.iter().map(|alert| json!({"labels": format!("{{alertname=\"{alert}\"}}"), "value": 1}));
    json!({
        "interval": "1m",
        "input_series": series.into_iter().map(history).collect::<Value>(),
        "promql_expr_test": [{
            "expr": r#"group by (alertname) (last_over_time(ALERTS{alertstate="firing"}[3h]))"#,
            "eval_time": "130m",
            "exp_samples": fired.collect::<Value>(),
        }],
    })
}
