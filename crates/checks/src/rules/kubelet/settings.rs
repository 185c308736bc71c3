//! What kubelet ends up with: nodeadm's defaults, then the user's config, then the flags.

use std::collections::BTreeMap;

use nodeadm_api::spec::JsonObject;
use serde_json::Value;

use super::arguments::Flag;
use crate::{Findings, rules};
use nodeadm_node::FieldPath;
use nodeadm_node::kubelet::tables::Table;
use nodeadm_node::kubelet::{defaults, go};

/// The flags whose field is not their own name in camel case.
const RENAMED: [(&str, &str); 19] = [
    ("anonymous-auth", "authentication.anonymous.enabled"),
    ("authorization-mode", "authorization.mode"),
    ("event-qps", "eventRecordQPS"),
    ("image-gc-high-threshold", "imageGCHighThresholdPercent"),
    ("image-gc-low-threshold", "imageGCLowThresholdPercent"),
    ("kube-api-content-type", "contentType"),
    ("log-flush-frequency", "logging.flushFrequency"),
    ("log-json-info-buffer-size", "logging.options.json.infoBufferSize"),
    ("log-json-split-stream", "logging.options.json.splitStream"),
    ("log-text-info-buffer-size", "logging.options.text.infoBufferSize"),
    ("log-text-split-stream", "logging.options.text.splitStream"),
    ("logging-format", "logging.format"),
    ("minimum-image-ttl-duration", "imageMinimumGCAge"),
    ("pod-max-pids", "podPidsLimit"),
    ("registry-qps", "registryPullQPS"),
    ("reserved-cpus", "reservedSystemCPUs"),
    ("rotate-server-certificates", "serverTLSBootstrap"),
    ("v", "logging.verbosity"),
    ("vmodule", "logging.vmodule"),
];

/// Kubelet's merged config. Its methods name a field by its dotted path.
pub struct Settings {
    pub minor: u32,
    merged: Value,
    /// Where the user set each field.
    origins: BTreeMap<String, FieldPath>,
}

impl Settings {
    pub fn new(minor: u32) -> Settings {
        Settings { minor, merged: defaults::nodeadm(minor), origins: BTreeMap::new() }
    }

    pub(crate) fn merge_config(&mut self, config: &JsonObject) {
        let mut merged = self.merged.take();
        self.merge(&mut merged, config, "", &FieldPath::of("kubelet.config"));
        for (field, default) in defaults::kubelet().as_object().into_iter().flatten() {
            if merged[field].is_null() {
                merged[field] = default.clone();
            }
        }
        self.merged = merged;
    }

    fn merge(&mut self, base: &mut Value, patch: &JsonObject, prefix: &str, path: &FieldPath) {
        for (key, value) in patch {
            let (name, path) = (format!("{prefix}{key}"), path.key(key));
            match value {
                Value::Object(inner) => self.merge(&mut base[key], inner, &format!("{name}."), &path),
                _ if value.is_null() || self.is_unset(&name, value) => {
                    if let Some(base) = base.as_object_mut() {
                        base.remove(key);
                    }
                }
                _ => base[key] = value.clone(),
            }
            self.origins.insert(name, path);
        }
    }

    /// Kubelet takes the zero value of a field that is no pointer for unset, and puts its own default in.
    fn is_unset(&self, name: &str, value: &Value) -> bool {
        match Table::Fields.get(name, self.minor) {
            _ if self.minor <= super::LAST_WITH_OLD_DROP_INS => false,
            Some("string") => value == "",
            Some("int32" | "int64" | "duration" | "duration|int64") => number_or_seconds(value) == Some(0.0),
            _ => false,
        }
    }

