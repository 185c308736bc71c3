//! What the spec's files hold by the time that nodeadm starts the daemons.

use std::collections::BTreeMap;

use super::files::normalised;
use nodeadm_api::spec::Spec;
use nodeadm_node::resolve::Node;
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
        let is_unread = file.content.is_empty() && has_source(spec, &file.origin);
        let mut content = (!is_unread && !file.content.starts_with(PLACEHOLDER)).then(|| file.content.clone());
        let mut is_secret = file.is_secret;
        if let Some(earlier) = written.remove(&path).filter(|_| file.append) {
            is_secret |= earlier.is_secret;
            content = earlier.content.zip(content).map(|(mut start, end)| {
                start.extend(end);
                start
            });
        }
        written.insert(path, WrittenFile { origin: file.origin.clone(), content, is_secret });
    }
    for download in &node.downloads {
        let file = WrittenFile { origin: download.origin.clone(), content: None, is_secret: false };
        written.insert(normalised(&download.path), file);
    }
    written
}

fn has_source(spec: &Spec, origin: &FieldPath) -> bool {
    let Some(Segment::Index(index)) = origin.0.last() else { return false };
    spec.files.get(*index).is_some_and(|file| file.content_from.is_some() || !file.content.is_empty())
}
