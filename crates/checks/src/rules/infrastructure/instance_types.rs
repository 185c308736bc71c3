//! Whether the spec fits the instance types that a node group launches.

use nodeadm_api::spec::{Spec, StorageStrategy};

use crate::rules::{INSTANCE_TOO_SMALL, POD_RESERVATION};
use crate::{Certainty, Findings};
use nodeadm_node::FieldPath;
use nodeadm_node::capacity::settings::{
    EVICTION_HARD, Field, KUBE_RESERVED, MAX_PODS, RESERVED_CPUS, SYSTEM_RESERVED, Settings,
};
use nodeadm_node::capacity::{Capacity, InstanceType, Sizing, Unknown, mib_reserved_for, overrides};

declare_rules! {
    INSTANCE_TOO_SMALL "instance-too-small" Error {
        summary: "An instance type lacks the memory, CPUs, disks or addresses that the spec needs.",
        reason: "Kubelet does not start when more is reserved than the instance has, and nodeadm fails on RAID10 with \
            one to three disks. A lack of addresses only warns, since the node joins.",
        example: [
            "kubelet: {config: {systemReserved: {memory: 8Gi}}}",
            "# AWSMachineTemplate",
            "spec: {template: {spec: {instanceType: m5.large}}}",
        ],
        fix: "Reserve less, allow fewer pods, or use a larger type.",
    }
    POD_RESERVATION "pod-reservation" Warning {
        summary: "The pod limit and the memory that nodeadm reserves for pods are far apart.",
        reason: "nodeadm reserves memory for the pod count that it works out itself, and not for `maxPods`. Too little \
            lets a full node starve kubelet, and an expression without a cap wastes memory.",
        example: [
            "kubelet: {config: {maxPods: 250}}",
            "# AWSMachineTemplate",
            "spec: {template: {spec: {instanceType: m5.large}}}",
        ],
        fix: "Set the limit with `kubelet.podCapacity`, or set `kubeReserved.memory` yourself.",
    }
}

/// The AMI's RAID10 script fails with fewer disks than this, unless the instance has none at all.
const RAID10_DISKS: u32 = 4;
/// The share of the nominal memory, in thousandths, that the kernel and the firmware may keep. It is Karpenter's estimate.
const KERNEL_SHARE_PER_MILLE: i64 = 75;
/// A smaller lack of reserved memory is not worth a warning.
const NOTABLE_MIB: u64 = 256;
const STOPS: &str = "so kubelet would not start";

/// Each kind of fault is reported once, with the figures of the first type that has it.
pub(super) fn check(names: &[&str], spec: &Spec, findings: &mut Findings) {
    let kubelet = &spec.kubelet;
    let sizes_node = !kubelet.config.is_empty() || !kubelet.flags.is_empty() || formula_path(spec).is_some();
    let wants_raid10 = spec.instance.local_storage.strategy == Some(StorageStrategy::Raid10);
    if !sizes_node && !wants_raid10 {
        return;
    }
    let types: Vec<InstanceType> = names.iter().filter_map(|name| InstanceType::named(name)).collect();
    let (settings, sizing) = (Settings::new(kubelet), Sizing::of(spec));
    let sizes = [KUBE_RESERVED, SYSTEM_RESERVED, EVICTION_HARD, RESERVED_CPUS, MAX_PODS];
    let sized_at = sizes.into_iter().find_map(|field| settings.origin(field)).or(formula_path(spec));
    let raid10_path = wants_raid10.then(|| FieldPath::of("instance.localStorage.strategy"));
    let cause = names.iter().filter_map(|name| sizing.on(name).err()).find(|cause| match cause {
        Unknown::InstanceType(_) => true,
        // The check of the expression itself says when it cannot be evaluated.
        Unknown::Expression => false,
        _ => sized_at.is_some(),
    });
    if let (Some(path), Some(cause)) = (sized_at.or(raid10_path), cause) {
        findings.add_unchecked(&path, "whether this fits the instance type", cause, "try it on one node");
    }
    if wants_raid10 {
        raid10(&types, findings);
    }
    if !sizes_node || types.is_empty() {
        return;
    }
    let capacities: Vec<Capacity> = types.iter().filter_map(|instance| sizing.on(instance.name).ok()).collect();
    addresses(&types, spec, findings);
    named_cpus(&types, spec, &settings, findings);
    cpu(&capacities, &settings, findings);
    memory(&capacities, spec, &settings, findings);
    pods(&capacities, &settings, findings);
}

