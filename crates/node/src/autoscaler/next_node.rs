//! What a group's next node has once it is ready for pods, as far as its spec tells.

use std::collections::BTreeMap;

use nodeadm_api::keys;
use nodeadm_api::spec::{Kubelet, Spec};

use crate::capacity::settings::Field;
use crate::capacity::{InstanceType, Sizing, overrides};
use crate::kubelet::flags;
use crate::kubelet::taints::{self, Taint};
use crate::{Faults, resolve};

/// The autoscaler's own prefixes for taints that it looks past, and the taints that a controller or an agent removes.
const START_UP_PREFIXES: [&str; 3] = [
    "startup-taint.cluster-autoscaler.kubernetes.io/",
    "ignore-taint.cluster-autoscaler.kubernetes.io/",
    "status-taint.cluster-autoscaler.kubernetes.io/",
];
const START_UP_KEYS: [&str; 6] = [
    "node.cluster.x-k8s.io/uninitialized",
    "node.cloudprovider.kubernetes.io/uninitialized",
    "node.kubernetes.io/not-ready",
    "node.kubernetes.io/network-unavailable",
    "cni.istio.io/not-ready",
    "karpenter.sh/unregistered",
];
/// The start-up taints of Cilium and of AWS's storage drivers end with this.
const START_UP_SUFFIX: &str = "/agent-not-ready";

/// The resource under which NVIDIA's device plugin offers GPUs to pods.
const GPU_RESOURCE: &str = "nvidia.com/gpu";

const TAINTS: Field = Field { name: taints::CONFIG_KEY, flag: taints::FLAG };

pub struct NextNode {
    pub labels: BTreeMap<String, String>,
    /// `None` if a file or a command may replace them.
    pub taints: Option<Vec<Taint>>,
    /// `None` if it cannot be told.
    pub max_pods: Option<u32>,
    /// The fewest NVIDIA GPUs of any instance type. `None` if one of them has none, or is not known.
    pub gpus: Option<u32>,
}

impl NextNode {
    /// `spec` must be one that renders.
    pub fn of(spec: &Spec, instance_types: &[&str]) -> NextNode {
        let kubelet = resolve::resolve_kubelet(&spec.kubelet, &mut Faults::default());
        let mut labels = labels(&kubelet);
        // These come last on the node, and their values are known only there.
        labels.retain(|key, _| !spec.kubelet.labels_from_metadata.contains_key(key));
        let gpus_of = |name: &&str| InstanceType::named(name).map_or(0, |found| found.nvidia_gpus);
        NextNode {
            gpus: instance_types.iter().map(gpus_of).min().filter(|gpus| *gpus > 0),
            labels,
            taints: overrides::none_sets(spec, &[TAINTS]).is_ok().then(|| lasting_taints(&kubelet)),
            max_pods: Sizing::of(spec).pod_limit(instance_types).ok(),
        }
    }

    /// The value for one of [`super::KEYS`]. `None` if there is nothing to say, or it is not known.
    pub fn annotation(&self, key: &str) -> Option<String> {
        let entries: Vec<String> = match key {
            keys::AUTOSCALER_LABELS => self.labels.iter().map(|(key, value)| format!("{key}={value}")).collect(),
            keys::AUTOSCALER_TAINTS => self.taints.iter().flatten().map(Taint::to_string).collect(),
            keys::AUTOSCALER_GPU_COUNT => self.gpus.iter().map(u32::to_string).collect(),
            keys::AUTOSCALER_GPU_TYPE => self.gpus.iter().map(|_| GPU_RESOURCE.to_owned()).collect(),
            _ => self.max_pods.iter().map(u32::to_string).collect(),
        };
        (!entries.is_empty()).then(|| entries.join(","))
    }
}

pub fn is_start_up_taint(taint: &Taint) -> bool {
    let key = taint.key.as_str();
    START_UP_KEYS.contains(&key)
        || key.ends_with(START_UP_SUFFIX)
        || START_UP_PREFIXES.iter().any(|prefix| key.starts_with(prefix))
}

fn labels(kubelet: &Kubelet) -> BTreeMap<String, String> {
    let mut labels = BTreeMap::new();
    for list in flags::values(&kubelet.flags, "node-labels") {
        for entry in list.split(',').filter(|entry| !entry.is_empty()) {
            let (key, value) = entry.split_once('=').unwrap_or((entry, ""));
            labels.insert(key.trim().to_owned(), value.trim().to_owned());
        }
    }
    labels
}

/// The last flag replaces all other flags, and the config.
fn lasting_taints(kubelet: &Kubelet) -> Vec<Taint> {
    let in_config = kubelet.config.get(taints::CONFIG_KEY).and_then(|list| list.as_array());
    let mut all: Vec<Taint> = match flags::values(&kubelet.flags, taints::FLAG).last() {
        Some(list) => list.split(',').map(Taint::parse).collect(),
        None => in_config.into_iter().flatten().map(Taint::from_json).collect(),
    };
    all.retain(|taint| taint.fault().is_none() && !is_start_up_taint(taint));
    all
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::autoscaler::KEYS;

    #[test]
    fn the_annotations_follow_fields_flags_and_config() {
        let taint = "{key: a, effect: NoSchedule}";
        for (spec, types, wanted) in [
            ("{}", &[][..], "- - -"),
            ("{}", &["m5.large"], "- - 29"),
            ("{}", &["m5.large", "t3.medium"], "- - 17"),
            ("{}", &["m5.large", "x99.large"], "- - -"),
            ("kubelet: {config: {maxPods: 58}}", &["x99.large"], "- - 58"),
            (
                "kubelet: {labels: {b: new}, flags: ['--node-labels=b=old,c', --node_labels a=1]}",
                &[],
                "a=1,b=new,c= - -",
            ),
            ("kubelet: {labels: {a: x, b: x}, labelsFromMetadata: {a: ami-id}}", &[], "b=x - -"),
            (&format!("kubelet: {{config: {{registerWithTaints: [{taint}]}}}}"), &[], "- a:NoSchedule -"),
            (
                &format!("kubelet: {{taints: [{taint}], flags: [--register-with-taints b=1:NoExecute]}}"),
                &[],
                "- b=1:NoExecute,a:NoSchedule -",
            ),
            (
                "kubelet: {flags: ['--register-with-taints=node.cilium.io/agent-not-ready=true:NoExecute,\
                 node.cluster.x-k8s.io/uninitialized:NoSchedule']}",
                &[],
                "- - -",
            ),
            (
                &format!(
                    "{{kubelet: {{taints: [{taint}]}}, \
                     files: [{{path: /etc/eks/nodeadm.d/a.yaml, contentFrom: {{secret: {{name: s, key: k}}}}}}]}}"
                ),
                &[],
                "- - -",
            ),
        ] {
            let node = NextNode::of(&serde_yaml::from_str(spec).unwrap(), types);
            assert_eq!(
                KEYS.map(|key| node.annotation(key).unwrap_or("-".into())).join(" "),
                format!("{wanted} - -"),
                "{spec}"
            );
        }
    }
}
