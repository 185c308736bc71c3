//! Turns a spec, the cluster's facts and the referenced values into EC2 userdata, or into findings.
//!
//! Everything here is pure: no client, no clock, no randomness. The work has three steps:
//!
//! 1. [`checks`] judges the spec.
//! 2. `node` resolves it into a `Node`, in which every reference is read and every encoding undone.
//! 3. `render` writes a `Node` as MIME. It takes nothing else, and can fail only on size.

pub mod checks;
pub mod encoding;
pub mod facts;
mod finding;
mod fingerprint;
pub mod limits;
mod node;
mod references;
mod render;
pub mod rules;
pub mod yaml;

use nodeadm_api::spec::Spec;

pub use finding::{FieldPath, Finding, Findings, Segment, Severity};
pub use fingerprint::Fingerprint;
pub use references::{Reference, References, SourceKind, Unresolved, references_of};

use facts::ClusterFacts;

/// All that userdata depends on.
#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    pub spec: &'a Spec,
    pub cluster: &'a ClusterFacts,
    pub references: &'a References,
}

/// Userdata that passed every check. It may hold secrets, so it has no `Debug`.
#[derive(Clone)]
pub struct Rendered {
    pub userdata: String,
    pub fingerprint: Fingerprint,
    pub warnings: Vec<Finding>,
}

/// Why there is no userdata. At least one finding is an error.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}", finding::summarise_errors(&self.findings))]
pub struct Refusal {
    pub findings: Vec<Finding>,
}

/// Checks and renders. The same inputs always give the same bytes.
pub fn render(inputs: Inputs) -> Result<Rendered, Refusal> {
    let mut findings = Findings::default();
    checks::run(inputs, &mut findings);
    let node = node::resolve(inputs, &mut findings);
    if !findings.has_errors() {
        match render::userdata(&node) {
            Ok(userdata) => {
                let fingerprint = Fingerprint::new(inputs, &userdata);
                return Ok(Rendered { userdata, fingerprint, warnings: findings.into_vec() });
            }
            Err(failure) => failure.report(&node, &mut findings),
        }
    }
    Err(Refusal { findings: findings.into_vec() })
}
