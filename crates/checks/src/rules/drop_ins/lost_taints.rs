//! Kubelet takes its taints from one place only: the last taint flag, if there is one. The spec's are folded into one
//! flag, but a drop-in's cannot be.

use nodeadm_api::spec::Kubelet;
use serde_json::Value;

use super::{Layer, last_flag};
use crate::{Findings, rules};
use nodeadm_node::kubelet::taints::{self, Taint};

/// `folded` is the `kubelet` section of our own NodeConfig.
pub fn check(folded: &Value, layers: &[Layer], findings: &mut Findings) {
    // The spec's own taints come first, and belong to no drop-in file.
    let sections =
        [(None, folded)].into_iter().chain(layers.iter().map(|layer| (Some(layer), &layer.settings["kubelet"])));
    let sources: Vec<_> = sections.map(|(layer, section)| (layer, taints_of(section))).collect();
    let Some((winner, TaintSource { list: kept, .. })) = sources.iter().rfind(|(_, given)| given.is_flag) else {
        return;
    };
    for (loser, given) in &sources {
        if given.list.iter().all(|taint| kept.iter().any(|other| other.collides_with(taint))) {
            continue;
        }
        let (layer, problem) = match (winner, loser) {
            (Some(winner), None) => {
                let file = winner.file.describe(&[]);
                (winner, format!("--{} in {file} erases kubelet.taints and the spec's other taints", taints::FLAG))
            }
            (_, Some(loser)) => {
                let file = loser.file.describe(&[]);
                (loser, format!("the taints in {file} are lost, as kubelet takes only the last --{}", taints::FLAG))
            }
            (None, None) => continue,
        };
        layer.file.report(&rules::KUBELET_IGNORED, problem, "give all taints in kubelet.taints", findings);
    }
}

struct TaintSource {
    list: Vec<Taint>,
    is_flag: bool,
}

fn taints_of(section: &Value) -> TaintSource {
    let kubelet: Kubelet = serde_json::from_value(section.clone()).unwrap_or_default();
    if let Some(list) = last_flag(&kubelet.flags, taints::FLAG) {
        let list = list.split(',').filter(|taint| !taint.is_empty()).map(Taint::parse).collect();
        return TaintSource { list, is_flag: true };
    }
    let in_config = section["config"][taints::CONFIG_KEY].as_array().into_iter().flatten();
    TaintSource { list: in_config.map(Taint::from_json).collect(), is_flag: false }
}
