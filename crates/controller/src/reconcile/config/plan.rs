//! Decides what to do with the bootstrap Secret. Nothing here may replace a node unasked.

use nodeadm_userdata::Fingerprint;

use crate::reconcile::problem::{Problem, Severity};

/// Who reads the Secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Consumer {
    WaitingMachine,
    LaunchedMachine,
    Pool,
    /// CAPA replaces all its nodes when one byte changes.
    ManagedNodeGroup,
}

pub enum Existing<'a> {
    None,
    /// Someone else's, with this name.
    Foreign(&'a str),
    Published(Fingerprint),
}

pub struct Facts<'a> {
    pub consumer: Consumer,
    pub existing: Existing<'a>,
    pub wanted: Result<&'a Fingerprint, &'a Problem>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Plan {
    /// There is no Secret, and there cannot be one yet.
    Wait(Problem),
    Create,
    Keep,
    /// Keep it, although the inputs have changed.
    Hold(Problem),
    /// The inputs changed and the bytes did not: record the new inputs.
    Restamp,
    Rewrite,
}

pub fn plan(facts: &Facts) -> Plan {
    let (published, wanted) = match (&facts.existing, facts.wanted) {
        (Existing::Foreign(name), _) => return Plan::Wait(Problem::foreign_secret(name, "this config's userdata")),
        (Existing::None, Err(problem)) => return Plan::Wait(problem.clone()),
        (Existing::None, Ok(_)) => return Plan::Create,
        (Existing::Published(_), Err(problem)) => return Plan::Hold(problem.clone()),
        (Existing::Published(published), Ok(wanted)) => (published, wanted),
    };
    if wanted.same_inputs(published) {
        return Plan::Keep;
    }
    if !wanted.changes_node(published) {
        return Plan::Restamp;
    }
    match facts.consumer {
        Consumer::LaunchedMachine => Plan::Hold(Problem::new(
            Severity::Info,
            "MachineLaunched",
            "the Machine was launched with earlier userdata; replace the Machine to apply the change",
        )),
        Consumer::ManagedNodeGroup if wanted.spec == published.spec => Plan::Hold(Problem::new(
            Severity::Warning,
            "ChangeHeld",
            "a referenced value or a cluster fact changed, and publishing it would replace every node of the \
             managed node group; edit the spec to publish it",
        )),
        _ => Plan::Rewrite,
    }
}

#[cfg(test)]
mod tests {
    use super::Consumer::*;
    use super::*;

    /// One letter each for the spec, the references and the bytes.
    fn print(letters: &str) -> Fingerprint {
        Fingerprint { spec: letters[..1].into(), references: letters[1..2].into(), userdata: letters[2..].into() }
    }

    fn from_aaa_to(wanted: &str, consumer: Consumer) -> Plan {
        plan(&Facts { consumer, existing: Existing::Published(print("aaa")), wanted: Ok(&print(wanted)) })
    }

    #[test]
    fn a_release_that_renders_differently_rewrites_nothing() {
        for consumer in [WaitingMachine, LaunchedMachine, Pool, ManagedNodeGroup] {
            assert_eq!(from_aaa_to("aab", consumer), Plan::Keep);
        }
    }

    #[test]
    fn an_edit_that_changes_no_byte_is_only_recorded() {
        assert_eq!(from_aaa_to("baa", ManagedNodeGroup), Plan::Restamp);
    }

    #[test]
    fn a_managed_node_group_takes_edits_and_holds_rotations() {
        assert_eq!(from_aaa_to("bab", ManagedNodeGroup), Plan::Rewrite);
        assert!(matches!(from_aaa_to("abb", ManagedNodeGroup), Plan::Hold(_)));
        assert_eq!(from_aaa_to("abb", Pool), Plan::Rewrite);
    }

    #[test]
    fn a_launched_machine_keeps_its_userdata() {
        assert!(matches!(from_aaa_to("bbb", LaunchedMachine), Plan::Hold(_)));
        assert_eq!(from_aaa_to("bbb", WaitingMachine), Plan::Rewrite);
    }
}
