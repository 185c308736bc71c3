//! Kubelet's flags and config, judged for a Kubernetes version and after merging with nodeadm's defaults.

pub(super) mod arguments;
pub(super) mod config;
pub(super) mod conflicts;
pub(super) mod credential_providers;
mod flag_values;
mod managers;
pub(super) mod node;
pub(super) mod resources;
mod settings;
pub(super) mod values;

use nodeadm_api::spec::Kubelet;

use crate::rules::{Level, Rule};
use crate::{Certainty, Finding, Findings};
use nodeadm_node::kubelet::tables::{self, Table};
use nodeadm_node::quoted;
use nodeadm_node::{FieldPath, suggest};
use settings::Settings;

declare_rules! {
    MAX_PODS_EXPRESSION "max-pods-expression" Error {
        summary: "maxPodsExpression fails, so nodeadm silently uses its standard value.",
        reason: "The node would join with another pod limit than the one you meant. nodeadm's CEL has no extensions, \
            such as `min`.",
        example: [r#"kubelet: {maxPodsExpression: "min(max_pods, 110)"}"#],
        fix: "Use `kubelet.podCapacity`, or write plain CEL, such as `max_pods < 110 ? max_pods : 110`.",
    }
    POD_CAPACITY "pod-capacity" Fatal {
        summary: "kubelet.podCapacity is out of range, or is given beside another pod limit.",
        reason: "`podCapacity` becomes the `maxPodsExpression`, so it cannot stand beside another expression or \
            `maxPods`.",
        example: ["kubelet: {podCapacity: {limit: 0}}"],
        fix: "Give a limit of 1 or more, and only one source of the pod limit.",
    }
}

/// The last minor version with the old handling of drop-ins. Later kubelets match a drop-in's keys by case, and fill in
/// their defaults after merging it.
pub(super) const LAST_WITH_OLD_DROP_INS: u32 = 31;
const STOPS: &str = "so kubelet would not start";

pub(super) fn check(kubelet: &Kubelet, version: &str, findings: &mut Findings) {
    let has_labels = !kubelet.labels.is_empty() || !kubelet.labels_from_metadata.is_empty();
    if kubelet.config.is_empty() && kubelet.flags.is_empty() && !has_labels {
        return;
    }
    // A line break at the very end loses nothing, unless flags are added for labels or taints.
    let is_followed = !kubelet.labels.is_empty() || !kubelet.taints.is_empty();
    if let Some(item) = kubelet.flags.iter().position(|flag| is_followed && flag.contains(['\n', '\r'])) {
        arguments::report_line_break(item, findings);
    }
    match tables::minor_of(version) {
        Some(minor) => {
            findings.extend(check_version(kubelet, minor));
            report_newer_version(kubelet, minor, findings);
        }
        None => findings.extend(check_any_version(kubelet)),
    }
}

/// A kubelet that is newer than the tables may have dropped any flag, gate or key that they list.
fn report_newer_version(kubelet: &Kubelet, minor: u32, findings: &mut Findings) {
    let last = *tables::covered().end();
    for (field, is_empty) in
        [("kubelet.config", kubelet.config.is_empty()), ("kubelet.flags", kubelet.flags.is_empty())]
    {
        if minor > last && !is_empty {
            let problem =
                format!("this was not checked for kubelet 1.{minor}, because this release's tables end at 1.{last}");
            let fix = "use a later release of this provider, or try the settings on one node first";
            findings.add(&crate::rules::UNCHECKED, &FieldPath::of(field), problem, fix);
        }
    }
}

/// With no version to go by, only what every kubelet refuses is an error.
fn check_any_version(kubelet: &Kubelet) -> Vec<Finding> {
    let mut found = check_version(kubelet, *tables::probed().end());
    if found.iter().any(Finding::is_error) {
        for minor in tables::covered() {
            let there = check_version(kubelet, minor);
            let is_shared = |finding: &Finding| {
                there.iter().any(|other| other.path == finding.path && other.rule.level != Level::Warning)
            };
            for finding in found.iter_mut().filter(|finding| finding.is_error() && !is_shared(finding)) {
                finding.certainty = Certainty::Unsure;
                finding.problem += &format!(" (1.{minor} differs, and the node's version is not known)");
            }
        }
    }
    found
}

fn check_version(kubelet: &Kubelet, minor: u32) -> Vec<Finding> {
    let findings = &mut Findings::default();
    let mut settings = Settings::new(minor);
    settings.merge_config(&config::check(&kubelet.config, minor, findings));
    let flags = arguments::parse(&kubelet.flags, minor, findings);
    settings.merge_flags(&flags, findings);
    node::check(kubelet, &flags, &settings, findings);
    values::check(&settings, findings);
    conflicts::check(&settings, findings);
    resources::check(&settings, findings);
    managers::check(&settings, findings);
    std::mem::take(findings).into_vec()
}

/// Reports a name that this version lacks. Where the table may be incomplete, it only warns.
fn report_unknown(
    (table, rule): (Table, &'static Rule),
    name: &str,
    minor: u32,
    path: &FieldPath,
    consequence: &str,
    findings: &mut Findings,
) {
    let (noun, dashes) = match table {
        Table::Flags => ("flag", "--"),
        Table::Gates => ("feature gate", ""),
        Table::Fields => ("config key", ""),
    };
    let versions: Vec<u32> = tables::covered().filter(|minor| table.get(name, *minor).is_some()).collect();
    let is_removed =
        table.has_row(name) && versions.last().is_none_or(|last| *last < minor) && minor >= *tables::covered().start();
    let fix = match (versions.first(), versions.last()) {
        (_, Some(last)) if is_removed => format!("remove it: 1.{last} was the last to have it"),
        (Some(first), _) => format!("it needs Kubernetes 1.{first}"),
        _ if is_removed => "remove it: it is long gone".to_owned(),
        _ if name == "maxPodsExpression" => "move it out of config, to kubelet.maxPodsExpression".to_owned(),
        _ if name == "nodeLabels" => "use kubelet.labels".to_owned(),
        _ => suggest::nearest(name, table.names(minor))
            .map_or("remove it".to_owned(), |near| format!("did you mean {dashes}{near}?")),
    };
    let name = quoted(&format!("{dashes}{name}"));
    if table.is_complete(minor) || is_removed {
        findings.add(rule, path, format!("kubelet 1.{minor} has no {noun} {name}, {consequence}"), fix);
    } else {
        let problem =
            format!("the {noun} {name} is not in this release's tables, which do not cover kubelet 1.{minor} in full");
        findings.add_as(Certainty::Unsure, rule, path, problem, fix);
    }
}
