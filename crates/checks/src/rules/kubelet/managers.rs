//! The CPU, memory and topology managers, which read their options only after kubelet has validated its config.

use serde_json::Value;

use super::STOPS;
use super::settings::Settings;
use crate::rules::{KUBELET_LATE_FAILURE, NO_EFFECT};
use crate::{Certainty, Findings};
use nodeadm_node::kubelet::{go, tables};
use nodeadm_node::quoted;
use nodeadm_node::{FieldPath, suggest};

const NOT_YET: u32 = u32::MAX;
const NUMA_NODES: &str = "max-allowable-numa-nodes";

struct Manager {
    field: &'static str,
    /// The names of its feature gates are this prefix followed by `Options`, `AlphaOptions` or `BetaOptions`.
    gates: &'static str,
    /// Each option, and the first minor version in which it is alpha, beta and stable.
    options: &'static [(&'static str, [u32; 3])],
}

const CPU: Manager = Manager {
    field: "cpuManagerPolicyOptions",
    gates: "CPUManagerPolicy",
    options: &[
        ("align-by-socket", [0, NOT_YET, NOT_YET]),
        ("distribute-cpus-across-cores", [31, NOT_YET, NOT_YET]),
        ("distribute-cpus-across-numa", [0, 33, NOT_YET]),
        ("full-pcpus-only", [0, 0, 33]),
        ("prefer-align-cpus-by-uncorecache", [32, 34, NOT_YET]),
        ("strict-cpu-reservation", [32, 33, NOT_YET]),
    ],
};
const TOPOLOGY: Manager = Manager {
    field: "topologyManagerPolicyOptions",
    gates: "TopologyManagerPolicy",
    options: &[(NUMA_NODES, [31, 31, NOT_YET]), ("prefer-closest-numa-nodes", [0, 0, 32])],
};

/// CPU options that cannot both be on.
const EXCLUSIVE: [(&str, &str); 4] = [
    ("distribute-cpus-across-cores", "full-pcpus-only"),
    ("distribute-cpus-across-cores", "distribute-cpus-across-numa"),
    ("distribute-cpus-across-cores", "prefer-align-cpus-by-uncorecache"),
    ("distribute-cpus-across-numa", "prefer-align-cpus-by-uncorecache"),
];

pub fn check(settings: &Settings, findings: &mut Findings) {
    if settings.text("cpuManagerPolicy") == "static" {
        options(&CPU, settings, findings);
        static_cpu_policy(settings, findings);
    } else if let Some((_, _, path)) = settings.entries(CPU.field).next() {
        let problem = format!("{} needs the static policy, {STOPS}", CPU.field);
        findings.add(&KUBELET_LATE_FAILURE, path, problem, "set cpuManagerPolicy to static");
    }
    if !matches!(settings.text("topologyManagerPolicy"), "" | "none") {
        options(&TOPOLOGY, settings, findings);
    }
    if settings.text("memoryManagerPolicy") == "Static" && settings.is_enabled("MemoryManager") {
        static_memory_policy(settings, findings);
    } else if let Some(path) = reserved_memory(settings) {
        let problem = "only the memoryManagerPolicy Static reads reservedMemory, so this keeps no memory from pods";
        findings.add(&NO_EFFECT, path, problem, "remove it, and reserve the memory in systemReserved");
    }
}

/// Reports an error, or only a warning for a kubelet that is newer than those from which the tables were made.
fn report(settings: &Settings, path: &FieldPath, problem: String, fix: String, findings: &mut Findings) {
    let last = *tables::probed().end();
    if settings.minor <= last {
        findings.add(&KUBELET_LATE_FAILURE, path, format!("{problem}, {STOPS}"), fix);
    } else {
        let problem = format!("as of kubelet 1.{last} {problem}, and kubelet may not start");
        findings.add_as(Certainty::Unsure, &KUBELET_LATE_FAILURE, path, problem, fix);
    }
}

fn options(manager: &Manager, settings: &Settings, findings: &mut Findings) {
    let (field, minor) = (manager.field, settings.minor);
    for (name, value, path) in settings.entries(field) {
        let Some((_, [alpha, beta, stable])) = manager.options.iter().find(|(known, _)| *known == name) else {
            let fix = suggest::fix(name, manager.options.iter().map(|(known, _)| *known), "remove it");
            report(settings, path, format!("{field} has no option {}", quoted(name)), fix, findings);
            continue;
        };
        let stage = match minor {
            _ if minor >= *stable => "",
            _ if minor >= *beta => "Beta",
            _ => "Alpha",
        };
        let gates = ["", stage].map(|stage| format!("{}{stage}Options", manager.gates));
        let text = value.as_str().unwrap_or_default();
        let (is_sound, wanted) = match name {
            NUMA_NODES => (text.parse::<i64>().is_ok_and(|nodes| nodes >= 8), "a number, 8 or more"),
            _ => (go::boolean(text).is_some(), "\"true\" or \"false\""),
        };
        if minor < *alpha {
            let problem = format!("{field} has no option {name} in 1.{minor}");
            report(settings, path, problem, format!("it needs Kubernetes 1.{alpha}"), findings);
        } else if let Some(gate) = gates.iter().find(|gate| !settings.is_enabled(gate)) {
            let problem = format!("{name} in {field} needs the feature gate {gate}");
            report(settings, path, problem, "turn the gate on".to_owned(), findings);
        } else if !is_sound {
            let problem = format!("{field} cannot take {} for {name}, {STOPS}", quoted(text));
            findings.add(&KUBELET_LATE_FAILURE, path, problem, format!("give {wanted}"));
        }
    }
}

