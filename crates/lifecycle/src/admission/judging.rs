//! Asks for the verdict on a spec. No cluster fact or referenced value is used, since either may be about to change.

use std::sync::Arc;

use nodeadm_api::owner::Owner;
use nodeadm_api::spec::Spec;
use nodeadm_api::views::{Infrastructure, Machine, MachineGroup};
use nodeadm_checks::{Finding, NodeGroup, judge, rules};
use nodeadm_node::facts::{ClusterFacts, NodeGroupFacts, placeholder_references};
use nodeadm_node::{Inputs, PayloadStore, Segment};

use super::SpecReview;

/// A node group that refers to the config or template under review, as the controller's cache has it.
pub struct ReferringGroup {
    pub owner: CachedOwner,
    /// Its machine template or pool, if that is CAPA's and exists.
    pub infrastructure: Option<Arc<Infrastructure>>,
}

pub enum CachedOwner {
    Deployment(MachineGroup),
    Pool(MachineGroup),
    Machine(Machine),
}

impl CachedOwner {
    pub fn view(&self) -> Owner<'_> {
        match self {
            CachedOwner::Deployment(deployment) => Owner::Deployment(deployment),
            CachedOwner::Pool(pool) => Owner::Pool(pool),
            CachedOwner::Machine(machine) => Owner::Machine(machine),
        }
    }
}

impl ReferringGroup {
    pub(super) fn version(&self) -> Option<&str> {
        Some(self.owner.view().machine().version.as_str()).filter(|version| !version.is_empty())
    }
}

pub(super) fn findings(
    spec: &Spec,
    review: &SpecReview,
    version: Option<&str>,
    group: Option<&ReferringGroup>,
) -> Vec<Finding> {
    let inputs = Inputs {
        spec,
        cluster: &ClusterFacts { admits_instance_ids: true, ..ClusterFacts::placeholders(&spec.cluster) },
        node_group: &NodeGroupFacts::placeholders(version),
        references: &placeholder_references(spec),
        payload_store: &PayloadStore::default(),
    };
    let owner = group.map(|group| group.owner.view());
    let kind = owner.map(|owner| owner.machine().infrastructure_ref.kind.as_str());
    let infrastructure = kind.zip(group.and_then(|group| group.infrastructure.as_deref()));
    let (api_group, now) = (review.api_group, Some(review.now));
    let verdict = judge(NodeGroup { inputs, api_group, owner, infrastructure, control_plane: None, now });
    let mut findings = verdict.map_or_else(|refusal| refusal.findings, |rendered| rendered.warnings);
    findings.retain(|finding| !is_about_placeholder(finding));
    findings
}

/// One placeholder cannot suit two different uses of a referenced value, and the user did not write it.
fn is_about_placeholder(finding: &Finding) -> bool {
    let is_referenced = finding.path.0.last() == Some(&Segment::Key("contentFrom".to_owned()));
    *finding.rule == rules::REFERENCE_MISSING
        || (is_referenced && [&rules::FILE_ENCODING, &rules::FILE_TEMPLATE].contains(&finding.rule))
}
