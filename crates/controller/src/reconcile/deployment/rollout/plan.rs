//! Decides whether a MachineDeployment's nodes are replaced now, under `updatePolicy: Replace`.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use nodeadm_api::keys;
use nodeadm_api::spec::UpdatePolicy;
use nodeadm_api::views::MachineGroup;
use nodeadm_lifecycle::rollout::{self, Decision, Record};
use nodeadm_lifecycle::rollout_after;
use serde::Deserialize;
use serde_json::Value;

use crate::state::Problem;

/// What is known of the last rollout.
pub enum Last {
    Stored(Record),
    /// The annotation is gone or has another salt, but this controller saw it.
    Remembered(Record),
    /// The policy has just become `Replace`, which starts no rollout by itself.
    OtherPolicy,
    Lost,
}

pub struct RolloutState<'a> {
    pub last: Last,
    /// The record of what the next node would get.
    pub current: Record,
    /// The spec is not refused, and its payload is stored.
    pub is_publishable: bool,
    /// The MachineDeployment has `spec.paused`, under which Cluster API would save a rollout up for later.
    pub is_paused: bool,
    pub rollout_after: &'a str,
    /// The inputs and the shape have stood for `--rollout-delay`. They are often applied together, one after the other.
    pub has_settled: bool,
    pub now: Timestamp,
}

impl RolloutState<'_> {
    /// The time of a rollout that someone has set for later.
    pub fn scheduled(&self) -> Option<Timestamp> {
        self.rollout_after.parse().ok().filter(|after| *after > self.now)
    }
}

/// The Machines that call for a rollout if they lack the next node's userdata.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    All,
    /// Another rollout has started since the change, so only those that it leaves out.
    NotCarried,
    /// A change has been reverted, so only those that were made while it stood.
    MadeSince(Timestamp),
    /// Nothing is known of earlier changes, so only those whose copy of the template asks for `Replace`.
    MadeUnderReplace,
}

#[derive(Debug, PartialEq)]
pub enum RolloutPlan {
    Nothing,
    /// Store this record, unless it is stored.
    Store(Record),
    /// Store this record, and say that a change waits for the MachineDeployment's owner.
    Hold(Record),
    /// Remember this record, and look again when the delay has passed.
    Settle(Record),
    /// No record is left. Store `current`, unless a Machine that was made under `Replace` needs a rollout.
    Recover {
        current: Record,
        can_roll: bool,
    },
    /// Look at the Machines in scope, and let [`step`] decide.
    RollIfBehind {
        last: Box<Record>,
        current: Box<Record>,
        scope: Scope,
    },
}

pub fn plan(state: RolloutState) -> RolloutPlan {
    let is_waiting = state.is_paused || state.scheduled().is_some();
    let RolloutState { last, mut current, rollout_after, .. } = state;
    let (mut last, is_stored) = match last {
        Last::Stored(last) => (last, true),
        Last::Remembered(last) => (last, false),
        Last::OtherPolicy | Last::Lost if !state.is_publishable => return RolloutPlan::Nothing,
        Last::OtherPolicy => return RolloutPlan::Store(current),
        Last::Lost => {
            return RolloutPlan::Recover { current, can_roll: !is_waiting && state.has_settled };
        }
    };
    current.holds_turn = last.holds_turn;
    let pending_since = last.pending_since.as_ref().map(|since| since.0);
    let is_reshaped = last.shape.is_some() && last.shape != current.shape;
    let decision = rollout::decide(UpdatePolicy::Replace, Some(&last), &current, rollout_after);
    let scope = if decision == Decision::Roll {
        let has_rolled_since =
            rollout_after.parse().is_ok_and(|after| pending_since.is_some_and(|since| since < after));
        Some(if is_reshaped || has_rolled_since { Scope::NotCarried } else { Scope::All })
    } else {
        current.rolled_at.clone_from(&last.rolled_at);
        // Whoever dropped the annotation may have dropped the rollout-after field too, in the middle of a rollout.
        let may_be_cut_short = !is_stored && last.rolled_at.is_some();
        may_be_cut_short.then_some(Scope::NotCarried).or(pending_since.map(Scope::MadeSince))
    };
    let unchanged = if decision == Decision::Keep && !is_reshaped { last.clone() } else { current.clone() };
    let Some(scope) = scope else {
        return if is_reshaped && !state.has_settled {
            RolloutPlan::Settle(last)
        } else {
            RolloutPlan::Store(unchanged)
        };
    };
    // A rollout that is under way may have to be withdrawn, whatever refuses the inputs that it goes back to.
    if !state.is_publishable && !last.holds_turn {
        return RolloutPlan::Store(last);
    }
    // The API server's times have whole seconds.
    last.pending_since.get_or_insert(Time(Timestamp::from_second(state.now.as_second()).unwrap_or(state.now)));
    match (is_waiting, state.has_settled) {
        (true, _) => RolloutPlan::Hold(last),
        (false, false) => RolloutPlan::Settle(last),
        (false, true) => RolloutPlan::RollIfBehind { last: Box::new(last), current: Box::new(current), scope },
    }
}

