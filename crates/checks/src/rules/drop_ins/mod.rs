//! Files that nodeadm and kubelet merge into their configuration.
//!
//! The rules run twice: on the spec, and on the spec with these files merged in. A finding of the first run alone
//! is dropped, because a file has mended it. A finding of the second run alone is reported at the file that causes it.

pub(super) mod document;
mod file;
mod kubelet_config;
mod lost_taints;
mod node_config;
mod unknown_values;
mod userdata_part;

use std::borrow::Cow;

use nodeadm_api::spec::Spec;
use serde_json::Value;

use crate::effects::{Boot, Phase};
use crate::rules::{self, Level, Rule};
use crate::{Certainty, Finding, Findings};
use file::{DropIn, DropInParser};
use nodeadm_node::facts::ClusterFacts;
use nodeadm_node::kubelet::{flags, tables};
use nodeadm_node::resolve::{Node, is_within_limits};
use nodeadm_node::{FieldPath, Inputs, Segment};
pub use userdata_part::merge_node_config;

declare_rules! {
    DROP_IN "drop-in" Error {
        summary: "nodeadm or kubelet cannot read one of its drop-in files, and stops.",
        reason: "Each of them reads every file in its drop-in folder, and one that it cannot decode keeps the node \
            from joining.",
        example: [
            "files:",
            "- path: /etc/eks/nodeadm.d/20-pids.yaml",
            r#"  content: "kubelet: {config: {podPidsLimit: 2048}}""#,
        ],
        fix: "Give the file the `apiVersion`, `kind` and types that the message names, or move its settings into the \
            spec.",
    }
    DROP_IN_IGNORED "drop-in-ignored" Warning {
        summary: "A drop-in file for nodeadm or kubelet, or a field in one, is never read.",
        reason: "nodeadm reads only `.yaml`, `.yml` and `.json` files, and only its own fields in them. Kubelet reads \
            only `.conf` files, and none while `kubelet.config` is empty.",
        example: [
            "files:",
            "- path: /etc/kubernetes/kubelet/config.json.d/50-pids.json",
            r#"  content: '{"podPidsLimit": 2048}'"#,
        ],
        fix: "Rename the file, or move its settings into the spec.",
    }
}

/// These do their harm in nodeadm's first phase, before any file is written, so no drop-in file can mend them.
const FOUND_BEFORE_FILES: [&Rule; 4] =
    [&rules::CREDENTIALS_IN_NODECONFIG, &rules::CONTAINERD_TOML, &rules::CONTAINERD_SCHEMA, &rules::CLUSTER_OUTPOST];

/// These judge a value by others.
const ABOUT_SEVERAL_VALUES: [&Rule; 2] = [&rules::KUBELET_CONFLICT, &rules::NO_EFFECT];

struct MergedSpec<'a> {
    spec: Cow<'a, Spec>,
    cluster: Cow<'a, ClusterFacts>,
    /// The files, in the order in which they take effect.
    layers: Vec<Layer<'a>>,
}

/// What one file sets.
struct Layer<'a> {
    file: DropIn<'a>,
    /// The settings, laid out as they would be in a spec.
    settings: Value,
    /// Where its flags start among the merged ones.
    first_flag: usize,
    /// Whether the file holds only what a spec has under `kubelet.config`.
    is_kubelet_config: bool,
}

