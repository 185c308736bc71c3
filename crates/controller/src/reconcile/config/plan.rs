//! Decides what to do with the bootstrap Secret.

use nodeadm_api::conditions::{Reason, Severity};
use nodeadm_api::spec::UpdatePolicy;
use nodeadm_lifecycle::change::{self, Consumer, Effect};
use nodeadm_lifecycle::digests::Digests;

use super::going_back;
use crate::state::Problem;

pub enum Existing<'a> {
    None {
        /// A template's spec should replace the Machine's copy.
        has_better_template: bool,
        /// Why the Machine must wait for the rest of a commit.
        open_commit: Option<&'a Problem>,
        /// Another Machine of the group got a Node from the same inputs.
        has_sibling: bool,
    },
    /// The Secret of this name is someone else's.
    Foreign(&'a str),
    Published {
        digests: &'a Digests,
        /// Its data is no longer what was published.
        is_modified: bool,
    },
}

pub struct SecretState<'a> {
    pub consumer: Consumer,
    pub policy: UpdatePolicy,
    pub existing: Existing<'a>,
    /// The digests of the present inputs, if they could all be read.
    pub inputs: Option<&'a Digests>,
    /// Why the present inputs give no userdata.
    pub refusal: Option<&'a Problem>,
    /// The present inputs render to the very bytes that were published.
    pub has_published_bytes: bool,
    /// The inputs have stood for `--rollout-delay`. A spec and its Secret are often applied together.
    pub has_settled: bool,
    /// Why a pool may not start to replace its nodes now.
    pub obstacle: Option<Problem>,
    pub refresh: Refresh,
}

/// What has become of the last instance refresh that we started.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Refresh {
    NotFailed,
    /// One of its instances has failed, and none has joined.
    Failed,
    /// The Secret has the last good userdata again, and the inputs are still those that failed.
    WentBack,
    WentBackFromOtherInputs,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SecretPlan {
    /// There is no Secret, and there cannot be one yet.
    Wait(Problem),
    Create,
    /// Write a template's spec to the config. The next run publishes from there.
    TakeTemplate,
    /// Create the Secret with the userdata of a Machine that has a Node.
    CopySibling,
    Keep,
    /// Keep it, although the inputs have changed.
    Hold(Problem),
    /// Keep the userdata, and store today's digests of the inputs with it.
    Restamp,
    Rewrite,
    /// Undo an edit by hand, with the very bytes that were published.
    PutBack,
    /// Create the next revision beside it.
    CreateRevision,
    /// It would replace nodes, so look again when the delay has passed.
    Settle,
    /// It would replace nodes, and the pool may not do that yet.
    Queue(Problem),
    /// Publish the last good userdata as the next revision.
    GoBack,
}

impl SecretPlan {
    pub fn replaces_nodes(&self, consumer: Consumer) -> bool {
        *self == SecretPlan::CreateRevision || (*self == SecretPlan::Rewrite && consumer == Consumer::ManagedNodeGroup)
    }
}

pub fn plan(state: &SecretState) -> SecretPlan {
    let (published, is_modified) = match (&state.existing, state.refusal) {
        (Existing::Foreign(name), _) => {
            return SecretPlan::Wait(Problem::foreign_secret(name, "this config's userdata"));
        }
        (Existing::None { has_better_template: true, .. }, _) => return SecretPlan::TakeTemplate,
        (Existing::None { open_commit: Some(problem), .. }, _) => return SecretPlan::Wait(Problem::clone(problem)),
        (Existing::None { has_sibling: true, .. }, Some(_)) => return SecretPlan::CopySibling,
        (Existing::None { .. }, Some(problem)) => return SecretPlan::Wait(problem.clone()),
        (Existing::None { .. }, None) => return SecretPlan::Create,
        (&Existing::Published { digests, is_modified }, _) => (digests, is_modified),
    };
    let plan = match (state.inputs, state.refusal) {
        (_, None) if state.refresh == Refresh::WentBack => SecretPlan::Hold(going_back::problem()),
        (Some(inputs), _) if lacks_digests(published, inputs) => SecretPlan::Restamp,
        (_, Some(problem)) => SecretPlan::Hold(problem.clone()),
        (Some(inputs), None) => for_change(state, published, inputs),
        (None, None) => SecretPlan::Keep,
    };
    match plan {
        SecretPlan::Keep | SecretPlan::Restamp if is_modified && state.refusal.is_none() => {
            for_repair(state).unwrap_or(plan)
        }
        SecretPlan::Keep | SecretPlan::Hold(_) if state.refresh == Refresh::Failed => SecretPlan::GoBack,
        SecretPlan::Keep if state.refresh == Refresh::WentBackFromOtherInputs => SecretPlan::Restamp,
        _ if plan.replaces_nodes(state.consumer) && !state.has_settled => SecretPlan::Settle,
        _ if plan.replaces_nodes(state.consumer) => state.obstacle.clone().map_or(plan, SecretPlan::Queue),
        _ => plan,
    }
}

