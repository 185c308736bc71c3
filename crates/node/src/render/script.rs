//! Writes the scripts that run on the node: the wrapper, and Fetch mode's boothook.
//!
//! The *wrapper* runs last in cloud-init. Its *gate* holds `nodeadm-run` and kubelet back with drop-ins until every step
//! has passed. It runs the user's commands as a child, so that none of them can skip what follows. It stays on the node,
//! and on every boot the drop-ins call it again with the name of a phase:
//!
//! | Phase | Runs | Does |
//! |---|---|---|
//! | `labels` | Before kubelet starts | Adds the labels from instance metadata to its flags |
//! | `finish` | Once nodeadm has started kubelet | Runs the post-commands, once |
//! | `watch` | Beside nodeadm | Waits for the Node, and says why there is none |
//! | `mark` | After `finish`, beside post-commands | Puts their result on the Node |
//!
//! Whichever of `finish` and `watch` ends later writes the success file.

use std::collections::BTreeSet;

use handlebars::RenderError;
use serde_json::{Value, json};

use super::frames::{Frames, fill, here_document, shell_word};
use crate::resolve::{Download, Fetch, Node};

pub(super) const STATE_DIRECTORY: &str = "/var/lib/nodeadm-bootstrap";
/// This name sorts last, so that the payload wins over the image's own settings.
const PAYLOAD_FILE: &str = "/etc/cloud/cloud.cfg.d/99_zz_nodeadm_payload.cfg";
/// The AWS CLI brings its own CAs, and must be pointed at the system's.
const CA_BUNDLE: &str = "/etc/pki/tls/certs/ca-bundle.crt";
const STRICT_BASH: &str = "#!/bin/bash\nset -o errexit -o nounset -o pipefail\n";

/// Returns the path of an empty file to write at the end of each of cloud-init's passes, and whether that pass is the
/// deferred one. cloud-init stops at the first file that fails, so this file shows that all before it were written.
pub(super) fn sentinels(node: &Node) -> Vec<(String, bool)> {
    let passes = [(false, "files-written"), (true, "deferred-files-written")].into_iter();
    let used = passes.filter(|(deferred, _)| node.files.iter().any(|file| file.deferred == *deferred));
    used.map(|(deferred, name)| (format!("{STATE_DIRECTORY}/{name}"), deferred)).collect()
}

/// Returns the values that both the wrapper and the boothook take.
fn shared_values(node: &Node) -> Value {
    json!({
        "environment": node.environment,
        "region": node.region,
        "block": node.block_on_failure,
        "labels": node.metadata_labels,
        "post": !node.post_commands.text.is_empty(),
        // Whether a pre-command could start kubelet while the gate is closed.
        "early": node.block_on_failure && !node.pre_commands.text.is_empty(),
        "payload_file": node.fetch.as_ref().map(|_| PAYLOAD_FILE),
    })
}

pub(super) fn wrapper(node: &Node, frames: Frames, compress_commands: bool) -> Result<String, RenderError> {
    let user_scripts: Vec<String> = [("$dir/pre", &node.pre_commands.text), ("$dir/post", &node.post_commands.text)]
        .into_iter()
        .filter(|(_, text)| !text.is_empty())
        .map(|(target, text)| here_document(target, &format!("{STRICT_BASH}{text}"), compress_commands))
        .collect();
    let secret_files: BTreeSet<&str> =
        node.files.iter().filter(|file| file.is_secret).map(|file| file.path.as_str()).collect();

    let mut values = shared_values(node);
    values["runs_programs"] = json!(!user_scripts.is_empty() || !node.downloads.is_empty());
    values["user_scripts"] = json!(user_scripts);
    values["ca_bundle"] = json!((!node.trusted_certificates.is_empty()).then_some(CA_BUNDLE));
    values["report"] = json!(frames == Frames::Full);
    values["secret_files"] = json!(secret_files);
    values["reload"] = json!(node.files.iter().any(|file| is_read_by_systemd(&file.path)));
    values["downloads"] = json!(!node.downloads.is_empty());
    values["result_key"] = json!(nodeadm_api::keys::RESULT);
    values["outpost"] = json!(node.nodeadm["cluster"]["enableOutpost"] == true);
    values["steps"] = json!(steps(node));
    values["mount_points"] = node.mounts.iter().filter_map(|mount| required_mount_point(mount)).collect();
    fill("wrapper", &values)
}

