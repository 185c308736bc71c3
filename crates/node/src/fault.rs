//! What goes wrong while a spec is resolved. The checks give each kind its rule, and so its severity.

use crate::{FieldPath, limits};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    Certificate,
    FetchEndpoint,
    FileEncoding,
    FilePath,
    FilePermissions,
    FileSource,
    FileTemplate,
    InputLimit,
    LabelField,
    LabelMetadata,
    Overridden,
    PodCapacity,
    Proxy,
    ReferenceMissing,
    Registry,
    TaintFolded,
    UserPassword,
}

#[derive(Clone, Debug)]
pub struct Fault {
    pub kind: FaultKind,
    pub path: FieldPath,
    pub problem: String,
    pub fix: String,
}

/// Collects faults, up to a limit for each kind, so that harmless ones cannot crowd out one that refuses the spec.
#[derive(Default)]
pub struct Faults(pub Vec<Fault>);

impl Faults {
    pub fn add(&mut self, kind: FaultKind, path: &FieldPath, problem: impl Into<String>, fix: impl Into<String>) {
        // One more than the limit is kept, so that the checks notice that some are left out, and say so.
        if self.0.iter().filter(|fault| fault.kind == kind).count() <= limits::FINDINGS {
            self.0.push(Fault { kind, path: path.clone(), problem: problem.into(), fix: fix.into() });
        }
    }
}