/// Whether the inputs are those that were published, and the Secret has no usable digest of their node or their names.
fn lacks_digests(published: &Digests, inputs: &Digests) -> bool {
    inputs.fingerprint.same_inputs(&published.fingerprint)
        && (published.fingerprint.node.is_none() || (!inputs.named.is_empty() && inputs.named != published.named))
}

fn for_change(state: &SecretState, published: &Digests, wanted: &Digests) -> SecretPlan {
    match change::effect(state.consumer, state.policy, &published.fingerprint, &wanted.fingerprint) {
        Effect::None => SecretPlan::Keep,
        Effect::SameNode => SecretPlan::Restamp,
        Effect::Rewritten => SecretPlan::Rewrite,
        Effect::Renamed => SecretPlan::CreateRevision,
        Effect::Held(_, why) => {
            let (severity, reason) = match (state.consumer, state.policy) {
                (Consumer::LaunchedMachine, _) => (Severity::Info, Reason::MachineLaunched),
                (_, UpdatePolicy::Freeze) => (Severity::Info, Reason::Frozen),
                // The policy did not ask for this hold, so an event tells the user of it.
                _ => (Severity::Warning, Reason::ChangeHeld),
            };
            SecretPlan::Hold(Problem::new(severity, reason, why))
        }
    }
}

/// `None` if the edit by hand can only be reported.
fn for_repair(state: &SecretState) -> Option<SecretPlan> {
    match (state.consumer, state.policy) {
        // CAPA may have rolled the group to the edited bytes, and would roll it again.
        (Consumer::ManagedNodeGroup, _) => None,
        _ if state.has_published_bytes => Some(SecretPlan::PutBack),
        (Consumer::LaunchedMachine, _) | (_, UpdatePolicy::Freeze) => None,
        (Consumer::WaitingMachine | Consumer::Pool, _) => Some(SecretPlan::Rewrite),
    }
}

#[cfg(test)]
mod tests {
    use nodeadm_api::spec::UpdatePolicy::*;
    use nodeadm_lifecycle::change::Consumer::*;
    use nodeadm_node::{Fingerprint, NodeDigest};

    use super::*;

    /// Builds digests from three letters, which stand for the spec, the references and the node.
    fn digests(letters: &str) -> Digests {
        let node = Some(NodeDigest { whole: letters[2..].into(), settings: letters[..1].into() });
        Fingerprint { spec: letters[..1].into(), references: letters[1..2].into(), node }.into()
    }

    /// Returns the actions for a waiting Machine, a launched one, a pool and a managed node group.
    fn from_aaa_to(wanted: &str, policy: UpdatePolicy, is_modified: bool) -> String {
        let (has_published_bytes, published, wanted) = (wanted.ends_with('a'), digests("aaa"), digests(wanted));
        let plans = [WaitingMachine, LaunchedMachine, Pool, ManagedNodeGroup].map(|consumer| {
            let existing = Existing::Published { digests: &published, is_modified };
            match plan(&SecretState {
                obstacle: None,
                refresh: Refresh::NotFailed,
                consumer,
                policy,
                existing,
                inputs: Some(&wanted),
                refusal: None,
                has_published_bytes,
                has_settled: true,
            }) {
                SecretPlan::Hold(problem) => problem.reason.to_string(),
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
                plan(&SecretState {
                    obstacle: None,
                    refresh: Refresh::NotFailed,
                    consumer,
                    policy,
                    existing,
                    inputs: Some(&wanted),
                    refusal: None,
                    has_published_bytes: false,
                    has_settled: false,
                })
            })
        };
        assert_eq!(plans(NewNodes), [SecretPlan::Rewrite, SecretPlan::Rewrite, SecretPlan::Settle]);
        assert_eq!(plans(Replace), [SecretPlan::Rewrite, SecretPlan::Settle, SecretPlan::Settle]);
    }