/// Whether a rollout that is due can be started.
#[derive(Debug, PartialEq)]
pub enum Start<'a> {
    /// The plan was made from an old copy of the MachineDeployment.
    Stale,
    /// Someone else would put the rollout-after field back.
    Blocked {
        applier: &'a str,
    },
    Now,
}

pub fn start<'a>(live: &'a Value, cached: &MachineGroup) -> Start<'a> {
    let read = |it: &MachineGroup| {
        (it.metadata.annotations.text(keys::ROLLED).to_owned(), it.rollout_after().to_owned(), it.is_rollout_paused())
    };
    if MachineGroup::deserialize(live).ok().as_ref().map(read) != Some(read(cached)) {
        return Start::Stale;
    }
    rollout_after::applier(live).map_or(Start::Now, |applier| Start::Blocked { applier })
}

/// What a look at the live MachineDeployment, its Machines and its Cluster's other groups shows.
pub struct Survey<'a> {
    pub start: Start<'a>,
    /// The rollout-after field is as we set it, and without it Cluster API would keep Machines that are all current.
    pub is_reverted: bool,
    pub is_behind: bool,
    pub is_publishable: bool,
    /// Why the group may not start to replace its nodes now.
    pub obstacle: Option<Problem>,
}

#[derive(Debug, PartialEq)]
pub enum Step<'a> {
    Stale,
    /// Keep the last record.
    Keep,
    /// Store the current record, with no rollout.
    Record,
    /// Remove the rollout-after field, so that Cluster API deletes the new Machines and keeps the old.
    Withdraw,
    Wait(Problem),
    /// Record that a rollout is owed which only the applier can start.
    Owe {
        applier: &'a str,
    },
    Roll,
}

pub fn step(survey: Survey) -> Step {
    match survey {
        Survey { start: Start::Stale, .. } => Step::Stale,
        Survey { start: Start::Now, is_reverted: true, .. } => Step::Withdraw,
        Survey { is_publishable: false, .. } => Step::Keep,
        Survey { is_behind: false, .. } => Step::Record,
        Survey { start: Start::Blocked { applier }, .. } => Step::Owe { applier },
        Survey { obstacle: Some(problem), .. } => Step::Wait(problem),
        Survey { start: Start::Now, .. } => Step::Roll,
    }
}

#[cfg(test)]
mod tests {
    use nodeadm_api::Group;
    use nodeadm_node::{Fingerprint, NodeDigest};
    use serde_json::json;

    use super::*;

    const PAST: &str = "2026-01-01T00:00:00Z";
    const LATER: &str = "2026-01-02T00:00:00Z";
    const NOW: &str = "2026-01-03T00:00:00Z";
    const FUTURE: &str = "2026-01-04T00:00:00Z";

    /// A letter for the inputs and one for the shape. Then `p` if a change has been pending, and `r` if it came with a rollout.
    fn record(letters: &str) -> Record {
        let node = Some(NodeDigest { whole: letters[..1].into(), settings: String::new() });
        let next_node = Fingerprint { spec: letters[..1].into(), node, ..Default::default() };
        let mut record = Record::new("salt", Group::Own, "template", &next_node.into());
        record.shape = Some(letters[1..2].to_owned());
        record.pending_since = letters.contains('p').then(|| Time(PAST.parse().unwrap()));
        record.rolled_at = letters.contains('r').then(|| PAST.to_owned());
        record
    }

    /// `conditions` are words: `refused`, `paused`, `unsettled`, or a value of the rollout-after field.
    fn planned(last: Last, current: &str, conditions: &str) -> String {
        let told = |it: &Record| {
            let inputs = ["ax", "bx"].into_iter().find(|letters| record(letters).inputs == it.inputs).unwrap();
            format!(
                "{}{}{}",
                &inputs[..1],
                it.shape.as_ref().unwrap(),
                if it.pending_since.is_some() { "p" } else { "" }
            )
        };
        match plan(RolloutState {
            last,
            current: record(current),
            is_publishable: !conditions.contains("refused"),
            is_paused: conditions.contains("paused"),
            rollout_after: if conditions.starts_with('2') { conditions } else { "" },
            has_settled: !conditions.contains("unsettled"),
            now: NOW.parse().unwrap(),
        }) {
            RolloutPlan::Nothing => "nothing".to_owned(),
            RolloutPlan::Store(record) => format!("store {}", told(&record)),
            RolloutPlan::Recover { can_roll, .. } => format!("recover {can_roll}"),
            RolloutPlan::Hold(record) => format!("hold {}", told(&record)),
            RolloutPlan::Settle(record) => format!("settle {}", told(&record)),
            RolloutPlan::RollIfBehind { current, scope, .. } => format!("roll {} {scope:?}", told(&current)),
        }
    }

