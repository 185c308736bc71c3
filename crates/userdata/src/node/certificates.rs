//! CA certificates, inline or by reference.

use nodeadm_api::spec::Certificates;

use crate::encoding::from_base64;
use crate::references::read_source;
use crate::{FieldPath, Findings, Inputs, rules};

const BEGIN: &str = "-----BEGIN CERTIFICATE-----";
const END: &str = "-----END CERTIFICATE-----";

/// Only the certificates: a private key beside them in a Secret must not travel along.
pub(super) fn pem(source: &Certificates, inputs: Inputs, path: &FieldPath, findings: &mut Findings) -> Option<String> {
    let stored = match &source.content_from {
        None => source.content.as_bytes(),
        Some(from) => {
            read_source(inputs.references, &from.secret, &from.config_map, &path.key("contentFrom"), findings)?
        }
    };
    let text = String::from_utf8_lossy(stored).replace('\r', "");
    let block = |rest: &str| {
        let (body, _) = rest.split_once(END)?;
        from_base64(body.as_bytes()).filter(|der| !der.is_empty())?;
        let lines: Vec<&str> = body.split_whitespace().collect();
        Some(format!("{BEGIN}\n{}\n{END}\n", lines.join("\n")))
    };
    let certificates = text.split(BEGIN).skip(1).map(block).collect::<Option<String>>().filter(|all| !all.is_empty());
    if certificates.is_none() {
        let problem = "this holds no PEM certificate, or a damaged one, so it would not be trusted";
        findings.add(&rules::CERTIFICATE, path, problem, format!("give text that starts with {BEGIN}"));
    }
    certificates
}
