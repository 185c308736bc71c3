//! One run of one task's view of the stores. Reading subscribes the task to what it read, present or not.

use std::time::Duration;

use parking_lot::Mutex;

use super::scheduler::{Scheduler, Topic};
use super::store::{Store, Stored};
use super::task::{Job, Task};
use crate::client::Key;

pub struct Reader<'a, J> {
    pub task: &'a Task<J>,
    scheduler: &'a Scheduler<J>,
    read: Mutex<Vec<Topic>>,
}

impl<'a, J: Job> Reader<'a, J> {
    pub fn new(scheduler: &'a Scheduler<J>, task: &'a Task<J>) -> Self {
        Reader { task, scheduler, read: Mutex::default() }
    }

    /// The task's own object. One that is gone leaves no subscription behind; its return starts the task anew.
    pub fn subject<T: PartialEq>(&self, store: &Store<T, J>) -> Option<Stored<T>> {
        store.peek(&self.task.key)?;
        self.get(store, self.task.key.name())
    }

    /// An object in the task's namespace.
    pub fn get<T: PartialEq>(&self, store: &Store<T, J>, name: &str) -> Option<Stored<T>> {
        self.get_anywhere(store, &self.key(name))
    }

    pub fn get_cluster_scoped<T: PartialEq>(&self, store: &Store<T, J>, name: &str) -> Option<Stored<T>> {
        self.get_anywhere(store, &Key::new("", name))
    }

    /// The objects in the task's namespace that have this value in the store's index.
    pub fn list<T: PartialEq>(&self, store: &Store<T, J>, index_value: &str) -> Vec<Stored<T>> {
        let topic = store.index_topic(self.task.key.namespace(), index_value);
        self.subscribe(topic);
        store.indexed(topic)
    }

    /// Whether [`Reader::list`] would find any. Wakes the task only when that may have changed.
    pub fn has_any<T: PartialEq>(&self, store: &Store<T, J>, index_value: &str) -> bool {
        let topic = store.index_topic(self.task.key.namespace(), index_value);
        let first = store.first_indexed(topic);
        self.subscribe(first.as_ref().map_or(topic, |key| store.topic(key)));
        first.is_some()
    }

    /// Whether any task reads what this one derives into `store`.
    pub fn is_awaited<T: PartialEq>(&self, store: &Store<T, J>) -> bool {
        self.scheduler.has_subscribers(store.topic(&self.task.key))
    }

    /// The key of an object in the task's namespace.
    pub fn key(&self, name: &str) -> Key {
        self.task.key.sibling(name)
    }

    /// Starts another task in this namespace.
    pub fn start(&self, job: J, name: &str) {
        self.scheduler.wake(Task { job, key: self.key(name) });
    }

    pub fn requeue_after(&self, delay: Duration) {
        self.scheduler.queue(self.task).wake_after(self.task.clone(), delay);
    }

    /// Ends the task's subscriptions to all that this run did not read.
    pub fn finish(&self) {
        self.scheduler.keep_only(self.task, std::mem::take(&mut self.read.lock()));
    }

    /// Reads in any namespace, so the key must come from the operator and never from a tenant.
    pub fn get_anywhere<T: PartialEq>(&self, store: &Store<T, J>, key: &Key) -> Option<Stored<T>> {
        self.subscribe(store.topic(key));
        store.peek(key)
    }

    fn subscribe(&self, topic: Topic) {
        self.scheduler.subscribe(self.task, topic);
        self.read.lock().push(topic);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::Lane;

    #[test]
    fn only_a_finished_run_ends_the_subscriptions_that_it_did_not_renew() {
        let (scheduler, task) =
            (std::sync::Arc::new(Scheduler::new(4)), Task { job: Lane::Local, key: Key::new("ns", "a") });
        let store = Store::<(), Lane>::new("test", &scheduler);
        let run = |name| {
            let reader = Reader::new(&scheduler, &task);
            reader.get(&store, name);
            reader
        };
        let subscribed = || ["x", "y"].map(|name| scheduler.has_subscribers(store.topic(&task.key.sibling(name))));
        run("x").finish();
        run("y");
        assert_eq!(subscribed(), [true, true]);
        run("y").finish();
        assert_eq!(subscribed(), [false, true]);
    }
}
