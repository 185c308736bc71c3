//! What the controller writes on a MachineDeployment or MachinePool.

use std::collections::BTreeMap;

use nodeadm_api::keys;
use nodeadm_api::views::MachineGroup;
use serde_json::Value;

use crate::applier;
use nodeadm_node::autoscaler::ownership::{digest, foreign, written_by_us};
use nodeadm_node::autoscaler::{KEYS, NextNode};

/// The annotations to set, and with `None` to remove.
pub type Changes = BTreeMap<&'static str, Option<String>>;

/// `next_node` is `None` when `annotateForAutoscaler` is off. The result is empty if there is nothing to write.
pub fn plan(group: &MachineGroup, next_node: Option<&NextNode>) -> Changes {
    let annotations = &group.metadata.annotations;
    let (mut changes, mut record) = (Changes::new(), Vec::new());
    for key in KEYS {
        if foreign(group, key).is_some() {
            // A value that we share with an applier stays when that lets go of it, and is then ours again.
            record.extend(written_by_us(group, key).map(|value| digest(key, value)));
            continue;
        }
        let wanted = next_node.and_then(|node| node.annotation(key));
        record.extend(wanted.as_ref().map(|value| digest(key, value)));
        if annotations.get(key) != wanted.as_deref() {
            changes.insert(key, wanted);
        }
    }
    let record = (next_node.is_some() && !record.is_empty()).then(|| record.join(" "));
    // An entry for a value that someone has replaced does no harm, and is not worth a write.
    let is_write_due = !changes.is_empty() || next_node.is_none();
    if is_write_due && annotations.get(keys::AUTOSCALER_RECORD) != record.as_deref() {
        changes.insert(keys::AUTOSCALER_RECORD, record);
    }
    changes
}

/// For [`MachineGroup::applied_annotations`], from the object as the API server gives it.
pub fn applied_keys(group: &Value) -> Vec<&'static str> {
    KEYS.into_iter().filter(|key| applier::of(group, &["metadata", "annotations", key]).is_some()).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;
    use crate::autoscaler::applied_keys;

    const LABELS: &str = keys::AUTOSCALER_LABELS;

    /// A group whose labels annotation has this value, after the controller has written that one.
    fn group(value: Option<&str>, written: Option<&str>) -> Value {
        let mut annotations = json!({LABELS: value, keys::AUTOSCALER_RECORD: written.map(|it| digest(LABELS, it))});
        annotations.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        json!({"metadata": {"annotations": annotations}})
    }

    fn managed(operation: &str) -> Value {
        let mut group = group(Some("a=1"), Some("a=1"));
        let fields = json!({"f:metadata": {"f:annotations": {format!("f:{LABELS}"): {}}}});
        group["metadata"]["managedFields"] = json!([{"manager": "other", "operation": operation, "fieldsV1": fields}]);
        group
    }

    fn view(object: &Value) -> MachineGroup {
        MachineGroup { applied_annotations: applied_keys(object), ..from_value(object.clone()).unwrap() }
    }

    #[test]
    fn only_our_own_values_are_changed() {
        let mut client_applied = group(Some("a=1"), Some("a=1"));
        client_applied["metadata"]["annotations"]["kubectl.kubernetes.io/last-applied-configuration"] =
            group(Some("a=1"), None).to_string().into();
        let ours = group(Some("a=1"), Some("a=1"));
        let [one, two, none] = [json!({"a": "1"}), json!({"a": "2"}), json!({})].map(Some);
        // The last two columns are the value afterwards, and whether anything is written.
        let rows = [
            ("off, and never on", group(None, None), &None, None, false),
            ("off, beside another's", group(Some("b=1"), None), &None, Some("b=1"), false),
            ("turned on", group(None, None), &one, Some("a=1"), true),
            ("turned on with nothing to say", group(None, None), &none, None, false),
            ("nothing changes", ours.clone(), &one, Some("a=1"), false),
            ("a label changes", ours.clone(), &two, Some("a=2"), true),
            ("the last label goes", ours.clone(), &none, None, true),
            ("turned off", ours, &None, None, true),
            ("someone removed ours", group(None, Some("a=1")), &one, Some("a=1"), true),
            ("another's is stale", group(Some("a=1"), None), &two, Some("a=1"), false),
            ("another's is right", group(Some("a=1"), None), &one, Some("a=1"), false),
            ("someone replaced ours", group(Some("b=1"), Some("a=1")), &two, Some("b=1"), false),
            ("turned off after that", group(Some("b=1"), Some("a=1")), &None, Some("b=1"), true),
            ("an applier shares ours", managed("Apply"), &two, Some("a=1"), false),
            ("turned off while it does", managed("Apply"), &None, Some("a=1"), true),
            ("kubectl applies the same", client_applied, &two, Some("a=1"), false),
            ("restored from a backup", managed("Update"), &two, Some("a=2"), true),
        ];
        for (name, mut object, labels, wanted, is_written) in rows {
            let spec = labels.as_ref().map(|labels| from_value(json!({"kubelet": {"labels": labels}})).unwrap());
            let node = spec.map(|spec| NextNode::of(&spec, &[]));
            let changes = plan(&view(&object), node.as_ref());
            assert_eq!(!changes.is_empty(), is_written, "{name}");
            let annotations = object["metadata"]["annotations"].as_object_mut().unwrap();
            annotations.extend(changes.into_iter().map(|(key, value)| (key.to_owned(), value.into())));
            annotations.retain(|_, value| !value.is_null());
            let after = view(&object);
            assert_eq!(after.metadata.annotations.get(LABELS), wanted, "{name}");
            assert!(node.is_some() || !after.metadata.annotations.has(keys::AUTOSCALER_RECORD), "{name}");
            assert_eq!(plan(&after, node.as_ref()), Changes::new(), "{name}, a second time");
        }
    }
}
