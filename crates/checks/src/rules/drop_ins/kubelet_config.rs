//! The files in kubelet's drop-in folder, among which nodeadm writes `kubelet.config`.

use std::path::Path;

use nodeadm_api::spec::JsonObject;
use serde_json::json;

use super::document::Document;
use super::file::{DropIn, DropInParser, merge};
use super::{Layer, MergedSpec};
use crate::Findings;
use crate::effects::paths::normalised;
use crate::effects::{Boot, Gap};
use crate::rules::kubelet::LAST_WITH_OLD_DROP_INS;
use nodeadm_node::kubelet::defaults;

const FOLDER: &str = "/etc/kubernetes/kubelet/config.json.d";
const UNIT_FOLDER: &str = "/etc/systemd/system/kubelet.service.d";
const NODEADMS_FILE: &str = "40-nodeadm.conf";

/// `is_spec_known` is false if a NodeConfig that we cannot see may add to `kubelet`.
pub(crate) fn merge_into<'a>(
    merged: &mut MergedSpec<'a>,
    minor: Option<u32>,
    is_spec_known: bool,
    boot: &'a Boot,
    parser: &mut DropInParser,
    findings: &mut Findings,
) {
    let kubelet = &merged.spec.kubelet;
    let given_folder = super::last_flag(&kubelet.flags, "config-dir").map(|folder| normalised(&folder));
    let folder = given_folder.as_deref().or((!kubelet.config.is_empty()).then_some(FOLDER));
    let has_own_flag =
        || boot.mentions("--config-dir") || boot.files.below(UNIT_FOLDER).any(|(_, it)| it.gap.is_some());
    let is_folder_unread = folder.is_none() && is_spec_known && boot.files.may_fill(FOLDER) && !has_own_flag();
    let mut taken = Vec::new();
    for (path, written) in boot.files.iter() {
        let may_rename = boot.files.may_change(FOLDER) || written.gap == Some(Gap::Edited);
        let file = DropIn { path, written };
        let is_in = |folder: &str| Path::new(path).starts_with(folder);
        if folder.is_some_and(is_in) && path.ends_with(".conf") {
            taken.push(file);
        } else if is_in(FOLDER) && is_folder_unread {
            let why = "nodeadm points kubelet at this folder only when kubelet.config is not empty";
            file.report_never_read(why, "move its settings to kubelet.config", findings);
        } else if is_in(FOLDER) && !path.ends_with(".conf") && !may_rename {
            file.report_never_read("kubelet takes only files that end in .conf", "rename it", findings);
        }
    }
    // Kubelet walks the folder, so a subfolder's files stand where its name does.
    taken.sort_by_key(|file| Path::new(file.path));
    let nodeadms = Path::new(FOLDER).join(NODEADMS_FILE);
    let (mut earlier, mut later) = (Vec::new(), Vec::new());
    for file in taken.into_iter().filter(|file| Path::new(file.path) != nodeadms) {
        let config = parser.parse(file, "kubelet", findings).and_then(|found| decode(found, minor, file, findings));
        let Some(config) = config else { continue };
        if Path::new(file.path) < nodeadms.as_path() { &mut earlier } else { &mut later }.push((file, config));
    }
    if earlier.is_empty() && later.is_empty() {
        return;
    }
    let mut config = JsonObject::new();
    earlier.iter().for_each(|(_, settings)| merge(&mut config, settings));
    merge(&mut config, &merged.spec.kubelet.config);
    later.iter().for_each(|(_, settings)| merge(&mut config, settings));
    merged.spec.to_mut().kubelet.config = config;

    let layer = |(file, config): (DropIn<'a>, JsonObject)| {
        let settings = json!({"kubelet": {"config": config}});
        Layer { file, settings, first_flag: 0, is_kubelet_config: true }
    };
    merged.layers.splice(..0, earlier.into_iter().map(layer));
    merged.layers.extend(later.into_iter().map(layer));
}

fn decode(document: Document, minor: Option<u32>, file: DropIn, findings: &mut Findings) -> Option<JsonObject> {
    let Document { mut fields, has_repeated_key } = document;
    if has_repeated_key {
        file.refuse("kubelet", "gives a key twice", "keep one", findings);
        return None;
    }
    let is_strict = minor.is_none_or(|minor| minor > LAST_WITH_OLD_DROP_INS);
    for (key, wanted, is_always_needed) in
        [("apiVersion", defaults::API_VERSION, false), ("kind", defaults::KIND, true)]
    {
        let given = fields.remove(key);
        if (is_always_needed && given.is_none()) || (is_strict && given.is_none_or(|given| given != wanted)) {
            file.refuse("kubelet", &format!("does not have the {key} {wanted}"), "give that", findings);
            return None;
        }
    }
    Some(fields)
}
