//! Splits a template into its text and its actions' tokens. A form that Go accepts and we do not read is unknown.

use std::sync::LazyLock;

use regex::Regex;

use super::value::Value;
use super::{Outcome, error, unsupported};

const SPACE: [char; 4] = [' ', '\t', '\r', '\n'];
pub const KEYWORDS: [&str; 10] =
    ["if", "else", "end", "range", "with", "define", "template", "block", "break", "continue"];

pub enum Piece<'a> {
    Text(&'a str),
    Action(Vec<Token<'a>>),
}

#[derive(PartialEq)]
pub enum Token<'a> {
    /// A keyword, a function, `true`, `false` or `nil`.
    Word(&'a str),
    /// `.` or `.a.b`.
    Fields(&'a str),
    /// With the fields that follow it.
    Variable(&'a str, &'a str),
    Number(Value),
    Text(String),
    Open,
    /// With the fields that follow it.
    Close(&'a str),
    Pipe,
    Comma,
    /// `:=` or `=`.
    Bind(&'a str),
}

/// Comments are left out, as is the white space that a `-` trims.
pub fn split(template: &str) -> Outcome<Vec<Piece<'_>>> {
    let (mut pieces, mut rest) = (Vec::new(), template);
    while let Some((text, action)) = rest.split_once("{{") {
        let trimmed = action.strip_prefix('-').and_then(|action| action.strip_prefix(SPACE));
        pieces.push(Piece::Text(if trimmed.is_some() { text.trim_end_matches(SPACE) } else { text }));
        rest = trimmed.unwrap_or(action);
        if let Some(comment) = rest.strip_prefix("/*") {
            let after = comment.split_once("*/").and_then(|(_, after)| after_action(after));
            let Some(after) = after else { return error("a comment does not end its action") };
            rest = after;
            continue;
        }
        let tokens = tokens(&mut rest)?;
        // This is the name that Cluster API gives to the template itself.
        if matches!(&tokens[..], [Token::Word("define" | "block" | "template"), Token::Text(name), ..] if name == "tpl")
        {
            return unsupported("a template with this name");
        }
        pieces.push(Piece::Action(tokens));
    }
    pieces.push(Piece::Text(rest));
    Ok(pieces)
}

/// The text after the closing delimiter, if `rest` starts with one.
fn after_action(rest: &str) -> Option<&str> {
    let trimmed = rest.strip_prefix(SPACE).and_then(|rest| rest.strip_prefix("-}}"));
    trimmed.map(|after| after.trim_start_matches(SPACE)).or_else(|| rest.strip_prefix("}}"))
}

/// Takes one action's tokens, and its closing delimiter, off `rest`.
fn tokens<'a>(rest: &mut &'a str) -> Outcome<Vec<Token<'a>>> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        let field = r"\.[A-Za-z_]\w*";
        let number = r"-?(?:0|[1-9]\d*)(?:\.\d+)?(?:e[+-]?\d{1,2})?";
        let operand = format!(r"(?:{field})+|\.|\$\w*(?:{field})*|\)(?:{field})*|[A-Za-z_]\w*|{number}");
        let pattern = format!(r#"^(?:(?-u:{operand})|"(?:[^"\\\n]|\\.)*"|`[^`\r]*`|:=|[=(|,])"#);
        Regex::new(&pattern).expect("a valid pattern")
    });
    if !rest.contains("}}") {
        return error("an action is not closed");
    }
    let mut tokens = Vec::new();
    loop {
        if let Some(after) = after_action(rest) {
            *rest = after;
            return Ok(tokens);
        }
        if let Some(after) = rest.strip_prefix(SPACE) {
            *rest = after;
            continue;
        }
        let Some(found) = TOKEN.find(rest) else { return unexpected(rest) };
        let text = found.as_str();
        *rest = &rest[text.len()..];
        let token = match text.as_bytes() {
            b"(" => Token::Open,
            b"|" => Token::Pipe,
            b"," => Token::Comma,
            b":=" | b"=" => Token::Bind(text),
            [b'"' | b'`', ..] => Token::Text(unquote(text)?),
            [b')', ..] => Token::Close(&text[1..]),
            [b'.', ..] => Token::Fields(text),
            [b'$', ..] => {
                let (name, fields) = text.split_at(text.find('.').unwrap_or(text.len()));
                Token::Variable(name, fields)
            }
            [b'-' | b'0'..=b'9', ..] => Token::Number(number(text)?),
            _ => Token::Word(text),
        };
        let ends = rest.starts_with(SPACE) || rest.starts_with(['|', ')', ',', ':']) || rest.starts_with("}}");
        match token {
            Token::Open | Token::Pipe | Token::Comma | Token::Bind(_) => {}
            _ if ends => {}
            Token::Word(word) if KEYWORDS.contains(&word) && rest.starts_with('(') => {}
            Token::Fields(_) | Token::Variable(..) if rest.starts_with('-') => {
                return error("a name with `-` cannot be a field; use `index`");
            }
            _ => return unexpected(rest),
        }
        tokens.push(token);
    }
}

fn unexpected<T>(rest: &str) -> Outcome<T> {
    if rest.is_empty() || rest.starts_with(['{', '}', '[', ']', '<', '>', '!', '&', '*', '/', '\\', '#', ';', '?']) {
        return error("an action has a character that Go does not allow there");
    }
    unsupported("an unusual form of number, name or string")
}

fn number(literal: &str) -> Outcome<Value> {
    if literal.contains(['.', 'e']) {
        return Value::float(literal.parse().unwrap_or(f64::NAN));
    }
    literal.parse().map(Value::Int).or_else(|_| unsupported("a number this large"))
}

fn unquote(literal: &str) -> Outcome<String> {
    let inner = &literal[1..literal.len() - 1];
    if literal.starts_with('`') {
        return Ok(inner.to_owned());
    }
    let mut text = String::new();
    let mut characters = inner.chars();
    while let Some(character) = characters.next() {
        text.push(match (character == '\\').then(|| characters.next()).flatten() {
            None => character,
            Some('n') => '\n',
            Some('r') => '\r',
            Some('t') => '\t',
            Some(escaped @ ('\\' | '"')) => escaped,
            Some('a' | 'b' | 'f' | 'v' | 'x' | 'u' | 'U' | '0'..='7') => return unsupported("this escape in a string"),
            _ => return error("a string has an escape that Go does not know; double the backslash"),
        });
    }
    Ok(text)
}
