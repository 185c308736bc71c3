//! Gives the comments of removed lines to the lines that took their place.

use std::collections::{HashMap, HashSet};

use granit_parser::Event;
use nodeadm_node::yaml;
use similar::{Algorithm, DiffTag, capture_diff_slices};

/// How many added lines before and after a comment's place are searched for the line that it belongs to.
const FARTHEST_MOVE: usize = 50;

/// A line, split where its comment starts.
struct Line<'a> {
    code: &'a str,
    comment: &'a str,
    /// Whether a scalar of several lines passes through it, so that a comment would become part of that.
    is_in_scalar: bool,
}

/// `edited`, with every comment of `original` that it lacks.
pub(crate) fn carried_over(original: &str, edited: &str) -> String {
    if !original.contains('#') {
        return edited.to_owned();
    }
    let (old, new) = (lines(original), lines(edited));
    let [old_texts, new_texts] = [&old, &new].map(|lines| Vec::from_iter(lines.iter().map(Line::trimmed)));
    let changes = capture_diff_slices(Algorithm::Patience, &old_texts, &new_texts);
    let changes = Vec::from_iter(changes.iter().filter(|change| change.tag() != DiffTag::Equal));
    let added = Vec::from_iter(changes.iter().flat_map(|change| change.new_range()));
    let mut kept: HashMap<&str, usize> = HashMap::new();
    added.iter().for_each(|index| *kept.entry(new[*index].comment.trim()).or_default() += 1);

    let (mut above, mut beside) = (HashMap::<usize, Vec<&str>>::new(), HashMap::new());
    for change in changes {
        for index in change.old_range().filter(|index| !old[*index].comment.is_empty()) {
            let Line { code, comment, .. } = old[index];
            if let Some(count @ 1..) = kept.get_mut(comment.trim()) {
                *count -= 1;
                continue;
            }
            let subject = old[index..].iter().map(|line| line.code).find(|code| !code.trim().is_empty());
            let expected = change.new_range().start + index - change.old_range().start;
            let middle = added.partition_point(|added| *added < expected);
            let near = &added[middle.saturating_sub(FARTHEST_MOVE)..added.len().min(middle + FARTHEST_MOVE)];
            let heir = heir(subject.unwrap_or_default(), &new, near);
            let has_room = |heir: &usize| !new[*heir].is_in_scalar && new[*heir].comment.is_empty();
            match heir.filter(|heir| !code.trim().is_empty() && has_room(heir) && !beside.contains_key(heir)) {
                Some(heir) => _ = beside.insert(heir, comment),
                None => {
                    let from = heir.unwrap_or(change.new_range().start);
                    let free = (from..new.len()).find(|index| !new[*index].is_in_scalar).unwrap_or(new.len());
                    above.entry(free).or_default().push(comment.trim());
                }
            }
        }
    }
    let mut texts = Vec::new();
    for index in 0..=new.len() {
        let next = new.iter().skip(index).map(|line| line.code).find(|code| !code.trim().is_empty());
        let indent = next.map_or("", |code| &code[..code.len() - code.trim_start().len()]);
        texts.extend(above.get(&index).into_iter().flatten().map(|comment| format!("{indent}{comment}")));
        let comment = beside.get(&index).unwrap_or(&"");
        texts.extend(new.get(index).map(|line| format!("{}{}{comment}", line.code, line.comment)));
    }
    texts.join("\n") + if edited.ends_with('\n') || above.contains_key(&new.len()) { "\n" } else { "" }
}

/// Picks the added line that takes a removed line's comment. It holds a word of the removed value, and shares the most
/// with that line.
fn heir(removed: &str, new: &[Line], added: &[usize]) -> Option<usize> {
    fn words(code: &str) -> HashSet<&str> {
        code.split(|character: char| !character.is_alphanumeric() && character != '.').collect()
    }
    let wanted = words(removed);
    let shared = |index: &usize| words(new[*index].code).intersection(&wanted).map(|word| word.len()).sum::<usize>();
    let value = words(removed.split_once(": ").map_or(removed, |(_, value)| value));
    let holds_value = |index: &usize| words(new[*index].code).intersection(&value).any(|word| !word.is_empty());
    added.iter().copied().filter(holds_value).rev().max_by_key(shared)
}

impl<'a> Line<'a> {
    fn trimmed(&self) -> (&'a str, &'a str) {
        (self.code.trim(), self.comment.trim())
    }
}

fn lines(text: &str) -> Vec<Line<'_>> {
    let events = yaml::events(text).map_while(Result::ok);
    let scalars = events.filter(|(event, _)| matches!(event, Event::Scalar(..)));
    let scalars = Vec::from_iter(scalars.filter_map(|(_, span)| span.byte_range()));
    let scalar_at = |offset: usize| {
        scalars.get(scalars.partition_point(|scalar| scalar.end <= offset)).filter(|scalar| scalar.start <= offset)
    };
    let mut next = 0;
    let split = |line: &'_ str| {
        let start = next;
        next = start + line.len() + 1;
        let mut marks = line.match_indices('#').map(|(at, _)| at);
        let mark = marks.find(|at| scalar_at(start + at).is_none());
        let code = mark.map_or(line.len(), |at| line[..at].trim_end().len());
        let first = start + line.len() - line.trim_start().len();
        let is_in_scalar =
            scalar_at(start + line.len()).is_some() || scalar_at(first).is_some_and(|scalar| scalar.start < start);
        Line { code: &text[start..start + code], comment: &text[start + code..start + line.len()], is_in_scalar }
    };
    text.lines().map(split).collect()
}
