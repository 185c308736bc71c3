//! Reads the unit files and drop-ins that a spec has written.

use super::paths::split;
use super::{Files, WrittenFile};

pub const KUBELET: &str = "kubelet.service";
pub const CONTAINERD: &str = "containerd.service";
pub const NODEADM_RUN: &str = "nodeadm-run.service";
pub const NODEADM_CONFIG: &str = "nodeadm-config.service";

const FOLDERS: [&str; 5] = [
    "/lib/systemd/system",
    "/usr/lib/systemd/system",
    "/usr/local/lib/systemd/system",
    "/run/systemd/system",
    "/etc/systemd/system",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Stop,
    Enable,
    Disable,
    Mask,
    Unmask,
}

/// A step of the boot that waits for the spec's commands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    /// Ends after the pre-commands.
    CloudInit,
    /// Ends after the post-commands.
    Nodeadm,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Section {
    Unit,
    Install,
    Other,
}

pub struct Setting<'a> {
    pub key: String,
    pub value: String,
    /// `None` before the first section.
    pub section: Option<Section>,
    pub file: &'a WrittenFile,
}

/// The unit's full name, for a name as `systemctl` takes it.
pub fn full_name(unit: &str) -> String {
    let kinds = [".service", ".mount", ".swap", ".socket", ".timer", ".target", ".path", ".slice"];
    let name = split(unit).1;
    if kinds.iter().any(|kind| name.ends_with(kind)) { name.to_owned() } else { format!("{name}.service") }
}

/// The unit that a path belongs to, and whether the path is in its folder of drop-ins.
pub fn unit_of(path: &str) -> Option<(&str, bool)> {
    let name = FOLDERS.iter().find_map(|folder| path.strip_prefix(folder)?.strip_prefix('/'))?;
    match name.split_once('/') {
        Some((folder, _)) => Some((folder.strip_suffix(".d")?, true)),
        None => Some((name, false)),
    }
}

pub fn settings_in(file: &WrittenFile) -> Vec<Setting<'_>> {
    let (mut settings, mut section) = (Vec::new(), None);
    let text = file.text().replace("\r\n", "\n").replace("\\\n", " ");
    for line in text.lines().map(str::trim).filter(|line| !line.starts_with(['#', ';'])) {
        section = match line.trim_start_matches('\u{feff}') {
            "[Unit]" => Some(Section::Unit),
            "[Install]" => Some(Section::Install),
            other if other.starts_with('[') => Some(Section::Other),
            _ => section,
        };
        if let Some((key, value)) = line.split_once('=').filter(|_| settings.len() < nodeadm_node::limits::ITEMS) {
            settings.push(Setting { key: key.trim().into(), value: value.trim().into(), section, file });
        }
    }
    settings
}

/// The unit's own file, if the spec writes it.
pub fn file_of<'a>(files: &'a Files, unit: &str) -> Option<&'a WrittenFile> {
    FOLDERS.iter().rev().find_map(|folder| files.get(&format!("{folder}/{unit}")))
}

/// The settings in the unit's file and then in its drop-ins.
pub fn settings_of<'a>(files: &'a Files, unit: &str) -> Vec<Setting<'a>> {
    let drop_ins = FOLDERS.iter().flat_map(|folder| files.below(&format!("{folder}/{unit}.d")));
    let mut drop_ins = Vec::from_iter(drop_ins.filter(|(path, _)| path.ends_with(".conf")));
    drop_ins.sort_by_key(|(path, _)| split(path).1);
    file_of(files, unit).into_iter().chain(drop_ins.into_iter().map(|(_, file)| file)).flat_map(settings_in).collect()
}

/// The words that these keys list, such as the units after `After=`.
pub fn listed<'a>(settings: &'a [Setting], keys: &'a [&str]) -> impl Iterator<Item = &'a str> {
    settings.iter().filter(|setting| keys.contains(&&*setting.key)).flat_map(|setting| setting.value.split_whitespace())
}

/// The last step of the boot that the unit is ordered after.
pub fn step_followed(settings: &[Setting]) -> Option<Step> {
    let step = |unit: &str| match unit {
        // These targets want nodeadm-run, and so wait for it.
        NODEADM_RUN | "multi-user.target" | "graphical.target" | "default.target" => Some(Step::Nodeadm),
        "cloud-final.service" | "cloud-init.target" => Some(Step::CloudInit),
        _ => None,
    };
    listed(settings, &["After"]).filter_map(step).max()
}
