//! Runs a rewritten template in gtmpl-ng, and carries our values in and out of it.

use std::cell::Cell;
use std::collections::HashMap;

use gtmpl_ng::{Context, ExecError, FuncError, Limits, Number, NumberKind, ParseError, Template, Value as Carried};

use super::value::{Map, Value};
use super::{Failure, Outcome, budget, error, format, functions, unknown, unsupported};

// Keys that no template can write as a field.
const UNORDERED: &str = "-unordered";
const UNKNOWABLE: &str = "-unknowable";

thread_local! {
    // gtmpl-ng flattens a function's error to text, so the failure itself waits here.
    static FAILURE: Cell<Option<Failure>> = const { Cell::new(None) };
}

pub fn run(rewritten: &str, data: Value) -> Outcome<String> {
    let mut template = Template::with_name("tpl");
    template.limits =
        Limits::unlimited().with_total_iterations(budget::ITERATIONS).with_output_bytes(budget::TEXT_BYTES);
    template.add_func("_call", |arguments| hook(arguments, call));
    template.add_func("_read", |arguments| hook(arguments, |values| last(values).known().cloned()));
    template.add_func("_result", |arguments| hook(arguments, result));
    template.add_func("_print", |arguments| hook(arguments, print));
    template.add_func("_range", |arguments| hook(arguments, range));
    template.add_func("_range_pairs", |arguments| hook(arguments, range_pairs));
    template.add_func("_string", |arguments| hook(arguments, string));
    template.add_func("_int", |arguments| hook(arguments, int));
    template.add_func("_float", |arguments| hook(arguments, float));
    template.add_func("_not_a_function", |arguments| hook(arguments, not_a_function));
    match template.parse(rewritten) {
        Ok(()) => {}
        Err(ParseError::MaxParseDepth(_)) => return budget::exceeded("nesting"),
        Err(_) => return error("the template does not parse: check its blocks, their `end`s and its `$` variables"),
    }
    let rendered = template.render(&Context::from(encode(data)));
    let failure = FAILURE.take();
    rendered.or_else(|cause| failure.map_or_else(|| explain(&cause), Err))
}

/// gtmpl-ng's own messages can hold values, so none is passed on.
fn explain(cause: &ExecError) -> Outcome<String> {
    match cause {
        ExecError::Structured(cause) if cause.message == ExecError::OnlyMapsAndObjectsHaveFields.to_string() => {
            error("the template reads a field of something that is not a map")
        }
        ExecError::OutputTooLarge { .. } => budget::exceeded("text"),
        _ => unknown("the template goes over a limit, or reads a field or calls a template that we cannot follow"),
    }
}

fn hook(arguments: &[Carried], function: fn(&[Value]) -> Outcome<Value>) -> Result<Carried, FuncError> {
    let values: Outcome<Vec<_>> = arguments.iter().map(|argument| decode(argument, 0)).collect();
    values.and_then(|values| function(&values)).map(encode).map_err(|failure| {
        FAILURE.set(Some(failure));
        FuncError::UnableToConvertFromValue
    })
}

fn last(values: &[Value]) -> &Value {
    values.last().unwrap_or(&Value::Missing)
}

fn call(values: &[Value]) -> Outcome<Value> {
    let [Value::String(name), arguments @ ..] = values else { return unsupported("this call") };
    match functions::call(name, arguments) {
        Err(Failure::Error(message)) => error(format!("`{name}`: {message}")),
        outcome => outcome?.known().cloned(),
    }
}

fn result(values: &[Value]) -> Outcome<Value> {
    Ok(if last(values).is_nil() { Value::Missing } else { last(values).clone() })
}

fn print(values: &[Value]) -> Outcome<Value> {
    Ok(if last(values).is_nil() { "<no value>".into() } else { format::text(last(values))?.into() })
}

fn range(values: &[Value]) -> Outcome<Value> {
    match last(values) {
        Value::Int(..0) => unsupported("a range over a negative number"),
        count @ Value::Int(_) => Ok(count.clone()),
        Value::Int64(_) => unsupported("a range over an int64"),
        _ => range_pairs(values),
    }
}

