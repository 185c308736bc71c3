//! The page on a terminal. Nothing is left out.

use std::io;

use clap::builder::styling::{AnsiColor, Style};

use super::{Consequence, Page, counted};
use crate::output::Log;

pub fn print(page: &Page, out: &mut Log) -> io::Result<()> {
    let (plain, bold) = (Style::new(), Style::new().bold());
    if let Some(totals) = &page.totals {
        out.styled(&[(bold, totals)])?;
    }
    for verdict in &page.verdicts {
        if page.totals.is_some() {
            writeln!(out)?;
        }
        let subject = verdict.only().map_or_else(|| counted(verdict.groups.len(), "node group"), |it| it.title.clone());
        let alarm = if verdict.consequence >= Consequence::Scaled { AnsiColor::Red.on_default().bold() } else { bold };
        out.styled(&[
            (bold, &subject),
            (plain, ": "),
            (alarm, verdict.consequence.names().1),
            (plain, &verdict.reason()),
        ])?;
        names(&verdict.names(), out)?;
        let file = verdict.file().map(|file| format!("In {file}"));
        for line in [file.as_deref(), verdict.size().as_deref(), verdict.advice].into_iter().flatten() {
            writeln!(out, "  {line}")?;
        }
    }
    for change in &page.changes {
        if let Some(heading) = &change.heading {
            writeln!(out)?;
            out.styled(&[(bold, heading)])?;
        }
        names(&change.groups, out)?;
        for line in &change.lines {
            let style = match line.chars().next() {
                Some('+') => AnsiColor::Green.on_default(),
                Some('-') => AnsiColor::Red.on_default(),
                Some('@') => AnsiColor::Cyan.on_default(),
                _ => plain,
            };
            out.styled(&[(plain, "  "), (style, line)])?;
        }
    }
    Ok(())
}

fn names(groups: &[(&str, Option<&str>)], out: &mut Log) -> io::Result<()> {
    groups.iter().try_for_each(|(title, file)| match file {
        Some(file) => writeln!(out, "  {title}, in {file}"),
        None => writeln!(out, "  {title}"),
    })
}