    pub(crate) fn merge_flags(&mut self, flags: &[Flag], findings: &mut Findings) {
        let mut seen: Vec<&str> = Vec::new();
        for flag in flags {
            let Some(field) = self.field_of(&flag.name) else { continue };
            let is_repeat = seen.contains(&field);
            seen.push(field);
            let earlier = self.origins.insert(field.to_owned(), flag.path.clone());
            let slot = field.split('.').fold(&mut self.merged, |inner, key| &mut inner[key]);
            match (slot, &flag.value) {
                (Value::Object(held), Value::Object(more)) if is_repeat || field == "featureGates" => {
                    held.extend(more.clone())
                }
                (Value::Array(held), Value::Array(more)) if is_repeat => held.extend(more.iter().cloned()),
                (slot, value) => {
                    let old = std::mem::replace(slot, value.clone());
                    if let Some(earlier) = earlier.filter(|_| old != *value) {
                        findings.add(
                            &rules::OVERRIDDEN,
                            &earlier,
                            format!("--{} replaces this", flag.name),
                            "keep only one",
                        );
                    } else if old.as_object().is_some_and(|old| old.keys().any(|key| value.get(key).is_none())) {
                        let problem = format!("--{} drops nodeadm's other entries of {field}", flag.name);
                        findings.add(
                            &rules::KUBELET_DOUBTFUL,
                            &flag.path,
                            problem,
                            format!("use kubelet.config.{field}, which is merged"),
                        );
                    }
                }
            }
            for key in flag.value.as_object().into_iter().flat_map(|entries| entries.keys()) {
                self.origins.insert(format!("{field}.{key}"), flag.path.clone());
            }
        }
    }

    /// The config field that a flag sets. The taint flag gives none, because all taints are joined into one flag.
    fn field_of(&self, flag: &str) -> Option<&'static str> {
        if let Some((_, field)) = RENAMED.iter().find(|(renamed, _)| *renamed == flag) {
            return Some(field);
        }
        let letters = flag.replace('-', "");
        Table::Fields
            .in_any_case(&letters, self.minor)
            .filter(|field| *field != nodeadm_node::kubelet::taints::CONFIG_KEY)
    }

    /// Returns null for a field that is not set.
    pub fn get(&self, field: &str) -> &Value {
        field.split('.').fold(&self.merged, |inner, key| &inner[key])
    }

    pub fn text(&self, field: &str) -> &str {
        self.get(field).as_str().unwrap_or_default()
    }

    pub fn list(&self, field: &str) -> &[Value] {
        self.get(field).as_array().map_or(&[], Vec::as_slice)
    }

    /// A number, or a duration in seconds.
    pub fn number(&self, field: &str) -> Option<f64> {
        number_or_seconds(self.get(field))
    }

    pub fn origin(&self, field: &str) -> Option<&FieldPath> {
        self.origins.get(field)
    }

    /// Each entry of a map that the user set, and where.
    pub fn entries<'a>(&'a self, field: &'a str) -> impl Iterator<Item = (&'a str, &'a Value, &'a FieldPath)> {
        let entries = self.get(field).as_object().into_iter().flatten();
        entries.filter_map(move |(key, value)| Some((key.as_str(), value, self.origin(&format!("{field}.{key}"))?)))
    }

    /// A gate that this version lacks has graduated, or guards a field that it lacks too.
    pub(crate) fn is_enabled(&self, gate: &str) -> bool {
        let gates = self.get("featureGates");
        let state = Table::Gates.get(gate, self.minor).unwrap_or("on");
        let wholesale = match state {
            "off" => ["AllAlpha", "AllBeta"].iter().any(|all| gates[all] == true).then_some(true),
            "on" => gates["AllBeta"].as_bool(),
            _ => None,
        };
        gates[gate].as_bool().or(wholesale).unwrap_or(state.ends_with("on"))
    }

    pub(crate) fn gate_origin(&self, gate: &str) -> Option<&FieldPath> {
        self.origin(&format!("featureGates.{gate}")).or_else(|| self.origin("featureGates.AllBeta"))
    }
}

pub(super) fn number_or_seconds(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str().and_then(go::duration))
}
