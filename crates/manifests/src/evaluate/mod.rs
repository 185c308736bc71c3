//! Gathers a node group's inputs as the controller would, with placeholders for what is not at hand.

pub mod capacity;
mod references;
mod surroundings;
mod variables;

use std::rc::Rc;

use nodeadm_api::spec::Spec;
use nodeadm_checks::{Finding, Rendered, judge, rules};
use nodeadm_node::facts::{ClusterFacts, NodeGroupFacts};
use nodeadm_node::{FieldPath, Fingerprint, Inputs, PayloadStore, References, autoscaler};

use crate::flags::FactFlags;
use crate::input::has_variable;
use crate::inventory::{Inventory, Object};
use crate::live;
use crate::node_group::NodeGroup;
use crate::schema;
use surroundings::Surroundings;

pub struct Evaluation {
    pub spec: Spec,
    /// False if `spec` may lack something: what the schema refuses, a patch, or kubelet's settings behind a variable.
    pub is_spec_known: bool,
    cluster: ClusterFacts,
    node_group: NodeGroupFacts,
    references: References,
    payload_store: PayloadStore,
    /// The machine template or pool that launches its instances, if that is CAPA's and was found.
    pub infrastructure: Option<Rc<Object>>,
    /// `None` if it is refused.
    pub rendered: Option<Rendered>,
    /// Identifies the inputs, even if they are refused. `None` if they could not all be read.
    pub fingerprint: Option<Fingerprint>,
    /// Paths start at the object's own `spec`, so a template's go through `template.spec`.
    pub findings: Vec<Finding>,
    /// Names each input for which a placeholder stands in.
    pub placeholders: Vec<String>,
}

impl Evaluation {
    pub fn inputs(&self) -> Inputs<'_> {
        let Evaluation { spec, cluster, node_group, references, payload_store, .. } = self;
        Inputs { spec, cluster, node_group, references, payload_store }
    }
}

pub fn evaluate(group: &NodeGroup, inventory: &Inventory, flags: &FactFlags) -> Result<Evaluation, live::Error> {
    let (spec, written, mut findings) = schema::read_spec(&group.source, group.api_group);
    let surroundings = Surroundings::find(group, inventory)?;
    let mut placeholders = Vec::new();
    let mut cluster = surroundings.facts(&spec, flags)?;
    let uses_region = spec.is_fetched()
        || spec
            .files
            .iter()
            .any(|file| file.template || file.content_from.as_ref().is_some_and(|from| from.s3.is_some()));
    let filled = cluster.fill_placeholders().into_iter().filter(|fact| uses_region || *fact != "region");
    placeholders.extend(filled.map(|fact| format!("the cluster's {fact}")));
    let is_spec_known = !findings.iter().any(Finding::is_error)
        && !variables::hide_kubelet_settings(&written)
        && group.topology.as_ref().is_none_or(|topology| topology.is_spec_known && !topology.is_refused());
    let mut evaluation = Evaluation {
        is_spec_known,
        node_group: surroundings.node_group(&spec, flags, &mut placeholders),
        references: references::resolve(&spec, group, inventory, &mut placeholders, &mut findings)?,
        payload_store: surroundings.payload_store(&spec, flags, &mut placeholders)?,
        spec,
        cluster,
        infrastructure: surroundings.infrastructure.clone(),
        rendered: None,
        fingerprint: None,
        findings: Vec::new(),
        placeholders,
    };
    if group.topology.as_ref().is_some_and(|topology| topology.is_refused() || topology.template.is_none()) {
        // There is no spec to judge: Cluster API would refuse the topology, or its template was not found.
        return Ok(evaluation);
    }
    // What the schema or the limit on references refused is missing, and would mislead every other rule.
    if !findings.iter().any(Finding::is_error) {
        let launcher = evaluation.infrastructure.as_ref().map(|object| (object.kind(), object.view()));
        let node_group = nodeadm_checks::NodeGroup {
            inputs: evaluation.inputs(),
            api_group: group.api_group,
            owner: group.owner.as_ref().map(|owner| owner.view()),
            infrastructure: launcher.as_ref().map(|(kind, view)| (*kind, view)),
        };
        let (mut found, fingerprint, rendered) = match judge(node_group) {
            Ok(rendered) => (rendered.warnings.clone(), Some(rendered.fingerprint.clone()), Some(rendered)),
            Err(refusal) => (refusal.findings, refusal.fingerprint.map(|fingerprint| *fingerprint), None),
        };
        variables::doubt_errors(&mut found, &evaluation.spec, &written, |spec| {
            let filled = nodeadm_checks::NodeGroup { inputs: Inputs { spec, ..node_group.inputs }, ..node_group };
            judge(filled).map_or_else(|refusal| refusal.findings, |rendered| rendered.warnings)
        });
        (evaluation.fingerprint, evaluation.rendered) = (fingerprint, rendered);
        if !evaluation.is_spec_known || may_get_annotations(group, inventory) {
            found.retain(|finding| *finding.rule != rules::SCALE_FROM_ZERO);
        }
        for finding in found.iter_mut().filter(|_| group.is_template()) {
            finding.path.0.splice(..0, FieldPath::of("template.spec").0);
        }
        findings.extend(found);
    }
    if let Some(topology) = &group.topology {
        findings.iter_mut().for_each(|finding| topology.doubt_if_patched(finding, group.is_template()));
    }
    Ok(Evaluation { findings, ..evaluation })
}

/// Whether the autoscaler's annotations may yet be supplied: by a variable, a kustomize patch, or a class's Clusters.
fn may_get_annotations(group: &NodeGroup, inventory: &Inventory) -> bool {
    let Some(owner) = &group.owner else { return false };
    let annotations = &owner.object.document.value["metadata"]["annotations"];
    autoscaler::KEYS.iter().any(|key| annotations[key].as_str().is_some_and(has_variable))
        || [&owner.object, &group.source].iter().any(|object| inventory.is_patched(object))
        || group.topology.as_ref().is_some_and(|topology| topology.cluster.is_none())
}
