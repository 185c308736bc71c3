//! Enters what the controller wrote in a status into a node group's report.

use nodeadm_api::conditions::{Condition, ConditionType, Reason, Severity, Status};
use nodeadm_api::status::{ConfigStatus, MirrorState, NodeGroupStatus, TemplateStatus};

use super::gather::Source;
use super::report::{Aws, Change, Payload, Report, State, Topic};

pub const JOINING_UNSAID: &str = "the controller has not said whether nodes can join";

/// What a template's status says of a MachineDeployment.
pub fn add_entry(report: &mut Report, entry: &NodeGroupStatus, template: &Source<TemplateStatus>) {
    let is_rendered = entry.userdata_bytes.is_some();
    report.userdata_bytes = entry.userdata_bytes;
    // A spec that waits for a fact or a reference has not been judged in full.
    report.valid = (is_rendered || !entry.valid).then_some(entry.valid);
    report.change = Change::None;
    match entry.reason {
        Some(Reason::RolloutBlocked) => {
            report.change = Change::Blocked;
            report.note(Topic::Change, &entry.message);
        }
        Some(reason @ (Reason::RolloutHeld | Reason::WaitingForTurn)) => {
            report.change = if reason == Reason::RolloutHeld { Change::Held } else { Change::Waiting };
            report.note(Topic::Change, &entry.message);
        }
        Some(Reason::PayloadNotStored) => report.note(Topic::Aws, &entry.message),
        _ if !entry.valid => report.note(Topic::Invalid, &entry.message),
        Some(Reason::MachinesStuck) => report.note(Topic::Stuck, &entry.message),
        _ if !is_rendered => report.note(Topic::Waiting, &entry.message),
        _ => {}
    }
    report.joined = entry.latest_launch.as_ref().and_then(|launch| known(launch.joined));
    match template.status.condition(ConditionType::NodesCanJoin) {
        _ if !entry.cannot_join.is_empty() => {
            report.can_join = Some(false);
            report.note(Topic::CannotJoin, &entry.cannot_join);
        }
        _ if report.joined == Some(true) => report.can_join = Some(true),
        Some(condition) if condition.is_true() => report.can_join = is_rendered.then_some(true),
        // An entry does not say whether the group's infrastructure was seen.
        Some(condition) => {
            report.note(Topic::CannotTell, &format!("of the template's groups, {}", condition.message));
        }
        None => report.note(Topic::CannotTell, JOINING_UNSAID),
    }
    report.aws = match &entry.mirror {
        _ if entry.reason == Some(Reason::PayloadNotStored) => Aws::Payload(Payload::Failed),
        Some(mirror) => in_aws(mirror.state, template.is_fetched),
        None if template.is_fetched => Aws::Payload(Payload::Pending),
        None => Aws::Nothing,
    };
    if let Some(mirror) = entry.mirror.as_ref().filter(|mirror| mirror.state != MirrorState::Synced) {
        report.note(Topic::Aws, &mirror.message);
    }
}

/// What the config of a pool, or of a Machine of no MachineDeployment, says of the group as a whole.
pub fn add_sole_config(report: &mut Report, config: &Source<ConfigStatus>) {
    let status = &config.status;
    let failed = |kind| status.condition(kind).filter(|condition| condition.is_false());
    let lacks_payload = |it: &Condition| it.has_reason(Reason::PayloadNotStored);
    let error = [ConditionType::Ready, ConditionType::UpToDate]
        .into_iter()
        .filter_map(failed)
        .find(|it| it.severity == Some(Severity::Error) || it.has_reason(Reason::SecretModified) || lacks_payload(it));
    report.userdata_bytes = status.userdata_bytes;
    report.valid = (error.is_some() || status.ready == Some(true)).then_some(error.is_none());
    error.inspect(|error| report.note(if lacks_payload(error) { Topic::Aws } else { Topic::Invalid }, &error.message));

    let says = |kind| status.condition(kind).and_then(|condition| known(condition.status));
    report.joined = says(ConditionType::Joined);
    report.can_join = says(ConditionType::NodesCanJoin).or(report.joined);
    let obstacle = failed(ConditionType::NodesCanJoin).or(failed(ConditionType::Joined));
    obstacle.inspect(|condition| report.note(Topic::CannotJoin, &condition.message));

    report.change = Change::None;
    if let Some(condition) = failed(ConditionType::UpToDate).filter(|_| error.is_none()) {
        report.change = match condition.reason {
            Some(Reason::ChangeHeld | Reason::Frozen | Reason::RolloutHeld) => Change::Held,
            Some(Reason::WaitingForTurn) => Change::Waiting,
            Some(Reason::RolledBack) => Change::RolledBack,
            Some(Reason::InstancesOutOfDate | Reason::MachineLaunched | Reason::TemplateChanged) => Change::None,
            _ => {
                // A reference or a fact has gone missing since it was published.
                report.valid = None;
                report.note(Topic::Waiting, &condition.message);
                Change::None
            }
        };
        if report.change != Change::None {
            report.note(Topic::Change, &condition.message);
        }
    }

    report.aws = match status.condition(ConditionType::Mirrored) {
        _ if error.is_some_and(lacks_payload) => Aws::Payload(Payload::Failed),
        Some(mirrored) if mirrored.is_true() => in_aws(MirrorState::Synced, config.is_fetched),
        Some(mirrored) => {
            report.note(Topic::Aws, &mirrored.message);
            let is_pending = mirrored.severity == Some(Severity::Info);
            in_aws(if is_pending { MirrorState::Pending } else { MirrorState::Failed }, config.is_fetched)
        }
        None if config.is_fetched => Aws::Payload(Payload::Pending),
        None => Aws::Nothing,
    };
}

