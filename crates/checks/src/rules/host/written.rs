//! What the spec's files hold by the time that nodeadm starts the daemons.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::files::normalised;
use nodeadm_api::spec::Spec;
use nodeadm_node::resolve::{File, Node};
use nodeadm_node::{FieldPath, Segment};

/// The start of the text that stands in for a referenced value which the asker cannot read.
const PLACEHOLDER: &[u8] = b"PLACEHOLDER-";

/// The keys are normalised paths.
pub type WrittenFiles = BTreeMap<String, WrittenFile>;

pub struct WrittenFile {
    /// The last entry of `files` that writes it.
    pub origin: FieldPath,
    /// `None` if it comes from S3, or from a value that is not at hand.
    pub content: Option<Vec<u8>>,
    /// Whether any of it comes from a Secret.
    pub is_secret: bool,
    /// Whether it comes from S3, which no asker can read.
    pub(crate) is_download: bool,
}

/// One entry of `spec.files`, with its references read and its encoding undone.
pub struct FileText<'a> {
    pub path: &'a str,
    /// `None` if it comes from S3, or from a value that is not at hand.
    pub text: Option<Cow<'a, str>>,
}

impl FileText<'_> {
    pub(crate) fn known_text(&self) -> &str {
        self.text.as_deref().unwrap_or_default()
    }
}

/// Returns one item for each entry of `spec.files`, in the same order.
pub(crate) fn texts<'a>(spec: &'a Spec, node: &'a Node) -> Vec<FileText<'a>> {
    let mut texts = Vec::from_iter(spec.files.iter().map(|file| FileText { path: &file.path, text: None }));
    for file in &node.files {
        if let Some(entry) = index_in_spec(file).and_then(|index| texts.get_mut(index)) {
            entry.text = known_content(spec, file).map(String::from_utf8_lossy);
        }
    }
    texts
}

/// The files below /etc, with each `append` applied.
pub fn files(spec: &Spec, node: &Node) -> WrittenFiles {
    let mut written = WrittenFiles::new();
    let (late, early): (Vec<_>, Vec<_>) = node.files.iter().partition(|file| file.deferred);
    for file in early.into_iter().chain(late) {
        let path = normalised(&file.path);
        if !path.starts_with("/etc/") {
            continue;
        }
        let mut content = known_content(spec, file).map(<[u8]>::to_vec);
        let mut is_secret = file.is_secret;
        if let Some(earlier) = written.remove(&path).filter(|_| file.append) {
            is_secret |= earlier.is_secret;
            content = earlier.content.zip(content).map(|(mut start, end)| {
                start.extend(end);
                start
            });
        }
        written.insert(path, WrittenFile { origin: file.origin.clone(), content, is_secret, is_download: false });
    }
    for download in &node.downloads {
        let file = WrittenFile { origin: download.origin.clone(), content: None, is_secret: false, is_download: true };
        written.insert(normalised(&download.path), file);
    }
    written
}

/// `None` for a placeholder, and for content that could not be read or decoded.
fn known_content<'a>(spec: &Spec, file: &'a File) -> Option<&'a [u8]> {
    let entry = index_in_spec(file).and_then(|index| spec.files.get(index));
    let has_source = entry.is_some_and(|entry| entry.content_from.is_some() || !entry.content.is_empty());
    let is_unknown = (has_source && file.content.is_empty()) || file.content.starts_with(PLACEHOLDER);
    (!is_unknown).then_some(&file.content)
}

/// `None` for a file that a field other than `files` gives rise to.
fn index_in_spec(file: &File) -> Option<usize> {
    match &file.origin.0[..] {
        [Segment::Key(field), Segment::Index(index)] if field == "files" => Some(*index),
        _ => None,
    }
}
