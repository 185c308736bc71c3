//! Reads the results that nodes with post-commands write on their Nodes, for as long as a config awaits one.
//!
//! There is one task for each cluster, so a cluster that does not answer takes one slot. No watch is kept.

use std::time::{Duration, Instant};

use nodeadm_api::keys;
use nodeadm_lifecycle::join::NodeResult;

use crate::client::workload::{Unanswered, Workload};
use crate::client::{Error, is_object_name};
use crate::state::{NodeResults, Question, Run};
use crate::steps::inputs::kubeconfig;

const POLL: Duration = Duration::from_secs(5);
/// A run stops after this long, well within the deadline of a reconcile, and the next goes on.
const LONGEST_RUN: Duration = Duration::from_secs(20);

pub(super) async fn reconcile(run: &Run<'_>) -> Result<(), Error> {
    let name = run.task.key.name();
    let known = |question: &Question| {
        run.cache.node_results.peek(&run.key(&question.config)).map(|it| NodeResults::clone(&it)).unwrap_or_default()
    };
    let mut questions = run.list(&run.cache.questions, name);
    questions.retain(|question| {
        let found = known(question).found;
        question.nodes.iter().any(|node| !found.contains_key(node))
    });
    let cluster = (!questions.is_empty()).then(|| run.get(&run.cache.clusters, name)).flatten();
    let Some(cluster) = cluster.filter(|cluster| !cluster.is_paused()) else { return Ok(()) };
    let mut workload = match kubeconfig::read(run, &cluster.kubeconfig_secret()).await? {
        Ok(access) => Workload::connect(&access).await,
        Err(why) => Err(why),
    };
    // Nodes that never report must not keep the others from being read.
    fastrand::shuffle(&mut questions);
    let started = Instant::now();
    for question in questions.iter().take_while(|_| started.elapsed() < LONGEST_RUN) {
        let mut results = known(question);
        results.found.retain(|node, _| question.nodes.contains(node));
        for node in question.nodes.iter().take_while(|_| started.elapsed() < LONGEST_RUN) {
            let (Ok(cluster), false) = (&workload, results.found.contains_key(node)) else { continue };
            match read(cluster, node).await {
                Ok(result) => results.found.extend(result.map(|result| (node.clone(), result))),
                Err(error) => workload = Err(error.to_string()),
            }
        }
        results.trouble = workload.as_ref().err().cloned();
        let key = run.key(&question.config);
        // The config may have stopped asking meanwhile, and would then never remove the answer.
        run.cache.node_results.put_derived(&key, run.cache.questions.peek(&key).map(|_| results));
    }
    match workload {
        Ok(_) => {
            run.requeue_after(POLL);
            Ok(())
        }
        Err(why) => Err(Error::Remote(format!("the Nodes' results cannot be read: {why}"))),
    }
}

async fn read(cluster: &Workload, node: &str) -> Result<Option<NodeResult>, Unanswered> {
    if !is_object_name(node) {
        return Ok(None);
    }
    match cluster.get_metadata(&format!("/api/v1/nodes/{node}")).await {
        Ok(node) => Ok(node["metadata"]["annotations"][keys::RESULT].as_str().and_then(NodeResult::parse)),
        Err(Unanswered::Status(http::StatusCode::NOT_FOUND)) => Ok(None),
        Err(error) => Err(error),
    }
}
