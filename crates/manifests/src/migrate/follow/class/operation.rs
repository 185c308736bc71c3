//! Rewrites one operation of a class's patch.

use serde_json::{Value, json};

use super::flags::{Flags, last_one_counts};
use super::source::Source;
use crate::migrate::eks_config;
use crate::migrate::follow::fields::{self, ARGUMENTS, FLAGS, RESHAPED, Reach, TEMPLATE_SPEC};
use crate::migrate::follow::launch;
use crate::migrate::follow::left::NotRewritten;
use crate::migrate::follow::pointer::{at, set, text};
use crate::migrate::manifest::Note;

/// Cluster API refuses a longer path.
const MOST_PATH_BYTES: usize = 512;

/// `None` if it has nothing more to do.
pub(crate) fn on_config(old: &Value, flags: &mut Flags, notes: &mut Vec<Note>) -> Result<Option<Value>, NotRewritten> {
    let source = (old["op"] != "remove").then(|| Source::of(old));
    let (field, key) = match fields::reach(text(old, "/path"), TEMPLATE_SPEC) {
        Reach::Changed { field, key } => (field, key),
        Reach::Whole => return Err(NotRewritten::Field("the spec".to_owned())),
        Reach::Same(path) => {
            let mut new = old.clone();
            if path != old["path"] {
                notes.push(Note::informs("", "its commands now stop at the first error or unset variable"));
            }
            set(&mut new, "/path", path.into());
            return Ok(Some(new));
        }
    };
    let left = || NotRewritten::Field(field.to_owned());
    let value = match &source {
        Some(Source::Literal(value)) => value.clone(),
        // Stand-ins of the right type, for the notes that do not depend on the value.
        _ if field == ARGUMENTS && key.is_none() => json!({}),
        _ => json!("a variable's value"),
    };
    let spec = key.map_or_else(|| json!({field: value}), |key| json!({field: {key: value}}));
    let converted = eks_config::convert(spec, notes);
    let Some((_, destination)) = RESHAPED.iter().find(|(known, _)| *known == field) else { return Ok(None) };
    let path = format!("{TEMPLATE_SPEC}{destination}");

    let source = match (field, key, source) {
        (ARGUMENTS, Some(name), source) => return on_flag(name.trim_start_matches('-'), source, flags).map(Some),
        (ARGUMENTS, None, source) => {
            let list = source.map_or(Some(Source::Literal(json!([]))), |map| map.flags()).ok_or_else(left)?;
            *flags = if let Source::Literal(list) = &list { Flags::of(list) } else { Flags::default() };
            list
        }
        ("dnsClusterIP" | "serviceIPV6Cidr", None, None) => return Ok(Some(json!({"op": "remove", "path": path}))),
        (_, None, Some(Source::Literal(_))) if !at(&converted, destination).is_null() => {
            Source::Literal(at(&converted, destination).clone())
        }
        ("serviceIPV6Cidr", None, Some(source)) => source,
        ("dnsClusterIP", None, Some(source)) => source.addresses().ok_or_else(left)?,
        _ => return Err(left()),
    };
    Ok(Some(source.added_at(&path)))
}

fn on_flag(name: &str, value: Option<Source>, flags: &mut Flags) -> Result<Value, NotRewritten> {
    let list = format!("{TEMPLATE_SPEC}{FLAGS}");
    let flag = value.map(|value| value.flag(name).ok_or(NotRewritten::Field(ARGUMENTS.to_owned()))).transpose()?;
    let name = name.replace('_', "-");
    let is_new = !flags.may_hold(&name);
    flags.set(&name, flag.clone());
    match (flag, flags.whole()) {
        (Some(flag), whole) if is_new || (whole.is_none() && last_one_counts(&name)) => {
            Ok(flag.added_at(&format!("{list}/-")))
        }
        (_, Some(whole)) => Ok(whole.added_at(&list)),
        _ => Err(NotRewritten::Flag(name)),
    }
}

/// The place that a rewritten operation needs in the template, and what stands there when nothing else does.
pub(crate) fn needed_parent(operation: &Value) -> Option<(String, Value)> {
    let (parent, last) = text(operation, "/path").rsplit_once('/')?;
    let is_new =
        ["/kubelet", "/cluster", "/containerd"].iter().any(|new| parent.starts_with(&format!("{TEMPLATE_SPEC}{new}")));
    is_new.then(|| (parent.to_owned(), if last == "-" { json!([]) } else { json!({}) }))
}

/// Rewrites an operation that reaches the image or cloudInit of a machine template.
pub(crate) fn on_launch_settings(old: &Value, kind: &str) -> Result<Value, NotRewritten> {
    let (path, Source::Literal(value)) = (text(old, "/path"), Source::of(old)) else {
        return Err(NotRewritten::Launch);
    };
    if path.len() > MOST_PATH_BYTES {
        return Err(NotRewritten::Launch);
    }
    let mut patched = json!({});
    set(&mut patched, path, value.clone());
    let corrected = launch::corrected(kind, &Value::Null, patched)?;
    if value.is_null() || at(&corrected, path).is_null() {
        return Err(NotRewritten::Launch);
    }
    let mut new = old.clone();
    set(&mut new, "/value", at(&corrected, path).clone());
    Ok(new)
}
