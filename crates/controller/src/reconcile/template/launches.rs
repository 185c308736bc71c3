//! Finds a MachineDeployment's latest launch of its present content, and sums those up in a template's `Joined`.

use nodeadm_api::CONFIG_KIND;
use nodeadm_api::conditions::{Claim, ConditionType, Reason, Severity, Status};
use nodeadm_api::status::{ConfigStatus, Launch, NodeGroupStatus};
use nodeadm_api::stored::bootstrap_secret_name;
use nodeadm_api::views::Machine;
use nodeadm_lifecycle::digests::Digests;
use nodeadm_node::Fingerprint;

use super::claims::about;
use crate::state::{Problem, Report, Run};

/// `remembered` is from the template's last status, and may be of a Machine that is gone.
pub(super) fn latest(run: &Run<'_>, deployment: &str, report: &Report, remembered: Option<&Launch>) -> Option<Launch> {
    let Some((fingerprint, content)) = &report.content else {
        // The present content is not known just now, which ends no failure.
        return remembered.filter(|launch| launch.joined == Status::False).cloned();
    };
    let machines = run.list(&run.cache.machines, deployment);
    let live = machines.iter().filter_map(|machine| launch(run, machine, fingerprint, content)).collect();
    choose(live, remembered.filter(|launch| launch.content == *content))
}

/// `None` unless the Machine has launched with this content.
fn launch(run: &Run<'_>, machine: &Machine, fingerprint: &Fingerprint, content: &str) -> Option<Launch> {
    let (group, name) = machine.spec.bootstraps_from(CONFIG_KIND)?;
    if machine.spec.provider_id.is_empty() && machine.node().is_none() {
        return None;
    }
    // The config's own UpToDate would not do, since it may not have seen the template's change yet.
    let secret = run.get(&run.cache.secrets, &bootstrap_secret_name(group, name))?;
    if fingerprint.changes_node(&Digests::fingerprint_of(secret.ours.as_deref()?)) {
        return None;
    }
    let status: ConfigStatus = run.get(run.cache.configs(group), name)?.status();
    let joined = status.condition(ConditionType::Joined)?;
    Some(Launch {
        machine: machine.metadata.name.clone(),
        created: machine.metadata.created().to_string(),
        content: content.to_owned(),
        joined: joined.status,
        reason: joined.reason?,
        message: joined.message.clone(),
    })
}

/// A launch with an outcome counts before one without, and then the latest. Creation times are whole seconds. Within one,
/// a Machine that failed counts, and then one that still exists.
fn choose(mut launches: Vec<Launch>, remembered: Option<&Launch>) -> Option<Launch> {
    let mut gone = None;
    if let Some(remembered) = remembered.filter(|launch| launch.joined != Status::Unknown) {
        launches.retain(|launch| launch.machine != remembered.machine || launch.joined != Status::Unknown);
        if launches.iter().all(|launch| launch.machine != remembered.machine) {
            gone = Some(remembered.clone());
        }
    }
    // Of equals this takes the last, and the Machines are in the order of their names.
    let rank = |it: &Launch| (it.joined != Status::Unknown, it.created.clone(), it.joined == Status::False);
    gone.into_iter().chain(launches).max_by_key(rank)
}

/// `unjudged` names the groups that were paused before they saw the present spec.
pub(super) fn joined(groups: &[NodeGroupStatus], unjudged: &[&str]) -> Claim {
    let with = |status: Status| {
        let launches = groups.iter().filter(|group| !unjudged.contains(&group.name.as_str()));
        let launches = launches.filter_map(|group| Some((&group.name, group.latest_launch.as_ref()?)));
        let found: Vec<_> = launches.filter(|(_, launch)| launch.joined == status).collect();
        found.first().map(|(name, launch)| (launch.reason, about(name, found.len(), &describe(launch))))
    };
    if let Some((reason, message)) = with(Status::False) {
        Problem::new(Severity::Warning, reason, message).claim(Status::False)
    } else if let Some((reason, message)) = with(Status::Unknown) {
        Claim::new(Status::Unknown, reason, message)
    } else if with(Status::True).is_some() {
        Claim::new(Status::True, Reason::Joined, "")
    } else {
        Claim::new(Status::Unknown, Reason::NoneLaunched, "no node has been launched with the present userdata")
    }
}

pub(super) fn describe(launch: &Launch) -> String {
    format!("Machine {}: {}", launch.machine, launch.message)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The Machine's name, the second in which it was made, and `+`, `-` or `?` for whether it joined.
    fn launch(word: &str) -> Launch {
        let joined = match &word[2..] {
            "+" => Status::True,
            "-" => Status::False,
            _ => Status::Unknown,
        };
        let (machine, created) = (word[..1].to_owned(), word[1..2].to_owned());
        Launch { machine, created, content: String::new(), joined, reason: Reason::Other, message: String::new() }
    }

    #[test]
    fn the_latest_outcome_counts_and_outlives_its_machine() {
        let rows = [
            ("", "", ""),
            ("a1?", "", "a1?"),
            ("", "a1?", ""),
            ("a1+ b2?", "", "a1+"),
            ("a1+ b2-", "a1+", "b2-"),
            ("a1+ c3?", "b2-", "b2-"),
            ("a1+ c3+", "b2-", "c3+"),
            ("b2+", "b2-", "b2+"),
            ("b2?", "b2-", "b2-"),
            ("a1- b1+", "", "a1-"),
            ("", "a1+", "a1+"),
            ("a1+", "b1+", "a1+"),
            ("a1+", "b1-", "b1-"),
        ];
        for (live, remembered, wanted) in rows {
            let one = |word: &str| word.split_whitespace().next().map(launch);
            let chosen = choose(live.split_whitespace().map(launch).collect(), one(remembered).as_ref());
            assert_eq!(chosen, one(wanted), "{live} after {remembered}");
        }
    }

    #[test]
    fn a_template_has_joined_once_each_group_that_launched_has() {
        let rows = [
            ("", Status::Unknown),
            ("a1+ ", Status::True),
            ("a1+ b1?", Status::Unknown),
            ("a1+ b1? c1-", Status::False),
        ];
        for (launches, wanted) in rows {
            let group = |word: &str| NodeGroupStatus {
                latest_launch: (!word.is_empty()).then(|| launch(word)),
                ..Default::default()
            };
            assert_eq!(joined(&Vec::from_iter(launches.split(' ').map(group)), &[]).status, wanted, "{launches}");
        }
    }
}
