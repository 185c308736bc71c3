//! One boot of a node, under systemd-nspawn.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::cgroups::Cgroups;
use super::disk::{self, Containerd};
use crate::process::Process;
use crate::wait;

/// The mounts are private to the container's process, so they end with it.
const START: &str = r#"set -e
    for cgroup in $CGROUPS; do echo $$ >"$cgroup/cgroup.procs"; done
    mkdir -p work root containerd kubelet /run/systemd/nspawn
    mount -t tmpfs tmpfs /run/systemd/nspawn
    mount -t overlay overlay -o "lowerdir=$LAYERS,upperdir=upper,workdir=work" root
    exec systemd-nspawn --quiet --directory=root --register=no --keep-unit --link-journal=no --resolv-conf=off \
        --timezone=off --console=read-only --capability=all --system-call-filter='@keyring bpf' \
        --bind="$PWD/containerd:/var/lib/containerd" --bind="$PWD/kubelet:/var/lib/kubelet" \
        "$@" /usr/local/sbin/prepare-and-boot"#;

pub struct Container {
    nspawn: Process,
    /// The ID that the container's first process has on the host.
    init: String,
    pub cgroups: Cgroups,
}

impl Container {
    /// `folder` has the disk's writable layer in `upper`. The console is added to `console` there.
    pub fn start(folder: &Path, containerd: Containerd, network_namespace: &str) -> Container {
        let name = format!("node-{:08x}", fastrand::u32(..));
        let cgroups = Cgroups::new(&name);
        let joined = |paths: &[PathBuf], separator| {
            paths.iter().map(|path| path.to_str().unwrap()).collect::<Vec<_>>().join(separator)
        };
        let mut command = Command::new("unshare");
        command.current_dir(folder).args(["--mount", "sh", "-c", START, "sh"]);
        command.env("CGROUPS", joined(&cgroups.0, " ")).env("LAYERS", joined(&containerd.layers(), ":"));
        // The node may write only the kernel settings of its own network namespace.
        command.env("SYSTEMD_NSPAWN_API_VFS_WRITABLE", "network");
        command.args([format!("--machine={name}"), format!("--network-namespace-path={network_namespace}")]);
        command.args(disk::programs().map(|(program, place)| format!("--bind-ro={}:{place}", program.display())));
        let mut nspawn = Process::start(&mut command, &folder.join("console"));
        let init = wait::until_some("systemd to start", || {
            assert_eq!(nspawn.exit_status(), None, "the container ended");
            let is_systemd = |id: &String| fs::read(format!("/proc/{id}/comm")).is_ok_and(|name| name == b"systemd\n");
            children(&nspawn).into_iter().find(is_systemd)
        });
        Container { nspawn, init, cgroups }
    }

    /// Returns the host's path to the container's files.
    pub fn root(&self) -> PathBuf {
        format!("/proc/{}/root", self.init).into()
    }

    /// Runs a script in the container, as root.
    pub fn shell(&self, script: &str) -> Command {
        let mut command = Command::new("nsenter");
        command.args(["--target", &self.init, "--mount", "--uts", "--ipc", "--net", "--pid", "--root", "--wd"]);
        command.args(["env", "-i", "PATH=/usr/local/bin:/usr/sbin:/usr/bin", "bash", "-c", script]);
        command
    }

    /// Shuts the container down, so that systemd stops its units in order.
    pub fn shut_down(mut self) {
        // The command's exit status is ignored, because the shutdown may kill it.
        self.shell("systemctl --no-block start poweroff.target").output().unwrap();
        self.nspawn.await_exit();
    }
}

impl Drop for Container {
    fn drop(&mut self) {
        if self.nspawn.exit_status().is_none() {
            // Killing nspawn alone would leave the container's init, which is its child.
            let kill = format!("kill -s KILL {}", children(&self.nspawn).join(" "));
            let _ = Command::new("sh").args(["-c", &kill]).output();
            self.nspawn.await_exit();
        }
    }
}

fn children(process: &Process) -> Vec<String> {
    let list = fs::read_to_string(format!("/proc/{0}/task/{0}/children", process.id())).unwrap_or_default();
    list.split_whitespace().map(str::to_owned).collect()
}
