//! Applies a patch as kustomize does to a custom resource, and rewrites it for one migrated object.

use serde_json::{Map, Value, json};

use super::object::{Context, NAME, Object};
use crate::migrate::eks_config;
use crate::migrate::follow::fields::{self, ARGUMENTS, FLAGS, RESHAPED, Reach, flag_name};
use crate::migrate::follow::left::NotRewritten;
use crate::migrate::follow::pointer::{at, is_within, items, set, text};
use crate::migrate::manifest::Note;

const DIRECTIVE: &str = "$patch";
/// The limit of a request to the API server.
const MAX_OBJECT_BYTES: usize = 3 << 20;
const MOST_VALUES: usize = 50_000;
const MOST_DEPTH: usize = 100;

/// Null if the patch deletes the object.
pub fn applied(body: &Value, object: &Value) -> Result<Value, NotRewritten> {
    let mut patched = object.clone();
    if let Value::Array(operations) = body {
        for operation in operations {
            let mut operation = operation.clone();
            // kustomize replaces a key that a map lacks.
            if operation["op"] == "replace" && patched.pointer(text(&operation, "/path")).is_none() {
                operation["op"] = "add".into();
            }
            if text(&operation, "/path").matches('/').count() > MOST_DEPTH {
                return Err(NotRewritten::TooLarge);
            }
            let has_source = operation["from"].is_string();
            let operation = serde_json::from_value(operation).map_err(|_| NotRewritten::DoesNotApply)?;
            json_patch::patch(&mut patched, &[operation]).map_err(|_| NotRewritten::DoesNotApply)?;
            // Each copy can double the object's size, or its depth.
            if has_source && (count(&patched, 0) > MOST_VALUES || patched.to_string().len() > MAX_OBJECT_BYTES) {
                return Err(NotRewritten::TooLarge);
            }
        }
    } else {
        merge(&mut patched, body);
        if !patched.is_null() {
            for identity in ["/apiVersion", "/kind", NAME] {
                set(&mut patched, identity, at(object, identity).clone());
            }
        }
    }
    Ok(patched)
}

/// How many values it holds. One that lies too deep counts as too many.
fn count(value: &Value, depth: usize) -> usize {
    if depth > MOST_DEPTH {
        return MOST_VALUES;
    }
    let fields = value.as_object().into_iter().flat_map(Map::values);
    let inner = fields.chain(value.as_array().into_iter().flatten());
    inner.fold(1, |sum: usize, inner| sum.saturating_add(count(inner, depth + 1)))
}

/// Maps are merged, and lists replaced.
fn merge(value: &mut Value, patch: &Value) {
    let Value::Object(changes) = patch else { return value.clone_from(patch) };
    if patch[DIRECTIVE] == "delete" {
        *value = Value::Null;
        return;
    }
    let mut map = match value.take() {
        Value::Object(map) if patch[DIRECTIVE] != "replace" => map,
        _ => Map::new(),
    };
    for (key, change) in changes.iter().filter(|(key, _)| *key != DIRECTIVE) {
        merge(map.entry(key).or_insert(Value::Null), change);
    }
    map.retain(|_, inner| !inner.is_null());
    *value = map.into();
}

/// The patch as it is, but for the kind and name by which it finds its object.
pub(crate) fn readdressed(body: &Value, object: &Object) -> Value {
    let mut new = body.clone();
    if object.is_migrated && fields::new_kind(body).is_some() {
        fields::redirect(&mut new);
    }
    if let Some([_, name]) = object.names.iter().find(|[old, _]| old == text(body, NAME)) {
        set(&mut new, NAME, name.as_str().into());
    }
    new
}

/// The arguments that a merge patch sets one by one, while it keeps the others.
pub(crate) fn merged_arguments<'a>(body: &'a Value, object: &Object) -> Option<&'a Map<String, Value>> {
    let arguments = at(body, object.eks_spec()?)[ARGUMENTS].as_object();
    arguments.filter(|arguments| !arguments.is_empty() && !body.to_string().contains(&format!("\"{DIRECTIVE}\"")))
}

