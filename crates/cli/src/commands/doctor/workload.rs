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

pub struct Workload {
    pub nodes: Vec<Value>,
    pub live: Live,
}

/// One cluster's Nodes are listed once, since an unreachable cluster is slow to fail.
#[derive(Default)]
pub struct LazyWorkload(OnceCell<Result<Workload, Error>>);

impl LazyWorkload {
    /// `kubeconfig` is what came of reading the cluster's kubeconfig Secret.
    pub fn get(&self, kubeconfig: Result<Option<Vec<u8>>, live::Error>) -> Result<&Workload, &Error> {
        self.0.get_or_init(|| connect(kubeconfig?.as_deref())).as_ref()
    }
}

fn connect(kubeconfig: Option<&[u8]>) -> Result<Workload, Error> {
    let access = kubeconfig.and_then(|kubeconfig| kubeconfig::current_context(kubeconfig).ok());
    let live = Live::workload(&access.ok_or(Error::NoKubeconfig)?)?;
    match live.get("", "Node", "", "")?.as_mut().and_then(|list| list.get_mut("items")).map(Value::take) {
        Some(Value::Array(nodes)) => Ok(Workload { nodes, live }),
        _ => Err(Error::NoList),
    }
}