fn static_cpu_policy(settings: &Settings, findings: &mut Findings) {
    let on: Vec<(&str, &FieldPath)> = (settings.entries(CPU.field))
        .filter(|(_, value, _)| value.as_str().and_then(go::boolean) == Some(true))
        .map(|(name, _, path)| (name, path))
        .collect();
    let origin = |option: &str| on.iter().find(|(name, _)| *name == option).map(|(_, path)| *path);
    for (one, other) in EXCLUSIVE {
        if let Some(path) = origin(one).and(origin(other)) {
            report(settings, path, format!("{one} cannot go with {other}"), "keep one".to_owned(), findings);
        }
    }
    if let Some(path) =
        origin("align-by-socket").filter(|_| settings.text("topologyManagerPolicy") == "single-numa-node")
    {
        let problem = "align-by-socket cannot go with the topology policy single-numa-node".to_owned();
        report(settings, path, problem, "keep one".to_owned(), findings);
    }
    let reserved = ["kubeReserved", "systemReserved"].map(|field| amount(&settings.get(field)["cpu"]));
    if reserved.iter().all(|cpus| cpus.unwrap_or_default() == 0.0)
        && settings.text("reservedSystemCPUs").is_empty()
        && let Some(path) = settings.origin("cpuManagerPolicy")
    {
        let problem = format!("the static cpuManagerPolicy has no CPU reserved, {STOPS}");
        findings.add(&KUBELET_LATE_FAILURE, path, problem, "reserve some in kubeReserved");
    }
}

/// Where `reservedMemory` is given, unless it is empty.
fn reserved_memory(settings: &Settings) -> Option<&FieldPath> {
    settings.origin("reservedMemory").filter(|_| !settings.list("reservedMemory").is_empty())
}

/// Each kind of memory in `reservedMemory` must equal what is kept from pods of that kind.
fn static_memory_policy(settings: &Settings, findings: &mut Findings) {
    let Some(path) = reserved_memory(settings) else { return };
    for reservation in settings.list("reservedMemory") {
        let mut resources = reservation["limits"].as_object().into_iter().flat_map(|limits| limits.keys());
        if let Some(pages) = resources.find(|name| name.starts_with("hugepages-")) {
            let problem = format!(
                "{} in reservedMemory must equal what kubeReserved and systemReserved keep, and they take no huge pages, {STOPS}",
                quoted(pages)
            );
            // No kubelet in the tables takes them there, but a later one may: KEP-6252 proposes it.
            let certainty =
                if settings.minor <= *tables::covered().end() { Certainty::Sure } else { Certainty::Unsure };
            findings.add_as(certainty, &KUBELET_LATE_FAILURE, path, problem, "remove it, and reserve only memory");
        }
        if reservation["numaNode"].as_i64().is_some_and(i64::is_negative) {
            let problem = format!("reservedMemory names a NUMA node below 0, {STOPS}");
            findings.add(&KUBELET_LATE_FAILURE, path, problem, "number the nodes from 0");
        }
    }
    let threshold = settings.get("evictionHard")["memory.available"].as_str().unwrap_or_default();
    // Kubelet takes these two for no threshold at all.
    if threshold.ends_with('%') && !matches!(threshold, "0%" | "100%") {
        let problem = "this must add up to the byte with the hard eviction threshold, or kubelet does not start, and a \
                       threshold in percent varies with the instance's memory";
        let fix = "give the threshold for memory.available as a quantity, and count it in";
        findings.add_as(Certainty::Unsure, &KUBELET_LATE_FAILURE, path, problem, fix);
    }
    if settings.origin("kubeReserved.memory").is_none() && !settings.get("kubeReserved.memory").is_null() {
        let problem = "this must add up to kubeReserved, systemReserved and the hard eviction threshold, or kubelet \
                       does not start, and nodeadm varies the first with the instance type";
        let fix = "set kubeReserved.memory too, so that the three add up to this";
        findings.add_as(Certainty::Unsure, &KUBELET_LATE_FAILURE, path, problem, fix);
        return;
    }
    let kept = [("kubeReserved", "memory"), ("systemReserved", "memory"), ("evictionHard", "memory.available")];
    // A threshold in percent has no amount without the instance's memory.
    let needed = total(kept.iter().map(|(field, key)| &settings.get(field)[key]));
    let given = total(settings.list("reservedMemory").iter().map(|node| &node["limits"]["memory"]));
    if let (Some(needed), Some(given)) = (needed, given)
        && (needed - given).abs() > 2.0
        && !settings.get("evictionHard").is_null()
    {
        let [needed, given] = [needed, given].map(|bytes| bytes / f64::from(1 << 20));
        let problem = format!(
            "reservedMemory adds up to {given}Mi, but kubeReserved, systemReserved and the hard eviction threshold \
             to {needed}Mi, {STOPS}"
        );
        findings.add(&KUBELET_LATE_FAILURE, path, problem, "make the two equal");
    }
}

fn amount(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str().and_then(go::quantity))
}

fn total<'a>(values: impl Iterator<Item = &'a Value>) -> Option<f64> {
    values.filter(|value| !value.is_null()).map(amount).sum()
}
