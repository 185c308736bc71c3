//! The values that a spec takes from other objects.

use std::collections::BTreeMap;
use std::sync::Arc;

use nodeadm_api::spec::{KeyRef, Spec};

use crate::finding::quoted;
use crate::{FieldPath, Findings, rules};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum SourceKind {
    Secret,
}

impl SourceKind {
    pub const fn name(self) -> &'static str {
        match self {
            SourceKind::Secret => "Secret",
        }
    }
}

/// One key of an object in the config's own namespace.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reference {
    pub kind: SourceKind,
    pub name: String,
    pub key: String,
}

impl Reference {
    pub(crate) fn new(kind: SourceKind, key: &KeyRef) -> Reference {
        Reference { kind, name: key.name.clone(), key: key.key.clone() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unresolved {
    NoObject,
    NoKey,
}

/// What the caller found for each of [`references_of`] a spec.
pub type References = BTreeMap<Reference, Result<Arc<[u8]>, Unresolved>>;

/// Everything that the spec refers to, once each.
pub fn references_of(spec: &Spec) -> Vec<Reference> {
    let files = spec.files.iter().filter_map(|file| file.content_from.as_ref()?.secret.as_ref());
    let passwords = spec.users.iter().filter_map(|user| Some(&user.passwd_from.as_ref()?.secret));
    let mut all: Vec<Reference> = files.chain(passwords).map(|key| Reference::new(SourceKind::Secret, key)).collect();
    all.sort();
    all.dedup();
    all
}

/// The referenced value, or a finding at `path`.
pub(crate) fn read<'a>(
    references: &'a References,
    reference: &Reference,
    path: &FieldPath,
    findings: &mut Findings,
) -> Option<&'a [u8]> {
    let object = format!("{} {}", reference.kind.name(), quoted(&reference.name));
    let (problem, fix) = match references.get(reference) {
        Some(Ok(value)) => return Some(value),
        Some(Err(Unresolved::NoKey)) => {
            (format!("{object} has no key {}", quoted(&reference.key)), "add the key, or name one that it has")
        }
        Some(Err(Unresolved::NoObject)) | None => {
            (format!("{object} does not exist in this namespace"), "create it, or correct the name")
        }
    };
    findings.add(&rules::REFERENCE_MISSING, path, problem, fix);
    None
}
