//! The type of an unquoted scalar in YAML 1.1 as Go reads it, where `0644` is 420 and `no` is false.

use serde_json::Value;

use crate::kubelet::go;

pub(super) fn resolve(text: &str) -> Value {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => true.into(),
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => false.into(),
        _ => number(text).unwrap_or_else(|| text.into()),
    }
}

fn number(text: &str) -> Option<Value> {
    if !text.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first)) {
        return None;
    }
    let digits = if text.starts_with('.') { text.to_owned() } else { text.replace('_', "") };
    if let Some(whole) = go::integer(&digits).map(Value::from).or_else(|| digits.parse::<u64>().ok().map(Value::from)) {
        return Some(whole);
    }
    let float = digits.parse::<f64>().ok().filter(|float| float.is_finite())?;
    // Kubernetes converts YAML to JSON, which writes 1.0 as 1.
    Some(if float.fract() == 0.0 && float.abs() < 9e15 { (float as i64).into() } else { float.into() })
}
