//! Judges a spec as the controller would, at each version of Kubernetes that its node groups have or can go to.

use std::collections::BTreeMap;

use nodeadm_api::Group;
use nodeadm_api::spec::Spec;
use nodeadm_api::views::Infrastructure;

use super::{Users, as_warning};
use nodeadm_checks::{Finding, NodeGroup, judge, rules};
use nodeadm_node::facts::{ClusterFacts, NodeGroupFacts, placeholder_references};
use nodeadm_node::kubelet::flags;
use nodeadm_node::kubelet::tables::{self, Table};
use nodeadm_node::{Inputs, PayloadStore, Segment, suggest};

/// Stands for a name or a version that is not known.
const UNKNOWN: &str = "PLACEHOLDER";

pub(super) struct Judge<'a> {
    /// One for each minor version in use, from the oldest. Never empty.
    present: Vec<&'a str>,
    has_time: &'a dyn Fn() -> bool,
    api_group: Group,
}

impl<'a> Judge<'a> {
    pub fn new(api_group: Group, users: &'a Users, has_time: &'a dyn Fn() -> bool) -> Judge<'a> {
        let mut by_minor = BTreeMap::new();
        if let Users::Groups(versions) = users {
            for version in versions {
                let minor = tables::minor_of(version);
                by_minor.insert(minor, if minor.is_some() { version.as_str() } else { UNKNOWN });
            }
        }
        let present = if by_minor.is_empty() { vec![UNKNOWN] } else { by_minor.into_values().collect() };
        Judge { present, has_time, api_group }
    }

    pub fn at_oldest(&self, spec: &Spec) -> Option<Vec<Finding>> {
        self.at(spec, self.present[0])
    }

    /// The findings at the present versions. Only those that no later version mends stay errors.
    pub fn lasting(&self, spec: &Spec) -> Option<Vec<Finding>> {
        let mut findings = self.at_oldest(spec)?;
        let oldest = tables::minor_of(self.present[0]);
        for minor in tables::covered().filter(|minor| Some(*minor) > oldest) {
            if !findings.iter().any(Finding::is_error) {
                break;
            }
            let there = self.at(spec, &format!("v1.{minor}.0"))?;
            for finding in findings.iter_mut().filter(|finding| finding.is_error()) {
                if !there.iter().any(|other| other.path == finding.path && refuses(other, spec, minor)) {
                    finding.doubt(&format!("unless the node group is at Kubernetes 1.{minor}"));
                }
            }
        }
        for version in &self.present[1..] {
            let mut there = self.at(spec, version)?;
            there.retain(|other| !findings.iter().any(|known| known.path == other.path && known.rule == other.rule));
            findings.extend(there.into_iter().map(as_warning));
        }
        Some(findings)
    }

    /// The findings with this machine template or pool.
    pub fn beside(&self, spec: &Spec, kind: &str, object: &Infrastructure) -> Option<Vec<Finding>> {
        self.judge(spec, self.present[0], Some((kind, object)))
    }

    fn at(&self, spec: &Spec, version: &str) -> Option<Vec<Finding>> {
        self.judge(spec, version, None)
    }

    fn judge(
        &self,
        spec: &Spec,
        version: &str,
        infrastructure: Option<(&str, &Infrastructure)>,
    ) -> Option<Vec<Finding>> {
        if !(self.has_time)() {
            return None;
        }
        let mut findings = with_placeholders(spec, version, |inputs| {
            let verdict = judge(NodeGroup { inputs, api_group: self.api_group, owner: None, infrastructure });
            verdict.map_or_else(|refusal| refusal.findings, |rendered| rendered.warnings)
        });
        findings.retain(|finding| !is_about_referenced_value(finding));
        Some(findings)
    }
}

pub(super) fn estimated_work(spec: &Spec, spec_bytes: usize) -> usize {
    with_placeholders(spec, UNKNOWN, |inputs| nodeadm_node::estimated_work(inputs, spec_bytes))
}

/// No real fact or referenced value is used, since either may be about to change.
fn with_placeholders<T>(spec: &Spec, version: &str, work: impl FnOnce(Inputs) -> T) -> T {
    work(Inputs {
        spec,
        cluster: &ClusterFacts { admits_instance_ids: true, ..ClusterFacts::placeholders(&spec.cluster) },
        node_group: &NodeGroupFacts::placeholders(Some(version)),
        references: &placeholder_references(spec),
        payload_store: &PayloadStore::default(),
    })
}

/// One placeholder cannot suit two uses of a value.
fn is_about_referenced_value(finding: &Finding) -> bool {
    let is_referenced = finding.path.0.last() == Some(&Segment::Key("contentFrom".to_owned()));
    *finding.rule == rules::REFERENCE_MISSING
        || (is_referenced && [&rules::FILE_ENCODING, &rules::FILE_TEMPLATE].contains(&finding.rule))
}

/// The flags of the latest kubelets are not all known, so there a strange flag may be a new one. A misspelt one is not.
fn refuses(finding: &Finding, spec: &Spec, minor: u32) -> bool {
    if finding.is_error() || *finding.rule != rules::KUBELET_FLAG_UNKNOWN {
        return finding.is_error();
    }
    let Some(Segment::Index(item)) = finding.path.0.last() else { return false };
    let words = flags::split(spec.kubelet.flags.get(*item..=*item).unwrap_or_default()).words;
    let mut names = words.iter().filter_map(|word| flags::name_and_value(&word.text));
    names.any(|(name, _)| !Table::Flags.has_row(&name) && suggest::nearest(&name, Table::Flags.names(minor)).is_some())
}
