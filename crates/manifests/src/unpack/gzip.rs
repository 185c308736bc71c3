//! Decompresses within a limit.

use nodeadm_node::encoding::gunzip;

use super::{Error, MAX_BYTES};

pub(crate) fn is_gzip(bytes: &[u8]) -> bool {
    bytes.starts_with(&[0x1f, 0x8b])
}

/// Bytes that are not gzip are returned as they are.
pub fn decompress(bytes: Vec<u8>) -> Result<Vec<u8>, Error> {
    if !is_gzip(&bytes) {
        return Ok(bytes);
    }
    let plain = gunzip(&bytes, MAX_BYTES).map_err(Error::DamagedGzip)?;
    if plain.len() > MAX_BYTES { Err(Error::GzipTooLarge) } else { Ok(plain) }
}
