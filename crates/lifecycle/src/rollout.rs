//! Whether `updatePolicy: Replace` owes a MachineDeployment a rollout.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use nodeadm_api::Group;
use nodeadm_api::spec::UpdatePolicy;
use nodeadm_api::views::MachineSpec;
use serde::{Deserialize, Serialize};

use crate::digests::Digests;
use crate::named_inputs::NamedInputs;
use nodeadm_node::NodeDigest;
use nodeadm_node::encoding::digest_fields;

/// What the nodes were last rolled to. It is stored on the MachineDeployment, so its digests are salted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    /// A digest of the template's name and the salt.
    origin: String,
    pub inputs: String,
    /// The digest of the node. It is empty, or of another version, if it cannot be compared.
    #[serde(default)]
    node: String,
    #[serde(default, skip_serializing_if = "NamedInputs::is_empty")]
    pub named: NamedInputs,
    /// The [`shape`] of the MachineDeployment's Machines.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shape: Option<String>,
    /// While a rollout is owed that only the manifest's applier can start: the applier's value of rollout-after.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owed_at: Option<String>,
    /// When a change was first seen that could not be rolled at once. Machines made since may have it, even if it is reverted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pending_since: Option<Time>,
    /// The value that we gave the rollout-after field, if these inputs came with a rollout.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rolled_at: Option<String>,
    /// The group holds its Cluster's turn, until its old nodes are gone and its new ones have joined.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub holds_turn: bool,
}

impl Record {
    pub fn new(salt: &str, group: Group, template: &str, next_node: &Digests) -> Record {
        let inputs = &next_node.fingerprint;
        Record {
            origin: digest_fields([salt, &format!("{}/{template}", group.name())]),
            inputs: digest_fields([salt, &inputs.spec, &inputs.references]),
            node: inputs.node.as_ref().map(|node| node.salted(salt).to_string()).unwrap_or_default(),
            named: next_node.named.clone().salted(Some(salt)),
            shape: None,
            owed_at: None,
            pending_since: None,
            rolled_at: None,
            holds_turn: false,
        }
    }

    /// Whether the two are for the same template, and have the same salt.
    pub fn is_comparable_to(&self, other: &Record) -> bool {
        self.origin == other.origin
    }

    /// Copies from an earlier record every field that does not depend on the salt.
    pub fn with_state_of(self, other: &Record) -> Record {
        let Record { origin, inputs, node, named, .. } = self;
        Record { origin, inputs, node, named, ..other.clone() }
    }

    /// A record for the same template that matches no inputs, to stand for one that is lost.
    pub fn unknown(&self) -> Record {
        Record { inputs: String::new(), node: String::new(), named: NamedInputs::default(), ..self.clone() }
    }

    fn node(&self) -> Option<String> {
        Some(NodeDigest::parse(&self.node)?.whole)
    }

    /// `None` if it cannot be read, which counts as no record.
    pub fn parse(annotation: &str) -> Option<Record> {
        serde_json::from_str(annotation).ok()
    }

    pub fn annotation(&self) -> String {
        serde_json::json!(self).to_string()
    }
}

/// A digest of the settings at whose change Cluster API rolls a MachineDeployment by itself.
pub fn shape(machine: &MachineSpec) -> String {
    let (bootstrap, infrastructure) = (&machine.bootstrap.config_ref, &machine.infrastructure_ref);
    let references = [bootstrap, infrastructure].into_iter().flat_map(|it| [it.group(), &it.kind, &it.name]);
    digest_fields(references.chain([machine.version.as_str(), &machine.failure_domain]))[..16].to_owned()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decision {
    /// No record is kept under another policy, so that edits made meanwhile do not roll when `Replace` comes back.
    Forget,
    Keep,
    /// Store the current record, with no rollout.
    Record,
    Roll,
}

/// `rollout_after` is the MachineDeployment's field, or empty.
pub fn decide(policy: UpdatePolicy, last: Option<&Record>, current: &Record, rollout_after: &str) -> Decision {
    if policy != UpdatePolicy::Replace {
        return Decision::Forget;
    }
    let Some(last) = last.filter(|last| last.is_comparable_to(current)) else { return Decision::Record };
    if last.inputs == current.inputs {
        return if last.owed_at.is_some() || last.node().is_none() { Decision::Record } else { Decision::Keep };
    }
    let applier_has_rolled = last.owed_at.as_ref().is_some_and(|at| !rollout_after.is_empty() && rollout_after != at);
    let is_same_node = last.node().is_some() && last.node() == current.node();
    if applier_has_rolled || is_same_node { Decision::Record } else { Decision::Roll }
}

#[cfg(test)]
mod tests {
    use super::*;
    use nodeadm_node::Fingerprint;

    /// Builds a record from four letters, which stand for the salt, the template, the spec and the node.
    fn record(letters: &str) -> Record {
        let node = Some(NodeDigest { whole: letters[3..].into(), settings: String::new() });
        let next_node = Fingerprint { spec: letters[2..3].into(), node, ..Default::default() };
        Record::new(&letters[..1], Group::Own, &letters[1..2], &next_node.into())
    }

    #[test]
    fn only_new_inputs_that_give_a_new_node_roll() {
        let owed = Record { owed_at: Some("then".into()), ..record("aaaa") };
        let rows = [
            ("nothing changed", Some(record("aaaa")), "aaaa", "", Decision::Keep),
            ("the same inputs resolve otherwise", Some(record("aaaa")), "aaab", "", Decision::Keep),
            ("an edit that changes no node", Some(record("aaaa")), "aaba", "", Decision::Record),
            ("an edit", Some(record("aaaa")), "aabb", "", Decision::Roll),
            ("the policy is new", None, "aabb", "", Decision::Record),
            ("the template is swapped", Some(record("aaaa")), "abbb", "", Decision::Record),
            ("the salt is lost", Some(record("aaaa")), "babb", "", Decision::Record),
            ("the applier has not rolled", Some(owed.clone()), "aabb", "then", Decision::Roll),
            ("the applier gave the field up", Some(owed.clone()), "aabb", "", Decision::Roll),
            ("the applier has rolled", Some(owed.clone()), "aabb", "now", Decision::Record),
            ("the owed edit is reverted", Some(owed), "aaaa", "then", Decision::Record),
        ];
        for (case, last, current, after, wanted) in rows {
            assert_eq!(decide(UpdatePolicy::Replace, last.as_ref(), &record(current), after), wanted, "{case}");
            for policy in [UpdatePolicy::NewNodes, UpdatePolicy::Freeze] {
                assert_eq!(decide(policy, last.as_ref(), &record(current), after), Decision::Forget, "{case}");
            }
        }
    }
}
