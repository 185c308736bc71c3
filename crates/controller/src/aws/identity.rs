//! The name of a CAPA identity, and the chain of roles and keys that it resolves to.

use std::fmt;

use nodeadm_api::views::{ControlPlane, IdentityRef, IdentitySpec};

/// A control plane's `identityRef`, which may be unset.
pub struct IdentityName(pub Option<IdentityRef>);

impl IdentityName {
    pub fn of(control_plane: &ControlPlane) -> IdentityName {
        IdentityName(control_plane.spec.identity_ref.clone())
    }

    pub fn parse(stored: &str) -> IdentityName {
        IdentityName(stored.split_once('/').map(|(kind, name)| IdentityRef { kind: kind.into(), name: name.into() }))
    }
}

impl fmt::Display for IdentityName {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.iter().try_for_each(|identity| write!(formatter, "{}/{}", identity.kind, identity.name))
    }
}

#[derive(Default)]
pub struct Chain {
    /// The role to end up in comes first.
    pub roles: Vec<IdentitySpec>,
    /// Access key ID, secret key and session token. `None` stands for this pod's own credentials.
    pub keys: Option<[String; 3]>,
}
