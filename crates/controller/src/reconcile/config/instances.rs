//! Which of a pool's instances run earlier userdata.
//!
//! Neither Cluster API nor CAPA tells what an instance launched with, or when. So whenever a pool's userdata is
//! written, the instances that the MachinePool lists are recorded with it. That list lags, so an instance that shows up
//! before CAPA has taken the new userdata is recorded too, as unknown.

use std::collections::BTreeSet;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use nodeadm_api::keys;
use nodeadm_api::views::{MachineGroup, Meta, NodeRef};
use nodeadm_lifecycle::digests::Digests;
use nodeadm_lifecycle::named_inputs::NamedInputs;
use nodeadm_node::encoding::digest_fields;
use serde::{Deserialize, Serialize};

use crate::state::Run;

/// Enough for some 4,000 instances with their Nodes, and well within what a Secret's annotations may hold.
const LONGEST_RECORD: usize = 128 << 10;
const NOT_RECORDED: &str = "too many";
/// CAPA lists the instances in the reconcile that makes the launch template's version, and Cluster API copies the list.
const LISTING_SECONDS: i64 = 10;

/// What Cluster API and CAPA say of a pool just now.
pub struct Listing {
    /// Short digests of the instances' provider IDs.
    running: BTreeSet<String>,
    /// Short digests of the Nodes' names and UIDs.
    nodes: BTreeSet<String>,
    /// How many instances the pool wants beyond those that it lists.
    unlisted: usize,
    launch_template_version: Option<String>,
    /// In seconds since 1970.
    now: i64,
}

impl Listing {
    pub fn of(run: &Run<'_>, pool: &MachineGroup) -> Listing {
        let infrastructure = run.infrastructure(&pool.machine().infrastructure_ref);
        let version = infrastructure.as_ref().and_then(|it| it.launch_template_version()).map(str::to_owned);
        let has_launched_none = infrastructure.is_some() && version.is_none() && pool.instances().is_empty();
        let wanted = pool.spec.replicas.filter(|_| !has_launched_none).unwrap_or_default();
        Listing {
            running: shortened(pool.instances()),
            nodes: pool.nodes().iter().map(short_node).collect(),
            unlisted: wanted.saturating_sub(pool.instances().len()),
            launch_template_version: version,
            now: Timestamp::now().as_second(),
        }
    }
}

/// Instances that launched with the same userdata.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Cohort {
    /// The digest of the node that they got, if it is known.
    pub content: Option<String>,
    pub named: NamedInputs,
    /// Short digests of their provider IDs.
    pub instances: BTreeSet<String>,
    /// Short digests of the Nodes that they had when the next userdata was written.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub nodes: BTreeSet<String>,
    /// While this is set, instances that are in no cohort join this one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub open: Option<Open>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Open {
    /// CAPA has not yet replaced this version of the launch template.
    DuringVersion(String),
    /// CAPA has just replaced it. The time is in seconds since 1970.
    Until(i64),
    /// CAPA names no version, and this many instances were not listed at the write.
    ForUnlisted(usize),
}

/// The running instances that did not launch with the Secret's userdata, or may not have.
pub fn earlier(secret: &Meta, listing: &Listing, salt: Option<&str>) -> Vec<Cohort> {
    let current = Some(content(&Digests::of_secret(secret)));
    let cohorts = still_running(secret, listing).into_iter();
    let earlier = cohorts.filter(|cohort| !cohort.instances.is_empty() && cohort.content != current);
    earlier.map(|cohort| Cohort { named: cohort.named.clone().salted(salt), ..cohort }).collect()
}

/// A pool's instances and Nodes, by whether they may have the Secret's userdata.
pub struct Census {
    /// The provider IDs of the instances that are not known to have other userdata.
    pub instances: Vec<String>,
    /// The names of the Nodes that are not known to be of other instances.
    pub nodes: Vec<String>,
    /// How many of those Nodes may be of other userdata after all.
    pub doubtful: usize,
    /// How many instances have other userdata.
    pub old_instances: usize,
    /// How many instances the pool should have.
    pub wanted: usize,
}

