//! Base64, gzip and SHA-256, as the node's tools read them.

use std::io::{self, Read, Write};

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_PAD_INDIFFERENT};
use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
pub use nodeadm_api::digest_fields;
use sha2::{Digest, Sha256};

pub fn to_base64(bytes: &[u8]) -> String {
    STANDARD.encode(bytes)
}

/// Decodes base64 that may have line breaks or lack its padding.
pub fn from_base64(text: &[u8]) -> Option<Vec<u8>> {
    let compact: Vec<u8> = text.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect();
    STANDARD_PAD_INDIFFERENT.decode(compact).ok()
}

/// Writes no timestamp, so that equal input gives equal output.
pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::best());
    encoder.write_all(bytes).and_then(|()| encoder.finish()).expect("writing to memory cannot fail")
}

/// Stops one byte past `limit`, so that the caller can tell a stream that is too long.
pub fn gunzip(bytes: &[u8], limit: usize) -> io::Result<Vec<u8>> {
    let mut plain = Vec::new();
    gunzip_into(bytes, limit, &mut plain)?;
    Ok(plain)
}

/// After an error, `plain` holds what was decompressed before it.
pub(crate) fn gunzip_into(bytes: &[u8], limit: usize, plain: &mut Vec<u8>) -> io::Result<usize> {
    MultiGzDecoder::new(bytes).take(limit as u64 + 1).read_to_end(plain)
}

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// Whether every reader on the way to the node passes these bytes through unchanged.
pub(crate) fn is_plain_text(bytes: &[u8]) -> bool {
    bytes.iter().all(|byte| matches!(byte, b' '..=b'~' | b'\n' | b'\t'))
}
