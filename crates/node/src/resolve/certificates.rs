//! CA certificates, inline or by reference.

use std::collections::BTreeMap;

use nodeadm_api::spec::Certificates;

use crate::budget::Budget;
use crate::encoding::from_base64;
use crate::references::{read, source};
use crate::{FaultKind, Faults, FieldPath, Reference, References};

pub const BEGIN: &str = "-----BEGIN CERTIFICATE-----";
pub const END: &str = "-----END CERTIFICATE-----";

/// Parses each referenced value once, however many fields name it.
pub(super) struct CertificateReader<'a> {
    references: &'a References,
    parsed: BTreeMap<Reference, Option<String>>,
    /// Each field that gave certificates, and their PEM.
    pub read: Vec<(FieldPath, String)>,
}

impl<'a> CertificateReader<'a> {
    pub fn new(references: &'a References) -> CertificateReader<'a> {
        CertificateReader { references, parsed: BTreeMap::new(), read: Vec::new() }
    }

    pub fn pem(
        &mut self,
        given: &Certificates,
        path: &FieldPath,
        budget: &mut Budget,
        faults: &mut Faults,
    ) -> Option<String> {
        let certificates = match &given.content_from {
            None => &parse(given.content.as_bytes()),
            Some(from) => {
                let path = path.key("contentFrom");
                let reference = source(&from.secret, &from.config_map, &path, faults)?;
                if !self.parsed.contains_key(&reference) {
                    let stored = read(self.references, &reference, &path, faults)?;
                    budget.charge(stored.len(), &path, faults)?;
                    self.parsed.insert(reference.clone(), parse(stored));
                }
                &self.parsed[&reference]
            }
        };
        let Some(certificates) = certificates else {
            let problem = "this holds no PEM certificate, or a damaged one, so it would not be trusted";
            faults.add(FaultKind::Certificate, path, problem, format!("give text that starts with {BEGIN}"));
            return None;
        };
        budget.charge(certificates.len(), path, faults)?;
        self.read.push((path.clone(), certificates.clone()));
        Some(certificates.clone())
    }
}

/// Keeps only the certificates, so that a private key beside them in a Secret does not reach the userdata.
fn parse(stored: &[u8]) -> Option<String> {
    let text = String::from_utf8_lossy(stored).replace('\r', "");
    let block = |rest: &str| {
        let (body, _) = rest.split_once(END)?;
        from_base64(body.as_bytes()).filter(|der| !der.is_empty())?;
        let lines: Vec<&str> = body.split_whitespace().collect();
        Some(format!("{BEGIN}\n{}\n{END}\n", lines.join("\n")))
    };
    text.split(BEGIN).skip(1).map(block).collect::<Option<String>>().filter(|all| !all.is_empty())
}
