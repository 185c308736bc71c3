//! A file's bytes: read from where the spec says, decoded, and filled in.

use nodeadm_api::spec::{Encoding, File};

use super::template::Templates;
use crate::budget::Budget;
use crate::encoding::{from_base64, gunzip_into};
use crate::quoted;
use crate::references::{read, source};
use crate::{FaultKind, Faults, FieldPath, References};

/// Decompression stops just past `room`.
pub(super) fn resolve(
    file: &File,
    origin: &FieldPath,
    room: usize,
    references: &References,
    templates: &mut Templates,
    budget: &mut Budget,
    faults: &mut Faults,
) -> Option<Vec<u8>> {
    let path = origin.key(if file.content_from.is_some() { "contentFrom" } else { "content" });
    let stored = match &file.content_from {
        None => file.content.as_bytes(),
        Some(from) => read(references, &source(&from.secret, &from.config_map, &path, faults)?, &path, faults)?,
    };
    budget.charge(stored.len(), &path, faults)?;
    let (encoding, unwrapped, is_gzipped) = match file.encoding {
        None => ("", Some(stored.to_vec()), false),
        Some(Encoding::Base64) => ("base64", from_base64(stored), false),
        Some(Encoding::Gzip) => ("gzip", Some(stored.to_vec()), true),
        Some(Encoding::GzipBase64) => ("gzip+base64", from_base64(stored), true),
    };
    let decoded = match unwrapped {
        Some(packed) if is_gzipped => {
            let mut plain = Vec::new();
            let outcome = gunzip_into(&packed, room, &mut plain);
            // A stream that is damaged at its end has cost as much as a sound one.
            budget.charge(plain.len(), &path, faults)?;
            outcome.is_ok().then_some(plain)
        }
        other => other,
    };
    let Some(decoded) = decoded else {
        let problem =
            format!("the content of {} is not {encoding}, which would stop it and all later files", quoted(&file.path));
        faults.add(FaultKind::FileEncoding, &path, problem, "encode it so, or leave encoding out");
        return None;
    };
    if !file.template || decoded.len() > room {
        Some(decoded)
    } else if file.is_secret() {
        // A fault about the template would quote the Secret.
        let problem = "a Secret's content is never filled in";
        faults.add(
            FaultKind::FileTemplate,
            &origin.key("template"),
            problem,
            "keep the template in a ConfigMap, or inline",
        );
        None
    } else {
        templates.fill(&decoded, &path, budget, faults)
    }
}
