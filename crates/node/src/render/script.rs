//! The scripts that run on the node.
//!
//! The *wrapper* runs last in cloud-init. It holds `nodeadm-run` and kubelet back with drop-ins until every step
//! has passed, and runs the user's commands as a child so that none of them can skip what follows. It leaves these:
//!
//! | Script | Runs | Does |
//! |---|---|---|
//! | *early* | When kubelet is started during the pre-commands | Tells whether they asked for it |
//! | *labels* | Before kubelet starts | Adds the labels from instance metadata to its flags |
//! | *finish* | Once nodeadm has started kubelet, on every boot | Runs the post-commands, once |
//! | *watch* | Beside nodeadm, on every boot | Waits for the Node, and says why there is none |
//!
//! Whichever of the last two ends later writes the success file.

use std::collections::BTreeSet;

use handlebars::RenderError;
use serde_json::{Value, json};

use super::frames::{Frames, fill, here_document};
use crate::resolve::{Commands, Download, Fetch, Node};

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

pub(super) fn wrapper(node: &Node, frames: Frames, compact: bool) -> Result<String, RenderError> {
    let step = |name: &str, command: &[&str]| json!({"name": name, "command": command});
    let user_script = |name: &str, commands: &Commands| {
        let text = format!("{STRICT_BASH}{}", commands.text);
        (!commands.text.is_empty()).then(|| here_document(&format!("\"$dir/{name}\""), &text, compact))
    };
    let (pre, post) = (user_script("pre", &node.pre_commands), user_script("post", &node.post_commands));
    let (pre_path, has_pre) = (format!("{STATE_DIRECTORY}/pre"), pre.is_some());
    let ca_bundle = (!node.trusted_certificates.is_empty()).then_some(CA_BUNDLE);
    let (block, labels) = (node.block_on_failure, node.metadata_labels);
    let own_script = |folder: &str, name: &str, values: Value| {
        fill(name, &values).map(|text| here_document(&format!("\"${folder}/{name}\""), &text, false))
    };

    let values =
        json!({"environment": node.environment, "ca_bundle": ca_bundle, "post": post.is_some(), "labels": labels});
    let mut scripts: Vec<String> = [pre, post].into_iter().flatten().collect();
    scripts.push(own_script("dir", "finish", values)?);
    let secret_files: BTreeSet<&str> =
        node.files.iter().filter(|file| file.is_secret).map(|file| file.path.as_str()).collect();
    let values = json!({"environment": {}, "report": frames == Frames::Full, "secret_files": secret_files});
    scripts.push(own_script("dir", "watch", values)?);
    if block && has_pre {
        scripts.push(own_script("run", "early", json!({"pre": pre_path}))?);
    }
    if !labels.is_empty() {
        scripts.push(own_script("dir", "labels", json!({"environment": {}, "labels": labels, "block": block}))?);
    }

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
    if has_pre {
        steps.push(step(node.pre_commands.field, &["bash", &pre_path]));
    }
    let values = json!({
        "environment": node.environment,
        "payload_file": node.fetch.as_ref().map(|_| PAYLOAD_FILE),
        "scripts": scripts,
        "reload": node.files.iter().any(|file| is_read_by_systemd(&file.path)),
        "block": block,
        "labels": labels,
        "steps": steps,
        "downloads": !node.downloads.is_empty(),
        "region": node.region,
        "ca_bundle": ca_bundle,
    });
    fill("wrapper", &values)
}

/// In Fetch mode the boothook has reloaded systemd, which is slow, so the wrapper does it again only for such a file.
fn is_read_by_systemd(path: &str) -> bool {
    ["systemd", "/init.d/", "/rc.", "/fstab", "/crypttab"].iter().any(|name| path.contains(name))
}

/// Fetches the payload and hands it to cloud-init, which reads its configuration again after boothooks.
pub(super) fn boothook(node: &Node, fetch: &Fetch, name: &str, digest: &str) -> Result<String, RenderError> {
    let needs_certificates = fetch.needs_private_ca && !node.trusted_certificates.is_empty();
    let values = json!({
        "environment": node.environment,
        "certificates": needs_certificates.then(|| here_document("\"$dir/ca-bundle\"", &node.trusted_certificates, false)),
        "ca_bundle": CA_BUNDLE,
        "region": node.region,
        "block": node.block_on_failure,
        "labels": node.metadata_labels,
        "name": name,
        "endpoint": fetch.endpoint,
        "digest": digest,
        "payload_file": PAYLOAD_FILE,
    });
    fill("boothook", &values)
}
