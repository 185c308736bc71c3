//! The constructs that the parser reads otherwise than bash. Near one of them, its complaint proves nothing.

use brush_parser::Token;

/// Whether the tokenizer may split this text wrongly.
pub(crate) fn in_text(text: &str) -> bool {
    let is_odd_dollar = ["$$'", "\\$'", "$$(", "$${", "$$["].iter().any(|odd| text.contains(odd));
    // bash joins such lines before it looks for operators, reserved words or the end of a here-document.
    let splits_word = text.match_indices("\\\n").any(|(at, _)| !text[..at].ends_with([' ', '\t']));
    is_odd_dollar
        || splits_word
        || text.contains("expand_aliases")
        || text.lines().any(|line| has_odd_arithmetic(line) || has_odd_here_document(line, text) || has_odd_glob(line))
        || expansions(text).is_odd
}

/// Whether the line may use `<<` as a shift, or `((` to open two subshells.
fn has_odd_arithmetic(line: &str) -> bool {
    let shifts = line.split_once("((").is_some_and(|(_, rest)| rest.contains("<<"));
    let is_subscript = |(at, _): (usize, &str)| at > 0 && !line[..at].ends_with([' ', '\t', '[']);
    let in_subscript = line.split_once("<<").is_some_and(|(before, _)| before.match_indices('[').any(is_subscript));
    shifts || in_subscript || line.rsplit_once("((").is_some_and(|(_, rest)| !rest.contains("))"))
}

fn has_odd_here_document(line: &str, text: &str) -> bool {
    let line = line.replace("<<<", "");
    let Some((_, rest)) = line.split_once("<<") else { return false };
    let rest = rest.strip_prefix('-').unwrap_or(rest).trim_start_matches([' ', '\t']);
    let (word, after) = rest.split_at(rest.find([' ', '\t', ';', '&', '|', '<', '>', ')']).unwrap_or(rest.len()));
    let unquoted = |quote: char| word.strip_prefix(quote)?.strip_suffix(quote);
    let tag = unquoted('\'').or_else(|| unquoted('"')).unwrap_or(word.trim_start_matches('\\'));
    let is_plain = !tag.is_empty() && !tag.contains(['\'', '"', '\\', '$', '`', '(']);
    let has_operator_in_braces = after.split("${").skip(1).any(|inner| {
        !inner.trim_start_matches(|next: char| next.is_ascii_alphanumeric() || next == '_').starts_with('}')
    });
    // In the body, bash joins a line that ends with a backslash to the next, before it looks for the tag.
    let is_joined = || text.split("\\\n").skip(1).any(|next| next.trim_start_matches('\t').starts_with(tag));
    !is_plain || after.contains("$(") || after.contains("<<") || has_operator_in_braces || (tag == word && is_joined())
}

/// The tokenizer heeds no quotes in a pattern such as `!(...)`.
fn has_odd_glob(line: &str) -> bool {
    let insides = ["!(", "@(", "?(", "+(", "*("].into_iter().filter_map(|start| line.split_once(start));
    insides
        .map(|(_, rest)| rest)
        .any(|rest| rest.split_once(')').is_none_or(|(inside, _)| inside.contains(['\'', '"', '`', '['])))
}

pub struct Expansions {
    /// Whether an expansion holds a comment, a `case` or a here-document, or a `${` holds a parenthesis.
    is_odd: bool,
    /// The line of the first expansion that is never closed.
    pub unclosed: Option<usize>,
}

