//! Takes single flags, labels and taints out of `kubelet.flags`.

use nodeadm_node::kubelet::{flags, taints};
use serde_json::Value;

use super::draft::shown;
use super::placeholders;

pub(crate) const LABELS: &str = "node-labels";
/// The flags whose value is a list of entries that each stand alone, with what a note calls an entry.
const LISTS: [(&str, &str); 3] = [(LABELS, "label"), (taints::FLAG, "taint"), ("feature-gates", "feature gate")];

/// Removes what `is_unwanted` picks, and returns what a note would call each. It is asked with a flag's name and one
/// entry of its list, or else with the whole flag. If nothing is picked, the flags stay as they were written.
pub(crate) fn remove(list: &mut Value, is_unwanted: impl Fn(&str, &str) -> bool) -> Vec<String> {
    let Value::Array(items) = list else { return Vec::new() };
    let texts = items.iter().filter_map(Value::as_str);
    let masked = Vec::from_iter(texts.map(|item| placeholders::masked(item).replace('\n', " ")));
    let (line, mut words) = (masked.join(" "), flags::split(&masked).words.into_iter().peekable());
    let (mut kept, mut removed) = (Vec::new(), Vec::new());
    while let Some(word) = words.next() {
        let (name, inline) = flags::name_and_value(&word.text).unwrap_or_default();
        let next = words.next_if(|next| !name.is_empty() && inline.is_none() && !next.text.starts_with('-'));
        let written = placeholders::unmasked(&line[word.span.start..next.as_ref().unwrap_or(&word).span.end]);
        let Some((_, noun)) = LISTS.iter().find(|(flag, _)| *flag == name) else {
            if !is_unwanted(&name, &written) {
                kept.push(written);
            } else if name.is_empty() || placeholders::unmasked(&name.replace('-', "_")) != name.replace('-', "_") {
                removed.push(format!("kubelet.flags[{}]", word.item));
            } else {
                removed.push(format!("the flag {}", shown(&format!("--{name}"))));
            }
            continue;
        };
        let value = inline.or(next.as_ref().map(|next| next.text.as_str())).unwrap_or_default();
        let entries = value.split(',').filter(|entry| !entry.is_empty()).map(placeholders::unmasked);
        let (unwanted, wanted): (Vec<_>, Vec<_>) = entries.partition(|entry| is_unwanted(&name, entry));
        if unwanted.is_empty() {
            kept.push(written);
        } else if !wanted.is_empty() {
            kept.push(format!("--{name}={}", wanted.join(",")));
        }
        removed.extend(unwanted.iter().map(|entry| match key_of(entry) {
            key if placeholders::is_in(key) => format!("a {noun} of --{name}"),
            key => format!("the {noun} {} of --{name}", shown(key)),
        }));
    }
    if !removed.is_empty() {
        items.retain(|item| !item.is_string());
        items.extend(kept.into_iter().map(Value::from));
    }
    removed
}

/// The key of `key=value`, or of a taint's `key:effect`.
pub(crate) fn key_of(entry: &str) -> &str {
    entry.split(['=', ':']).next().unwrap_or_default()
}
