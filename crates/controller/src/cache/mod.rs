//! All that a reconcile can read without a request.

mod budget;
mod contents;
mod entries;
mod store;
pub mod watch;

use std::sync::Arc;

use nodeadm_api::Group;
use nodeadm_api::views::{Cluster, ControlPlane, Infrastructure, Machine, MachineGroup};

pub use budget::Budgeted;
pub use contents::{Contents, Data};
pub use entries::{Bootstrap, Object, Sealed, Versioned, has_our_finalizer, qualified};
pub use store::{Entry, Store, Stored};

use crate::api::Kind;
use crate::reconcile::deployment::Report;
use crate::reconcile::kubeconfig::Authority;
use crate::reconcile::rollout::Settling;
use crate::reconcile::service_range::Unanswered;
use crate::scheduler::Scheduler;
use crate::shared_group::Served;

pub struct Cache {
    pub secrets: Store<Sealed>,
    pub config_maps: Store<Versioned>,
    pub clusters: Store<Cluster>,
    pub control_planes: Store<ControlPlane>,
    pub machine_templates: Store<Infrastructure>,
    pub machines: Store<Machine>,
    pub pools: Store<MachineGroup>,
    pub deployments: Store<MachineGroup>,
    configs: [Store<Bootstrap>; 2],
    templates: [Store<Bootstrap>; 2],
    pub contents: Contents,

    /// By kubeconfig Secret.
    pub authorities: Store<Authority>,
    /// By Cluster.
    pub unanswered: Store<Unanswered>,
    /// By MachineDeployment.
    pub reports: Store<Report>,
    /// By MachineDeployment.
    pub settling: Store<Settling>,
    /// Has one entry while the shared group is ours.
    pub shared_group: Store<Served>,
}

impl Cache {
    pub fn new(scheduler: &Arc<Scheduler>) -> Cache {
        Cache {
            secrets: Store::new("secrets", scheduler),
            config_maps: Store::new("config maps", scheduler),
            clusters: Store::new("clusters", scheduler),
            control_planes: Store::new("control planes", scheduler),
            machine_templates: Store::new("machine templates", scheduler),
            machines: Store::new("machines", scheduler),
            pools: Store::new("pools", scheduler),
            deployments: Store::new("deployments", scheduler),
            configs: Group::ALL.map(|group| Store::new(qualified(group, "configs"), scheduler)),
            templates: Group::ALL.map(|group| Store::new(qualified(group, "templates"), scheduler)),
            contents: Contents::default(),
            authorities: Store::new("authorities", scheduler),
            unanswered: Store::new("unanswered", scheduler),
            reports: Store::new("reports", scheduler),
            settling: Store::new("settling", scheduler),
            shared_group: Store::new("shared group", scheduler),
        }
    }

    /// Forgets the data of Secrets and ConfigMaps that no task reads any more.
    pub fn drop_unused_contents(&self, scheduler: &Scheduler) {
        self.contents.retain(|kind, key| {
            scheduler.has_subscribers(if kind == Kind::SECRET {
                self.secrets.topic(key)
            } else {
                self.config_maps.topic(key)
            })
        });
    }

    pub fn configs(&self, group: Group) -> &Store<Bootstrap> {
        &self.configs[group as usize]
    }

    pub fn templates(&self, group: Group) -> &Store<Bootstrap> {
        &self.templates[group as usize]
    }
}
