//! What all tasks share, and one run's handle on it.

use std::ops::Deref;
use std::sync::Arc;

use nodeadm_api::views::{Cluster, ControlPlane, Infrastructure, Meta, ObjectRef};
use nodeadm_api::{Group, keys};
use parking_lot::Mutex;
use serde_json::Value;

use super::cache::Cache;
use super::contents::Data;
use super::derived::Served;
use super::entries::Bootstrap;
use super::job::Job;
use super::lanes::Lanes;
use super::verdicts::Verdicts;
use super::{Scheduler, Store, Task};
use crate::aws::Aws;
use crate::client::{Api, Error, Kind, Write};
use crate::metrics::Metrics;
use crate::options::Options;
use crate::runtime::{Health, Object, Reader, Stored, Watched};

pub struct Context {
    pub options: Options,
    pub api: Api,
    pub aws: Aws,
    pub cache: Cache,
    pub verdicts: Verdicts,
    /// Entered by the key of a ledger, so that the Machines which share one do not all write it at once.
    pub ledger_writers: Lanes,
    pub scheduler: Arc<Scheduler>,
    pub health: Health,
    pub metrics: Metrics,
}

impl Context {
    pub fn new(options: Options, client: kube::Client) -> Context {
        let scheduler = Arc::new(Scheduler::new(options.concurrency.get()));
        Context {
            aws: Aws::default(),
            options,
            api: Api::new(client),
            cache: Cache::new(&scheduler),
            verdicts: Verdicts::default(),
            ledger_writers: Lanes::unlimited(),
            scheduler,
            health: Health::default(),
            metrics: Metrics::default(),
        }
    }
}

/// One run of one task. It reads as a [`Reader`] does, and adds the reads and writes that take a request.
pub struct Run<'a> {
    pub context: &'a Context,
    pub cache: &'a Cache,
    pub api: &'a Api,
    reader: Reader<'a, Job>,
    failure: Mutex<Option<Error>>,
}

impl<'a> Deref for Run<'a> {
    type Target = Reader<'a, Job>;

    fn deref(&self) -> &Reader<'a, Job> {
        &self.reader
    }
}

impl<'a> Run<'a> {
    pub fn new(context: &'a Context, task: &'a Task) -> Run<'a> {
        let reader = Reader::new(&context.scheduler, task);
        Run { context, cache: &context.cache, api: &context.api, reader, failure: Mutex::default() }
    }

    /// Lets the run go on, for example to write its status, and then has it tried again.
    pub fn fail_at_end(&self, error: Error) {
        self.failure.lock().get_or_insert(error);
    }

    /// The first error given to [`Run::fail_at_end`].
    pub fn take_failure(&self) -> Option<Error> {
        self.failure.lock().take()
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

    pub fn control_plane(&self, cluster: &Cluster) -> Option<Stored<ControlPlane>> {
        self.get(&self.cache.control_planes, cluster.managed_control_plane()?)
    }

    /// The machine template or pool that a node group refers to, if it is one of CAPA's.
    pub fn infrastructure(&self, reference: &ObjectRef) -> Option<Stored<Infrastructure>> {
        let (_, store) = self.cache.infrastructure(&reference.kind)?;
        self.get(store, &reference.name)
    }

    /// Whether we serve this API group. It is also false while that is unknown, so whatever deletes must ask
    /// [`Run::served`].
    pub fn serves(&self, group: Group) -> bool {
        self.served(group) == Served::Yes
    }

    pub fn served(&self, group: Group) -> Served {
        if group == Group::Own {
            return Served::Yes;
        }
        self.get_cluster_scoped(&self.cache.shared_group, group.name()).map_or(Served::Unknown, |served| *served)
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
        self.write_and_cache(store, kind, name, write, |_, _| false).await
    }

    /// Replaces the status of a config or a template.
    pub async fn write_status(&self, object: &Bootstrap, status: Value) -> Result<(), Error> {
        let (store, kind) = if object.is_template {
            (self.cache.templates(object.group), Kind::template(object.group))
        } else {
            (self.cache.configs(object.group), Kind::config(object.group))
        };
        let write = Write::Status { uid: object.metadata.uid.clone(), status };
        let differs_only_in_status = |held: &Bootstrap, reply: &Bootstrap| {
            (&held.metadata, held.generation, &held.spec_json) == (&reply.metadata, reply.generation, &reply.spec_json)
        };
        self.write_and_cache(store, kind, &object.metadata.name, write, differs_only_in_status).await.map(drop)
    }

    /// Replaces the spec of a config, which wakes its task.
    pub async fn write_spec(&self, config: &Bootstrap, spec: Value) -> Result<(), Error> {
        let write = Write::Spec { uid: config.metadata.uid.clone(), generation: config.generation, spec };
        self.write(self.cache.configs(config.group), Kind::config(config.group), &config.metadata.name, write)
            .await
            .map(drop)
    }

    async fn write_and_cache<T: Object>(
        &self,
        store: &Store<T>,
        kind: Kind,
        name: &str,
        write: Write,
        is_own_change: fn(&T, &T) -> bool,
    ) -> Result<Stored<T>, Error> {
        let key = self.key(name);
        let pending = store.begin_write(self.task, write.precondition());
        let reply = self.api.write(kind, &key, write).await?;
        let entry =
            Watched::<T>::new(reply.into()).ok().and_then(|object| object.entry()).ok_or(Error::Unreadable(kind))?;
        store.end_write(pending, &key, entry.clone(), is_own_change);
        Ok(entry)
    }

    /// A merge patch that fails if the Secret has changed since `version`. Returns the new version.
    pub async fn patch_secret(&self, name: &str, version: u64, mut patch: Value) -> Result<u64, Error> {
        patch["metadata"]["resourceVersion"] = version.to_string().into();
        self.write(&self.cache.secrets, Kind::SECRET, name, Write::Merge(patch)).await.map(|secret| secret.version)
    }

    pub async fn create_secret(&self, name: &str, mut secret: Value) -> Result<(), Error> {
        secret["type"] = nodeadm_api::stored::SECRET_TYPE.into();
        self.write(&self.cache.secrets, Kind::SECRET, name, Write::Create(secret)).await.map(drop)
    }
}
