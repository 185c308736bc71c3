//! The one cloud-config document: files, users, time and disks, under cloud-init's own keys.

use std::collections::BTreeSet;

use nodeadm_api::spec::{Filesystem, Partition, User};
use serde_json::{Map, Value, json};

use super::script::{STATE_DIRECTORY, sentinels};
use crate::encoding::{gzip, is_plain_text, to_base64};
use crate::resolve::{File, Node};
use crate::{FieldPath, yaml};

/// Returns `None` when there is nothing for cloud-init to do.
pub(super) fn document(node: &Node, compress_files: bool) -> Result<Option<String>, yaml::Unwritable> {
    let config = settings(node, None, compress_files);
    if config == json!({}) {
        return Ok(None);
    }
    Ok(Some(format!("#cloud-config\n{}", yaml::to_string(&config)?)))
}

/// Returns the document for Fetch mode, which also writes and runs the wrapper.
pub(super) fn payload(node: &Node, wrapper: String, salt: &str) -> Result<String, yaml::Unwritable> {
    let path = format!("{STATE_DIRECTORY}/wrapper");
    let command = json!([["bash", path]]);
    let mut config = settings(node, Some(File::generated(&FieldPath::default(), path, wrapper, 0o600)), true);
    config["runcmd"] = command;
    Ok(format!("#cloud-config\n# {salt}\n{}", yaml::to_string(&config)?))
}

/// The file `first` is written ahead of the node's own, since cloud-init stops at the first file that fails.
fn settings(node: &Node, first: Option<File>, compress_files: bool) -> Value {
    // Every field is named, so that a new one cannot be left out of the userdata unnoticed.
    let Node {
        files,
        users,
        ntp,
        disks,
        mounts,
        // The NodeConfig is a part of its own.
        nodeadm: _,
        // These go into the scripts.
        downloads: _,
        pre_commands: _,
        post_commands: _,
        block_on_failure: _,
        metadata_labels: _,
        environment: _,
        trusted_certificates: _,
        region: _,
        fetch: _,
        // Only the checks and the fingerprint take these.
        certificates: _,
        facts_used: _,
    } = node;
    let files = first.iter().chain(files).map(|file| write_file(file, compress_files));
    let sentinels = sentinels(node)
        .into_iter()
        .map(|(path, defer)| without_unset(json!({"path": path, "defer": defer.then_some(true)})));
    without_unset(json!({
        "write_files": files.chain(sentinels).collect::<Value>(),
        "groups": primary_groups(users),
        "users": user_entries(users),
        "ntp": ntp,
        "disk_setup": disks.partitions.iter().map(partition).collect::<Map<_, _>>(),
        "fs_setup": disks.filesystems.iter().map(filesystem).collect::<Value>(),
        "mounts": mounts,
    }))
}

fn write_file(file: &File, compress_files: bool) -> Value {
    let (encoding, content) = if is_plain_text(&file.content) {
        ("", String::from_utf8_lossy(&file.content).into_owned())
    } else {
        // Base64 hides repetition from the compression of the whole part.
        match compress_files.then(|| gzip(&file.content)).filter(|packed| packed.len() < file.content.len()) {
            Some(packed) => ("gz+b64", to_base64(&packed)),
            None => ("b64", to_base64(&file.content)),
        }
    };
    let mut entry = without_unset(json!({
        "path": file.path,
        "owner": file.owner,
        "permissions": file.mode.map(|mode| format!("{mode:04o}")),
        "encoding": encoding,
        "append": file.append.then_some(true),
        "defer": file.deferred.then_some(true),
    }));
    entry["content"] = content.into();
    entry
}

/// cloud-init creates a missing primary group only for a user who has further groups.
fn primary_groups(users: &[User]) -> BTreeSet<&str> {
    users.iter().map(|user| user.primary_group.as_str()).filter(|group| !group.is_empty()).collect()
}

fn user_entries(users: &[User]) -> Vec<Value> {
    // Without "default", ec2-user is not created and the launch key has nowhere to go.
    let default = (!users.is_empty()).then(|| json!("default"));
    let given = users.iter().map(|user| {
        without_unset(json!({
            "name": user.name,
            "gecos": user.gecos,
            "groups": user.groups,
            "homedir": user.home_dir,
            "shell": user.shell,
            "passwd": user.passwd,
            "primary_group": user.primary_group,
            "lock_passwd": user.lock_password,
            "sudo": user.sudo,
            "ssh_authorized_keys": user.ssh_authorized_keys,
        }))
    });
    default.into_iter().chain(given).collect()
}

fn partition(partition: &Partition) -> (String, Value) {
    let settings =
        json!({"layout": partition.layout, "overwrite": partition.overwrite, "table_type": partition.table_type});
    (partition.device.clone(), without_unset(settings))
}

fn filesystem(filesystem: &Filesystem) -> Value {
    without_unset(json!({
        "device": filesystem.device,
        "filesystem": filesystem.filesystem,
        "label": filesystem.label,
        "partition": filesystem.partition,
        "overwrite": filesystem.overwrite,
        "extra_opts": filesystem.extra_opts,
    }))
}

/// An empty key would override the image's own setting, and some fail cloud-init's schema.
fn without_unset(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| ![json!(null), json!(""), json!([]), json!({})].contains(value));
    }
    object
}