fn raid10(types: &[InstanceType], findings: &mut Findings) {
    let has_too_few = |instance: &InstanceType| (1..RAID10_DISKS).contains(&instance.local_disks);
    if let Some((first, others)) = first_faulty(types, has_too_few) {
        let problem = format!(
            "RAID10 needs {RAID10_DISKS} instance-store disks, and {} has {}, so nodeadm would fail{others}",
            first.name, first.local_disks
        );
        let path = FieldPath::of("instance.localStorage.strategy");
        findings.add(&INSTANCE_TOO_SMALL, &path, problem, "use RAID0, or a type with more disks");
    }
}

/// A node that lacks addresses for pods still joins, so these findings are only warnings.
fn addresses(types: &[InstanceType], spec: &Spec, findings: &mut Findings) {
    let (wanted, path) = (&spec.kubelet.pod_capacity, FieldPath::of("kubelet.podCapacity"));
    if let Some((first, others)) = first_faulty(types, |instance| wanted.prefix_delegation && !instance.is_nitro) {
        let problem =
            format!("{} takes no prefixes, so pods would be placed there that get no address{others}", first.name);
        let path = path.key("prefixDelegation");
        findings.add_as(Certainty::Unsure, &INSTANCE_TOO_SMALL, &path, problem, "use a type of the Nitro system");
    }
    let has_none_left = |instance: &InstanceType| i64::from(instance.enis) <= i64::from(wanted.reserved_enis);
    if let Some((first, others)) = first_faulty(types, has_none_left) {
        let problem = format!("this leaves {} no ENI for pods, as it has {}{others}", first.name, first.enis);
        let (path, fix) = (path.key("reservedENIs"), "reserve fewer, or use a larger type");
        findings.add_as(Certainty::Unsure, &INSTANCE_TOO_SMALL, &path, problem, fix);
    }
}

fn named_cpus(types: &[InstanceType], spec: &Spec, settings: &Settings, findings: &mut Findings) {
    let ranges = overrides::none_sets(spec, &[RESERVED_CPUS]).and_then(|()| settings.reserved_cpus());
    let Some(highest) = ranges.into_iter().flatten().map(|(_, last)| last).max() else { return };
    if let Some((first, others)) = first_faulty(types, |instance| instance.cpus <= highest) {
        let problem = format!(
            "reservedSystemCPUs names CPU {highest}, and the last of {} is CPU {}, {STOPS}{others}",
            first.name,
            first.cpus - 1
        );
        let path = settings.origin(RESERVED_CPUS).unwrap_or_default();
        findings.add(&INSTANCE_TOO_SMALL, &path, problem, "name CPUs that it has, or use a larger type");
    }
}

fn cpu(capacities: &[Capacity], settings: &Settings, findings: &mut Findings) {
    // Named CPUs replace the other reservations, and are judged on their own.
    if settings.reserved_cpus().is_ok_and(|ranges| !ranges.is_empty()) {
        return;
    }
    if let Some((first, others)) = first_faulty(capacities, |capacity| capacity.cpu_left_milli() < 0) {
        let problem = format!(
            "{}m of CPU is reserved, and {} has {}m, {STOPS}{others}",
            first.reserved().cpu_milli,
            first.instance.name,
            first.instance.cpus * 1000
        );
        let path = largest([
            (first.kube_reserved.cpu_milli, entry_path(settings, KUBE_RESERVED, "cpu")),
            (first.system_reserved.cpu_milli, entry_path(settings, SYSTEM_RESERVED, "cpu")),
        ]);
        findings.add(&INSTANCE_TOO_SMALL, &path, problem, "reserve less, or use a larger type");
    }
}

