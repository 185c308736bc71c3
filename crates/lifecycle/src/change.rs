//! What changed inputs do to published userdata. Nothing here may replace a node unasked.

use nodeadm_api::owner::Owner;
use nodeadm_api::spec::UpdatePolicy;

use nodeadm_node::Fingerprint;

/// Who reads a bootstrap Secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Consumer {
    WaitingMachine,
    LaunchedMachine,
    Pool,
    /// CAPA replaces all its nodes when one byte changes.
    ManagedNodeGroup,
}

impl Consumer {
    /// For a MachineDeployment, that is its next Machine.
    pub fn of(owner: Owner) -> Consumer {
        match owner {
            Owner::Machine(machine) if !machine.spec.provider_id.is_empty() => Consumer::LaunchedMachine,
            Owner::Machine(_) | Owner::Deployment(_) => Consumer::WaitingMachine,
            Owner::Pool(pool) if pool.is_managed_node_group() => Consumer::ManagedNodeGroup,
            Owner::Pool(_) => Consumer::Pool,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    None,
    /// The inputs changed and the node did not.
    SameNode,
    /// Kept as it is, with a reason in CamelCase and an explanation.
    Held(&'static str, &'static str),
    Rewritten,
    /// Published under a new name, at which CAPA refreshes a pool's instances.
    Renamed,
}

pub fn effect(consumer: Consumer, policy: UpdatePolicy, published: &Fingerprint, wanted: &Fingerprint) -> Effect {
    match (consumer, policy) {
        _ if wanted.same_inputs(published) => Effect::None,
        _ if !wanted.changes_node(published) => Effect::SameNode,
        (Consumer::LaunchedMachine, _) => Effect::Held(
            "MachineLaunched",
            "the Machine was launched with earlier userdata; replace the Machine to apply the change",
        ),
        (_, UpdatePolicy::Freeze) => {
            Effect::Held("Frozen", "spec.updatePolicy is Freeze; set another policy to publish the change")
        }
        (Consumer::Pool, UpdatePolicy::Replace) => Effect::Renamed,
        (Consumer::ManagedNodeGroup, UpdatePolicy::NewNodes) if !wanted.changes_settings(published) => Effect::Held(
            "ChangeHeld",
            "a referenced value or a cluster fact changed, and publishing it would replace every node of the managed \
             node group; edit the spec, or set spec.updatePolicy to Replace, to publish it",
        ),
        _ => Effect::Rewritten,
    }
}

#[cfg(test)]
mod tests {
    use super::Consumer::*;
    use super::*;

    /// Builds digests from three letters, which stand for the spec, the references and the node.
    fn print(letters: &str) -> Fingerprint {
        let node = Some(nodeadm_node::NodeDigest { whole: letters[2..].into(), settings: letters[..1].into() });
        Fingerprint { spec: letters[..1].into(), references: letters[1..2].into(), node }
    }

    /// Returns the results under NewNodes, Replace and Freeze.
    fn from_aaa_to(wanted: &str, consumer: Consumer) -> [&'static str; 3] {
        [UpdatePolicy::NewNodes, UpdatePolicy::Replace, UpdatePolicy::Freeze].map(|policy| {
            match effect(consumer, policy, &print("aaa"), &print(wanted)) {
                Effect::None | Effect::SameNode => "keep",
                Effect::Held(..) => "hold",
                Effect::Rewritten => "rewrite",
                Effect::Renamed => "rename",
            }
        })
    }

    #[test]
    fn neither_a_new_renderer_nor_an_edit_that_changes_no_node_touches_a_secret() {
        for consumer in [WaitingMachine, LaunchedMachine, Pool, ManagedNodeGroup] {
            assert_eq!([from_aaa_to("aab", consumer), from_aaa_to("baa", consumer)], [["keep"; 3]; 2]);
        }
    }

    #[test]
    fn each_consumer_follows_its_policy() {
        assert_eq!(from_aaa_to("bab", WaitingMachine), ["rewrite", "rewrite", "hold"]);
        assert_eq!(from_aaa_to("bab", LaunchedMachine), ["hold"; 3]);
        assert_eq!(from_aaa_to("abb", Pool), ["rewrite", "rename", "hold"]);
        assert_eq!(from_aaa_to("bab", ManagedNodeGroup), ["rewrite", "rewrite", "hold"]);
        assert_eq!(from_aaa_to("abb", ManagedNodeGroup), ["hold", "rewrite", "hold"]);
    }
}
