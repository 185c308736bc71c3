//! `[${A}]` and `a: ${B:=c: d}` are YAML only once clusterctl or Flux has filled them in. So the parser is given a plain
//! word in the place of each unquoted variable. It has the variable's length, so that places in the text stay right.
//!
//! Quoted text, block scalars and comments are never masked, and so read the same whatever else the file holds.

use std::sync::LazyLock;

use granit_parser::{Event, ScalarStyle};
use regex::{Captures, Regex};

/// A variable, whose default may hold others.
static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\$\{[#!]?[A-Za-z0-9_](?:\$\{(?:\$\{[^{}\n]*\}|[^}\n])*\}|[^}\n])*\}")
        .expect("the pattern is a constant")
});

pub(super) fn masked(text: &str) -> String {
    // Only the parser can tell which variables are unquoted, and it can read the text only with all of them masked.
    let all_masked = VARIABLE.replace_all(text, |variable: &Captures| "$".repeat(variable[0].len()));
    let mut masked = String::with_capacity(text.len());
    for event in nodeadm_node::yaml::events(&all_masked) {
        match event {
            Ok((Event::Scalar(_, ScalarStyle::Plain, ..), span)) => {
                let range = span.byte_range().unwrap_or_default();
                if let (Some(before), Some(scalar)) = (text.get(masked.len()..range.start), all_masked.get(range)) {
                    masked.extend([before, scalar]);
                }
            }
            Ok(_) => {}
            // The text has another fault, which the reader will find and name.
            Err(_) => return all_masked.into_owned(),
        }
    }
    masked += &text[masked.len()..];
    masked
}

/// The value of an unquoted scalar, from its text in the file. A line break becomes a space, unless empty lines follow.
pub(super) fn unmasked(written: &str) -> String {
    let mut value = String::new();
    for line in written.lines().map(|line| line.trim_matches([' ', '\t'])) {
        if line.is_empty() {
            value.push('\n');
        } else if !value.is_empty() && !value.ends_with('\n') {
            value.push(' ');
        }
        value += line;
    }
    value
}
