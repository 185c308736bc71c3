//! Whether a write of a config or template is denied, and what its author is warned of.
//!
//! Objects are applied in any order. So an error denies only if the controller would refuse it whatever arrives next:
//! a referenced value, an owner, a fact, a later version of Kubernetes, or a ClusterClass's patch.

mod answer;
mod mending;
mod patches;
#[cfg(test)]
mod tests;
mod versions;
mod write;

use std::collections::BTreeSet;
use std::sync::Arc;

use nodeadm_api::Group;
use nodeadm_api::spec::{Spec, TemplateSpec};
use nodeadm_api::views::Infrastructure;

pub use answer::Answer;
pub use patches::Patches;
pub use write::{Object, Write};

use nodeadm_checks::{Certainty, Finding, rules};
use versions::Judge;

pub struct Case {
    pub group: Group,
    pub is_template: bool,
    /// The object's own `spec`.
    pub spec_json: String,
    /// For an update.
    pub old_spec_json: Option<String>,
    pub users: Users,
    /// What launches those node groups' instances, each with its kind. It yields only warnings.
    pub infrastructure: Vec<(&'static str, Arc<Infrastructure>)>,
}

/// What makes nodes from the object.
pub enum Users {
    /// The Kubernetes versions of the node groups that refer to it. A config may have none yet.
    Groups(BTreeSet<String>),
    /// A template that no MachineDeployment refers to is a ClusterClass's, or may become one's.
    Classes(Patches),
}

/// `None` if the spec cannot be read, or once `has_time` says no.
pub fn decide(case: &Case, has_time: &dyn Fn() -> bool) -> Option<Answer> {
    let spec = parse(&case.spec_json, case.is_template)?;
    let judge = Judge::new(case.group, &case.users, has_time);
    let mut findings = judge.lasting(&spec)?;
    mending::soften(&mut findings, &spec, &case.users);
    if let Some(old) = case.old_spec_json.as_ref().filter(|_| findings.iter().any(Finding::is_error)) {
        soften_known(&mut findings, judge.at_oldest(&parse(old, case.is_template)?)?);
    }
    for (kind, object) in &case.infrastructure {
        let mut more = judge.beside(&spec, kind, object)?;
        more.retain(|other| findings.iter().all(|known| (known.rule, &known.path) != (other.rule, &other.path)));
        findings.extend(more.into_iter().map(as_warning));
    }
    Some(Answer::new(findings, case))
}

/// Whether one look at this spec takes no more than so many bytes of work.
pub fn is_within(spec_json: &str, is_template: bool, bytes: usize) -> bool {
    spec_json.len() <= bytes
        && parse(spec_json, is_template).is_none_or(|spec| versions::estimated_work(&spec, spec_json.len()) <= bytes)
}

fn parse(json: &str, is_template: bool) -> Option<Spec> {
    if is_template {
        serde_json::from_str::<TemplateSpec>(json).ok().map(|spec| spec.template.spec)
    } else {
        serde_json::from_str(json).ok()
    }
}

fn as_warning(mut finding: Finding) -> Finding {
    finding.certainty = Certainty::Unsure;
    finding
}

/// An update may keep the errors that the object had, so that they can be mended one at a time.
fn soften_known(findings: &mut [Finding], mut old: Vec<Finding>) {
    old.retain(Finding::is_error);
    // Nothing else is checked past an input limit, and the size is checked only when all else is sound.
    let hid_everything = old.iter().any(|error| *error.rule == rules::INPUT_LIMIT);
    let hid_size = !old.is_empty();
    for finding in findings.iter_mut().filter(|finding| finding.is_error()) {
        let is_size = [&rules::USERDATA_SIZE, &rules::PAYLOAD_SIZE].contains(&finding.rule);
        // An item keeps its problem when it moves in a list.
        let same = (old.iter().position(|error| error.rule == finding.rule && error.problem == finding.problem))
            .or_else(|| old.iter().position(|error| error.rule == finding.rule && error.path == finding.path));
        let was_there = same.map(|index| old.swap_remove(index)).is_some();
        if was_there || hid_everything || (is_size && hid_size) {
            finding.doubt("as before this change");
        }
    }
}
