//! Parses a flag's value by its type.

use std::net::IpAddr;

use serde_json::{Map, Value, json};

use nodeadm_node::kubelet::go;

/// The error names the form that is wanted, to complete a fix that starts with "give".
pub fn parse(name: &str, kind: &str, text: &str) -> Result<Value, &'static str> {
    let as_is = |is_valid: bool| is_valid.then(|| json!(text));
    let (value, wanted) = match kind {
        "bool" => (go::boolean(text).map(Value::from), "true or false"),
        "int" => (go::integer(text).map(Value::from), "a whole number"),
        "int32" => (go::integer(text).and_then(|number| i32::try_from(number).ok()).map(Value::from), "a whole number"),
        "Level" => (level(text).map(Value::from), "a whole number, 0 or more"),
        "duration" => (as_is(go::duration(text).is_some()), "a time such as 30s, 5m or 24h"),
        "quantity" => (as_is(go::quantity(text).is_some()), "a quantity such as 100Mi"),
        "ip" => (as_is(text.is_empty() || text.parse::<IpAddr>().is_ok()), "an IP address"),
        "strings" | "[]v1.Taint" => (Some(text.split(',').filter(|_| !text.is_empty()).collect()), ""),
        // The flag replaces all of nodeadm's thresholds, so the advice names each of them.
        "mapStringString" if name == "eviction-hard" => (
            pairs(text, '<', |value| Some(value.into())),
            "thresholds such as memory.available<500Mi,nodefs.available<10%,nodefs.inodesFree<5%",
        ),
        "mapStringString" if name == "eviction-soft" => (
            pairs(text, '<', |value| Some(value.into())),
            "thresholds such as memory.available<500Mi, each with a time in --eviction-soft-grace-period",
        ),
        // This is the only map that takes a key with no value.
        "mapStringString" if name == "node-labels" => {
            let labels = entries(text).map(|entry| entry.split_once('=').unwrap_or((entry, "")));
            (Some(labels.map(|(key, value)| (key.trim(), value.trim())).collect()), "")
        }
        "mapStringString" => (pairs(text, '=', |value| Some(value.into())), "pairs such as a=1,b=2"),
        "mapStringBool" => {
            (pairs(text, '=', |value| go::boolean(value).map(Value::from)), "pairs such as A=true,B=false")
        }
        "colonSeparatedMultimapStringString" => {
            (pairs(text, ':', |value| Some(json!([value]))), "pairs such as a:1,b:2")
        }
        "pattern=N,..." => (modules(text), "pairs such as file=4"),
        "reserved-memory" => (reservations(text), "reservations such as 0:memory=1Gi;1:memory=1Gi"),
        _ => (as_is(true), ""),
    };
    value.ok_or(wanted)
}

fn level(text: &str) -> Option<i32> {
    text.parse().ok().filter(|_| text.starts_with(|first: char| first.is_ascii_digit()))
}

fn entries(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').filter(|entry| !entry.is_empty())
}

fn pairs(text: &str, separator: char, parse_value: fn(&str) -> Option<Value>) -> Option<Value> {
    let pair = |entry: &str| {
        let (key, value) = entry.split_once(separator)?;
        Some((key.trim().to_owned(), parse_value(value.trim())?))
    };
    entries(text).map(pair).collect::<Option<Map<_, _>>>().map(Value::Object)
}

fn modules(text: &str) -> Option<Value> {
    let module = |entry: &str| {
        let (pattern, verbosity) = entry.split_once('=').filter(|(pattern, _)| !pattern.is_empty())?;
        Some(json!({"filePattern": pattern, "verbosity": level(verbosity)?}))
    };
    entries(text).map(module).collect()
}

fn reservations(text: &str) -> Option<Value> {
    let reservation = |entry: &str| {
        let (node, limits) = entry.split_once(':')?;
        let limits =
            pairs(limits, '=', |size| go::quantity(size).map(|_| size.into())).filter(|limits| *limits != json!({}))?;
        Some(json!({"numaNode": node.parse::<i32>().ok()?, "limits": limits}))
    };
    text.split(';').filter(|_| !text.is_empty()).map(reservation).collect()
}
