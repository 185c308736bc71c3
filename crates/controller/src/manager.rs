//! Starts the parts in order, and stops them on a signal.

use std::sync::Arc;
use std::time::Duration;

use nodeadm_api::Group;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tracing::info;

use crate::client::{Kind, connect};
use crate::options::Options;
use crate::runtime::leader::Candidate;
use crate::runtime::watch::{self, Progress, Scope};
use crate::runtime::{Freshness, Object, Readiness, panics};
use crate::state::{Cache, Context, Store};
use crate::{server, shared_group, worker};

const START: &str = "start";
/// How long readiness waits for the shared group, so that whoever installs the provider can use its CRDs at once.
/// Reconciles do not wait.
const SHARED_GROUP_GRACE: Duration = Duration::from_secs(10);
/// Cluster API can be installed without MachinePools, and CAPA's objects only yield warnings.
const OPTIONAL: [Kind; 4] = [Kind::POOL, Kind::MACHINE_TEMPLATE, Kind::AWS_POOL, Kind::MANAGED_POOL];

#[derive(Debug, thiserror::Error)]
pub enum Fatal {
    #[error(transparent)]
    Connect(#[from] connect::ManagementError),
    #[error("the Lease could not be renewed in time, so another replica may be leading")]
    LeadershipLost,
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

pub async fn run(options: Options) -> Result<(), Fatal> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let stop = async {
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
        info!("stopping");
    };
    let context = Arc::new(Context::new(options, connect::management().await?));
    let readiness = Readiness::default();
    readiness.add_check(START, "the Lease, or the shared group's CRDs".to_owned());
    let mut background = JoinSet::new();
    server::start(&context, &readiness, &mut background).await?;
    start_watches(&context, &readiness, &mut background);
    tokio::select! {
        outcome = elect_and_lead(&context, &readiness, stop) => outcome,
        never = panics::propagate(&mut background) => match never {},
    }
}

async fn elect_and_lead(
    context: &Arc<Context>,
    readiness: &Readiness,
    stop: impl Future<Output = ()>,
) -> Result<(), Fatal> {
    let mut stop = std::pin::pin!(stop);
    tokio::select! {
        () = &mut stop => return Ok(()),
        () = readiness.ready_except(START) => {}
    }
    if !context.options.election.leader_elect {
        lead(context, readiness, stop).await;
        return Ok(());
    }
    let election = &context.options.election;
    let lease = election.lease(context.api.client.default_namespace());
    let mut candidate = Candidate::new(&context.api, lease, election.timings());
    tokio::select! {
        () = &mut stop => {}
        // A standby is ready too, or a rolling update could never finish.
        () = candidate.acquire(|| readiness.mark_ready(START)) => tokio::select! {
            () = candidate.hold() => return Err(Fatal::LeadershipLost),
            () = lead(context, readiness, stop) => {}
        }
    }
    candidate.resign().await;
    Ok(())
}

/// Does all the writing, until `stop`.
async fn lead(context: &Arc<Context>, readiness: &Readiness, stop: impl Future<Output = ()>) {
    context.metrics.leader.set(1);
    info!(version = env!("CARGO_PKG_VERSION"), "reconciling");
    let first_attempt = Notify::new();
    let become_ready = async {
        let _ = tokio::time::timeout(SHARED_GROUP_GRACE, first_attempt.notified()).await;
        readiness.mark_ready(START);
        std::future::pending().await
    };
    tokio::select! {
        () = worker::work(context, stop) => {}
        () = shared_group::supervise(context, || first_attempt.notify_one()) => {}
        () = become_ready => {}
    }
}

fn start_watches(context: &Arc<Context>, readiness: &Readiness, tasks: &mut JoinSet<()>) {
    start_watch(context, readiness, tasks, Kind::SECRET, |cache| &cache.secrets);
    start_watch(context, readiness, tasks, Kind::CONFIG_MAP, |cache| &cache.config_maps);
    start_watch(context, readiness, tasks, Kind::CLUSTER, |cache| &cache.clusters);
    start_watch(context, readiness, tasks, Kind::CONTROL_PLANE, |cache| &cache.control_planes);
    start_watch(context, readiness, tasks, Kind::MACHINE_TEMPLATE, |cache| &cache.machine_templates);
    start_watch(context, readiness, tasks, Kind::AWS_POOL, |cache| &cache.aws_pools);
    start_watch(context, readiness, tasks, Kind::MANAGED_POOL, |cache| &cache.managed_pools);
    start_watch(context, readiness, tasks, Kind::MACHINE, |cache| &cache.machines);
    start_watch(context, readiness, tasks, Kind::POOL, |cache| &cache.pools);
    start_watch(context, readiness, tasks, Kind::DEPLOYMENT, |cache| &cache.deployments);
    start_watch(context, readiness, tasks, Kind::config(Group::Own), |cache| cache.configs(Group::Own));
    start_watch(context, readiness, tasks, Kind::template(Group::Own), |cache| cache.templates(Group::Own));
    start_identity_watches(context, tasks);
}

/// Neither readiness nor liveness depends on these, since their readers ask the API server while one is not running.
fn start_identity_watches(context: &Arc<Context>, tasks: &mut JoinSet<()>) {
    fn start<T: Object>(
        context: &Arc<Context>,
        tasks: &mut JoinSet<()>,
        kind: Kind,
        scope: Scope,
        store: fn(&Cache) -> &Store<T>,
    ) {
        let context = context.clone();
        tasks.spawn(async move {
            watch::keep_current(&context.api, kind, scope, store(&context.cache), &Freshness::default(), |_| {}).await;
        });
    }
    let served_namespaces = Scope { namespace: None, name: context.options.scope().namespace };
    let capa_namespace = Scope { namespace: Some(context.options.capa_namespace.clone()), name: None };
    start(context, tasks, Kind::CONTROLLER_IDENTITY, Scope::default(), |cache| &cache.controller_identities);
    start(context, tasks, Kind::ROLE_IDENTITY, Scope::default(), |cache| &cache.role_identities);
    start(context, tasks, Kind::STATIC_IDENTITY, Scope::default(), |cache| &cache.static_identities);
    start(context, tasks, Kind::NAMESPACE, served_namespaces, |cache| &cache.namespaces);
    start(context, tasks, Kind::SECRET, capa_namespace, |cache| &cache.capa_secrets);
}

fn start_watch<T: Object>(
    context: &Arc<Context>,
    readiness: &Readiness,
    tasks: &mut JoinSet<()>,
    kind: Kind,
    store: fn(&Cache) -> &Store<T>,
) {
    readiness.add_check(kind.plural, format!("the list of {}", kind.plural));
    let freshness = Freshness::default();
    context.health.add(kind, &freshness);
    let (context, readiness) = (context.clone(), readiness.clone());
    let report = move |progress| match progress {
        Progress::NotServed if !OPTIONAL.contains(&kind) => {
            readiness.set_waiting_for(kind.plural, format!("the CRD {}.{}", kind.plural, kind.group));
        }
        Progress::NotServed | Progress::Current => readiness.mark_ready(kind.plural),
    };
    tasks.spawn(async move {
        watch::keep_current(&context.api, kind, context.options.scope(), store(&context.cache), &freshness, report)
            .await;
    });
}
