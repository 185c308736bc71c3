//! Eviction thresholds and reservations, most of which kubelet parses only after it has validated its config.

use super::STOPS;
use super::settings::Settings;
use crate::Findings;
use crate::rules::{KUBELET_LATE_FAILURE, KUBELET_VALUE};
use nodeadm_node::kubelet::go;
use nodeadm_node::quoted;
use nodeadm_node::suggest;

declare_rules! {
    KUBELET_LATE_FAILURE "kubelet-late-failure" Error {
        summary: "Kubelet accepts a setting at first and fails on it later, or the Node never registers.",
        reason: "Kubelet parses some settings only after it has validated its config. It then exits, or runs without \
            registering.",
        example: ["kubelet: {config: {evictionSoft: {memory.available: 500Mi}}}"],
        fix: "Correct the setting as the message says. Here, add `evictionSoftGracePeriod`.",
    }
}

const SIGNALS: [&str; 9] = [
    "memory.available",
    "nodefs.available",
    "nodefs.inodesFree",
    "imagefs.available",
    "imagefs.inodesFree",
    "containerfs.available",
    "containerfs.inodesFree",
    "pid.available",
    "allocatableMemory.available",
];
const RESOURCES: [&str; 4] = ["cpu", "memory", "ephemeral-storage", "pid"];

/// The field, its keys, the test for a value, and what passes it.
type MapRule = (&'static str, &'static [&'static str], fn(&str) -> bool, &'static str);

pub fn check(settings: &Settings, findings: &mut Findings) {
    let threshold = "a quantity such as 500Mi, or a percentage";
    let maps: [MapRule; 7] = [
        ("evictionHard", &SIGNALS, is_threshold, threshold),
        ("evictionSoft", &SIGNALS, is_threshold, threshold),
        ("evictionMinimumReclaim", &SIGNALS, |text| is_percentage(text) || is_amount(text), threshold),
        (
            "evictionSoftGracePeriod",
            &SIGNALS,
            |text| go::duration(text).is_some_and(|seconds| seconds >= 0.0),
            "a time such as 1m30s",
        ),
        ("kubeReserved", &RESOURCES, is_amount, "a quantity such as 100m or 500Mi"),
        ("systemReserved", &RESOURCES, is_amount, "a quantity such as 100m or 500Mi"),
        ("qosReserved", &["memory"], is_percentage, "a percentage"),
    ];
    for (field, keys, is_sound, wanted) in maps {
        for (key, value, path) in settings.entries(field) {
            let text = value.as_str().unwrap_or_default();
            if !keys.contains(&key) {
                let fix = suggest::fix(key, keys.iter().copied(), &format!("use one of {}", keys.join(", ")));
                findings.add(&KUBELET_LATE_FAILURE, path, format!("{field} has no key {}, {STOPS}", quoted(key)), fix);
            } else if !is_sound(text) {
                findings.add(
                    &KUBELET_LATE_FAILURE,
                    path,
                    format!("{field} cannot take {} for {key}, {STOPS}", quoted(text)),
                    format!("give {wanted}"),
                );
            } else if field == "evictionSoft"
                && !matches!(text, "0%" | "100%")
                && settings.get("evictionSoftGracePeriod").get(key).is_none()
            {
                let problem = format!("the evictionSoft threshold for {key} has no grace period, {STOPS}");
                findings.add(&KUBELET_LATE_FAILURE, path, problem, "give one in evictionSoftGracePeriod");
            }
        }
    }
    reserved_memory(settings, findings);
}

fn reserved_memory(settings: &Settings, findings: &mut Findings) {
    let mut seen = Vec::new();
    let limits = settings.list("reservedMemory").iter().flat_map(|reservation| {
        reservation["limits"]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(resource, size)| (reservation["numaNode"].as_i64().unwrap_or_default(), resource, size))
    });
    for (node, resource, size) in limits {
        let is_zero = size.as_f64().or_else(|| size.as_str().and_then(go::quantity)).unwrap_or_default() == 0.0;
        let is_memory = resource == "memory" || resource.starts_with("hugepages-");
        if let Some(path) =
            settings.origin("reservedMemory").filter(|_| is_zero || !is_memory || seen.contains(&(node, resource)))
        {
            let problem = format!(
                "the reservation of {} on NUMA node {node} is zero, repeated or not memory, {STOPS}",
                quoted(resource)
            );
            findings.add(&KUBELET_VALUE, path, problem, "reserve only memory, once for each node");
        }
        seen.push((node, resource));
    }
    if settings.text("memoryManagerPolicy") == "Static"
        && seen.is_empty()
        && let Some(path) = settings.origin("memoryManagerPolicy")
    {
        findings.add(
            &KUBELET_LATE_FAILURE,
            path,
            format!("the Static policy has no memory reserved, {STOPS}"),
            "give kubeReserved.memory, and reservedMemory that adds up to it, systemReserved and the hard eviction threshold",
        );
    }
}

fn is_percentage(text: &str) -> bool {
    text.strip_suffix('%')
        .and_then(|number| number.parse::<f64>().ok())
        .is_some_and(|number| (0.0..=100.0).contains(&number))
}

fn is_amount(text: &str) -> bool {
    go::quantity(text).is_some_and(|amount| amount >= 0.0)
}

fn is_threshold(text: &str) -> bool {
    is_percentage(text) || go::quantity(text).is_some_and(|amount| amount > 0.0)
}
