//! Any strings in any field come back unchanged. `SEED` and `CASES` give other and longer runs.

use fastrand::Rng;
use nodeadm_e2e::recording::{self, Answers};
use nodeadm_e2e::strings::{self, any, without};
use nodeadm_e2e::tools::Need;
use nodeadm_e2e::{expect, judge, offline};
use nodeadm_node::facts::ClusterFacts;
use serde_json::{Value, json};

use crate::{NOTHING, Sites, Test, tests};

pub fn tests() -> Vec<Test> {
    let mut all = tests![[Need::CloudInit]; cloud_init_reads_any_strings_back];
    all.extend(tests![[Need::Program("nodeadm")]; nodeadm_reads_any_strings_back]);
    all.extend(tests![NOTHING; key_order_changes_no_byte, replay_nodeadm_reads_any_strings_back]);
    all
}

const CASES: u64 = 200;
/// Only the first cases are recorded, to keep the file small.
const RECORDED_CASES: usize = 60;

struct Case {
    spec: Value,
    cluster: ClusterFacts,
    referenced: Vec<u8>,
}

impl Case {
    fn userdata(&self) -> String {
        let rendered = offline::render(&self.spec.to_string(), &self.cluster, &self.referenced);
        let userdata = rendered.unwrap_or_else(|refusal| panic!("{refusal}\n{}", self.spec)).userdata;
        assert!(userdata.is_ascii() && userdata.len() <= 16_384);
        userdata
    }
}

fn cases() -> Vec<Case> {
    generate(&mut strings::seeded(), strings::setting("CASES", CASES) as usize)
}

fn generate(rng: &mut Rng, count: usize) -> Vec<Case> {
    let case = |number| {
        // Some are too large to stay plain: first the cloud-config, then the script too.
        let bulk = |every| if number % every == 0 { "# filler\n".repeat(2000) } else { String::new() };
        Case {
            spec: spec(rng, &bulk(4), &bulk(6)),
            cluster: ClusterFacts { name: any(rng), ..offline::cluster() },
            referenced: (0..rng.usize(..40)).map(|_| rng.u8(..)).collect(),
        }
    };
    (0..count).map(case).collect()
}

fn spec(rng: &mut Rng, file_bulk: &str, script_bulk: &str) -> Value {
    let list = |rng: &mut Rng| json!([any(rng), any(rng)]);
    let map = |rng: &mut Rng| json!({any(rng): any(rng), any(rng): any(rng)});
    let tree = |rng: &mut Rng| json!({any(rng): {any(rng): list(rng), any(rng): [map(rng), 0.25, -3, true]}});
    let path = |rng: &mut Rng| format!("/opt/x{}", without(rng, "/\0"));
    json!({
        "kubelet": {"config": tree(rng), "flags": list(rng), "maxPodsExpression": any(rng)},
        "containerd": {"config": any(rng), "baseRuntimeSpec": tree(rng)},
        "featureGates": {any(rng): true, any(rng): false},
        "instance": {
            "environment": {any(rng): map(rng)},
            "localStorage": {"strategy": "Mount", "mountPath": any(rng)},
            "network": {"nameservers": list(rng), "domains": list(rng)},
        },
        "preNodeadmCommands": [without(rng, "\r\0"), without(rng, "\r\0") + script_bulk],
        "files": [
            {"path": path(rng), "content": any(rng), "permissions": "0640", "append": rng.bool()},
            {"path": path(rng), "content": any(rng) + file_bulk},
            {"path": path(rng), "contentFrom": {"secret": {"name": "s", "key": "k"}}},
        ],
        "users": [{
            "name": any(rng), "gecos": any(rng), "groups": any(rng), "homeDir": any(rng), "shell": any(rng),
            "passwd": any(rng), "primaryGroup": any(rng), "sudo": any(rng), "sshAuthorizedKeys": list(rng),
        }],
        "ntp": {"enabled": rng.bool(), "servers": list(rng)},
        "diskSetup": {
            "partitions": [{"device": any(rng), "layout": rng.bool(), "tableType": any(rng)}],
            "filesystems": [{"device": any(rng), "filesystem": any(rng), "label": any(rng), "partition": any(rng), "extraOpts": list(rng)}],
        },
        "mounts": [list(rng), list(rng)],
    })
}

fn cloud_init_reads_any_strings_back(_: &Sites) {
    let cases = cases();
    let verdicts = judge::cloud_init(&cases.iter().map(Case::userdata).collect::<Vec<_>>());
    for (case, verdict) in cases.iter().zip(verdicts) {
        expect::node_config(
            &verdict["nodeConfigs"][0]["spec"],
            &case.spec,
            &offline::node_config_cluster(&case.cluster),
        );
        expect::cloud_init(&verdict, &case.spec, &|_| case.referenced.clone());
    }
}

fn nodeadm_reads_any_strings_back(_: &Sites) {
    for case in cases().iter().skip(RECORDED_CASES) {
        expect::node_config(
            &judge::nodeadm(&case.userdata()),
            &case.spec,
            &offline::node_config_cluster(&case.cluster),
        );
    }
    recording::check("round_trip.nodeadm", compare_first_cases_with_nodeadm);
}

fn replay_nodeadm_reads_any_strings_back(_: &Sites) {
    recording::replay("round_trip.nodeadm", compare_first_cases_with_nodeadm);
}

fn compare_first_cases_with_nodeadm(answers: &Answers) {
    for (number, case) in generate(&mut answers.rng(), answers.cases(CASES).min(RECORDED_CASES)).iter().enumerate() {
        let userdata = case.userdata();
        let read =
            answers.to(&format!("case {number}"), &judge::node_config_parts(&userdata), || judge::nodeadm(&userdata));
        expect::node_config(&read, &case.spec, &offline::node_config_cluster(&case.cluster));
    }
}

fn shuffled(value: &Value, rng: &mut Rng) -> String {
    match value {
        Value::Array(items) => {
            format!("[{}]", items.iter().map(|item| shuffled(item, rng)).collect::<Vec<_>>().join(","))
        }
        Value::Object(fields) => {
            let mut fields: Vec<_> =
                fields.iter().map(|(key, item)| format!("{}:{}", json!(key), shuffled(item, rng))).collect();
            rng.shuffle(&mut fields);
            format!("{{{}}}", fields.join(","))
        }
        scalar => scalar.to_string(),
    }
}

fn key_order_changes_no_byte(_: &Sites) {
    let rng = &mut strings::seeded();
    for case in cases() {
        let [one, other] =
            [(); 2].map(|()| offline::render(&shuffled(&case.spec, rng), &case.cluster, &case.referenced).unwrap());
        assert_eq!(one.userdata, other.userdata);
        assert!(one.fingerprint == other.fingerprint);
    }
}
