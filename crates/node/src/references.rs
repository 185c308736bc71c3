//! The values that a spec takes from other objects.

use std::collections::BTreeMap;
use std::sync::Arc;

use nodeadm_api::spec::{KeyRef, Spec};

use crate::quoted;
use crate::{Fault, FaultKind, Faults, FieldPath, limits};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum SourceKind {
    Secret,
    ConfigMap,
}

impl SourceKind {
    pub const fn name(self) -> &'static str {
        match self {
            SourceKind::Secret => "Secret",
            SourceKind::ConfigMap => "ConfigMap",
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
    pub fn new(kind: SourceKind, key: &KeyRef) -> Reference {
        Reference { kind, name: key.name.clone(), key: key.key.clone() }
    }

    pub fn secret(name: &str, key: &str) -> Reference {
        Reference { kind: SourceKind::Secret, name: name.to_owned(), key: key.to_owned() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unresolved {
    NoObject,
    NoKey,
}

/// What the caller found for each of [`references_of`] a spec.
pub type References = BTreeMap<Reference, Result<Arc<[u8]>, Unresolved>>;

/// Counts values as they are read, so that reading stops before they fill the memory.
#[derive(Default)]
pub struct ReferencedBytes(usize);

impl ReferencedBytes {
    /// Fails once the values together pass [`limits::REFERENCED_BYTES`].
    pub fn add(&mut self, value: &[u8]) -> Result<(), Fault> {
        self.0 += value.len();
        if self.0 <= limits::REFERENCED_BYTES {
            return Ok(());
        }
        Err(Fault {
            kind: FaultKind::InputLimit,
            path: FieldPath::default(),
            problem: format!("the spec refers to over {} bytes", limits::REFERENCED_BYTES),
            fix: "use contentFrom.s3 for large files".to_owned(),
        })
    }
}

/// The keys that a registry's credentials may be under. A Secret needs only some of them.
pub(crate) const AUTH_KEYS: [&str; 4] = ["username", "password", "token", ".dockerconfigjson"];

/// Everything that the spec refers to, once each.
pub fn references_of(spec: &Spec) -> Vec<Reference> {
    let mirrors = || spec.containerd.registries.iter().flat_map(|registry| &registry.mirrors);
    let certificates = spec.trusted_cas.iter().chain(mirrors().filter_map(|mirror| mirror.ca.as_ref()));
    let sources = (spec.files.iter().filter_map(|file| file.content_from.as_ref()))
        .map(|from| (&from.secret, &from.config_map))
        .chain(
            certificates.filter_map(|source| source.content_from.as_ref()).map(|from| (&from.secret, &from.config_map)),
        );
    let passwords = spec.users.iter().filter_map(|user| user.passwd_from.as_ref());
    let credentials = mirrors()
        .filter_map(|mirror| mirror.auth.as_ref())
        .flat_map(|auth| AUTH_KEYS.map(|key| Reference::secret(&auth.secret.name, key)));
    let mut all: Vec<Reference> = (sources.flat_map(|(secret, config_map)| named(secret, config_map)))
        .chain(passwords.map(|from| Reference::new(SourceKind::Secret, &from.secret)))
        .chain(credentials)
        .collect();
    all.sort();
    all.dedup();
    all
}

pub fn named(secret: &Option<KeyRef>, config_map: &Option<KeyRef>) -> Vec<Reference> {
    let both = [(SourceKind::Secret, secret), (SourceKind::ConfigMap, config_map)];
    both.into_iter().filter_map(|(kind, key)| Some(Reference::new(kind, key.as_ref()?))).collect()
}

/// What a `contentFrom` names, or a fault at `path`.
pub fn source(
    secret: &Option<KeyRef>,
    config_map: &Option<KeyRef>,
    path: &FieldPath,
    faults: &mut Faults,
) -> Option<Reference> {
    if let Ok([reference]) = <[Reference; 1]>::try_from(named(secret, config_map)) {
        return Some(reference);
    }
    faults.add(FaultKind::FileSource, path, "this names no source, or more than one", "name exactly one");
    None
}

/// The referenced value, or a fault at `path`.
pub fn read<'a>(
    references: &'a References,
    reference: &Reference,
    path: &FieldPath,
    faults: &mut Faults,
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
    faults.add(FaultKind::ReferenceMissing, path, problem, fix);
    None
}
