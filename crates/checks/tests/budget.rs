//! One render has one budget, to which every use of a value is charged. The corpus holds what must still fit in it.

mod common;

use common::*;
use nodeadm_api::spec::Spec;
use nodeadm_checks::{Refusal, Rendered};
use nodeadm_node::encoding::{gzip, to_base64};
use nodeadm_node::facts::ClusterFacts;
use nodeadm_node::{Inputs, References, describe, estimated_work, references_of};
use serde_json::{Value, json};

fn thousand(item: impl Fn(usize) -> Value) -> Value {
    (0..1000).map(item).collect()
}

fn from(kind: &str) -> Value {
    json!({kind: {"name": "s", "key": "k"}})
}

fn users() -> Value {
    json!({"users": thousand(|index| json!({"name": format!("u{index}"), "lockPassword": false, "passwdFrom": from("secret")}))})
}

fn trusted_cas() -> Value {
    json!({"trustedCAs": thousand(|_| json!({"contentFrom": from("secret")}))})
}

fn mirrors(host: &str, field: &str, value: Value) -> Value {
    let mirrors = thousand(|index| json!({"url": format!("https://m/{index}"), field: value}));
    json!({"containerd": {"registries": [{"host": host, "mirrors": mirrors}]}})
}

fn mirror_cas() -> Value {
    mirrors("a", "ca", json!({"contentFrom": from("secret")}))
}

fn logins() -> Value {
    mirrors("a", "auth", json!({"secret": {"name": "s"}}))
}

fn files(encoding: Option<&str>, template: bool) -> Value {
    let file = |index| json!({"path": format!("/{index}"), "encoding": encoding, "template": template, "contentFrom": from("configMap")});
    json!({"files": thousand(file)})
}

/// The fields at which `input-limit` refuses it.
fn past_limit(outcome: Result<Rendered, Refusal>) -> Vec<String> {
    let findings = outcome.err().map(|refusal| refusal.findings).unwrap_or_default();
    findings.iter().filter(|finding| finding.rule.id == "input-limit").map(|finding| finding.path.to_string()).collect()
}

/// Every reference has the same value.
fn with_inputs<T>(spec: Value, value: &[u8], work: impl FnOnce(Inputs) -> T) -> T {
    let spec: Spec = serde_json::from_value(spec).unwrap();
    let references: References = references_of(&spec).into_iter().map(|key| (key, Ok(value.into()))).collect();
    work(Inputs {
        spec: &spec,
        cluster: &cluster(),
        node_group: &node_group("v1.34.0"),
        references: &references,
        payload_store: &Default::default(),
    })
}

#[test]
fn a_large_value_that_is_used_often_is_refused_at_the_use_that_exceeds_the_budget() {
    let large = "TUlJ".repeat(225_000);
    let certificate = format!("-----BEGIN CERTIFICATE-----\n{large}\n-----END CERTIFICATE-----\n");
    let docker = json!({"auths": {"m": {"auth": large}}}).to_string();
    let mirror = |rest: &str| format!("containerd.registries[0].mirrors{rest}");
    let cases = [
        (users(), json!({"k": large}), "users[9].passwdFrom".to_owned()),
        (trusted_cas(), json!({"k": certificate}), "trustedCAs[8]".to_owned()),
        (mirror_cas(), json!({"k": certificate}), mirror("[8].ca")),
        (logins(), json!({"token": large}), mirror("[8].auth")),
        (logins(), json!({"username": "u", "password": large}), mirror("[6].auth")),
        (logins(), json!({".dockerconfigjson": docker}), mirror("[8].auth")),
    ];
    for (spec, values, field) in cases {
        assert_eq!(past_limit(render_with(spec, &values)), [format!("spec.{field}")]);
    }
}

