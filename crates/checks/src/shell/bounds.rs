//! Keeps from the parser what would make it slow, or overflow its stack. `docs/limits.md` states these bounds.

use brush_parser::{SourceSpan, Token};

use super::words::name_at_start;

pub const SCRIPT_BYTES: usize = 64 << 10;
/// The tokenizer takes quadratic time over the words that follow `<<` on a line.
const WORDS: usize = 8192;
/// The tokenizer recurses into each `$(`, `${` and `$[`, and the parser into each of `OPENERS`.
const EXPANSIONS: usize = 1000;
const BLOCKS: usize = 400;
const OPENERS: [&str; 8] = ["if", "for", "select", "while", "until", "{", "!", "coproc"];
/// The parser tries each level of parentheses or `case` twice. A `case` costs more, and counts as two levels.
const DEPTH: usize = 8;

pub fn admits_text(text: &str) -> bool {
    let is_operator = |character: char| ";&|()<>".contains(character);
    let words =
        || text.split(|next: char| next.is_ascii_whitespace() || is_operator(next)).filter(|word| !word.is_empty());
    text.len() <= SCRIPT_BYTES
        && words().count() + text.matches(is_operator).count() <= WORDS
        // A backslash can join a `$` to the next line.
        && ["$(", "${", "$[", "$\\"].iter().map(|start| text.matches(start).count()).sum::<usize>() <= EXPANSIONS
}

pub fn admits_tokens(tokens: &[Token]) -> bool {
    let mut open: Vec<&str> = Vec::new();
    let (mut previous, mut before_line_breaks) = ("\n", "");
    for (index, token) in tokens.iter().enumerate() {
        let ahead = |count: usize| tokens.get(index + count).map_or("", Token::to_str);
        match (token, token.to_str()) {
            (Token::Operator(..), "(") => open.push("("),
            (Token::Operator(..), ")") if open.last() == Some(&"(") => drop(open.pop()),
            (_, "case") if matches!(ahead(2), "in" | "\n") => open.push("case"),
            (_, "esac") if open.last() == Some(&"case") => {
                let ends_a_list = matches!(previous, "\n" | ";" | ";;" | ";&" | ";;&" | "&");
                let is_operand = matches!(before_line_breaks, "&&" | "||" | "[[" | "coproc");
                if ends_a_list && !is_operand && !is_pattern(&tokens[index..]) {
                    open.pop();
                }
            }
            _ => {}
        }
        if open.iter().map(|opener| if *opener == "case" { 2 } else { 1 }).sum::<usize>() > DEPTH {
            return false;
        }
        previous = token.to_str();
        if previous != "\n" {
            before_line_breaks = previous;
        }
    }
    tokens.iter().filter(|token| OPENERS.contains(&token.to_str())).count() <= BLOCKS
}

/// Whether the tokens start like `a | b )`. The parser takes that for a pattern even if `a` is `esac`.
pub fn is_pattern(tokens: &[Token]) -> bool {
    let mut separators = tokens.iter().skip(1).step_by(2).map(Token::to_str);
    separators.find(|separator| *separator != "|") == Some(")")
}

/// Rewrites the words on which the parser would stall or panic, in ways that change no command's meaning to us.
pub fn defuse(tokens: &mut [Token]) {
    for index in 0..tokens.len() {
        let next = tokens.get(index + 1).filter(|next| next.to_str().starts_with(['<', '>'])).map(Token::location);
        let next_start = next.map(|span: &SourceSpan| span.start.index);
        let Token::Word(word, span) = &mut tokens[index] else { continue };
        let name = name_at_start(word);
        if !name.is_empty() && word[name.len()..].starts_with('[') {
            // Nested subscripts take exponential time.
            *word = match word.split_once("]=").or_else(|| word.split_once("]+=")) {
                Some((_, value)) => format!("{name}[0]={value}"),
                None => format!("''{word}"),
            };
        } else if next_start == Some(span.end.index)
            && word.bytes().all(|byte| byte.is_ascii_digit())
            && word.parse::<i32>().is_err()
        {
            // It would be taken for a file descriptor.
            word.insert_str(0, "''");
        }
    }
}