/// Those arguments as a JSON patch. A merge patch would replace the whole list, and so miss later edits of the base.
pub(crate) fn flag_operations(body: &Value, before: &Object, after: &Object) -> Option<Value> {
    let list = format!("{}{FLAGS}", before.eks_spec()?);
    let (mut current, mut operations) = (before.new.clone(), Vec::new());
    at(&current, &list).as_array()?;
    for name in merged_arguments(body, before)?.keys() {
        let changes = on_flag(name, &list, at(&current, &list), at(&after.new, &list));
        current = applied(&changes.clone().into(), &current).ok()?;
        operations.extend(changes);
    }
    Some(operations.into())
}

/// `takes_flags` is false if [`flag_operations`] sets those.
pub(crate) fn as_merge(
    body: &Value,
    before: &Object,
    after: &Object,
    takes_flags: bool,
    notes: &mut Vec<Note>,
) -> Result<Value, NotRewritten> {
    let mut new = readdressed(body, before);
    let Some(spec) = before.eks_spec() else {
        let got = applied(&new, &before.new)?;
        if !after.means(&got) {
            mend(&mut new["spec"], &got["spec"], &after.new["spec"]);
        }
        return Ok(new);
    };
    let Some(given) = at(body, spec).as_object() else { return Ok(new) };
    let mut changes = json!({});
    for (field, value) in given {
        if let Some(name) = fields::carried_over(field).or((field == DIRECTIVE).then_some(DIRECTIVE)) {
            changes[name] = value.clone();
        }
    }
    for (field, place) in RESHAPED.into_iter().filter(|(_, place)| takes_flags || *place != FLAGS) {
        let [was, wanted] = [before, after].map(|object| at(at(&object.new, spec), place));
        let is_given = given.contains_key(field);
        if (is_given && !wanted.is_null()) || (was != wanted && (is_given || place != FLAGS)) {
            set(&mut changes, place, wanted.clone());
        }
    }
    let mut settings = given.clone();
    settings.remove(DIRECTIVE);
    let own = noted(settings.into(), spec, notes);
    if items(&changes, FLAGS).iter().any(|(_, flag)| !items(&own, FLAGS).iter().any(|(_, own)| own == flag)) {
        let text = "kustomize replaces a list whole, so this patch now repeats the other flags of its base";
        notes.push(Note::informs(&format!("{spec}/{ARGUMENTS}"), text));
    }
    set(&mut new, spec, changes);
    Ok(new)
}

/// Converts what a patch sets, with notes that point below `pointer`.
fn noted(settings: Value, pointer: &str, notes: &mut Vec<Note>) -> Value {
    let mut own = Vec::new();
    let converted = eks_config::convert(settings, &mut own);
    notes.extend(own.into_iter().map(|note| Note { pointer: format!("{pointer}{}", note.pointer), ..note }));
    converted
}

/// Changes a merge patch wherever its result is not the wanted one.
fn mend(patch: &mut Value, got: &Value, wanted: &Value) {
    let (Value::Object(changes), Value::Object(got_map), Value::Object(wanted_map)) = (&mut *patch, got, wanted) else {
        return patch.clone_from(wanted);
    };
    for key in got_map.keys().chain(wanted_map.keys()).filter(|key| got[key] != wanted[key]) {
        mend(changes.entry(key).or_insert(json!({})), &got[key], &wanted[key]);
    }
}

pub(crate) fn as_operations(
    body: &Value,
    before: &Object,
    context: Context,
    notes: &mut Vec<Note>,
) -> Result<Value, NotRewritten> {
    let (mut object, mut rewritten) = (before.clone(), Vec::new());
    for (pointer, operation) in items(body, "") {
        let mut after = object.patched_to(applied(&json!([operation]), &object.old)?, context)?;
        let operations = match object.eks_spec() {
            Some(spec) => on_config(operation, spec, &object, &after)?,
            None => vec![with_wanted_value(operation, &object, &after)],
        };
        if let (Some(spec), Some(value)) = (object.eks_spec(), operation.get("value")) {
            let mut settings = json!({});
            set(&mut settings, text(operation, "/path"), value.clone());
            noted(at(&settings, spec).clone(), &pointer, notes);
        }
        after.new = applied(&operations.clone().into(), &object.new).map_err(|_| NotRewritten::Patch)?;
        object = after;
        rewritten.extend(operations);
    }
    if rewritten.is_empty() {
        // kustomize takes no empty patch.
        rewritten.push(json!({"op": "test", "path": "/kind", "value": object.new["kind"]}));
    }
    Ok(rewritten.into())
}

