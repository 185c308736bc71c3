//! Reports userdata that does not fit, or only just fits.

use crate::{Findings, rules};
use nodeadm_node::FieldPath;
use nodeadm_node::render::{Contributor, Failure, Frames, inline_parts, movable_parts};
use nodeadm_node::resolve::Node;

declare_rules! {
    INPUT_LIMIT "input-limit" Fatal {
        summary: "A spec or a file exceeds a limit on items, size or nesting.",
        reason: "The limits keep one spec from taking the controller's time or memory. Input beyond them could hardly \
            fit in userdata.",
        example: ["instance:", "  environment: {default: {NOTE: <40000 random characters>}}"],
        fix: "Make the field smaller. Have the node download large files, with `contentFrom.s3`.",
    }
    UNRENDERABLE "unrenderable" Fatal {
        summary: "A value cannot be written so that the node reads it back unchanged.",
        reason: "The provider reads back the YAML that it writes, and refuses it if a value has changed. No manifest \
            is known to cause this.",
        example: [],
        fix: "Write the value in a plainer form, and report it as a bug.",
    }
    USERDATA_SIZE "userdata-size" Fatal {
        summary: "The userdata exceeds EC2's limit, even compressed.",
        reason: "EC2 takes 16,384 bytes of userdata, which the provider's boot scripts share with your content. It \
            launches no instance with more.",
        example: ["files: [{path: /etc/blob, content: <30000 random characters>}]"],
        fix: "Set `secretsManager.mode` to `Fetch`, use `contentFrom.s3`, or shorten the parts that the message \
            names.",
    }
    PAYLOAD_SIZE "payload-size" Fatal {
        summary: "A Fetch-mode payload exceeds the limit for Secrets Manager.",
        reason: "The payload is stored as one secret, so it may have 49,152 bytes after compression.",
        example: ["secretsManager: {mode: Fetch}", "files: [{path: /etc/blob, content: <90000 random characters>}]"],
        fix: "Use `contentFrom.s3` for large files.",
    }
    SIZE_FALLBACK "size-fallback" Warning {
        summary: "The userdata or the payload fits only with shorter scripts, which do not report why a Node has not \
            registered.",
        reason: "To make room, the boot scripts leave out their reports of kubelet's and containerd's errors. The node \
            boots as usual, but if it fails to join, its console does not say why.",
        example: ["files: [{path: /etc/blob, content: <as many random characters as fit>}]"],
        fix: "Shorten the parts that the message names, use `contentFrom.s3`, or set `secretsManager.mode` to \
            `Fetch`.",
    }
}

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

/// Warns if the reports of the daemons' errors were left out to make room.
pub(crate) fn report_frames(frames: Frames, node: &Node, findings: &mut Findings) {
    if frames == Frames::Quiet {
        let (largest, listing) = largest([inline_parts(node), movable_parts(node)].concat());
        let problem = format!(
            "this only just fits, so the console will not say why a Node has not registered; the largest parts are {listing}"
        );
        findings.add(&rules::SIZE_FALLBACK, &largest, problem, "shorten them, or use contentFrom.s3");
    }
}

/// Returns the field that takes the most room, and a list of the largest parts for a message.
fn largest(mut parts: Vec<Contributor>) -> (FieldPath, String) {
    parts.sort_by_key(|(size, ..)| std::cmp::Reverse(*size));
    let most = parts.first().map_or(0, |(size, ..)| *size);
    let listed = parts.iter().take(3).filter(|(size, ..)| size * 50 >= most);
    let listing: Vec<String> = listed.map(|(size, _, name)| format!("{name} ({size} bytes)")).collect();
    (parts.into_iter().next().map(|(_, path, _)| path).unwrap_or_default(), listing.join(", "))
}