fn range_pairs(values: &[Value]) -> Outcome<Value> {
    let subject = last(values);
    match subject {
        Value::Missing | Value::Null | Value::List(_) => {}
        Value::Map(map) => map.values().try_for_each(|item| item.known().map(drop))?,
        _ => return error(format!("`range` cannot go over {}", subject.plain()?.type_name())),
    }
    Ok(subject.clone())
}

fn string(values: &[Value]) -> Outcome<Value> {
    let bytes = hex::decode(last(values).string()?).unwrap_or_default();
    Ok(String::from_utf8_lossy(&bytes).as_ref().into())
}

fn int(values: &[Value]) -> Outcome<Value> {
    last(values).string()?.parse().map(Value::Int).or_else(|_| unsupported("a number this large"))
}

fn float(values: &[Value]) -> Outcome<Value> {
    Value::float(last(values).string()?.parse().unwrap_or(f64::NAN))
}

/// Arguments were given to something that is no function. The first value is the map that it is a field of, if known.
fn not_a_function(values: &[Value]) -> Outcome<Value> {
    match values.first() {
        Some(Value::Map(_)) => error("the template gives arguments to a field, which is not a function"),
        _ => unsupported("a method, or an argument to something that is not a function,"),
    }
}

fn encode(value: Value) -> Carried {
    let entries = |map: Map| map.into_iter().map(|(key, item)| (key, encode(item))).collect();
    let tagged = |tag: &str, value| Carried::Object(HashMap::from([(tag.to_owned(), encode(value))]));
    match value {
        Value::Missing => Carried::NoValue,
        Value::Null => Carried::Nil,
        Value::Bool(flag) => Carried::Bool(flag),
        // gtmpl-ng makes a range's indexes unsigned, so unsigned stands for `int`, in two's complement.
        Value::Int(number) => Carried::Number(Number::unsigned(number.cast_unsigned())),
        Value::Int64(number) => Carried::Number(Number::signed(number)),
        // gtmpl-ng takes every float for true, and an empty object for false.
        Value::Float(0.0) => Carried::Object(HashMap::new()),
        Value::Float(number) => Carried::Number(Number::float(number)),
        Value::String(text) => Carried::String(text),
        Value::List(items) => Carried::Array(items.into_iter().map(encode).collect()),
        Value::Map(map) => Carried::Map(entries(map)),
        Value::Record(map) => Carried::Object(entries(map)),
        Value::Unordered(items) => tagged(UNORDERED, Value::List(items)),
        Value::Unknowable(what) => tagged(UNKNOWABLE, what.into()),
    }
}

/// Every value that a template reads or makes comes through here, so this is where it is paid for.
fn decode(carried: &Carried, depth: usize) -> Outcome<Value> {
    budget::allow_depth(depth)?;
    budget::spend(budget::VALUE_BYTES)?;
    let text = |text: &String| budget::spend(text.len()).map(|()| text.clone());
    let entries = |map: &HashMap<String, Carried>| -> Outcome<Map> {
        map.iter().map(|(key, item)| Ok((text(key)?, decode(item, depth + 1)?))).collect()
    };
    Ok(match carried {
        Carried::NoValue => Value::Missing,
        Carried::Nil => Value::Null,
        Carried::Bool(flag) => Value::Bool(*flag),
        Carried::Number(number) => match number.kind() {
            NumberKind::Unsigned(number) => Value::Int(number.cast_signed()),
            NumberKind::Signed(number) => Value::Int64(number),
            NumberKind::Float(number) => Value::Float(number),
        },
        Carried::String(string) => Value::String(text(string)?),
        Carried::Array(items) => Value::List(items.iter().map(|item| decode(item, depth + 1)).collect::<Outcome<_>>()?),
        Carried::Map(map) => Value::Map(entries(map)?),
        Carried::Object(map) if map.is_empty() => Value::Float(0.0),
        Carried::Object(map) => {
            let mut map = entries(map)?;
            match (map.remove(UNORDERED), map.remove(UNKNOWABLE)) {
                (Some(Value::List(items)), _) => Value::Unordered(items),
                (_, Some(Value::String(what))) => Value::Unknowable(what),
                _ => Value::Record(map),
            }
        }
        _ => return unsupported("a function as a value"),
    })
}
