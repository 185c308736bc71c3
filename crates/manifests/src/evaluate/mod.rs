//! Gathers a node group's inputs as the controller would, with placeholders for what is not at hand.

pub mod capacity;
mod launch;
mod references;
mod surroundings;
mod variables;

use std::rc::Rc;

use nodeadm_api::Group;
use nodeadm_api::owner::Owner;
use nodeadm_api::spec::Spec;
use nodeadm_api::views::{ControlPlane, Infrastructure};
use nodeadm_checks::{Finding, Rendered, Timestamp, findings_of, judge, rules};
use nodeadm_node::facts::{ClusterFacts, NodeGroupFacts};
use nodeadm_node::{FieldPath, Fingerprint, Inputs, PayloadStore, References, autoscaler};
use serde_json::Value;

use crate::flags::FactFlags;
use crate::input::has_variable;
use crate::inventory::{Inventory, Object};
use crate::live;
use crate::node_group::NodeGroup;
use crate::{parallel, schema};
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
    let (case, gathered) = gather(group, inventory, flags)?;
    let (found, fingerprint, rendered) = match case.can_be_judged.then(|| judge(case.node_group())) {
        Some(Ok(rendered)) => (rendered.warnings.clone(), Some(rendered.fingerprint.clone()), Some(rendered)),
        Some(Err(refusal)) => (refusal.findings, refusal.fingerprint.map(|fingerprint| *fingerprint), None),
        None => (Vec::new(), None, None),
    };
    let findings = gathered.all_findings(case.with_doubts(found), group);
    let Case { spec, cluster, node_group, references, payload_store, .. } = case;
    let Gathered { is_spec_known, infrastructure, placeholders, .. } = gathered;
    Ok(Evaluation {
        spec,
        is_spec_known,
        cluster,
        node_group,
        references,
        payload_store,
        infrastructure,
        rendered,
        fingerprint,
        findings,
        placeholders,
    })
}

/// The findings that [`evaluate`] gives for each group, worked out on every core.
pub fn findings_of_each(
    groups: &[NodeGroup],
    inventory: &Inventory,
    flags: &FactFlags,
) -> Result<Vec<Vec<Finding>>, live::Error> {
    let mut all_gathered = Vec::new();
    let cases = groups.iter().map(|group| {
        let (case, gathered) = gather(group, inventory, flags)?;
        all_gathered.push(gathered);
        Ok::<_, live::Error>(case)
    });
    let all_found = parallel::try_map(cases, |case| {
        if case.can_be_judged { case.with_doubts(findings_of(case.node_group())) } else { Vec::new() }
    })?;
    let each = groups.iter().zip(all_gathered).zip(all_found);
    Ok(each.map(|((group, gathered), found)| gathered.all_findings(found, group)).collect())
}

/// What the checks are given. It holds no object, so another thread can judge it.
struct Case<'a> {
    spec: Spec,
    /// The spec as its file has it.
    written: Value,
    cluster: ClusterFacts,
    node_group: NodeGroupFacts,
    references: References,
    payload_store: PayloadStore,
    api_group: Group,
    owner: Option<Owner<'a>>,
    launcher: Option<(String, Infrastructure)>,
    control_plane: Option<ControlPlane>,
    can_be_judged: bool,
}

/// What else was learnt in gathering a [`Case`].
struct Gathered {
    is_spec_known: bool,
    infrastructure: Option<Rc<Object>>,
    /// Whether a flag asks about another version, as before an upgrade, which will take the control plane there first.
    is_version_assumed: bool,
    findings: Vec<Finding>,
    placeholders: Vec<String>,
}

fn gather<'a>(
    group: &'a NodeGroup,
    inventory: &Inventory,
    flags: &FactFlags,
) -> Result<(Case<'a>, Gathered), live::Error> {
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
    let case = Case {
        node_group: surroundings.node_group(&spec, flags, &mut placeholders),
        references: references::resolve(&spec, group, inventory, &mut placeholders, &mut findings)?,
        payload_store: surroundings.payload_store(&spec, flags, &mut placeholders)?,
        spec,
        written,
        cluster,
        api_group: group.api_group,
        owner: group.owner.as_ref().map(|owner| owner.view()),
        launcher: surroundings.infrastructure.as_ref().map(|object| (object.kind().to_owned(), object.view())),
        control_plane: surroundings.control_plane,
        // What the schema or the limit on references refused is missing, and would mislead every other rule.
        can_be_judged: has_spec(group) && !findings.iter().any(Finding::is_error),
    };
    let (infrastructure, is_version_assumed) = (surroundings.infrastructure, flags.kubernetes_version.is_some());
    Ok((case, Gathered { is_spec_known, infrastructure, is_version_assumed, findings, placeholders }))
}

/// False if Cluster API would refuse the topology, or its template was not found.
fn has_spec(group: &NodeGroup) -> bool {
    group.topology.as_ref().is_none_or(|topology| !topology.is_refused() && topology.template.is_some())
}

impl Case<'_> {
    fn node_group(&self) -> nodeadm_checks::NodeGroup<'_> {
        let Case { spec, cluster, node_group, references, payload_store, .. } = self;
        nodeadm_checks::NodeGroup {
            inputs: Inputs { spec, cluster, node_group, references, payload_store },
            api_group: self.api_group,
            owner: self.owner,
            infrastructure: self.launcher.as_ref().map(|(kind, view)| (kind.as_str(), view)),
            control_plane: self.control_plane.as_ref(),
            now: Some(Timestamp::now()),
        }
    }

    fn with_doubts(&self, mut found: Vec<Finding>) -> Vec<Finding> {
        let unfilled = self.node_group();
        variables::doubt_errors(&mut found, &self.spec, &self.written, |spec| {
            findings_of(nodeadm_checks::NodeGroup { inputs: Inputs { spec, ..unfilled.inputs }, ..unfilled })
        });
        found
    }
}

impl Gathered {
    /// Its own findings, and those that the checks have `found` in the spec.
    fn all_findings(&self, mut found: Vec<Finding>, group: &NodeGroup) -> Vec<Finding> {
        if !has_spec(group) {
            return Vec::new();
        }
        if !self.is_spec_known || may_get_annotations(group) {
            found.retain(|finding| *finding.rule != rules::SCALE_FROM_ZERO);
        }
        if self.is_version_assumed {
            found.retain(|finding| *finding.rule != rules::VERSION_SKEW);
        }
        if let Some(infrastructure) = &self.infrastructure {
            found.retain(|finding| !launch::rests_on_unknown_field(finding, infrastructure, group));
        }
        for finding in found.iter_mut().filter(|_| group.is_template()) {
            finding.path.0.splice(..0, FieldPath::of("template.spec").0);
        }
        found.splice(..0, self.findings.iter().cloned());
        if let Some(topology) = &group.topology {
            found.iter_mut().for_each(|finding| topology.doubt_if_patched(finding, group.is_template()));
        }
        found
    }
}

/// Whether the autoscaler's annotations may yet be supplied: by a variable, what was not built, or a class's Clusters.
fn may_get_annotations(group: &NodeGroup) -> bool {
    let Some(owner) = &group.owner else { return false };
    let annotations = &owner.object.document.value["metadata"]["annotations"];
    autoscaler::KEYS.iter().any(|key| annotations[key].as_str().is_some_and(has_variable))
        || owner.object.origin.doubt.is_some()
        || group.topology.as_ref().is_some_and(|topology| topology.cluster.is_none())
}