/// Follows `$(` and `${` by their brackets, and by the quotes within a `$(`.
pub(crate) fn expansions(text: &str) -> Expansions {
    let bytes = text.as_bytes();
    let (mut open, mut line, mut is_odd) = (Vec::<(u8, usize)>::new(), 1, false);
    for (at, byte) in bytes.iter().enumerate() {
        let (previous, rest) = (bytes[at.saturating_sub(1)], &bytes[at..]);
        let innermost = open.last().map(|(bracket, _)| *bracket);
        match (byte, innermost) {
            (b'\n', _) => line += 1,
            (b'#', Some(b'(')) => is_odd |= b" \t\n(;&|".contains(&previous),
            (b'\'', Some(b'\'')) => drop(open.pop()),
            (_, Some(b'\'')) => {}
            (b'(' | b'{', _) if previous == b'$' => open.push((*byte, line)),
            (_, None) => {}
            (b'"' | b'\'' | b'(' | b')', _) if previous == b'\\' => {}
            (b'"', Some(b'"')) | (b')', Some(b'(')) | (b'}', Some(b'{')) => drop(open.pop()),
            (_, Some(b'"')) => {}
            (b'"' | b'\'' | b'(', Some(b'(')) => open.push((*byte, line)),
            (b'(', _) => is_odd = true,
            (b'<', _) => is_odd |= rest.starts_with(b"<<") && !rest.starts_with(b"<<<") && previous != b'<',
            _ => is_odd |= rest.starts_with(b"case ") || rest.starts_with(b"case\t"),
        }
    }
    // A `$(` in a comment or in quotes can leave this scan inside a quote, where it sees nothing.
    let quote = open.iter().position(|(opener, _)| matches!(opener, b'"' | b'\''));
    is_odd |= quote.is_some_and(|at| text.lines().skip(open[at].1).any(|line| line.contains("$(")));
    Expansions { is_odd, unclosed: open.first().map(|(_, line)| *line) }
}

/// Whether the tokens start like `a | b )`. The parser takes that for a pattern even if `a` is `esac`.
fn is_pattern(tokens: &[Token]) -> bool {
    let mut separators = tokens.iter().skip(1).step_by(2).map(Token::to_str);
    separators.find(|separator| *separator != "|") == Some(")")
}

/// Whether the grammar may be what is wrong, when it stops at the token with this index.
pub(crate) fn in_grammar(tokens: &[Token], stop: usize) -> bool {
    let words: Vec<&str> = tokens.iter().map(Token::to_str).collect();
    let (before, after) = words.split_at(stop);
    let last = |word: &str| before.iter().rposition(|found| *found == word);
    let is_in_test = last("[[") > last("]]") && after.contains(&"]]");
    let is_in_array = last("(") > last(")") && last("(").is_some_and(|at| at > 0 && words[at - 1].ends_with('='));
    let is_misread = |at: usize| words[at] == "coproc" || (words[at] == "esac" && is_pattern(&tokens[at..]));
    if is_in_test || (is_in_array && after.contains(&")")) || (0..stop).any(is_misread) {
        return true;
    }
    let line_start = last("\n").map_or(0, |at| at + 1);
    let line = &words[line_start..(stop + 2).min(words.len())];
    let is_rare = |word: &&str| {
        matches!(*word, "time" | "coproc" | "=~" | "|&")
            || (word.len() > 2 && word.starts_with('{') && word.ends_with('}'))
            || word.contains('[') != word.contains(']') && !matches!(*word, "[" | "]" | "[[" | "]]")
    };
    let is_rare_pair = |pair: &[&str]| matches!(pair, ["<" | ">" | "(", "("] | [")", "[["] | ["!", "!"]);
    // bash takes a reserved word for a program's name after an assignment or a redirection.
    let follows_prefix = matches!(before, [.., word] if word.contains('='))
        || matches!(before, [.., operator, _] if operator.starts_with(['<', '>']) || operator.starts_with("&>"));
    let is_word = matches!(tokens.get(stop), Some(Token::Word(..)));
    // A loop's body may be in braces, and a function's may be a test.
    let is_rare_body = matches!(after.first(), Some(&"{" | &"[["));
    let is_array_with_suffix = is_word && before.last() == Some(&")") && line.iter().any(|word| word.ends_with('='));
    line.iter().any(is_rare)
        || line.windows(2).any(is_rare_pair)
        || (is_word && follows_prefix)
        || is_rare_body
        || is_array_with_suffix
}
