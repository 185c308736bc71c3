//! Bytes to text: UTF-8, unless a byte order mark says UTF-16, as PowerShell writes it.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};

use super::{Fault, MOST_FILE_BYTES};

pub struct Decoded<'a> {
    /// The text without its byte order mark, and with U+FFFD in place of malformed bytes.
    pub text: Cow<'a, str>,
    pub encoding: &'static Encoding,
    is_malformed: bool,
}

impl<'a> Decoded<'a> {
    pub fn lossy(bytes: &'a [u8]) -> Decoded<'a> {
        let (text, encoding, is_malformed) = UTF_8.decode(bytes);
        Decoded { text, encoding, is_malformed }
    }

    pub(crate) fn strict(bytes: &'a [u8]) -> Result<Decoded<'a>, Fault> {
        if bytes.len() > MOST_FILE_BYTES {
            let problem = format!("the file is larger than the size limit of {} MiB", MOST_FILE_BYTES >> 20);
            return Err(Fault::limit(0, problem));
        }
        let decoded = Decoded::lossy(bytes);
        if !decoded.is_malformed {
            return Ok(decoded);
        }
        let problem = if decoded.encoding == UTF_8 {
            "the file is not UTF-8; save it so"
        } else {
            "the file is not valid UTF-16"
        };
        Err(Fault::syntax(decoded.text.find(char::REPLACEMENT_CHARACTER).unwrap_or_default(), problem))
    }

    /// Makes every line ending a newline, and drops the byte order marks that joining files leaves at a line's start.
    pub fn normalized(&self) -> String {
        if !self.text.contains('\r') && !self.text.contains('\u{feff}') {
            return self.text.to_string();
        }
        self.text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n").replace("\n\u{feff}", "\n")
    }
}
