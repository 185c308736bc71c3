//! The page for a pull request, shortened to fit in one comment.

use std::io;

use super::{Page, SharedChange, Verdict, counted, totals};
use crate::output::{Log, escape, inline};

/// GitHub takes 65,536 characters. The rest is for the totals, the last note, and a few lines of the user's own.
const ROOM: usize = 62_000;
/// What the changes keep of the room, however many groups there are to name.
const ROOM_FOR_CHANGES: usize = 20_000;
/// No list is cut to fewer bytes than this. Whole sections are left out instead.
const SHORTEST_LIST: usize = 400;

/// Each line is escaped already, so that its length is what will be printed.
#[derive(Default)]
struct Section {
    head: Vec<String>,
    names: Vec<String>,
    diff: Vec<String>,
}

pub fn print(page: &Page, out: &mut Log) -> io::Result<()> {
    let verdicts: Vec<Section> = page.verdicts.iter().map(Section::of_verdict).collect();
    let changes: Vec<Section> = page.changes.iter().map(Section::of_change).collect();
    let wanted: usize = changes.iter().map(|section| section.text(usize::MAX).len()).sum();
    let (verdicts, are_names_cut) = fit(&verdicts, ROOM - wanted.min(ROOM_FOR_CHANGES));
    let (changes, are_changes_cut) = fit(&changes, ROOM - verdicts.iter().flatten().map(String::len).sum::<usize>());

    if let Some(totals) = &page.totals {
        writeln!(out, "## {totals}")?;
        writeln!(out)?;
    }
    if are_names_cut || are_changes_cut {
        let unlisted = page.verdicts.iter().zip(&verdicts).filter(|(_, text)| text.is_none());
        let unlisted: Vec<_> = unlisted.flat_map(|(verdict, _)| verdict.groups.iter().copied()).collect();
        let mut note = "This page is shortened to fit in a comment.".to_owned();
        if !unlisted.is_empty() {
            note += &format!(" Node groups that are left out: {}.", totals(&unlisted));
        }
        if let count @ 1.. = changes.iter().filter(|text| text.is_none()).count() {
            note += &format!(" Changes that are left out: {count}.");
        }
        writeln!(out, "{note} `-o text` and `-o json` give everything.")?;
        writeln!(out)?;
    }
    for text in verdicts.iter().chain(&changes).flatten() {
        out.lines(text)?;
        writeln!(out)?;
    }
    Ok(())
}

/// The text of each section, or `None` where it is left out, and whether anything is missing. The longest lists are cut
/// first, and then the last sections go.
fn fit(sections: &[Section], mut room: usize) -> (Vec<Option<String>>, bool) {
    let size = |most: usize| sections.iter().map(|section| section.text(most).len()).sum::<usize>();
    let is_cut = size(usize::MAX) > room;
    let mut most = if is_cut { room } else { usize::MAX };
    while is_cut && most > SHORTEST_LIST && size(most) > room {
        most = (most * 3 / 4).max(SHORTEST_LIST);
    }
    let mut take = |section: &Section| {
        let text = section.text(most);
        room = room.checked_sub(text.len())?;
        Some(text)
    };
    (sections.iter().map(&mut take).collect(), is_cut)
}

impl Section {
    fn of_verdict(verdict: &Verdict) -> Section {
        let count = || counted(verdict.groups.len(), "node group");
        let subject = verdict.only().map_or_else(count, |group| escape::code_span(&group.title));
        let (words, reason) = (verdict.consequence.names().1, escape::markdown(&verdict.reason()));
        let head = [
            Some(format!("### {subject}: **{words}**{reason}")),
            verdict.file().map(|file| format!("In {}.", escape::code_span(file))),
            verdict.size().map(|size| format!("{size}.")),
            verdict.advice.map(escape::markdown),
        ];
        let head = head.into_iter().flatten().map(|line| inline(&line)).collect();
        Section { head, names: names(&verdict.names()), ..Default::default() }
    }

    fn of_change(change: &SharedChange) -> Section {
        Section {
            head: change.heading.iter().map(|heading| format!("### {heading}")).collect(),
            names: names(&change.groups),
            diff: change.lines.iter().map(|line| inline(line)).collect(),
        }
    }

    /// Its paragraphs, each with an empty line after it. The names and the diff each get at most `most` bytes.
    fn text(&self, most: usize) -> String {
        let mut paragraphs = self.head.clone();
        if !self.names.is_empty() {
            paragraphs.push(cut(&self.names, most, |count| format!("- and {count} more")));
        }
        if !self.diff.is_empty() {
            let diff = cut(&self.diff, most, |count| format!("  ... {} left out", counted(count, "line")));
            let fence = escape::backticks(&diff, 3);
            paragraphs.push(format!("{fence}diff\n{diff}\n{fence}"));
        }
        paragraphs.into_iter().map(|paragraph| paragraph + "\n\n").collect()
    }
}

fn names(groups: &[(&str, Option<&str>)]) -> Vec<String> {
    let item = |(title, file): &(&str, Option<&str>)| {
        let file = file.map(|file| format!(" in {}", escape::code_span(file))).unwrap_or_default();
        inline(&format!("- {}{file}", escape::code_span(title)))
    };
    groups.iter().map(item).collect()
}

/// The first lines, up to `most` bytes, and a line that counts the others.
fn cut(lines: &[String], most: usize, rest: impl Fn(usize) -> String) -> String {
    let mut used = 0;
    let fits = |line: &&String| {
        used += line.len() + 1;
        used <= most
    };
    let mut kept: Vec<String> = lines.iter().take_while(fits).cloned().collect();
    if kept.len() < lines.len() {
        kept.push(rest(lines.len() - kept.len()));
    }
    kept.join("\n")
}
