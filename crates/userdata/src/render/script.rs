//! The scripts that run on the node.
//!
//! The *wrapper* runs last in cloud-init. It holds `nodeadm-run` back with a drop-in until every step
//! has passed, and runs the user's commands as a child so that none of them can skip what follows.
//! The same drop-in runs *finish* once kubelet has started, on every boot.

use handlebars::RenderError;
use serde_json::{Value, json};

use super::frames::{fill, here_document};
use crate::node::{Commands, Download, Fetch, Node};

pub(super) const STATE_DIRECTORY: &str = "/var/lib/nodeadm-bootstrap";
/// Sorts last, so that it wins over the image's own settings.
const PAYLOAD_FILE: &str = "/etc/cloud/cloud.cfg.d/99_zz_nodeadm_payload.cfg";
/// The AWS CLI brings its own CAs, and must be pointed at the system's.
const CA_BUNDLE: &str = "/etc/pki/tls/certs/ca-bundle.crt";
const STRICT_BASH: &str = "#!/bin/bash\nset -o errexit -o nounset -o pipefail\n";

/// cloud-init stops at the first file that fails, so an empty file at the end of each pass tells of success.
pub(super) fn sentinels(node: &Node) -> Vec<(String, bool)> {
    let passes = [(false, "files-written"), (true, "deferred-files-written")].into_iter();
    let used = passes.filter(|(deferred, _)| node.files.iter().any(|file| file.deferred == *deferred));
    used.map(|(deferred, name)| (format!("{STATE_DIRECTORY}/{name}"), deferred)).collect()
}

pub(super) fn wrapper(node: &Node, compact: bool) -> Result<String, RenderError> {
    let step = |name: &str, command: &[&str]| json!({"name": name, "command": command});
    let user_script = |name: &str, commands: &Commands| {
        let text = format!("{STRICT_BASH}{}", commands.text);
        (!commands.text.is_empty()).then(|| here_document(&format!("\"$dir/{name}\""), &text, compact))
    };
    let (pre, post) = (user_script("pre", &node.pre_commands), user_script("post", &node.post_commands));
    let finish = fill("finish", &json!({"environment": node.environment, "post": post.is_some()}))?;

    let mut steps: Vec<Value> = Vec::new();
    for (sentinel, deferred) in sentinels(node) {
        // Removed, so that an AMI made from this instance does not carry it.
        steps.push(step(if deferred { "deferred files" } else { "files" }, &["rm", &sentinel]));
    }
    if !node.trusted_certificates.is_empty() {
        steps.push(step("trustedCAs", &["update-ca-trust", "extract"]));
    }
    for Download { origin, uri, sha256, path, owner, mode, append } in &node.downloads {
        let (name, mode) = (origin.to_string(), format!("{mode:04o}"));
        let command = ["download", uri, sha256, path, owner, &mode, if *append { "append" } else { "" }];
        steps.push(step(name.trim_start_matches("spec."), &command));
    }
    if pre.is_some() {
        steps.push(step(node.pre_commands.field, &["bash", &format!("{STATE_DIRECTORY}/pre")]));
    }
    let scripts: Vec<String> =
        [pre, post, Some(here_document("\"$dir/finish\"", &finish, false))].into_iter().flatten().collect();
    let values = json!({
        "environment": node.environment,
        "payload_file": node.fetch.as_ref().map(|_| PAYLOAD_FILE),
        "scripts": scripts,
        "block": node.block_on_failure,
        "steps": steps,
        "downloads": !node.downloads.is_empty(),
        "region": node.region,
        "ca_bundle": (!node.trusted_certificates.is_empty()).then_some(CA_BUNDLE),
    });
    fill("wrapper", &values)
}

/// Fetches the payload and hands it to cloud-init, which reads its configuration again after boothooks.
pub(super) fn boothook(node: &Node, fetch: &Fetch, name: &str, digest: &str) -> Result<String, RenderError> {
    let needs_certificates = fetch.needs_private_ca && !node.trusted_certificates.is_empty();
    let values = json!({
        "environment": node.environment,
        "certificates": needs_certificates.then(|| here_document("\"$dir/ca-bundle\"", &node.trusted_certificates, false)),
        "ca_bundle": CA_BUNDLE,
        "region": node.region,
        "name": name,
        "endpoint": fetch.endpoint,
        "digest": digest,
        "payload_file": PAYLOAD_FILE,
    });
    fill("boothook", &values)
}
