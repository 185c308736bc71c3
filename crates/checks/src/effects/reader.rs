//! Goes through a spec in the order of the boot, and keeps its files up to date.

use std::collections::BTreeMap;
use std::rc::Rc;

use nodeadm_api::spec::Spec;
use nodeadm_node::resolve::{File, Node};
use nodeadm_node::{FieldPath, Segment, limits};

use super::mounts::FstabEntry;
use super::paths::{normalised, split};
use super::units::KnownUnit;
use super::{Action, Boot, Effect, Files, Gap, Phase, Source, WrittenFile};

/// The start of the text that stands in for a referenced value which the asker cannot read.
const PLACEHOLDER: &[u8] = b"PLACEHOLDER-";

pub(super) struct Reader {
    pub effects: Vec<Effect>,
    pub files: Files,
    pub is_partial: bool,
    /// The lines of fstab that the spec has written, and that nothing has mounted yet.
    pub fstab: Vec<FstabEntry>,
    /// The units that were started or enabled.
    pub units: BTreeMap<String, KnownUnit>,
    pub scripts_left: usize,
    bytes_left: usize,
}

impl Boot {
    pub fn of(spec: &Spec, node: &Node) -> Boot {
        let mut reader = Reader {
            effects: Vec::new(),
            files: Files::new(),
            is_partial: false,
            fstab: Vec::new(),
            units: BTreeMap::new(),
            scripts_left: limits::FOLLOWED_SCRIPTS,
            bytes_left: limits::COMMAND_WRITTEN_BYTES,
        };
        reader.cloud_init(spec, node);
        let (field, items) = spec.pre_commands();
        reader.run_list(field, items, Phase::PreCommands);
        reader.run_services(Phase::PreCommands);
        reader.run_services(Phase::Daemons);
        reader.run_list("postNodeadmCommands", &spec.post_nodeadm_commands, Phase::PostCommands);
        reader.run_services(Phase::PostCommands);
        reader.mount_at_next_boot();
        reader.run_services(Phase::NextBoot);
        reader.files.settle();
        Boot { effects: reader.effects, files: reader.files, is_partial: reader.is_partial }
    }
}

impl Reader {
    fn cloud_init(&mut self, spec: &Spec, node: &Node) {
        let write_files = |reader: &mut Reader, deferred: bool| {
            for file in node.files.iter().filter(|file| file.deferred == deferred) {
                let written = WrittenFile::new(&Source::of_field(file.origin.clone()), content_of(spec, file));
                reader.write(normalised(&file.path), written.secret_if(file.is_secret), file.append);
            }
        };
        write_files(self, false);
        for (index, fields) in spec.mounts.iter().enumerate() {
            self.mount_field(fields, FieldPath::of("mounts").index(index));
        }
        write_files(self, true);
        self.run_cloud_init_scripts();
        for download in &node.downloads {
            let file = WrittenFile::new(&Source::of_field(download.origin.clone()), Err(Gap::Download));
            self.write(normalised(&download.path), file, download.append);
        }
    }

    pub(super) fn add(&mut self, action: Action, source: &Rc<Source>) {
        if self.effects.len() < limits::EFFECTS {
            self.effects.push(Effect { action, source: Rc::clone(source) });
        } else {
            self.is_partial = true;
        }
    }

    fn write(&mut self, path: String, file: WrittenFile, is_append: bool) {
        self.add(Action::Write(path.clone()), &file.source);
        self.store(&path, file, is_append);
    }

    /// Writes text that a command has printed.
    pub(super) fn print_to(&mut self, path: String, text: &str, is_append: bool, source: &Rc<Source>) {
        if !path.starts_with("/dev/") {
            let file = self.afford(text.len()).then(|| WrittenFile::printed(source, text));
            self.write(path, file.unwrap_or_else(|| WrittenFile::new(source, Err(Gap::Computed))), is_append);
        }
    }

    /// Copies one file, or a folder that is not known to be one.
    pub(super) fn copy_file(&mut self, from: String, to: String, is_append: bool, source: &Rc<Source>) {
        let size = self.files.get(&from).map(|file| file.content.len());
        let original = size.filter(|size| self.afford(*size)).and_then(|_| self.files.get(&from));
        let mut copy = original.cloned().unwrap_or_else(|| WrittenFile::new(source, Err(Gap::Computed)));
        copy.gap = copy.gap.or(self.files.gap_of(&from));
        // A fault in the text is mended where the text was written.
        let place =
            super::Place { is_certain: source.place.is_certain && copy.source.place.is_certain, ..source.place };
        copy.source = Rc::new(Source { field: copy.source.field.clone(), place, ..Source::clone(source) });
        self.add(Action::Copy { from, to: to.clone() }, source);
        self.store(&to, copy, is_append);
    }

    /// Whether there is room left to keep this much more content.
    pub(super) fn afford(&mut self, bytes: usize) -> bool {
        let left = self.bytes_left.checked_sub(bytes);
        self.bytes_left = left.unwrap_or(self.bytes_left);
        self.is_partial |= left.is_none();
        left.is_some()
    }

    /// Keeps the file, and adds the effects of one that the kernel or the boot acts on.
    fn store(&mut self, path: &str, file: WrittenFile, is_append: bool) {
        if let Some(key) = path.strip_prefix("/proc/sys/") {
            return self.set_kernel_values(&format!("{key}={}", file.text()), None, &file.source);
        } else if is_sysctl_file(path) {
            self.set_kernel_values(&file.text(), Some(path.into()), &file.source);
        } else if path == "/etc/fstab" {
            self.read_fstab(&file.text(), &file.source);
        }
        self.files.write(path, file, is_append);
    }

    /// `lines` are in the form of a sysctl file.
    pub(super) fn set_kernel_values(&mut self, lines: &str, file: Option<Rc<str>>, source: &Rc<Source>) {
        let settings = lines.lines().map(str::trim).filter(|line| !line.starts_with(['#', ';']));
        for (key, value) in settings.filter_map(|line| line.split_once('=')) {
            let key = key.trim().trim_start_matches('-').replace('/', ".");
            self.add(Action::SetKernelValue { key, value: value.trim().to_owned(), file: file.clone() }, source);
        }
    }
}

pub(super) fn is_sysctl_file(path: &str) -> bool {
    path == "/etc/sysctl.conf" || (split(path).0.ends_with("/sysctl.d") && path.ends_with(".conf"))
}

/// A placeholder, and content that could not be read or decoded, count as unseen.
fn content_of(spec: &Spec, file: &File) -> Result<Vec<u8>, Gap> {
    let entry = match &file.origin.0[..] {
        [Segment::Key(field), Segment::Index(index)] if field == "files" => spec.files.get(*index),
        _ => None,
    };
    let has_source = entry.is_some_and(|entry| entry.content_from.is_some() || !entry.content.is_empty());
    let is_unseen = (has_source && file.content.is_empty()) || file.content.starts_with(PLACEHOLDER);
    if is_unseen { Err(Gap::Unseen) } else { Ok(file.content.clone()) }
}
