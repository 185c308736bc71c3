//! The workload cluster's Nodes.

use std::cell::OnceCell;

use nodeadm_node::facts::kubeconfig;
use serde_json::Value;

use nodeadm_manifests::live::{self, Live};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it has no kubeconfig")]
    NoKubeconfig,
    #[error("its endpoint does not list Nodes")]
    NoList,
    #[error(transparent)]
    Cluster(#[from] live::Error),
}

/// The Nodes are listed once, since all that a target names is in one cluster, and an unreachable one is slow to fail.
#[derive(Default)]
pub struct Workload(OnceCell<Result<Vec<Value>, Error>>);

impl Workload {
    /// `kubeconfig` is what came of reading the cluster's kubeconfig Secret.
    pub fn nodes(&self, kubeconfig: Result<Option<Vec<u8>>, live::Error>) -> Result<&[Value], &Error> {
        self.0.get_or_init(|| list_nodes(kubeconfig?.as_deref())).as_deref()
    }
}

fn list_nodes(kubeconfig: Option<&[u8]>) -> Result<Vec<Value>, Error> {
    let access = kubeconfig.and_then(|kubeconfig| kubeconfig::current_context(kubeconfig).ok());
    let cluster = Live::workload(&access.ok_or(Error::NoKubeconfig)?)?;
    match cluster.get("", "Node", "", "")?.as_mut().and_then(|list| list.get_mut("items")).map(Value::take) {
        Some(Value::Array(nodes)) => Ok(nodes),
        _ => Err(Error::NoList),
    }
}
