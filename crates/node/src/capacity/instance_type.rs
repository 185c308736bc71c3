//! The table of EC2's instance types. It lies in the program as text, and a line is parsed when it is asked for.

use std::collections::BTreeMap;
use std::sync::LazyLock;

const TABLE: &str = include_str!("instance_types.txt");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InstanceType {
    pub name: &'static str,
    pub cpus: u32,
    pub memory_mib: u32,
    /// The ENIs of the default network card.
    pub enis: u32,
    /// IPv4 addresses, of which the first is the ENI's own.
    pub addresses_per_eni: u32,
    /// NVMe instance-store disks, the only ones that `instance.localStorage` uses.
    pub local_disks: u32,
    pub nvidia_gpus: u32,
    /// Inferentia and Trainium chips.
    pub neuron_devices: u32,
    pub is_arm: bool,
    /// Only types of the Nitro system take address prefixes.
    pub is_nitro: bool,
}

/// All that nodeadm knows of an instance when it works out the pod limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Interfaces {
    pub enis: u32,
    pub addresses_per_eni: u32,
}

impl Interfaces {
    /// One pod for each spare address, and two on the host's network.
    pub fn standard_pods(self) -> u32 {
        self.enis * (self.addresses_per_eni - 1) + 2
    }
}

impl InstanceType {
    pub fn named(name: &str) -> Option<InstanceType> {
        static LINES: LazyLock<BTreeMap<&str, &str>> =
            LazyLock::new(|| TABLE.lines().filter_map(|line| Some((line.split_once(' ')?.0, line))).collect());
        parse(LINES.get(name)?)
    }

    pub fn all() -> impl Iterator<Item = InstanceType> {
        TABLE.lines().filter_map(parse)
    }

    pub(crate) fn interfaces(&self) -> Interfaces {
        Interfaces { enis: self.enis, addresses_per_eni: self.addresses_per_eni }
    }
}

/// Parses a line of the table. Returns `None` for a comment.
fn parse(line: &'static str) -> Option<InstanceType> {
    let mut columns = line.split(' ');
    let name = columns.next()?;
    let mut number = || columns.next()?.parse().ok();
    Some(InstanceType {
        name,
        cpus: number()?,
        memory_mib: number()?,
        enis: number()?,
        addresses_per_eni: number()?,
        local_disks: number()?,
        nvidia_gpus: number()?,
        neuron_devices: number()?,
        is_arm: number()? == 1,
        is_nitro: line.ends_with('N'),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_is_read_and_only_a_whole_name_finds_one() {
        assert_eq!(InstanceType::all().count(), TABLE.lines().filter(|line| !line.starts_with('#')).count());
        assert!(InstanceType::all().all(|found| found.cpus > 0 && found.enis > 0 && found.addresses_per_eni > 1));
        let found = InstanceType::named("g5.xlarge").unwrap();
        assert_eq!((found.cpus, found.memory_mib, found.local_disks), (4, 16384, 1));
        assert_eq!(["", "#", "m5", "m5.larg", "m5.large 2"].map(InstanceType::named), [None; 5]);
    }
}
