//! The lines that show what changes in one node group, setting by setting.

use std::time::Duration;

use similar::TextDiff;

use super::{OwnFacts, shown};
use crate::commands::diff::group::GroupDiff;
use crate::commands::diff::labels::{FLAGS, LABELS_FLAG};
use crate::commands::diff::userdata::Change;

const CONTEXT_LINES: usize = 2;
const OWN_ADDRESSES: &str = "<the cluster's own addresses>";

/// Each starts with a line `@@ setting @@`, and its other lines start with `-`, `+` or, for context, a space.
pub fn of(diff: &GroupDiff) -> Vec<Vec<String>> {
    let mut settings: Vec<(String, Vec<String>)> = Vec::new();
    for change in &diff.changes {
        let Some(lines) = lines(change, &diff.own_facts) else { continue };
        // A proxy's variables are set in both upper and lower case.
        match settings.iter_mut().find(|(name, same)| name.eq_ignore_ascii_case(&change.name) && *same == lines) {
            Some((name, _)) => *name += &format!(" and {}", change.name.rsplit('.').next().unwrap_or_default()),
            None => settings.push((change.name.clone(), lines)),
        }
    }
    settings.extend(diff.capacity.iter().map(|capacity| ("capacity".to_owned(), capacity.lines())));
    settings.into_iter().map(|(name, lines)| [vec![format!("@@ {name} @@")], lines].concat()).collect()
}

/// `None` for a new group's cluster fact that is not at hand.
fn lines(change: &Change, own: &OwnFacts) -> Option<Vec<String>> {
    let values = shown(change);
    if let [None, Some(new)] = &values
        && change.name.starts_with("cluster.")
        && own.is_placeholder(new)
    {
        return None;
    }
    let is_whole = values.iter().any(Option::is_none);
    let values = values.map(|text| match text {
        Some(text) if text.is_empty() => "\"\"".to_owned(),
        text => own.without_placeholders(&text.unwrap_or_default()),
    });
    // A list on one line is compared item by item, so that what each group has besides does not show.
    let (items, context) = if change.name.to_lowercase().ends_with(".no_proxy") {
        (shown(change).map(|list| hosts(&list.unwrap_or_default(), is_whole, own)), 0)
    } else if change.name == FLAGS {
        (values.each_ref().map(|flags| with_one_item_each(flags)), CONTEXT_LINES)
    } else {
        (Default::default(), CONTEXT_LINES)
    };
    Some(if items[0] == items[1] { compare(&values, CONTEXT_LINES) } else { compare(&items, context) })
}

/// One line for each entry of `NO_PROXY`. Where the whole list comes or goes, one line stands for the cluster's own.
fn hosts(list: &str, is_whole: bool, own: &OwnFacts) -> String {
    let (of_cluster, mut hosts): (Vec<&str>, Vec<&str>) =
        list.split_terminator(',').partition(|host| is_whole && own.is_address(host));
    hosts.extend((!of_cluster.is_empty()).then_some(OWN_ADDRESSES));
    hosts.into_iter().map(|host| own.without_placeholders(host) + "\n").collect()
}

/// Repeats the flags for labels and taints, once for each item.
fn with_one_item_each(flags: &str) -> String {
    let split = |flag: &str| match [LABELS_FLAG, "--register-with-taints="].iter().find(|name| flag.starts_with(**name))
    {
        Some(name) => flag.replace(',', &format!("\n{name}")) + "\n",
        None => format!("{flag}\n"),
    };
    flags.lines().map(split).collect()
}

fn compare([old, new]: &[String; 2], context: usize) -> Vec<String> {
    let diff = TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(old, new);
    let mut lines = Vec::new();
    for (index, hunk) in diff.grouped_ops(context).iter().enumerate() {
        if index > 0 && context > 0 {
            lines.push("  ...".to_owned());
        }
        let changes = hunk.iter().flat_map(|operation| diff.iter_changes(operation));
        lines.extend(changes.map(|line| format!("{} {}", line.tag(), line.value().trim_end_matches('\n'))));
    }
    lines
}
