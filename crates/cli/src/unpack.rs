//! Takes userdata apart, whoever wrote it.

use nodeadm_userdata::encoding::{from_base64, gunzip};
use serde_json::Value;

use crate::input;

/// What one layer may decompress to.
const MOST_BYTES: usize = 4 << 20;
const GZIP: [u8; 2] = [0x1f, 0x8b];

pub struct Part {
    pub content_type: String,
    pub filename: String,
    /// As it travels, with its headers.
    pub bytes: usize,
    pub is_compressed: bool,
    pub body: String,
}

/// Undoes what EC2, kubectl or a shell may have put around it: a Secret's manifest, base64 and gzip.
pub fn unwrap(bytes: &[u8]) -> Result<String, String> {
    let mut bytes = bytes.to_vec();
    for _ in 0..4 {
        bytes = decompressed(bytes)?;
        let text = input::decode(&bytes).map_err(|fault| fault.problem)?;
        if header(head_of(&text), "content-type").is_some() {
            return Ok(if text.len() <= bytes.len() && !bytes.contains(&0) {
                String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned()
            } else {
                text
            });
        }
        let document = yaml(&text);
        let held = [
            "/data/value",
            "/UserData/Value",
            "/SecretString",
            "/LaunchTemplateVersions/0/LaunchTemplateData/UserData",
        ];
        let inner = held.into_iter().find_map(|pointer| document.pointer(pointer)?.as_str()).unwrap_or(&text);
        match from_base64(inner.as_bytes()) {
            Some(decoded) if !decoded.is_empty() => bytes = decoded,
            _ if inner != text => bytes = inner.into(),
            _ => break,
        }
    }
    Err("this is not MIME userdata, plain or in base64, gzip or a Secret".to_owned())
}

pub fn parts(userdata: &str) -> Result<Vec<Part>, String> {
    let content_type = header(head_of(userdata), "content-type").unwrap_or_default();
    let boundary = parameter(&content_type, "boundary").ok_or("the userdata has no MIME boundary")?;
    let separator = format!("\n--{boundary}");
    let pieces = userdata.split(&separator).skip(1).take_while(|piece| !piece.starts_with("--"));
    pieces.take(100).map(part).collect()
}

fn part(piece: &str) -> Result<Part, String> {
    let text = piece.replace("\r\n", "\n");
    let text = text.split_once('\n').map_or("", |(_, rest)| rest);
    let (head, body) = text.split_once("\n\n").unwrap_or((text, ""));
    let is_base64 =
        header(head, "content-transfer-encoding").is_some_and(|encoding| encoding.eq_ignore_ascii_case("base64"));
    let body = if is_base64 {
        from_base64(body.as_bytes()).ok_or("a part is not the base64 that it claims to be")?
    } else {
        body.into()
    };
    Ok(Part {
        content_type: header(head, "content-type").unwrap_or_default().split(';').next().unwrap_or_default().to_owned(),
        filename: header(head, "content-disposition")
            .and_then(|value| parameter(&value, "filename"))
            .unwrap_or_default(),
        bytes: piece.len(),
        is_compressed: body.starts_with(&GZIP),
        body: String::from_utf8_lossy(&decompressed(body)?).into_owned(),
    })
}

/// The first document, or null.
pub fn yaml(text: &str) -> Value {
    let documents = input::parse("", text.as_bytes()).documents.unwrap_or_default();
    documents.into_iter().next().map(|document| document.value).unwrap_or_default()
}

/// The bytes of one entry of `write_files`.
pub fn file_content(entry: &Value) -> Result<Vec<u8>, String> {
    let (content, encoding) =
        (entry["content"].as_str().unwrap_or_default(), entry["encoding"].as_str().unwrap_or_default());
    let bytes = if encoding.contains("64") {
        from_base64(content.as_bytes()).ok_or("a file is not base64")?
    } else {
        content.into()
    };
    if encoding.contains("gz") { decompressed(bytes) } else { Ok(bytes) }
}

/// A script with its compressed here-documents written out.
pub fn readable_script(script: &str) -> String {
    let mut pieces = script.split("base64 -d <<'END_' | gzip -d ");
    let mut readable = pieces.next().unwrap_or_default().to_owned();
    for (index, piece) in pieces.enumerate() {
        let expand = || {
            let (target, rest) = piece.split_once('\n').filter(|_| index < 4)?;
            let (packed, rest) = rest.split_once("END_")?;
            let text = String::from_utf8(decompressed(from_base64(packed.as_bytes())?).ok()?).ok()?;
            Some(format!("cat {target} <<'END_'\n{text}END_{rest}"))
        };
        readable += &expand().unwrap_or_else(|| piece.to_owned());
    }
    readable
}

pub fn decompressed(bytes: Vec<u8>) -> Result<Vec<u8>, String> {
    if !bytes.starts_with(&GZIP) {
        return Ok(bytes);
    }
    let plain = gunzip(&bytes, MOST_BYTES).map_err(|error| format!("the gzip data is damaged: {error}"))?;
    if plain.len() > MOST_BYTES {
        Err(format!("the gzip data passes the limit of {} MiB", MOST_BYTES >> 20))
    } else {
        Ok(plain)
    }
}

fn head_of(text: &str) -> &str {
    let end = ["\n\n", "\r\n\r\n"].into_iter().filter_map(|blank| text.find(blank)).min();
    &text[..end.unwrap_or(text.len())]
}

fn header(head: &str, name: &str) -> Option<String> {
    let unfolded = head.replace("\r\n", "\n").replace("\n ", " ").replace("\n\t", " ");
    let (_, value) =
        unfolded.lines().filter_map(|line| line.split_once(':')).find(|(key, _)| key.eq_ignore_ascii_case(name))?;
    Some(value.trim().to_owned())
}

fn parameter(value: &str, name: &str) -> Option<String> {
    let (_, value) = value
        .split(';')
        .filter_map(|pair| pair.split_once('='))
        .find(|(key, _)| key.trim().eq_ignore_ascii_case(name))?;
    Some(value.trim().trim_matches('"').to_owned())
}
