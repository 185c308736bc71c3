//! Reads the flags as kubelet's parser would.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{STOPS, flag_values, report_unknown};
use crate::{Findings, rules};
use nodeadm_node::kubelet::flags;
use nodeadm_node::kubelet::tables::Table;
use nodeadm_node::quoted;
use nodeadm_node::{FieldPath, credentials};

declare_rules! {
    KUBELET_FLAG_SYNTAX "kubelet-flag-syntax" Error {
        summary: "The flags have an open quote, a line break, a stray word or a missing value.",
        reason: "nodeadm joins the flags into one line, which systemd splits again. Kubelet then does not start, or \
            later flags are lost.",
        example: ["kubelet: {flags: [--serialize-image-pulls false]}"],
        fix: "Write each flag as `--flag=value`, in an item of its own, and quote a value that has spaces.",
    }
    KUBELET_FLAG_BACKSLASH "kubelet-flag-backslash" Warning {
        summary: "A flag holds a backslash, which systemd removes.",
        reason: "Kubelet gets the flag without the backslash, so it escapes nothing.",
        example: [r"kubelet: {flags: ['--node-labels=team\=data']}"],
        fix: "Use quotes instead.",
    }
    KUBELET_FLAG_UNKNOWN "kubelet-flag-unknown" Error {
        summary: "This version's kubelet has no such flag.",
        reason: "Kubelet exits on a flag that it does not know, and Kubernetes removes flags over time.",
        example: ["kubelet: {flags: [--container-runtime=remote]}"],
        fix: "Remove the flag, or correct its name.",
    }
    KUBELET_FLAG_VALUE "kubelet-flag-value" Error {
        summary: "A flag's value cannot be parsed.",
        reason: "Kubelet exits on a value that is not of the flag's type.",
        example: ["kubelet: {flags: [--image-gc-high-threshold=90%]}"],
        fix: "Give the form that the message names, here `90`.",
    }
}

/// A flag that kubelet knows, with a value that it can parse.
pub struct Flag {
    pub name: String,
    /// The value, in the form that the matching config field takes.
    pub value: Value,
    pub path: FieldPath,
}

pub fn parse(items: &[String], minor: u32, findings: &mut Findings) -> Vec<Flag> {
    let path_of = |item: usize| FieldPath::of("kubelet.flags").index(item);
    let split = flags::split(items);
    if let Some(item) = split.line_break {
        report_line_break(item, findings);
    } else if let Some(item) = split.open_quote {
        findings.add(
            &rules::KUBELET_FLAG_SYNTAX,
            &path_of(item),
            "this quote is never closed, and would swallow every later flag",
            "close it",
        );
        return Vec::new();
    }
    for (item, _) in items.iter().enumerate().filter(|(_, item)| item.contains('\\')) {
        findings.add(
            &rules::KUBELET_FLAG_BACKSLASH,
            &path_of(item),
            "systemd removes backslashes",
            "use quotes instead",
        );
    }

    let (mut parsed, mut has_credential) = (Vec::new(), BTreeMap::new());
    let mut words = split.words.iter().peekable();
    while let Some(word) = words.next() {
        let path = path_of(word.item);
        let Some((name, inline)) =
            flags::name_and_value(&word.text).or_else(|| shorthand(&word.text)).filter(|(name, _)| !name.is_empty())
        else {
            let fix = if word.text.starts_with('-') {
                "start a flag with two dashes"
            } else {
                "write --flag=value, and quote a value that has spaces"
            };
            // The stray word is not quoted if it may be the end of a credential that has a space.
            let is_private =
                *has_credential.entry(word.item).or_insert_with(|| !credentials::find(&items[word.item]).is_empty());
            let what = if is_private { "a word in this".to_owned() } else { quoted(&word.text) };
            findings.add(&rules::KUBELET_FLAG_SYNTAX, &path, format!("{what} is not a flag, {STOPS}"), fix);
            continue;
        };
        let Some(kind) = Table::Flags.get(&name, minor) else {
            report_unknown(
                (Table::Flags, &rules::KUBELET_FLAG_UNKNOWN),
                &name,
                minor,
                &path,
                "and would not start",
                findings,
            );
            words.next_if(|next| inline.is_none() && !next.text.starts_with('-'));
            continue;
        };
        let is_switch = kind == "bool" || name == "version";
        let Some(text) = inline.or(is_switch.then_some("true")).or_else(|| words.next().map(|next| next.text.as_str()))
        else {
            findings.add(
                &rules::KUBELET_FLAG_SYNTAX,
                &path,
                format!("--{name} has no value, {STOPS}"),
                format!("write --{name}=value"),
            );
            continue;
        };
        if inline.is_none() && text.starts_with("--") {
            let problem = format!("--{name} has no value, and would take the next flag for one");
            findings.add(&rules::KUBELET_FLAG_SYNTAX, &path, problem, format!("write --{name}=value"));
            continue;
        }
        match flag_values::parse(&name, kind, text) {
            Ok(value) => parsed.push(Flag { name, value, path }),
            Err(wanted) => findings.add(
                &rules::KUBELET_FLAG_VALUE,
                &path,
                format!("--{name} cannot take {}, {STOPS}", quoted(text)),
                format!("give {wanted}"),
            ),
        }
    }
    parsed
}

pub(crate) fn report_line_break(item: usize, findings: &mut Findings) {
    let (path, problem) =
        (FieldPath::of("kubelet.flags").index(item), "everything after this line break would be lost");
    findings.add(&rules::KUBELET_FLAG_SYNTAX, &path, problem, "give each flag as an item of its own, on one line");
}

/// Reads `-h` and `-v`, the only flags that have a one-letter form.
fn shorthand(word: &str) -> Option<(String, Option<&str>)> {
    if word == "-h" {
        return Some(("help".to_owned(), None));
    }
    let level = word.strip_prefix("-v").filter(|level| !level.starts_with(char::is_alphabetic))?;
    Some(("v".to_owned(), (!level.is_empty()).then(|| level.strip_prefix('=').unwrap_or(level))))
}
