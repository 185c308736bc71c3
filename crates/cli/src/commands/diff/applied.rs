//! Compares two specs as the API server would store them.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use super::consequence::{Consequence, Effect};
use nodeadm_manifests::input::has_variable;
use nodeadm_manifests::inventory::Object;

/// The specs before and after. A manifest leaves out what controllers and defaults have put in a live object.
pub fn specs(old: &Object, new: &Object) -> [Value; 2] {
    let (was, is) = (&old.document.value["spec"], &new.document.value["spec"]);
    // An object that we generated from a ClusterClass has no UID, and is whole.
    let is_stored = old.source.is_none() && !old.text("/metadata/uid").is_empty();
    let is = if is_stored && new.source.is_some() { after_apply(was, is, &applied_fields(old)) } else { is.clone() };
    [was.clone(), is].map(|spec| without_defaults(spec, "").unwrap_or_default())
}

/// The fields of the spec that an earlier apply set, and that the next one therefore removes if it lacks them.
fn applied_fields(live: &Object) -> Value {
    fn add(fields: &mut Value, managed: &Value) {
        for (key, inner) in managed.as_object().into_iter().flatten() {
            if let (Some(name), Some(fields)) = (key.strip_prefix("f:"), fields.as_object_mut()) {
                add(fields.entry(name).or_insert_with(|| json!({})), inner);
            }
        }
    }
    let metadata = &live.document.value["metadata"];
    let last_applied = metadata["annotations"]["kubectl.kubernetes.io/last-applied-configuration"].as_str();
    let last_applied: Option<Value> = last_applied.and_then(|text| serde_json::from_str(text).ok());
    let mut fields = last_applied.and_then(|object| object.get("spec").cloned()).unwrap_or_else(|| json!({}));
    for entry in
        metadata["managedFields"].as_array().into_iter().flatten().filter(|entry| entry["operation"] == "Apply")
    {
        add(&mut fields, &entry["fieldsV1"]["f:spec"]);
    }
    fields
}

fn after_apply(live: &Value, manifest: &Value, applied: &Value) -> Value {
    let (Value::Object(live), Value::Object(manifest)) = (live, manifest) else { return manifest.clone() };
    let mut fields = manifest.clone();
    for (key, value) in live {
        let kept = match (manifest.get(key), applied.get(key)) {
            (Some(given), _) => after_apply(value, given, &applied[key]),
            (None, None) => value.clone(),
            (None, Some(inner)) if inner.as_object().is_some_and(|inner| !inner.is_empty()) => {
                after_apply(value, &json!({}), inner)
            }
            (None, Some(_)) => continue,
        };
        fields.insert(key.clone(), kept);
    }
    fields.into()
}

/// `None` for a value that means the same as leaving it out, by the defaults of CAPA's CRDs and webhooks.
fn without_defaults(value: Value, key: &str) -> Option<Value> {
    let is_default = match key {
        "httpEndpoint" => value == "enabled",
        "httpProtocolIpv6" | "instanceMetadataTags" => value == "disabled",
        "httpPutResponseHopLimit" => value == 1,
        "httpTokens" => value == "optional",
        "hostAffinity" => value == "default",
        "amiType" => value == "AL2_x86_64",
        "capacityType" => value == "onDemand",
        _ => false,
    };
    match value {
        Value::Object(fields) => {
            let kept = fields.into_iter().filter_map(|(field, value)| {
                // CAPA tells a launch template with no such options from one with the defaults.
                let counts = key == "awsLaunchTemplate" && field == "instanceMetadataOptions" && value.is_object();
                without_defaults(value, &field).or(counts.then(|| json!({}))).map(|value| (field, value))
            });
            Some(kept.collect::<Map<_, _>>())
                .filter(|fields| !fields.is_empty() || key == "spotMarketOptions" || key == "awsLaunchTemplate")
                .map(Value::Object)
        }
        Value::Array(items) if items.is_empty() => None,
        Value::Null => None,
        value => (!is_default).then_some(value),
    }
}

/// A field whose value differs.
pub struct Difference {
    pub field: String,
    /// False if a variable stands in it, which may be filled in with what was there.
    pub is_certain: bool,
}

impl Difference {
    pub fn effect(&self, consequence: Consequence, why: impl Into<String>) -> Effect {
        if self.is_certain {
            return Effect::certain(consequence, why);
        }
        Effect::possible(consequence, format!("{} holds a variable whose value is not at hand", self.field))
    }
}

/// Compares the fields of two objects, one level deep.
pub fn differences(old: &Value, new: &Value) -> Vec<Difference> {
    let keys: BTreeSet<&String> = [old, new].into_iter().filter_map(Value::as_object).flat_map(Map::keys).collect();
    let differing = keys.into_iter().filter(|key| old[key] != new[key]);
    differing.map(|key| Difference { field: key.clone(), is_certain: surely_differ(&old[key], &new[key]) }).collect()
}

/// Whether they differ however their variables are filled in.
pub fn surely_differ(old: &Value, new: &Value) -> bool {
    match (old, new) {
        _ if [old, new].iter().any(|value| value.as_str().is_some_and(has_variable)) => false,
        (Value::Object(was), Value::Object(is)) => {
            was.keys().chain(is.keys()).any(|key| surely_differ(&old[key], &new[key]))
        }
        (Value::Array(was), Value::Array(is)) => {
            was.len() != is.len() || was.iter().zip(is).any(|(was, is)| surely_differ(was, is))
        }
        _ => old != new,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_apply_removes_only_what_an_earlier_one_set() {
        let live = json!({"ours": 1, "defaulted": 2, "nested": {"ours": 3, "defaulted": 4}, "edited": 5});
        let applied = json!({"ours": {}, "nested": {"ours": {}}, "edited": {}});
        assert_eq!(
            after_apply(&live, &json!({"edited": 6}), &applied),
            json!({"defaulted": 2, "nested": {"defaulted": 4}, "edited": 6})
        );
    }
}
