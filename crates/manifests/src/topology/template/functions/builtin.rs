//! Go's own functions, and sprig's that choose between values.

use std::cmp::Ordering;

use super::wrong_count;
use crate::topology::template::value::Value;
use crate::topology::template::{Outcome, error, format, unsupported};

pub const NAMES: &str = "and or eq ne lt le gt ge not len index print println printf \
    default empty coalesce all any ternary fail kindIs kindOf";

pub fn call(name: &str, arguments: &[Value]) -> Outcome<Value> {
    Ok(match (name, arguments) {
        // The caller has stopped at any earlier argument that settles the answer.
        ("and" | "or", [.., last]) => last.clone(),
        ("eq", [left, others @ ..]) if !others.is_empty() => {
            others.iter().try_fold(false, |found, right| if found { Ok(true) } else { equal(left, right) })?.into()
        }
        ("ne", [left, right]) => (!equal(left, right)?).into(),
        ("lt", [left, right]) => order(left, right)?.is_lt().into(),
        ("le", [left, right]) => order(left, right)?.is_le().into(),
        ("gt", [left, right]) => order(left, right)?.is_gt().into(),
        ("ge", [left, right]) => order(left, right)?.is_ge().into(),
        ("not" | "empty", [value]) => (!value.is_true()).into(),
        ("len", [value]) => Value::Int(length(value)? as i64),
        ("index", [Value::Missing | Value::Null, ..]) => return error("there is nothing to index"),
        ("index", [subject, keys @ ..]) => keys.iter().try_fold(subject, index)?.clone(),
        ("print", _) => print(arguments)?.into(),
        ("println", _) => (arguments.iter().map(format::text).collect::<Outcome<Vec<_>>>()?.join(" ") + "\n").into(),
        ("printf", [pattern, rest @ ..]) => format::printf(pattern.string()?, rest)?.into(),
        ("default", [fallback, given @ ..]) => given.first().filter(|v| v.is_true()).unwrap_or(fallback).clone(),
        ("coalesce", _) => arguments.iter().find(|value| value.is_true()).cloned().unwrap_or(Value::Missing),
        ("all", _) => arguments.iter().all(Value::is_true).into(),
        ("any", _) => arguments.iter().any(Value::is_true).into(),
        ("ternary", [yes, no, Value::Bool(condition)]) => if *condition { yes } else { no }.clone(),
        ("ternary", [_, _, condition]) => return condition.mismatch("a bool"),
        ("fail", [_]) => return error("the template stops itself"),
        ("kindIs", [expected, value]) => (expected.string()? == kind(value)?).into(),
        ("kindOf", [value]) => kind(value)?.into(),
        _ => return wrong_count(),
    })
}

fn equal(left: &Value, right: &Value) -> Outcome<bool> {
    match (left, right) {
        _ if left.is_nil() || right.is_nil() => Ok(left.is_nil() && right.is_nil()),
        (Value::Bool(left), Value::Bool(right)) => Ok(left == right),
        _ => order(left, right).map(Ordering::is_eq),
    }
}

fn order(left: &Value, right: &Value) -> Outcome<Ordering> {
    match (left, right) {
        (Value::Int(left) | Value::Int64(left), Value::Int(right) | Value::Int64(right)) => Ok(left.cmp(right)),
        (Value::Float(left), Value::Float(right)) => Ok(left.total_cmp(right)),
        (Value::String(left), Value::String(right)) => Ok(left.cmp(right)),
        (Value::Record(_), Value::Record(_)) => unsupported("comparing results of `split` or `semver`"),
        _ => error(format!("cannot compare {} with {}", left.type_name(), right.type_name())),
    }
}

fn length(value: &Value) -> Outcome<usize> {
    match value {
        Value::String(text) => Ok(text.len()),
        Value::List(items) | Value::Unordered(items) => Ok(items.len()),
        Value::Map(map) => map.values().try_fold(0, |count, item| item.known().map(|_| count + 1)),
        _ => value.plain()?.mismatch("a string, a list or a map"),
    }
}

fn index<'a>(subject: &'a Value, key: &Value) -> Outcome<&'a Value> {
    match (subject, key) {
        (Value::Map(map), _) => Ok(map.get(key.string()?).unwrap_or(&Value::Null)),
        (Value::List(items), Value::Int(at) | Value::Int64(at)) => {
            usize::try_from(*at).ok().and_then(|at| items.get(at)).map_or_else(|| error("out of range"), Ok)
        }
        (Value::List(_), _) => key.mismatch("an int (convert it with `int`)"),
        (Value::String(_), Value::Int(_) | Value::Int64(_)) => unsupported("a byte of a string"),
        _ => subject.plain()?.mismatch("a list or a map"),
    }
}

/// Go puts a space between two operands if neither is a string.
fn print(arguments: &[Value]) -> Outcome<String> {
    let mut output = String::new();
    let mut after_string = true;
    for argument in arguments {
        let is_string = matches!(argument, Value::String(_));
        if !is_string && !after_string {
            output.push(' ');
        }
        output += &format::text(argument)?;
        after_string = is_string;
    }
    Ok(output)
}

fn kind(value: &Value) -> Outcome<&'static str> {
    Ok(match value {
        Value::Missing | Value::Null => "invalid",
        Value::Bool(_) => "bool",
        Value::Int(_) => "int",
        Value::Float(_) => "float64",
        Value::String(_) => "string",
        Value::List(_) | Value::Unordered(_) => "slice",
        Value::Map(_) => "map",
        _ => return unsupported("the kind of a computed value"),
    })
}
