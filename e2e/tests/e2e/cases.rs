//! The cases in `cases/`, through the controller on a real API server.

use nodeadm_e2e::api::{Failure, merged, read_yaml, text};
use nodeadm_e2e::recording::{self, Answers};
use nodeadm_e2e::scenario::{EKS_NAME, ENDPOINT, Scenario};
use nodeadm_e2e::tools::{self, Need};
use nodeadm_e2e::{expect, judge};
use nodeadm_node::encoding::{from_base64, to_base64};
use serde_json::{Value, json};

use crate::{Sites, Test, tests};

pub fn tests() -> Vec<Test> {
    let mut all = tests![[Need::CloudInit]; cloud_init_reads_what_each_spec_says];
    all.extend(tests![[Need::Program("nodeadm")]; nodeadm_reads_what_each_spec_says]);
    all.extend(tests![crate::NOTHING; each_refused_case_is_refused_by_name, replay_nodeadm_reads_what_each_spec_says]);
    all
}

pub fn load(file: &str) -> Vec<Value> {
    read_yaml(&tools::repository(&format!("e2e/cases/{file}")))
}

fn secret_value(case: &Value, name: &str, key: &str) -> Vec<u8> {
    match case["secrets"][name][key].as_str() {
        Some(value) => value.into(),
        None => from_base64(text(&case["base64Secrets"][name][key]).as_bytes()).unwrap(),
    }
}

/// Gives the case a cluster of its own name, and then creates its config.
fn apply(s: &Scenario, case: &Value) -> Result<Value, Failure> {
    let name = text(&case["name"]);
    let patch = |part: &str| {
        let mut patch = case[part].clone();
        patch["metadata"]["name"] = name.into();
        patch
    };
    let mut cluster = patch("cluster");
    cluster["spec"]["controlPlaneRef"]["name"] = name.into();
    s.add_cluster(&cluster, &patch("controlPlane"));
    let server = &s.site.server;
    s.put_kubeconfig(name, if case["liveCluster"] == true { server.port } else { 1 }, &server.admin_token);
    for (secret, keys) in ["secrets", "base64Secrets"].iter().filter_map(|field| case[field].as_object()).flatten() {
        keys.as_object().unwrap().keys().for_each(|key| s.put_secret(secret, key, secret_value(case, secret, key)));
    }
    let machine = merged(s.machine_spec(&s.config(name), "AWSMachine"), &json!({"clusterName": name}));
    let (kind, spec) = match case["owner"].as_str() {
        Some(kind) => (kind, json!({"clusterName": name, "template": {"spec": machine}})),
        None => ("Machine", merged(machine, case.get("machine").unwrap_or(&json!({})))),
    };
    s.adopt(&s.api.create(&s.core(kind, name).with(json!({"spec": spec}))), json!({"spec": case["spec"]}))
}

/// Each case with its userdata and the cluster facts that it should hold.
fn publish_all(sites: &Sites) -> Vec<(Value, String, Value)> {
    let s = Scenario::new(sites.plain());
    let cases = load("arrives.yaml");
    cases.iter().for_each(|case| drop(apply(&s, case).unwrap()));
    let _controller = s.start_controller(&[]);
    let certificate = to_base64(s.site.server.certificate.as_bytes());
    let usual = json!({"name": EKS_NAME, "apiServerEndpoint": ENDPOINT, "certificateAuthority": certificate, "cidr": "10.96.0.0/12"});
    let publish = |case: Value| {
        let userdata = s.userdata(text(&case["name"]));
        assert!(userdata.is_ascii() && userdata.len() <= 16_384, "{}", case["name"]);
        let cluster = merged(usual.clone(), case.pointer("/expect/nodeConfig/cluster").unwrap_or(&json!({})));
        (case, userdata, cluster)
    };
    cases.into_iter().map(publish).collect()
}

fn cloud_init_reads_what_each_spec_says(sites: &Sites) {
    let published = publish_all(sites);
    let verdicts = judge::cloud_init(&published.iter().map(|(_, userdata, _)| userdata.clone()).collect::<Vec<_>>());
    for ((case, _, cluster), verdict) in published.iter().zip(verdicts) {
        assert_eq!(verdict["schemaErrors"], json!([]), "{}", case["name"]);
        expect::node_config(&verdict["nodeConfigs"][0]["spec"], &case["spec"], cluster);
        expect::cloud_init(&verdict, &case["spec"], &|key| secret_value(case, text(&key["name"]), text(&key["key"])));
    }
}

fn nodeadm_reads_what_each_spec_says(sites: &Sites) {
    recording::check("cases.nodeadm", |answers| compare_with_nodeadm(sites, answers));
}

fn replay_nodeadm_reads_what_each_spec_says(sites: &Sites) {
    recording::replay("cases.nodeadm", |answers| compare_with_nodeadm(sites, answers));
}

fn compare_with_nodeadm(sites: &Sites, answers: &Answers) {
    answers.mask(&to_base64(sites.plain().server.certificate.as_bytes()), "CERTIFICATE");
    for (case, userdata, cluster) in publish_all(sites) {
        let read = answers.to(text(&case["name"]), &judge::node_config_parts(&userdata), || judge::nodeadm(&userdata));
        expect::node_config(&read, &case["spec"], &cluster);
    }
}

fn each_refused_case_is_refused_by_name(sites: &Sites) {
    let s = Scenario::new(sites.plain());
    let _controller = s.start_controller(&[]);
    for case in load("refused.yaml") {
        apply(&s, &case).unwrap();
        s.await_complaint(text(&case["name"]), "Ready", text(&case["refuse"]));
    }
    assert!(s.secrets("bootstrap").is_empty());
}
