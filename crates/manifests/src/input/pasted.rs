//! What comes along when a manifest is copied from a web page or a chat, and is hard to see.

use super::Fault;

const NO_BREAK_SPACES: [char; 3] = ['\u{a0}', '\u{2007}', '\u{202f}'];

fn no_break_space(offset: usize) -> Fault {
    Fault::syntax(offset, "this is a no-break space, which YAML does not take for a space; type a plain one")
}

/// The likely cause of a syntax error, if it is one of these.
pub(super) fn cause(text: &str, fault: &Fault) -> Option<Fault> {
    let faulty_line = text[..text.floor_char_boundary(fault.offset)].rfind('\n').map_or(0, |newline| newline + 1);
    let mut lines =
        text.split_inclusive('\n').scan(0, |next, line| Some((std::mem::replace(next, *next + line.len()), line)));
    lines.find_map(|(start, line)| {
        let is_at_fault = (start..start + line.len()).contains(&fault.offset);
        if line.starts_with("```") || is_at_fault && line.trim_start().starts_with("```") {
            return Some(Fault::syntax(start, "this is a Markdown code fence, which is not YAML; remove it"));
        }
        // The parser notices on the same line or the next.
        let is_near = (start..=start + line.len()).contains(&faulty_line);
        is_near.then(|| in_structure(line)).flatten().map(|offset| no_break_space(start + offset))
    })
}

/// An unquoted scalar that starts at `offset`, and that a no-break space has kept from being what it looks like.
pub(super) fn in_plain_scalar(scalar: &str, offset: usize) -> Result<(), Fault> {
    let ends_word = || scalar.strip_suffix(NO_BREAK_SPACES).filter(|word| !word.contains(' ')).map(str::len);
    in_structure(scalar).or_else(ends_word).map_or(Ok(()), |within| Err(no_break_space(offset + within)))
}

/// Where one stands in the indentation, after a dash, or after a key.
fn in_structure(line: &str) -> Option<usize> {
    let at = line.find(NO_BREAK_SPACES)?;
    let before = line[..at].trim_start_matches([' ', '-']);
    let is_key =
        |key: &str| key.chars().all(|character| character.is_ascii_alphanumeric() || "._-/".contains(character));
    (before.is_empty() || before.strip_suffix(':').is_some_and(is_key)).then_some(at)
}