fn memory(capacities: &[Capacity], spec: &Spec, settings: &Settings, findings: &mut Findings) {
    let is_full = |capacity: &Capacity| capacity.memory_left_mib() <= 0;
    let is_tight = |capacity: &Capacity| {
        capacity.memory_left_mib() * 1000 <= i64::from(capacity.instance.memory_mib) * KERNEL_SHARE_PER_MILLE
    };
    let (certainty, consequence, (first, others)) =
        match (first_faulty(capacities, is_full), first_faulty(capacities, is_tight)) {
            (Some(full), _) => (Certainty::Sure, STOPS, full),
            (None, Some(tight)) => (Certainty::Unsure, "less what the kernel keeps, so kubelet may not start", tight),
            (None, None) => return,
        };
    let own_reservation = entry_path(settings, KUBE_RESERVED, "memory");
    let (share, fix) = match own_reservation {
        Some(_) => (String::new(), "reserve less, or use a larger type"),
        None => (
            format!(" ({} MiB of it by nodeadm, for {} pods)", first.kube_reserved.memory_mib, first.pods_reserved_for),
            "allow fewer pods with kubelet.podCapacity.limit, reserve less, or use a larger type",
        ),
    };
    let problem = format!(
        "{} MiB of memory is kept from pods{share}, and {} has {} MiB, {consequence}{others}",
        first.reserved().memory_mib + first.eviction_memory_mib,
        first.instance.name,
        first.instance.memory_mib
    );
    let path = largest([
        (first.kube_reserved.memory_mib, own_reservation.or(formula_path(spec))),
        (first.system_reserved.memory_mib, entry_path(settings, SYSTEM_RESERVED, "memory")),
        (first.eviction_memory_mib, entry_path(settings, EVICTION_HARD, "memory.available")),
    ]);
    findings.add_as(certainty, &INSTANCE_TOO_SMALL, &path, problem, fix);
}

fn pods(capacities: &[Capacity], settings: &Settings, findings: &mut Findings) {
    let Some(path) = settings.origin(MAX_PODS) else { return };
    // A user who sets kubeReserved.memory has chosen the reservation on purpose.
    if entry_path(settings, KUBE_RESERVED, "memory").is_some() {
        return;
    }
    let is_short = |capacity: &Capacity| {
        capacity.pods > capacity.pods_reserved_for.saturating_mul(2)
            && mib_reserved_for(capacity.pods) >= capacity.reserved().memory_mib + NOTABLE_MIB
    };
    if let Some((first, others)) = first_faulty(capacities, is_short) {
        let problem = format!(
            "maxPods allows {} pods, but on {} nodeadm still reserves memory for {}: {} MiB and not {} MiB, so a full node \
             can starve kubelet{others}",
            first.pods,
            first.instance.name,
            first.pods_reserved_for,
            first.kube_reserved.memory_mib,
            mib_reserved_for(first.pods)
        );
        let fix = format!(
            "replace it with kubelet.podCapacity or with maxPodsExpression: \"{}\", or set kubeReserved.memory",
            first.pods
        );
        findings.add(&POD_RESERVATION, &path, problem, fix);
    }
}

/// Returns the first item that has the fault, and the end of a sentence that names the others.
fn first_faulty<T: Named>(items: &[T], has_fault: impl Fn(&T) -> bool) -> Option<(&T, String)> {
    const SHOWN: usize = 3;
    let mut faulty = items.iter().filter(|item| has_fault(item));
    let first = faulty.next()?;
    let others: Vec<&str> = faulty.map(Named::name).collect();
    let ending = match others.len() {
        0 => String::new(),
        1..=SHOWN => format!(" (likewise on {})", others.join(", ")),
        count => format!(" (likewise on {} and {} more)", others[..SHOWN].join(", "), count - SHOWN),
    };
    Some((first, ending))
}

trait Named {
    fn name(&self) -> &'static str;
}

impl Named for InstanceType {
    fn name(&self) -> &'static str {
        self.name
    }
}

impl Named for Capacity {
    fn name(&self) -> &'static str {
        self.instance.name
    }
}

/// The field from which nodeadm takes its pod count.
fn formula_path(spec: &Spec) -> Option<FieldPath> {
    if spec.kubelet.pod_capacity.is_set() {
        return Some(FieldPath::of("kubelet.podCapacity"));
    }
    (!spec.kubelet.max_pods_expression.is_empty()).then(|| FieldPath::of("kubelet.maxPodsExpression"))
}

fn entry_path(settings: &Settings, field: Field, key: &str) -> Option<FieldPath> {
    Some(settings.entry(field, key).ok()??.path)
}

/// Where the largest of the amounts that the user gave is set.
fn largest<const N: usize>(amounts: [(u64, Option<FieldPath>); N]) -> FieldPath {
    let given = amounts.into_iter().filter_map(|(amount, path)| Some((amount, path?)));
    given.max_by_key(|(amount, _)| *amount).map(|(_, path)| path).unwrap_or_default()
}
