//! What a reviewer reads: the totals, the node groups by verdict, and then each distinct change once.

mod hunks;
pub mod markdown;
mod masking;
mod own_facts;
pub mod text;

use std::collections::{BTreeMap, HashMap};

use nodeadm_node::limits::{PAYLOAD_BYTES, USERDATA_BYTES};

use super::consequence::Consequence;
use super::group::GroupDiff;
use crate::commands::counted;
pub use masking::{is_masked, shown};
pub use own_facts::OwnFacts;

/// The verdicts in the page's order, each with its word in the totals.
const ORDER: [(Consequence, &str); 8] = [
    (Consequence::Refused, "refused"),
    (Consequence::Replaced, "replaced"),
    (Consequence::Removed, "removed"),
    (Consequence::Unknown, "unknown"),
    (Consequence::Scaled, "scaled"),
    (Consequence::InPlace, "changed in place"),
    (Consequence::NewNodes, "changed for new nodes only"),
    (Consequence::Nothing, "held"),
];

pub struct Page<'a> {
    /// `None` if only one node group was compared.
    totals: Option<String>,
    verdicts: Vec<Verdict<'a>>,
    changes: Vec<SharedChange<'a>>,
}

/// The node groups that have one consequence for one reason.
struct Verdict<'a> {
    consequence: Consequence,
    why: String,
    advice: Option<&'a str>,
    groups: Vec<&'a GroupDiff>,
}

/// The settings that change alike in exactly these node groups.
struct SharedChange<'a> {
    /// `None` if the page has no other node group.
    heading: Option<String>,
    /// Empty if the heading says which they are. A group's file is given if another group has its title.
    groups: Vec<(&'a str, Option<&'a str>)>,
    lines: Vec<String>,
}

impl<'a> Page<'a> {
    pub fn of(diffs: &'a [GroupDiff]) -> Page<'a> {
        let of_verdict =
            |consequence| diffs.iter().filter(move |diff| diff.consequence == consequence && diff.has_change());
        let changed: Vec<&GroupDiff> = ORDER.iter().flat_map(|(consequence, _)| of_verdict(*consequence)).collect();
        let mut totals = format!("Node groups: {}", totals(&changed));
        if diffs.len() > changed.len() {
            totals += &format!(", {} unchanged", diffs.len() - changed.len());
        }
        Page { totals: (diffs.len() > 1).then_some(totals), verdicts: verdicts(&changed), changes: changes(&changed) }
    }
}

/// Such as `2 refused, 26 replaced`.
fn totals(groups: &[&GroupDiff]) -> String {
    let counts = ORDER.iter().filter_map(|(consequence, word)| {
        let count = groups.iter().filter(|group| group.consequence == *consequence).count();
        (count > 0).then(|| format!("{count} {word}"))
    });
    counts.collect::<Vec<_>>().join(", ")
}

/// Sorts texts into sets that are the same, or the same but for their groups' own names and facts.
///
/// It returns the positions in each set, with the text that stands for all of them, in the order of the first ones.
fn alike(texts: &[(&GroupDiff, String)]) -> Vec<(Vec<usize>, String)> {
    let mut same: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
    for (position, (_, text)) in texts.iter().enumerate() {
        same.entry(text).or_default().push(position);
    }
    let mut sets: BTreeMap<String, (Vec<usize>, String)> = BTreeMap::new();
    for (text, positions) in same {
        let mut general = positions.iter().map(|position| texts[*position].0.own_facts.in_general(text));
        // A word that is the name of only some of these groups is no name here.
        let key =
            general.next().filter(|first| general.all(|other| other == *first)).unwrap_or_else(|| text.to_owned());
        let (members, shown) = sets.entry(key.clone()).or_default();
        *shown = if members.is_empty() { text.to_owned() } else { key };
        members.extend(positions);
        members.sort_unstable();
    }
    let mut sets: Vec<_> = sets.into_values().collect();
    sets.sort();
    sets
}

fn verdicts<'a>(changed: &[&'a GroupDiff]) -> Vec<Verdict<'a>> {
    let mut verdicts = Vec::new();
    for groups in changed.chunk_by(|one, other| one.consequence == other.consequence) {
        let reasons: Vec<_> = groups.iter().map(|group| (*group, group.why.clone())).collect();
        for (positions, why) in alike(&reasons) {
            let mut by_advice: BTreeMap<Option<&str>, Vec<&GroupDiff>> = BTreeMap::new();
            for group in positions.into_iter().map(|position| groups[position]) {
                by_advice.entry(group.advice.as_deref()).or_default().push(group);
            }
            let consequence = groups[0].consequence;
            verdicts.extend(by_advice.into_iter().map(|(advice, groups)| Verdict {
                consequence,
                why: why.clone(),
                advice,
                groups,
            }));
        }
    }
    verdicts
}

