//! Sprig's regular expressions, for the syntax that means the same in Go and in the regex crate.

use std::sync::LazyLock;

use regex::{Regex, RegexBuilder};

use super::{nil_list, wrong_count};
use crate::topology::template::value::Value;
use crate::topology::template::{Outcome, budget, unsupported};

pub const NAMES: &str = "regexMatch regexFind regexFindAll regexReplaceAll regexReplaceAllLiteral regexSplit \
    mustRegexMatch mustRegexFind mustRegexFindAll mustRegexReplaceAll mustRegexReplaceAllLiteral mustRegexSplit";

const COMPILED_BYTES: usize = 128 << 10;

pub(crate) fn makes_list(name: &str) -> bool {
    matches!(name, "regexFindAll" | "mustRegexFindAll" | "regexSplit" | "mustRegexSplit")
}

pub fn call(name: &str, arguments: &[Value]) -> Outcome<Value> {
    let [pattern, text, rest @ ..] = arguments else { return wrong_count() };
    let (pattern, text) = (pattern.string()?, text.string()?);
    if !text.is_ascii() || text.contains('\x0b') {
        return unsupported("a regular expression on text that is not ASCII");
    }
    let regex = compile(pattern)?;
    let limit = |count: &Value| count.int().map(|count| usize::try_from(count).unwrap_or(usize::MAX));
    Ok(match (name.trim_start_matches("mustRegex").trim_start_matches("regex"), rest) {
        ("Match", []) => regex.is_match(text).into(),
        ("Find", []) => regex.find(text).map_or("", |found| found.as_str()).into(),
        ("FindAll", [count]) => match Value::strings(regex.find_iter(text).take(limit(count)?).map(|m| m.as_str()))? {
            found if found.is_empty() => return nil_list(),
            found => Value::List(found),
        },
        ("ReplaceAll", [new]) => replace(&regex, text, new.string()?)?.into(),
        ("ReplaceAllLiteral", [new]) => replace(&regex, text, &new.string()?.replace('$', "$$"))?.into(),
        ("Split", [count]) => match limit(count)? {
            0 => return nil_list(),
            _ if regex.find_iter(text).any(|found| found.is_empty()) => {
                return unsupported("splitting at an empty match");
            }
            count => Value::List(Value::strings(regex.splitn(text, count))?),
        },
        _ => return wrong_count(),
    })
}

fn replace(regex: &Regex, text: &str, new: &str) -> Outcome<String> {
    static SHARED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^(?:[ -#%-~\t\r\n]|\$\$|\$[1-9A-Za-z]|\$\{[0-9]\})*$").expect("a valid pattern"));
    if !SHARED.is_match(new) {
        return unsupported("this replacement for a regular expression");
    }
    let references = new.matches('$').count().saturating_mul(text.len());
    budget::allow_text(regex.find_iter(text).count().saturating_mul(new.len()).saturating_add(references))?;
    Ok(regex.replace_all(text, new).into_owned())
}

fn compile(pattern: &str) -> Outcome<Regex> {
    static SHARED: LazyLock<Regex> = LazyLock::new(|| {
        let escape = r"\\[dDwWsSnrt!-/:;=?@\[-`{-~]";
        let member = format!(r"(?:[A-Za-z0-9](?:-[A-Za-z0-9])?|[ !-%'-,./:-@_`{{-}}]|{escape}|\[:[a-z]+:\])");
        let atom = format!(r"[ -#%-',\-/->@-Z_-z~.]|{escape}|\[\^?-?{member}+-?\]|\)");
        let count = "(?:0|[1-9][0-9]{0,2})";
        let repeat = format!(r"(?:[*+?]|\{{{count}(?:,{count}?)?\}})\??");
        let whole = format!(r"^(?:\(\?[ims]+\))?(?:(?:{atom})(?:{repeat})?|\((?:\?:)?|[|^$]|\\b)*$");
        Regex::new(&whole).expect("a valid pattern")
    });
    let shared = SHARED.is_match(pattern) && !differs(pattern)?;
    if shared { build(pattern) } else { unsupported("this regular expression") }
}

/// Whether Go and the regex crate may treat the pattern differently, although the grammar in `compile` accepts it.
fn differs(pattern: &str) -> Outcome<bool> {
    const CLASSES: [&str; 7] = ["alnum", "alpha", "digit", "lower", "upper", "space", "xdigit"];
    let odd_class = |after: &str| !after.split_once(":]").is_some_and(|(name, _)| CLASSES.contains(&name));
    if pattern.split("[:").skip(1).any(odd_class) || pattern.contains("){") && pattern.matches('{').count() > 1 {
        return Ok(true);
    }
    // A repeated group that can match nothing. An opening parenthesis counts if the text up to here compiles.
    for (end, _) in pattern.match_indices(')').filter(|(end, _)| pattern[end + 1..].starts_with(['*', '+', '{'])) {
        for (start, _) in pattern[..end].match_indices('(') {
            budget::spend(COMPILED_BYTES)?;
            let group = pattern[start..=end].replace(r"\b", "");
            if build(&group).is_ok_and(|group| group.is_match("")) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

fn build(pattern: &str) -> Outcome<Regex> {
    budget::spend(COMPILED_BYTES)?;
    // On ASCII text these are the same classes, and far smaller than Unicode's.
    let mut narrowed = String::new();
    let mut characters = pattern.chars();
    while let Some(character) = characters.next() {
        match (character == '\\').then(|| characters.next()).flatten() {
            Some('w') => narrowed += "[0-9A-Za-z_]",
            Some('W') => narrowed += "[^0-9A-Za-z_]",
            Some('d') => narrowed += "[0-9]",
            Some('D') => narrowed += "[^0-9]",
            escaped => narrowed.extend([character].into_iter().chain(escaped)),
        }
    }
    let built = RegexBuilder::new(&narrowed).size_limit(COMPILED_BYTES).nest_limit(budget::DEPTH as u32).build();
    built.or_else(|_| unsupported("this regular expression"))
}
