//! Reads a spec once, and then says what it gives on each instance type.

use std::collections::{BTreeMap, BTreeSet};

use nodeadm_api::spec::{Kubelet, PodCapacity, Spec};

use super::expression::{self, ALL_INTERFACES, Outcome};
use super::instance_type::Interfaces;
use super::settings::{
    EVICTION_HARD, Field, KUBE_RESERVED, MAX_PODS, PODS_PER_CORE, RESERVED_CPUS, SYSTEM_RESERVED, Settings,
};
use super::{Capacity, InstanceType, Resources, Unknown, mib_reserved_for, overrides, pod_capacity};
use crate::kubelet::go;

const MIB: f64 = 1024.0 * 1024.0;
const NODEADM_DISK_MIB: u64 = 1024;
const NODEADM_EVICTION_MIB: u64 = 100;

#[derive(Clone, Debug, PartialEq)]
pub struct Sizing {
    formula: Result<Formula, Unknown>,
    limits: Result<PodLimits, Unknown>,
    reservations: Result<Reservations, Unknown>,
}

/// How nodeadm computes its pod count.
#[derive(Clone, Debug, PartialEq)]
enum Formula {
    Standard,
    PodCapacity(PodCapacity),
    Expression(BTreeMap<Interfaces, Outcome>),
}

/// The kubelet settings that replace or cap nodeadm's pod count.
#[derive(Clone, Debug, PartialEq)]
struct PodLimits {
    max_pods: Option<u32>,
    pods_per_core: Option<u32>,
}

#[derive(Clone, Debug, PartialEq)]
struct Reservations {
    kube: Reservation,
    system: Reservation,
    /// How many `reservedSystemCPUs` names.
    whole_cpus: u64,
    eviction: Threshold,
}

/// Where a field is `None`, nodeadm's own reservation applies.
#[derive(Clone, Debug, PartialEq)]
struct Reservation {
    cpu_milli: Option<u64>,
    memory_mib: Option<u64>,
    disk_mib: Option<u64>,
}

#[derive(Clone, Debug, PartialEq)]
enum Threshold {
    Mib(u64),
    Percent(f64),
}

impl Sizing {
    pub fn of(spec: &Spec) -> Sizing {
        let settings = Settings::new(&spec.kubelet);
        Sizing {
            formula: Formula::of(&spec.kubelet),
            limits: PodLimits::of(spec, &settings),
            reservations: Reservations::of(spec, &settings),
        }
    }

    pub fn on(&self, instance_type: &str) -> Result<Capacity, Unknown> {
        let instance = look_up(instance_type)?;
        let pods = self.pods_on(&instance)?;
        let pods_reserved_for = self.formula.as_ref().map_err(Clone::clone)?.pods(instance.interfaces())?;
        let reservations = self.reservations.as_ref().map_err(Clone::clone)?;
        let mut kube_reserved = reservations.kube.over(Resources {
            cpu_milli: milli_reserved_of(instance.cpus),
            memory_mib: mib_reserved_for(pods_reserved_for),
            disk_mib: NODEADM_DISK_MIB,
        });
        let mut system_reserved = reservations.system.over(Resources::default());
        // Kubelet puts the named CPUs in the place of both other reservations.
        if reservations.whole_cpus > 0 {
            kube_reserved.cpu_milli = 0;
            system_reserved.cpu_milli = reservations.whole_cpus * 1000;
        }
        let eviction_memory_mib = match reservations.eviction {
            Threshold::Mib(mib) => mib,
            Threshold::Percent(percent) => (f64::from(instance.memory_mib) * percent / 100.0).ceil() as u64,
        };
        Ok(Capacity { instance, pods, pods_reserved_for, kube_reserved, system_reserved, eviction_memory_mib })
    }

    /// The lowest limit among these types. If none is given, or one is unknown, the spec itself must fix the limit.
    pub fn pod_limit(&self, instance_types: &[&str]) -> Result<u32, Unknown> {
        if let Some(fixed) = self.fixed_pod_limit()? {
            return Ok(fixed);
        }
        let limits = instance_types.iter().map(|name| self.pods_on(&look_up(name)?));
        limits.collect::<Result<Vec<u32>, Unknown>>()?.into_iter().min().ok_or(Unknown::NoInstanceType)
    }

    fn fixed_pod_limit(&self) -> Result<Option<u32>, Unknown> {
        let limits = self.limits.as_ref().map_err(Clone::clone)?;
        if limits.pods_per_core.is_some() {
            return Ok(None);
        }
        if limits.max_pods.is_some() {
            return Ok(limits.max_pods);
        }
        let formula = self.formula.as_ref().map_err(Clone::clone)?;
        let counts: BTreeSet<Option<u32>> = ALL_INTERFACES.iter().map(|each| formula.pods(*each).ok()).collect();
        Ok(if counts.len() == 1 { counts.into_iter().flatten().next() } else { None })
    }

    fn pods_on(&self, instance: &InstanceType) -> Result<u32, Unknown> {
        let limits = self.limits.as_ref().map_err(Clone::clone)?;
        let pods = match limits.max_pods {
            Some(pods) => pods,
            None => self.formula.as_ref().map_err(Clone::clone)?.pods(instance.interfaces())?,
        };
        Ok(limits.pods_per_core.map_or(pods, |per_core| pods.min(per_core.saturating_mul(instance.cpus))))
    }
}

