//! What all tasks share, and one run's handle on it.

use std::sync::Arc;
use std::time::Duration;

use nodeadm_api::views::Meta;
use nodeadm_api::{Group, keys};
use parking_lot::Mutex;
use serde_json::Value;

use crate::api::{Api, Kind, Write};
use crate::aws::Aws;
use crate::cache::watch::Watched;
use crate::cache::{Cache, Data, Entry, Object, Store, Stored};
use crate::error::Error;
use crate::metrics::Metrics;
use crate::options::Options;
use crate::reconcile::renders::Renders;
use crate::scheduler::{Scheduler, Topic};
use crate::shared_group::Served;
use crate::task::{Job, Key, Task};

pub struct Context {
    pub options: Options,
    pub api: Api,
    pub aws: Aws,
    pub cache: Cache,
    pub renders: Renders,
    pub scheduler: Arc<Scheduler>,
    pub metrics: Metrics,
}

impl Context {
    pub fn new(options: Options, client: kube::Client) -> Context {
        let scheduler = Arc::new(Scheduler::new(options.concurrency.get()));
        Context {
            options,
            api: Api::new(client),
            aws: Aws::default(),
            cache: Cache::new(&scheduler),
            renders: Renders::default(),
            scheduler,
            metrics: Metrics::default(),
        }
    }
}

/// One run of one task. Reading through it subscribes the task to what it read.
pub struct Run<'a> {
    pub context: &'a Context,
    pub cache: &'a Cache,
    pub api: &'a Api,
    pub task: &'a Task,
    read: Mutex<Vec<Topic>>,
}

impl<'a> Run<'a> {
    pub fn new(context: &'a Context, task: &'a Task) -> Run<'a> {
        Run { context, cache: &context.cache, api: &context.api, task, read: Mutex::default() }
    }

    /// The task's own object. One that is gone leaves no subscription behind; its return starts the task anew.
    pub fn subject<T: Entry>(&self, store: &Store<T>) -> Option<Stored<T>> {
        store.peek(&self.task.key).and_then(|_| self.get(store, self.task.key.name()))
    }

    /// An object in the task's namespace. No task can read another's.
    pub fn get<T: Entry>(&self, store: &Store<T>, name: &str) -> Option<Stored<T>> {
        let key = self.key(name);
        self.subscribe(store.topic(&key));
        store.peek(&key)
    }

    pub fn list<T: Entry>(&self, store: &Store<T>, filed_under: &str) -> Vec<Stored<T>> {
        let topic = store.file_topic(self.task.key.namespace(), filed_under);
        self.subscribe(topic);
        store.filed(topic)
    }

    /// Wakes the task only when the answer may have changed, however many are filed there.
    pub fn has_any<T: Entry>(&self, store: &Store<T>, filed_under: &str) -> bool {
        let topic = store.file_topic(self.task.key.namespace(), filed_under);
        let first = store.first_filed(topic);
        self.subscribe(first.as_ref().map_or(topic, |key| store.topic(key)));
        first.is_some()
    }

    /// The data of a Secret in the task's namespace.
    pub async fn secret_data(&self, name: &str) -> Result<Option<Data>, Error> {
        let Some(secret) = self.get(&self.cache.secrets, name) else { return Ok(None) };
        self.cache.contents.get(self.api, Kind::SECRET, &self.key(name), secret.version).await.map(Some)
    }

    pub async fn config_map_data(&self, name: &str) -> Result<Option<Data>, Error> {
        let Some(config_map) = self.get(&self.cache.config_maps, name) else { return Ok(None) };
        self.cache.contents.get(self.api, Kind::CONFIG_MAP, &self.key(name), config_map.version).await.map(Some)
    }

    pub fn key(&self, name: &str) -> Key {
        self.task.key.sibling(name)
    }

    pub fn serves(&self, group: Group) -> bool {
        group == Group::Own || {
            self.subscribe(self.cache.shared_group.topic(&Served::key()));
            self.cache.shared_group.peek(&Served::key()).is_some()
        }
    }

    /// Whether `--watch-filter` leaves this object to us.
    pub fn is_selected(&self, object: &Meta) -> bool {
        let filter = &self.context.options.watch_filter;
        filter.is_empty() || object.labels.text(keys::WATCH_FILTER) == filter
    }

    /// Writes an object in the task's namespace, and caches the result.
    pub async fn write<T: Object>(
        &self,
        store: &Store<T>,
        kind: Kind,
        name: &str,
        write: Write,
    ) -> Result<Stored<T>, Error> {
        let key = self.key(name);
        let answer = self.api.write(kind, &key, write).await?;
        let entry = Watched::<T>::parse(&answer).ok().and_then(|object| object.entry).ok_or(Error::Unreadable(kind))?;
        store.put_written(&key, entry.clone(), self.task);
        Ok(entry)
    }

    /// A merge patch that fails if the Secret has changed since `version`. Returns the new version.
    pub async fn patch_secret(&self, name: &str, version: u64, mut patch: Value) -> Result<u64, Error> {
        patch["metadata"]["resourceVersion"] = version.to_string().into();
        self.write(&self.cache.secrets, Kind::SECRET, name, Write::Merge(patch)).await.map(|secret| secret.version)
    }

    pub async fn create_secret(&self, name: &str, mut secret: Value) -> Result<(), Error> {
        secret["type"] = nodeadm_userdata::stored::SECRET_TYPE.into();
        self.write(&self.cache.secrets, Kind::SECRET, name, Write::Create(secret)).await.map(drop)
    }

    /// Starts another task in this namespace.
    pub fn start(&self, job: Job, name: &str) {
        self.context.scheduler.wake(Task { job, key: self.key(name) });
    }

    pub fn again_in(&self, delay: Duration) {
        self.context.scheduler.queue(self.task).wake_after(self.task.clone(), delay);
    }

    /// Whether any task reads what this one derives into `store`.
    pub fn is_awaited<T: Entry>(&self, store: &Store<T>) -> bool {
        self.context.scheduler.has_subscribers(store.topic(&self.task.key))
    }

    pub fn finish(self) {
        self.context.scheduler.keep_only(self.task, self.read.into_inner());
    }

    fn subscribe(&self, topic: Topic) {
        self.context.scheduler.subscribe(self.task, topic);
        self.read.lock().push(topic);
    }
}
