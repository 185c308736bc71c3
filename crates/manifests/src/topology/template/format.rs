//! Values as Go's `fmt`, `strconv` and `encoding/json` write them.

use super::value::Value;
use super::{Outcome, budget, unsupported};

/// `%v`.
pub fn text(value: &Value) -> Outcome<String> {
    value.plain().map(plain_text)
}

fn plain_text(value: &Value) -> String {
    match value {
        Value::Bool(flag) => flag.to_string(),
        Value::Int(number) | Value::Int64(number) => number.to_string(),
        Value::Float(number) => float(*number),
        Value::String(text) => text.clone(),
        Value::List(items) => format!("[{}]", items.iter().map(plain_text).collect::<Vec<_>>().join(" ")),
        Value::Map(map) => {
            let entries: Vec<_> = map.iter().map(|(key, item)| format!("{key}:{}", plain_text(item))).collect();
            format!("map[{}]", entries.join(" "))
        }
        _ => "<nil>".to_owned(),
    }
}

fn float(number: f64) -> String {
    let plain = number == 0.0 || (1e-4..1e6).contains(&number.abs());
    if plain { number.to_string() } else { exponent(number, 2) }
}

/// The shortest digits that read back as this number, with an exponent of at least `width` digits.
fn exponent(number: f64, width: usize) -> String {
    let text = format!("{number:e}");
    let (digits, power) = text.split_once('e').unwrap_or((&text, "0"));
    let (sign, power) = power.strip_prefix('-').map_or(('+', power), |power| ('-', power));
    format!("{digits}e{sign}{power:0>width$}")
}

/// `%q`.
pub fn quoted(text: &str) -> Outcome<String> {
    let mut output = String::from('"');
    for character in text.chars() {
        match character {
            '"' | '\\' | '\n' | '\r' | '\t' => output.extend(character.escape_default()),
            // Blocks in which every version of Unicode has only printable characters.
            ' '..='~' | '¡'..='¬' | '®'..='˿' | 'Ѐ'..='ӿ' | '‐'..='‧' | 'ぁ'..='ゖ' | 'ァ'..='ヿ' | '一'..='龥' =>
            {
                output.push(character);
            }
            _ => return unsupported("quoting a control character or a rare one"),
        }
    }
    Ok(output + "\"")
}

pub(crate) fn printf(format: &str, arguments: &[Value]) -> Outcome<String> {
    let mut output = String::new();
    let mut arguments = arguments.iter();
    let mut rest = format;
    while let Some((before, directive)) = rest.split_once('%') {
        output += before;
        let tail = directive.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
        let size = &directive[..directive.len() - tail.len()];
        let mut characters = tail.chars();
        let verb = characters.next();
        rest = characters.as_str();
        output += &match (size, verb) {
            ("", Some('%')) => "%".to_owned(),
            (_, Some(verb)) if let Some(argument) = arguments.next() => formatted(size, verb, argument)?,
            _ => return unsupported("`printf` with too few arguments"),
        };
        budget::allow_text(output.len())?;
    }
    if arguments.next().is_some() { unsupported("`printf` with too many arguments") } else { Ok(output + rest) }
}

fn formatted(size: &str, verb: char, argument: &Value) -> Outcome<String> {
    let small = |digits: &str| digits.parse::<u8>().ok().map(usize::from);
    Ok(match (size, verb, argument) {
        ("", 'v', _) | ("", 's', Value::String(_)) | ("", 't', Value::Bool(_)) => text(argument)?,
        ("", 'd', Value::Int(_) | Value::Int64(_)) => text(argument)?,
        ("", 'q', Value::String(text)) => quoted(text)?,
        (_, 'd', Value::Int(number) | Value::Int64(number)) if let Some(width) = small(size) => {
            if size.starts_with('0') { format!("{number:0width$}") } else { format!("{number:width$}") }
        }
        ("", 'f', Value::Float(number)) => format!("{number:.6}"),
        (_, 'f', Value::Float(number)) if let Some(places) = size.strip_prefix('.').and_then(small) => {
            format!("{number:.places$}")
        }
        ("", 'd' | 's', Value::Float(number)) => format!("%!{verb}(float64={})", float(*number)),
        ("", 'd' | 's' | 'q', Value::Missing | Value::Null) => format!("%!{verb}(<nil>)"),
        _ => return unsupported("this `printf` verb for this type"),
    })
}

#[derive(Clone, Copy, PartialEq)]
pub enum Json {
    Compact,
    Pretty,
    /// Compact, and with `<`, `>` and `&` left as they are.
    Raw,
}

pub fn json(value: &Value, style: Json) -> Outcome<String> {
    value.plain().map(|value| plain_json(value, style, "\n"))
}

fn plain_json(value: &Value, style: Json, margin: &str) -> String {
    let (margin, inner, colon) =
        if style == Json::Pretty { (margin, format!("{margin}  "), ": ") } else { ("", String::new(), ":") };
    let enclose = |open, items: Vec<String>, close| match items.as_slice() {
        [] => format!("{open}{close}"),
        _ => format!("{open}{inner}{}{margin}{close}", items.join(&format!(",{inner}"))),
    };
    match value {
        Value::Missing | Value::Null => "null".to_owned(),
        Value::Float(number) if *number == 0.0 || (1e-6..1e21).contains(&number.abs()) => number.to_string(),
        Value::Float(number) => exponent(*number, 1),
        Value::String(text) => json_string(text, style),
        Value::List(items) => enclose('[', items.iter().map(|item| plain_json(item, style, &inner)).collect(), ']'),
        Value::Map(map) => {
            let entry = |(key, item): (&String, _)| json_string(key, style) + colon + &plain_json(item, style, &inner);
            enclose('{', map.iter().map(entry).collect(), '}')
        }
        _ => plain_text(value),
    }
}

fn json_string(text: &str, style: Json) -> String {
    let escaped: &[char] =
        if style == Json::Raw { &['\u{2028}', '\u{2029}'] } else { &['\u{2028}', '\u{2029}', '<', '>', '&'] };
    let json = serde_json::Value::from(text).to_string();
    escaped.iter().fold(json, |json, &character| json.replace(character, &format!("\\u{:04x}", u32::from(character))))
}