pub(super) fn check(
    inputs: Inputs,
    node: &Node,
    boot: &Boot,
    run_rules: impl Fn(Inputs, &mut Findings),
    findings: &mut Findings,
) {
    let mut about_files = findings.empty_like();
    let merged = merge(inputs, boot, &mut about_files);
    let merged_inputs = Inputs { spec: &merged.spec, cluster: &merged.cluster, ..inputs };
    if merged.layers.is_empty() {
        run_rules(inputs, findings);
    } else if !is_within_limits(merged_inputs) {
        run_rules(inputs, findings);
        for layer in &merged.layers {
            layer.file.report_unchecked("the spec exceeds its limits once the drop-in files are merged in", findings);
        }
    } else {
        let [alone, together] = [inputs, merged_inputs].map(|inputs| {
            let mut found = findings.empty_like();
            run_rules(inputs, &mut found);
            found.into_vec()
        });
        let is_among = |finding: &Finding, all: &[Finding]| all.iter().any(|other| other.is_repeat_of(finding));
        // Kubelet first starts without a file that is written after it.
        let is_any_late = merged.layers.iter().any(|layer| layer.file.written.source.phase > Phase::Daemons);
        let remains = |finding: &&Finding| {
            is_any_late || is_among(finding, &together) || FOUND_BEFORE_FILES.contains(&finding.rule)
        };
        findings.extend(alone.iter().filter(remains).cloned());
        // A value that is known only on the node may be just the one that the others need.
        let has_unknown_values = merged.layers.iter().any(|layer| layer.file.written.has_unknown_values);
        let is_known = |finding: &Finding| !has_unknown_values || !ABOUT_SEVERAL_VALUES.contains(&finding.rule);
        let revealed = together.iter().filter(|finding| !is_among(finding, &alone) && is_known(finding));
        findings.extend(revealed.map(|finding| attribute_to_file(finding.clone(), &merged.layers)));
        lost_taints::check(&node.nodeadm["kubelet"], &merged.layers, findings);
    }
    findings.extend(about_files.into_vec());
}

fn merge<'a>(inputs: Inputs<'a>, boot: &'a Boot, findings: &mut Findings) -> MergedSpec<'a> {
    let (spec, cluster) = (Cow::Borrowed(inputs.spec), Cow::Borrowed(inputs.cluster));
    let mut merged = MergedSpec { spec, cluster, layers: Vec::new() };
    let parser = &mut DropInParser::new();
    let is_spec_known = node_config::merge_into(&mut merged, inputs, &boot.files, parser, findings);
    let minor = tables::minor_of(&inputs.node_group.kubernetes_version);
    kubelet_config::merge_into(&mut merged, minor, is_spec_known, boot, parser, findings);
    merged
}

/// Points a finding that only the merge reveals at the file to change.
fn attribute_to_file(mut finding: Finding, layers: &[Layer]) -> Finding {
    // A drop-in file cannot keep the userdata from being rendered, so a fatal rule only warns here.
    // So does any rule, if a file may not be written.
    if finding.rule.level == Level::Fatal || layers.iter().any(|layer| !layer.file.written.source.place.is_certain) {
        finding.certainty = Certainty::Unsure;
    }
    let setter = layers.iter().rev().find_map(|layer| Some((layer, layer.place_of(&finding.path)?)));
    // A message about one setting may quote another, so none is shown once a Secret is among the files.
    if let Some(secret) = layers.iter().rfind(|layer| layer.file.written.is_secret) {
        let file = setter.map_or(secret.file, |(layer, _)| layer.file);
        let summary = finding.rule.summary.trim_end_matches('.');
        finding.path = file.written.source.field.clone();
        finding.problem = format!("with {} merged in: {summary}", file.describe(&[]));
        finding.fix = "to see the details, which could show a Secret, check a copy with the content inline".to_owned();
    } else if let Some((layer, place)) = setter {
        finding.path = layer.file.written.source.field.clone();
        finding.problem = format!("{}: {}", layer.file.describe(&place), finding.problem);
    } else {
        finding.problem = format!("with the drop-in files merged in, {}", finding.problem);
    }
    finding
}

impl Layer<'_> {
    /// Translates a path in the merged spec to the path within this file, if the file sets it.
    fn place_of(&self, path: &FieldPath) -> Option<Vec<Segment>> {
        let mut place = path.0.clone();
        if place.starts_with(&FieldPath::of("kubelet.flags").0)
            && let Some(Segment::Index(index)) = place.get_mut(2)
        {
            *index = index.checked_sub(self.first_flag)?;
        }
        place.iter().try_fold(&self.settings, |value, segment| match segment {
            // A place inside containerd's TOML.
            _ if value.is_string() => Some(value),
            Segment::Key(key) => value.get(key),
            Segment::Index(index) => value.get(index),
        })?;
        if self.is_kubelet_config {
            return Some(place.into_iter().skip(2).collect());
        }
        Some([FieldPath::of("spec").0, place].concat())
    }
}

/// The value of the last flag of this name.
fn last_flag(items: &[String], name: &str) -> Option<String> {
    flags::values(items, name).pop()
}
