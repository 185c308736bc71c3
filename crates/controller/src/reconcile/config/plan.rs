//! Decides what to do with the bootstrap Secret.

use nodeadm_api::conditions::{Reason, Severity};
use nodeadm_api::spec::UpdatePolicy;
use nodeadm_lifecycle::change::{self, Consumer, Effect};
use nodeadm_lifecycle::digests::Digests;

use crate::state::Problem;

pub enum Existing<'a> {
    None,
    /// Someone else's, with this name.
    Foreign(&'a str),
    Published {
        digests: &'a Digests,
        /// Its data is no longer what was published.
        is_modified: bool,
    },
}

pub struct Facts<'a> {
    pub consumer: Consumer,
    pub policy: UpdatePolicy,
    pub existing: Existing<'a>,
    pub wanted: Result<&'a Digests, &'a Problem>,
    /// The present inputs render to the very bytes that were published.
    pub has_published_bytes: bool,
    /// The inputs have stood for `--rollout-delay`. A spec and its Secret are often applied together.
    pub has_settled: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Plan {
    /// There is no Secret, and there cannot be one yet.
    Wait(Problem),
    Create,
    Keep,
    /// Keep it, although the inputs have changed.
    Hold(Problem),
    /// Record the new inputs, which give a node the same.
    Restamp,
    Rewrite,
    /// Undo an edit by hand, with the very bytes that were published.
    PutBack,
    /// Create the next revision beside it.
    CreateRevision,
    /// It would replace nodes, so look again when the delay has passed.
    Settle,
}

impl Plan {
    pub fn replaces_nodes(&self, consumer: Consumer) -> bool {
        *self == Plan::CreateRevision || (*self == Plan::Rewrite && consumer == Consumer::ManagedNodeGroup)
    }
}

pub fn plan(facts: &Facts) -> Plan {
    match (&facts.existing, facts.wanted) {
        (Existing::Foreign(name), _) => Plan::Wait(Problem::foreign_secret(name, "this config's userdata")),
        (Existing::None, Err(problem)) => Plan::Wait(problem.clone()),
        (Existing::None, Ok(_)) => Plan::Create,
        (Existing::Published { .. }, Err(problem)) => Plan::Hold(problem.clone()),
        (&Existing::Published { digests, is_modified }, Ok(wanted)) => match for_change(facts, digests, wanted) {
            plan @ (Plan::Keep | Plan::Restamp) if is_modified => for_repair(facts).unwrap_or(plan),
            plan if plan.replaces_nodes(facts.consumer) && !facts.has_settled => Plan::Settle,
            plan => plan,
        },
    }
}

fn for_change(facts: &Facts, published: &Digests, wanted: &Digests) -> Plan {
    match change::effect(facts.consumer, facts.policy, &published.fingerprint, &wanted.fingerprint) {
        Effect::None => Plan::Keep,
        Effect::SameNode => Plan::Restamp,
        Effect::Rewritten => Plan::Rewrite,
        Effect::Renamed => Plan::CreateRevision,
        Effect::Held(_, why) => {
            let (severity, reason) = match (facts.consumer, facts.policy) {
                (Consumer::LaunchedMachine, _) => (Severity::Info, Reason::MachineLaunched),
                (_, UpdatePolicy::Freeze) => (Severity::Info, Reason::Frozen),
                // Nobody asked for this hold, so it gets an event.
                _ => (Severity::Warning, Reason::ChangeHeld),
            };
            Plan::Hold(Problem::new(severity, reason, why))
        }
    }
}

/// `None` if the edit by hand can only be reported.
fn for_repair(facts: &Facts) -> Option<Plan> {
    match (facts.consumer, facts.policy) {
        // CAPA may have rolled the group to the edited bytes, and would roll it again.
        (Consumer::ManagedNodeGroup, _) => None,
        _ if facts.has_published_bytes => Some(Plan::PutBack),
        (Consumer::LaunchedMachine, _) | (_, UpdatePolicy::Freeze) => None,
        (Consumer::WaitingMachine | Consumer::Pool, _) => Some(Plan::Rewrite),
    }
}

