//! Sprig's functions for strings.

use super::wrong_count;
use crate::topology::template::value::Value;
use crate::topology::template::{Outcome, budget, error, format, unsupported};

pub const NAMES: &str = "toString quote squote cat trim trimAll trimPrefix trimSuffix upper lower title nospace \
    contains hasPrefix hasSuffix replace repeat indent nindent trunc substr split splitList";

pub fn call(name: &str, arguments: &[Value]) -> Outcome<Value> {
    let spaced = |each: fn(String) -> Outcome<String>| -> Outcome<Value> {
        let words = arguments.iter().filter(|value| !value.is_nil()).map(|value| each(format::text(value)?));
        Ok(words.collect::<Outcome<Vec<_>>>()?.join(" ").into())
    };
    Ok(match (name, arguments) {
        ("toString", [value]) => format::text(value)?.into(),
        ("quote", _) => spaced(|text| format::quoted(&text))?,
        ("squote", _) => spaced(|text| Ok(format!("'{text}'")))?,
        ("cat", _) => spaced(Ok)?,
        ("trim", [text]) => text.string()?.trim().into(),
        ("trimAll", [set, text]) => {
            let set: std::collections::BTreeSet<char> = set.string()?.chars().collect();
            text.string()?.trim_matches(|character| set.contains(&character)).into()
        }
        ("trimPrefix", [part, text]) => text.string()?.strip_prefix(part.string()?).unwrap_or(text.string()?).into(),
        ("trimSuffix", [part, text]) => text.string()?.strip_suffix(part.string()?).unwrap_or(text.string()?).into(),
        ("upper", [text]) => ascii(text)?.to_ascii_uppercase().into(),
        ("lower", [text]) => ascii(text)?.to_ascii_lowercase().into(),
        ("title", [text]) => title(ascii(text)?).into(),
        ("nospace", [text]) => ascii(text)?.replace(char::is_whitespace, "").into(),
        ("contains", [part, text]) => text.string()?.contains(part.string()?).into(),
        ("hasPrefix", [part, text]) => text.string()?.starts_with(part.string()?).into(),
        ("hasSuffix", [part, text]) => text.string()?.ends_with(part.string()?).into(),
        ("replace", [old, new, text]) => replace(text.string()?, old.string()?, new.string()?)?.into(),
        ("repeat", [count, text]) => repeat(text.string()?, count.int()?)?.into(),
        ("indent" | "nindent", [count, text]) => {
            let margin = format!("\n{}", repeat(" ", count.int()?)?);
            let indented = replace(&format!("\n{}", text.string()?), "\n", &margin)?;
            indented[usize::from(name == "indent")..].into()
        }
        ("trunc", [count, text]) => {
            let (count, text) = (count.int()?, text.string()?);
            let length = text.len() as i64;
            if count < 0 { bytes(text, (length + count).max(0), length)? } else { bytes(text, 0, count.min(length))? }
        }
        ("substr", [start, end, text]) => {
            let (start, end, text) = (start.int()?, end.int()?, text.string()?);
            let length = text.len() as i64;
            bytes(text, start.max(0), if start >= 0 && !(0..=length).contains(&end) { length } else { end })?
        }
        ("splitList", [separator, text]) => Value::List(split(text.string()?, separator.string()?)?),
        ("split", [separator, text]) => match split(text.string()?, separator.string()?)? {
            parts if parts.is_empty() => return unsupported("splitting nothing by nothing"),
            parts => Value::Record(parts.into_iter().enumerate().map(|(at, part)| (format!("_{at}"), part)).collect()),
        },
        _ => return wrong_count(),
    })
}

fn ascii(value: &Value) -> Outcome<&str> {
    let text = value.string()?;
    if text.is_ascii() { Ok(text) } else { unsupported("changing the case or spaces of text that is not ASCII") }
}

fn title(text: &str) -> String {
    let words = text.split_inclusive(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    words.map(|word| word[..1].to_ascii_uppercase() + &word[1..]).collect()
}

fn replace(text: &str, old: &str, new: &str) -> Outcome<String> {
    budget::allow_text(text.matches(old).count().saturating_mul(new.len()))?;
    Ok(text.replace(old, new))
}

fn repeat(text: &str, count: i64) -> Outcome<String> {
    let Ok(count) = usize::try_from(count) else { return error("the count is negative") };
    budget::allow_text(text.len().saturating_mul(count))?;
    Ok(text.repeat(count))
}

fn bytes(text: &str, start: i64, end: i64) -> Outcome<Value> {
    if start > end || end > text.len() as i64 {
        return error("out of range");
    }
    text.get(start as usize..end as usize)
        .map_or_else(|| unsupported("cutting a character in two"), |part| Ok(part.into()))
}

fn split(text: &str, separator: &str) -> Outcome<Vec<Value>> {
    if separator.is_empty() { Value::strings(text.matches(|_| true)) } else { Value::strings(text.split(separator)) }
}
