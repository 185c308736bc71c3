//! The files that a spec has written, with their content as far as it is known.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::{Agent, Source, UNKNOWN, paths};

/// Folders of the AMI that files are often copied into. A name that ends in `.d` counts as a folder too.
const AMI_FOLDERS: [&str; 13] = [
    "/etc/containerd",
    "/etc/eks/kubelet",
    "/etc/kubernetes/kubelet",
    "/etc/systemd/system",
    "/mnt",
    "/opt",
    "/root",
    "/tmp",
    "/usr/bin",
    "/usr/local/bin",
    "/var/lib",
    "/var/lib/containerd",
    "/var/lib/kubelet",
];

/// The keys are normalised paths.
pub struct Files {
    written: BTreeMap<String, WrittenFile>,
    folders: BTreeSet<String>,
    /// Each file name and folder that a program of unknown effect was given, with when that last happened.
    named: BTreeMap<String, usize>,
    /// When a program last ran that may have changed any file.
    all_doubted_at: usize,
    clock: usize,
}

#[derive(Clone)]
pub struct WrittenFile {
    /// What wrote it last.
    pub source: Rc<Source>,
    pub content: Vec<u8>,
    /// Why `content` is not what the file holds.
    pub gap: Option<Gap>,
    /// Whether a command left values in `content` that are known only on the node.
    pub has_unknown_values: bool,
    /// Whether any of it comes from a Secret.
    pub is_secret: bool,
    /// Whether commands only append to it, so that the AMI may have its start.
    pub is_addition: bool,
    written_at: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gap {
    /// It comes from a Secret or ConfigMap that the asker cannot read.
    Unseen,
    /// It comes from S3, which no asker can read.
    Download,
    /// A command makes it or fetches it.
    Computed,
    /// A later command may change it.
    Edited,
}

impl WrittenFile {
    pub fn new(source: &Rc<Source>, content: Result<Vec<u8>, Gap>) -> WrittenFile {
        WrittenFile {
            source: Rc::clone(source),
            gap: content.as_ref().err().copied(),
            content: content.unwrap_or_default(),
            has_unknown_values: false,
            is_secret: false,
            is_addition: false,
            written_at: 0,
        }
    }

    pub(super) fn printed(source: &Rc<Source>, text: &str) -> WrittenFile {
        let has_unknown_values = text.contains(UNKNOWN);
        let is_unknown = has_unknown_values && text.chars().all(|next| next == UNKNOWN || next.is_whitespace());
        let content = if is_unknown { Err(Gap::Computed) } else { Ok(text.into()) };
        WrittenFile { has_unknown_values, ..WrittenFile::new(source, content) }
    }

    pub(super) fn secret_if(self, is_secret: bool) -> WrittenFile {
        WrittenFile { is_secret, ..self }
    }

    /// What is known of its content.
    pub fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.content)
    }
}

impl Files {
    pub(super) fn new() -> Files {
        let folders = AMI_FOLDERS.map(String::from).into();
        Files { written: BTreeMap::new(), folders, named: BTreeMap::new(), all_doubted_at: 0, clock: 0 }
    }

    pub fn get(&self, path: &str) -> Option<&WrittenFile> {
        self.written.get(path)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &WrittenFile)> {
        self.written.iter().map(|(path, file)| (path.as_str(), file))
    }

    pub fn below(&self, folder: &str) -> impl Iterator<Item = (&str, &WrittenFile)> + use<'_> {
        // `0` is the character after `/`.
        self.written.range(format!("{folder}/")..format!("{folder}0")).map(|(path, file)| (path.as_str(), file))
    }

    /// Whether a program of unknown effect is given the folder, and so may add or rename files in it.
    pub fn may_change(&self, folder: &str) -> bool {
        self.named.contains_key(folder)
    }

    /// Whether the spec puts anything in the folder, or may.
    pub fn may_fill(&self, folder: &str) -> bool {
        self.may_change(folder) || self.below(folder).next().is_some()
    }

    pub(super) fn is_folder(&self, path: &str) -> bool {
        path.ends_with(".d") || self.folders.contains(path) || self.below(path).next().is_some()
    }

    pub(super) fn make_folder(&mut self, path: &str) {
        self.folders.insert(path.to_owned());
    }

    pub(super) fn write(&mut self, path: &str, mut file: WrittenFile, is_append: bool) {
        let earlier_gap = self.gap_of(path);
        file.is_addition = is_append && file.source.agent != Agent::Field;
        if let Some(mut earlier) = self.written.remove(path).filter(|_| is_append) {
            // Of two branches that append, only one runs.
            file.gap = earlier_gap.or(file.gap).or((!file.source.place.is_certain).then_some(Gap::Edited));
            file.has_unknown_values |= earlier.has_unknown_values;
            file.is_secret |= earlier.is_secret;
            file.is_addition = earlier.is_addition;
            earlier.content.append(&mut file.content);
            file.content = earlier.content;
            if !earlier.source.place.is_certain {
                file.source = file.source.uncertain();
            }
        }
        self.clock += 1;
        self.written.insert(path.to_owned(), WrittenFile { written_at: self.clock, ..file });
    }

    pub(super) fn remove(&mut self, path: &str) {
        let inner = Vec::from_iter(self.below(path).map(|(inner, _)| inner.to_owned()));
        for path in inner.iter().map(String::as_str).chain([path]) {
            self.written.remove(path);
        }
        self.folders.remove(path);
    }

    /// Records that whatever this text names may have changed. A file is known by its name alone, because the folder
    /// is often in a variable.
    pub(super) fn doubt_named(&mut self, text: &str) {
        self.clock += 1;
        let is_separator = |next: char| !next.is_alphanumeric() && next != UNKNOWN && !"/._-@*?".contains(next);
        for word in text.split(is_separator).filter(|word| word.contains(['/', '.'])) {
            let path = paths::normalised(word);
            let (folder, name) = paths::split(&path);
            let named = if name.contains(['*', '?', UNKNOWN]) { [folder, folder] } else { [path.as_str(), name] };
            self.named.extend(named.map(|named| (named.to_owned(), self.clock)));
        }
    }

    pub(super) fn doubt_all(&mut self) {
        self.clock += 1;
        self.all_doubted_at = self.clock;
    }

    pub(super) fn gap_of(&self, path: &str) -> Option<Gap> {
        let (file, (folder, name)) = (self.written.get(path)?, paths::split(path));
        let is_named =
            [folder, name].iter().any(|named| self.named.get(*named).is_some_and(|at| *at > file.written_at));
        file.gap.or(is_named.then_some(Gap::Edited))
    }

    /// Marks the files that were named after they were written. One that may hold more than is known is still checked,
    /// but its faults are not certain.
    pub(super) fn settle(&mut self) {
        let gaps = Vec::from_iter(self.written.keys().map(|path| self.gap_of(path)));
        for (file, gap) in self.written.values_mut().zip(gaps) {
            file.gap = gap;
            if file.is_addition || file.written_at < self.all_doubted_at {
                file.source = file.source.uncertain();
            }
        }
    }
}
