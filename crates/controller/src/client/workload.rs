//! Reads from a workload cluster. Its server is whatever a tenant's kubeconfig names, so answers are capped, and errors
//! are fixed phrases through which no tenant can read another server's answers.

use std::time::Duration;

use http_body_util::BodyExt;
use nodeadm_node::facts::kubeconfig::Access;
use serde_json::Value;

const TIMEOUT: Duration = Duration::from_secs(5);
/// A little more than the annotations of one object may hold.
const LONGEST_ANSWER: usize = 320 << 10;
const METADATA_ONLY: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";

pub struct Workload(kube::Client);

#[derive(Debug, thiserror::Error)]
pub enum Unanswered {
    #[error("it cannot be reached with its kubeconfig")]
    Unreachable,
    #[error("it answered {0}")]
    Status(http::StatusCode),
}

impl Workload {
    pub async fn connect(access: &Access) -> Result<Workload, String> {
        super::connect::workload(access).await.map(Workload).map_err(|error| error.to_string())
    }

    pub async fn get(&self, path: &str) -> Result<Value, Unanswered> {
        self.read(path, "application/json").await
    }

    pub async fn get_metadata(&self, path: &str) -> Result<Value, Unanswered> {
        self.read(path, METADATA_ONLY).await
    }

    async fn read(&self, path: &str, accept: &str) -> Result<Value, Unanswered> {
        let request = http::Request::get(path).header(http::header::ACCEPT, accept).body(kube::client::Body::empty());
        let exchange = async {
            let response = self.0.send(request.ok()?).await.ok()?;
            if !response.status().is_success() {
                return Some(Err(Unanswered::Status(response.status())));
            }
            let body = http_body_util::Limited::new(response.into_body(), LONGEST_ANSWER).collect().await.ok()?;
            Some(Ok(serde_json::from_slice(&body.to_bytes()).unwrap_or_default()))
        };
        tokio::time::timeout(TIMEOUT, exchange).await.ok().flatten().unwrap_or(Err(Unanswered::Unreachable))
    }
}
