//! Removes a word's quotes and fills in literal variables.
//!
//! The parser's own reader of words is not used: it takes exponential time, and keeps what it read in a global cache.

use std::collections::BTreeMap;
use std::mem::take;
use std::ops::Range;

use super::UNKNOWN;
use super::printing::unescaped;

#[derive(Default)]
pub struct Variables {
    /// A variable that is not listed has never been set, unless `has_foreign_code` is true.
    pub values: BTreeMap<String, String>,
    /// Whether `source` or `eval` has run, and so may have set anything.
    pub has_foreign_code: bool,
    /// The arguments of the script or function, from `$1` on. `None` once `shift` may or may not have run.
    pub arguments: Option<Vec<String>>,
    /// How many more bytes may be filled in, so that variables cannot multiply the text.
    pub room: usize,
    /// Whether a known value was left unknown for lack of room.
    pub is_out_of_room: bool,
}

impl Variables {
    pub fn forget(&mut self, name: &str) {
        self.values.insert(name.into(), UNKNOWN.into());
    }

    /// Forgets the variables that an arithmetic expression names, if it may set them.
    pub fn forget_calculated(&mut self, expression: &str) {
        if ["=", "++", "--"].iter().any(|operator| expression.contains(operator)) {
            expression.split(|next: char| !next.is_ascii_alphanumeric() && next != '_').for_each(|it| self.forget(it));
        }
    }

    /// The value of what stands in `${...}`, or `None` if it is known only on the node.
    fn value(&mut self, expression: &str) -> Option<String> {
        let (name, rest) = expression.split_at(expression.find([':', '=']).unwrap_or(expression.len()));
        let value = match name.parse::<usize>() {
            Ok(position) => self.arguments.as_ref()?.get(position.checked_sub(1)?),
            Err(_) if name == name_at_start(name) => self.values.get(name),
            Err(_) => return None,
        };
        let is_empty = value.map_or(!self.has_foreign_code, String::is_empty);
        let value = match (rest.get(..2), rest.get(2..)) {
            _ if rest.is_empty() => value?.as_str(),
            // `${name:?}` is the value, or the end of the script.
            (Some(":?" | ":-" | ":="), _) if !is_empty => value?,
            (Some(":-"), Some(default)) if !default.contains(['$', '`', '"', '\'', '\\', '~']) => default,
            _ => {
                self.forget_calculated(expression);
                return None;
            }
        };
        self.is_out_of_room |= value.len() > self.room;
        self.room = self.room.checked_sub(value.len())?;
        Some(value.to_owned())
    }
}

/// The words that `/var/lib/{a,b}` stands for. Only a word without quotes or variables is taken apart.
pub fn alternatives(word: &str) -> Option<Vec<String>> {
    let (start, rest) = word.split_once('{')?;
    let (list, end) = rest.split_once('}')?;
    let is_plain = word.len() < 256 && !word.contains(['$', '\'', '"', '\\', '`', '=']) && !rest.contains('{');
    (is_plain && list.contains(',')).then(|| list.split(',').map(|item| [start, item, end].concat()).collect())
}

#[derive(Default)]
pub struct Expanded<'a> {
    pub text: String,
    /// The parts of the text that unquoted variables brought in.
    unquoted: Vec<Range<usize>>,
    /// The scripts inside `$(...)` and backquotes.
    pub(crate) substitutions: Vec<&'a str>,
}

impl Expanded<'_> {
    /// bash splits a word at the spaces in an unquoted variable, and drops it if nothing is left.
    pub fn into_words(self) -> Vec<String> {
        let (mut words, mut word, mut copied) = (Vec::new(), String::new(), 0);
        for range in &self.unquoted {
            word += &self.text[copied..range.start];
            for character in self.text[range.clone()].chars() {
                if character.is_ascii_whitespace() { words.push(take(&mut word)) } else { word.push(character) }
            }
            copied = range.end;
        }
        words.push(word + &self.text[copied..]);
        words.retain(|word| !word.is_empty() || self.unquoted.is_empty());
        words
    }
}

