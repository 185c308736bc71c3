//! Reads all that a config's reconcile depends on.

use std::time::Duration;

use nodeadm_api::conditions::{Condition, ConditionType, Reason, Severity};
use nodeadm_api::owner::Owner;
use nodeadm_api::status::ConfigStatus;
use nodeadm_api::stored::{bootstrap_secret_name, revision_name, revision_of};
use nodeadm_api::views::{CORE_GROUP, Cluster, Machine, MachineGroup, Meta};
use nodeadm_api::{CONFIG_KIND, keys};
use nodeadm_lifecycle::change::Consumer;
use nodeadm_lifecycle::digests::Digests;

use super::going_back::{self, RolledBack};
use super::plan::{Existing, Refresh, SecretState};
use super::sibling::{self, Sibling};
use super::{commit, heal, in_aws, launch, published};
use crate::client::{Error, Kind};
use crate::runtime::Stored;
use crate::state::{Bootstrap, Problem, Run, SecretEntry, Settling, qualified};
use crate::steps::inputs::desired::{self, Desired};
use crate::steps::inputs::{age, restore};
use crate::steps::ledger::payload;
use crate::steps::turns;
use nodeadm_api::spec::UpdatePolicy;

/// A new config normally meets its owner within this time. Saying that it waits would cost a write.
const OWNER_GRACE: Duration = Duration::from_secs(5);

pub enum Gathered<'a> {
    Nothing,
    Paused,
    /// It waits for its Machine or MachinePool, for its Cluster, or for its Secret to be restored.
    Waiting(Problem),
    Ready(Box<Situation<'a>>),
}

pub struct Situation<'a> {
    pub config: &'a Bootstrap,
    owner: CachedOwner,
    pub cluster: Stored<Cluster>,
    pub desired: Desired,
    pub secret_name: String,
    pub secret: Option<Stored<SecretEntry>>,
    /// Above 1 only for a pool that has been replaced.
    pub revision: u32,
    /// `None` unless the Secret exists and is this config's.
    pub published: Option<Digests>,
    /// The Secret's data is no longer what was published.
    pub is_modified: bool,
    pub consumer: Consumer,
    pub settling: Settling,
    /// How much longer the inputs must stand before they replace nodes.
    pub time_left: Duration,
    pub new_machine: NewMachine,
    /// False for a Machine, and for a pool that is unused, has no launch template or is set not to refresh.
    is_replaceable_pool: bool,
}

/// The facts that are gathered only for a Machine that has no Secret yet.
#[derive(Default)]
pub struct NewMachine {
    /// A template whose spec should replace the Machine's copy.
    pub better_template: Option<Stored<Bootstrap>>,
    /// Why the Machine must wait for the rest of a commit.
    pub open_commit: Option<Problem>,
    pub sibling: Option<Sibling>,
}

enum CachedOwner {
    Machine(Stored<Machine>),
    Pool(Stored<MachineGroup>),
}

