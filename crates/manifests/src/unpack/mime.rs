//! The parts of a MIME document.

use mailparse::body::Body;
use mailparse::{MailHeaderMap, ParsedMail};

use super::{Error, MAX_BYTES, Part, gzip};

/// The limit on a document's parts, each of which may decompress to `MAX_BYTES`.
pub(super) const MAX_PARTS: usize = 100;

/// The parser's time is the length of a header's line times the number of `=?` in it, which may start an encoded word.
pub(super) const MAX_ENCODED_WORDS: usize = 100;

/// All of a document, for a reader that must lose nothing.
pub struct Whole {
    /// Each part with its `Merge-Type` header, which tells cloud-init how to merge it.
    pub parts: Vec<(Part, Option<String>)>,
    /// Whether text stands after the closing boundary, where nothing reads it.
    pub(crate) has_epilogue: bool,
}

pub(crate) fn has_content_type(text: &str) -> bool {
    let start = &text.as_bytes()[..text.len().min(MAX_BYTES)];
    mailparse::parse_headers(start).is_ok_and(|(headers, _)| headers.get_first_header("Content-Type").is_some())
}

/// A part that is itself multipart gives its own parts, as it does in cloud-init.
pub fn parts(userdata: &str) -> Result<Vec<Part>, Error> {
    if userdata.len() > MAX_BYTES {
        return Err(Error::MimeTooLarge);
    }
    let document = parse(userdata)?;
    if !document.ctype.params.contains_key("boundary") {
        return Err(Error::NoBoundary);
    }
    document.parts().skip(1).filter(|part| part.subparts.is_empty()).take(MAX_PARTS).map(part).collect()
}

/// Unlike [`parts`], this refuses what it would have to cut short. A document that is not multipart is its one part.
pub(crate) fn whole(userdata: &str, most_bytes: usize) -> Result<Whole, Error> {
    let document = parse(userdata)?;
    let (mut parts, mut room) = (Vec::new(), most_bytes);
    for leaf in document.parts().filter(|part| part.subparts.is_empty()) {
        if leaf.ctype.mimetype.starts_with("multipart/") {
            return Err(if leaf.ctype.params.contains_key("boundary") { Error::NoParts } else { Error::NoBoundary });
        }
        if parts.len() == MAX_PARTS {
            return Err(Error::TooManyParts);
        }
        let part = part(leaf)?;
        room = room.checked_sub(part.body.len()).ok_or(Error::ContentTooLarge(most_bytes))?;
        let merge_type = ["Merge-Type", "X-Merge-Type"].iter().find_map(|name| leaf.headers.get_first_value(name));
        parts.push((part, merge_type));
    }
    let end = document.ctype.params.get("boundary").and_then(|name| userdata.split_once(&format!("\n--{name}--")));
    Ok(Whole {
        parts,
        has_epilogue: end.is_some_and(|(_, rest)| !rest.trim_matches(['-', ' ', '\r', '\n']).is_empty()),
    })
}

fn parse(userdata: &str) -> Result<ParsedMail<'_>, Error> {
    // The parser recurses once for each nested multipart.
    if userdata.to_lowercase().matches("multipart/").count() > MAX_PARTS {
        return Err(Error::TooManyParts);
    }
    if userdata.lines().any(|line| line.matches("=?").count() > MAX_ENCODED_WORDS) {
        return Err(Error::TooManyEncodedWords);
    }
    mailparse::parse_mail(userdata.as_bytes()).map_err(Error::MalformedMime)
}

fn part(part: &ParsedMail) -> Result<Part, Error> {
    let body = match part.get_body_encoded() {
        Body::Base64(body) => body.get_decoded().map_err(|_| Error::PartNotBase64)?,
        _ => {
            let body = part.get_body_raw().map_err(Error::MalformedMime)?;
            String::from_utf8_lossy(&body).replace("\r\n", "\n").into()
        }
    };
    Ok(Part {
        content_type: part.ctype.mimetype.clone(),
        filename: part.get_content_disposition().params.remove("filename").unwrap_or_default(),
        // The raw bytes lack the newline that ends the part.
        bytes: part.raw_bytes.len() + 1,
        is_compressed: gzip::is_gzip(&body),
        body: String::from_utf8_lossy(&gzip::decompress(body)?).into_owned(),
    })
}
