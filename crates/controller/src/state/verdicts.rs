//! Judges node groups, and remembers the verdicts so that a group is judged once and not once for each Machine.

use std::sync::Arc;

use nodeadm_api::Group;
use nodeadm_api::conditions::{Claim, Reason, Severity, Status};
use nodeadm_api::owner::Owner;
use nodeadm_api::spec::{OnFailure, Spec};
use nodeadm_api::views::{ControlPlane, Infrastructure, MachineGroup};
use nodeadm_checks::rules::stops_joining;
use nodeadm_checks::{Finding, NodeGroup, Timestamp, judge};
use nodeadm_lifecycle::digests::Digests;
use nodeadm_node::encoding::digest_fields;
use nodeadm_node::facts::{ClusterFacts, NodeGroupFacts};
use nodeadm_node::{Inputs, Payload, PayloadStore, References, estimated_work};
use parking_lot::Mutex;

use super::lanes::{Lanes, QUICK_BYTES};
use super::problem::Problem;
use crate::client::Error;
use crate::runtime::WeightedLru;

const BUDGET: usize = 2 << 20;
/// A namespace uses at most one of these threads, so the busiest namespace always leaves one free.
const SLOW_LANES: usize = 2;
const QUICK_LANES: usize = 8;
/// How many warnings are kept, since a status must stay small.
const WARNINGS: usize = 15;

/// What the controller keeps of the checks' answer for one node group.
#[derive(Clone)]
pub struct Verdict {
    pub userdata: Result<Arc<Userdata>, Problem>,
    /// The digests are known for a refused spec too, as long as all its inputs could be read.
    pub digests: Option<Digests>,
    pub warnings: Arc<[String]>,
    pub joining: Joining,
    /// When the next certificate expires. The first resync after that judges the group again.
    next_expiry: Option<Timestamp>,
}

pub struct Userdata {
    pub text: String,
    /// The digest of the text.
    pub digest: String,
    pub payload: Option<Payload>,
    /// The spec's `onFailure`, if the node reports the result of its post-commands.
    pub reports: Option<OnFailure>,
}

/// Whether a node group's infrastructure lets its nodes join.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Joining {
    /// Nothing is known against it.
    Can,
    Cannot(String),
    /// The control plane may not admit the nodes' role.
    NoAccessEntry,
    /// The machine template or pool is missing or not one of CAPA's, or the spec cannot be read.
    #[default]
    NotSeen,
}

impl Joining {
    /// What the condition `NodesCanJoin` says, where that can be told.
    pub fn claim(&self) -> Option<Claim> {
        match self {
            Joining::Can => {
                let message = "nothing in the infrastructure's settings is known to keep nodes from joining";
                Some(Claim::new(Status::True, Reason::NodesCanJoin, message))
            }
            Joining::Cannot(why) => {
                Some(Problem::new(Severity::Warning, Reason::NodesCannotJoin, why).claim(Status::False))
            }
            Joining::NoAccessEntry => {
                let message = "the control plane has authenticationMode api and lists no access entry of type ec2_linux, so \
                               EKS refuses the nodes unless one was made elsewhere; add one to spec.accessEntries";
                Some(Claim::new(Status::Unknown, Reason::NoAccessEntry, message))
            }
            Joining::NotSeen => None,
        }
    }
}

impl From<Problem> for Verdict {
    fn from(problem: Problem) -> Verdict {
        Verdict {
            userdata: Err(problem),
            digests: None,
            warnings: Arc::default(),
            joining: Joining::NotSeen,
            next_expiry: None,
        }
    }
}

/// A node group that owns its parts, so that it can be sent to another thread.
pub struct Request {
    pub spec: Arc<Spec>,
    pub spec_json: Arc<str>,
    pub api_group: Group,
    pub cluster: ClusterFacts,
    pub node_group: NodeGroupFacts,
    pub references: References,
    pub payload_store: PayloadStore,
    pub deployment: Option<MachineGroup>,
    pub pool: Option<MachineGroup>,
    /// The machine template or pool, with its kind.
    pub infrastructure: Option<(String, Arc<Infrastructure>)>,
    pub control_plane: Option<Arc<ControlPlane>>,
    pub now: Timestamp,
}

