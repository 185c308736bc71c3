//! Cluster API's and CAPA's real managers on moto, in a network that has only loopback.
//!
//! A [`Cloud`] is started once. Each test makes an [`EksCluster`] in it, and as many node groups there as it likes.

mod cluster;
mod node_group;

use std::fs;

use nodeadm_node::encoding::to_base64;
use serde_json::{Value, json};

pub use cluster::{EksCluster, VERSION};
pub use node_group::{Counts, Kind, NodeGroup};

use crate::api::Id;
use crate::aws::Aws;
use crate::capa::{self, Capa};
use crate::cluster_api::{self, ClusterApi};
use crate::network::{self, Network};
use crate::server::Server;
use crate::site::Site;
use crate::tools::Need;

pub fn needs() -> Vec<Need> {
    [&capa::NEEDS[..], &cluster_api::NEEDS, &network::NEEDS, &[Need::Program("clusterctl")]].concat()
}

pub struct Cloud {
    capa: Capa,
    site: Site,
    network: Network,
    _files: tempfile::TempDir,
}

impl Cloud {
    pub fn start() -> Cloud {
        let network = Network::with_only_loopback();
        let _inside = network.enter();
        let files = tempfile::Builder::new().prefix("nodeadm-e2e-").tempdir().unwrap();
        let aws = Aws::start_script("capa.py", &files.path().join("aws.log"));

        // The management cluster also plays every EKS cluster, so it must take the tokens that CAPA makes for them.
        let webhook = files.path().join("token-webhook.json");
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "aws",
            "contexts": [{"name": "aws", "context": {"cluster": "aws"}}],
            "clusters": [{"name": "aws", "cluster": {"server": format!("http://127.0.0.1:{}/_token", aws.port)}}],
        });
        fs::write(&webhook, kubeconfig.to_string()).unwrap();
        let server = Server::start(&[
            &format!("--authentication-token-webhook-config-file={}", webhook.display()),
            "--authorization-mode=Node",
            "--enable-admission-plugins=NodeRestriction",
        ]);
        let endpoint = format!("https://127.0.0.1:{}", server.port);
        let ca = to_base64(server.certificate.as_bytes());
        aws.steer("POST /_workload", json!({"endpoint": endpoint, "ca": ca, "folder": server.file("")}));
        server.api.create(&network_plugin());

        let mut site = Site { cluster_api: None, aws: aws.into(), server, core_version: "v1beta2" };
        Capa::install_crds(&site.server);
        site.install_provider();
        site.cluster_api = Some(ClusterApi::start(&site.server));
        let capa = Capa::start(&site.server, &site.aws);
        Cloud { capa, site, network, _files: files }
    }

    /// The metrics ports of Cluster API's manager and of CAPA's.
    pub fn metrics_ports(&self) -> [u16; 2] {
        [self.site.cluster_api.as_ref().unwrap().metrics_port, self.capa.metrics_port]
    }
}

/// The DaemonSet that CAPA expects to find in every EKS cluster.
fn network_plugin() -> Value {
    let labels = json!({"k8s-app": "aws-node"});
    Id::new("apps/v1", "DaemonSet", "kube-system", "aws-node").with(json!({"spec": {
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "aws-node", "image": "unused"}]}},
    }}))
}
