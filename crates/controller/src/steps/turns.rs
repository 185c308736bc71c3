//! Gives a Cluster's node groups their turns to replace nodes.
//!
//! Who holds a turn is stored with the write that starts the replacement, so it survives a restart, a move and a restore.

use nodeadm_api::conditions::{Reason, Severity};
use nodeadm_api::owner::Owner;
use nodeadm_api::stored::{bootstrap_secret_name, revision_of};
use nodeadm_api::views::{Cluster, NodeGroupKind};
use nodeadm_api::{TEMPLATE_KIND, keys};
use nodeadm_lifecycle::turns::{GroupName, Queue};

use super::rolled;
use crate::client::Key;
use crate::state::verdicts::Joining;
use crate::state::{Contender, Problem, Run, Served, qualified, turn_index};

/// Where a task's node group stands in the queue.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Out,
    Waiting,
    /// Tasks share one thread, so a task that asks for [`obstacle`] and takes this place with no await between is alone.
    Started,
}

/// Why the group may not start to replace its nodes now.
pub fn obstacle(run: &Run<'_>, cluster: &Cluster, owner: Owner, joining: &Joining) -> Option<Problem> {
    if let Joining::Cannot(why) = joining {
        let message = format!("the change replaces no node, because new ones could not join: {why}");
        return Some(Problem::new(Severity::Info, Reason::RolloutHeld, message));
    }
    let concurrency = cluster.metadata.annotations.get(keys::ROLLOUT_CONCURRENCY);
    let why = queue(run, &cluster.metadata.name).obstacle(&name_of(owner), concurrency)?;
    Some(Problem::new(Severity::Info, Reason::WaitingForTurn, format!("the change waits for its turn, because {why}")))
}

pub fn take_place(run: &Run<'_>, owner: Owner, place: Place) {
    let contender = (place != Place::Out).then(|| Contender {
        cluster: owner.cluster_name().to_owned(),
        group: name_of(owner),
        has_started: place == Place::Started,
    });
    run.cache.contenders.put_derived(&key(run), contender);
}

/// For a task whose node group is gone or paused.
pub fn leave(run: &Run<'_>) {
    run.cache.contenders.put_derived(&key(run), None);
}

fn key(run: &Run<'_>) -> Key {
    run.key(&format!("{:?} {}", run.task.job, run.task.key.name()))
}

fn name_of(owner: Owner) -> GroupName {
    let (kind, name) = owner.node_group();
    (kind, name.to_owned())
}

fn queue(run: &Run<'_>, cluster: &str) -> Queue {
    let mut queue = Queue::default();
    for contender in run.list(&run.cache.contenders, cluster) {
        if contender.has_started { &mut queue.holders } else { &mut queue.waiting }.insert(contender.group.clone());
    }
    for deployment in run.list(&run.cache.deployments, cluster) {
        // Without a template, nothing would ever end its turn.
        let has_template =
            |(group, name)| run.served(group) == Served::Unknown || run.get(run.cache.templates(group), name).is_some();
        if rolled::last(&deployment).is_some_and(|last| last.holds_turn)
            && !deployment.metadata.is_deleting()
            && deployment.machine().bootstraps_from(TEMPLATE_KIND).is_some_and(has_template)
        {
            queue.holders.insert(name_of(Owner::Deployment(&deployment)));
        }
    }
    for secret in run.list(&run.cache.secrets, &turn_index(cluster)) {
        let Some(annotations) = secret.ours.as_ref().map(|secret| &secret.annotations) else { continue };
        let Some(pool) = run.get(&run.cache.pools, annotations.text(keys::TURN)) else { continue };
        let Some((group, config)) = Owner::Pool(&pool).source().filter(|_| !pool.metadata.is_deleting()) else {
            continue;
        };
        // An earlier revision stays until the pool has moved on, with the annotations that it had.
        let revisions = run.list(&run.cache.secrets, &qualified(group, config));
        let first = bootstrap_secret_name(group, config);
        let latest =
            revisions.iter().filter_map(|it| it.ours.as_deref()).max_by_key(|it| revision_of(&first, &it.name));
        if latest.is_some_and(|latest| latest.annotations.has(keys::TURN)) {
            queue.holders.insert((NodeGroupKind::MachinePool, pool.metadata.name.clone()));
        }
    }
    queue
}
