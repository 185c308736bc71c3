//! The MIME container. Mail libraries put the time into the boundary, and we need stable bytes.

use crate::encoding::{digest_fields, gzip, is_plain_text, to_base64_lines};

#[derive(Clone)]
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

    /// cloud-init tells the type of such a part by its first line, and garbles one that is not ASCII.
    pub fn compressed_if(self, wanted: bool) -> Part {
        if wanted && self.body.is_ascii() {
            Part { content_type: "application/x-gzip", body: gzip(&self.body), ..self }
        } else {
            self
        }
    }

    /// cloud-init drops a whole part over one raw byte that is not ASCII.
    fn encoded(&self) -> String {
        let (content_type, filename) = (self.content_type, self.filename);
        let headers =
            format!("Content-Type: {content_type}\nContent-Disposition: attachment; filename=\"{filename}\"\n");
        if is_plain_text(&self.body) {
            format!("{headers}\n{}", String::from_utf8_lossy(&self.body))
        } else {
            format!("{headers}Content-Transfer-Encoding: base64\n\n{}", to_base64_lines(&self.body))
        }
    }
}

pub(super) fn multipart(parts: &[Part]) -> String {
    let parts: Vec<String> = parts.iter().map(Part::encoded).collect();
    let mut boundary = digest_fields(&parts);
    while parts.iter().any(|part| part.contains(&boundary)) {
        boundary = digest_fields([boundary]);
    }
    let mut document = format!("MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=\"{boundary}\"\n");
    for part in parts {
        // The newline before a boundary belongs to the boundary, so each part keeps its own last one.
        document += &format!("\n--{boundary}\n{part}");
    }
    document + &format!("\n--{boundary}--\n")
}
