//! Finds the here-documents of a shell script or a Terraform file.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::pattern;
use super::shell_variables::{Variables, expanded};

static START: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^[^#]*?(?:^|[^<])<<-?\s*(["'\\]?)([A-Za-z_][\w-]*)"#));

pub(crate) struct HereDocument<'a> {
    /// The line that starts it.
    pub command: &'a str,
    pub body: &'a str,
    /// From the start of the command to the end of the closing word.
    pub place: Range<usize>,
    /// Whether a shell leaves the variables in it as they are.
    is_quoted: bool,
}

impl HereDocument<'_> {
    /// What a shell would make of its body.
    pub(crate) fn text(&self, variables: &Variables) -> String {
        if self.is_quoted { self.body.to_owned() } else { expanded(self.body, variables) }
    }
}

pub(crate) fn find(text: &str) -> Vec<HereDocument<'_>> {
    let lines = text.split_inclusive('\n').scan(0, |end, line| Some((std::mem::replace(end, *end + line.len()), line)));
    let last_start: HashMap<&str, usize> = lines.clone().map(|(start, line)| (line.trim(), start)).collect();
    let (mut lines, mut found) = (lines, Vec::new());
    while let Some((start, command)) = lines.next() {
        let Some(opening) = START.captures(command) else { continue };
        // A shift, as in `$((1 << bits))`, has no closing word.
        if last_start.get(&opening[2]).is_some_and(|last| *last > start)
            && let Some((end, closing)) = lines.find(|(_, line)| line.trim() == &opening[2])
        {
            found.push(HereDocument {
                command,
                body: &text[start + command.len()..end],
                place: start..end + closing.trim_end().len(),
                is_quoted: !opening[1].is_empty(),
            });
        }
    }
    found
}
