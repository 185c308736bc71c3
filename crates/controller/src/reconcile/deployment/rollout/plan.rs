//! Decides whether a MachineDeployment's nodes are replaced now.

use k8s_openapi::jiff::Timestamp;
use nodeadm_api::keys;
use nodeadm_api::spec::UpdatePolicy;
use nodeadm_lifecycle::rollout::{self, Decision, Record};
use nodeadm_lifecycle::rollout_after;
use serde_json::Value;

pub struct Facts<'a> {
    pub policy: UpdatePolicy,
    pub has_annotation: bool,
    /// `None` if there is no annotation, or it cannot be read.
    pub last: Option<Record>,
    /// The record of what the next node would get. `None` under another policy, or if it would get nothing.
    pub current: Option<Record>,
    pub rollout_after: &'a str,
    /// The inputs and the shape have stood for `--rollout-delay`. They are often applied together, one after the other.
    pub has_settled: bool,
}

#[derive(Debug, PartialEq)]
pub enum Plan {
    Nothing,
    /// Store this record, or remove the stored one.
    Store(Option<Record>),
    /// Look again when the delay has passed.
    Settle,
    Roll {
        last: Record,
        current: Record,
    },
    /// The shape has changed too, so Cluster API has started a rollout of its own.
    RollUnlessCarried {
        last: Record,
        current: Record,
    },
}

pub fn plan(facts: Facts) -> Plan {
    let forget = if facts.has_annotation { Plan::Store(None) } else { Plan::Nothing };
    let Some(current) = facts.current else {
        return if facts.policy == UpdatePolicy::Replace { Plan::Nothing } else { forget };
    };
    let is_reshaped = facts.last.as_ref().is_some_and(|last| last.shape.is_some() && last.shape != current.shape);
    match (rollout::decide(facts.policy, facts.last.as_ref(), &current, facts.rollout_after), facts.last) {
        (Decision::Forget, _) => forget,
        (Decision::Keep, _) if !is_reshaped => Plan::Nothing,
        (Decision::Record, _) if !is_reshaped => Plan::Store(Some(current)),
        _ if !facts.has_settled => Plan::Settle,
        (Decision::Keep | Decision::Record, _) | (Decision::Roll, None) => Plan::Store(Some(current)),
        (Decision::Roll, Some(last)) if is_reshaped => Plan::RollUnlessCarried { last, current },
        (Decision::Roll, Some(last)) => Plan::Roll { last, current },
    }
}

/// How a rollout that is due gets under way.
#[derive(Debug, PartialEq)]
pub enum Start<'a> {
    /// The plan was made from an old record.
    Stale,
    /// The field holds a time in the future, and that rollout will carry the change.
    AlreadyScheduled,
    /// Someone else would put the field back. `owed` records that.
    Blocked {
        applier: &'a str,
        owed: Box<Record>,
    },
    Now,
}

pub fn start<'a>(live: &'a Value, last: &Record, now: Timestamp) -> Start<'a> {
    let after = rollout_after::value(live);
    if live["metadata"]["annotations"][keys::ROLLED]
        .as_str()
        .and_then(Record::parse)
        .is_none_or(|live| (&live.inputs, &live.owed_at) != (&last.inputs, &last.owed_at))
    {
        Start::Stale
    } else if after.parse().is_ok_and(|after: Timestamp| after > now) {
        Start::AlreadyScheduled
    } else if let Some(applier) = rollout_after::applier(live) {
        let mut owed = last.clone();
        owed.owed_at = Some(after.to_owned());
        Start::Blocked { applier, owed: Box::new(owed) }
    } else {
        Start::Now
    }
}

#[cfg(test)]
mod tests {
    use nodeadm_api::Group;
    use nodeadm_api::spec::UpdatePolicy::*;
    use nodeadm_node::{Fingerprint, NodeDigest};
    use serde_json::json;

    use super::*;

