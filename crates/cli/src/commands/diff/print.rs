//! A diff for a terminal, a pull request or a program.

use std::io;

use clap::ValueEnum;
use nodeadm_node::limits::USERDATA_BYTES;
use serde_json::{Value, json};

use super::GroupDiff;
use super::capacity::CapacityChange;
use super::page::{Page, is_masked, markdown, shown, text};
use crate::output::Log;

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Text,
    Markdown,
    Json,
}

pub fn print(diffs: &[GroupDiff], format: Format, out: &mut Log) -> io::Result<()> {
    match format {
        Format::Json => out.json(json!({"nodeGroups": diffs.iter().map(as_json).collect::<Value>()})),
        _ if !diffs.iter().any(GroupDiff::has_change) => writeln!(out, "Nothing changes on any node."),
        Format::Text => text::print(&Page::of(diffs), out),
        Format::Markdown => markdown::print(&Page::of(diffs), out),
    }
}

fn as_json(diff: &GroupDiff) -> Value {
    let changes = diff.changes.iter().map(|change| {
        let [old, new] = shown(change);
        json!({"setting": change.name, "old": old, "new": new, "masked": is_masked(change)})
    });
    json!({
        "name": diff.title,
        "file": diff.file,
        "consequence": diff.consequence.names().0,
        "reason": diff.why,
        "advice": diff.advice,
        "bytes": {"old": diff.bytes[0], "new": diff.bytes[1], "limit": USERDATA_BYTES, "payload": diff.payload_bytes},
        "changes": changes.collect::<Value>(),
        "capacity": diff.capacity.as_ref().map(CapacityChange::as_json),
    })
}