pub async fn gather<'a>(run: &Run<'_>, config: &'a Bootstrap) -> Result<Gathered<'a>, Error> {
    let metadata = &config.metadata;
    if metadata.is_deleting() || metadata.annotations.has(keys::DELETE_FOR_MOVE) {
        return Ok(Gathered::Nothing);
    }
    let owner = owner(run, metadata);
    let cluster_name =
        owner.as_ref().map_or(metadata.labels.text(keys::CLUSTER_NAME), |owner| owner.view().cluster_name());
    let cluster = run.get(&run.cache.clusters, cluster_name);
    if metadata.is_paused() || cluster.as_ref().is_some_and(|cluster| cluster.is_paused()) {
        return Ok(Gathered::Paused);
    }
    let (owner, cluster) = match (owner, cluster) {
        (Ok(owner), _) if owner.view().metadata().is_deleting() => return Ok(Gathered::Nothing),
        (Ok(owner), Some(cluster)) => (owner, cluster),
        (Ok(owner), None) => return Ok(unowned(run, metadata, Problem::no_cluster(owner.view().cluster_name()))),
        (Err(problem), _) => return Ok(unowned(run, metadata, problem)),
    };
    let first = bootstrap_secret_name(config.group, &metadata.name);
    let revision = latest_revision(run, config, owner.view(), &first);
    let secret_name = revision_name(&first, revision);
    let secret = run.get(&run.cache.secrets, &secret_name);
    if secret.is_none()
        && seems_restored(config, owner.view(), &secret_name)
        && let Err(problem) = restore::await_secret(run, metadata, &secret_name)
    {
        return Ok(Gathered::Waiting(problem));
    }
    let Some(desired) = desired::desired(run, config, &cluster, owner.view()).await? else {
        return Ok(Gathered::Nothing);
    };
    let published = own_secret(config, secret.as_deref()).map(|secret| desired.digests_of(secret));
    let is_modified = match (&secret, &published) {
        (Some(secret), Some(_)) => published::is_modified(run, config, secret).await?,
        _ => false,
    };
    let wanted = desired.wanted().ok().map(|wanted| wanted.digests);
    let mut consumer = Consumer::of(owner.view());
    if let (Owner::Machine(machine), Consumer::WaitingMachine, Some(published), Some(wanted)) =
        (owner.view(), consumer, &published, wanted)
        && (is_modified || wanted.changes_node(published))
        && launch::has_launched(run, machine).await?
    {
        consumer = Consumer::LaunchedMachine;
    }
    let inputs = wanted.map(|wanted| format!("{} {}", wanted.fingerprint.spec, wanted.fingerprint.references));
    let earlier = run.cache.settling_configs(config.group).peek(&run.task.key);
    let settling = Settling::of(inputs.unwrap_or_default(), earlier.as_deref());
    let time_left = settling.time_left(run.context.options.rollout_delay);
    let is_replaceable_pool = match owner.view() {
        pool @ Owner::Pool(_) if pool.source() == Some((config.group, &metadata.name)) => {
            let reference = &pool.machine().infrastructure_ref;
            run.infrastructure(reference)
                .is_none_or(|it| !it.is_refresh_disabled() && it.instance(&reference.kind).is_some())
        }
        _ => false,
    };
    let mut situation = Situation {
        config,
        owner,
        cluster,
        desired,
        secret_name,
        secret,
        revision,
        published,
        is_modified,
        consumer,
        settling,
        time_left,
        new_machine: NewMachine::default(),
        is_replaceable_pool,
    };
    if let (None, Owner::Machine(machine)) = (&situation.secret, situation.owner()) {
        // Boxed, so that the tasks of published configs do not carry room for it.
        situation.new_machine = Box::pin(new_machine(run, &situation, machine)).await?;
    }
    Ok(Gathered::Ready(Box::new(situation)))
}

async fn new_machine(run: &Run<'_>, situation: &Situation<'_>, machine: &Machine) -> Result<NewMachine, Error> {
    let Situation { config, cluster, desired, .. } = situation;
    if let Some(commit) = commit::open(run, config, machine) {
        return Ok(NewMachine { better_template: commit.newer, open_commit: Some(commit.problem), sibling: None });
    }
    let refusal = match desired.wanted() {
        Ok(wanted) => in_aws::payload_request(situation, wanted.userdata).and_then(|it| payload::refusal(run, it)),
        Err(problem) => Some(problem.clone()),
    };
    let Some(refusal) = refusal else { return Ok(NewMachine::default()) };
    Ok(NewMachine {
        better_template: heal::better_template(run, config, machine, cluster, &refusal).await?,
        open_commit: None,
        sibling: sibling::find(run, machine, desired).await?,
    })
}

/// The config has had a Secret, though its status shows no attempt to publish one.
fn seems_restored(config: &Bootstrap, owner: Owner, secret_name: &str) -> bool {
    let before_any_attempt = [Reason::WaitingForOwner, Reason::WaitingForCluster, Reason::WaitingForRestore];
    let is_untried = |ready: &Condition| before_any_attempt.iter().any(|reason| ready.has_reason(*reason));
    (restore::is_restored(&config.metadata) || owner.machine().bootstrap.data_secret_name == secret_name)
        && config.status::<ConfigStatus>().condition(ConditionType::Ready).is_none_or(is_untried)
}

/// The Secret's metadata, if it is this config's to write. UIDs play no part, since a restore changes them.
fn own_secret<'a>(config: &Bootstrap, secret: Option<&'a SecretEntry>) -> Option<&'a Meta> {
    let secret = secret?.ours.as_deref()?;
    let (group, name) = (config.group, &config.metadata.name);
    let is_own = match secret.controller() {
        Some(owner) => owner.is(group.name(), CONFIG_KIND) && owner.name == *name,
        None => secret.annotations.text(keys::CONFIG) == qualified(group, name),
    };
    is_own.then_some(secret)
}

/// The highest revision that any source names. Each source can be lost or behind, and an earlier name would refresh the
/// pool.
fn latest_revision(run: &Run<'_>, config: &Bootstrap, owner: Owner, first: &str) -> u32 {
    let Owner::Pool(pool) = owner else { return 1 };
    let (secrets, status) = (
        run.list(&run.cache.secrets, &qualified(config.group, &config.metadata.name)),
        config.status::<ConfigStatus>(),
    );
    let names = secrets.iter().filter_map(|secret| Some(&secret.ours.as_ref()?.name));
    let names = names.chain([&status.data_secret_name, &pool.machine().bootstrap.data_secret_name]);
    names.filter_map(|name| revision_of(first, name)).max().unwrap_or(1)
}