/// The variable's name with which the text starts, or nothing.
pub(crate) fn name_at_start(text: &str) -> &str {
    let end = text.find(|next: char| !next.is_ascii_alphanumeric() && next != '_').unwrap_or(text.len());
    if text.starts_with(|first: char| first.is_ascii_digit()) { "" } else { &text[..end] }
}

/// In a here-document, quotes are plain text.
pub fn expand<'a>(word: &'a str, variables: &mut Variables, is_here_document: bool) -> Expanded<'a> {
    let (mut result, mut rest, mut is_quoted) = (Expanded::default(), word, is_here_document);
    while let Some(character) = rest.chars().next() {
        rest = &rest[character.len_utf8()..];
        match character {
            '"' if !is_here_document => is_quoted = !is_quoted,
            '\'' if !is_quoted => {
                let (inside, after) = rest.split_once('\'').unwrap_or((rest, ""));
                result.text.push_str(inside);
                rest = after;
            }
            '\\' if rest.starts_with('\n') => rest = &rest[1..],
            '\\' if !is_quoted
                || rest.starts_with(['$', '`', '\\'])
                || (rest.starts_with('"') && !is_here_document) =>
            {
                let mut characters = rest.chars();
                result.text.extend(characters.next());
                rest = characters.as_str();
            }
            '`' => {
                let (inside, after) = rest.split_once('`').unwrap_or((rest, ""));
                result.substitutions.push(inside);
                result.text.push(UNKNOWN);
                rest = after;
            }
            '$' if !is_quoted && rest.starts_with('"') => {}
            '$' if !is_quoted && rest.starts_with('\'') => {
                let (inside, after) = escaped_quote(&rest[1..]);
                result.text += &unescaped(inside, r#"\'""#);
                rest = after;
            }
            '$' if rest.starts_with('(') => {
                let (inside, after) = bracketed(rest, '(', ')');
                if inside.starts_with('(') {
                    variables.forget_calculated(inside);
                } else {
                    result.substitutions.push(inside);
                }
                result.text.push(UNKNOWN);
                rest = after;
            }
            '$' if rest.starts_with(|next: char| next.is_ascii_alphanumeric() || "_{@*#?$!-".contains(next)) => {
                let (name, after) = if rest.starts_with('{') {
                    bracketed(rest, '{', '}')
                } else {
                    rest.split_at(name_at_start(rest).len().max(1))
                };
                let value = variables.value(name).unwrap_or(UNKNOWN.into());
                let start = result.text.len();
                result.unquoted.extend((!is_quoted).then_some(start..start + value.len()));
                result.text += &value;
                rest = after;
            }
            // `{a,b}` makes several words, and bash does not split a word that has a lone `$` after a variable.
            '{' if !is_quoted && rest.split('}').next().is_some_and(|list| list.contains(',')) => {
                result.text.push(UNKNOWN)
            }
            '$' if !result.unquoted.is_empty() => result.text.push(UNKNOWN),
            _ => result.text.push(character),
        }
    }
    result
}

/// The inside of `$'...'`, where a backslash hides a quote, and what follows it.
fn escaped_quote(text: &str) -> (&str, &str) {
    let mut is_escaped = false;
    let is_end = |next: char| {
        let is_end = next == '\'' && !is_escaped;
        is_escaped = next == '\\' && !is_escaped;
        is_end
    };
    text.split_once(is_end).unwrap_or((text, ""))
}

/// What is between the bracket that starts the text and its partner, and what follows.
fn bracketed(text: &str, open: char, close: char) -> (&str, &str) {
    let (mut depth, mut quote) = (0, None);
    let mut characters = text.char_indices();
    while let Some((at, character)) = characters.next() {
        match (character, quote) {
            ('\\', None | Some('"')) => drop(characters.next()),
            (_, Some(ending)) if character == ending => quote = None,
            (_, Some(_)) => {}
            ('\'' | '"', None) => quote = Some(character),
            _ if character == open => depth += 1,
            _ if character == close && depth == 1 => return (&text[1..at], &text[at + 1..]),
            _ if character == close => depth -= 1,
            _ => {}
        }
    }
    ("", "")
}