fn known(status: Status) -> Option<bool> {
    (status != Status::Unknown).then_some(status == Status::True)
}

/// A Machine in this state is current only once it has joined, and is stuck if it has failed to.
pub fn add_joining(report: &mut Report, state: State, config: &Source<ConfigStatus>, has_node: bool) -> State {
    match config.status.condition(ConditionType::Joined) {
        Some(joined) if joined.is_false() => {
            if report.joined != Some(false) {
                report.note(Topic::Stuck, &joined.message);
            }
            State::Stuck
        }
        Some(joined) if state == State::Current && !joined.is_true() => {
            report.note(Topic::Waiting, &joined.message);
            State::Waiting
        }
        None if state == State::Current && !has_node => State::Waiting,
        _ => state,
    }
}

/// The same for a pool's instances. Cluster API says how many of them have a Node, and not which.
pub fn add_joining_of_pool(report: &mut Report, state: State, instances: usize, nodes: usize) -> State {
    let is_each = nodes == 0 || instances == 1;
    let has_failed = report.joined == Some(false) && (nodes < instances || report.change != Change::RolledBack);
    if nodes < instances {
        let topic = if has_failed { Topic::Stuck } else { Topic::Waiting };
        report.note(topic, &format!("only {nodes} of the pool's {instances} instances have a Node"));
    }
    match (has_failed, state == State::Current && nodes < instances, is_each) {
        (true, _, true) => State::Stuck,
        (true, _, false) => State::PerhapsStuck,
        (false, true, true) => State::Waiting,
        (false, true, false) => State::PerhapsWaiting,
        (false, false, _) => state,
    }
}

/// A status reports on a payload in the same terms as on a mirror.
fn in_aws(state: MirrorState, is_fetched: bool) -> Aws {
    match state {
        _ if !is_fetched => Aws::Mirror(state),
        MirrorState::Synced => Aws::Payload(Payload::Stored),
        MirrorState::Pending => Aws::Payload(Payload::Pending),
        MirrorState::Failed => Aws::Payload(Payload::Failed),
    }
}

/// What a config says of the nodes that were made from it. Returns their state.
pub fn add_config(report: &mut Report, config: &Source<ConfigStatus>) -> State {
    let status = &config.status;
    let (is_published, not_ready) =
        (status.ready == Some(true), status.condition(ConditionType::Ready).filter(|it| !it.is_true()));
    if let Some(condition) = not_ready {
        if matches!(condition.reason, Some(Reason::PayloadLost | Reason::PayloadNotStored)) {
            report.aws = Aws::Payload(Payload::Failed);
            report.note(Topic::Aws, &condition.message);
        }
        if !is_published && status.is_stuck() {
            if report.valid != Some(false) {
                report.note(Topic::Stuck, &condition.message);
            }
            return State::Stuck;
        }
        if !is_published {
            report.note(Topic::Waiting, &condition.message);
            return State::Waiting;
        }
    }
    if config.is_fetched
        && report.aws == Aws::Payload(Payload::Pending)
        && status.condition(ConditionType::Mirrored).is_none()
    {
        report.aws = Aws::Payload(Payload::Stored);
    }
    let Some(up_to_date) = status.condition(ConditionType::UpToDate) else { return State::NotCompared };
    match up_to_date.status {
        Status::True => State::Current,
        Status::False => {
            report.changed_inputs.extend(status.changed_inputs.iter().cloned());
            if status.changed_inputs.is_empty() {
                report.note(Topic::Stale, &up_to_date.message);
            }
            State::Stale
        }
        _ => {
            if report.valid != Some(false) {
                report.note(Topic::CannotTell, &up_to_date.message);
            }
            State::NotCompared
        }
    }
}
