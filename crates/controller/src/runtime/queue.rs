//! A work queue that is fair between namespaces, so that one tenant's backlog delays no other.
//!
//! A task is queued once however often it is woken, and never runs twice at the same time.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::task::{Job, Lane, Task};

pub struct Queue<J> {
    state: Mutex<State<J>>,
    changed: Notify,
    limit: usize,
}

struct State<J> {
    /// Namespaces with queued tasks, in the order of their next turn.
    turns: VecDeque<String>,
    by_namespace: HashMap<String, VecDeque<Task<J>>>,
    queued: HashSet<Task<J>>,
    /// True if woken again while running.
    running: HashMap<Task<J>, bool>,
    timers: BTreeSet<(Instant, Task<J>)>,
    due: HashMap<Task<J>, Instant>,
}

impl<J: Job> Queue<J> {
    /// At most `limit` tasks run at once.
    pub fn new(limit: usize) -> Queue<J> {
        Queue { state: Mutex::new(State::new()), changed: Notify::new(), limit }
    }

    pub fn wake(&self, task: Task<J>) {
        self.state.lock().push(task);
        self.changed.notify_one();
    }

    /// The earliest request wins, and any run of the task cancels it.
    pub fn wake_after(&self, task: Task<J>, delay: Duration) {
        self.state.lock().set_timer(task, Instant::now() + delay);
        self.changed.notify_one();
    }

    /// Waits for a task that may start. There may be only one caller, who must report each with [`Queue::done`].
    pub async fn next(&self) -> Task<J> {
        loop {
            let alarm = {
                let mut state = self.state.lock();
                state.release_timers(Instant::now());
                if let Some(task) = state.pop(self.limit) {
                    return task;
                }
                state.timers.first().map(|(at, _)| *at)
            };
            match alarm {
                Some(at) => drop(tokio::time::timeout_at(at, self.changed.notified()).await),
                None => self.changed.notified().await,
            }
        }
    }

    pub fn done(&self, task: Task<J>) {
        let mut state = self.state.lock();
        if state.running.remove(&task) == Some(true) {
            state.push(task);
        }
        self.changed.notify_one();
    }

    pub fn depth(&self) -> usize {
        self.state.lock().queued.len()
    }

    pub fn running(&self) -> usize {
        self.state.lock().running.len()
    }
}

impl<J: Job> State<J> {
    fn new() -> State<J> {
        State {
            turns: VecDeque::new(),
            by_namespace: HashMap::new(),
            queued: HashSet::new(),
            running: HashMap::new(),
            timers: BTreeSet::new(),
            due: HashMap::new(),
        }
    }

    fn push(&mut self, task: Task<J>) {
        if let Some(again) = self.running.get_mut(&task) {
            *again = true;
        } else if self.queued.insert(task.clone()) {
            let namespace = task.key.namespace();
            let tasks = self.by_namespace.entry(namespace.to_owned()).or_default();
            if tasks.is_empty() {
                self.turns.push_back(namespace.to_owned());
            }
            if task.job.policy().lane == Lane::LocalFirst { tasks.push_front(task) } else { tasks.push_back(task) }
        }
    }

    fn pop(&mut self, limit: usize) -> Option<Task<J>> {
        if self.running.len() >= limit {
            return None;
        }
        // A quarter of the slots stay free for other namespaces.
        let has_room = |namespace: &str| {
            self.running.keys().filter(|task| task.key.namespace() == namespace).count() < limit - limit / 4
        };
        let turn = self.turns.iter().position(|namespace| has_room(namespace))?;
        let namespace = self.turns.remove(turn)?;
        let tasks = self.by_namespace.get_mut(&namespace)?;
        let task = tasks.pop_front()?;
        if tasks.is_empty() {
            self.by_namespace.remove(&namespace);
        } else {
            self.turns.push_back(namespace);
        }
        self.queued.remove(&task);
        self.cancel_timer(&task);
        self.running.insert(task.clone(), false);
        Some(task)
    }

    fn set_timer(&mut self, task: Task<J>, at: Instant) {
        if self.due.get(&task).is_none_or(|due| at < *due) {
            self.cancel_timer(&task);
            self.due.insert(task.clone(), at);
            self.timers.insert((at, task));
        }
    }

    fn cancel_timer(&mut self, task: &Task<J>) {
        if let Some(at) = self.due.remove(task) {
            self.timers.remove(&(at, task.clone()));
        }
    }

    fn release_timers(&mut self, now: Instant) {
        while let Some((_, task)) = self.timers.first().filter(|(at, _)| *at <= now).cloned() {
            self.cancel_timer(&task);
            self.push(task);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::client::Key;

    fn task(namespace: &str, name: impl ToString) -> Task<Lane> {
        Task { job: Lane::Local, key: Key::new(namespace, &name.to_string()) }
    }

    #[test]
    fn a_backlog_that_never_finishes_leaves_room_for_another_namespace() {
        let mut state = State::new();
        (0..5000).for_each(|number| state.push(task("noisy", number)));
        assert_eq!(std::iter::from_fn(|| state.pop(16)).count(), 12);
        state.push(task("quiet", 1));
        assert_eq!(state.pop(16), Some(task("quiet", 1)));
    }

    #[test]
    fn namespaces_take_turns() {
        let mut state = State::new();
        [task("a", 1), task("a", 2), task("a", 1), task("b", 1)].into_iter().for_each(|task| state.push(task));
        let order: Vec<_> = std::iter::from_fn(|| state.pop(16)).collect();
        assert_eq!(order, [task("a", 1), task("b", 1), task("a", 2)]);
    }

    #[test]
    fn a_task_that_others_need_goes_first() {
        let (mut state, needed) = (State::new(), Task { job: Lane::LocalFirst, ..task("a", 2) });
        [task("a", 1), needed.clone()].into_iter().for_each(|task| state.push(task));
        assert_eq!(state.pop(16), Some(needed));
    }

    #[test]
    fn the_earliest_timer_wins_and_fires_once() {
        let (mut state, start) = (State::new(), Instant::now());
        let at = |seconds| start + Duration::from_secs(seconds);
        [5, 3, 9].into_iter().for_each(|seconds| state.set_timer(task("a", 1), at(seconds)));
        state.release_timers(at(2));
        assert_eq!(state.pop(16), None);
        state.release_timers(at(3));
        assert_eq!(state.pop(16), Some(task("a", 1)));
        assert!(state.timers.is_empty() && state.due.is_empty());
    }

    #[test]
    fn a_run_cancels_the_timer_before_it_and_not_one_set_during_it() {
        let (mut state, start) = (State::new(), Instant::now());
        state.set_timer(task("a", 1), start);
        state.push(task("a", 1));
        state.pop(16);
        state.release_timers(start);
        assert!(!state.running[&task("a", 1)]);
        state.set_timer(task("a", 1), start);
        state.release_timers(start);
        assert!(state.running[&task("a", 1)]);
    }

    #[tokio::test]
    async fn a_task_woken_while_running_runs_again_afterwards() {
        let queue = Queue::new(4);
        queue.wake(task("a", 1));
        let running = queue.next().await;
        queue.wake(task("a", 1));
        assert_eq!(queue.depth(), 0);
        queue.done(running);
        assert_eq!(queue.next().await, task("a", 1));
    }
}
