//! The Secrets that the controller writes: their roles, names and stored form.

use crate::views::Meta;
use crate::{Group, keys};

use crate::digest_fields;

pub const SECRET_TYPE: &str = "cluster.x-k8s.io/secret";
/// The data key of userdata, of a kubeconfig, and of what a ledger keeps in AWS.
pub const VALUE: &str = "value";
/// The data key of a pool's last good userdata.
pub const PREVIOUS: &str = "previous";
/// The data keys of a cluster's Secret.
pub const SALT: &str = "salt";
pub const SERVICE_RANGE: &str = "serviceRange";
/// Starts the name of every AWS secret, unless the controller is told otherwise.
pub const DEFAULT_PREFIX: &str = "cluster-api-nodeadm";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A config's userdata.
    Bootstrap,
    /// A cluster's salt and service range.
    Cluster,
    /// The ledger of a node group's mirror.
    Mirror,
    /// The ledger of a Fetch-mode payload.
    Payload,
}

impl Role {
    pub const fn label(self) -> &'static str {
        match self {
            Role::Bootstrap => "bootstrap",
            Role::Cluster => "cluster",
            Role::Mirror => "mirror",
            Role::Payload => "payload",
        }
    }

    pub fn of(secret: &Meta) -> Option<Role> {
        let label = secret.labels.get(keys::ROLE)?;
        [Role::Bootstrap, Role::Cluster, Role::Mirror, Role::Payload].into_iter().find(|role| role.label() == label)
    }

    /// Whether the Secret is kept equal to one in AWS.
    pub fn is_ledger(self) -> bool {
        matches!(self, Role::Mirror | Role::Payload)
    }
}

/// The suffix keeps clear of the Secret that CAPA writes for a shared-group config of the same name.
pub fn bootstrap_secret_name(group: Group, config: &str) -> String {
    match group {
        Group::Shared => config.to_owned(),
        Group::Own => with_suffix(config, "nodeadm"),
    }
}

/// Under `updatePolicy: Replace`, each change of a pool's userdata is a Secret of its own. The first has the plain name.
pub fn revision_name(first: &str, revision: u32) -> String {
    if revision <= 1 { first.to_owned() } else { with_suffix(first, &format!("rev-{revision}")) }
}

/// `None` for a name that is no revision of `first`.
pub fn revision_of(first: &str, name: &str) -> Option<u32> {
    let revision = if name == first { 1 } else { name.rsplit_once("-rev-")?.1.parse().ok()? };
    (revision_name(first, revision) == name).then_some(revision)
}

pub fn cluster_secret_name(cluster: &str) -> String {
    with_suffix(cluster, "nodeadm-cluster")
}

/// `<name>-<suffix>`, shortened to a valid name without losing what sets it apart.
pub fn with_suffix(name: &str, suffix: &str) -> String {
    const LONGEST: usize = 253;
    if name.len() + 1 + suffix.len() <= LONGEST {
        return format!("{name}-{suffix}");
    }
    let tail = format!("-{}-{suffix}", &digest_fields([name])[..10]);
    let head: String = name.chars().take(LONGEST - tail.len()).collect();
    format!("{}{tail}", head.trim_end_matches('.'))
}

/// The ledgers of the payloads that a bootstrap Secret keeps alive, newest first.
pub fn payload_ledgers(secret: &Meta) -> impl Iterator<Item = &str> {
    secret.annotations.text(keys::PAYLOADS).split_whitespace()
}

/// Whether AWS was last seen to hold what the ledger does.
pub fn is_synced(ledger: &Meta) -> bool {
    !ledger.is_deleting()
        && ledger.annotations.get(keys::AWS_SYNCED) == Some(ledger.annotations.text(keys::AWS_VERSION))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_names_stay_valid_and_distinct() {
        let [one, other] = ["a", "b"].map(|last| with_suffix(&format!("{}{last}", "x.".repeat(126)), "nodeadm"));
        assert!(one.len() <= 253 && !one.contains(".-"), "{one}");
        assert_ne!(one, other);
    }
}