/// The same operation, with the value that the migrated object must have there.
fn with_wanted_value(operation: &Value, before: &Object, after: &Object) -> Value {
    let mut new = operation.clone();
    let path = text(operation, "/path");
    let wanted = match path.strip_suffix("/-") {
        Some(list) => at(&after.new, list).as_array().and_then(|list| list.last()),
        None => after.new.pointer(path),
    };
    let is_right = applied(&json!([operation]), &before.new).is_ok_and(|got| after.means(&got));
    if let Some((value, wanted)) = new.get_mut("value").zip(wanted).filter(|_| !is_right) {
        value.clone_from(wanted);
    }
    new
}

fn on_config(operation: &Value, spec: &str, before: &Object, after: &Object) -> Result<Vec<Value>, NotRewritten> {
    let mut new = operation.clone();
    if let Some(from) = operation["from"].as_str() {
        let Reach::Same(from) = fields::reach(from, spec) else { return Err(NotRewritten::Patch) };
        new["from"] = from.into();
    }
    let (field, key) = match fields::reach(text(operation, "/path"), spec) {
        Reach::Whole => return Ok(vec![with_wanted_value(operation, before, after)]),
        Reach::Same(path) => {
            set(&mut new, "/path", path.into());
            return Ok(vec![with_wanted_value(&new, before, after)]);
        }
        Reach::Changed { field, key } => (field, key),
    };
    if !matches!(text(operation, "/op"), "add" | "replace" | "remove") {
        return Err(NotRewritten::Field(field.to_owned()));
    }
    let (mut operations, mut current) = (Vec::new(), before.new.clone());
    for (source, place) in RESHAPED {
        let path = format!("{spec}{place}");
        let (was, wanted) = (at(&before.new, &path), at(&after.new, &path));
        if source != field && (was == wanted || place == FLAGS) {
            continue;
        }
        let changes = match key {
            Some(name) if place == FLAGS && was.is_array() => on_flag(name, &path, was, wanted),
            _ if !wanted.is_null() => vec![adding(&current, &path, wanted)],
            _ if !was.is_null() => vec![json!({"op": "remove", "path": path})],
            _ => Vec::new(),
        };
        current = applied(&changes.clone().into(), &current).map_err(|_| NotRewritten::Patch)?;
        operations.extend(changes);
    }
    Ok(operations)
}

/// An index is tested first, so that a later edit of the base fails the build instead of losing another flag.
fn on_flag(name: &str, list: &str, was: &Value, wanted: &Value) -> Vec<Value> {
    let name = flag_name(&fields::flag(name, &json!("")));
    let find = |flags| items(flags, "").into_iter().find(|(_, flag)| flag_name(text(flag, "")) == name);
    let wanted = find(wanted).map(|(_, flag)| flag);
    let Some((index, old)) = find(was) else {
        return Vec::from_iter(wanted.map(|flag| json!({"op": "add", "path": format!("{list}/-"), "value": flag})));
    };
    let path = format!("{list}{index}");
    let change = match wanted {
        Some(flag) => json!({"op": "replace", "path": path, "value": flag}),
        None => json!({"op": "remove", "path": path}),
    };
    vec![json!({"op": "test", "path": path, "value": old}), change]
}

/// Adds a value together with the parents that the object lacks.
fn adding(object: &Value, path: &str, value: &Value) -> Value {
    match path.rsplit_once('/') {
        Some((parent, key)) if is_within(parent, "/spec") && at(object, parent).is_null() => {
            adding(object, parent, &json!({key: value}))
        }
        _ => json!({"op": "add", "path": path, "value": value}),
    }
}
