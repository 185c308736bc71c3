//! What EC2, kubectl or a shell may have put around userdata: a Secret's manifest, base64 and gzip.

use encoding_rs::UTF_8;
use nodeadm_node::encoding::from_base64;
use serde_json::Value;

use super::{Error, gzip, mime, yaml};
use crate::input::Decoded;

/// Where the AWS CLI prints the userdata of an instance and of a launch template.
pub(crate) const IN_EC2_OUTPUT: [&str; 2] =
    ["/UserData/Value", "/LaunchTemplateVersions/0/LaunchTemplateData/UserData"];
const IN_SECRETS: [&str; 2] = ["/data/value", "/SecretString"];

pub struct Peeled {
    pub text: String,
    pub(crate) was_wrapped: bool,
}

pub fn remove(bytes: &[u8]) -> Result<String, Error> {
    let Peeled { text, .. } = peel(bytes, &[IN_SECRETS, IN_EC2_OUTPUT].concat())?;
    if mime::has_content_type(&text) { Ok(text) } else { Err(Error::NotUserdata) }
}

/// The innermost text, whatever it is. `holders` point to the strings of a document that are looked into.
pub(crate) fn peel(bytes: &[u8], holders: &[&str]) -> Result<Peeled, Error> {
    let is_compressed = gzip::is_gzip(bytes);
    let mut bytes = bytes.to_vec();
    for depth in 0..4 {
        let was_wrapped = is_compressed || depth > 0;
        bytes = gzip::decompress(bytes)?;
        let decoded = Decoded::strict(&bytes).map_err(Error::NotText)?;
        let text = decoded.normalized();
        if mime::has_content_type(&text) {
            // Userdata is never UTF-16, so that is a shell's copy, with the shell's line endings.
            let text = if decoded.encoding == UTF_8 { decoded.text.into_owned() } else { text };
            return Ok(Peeled { text, was_wrapped });
        }
        let may_hold = holders.iter().any(|pointer| pointer.split('/').all(|key| key == "0" || text.contains(key)));
        let document = if may_hold { yaml(&text) } else { Value::Null };
        let inner = holders.iter().find_map(|pointer| document.pointer(pointer)?.as_str()).unwrap_or(&text);
        // The AWS CLI puts the answer to a --query in quotes.
        match from_base64(inner.trim().trim_matches('"').as_bytes()) {
            Some(decoded) if !decoded.is_empty() => bytes = decoded,
            _ if inner != text => bytes = inner.into(),
            _ => return Ok(Peeled { text, was_wrapped }),
        }
    }
    Err(Error::NotUserdata)
}
