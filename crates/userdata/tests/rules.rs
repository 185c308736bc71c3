//! Each rule's verdict on specs that it must and must not refuse. The expected verdicts are model-labelled.

mod common;

use common::*;
use nodeadm_userdata::rules;
use serde_json::Value;

/// Lines of `verdict | version | spec`, where the verdict lists errors, and warnings after a `~`.
const TABLE: &str = include_str!("rules.txt");

fn verdict(spec: Value, version: &str) -> String {
    let values = serde_json::json!({"k": "value", "lines": "a\nb"});
    let mut cluster = nodeadm_userdata::facts::ClusterFacts { is_range_declared: true, ..cluster() };
    let facts = [
        ("apiServerEndpoint", &mut cluster.endpoint),
        ("certificateAuthority", &mut cluster.certificate_authority),
        ("cidr", &mut cluster.service_range),
    ];
    for (field, fact) in facts {
        spec["cluster"][field].as_str().into_iter().for_each(|given| *fact = given.to_owned());
    }
    let findings = render_for(spec, &cluster, &node_group(version), &values)
        .map_or_else(|refusal| refusal.findings, |rendered| rendered.warnings);
    let mut ids: Vec<String> = findings
        .iter()
        .map(|finding| format!("{}{}", if finding.is_error() { "" } else { "~" }, finding.rule.id))
        .collect();
    ids.sort();
    ids.dedup();
    if ids.is_empty() { "ok".to_owned() } else { ids.join(" ") }
}

#[test]
fn each_spec_gets_its_verdict() {
    let wrong = TABLE.lines().filter(|line| !line.is_empty()).filter_map(|line| {
        let [wanted, version, spec] = line.splitn(3, " | ").collect::<Vec<_>>()[..] else { panic!("{line}") };
        let found = verdict(
            serde_yaml::from_str(&format!("{{{spec}}}")).unwrap_or_else(|error| panic!("{line}: {error}")),
            version,
        );
        (found != wanted).then(|| format!("{found}, not: {line}"))
    });
    assert_eq!(wrong.collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn every_rule_has_a_case_here_or_a_test_of_its_own() {
    let elsewhere =
        "syntax schema input-limit unrenderable userdata-size payload-size capa-secrets-manager ami-lookup capa-prunes";
    let verdicts = TABLE.lines().flat_map(|line| line.split(" | ").next().unwrap().split([' ', '~']));
    let covered: Vec<&str> = verdicts.chain(elsewhere.split(' ')).collect();
    assert_eq!(rules::ALL.iter().map(|rule| rule.id).filter(|id| !covered.contains(id)).collect::<Vec<_>>(), [""; 0]);
}
