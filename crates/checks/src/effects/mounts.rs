//! Mounts and swap: the field `mounts`, the lines of fstab, and the programs that act on them.

use std::rc::Rc;

use nodeadm_node::{FieldPath, limits};

use super::paths::{absolute, normalised};
use super::reader::Reader;
use super::{Action, Command, Phase, Source, UNKNOWN};

pub(super) struct FstabEntry {
    device: String,
    point: String,
    is_swap: bool,
    is_automatic: bool,
    source: Rc<Source>,
}

impl FstabEntry {
    fn new(fields: &[&str], source: &Rc<Source>) -> Option<FstabEntry> {
        let field = |index: usize| fields.get(index).copied().unwrap_or_default();
        (fields.len() > 1 && !field(0).starts_with('#')).then(|| FstabEntry {
            device: normalised(field(0)),
            point: normalised(field(1)),
            is_swap: field(2) == "swap",
            is_automatic: !field(3).split(',').any(|option| option == "noauto"),
            source: Rc::clone(source),
        })
    }

    fn into_action(self) -> Action {
        if self.is_swap { Action::SwapOn } else { Action::Mount { device: self.device, point: self.point } }
    }
}

impl Reader {
    pub(super) fn mount_field(&mut self, fields: &[String], path: FieldPath) {
        let fields = Vec::from_iter(fields.iter().map(String::as_str));
        let Some(entry) = FstabEntry::new(&fields, &Source::of_field(path.clone())) else { return };
        if !entry.is_automatic {
            return self.fstab.push(entry);
        }
        let source = match entry.is_swap {
            false => Source::of_field(path.index(1)),
            true if entry.device.contains(['/', '=']) => Rc::clone(&entry.source),
            // cloud-init skips a name such as `ephemeral0` if the instance has no such disk.
            true => entry.source.uncertain(),
        };
        self.add(entry.into_action(), &source);
    }

    pub(super) fn read_fstab(&mut self, text: &str, source: &Rc<Source>) {
        let entries = text.lines().filter_map(|line| FstabEntry::new(&Vec::from_iter(line.split_whitespace()), source));
        self.fstab.extend(entries.take(limits::ITEMS + 1));
        self.is_partial |= self.fstab.len() > limits::ITEMS;
        self.fstab.truncate(limits::ITEMS);
    }

    /// Mounts the chosen lines of fstab in this phase, and returns whether there were any.
    fn mount_lines(&mut self, is_chosen: impl Fn(&FstabEntry) -> bool, phase: Phase, by: Option<&Source>) -> bool {
        let chosen = Vec::from_iter(self.fstab.extract_if(.., |entry| is_chosen(entry)));
        let is_found = !chosen.is_empty();
        for entry in chosen {
            let mut source = Source { phase, ..Source::clone(&entry.source) };
            source.place.is_certain &= by.is_some_and(|by| by.place.is_certain);
            self.add(entry.into_action(), &Rc::new(source));
        }
        is_found
    }

    pub(super) fn mount_at_next_boot(&mut self) {
        self.mount_lines(|entry| entry.is_automatic, Phase::NextBoot, None);
    }

    pub(super) fn mount(&mut self, command: &Command, source: &Rc<Source>) {
        let path = |word: &str| if word.contains('=') { word.to_owned() } else { absolute(&command.folder, word) };
        let options = command.value_of(&["-o", "--options"]).unwrap_or_default().split(',');
        if let Some(lower) = options.filter_map(|option| option.strip_prefix("lowerdir=")).next_back() {
            self.add(Action::Use(path(lower)), source);
        }
        match command.operands_beside(&["-o", "-t", "--options", "--types"])[..] {
            _ if command.mentions("remount") || command.mentions("--make-") => {}
            [] if command.has_switch('a') || command.has("--all") => {
                self.mount_lines(|entry| entry.is_automatic && !entry.is_swap, source.phase, Some(source));
            }
            [] => {}
            // With -L or -U, the one operand is the mount point.
            [one] => {
                let one = path(one);
                if !self.mount_lines(|entry| entry.point == one || entry.device == one, source.phase, Some(source)) {
                    self.add(Action::Mount { device: UNKNOWN.into(), point: one }, &source.uncertain());
                }
            }
            [.., device, point] => self.add(Action::Mount { device: path(device), point: path(point) }, source),
        }
    }

    pub(super) fn swap_on(&mut self, command: &Command, source: &Rc<Source>) {
        let only_shows =
            command.mentions("--show") || command.has_any(&["-s", "--summary", "-h", "--help", "-V", "--version"]);
        if only_shows || command.arguments().is_empty() {
            return;
        }
        if command.operands().next().is_some() {
            self.add(Action::SwapOn, source);
        } else if !self.mount_lines(|entry| entry.is_automatic && entry.is_swap, source.phase, Some(source)) {
            self.add(Action::SwapOn, &source.uncertain());
        }
    }
}
