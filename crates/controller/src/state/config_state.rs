//! A config's status in one word, which the metric and the template's count share.

use nodeadm_api::conditions::{ConditionType, Status};
use nodeadm_api::status::ConfigStatus;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConfigState {
    Ready,
    OutOfDate,
    Waiting,
    Refused,
    /// Its node has failed to join.
    Failed,
    Paused,
}

impl ConfigState {
    pub fn of(status: &ConfigStatus) -> ConfigState {
        let is = |kind, value| status.condition(kind).is_some_and(|condition| condition.status == value);
        let awaits_post_commands = status.ready == Some(true) && is(ConditionType::Ready, Status::Unknown);
        if is(ConditionType::Paused, Status::True) {
            ConfigState::Paused
        } else if status.is_refused() {
            ConfigState::Refused
        } else if is(ConditionType::Joined, Status::False) {
            ConfigState::Failed
        } else if !is(ConditionType::Ready, Status::True) && !awaits_post_commands {
            ConfigState::Waiting
        } else if is(ConditionType::UpToDate, Status::False) {
            ConfigState::OutOfDate
        } else {
            ConfigState::Ready
        }
    }

    /// The metric's label.
    pub fn label(self) -> &'static str {
        match self {
            ConfigState::Ready => "ready",
            ConfigState::OutOfDate => "out_of_date",
            ConfigState::Waiting => "waiting",
            ConfigState::Refused => "refused",
            ConfigState::Failed => "failed",
            ConfigState::Paused => "paused",
        }
    }
}
