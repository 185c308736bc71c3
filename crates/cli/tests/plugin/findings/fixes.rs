//! Doing as a finding says must end it and draw no other. `fixes.yaml` holds the node groups and describes its format.

use std::collections::{BTreeMap, BTreeSet};

use nodeadm_checks::rules;
use nodeadm_e2e::api::{text, yaml_documents};
use nodeadm_node::encoding::to_base64;
use serde::Deserialize;
use serde_json::{Value, json};

use super::examples::{check, findings_of_example};

const CERTIFICATE: &str = include_str!("ca.crt");

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    rule: String,
    broken: Option<String>,
    fixes: BTreeMap<String, String>,
}

fn entries() -> Vec<Entry> {
    let entries = yaml_documents(include_str!("fixes.yaml"));
    Vec::from_iter(entries.into_iter().map(|entry| serde_json::from_value(entry).unwrap()))
}

fn findings(group: &str) -> Vec<Value> {
    let group = group.replace("<a certificate>", &json!(CERTIFICATE).to_string());
    check(&group.replace("<a certificate in base64>", &to_base64(CERTIFICATE.as_bytes())))
}

fn faults(entry: &Entry) -> Vec<String> {
    let rule = rules::by_id(&entry.rule).unwrap_or_else(|| panic!("there is no rule {}", entry.rule));
    let before = entry.broken.as_deref().map_or_else(|| findings_of_example(rule), findings);
    let mut faults = Vec::new();
    for (words, mended) in &entry.fixes {
        if !before.iter().any(|finding| finding["rule"] == rule.id && text(&finding["fix"]).contains(words)) {
            faults.push(format!("{}: no fix says {words:?} in {}", rule.id, json!(before)));
        }
        // An error that the spec consents to is still shown, as a warning.
        let consents = mended.contains(&format!("ignoreChecks: [{}]", rule.id));
        let mut after = findings(mended);
        after.retain(|finding| !(consents && finding["rule"] == rule.id && finding["severity"] == "warning"));
        if !after.is_empty() {
            faults.push(format!("{}: {words:?} leads to {}", rule.id, json!(after)));
        }
    }
    faults
}

#[test]
fn following_a_fix_draws_no_finding() {
    let faults = Vec::from_iter(entries().iter().flat_map(faults));
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn every_rule_with_an_example_has_an_entry() {
    let covered = BTreeSet::from_iter(entries().into_iter().filter(|it| !it.fixes.is_empty()).map(|it| it.rule));
    let missing = rules::ALL.iter().filter(|rule| !rule.example.is_empty() && !covered.contains(rule.id));
    assert_eq!(Vec::from_iter(missing.map(|rule| rule.id)), [""; 0]);
}
