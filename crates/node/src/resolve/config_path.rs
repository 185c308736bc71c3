//! Keeps containerd 2 from skipping mirrors.
//!
//! With `discard_unpacked_layers = false` it pulls through its transfer service, which takes a list in `config_path`
//! for one path, and so finds no `hosts.toml`. nodeadm's default is such a list.

use std::path::Path;

use nodeadm_api::spec::Spec;
use toml::{Table, Value};

use crate::containerd::{CRI_PLUGIN, DEFAULT_HOSTS_DIRECTORIES, HOSTS_DIRECTORY, IMAGES_PLUGIN, is_version_1};
use crate::{FaultKind, Faults, FieldPath, Inputs};

const GIVE_ONE: &str = "keep every hosts.toml under one directory, and give only that as registry.config_path";

/// `containerd.config` with a single `config_path`, if it needs one and the user has set none.
pub(super) fn amended_config(inputs: Inputs, faults: &mut Faults) -> Option<String> {
    let spec = inputs.spec;
    let mut document: Table = spec.containerd.config.parse().ok()?;
    let images = settings_that_keep_layers(&mut document)?;
    let uses_transfer_service = images.get("use_local_image_pull").and_then(Value::as_bool) != Some(true);
    let registry = images.entry("registry").or_insert_with(|| Table::new().into()).as_table_mut()?;
    if let Some(own) = registry.get("config_path") {
        if uses_transfer_service && own.as_str().is_some_and(|path| path.contains(':')) {
            warn_of_list(inputs, "this config_path", GIVE_ONE, faults);
        }
        return None;
    }
    let in_use: Vec<&str> = DEFAULT_HOSTS_DIRECTORIES.into_iter().filter(|path| is_written_to(spec, path)).collect();
    let directory = match in_use[..] {
        _ if !spec.containerd.registries.is_empty() => {
            if let Some(other) = in_use.iter().find(|path| **path != HOSTS_DIRECTORY) {
                let problem = format!(
                    "with containerd.registries and discard_unpacked_layers = false, config_path becomes \
                     {HOSTS_DIRECTORY} alone, so {other} is not read"
                );
                faults.add(FaultKind::MirrorSkipped, &FieldPath::of("containerd.config"), problem, GIVE_ONE);
            }
            HOSTS_DIRECTORY
        }
        _ if !uses_transfer_service => return None,
        [] => return None,
        [only] => only,
        // Choosing one would hide the other from the versions that do read a list.
        _ => {
            warn_of_list(inputs, "nodeadm's config_path", GIVE_ONE, faults);
            return None;
        }
    };
    registry.insert("config_path".to_owned(), directory.into());
    Some(document.to_string())
}

fn warn_of_list(inputs: Inputs, list: &str, fix: &str, faults: &mut Faults) {
    if !is_version_1(&inputs.node_group.kubernetes_version) {
        let problem = format!(
            "{list} is a list, which containerd 2 does not read with discard_unpacked_layers = false, so pulls \
             would skip every mirror"
        );
        faults.add(FaultKind::MirrorSkipped, &FieldPath::of("containerd.config"), problem, fix);
    }
}

/// The table of the plugin that pulls images, if it has `discard_unpacked_layers = false`.
fn settings_that_keep_layers(document: &mut Table) -> Option<&mut Table> {
    let plugins = document.get_mut("plugins")?.as_table_mut()?;
    let is_schema_3 = plugins.contains_key(IMAGES_PLUGIN);
    let plugin = plugins.get_mut(if is_schema_3 { IMAGES_PLUGIN } else { CRI_PLUGIN })?;
    let section = if is_schema_3 { &*plugin } else { plugin.get("containerd")? };
    if section.get("discard_unpacked_layers")?.as_bool()? { None } else { plugin.as_table_mut() }
}

/// Whether a file lies under the directory, or a command names it.
fn is_written_to(spec: &Spec, directory: &str) -> bool {
    let mut commands = spec.pre_commands().1.iter().chain(&spec.post_nodeadm_commands);
    spec.files.iter().any(|file| Path::new(&file.path).starts_with(directory))
        || commands.any(|command| command.contains(directory))
}
