//! Decides a template's conditions.

use nodeadm_api::conditions::{Claim, Reason, Severity, Status};
use nodeadm_api::status::NodeGroupStatus;

use crate::state::Problem;
use crate::state::verdicts::Joining;

/// `Ready`, from the groups that were judged with the present spec and the names of those that are paused.
pub(super) fn ready(judged: &[&NodeGroupStatus], paused: &[&str]) -> Claim {
    let invalid: Vec<_> = judged.iter().filter(|group| !group.valid).collect();
    if let Some(first) = invalid.first() {
        let message = about(&first.name, invalid.len(), &first.message);
        return Problem::new(Severity::Error, first.reason.unwrap_or(Reason::Other), message).claim(Status::False);
    }
    let waiting: Vec<_> = judged.iter().filter(|group| group.userdata_bytes.is_none()).collect();
    if let Some(first) = waiting.first() {
        let message = about(&first.name, waiting.len(), &first.message);
        return Claim::new(Status::Unknown, first.reason.unwrap_or(Reason::Other), message);
    }
    match paused.first() {
        Some(first) => {
            let message = about(first, paused.len(), "it or its Cluster is paused, so this spec has not been judged");
            Claim::new(Status::Unknown, Reason::Paused, message)
        }
        None => Claim::new(Status::True, Reason::Ready, String::new()),
    }
}

#[derive(Clone, Copy)]
pub(super) enum Origin<'a> {
    User,
    /// The ClusterClass of this name patches it into other templates.
    Class(&'a str),
    /// It was generated from a Cluster's topology. Cluster API keeps it until the rollout to its successor has ended.
    Generated,
}

/// `Ready` of a template that no MachineDeployment uses, from what refuses it under placeholder facts.
pub(super) fn ready_unused(refusal: Option<Problem>, origin: Origin) -> Claim {
    match (refusal, origin) {
        (None, Origin::User | Origin::Generated) => Claim::new(
            Status::True,
            Reason::Ready,
            "no MachineDeployment uses it, so it was judged without a cluster or a Kubernetes version".to_owned(),
        ),
        (Some(problem), Origin::User) => problem.claim(Status::False),
        // Nobody can edit a superseded template, so it must not keep an alert firing once the topology is corrected.
        (Some(problem), Origin::Generated) => Claim::new(
            Status::Unknown,
            Reason::NotInUse,
            format!("it was generated from a ClusterClass, and no MachineDeployment uses it now: {}", problem.message),
        ),
        // References are looked up in the namespace of each Cluster that uses the class.
        (None | Some(Problem { reason: Reason::ReferenceNotFound, .. }), Origin::Class(class)) => Claim::new(
            Status::True,
            Reason::Ready,
            format!(
                "it was judged without the patches of ClusterClass {class}, a cluster, its references or a Kubernetes \
             version; each template that is generated from it has its own verdict"
            ),
        ),
        (Some(problem), Origin::Class(class)) => Claim::new(
            Status::Unknown,
            Reason::DependsOnPatches,
            format!("it is refused unless a patch of ClusterClass {class} mends this: {}", problem.message),
        ),
    }
}

/// `NodesCanJoin`. `unseen` names the groups whose machine template could not be looked at.
pub(super) fn nodes_can_join(groups: &[NodeGroupStatus], unseen: &[&str], lacks_access_entry: bool) -> Option<Claim> {
    let barred: Vec<_> = groups.iter().filter(|group| !group.cannot_join.is_empty()).collect();
    match (barred.first(), unseen.first()) {
        (Some(first), _) => Joining::Cannot(about(&first.name, barred.len(), &first.cannot_join)).claim(),
        (None, Some(first)) => Some(Claim::new(
            Status::Unknown,
            Reason::InfrastructureNotSeen,
            about(first, unseen.len(), "it is paused, or its AWSMachineTemplate is not to be found"),
        )),
        (None, None) if lacks_access_entry => Joining::NoAccessEntry.claim(),
        (None, None) => Joining::Can.claim(),
    }
}

/// The first group's message. `status.nodeGroups` has the others'.
pub(super) fn about(first: &str, count: usize, message: &str) -> String {
    match count - 1 {
        0 => format!("MachineDeployment {first}: {message}"),
        others => format!("MachineDeployment {first} (and {others} more): {message}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn short(claim: Claim) -> String {
        if claim.status == Status::True { "True".to_owned() } else { format!("{} {}", claim.status, claim.reason) }
    }

    #[test]
    fn an_error_in_any_group_shows_and_true_needs_every_group() {
        let group = |valid, reason: &str, userdata_bytes| NodeGroupStatus {
            valid,
            reason: serde_json::from_value(reason.into()).ok(),
            userdata_bytes,
            ..Default::default()
        };
        let (fine, blocked) = (group(true, "", Some(1)), group(true, "RolloutBlocked", Some(1)));
        let (waiting, invalid) = (group(true, "WaitingForCluster", None), group(false, "InvalidSpec", None));
        let rows: [(&[&NodeGroupStatus], &[&str], &str); 4] = [
            (&[&fine, &blocked], &[], "True"),
            (&[&fine, &waiting], &[], "Unknown WaitingForCluster"),
            (&[&fine], &["other"], "Unknown Paused"),
            (&[&fine, &waiting, &invalid], &["other"], "False InvalidSpec"),
        ];
        for (judged, paused, wanted) in rows {
            assert_eq!(short(ready(judged, paused)), wanted);
        }
    }

    #[test]
    fn an_unused_template_is_invalid_only_if_no_class_has_a_hand_in_it() {
        let rows = [
            (None, ["True", "True", "True"]),
            (Some(Reason::ReferenceNotFound), ["False ReferenceNotFound", "True", "Unknown NotInUse"]),
            (Some(Reason::InvalidSpec), ["False InvalidSpec", "Unknown DependsOnPatches", "Unknown NotInUse"]),
        ];
        for (reason, wanted) in rows {
            let refusal = reason.map(|reason| Problem::new(Severity::Error, reason, ""));
            assert_eq!(
                [Origin::User, Origin::Class("eks"), Origin::Generated]
                    .map(|origin| short(ready_unused(refusal.clone(), origin))),
                wanted
            );
        }
    }
}
