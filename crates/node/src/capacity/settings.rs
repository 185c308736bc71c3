//! The few kubelet settings that bear on capacity, as kubelet merges them: nodeadm's, then the config, then the flags.

use std::collections::BTreeMap;

use nodeadm_api::spec::Kubelet;
use serde_json::Value;

use super::Unknown;
use crate::FieldPath;
use crate::kubelet::{flags, go};

/// A config field, and the flag that replaces it.
#[derive(Clone, Copy)]
pub struct Field {
    pub name: &'static str,
    pub flag: &'static str,
}

pub const MAX_PODS: Field = Field { name: "maxPods", flag: "max-pods" };
pub(crate) const PODS_PER_CORE: Field = Field { name: "podsPerCore", flag: "pods-per-core" };
pub const KUBE_RESERVED: Field = Field { name: "kubeReserved", flag: "kube-reserved" };
pub const SYSTEM_RESERVED: Field = Field { name: "systemReserved", flag: "system-reserved" };
pub const EVICTION_HARD: Field = Field { name: "evictionHard", flag: "eviction-hard" };
pub const RESERVED_CPUS: Field = Field { name: "reservedSystemCPUs", flag: "reserved-cpus" };

/// A value that the user gave, and where.
#[derive(Clone, Debug, PartialEq)]
pub struct Given {
    pub value: String,
    pub path: FieldPath,
}

pub struct Settings<'a> {
    kubelet: &'a Kubelet,
    /// Every value of each flag, in order.
    flags: BTreeMap<String, Vec<Given>>,
}

impl<'a> Settings<'a> {
    pub fn new(kubelet: &'a Kubelet) -> Settings<'a> {
        let words = flags::split(&kubelet.flags).words;
        let mut flags: BTreeMap<String, Vec<Given>> = BTreeMap::new();
        for (index, word) in words.iter().enumerate() {
            let Some((name, inline)) = flags::name_and_value(&word.text) else { continue };
            let next = words.get(index + 1).map(|next| next.text.as_str());
            let value = inline.or(next).unwrap_or_default().to_owned();
            flags.entry(name).or_default().push(Given { value, path: FieldPath::of("kubelet.flags").index(word.item) });
        }
        Settings { kubelet, flags }
    }

    /// Where the field is set, whatever its value.
    pub fn origin(&self, field: Field) -> Option<FieldPath> {
        let in_config = self.kubelet.config.get(field.name).filter(|value| !value.is_null());
        self.last_flag(field).map(|flag| flag.path.clone()).or(in_config.map(|_| config_path(field)))
    }

    /// Fails if a flag takes nodeadm's files away from kubelet.
    pub(crate) fn are_nodeadms_files_read(&self) -> Result<(), Unknown> {
        match ["--config", "--config-dir"].into_iter().find(|flag| self.flags.contains_key(&flag[2..])) {
            Some(flag) => Err(Unknown::Setting(flag)),
            None => Ok(()),
        }
    }

    pub fn count(&self, field: Field) -> Result<Option<u32>, Unknown> {
        let number = match (self.last_flag(field), self.in_config(field)?) {
            (Some(flag), _) => go::integer(&flag.value),
            (None, Some(value)) => value.as_i64(),
            (None, None) => return Ok(None),
        };
        number.and_then(|number| number.try_into().ok()).map(Some).ok_or(Unknown::Setting(field.name))
    }

    /// The CPUs that `reservedSystemCPUs` names, as ranges from first to last.
    pub fn reserved_cpus(&self) -> Result<Vec<(u32, u32)>, Unknown> {
        let unknown = Unknown::Setting(RESERVED_CPUS.name);
        let list = match (self.last_flag(RESERVED_CPUS), self.in_config(RESERVED_CPUS)?) {
            (Some(flag), _) => &flag.value,
            (None, Some(value)) => value.as_str().ok_or(unknown.clone())?,
            (None, None) => "",
        };
        let range = |text: &str| {
            let (first, last) = text.split_once('-').unwrap_or((text, text));
            Some((first.parse().ok()?, last.parse().ok()?)).filter(|(first, last)| first <= last)
        };
        list.split_terminator(',').map(range).collect::<Option<_>>().ok_or(unknown)
    }

    /// One entry of a map. `None` leaves nodeadm's entry, and "0" stands for one that is removed.
    ///
    /// The config is merged by key, but a flag replaces the whole map.
    pub fn entry(&self, field: Field, key: &str) -> Result<Option<Given>, Unknown> {
        if let Some(flags) = self.flags.get(field.flag) {
            let in_flag = |flag: &Given| {
                let mut entries = flag.value.rsplit(',').filter_map(|entry| entry.split_once(['=', '<']));
                let (_, value) = entries.find(|(name, _)| name.trim() == key)?;
                Some(Given { value: value.trim().to_owned(), path: flag.path.clone() })
            };
            let removed = flags.last().map(|flag| Given { value: "0".to_owned(), path: flag.path.clone() });
            return Ok(flags.iter().rev().find_map(in_flag).or(removed));
        }
        let value = match self.in_config(field)? {
            None => return Ok(None),
            Some(Value::Object(entries)) => match entries.get(key) {
                None => return Ok(None),
                Some(Value::String(value)) => value.clone(),
                Some(_) => return Err(Unknown::Setting(field.name)),
            },
            Some(_) => return Err(Unknown::Setting(field.name)),
        };
        Ok(Some(Given { value, path: config_path(field).key(key) }))
    }

    fn last_flag(&self, field: Field) -> Option<&Given> {
        self.flags.get(field.flag)?.last()
    }

    /// Only some kubelets take a key in another case.
    fn in_config(&self, field: Field) -> Result<Option<&Value>, Unknown> {
        let config = &self.kubelet.config;
        if config.keys().any(|key| key != field.name && key.eq_ignore_ascii_case(field.name)) {
            return Err(Unknown::Setting(field.name));
        }
        Ok(config.get(field.name))
    }
}

fn config_path(field: Field) -> FieldPath {
    FieldPath::of("kubelet.config").key(field.name)
}
