//! Whether PEM blocks hold certificates.

use rustls_pki_types::CertificateDer;
use webpki::{DerTypeId, Error};

use crate::{Certainty, Findings, rules};
use nodeadm_node::FieldPath;
use nodeadm_node::encoding::from_base64;
use nodeadm_node::facts::PLACEHOLDER_CERTIFICATE;
use nodeadm_node::resolve::{BEGIN, END};

declare_rules! {
    CERTIFICATE "certificate" Fatal {
        summary: "A trusted CA or a mirror's CA holds no PEM certificate.",
        reason: "The node would not trust the CA, and connections that rely on it would fail.",
        example: ["trustedCAs: [{content: MIIBszCCAVmgAwIBAgIU}]"],
        fix: "Give the text from `-----BEGIN CERTIFICATE-----` to the end line.",
    }
    CERTIFICATE_X509 "certificate-x509" Error {
        summary: "A PEM block does not hold an X.509 certificate.",
        reason: "The block has the right first and last lines, but what is between them is cut short or is something \
            else.",
        example: [
            "trustedCAs:",
            "- content: |",
            "    -----BEGIN CERTIFICATE-----",
            "    MIIBszCCAVmgAwIBAgIU",
            "    -----END CERTIFICATE-----",
        ],
        fix: "Copy the certificate again, whole. `openssl x509 -noout` must take it.",
    }
}

/// Reports the first block that is damaged. No finding quotes one.
pub fn check(pem: &str, consequence: &str, path: &FieldPath, findings: &mut Findings) {
    if pem.trim() == PLACEHOLDER_CERTIFICATE.trim() {
        return;
    }
    let blocks = Vec::from_iter(blocks(pem));
    // Go passes over a block that is not base64, if another is.
    let is_any_read = blocks.iter().any(Option::is_some);
    let faults = blocks.iter().enumerate().filter_map(|(index, block)| match block {
        Some(der) => Some((index + 1, fault(der)?)),
        None => Some((index + 1, if is_any_read { Certainty::Unsure } else { Certainty::Sure })),
    });
    let Some((number, certainty)) = faults.rev().max_by_key(|(_, certainty)| *certainty) else { return };
    let problem = match certainty {
        Certainty::Sure => format!("PEM block {number} is cut short or is no X.509 certificate, {consequence}"),
        Certainty::Unsure => format!("PEM block {number} does not seem to be an X.509 certificate"),
    };
    let fix = "copy it again, whole; openssl x509 -noout must take it";
    findings.add_as(certainty, &rules::CERTIFICATE_X509, path, problem, fix);
}

/// The content of each certificate's block, or `None` for one that is not base64 or has no end.
pub(super) fn blocks(pem: &str) -> impl Iterator<Item = Option<Vec<u8>>> {
    pem.split(BEGIN).skip(1).map(|rest| from_base64(rest.split_once(END)?.0.as_bytes()))
}

/// Our parser is stricter than Go's and OpenSSL's, so only a broken outer frame is sure to fail on the node.
fn fault(der: &[u8]) -> Option<Certainty> {
    match webpki::anchor_from_trusted_cert(&CertificateDer::from(der)) {
        // The parser takes no frame over 64 KiB.
        Err(Error::TrailingData(DerTypeId::SignedData)) if der.len() > usize::from(u16::MAX) => Some(Certainty::Unsure),
        Err(Error::TrailingData(DerTypeId::SignedData)) => Some(Certainty::Sure),
        Err(Error::BadDer | Error::TrailingData(DerTypeId::Certificate)) => Some(Certainty::Unsure),
        _ => None,
    }
}
