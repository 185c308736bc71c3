//! With `--read-console`, reads the consoles of a cluster's instances that have failed to join, until each shows a cause.
//!
//! There is one task for each cluster, so an account that refuses or throttles takes one slot, and is backed off.

use std::time::{Duration, Instant};

use nodeadm_api::conditions::Severity;
use nodeadm_api::views::{ControlPlane, instance_id};
use nodeadm_lifecycle::console;

use crate::aws::{AwsError, Ec2, IdentityName};
use crate::client::Error;
use crate::state::{ConsoleAnswer, Problem, Question, Run};
use crate::steps::ledger::{address, identity};

/// EC2 can take minutes to show what an instance has printed.
const LOOK_AGAIN: Duration = Duration::from_secs(120);
/// No console is started after this long, so that a run ends within the deadline of a reconcile.
const LONGEST_RUN: Duration = Duration::from_secs(10);

pub(super) async fn reconcile(run: &Run<'_>) -> Result<(), Error> {
    let name = run.task.key.name();
    let questions = run.list(&run.cache.questions, name);
    let mut open: Vec<(&Question, &str)> =
        questions.iter().filter_map(|question| Some((&**question, unexplained(run, question)?))).collect();
    let cluster = (!open.is_empty()).then(|| run.get(&run.cache.clusters, name)).flatten();
    let Some(cluster) = cluster.filter(|cluster| !cluster.is_paused()) else { return Ok(()) };
    let Some(control_plane) = run.control_plane(&cluster).filter(|it| address::is_region(&it.spec.region)) else {
        let why = "Its console is not read, since no AWSManagedControlPlane gives its region";
        open.iter().for_each(|(question, instance)| answer(run, question, instance, Err(why.to_owned())));
        return Ok(());
    };
    // Consoles that never show a cause must not keep the others from being read.
    fastrand::shuffle(&mut open);
    let Err(error) = read_each(run, &control_plane, &mut open).await else { return Ok(()) };
    if let AwsError::Kubernetes(error) = error {
        return Err(error);
    }
    let why = format!("Its console cannot be read: {error}");
    open.iter().for_each(|(question, instance)| answer(run, question, instance, Err(why.clone())));
    Err(Error::Remote(why))
}

/// The provider ID that the question is about, unless its cause is known.
fn unexplained<'a>(run: &Run<'_>, question: &'a Question) -> Option<&'a str> {
    let known = run.cache.consoles.peek(&run.key(&question.config));
    let is_explained = |instance: &str| known.is_some_and(|it| it.instance == instance && it.cause.is_ok());
    question.failed_instance.as_deref().filter(|instance| !is_explained(instance))
}

/// Takes each question that it answers off the list.
async fn read_each(
    run: &Run<'_>,
    control_plane: &ControlPlane,
    open: &mut Vec<(&Question, &str)>,
) -> Result<(), AwsError> {
    let started = Instant::now();
    let chain = identity::resolve(run, &IdentityName::of(control_plane), &control_plane.metadata.namespace).await?;
    let ec2 = run.context.aws.ec2(&control_plane.spec.region, chain, &run.context.metrics).await?;
    while let Some(&(question, instance)) = open.last() {
        let cause = cause(&ec2, instance, &control_plane.spec.eks_cluster_name).await?;
        if cause.is_err() {
            run.requeue_after(LOOK_AGAIN);
        }
        answer(run, question, instance, cause);
        open.pop();
        if started.elapsed() > LONGEST_RUN {
            run.requeue_after(LONGEST_RUN);
            break;
        }
    }
    Ok(())
}

/// A provider ID is a tenant's input, so only an instance of that tenant's cluster is read.
async fn cause(ec2: &Ec2<'_>, provider_id: &str, cluster: &str) -> Result<Result<Problem, String>, AwsError> {
    let id = match instance_id(provider_id) {
        Some(id) if ec2.is_of_cluster(id, cluster).await? => id,
        _ => return Ok(Err("Its console is not read, since EC2 has no such instance in this cluster".to_owned())),
    };
    let boot = console::read(&ec2.console(id).await?);
    let problem = boot.main_cause().map(|cause| {
        let message =
            format!("instance {id} has no Node, and its console shows why: {}; {}", cause.summary(), cause.fix());
        Problem::new(Severity::Warning, cause.reason(), message)
    });
    Ok(problem.ok_or_else(|| "Its console shows no cause so far".to_owned()))
}

fn answer(run: &Run<'_>, question: &Question, instance: &str, cause: Result<Problem, String>) {
    let key = run.key(&question.config);
    // The config may have stopped asking meanwhile, and would then never remove the answer.
    let answer = run.cache.questions.peek(&key).map(|_| ConsoleAnswer { instance: instance.to_owned(), cause });
    run.cache.consoles.put_derived(&key, answer);
}
