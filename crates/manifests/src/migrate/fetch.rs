//! Chooses Fetch mode for a spec that takes a value from a Secret, which is refused in plain userdata.

use std::collections::BTreeSet;

use nodeadm_checks::rules::SECRET_IN_USERDATA;
use serde_json::Value;

use super::follow::fields::spec_of;
use super::follow::pointer::{at, items, set, text};
use super::manifest::{Manifest, Note};
use super::migration::Input;
use crate::input::{self, has_variable};
use crate::inventory::Inventory;
use crate::topology;

const MODE: &str = "/secretsManager/mode";
/// A top-level key by which a template that a ClusterClass uses is traced back to its manifest.
const INDEX: &str = "manifestIndex";

/// Whether a config or template would put a Secret's value into plain userdata, without its owner's consent.
///
/// This reads the manifest as it is written, so the answer does not wait for its other errors to be mended.
pub(crate) fn exposes_secret(object: &Value) -> bool {
    let spec = at(object, spec_of(text(object, "/kind")));
    let any_has =
        |value: &Value, list: &str, field: &str| items(value, list).iter().any(|(_, it)| !at(it, field).is_null());
    let takes_secret = any_has(spec, "/files", "/contentFrom/secret")
        || any_has(spec, "/users", "/passwdFrom")
        || items(spec, "/containerd/registries").iter().any(|(_, registry)| any_has(registry, "/mirrors", "/auth"));
    let has_consent = items(spec, "/ignoreChecks").iter().any(|(_, rule)| **rule == SECRET_IN_USERDATA.id);
    takes_secret && !has_consent && text(spec, MODE) != "Fetch" && !has_variable(text(spec, MODE))
}

/// Sets the mode, and returns the note about the IAM policies that it needs.
pub(crate) fn choose(object: &mut Value) -> Note {
    let spec = spec_of(text(object, "/kind"));
    set(object, &format!("{spec}{MODE}"), "Fetch".into());
    let text = format!(
        "secretsManager.mode is now Fetch, since a Secret's value is refused in plain userdata; before you apply this, \
         give the controller and the nodes' role the policies from `kubectl nodeadm iam-policy controller` and \
         `kubectl nodeadm iam-policy node --namespace NAMESPACE --cluster CLUSTER`, or remove the mode and list {} in ignoreChecks",
        SECRET_IN_USERDATA.id
    );
    Note::left(spec, text)
}

/// The manifests of the templates that would expose a Secret's value once a ClusterClass has patched them.
pub(crate) fn exposed_by_classes(
    inputs: &[Input],
    manifests: &[Manifest],
    is_whole: impl Fn(usize) -> bool,
) -> BTreeSet<usize> {
    if manifests.iter().all(|manifest| manifest.kind() != "ClusterClass") {
        return BTreeSet::new();
    }
    let file = |input: &Input| {
        let objects = input.manifests.clone().filter(|index| is_whole(*index) && manifests[*index].new.is_object());
        let documents = objects.map(|index| {
            let mut object = manifests[index].new.clone();
            object[INDEX] = index.into();
            format!("---\n{object}\n")
        });
        input::parse(&input::display_name(&input.path), documents.collect::<String>().as_bytes())
    };
    let inventory = Inventory::new(inputs.iter().map(file).collect(), &Default::default(), None);
    // Only a live cluster can fail to be read.
    let groups = topology::find(&inventory).unwrap_or_default().into_iter();
    let exposed = groups.filter(|group| exposes_secret(&group.source.document.value));
    exposed.filter_map(|group| group.topology.template?.document.value[INDEX].as_u64()?.try_into().ok()).collect()
}
