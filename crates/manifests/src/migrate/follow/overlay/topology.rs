//! Rewrites a JSON patch of a Cluster, so that it does to each twin what it does to the old group.

use serde_json::{Value, json};

use super::object::Object;
use super::patch::applied;
use crate::migrate::follow::left::NotRewritten;
use crate::migrate::follow::pointer::{at, items, set, text};
use crate::migrate::groups;

pub(crate) fn operations(body: &Value, before: &Object, after: &Object) -> Result<Value, NotRewritten> {
    if before.old == before.new && after.old == after.new {
        return Ok(body.clone());
    }
    let (mut old, mut new, mut rewritten) = (before.old.clone(), before.new.clone(), Vec::new());
    for (_, operation) in items(body, "") {
        let operations = on_groups(operation, &old, &new).unwrap_or_else(|| vec![operation.clone()]);
        old = applied(&json!([operation]), &old)?;
        new = applied(&operations.clone().into(), &new).map_err(|_| NotRewritten::Patch)?;
        rewritten.extend(operations);
    }
    for list in groups::LISTS.map(groups::in_topology) {
        rewritten.extend(differences(&list, &new, &after.new));
    }
    Ok(rewritten.into())
}

fn position(cluster: &Value, list: &str, name: &str) -> Option<usize> {
    at(cluster, list).as_array()?.iter().position(|group| group["name"] == name)
}

/// `None` unless the operation reaches a group by its index.
fn on_groups(operation: &Value, old: &Value, new: &Value) -> Option<Vec<Value>> {
    let path = text(operation, "/path");
    let list = groups::LISTS.map(groups::in_topology).into_iter().find(|list| path.starts_with(list))?;
    let inner = path[list.len()..].strip_prefix('/')?;
    let (index, field) = inner.split_at(inner.find('/').unwrap_or(inner.len()));
    let name = at(old, &format!("{list}/{index}/name")).as_str()?;
    let twin = groups::twin_name(name);
    let is_setting = !["", "/name", "/class"].contains(&field) && operation["op"] != "test";
    let of_twin = position(new, &list, &twin).filter(|_| is_setting && position(old, &list, &twin).is_none());
    let at_index = |index: usize| {
        let mut operation = operation.clone();
        set(&mut operation, "/path", format!("{list}/{index}{field}").into());
        operation
    };
    Some([position(new, &list, name)?].into_iter().chain(of_twin).map(at_index).collect())
}

/// The operations for the twins of the groups that the patch added, replaced, renamed or removed.
fn differences(list: &str, got: &Value, wanted: &Value) -> Vec<Value> {
    let [got, wanted] = [got, wanted].map(|cluster| items(cluster, list));
    let lacks = |groups: &[(String, &Value)], group: &Value| groups.iter().all(|(_, other)| *other != group);
    let stale = got.iter().rev().filter(|(_, group)| lacks(&wanted, group));
    let missing = wanted.iter().filter(|(_, group)| lacks(&got, group));
    let removals = stale.map(|(path, _)| json!({"op": "remove", "path": path}));
    removals
        .chain(missing.map(|(_, group)| json!({"op": "add", "path": format!("{list}/-"), "value": group})))
        .collect()
}
