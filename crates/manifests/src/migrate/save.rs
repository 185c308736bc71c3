//! Writes files as they were saved before, and either all of them or none.

use std::collections::{HashMap, VecDeque};
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};
use tempfile::NamedTempFile;

use super::MigrateError;
use crate::input::Decoded;

pub struct Change {
    pub path: PathBuf,
    pub bytes: Vec<u8>,
    /// The file whose permissions it gets: itself, or the one that it was imported from.
    pub like: PathBuf,
}

/// `text` in the encoding of `original`, with its byte order mark and its line endings.
pub(crate) fn encoded_like(original: &[u8], text: &str) -> Vec<u8> {
    let decoded = Decoded::lossy(original);
    let is_crlf = 2 * decoded.text.matches("\r\n").count() > decoded.text.matches('\n').count();
    // A line that stays keeps its own ending, in a file that has several kinds.
    let mut saved: HashMap<&str, VecDeque<&str>> = HashMap::new();
    for line in decoded.text.split_inclusive('\n').filter(|line| line.ends_with('\n')) {
        saved.entry(line.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n'])).or_default().push_back(line);
    }
    let mut whole = String::from(if Encoding::for_bom(original).is_some() { "\u{feff}" } else { "" });
    for line in text.split_inclusive('\n') {
        match line.strip_suffix('\n').and_then(|line| saved.get_mut(line)?.pop_front()) {
            Some(saved) => whole += saved,
            None if is_crlf => whole += &line.replace('\n', "\r\n"),
            None => whole += line,
        }
    }
    match decoded.encoding {
        encoding if encoding == UTF_16LE => whole.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        encoding if encoding == UTF_16BE => whole.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        _ => whole.into_bytes(),
    }
}

/// Each file and a copy of what it held are written beside it before any is renamed into place.
pub fn all(changes: &[Change]) -> Result<(), MigrateError> {
    let failed = |path: &Path, cause| MigrateError::Write { path: path.to_owned(), cause };
    let staged = changes.iter().map(|change| Staged::new(change).map_err(|cause| failed(&change.path, cause)));
    let mut done: Vec<(PathBuf, Option<tempfile::TempPath>)> = Vec::new();
    for Staged { target, new, old } in staged.collect::<Result<Vec<_>, _>>()? {
        if let Err(error) = new.persist(&target) {
            let mut changed = Vec::new();
            for (target, old) in done {
                let undone = match old {
                    Some(old) => old.persist(&target).map_err(io::Error::from),
                    None => fs::remove_file(&target),
                };
                changed.extend(undone.is_err().then_some(target));
            }
            if !changed.is_empty() {
                return Err(MigrateError::PartlyWritten { path: target, cause: error.error, changed });
            }
            return Err(failed(&target, error.error));
        }
        done.push((target, old));
    }
    Ok(())
}

struct Staged {
    /// Behind any link, so that the link stays one.
    target: PathBuf,
    new: tempfile::TempPath,
    old: Option<tempfile::TempPath>,
}

impl Staged {
    fn new(change: &Change) -> io::Result<Staged> {
        let exists = change.path.exists();
        let target = if exists { fs::canonicalize(&change.path)? } else { std::path::absolute(&change.path)? };
        let permissions = fs::metadata(&change.like)?.permissions();
        let beside = |bytes: &[u8]| -> io::Result<_> {
            let mut file = NamedTempFile::new_in(target.parent().unwrap_or(&target))?;
            file.write_all(bytes)?;
            file.as_file().set_permissions(permissions.clone())?;
            Ok(file.into_temp_path())
        };
        let old = if exists { Some(beside(&fs::read(&target)?)?) } else { None };
        let new = beside(&change.bytes)?;
        Ok(Staged { target, new, old })
    }
}