pub fn census(secret: &Meta, pool: &MachineGroup, listing: &Listing) -> Census {
    let current = Some(content(&Digests::of_secret(secret)));
    let earlier = still_running(secret, listing).into_iter().filter(|cohort| cohort.content != current);
    let (old, unknown): (Vec<Cohort>, Vec<Cohort>) =
        earlier.partition(|it| it.content.is_some() || !it.nodes.is_empty());
    let instances = pool.instances().iter().filter(|id| old.iter().all(|it| !it.instances.contains(&short(id))));
    let nodes = pool.nodes().iter().filter(|node| old.iter().all(|it| !it.nodes.contains(&short_node(node))));
    Census {
        instances: instances.cloned().collect(),
        nodes: nodes.map(|node| node.name.to_string()).collect(),
        doubtful: old.iter().chain(&unknown).map(|it| it.instances.len().saturating_sub(it.nodes.len())).sum(),
        old_instances: old.iter().map(|cohort| cohort.instances.len()).sum(),
        wanted: pool.spec.replicas.unwrap_or_default(),
    }
}

/// The annotation to store with `wanted`. `outgoing` is the Secret until now, and its digests unless it was edited by hand.
pub fn record(outgoing: Option<(&Meta, Option<&Digests>)>, listing: &Listing, wanted: &Digests) -> String {
    let (secret, digests) = outgoing.unzip();
    let digests = digests.flatten();
    let mut cohorts = secret.map(|secret| still_running(secret, listing)).unwrap_or_default();
    if digests.is_none_or(|outgoing| wanted.changes_node(outgoing)) {
        let instances = in_no_cohort(&cohorts, listing).collect();
        cohorts.iter_mut().for_each(|cohort| cohort.open = None);
        // A Secret that CAPA's provider wrote has no digest.
        let content = digests.filter(|outgoing| !outgoing.fingerprint.spec.is_empty()).map(content);
        let named = digests.map(|outgoing| outgoing.named.clone()).unwrap_or_default();
        let nodes = listing
            .nodes
            .iter()
            .filter(|it| cohorts.iter().all(|cohort| !cohort.nodes.contains(*it)))
            .cloned()
            .collect();
        cohorts.push(Cohort { content, named, instances, nodes, open: None });
        let open = match listing.launch_template_version.clone() {
            Some(version) => Open::DuringVersion(version),
            None => Open::ForUnlisted(listing.unlisted),
        };
        let open = Some(open).filter(|open| secret.is_some() && *open != Open::ForUnlisted(0));
        cohorts.push(Cohort { open, ..Default::default() });
    }
    annotation(cohorts)
}

/// Returns the annotation to store if an open cohort has gained instances or closed, and when to check it again.
pub fn follow(secret: &Meta, listing: &Listing) -> (Option<String>, Option<Duration>) {
    let stored = stored(secret).unwrap_or_default();
    let Some(before) = stored.iter().find_map(|cohort| cohort.open.clone()) else { return (None, None) };
    let cohorts = still_running(secret, listing);
    let after = cohorts.iter().find_map(|cohort| cohort.open.clone());
    let look_again = match after {
        Some(Open::Until(time)) => Some(Duration::from_secs(time.abs_diff(listing.now))),
        _ => None,
    };
    ((after != Some(before)).then(|| annotation(cohorts)), look_again)
}

/// `None` if the instances are unknown.
fn stored(secret: &Meta) -> Option<Vec<Cohort>> {
    match secret.annotations.get(keys::EARLIER_INSTANCES) {
        Some(record) => serde_json::from_str(record).ok(),
        // A Secret that took the place of other userdata has a version.
        None => (!secret.annotations.has(keys::USERDATA_VERSION)).then(Vec::new),
    }
}

fn still_running(secret: &Meta, listing: &Listing) -> Vec<Cohort> {
    let all_unknown = || vec![Cohort { instances: listing.running.clone(), ..Default::default() }];
    let mut cohorts = stored(secret).unwrap_or_else(all_unknown);
    let mut newcomers: Vec<String> = in_no_cohort(&cohorts, listing).collect();
    for cohort in &mut cohorts {
        cohort.instances.retain(|instance| listing.running.contains(instance));
        cohort.nodes.retain(|node| listing.nodes.contains(node));
        let Some(open) = cohort.open.take() else { continue };
        cohort.open = match open {
            Open::DuringVersion(version)
                if listing.launch_template_version.as_ref().is_some_and(|now| *now != version) =>
            {
                Some(Open::Until(listing.now + LISTING_SECONDS))
            }
            Open::Until(time) if time <= listing.now => None,
            Open::ForUnlisted(count) => {
                newcomers.truncate(count);
                (count > newcomers.len()).then(|| Open::ForUnlisted(count - newcomers.len()))
            }
            open => Some(open),
        };
        cohort.instances.extend(newcomers.drain(..));
    }
    cohorts
}