fn look_up(name: &str) -> Result<InstanceType, Unknown> {
    InstanceType::named(name).ok_or_else(|| Unknown::InstanceType(name.to_owned()))
}

/// nodeadm takes a falling share of each band of CPUs, and rounds each down.
fn milli_reserved_of(cpus: u32) -> u64 {
    // The band's first CPU, the one after its last, and its share in ten-thousandths.
    let bands = [(0, 1, 600), (1, 2, 100), (2, 4, 50), (4, u32::MAX, 25)];
    bands.into_iter().map(|(start, end, share)| u64::from(cpus.min(end).saturating_sub(start)) * share / 10).sum()
}

impl Formula {
    fn of(kubelet: &Kubelet) -> Result<Formula, Unknown> {
        if kubelet.pod_capacity.is_set() {
            if !pod_capacity::is_in_range(&kubelet.pod_capacity) {
                return Err(Unknown::Setting("maxPods"));
            }
            return Ok(Formula::PodCapacity(kubelet.pod_capacity.clone()));
        }
        if kubelet.max_pods_expression.is_empty() {
            return Ok(Formula::Standard);
        }
        let evaluation = expression::evaluate(&kubelet.max_pods_expression).map_err(|_| Unknown::Expression)?;
        Ok(Formula::Expression(evaluation.outcomes()))
    }

    fn pods(&self, instance: Interfaces) -> Result<u32, Unknown> {
        match self {
            Formula::Standard => Ok(instance.standard_pods()),
            Formula::PodCapacity(wanted) => Ok(pod_capacity::pods(wanted, instance)),
            Formula::Expression(outcomes) => match outcomes.get(&instance) {
                Some(Outcome::Pods(pods)) => Ok(*pods),
                Some(Outcome::OutOfRange) => Ok(instance.standard_pods()),
                Some(Outcome::Failed) | None => Err(Unknown::Expression),
            },
        }
    }
}

impl PodLimits {
    fn of(spec: &Spec, settings: &Settings) -> Result<PodLimits, Unknown> {
        settings.are_nodeadms_files_read()?;
        overrides::none_sets(spec, &[MAX_PODS, PODS_PER_CORE])?;
        let max_pods = settings.count(MAX_PODS)?;
        // Whether zero means unset depends on the kubelet's version.
        if max_pods == Some(0) {
            return Err(Unknown::Setting(MAX_PODS.name));
        }
        Ok(PodLimits { max_pods, pods_per_core: settings.count(PODS_PER_CORE)?.filter(|count| *count > 0) })
    }
}

impl Reservations {
    fn of(spec: &Spec, settings: &Settings) -> Result<Reservations, Unknown> {
        overrides::none_sets(spec, &[KUBE_RESERVED, SYSTEM_RESERVED, EVICTION_HARD, RESERVED_CPUS])?;
        Ok(Reservations {
            kube: Reservation::of(KUBE_RESERVED, settings)?,
            system: Reservation::of(SYSTEM_RESERVED, settings)?,
            whole_cpus: count_cpus(settings.reserved_cpus()?),
            eviction: Threshold::of(settings)?,
        })
    }
}

/// Counts each CPU once, although the ranges may overlap.
fn count_cpus(mut ranges: Vec<(u32, u32)>) -> u64 {
    ranges.sort_unstable();
    let (mut count, mut uncounted) = (0, 0);
    for (first, last) in ranges {
        let end = u64::from(last) + 1;
        count += end.saturating_sub(u64::from(first).max(uncounted));
        uncounted = end.max(uncounted);
    }
    count
}

impl Reservation {
    fn of(field: Field, settings: &Settings) -> Result<Reservation, Unknown> {
        let entry = |key, unit| settings.entry(field, key)?.map(|given| amount(field, &given.value, unit)).transpose();
        Ok(Reservation {
            cpu_milli: entry("cpu", 0.001)?,
            memory_mib: entry("memory", MIB)?,
            disk_mib: entry("ephemeral-storage", MIB)?,
        })
    }

    fn over(&self, nodeadms: Resources) -> Resources {
        Resources {
            cpu_milli: self.cpu_milli.unwrap_or(nodeadms.cpu_milli),
            memory_mib: self.memory_mib.unwrap_or(nodeadms.memory_mib),
            disk_mib: self.disk_mib.unwrap_or(nodeadms.disk_mib),
        }
    }
}

impl Threshold {
    fn of(settings: &Settings) -> Result<Threshold, Unknown> {
        let Some(given) = settings.entry(EVICTION_HARD, "memory.available")? else {
            return Ok(Threshold::Mib(NODEADM_EVICTION_MIB));
        };
        match given.value.strip_suffix('%') {
            None => amount(EVICTION_HARD, &given.value, MIB).map(Threshold::Mib),
            // Kubelet takes this for "no threshold".
            Some("100") => Ok(Threshold::Mib(0)),
            Some(number) => match number.parse() {
                Ok(percent) if (0.0..=100.0).contains(&percent) => Ok(Threshold::Percent(percent)),
                _ => Err(Unknown::Setting(EVICTION_HARD.name)),
            },
        }
    }
}

/// A quantity in whole units. It is held to a size at which no sum overflows, and which no instance has.
fn amount(field: Field, text: &str, unit: f64) -> Result<u64, Unknown> {
    let quantity = go::quantity(text).filter(|quantity| *quantity >= 0.0).ok_or(Unknown::Setting(field.name))?;
    Ok((quantity / unit).round().min(1e15) as u64)
}
