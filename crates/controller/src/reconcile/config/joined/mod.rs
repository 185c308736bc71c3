//! Did the node join? Works out a published config's `Joined`, and what its Secret should record of that.

mod machine;
mod pool;

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use nodeadm_api::conditions::{Claim, ConditionType, Reason, Severity, Status};
use nodeadm_api::keys;
use nodeadm_api::owner::Owner;
use nodeadm_api::status::ConfigStatus;
use nodeadm_api::views::Meta;
use nodeadm_lifecycle::join::{JoinFailure, JoinRecord};

use super::gather::Situation;
use super::going_back::RolledBack;
use crate::client::Key;
use crate::state::{Job, NodeResults, Problem, Question, Run, Sightings, qualified};

/// How the nodes of a Secret's userdata stand.
pub struct Progress {
    /// What the Secret should record.
    pub record: JoinRecord,
    /// A failure that is not recorded, because it ends if the Node comes.
    overdue: Option<JoinFailure>,
    /// The Nodes whose results are awaited.
    awaited: Vec<String>,
    /// A pool's old instances are gone, and its new ones have joined.
    pub is_finished: bool,
}

/// What both kinds of owner are judged by.
struct Evidence {
    record: JoinRecord,
    /// Whether a node with this userdata reports the result of its post-commands.
    reports: bool,
    results: NodeResults,
    now: Timestamp,
    timeout: Duration,
}

impl Evidence {
    /// How much longer an instance that launched then may lack a Node. `None` if it is overdue.
    fn time_left(&self, launched: Timestamp) -> Option<Duration> {
        let age = self.now.duration_since(launched).try_into().unwrap_or_default();
        self.timeout.checked_sub(age).filter(|left| !left.is_zero())
    }
}

pub fn observe(run: &Run<'_>, situation: &Situation<'_>, secret: &Meta) -> Progress {
    let key = key(run, situation.config.group);
    let reports = secret.annotations.has(keys::REPORTS);
    let results = reports.then(|| run.get_anywhere(&run.cache.node_results, &key)).flatten();
    let evidence = Evidence {
        record: JoinRecord::of_secret(secret),
        reports,
        results: results.as_deref().cloned().unwrap_or_default(),
        now: Timestamp::now(),
        timeout: run.context.options.join_timeout,
    };
    let mut sightings: Option<Sightings> = run.cache.sightings.peek(&key).as_deref().cloned();
    let (progress, look_again) = match situation.owner() {
        Owner::Machine(machine) => {
            let has_failed = situation
                .config
                .status::<ConfigStatus>()
                .condition(ConditionType::Joined)
                .is_some_and(|it| it.is_false());
            machine::progress(machine, evidence, has_failed, &mut sightings)
        }
        Owner::Pool(group) | Owner::Deployment(group) => {
            let census = super::instances::census(secret, group, &super::instances::Listing::of(run, group));
            pool::progress(&census, evidence, secret.annotations.has(keys::TURN), &mut sightings)
        }
    };
    run.cache.sightings.put_derived(&key, sightings);
    look_again.inspect(|delay| run.requeue_after(*delay));
    progress
}

/// What a config's conditions say of its nodes.
pub struct Claims {
    pub joined: Claim,
    /// What a Machine's config says for `Ready` in place of True. Cluster API holds a rollout until it is True.
    pub ready: Option<Claim>,
}