fn in_no_cohort(cohorts: &[Cohort], listing: &Listing) -> impl Iterator<Item = String> {
    listing.running.iter().filter(|it| cohorts.iter().all(|cohort| !cohort.instances.contains(*it))).cloned()
}

fn annotation(mut cohorts: Vec<Cohort>) -> String {
    cohorts.retain(|cohort| !cohort.instances.is_empty() || !cohort.nodes.is_empty() || cohort.open.is_some());
    let record = serde_json::json!(cohorts).to_string();
    if record.len() <= LONGEST_RECORD { record } else { NOT_RECORDED.to_owned() }
}

fn content(digests: &Digests) -> String {
    digests.fingerprint.node.as_ref().map(|node| node.whole.clone()).unwrap_or_else(|| "not recorded".to_owned())
}

fn shortened(provider_ids: &[String]) -> BTreeSet<String> {
    provider_ids.iter().map(|id| short(id)).collect()
}

pub fn short(name: &str) -> String {
    digest_fields([name])[..12].to_owned()
}

/// A Node's name comes from its address, which a later instance can have too.
fn short_node(node: &NodeRef) -> String {
    short(&format!("{} {}", node.name, node.uid))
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

    fn listing(instances: impl Iterator<Item = String>) -> Listing {
        Listing {
            running: shortened(&Vec::from_iter(instances)),
            nodes: BTreeSet::new(),
            unlisted: 0,
            launch_template_version: None,
            now: 0,
        }
    }

    fn ids(numbers: &str) -> Listing {
        listing(numbers.chars().map(String::from))
    }

    fn secret(annotations: serde_json::Value) -> Meta {
        serde_json::from_value(json!({"annotations": annotations})).unwrap()
    }

    /// Each cohort as its userdata and its size.
    fn told(secret: &Meta, running: &Listing) -> String {
        let cohorts = earlier(secret, running, None).into_iter();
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
                let node = wanted.fingerprint.node.as_ref().unwrap().to_string();
                last = Some((secret(json!({keys::EARLIER_INSTANCES: record, keys::NODE_DIGEST: node})), wanted));
            }
            assert_eq!(told(&last.unwrap().0, &ids(running)), expected, "{writes}, then {running}");
        }
    }

    #[test]
    fn an_instance_that_is_listed_late_is_not_taken_for_current() {
        let at = |numbers, version: &str, now| Listing {
            launch_template_version: Some(version.into()),
            now,
            ..ids(numbers)
        };
        let stories = [
            (
                at("1", "7", 0),
                vec![
                    (at("12", "7", 99), "a1?1"),
                    (at("12", "8", 100), "a1?1"),
                    (at("123", "8", 110), "a1?2"),
                    (at("1234", "8", 111), "a1?2"),
                    (at("45", "8", 112), ""),
                ],
            ),
            (
                Listing { unlisted: 2, ..ids("1") },
                vec![(ids("12"), "a1?1"), (ids("123"), "a1?2"), (ids("1234"), "a1?2"), (ids("4"), "")],
            ),
        ];
        for (at_the_write, later) in stories {
            let mut stored = record(Some((&secret(json!({})), Some(&digests('a')))), &at_the_write, &digests('b'));
            for (listing, wanted) in later {
                stored = follow(&secret(json!({keys::EARLIER_INSTANCES: stored})), &listing).0.unwrap_or(stored);
                assert_eq!(told(&secret(json!({keys::EARLIER_INSTANCES: stored})), &listing), wanted);
            }
        }
    }

    #[test]
    fn without_a_record_only_a_secret_that_never_changed_is_known() {
        assert_eq!(told(&secret(json!({})), &ids("12")), "");
        assert_eq!(told(&secret(json!({keys::USERDATA_VERSION: "1"})), &ids("12")), "?2");
        let many = listing((0..10_000).map(|number| number.to_string()));
        let record = record(Some((&secret(json!({})), Some(&digests('a')))), &many, &digests('b'));
        assert_eq!(told(&secret(json!({keys::EARLIER_INSTANCES: record})), &many), "?10000");
    }
}
