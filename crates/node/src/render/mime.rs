//! Writes the MIME document. A mail library would put the time into the boundary, and equal input must give equal bytes.

use crate::encoding::{digest_fields, gzip, is_plain_text, to_base64};

pub(super) struct Part {
    content_type: &'static str,
    /// cloud-init runs scripts in the order of these names.
    filename: &'static str,
    body: Vec<u8>,
}

impl Part {
    pub fn new(content_type: &'static str, filename: &'static str, text: String) -> Part {
        Part { content_type, filename, body: text.into_bytes() }
    }

    /// Gzips the part if that makes it shorter. cloud-init then tells its type by its first line. It garbles a gzipped
    /// part that is not ASCII, so such a part stays as it is.
    pub fn compressed(self) -> Part {
        let gzipped = Part { content_type: "application/x-gzip", body: gzip(&self.body), ..self };
        if self.body.is_ascii() && gzipped.encoded().len() < self.encoded().len() { gzipped } else { self }
    }

    /// cloud-init drops a whole part over one raw byte that is not ASCII, so anything but plain text becomes base64.
    /// That is one long line: no mail server carries it, and line breaks would take up to 200 bytes.
    fn encoded(&self) -> String {
        let (content_type, filename) = (self.content_type, self.filename);
        let headers = format!("Content-Type: {content_type}\nContent-Disposition: attachment; filename={filename}\n");
        if is_plain_text(&self.body) {
            format!("{headers}\n{}", String::from_utf8_lossy(&self.body))
        } else {
            format!("{headers}Content-Transfer-Encoding: base64\n\n{}", to_base64(&self.body))
        }
    }
}

pub(super) fn multipart<'a>(parts: impl IntoIterator<Item = &'a Part>) -> String {
    let parts: Vec<String> = parts.into_iter().map(Part::encoded).collect();
    let mut boundary = "MIME".to_owned();
    while parts.iter().any(|part| part.contains(&format!("--{boundary}"))) {
        boundary = digest_fields(parts.iter().chain([&boundary]));
    }
    let mut document = format!("MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=\"{boundary}\"\n");
    for part in parts {
        // The newline before a boundary belongs to the boundary, so each part keeps its own last one.
        document += &format!("\n--{boundary}\n{part}");
    }
    document + &format!("\n--{boundary}--\n")
}
