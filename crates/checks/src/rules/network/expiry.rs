//! CA certificates that have expired. This is the only rule that depends on the time, and so it must stay a warning.

use std::borrow::Cow;

use k8s_openapi::jiff::civil::DateTime;
use k8s_openapi::jiff::tz::Offset;
use nodeadm_node::encoding::from_base64;
use nodeadm_node::resolve::Node;
use nodeadm_node::{FieldPath, Inputs};

use super::certificates::blocks;
use crate::{Findings, Timestamp, rules};

declare_rules! {
    CERTIFICATE_EXPIRED "certificate-expired" Warning {
        summary: "A CA certificate that the node is given has expired.",
        reason: "Connections that rely on it fail, such as those to a proxy or a mirror. Time alone never refuses a \
            spec or changes userdata, so this only warns.",
        example: [
            "trustedCAs:",
            "- content: |",
            "    -----BEGIN CERTIFICATE-----",
            "    MIHbMIGOoAMCAQICAQEwBQYDK2VwMA0xCzAJBgNVBAMMAkNBMB4XDTIwMDEwMTAw",
            "    MDAwMFoXDTI0MDYzMDAwMDAwMFowDTELMAkGA1UEAwwCQ0EwKjAFBgMrZXADIQAL",
            "    UO6XzJYE+GtrTxtL30KpCsie3mawlAyUyMk1+ANnGaMTMBEwDwYDVR0TAQH/BAUw",
            "    AwEB/zAFBgMrZXADQQB26cj855yLPzo0FPZB/w8P+/35NbDhFf4RIoJiTyNn2vOi",
            "    MOrcoFL/Ba4WXSEwcLQmPGctH8DtyNC0yAOJYjkK",
            "    -----END CERTIFICATE-----",
        ],
        fix: "Replace it with the renewed certificate, or remove it.",
    }
}

/// `update-ca-trust` reads every file under this folder.
const TRUST_STORE: &str = "/etc/pki/ca-trust/source/anchors/";
/// The DER tags of a certificate's optional version, and of a time whose year has two digits.
const VERSION_TAG: u8 = 0xa0;
const UTC_TIME_TAG: u8 = 0x17;

/// Reports the first expired certificate of each field. Returns when the next of the others expires.
pub(crate) fn check(inputs: Inputs, node: &Node, now: Timestamp, findings: &mut Findings) -> Option<Timestamp> {
    let of_cluster = Some(&inputs.cluster.certificate_authority)
        .filter(|_| !inputs.spec.cluster.certificate_authority.is_empty())
        .and_then(|encoded| from_base64(encoded.as_bytes()));
    let cluster_path = FieldPath::of("cluster.certificateAuthority");
    let of_cluster = of_cluster.iter().map(|pem| (&cluster_path, String::from_utf8_lossy(pem)));
    let of_fields = node.certificates.iter().map(|(path, pem)| (path, Cow::from(pem)));
    let is_of_field = |origin: &FieldPath| node.certificates.iter().any(|(path, _)| path == origin);
    let files = node.files.iter().filter(|file| file.path.starts_with(TRUST_STORE) && !is_of_field(&file.origin));
    let of_files = files.map(|file| (&file.origin, String::from_utf8_lossy(&file.content)));

    let mut coming = Vec::new();
    for (path, pem) in of_cluster.chain(of_fields).chain(of_files) {
        let ends = (1..).zip(blocks(&pem)).filter_map(|(number, der)| Some((number, not_after(&der?)?)));
        let (expired, valid): (Vec<(usize, Timestamp)>, _) = ends.partition(|(_, end)| *end < now);
        coming.extend(valid.into_iter().map(|(_, end)| end));
        if let Some((number, end)) = expired.first() {
            let problem =
                format!("the certificate in PEM block {number} expired at {end}, so connections that rely on it fail");
            findings.add(&rules::CERTIFICATE_EXPIRED, path, problem, "replace it with the renewed one, or remove it");
        }
    }
    coming.into_iter().min()
}

/// The end of the certificate's validity, as RFC 5280 lays it out.
fn not_after(certificate: &[u8]) -> Option<Timestamp> {
    let members = |der: &[u8]| yasna::parse_der(der, |reader| reader.collect_sequence_of(|it| it.read_der())).ok();
    let signed = members(members(certificate)?.first()?)?;
    // The serial number, the algorithm and the issuer come before it.
    let validity = signed.iter().filter(|member| member.first() != Some(&VERSION_TAG)).nth(3)?;
    let time = members(validity)?.pop()?;
    let [tag, _length, digits @ ..] = &time[..] else { return None };
    let century = match (*tag, digits.first()?) {
        (UTC_TIME_TAG, ..b'5') => "20",
        (UTC_TIME_TAG, _) => "19",
        _ => "",
    };
    let time = DateTime::strptime("%Y%m%d%H%M%SZ", [century.as_bytes(), digits].concat()).ok()?;
    Offset::UTC.to_timestamp(time).ok()
}
