//! The cached objects of one kind, or values that one task derives for others.

use std::collections::{HashMap, HashSet};
use std::ops::Deref;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::scheduler::{ByTopic, Scheduler, Topic};
use crate::task::{Job, Key, Task};

/// What a store holds. An update that compares equal wakes nothing.
pub trait Entry: PartialEq + Send + Sync + 'static {
    /// The names, within its namespace, that it can be listed under.
    fn filed_under(&self) -> Vec<String> {
        Vec::new()
    }

    /// The task to start for it.
    fn job(&self) -> Option<Job> {
        None
    }
}

pub struct Stored<T> {
    /// The `resourceVersion`; 0 for a derived value.
    pub version: u64,
    pub value: Arc<T>,
}

impl<T> Clone for Stored<T> {
    fn clone(&self) -> Self {
        Stored { version: self.version, value: self.value.clone() }
    }
}

impl<T> Deref for Stored<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

pub struct Store<T> {
    /// Tells this store's topics from the others'.
    name: String,
    scheduler: Arc<Scheduler>,
    state: Mutex<State<T>>,
}

struct State<T> {
    entries: HashMap<Key, Stored<T>>,
    files: ByTopic<Key>,
    /// The watch has delivered everything up to this version.
    watched: u64,
}

impl<T: Entry> Store<T> {
    pub fn new(name: impl Into<String>, scheduler: &Arc<Scheduler>) -> Store<T> {
        let state = State { entries: HashMap::new(), files: ByTopic::default(), watched: 0 };
        Store { name: name.into(), scheduler: scheduler.clone(), state: Mutex::new(state) }
    }

    pub fn topic(&self, key: &Key) -> Topic {
        Topic::of((&self.name, key))
    }

    pub fn file_topic(&self, namespace: &str, file: &str) -> Topic {
        Topic::of((&self.name, "file", namespace, file))
    }

    /// Reads without subscribing.
    pub fn peek(&self, key: &Key) -> Option<Stored<T>> {
        self.state.lock().entries.get(key).cloned()
    }

    /// In the order of their names.
    pub fn filed(&self, topic: Topic) -> Vec<Stored<T>> {
        let state = self.state.lock();
        state.files.get(topic).filter_map(|key| state.entries.get(key).cloned()).collect()
    }

    pub fn first_filed(&self, topic: Topic) -> Option<Key> {
        self.state.lock().files.get(topic).next().cloned()
    }

    pub fn for_each(&self, mut visit: impl FnMut(&T)) {
        self.state.lock().entries.values().for_each(|entry| visit(entry));
    }

    /// Sets or removes an entry whatever its version.
    pub fn put(&self, key: &Key, entry: Option<Stored<T>>, author: Option<&Task>) {
        let mut state = self.state.lock();
        let old = match &entry {
            Some(entry) => state.entries.insert(key.clone(), entry.clone()),
            None => state.entries.remove(key),
        };
        if old.as_deref() == entry.as_deref() {
            return;
        }
        let files = |entry: &Option<Stored<T>>| -> Vec<Topic> {
            let files = entry.iter().flat_map(|entry| entry.filed_under());
            files.map(|file| self.file_topic(key.namespace(), &file)).collect()
        };
        let (old_files, new_files) = (files(&old), files(&entry));
        old_files.iter().for_each(|file| state.files.remove(*file, key));
        new_files.iter().for_each(|file| _ = state.files.insert(*file, key));
        drop(state);
        for topic in old_files.into_iter().chain(new_files).chain([self.topic(key)]) {
            self.scheduler.publish(topic, author);
        }
        let task = entry.and_then(|entry| entry.job()).map(|job| Task { job, key: key.clone() });
        if let Some(task) = task.filter(|task| Some(task) != author) {
            self.scheduler.wake(task);
        }
    }

    pub fn put_derived(&self, key: &Key, value: Option<T>) {
        self.put(key, value.map(|value| Stored { version: 0, value: Arc::new(value) }), None);
    }

    /// An event of the watch, which can lag behind our own writes.
    pub fn put_watched(&self, key: &Key, version: u64, entry: Option<Stored<T>>) {
        self.state.lock().watched = version;
        if self.peek(key).is_none_or(|held| held.version <= version) {
            self.put(key, entry, None);
        }
    }

    /// The answer to one of our writes, so that the next reconcile does not repeat it.
    pub fn put_written(&self, key: &Key, entry: Stored<T>, author: &Task) {
        let overtaken = self.state.lock().watched >= entry.version;
        if !overtaken && self.peek(key).is_none_or(|held| held.version < entry.version) {
            self.put(key, Some(entry), Some(author));
        }
    }

    /// Ends a full list, which showed these keys and no version above `newest`.
    pub fn retain_listed(&self, listed: &HashSet<Key>, newest: u64) {
        let mut state = self.state.lock();
        state.watched = newest;
        let gone: Vec<Key> = state.entries.keys().filter(|key| !listed.contains(key)).cloned().collect();
        drop(state);
        gone.iter().for_each(|key| self.put(key, None, None));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Entry for &'static str {}

    fn at(version: u64, value: &'static str) -> Stored<&'static str> {
        Stored { version, value: Arc::new(value) }
    }

    fn fixture() -> (Store<&'static str>, Key, Task) {
        let key = Key::new("ns", "a");
        (Store::new("test", &Arc::new(Scheduler::new(1))), key.clone(), Task { job: Job::Deployment, key })
    }

    #[test]
    fn a_late_watch_event_does_not_undo_our_write() {
        let (store, key, task) = fixture();
        store.put_written(&key, at(7, "ours"), &task);
        store.put_watched(&key, 5, Some(at(5, "earlier")));
        assert_eq!(store.peek(&key).as_deref(), Some(&"ours"));
    }

    #[test]
    fn a_late_answer_does_not_bring_back_a_deleted_object() {
        let (store, key, task) = fixture();
        store.put_watched(&key, 8, None);
        store.put_written(&key, at(7, "ours"), &task);
        assert!(store.peek(&key).is_none());
    }

    #[test]
    fn only_a_change_wakes_subscribers() {
        let (store, key, task) = fixture();
        store.put_watched(&key, 1, Some(at(1, "same")));
        store.scheduler.subscribe(&task, store.topic(&key));
        store.put_watched(&key, 2, Some(at(2, "same")));
        assert_eq!(store.scheduler.local.depth(), 0);
        store.put_watched(&key, 3, Some(at(3, "other")));
        assert_eq!(store.scheduler.local.depth(), 1);
    }
}
