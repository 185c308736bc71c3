//! Whether a write of a config or template is denied, and what its author is warned of.
//!
//! Every error denies, with two exceptions. The objects of a commit are applied in any order, so an error only warns if
//! another of them could mend it. And an update may keep an error that the object already had.

mod answer;
mod judging;
mod mending;
mod patches;
mod reading;
#[cfg(test)]
mod tests;
mod write;

use nodeadm_api::Group;
use nodeadm_api::spec::Spec;
use nodeadm_checks::{Finding, Timestamp};
use nodeadm_node::FieldPath;
use nodeadm_node::kubelet::tables::minor_of;

pub use answer::Answer;
pub use judging::{CachedOwner, ReferringGroup};
pub use patches::{ClassPatches, ClassSpec};
pub use reading::{UnreadableSpec, read_spec};
pub use write::{Object, Write};

/// How many node groups are judged. The findings of more would not fit among the warnings.
const JUDGED_GROUPS: usize = 10;

/// A spec that is being written, and the objects around it.
pub struct SpecReview {
    pub api_group: Group,
    pub is_template: bool,
    /// The object's own `spec`.
    pub spec_json: String,
    /// The `spec` before the write, if it is an update.
    pub old_spec_json: Option<String>,
    pub node_groups: Vec<ReferringGroup>,
    /// Set for a template that no MachineDeployment refers to, which is a ClusterClass's or may become one's.
    pub class_patches: Option<ClassPatches>,
    pub now: Timestamp,
}

/// Returns `None` once `has_time` says no.
pub fn decide(review: &SpecReview, has_time: &dyn Fn() -> bool) -> Option<Answer> {
    let mut groups = Vec::from_iter(&review.node_groups);
    groups.sort_by_key(|group| (group.version().and_then(minor_of), group.owner.view().node_group()));
    groups.truncate(JUDGED_GROUPS);
    let oldest = groups.first().and_then(|group| group.version());
    let judge = |spec: &Spec, version: Option<&str>, group: Option<&ReferringGroup>| {
        has_time().then(|| judging::findings(spec, review, version, group))
    };
    let old_findings = || match review.old_spec_json.as_ref().map(|json| read_spec(json, review.is_template)) {
        None => Some(Vec::new()),
        Some(Ok(old)) => judge(&old, oldest, None),
        Some(Err(unreadable)) => Some(vec![unreadable.into()]),
    };

    let spec = match read_spec(&review.spec_json, review.is_template) {
        Ok(spec) => spec,
        Err(unreadable) => {
            let mut findings = vec![unreadable.into()];
            mending::doubt_kept_errors(&mut findings, &old_findings()?);
            return Some(Answer::new(findings, review));
        }
    };
    let mut findings = if groups.is_empty() { judge(&spec, None, None)? } else { Vec::new() };
    for group in &groups {
        let mut more = judge(&spec, group.version(), Some(group))?;
        more.retain(|new| !findings.iter().any(|known| known == new || is_same_error(known, new)));
        findings.extend(more);
    }
    if !findings.iter().any(Finding::is_error) {
        return Some(Answer::new(findings, review));
    }

    if !groups.is_empty() {
        let of_spec_alone = judge(&spec, oldest, None)?;
        for error in errors(&mut findings).filter(|error| !of_spec_alone.iter().any(|own| is_same_error(own, error))) {
            error.doubt("unless the node group's version or infrastructure changes too");
        }
    }
    let old_findings = old_findings()?;
    let doubt_mendable = |findings: &mut [Finding]| {
        mending::doubt_patchable_errors(findings, &spec, review.class_patches.as_ref());
        mending::doubt_kept_errors(findings, &old_findings);
    };
    doubt_mendable(&mut findings);
    for minor in mending::other_versions(&findings, &spec, oldest.and_then(minor_of)) {
        let mut there = judge(&spec, Some(&format!("v1.{minor}.0")), None)?;
        doubt_mendable(&mut there);
        let denies_now = |path: &FieldPath| findings.iter().any(|finding| finding.is_error() && finding.path == *path);
        let is_typo = |finding: &Finding| mending::is_misspelt_flag(finding, &spec, minor);
        if !there.iter().any(|finding| finding.is_error() || (denies_now(&finding.path) && is_typo(finding))) {
            let condition = format!("unless the node group is at Kubernetes 1.{minor}");
            errors(&mut findings).for_each(|error| error.doubt(&condition));
            break;
        }
    }
    Some(Answer::new(findings, review))
}

fn errors(findings: &mut [Finding]) -> impl Iterator<Item = &mut Finding> {
    findings.iter_mut().filter(|finding| finding.is_error())
}

/// The wording may differ, since it can name a version.
fn is_same_error(one: &Finding, other: &Finding) -> bool {
    one.is_error() && other.is_error() && (one.rule, &one.path) == (other.rule, &other.path)
}
