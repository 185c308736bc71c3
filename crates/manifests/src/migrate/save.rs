//! Writes files as they were saved before, and either all of them or none.

use std::collections::{HashMap, VecDeque};
use std::fs::{self, File};
use std::io::{self, Write};
#[cfg(unix)]
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};

use super::MigrateError;
use super::migration::Input;
use crate::input::Decoded;

pub struct Change {
    pub path: PathBuf,
    pub bytes: Vec<u8>,
    /// For a new file, the one whose owner and permissions it gets.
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

/// A file is written where it is, so it keeps its links, owner and permissions. A failure puts the others back.
pub fn all(changes: &[Change]) -> Result<(), MigrateError> {
    let failed = |path: &Path, cause| MigrateError::Write { path: path.to_owned(), cause };
    let held = changes.iter().map(|change| held_by(&change.path).map_err(|cause| failed(&change.path, cause)));
    let held = held.collect::<Result<Vec<_>, _>>()?;
    for (index, (change, old)) in changes.iter().zip(&held).enumerate() {
        let written = if old.is_some() { overwrite(&change.path, &change.bytes) } else { create(change) };
        let Err(cause) = written else { continue };
        let stays_changed = |(change, old): &(&Change, &Option<Vec<u8>>)| match old {
            Some(old) => overwrite(&change.path, old).is_err(),
            None => fs::remove_file(&change.path).is_err() && change.path.exists(),
        };
        let begun = changes.iter().zip(&held).take(index + 1);
        let changed = Vec::from_iter(begun.filter(stays_changed).map(|(change, _)| change.path.clone()));
        if changed.is_empty() {
            return Err(failed(&change.path, cause));
        }
        return Err(MigrateError::PartlyWritten { path: change.path.clone(), cause, changed });
    }
    Ok(())
}

/// What a file holds, if it exists. It fails if the file cannot be written.
fn held_by(path: &Path) -> io::Result<Option<Vec<u8>>> {
    match File::options().write(true).open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        opened => opened.and_then(|_| fs::read(path)).map(Some),
    }
}

/// The file is cut only afterwards, so that on a full disk its old bytes still have their room.
fn overwrite(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = File::options().write(true).open(path)?;
    file.write_all(bytes)?;
    file.set_len(bytes.len() as u64)
}

fn create(change: &Change) -> io::Result<()> {
    let like = fs::metadata(&change.like)?;
    let mut file = File::create_new(&change.path)?;
    file.set_permissions(like.permissions())?;
    #[cfg(unix)]
    {
        // Only root may give a file away. For anyone else it is their own, as any new file is.
        let _ = std::os::unix::fs::fchown(&file, Some(like.uid()), Some(like.gid()));
    }
    file.write_all(&change.bytes)
}

/// Fails if an edit would also reach, through a hard link, a file that needs another edit or none.
#[cfg(unix)]
pub fn check_links(inputs: &[Input], changes: &[Change]) -> Result<(), MigrateError> {
    let edits: HashMap<&PathBuf, &Vec<u8>> = changes.iter().map(|change| (&change.path, &change.bytes)).collect();
    let mut first_paths = HashMap::new();
    for path in inputs.iter().map(|input| &input.path) {
        let Ok(metadata) = fs::metadata(path) else { continue };
        let first = *first_paths.entry((metadata.dev(), metadata.ino())).or_insert(path);
        if edits.get(first) != edits.get(path) {
            return Err(MigrateError::HardLinks(crate::input::display_name(first), crate::input::display_name(path)));
        }
    }
    Ok(())
}

#[cfg(not(unix))]
pub fn check_links(_: &[Input], _: &[Change]) -> Result<(), MigrateError> {
    Ok(())
}
