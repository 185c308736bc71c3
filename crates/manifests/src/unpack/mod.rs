//! Takes userdata apart, whoever wrote it.

pub mod gzip;
pub mod mime;
pub mod wrapping;
pub mod write_files;

use nodeadm_node::encoding::from_base64;
use serde_json::Value;

use crate::input;

/// The limit on a MIME document, and on what one layer decompresses to.
const MAX_BYTES: usize = 4 << 20;

pub struct Part {
    pub content_type: String,
    pub filename: String,
    /// Its size in the userdata, including its headers.
    pub bytes: usize,
    pub is_compressed: bool,
    pub body: String,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}", .0.problem)]
    NotText(input::Fault),
    #[error("this is not MIME userdata, plain or in base64, gzip or a Secret")]
    NotUserdata,
    #[error("the userdata is not valid MIME: {0}")]
    MalformedMime(mailparse::MailParseError),
    #[error("the userdata passes the limit of {} MiB", MAX_BYTES >> 20)]
    MimeTooLarge,
    #[error("the userdata has no MIME boundary")]
    NoBoundary,
    #[error("no line of the userdata is the MIME boundary that its header names")]
    NoParts,
    #[error("the userdata passes the limit of {} parts", mime::MAX_PARTS)]
    TooManyParts,
    #[error("a line of the userdata passes the limit of {} of the marks `=?`", mime::MAX_ENCODED_WORDS)]
    TooManyEncodedWords,
    #[error("the userdata passes the limit of {} KiB, once decompressed", .0 >> 10)]
    ContentTooLarge(usize),
    #[error("a part is not the base64 that it claims to be")]
    PartNotBase64,
    #[error("a file is not base64")]
    FileNotBase64,
    #[error("the gzip data is damaged: {0}")]
    DamagedGzip(std::io::Error),
    #[error("the gzip data passes the limit of {} MiB", MAX_BYTES >> 20)]
    GzipTooLarge,
}

/// The first document, or null.
pub fn yaml(text: &str) -> Value {
    let documents = input::parse("", text.as_bytes()).documents.unwrap_or_default();
    documents.into_iter().next().map(|document| document.value).unwrap_or_default()
}

/// A script with its compressed here-documents written out.
pub fn readable_script(script: &str) -> String {
    let mut pieces = script.split("base64 -d <<'END_' | gzip -d ");
    let mut readable = pieces.next().unwrap_or_default().to_owned();
    for (index, piece) in pieces.enumerate() {
        let expand = || {
            let (target, rest) = piece.split_once('\n').filter(|_| index < 4)?;
            let (packed, rest) = rest.split_once("END_")?;
            let text = String::from_utf8(gzip::decompress(from_base64(packed.as_bytes())?).ok()?).ok()?;
            Some(format!("cat {target} <<'END_'\n{text}END_{rest}"))
        };
        readable += &expand().unwrap_or_else(|| piece.to_owned());
    }
    readable
}