    fn planned(existing: Existing, inputs: &Digests, refusal: Option<&Problem>) -> SecretPlan {
        let (inputs, has_published_bytes, has_settled) = (Some(inputs), false, true);
        plan(&SecretState {
            obstacle: None,
            refresh: Refresh::NotFailed,
            consumer: ManagedNodeGroup,
            policy: Replace,
            existing,
            inputs,
            refusal,
            has_published_bytes,
            has_settled,
        })
    }

    #[test]
    fn a_missing_digest_of_the_node_is_written_for_the_same_inputs_even_if_they_are_refused() {
        let (mut published, problem) = (digests("aaa"), Problem::no_cluster("one"));
        published.fingerprint.node = None;
        let with = |inputs, refusal| {
            planned(Existing::Published { digests: &published, is_modified: false }, &digests(inputs), refusal)
        };
        assert_eq!([with("aab", None), with("aab", Some(&problem))], [SecretPlan::Restamp, SecretPlan::Restamp]);
        assert_eq!(
            [with("baa", None), with("baa", Some(&problem))],
            [SecretPlan::Rewrite, SecretPlan::Hold(problem.clone())]
        );
    }

    #[test]
    fn a_new_machine_takes_a_better_template_before_a_siblings_userdata() {
        let problem = Problem::no_cluster("one");
        let rows = [
            (false, None, false, None, SecretPlan::Create),
            (true, None, true, Some(&problem), SecretPlan::TakeTemplate),
            (true, Some(&problem), false, None, SecretPlan::TakeTemplate),
            (false, Some(&problem), false, None, SecretPlan::Wait(problem.clone())),
            (false, None, true, Some(&problem), SecretPlan::CopySibling),
        ];
        for (has_better_template, open_commit, has_sibling, refusal, wanted) in rows {
            let existing = Existing::None { has_better_template, open_commit, has_sibling };
            assert_eq!(planned(existing, &digests("aaa"), refusal), wanted);
        }
    }

    #[test]
    fn a_pool_waits_for_its_turn_and_goes_back_once() {
        let (published, problem) = (digests("aaa"), Problem::no_cluster("one"));
        let rows = [
            ("bab", Refresh::NotFailed, Some(problem.clone()), SecretPlan::Queue(problem.clone())),
            ("aaa", Refresh::Failed, None, SecretPlan::GoBack),
            ("bab", Refresh::Failed, None, SecretPlan::CreateRevision),
            ("bab", Refresh::WentBack, None, SecretPlan::Hold(going_back::problem())),
            ("cac", Refresh::WentBackFromOtherInputs, None, SecretPlan::CreateRevision),
            ("aaa", Refresh::WentBackFromOtherInputs, None, SecretPlan::Restamp),
        ];
        for (inputs, refresh, obstacle, wanted) in rows {
            let (existing, inputs) =
                (Existing::Published { digests: &published, is_modified: false }, &digests(inputs));
            let (inputs, refusal, has_published_bytes, has_settled) = (Some(inputs), None, false, true);
            let state = SecretState {
                consumer: Pool,
                policy: Replace,
                existing,
                inputs,
                refusal,
                has_published_bytes,
                has_settled,
                obstacle,
                refresh,
            };
            assert_eq!(plan(&state), wanted);
        }
    }

    #[test]
    fn a_problem_never_takes_a_published_secret_away() {
        let (problem, published) = (Problem::no_cluster("one"), digests("aaa"));
        let with = |existing| {
            plan(&SecretState {
                obstacle: None,
                refresh: Refresh::NotFailed,
                consumer: Pool,
                policy: Replace,
                existing,
                inputs: None,
                refusal: Some(&problem),
                has_published_bytes: false,
                has_settled: true,
            })
        };
        assert_eq!(
            with(Existing::None { has_better_template: false, open_commit: None, has_sibling: false }),
            SecretPlan::Wait(problem.clone())
        );
        assert_eq!(
            with(Existing::Published { digests: &published, is_modified: true }),
            SecretPlan::Hold(problem.clone())
        );
    }
}
