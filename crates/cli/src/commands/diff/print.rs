//! A diff for a terminal, a pull request or a program.

use std::io;
use std::time::Duration;

use clap::ValueEnum;
use clap::builder::styling::{AnsiColor, Style};
use nodeadm_node::credentials::{self, HIDDEN, HIDDEN_NEW, HIDDEN_OLD};
use nodeadm_node::limits::{PAYLOAD_BYTES, USERDATA_BYTES};
use serde_json::{Value, json};
use similar::TextDiff;

use super::capacity::CapacityChange;
use super::{Change, Consequence, GroupDiff};
use crate::output::{Log, escape};
use nodeadm_manifests::secrets::{Variables, is_secret_path};

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Text,
    Markdown,
    Json,
}

pub fn print(diffs: &[GroupDiff], format: Format, out: &mut Log) -> io::Result<()> {
    let changed: Vec<&GroupDiff> = diffs.iter().filter(|diff| diff.has_change()).collect();
    match format {
        Format::Json => out.json(json!({"nodeGroups": diffs.iter().map(as_json).collect::<Value>()})),
        _ if changed.is_empty() => writeln!(out, "Nothing changes on any node."),
        Format::Text => changed.into_iter().try_for_each(|diff| as_text(diff, out)),
        Format::Markdown => changed.into_iter().try_for_each(|diff| as_markdown(diff, out)),
    }
}

fn as_text(diff: &GroupDiff, out: &mut Log) -> io::Result<()> {
    let bold = Style::new().bold();
    let alarm = if diff.consequence >= Consequence::Unknown { AnsiColor::Red.on_default().bold() } else { bold };
    let plain = Style::new();
    out.styled(&[(bold, &diff.title), (plain, ": "), (alarm, diff.consequence.names().1), (plain, &reason(diff))])?;
    if let Some(file) = &diff.file {
        writeln!(out, "  In {file}")?;
    }
    if diff.bytes != [None, None] {
        writeln!(out, "  {}", size(diff))?;
    }
    for line in body(diff) {
        let style = match line.chars().next() {
            Some('+') => AnsiColor::Green.on_default(),
            Some('-') => AnsiColor::Red.on_default(),
            Some('@') => AnsiColor::Cyan.on_default(),
            _ => plain,
        };
        out.styled(&[(plain, "  "), (style, &line)])?;
    }
    writeln!(out)
}

fn as_markdown(diff: &GroupDiff, out: &mut Log) -> io::Result<()> {
    let (title, reason) = (escape::code_span(&diff.title), escape::markdown(&reason(diff)));
    writeln!(out, "### {title}: **{}**{reason}", diff.consequence.names().1)?;
    if let Some(file) = &diff.file {
        out.lines(&format!("\nIn {}.", escape::code_span(file)))?;
    }
    if diff.bytes != [None, None] {
        out.lines(&format!("\n{}.", size(diff)))?;
    }
    let body = body(diff);
    if !body.is_empty() {
        let fence = escape::backticks(&body.join("\n"), 3);
        out.lines(&format!("\n{fence}diff"))?;
        body.iter().chain([&fence]).try_for_each(|line| writeln!(out, "{line}"))?;
    }
    writeln!(out)
}

fn as_json(diff: &GroupDiff) -> Value {
    let changes = diff.changes.iter().map(|change| {
        let [old, new] = shown(change);
        json!({"setting": change.name, "old": old, "new": new, "masked": is_secret(change) || credentials_in(change).iter().any(|found| !found.is_empty())})
    });
    json!({
        "name": diff.title,
        "file": diff.file,
        "consequence": diff.consequence.names().0,
        "reason": diff.why,
        "bytes": {"old": diff.bytes[0], "new": diff.bytes[1], "limit": USERDATA_BYTES, "payload": diff.payload_bytes},
        "changes": changes.collect::<Value>(),
        "capacity": diff.capacity.as_ref().map(CapacityChange::as_json),
    })
}

fn body(diff: &GroupDiff) -> Vec<String> {
    let mut body: Vec<String> = diff.changes.iter().flat_map(lines).collect();
    if let Some(capacity) = &diff.capacity {
        body.push("@@ capacity @@".to_owned());
        body.extend(capacity.lines());
    }
    body
}

fn reason(diff: &GroupDiff) -> String {
    if diff.why.is_empty() { String::new() } else { format!(" ({})", diff.why) }
}

fn size(diff: &GroupDiff) -> String {
    let [old, new] = diff.bytes.map(|bytes| bytes.map_or("none".to_owned(), |bytes| bytes.to_string()));
    let payload = diff.payload_bytes.map(|bytes| format!(", payload {bytes} of {PAYLOAD_BYTES}")).unwrap_or_default();
    format!("Userdata {old} -> {new} of {USERDATA_BYTES} bytes{payload}")
}

/// If either side is secret both are hidden, since a value may be moving into a Secret.
fn is_secret(change: &Change) -> bool {
    // A file's name says little about its content.
    let is_named_so = |value: &[u8]| {
        !change.name.starts_with("file ")
            && !matches!(value, b"true" | b"false")
            && (is_secret_path(&change.name, Variables::Credentials)
                || credentials::is_secret(&change.name, &String::from_utf8_lossy(value)))
    };
    change.old.iter().chain(&change.new).any(|setting| setting.is_secret || is_named_so(&setting.value))
}

/// The first is from before the change, and the second from after it.
fn credentials_in(change: &Change) -> [Vec<&str>; 2] {
    [&change.old, &change.new].map(|setting| {
        let text = setting.as_ref().and_then(|setting| str::from_utf8(&setting.value).ok()).unwrap_or_default();
        credentials::find(text).into_iter().map(|range| &text[range]).collect()
    })
}

fn shown(change: &Change) -> [Option<String>; 2] {
    let [before, after] = credentials_in(change);
    [(&change.old, "old", HIDDEN_OLD), (&change.new, "new", HIDDEN_NEW)].map(|(setting, age, own_label)| {
        let value = &setting.as_ref()?.value;
        // A line in which only a credential changes must still differ.
        let label = if before == after { HIDDEN } else { own_label };
        Some(match str::from_utf8(value) {
            _ if is_secret(change) => format!("({age} secret content)"),
            Ok(text) => credentials::replaced(text, &credentials::find(text), label),
            Err(_) => format!("({age} binary content, {} bytes)", value.len()),
        })
    })
}

fn lines(change: &Change) -> Vec<String> {
    let [old, new] = shown(change)
        .map(|text| text.map(|text| if text.is_empty() { "\"\"".to_owned() } else { text }).unwrap_or_default());
    let diff = TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(&old, &new);
    let mut lines = vec![format!("@@ {} @@", change.name)];
    for (index, hunk) in diff.grouped_ops(2).iter().enumerate() {
        if index > 0 {
            lines.push("  ...".to_owned());
        }
        let changes = hunk.iter().flat_map(|operation| diff.iter_changes(operation));
        lines.extend(changes.map(|line| format!("{} {}", line.tag(), line.value().trim_end_matches('\n'))));
    }
    lines
}
