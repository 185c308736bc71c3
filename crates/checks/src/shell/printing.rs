//! What a command prints, as far as the script spells that out.

use super::{Command, UNKNOWN};

/// Longer text is not followed through a pipe or made by `printf`, since either would multiply it.
pub(super) const PRINTED_BYTES: usize = 16 << 10;

impl Command {
    pub fn printed(&self) -> String {
        let input = || self.input.clone().unwrap_or(UNKNOWN.into());
        match self.name() {
            "echo" => echo(self.arguments()),
            "printf" if self.has("-v") => String::new(),
            "printf" => printf(self.arguments()).unwrap_or(UNKNOWN.into()),
            "cat" if self.arguments().iter().all(|word| word == "-") => input(),
            "tee" => input(),
            "" | ":" | "true" | "[" | "test" | "set" | "export" | "local" | "cd" | "mkdir" => String::new(),
            _ => UNKNOWN.into(),
        }
    }
}

fn echo(arguments: &[String]) -> String {
    let is_option = |word: &&String| {
        word.strip_prefix('-').is_some_and(|rest| !rest.is_empty() && rest.chars().all(|it| "neE".contains(it)))
    };
    let (options, words) = arguments.split_at(arguments.iter().take_while(is_option).count());
    let (options, text) = (options.concat(), words.join(" "));
    let text = if options.rfind('e') > options.rfind('E') { unescaped(&text, r"\") } else { text };
    if options.contains('n') { text } else { text + "\n" }
}

/// `None` for a conversion other than `%s`, and for too long a result.
fn printf(arguments: &[String]) -> Option<String> {
    let (format, values) = arguments.strip_prefix(&["--".to_owned()]).unwrap_or(arguments).split_first()?;
    let (format, mut values, mut text) = (unescaped(format, r#"\'""#), values.iter(), String::new());
    // The format is used again while values remain.
    loop {
        let (mut characters, unused) = (format.chars(), values.len());
        while let Some(character) = characters.next() {
            match (character == '%').then(|| characters.next()) {
                None => text.push(character),
                Some(Some('%')) => text.push('%'),
                Some(Some('s')) => text.extend(values.next().map(String::as_str)),
                Some(_) => return None,
            }
        }
        if text.len() > PRINTED_BYTES {
            return None;
        } else if values.len() == 0 || values.len() == unused {
            return Some(text);
        }
    }
}

/// Undoes backslash escapes. Those in `literal` stand for themselves, and the rare ones become unknown.
pub(super) fn unescaped(text: &str, literal: &str) -> String {
    let (mut characters, mut result) = (text.chars(), String::new());
    while let Some(character) = characters.next() {
        match (character == '\\').then(|| characters.next()).flatten() {
            None => result.push(character),
            Some('n') => result.push('\n'),
            Some('t') => result.push('\t'),
            Some(escaped) if literal.contains(escaped) => result.push(escaped),
            Some(escaped) if escaped.is_ascii_alphanumeric() => result.push(UNKNOWN),
            Some(other) => result.extend(['\\', other]),
        }
    }
    result
}
