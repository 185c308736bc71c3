//! The real containerds, as judges of `config.toml` and the base runtime spec.
//!
//! Each runs in a temporary folder as its root directory, with no network, so a config can keep a node's paths.

pub mod inputs;
pub mod nodeadm;

use std::fs;
use std::os::unix::net::UnixDatagram;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use serde_json::Value;

use crate::process::{Process, output, succeed};
use crate::tools::{self, Need};

pub const NEEDS: [Need; 5] =
    [Need::Root, Need::Containerds, Need::Program("unshare"), Need::Program("ip"), Need::Program("curl")];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Containerd {
    /// Debian's 1.7.
    One,
    /// Debian's 2.1.
    Two,
    /// A release under `NODEADM_CONTAINERDS`.
    Built(&'static str),
}

/// What became of a start.
pub struct Start {
    /// Whether kubelet's first call would be answered.
    pub serves_cri: bool,
    pub log: String,
}

impl Containerd {
    pub const BOTH: [Containerd; 2] = [Containerd::One, Containerd::Two];
    /// The release that the EKS AMI has, from which the tables are made.
    pub const OF_THE_AMI: Containerd = Containerd::Built("2.2");

    pub fn program(self) -> PathBuf {
        let folder = match self {
            Containerd::One => tools::repository(".tools/containerds/containerd-1"),
            Containerd::Two => tools::repository(".tools/containerds/containerd-2"),
            Containerd::Built(release) => {
                tools::built_containerd(release).unwrap_or_else(|| panic!("NODEADM_CONTAINERDS lacks {release}"))
            }
        };
        folder.join("usr/bin/containerd")
    }

    /// Such as `2.1`.
    pub fn release(self) -> String {
        let printed = succeed(Command::new(self.program()).arg("--version"), b"");
        printed.split_whitespace().nth(2).unwrap().split('.').take(2).collect::<Vec<_>>().join(".")
    }

    /// The config as containerd reads it, defaults included, or its complaint. For containerd 2 this is the migration.
    pub fn dump(self, config: &Value) -> Result<String, String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, toml::to_string(config).unwrap()).unwrap();
        let printed = output(Command::new(self.program()).arg("-c").arg(file.path()).args(["config", "dump"]), b"");
        let [dumped, complaint] = [printed.stdout, printed.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        if printed.status.success() { Ok(dumped) } else { Err(complaint) }
    }

    /// Starts it as systemd would, on these two files, and stops it again.
    pub fn start(self, config: &str, runtime_spec: &str) -> Start {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path();
        for folder in ["etc/containerd", "run"] {
            fs::create_dir_all(root.join(folder)).unwrap();
        }
        fs::write(root.join("etc/containerd/config.toml"), config).unwrap();
        fs::write(root.join(&nodeadm::RUNTIME_SPEC_PATH[1..]), runtime_spec).unwrap();
        let notices = UnixDatagram::bind(root.join("run/notify")).unwrap();
        notices.set_read_timeout(Some(Duration::from_millis(20))).unwrap();

        let mut command = Command::new(tools::program("unshare"));
        command.args(["--net", "--mount", "--pid", "--kill-child", "sh", "-c", include_str!("jail.sh"), "jail"]);
        command.arg(self.program().parent().unwrap()).current_dir(root);
        let mut daemon = Process::start(&mut command, &root.join("log"));
        crate::wait::until("containerd to be ready or to end", || {
            notices.recv(&mut [0; 64]).is_ok() || daemon.exit_status().is_some()
        });
        let serves_cri = daemon.exit_status().is_none() && answers_kubelet(root);
        Start { serves_cri, log: daemon.log() }
    }
}

fn answers_kubelet(root: &Path) -> bool {
    const EMPTY_MESSAGE: [u8; 5] = [0; 5];
    let mut curl = Command::new(tools::program("curl"));
    curl.args(["--silent", "--max-time", "30", "--noproxy", "*", "--http2-prior-knowledge", "--unix-socket"]);
    curl.arg(root.join(&nodeadm::SOCKET[1..])).args(["--header", "content-type: application/grpc"]);
    curl.args(["--data-binary", "@-", "http://localhost/runtime.v1.RuntimeService/Version"]);
    String::from_utf8_lossy(&output(&mut curl, &EMPTY_MESSAGE).stdout).contains("containerd")
}
