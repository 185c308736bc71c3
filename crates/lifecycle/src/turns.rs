//! Which of a Cluster's node groups may replace its nodes now. They take turns, so that one failure stops the rest.

use std::collections::BTreeSet;

use nodeadm_api::keys;
use nodeadm_api::views::NodeGroupKind;

/// A node group, by kind and name. MachineDeployments sort before pools.
pub type GroupName = (NodeGroupKind, String);

#[derive(Default)]
pub struct Queue {
    /// The groups that are replacing nodes.
    pub holders: BTreeSet<GroupName>,
    /// The groups that have a change to roll out.
    pub waiting: BTreeSet<GroupName>,
}

impl Queue {
    /// Says for what `group` must wait. `concurrency` is the Cluster's annotation.
    pub fn obstacle(&self, group: &GroupName, concurrency: Option<&str>) -> Option<String> {
        if self.holders.contains(group) {
            return None;
        }
        let limit = match concurrency.map_or(Ok(1), |text| text.trim().parse::<usize>()) {
            Ok(0) => return Some(format!("the Cluster's annotation {} is 0", keys::ROLLOUT_CONCURRENCY)),
            Ok(limit) => limit,
            Err(_) => {
                return Some(format!("the Cluster's annotation {} is not a whole number", keys::ROLLOUT_CONCURRENCY));
            }
        };
        let ahead = self.waiting.range(..group).filter(|other| !self.holders.contains(other));
        let (kind, name) = self.holders.iter().chain(ahead).nth(limit - 1)?;
        Some(format!("{} {name} has yet to finish replacing its nodes", kind.name()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A capital letter is a pool, and a small one a MachineDeployment.
    fn group(letter: char) -> GroupName {
        let kind = if letter.is_uppercase() { NodeGroupKind::MachinePool } else { NodeGroupKind::MachineDeployment };
        (kind, letter.to_string())
    }

    #[test]
    fn groups_go_one_at_a_time_and_deployments_first() {
        let rows = [
            ("", "Aab", None, "a"),
            ("", "AB", None, "A"),
            ("b", "Aa", None, "b"),
            ("A", "abA", None, "A"),
            ("b", "Aac", Some("2"), "ab"),
            ("", "Aab", Some("3"), "abA"),
            ("", "Aab", Some("0"), ""),
            ("b", "Aa", Some("0"), "b"),
            ("", "Aab", Some("two"), ""),
        ];
        for (holders, waiting, concurrency, wanted) in rows {
            let queue =
                Queue { holders: holders.chars().map(group).collect(), waiting: waiting.chars().map(group).collect() };
            let may_go =
                queue.holders.union(&queue.waiting).filter(|group| queue.obstacle(group, concurrency).is_none());
            assert_eq!(may_go.map(|(_, name)| name.as_str()).collect::<String>(), wanted, "{holders} {waiting}");
        }
    }
}
