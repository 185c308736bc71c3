//! A spec with all that makes no difference taken out, so that two can be compared.

use nodeadm_api::Group;
use nodeadm_api::views::group_of;
use serde_json::Value;

use super::follow::fields::{FLAGS, spec_of};
use super::follow::pointer::text;
use super::groups;

pub(crate) fn of_spec(object: &Value) -> Value {
    let mut object = object.clone();
    if group_of(text(&object, "/apiVersion")) == Group::Own.name() {
        let pointer = format!("{}{FLAGS}", spec_of(text(&object, "/kind")));
        if let Some(Value::Array(flags)) = object.pointer_mut(&pointer) {
            flags.sort_by_key(Value::to_string);
        }
        prune(&mut object);
    }
    for list in groups::LISTS {
        if let Some(Value::Array(groups)) = object.pointer_mut(&groups::in_topology(list)) {
            groups.sort_by_key(|group| group["name"].to_string());
        }
    }
    object["spec"].clone()
}

/// Drops what is empty, and says whether anything is left.
fn prune(value: &mut Value) -> bool {
    match value {
        Value::Object(map) => {
            map.retain(|_, inner| prune(inner));
            !map.is_empty()
        }
        Value::Array(list) => !list.is_empty(),
        _ => !value.is_null(),
    }
}
