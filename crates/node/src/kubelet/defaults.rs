//! What kubelet's settings are before the user's are applied.

use serde_json::{Value, json};

pub const API_VERSION: &str = "kubelet.config.k8s.io/v1beta1";
pub const KIND: &str = "KubeletConfiguration";

/// The part of nodeadm's `config.json` that bears on whether kubelet starts. Its sizes are only samples.
pub fn nodeadm(minor: u32) -> Value {
    let mut config = json!({
        "apiVersion": API_VERSION,
        "kind": KIND,
        "authorization": {"mode": "Webhook"},
        "cgroupDriver": "systemd",
        "cgroupRoot": "/",
        "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
        "evictionHard": {"memory.available": "100Mi", "nodefs.available": "10%", "nodefs.inodesFree": "5%"},
        "featureGates": {"RotateKubeletServerCertificate": true},
        "hairpinMode": "hairpin-veth",
        "kubeReserved": {"cpu": "70m", "ephemeral-storage": "1Gi", "memory": "574Mi"},
        "kubeReservedCgroup": "/runtime",
        "logging": {"verbosity": 2},
        "protectKernelDefaults": true,
        "serializeImagePulls": false,
        "serverTLSBootstrap": true,
        "systemReservedCgroup": "/system",
    });
    if minor >= 33 {
        config["featureGates"]["DynamicResourceAllocation"] = true.into();
    }
    if minor >= 34 {
        config["featureGates"]["MutableCSINodeAllocatableCount"] = true.into();
        config["shutdownGracePeriod"] = "2m30s".into();
        config["shutdownGracePeriodCriticalPods"] = "30s".into();
    }
    config
}

/// Kubelet's own defaults, for the fields that a rule compares with another.
pub fn kubelet() -> Value {
    json!({
        "cgroupsPerQOS": true,
        "enableSystemLogHandler": true,
        "enforceNodeAllocatable": ["pods"],
        "imageGCHighThresholdPercent": 85,
        "imageGCLowThresholdPercent": 80,
        "imageMinimumGCAge": "2m",
    })
}
