//! Runs the parser, and says what is wrong where its complaint can be trusted.

use brush_parser::ast::Program;
use brush_parser::{ParseError, ParserOptions, SourceSpan, Token, TokenizerError, parse_tokens, uncached_tokenize_str};

use nodeadm_node::isolation::catch_foreign_panic;

use super::words::name_at_start;
use super::{Fault, gaps};

/// How often a part of the text is read again, to place or to confirm a fault.
const SECOND_LOOKS: usize = 4;

/// The error is `None` when we cannot tell whether bash would run the text.
pub fn program(text: &str) -> Result<Program, Option<Fault>> {
    attempt(text).map_err(|fault| fault.filter(|fault| !gaps::in_text(text) && !ends_before(text, fault.line)))
}

fn attempt(text: &str) -> Result<Program, Option<Fault>> {
    let mut tokens = tokenize(text).ok_or(None)?.map_err(|error| unclosed_text(text, error))?;
    defuse(&mut tokens);
    let tokens = in_known_forms(tokens);
    let parsed = catch_foreign_panic(|| parse_tokens(&tokens, &ParserOptions::default())).ok_or(None)?;
    parsed.map_err(|error| misplaced_token(&tokens, &error))
}

/// The text before the line with this number.
fn before_line(text: &str, line: usize) -> &str {
    &text[..text.split_inclusive('\n').take(line.saturating_sub(1)).map(str::len).sum()]
}

/// A stray quote pairs with the next one, and so on, and the tokenizer names only the last.
fn first_open_quote(text: &str, mut line: usize) -> usize {
    for _ in 0..SECOND_LOOKS {
        match tokenize(before_line(text, line)) {
            Some(Err(
                TokenizerError::UnterminatedSingleQuote(start) | TokenizerError::UnterminatedDoubleQuote(start),
            )) => line = start.line,
            _ => break,
        }
    }
    line
}

/// Whether what follows this text is outside any quote or here-document.
pub(crate) fn ends_between_words(text: &str) -> bool {
    !text.ends_with("\\\n") && !gaps::in_text(text) && matches!(tokenize(text), Some(Ok(_)))
}

/// `None` if the tokenizer panics.
fn tokenize(text: &str) -> Option<Result<Vec<Token>, TokenizerError>> {
    // Without a last word, the tokenizer can loop for ever on a here-document whose tag is empty.
    let text = format!("{text}\n:");
    let mut tokens = catch_foreign_panic(|| uncached_tokenize_str(&text, &Default::default()))?;
    tokens.iter_mut().for_each(|tokens| drop(tokens.pop()));
    Some(tokens)
}

