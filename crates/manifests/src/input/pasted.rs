//! Finds the no-break spaces and code fences that come along when a manifest is copied from a web page or a chat.

use nodeadm_node::yaml::ReadError;

const NO_BREAK_SPACES: [char; 3] = ['\u{a0}', '\u{2007}', '\u{202f}'];

fn no_break_space(offset: usize) -> ReadError {
    ReadError::syntax(offset, "this is a no-break space, which YAML does not take for a space; type a plain one")
}

/// The code fence or no-break space that probably caused the syntax error at `offset`.
pub(super) fn cause(text: &str, offset: usize) -> Option<ReadError> {
    let faulty_line = text[..text.floor_char_boundary(offset)].rfind('\n').map_or(0, |newline| newline + 1);
    let mut lines =
        text.split_inclusive('\n').scan(0, |next, line| Some((std::mem::replace(next, *next + line.len()), line)));
    lines.find_map(|(start, line)| {
        let is_at_fault = (start..start + line.len()).contains(&offset);
        if line.starts_with("```") || is_at_fault && line.trim_start().starts_with("```") {
            return Some(ReadError::syntax(start, "this is a Markdown code fence, which is not YAML; remove it"));
        }
        // The parser notices on the same line or the next.
        let is_near = (start..=start + line.len()).contains(&faulty_line);
        is_near.then(|| in_structure(line)).flatten().map(|within| no_break_space(start + within))
    })
}

/// Refuses an unquoted scalar, which starts at `offset`, if a no-break space in it was meant as YAML's white space.
pub(super) fn in_plain_scalar(scalar: &str, offset: usize) -> Result<(), ReadError> {
    let ends_word = || scalar.strip_suffix(NO_BREAK_SPACES).filter(|word| !word.contains(' ')).map(str::len);
    in_structure(scalar).or_else(ends_word).map_or(Ok(()), |within| Err(no_break_space(offset + within)))
}

/// The offset of a no-break space that stands in the indentation, after a dash, or after a key.
fn in_structure(line: &str) -> Option<usize> {
    let at = line.find(NO_BREAK_SPACES)?;
    let before = line[..at].trim_start_matches([' ', '-']);
    let is_key =
        |key: &str| key.chars().all(|character| character.is_ascii_alphanumeric() || "._-/".contains(character));
    (before.is_empty() || before.strip_suffix(':').is_some_and(is_key)).then_some(at)
}
