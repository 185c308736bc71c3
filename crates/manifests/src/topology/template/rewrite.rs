//! Rewrites a template's actions so that each read, literal, call and print goes through a hook of `engine`.
//!
//! `{{ .a | add 1 }}` becomes `{{ (_read .a) | _result | _call "add" (_int "1") | _print }}`. Syntax that gtmpl-ng may
//! read differently from Go stops here.

use std::sync::LazyLock;

use regex::Regex;

use super::{Outcome, budget, error, functions, unknown, unsupported};

const SPACE: [char; 4] = [' ', '\t', '\r', '\n'];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Token<'a> {
    /// A keyword or a function.
    Word(&'a str),
    /// The dot or a variable, with any fields.
    Path(&'a str),
    Number(&'a str),
    /// A string or a boolean.
    Literal(&'a str),
    Open,
    /// With the fields that follow it.
    Close(&'a str),
    Pipe,
    Comma,
    Bind(&'a str),
}

#[derive(PartialEq)]
enum Block {
    Range,
    RangeElse,
    If,
    With,
    /// Ends together with the block in its `else`.
    Chained,
    Template,
}

#[derive(Default)]
struct Rewriter {
    output: String,
    blocks: Vec<Block>,
    names_a_string_list: bool,
    sorts: bool,
}

pub(crate) fn rewrite(template: &str) -> Outcome<String> {
    let mut rewriter = Rewriter::default();
    let mut rest = template;
    while let Some((text, action)) = rest.split_once("{{") {
        let trimmed = action.strip_prefix('-').and_then(|action| action.strip_prefix(SPACE));
        rewriter.text(if trimmed.is_some() { text.trim_end_matches(SPACE) } else { text });
        rest = trimmed.unwrap_or(action);
        if let Some(comment) = rest.strip_prefix("/*") {
            let after = comment.split_once("*/").and_then(|(_, after)| after_action(after));
            let Some(after) = after else { return error("a comment does not end its action") };
            rest = after;
        } else {
            let tokens = tokens(&mut rest)?;
            rewriter.action(&tokens)?;
        }
    }
    rewriter.text(rest);
    Ok(rewriter.output)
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
            b"true" | b"false" | [b'`', ..] => Token::Literal(text),
            [b'"', ..] => Token::Literal(text),
            [b')', ..] => Token::Close(&text[1..]),
            [b'.' | b'$', ..] => Token::Path(text),
            [b'-' | b'0'..=b'9', ..] => Token::Number(text),
            _ => Token::Word(text),
        };
        let ends = rest.starts_with(SPACE) || rest.starts_with(['|', ')', ',', ':']) || rest.starts_with("}}");
        match token {
            Token::Open | Token::Pipe | Token::Comma | Token::Bind(_) => {}
            _ if ends => {}
            Token::Path(_) if rest.starts_with('-') => return error("a name with `-` cannot be a field; use `index`"),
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

impl Rewriter {
    fn text(&mut self, text: &str) {
        self.output += text;
        // Trimming can leave a brace that would join the next delimiter. Its own action keeps it apart.
        if let Some(kept) = self.output.strip_suffix('{') {
            self.output.truncate(kept.len());
            self.output += r#"{{"{"}}"#;
        }
    }

    fn word(&mut self, word: &str) {
        self.output += word;
        self.output.push(' ');
    }

    fn action(&mut self, tokens: &[Token]) -> Outcome<()> {
        use Token::{Bind, Comma, Literal, Path, Word};
        match (tokens, self.blocks.last()) {
            // gtmpl-ng has no `else with`, and no limit on a chain of `else if`. Both become a block inside an `else`.
            ([Word("else"), Word("if"), ..], Some(Block::If))
            | ([Word("else"), Word("with"), ..], Some(Block::With)) => {
                self.output += "{{else}}";
                self.blocks.pop();
                self.blocks.push(Block::Chained);
                return self.action(&tokens[1..]);
            }
            ([Word("else"), _, ..], _) => return error("an `else` does not fit its block"),
            ([Word("end")], _) => {
                self.blocks.pop();
                while self.blocks.pop_if(|block| *block == Block::Chained).is_some() {
                    self.output += "{{end}}";
                }
            }
            _ => {}
        }
        self.word("{{");
        let (keywords, rest) = tokens.split_at(match tokens {
            [Word("define" | "template" | "block"), Literal(_), ..] => 2,
            [Word("if" | "with" | "range" | "else" | "end" | "break" | "continue"), ..] => 1,
            _ => 0,
        });
        let (names, pipeline) = rest.split_at(match rest {
            [Path(_), Bind(_), ..] => 2,
            [Path(_), Comma, Path(_), Bind(_), ..] => 4,
            _ => 0,
        });
        self.track_blocks(keywords)?;
        self.track_sorting(pipeline, !names.is_empty() || !matches!(keywords, [] | [Word("if")]))?;
        for token in keywords.iter().chain(names) {
            match token {
                Path(name) if *name == "$" || name.contains('.') => return unsupported("assigning to `$` or a field"),
                Literal(name) if *name == "\"tpl\"" || name.contains(['`', '\\']) => {
                    return unsupported("a template with this name");
                }
                Word(text) | Literal(text) | Path(text) | Bind(text) => self.word(text),
                _ => self.word(","),
            }
        }
        if !pipeline.is_empty() {
            self.pipeline(pipeline, 0)?;
            self.word(match (keywords, names) {
                ([], []) => "| _print",
                ([Word("range")], [_, Comma, ..]) => "| _range_pairs",
                ([Word("range")], _) => "| _range",
                _ => "| _result",
            });
        }
        self.output += "}}";
        Ok(())
    }

    fn track_blocks(&mut self, keywords: &[Token]) -> Outcome<()> {
        let Some(Token::Word(keyword)) = keywords.first() else { return Ok(()) };
        let in_range_else = self.blocks.contains(&Block::RangeElse);
        match (*keyword, self.blocks.last_mut()) {
            ("range", _) => self.blocks.push(Block::Range),
            ("with", _) => self.blocks.push(Block::With),
            ("if", _) => self.blocks.push(Block::If),
            ("define" | "block", _) => self.blocks.push(Block::Template),
            ("else", Some(block @ Block::Range)) => *block = Block::RangeElse,
            ("break" | "continue", _) if in_range_else => {
                return unsupported("`break` or `continue` in the `else` of a `range`");
            }
            _ => {}
        }
        budget::allow_depth(self.blocks.len())
    }

    /// `sortAlpha` sorts a `[]string` in place, which shows if the list has a name.
    fn track_sorting(&mut self, pipeline: &[Token], binds: bool) -> Outcome<()> {
        let operands = operands(pipeline)?;
        let last_command = operands.rsplit(|operand| *operand == [Token::Pipe]).next();
        let settled = matches!(last_command, Some([[Token::Word("sortAlpha" | "join")], ..]));
        let makes_strings = |token: &Token| matches!(token, Token::Word(name) if functions::makes_string_list(name));
        self.names_a_string_list |= binds && !settled && pipeline.iter().any(makes_strings);
        self.sorts |= pipeline.contains(&Token::Word("sortAlpha"));
        if self.sorts && self.names_a_string_list {
            return unknown("`sortAlpha` may reorder a list that the template uses elsewhere");
        }
        Ok(())
    }

    fn pipeline(&mut self, tokens: &[Token], depth: usize) -> Outcome<()> {
        budget::allow_depth(depth)?;
        let operands = operands(tokens)?;
        for (stage, command) in operands.split(|operand| *operand == [Token::Pipe]).enumerate() {
            if stage > 0 {
                self.word("| _result |");
            }
            let applied = stage > 0 || command.len() > 1;
            let mut arguments = command;
            match command {
                [] => return unsupported("an empty command"),
                [[Token::Literal(_) | Token::Number(_) | Token::Path(".")], ..] if stage > 0 => {
                    return error("a pipeline leads into something that is not a function");
                }
                [[Token::Word("nil")], ..] => return unsupported("`nil` as a command"),
                [[Token::Word(name)], rest @ ..] => {
                    self.function(name)?;
                    arguments = rest;
                    // Go converts a constant such as 2.0 to an int parameter, but no other float.
                    let is_float = |operand: &&[Token]| matches!(operand, [Token::Number(n)] if n.contains(['.', 'e']));
                    if functions::takes_int(name) && rest.iter().any(is_float) {
                        return unsupported("a fraction or an exponent where an int is expected");
                    }
                }
                [[Token::Path(path)], ..] if applied && path.len() > 1 && path.rfind('.') == Some(0) => {
                    self.word("_not_a_function .");
                }
                _ if applied => self.word("_not_a_function false"),
                _ => {}
            }
            for argument in arguments {
                self.operand(argument, depth)?;
            }
        }
        Ok(())
    }

    fn function(&mut self, name: &str) -> Outcome<()> {
        match name {
            // These stay with gtmpl-ng, which evaluates their arguments only as far as needed.
            "and" | "or" => self.word(name),
            "if" | "else" | "end" | "range" | "with" | "define" | "template" | "block" | "break" | "continue" => {
                return error(format!("`{name}` is out of place"));
            }
            _ if functions::names().any(|known| known == name) => self.word(&format!("_call \"{name}\"")),
            _ => return error(format!("Cluster API has no function `{name}`")),
        }
        Ok(())
    }

    fn operand(&mut self, operand: &[Token], depth: usize) -> Outcome<()> {
        match operand {
            // In hexadecimal, since gtmpl-ng reads escapes in raw strings too.
            [Token::Literal(text)] if text.starts_with(['"', '`']) => {
                self.word(&format!("(_string \"{}\")", hex::encode(unquote(text)?)));
            }
            [Token::Path(text) | Token::Literal(text)] => self.word(&format!("(_read {text})")),
            [Token::Number(text)] if text.contains(['.', 'e']) => self.word(&format!("(_float \"{text}\")")),
            [Token::Number(text)] if text.parse::<i64>().is_err() => return unsupported("a number this large"),
            [Token::Number(text)] => self.word(&format!("(_int \"{text}\")")),
            [Token::Word("nil")] => self.word("(_result)"),
            [Token::Word(name)] => {
                self.word("(");
                self.function(name)?;
                self.word(")");
            }
            [Token::Open, inner @ .., Token::Close(fields)] => {
                self.word(if fields.is_empty() { "(" } else { "(_read (" });
                self.pipeline(inner, depth + 1)?;
                self.word(&if fields.is_empty() { "| _result)".to_owned() } else { format!("| _result){fields})") });
            }
            _ => return unsupported("a comma or an assignment inside a pipeline"),
        }
        Ok(())
    }
}

/// Groups tokens so that each is alone, unless it is between parentheses.
fn operands<'t, 'a>(tokens: &'t [Token<'a>]) -> Outcome<Vec<&'t [Token<'a>]>> {
    let mut open = 0_isize;
    let mut operands = Vec::new();
    let mut start = 0;
    for (at, token) in tokens.iter().enumerate() {
        open += isize::from(*token == Token::Open) - isize::from(matches!(token, Token::Close(_)));
        match open {
            ..0 => break,
            0 => operands.push(&tokens[std::mem::replace(&mut start, at + 1)..=at]),
            _ => {}
        }
    }
    if open == 0 { Ok(operands) } else { error("the parentheses of an action do not match") }
}