impl Request {
    fn node_group(&self) -> NodeGroup<'_> {
        let Request { spec, cluster, node_group, references, payload_store, .. } = self;
        NodeGroup {
            inputs: Inputs { spec, cluster, node_group, references, payload_store },
            api_group: self.api_group,
            owner: self.deployment.as_ref().map(Owner::Deployment).or(self.pool.as_ref().map(Owner::Pool)),
            infrastructure: self.infrastructure.as_ref().map(|(kind, object)| (kind.as_str(), &**object)),
            control_plane: self.control_plane.as_deref(),
            now: Some(self.now),
        }
    }

    fn judge(&self) -> Verdict {
        let group = self.node_group();
        let (userdata, fingerprint, findings, next_expiry) = match judge(group) {
            Ok(rendered) => {
                let digest = digest_fields([&rendered.userdata]);
                let reports = (!self.spec.post_nodeadm_commands.is_empty())
                    .then(|| self.spec.on_failure.unwrap_or(OnFailure::Block));
                let userdata = Userdata { text: rendered.userdata, digest, payload: rendered.payload, reports };
                (Ok(Arc::new(userdata)), Some(rendered.fingerprint), rendered.warnings, rendered.next_expiry)
            }
            Err(refusal) => {
                (Err(Problem::from(&refusal)), refusal.fingerprint.map(|it| *it), refusal.findings, refusal.next_expiry)
            }
        };
        let obstacles: Vec<String> = findings.iter().filter(|it| stops_joining(it)).map(Finding::to_string).collect();
        Verdict {
            userdata,
            digests: fingerprint.map(|fingerprint| Digests::new(group.inputs, &fingerprint)),
            warnings: findings.iter().filter(|it| !it.is_error()).take(WARNINGS).map(Finding::to_string).collect(),
            joining: match self.infrastructure {
                None => Joining::NotSeen,
                Some(_) if obstacles.is_empty() => Joining::Can,
                Some(_) => Joining::Cannot(obstacles.join("\n")),
            },
            next_expiry,
        }
    }
}

pub struct Verdicts {
    recent: Mutex<WeightedLru<String, Verdict>>,
    quick_lanes: Lanes,
    /// Bounds the memory that large specs take.
    slow_lanes: Lanes,
}

impl Default for Verdicts {
    fn default() -> Verdicts {
        Verdicts {
            recent: Mutex::new(WeightedLru::new(BUDGET)),
            quick_lanes: Lanes::new(QUICK_LANES),
            slow_lanes: Lanes::new(SLOW_LANES),
        }
    }
}

impl Verdicts {
    pub async fn judge(&self, namespace: &str, request: Request) -> Result<Verdict, Error> {
        let id = request.node_group().cache_key(&request.spec_json);
        let now = request.now;
        let recent = || self.recent.lock().get(&id).filter(|verdict| verdict.next_expiry.is_none_or(|end| now <= end));
        if let Some(verdict) = recent() {
            return Ok(verdict);
        }
        let is_quick = estimated_work(request.node_group().inputs, request.spec_json.len()) <= QUICK_BYTES;
        // Even a short script can keep a parser busy until it is stopped, so no check runs on the runtime's thread.
        let _turn = if is_quick { &self.quick_lanes } else { &self.slow_lanes }.enter(namespace).await;
        // Another Machine of the group may have had its turn first.
        if let Some(verdict) = recent() {
            return Ok(verdict);
        }
        let verdict = tokio::task::spawn_blocking(move || request.judge()).await.map_err(|_| Error::Renderer)?;
        let bytes = match verdict.userdata.as_deref() {
            Ok(userdata) => userdata.text.len() + userdata.payload.as_ref().map_or(0, |payload| payload.packed.len()),
            Err(problem) => problem.message.len(),
        };
        self.recent.lock().insert(id, verdict.clone(), bytes + 512 * (verdict.warnings.len() + 2));
        Ok(verdict)
    }
}

#[cfg(test)]
mod tests {
    use nodeadm_checks::rules::CERTIFICATE_EXPIRED;

    use super::*;

    #[tokio::test]
    async fn a_verdict_is_kept_until_a_certificate_expires() {
        // The certificate of the example is valid to the start of 30 June 2024.
        let spec: Spec = serde_yaml::from_str(CERTIFICATE_EXPIRED.example).unwrap();
        let verdicts = Verdicts::default();
        let judge_at = async |now: &str| {
            let request = Request {
                spec: spec.clone().into(),
                spec_json: "the same".into(),
                api_group: Group::Own,
                cluster: ClusterFacts::placeholders(&spec.cluster),
                node_group: NodeGroupFacts::placeholders(None),
                references: References::new(),
                payload_store: PayloadStore::default(),
                deployment: None,
                pool: None,
                infrastructure: None,
                control_plane: None,
                now: now.parse().unwrap(),
            };
            let verdict = verdicts.judge("default", request).await.unwrap();
            (verdict.userdata.ok().unwrap(), verdict.warnings.len(), verdict.digests)
        };
        let first = judge_at("2024-01-01T00:00:00Z").await;
        let kept = judge_at("2024-06-30T00:00:00Z").await;
        let expired = judge_at("2024-06-30T00:00:01Z").await;
        assert!(Arc::ptr_eq(&first.0, &kept.0));
        assert_eq!((kept.1, expired.1), (0, 1));
        assert!(first.0.text == expired.0.text && first.2 == expired.2);
    }
}
