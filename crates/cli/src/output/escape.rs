//! Keeps users' text from meaning anything to a terminal, a CI system or Markdown.

use serde_json::Value;

/// GitHub Actions and Azure Pipelines obey these anywhere in a line, before a `[`.
const COMMAND_MARKS: [&str; 2] = ["##", "##vso"];

/// Control characters but for the tab, line separators, and what reorders text.
fn is_unsafe(character: char) -> bool {
    (character.is_control() && character != '\t')
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Spells out the unsafe characters, as `\n` or `\u{1b}`.
pub fn controls(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if is_unsafe(character) { escaped.extend(character.escape_default()) } else { escaped.push(character) }
    }
    escaped
}

/// Puts a backslash in whatever a CI system would take for a command. GitHub skips spaces before `::`.
pub(super) fn commands(line: &str) -> String {
    let mut line = with_brackets_as(line.to_owned(), "\\[");
    if line.trim_start().starts_with("::") {
        line.insert(line.len() - line.trim_start().len(), '\\');
    }
    line
}

fn with_brackets_as(text: String, bracket: &str) -> String {
    if !text.contains("##") {
        return text;
    }
    COMMAND_MARKS.iter().fold(text, |text, mark| text.replace(&format!("{mark}["), &format!("{mark}{bracket}")))
}

/// Prints indented JSON. Unsafe characters can only stand in a string, so they get JSON's own escapes.
pub(super) fn json(value: &Value) -> String {
    let mut escaped = String::new();
    for character in format!("{value:#}").chars() {
        if is_unsafe(character) && character != '\n' {
            escaped += &format!("\\u{:04x}", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    with_brackets_as(escaped, "\\u005b")
}

/// More backticks than any run in the text, and at least `least`.
pub fn backticks(text: &str, least: usize) -> String {
    let longest = text.split(|character| character != '`').map(str::len).max().unwrap_or_default();
    "`".repeat(least.max(longest + 1))
}

/// A code span of Markdown.
pub fn code_span(text: &str) -> String {
    let text = super::inline(text);
    let ticks = backticks(&text, 1);
    let space = if ticks.len() > 1 || text.is_empty() { " " } else { "" };
    format!("{ticks}{space}{text}{space}{ticks}")
}

/// Markdown that reads as this text, with no tag, image or emphasis.
pub fn markdown(text: &str) -> String {
    let mut escaped = String::new();
    for character in super::inline(text).chars() {
        if "\\`*_[]<>&~|#$".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}
