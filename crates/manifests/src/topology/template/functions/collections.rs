//! Sprig's functions for lists and maps.

use super::{nil_list, numbers, wrong_count};
use crate::topology::template::value::{Map, Value};
use crate::topology::template::{Outcome, budget, error, format, unsupported};

pub(crate) const LIST_NAMES: &str = "list tuple append push prepend concat first last rest initial reverse compact uniq \
    without has slice join sortAlpha toStrings until";
pub(crate) const MAP_NAMES: &str = "dict get hasKey dig pluck pick omit keys values";

pub(crate) fn call_list(name: &str, arguments: &[Value]) -> Outcome<Value> {
    let items = match (name, arguments) {
        ("list" | "tuple", _) => arguments.iter().map(Value::stored).collect(),
        ("append" | "push", [list, item]) => [list.list()?, &[item.stored()]].concat(),
        ("prepend", [list, item]) => [&[item.stored()], list.list()?].concat(),
        ("concat", _) => match arguments.iter().map(Value::list).collect::<Outcome<Vec<_>>>()?.concat() {
            items if items.is_empty() => return nil_list(),
            items => items,
        },
        ("first", [list]) => return Ok(list.list()?.first().cloned().unwrap_or(Value::Missing)),
        ("last", [list]) => return Ok(list.list()?.last().cloned().unwrap_or(Value::Missing)),
        ("rest", [list]) => list.list()?.split_first().map_or_else(nil_list, |(_, rest)| Ok(rest.to_vec()))?,
        ("initial", [list]) => list.list()?.split_last().map_or_else(nil_list, |(_, rest)| Ok(rest.to_vec()))?,
        ("reverse", [list]) => list.list()?.iter().rev().cloned().collect(),
        ("compact", [list]) => list.list()?.iter().filter(|item| item.is_true()).cloned().collect(),
        ("uniq", [list]) => {
            let mut kept = Vec::new();
            for item in list.list()? {
                if !contains(&kept, item)? {
                    kept.push(item.clone());
                }
            }
            kept
        }
        ("without", [list, unwanted @ ..]) => {
            let mut kept = Vec::new();
            for item in list.list()? {
                if !contains(unwanted, item)? {
                    kept.push(item.clone());
                }
            }
            kept
        }
        ("has", [_, Value::Missing | Value::Null]) => return Ok(false.into()),
        ("has", [item, Value::Unordered(items)]) => return contains(items, item).map(Value::from),
        ("has", [item, list]) => return contains(list.list()?, item).map(Value::from),
        ("slice", [list, bounds @ ..]) => return slice(list.list()?, bounds),
        ("join", [separator, list]) => {
            let (separator, texts) = (separator.string()?, texts(list)?);
            budget::allow_text(separator.len().saturating_mul(texts.len()))?;
            return Ok(texts.join(separator).into());
        }
        ("sortAlpha", [Value::List(items) | Value::Unordered(items)]) => {
            let mut texts = texts(&Value::List(items.clone()))?;
            texts.sort();
            texts.into_iter().map(Value::from).collect()
        }
        ("sortAlpha", [other]) => vec![format::text(other)?.into()],
        ("toStrings", [list]) => texts(list)?.into_iter().map(Value::from).collect(),
        ("until", [count]) => {
            let count = count.int()?;
            let length = usize::try_from(count.unsigned_abs()).unwrap_or(usize::MAX);
            budget::spend(length.saturating_mul(budget::VALUE_BYTES))?;
            (0..count.abs()).map(|at| Value::Int(at * count.signum())).collect()
        }
        _ => return wrong_count(),
    };
    Ok(Value::List(items))
}

/// `reflect.DeepEqual` tells apart types that we do not: `[]string` from `[]any`, and `uint64` from `int64`.
fn contains(items: &[Value], wanted: &Value) -> Outcome<bool> {
    let length = if let Value::String(text) = wanted { text.len() } else { 0 };
    budget::spend(items.len().saturating_mul(length + 1))?;
    if matches!(wanted.plain()?, Value::List(_) | Value::Map(_) | Value::Int64(_)) {
        return unsupported("searching for a list, a map or an int64");
    }
    Ok(items.iter().any(|item| item == wanted || item.is_nil() && wanted.is_nil()))
}

fn slice(items: &[Value], bounds: &[Value]) -> Outcome<Value> {
    if items.is_empty() {
        return Ok(Value::Missing);
    }
    let length = items.len() as i64;
    let start = bounds.first().map_or(Ok(0), numbers::to_int)?;
    let end = bounds.get(1).map_or(Ok(length), numbers::to_int)?;
    if start < 0 || end < start {
        return error("out of range");
    }
    if end > length {
        // Go allows it up to the slice's capacity.
        return unsupported("a slice past the end of a list");
    }
    Ok(Value::List(items[start as usize..end as usize].to_vec()))
}

fn texts(list: &Value) -> Outcome<Vec<String>> {
    let items = if let Value::List(items) = list { items.as_slice() } else { std::slice::from_ref(list) };
    items.iter().filter(|item| !item.is_nil()).map(format::text).collect()
}

pub(crate) fn call_map(name: &str, arguments: &[Value]) -> Outcome<Value> {
    Ok(match (name, arguments) {
        ("dict", _) => {
            let entry = |pair: &[Value]| Ok((format::text(&pair[0])?, pair.get(1).map_or("".into(), Value::stored)));
            let mut map = Map::new();
            for pair in arguments.chunks(2) {
                map.extend([entry(pair)?]);
            }
            Value::Map(map)
        }
        ("get", [map, key]) => map.map()?.get(key.string()?).cloned().unwrap_or("".into()),
        ("hasKey", [map, key]) => map.map()?.get(key.string()?).map(Value::known).transpose()?.is_some().into(),
        ("dig", [keys @ .., fallback, map]) if !keys.is_empty() => dig(keys, map)?.unwrap_or(fallback).clone(),
        ("pluck", [key, maps @ ..]) => {
            let key = key.string()?;
            let mut found = Vec::new();
            for map in maps {
                found.extend(map.map()?.get(key).map(Value::known).transpose()?.cloned());
            }
            Value::List(found)
        }
        ("pick" | "omit", [map, keys @ ..]) => {
            let keys = keys.iter().map(Value::string).collect::<Outcome<std::collections::BTreeSet<_>>>()?;
            let mut map = map.map()?.into_owned();
            map.retain(|key, _| keys.contains(key.as_str()) == (name == "pick"));
            map.values().try_for_each(|item| item.known().map(drop))?;
            Value::Map(map)
        }
        ("keys", _) | ("values", [_]) => {
            let mut items = Vec::new();
            for map in arguments {
                for (key, item) in map.map()?.iter() {
                    item.known()?;
                    items.push(if name == "keys" { key.as_str().into() } else { item.clone() });
                }
            }
            if items.len() > 1 { Value::Unordered(items) } else { Value::List(items) }
        }
        _ => return wrong_count(),
    })
}

fn dig<'a>(keys: &[Value], mut place: &'a Value) -> Outcome<Option<&'a Value>> {
    for key in keys.iter().map(Value::string).collect::<Outcome<Vec<_>>>()? {
        let Value::Map(map) = place.known()? else { return place.mismatch("a map") };
        let Some(next) = map.get(key) else { return Ok(None) };
        place = next;
    }
    Ok(Some(place))
}
