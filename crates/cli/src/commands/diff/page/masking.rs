//! A setting's old and new value, without secrets.

use nodeadm_manifests::secrets::{Variables, is_secret_path};
use nodeadm_node::credentials::{self, HIDDEN, HIDDEN_NEW, HIDDEN_OLD};

use crate::commands::diff::userdata::Change;

pub fn is_masked(change: &Change) -> bool {
    is_secret(change) || credentials_in(change).iter().any(|found| !found.is_empty())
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

pub fn shown(change: &Change) -> [Option<String>; 2] {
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