#[test]
fn work_that_comes_to_nothing_is_charged_too() {
    let unused = format!("{{{{#unless cluster.name}}}}{}{{{{/unless}}}}", "x".repeat(1_000_000));
    let mut damaged = gzip(&vec![0; 1_000_000]);
    damaged.pop();
    let cases = [
        (files(Some("gzip+base64"), true), to_base64(&gzip(unused.as_bytes())), "files[4].contentFrom"),
        (files(Some("gzip+base64"), false), to_base64(&damaged), "files[8].contentFrom"),
        (files(Some("base64"), false), " ".repeat(900_000), "files[9].contentFrom"),
        (files(None, true), "x".repeat(900_000) + "{{", "files[4].contentFrom"),
        (users(), "x".repeat(900_000) + "\0", "users[9].passwdFrom"),
    ];
    for (spec, value, field) in cases {
        assert_eq!(past_limit(render_with(spec, &json!({"k": value}))), [format!("spec.{field}")]);
    }
}

#[test]
fn a_fact_is_charged_at_each_tag_that_names_it() {
    let cluster = ClusterFacts { region: "r".repeat(1024), ..cluster() };
    let values = json!({"k": "{{#if cluster.region}}{{/if}}".repeat(500)});
    let outcome = render_for(files(None, true), &cluster, &node_group("v1.34.0"), &values);
    assert_eq!(past_limit(outcome), ["spec.files[14].contentFrom"]);
}

#[test]
fn a_spec_of_too_many_maps_is_refused() {
    let outcome = |users: usize| {
        let file = json!({"path": "/a", "contentFrom": {"configMap": {"name": "a", "key": "a"}}});
        let users = Vec::from_iter((0..users).map(|index| json!({"name": format!("u{index}")})));
        let spec = json!({"files": thousand(|_| file.clone()), "users": users, "ntp": {}, "trustedCAs": thousand(|_| json!({"content": "a"}))});
        let Err(refusal) = with_inputs(spec, b"x", |inputs| nodeadm_checks::judge(inputs.into())) else {
            return String::new();
        };
        refusal.to_string()
    };
    assert!(outcome(1000).contains("maps in all, and the limit is 5000") && !outcome(900).contains("maps in all"));
}

#[test]
fn the_spec_and_the_facts_are_charged_too() {
    let large = "x".repeat(9 << 20);
    assert_eq!(past_limit(render(json!({"postNodeadmCommands": [large]}))), ["spec.postNodeadmCommands"]);
    let cluster = ClusterFacts { region: large, ..cluster() };
    assert_eq!(past_limit(render_for(json!({}), &cluster, &node_group(""), &Value::Null)), ["spec.cluster"]);
    // A port may start with any number of zeros.
    let host = format!("a:{}1", "0".repeat(500_000));
    let outcome = render(mirrors(&host, "ca", json!({"content": CERTIFICATE})));
    assert_eq!(past_limit(outcome), ["spec.containerd.registries[0].mirrors[7].ca"]);
}

#[test]
fn a_shared_value_that_is_unusable_is_parsed_once_and_refused_for_what_it_is() {
    let values = json!({"k": "x".repeat(900_000), ".dockerconfigjson": json!(["x".repeat(900_000)]).to_string()});
    for (mut spec, rule) in
        [(trusted_cas(), "certificate"), (mirror_cas(), "certificate"), (logins(), "reference-missing")]
    {
        spec["secretsManager"] = json!({"mode": "Fetch"});
        let mut rules = refused_by(render_with(spec, &values));
        rules.dedup();
        assert_eq!(rules, [rule]);
    }
}

#[test]
fn a_description_stays_within_the_budget() {
    let settings = with_inputs(users(), &[b'x'; 900_000], describe);
    assert_eq!(settings.keys().filter(|name| name.ends_with(".passwd")).count(), 9);
}

#[test]
fn the_estimate_counts_every_use() {
    let estimate =
        |spec: &Value, bytes| with_inputs(spec.clone(), &vec![b'x'; bytes], |inputs| estimated_work(inputs, 0));
    for spec in [users(), trusted_cas(), mirror_cas(), logins(), files(None, false)] {
        assert!(estimate(&spec, 100) - estimate(&spec, 0) >= 1000 * 100, "{:.60}", spec.to_string());
    }
    assert!(estimate(&json!({}), 0) < 1000);
    for expanding in [json!({"path": "/a", "encoding": "gzip"}), json!({"path": "/a", "template": true})] {
        assert!(estimate(&json!({"files": [expanding]}), 0) > 1 << 20);
    }
}
