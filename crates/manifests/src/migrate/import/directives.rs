//! The conditions and loops of Terraform's, Go's, Jinja's and Handlebars' templates.
//!
//! Their inputs are not known. So each condition is taken to hold and each loop to run once, and a note says so.

use std::ops::Range;
use std::sync::LazyLock;

use regex::{Match, Regex};

use super::draft::Draft;
use super::{listed, pattern, spliced};

/// How much of a branch is searched for the names of its settings.
const SEARCHED_BYTES: usize = 2000;
/// The blocks after these get one note together.
const MOST_NOTES: usize = 100;
/// The keys that tell a reader nothing of what a block holds.
const FRAME_KEYS: [&str; 6] = ["Content-Type", "MIME-Version", "apiVersion", "kind", "metadata", "spec"];

/// A tag that gives no text. The group that matches holds its keyword, and a comment or an assignment has none.
static TAG: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x) %?%\{~?\s*(if|for|else|endif|endfor)\b(?:[^{}]|\{[^{}]*\})*\}
        | \{\{[-~]?\s*(?:(if|range|with|define|block|else|end|[\#/][a-z]+)\b|/\*|\$\w+\s*:?=)[^{}]*\}\}
        | \{%[-+]?\s*(?:(if|for|elif|else|endif|endfor)|set|raw|endraw)\b(?:[^{}]|\{[^{}]*\})*%\}
        | \{\#-?\s[^{}]*\#\}",
    )
});
static SETTING: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^[ \t-]*([A-Za-z][\w./-]*):(?:\s|$)|\B(--[a-z][a-z-]+)="));

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Scope {
    Everything,
    /// A script may hold a template for some other program. So tags in braces count only around whole MIME parts.
    Userdata,
}

struct Block<'a> {
    open: Match<'a>,
    first_else: Option<Match<'a>>,
    /// Whether nothing but tags comes before it.
    is_leading: bool,
}

/// The text without its tags, and without the branches that follow an `else`.
pub(crate) fn resolve(name: &str, text: &str, scope: Scope, draft: &mut Draft) -> String {
    let offsets = |sought: &str| Vec::from_iter(text.match_indices(sought).map(|(offset, _)| offset));
    let (newlines, headers) = (offsets("\n"), offsets("Content-Type:"));
    let before = |offsets: &[usize], at: usize| offsets.partition_point(|offset| *offset < at);
    let line_of = |tag: Match| before(&newlines, tag.start()) + 1;
    let line_start = |tag: Match| newlines[..line_of(tag) - 1].last().map_or(0, |newline| newline + 1);
    // A tag that stands alone takes its line with it.
    let extent = |tag: Match| {
        let (start, end) =
            (line_start(tag), newlines.get(before(&newlines, tag.end())).map_or(text.len(), |at| at + 1));
        let is_blank = |part: &str| part.bytes().all(|byte| byte.is_ascii_whitespace());
        if is_blank(&text[tag.end()..end]) && is_blank(&text[start..tag.start()]) { start..end } else { tag.range() }
    };

    let (mut open, mut taken, mut cuts) = (Vec::<Block>::new(), Vec::<(Block, Match)>::new(), Vec::new());
    let mut lead = Some(0);
    for found in TAG.captures_iter(text).filter(|found| !found[0].starts_with("%%")) {
        let Some(tag) = found.get(0) else { continue };
        lead = lead.filter(|end| text[*end..tag.start()].trim_start().is_empty()).map(|_| tag.end());
        let is_leading = lead.is_some();
        let counts = scope == Scope::Everything || tag.as_str().starts_with('%');
        match found.iter().skip(1).flatten().next().map(|keyword| keyword.as_str()) {
            None => cuts.extend((counts || is_leading).then(|| extent(tag))),
            Some("else" | "elif") => match open.last_mut() {
                Some(block) => _ = block.first_else.get_or_insert(tag),
                None => cuts.extend(counts.then(|| extent(tag))),
            },
            Some(keyword) if keyword.starts_with("end") || keyword.starts_with('/') => {
                let Some(block) = open.pop() else {
                    cuts.extend(counts.then(|| extent(tag)));
                    continue;
                };
                let spans_parts = before(&headers, block.open.start()) < before(&headers, tag.start());
                if !counts && !block.is_leading && !spans_parts {
                    continue;
                }
                let branch_end = block.first_else.unwrap_or(tag);
                cuts.extend([extent(block.open), extent(branch_end).start..extent(tag).end]);
                // The blocks inside the lost branch are not taken after all.
                taken.truncate(taken.partition_point(|(_, end)| end.start() < branch_end.start()));
                taken.push((block, tag));
            }
            Some(_) => open.push(Block { open: tag, first_else: None, is_leading }),
        }
    }
    open.retain(|block| scope == Scope::Everything || block.open.as_str().starts_with('%'));
    cuts.extend(open.iter().flat_map(|block| [Some(block.open), block.first_else]).flatten().map(extent));
    if let Some(block) = open.first() {
        draft.leave(format!("the block in line {} of {name} has no end, so all of it is taken", line_of(block.open)));
    }
    taken.sort_by_key(|(block, _)| block.open.start());
    for (block, end) in taken.iter().take(MOST_NOTES) {
        let names = settings(text, line_start(block.open)..block.first_else.unwrap_or(*end).start());
        let line = line_of(block.open);
        draft.leave(format!(
            "the condition or loop in line {line} of {name}{names} is taken to hold once; see that it does for these nodes"
        ));
        if let Some(other) = block.first_else {
            let names = settings(text, line_start(other)..end.start());
            draft
                .omit(&format!("the else in line {} of {name}{names}", line_of(other)), "only a first branch is taken");
        }
    }
    if let Some((block, _)) = taken.get(MOST_NOTES) {
        draft.leave(format!("of each block from line {} of {name} on, the first branch is taken", line_of(block.open)));
    }
    spliced(text, cuts, "")
}

/// The keys and flags in a part of the text, in brackets.
fn settings(text: &str, part: Range<usize>) -> String {
    let end = part.end.min(part.start + SEARCHED_BYTES);
    let part = String::from_utf8_lossy(&text.as_bytes()[part.start..end]);
    let mut names = Vec::new();
    for name in SETTING.captures_iter(&part).filter_map(|found| found.get(1).or(found.get(2))) {
        if !names.contains(&name.as_str()) && !FRAME_KEYS.contains(&name.as_str()) {
            names.push(name.as_str());
        }
    }
    if names.is_empty() { String::new() } else { format!(" (with {})", listed(names.into_iter().map(str::to_owned))) }
}
