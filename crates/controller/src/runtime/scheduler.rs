//! Decides which tasks to run. A task subscribes to each cache entry that it reads, present or not,
//! and is woken when one changes. So there are no hand-written rules for what affects what.
//!
//! kube-runtime's `Controller` is not used, for two reasons. Userdata depends on a chain of objects, and `Controller`
//! needs a mapping from each back to the configs, of which a forgotten one is a missed update. It also has one queue
//! for each kind, which one tenant can fill. Here namespaces take turns, and the jobs that call AWS or a workload
//! cluster have a queue of their own, so that an outage there does not delay the others.

use std::collections::{BTreeSet, HashMap};
use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::queue::Queue;
use super::task::{Job, Lane, Task};

/// Something that can change, as a hash. The key is random, so a tenant cannot aim for a collision.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Topic(u64);

impl Topic {
    pub fn of(subject: impl Hash) -> Topic {
        static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        Topic(HASHER.hash_one(subject))
    }
}

/// Values indexed by topic.
pub struct ByTopic<T>(BTreeSet<(Topic, Option<T>)>);

impl<T> Default for ByTopic<T> {
    fn default() -> Self {
        ByTopic(BTreeSet::new())
    }
}

impl<T: Ord + Clone> ByTopic<T> {
    pub fn insert(&mut self, topic: Topic, value: &T) -> bool {
        self.0.insert((topic, Some(value.clone())))
    }

    pub fn remove(&mut self, topic: Topic, value: &T) {
        self.0.remove(&(topic, Some(value.clone())));
    }

    pub fn get(&self, topic: Topic) -> impl Iterator<Item = &T> {
        let indexed = self.0.range((topic, None)..).take_while(move |(other, _)| *other == topic);
        indexed.filter_map(|(_, value)| value.as_ref())
    }
}

struct Subscriptions<J> {
    tasks: ByTopic<Task<J>>,
    topics: HashMap<Task<J>, Vec<Topic>>,
}

pub struct Scheduler<J> {
    pub local: Queue<J>,
    pub remote: Queue<J>,
    subscriptions: Mutex<Subscriptions<J>>,
    /// Until [`Scheduler::start`], woken tasks wait here, where they can be withdrawn.
    deferred: Mutex<Option<BTreeSet<Task<J>>>>,
    created: Instant,
}

impl<J: Job> Scheduler<J> {
    pub fn new(concurrency: usize) -> Scheduler<J> {
        let subscriptions = Mutex::new(Subscriptions { tasks: ByTopic::default(), topics: HashMap::new() });
        let deferred = Mutex::new(Some(BTreeSet::new()));
        Scheduler {
            local: Queue::new(concurrency),
            remote: Queue::new(concurrency),
            subscriptions,
            deferred,
            created: Instant::now(),
        }
    }

    /// Queues the tasks that were woken so far, and from now on each as it is woken.
    pub fn start(&self) {
        let deferred = self.deferred.lock().take();
        deferred.into_iter().flatten().for_each(|task| self.wake(task));
    }

    /// Forgets a task that was woken before the start, so that a standby holds none for objects that are gone.
    pub fn withdraw(&self, task: &Task<J>) {
        if let Some(deferred) = &mut *self.deferred.lock() {
            deferred.remove(task);
        }
    }

    pub fn queue(&self, task: &Task<J>) -> &Queue<J> {
        match task.job.policy().lane {
            Lane::Local | Lane::LocalFirst => &self.local,
            Lane::Remote => &self.remote,
        }
    }

    pub fn wake(&self, task: Task<J>) {
        if let Some(deferred) = &mut *self.deferred.lock() {
            deferred.insert(task);
            return;
        }
        match task.job.policy().debounce {
            Some(delay) => self.queue(&task).wake_after(task, delay),
            None => self.queue(&task).wake(task),
        }
    }

    /// Wakes the topic's subscribers, other than the task that made the change.
    pub fn publish(&self, topic: Topic, author: Option<&Task<J>>) {
        let subscriptions = self.subscriptions.lock();
        for task in subscriptions.tasks.get(topic).filter(|task| Some(*task) != author) {
            self.wake(task.clone());
        }
    }

    /// Wakes every task but those of the remote lane, which have [`Scheduler::resync_in_turn`].
    pub fn resync_local(&self) {
        let subscriptions = self.subscriptions.lock();
        let local = subscriptions.topics.keys().filter(|task| task.job.policy().lane != Lane::Remote);
        local.for_each(|task| self.wake(task.clone()));
    }

    /// Wakes a task of the remote lane at its own moment of the period, so that other systems get no burst of calls.
    /// To be called after each run. A task that reads nothing any more is left to end.
    pub fn resync_in_turn(&self, task: &Task<J>, period: Duration) {
        if task.job.policy().lane == Lane::Remote && self.subscriptions.lock().topics.contains_key(task) {
            self.remote.wake_after(task.clone(), time_to_turn(task, self.created.elapsed(), period));
        }
    }

    pub fn subscribe(&self, task: &Task<J>, topic: Topic) {
        let mut subscriptions = self.subscriptions.lock();
        if subscriptions.tasks.insert(topic, task) {
            subscriptions.topics.entry(task.clone()).or_default().push(topic);
        }
    }

    pub fn has_subscribers(&self, topic: Topic) -> bool {
        self.subscriptions.lock().tasks.get(topic).next().is_some()
    }

    /// Ends the task's subscriptions to all but these topics.
    pub fn keep_only(&self, task: &Task<J>, mut kept: Vec<Topic>) {
        kept.sort_unstable();
        kept.dedup();
        kept.shrink_to_fit();
        let mut subscriptions = self.subscriptions.lock();
        for topic in subscriptions.topics.remove(task).unwrap_or_default() {
            if kept.binary_search(&topic).is_err() {
                subscriptions.tasks.remove(topic, task);
            }
        }
        if !kept.is_empty() {
            subscriptions.topics.insert(task.clone(), kept);
        }
    }
}

/// A task's turn comes at the same moment of every period, which its hash picks.
fn time_to_turn(task: impl Hash, now: Duration, period: Duration) -> Duration {
    let into_period = (now.as_nanos() + u128::from(Topic::of(task).0)) % period.as_nanos();
    period - Duration::from_nanos(into_period as u64)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::client::Key;
    use crate::runtime::Policy;

    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
    struct Debounced;

    impl Job for Debounced {
        fn policy(self) -> Policy {
            Policy { debounce: Some(Duration::from_millis(1)), ..Lane::Remote.policy() }
        }
    }

    #[test]
    fn turns_are_spread_over_the_period_and_come_once_in_each() {
        let (now, period) = (Duration::from_secs(1234), Duration::from_secs(600));
        let mut by_minute = [0; 10];
        for task in 0..10_000 {
            let wait = time_to_turn(task, now, period);
            assert_eq!(time_to_turn(task, now + wait, period), period);
            by_minute[wait.as_secs() as usize / 60 % 10] += 1;
        }
        assert!(by_minute.iter().all(|count| (750..1250).contains(count)), "{by_minute:?}");
    }

    #[tokio::test]
    async fn a_burst_wakes_a_debounced_task_later_and_in_its_own_lane() {
        let (scheduler, task) = (Scheduler::new(4), Task { job: Debounced, key: Key::new("ns", "a") });
        scheduler.start();
        (0..100).for_each(|_| scheduler.wake(task.clone()));
        assert_eq!(scheduler.remote.depth(), 0);
        assert_eq!(scheduler.remote.next().await, task);
        scheduler.remote.done(task);
        assert_eq!([scheduler.local.depth(), scheduler.remote.depth()], [0, 0]);
    }
}
