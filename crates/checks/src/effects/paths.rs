//! Paths on the node, compared as text.

use std::path::Path;

use super::UNKNOWN;

pub fn normalised(path: &str) -> String {
    let mut parts = Vec::new();
    for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
        if part == ".." {
            parts.pop();
        } else {
            parts.push(part);
        }
    }
    format!("{}{}", if path.starts_with('/') { "/" } else { "" }, parts.join("/"))
}

/// No path that a rule looks for is longer. Each effect holds a copy of its path.
const PATH_BYTES: usize = 512;

/// The path that a word names for a command that runs in `folder`. `a/*` counts as `a`.
pub fn absolute(folder: &str, word: &str) -> String {
    if folder.len() + word.len() > PATH_BYTES {
        return UNKNOWN.into();
    }
    let path = if word.starts_with(['/', UNKNOWN]) { word.to_owned() } else { format!("{folder}/{word}") };
    normalised(path.strip_suffix("/*").filter(|folder| !folder.is_empty()).unwrap_or(&path))
}

/// Whether `inner` is `outer` or lies below it. The root counts as holding nothing, as no spec replaces it.
pub fn covers(outer: &str, inner: &str) -> bool {
    outer.len() > 1 && Path::new(inner).starts_with(outer)
}

/// The folder and the name.
pub fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}
