//! Sprig's conversions and arithmetic.

use super::wrong_count;
use crate::topology::template::value::Value;
use crate::topology::template::{Outcome, error, unsupported};

pub const NAMES: &str = "int int64 float64 atoi add add1 sub mul div mod max min floor ceil";

pub fn call(name: &str, arguments: &[Value]) -> Outcome<Value> {
    let fold = |first, rest: &[Value], step: fn(i64, i64) -> i64| {
        rest.iter().try_fold(first, |total, next| Ok(step(total, to_int(next)?))).map(Value::Int64)
    };
    match (name, arguments) {
        ("int", [value]) => to_int(value).map(Value::Int),
        ("int64", [value]) => to_int(value).map(Value::Int64),
        ("float64", [value]) => Value::float(to_float(value)?),
        ("floor", [value]) => Value::float(to_float(value)?.floor()),
        ("ceil", [value]) => Value::float(to_float(value)?.ceil()),
        ("atoi", [text]) => match text.string()?.parse() {
            Ok(number) => Ok(Value::Int(number)),
            Err(_) if text.string()?.len() < 19 => Ok(Value::Int(0)),
            Err(_) => unsupported("`atoi` of a long text"),
        },
        ("add", _) => fold(0, arguments, i64::wrapping_add),
        ("add1", [_]) => fold(1, arguments, i64::wrapping_add),
        ("sub", [first, _]) => fold(to_int(first)?, &arguments[1..], i64::wrapping_sub),
        ("mul", [_, ..]) => fold(1, arguments, i64::wrapping_mul),
        ("max", [_, ..]) => fold(i64::MIN, arguments, i64::max),
        ("min", [_, ..]) => fold(i64::MAX, arguments, i64::min),
        ("div" | "mod", [_, divisor]) if to_int(divisor)? == 0 => error("division by zero"),
        ("div", [first, _]) => fold(to_int(first)?, &arguments[1..], i64::wrapping_div),
        ("mod", [first, _]) => fold(to_int(first)?, &arguments[1..], i64::wrapping_rem),
        _ => wrong_count(),
    }
}

/// Sprig takes whatever is no number for 0.
pub(crate) fn to_int(value: &Value) -> Outcome<i64> {
    match value {
        Value::Int(number) | Value::Int64(number) => Ok(*number),
        Value::Float(number) if number.abs() < 9e18 => Ok(*number as i64),
        Value::Float(_) => unsupported("a number this large"),
        Value::Bool(flag) => Ok(i64::from(*flag)),
        Value::String(text) => Ok(decimal(text)?.split('.').next().and_then(|whole| whole.parse().ok()).unwrap_or(0)),
        _ => Ok(0),
    }
}

fn to_float(value: &Value) -> Outcome<f64> {
    match value {
        Value::Float(number) => Ok(*number),
        Value::String(text) => Ok(decimal(text)?.parse().unwrap_or(0.0)),
        _ => to_int(value).map(|number| number as f64),
    }
}

/// The text if it is a short decimal number, or "0" if Go reads no number in it.
fn decimal(text: &str) -> Outcome<&str> {
    let digits = text.strip_prefix(['-', '+']).unwrap_or(text);
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let octal = whole.len() > 1 && whole.starts_with('0');
    if whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit()) && !octal && whole.len() < 19 {
        return Ok(text);
    }
    let special = ["inf", "infinity", "nan"].iter().any(|word| digits.eq_ignore_ascii_case(word));
    if special || digits.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
        return unsupported("converting text that is not a plain decimal number");
    }
    Ok("0")
}
