//! A console log as links of the chain.

use nodeadm_lifecycle::console::{self, Boot, Cause};
use nodeadm_manifests::input::Decoded;
use nodeadm_node::encoding::from_base64;
use serde_json::Value;

use super::{Link, Stage};

/// Reads a saved log: plain, in base64 as EC2 sends it, or in the JSON that `aws ec2 get-console-output` prints.
pub fn read(file: &[u8]) -> Boot {
    let text = Decoded::lossy(file).normalized();
    let answer: Value = serde_json::from_str(&text).unwrap_or_default();
    let output = answer.get("Output").unwrap_or(&answer).as_str().unwrap_or(&text);
    let log = from_base64(output.as_bytes()).unwrap_or_else(|| output.into());
    console::read(&String::from_utf8_lossy(&log))
}

/// Explains a log when there is no cluster to ask about the Node.
pub fn explain_alone(boot: &Boot) -> Vec<Link> {
    let mut links = explain(boot);
    links.push(if boot.has_registered {
        Link::ok(Stage::Node, "it has registered; only its cluster can tell whether it is Ready")
    } else {
        let fix = "name the Machine or the instance as well, so that its cluster is asked";
        Link::unknown(Stage::Node, "the log does not say that one has registered", fix)
    });
    links
}

pub fn explain(boot: &Boot) -> Vec<Link> {
    let (daemons, earlier): (Vec<_>, Vec<_>) =
        boot.causes.iter().partition(|cause| matches!(cause, Cause::NotRegistered { .. }));
    let mut links = Vec::from_iter(earlier.into_iter().map(link));
    links.extend(boot.has_kubelet_started.then(|| Link::ok(Stage::Console, "every step passed, and kubelet started")));
    links.extend(daemons.into_iter().map(link));
    if boot.has_content_type_warning {
        let note = "cloud-init's warning of an unknown content type is harmless: that part is nodeadm's";
        links.push(Link::note(Stage::Console, note));
    }
    if links.is_empty() && !boot.has_registered {
        let note = "the log holds nothing that is known; EC2 can take minutes to show a boot";
        links.push(Link::note(Stage::Console, note));
    }
    links
}

fn link(cause: &Cause) -> Link {
    let message = match cause {
        Cause::NodeadmFailed { error } | Cause::UnitFailed { error: Some(error), .. } => {
            format!("{}: {error}", cause.summary())
        }
        Cause::StepFailed { output, .. } if !output.is_empty() => {
            format!("{}. Its last output was:\n| {}", cause.summary(), output.join("\n| "))
        }
        _ => cause.summary(),
    };
    Link::broken(Stage::Console, message, cause.fix())
}
