//! Decides a published config's `UpToDate` condition. The template's count and the metric are read off that.

use std::collections::BTreeSet;

use nodeadm_api::conditions::{ConditionType, Reason, Severity};
use nodeadm_api::status::ConfigStatus;
use nodeadm_lifecycle::digests::Digests;

use super::instances::Cohort;
use crate::state::Problem;

#[derive(Debug, PartialEq)]
pub enum Freshness {
    Current,
    /// It holds the names of the inputs that differ.
    Stale(Problem, Vec<String>),
    Unknown(Problem),
    /// Nothing new can be said, so the last freshness stands.
    AsBefore,
}

/// What the Secret is compared with, besides the config's own inputs.
pub enum Against<'a> {
    /// The Machine is of no MachineDeployment, or the pool no longer uses the config.
    Nothing,
    /// The Secret is compared with the next node of this MachineDeployment.
    NextNode(&'a str, Next<'a>),
    Instances {
        earlier: &'a [Cohort],
        running: usize,
    },
}

#[derive(Clone, Copy)]
pub enum Next<'a> {
    Known(&'a Digests),
    Loading,
    Unknown,
}

pub struct Comparison<'a> {
    /// The digests of the Secret as it is now.
    pub published: Digests,
    /// The digests of the config's own inputs, if they could all be read.
    pub own: Option<&'a Digests>,
    /// Why the Secret is behind the config's own inputs.
    pub held: Option<&'a Problem>,
    pub against: Against<'a>,
    pub before: &'a ConfigStatus,
}

pub fn decide(comparison: Comparison) -> Freshness {
    let comparison = &comparison;
    match (&comparison.against, comparison.held) {
        (&Against::NextNode(deployment, next), _) => of_member(comparison, deployment, next),
        (_, Some(held)) => of_hold(comparison, held),
        (&Against::Instances { earlier, running }, None) => of_instances(comparison, earlier, running),
        (Against::Nothing, None) => Freshness::Current,
    }
}

fn of_hold(comparison: &Comparison, held: &Problem) -> Freshness {
    match comparison.own.filter(|_| held.severity != Severity::Error) {
        Some(own) => stale(held.clone(), own.changed_inputs(&comparison.published, Some(own))),
        None => Freshness::Stale(held.clone(), Vec::new()),
    }
}

/// No message names a value or a generation, so a second edit of the same setting costs no write.
fn of_member(comparison: &Comparison, deployment: &str, next: Next) -> Freshness {
    let Comparison { ref published, own, held, before, .. } = *comparison;
    let held_change = held.filter(|held| own.is_some() && held.severity != Severity::Error);
    let last = before.condition(ConditionType::UpToDate);
    match next {
        Next::Known(next) if next.changes_node(published) => {
            let message = format!(
                "the next node of MachineDeployment {deployment} would get other userdata; replace the Machine to \
                 apply the change"
            );
            let problem = match held_change {
                Some(held) if held.severity != Severity::Info => held.clone(),
                Some(held) => Problem::new(Severity::Info, held.reason, message),
                None => Problem::new(Severity::Info, Reason::TemplateChanged, message),
            };
            stale(problem, next.changed_inputs(published, own))
        }
        Next::Known(_) => {
            // The copy's own references no longer matter, but an edit of the copy by hand has not reached the node.
            let is_edited = |held: &&Problem| match own {
                Some(own) => own.fingerprint.spec != published.fingerprint.spec,
                None => held.reason == Reason::InvalidSpec,
            };
            held.filter(is_edited).map_or(Freshness::Current, |held| of_hold(comparison, held))
        }
        Next::Loading if last.is_some() => Freshness::AsBefore,
        Next::Loading | Next::Unknown => {
            let was = |reason: Reason| last.is_some_and(|last| last.has_reason(reason));
            let was_held = was(Reason::MachineLaunched) || was(Reason::Frozen);
            if was(Reason::TemplateChanged) || (was_held && held.is_some()) {
                return Freshness::AsBefore;
            }
            let message = format!(
                "what the next node of MachineDeployment {deployment} would get is not known; see that it and its \
                 NodeadmConfigTemplate exist, and what the template's status says"
            );
            let unknown = Freshness::Unknown(Problem::new(Severity::Info, Reason::NextNodeUnknown, message));
            held_change.map_or(unknown, |held| of_hold(comparison, held))
        }
    }
}

fn of_instances(comparison: &Comparison, earlier: &[Cohort], running: usize) -> Freshness {
    let (known, unknown): (Vec<&Cohort>, Vec<&Cohort>) = earlier.iter().partition(|cohort| cohort.content.is_some());
    let share = |cohorts: &[&Cohort]| {
        let count: usize = cohorts.iter().map(|cohort| cohort.instances.len()).sum();
        format!("{count} of the pool's {running} instances")
    };
    if !known.is_empty() {
        let now = &comparison.published.named;
        let names: BTreeSet<String> = known.iter().flat_map(|cohort| now.changed_names(&cohort.named)).collect();
        let message = format!(
            "{} launched with earlier userdata; unless they are being replaced, replace them to apply the change",
            share(&known)
        );
        return stale(Problem::new(Severity::Info, Reason::InstancesOutOfDate, message), names.into_iter().collect());
    }
    if !unknown.is_empty() {
        let message = format!("the Secret is current, but what {} launched with was not recorded", share(&unknown));
        return Freshness::Unknown(Problem::new(Severity::Info, Reason::InstancesUnknown, message));
    }
    Freshness::Current
}

fn stale(problem: Problem, names: Vec<String>) -> Freshness {
    let message = format!("{}. These differ: {}", problem.message, names.join(", "));
    Freshness::Stale(Problem::new(problem.severity, problem.reason, message), names)
}

