//! A drop-in that a command writes with values that are known only on the node, such as a label from instance metadata.

use nodeadm_api::spec::JsonObject;
use nodeadm_node::kubelet::flags;
use serde_json::Value;

use super::document::Document;
use crate::effects::UNKNOWN;

/// The document without those values, so that the rest can be checked. `None` if a key or its type is unknown too.
pub fn left_out(mut document: Document) -> Option<Document> {
    let is_type_known = !["apiVersion", "kind"].iter().any(|key| document.fields.get(*key).is_some_and(is_unknown));
    (is_type_known && clear(&mut document.fields)).then_some(document)
}

fn is_unknown(value: &Value) -> bool {
    value.to_string().contains(UNKNOWN)
}

/// Returns whether every key is known.
fn clear(fields: &mut JsonObject) -> bool {
    let mut are_keys_known = true;
    fields.retain(|key, value| {
        are_keys_known &= !key.contains(UNKNOWN);
        match value {
            Value::Object(inner) => are_keys_known &= clear(inner),
            Value::Array(items) => {
                for item in items.iter_mut().filter(|_| key == "flags") {
                    *item = item.as_str().and_then(known_labels).unwrap_or(item.take());
                }
                items.retain(|item| !is_unknown(item));
            }
            _ => {}
        }
        !is_unknown(value)
    });
    are_keys_known
}

/// `--node-labels` with the labels whose key is known, since a key can be wrong whatever its value is.
fn known_labels(flag: &str) -> Option<Value> {
    let labels = flags::name_and_value(flag).filter(|(name, _)| name == "node-labels")?.1?;
    let labels = labels.trim_matches(['"', '\'']).split(',').filter_map(|label| label.split_once('='));
    let known =
        labels.filter(|(key, _)| !key.contains(UNKNOWN)).map(|(key, it)| format!("{key}={}", it.replace(UNKNOWN, "x")));
    let known = Vec::from_iter(known).join(",");
    (flag.contains(UNKNOWN) && !known.is_empty()).then(|| format!("--node-labels={known}").into())
}
