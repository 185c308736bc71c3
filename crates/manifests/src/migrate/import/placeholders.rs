//! Placeholders: the text that Terraform, Helm, Jinja, CloudFormation, a shell or a person was to replace by a value.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::sync::LazyLock;

use nodeadm_node::FieldPath;
use regex::{Captures, Regex};
use serde_json::Value;

use super::draft::{Draft, shown};
use super::{listed, pattern};

/// A placeholder that is longer than this is taken to end with its line.
const MOST_BYTES: usize = 500;
/// The variables that a script has without setting them. Those of bash itself start with `BASH`.
const ENVIRONMENT: &str = "EUID FUNCNAME HOME HOSTNAME IFS LINENO OPTARG OSTYPE PATH PIPESTATUS PWD RANDOM REPLY \
    SECONDS SHELL UID USER";
pub(crate) const FILLED_IN: &str = "a placeholder stands in it; add it with its value";

/// The opening of a placeholder, or the whole of one that has no brackets to match.
static START: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x) \\?\$+[{(] | \{\{ | \{% | <%
        | \\?\$[A-Z][A-Z0-9_]+\b | <<?[A-Za-z][\w\ .-]*>>? | \{[A-Za-z_][\w.]*\} | \b__[A-Z][A-Z0-9_]*__\b
        | \b[A-Z_]*PLACEHOLDER[A-Z_]*\b | @[A-Z_]{2,}@ | %[sdv]\b | !(?:Ref|GetAtt|Sub|ImportValue)\ .*",
    )
});
static MASK: LazyLock<Regex> = LazyLock::new(|| pattern("_placeholder_([0-9a-f]+)_"));
static IN_SCRIPT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"\$\{([A-Za-z_]\w*)(\}|::\w+|[.( ])|\{[{%]-? *\$?\.?([A-Za-z_][\w.]*)|\b(__[A-Z][A-Z0-9_]*__)\b")
});
static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"\b(\w+)\+?=["']?(?:\$\{(\w+)\})?|\b(?:for|read|local|declare|mapfile|readarray) ([\w -]+)"#)
});

pub(crate) fn find(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut from = 0;
    std::iter::from_fn(move || {
        let opening = START.find_at(text, from)?;
        from = opening.end() + length_after(opening.as_str(), &text.as_bytes()[opening.end()..]);
        Some(opening.start()..from)
    })
}

fn length_after(opening: &str, rest: &[u8]) -> usize {
    let near = &rest[..rest.len().min(MOST_BYTES)];
    let partner = |open: u8, close: u8, mut depth: i32| {
        let stops = |byte: &&u8| open == b'(' && **byte == b'\n';
        let last = near.iter().take_while(|byte| !stops(byte)).position(|byte| {
            depth += i32::from(*byte == open) - i32::from(*byte == close);
            depth == 0
        });
        last.map(|last| last + 1)
    };
    let closed = match opening.as_bytes() {
        [b'!', ..] => Some(0),
        [.., b'$', b'{'] | b"{%" => partner(b'{', b'}', 1),
        b"{{" => partner(b'{', b'}', 2),
        [.., b'$', b'('] => partner(b'(', b')', 1),
        b"<%" => partner(b'<', b'>', 1),
        _ => Some(0),
    };
    closed.unwrap_or_else(|| rest.iter().position(|byte| *byte == b'\n').unwrap_or(rest.len()))
}

/// A placeholder in a comment does not count.
pub(crate) fn is_in(text: &str) -> bool {
    text.lines().any(|line| !line.trim_start().starts_with('#') && START.is_match(line))
}

/// The text with a plain word for each placeholder, so that YAML and kubelet's flags can be split around it.
pub(crate) fn masked(text: &str) -> String {
    let (mut masked, mut copied) = (String::new(), 0);
    for place in find(text) {
        masked += &format!("{}_placeholder_{}_", &text[copied..place.start], hex::encode(&text[place.clone()]));
        copied = place.end;
    }
    masked + &text[copied..]
}

pub(crate) fn unmasked(text: &str) -> String {
    let original = |found: &Captures| hex::decode(&found[1]).ok().and_then(|bytes| String::from_utf8(bytes).ok());
    MASK.replace_all(text, |found: &Captures| original(found).unwrap_or_else(|| found[0].to_owned())).into_owned()
}

/// Whether a masked text has placeholders and nothing else.
pub(crate) fn is_only_masks(masked: &str) -> bool {
    MASK.is_match(masked) && MASK.replace_all(masked, "").trim().is_empty()
}

/// Takes each setting that holds a placeholder out of `value`, and adds its path to `removed`. An item of a list goes
/// whole, since half a taint is no taint. Returns whether anything of `value` is left to keep.
pub(crate) fn prune(value: &mut Value, path: &FieldPath, removed: &mut Vec<FieldPath>) -> bool {
    match value {
        Value::String(text) if is_in(text) => {
            removed.push(path.clone());
            false
        }
        Value::Array(items) if !items.is_empty() => {
            let mut paths = (0..).map(|index| path.index(index));
            items.retain(|item| {
                let (path, is_templated) = (paths.next(), is_in(&item.to_string()));
                removed.extend(path.filter(|_| is_templated));
                !is_templated
            });
            !items.is_empty()
        }
        Value::Object(fields) if !fields.is_empty() => {
            fields.retain(|key, field| {
                removed.extend(is_in(key).then(|| path.key(key)));
                !is_in(key) && prune(field, &path.key(key), removed)
            });
            !fields.is_empty()
        }
        _ => true,
    }
}

/// How often a script sets each variable. `a=${a}` does not count, since that is how a template hands a value in.
pub(crate) fn assignments(script: &str) -> HashMap<&str, usize> {
    let mut counts = HashMap::new();
    for found in ASSIGNMENT.captures_iter(script) {
        let [name, source, names] = [1, 2, 3].map(|group| found.get(group).map_or("", |text| text.as_str()));
        for name in names.split_whitespace().chain((name != source).then_some(name)) {
            *counts.entry(name).or_default() += 1;
        }
    }
    counts
}

/// Names the placeholders in a script or a file. They stay in it, since a shell's variables look the same.
pub(crate) fn note_unfilled(what: &str, text: &str, draft: &mut Draft) {
    let assigned = assignments(text);
    let reads_variables = ["EnvironmentFile=", "source ", "\n. "].iter().any(|words| text.contains(words));
    let is_set = |name: &str| {
        assigned.contains_key(name)
            || name.starts_with("BASH")
            || ENVIRONMENT.split(' ').any(|known| known == name)
            || (reads_variables && name == name.to_uppercase())
    };
    let mut names = BTreeSet::new();
    for line in text.lines().filter(|line| !line.trim_start().starts_with('#')) {
        // kubectl, crictl and the like take a Go template of their own.
        let has_own_template = ["--format", "template=", "--template", "inspect "].iter().any(|it| line.contains(it));
        for found in IN_SCRIPT.captures_iter(line) {
            let [variable, after, tag, word] = [1, 2, 3, 4].map(|group| found.get(group).map(|text| text.as_str()));
            let variable = variable.filter(|name| after != Some("}") || !is_set(name)).map(|name| {
                let resource = after.filter(|after| after.starts_with("::"));
                format!("{name}{}", resource.unwrap_or_default())
            });
            names.extend(variable.or(tag.filter(|_| !has_own_template).or(word).map(str::to_owned)));
        }
    }
    if !names.is_empty() {
        let names = listed(names.iter().map(|name| shown(name)));
        draft.leave(format!("{what} has placeholders that nothing fills in any more: {names}; put in their values"));
    }
}