fn changes<'a>(changed: &[&'a GroupDiff]) -> Vec<SharedChange<'a>> {
    let of_group = |(number, group): (usize, &&GroupDiff)| hunks::of(group).into_iter().map(move |hunk| (number, hunk));
    let hunks: Vec<(usize, Vec<String>)> = changed.iter().enumerate().flat_map(of_group).collect();
    // A setting's name may have a line break, which must not become one on the page.
    let without_context = |hunk: &[String]| {
        let lines = hunk.iter().filter(|line| !line.starts_with(' ')).map(|line| line.replace('\n', "\\n"));
        lines.collect::<Vec<_>>().join("\n")
    };
    let texts: Vec<_> = hunks.iter().map(|(number, hunk)| (changed[*number], without_context(hunk))).collect();
    let mut by_groups: BTreeMap<Vec<usize>, Vec<String>> = BTreeMap::new();
    for (positions, text) in alike(&texts) {
        let first = &hunks[positions[0]].1;
        let mut numbers: Vec<usize> = positions.iter().map(|position| hunks[*position].0).collect();
        numbers.dedup();
        let lines = by_groups.entry(numbers).or_default();
        if positions.iter().all(|position| hunks[*position].1 == *first) {
            lines.extend_from_slice(first);
        } else {
            lines.extend(text.split('\n').map(str::to_owned));
        }
    }
    let mut namesakes: HashMap<&str, usize> = HashMap::new();
    for group in changed {
        *namesakes.entry(&group.title).or_default() += 1;
    }
    let mut by_groups = Vec::from_iter(by_groups);
    // The widest changes lead, among those whose gravest verdict is the same.
    by_groups.sort_by_key(|(numbers, _)| {
        let gravest = ORDER.iter().position(|(consequence, _)| *consequence == changed[numbers[0]].consequence);
        (gravest, std::cmp::Reverse(numbers.len()))
    });
    let shared = |(numbers, lines): (Vec<usize>, Vec<String>)| {
        if numbers.len() == changed.len() {
            let heading = (changed.len() > 1).then(|| format!("In all {} node groups above", changed.len()));
            return SharedChange { heading, groups: Vec::new(), lines };
        }
        let name = |group: &'a GroupDiff| {
            (group.title.as_str(), group.file.as_deref().filter(|_| namesakes[group.title.as_str()] > 1))
        };
        let groups = numbers.iter().map(|number| name(changed[*number])).collect();
        SharedChange { heading: Some(format!("In {}", counted(numbers.len(), "node group"))), groups, lines }
    };
    by_groups.into_iter().map(shared).collect()
}

impl Verdict<'_> {
    /// The node group, if there is only one.
    fn only(&self) -> Option<&GroupDiff> {
        self.groups.first().copied().filter(|_| self.groups.len() == 1)
    }

    fn reason(&self) -> String {
        if self.why.is_empty() { String::new() } else { format!(" ({})", self.why) }
    }

    /// The file, if all the groups have the same one.
    fn file(&self) -> Option<&str> {
        let first = self.groups.first()?.file.as_deref();
        first.filter(|_| self.groups.iter().all(|group| group.file.as_deref() == first))
    }

    /// Each group's title, and its file unless all share it. Empty for one group, which the heading names.
    fn names(&self) -> Vec<(&str, Option<&str>)> {
        let has_one_file = self.file().is_some();
        let groups = self.groups.iter().filter(|_| self.only().is_none());
        groups.map(|group| (group.title.as_str(), group.file.as_deref().filter(|_| !has_one_file))).collect()
    }

    fn size(&self) -> Option<String> {
        let sizes = match self.only() {
            Some(group) if group.bytes == [None, None] => return None,
            Some(group) => group.bytes.map(|bytes| bytes.map_or("none".to_owned(), |it| it.to_string())).join(" -> "),
            None => format!("at most {}", self.groups.iter().filter_map(|group| group.bytes[1]).max()?),
        };
        let payload = self.groups.iter().filter_map(|group| group.payload_bytes).max();
        let payload = payload.map(|bytes| format!(", payload {bytes} of {PAYLOAD_BYTES}")).unwrap_or_default();
        Some(format!("Userdata {sizes} of {USERDATA_BYTES} bytes{payload}"))
    }
}