    fn record(edit: &str) -> Record {
        let next_node = Fingerprint {
            spec: edit.into(),
            node: Some(NodeDigest { whole: edit.into(), settings: edit.into() }),
            ..Default::default()
        };
        Record::new("salt", Group::Own, "template", &next_node.into())
    }

    /// One letter each for the inputs and the shape. With one letter the record has no shape.
    fn shaped(letters: &str) -> Record {
        let mut record = record(&letters[..1]);
        record.shape = (letters.len() > 1).then(|| letters[1..].to_owned());
        record
    }

    #[test]
    fn a_change_rolls_once_it_has_stood() {
        let store = |letters| Plan::Store(Some(shaped(letters)));
        let rows = [
            (Replace, Some("ax"), Some("ax"), true, Plan::Nothing),
            (Replace, Some("a"), Some("ax"), true, Plan::Nothing),
            (Replace, Some("ax"), Some("bx"), false, Plan::Settle),
            (Replace, Some("ax"), Some("bx"), true, Plan::Roll { last: shaped("ax"), current: shaped("bx") }),
            (Replace, Some("a"), Some("by"), true, Plan::Roll { last: shaped("a"), current: shaped("by") }),
            (Replace, Some("ax"), Some("ay"), false, Plan::Settle),
            (Replace, Some("ax"), Some("ay"), true, store("ay")),
            (Replace, Some("ax"), Some("by"), false, Plan::Settle),
            (
                Replace,
                Some("ax"),
                Some("by"),
                true,
                Plan::RollUnlessCarried { last: shaped("ax"), current: shaped("by") },
            ),
            (Replace, Some("ax"), None, true, Plan::Nothing),
            (Replace, None, Some("bx"), false, store("bx")),
            (NewNodes, Some("ax"), None, true, Plan::Store(None)),
            (Freeze, Some("ax"), Some("bx"), true, Plan::Store(None)),
            (NewNodes, None, None, true, Plan::Nothing),
        ];
        for (row, (policy, last, current, has_settled, wanted)) in rows.into_iter().enumerate() {
            let (has_annotation, last, current) = (last.is_some(), last.map(shaped), current.map(shaped));
            let facts = Facts { policy, has_annotation, last, current, rollout_after: "", has_settled };
            assert_eq!(plan(facts), wanted, "row {row}");
        }
    }

    #[test]
    fn the_field_is_set_only_if_nobody_else_has_a_say() {
        let (past, now, future) = ("2026-01-01T00:00:00Z", "2026-01-02T00:00:00Z", "2026-01-03T00:00:00Z");
        let managed = |operation: &str| json!([{"manager": "flux", "operation": operation, "fieldsV1": {"f:spec": {"f:rollout": {"f:after": {}}}}}]);
        let applied = json!({"spec": {"rolloutAfter": past}}).to_string();
        let blocked = |applier| {
            let mut owed = record("a");
            owed.owed_at = Some(past.into());
            Start::Blocked { applier, owed: Box::new(owed) }
        };
        let rows = [
            ("a", json!({}), json!([]), "", Start::Now),
            ("b", json!({}), json!([]), "", Start::Stale),
            ("a", json!({"rollout": {"after": past}}), managed("Update"), "", Start::Now),
            ("a", json!({"rollout": {"after": past}}), managed("Apply"), "", blocked("flux")),
            ("a", json!({"rolloutAfter": past}), json!([]), &applied, blocked("the applied manifest")),
            ("a", json!({"rollout": {"after": future}}), managed("Apply"), "", Start::AlreadyScheduled),
        ];
        for (row, (stored, spec, managers, applied, wanted)) in rows.into_iter().enumerate() {
            let annotations = json!({
                keys::ROLLED: record(stored).annotation(),
                "kubectl.kubernetes.io/last-applied-configuration": applied,
            });
            let live = json!({"metadata": {"annotations": annotations, "managedFields": managers}, "spec": spec});
            assert_eq!(start(&live, &record("a"), now.parse().unwrap()), wanted, "row {row}");
        }
    }
}
