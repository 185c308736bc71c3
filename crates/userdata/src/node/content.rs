//! A file's bytes: read from where the spec says, decoded, and filled in.

use nodeadm_api::spec::{Encoding, File};

use super::template;
use crate::encoding::{from_base64, gunzip};
use crate::finding::quoted;
use crate::references::read_source;
use crate::{FieldPath, Findings, Inputs, rules};

/// Decompression stops just past `room`.
pub(super) fn resolve(
    file: &File,
    inputs: Inputs,
    room: usize,
    facts_used: &mut Vec<String>,
    origin: &FieldPath,
    findings: &mut Findings,
) -> Option<Vec<u8>> {
    let path = origin.key(if file.content_from.is_some() { "contentFrom" } else { "content" });
    let stored = match &file.content_from {
        None => file.content.as_bytes(),
        Some(from) => read_source(inputs.references, &from.secret, &from.config_map, &path, findings)?,
    };
    let (encoding, decoded) = match file.encoding {
        None => ("", Some(stored.to_vec())),
        Some(Encoding::Base64) => ("base64", from_base64(stored)),
        Some(Encoding::Gzip) => ("gzip", gunzip(stored, room).ok()),
        Some(Encoding::GzipBase64) => {
            ("gzip+base64", from_base64(stored).and_then(|packed| gunzip(&packed, room).ok()))
        }
    };
    let Some(decoded) = decoded else {
        let problem =
            format!("the content of {} is not {encoding}, which would stop it and all later files", quoted(&file.path));
        findings.add(&rules::FILE_ENCODING, &path, problem, "encode it so, or leave encoding out");
        return None;
    };
    if !file.template || decoded.len() > room {
        Some(decoded)
    } else if file.is_secret() {
        // A finding about the template would quote the Secret.
        let problem = "a Secret's content is never filled in";
        findings.add(
            &rules::FILE_TEMPLATE,
            &origin.key("template"),
            problem,
            "keep the template in a ConfigMap, or inline",
        );
        None
    } else {
        template::fill(&decoded, inputs, facts_used, &path, findings)
    }
}
