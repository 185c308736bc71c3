//! The one entry point. `check`, the webhook, the controller, `diff` and `doctor` all call [`judge`], and differ only in
//! how much of the node group they can see.

use nodeadm_api::Group;
use nodeadm_api::views::{ControlPlane, Infrastructure};

use crate::rules::Level;
use crate::rules::infrastructure::{self, autoscaler, image, shared_group, version_skew};
use crate::rules::{self, expiry, size};
use crate::summarise_errors;
use crate::{Finding, Findings, Timestamp};
use nodeadm_api::owner::Owner;
use nodeadm_node::encoding::digest_fields;
use nodeadm_node::render::{self, Userdata};
use nodeadm_node::resolve::{self, Node};
use nodeadm_node::{Fingerprint, Inputs, Payload};

/// A config or template, with the objects around it that the asker can see.
#[derive(Clone, Copy)]
pub struct NodeGroup<'a> {
    pub inputs: Inputs<'a>,
    pub api_group: Group,
    pub owner: Option<Owner<'a>>,
    /// The machine template or pool that launches the instances, with its kind.
    pub infrastructure: Option<(&'a str, &'a Infrastructure)>,
    pub control_plane: Option<&'a ControlPlane>,
    /// The time of asking. Only warnings depend on it, so it never changes userdata or a digest.
    pub now: Option<Timestamp>,
}

impl<'a> From<Inputs<'a>> for NodeGroup<'a> {
    fn from(inputs: Inputs<'a>) -> NodeGroup<'a> {
        NodeGroup { inputs, api_group: Group::Own, owner: None, infrastructure: None, control_plane: None, now: None }
    }
}

impl NodeGroup<'_> {
    /// Node groups with the same key get the same verdict, so it can be cached until its `next_expiry`. The key may
    /// change between releases.
    pub fn cache_key(&self, spec_json: &str) -> String {
        // No rule reads a Machine, so the Machines of one group share a verdict.
        let group = self.owner.and_then(Owner::machine_group);
        let control_plane = self.control_plane.map(|it| (&it.spec.version, it.running_version(), image::lookup_of(it)));
        let surroundings = format!("{:?}", (self.api_group, group, self.infrastructure, control_plane));
        digest_fields([self.inputs.cache_key(spec_json), surroundings])
    }
}

/// Userdata that passed every check. It may hold secrets, so it has no `Debug`.
#[derive(Clone)]
pub struct Rendered {
    pub userdata: String,
    pub payload: Option<Payload>,
    pub fingerprint: Fingerprint,
    pub warnings: Vec<Finding>,
    /// When the next of its certificates expires, after which there is one more warning.
    pub next_expiry: Option<Timestamp>,
}

/// Why there is no userdata. At least one finding is an error.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}", summarise_errors(&self.findings))]
pub struct Refusal {
    pub findings: Vec<Finding>,
    /// Tells whether userdata that was published earlier came from these inputs. `None` if they could not all be read.
    pub fingerprint: Option<Box<Fingerprint>>,
    /// As in [`Rendered`].
    pub next_expiry: Option<Timestamp>,
}

/// Resolves, checks and renders, each once. The same inputs always give the same bytes.
pub fn judge(group: NodeGroup) -> Result<Rendered, Refusal> {
    judge_with(group, Fingerprint::new)
}

/// The findings of [`judge`], without the cost of the digests.
pub fn findings_of(group: NodeGroup) -> Vec<Finding> {
    judge_with(group, |_, _| Fingerprint::default())
        .map_or_else(|refusal| refusal.findings, |rendered| rendered.warnings)
}

fn judge_with(group: NodeGroup, fingerprint: fn(Inputs, &Node) -> Fingerprint) -> Result<Rendered, Refusal> {
    let inputs = group.inputs;
    let mut findings = Findings::ignoring(&inputs.spec.ignore_checks);
    let (node, faults) = resolve::resolve(inputs);
    let faults: Vec<Finding> = faults.into_iter().map(Finding::from).collect();
    let Some(node) = node else { return Err(Refusal { findings: faults, fingerprint: None, next_expiry: None }) };
    let is_fully_resolved = faults.iter().all(|fault| fault.rule.level != Level::Fatal);
    let fingerprint = is_fully_resolved.then(|| fingerprint(inputs, &node));

    let mut spec_findings = findings.empty_like();
    rules::check_spec(inputs, &node, &mut spec_findings);
    spec_findings.extend(faults);
    let userdata = if spec_findings.has_errors() { None } else { render_or_report(&node, &mut spec_findings) };
    // A status has room for only the first few warnings, and those about other objects are the easiest to miss.
    check_surroundings(group, userdata.is_some(), &mut findings);
    let next_expiry = group.now.and_then(|now| expiry::check(inputs, &node, now, &mut findings));
    let has_latest_ami = image::is_latest(group);
    findings.extend(spec_findings.into_vec().into_iter().filter(|it| !has_latest_ami || *it.rule != rules::RECENT_AMI));
    match (userdata, fingerprint) {
        (Some(Userdata { text, payload, .. }), Some(fingerprint)) if !findings.has_errors() => {
            Ok(Rendered { userdata: text, payload, fingerprint, warnings: findings.into_vec(), next_expiry })
        }
        (_, fingerprint) => {
            Err(Refusal { findings: findings.into_vec(), fingerprint: fingerprint.map(Box::new), next_expiry })
        }
    }
}

fn render_or_report(node: &Node, findings: &mut Findings) -> Option<Userdata> {
    let userdata = render::render(node).inspect_err(|failure| size::report_failure(failure, node, findings)).ok()?;
    size::report_frames(userdata.frames, node, findings);
    Some(userdata)
}

fn check_surroundings(group: NodeGroup, is_spec_sound: bool, findings: &mut Findings) {
    let spec = group.inputs.spec;
    if let Some((kind, object)) = group.infrastructure {
        infrastructure::check(kind, object, group.control_plane, spec, findings);
    }
    version_skew::check(group, findings);
    if let Some(owner) = group.owner.filter(|_| is_spec_sound) {
        let instance_types = group.infrastructure.map(|(kind, object)| object.instance_types(kind));
        autoscaler::check(owner, spec, &instance_types.unwrap_or_default(), findings);
    }
    if let Some(Owner::Deployment(deployment)) = group.owner {
        infrastructure::check_deployment(deployment, spec, findings);
    }
    shared_group::check(group.api_group, spec, findings);
}
