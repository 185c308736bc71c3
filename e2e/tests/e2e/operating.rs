//! Flags, readiness, logs and metrics.

use std::process::Command;

use nodeadm_api::keys;
use nodeadm_e2e::controller::{self, Controller};
use nodeadm_e2e::process::output;
use nodeadm_e2e::scenario::Scenario;
use nodeadm_e2e::site::Site;
use nodeadm_e2e::{crds, http, wait};
use serde_json::{Value, json};

use crate::mirror::mirrored;
use crate::{NOTHING, Sites, Test, tests};

pub fn tests() -> Vec<Test> {
    tests![NOTHING;
        it_waits_for_missing_crds_and_follows_them_to_a_new_version,
        the_namespace_and_the_watch_filter_limit_what_is_reconciled,
        the_operators_flags_are_accepted_and_logs_can_be_json,
        misuse_exits_with_status_two,
        metrics_count_states_sizes_and_aws_calls,
    ]
}

fn it_waits_for_missing_crds_and_follows_them_to_a_new_version(_: &Sites) {
    let mut site = Site::empty("v1beta1");
    site.install_provider();
    let controller = Controller::spawn(&site, site.server.port, &[]);
    let waits_for = |crd: &str| {
        wait::until_ok("readiness to name the CRD", || match http::get(controller.health_port, "/readyz") {
            Some((503, why)) if why.contains(crd) && controller.process.log().contains(crd) => Ok(()),
            other => Err(other),
        });
    };
    waits_for("machines.cluster.x-k8s.io");
    assert_eq!(http::get(controller.health_port, "/healthz"), Some((200, "ok".to_owned())));
    let stand_ins = |version| {
        ["Cluster", "Machine", "MachineDeployment"]
            .map(|kind| crds::stand_in("cluster.x-k8s.io", version, kind, "Namespaced"))
    };
    crds::install(&site.server.api, &stand_ins("v1beta1"));
    waits_for("awsmanagedcontrolplanes.controlplane.cluster.x-k8s.io");
    site.install_capa();
    let _controller = controller.ready();

    for mut crd in stand_ins("v1beta2") {
        let mut retired = crd["spec"]["versions"][0].clone();
        (retired["name"], retired["served"], retired["storage"]) = ("v1beta1".into(), false.into(), false.into());
        crd["spec"]["versions"].as_array_mut().unwrap().push(retired);
        site.server.api.patch(&nodeadm_e2e::api::Id::of(&crd), json!({"spec": crd["spec"]}));
    }
    crds::install(&site.server.api, &[crds::stand_in("cluster.x-k8s.io", "v1beta2", "MachinePool", "Namespaced")]);
    site.core_version = "v1beta2";
    let s = Scenario::with_cluster(&site);
    s.add_machine("m", json!({}));
    s.add_pool("p", "AWSMachinePool", json!({}));
    assert_eq!(s.userdata("m"), s.userdata("p"));
}

fn the_namespace_and_the_watch_filter_limit_what_is_reconciled(sites: &Sites) {
    let (s, controller) = Scenario::running(sites.plain(), &["--watch-filter=blue"]);
    let elsewhere = Scenario::new(sites.plain());
    elsewhere.add_cluster(&json!({}), &json!({}));
    for (scenario, name, label) in [(&elsewhere, "far", "blue"), (&s, "green", "green"), (&s, "blue", "blue")] {
        let labelled = json!({"metadata": {"labels": {keys::WATCH_FILTER: label}}});
        scenario.adopt(&scenario.add_owner("Machine", name, "AWSMachine"), labelled).unwrap();
    }
    s.published("blue");
    controller.settle();
    assert_eq!([s.status("green"), elsewhere.status("far")], [Value::Null, Value::Null]);
}

fn the_operators_flags_are_accepted_and_logs_can_be_json(sites: &Sites) {
    let flags = "--leader-elect=false --insecure-diagnostics=true --sync-period=10m0s --v=5 --feature-gates=MachinePool=true \
                 --profiler-address=localhost:6060 --max-concurrent-reconciles=1 --webhook-port=9443 --webhook-cert-dir=/certs \
                 --logging-format=json";
    let (s, controller) = Scenario::running(sites.plain(), &flags.split(' ').collect::<Vec<_>>());
    s.add_machine("m", json!({}));
    s.published("m");
    let published = wait::until_some("the line", || {
        let log = controller.process.log();
        let whole_lines = log.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        let lines: Vec<Value> = whole_lines.map(|line| serde_json::from_str(line).unwrap()).collect();
        lines.into_iter().find(|line| line["message"] == "published")
    });
    assert_eq!(published["span"]["object"], format!("{}/m", s.namespace));
}

fn misuse_exits_with_status_two(_: &Sites) {
    for flag in [
        "--sync-period=0s",
        "--sync-period=soon",
        "--leader-elect-renew-deadline=20s",
        "--concurrency=0",
        "--secrets-manager-prefix=a b",
    ] {
        assert_eq!(
            output(Command::new(controller::program()).env_clear().arg(flag), b"").status.code(),
            Some(2),
            "{flag}"
        );
    }
}

fn metrics_count_states_sizes_and_aws_calls(sites: &Sites) {
    let (s, controller) = Scenario::running(sites.plain(), &[]);
    s.add_machine("good", mirrored(json!({})));
    s.add_machine("bad", json!({"files": [{"path": "relative"}]}));
    s.await_condition("good", "Mirrored", "True");
    s.await_condition("bad", "Ready", "False");
    controller.settle();
    let states = ["ready", "refused", "waiting"]
        .map(|state| controller.metric(&format!("nodeadm_configs{{state=\"{state}\"}}")));
    assert_eq!(states, [1.0, 1.0, 0.0]);
    assert_eq!(controller.metric("nodeadm_userdata_bytes_sum"), s.userdata("good").len() as f64);
    assert_eq!(controller.metric("nodeadm_aws_calls_total"), s.site.aws.calls(&s.namespace).len() as f64);
    assert!(!controller.metrics().contains(&s.namespace));
    assert_eq!(s.await_events("InvalidSpec", 1).len(), 1);
}
