//! The values that a spec refers to, or placeholders for them.

use std::rc::Rc;

use nodeadm_api::spec::Spec;
use nodeadm_checks::Finding;
use nodeadm_node::facts::placeholder;
use nodeadm_node::{Reference, ReferencedBytes, References, SourceKind, Unresolved, references_of};

use crate::inventory::{Inventory, Object};
use crate::live;
use crate::node_group::NodeGroup;

/// Looks up each reference. It stops, with a finding, as soon as the values together pass their limit.
pub(crate) fn resolve(
    spec: &Spec,
    group: &NodeGroup,
    inventory: &Inventory,
    placeholders: &mut Vec<String>,
    findings: &mut Vec<Finding>,
) -> Result<References, live::Error> {
    let mut bytes = ReferencedBytes::default();
    let mut references = References::new();
    // A class's references are looked up in the namespace of the Cluster that uses it.
    let is_namespace_known = group.topology.as_ref().is_none_or(|topology| topology.cluster.is_some());
    let should_exist = inventory.has_cluster() && is_namespace_known;
    for reference in references_of(spec) {
        let object =
            inventory.get_near_either("", reference.kind.name(), &reference.name, &group.source, Some(group.home()))?;
        let value = match object.map(|object| object.data(&reference.key)) {
            Some(Some(Some(value))) => {
                if let Err(fault) = bytes.add(&value) {
                    findings.push(fault.into());
                    break;
                }
                Ok(value.into())
            }
            Some(None) => Err(Unresolved::NoKey),
            None if should_exist && !is_about_to_be_made(&reference, &group.source, inventory) => {
                Err(Unresolved::NoObject)
            }
            None | Some(Some(None)) => {
                placeholders.push(format!("{} {}", reference.kind.name(), reference.name));
                Ok(placeholder(spec, &reference).into())
            }
        };
        references.insert(reference, value);
    }
    placeholders.dedup();
    Ok(references)
}

/// Whether an object in the files will make this Secret once it is applied.
fn is_about_to_be_made(reference: &Reference, near: &Object, inventory: &Inventory) -> bool {
    let makes_it =
        |object: &Rc<Object>| object.namespace == near.namespace && object.produced_secret() == Some(&reference.name);
    reference.kind == SourceKind::Secret && inventory.from_files.iter().any(makes_it)
}
