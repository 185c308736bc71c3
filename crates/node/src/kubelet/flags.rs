//! Splits `kubelet.flags` into the arguments that kubelet gets.
//!
//! nodeadm joins the items with spaces into one line of an environment file. systemd reads that
//! line, which removes backslashes, and then expands it, which removes quotes and backslashes again.

use std::ops::Range;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Word {
    pub text: String,
    /// The item that it starts in.
    pub item: usize,
    /// Its place in the joined line.
    pub span: Range<usize>,
}

#[derive(Debug, Default)]
pub struct Split {
    pub words: Vec<Word>,
    /// The item whose quote is never closed, and swallows all that follows.
    pub open_quote: Option<usize>,
    /// The item whose line break ends the line, so that all that follows is lost.
    pub line_break: Option<usize>,
}

pub fn split(items: &[String]) -> Split {
    let line = items.join(" ");
    let starts = item_starts(items);
    let item_at = |offset: usize| starts.partition_point(|start| *start <= offset).saturating_sub(1);
    let mut split = Split::default();

    let mut value: Vec<(Range<usize>, char)> = Vec::new();
    let mut characters = line.char_indices();
    while let Some((at, character)) = characters.next() {
        match character {
            '\n' | '\r' => {
                split.line_break = (!line[at..].trim().is_empty()).then(|| item_at(at));
                break;
            }
            '\\' => {
                let escaped = characters.next().filter(|(_, next)| !matches!(next, '\n' | '\r'));
                value.extend(escaped.map(|(next_at, next)| (at..next_at + next.len_utf8(), next)));
            }
            _ => value.push((at..at + character.len_utf8(), character)),
        }
    }

    let (mut word, mut quote) = (None::<Word>, None::<(char, usize)>);
    let mut characters = value.into_iter();
    while let Some((span, character)) = characters.next() {
        if quote.is_none() && matches!(character, ' ' | '\t') {
            split.words.extend(word.take());
            continue;
        }
        let word =
            word.get_or_insert_with(|| Word { text: String::new(), item: item_at(span.start), span: span.clone() });
        word.span.end = span.end;
        match (character, quote) {
            ('\\', _) => {
                if let Some((span, escaped)) = characters.next() {
                    word.span.end = span.end;
                    word.text.push(escaped);
                }
            }
            ('"' | '\'', None) => quote = Some((character, span.start)),
            (_, Some((opening, _))) if opening == character => quote = None,
            _ => word.text.push(character),
        }
    }
    split.words.extend(word);
    split.open_quote = quote.map(|(_, at)| item_at(at));
    split
}

/// The items with these parts of the joined line cut out. Items that lose nothing stay as they are.
pub fn without(items: &[String], cut: &[Range<usize>]) -> Vec<String> {
    let trimmed = items.iter().zip(item_starts(items)).filter_map(|(item, start)| {
        let is_kept = |at: usize| !cut.iter().any(|span| span.contains(&(start + at)));
        let kept: String = item.char_indices().filter(|(at, _)| is_kept(*at)).map(|(_, character)| character).collect();
        if kept == *item { Some(kept) } else { Some(kept.trim().to_owned()).filter(|rest| !rest.is_empty()) }
    });
    trimmed.collect()
}

/// The name of a long flag, as kubelet normalises it, and the value after its `=`.
pub fn name_and_value(word: &str) -> Option<(String, Option<&str>)> {
    let flag = word.strip_prefix("--")?;
    let (name, value) = flag.split_once('=').map_or((flag, None), |(name, value)| (name, Some(value)));
    Some((name.replace('_', "-"), value))
}

/// The values of every flag of this name, whether they follow its `=` or are the next word.
pub fn values(items: &[String], name: &str) -> Vec<String> {
    let words = split(items).words;
    let values = words.iter().enumerate().filter_map(|(index, word)| {
        let (_, inline) = name_and_value(&word.text).filter(|(found, _)| found == name)?;
        inline.or(words.get(index + 1).map(|next| next.text.as_str())).map(str::to_owned)
    });
    values.collect()
}

fn item_starts(items: &[String]) -> Vec<usize> {
    items.iter().scan(0, |next, item| Some(std::mem::replace(next, *next + item.len() + 1))).collect()
}
