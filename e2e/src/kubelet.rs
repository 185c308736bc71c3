//! The real kubelets, as judges of flags and config.
//!
//! `--exit-on-lock-contention` without a lock file stops kubelet right after it has validated
//! everything, and before it touches the machine. It also runs as nobody, with no network.

use std::fs;
use std::ops::RangeInclusive;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use nodeadm_node::kubelet::defaults;
use serde_json::{Value, json};

use crate::api::merged;
use crate::process::output;
use crate::{empty_cri, tools};

/// The minor versions that conda-forge has.
pub const MINORS: RangeInclusive<u32> = 29..=34;

pub fn program(minor: u32) -> PathBuf {
    tools::repository(&format!(".tools/kubelet-1.{minor}/bin/kubelet"))
}

pub fn help(minor: u32) -> String {
    crate::process::succeed(Command::new(program(minor)).arg("--help"), b"")
}

/// Kubelet's complaint, unless it accepts this over nodeadm's defaults.
pub fn complaint(minor: u32, config: &Value, arguments: &[String]) -> Option<String> {
    complaint_with_drop_ins(minor, config, arguments, &[])
}

/// Each drop-in is a name and a content.
pub fn complaint_with_drop_ins(
    minor: u32,
    config: &Value,
    arguments: &[String],
    drop_ins: &[(&str, String)],
) -> Option<String> {
    assert!(!arguments.iter().any(|argument| argument.contains("lock-file") || argument.contains("lock-contention")));
    let scratch = tempfile::tempdir().unwrap();
    let root = scratch.path();
    fs::set_permissions(root, fs::Permissions::from_mode(0o777)).unwrap();
    let local = json!({"containerRuntimeEndpoint": format!("unix://{}/cri", root.display()), "volumePluginDir": root.join("volumes")});
    fs::write(root.join("config.json"), merged(defaults::nodeadm(minor), &local).to_string()).unwrap();
    let mut drop_in = json!({"kind": "KubeletConfiguration", "apiVersion": "kubelet.config.k8s.io/v1beta1"});
    drop_in.as_object_mut().unwrap().extend(config.as_object().cloned().unwrap_or_default());
    fs::create_dir(root.join("drop-ins")).unwrap();
    if config.as_object().is_some_and(|fields| !fields.is_empty()) {
        fs::write(root.join("drop-ins/40-nodeadm.conf"), drop_in.to_string()).unwrap();
    }
    for (name, content) in drop_ins {
        fs::write(root.join("drop-ins").join(name), content).unwrap();
    }
    // Opened here, since nobody may not be able to reach the checkout.
    let jail = r#"exec 3<"$0" && exec unshare --net timeout -s KILL 60 setpriv --reuid=65534 --regid=65534 --clear-groups \
        env -i TMPDIR="$PWD" KUBELET_CONFIG_DROPIN_DIR_ALPHA=on /proc/self/fd/3 --exit-on-lock-contention \
        --root-dir="$PWD/root" --cert-dir="$PWD/pki" --config=config.json --config-dir=drop-ins "$@""#;
    let printed =
        output(Command::new("sh").current_dir(root).args(["-c", jail]).arg(program(minor)).args(arguments), b"").stderr;
    let printed = String::from_utf8_lossy(&printed);
    (!printed.contains("no lock file specified")).then(|| printed.into_owned())
}

/// Lets kubelet go further, until it has built its CPU, memory and topology managers. It then stops at a runtime that
/// has no version. It runs as nobody, with no network and an empty /var/lib.
pub fn managers_complaint(minor: u32, config: &Value) -> Option<String> {
    let scratch = tempfile::tempdir().unwrap();
    let root = scratch.path();
    fs::set_permissions(root, fs::Permissions::from_mode(0o777)).unwrap();
    let standalone = json!({
        "authentication": {"webhook": {"enabled": false}},
        "authorization": {"mode": "AlwaysAllow"},
        "cgroupDriver": "cgroupfs",
        "containerRuntimeEndpoint": format!("unix://{}/cri", root.display()),
        "enableServer": false,
        "failSwapOn": false,
        "serverTLSBootstrap": false,
        "volumePluginDir": root.join("volumes"),
    });
    fs::write(root.join("config.json"), merged(merged(defaults::nodeadm(minor), &standalone), config).to_string())
        .unwrap();
    let jail = r#"exec 3<"$0" && mount -t tmpfs none /var/lib && exec timeout -s KILL 60 \
        setpriv --reuid=65534 --regid=65534 --clear-groups env -i /proc/self/fd/3 \
        --root-dir="$PWD/root" --cert-dir="$PWD/pki" --config=config.json"#;
    let mut command = Command::new("unshare");
    command.current_dir(root).args(["--net", "--mount", "sh", "-c", jail]).arg(program(minor));
    let printed = empty_cri::serve_during(&root.join("cri"), || output(&mut command, b"").stderr);
    let printed = String::from_utf8_lossy(&printed);
    (!printed.contains("Using root directory")).then(|| printed.lines().last().unwrap_or_default().to_owned())
}
