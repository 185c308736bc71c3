//! The node's disk: the Debian image and its layers, with what makes it resemble the EKS AMI laid over them.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::process::succeed;
use crate::{kubelet, tools};

/// The containerd that a node runs: one of Debian's two, or a release under `NODEADM_CONTAINERDS`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Containerd {
    V1,
    V2,
    Built(&'static str),
}

impl Containerd {
    /// The overlay's read-only layers, topmost first.
    pub(super) fn layers(self) -> Vec<PathBuf> {
        let layer = |name| tools::node_layers().join(name);
        let own = match self {
            Containerd::V1 => vec![layer("containerd-1")],
            Containerd::V2 => vec![layer("containerd-2")],
            // Debian's package has the systemd unit.
            Containerd::Built(release) => vec![tools::built_containerd(release).unwrap(), layer("containerd-2")],
        };
        [own, vec![layer("common"), tools::node_image()]].concat()
    }
}

const AMI_UNITS: [&str; 5] = [
    "nodeadm-config.service",
    "nodeadm-run.service",
    "kubelet.service",
    "runtime.slice",
    "containerd.service.d/00-runtime-slice.conf",
];

const LINKS: [(&str, &str); 8] = [
    ("etc/systemd/system/multi-user.target.wants/nodeadm-config.service", "../nodeadm-config.service"),
    ("etc/systemd/system/multi-user.target.wants/nodeadm-run.service", "../nodeadm-run.service"),
    ("etc/systemd/system/console-getty.service", "/dev/null"),
    ("etc/systemd/system/timers.target", "/dev/null"),
    ("opt/cni/bin", "/usr/lib/cni"),
    ("usr/sbin/iptables", "xtables-nft-multi"),
    ("usr/sbin/ip6tables", "xtables-nft-multi"),
    ("usr/sbin/runc", "../local/sbin/runc-in-container"),
];

/// Lists the programs that are bound into the container, each with its path there.
pub fn programs() -> [(PathBuf, &'static str); 3] {
    [
        (tools::program("nodeadm"), "/usr/bin/nodeadm"),
        (kubelet::program(34), "/usr/bin/kubelet"),
        (tools::node_layers().join("common/usr/sbin/runc"), "/usr/libexec/runc"),
    ]
}

/// Fills the overlay's writable layer. `public_ca` signs for AWS and the registries.
pub fn prepare(upper: &Path, public_ca: &[u8]) {
    succeed(Command::new("cp").arg("-r").arg(tools::repository("e2e/join-node")).arg(upper), b"");
    let place = |path: &str| {
        fs::create_dir_all(upper.join(path).parent().unwrap()).unwrap();
        upper.join(path)
    };
    let ami = tools::ami_templates().unwrap().join("al2023/runtime");
    for unit in AMI_UNITS.map(|unit| format!("etc/systemd/system/{unit}")) {
        fs::copy(ami.join("rootfs").join(&unit), place(&unit)).unwrap();
    }
    fs::copy(ami.join("bin/setup-local-disks"), place("usr/bin/setup-local-disks")).unwrap();
    fs::copy(tools::repository("e2e/node/etc/cloud/cloud.cfg"), place("etc/cloud/cloud.cfg")).unwrap();
    // Debian orders these two units in a way that Amazon Linux does not.
    for (unit, line) in [("cloud-init", "Before=sysinit.target"), ("cloud-final", "After=multi-user.target")] {
        let text = fs::read_to_string(tools::node_image().join(format!("lib/systemd/system/{unit}.service"))).unwrap();
        fs::write(place(&format!("etc/systemd/system/{unit}.service")), text.replace(line, "")).unwrap();
    }
    for (link, target) in LINKS {
        symlink(target, place(link)).unwrap();
    }
    for bundle in ["etc/ssl/certs/ca-certificates.crt", "etc/pki/tls/certs/ca-bundle.crt"] {
        fs::write(place(bundle), public_ca).unwrap();
    }
    for folder in ["etc/eks/nodeadm.d", "etc/pki/ca-trust/source/anchors"] {
        fs::create_dir_all(upper.join(folder)).unwrap();
    }
}
