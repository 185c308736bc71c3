//! Removes a word's quotes and fills in literal variables.
//!
//! The parser's own reader of words is not used: it takes exponential time, and keeps what it read in a global cache.

use std::collections::BTreeMap;

use super::UNKNOWN;

pub struct Variables {
    pub values: BTreeMap<String, String>,
    /// How many more bytes may be filled in, so that variables cannot multiply the text.
    pub room: usize,
    /// Whether a known value was left unknown for lack of room.
    pub is_out_of_room: bool,
}

#[derive(Default)]
pub struct Expanded<'a> {
    pub text: String,
    /// An unquoted variable brought in a space, at which bash would split the word.
    pub(crate) is_split: bool,
    /// The scripts inside `$(...)` and backquotes.
    pub(crate) substitutions: Vec<&'a str>,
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
            '\\' if !is_quoted || rest.starts_with(['$', '`', '"', '\\']) => {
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
            '$' if !is_quoted && rest.starts_with(['\'', '"']) => {}
            '$' if rest.starts_with('(') => {
                let (inside, after) = bracketed(rest, '(', ')');
                if !inside.starts_with('(') {
                    result.substitutions.push(inside);
                }
                result.text.push(UNKNOWN);
                rest = after;
            }
            '$' => {
                let bare = name_at_start(rest);
                let (name, after) =
                    if rest.starts_with('{') { bracketed(rest, '{', '}') } else { rest.split_at(bare.len()) };
                // `${name:?}` is the value, or the end of the script.
                let value = variables.values.get(name.split_once(":?").map_or(name, |(name, _)| name));
                variables.is_out_of_room |= value.is_some_and(|value| value.len() > variables.room);
                match value.filter(|value| value.len() <= variables.room) {
                    Some(value) => {
                        variables.room -= value.len();
                        result.is_split |= !is_quoted && value.contains(' ');
                        result.text.push_str(value);
                    }
                    None => result.text.push(UNKNOWN),
                }
                rest = after;
            }
            _ => result.text.push(character),
        }
    }
    result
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
