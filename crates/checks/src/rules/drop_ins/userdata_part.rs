//! A NodeConfig in someone else's userdata. nodeadm merges these as it merges its drop-ins.

use std::borrow::Cow;

use nodeadm_api::spec::{DisabledMount, Spec};
use serde::Deserialize;

use super::document::{self, Unread};
use super::file::DropIn;
use super::{MergedSpec, node_config};
use crate::effects::{Source, WrittenFile};
use crate::{Findings, rules};
use nodeadm_node::{FieldPath, Inputs, limits};

/// `spec` with a NodeConfig merged over it, or `None` if that cannot be done. The findings say why not, and what
/// nodeadm passes over. They call the NodeConfig `name`.
pub fn merge_node_config(spec: &Spec, name: &str, text: &str, findings: &mut Findings) -> Option<Spec> {
    let written = WrittenFile::new(&Source::of_field(FieldPath::default()), Ok(Vec::new()));
    let file = DropIn { path: name, written: &written };
    let read =
        if text.len() > limits::DROP_IN_BYTES { Err(Unread::Unsupported) } else { document::read(text.as_bytes()) };
    let document = match read {
        Ok(document) => document,
        Err(fault) => {
            file.report(&rules::DROP_IN, format!("{} {fault}", file.describe(&[])), "correct it", findings);
            return None;
        }
    };
    let settings = node_config::decode(document.fields, file, findings)?;

    let mut ignores = |what: &str| {
        let problem = format!("nodeadm ignores {what} in {}", file.describe(&[]));
        file.report(&rules::DROP_IN_IGNORED, problem, "remove it", findings);
    };
    if document.has_repeated_key {
        ignores("the earlier value of a repeated key");
    }
    let mounts = settings.get("instance").and_then(|instance| instance["localStorage"]["disabledMounts"].as_array());
    if mounts.into_iter().flatten().any(|mount| DisabledMount::deserialize(mount).is_err()) {
        ignores("an unknown item of instance.localStorage.disabledMounts");
    }

    let inputs = Inputs {
        spec,
        cluster: &Default::default(),
        node_group: &Default::default(),
        references: &Default::default(),
        payload_store: &Default::default(),
    };
    let mut merged =
        MergedSpec { spec: Cow::Borrowed(spec), cluster: Cow::Borrowed(inputs.cluster), layers: Vec::new() };
    node_config::apply(&mut merged, settings, inputs, file, findings)?;
    Some(merged.spec.into_owned())
}
