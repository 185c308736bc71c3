//! Whether a pool's instances join.
//!
//! Cluster API lists a pool's instances and its Nodes, and does not say which belongs to which. So they are counted.

use std::collections::BTreeSet;
use std::time::Duration;

use nodeadm_lifecycle::join::{JoinFailure, NodeResult};
use nodeadm_node::encoding::digest_fields;

use super::super::instances::{Census, short};
use super::{Evidence, Progress};
use crate::state::Sightings;

/// Also says when to look again.
pub(super) fn progress(
    census: &Census,
    evidence: Evidence,
    holds_turn: bool,
    sightings: &mut Option<Sightings>,
) -> (Progress, Option<Duration>) {
    let mut record = evidence.record.clone();
    // Once a node has proved the userdata and no refresh is under way, later ones are not asked for their results.
    let asks = evidence.reports && (!record.joined || holds_turn || record.failure.is_some());
    let result = |node: &String| if asks { evidence.results.found.get(node) } else { Some(&NodeResult::Succeeded) };
    let passed = census.nodes.iter().filter(|node| result(node) == Some(&NodeResult::Succeeded)).count();
    let failed_step = census.nodes.iter().find_map(|node| match result(node) {
        Some(NodeResult::Failed { step }) => Some(JoinFailure::of_step(step, node)),
        _ => None,
    });
    let (overdue, look_again) = overdue(census, &evidence, sightings);
    let nodes = digest_fields(&census.nodes);
    record.joined |= passed > census.doubtful;
    let has_recovered = passed > 0 && passed >= census.instances.len();
    record.failure = match (record.failure, failed_step.or(overdue)) {
        (Some(recorded), None) if has_recovered && recorded.nodes != nodes => None,
        (Some(recorded), _) => Some(recorded),
        (None, seen) => seen.map(|failure| JoinFailure { nodes, ..failure }),
    };
    let is_finished =
        census.old_instances == 0 && passed >= census.instances.len().max(census.wanted) && record.failure.is_none();
    let awaited = if asks { census.nodes.clone() } else { Vec::new() };
    (Progress { record, overdue: None, awaited, is_finished }, look_again)
}

/// A failure if more instances are overdue than there are Nodes that they could have.
fn overdue(
    census: &Census,
    evidence: &Evidence,
    sightings: &mut Option<Sightings>,
) -> (Option<JoinFailure>, Option<Duration>) {
    // What has joined before stays joined, even if its Node is gone or cannot be seen.
    if census.nodes.len() >= census.instances.len() || (sightings.is_none() && evidence.record.joined) {
        let proven = census.instances.iter().chain(&census.nodes).map(|name| short(name)).collect();
        *sightings = Some(Sightings { proven, ..Default::default() });
        return (None, None);
    }
    let Sightings { first_seen, proven } = sightings.get_or_insert_default();
    let unproven: BTreeSet<&String> = census.instances.iter().filter(|it| !proven.contains(&short(it))).collect();
    *first_seen = unproven.into_iter().map(|it| (it.clone(), *first_seen.get(it).unwrap_or(&evidence.now))).collect();
    let nodes = census.nodes.iter().filter(|node| !proven.contains(&short(node))).count();
    let overdue: Vec<_> = first_seen.iter().filter(|(_, seen)| evidence.time_left(**seen).is_none()).collect();
    let failure = (overdue.len() > nodes).then(|| JoinFailure::of_timeout(if nodes == 0 { overdue[0].0 } else { "" }));
    (failure, first_seen.values().filter_map(|seen| evidence.time_left(*seen)).min())
}

#[cfg(test)]
mod tests {
    use k8s_openapi::jiff::Timestamp;
    use nodeadm_lifecycle::join::JoinRecord;

    use super::*;
    use crate::state::NodeResults;

    /// Each look is the minute, the instances as digits, and their Nodes as letters. A capital letter reports a failure.
    fn followed(looks: &str, reports: bool, doubtful: usize) -> String {
        let (mut record, mut sightings, mut told) = (JoinRecord::default(), None, String::new());
        for look in looks.split(' ') {
            let (minute, names) = look.split_once(':').unwrap();
            let of = |is: fn(&char) -> bool| Vec::from_iter(names.chars().filter(is).map(String::from));
            let (instances, nodes) = (of(char::is_ascii_digit), of(char::is_ascii_alphabetic));
            let result = |node: &String| NodeResult::parse(if node.as_str() < "a" { "failed: x" } else { "succeeded" });
            let found = nodes.iter().map(|node| (node.clone(), result(node).unwrap())).collect();
            let evidence = Evidence {
                record,
                reports,
                results: NodeResults { found, trouble: None },
                now: Timestamp::from_second(60 * minute.parse::<i64>().unwrap()).unwrap(),
                timeout: Duration::from_secs(300),
            };
            let census = Census { instances, nodes, doubtful, old_instances: 0, wanted: 0 };
            record = progress(&census, evidence, false, &mut sightings).0.record;
            told.push(if record.failure.is_some() {
                '-'
            } else if record.joined {
                '+'
            } else {
                '?'
            });
        }
        told
    }

    #[test]
    fn a_pool_fails_when_an_instance_is_overdue_and_recovers_with_a_new_node() {
        let rows = [
            ("0: 1:1 2:1a", false, 0, "??+"),
            ("0:1 4:12 5:12 6:12ab", false, 0, "??-+"),
            ("0:1 5:1 6: 7:2 8:2a", false, 0, "?---+"),
            ("0:1a 1:12a 6:12a 7:1a 8:13ab", false, 0, "++--+"),
            ("0:12ab 1:12a 9:12a 20:12", false, 0, "++++"),
            ("0:12ab 1:123a 2:123ac 9:123ac", false, 0, "++++"),
            ("0:1a 1:12ab", false, 1, "?+"),
            ("0:1A 1:2a", true, 0, "-+"),
        ];
        for (looks, reports, doubtful, wanted) in rows {
            assert_eq!(followed(looks, reports, doubtful), wanted, "{looks}");
        }
    }
}
