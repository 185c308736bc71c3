//! A management cluster with the provider's manifests installed, and an AWS beside it.

use std::sync::Arc;

use nodeadm_api::{Group, crd};
use serde_json::json;

use crate::api::Id;
use crate::aws::Aws;
use crate::cluster_api::ClusterApi;
use crate::server::Server;
use crate::{crds, tools};

pub const INFRASTRUCTURE: &str = "infrastructure.cluster.x-k8s.io/v1beta2";

pub struct Site {
    /// The real manager, if this site runs it.
    pub cluster_api: Option<ClusterApi>,
    pub aws: Arc<Aws>,
    pub server: Server,
    /// The version at which tests write Cluster API's objects.
    pub core_version: &'static str,
}

impl Site {
    /// With no CRDs and none of our manifests.
    pub fn empty(core_version: &'static str) -> Site {
        let server = Server::start(&[]);
        Site { cluster_api: None, aws: Aws::start(&server.file("aws.log")).into(), server, core_version }
    }

    /// Tests play the part of Cluster API's manager.
    pub fn new(core_version: &'static str) -> Site {
        let site = Site::empty(core_version);
        site.install_all();
        site
    }

    /// Another management cluster that uses the same AWS account.
    pub fn beside(other: &Site) -> Site {
        let server = Server::start(&[]);
        let site = Site { cluster_api: None, aws: other.aws.clone(), server, core_version: other.core_version };
        site.install_all();
        site
    }

    /// With Cluster API's real manager and kube-controller-manager.
    pub fn with_cluster_api() -> Site {
        let mut site = Site::empty("v1beta2");
        site.install_capa();
        site.install_provider();
        site.cluster_api = Some(ClusterApi::start(&site.server));
        site
    }

    pub(crate) fn install_all(&self) {
        crds::install(&self.server.api, &crds::core(self.core_version));
        self.install_capa();
        self.install_provider();
    }

    /// Its CRDs, and the identity that it creates for itself.
    pub fn install_capa(&self) {
        crds::install(&self.server.api, &crds::capa());
        let identity = Id::new(INFRASTRUCTURE, "AWSClusterControllerIdentity", "", "default");
        self.server.api.create(&identity.with(json!({"spec": {"allowedNamespaces": {}}})));
    }

    pub fn install_provider(&self) {
        self.server.kubectl(&["apply", "--server-side", "-k", tools::repository("config").to_str().unwrap()], "");
        crds::await_served(&self.server.api, &crd::definitions(Group::Own));
    }
}
