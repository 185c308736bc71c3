//! Reads YAML that is still a template, or that has a few faulty lines. Each line that is passed over gets a note.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::directives::{self, Scope};
use super::draft::{Draft, shown};
use super::{indent_of, pattern, placeholders};
use crate::input::{self, Document};
use crate::migrate::variables::in_strings;

// The text is parsed again for each line that may be at fault, so these bound the work.
const MOST_BYTES: usize = 128 << 10;
const MOST_LINES: usize = 5000;
const MOST_FAULTS: usize = 10;
/// How far before the place where the parser stopped the fault is looked for.
const LINES_LOOKED_BACK: usize = 8;

static KEY: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^[\s-]*["']?([\w./-]+)["']?:(?:\s|$)"#));
static OPEN_KEY: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[^#]*:\s*(?:#.*)?$"));
static BLOCK_HEADER: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[^#]*[:-]\s+[|>][-+0-9]*\s*(?:#.*)?$"));

/// The documents that are not empty. Their keys and strings have the placeholders as they were written.
pub(crate) fn read(name: &str, text: &str, draft: &mut Draft) -> Vec<Value> {
    if text.len() > MOST_BYTES || text.lines().count() > MOST_LINES {
        draft.omit(name, &format!("it passes the limit of {} KiB or {MOST_LINES} lines", MOST_BYTES >> 10));
        return Vec::new();
    }
    let masked = placeholders::masked(&directives::resolve(name, text, Scope::Everything, draft));
    let mut lines = Vec::from_iter(masked.lines().map(str::to_owned));
    place_inserts(name, &mut lines, draft);
    for _ in 0..=MOST_FAULTS {
        let stop = match parse(&lines) {
            Ok(documents) => return values(name, documents, &lines.join("\n"), draft),
            Err(stop) => stop,
        };
        let Some(faulty) = faulty_lines(&lines, stop) else { break };
        draft.omit(&format!("{} in {name}", describe(&lines, faulty.start)), "its line is not YAML");
        lines[faulty].fill(String::new());
    }
    draft.omit(name, "it is not YAML");
    Vec::new()
}

fn values(name: &str, documents: Vec<Document>, text: &str, draft: &mut Draft) -> Vec<Value> {
    for document in &documents {
        for key in document.repeated_keys.iter().filter_map(|key| text.get(key.clone())) {
            let key = shown(&placeholders::unmasked(key));
            draft.omit(&format!("the earlier value of the repeated key {key} in {name}"), "the last one counts");
        }
        if document.has_unknown_tag {
            draft.leave(format!("{name} has a YAML tag, which is passed over; see that the value after it is right"));
        }
    }
    let values = documents.into_iter().map(|document| document.value).filter(|value| !value.is_null());
    values.map(|value| in_strings(&value, placeholders::unmasked)).collect()
}

/// The error is the index of the line where the parser stopped.
fn parse(lines: &[String]) -> Result<Vec<Document>, usize> {
    let text = lines.join("\n");
    input::whole_documents(&text).map_err(|fault| text.bytes().take(fault.offset).filter(|byte| *byte == b'\n').count())
}

fn has_content(line: &str) -> bool {
    !line.trim().is_empty() && !line.trim_start().starts_with('#')
}

/// A placeholder that is a whole line may bring its own indentation. If it is in a block of text, or is all the value
/// that a key has, it is moved there. Any other stands for settings that cannot be known.
fn place_inserts(name: &str, lines: &mut [String], draft: &mut Draft) {
    let is_insert = Vec::from_iter(lines.iter().map(|line| placeholders::is_only_masks(line)));
    let (mut block, mut previous) = (None, 0);
    for index in 0..lines.len() {
        let (line, indent) = (lines[index].clone(), indent_of(&lines[index]));
        if !has_content(&line) {
            continue;
        }
        if !is_insert[index] {
            block = block.filter(|header| indent > *header).or(BLOCK_HEADER.is_match(&line).then_some(indent));
        } else if block.is_none_or(|header| indent <= header) {
            let next = (index + 1..lines.len()).find(|next| !is_insert[*next] && has_content(&lines[*next]));
            let (next, above) = (next.map_or("", |next| &lines[next]), &lines[previous]);
            let opens = BLOCK_HEADER.is_match(above) || OPEN_KEY.is_match(above);
            let has_more = indent_of(next) > indent_of(above)
                || (indent_of(next) == indent_of(above) && next.trim_start().starts_with("- "));
            let new_indent = match block {
                Some(header) if indent_of(next) > header => {
                    Some(indent_of(if indent_of(above) > header { above } else { next }))
                }
                _ => (opens && !has_more).then(|| indent_of(above) + 4),
            };
            let Some(new_indent) = new_indent else {
                let what = format!("what a placeholder adds after {} in {name}", describe(lines, previous));
                draft.omit(&what, "add those settings");
                lines[index].clear();
                continue;
            };
            lines[index] = " ".repeat(new_indent) + line.trim_start();
        }
        previous = index;
    }
}

/// The lines without which the text parses, or else without which the parser gets further.
fn faulty_lines(lines: &[String], stop: usize) -> Option<Range<usize>> {
    let suspects = (0..lines.len().min(stop + 1)).rev().filter(|index| has_content(&lines[*index]));
    let mut furthest = None;
    for start in suspects.take(LINES_LOOKED_BACK) {
        let opens = OPEN_KEY.is_match(&lines[start]) || BLOCK_HEADER.is_match(&lines[start]);
        let is_inside = |line: &&String| opens && (!has_content(line) || indent_of(line) > indent_of(&lines[start]));
        let entry = start..start + 1 + lines[start + 1..].iter().take_while(is_inside).count();
        let mut rest = lines.to_vec();
        rest[entry.clone()].fill(String::new());
        match parse(&rest) {
            // Dropping a whole section also ends a fault, so that is tried only if no single line helps.
            Ok(_) if !opens || furthest.is_none() => return Some(entry),
            Err(later) if later > stop && furthest.is_none() => furthest = Some(entry),
            _ => {}
        }
    }
    furthest
}

/// The keys that lead to a line, by their indentation.
fn describe(lines: &[String], index: usize) -> String {
    let (mut keys, mut depth) = (Vec::new(), usize::MAX);
    for line in lines[..=index].iter().rev().filter(|line| has_content(line)) {
        // The items of a list may stand right under their key.
        let indent = indent_of(line) + usize::from(line.trim_start().starts_with("- "));
        if indent < depth {
            depth = indent;
            keys.extend(
                KEY.captures(line).map(|key| placeholders::unmasked(&key[1])).filter(|it| !placeholders::is_in(it)),
            );
        }
    }
    keys.reverse();
    if keys.is_empty() { "the top".to_owned() } else { keys.join(".") }
}
