//! Whether one Machine has joined.

use std::time::Duration;

use nodeadm_api::views::Machine;
use nodeadm_lifecycle::join::{JoinFailure, NodeResult};

use super::{Evidence, Progress};
use crate::state::Sightings;

/// Also says when to look again. `has_failed` is what the config's status says.
pub(super) fn progress(
    machine: &Machine,
    evidence: Evidence,
    has_failed: bool,
    sightings: &mut Option<Sightings>,
) -> (Progress, Option<Duration>) {
    let mut progress =
        Progress { record: evidence.record.clone(), overdue: None, awaited: Vec::new(), is_finished: false };
    let (instance, seen) = (&machine.spec.provider_id, sightings.take());
    match machine.node() {
        _ if progress.record.joined || progress.record.failure.is_some() => {}
        Some(_) if !evidence.reports => progress.record.joined = true,
        Some(node) => match evidence.results.found.get(node) {
            Some(NodeResult::Succeeded) => progress.record.joined = true,
            Some(NodeResult::Failed { step }) => progress.record.failure = Some(JoinFailure::of_step(step, node)),
            None => progress.awaited.push(node.to_owned()),
        },
        None if instance.is_empty() => {}
        None => {
            let launched = machine.launched().unwrap_or_else(|| {
                let seen = sightings.insert(seen.unwrap_or_default());
                *seen.first_seen.entry(instance.clone()).or_insert(evidence.now)
            });
            match evidence.time_left(launched).filter(|_| !has_failed) {
                Some(time_left) => return (progress, Some(time_left)),
                None => progress.overdue = Some(JoinFailure::of_timeout(instance)),
            }
        }
    }
    (progress, None)
}

#[cfg(test)]
mod tests {
    use nodeadm_lifecycle::join::JoinRecord;
    use serde_json::json;

    use super::*;
    use crate::state::NodeResults;

    /// `words` say what is so. The timeout is five minutes.
    fn told(words: &str) -> &'static str {
        let has = |word: &str| words.split(' ').any(|it| it == word);
        let launched = if has("long-ago") { "2026-01-01T00:00:00Z" } else { "2026-01-01T00:09:00Z" };
        let machine = json!({
            "spec": {"providerID": if has("unlaunched") { "" } else { "aws:///a/i-1" }},
            "status": {
                "nodeRef": has("node").then(|| json!({"name": "n"})),
                "conditions": [{"type": "InfrastructureReady", "status": "True", "lastTransitionTime": launched}],
            },
        });
        let result = ["succeeded", "failed:files"].into_iter().find(|it| has(it)).and_then(NodeResult::parse);
        let evidence = Evidence {
            record: JoinRecord { joined: has("recorded"), failure: None },
            reports: has("reports"),
            results: NodeResults { found: result.map(|it| ("n".to_owned(), it)).into_iter().collect(), trouble: None },
            now: "2026-01-01T00:10:00Z".parse().unwrap(),
            timeout: Duration::from_secs(300),
        };
        match progress(&serde_json::from_value(machine).unwrap(), evidence, has("has-failed"), &mut None) {
            (Progress { record: JoinRecord { joined: true, .. }, .. }, _) => "joined",
            (Progress { record: JoinRecord { failure: Some(_), .. }, .. }, _) => "failed",
            (Progress { overdue: Some(_), .. }, _) => "overdue",
            (Progress { awaited, .. }, _) if !awaited.is_empty() => "asks",
            (_, Some(_)) => "booting",
            (_, None) => "idle",
        }
    }

    #[test]
    fn a_machine_has_joined_once_it_has_a_node_and_any_result_is_good() {
        let rows = [
            ("unlaunched long-ago", "idle"),
            ("", "booting"),
            ("long-ago", "overdue"),
            ("has-failed", "overdue"),
            ("long-ago has-failed node", "joined"),
            ("long-ago node reports", "asks"),
            ("node reports succeeded", "joined"),
            ("node reports failed:files", "failed"),
            ("long-ago reports recorded", "joined"),
        ];
        for (words, wanted) in rows {
            assert_eq!(told(words), wanted, "{words}");
        }
    }
}
