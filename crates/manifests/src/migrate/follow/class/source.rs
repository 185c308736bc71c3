//! Turns the value of a class's operation into that of a flag, or of a list of flags.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use crate::migrate::follow::fields;

/// A template's action, with the whitespace that it trims.
static ACTION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?s)(\s*\{\{-|\{\{).*?(-\}\}\s*|\}\})").expect("a fixed pattern"));
/// An action that may print quotes, or more than one scalar.
static PRINTS_YAML: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"\b(s?quote|to\w*Json|n?indent|template)\b|%q|\\["n]"#).expect("a fixed pattern"));
static QUOTED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^\{\{-? *([^{}]+?) *\| *quote *-?\}\}$").expect("a fixed pattern"));
/// A line of actions that print nothing.
static CONTROL: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^\s*(\{\{-?\s*(if|else|end|range|with)\b[^{}]*\}\}\s*)*$").expect("a fixed pattern"));
static ENTRY: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^( *)([\w-]+|\{\{ *\$\w+ *\}\}): +(\S.*)$").expect("a fixed pattern"));

#[derive(Clone, PartialEq)]
pub enum Source {
    Literal(Value),
    Variable(String),
    Template(String),
}

impl Source {
    pub fn of(operation: &Value) -> Source {
        match ["variable", "template"].map(|key| operation["valueFrom"][key].as_str().map(str::to_owned)) {
            [Some(variable), _] => Source::Variable(variable),
            [_, Some(template)] => Source::Template(template),
            _ => Source::Literal(operation["value"].clone()),
        }
    }

    pub(crate) fn added_at(&self, path: &str) -> Value {
        match self {
            Source::Literal(value) => json!({"op": "add", "path": path, "value": value}),
            Source::Variable(name) => json!({"op": "add", "path": path, "valueFrom": {"variable": name}}),
            Source::Template(text) => json!({"op": "add", "path": path, "valueFrom": {"template": text}}),
        }
    }

    /// Makes a flag from the value of one entry of kubeletExtraArgs.
    pub(crate) fn flag(&self, name: &str) -> Option<Source> {
        if !name.chars().all(|character| character.is_ascii_alphanumeric() || "-_".contains(character)) {
            return None;
        }
        Some(match self {
            Source::Literal(value) => Source::Literal(fields::flag(name, value).into()),
            // `trim` fails on a variable that is not set, as Cluster API did.
            Source::Variable(variable) => {
                Source::Template(format!("{{{{ {} | trim | printf \"--{name}=%s\" | toJson }}}}", expression(variable)))
            }
            Source::Template(text) => Source::Template(flag_template(name, text.trim())?),
        })
    }

    /// Makes the list of flags from all of kubeletExtraArgs.
    pub fn flags(&self) -> Option<Source> {
        Some(match self {
            Source::Literal(map) => {
                Source::Literal(map.as_object()?.iter().map(|(name, value)| fields::flag(name, value)).collect())
            }
            Source::Variable(variable) => Source::Template(format!(
                "[{{{{ range $name, $value := {} }}}}{{{{ printf \"--%s=%v\" $name $value | toJson }}}}, {{{{ end }}}}]",
                expression(variable)
            )),
            Source::Template(text) => Source::Template(text.lines().map(list_line).collect::<Option<String>>()?),
        })
    }

    /// Makes a list from dnsClusterIP, which may hold several addresses.
    pub(crate) fn addresses(&self) -> Option<Source> {
        let Source::Variable(variable) = self else { return None };
        Some(Source::Template(format!("{{{{ {} | nospace | splitList \",\" | toJson }}}}", expression(variable))))
    }
}

/// A variable's path, such as `a.b[0]`, as a template reads it.
fn expression(variable: &str) -> String {
    let is_word = |part: &str| {
        part.starts_with(|first: char| first.is_ascii_alphabetic())
            && part.chars().all(|rest| rest.is_ascii_alphanumeric())
    };
    if variable.split('.').all(is_word) {
        return format!(".{variable}");
    }
    let step = |part: &str| match part.split_once('[') {
        Some((key, index)) => format!(" {} {}", json!(key), index.trim_end_matches(']')),
        None => format!(" {}", json!(part)),
    };
    format!("index .{}", variable.split('.').map(step).collect::<String>())
}

/// `None` unless the template surely prints one scalar, whose start is known.
fn flag_template(name: &str, value: &str) -> Option<String> {
    let name = name.trim_start_matches('-');
    if let Some(quoted) = QUOTED.captures(value).filter(|_| !name.contains('{')) {
        return Some(format!("{{{{ {} | printf \"--{name}=%v\" | quote }}}}", &quoted[1]));
    }
    if let Some(quoted) = QUOTED.captures(value) {
        let name = name.trim_matches(['{', '}', ' ']);
        return Some(format!("{{{{ {} | printf \"--%s=%v\" {name} | quote }}}}", &quoted[1]));
    }
    let quote = ["\"", "'"].into_iter().find(|quote| value.starts_with(quote)).unwrap_or_default();
    let inner = value.strip_prefix(quote)?.strip_suffix(quote)?;
    let fixed = ACTION.replace_all(inner, "");
    let is_plain = !fixed.contains(|character: char| character.is_whitespace() || "\"'".contains(character))
        && !fixed.starts_with(['|', '>', '!', '&', '*']);
    (is_plain && !PRINTS_YAML.is_match(inner)).then(|| format!("{quote}--{name}={inner}{quote}"))
}

fn list_line(line: &str) -> Option<String> {
    if CONTROL.is_match(line) {
        return Some(format!("{line}\n"));
    }
    let entry = ENTRY.captures(line)?;
    Some(format!("{}- {}\n", &entry[1], flag_template(&entry[2], entry[3].trim_end())?))
}
