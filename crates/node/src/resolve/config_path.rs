//! Keeps containerd 2 from skipping mirrors.
//!
//! With `discard_unpacked_layers = false` it pulls through its transfer service, which takes a list in `config_path`
//! for one path, and so finds no `hosts.toml`. nodeadm's default is such a list.

use std::path::Path;

use nodeadm_api::spec::Spec;
use toml::{Table, Value};

use crate::containerd::{CRI_PLUGIN, DEFAULT_HOSTS_DIRECTORIES, HOSTS_DIRECTORY, IMAGES_PLUGIN};

/// `containerd.config` with a single `config_path`, if it needs one and the user has set none.
pub(super) fn amended_config(spec: &Spec) -> Option<String> {
    let mut document: Table = spec.containerd.config.parse().ok()?;
    let images = settings_that_keep_layers(&mut document)?;
    let pulls_locally = images.get("use_local_image_pull").and_then(Value::as_bool) == Some(true);
    let registry = images.entry("registry").or_insert_with(|| Table::new().into()).as_table_mut()?;
    if registry.contains_key("config_path") || (pulls_locally && spec.containerd.registries.is_empty()) {
        return None;
    }
    registry.insert("config_path".to_owned(), single_hosts_directory(spec)?.into());
    Some(document.to_string())
}

/// The directory that becomes `config_path`. There is none if the spec writes to neither of nodeadm's, or to both:
/// choosing one would then hide the other from the versions that do read a list.
pub fn single_hosts_directory(spec: &Spec) -> Option<&'static str> {
    match hosts_directories_in_use(spec)[..] {
        _ if !spec.containerd.registries.is_empty() => Some(HOSTS_DIRECTORY),
        [only] => Some(only),
        _ => None,
    }
}

/// Those of nodeadm's directories that the spec's files and commands write to.
pub fn hosts_directories_in_use(spec: &Spec) -> Vec<&'static str> {
    DEFAULT_HOSTS_DIRECTORIES.into_iter().filter(|path| is_written_to(spec, path)).collect()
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