#[cfg(test)]
mod tests {
    use nodeadm_api::spec::UpdatePolicy::*;
    use nodeadm_lifecycle::change::Consumer::*;
    use nodeadm_node::{Fingerprint, NodeDigest};

    use super::*;

    /// One letter each for the spec, the references and the bytes.
    fn digests(letters: &str) -> Digests {
        let node = Some(NodeDigest { whole: letters[2..].into(), settings: letters[..1].into() });
        Fingerprint { spec: letters[..1].into(), references: letters[1..2].into(), node }.into()
    }

    /// For a waiting Machine, a launched one, a pool and a managed node group.
    fn from_aaa_to(wanted: &str, policy: UpdatePolicy, is_modified: bool) -> String {
        let (has_published_bytes, published, wanted) = (wanted.ends_with('a'), digests("aaa"), digests(wanted));
        let plans = [WaitingMachine, LaunchedMachine, Pool, ManagedNodeGroup].map(|consumer| {
            let existing = Existing::Published { digests: &published, is_modified };
            match plan(&Facts {
                consumer,
                policy,
                existing,
                wanted: Ok(&wanted),
                has_published_bytes,
                has_settled: true,
            }) {
                Plan::Hold(problem) => problem.reason.to_string(),
                plan => format!("{plan:?}"),
            }
        });
        plans.join(" ")
    }

    #[test]
    fn a_secret_changes_only_as_its_policy_says() {
        let rows = [
            ("aaa", Replace, "Keep Keep Keep Keep"),
            ("aab", Replace, "Keep Keep Keep Keep"),
            ("baa", Replace, "Restamp Restamp Restamp Restamp"),
            ("bab", NewNodes, "Rewrite MachineLaunched Rewrite Rewrite"),
            ("abb", NewNodes, "Rewrite MachineLaunched Rewrite ChangeHeld"),
            ("abb", Replace, "Rewrite MachineLaunched CreateRevision Rewrite"),
            ("bab", Freeze, "Frozen MachineLaunched Frozen Frozen"),
        ];
        for (wanted, policy, plans) in rows {
            assert_eq!(from_aaa_to(wanted, policy, false), plans, "{wanted} under {policy:?}");
        }
    }

    #[test]
    fn an_edit_by_hand_is_undone_only_where_that_replaces_no_node() {
        let rows = [
            ("aaa", Replace, "PutBack PutBack PutBack Keep"),
            ("baa", Freeze, "PutBack PutBack PutBack Restamp"),
            ("aab", Replace, "Rewrite Keep Rewrite Keep"),
            ("aab", Freeze, "Keep Keep Keep Keep"),
            ("abb", NewNodes, "Rewrite MachineLaunched Rewrite ChangeHeld"),
        ];
        for (wanted, policy, plans) in rows {
            assert_eq!(from_aaa_to(wanted, policy, true), plans, "{wanted} under {policy:?}");
        }
    }

    #[test]
    fn only_what_replaces_nodes_waits_for_the_delay() {
        let (published, wanted) = (digests("aaa"), digests("bab"));
        let plans = |policy| {
            [WaitingMachine, Pool, ManagedNodeGroup].map(|consumer| {
                let existing = Existing::Published { digests: &published, is_modified: false };
                plan(&Facts {
                    consumer,
                    policy,
                    existing,
                    wanted: Ok(&wanted),
                    has_published_bytes: false,
                    has_settled: false,
                })
            })
        };
        assert_eq!(plans(NewNodes), [Plan::Rewrite, Plan::Rewrite, Plan::Settle]);
        assert_eq!(plans(Replace), [Plan::Rewrite, Plan::Settle, Plan::Settle]);
    }

    #[test]
    fn a_problem_never_takes_a_published_secret_away() {
        let (problem, published) = (Problem::no_cluster("one"), digests("aaa"));
        let with = |existing| {
            plan(&Facts {
                consumer: Pool,
                policy: Replace,
                existing,
                wanted: Err(&problem),
                has_published_bytes: false,
                has_settled: true,
            })
        };
        assert_eq!(with(Existing::None), Plan::Wait(problem.clone()));
        assert_eq!(with(Existing::Published { digests: &published, is_modified: true }), Plan::Hold(problem.clone()));
    }
}