/// Also asks the tasks that read Nodes and consoles for what is missing.
pub fn claims(run: &Run<'_>, situation: &Situation<'_>, secret: &Meta, progress: &Progress) -> Claims {
    let rolled_back =
        RolledBack::of_secret(secret).filter(|it| situation.desired.digests().is_none_or(|now| it.is_of(now)));
    let failure =
        rolled_back.as_ref().map(|it| &it.failure).or(progress.record.failure.as_ref()).or(progress.overdue.as_ref());
    let failed_instance =
        failure.map(|it| it.instance.clone()).filter(|it| !it.is_empty() && run.context.options.read_console);
    ask(run, situation, progress.awaited.clone(), failed_instance.clone());
    let is_machine = matches!(situation.owner(), Owner::Machine(_));
    let joined = match failure {
        Some(failure) => explained(run, situation, failure, failed_instance.is_some()),
        None if !is_machine && !has_present_content(situation, secret) => none_launched(),
        None if progress.record.joined => Claim::new(Status::True, Reason::Joined, ""),
        // One message serves from before the launch until the end, so that a node that joins costs no write on the way.
        None if secret.annotations.has(keys::REPORTS) => {
            let results = run.cache.node_results.peek(&key(run, situation.config.group));
            let trouble = results
                .and_then(|it| it.trouble.clone())
                .map(|why| format!(". The workload cluster is asked, but {why}"));
            let message = format!("waiting for a Node whose post-commands have passed{}", trouble.unwrap_or_default());
            Claim::new(Status::Unknown, Reason::WaitingForPostCommands, message)
        }
        None => Claim::new(Status::Unknown, Reason::WaitingForNode, "waiting for an instance to launch and get a Node"),
    };
    let holds = joined.status == Status::False
        || (joined.status == Status::Unknown && secret.annotations.text(keys::REPORTS) == BLOCK);
    Claims { ready: (is_machine && holds).then(|| joined.clone()), joined }
}

/// False while a pool's change is held or refused. Its nodes then prove nothing of the present inputs.
fn has_present_content(situation: &Situation<'_>, secret: &Meta) -> bool {
    situation.desired.digests().is_some_and(|inputs| !inputs.changes_node(&situation.desired.digests_of(secret)))
}

pub fn none_launched() -> Claim {
    Claim::new(Status::Unknown, Reason::NoneLaunched, "no node has been launched from the present inputs")
}

/// The value of [`keys::REPORTS`] under `onFailure: Block`.
pub const BLOCK: &str = "Block";

/// With the cause from the console, once that has been read.
fn explained(run: &Run<'_>, situation: &Situation<'_>, failure: &JoinFailure, reads_console: bool) -> Claim {
    let plain = |more: &str| Problem::new(Severity::Warning, failure.reason, format!("{}{more}", failure.message));
    if !reads_console {
        return plain("").claim(Status::False);
    }
    let answer = run.get_anywhere(&run.cache.consoles, &key(run, situation.config.group));
    let before: ConfigStatus = situation.config.status();
    let problem =
        match (answer.as_ref().filter(|it| it.instance == failure.instance), before.condition(ConditionType::Joined)) {
            (Some(answer), _) => answer.cause.clone().unwrap_or_else(|why| plain(&format!(". {why}"))),
            // After a restart, what was read stands until it has been read again.
            (None, Some(before)) if before.is_false() => {
                Problem::new(Severity::Warning, before.reason.unwrap_or(failure.reason), &before.message)
            }
            (None, _) => plain(""),
        };
    problem.claim(Status::False)
}

fn ask(run: &Run<'_>, situation: &Situation<'_>, nodes: Vec<String>, failed_instance: Option<String>) {
    let (group, cluster) = (situation.config.group, &situation.cluster.metadata.name);
    let key = key(run, group);
    let question = Question { config: key.name().to_owned(), cluster: cluster.clone(), nodes, failed_instance };
    if question.nodes.is_empty() && question.failed_instance.is_none() {
        return stop_asking(run, &key);
    }
    if run.cache.questions.peek(&key).as_deref() != Some(&question) {
        let jobs = [
            (!question.nodes.is_empty()).then_some(Job::NodeResults),
            question.failed_instance.as_ref().map(|_| Job::Consoles),
        ];
        run.cache.questions.put_derived(&key, Some(question));
        jobs.into_iter().flatten().for_each(|job| run.start(job, cluster));
    }
}

fn stop_asking(run: &Run<'_>, key: &Key) {
    run.cache.questions.put_derived(key, None);
    run.cache.node_results.put_derived(key, None);
    run.cache.consoles.put_derived(key, None);
}

/// For a config that is gone, or going.
pub fn forget(run: &Run<'_>, group: nodeadm_api::Group) {
    stop_asking(run, &key(run, group));
    run.cache.sightings.put_derived(&key(run, group), None);
}

fn key(run: &Run<'_>, group: nodeadm_api::Group) -> Key {
    run.key(&qualified(group, run.task.key.name()))
}