#[cfg(test)]
mod tests {
    use nodeadm_lifecycle::named_inputs::NamedInputs;
    use nodeadm_node::{Fingerprint, NodeDigest};
    use serde_json::json;

    use super::*;

    /// One letter each for the spec, the references and the node. A fourth marks a Secret with no names or node.
    fn digests(letters: &str) -> Digests {
        let [spec, references, whole] = [0, 1, 2].map(|at| letters[at..=at].to_owned());
        let named = NamedInputs::parse(&json!({"spec.files": spec, "Secret s": references}).to_string());
        let node = (letters.len() == 3).then(|| NodeDigest { whole, settings: spec.clone() });
        let mut digests = Digests::from(Fingerprint { spec, references, node });
        if letters.len() == 3 {
            digests.named = named;
        }
        digests
    }

    fn told(freshness: Freshness) -> String {
        match freshness {
            Freshness::Stale(problem, names) => format!("False {} {}", problem.reason, names.join(", ")),
            Freshness::Unknown(problem) => format!("Unknown {}", problem.reason),
            freshness => format!("{freshness:?}"),
        }
    }

    /// Returns the freshness of a launched Machine. "-" stands for inputs that do not render.
    fn member(published: &str, own: &str, next: &str, last_reason: &str) -> String {
        let rendered = |letters: &str| (letters.len() == 3).then(|| digests(letters));
        let (published, own, known) = (digests(published), rendered(own), rendered(next));
        let held = match &own {
            Some(own) => own.changes_node(&published).then_some((Severity::Info, Reason::MachineLaunched)),
            None => Some((Severity::Error, Reason::ReferenceNotFound)),
        };
        let held = held.map(|(severity, reason)| Problem::new(severity, reason, ""));
        let next = known.as_ref().map_or(if next == "-" { Next::Unknown } else { Next::Loading }, Next::Known);
        let last = json!({"type": "UpToDate", "status": "False", "reason": last_reason, "lastTransitionTime": ""});
        let last = serde_json::from_value(last).unwrap();
        let conditions = Vec::from_iter((!last_reason.is_empty()).then_some(last));
        let before = &ConfigStatus { conditions, ..Default::default() };
        let against = Against::NextNode("workers", next);
        told(decide(Comparison { published, own: own.as_ref(), held: held.as_ref(), against, before }))
    }

    #[test]
    fn a_machine_is_compared_with_its_groups_next_node() {
        let unnamed = "False MachineLaunched inputs whose names were not recorded";
        let rows = [
            ("aaa", "aaa", "aaa", "TemplateChanged", "Current"),
            ("aaa", "aab", "aab", "", "Current"),
            ("aaa", "aaa", "baa", "", "Current"),
            ("aaa", "aaa", "bab", "", "False TemplateChanged spec.files"),
            ("aaa", "abb", "abb", "", "False MachineLaunched Secret s"),
            ("aaa", "abb", "bbc", "", "False MachineLaunched Secret s, spec.files"),
            ("aaa", "abb", "baa", "", "Current"),
            ("aaa", "-", "baa", "", "Current"),
            ("aaa", "-", "bab", "", "False TemplateChanged spec.files"),
            ("aaa", "bab", "aaa", "", "False MachineLaunched spec.files"),
            ("aaa", "aaa", "-", "UpToDate", "Unknown NextNodeUnknown"),
            ("aaa", "-", "-", "UpToDate", "Unknown NextNodeUnknown"),
            ("aaa", "aaa", "-", "TemplateChanged", "AsBefore"),
            ("aaa", "abb", "-", "MachineLaunched", "AsBefore"),
            ("aaa", "aaa", "-", "MachineLaunched", "Unknown NextNodeUnknown"),
            ("aaa", "abb", "-", "UpToDate", "False MachineLaunched Secret s"),
            ("aaa", "aaa", "loading", "UpToDate", "AsBefore"),
            ("aaa", "aaa", "loading", "", "Unknown NextNodeUnknown"),
            ("aaa0", "aab", "aab", "", "Current"),
            ("aaa0", "abb", "abb", "", unnamed),
            ("aaa0", "abb", "bbc", "", &format!("{unnamed}, spec.files")),
        ];
        for (published, own, next, last, freshness) in rows {
            assert_eq!(member(published, own, next, last), freshness, "{published} {own} {next} after {last:?}");
        }
    }

    #[test]
    fn a_pool_tells_of_its_secret_first_and_then_of_its_instances() {
        let cohort = |letters: Option<&str>| Cohort {
            content: letters.map(str::to_owned),
            named: letters.map(|letters| digests(letters).named).unwrap_or_default(),
            instances: ["i".to_owned()].into(),
            ..Default::default()
        };
        let frozen = Problem::new(Severity::Info, Reason::Frozen, "");
        let rows = [
            ("aaa", None, vec![], "Current"),
            ("aaa", None, vec![None], "Unknown InstancesUnknown"),
            ("aaa", None, vec![None, Some("bab")], "False InstancesOutOfDate spec.files"),
            ("aaa", None, vec![Some("bab"), Some("bbc")], "False InstancesOutOfDate Secret s, spec.files"),
            ("abb", Some(&frozen), vec![Some("bab")], "False Frozen Secret s"),
        ];
        for (own, held, earlier, freshness) in rows {
            let earlier: Vec<Cohort> = earlier.into_iter().map(cohort).collect();
            let (published, own, before) = (digests("aaa"), &digests(own), &ConfigStatus::default());
            let against = Against::Instances { earlier: &earlier, running: 3 };
            assert_eq!(told(decide(Comparison { published, own: Some(own), held, against, before })), freshness);
        }
    }
}