    #[test]
    fn a_change_rolls_once_it_has_stood_and_nothing_holds_it() {
        let since = format!("roll ax MadeSince({PAST})");
        let rows = [
            ("ax", "ax", "", "store ax"),
            ("ax", "ax", "refused", "store ax"),
            ("ax", "bx", "unsettled", "settle axp"),
            ("ax", "bx", "", "roll bx All"),
            ("ax", "bx", "refused", "store ax"),
            ("ax", "ay", "unsettled", "settle ax"),
            ("ax", "ay", "", "store ay"),
            ("ax", "by", "", "roll by NotCarried"),
            ("ax", "bx", "paused", "hold axp"),
            ("axp", "ax", "paused", "hold axp"),
            ("axp", "ax", "", &since),
            ("axp", "bx", "", "roll bx All"),
            ("ax", "bx", FUTURE, "hold axp"),
            ("axp", "bx", LATER, "roll bx NotCarried"),
            ("axr", "bx", PAST, "roll bx All"),
        ];
        for (last, current, conditions, wanted) in rows {
            assert_eq!(
                planned(Last::Stored(record(last)), current, conditions),
                wanted,
                "{last} {current} {conditions}"
            );
        }
    }

    #[test]
    fn a_lost_record_neither_loses_a_rollout_nor_adds_one() {
        let rows = [
            (Last::Remembered(record("ax")), "", "roll bx All"),
            (Last::Remembered(record("bx")), "", "store bx"),
            (Last::Remembered(record("bxr")), "", "roll bx NotCarried"),
            (Last::OtherPolicy, "", "store bx"),
            (Last::OtherPolicy, "refused", "nothing"),
            (Last::Lost, "", "recover true"),
            (Last::Lost, "paused", "recover false"),
            (Last::Lost, "unsettled", "recover false"),
            (Last::Lost, "refused", "nothing"),
        ];
        for (row, (last, conditions, wanted)) in rows.into_iter().enumerate() {
            assert_eq!(planned(last, "bx", conditions), wanted, "row {row}");
        }
    }

    #[test]
    fn a_revert_needs_no_turn_and_a_rollout_does() {
        let problem = Problem::no_cluster("one");
        let due =
            || Survey { start: Start::Now, is_reverted: false, is_behind: true, is_publishable: true, obstacle: None };
        let waiting = || Survey { obstacle: Some(problem.clone()), ..due() };
        let rows = [
            (due(), Step::Roll),
            (waiting(), Step::Wait(problem.clone())),
            (Survey { is_behind: false, ..waiting() }, Step::Record),
            (Survey { is_publishable: false, ..due() }, Step::Keep),
            (Survey { is_reverted: true, is_publishable: false, ..waiting() }, Step::Withdraw),
            (
                Survey { is_reverted: true, start: Start::Blocked { applier: "flux" }, ..waiting() },
                Step::Owe { applier: "flux" },
            ),
            (Survey { start: Start::Stale, ..due() }, Step::Stale),
        ];
        for (row, (survey, wanted)) in rows.into_iter().enumerate() {
            assert_eq!(step(survey), wanted, "row {row}");
        }
    }

    #[test]
    fn the_field_is_set_only_if_nobody_else_has_a_say() {
        let managed = |operation: &str| json!([{"manager": "flux", "operation": operation, "fieldsV1": {"f:spec": {"f:rollout": {"f:after": {}}}}}]);
        let applied = json!({"spec": {"rolloutAfter": PAST}}).to_string();
        let rows = [
            ("a", json!({}), json!([]), "", Start::Now),
            ("b", json!({}), json!([]), "", Start::Stale),
            ("a", json!({"rollout": {"after": PAST}}), managed("Update"), "", Start::Now),
            ("a", json!({"rollout": {"after": PAST}}), managed("Apply"), "", Start::Blocked { applier: "flux" }),
            (
                "a",
                json!({"rolloutAfter": PAST}),
                json!([]),
                &applied,
                Start::Blocked { applier: "the applied manifest" },
            ),
        ];
        for (row, (stored, spec, managers, applied, wanted)) in rows.into_iter().enumerate() {
            let object = |record| {
                let annotations =
                    json!({keys::ROLLED: record, "kubectl.kubernetes.io/last-applied-configuration": applied});
                json!({"metadata": {"annotations": annotations, "managedFields": managers}, "spec": spec})
            };
            assert_eq!(start(&object(stored), &MachineGroup::deserialize(object("a")).unwrap()), wanted, "row {row}");
        }
    }
}