fn owner(run: &Run<'_>, config: &Meta) -> Result<CachedOwner, Problem> {
    let named = |kind: Kind| config.owner_references.iter().find(|owner| owner.is(CORE_GROUP, kind.name));
    let found = if let Some(machine) = named(Kind::MACHINE) {
        run.get(&run.cache.machines, &machine.name).map(CachedOwner::Machine).ok_or(format!("Machine {}", machine.name))
    } else if let Some(pool) = named(Kind::POOL) {
        run.get(&run.cache.pools, &pool.name).map(CachedOwner::Pool).ok_or(format!("MachinePool {}", pool.name))
    } else {
        Err("a Machine or MachinePool that names this config in bootstrap.configRef".to_owned())
    };
    found.map_err(|wanted| Problem::new(Severity::Info, Reason::WaitingForOwner, format!("waiting for {wanted}")))
}

fn unowned(run: &Run<'_>, config: &Meta, problem: Problem) -> Gathered<'static> {
    match OWNER_GRACE.checked_sub(age::of(config)) {
        Some(left) => {
            run.requeue_after(left);
            Gathered::Nothing
        }
        None => Gathered::Waiting(problem),
    }
}

impl CachedOwner {
    fn view(&self) -> Owner<'_> {
        match self {
            CachedOwner::Machine(machine) => Owner::Machine(machine),
            CachedOwner::Pool(pool) => Owner::Pool(pool),
        }
    }
}

impl Situation<'_> {
    pub fn owner(&self) -> Owner<'_> {
        self.owner.view()
    }

    /// False for a config that its pool has swapped for another, but still owns.
    pub fn is_in_use(&self) -> bool {
        self.owner().source() == Some((self.config.group, &self.config.metadata.name))
    }

    pub fn own_secret(&self) -> Option<&Meta> {
        own_secret(self.config, self.secret.as_deref())
    }

    pub fn next_secret_name(&self) -> String {
        revision_name(
            &bootstrap_secret_name(self.config.group, &self.config.metadata.name),
            self.revision.saturating_add(1),
        )
    }

    /// Whether the present inputs render to the very bytes that were published.
    fn has_published_bytes(&self) -> bool {
        let stored = self.own_secret().map(|secret| secret.annotations.text(keys::USERDATA_DIGEST));
        self.desired.userdata().is_some_and(|userdata| stored == Some(&userdata.digest))
    }

    fn policy(&self) -> UpdatePolicy {
        self.desired.spec.as_ref().and_then(|spec| spec.update_policy).unwrap_or_default()
    }

    /// Whether publishing the present inputs makes CAPA replace the pool's nodes.
    pub fn replaces_nodes(&self) -> bool {
        let inputs = self.desired.digests().zip(self.published.as_ref());
        self.is_replaceable_pool
            && inputs.is_some_and(|(inputs, published)| inputs.changes_node(published))
            && (self.consumer == Consumer::ManagedNodeGroup || self.policy() == UpdatePolicy::Replace)
    }

    /// Whether it does so by an instance refresh, which does not wait for Nodes.
    pub fn refreshes_instances(&self) -> bool {
        self.replaces_nodes() && self.consumer == Consumer::Pool
    }

    pub fn state(&self, run: &Run<'_>) -> SecretState<'_> {
        let obstacle = || turns::obstacle(run, &self.cluster, self.owner(), &self.desired.verdict.joining);
        let secret = self.own_secret();
        SecretState {
            obstacle: self.replaces_nodes().then(obstacle).flatten(),
            refresh: match secret.and_then(RolledBack::of_secret) {
                Some(failed) if self.desired.digests().is_none_or(|inputs| failed.is_of(inputs)) => Refresh::WentBack,
                Some(_) => Refresh::WentBackFromOtherInputs,
                None if self.is_replaceable_pool && secret.and_then(going_back::cause).is_some() => Refresh::Failed,
                None => Refresh::NotFailed,
            },
            consumer: self.consumer,
            has_settled: self.time_left.is_zero(),
            policy: self.policy(),
            existing: match (&self.secret, &self.published) {
                (None, _) => Existing::None {
                    has_better_template: self.new_machine.better_template.is_some(),
                    open_commit: self.new_machine.open_commit.as_ref(),
                    has_sibling: self.new_machine.sibling.is_some(),
                },
                (Some(_), None) => Existing::Foreign(&self.secret_name),
                (Some(_), Some(digests)) => Existing::Published { digests, is_modified: self.is_modified },
            },
            has_published_bytes: self.has_published_bytes(),
            inputs: self.desired.digests(),
            refusal: self.desired.wanted().err(),
        }
    }
}
