//! Builds a config's status from the outcome of its reconcile.

use crate::state::verdicts::Joining;
use nodeadm_api::conditions;
use nodeadm_api::conditions::{Claim, Condition, ConditionType, Reason, Severity, Status};
use nodeadm_api::status::{ConfigStatus, MirrorState, MirrorStatus};

use super::apply::Published;
use super::joined;
use super::staleness::Freshness;
use crate::state::Problem;

/// The next status, which starts as a copy of the last.
pub struct Draft {
    status: ConfigStatus,
    generation: i64,
    joining: Option<Joining>,
}

impl Draft {
    pub fn new(before: &ConfigStatus, generation: i64) -> Draft {
        Draft { status: before.clone(), generation, joining: None }
    }

    /// A paused config is not examined, so its other conditions stay as they are.
    pub fn paused(mut self) -> ConfigStatus {
        self.set(ConditionType::Paused, Some(Claim::new(Status::True, Reason::Paused, "")));
        self.status
    }

    /// Only a pool's config has the condition `NodesCanJoin`. A MachineDeployment's is on its template.
    pub fn with_joining(self, joining: Option<Joining>) -> Draft {
        Draft { joining, ..self }
    }

    /// The generation stays unobserved, so that nobody takes the change for published.
    pub fn settling(mut self) -> ConfigStatus {
        let message = "the change will replace nodes once its inputs have stood for the controller's --rollout-delay";
        self.set_up_to_date(Freshness::Stale(
            Problem::new(Severity::Info, Reason::ChangeSettling, message),
            Vec::new(),
        ));
        if self.status.condition(ConditionType::Joined).is_some_and(Condition::is_true) {
            self.set(ConditionType::Joined, Some(joined::none_launched()));
        }
        self.status
    }

    pub fn waiting(mut self, problem: &Problem) -> ConfigStatus {
        if self.status.ready != Some(true) {
            self.set_unpublished(problem);
        }
        self.finish()
    }

    pub fn unpublished(mut self, problem: &Problem, warnings: Vec<String>) -> ConfigStatus {
        self.status.warnings = warnings;
        self.set_unpublished(problem);
        self.status.secrets_manager_name.clear();
        self.set(ConditionType::Mirrored, None);
        self.set_nodes_can_join(None);
        self.finish()
    }

    pub fn published(mut self, published: &Published, freshness: Freshness, warnings: Vec<String>) -> ConfigStatus {
        let Published { name, bytes, payload_name, damage, mirror, join, .. } = published;
        self.status.warnings = warnings;
        // Even a damaged Secret counts as created, as Cluster API's contract lets that happen only once.
        self.done(true);
        self.status.data_secret_name = name.clone();
        self.status.userdata_bytes = *bytes;
        let modified = damage.as_ref().filter(|damage| damage.reason == Reason::SecretModified);
        self.set(
            ConditionType::Ready,
            Some(
                join.ready
                    .clone()
                    .filter(|_| damage.is_none())
                    .unwrap_or_else(|| true_unless(damage.as_ref(), Reason::Ready)),
            ),
        );
        self.set(ConditionType::Joined, Some(join.joined.clone()));
        self.set_nodes_can_join(Some(&join.joined));
        self.set(ConditionType::DataSecretAvailable, Some(Claim::new(Status::True, Reason::Available, "")));
        self.set_up_to_date(modified.map_or(freshness, |modified| Freshness::Stale(modified.clone(), Vec::new())));
        let mirror_name = mirror.as_ref().map(|mirror| &mirror.name);
        self.status.secrets_manager_name = mirror_name.or(payload_name.as_ref()).cloned().unwrap_or_default();
        let problem = mirror.as_ref().map(|mirror| modified.cloned().or_else(|| mirror_problem(mirror)));
        self.set(ConditionType::Mirrored, problem.map(|problem| true_unless(problem.as_ref(), Reason::Mirrored)));
        self.finish()
    }

    fn set_unpublished(&mut self, problem: &Problem) {
        self.done(false);
        self.status.data_secret_name.clear();
        self.status.userdata_bytes = None;
        self.set(ConditionType::Ready, Some(problem.claim(Status::False)));
        self.set(ConditionType::DataSecretAvailable, Some(problem.claim(Status::False)));
        self.set(ConditionType::UpToDate, None);
        self.set(ConditionType::Joined, None);
        self.status.changed_inputs.clear();
    }

    fn set_nodes_can_join(&mut self, joined: Option<&Claim>) {
        let joining = self.joining.take().map(|joining| match (joining, joined) {
            (joining @ Joining::Cannot(_), _) => joining,
            (_, Some(joined)) if joined.status == Status::False => Joining::Cannot(joined.message.clone()),
            (Joining::NoAccessEntry, Some(joined)) if joined.status == Status::True => Joining::Can,
            (joining, _) => joining,
        });
        self.set(ConditionType::NodesCanJoin, joining.and_then(|joining| joining.claim()));
    }

    fn set_up_to_date(&mut self, freshness: Freshness) {
        let (claim, changed_inputs) = match freshness {
            Freshness::AsBefore => return,
            Freshness::Current => (Claim::new(Status::True, Reason::UpToDate, ""), Vec::new()),
            Freshness::Stale(problem, names) => (problem.claim(Status::False), names),
            Freshness::Unknown(problem) => (problem.claim(Status::Unknown), Vec::new()),
        };
        self.set(ConditionType::UpToDate, Some(claim));
        self.status.changed_inputs = changed_inputs;
    }

    fn done(&mut self, done: bool) {
        self.status.ready = Some(done);
        self.status.initialization.data_secret_created = Some(done);
    }

    fn finish(mut self) -> ConfigStatus {
        self.set(ConditionType::Paused, Some(Claim::new(Status::False, Reason::NotPaused, "")));
        self.status.observed_generation = Some(self.generation);
        self.status
    }

    fn set(&mut self, kind: ConditionType, claim: Option<Claim>) {
        conditions::set(&mut self.status.conditions, kind, claim, self.generation);
    }
}

/// Sets the condition to True with this reason, or to False if there is a problem.
fn true_unless(problem: Option<&Problem>, reason: Reason) -> Claim {
    problem.map_or(Claim::new(Status::True, reason, ""), |problem| problem.claim(Status::False))
}

fn mirror_problem(mirror: &MirrorStatus) -> Option<Problem> {
    match mirror.state {
        MirrorState::Synced => None,
        MirrorState::Pending => Some(Problem::new(Severity::Info, Reason::MirrorPending, &mirror.message)),
        MirrorState::Failed => Some(Problem::new(Severity::Warning, Reason::MirrorFailed, &mirror.message)),
    }
}

/// The problems that a person should act on and has not been told of.
pub fn new_alarms<'a>(before: &ConfigStatus, after: &'a ConfigStatus) -> Vec<&'a Condition> {
    let alarms = [ConditionType::Ready, ConditionType::UpToDate, ConditionType::Mirrored, ConditionType::NodesCanJoin]
        .into_iter()
        .filter_map(|kind| after.condition(kind));
    let mut alarms: Vec<&Condition> = alarms
        .filter(|condition| matches!(condition.severity, Some(Severity::Warning | Severity::Error)))
        .filter(|condition| before.condition(condition.kind).is_none_or(|old| old.message != condition.message))
        .collect();
    alarms.dedup_by_key(|condition| &condition.message);
    alarms
}
