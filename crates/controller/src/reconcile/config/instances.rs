//! Which of a pool's instances run earlier userdata.
//!
//! Neither Cluster API nor CAPA tells what an instance launched with, or when. So whenever a pool's userdata is
//! written, the instances that the MachinePool lists are recorded with it.

use std::collections::BTreeSet;

use nodeadm_api::keys;
use nodeadm_api::views::Meta;
use nodeadm_lifecycle::digests::Digests;
use nodeadm_lifecycle::named_inputs::NamedInputs;
use nodeadm_node::encoding::digest_fields;
use serde::{Deserialize, Serialize};

/// Enough for some 4,000 instances, and well within what a Secret's annotations may hold.
const LONGEST_RECORD: usize = 64 << 10;
const NOT_RECORDED: &str = "too many";

/// Instances that launched with the same earlier userdata.
#[derive(Default, Serialize, Deserialize)]
pub struct Cohort {
    /// The digest of the node that they got, if it is known.
    pub content: Option<String>,
    pub named: NamedInputs,
    /// Short digests of their provider IDs.
    pub instances: BTreeSet<String>,
}

/// Those of the `running` instances that did not launch with the Secret's userdata, or may not have.
pub fn earlier(secret: &Meta, running: &[String]) -> Vec<Cohort> {
    let recorded = match secret.annotations.get(keys::EARLIER_INSTANCES) {
        Some(record) => serde_json::from_str(record).ok(),
        // A Secret that took the place of other userdata has a version.
        None => (!secret.annotations.has(keys::USERDATA_VERSION)).then(Vec::new),
    };
    still_running(recorded, running)
}

/// The annotation to store with `wanted`. `outgoing` is the Secret until now, and its digests unless it was edited by hand.
pub fn record(outgoing: Option<(&Meta, Option<&Digests>)>, running: &[String], wanted: &Digests) -> String {
    let (secret, digests) = outgoing.unzip();
    let cohorts = secret.map(|secret| earlier(secret, running)).unwrap_or_default();
    let record = serde_json::json!(carried_over(cohorts, digests.flatten(), running, wanted)).to_string();
    if record.len() <= LONGEST_RECORD { record } else { NOT_RECORDED.to_owned() }
}

fn still_running(recorded: Option<Vec<Cohort>>, running: &[String]) -> Vec<Cohort> {
    let running = shortened(running);
    let mut cohorts = recorded.unwrap_or_else(|| vec![Cohort { instances: running.clone(), ..Default::default() }]);
    for cohort in &mut cohorts {
        cohort.instances.retain(|instance| running.contains(instance));
    }
    cohorts.retain(|cohort| !cohort.instances.is_empty());
    cohorts
}

fn carried_over(
    mut cohorts: Vec<Cohort>,
    outgoing: Option<&Digests>,
    running: &[String],
    wanted: &Digests,
) -> Vec<Cohort> {
    let mut instances = shortened(running);
    for instance in cohorts.iter().flat_map(|cohort| &cohort.instances) {
        instances.remove(instance);
    }
    if outgoing.is_none_or(|outgoing| wanted.changes_node(outgoing)) {
        // A Secret that CAPA's provider wrote has no digest.
        let content = outgoing.filter(|outgoing| !outgoing.fingerprint.spec.is_empty()).map(content);
        let named = outgoing.map(|outgoing| outgoing.named.clone()).unwrap_or_default();
        cohorts.push(Cohort { content, named, instances });
    }
    let is_current = |cohort: &Cohort| cohort.content == Some(content(wanted));
    cohorts.retain(|cohort| !cohort.instances.is_empty() && !is_current(cohort));
    cohorts
}

fn content(digests: &Digests) -> String {
    digests.fingerprint.node.as_ref().map(|node| node.whole.clone()).unwrap_or_default()
}

fn shortened(provider_ids: &[String]) -> BTreeSet<String> {
    provider_ids.iter().map(|id| digest_fields([id])[..12].to_owned()).collect()
}

#[cfg(test)]
mod tests {
    use nodeadm_node::{Fingerprint, NodeDigest};
    use serde_json::json;

    use super::*;

    fn digests(letter: char) -> Digests {
        Fingerprint {
            spec: letter.into(),
            node: Some(NodeDigest { whole: letter.into(), settings: letter.into() }),
            ..Default::default()
        }
        .into()
    }

    fn ids(numbers: &str) -> Vec<String> {
        numbers.chars().map(String::from).collect()
    }

    fn secret(annotations: serde_json::Value) -> Meta {
        serde_json::from_value(json!({"annotations": annotations})).unwrap()
    }

    /// Each cohort as its userdata and its size.
    fn told(secret: &Meta, running: &[String]) -> String {
        let cohorts = earlier(secret, running).into_iter();
        cohorts.map(|it| format!("{}{}", it.content.unwrap_or("?".into()), it.instances.len())).collect()
    }

    #[test]
    fn instances_are_followed_through_edits_and_reverts() {
        // Each write is the userdata's letter, and then the instances that run at the time.
        let rows = [
            ("a", "12", ""),
            ("a b12", "123", "a2"),
            ("a b12", "23", "a1"),
            ("a b12", "34", ""),
            ("a b12 c123", "1234", "a2b1"),
            ("a b12 a123", "123", "b1"),
            ("a b12 a12", "12", ""),
            ("a12", "123", "?2"),
            ("a1 b12", "12", "?1a1"),
        ];
        for (writes, running, expected) in rows {
            let mut last: Option<(Meta, Digests)> = None;
            for write in writes.split(' ') {
                let wanted = digests(write.chars().next().unwrap());
                let outgoing = last.as_ref().map(|(secret, digests)| (secret, Some(digests)));
                let record = record(outgoing, &ids(&write[1..]), &wanted);
                last = Some((secret(json!({keys::EARLIER_INSTANCES: record})), wanted));
            }
            assert_eq!(told(&last.unwrap().0, &ids(running)), expected, "{writes}, then {running}");
        }
    }

    #[test]
    fn without_a_record_only_a_secret_that_never_changed_is_known() {
        assert_eq!(told(&secret(json!({})), &ids("12")), "");
        assert_eq!(told(&secret(json!({keys::USERDATA_VERSION: "1"})), &ids("12")), "?2");
        let many: Vec<String> = (0..5000).map(|number| number.to_string()).collect();
        let record = record(Some((&secret(json!({})), Some(&digests('a')))), &many, &digests('b'));
        assert_eq!(told(&secret(json!({keys::EARLIER_INSTANCES: record})), &many), "?5000");
    }
}
