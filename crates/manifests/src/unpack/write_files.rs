//! The files in a cloud-config.

use nodeadm_node::encoding::from_base64;
use serde_json::Value;

use super::{Error, gzip};

/// The bytes of one entry.
pub fn content(entry: &Value) -> Result<Vec<u8>, Error> {
    let (content, encoding) =
        (entry["content"].as_str().unwrap_or_default(), entry["encoding"].as_str().unwrap_or_default());
    let bytes = if encoding.contains("64") {
        from_base64(content.as_bytes()).ok_or(Error::FileNotBase64)?
    } else {
        content.into()
    };
    if encoding.contains("gz") { gzip::decompress(bytes) } else { Ok(bytes) }
}
