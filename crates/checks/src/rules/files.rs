//! Where files go and who owns them.

use std::collections::BTreeSet;
use std::path::Path;

use nodeadm_api::spec::{File, Spec};

use crate::{Findings, rules};
use nodeadm_node::quoted;
use nodeadm_node::{FieldPath, limits};

/// What nodeadm writes on every boot, and the field that shapes each.
const REWRITTEN: [(&str, &str); 7] = [
    ("/etc/containerd/config.toml", "containerd.config"),
    ("/etc/containerd/base-runtime-spec.json", "containerd.baseRuntimeSpec"),
    ("/etc/kubernetes/kubelet/config.json", "kubelet.config"),
    ("/etc/kubernetes/kubelet/config.json.d/40-nodeadm.conf", "kubelet.config"),
    ("/etc/eks/kubelet/environment", "kubelet.flags"),
    ("/etc/kubernetes/pki/ca.crt", "cluster.certificateAuthority"),
    ("/var/lib/kubelet/kubeconfig", "cluster"),
];

/// Like those, but release 0.1 accepted it.
const CREDENTIAL_PROVIDERS: (&str, &str) = (
    "/etc/eks/image-credential-provider/config.json",
    "kubelet.flags to name a file of your own, with --image-credential-provider-config",
);

/// What nodeadm writes on every boot with FastImagePull.
const REWRITTEN_FOR_SOCI: [&str; 2] =
    ["/etc/soci-snapshotter-grpc/config.toml", "/etc/systemd/system/containerd.service.d/10-soci-snapshotter.conf"];

/// Users and groups that any Amazon Linux has.
const STOCK_ACCOUNTS: &str = "root ec2-user bin daemon adm sys tty disk wheel users nobody chrony sshd dbus systemd-journal systemd-network systemd-resolve";

/// The field to use instead, if nodeadm rewrites this path.
pub(super) fn rewritten(path: &str) -> Option<&'static str> {
    let path = normalised(path);
    REWRITTEN.iter().chain([&CREDENTIAL_PROVIDERS]).find(|(owned, _)| *owned == path).map(|(_, field)| *field)
}

pub(super) fn normalised(path: &str) -> String {
    let mut parts = Vec::new();
    for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
        if part == ".." {
            parts.pop();
        } else {
            parts.push(part);
        }
    }
    format!("{}{}", if path.starts_with('/') { "/" } else { "" }, parts.join("/"))
}

pub(super) fn check(spec: &Spec, findings: &mut Findings) {
    let hosts = spec
        .containerd
        .registries
        .iter()
        .map(|registry| format!("/etc/containerd/certs.d/{}/hosts.toml", registry.host));
    let mut written: BTreeSet<String> = hosts.collect();
    let accounts = accounts(spec);
    for (index, file) in spec.files.iter().enumerate() {
        let (origin, target) = (FieldPath::of("files").index(index), normalised(&file.path));
        let lost = || format!("nodeadm rewrites {target} on every boot, so this would be lost at the first reboot");
        if let Some(field) = rewritten(&target) {
            findings.add(&rules::PATH_REWRITTEN, &origin.key("path"), lost(), format!("use spec.{field}"));
        } else if target == "/etc/kubernetes/kubelet/kubelet-config.json" {
            findings.add(
                &rules::PATH_REWRITTEN,
                &origin.key("path"),
                "only Amazon Linux 2 reads this file",
                "use spec.kubelet.config",
            );
        } else if has_a_file_for_a_folder(&target, &written) {
            findings.add(
                &rules::FILE_PATH,
                &origin.key("path"),
                "an earlier file stands where this one's folder must",
                "move one of them",
            );
        }
        if REWRITTEN_FOR_SOCI.contains(&target.as_str()) && spec.feature_gates.get("FastImagePull") == Some(&true) {
            let fix = "write it elsewhere, and have a systemd drop-in of another name use it";
            findings.add(&rules::PATH_REWRITTEN, &origin.key("path"), lost(), fix);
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
