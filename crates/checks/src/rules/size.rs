//! Reports userdata that does not fit, or only just fits.

use crate::{Findings, rules};
use nodeadm_node::FieldPath;
use nodeadm_node::render::{Contributor, Failure, Frames, inline_parts, movable_parts};
use nodeadm_node::resolve::Node;

pub(crate) fn report_failure(failure: &Failure, node: &Node, findings: &mut Findings) {
    let (rule, parts, fix) = match failure {
        Failure::TooLarge(_) => (
            &rules::USERDATA_SIZE,
            [inline_parts(node), movable_parts(node)].concat(),
            "shorten them, use contentFrom.s3, or set secretsManager.mode to Fetch",
        ),
        Failure::StubTooLarge(_) => (&rules::USERDATA_SIZE, inline_parts(node), "shorten them"),
        Failure::PayloadTooLarge(_) => {
            (&rules::PAYLOAD_SIZE, movable_parts(node), "shorten them, or use contentFrom.s3")
        }
        Failure::Yaml(_) | Failure::Frame(_) => {
            let fix = "nest the values less deeply";
            return findings.add(&rules::UNRENDERABLE, &FieldPath::default(), failure.to_string(), fix);
        }
    };
    let (largest, listing) = largest(parts);
    findings.add(rule, &largest, format!("{failure}; the largest parts are {listing}"), fix);
}

/// Warns of what was left out to make room.
pub(crate) fn report_frames(frames: Frames, node: &Node, findings: &mut Findings) {
    if frames == Frames::Quiet {
        let (largest, listing) = largest([inline_parts(node), movable_parts(node)].concat());
        let problem = format!(
            "this only just fits, so the console will not say why a Node has not registered; the largest parts are {listing}"
        );
        findings.add(&rules::SIZE_FALLBACK, &largest, problem, "shorten them, or use contentFrom.s3");
    }
}

/// The field that takes most, and a list of the largest for a message.
fn largest(mut parts: Vec<Contributor>) -> (FieldPath, String) {
    parts.sort_by_key(|(size, ..)| std::cmp::Reverse(*size));
    let most = parts.first().map_or(0, |(size, ..)| *size);
    let listed = parts.iter().take(3).filter(|(size, ..)| size * 50 >= most);
    let listing: Vec<String> = listed.map(|(size, _, name)| format!("{name} ({size} bytes)")).collect();
    (parts.into_iter().next().map(|(_, path, _)| path).unwrap_or_default(), listing.join(", "))
}
