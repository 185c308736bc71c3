//! Whether the spec fits the instance types that a node group launches.

use nodeadm_api::spec::{Spec, StorageStrategy};

use crate::rules::containerd::{is_fast_pull, names_soci};
use crate::rules::{INSTANCE_TOO_SMALL, NO_EFFECT, POD_RESERVATION};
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
/// nodeadm turns `FastImagePull` on only with this many CPUs and this much memory.
const FAST_PULL_CPUS: u32 = 4;
const FAST_PULL_GIB: u32 = 7;
const STOPS: &str = "so kubelet would not start";

/// Each kind of fault is reported once, with the figures of the first type that has it. `types` are those of the
/// `names` that the table has.
pub(super) fn check(names: &[&str], types: &[InstanceType], spec: &Spec, findings: &mut Findings) {
    fast_pull(types, spec, findings);
    if types.len() == names.len() {
        local_disks(types, spec, findings);
    }
    let kubelet = &spec.kubelet;
    let sizes_node = !kubelet.config.is_empty() || !kubelet.flags.is_empty() || formula_path(spec).is_some();
    let wants_raid10 = spec.instance.local_storage.strategy == Some(StorageStrategy::Raid10);
    if !sizes_node && !wants_raid10 {
        return;
    }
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
        raid10(types, findings);
    }
    if !sizes_node || types.is_empty() {
        return;
    }
    let capacities: Vec<Capacity> = types.iter().filter_map(|instance| sizing.on(instance.name).ok()).collect();
    addresses(types, spec, findings);
    named_cpus(types, spec, &settings, findings);
    cpu(&capacities, &settings, findings);
    memory(&capacities, spec, &settings, findings);
    pods(&capacities, &settings, findings);
}

fn fast_pull(types: &[InstanceType], spec: &Spec, findings: &mut Findings) {
    let is_small =
        |instance: &InstanceType| instance.cpus < FAST_PULL_CPUS || instance.memory_mib < FAST_PULL_GIB * 1024;
    let Some((first, others)) = first_faulty(types, is_small).filter(|_| is_fast_pull(spec)) else { return };
    let cause = format!(
        "nodeadm silently skips FastImagePull below {FAST_PULL_CPUS} CPUs or {FAST_PULL_GIB} GiB, and {} has {} CPUs and {} MiB",
        first.name, first.cpus, first.memory_mib
    );
    let path = FieldPath::of("featureGates.FastImagePull");
    if names_soci(spec) {
        let problem = format!("{cause}, so containerd would lack the snapshotter soci that its config names{others}");
        let fix = "use a larger type, or remove the gate and the snapshotter";
        findings.add_as(Certainty::Unsure, &INSTANCE_TOO_SMALL, &path, problem, fix);
    } else {
        findings.add(&NO_EFFECT, &path, cause + &others, "use a larger type, or remove the gate");
    }
}

/// In a pool of mixed types the setting is meant for those that have disks, so one such type is enough.
fn local_disks(types: &[InstanceType], spec: &Spec, findings: &mut Findings) {
    let has_none = |instance: &InstanceType| instance.local_disks == 0;
    if spec.instance.local_storage != Default::default()
        && types.iter().all(has_none)
        && let Some((first, others)) = first_faulty(types, has_none)
    {
        let problem =
            format!("{} has no NVMe instance-store disk, so nodeadm silently sets up none{others}", first.name);
        let fix = "use a type that has such disks, or remove this";
        findings.add(&NO_EFFECT, &FieldPath::of("instance.localStorage"), problem, fix);
    }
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
    let is_nearly_full = |capacity: &Capacity| is_tight(capacity.memory_left_mib(), &capacity.instance);
    let (certainty, consequence, (first, others)) =
        match (first_faulty(capacities, is_full), first_faulty(capacities, is_nearly_full)) {
            (Some(full), _) => (Certainty::Sure, STOPS, full),
            (None, Some(tight)) => (Certainty::Unsure, "less what the kernel keeps, so kubelet may not start", tight),
            (None, None) => return,
        };
    let own_reservation = entry_path(settings, KUBE_RESERVED, "memory");
    let share = match own_reservation {
        Some(_) => String::new(),
        None => {
            format!(" ({} MiB of it by nodeadm, for {} pods)", first.kube_reserved.memory_mib, first.pods_reserved_for)
        }
    };
    let is_for_pods = own_reservation.is_none()
        && first.kube_reserved.memory_mib >= first.system_reserved.memory_mib.max(first.eviction_memory_mib);
    let fix = if is_for_pods {
        "allow fewer pods, with kubelet.podCapacity.limit in place of any other limit, or use a larger type"
    } else {
        "reserve less, or use a larger type"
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

/// Whether the kernel may take all that is left for pods.
fn is_tight(left_mib: i64, instance: &InstanceType) -> bool {
    left_mib.saturating_mul(1000) <= i64::from(instance.memory_mib) * KERNEL_SHARE_PER_MILLE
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
        let added_mib = mib_reserved_for(first.pods).saturating_sub(first.kube_reserved.memory_mib);
        let left_mib = first.memory_left_mib().saturating_sub_unsigned(added_mib);
        let fix = if is_tight(left_mib, &first.instance) {
            "allow fewer pods, since this type has no room for that reservation".to_owned()
        } else {
            format!(
                "replace it with kubelet.podCapacity or with maxPodsExpression: \"{}\", or set kubeReserved.memory",
                first.pods
            )
        };
        findings.add(&POD_RESERVATION, &path, problem, fix);
    }
}

/// Returns the first item that has the fault, and the end of a sentence that names the others.
pub(super) fn first_faulty<T: Named>(items: &[T], has_fault: impl Fn(&T) -> bool) -> Option<(&T, String)> {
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

pub(super) trait Named {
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
