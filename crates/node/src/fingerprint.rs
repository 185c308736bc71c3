//! Tells whether the inputs of published userdata have changed, and whether that changes the node.

use nodeadm_api::spec::{OnFailure, Spec};
use serde_json::Value;

use crate::encoding::digest_fields;
use crate::resolve::Node;
use crate::{Inputs, NodeDigest};

/// These digests are unsalted, so they are stored only on the Secret that holds the userdata.
///
/// The first two are stored data, and a new value for old inputs would republish users' userdata. They depend on what
/// the user wrote, and never on how it is resolved or rendered. A new input may count only when it is in use.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Fingerprint {
    /// The digest of the parts of the spec that reach the node.
    pub spec: String,
    /// The digest of the cluster's facts and the referenced values.
    pub references: String,
    /// `None` if none was stored, or the stored one is of another version.
    pub node: Option<NodeDigest>,
}

impl Fingerprint {
    /// `node` is what `inputs` resolve to.
    pub fn new(inputs: Inputs, node: &Node) -> Fingerprint {
        let cluster = inputs.cluster;
        let facts = [&cluster.name, &cluster.endpoint, &cluster.certificate_authority, &cluster.service_range];
        let facts = facts.into_iter().chain(&node.facts_used).map(|fact| fact.as_bytes());
        let values = inputs.references.values().flatten().map(|value| &value[..]);
        Fingerprint {
            spec: digest_fields([canonical_spec(inputs.spec).to_string()]),
            references: digest_fields(facts.chain(values)),
            node: Some(NodeDigest::new(inputs, node)),
        }
    }

    pub fn same_inputs(&self, other: &Fingerprint) -> bool {
        self.spec == other.spec && self.references == other.references
    }

    /// With no digest of the node to compare, changed inputs are a change.
    pub fn changes_node(&self, earlier: &Fingerprint) -> bool {
        let nodes = self.node.as_ref().zip(earlier.node.as_ref());
        !self.same_inputs(earlier) && nodes.is_none_or(|(now, then)| now.whole != then.whole)
    }

    /// Whether an edit of the spec would change the node even if no fact or referenced value had changed.
    pub fn changes_settings(&self, earlier: &Fingerprint) -> bool {
        let nodes = self.node.as_ref().zip(earlier.node.as_ref());
        self.spec != earlier.spec && nodes.is_none_or(|(now, then)| now.settings != then.settings)
    }
}

/// JSON with sorted keys, less the fields that never reach the node.
pub fn canonical_spec(spec: &Spec) -> Value {
    let Spec {
        cluster,
        kubelet,
        containerd,
        instance,
        feature_gates,
        post_nodeadm_commands,
        on_failure,
        proxy,
        trusted_cas,
        files,
        users,
        ntp,
        disk_setup,
        mounts,
        secrets_manager,
        pre_nodeadm_commands: _,
        pre_bootstrap_commands: _,
        update_policy: _,
        annotate_for_autoscaler: _,
        ignore_checks: _,
    } = spec.clone();
    let reaching_node = Spec {
        cluster,
        kubelet,
        containerd,
        instance,
        feature_gates,
        post_nodeadm_commands,
        proxy,
        trusted_cas,
        files,
        users,
        ntp,
        disk_setup,
        mounts,
        pre_nodeadm_commands: spec.pre_commands().1.to_vec(),
        pre_bootstrap_commands: Vec::new(),
        secrets_manager: if spec.is_fetched() { secrets_manager } else { Default::default() },
        update_policy: None,
        annotate_for_autoscaler: None,
        ignore_checks: Vec::new(),
        on_failure: on_failure.filter(|policy| *policy != OnFailure::Block),
    };
    serde_json::json!(reaching_node)
}
