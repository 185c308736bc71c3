//! Fills in the variables of a script whose values the script itself spells out.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{pattern, placeholders};

/// A longer value is not filled in, so that variables cannot multiply the text.
const MOST_VALUE_BYTES: usize = 256;

static LITERAL_ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"(?m)^(?:export |readonly )?(\w+)=(?:"([^"`\\\n]*)"|'([^'\n]*)'|([^\s"'`;\\()]*))[ \t]*(?: #.*)?$"#)
});
static EXPANSION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\\([$`\\])|\$\{(\w+)\}|\$([A-Za-z_]\w*)|`([^`\n]*)`|\\\n"));

pub(crate) type Variables<'a> = HashMap<&'a str, String>;

pub(crate) fn is_literal_assignment(line: &str) -> bool {
    LITERAL_ASSIGNMENT.is_match(line)
}

/// The variables that the script sets once, at the start of a line, to text that it spells out.
pub(crate) fn literal_variables(script: &str) -> Variables<'_> {
    let (counts, mut variables) = (placeholders::assignments(script), Variables::new());
    for found in LITERAL_ASSIGNMENT.captures_iter(script) {
        let [name, double, single, bare] = [1, 2, 3, 4].map(|group| found.get(group).map(|text| text.as_str()));
        let value = single.map_or_else(|| expanded(double.or(bare).unwrap_or_default(), &variables), str::to_owned);
        if let Some(name) = name.filter(|name| counts.get(name) == Some(&1) && value.len() <= MOST_VALUE_BYTES) {
            variables.insert(name, value);
        }
    }
    variables
}

/// Fills in the known variables, and writes whatever else a shell would expand as `${name}` or `$(command)`.
pub(crate) fn expanded(text: &str, variables: &Variables) -> String {
    let expand = |found: &Captures| match [1, 2, 3, 4].map(|group| found.get(group).map(|text| text.as_str())) {
        [Some(escaped), ..] => escaped.to_owned(),
        [_, Some(name), ..] | [_, _, Some(name), _] => variables.get(name).cloned().unwrap_or(format!("${{{name}}}")),
        [.., Some(command)] => format!("$({command})"),
        _ => String::new(),
    };
    EXPANSION.replace_all(text, expand).into_owned()
}