/// Rewrites the words on which the parser would stall or panic, in ways that change no command's meaning to us.
fn defuse(tokens: &mut [Token]) {
    for index in 0..tokens.len() {
        let next = tokens.get(index + 1).filter(|next| next.to_str().starts_with(['<', '>'])).map(Token::location);
        let next_start = next.map(|span: &SourceSpan| span.start.index);
        // A here-document's text follows its operator and its end word.
        if index
            .checked_sub(2)
            .is_some_and(|at| matches!(&tokens[at], Token::Operator(it, _) if it == "<<" || it == "<<-"))
        {
            continue;
        }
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

/// bash reads a script as it runs it, and so never sees what follows an `exit`.
fn ends_before(text: &str, line: usize) -> bool {
    let is_end = |line: &str| {
        let mut words = line.split(' ');
        match words.next() {
            Some("exit") => true,
            Some("exec") => words.next().is_some_and(|word| !word.contains(['<', '>'])),
            _ => false,
        }
    };
    let mut ends = (1..line).zip(text.lines()).filter(|(_, text)| is_end(text)).map(|(number, _)| number);
    // An `exit` inside a block or a here-document leaves the text before it unfinished.
    let is_outermost = |end: usize| !matches!(attempt(before_line(text, end)), Err(Some(_)));
    ends.by_ref().take(SECOND_LOOKS).any(is_outermost) || ends.next().is_some()
}

/// The grammar lacks `select`, which has the form of `for`, and takes the `;;` of `for ((;;))` for one operator.
fn in_known_forms(tokens: Vec<Token>) -> Vec<Token> {
    let (mut known, mut is_in_header) = (Vec::<Token>::new(), false);
    for token in tokens {
        let previous = known.last().map_or("\n", Token::to_str);
        is_in_header = match token.to_str() {
            "(" if previous == "for" => true,
            "do" | "{" | "\n" => false,
            _ => is_in_header,
        };
        match token {
            Token::Word(word, span) if word == "select" && starts_command(previous) => {
                known.push(Token::Word("for".into(), span));
            }
            Token::Operator(operator, span) if operator == ";;" && is_in_header => {
                known.extend([Token::Operator(";".into(), span.clone()), Token::Operator(";".into(), span)]);
            }
            _ => known.push(token),
        }
    }
    known
}

fn starts_command(previous: &str) -> bool {
    ["\n", ";", ";;", "&", "&&", "||", "|", "(", ")", "{", "!", "if", "then", "elif", "else", "while", "until", "do"]
        .contains(&previous)
}

fn unclosed_text(text: &str, error: TokenizerError) -> Option<Fault> {
    let (line, what, fix) = match error {
        TokenizerError::UnterminatedSingleQuote(start) | TokenizerError::UnterminatedAnsiCQuote(start) => (
            first_open_quote(text, start.line),
            "a single quote",
            "close it, or put text with an apostrophe in double quotes",
        ),
        TokenizerError::UnterminatedDoubleQuote(start) => {
            (first_open_quote(text, start.line), "a double quote", "close it")
        }
        TokenizerError::UnterminatedBackquote(start) => (start.line, "a backquote", "close it"),
        TokenizerError::UnterminatedExpansion | TokenizerError::UnterminatedVariable => {
            (gaps::expansions(text).unclosed?, "a $( or ${", "close it")
        }
        TokenizerError::UnterminatedHereDocuments(_, positions) => {
            return Some(Fault {
                line: positions.split(',').next()?.parse().ok()?,
                problem: "a here-document is never closed, so bash would take all that follows for its text".into(),
                fix: "put its end word alone on a line, with no space before or after".into(),
            });
        }
        _ => return None,
    };
    Some(Fault {
        line,
        problem: format!("{what} is never closed, so bash would stop with a syntax error"),
        fix: fix.into(),
    })
}

fn misplaced_token(tokens: &[Token], error: &ParseError) -> Option<Fault> {
    let stop = match error {
        ParseError::ParsingNear(at) => tokens.iter().position(|token| token.location().start.index == at.index)?,
        ParseError::ParsingAtEndOfInput => tokens.len(),
        ParseError::Tokenizing { .. } => return None,
    };
    // The parser may have looked one token past the one that it cannot place.
    if gaps::in_grammar(tokens, stop) || gaps::in_grammar(tokens, stop.saturating_sub(1)) {
        return None;
    }
    let last_word = |tokens: &[Token]| tokens.iter().rfind(|token| token.to_str() != "\n").map(line_of);
    let (line, problem, fix) = match (tokens.get(stop), unclosed_block(tokens)) {
        (Some(_), _) => (
            last_word(&tokens[..=stop])?,
            "bash would stop with a syntax error".into(),
            "correct it, or quote what is meant as text",
        ),
        (None, Some((opener, closer))) => {
            let problem = format!("`{}` has no `{closer}`, so bash would stop with a syntax error", opener.to_str());
            (line_of(opener), problem, "close it")
        }
        (None, None) => (
            last_word(tokens)?,
            "the last command is unfinished, so bash would stop with a syntax error".into(),
            "finish it",
        ),
    };
    Some(Fault { line, problem, fix: fix.into() })
}

fn line_of(token: &Token) -> usize {
    token.location().start.line
}

/// The innermost block that is open at the end, and the word that would close it.
fn unclosed_block(tokens: &[Token]) -> Option<(&Token, &'static str)> {
    let (mut open, mut previous) = (Vec::new(), "\n");
    for token in tokens {
        match token.to_str() {
            "(" => open.push((token, ")")),
            word if word != ")" && !starts_command(previous) => {}
            "if" => open.push((token, "fi")),
            "for" | "while" | "until" => open.push((token, "done")),
            "case" => open.push((token, "esac")),
            "{" => open.push((token, "}")),
            word => drop(open.pop_if(|(_, closer)| *closer == word)),
        }
        previous = token.to_str();
    }
    open.pop()
}
