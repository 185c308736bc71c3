//! Where files go and who owns them.

use std::collections::BTreeSet;
use std::path::Path;

use nodeadm_api::spec::{File, Spec};

use crate::effects::paths::normalised;
use crate::{Findings, rules};
use nodeadm_node::quoted;
use nodeadm_node::{FieldPath, limits};

declare_rules! {
    FILE_PATH "file-path" Error {
        summary: "A file's path is not an absolute path to a file.",
        reason: "The file would be misplaced, or cloud-init would fail on it and write none of the later files.",
        example: ["files: [{path: etc/motd, content: Welcome}]"],
        fix: "Give an absolute path that names a file, and that does not lie below another file.",
    }
    FILE_PERMISSIONS "file-permissions" Error {
        summary: "A file's permissions are not an octal mode.",
        reason: "The file would silently get the mode 0644, with which every user can read it.",
        example: ["files: [{path: /etc/motd, content: Welcome, permissions: rw-------}]"],
        fix: "Give an octal mode in quotes, such as `\"0600\"`.",
    }
    FILE_OWNER "file-owner" Error {
        summary: "A file's owner is numeric or malformed, which stops all later files.",
        reason: "cloud-init looks an owner up by name, and fails on a number.",
        example: [r#"files: [{path: /etc/motd, content: Welcome, owner: "1000:1000"}]"#],
        fix: "Give `user:group` by name, or run `chown` in `preNodeadmCommands`.",
    }
    FILE_OWNER_UNKNOWN "file-owner-unknown" Warning {
        summary: "A file's owner is not among the users, and may not be in the image.",
        reason: "If the image lacks the user or group, cloud-init fails on this file and writes none of the later \
            ones.",
        example: ["files: [{path: /etc/motd, content: Welcome, owner: nginx}]"],
        fix: "Add the owner to `users`.",
    }
    FILE_ENCODING "file-encoding" Fatal {
        summary: "A file's content is not in the encoding that it names.",
        reason: "The provider decodes the content before it renders the userdata, and cannot decode this.",
        example: [r#"files: [{path: /etc/motd, content: "Welcome!", encoding: base64}]"#],
        fix: "Encode the content so, or leave `encoding` out.",
    }
    FILE_SOURCE "file-source" Fatal {
        summary: "contentFrom names no source, more than one, or a malformed S3 object.",
        reason: "The provider cannot tell what the file is to hold, or the node would wait for an object that does not \
            exist.",
        example: ["files: [{path: /etc/motd, contentFrom: {}}]"],
        fix: "Name exactly one of `secret`, `configMap` and `s3`. For S3, give `s3://bucket/key` and the object's \
            SHA-256.",
    }
    FILE_TEMPLATE "file-template" Fatal {
        summary: "A file's template is malformed, or names something unknown.",
        reason: "An unknown name is refused so that a typo does not become an empty value on the node.",
        example: [r#"files: [{path: /etc/motd, template: true, content: "Welcome to {{cluster.nmae}}"}]"#],
        fix: "Correct the tag, or write `\\{{` for literal braces.",
    }
}

/// Users and groups that any Amazon Linux has.
const STOCK_ACCOUNTS: &str = "root ec2-user bin daemon adm sys tty disk wheel users nobody chrony sshd dbus systemd-journal systemd-network systemd-resolve";

pub fn check(spec: &Spec, findings: &mut Findings) {
    let hosts = spec
        .containerd
        .registries
        .iter()
        .map(|registry| format!("/etc/containerd/certs.d/{}/hosts.toml", registry.host));
    let mut written: BTreeSet<String> = hosts.collect();
    let accounts = accounts(spec);
    for (index, file) in spec.files.iter().enumerate() {
        let (origin, target) = (FieldPath::of("files").index(index), normalised(&file.path));
        if has_a_file_for_a_folder(&target, &written) {
            findings.add(
                &rules::FILE_PATH,
                &origin.key("path"),
                "an earlier file stands where this one's folder must",
                "move one of them",
            );
        }
        if !written.insert(target) && !file.append {
            findings.add(
                &rules::OVERRIDDEN,
                &origin.key("path"),
                "this replaces a file that the spec writes earlier",
                "keep one, or set append",
            );
        }
        if file.content_from.is_some() && !file.content.is_empty() {
            findings.add(&rules::OVERRIDDEN, &origin.key("content"), "contentFrom wins over this", "keep only one");
        }
        owner(file, &accounts, &origin.key("owner"), findings);
    }
}

fn has_a_file_for_a_folder(target: &str, written: &BTreeSet<String>) -> bool {
    // A longer path is refused for its length, and has too many folders to look up.
    let mut folders = Path::new(target).ancestors().skip(1).filter_map(Path::to_str);
    target.len() < limits::PATH_BYTES && folders.any(|folder| written.contains(folder))
}

/// The users and groups that the node is sure to have.
fn accounts(spec: &Spec) -> BTreeSet<&str> {
    let mut accounts: BTreeSet<&str> = STOCK_ACCOUNTS.split(' ').collect();
    for user in &spec.users {
        accounts.extend([user.name.as_str(), &user.primary_group]);
        accounts.extend(user.groups.split(',').map(str::trim));
    }
    accounts
}

fn owner(file: &File, accounts: &BTreeSet<&str>, path: &FieldPath, findings: &mut Findings) {
    let is_download = file.content_from.as_ref().is_some_and(|from| from.s3.is_some());
    for name in file.owner.splitn(2, ':').map(str::trim).filter(|name| !name.is_empty()) {
        if accounts.contains(name) {
            continue;
        }
        let is_numeric = name.bytes().all(|byte| byte.is_ascii_digit());
        if (is_numeric && !is_download) || name.contains([':', ' ']) {
            let problem = format!(
                "cloud-init takes an owner only by name, and {} would stop this and all later files",
                quoted(name)
            );
            findings.add(&rules::FILE_OWNER, path, problem, "give user:group, or run chown in preNodeadmCommands");
        } else if !is_numeric {
            let problem = format!("unless the image has {}, this and all later files would fail", quoted(name));
            findings.add(&rules::FILE_OWNER_UNKNOWN, path, problem, "add it to users");
        }
    }
}
