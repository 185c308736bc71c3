//! A document before and after the migration, with the notes for its owner.

use std::path::PathBuf;
use std::rc::Rc;

use nodeadm_api::views::group_of;
use nodeadm_node::Segment;
use serde_json::Value;

use crate::input::{Place, Source};

#[derive(Clone)]
pub struct Note {
    /// A JSON pointer into the document as it was. The note is printed with the line of that place.
    pub pointer: String,
    pub text: String,
    /// Whether its owner has work to do before the result is right. `--strict` fails on these.
    pub is_left: bool,
}

impl Note {
    pub(crate) fn informs(pointer: &str, text: impl Into<String>) -> Note {
        Note { pointer: pointer.to_owned(), text: text.into(), is_left: false }
    }

    pub(crate) fn left(pointer: &str, text: impl Into<String>) -> Note {
        Note { is_left: true, ..Note::informs(pointer, text) }
    }
}

/// One YAML document of any shape, or one item of a `List`.
#[derive(Clone)]
pub struct Manifest {
    /// The path as it was given or found. It is `-` for stdin.
    pub path: PathBuf,
    pub source: Rc<Source>,
    pub place: Place,
    pub old: Value,
    pub new: Value,
    /// Whether the old object stays beside the renamed one, because another group still uses it.
    pub(crate) is_kept_too: bool,
    /// Whether it is Karpenter's or eksctl's, and so only a source of templates.
    pub(crate) is_imported: bool,
    pub(crate) repeats_key: bool,
    /// Whether it is outside the paths that were given. It is never changed, and what it uses is kept.
    pub(crate) is_bystander: bool,
    pub notes: Vec<Note>,
}

impl Manifest {
    pub fn new(path: PathBuf, source: Rc<Source>, place: Place, old: Value) -> Manifest {
        let (new, notes) = (old.clone(), Vec::new());
        Manifest {
            path,
            source,
            place,
            old,
            new,
            is_kept_too: false,
            is_imported: false,
            repeats_key: false,
            is_bystander: false,
            notes,
        }
    }

    pub(crate) fn inform(&mut self, pointer: &str, text: impl Into<String>) {
        self.notes.push(Note::informs(pointer, text));
    }

    pub(crate) fn leave(&mut self, pointer: &str, text: impl Into<String>) {
        self.notes.push(Note::left(pointer, text));
    }

    /// Takes back every change and note.
    pub(crate) fn restore(&mut self) {
        (self.new, self.is_kept_too) = (self.old.clone(), false);
        self.notes.clear();
    }

    /// A string of the document as it was, or nothing.
    pub fn text(&self, pointer: &str) -> &str {
        self.old.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
    }

    pub fn group(&self) -> &str {
        group_of(self.text("/apiVersion"))
    }

    pub fn kind(&self) -> &str {
        self.text("/kind")
    }

    pub fn name(&self) -> &str {
        self.text("/metadata/name")
    }

    pub(crate) fn namespace(&self) -> &str {
        Some(self.text("/metadata/namespace")).filter(|given| !given.is_empty()).unwrap_or("default")
    }

    /// Where a place in the document stood in its source, or where its nearest ancestor did.
    pub fn offset(&self, pointer: &str) -> usize {
        let (mut value, mut path) = (&self.old, Vec::new());
        for token in pointer.split('/').skip(1) {
            let key = token.replace("~1", "/").replace("~0", "~");
            let index = key.parse::<usize>().ok().filter(|_| value.is_array());
            value = index.map_or(&value[&key], |index| &value[index]);
            path.push(index.map_or(Segment::Key(key), Segment::Index));
        }
        let place = self.place.find(&path);
        place.key.as_ref().unwrap_or(&place.value).start
    }
}