/// Returns the wrapper's lines for all that must pass before the gate opens, in order.
fn steps(node: &Node) -> Vec<String> {
    let step = |name: &str, command: &str| format!("step {} {command}", shell_word(name));
    let mut steps = Vec::new();
    // cloud-init only logs a user that it cannot create. This comes first, since that user's files then fail too.
    if !node.users.is_empty() {
        let names = Vec::from_iter(node.users.iter().map(|user| shell_word(&user.name)));
        steps.push(step("users", &format!("id -u -- {}", names.join(" "))));
    }
    for (sentinel, deferred) in sentinels(node) {
        // The test for the file is its removal, so that an AMI made from this instance does not carry it.
        let command = format!("rm {}", sentinel.replace(STATE_DIRECTORY, "$dir"));
        steps.push(step(if deferred { "deferred files" } else { "files" }, &command));
    }
    if !node.trusted_certificates.is_empty() {
        steps.push(step("trustedCAs", "update-ca-trust extract"));
    }
    for Download { origin, uri, sha256, path, owner, mode, append } in &node.downloads {
        let (name, mode) = (origin.to_string(), format!("{mode:04o}"));
        let command = ["download", uri, sha256, path, owner, &mode, if *append { "append" } else { "" }];
        steps.push(step(name.trim_start_matches("spec."), &command.map(shell_word).join(" ")));
    }
    if !node.pre_commands.text.is_empty() {
        steps.push(step(node.pre_commands.field, "bash $dir/pre"));
    }
    steps
}

/// Returns the mount point of an entry of `mounts`, unless it is swap or may be left unmounted.
fn required_mount_point(fields: &[String]) -> Option<String> {
    let field = |index: usize| fields.get(index).map_or("", String::as_str);
    // cloud-init looks such a name up in the instance's metadata, and skips it if the instance has no such disk.
    let is_looked_up = ["ephemeral", "ebs"].iter().any(|start| field(0).starts_with(start)) && !field(0).contains(':');
    let is_optional =
        field(3).split(',').any(|option| ["nofail", "noauto", "bg", "x-systemd.automount"].contains(&option));
    let is_required = field(1).starts_with('/') && field(2) != "swap" && !is_looked_up && !is_optional;
    // fstab spells a space in octal.
    is_required.then(|| field(1).replace(r"\040", " "))
}

/// In Fetch mode the boothook has reloaded systemd, which is slow, so the wrapper does it again only for such a file.
fn is_read_by_systemd(path: &str) -> bool {
    ["systemd", "/init.d/", "/rc.", "/fstab", "/crypttab"].iter().any(|name| path.contains(name))
}

/// The boothook closes the gate, fetches the payload and hands it to cloud-init, which reads its configuration again
/// after boothooks.
pub(super) fn boothook(node: &Node, fetch: &Fetch, name: &str, digest: &str) -> Result<String, RenderError> {
    let needs_certificates = fetch.needs_private_ca && !node.trusted_certificates.is_empty();
    let mut values = shared_values(node);
    values["certificates"] =
        json!(needs_certificates.then(|| here_document("$dir/ca-bundle", &node.trusted_certificates, false)));
    values["ca_bundle"] = json!(CA_BUNDLE);
    values["name"] = json!(name);
    values["endpoint"] = json!(fetch.endpoint);
    values["digest"] = json!(digest);
    fill("boothook", &values)
}
