//! Boots userdata: Debian under systemd-nspawn, with the real systemd, cloud-init and AWS CLI.
//!
//! `e2e/node/` is laid over the image. It has stand-ins for nodeadm, containerd and kubelet, which
//! log to `/var/log/order`. The container shares the host's network, to reach moto on loopback.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::aws::Aws;
use crate::process::{Process, succeed};
use crate::tools::{self, Need};
use crate::wait;

pub const NEEDS: [Need; 3] = [Need::Root, Need::Program("systemd-nspawn"), Need::NodeImage];

pub struct Node {
    /// Whether the node gets a network of its own, with only loopback.
    pub is_isolated: bool,
    running: Option<Process>,
    directory: TempDir,
    /// Each node has control groups of its own, since two systemds in one control group remove each other's units.
    cgroups: Vec<PathBuf>,
}

impl Node {
    /// `inspect` is a script that runs at the end of each boot.
    pub fn new(userdata: &str, aws: &Aws, inspect: &str) -> Node {
        let directory = tempfile::Builder::new().prefix("nodeadm-node-").tempdir().unwrap();
        let node = Node {
            is_isolated: false,
            running: None,
            cgroups: new_cgroups(directory.path().file_name().unwrap()),
            directory,
        };
        ["work", "root"].iter().for_each(|name| fs::create_dir(node.directory.path().join(name)).unwrap());
        succeed(Command::new("cp").arg("-r").arg(tools::repository("e2e/node")).arg(node.path("")), b"");
        // Debian runs cloud-final after multi-user.target, which Amazon Linux does not.
        let unit = fs::read_to_string(tools::node_image().join("lib/systemd/system/cloud-final.service")).unwrap();
        node.write("/etc/systemd/system/cloud-final.service", &unit.replace("After=multi-user.target", ""));
        node.write("/var/lib/cloud/seed/nocloud/user-data", userdata);
        node.write("/var/lib/cloud/seed/nocloud/meta-data", "instance-id: i-0123456789abcdef0\n");
        node.write("/etc/aws-endpoint", &format!("http://127.0.0.1:{}", aws.port));
        node.write("/etc/inspect", inspect);
        node
    }

    /// Returns the host's path of a file that the node has written.
    pub fn path(&self, path: &str) -> PathBuf {
        self.directory.path().join("upper").join(path.trim_start_matches('/'))
    }

    pub fn write(&self, path: &str, content: &str) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), content).unwrap();
    }

    /// Returns an empty string if there is no such file.
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap_or_default()
    }

    pub fn power_on(&mut self) {
        self.write("/var/log/order", "");
        // The mount is private to the container's process, so it ends with it.
        let script = r#"for cgroup in $3; do echo $$ >"$cgroup/cgroup.procs"; done
            mount -t overlay overlay -o "lowerdir=$1,upperdir=upper,workdir=work" root &&
            exec systemd-nspawn --quiet --directory=root --machine="$2" --register=no --keep-unit --link-journal=no \
                --resolv-conf=off --timezone=off --console=read-only $4 --boot systemd.unit=node.target"#;
        let mut command = Command::new("unshare");
        command.current_dir(&self.directory).args(["--mount", "sh", "-c", script, "sh"]);
        command.arg(tools::node_image()).arg(format!("node-{:08x}", fastrand::u32(..)));
        command.arg(self.cgroups.iter().map(|cgroup| cgroup.to_str().unwrap()).collect::<Vec<_>>().join(" "));
        command.args(self.is_isolated.then_some("--private-network"));
        self.running = Some(Process::start(&mut command, &self.directory.path().join("console")));
    }

    /// Waits for the boot to end, and returns what happened in it, in order.
    #[track_caller]
    pub fn finish(&mut self) -> Vec<String> {
        self.running.as_mut().unwrap().await_exit();
        let mut order = self.order();
        assert_eq!(order.pop().as_deref(), Some("off"), "{}", self.console());
        order
    }

    #[track_caller]
    pub fn boot(&mut self) -> Vec<String> {
        self.power_on();
        self.finish()
    }

    /// Cuts the power.
    pub fn power_off(&mut self) {
        let Some(mut running) = self.running.take() else { return };
        if running.exit_status().is_none() {
            // Killing nspawn alone would leave the container's init, which is its child.
            let children = fs::read_to_string(format!("/proc/{0}/task/{0}/children", running.id())).unwrap_or_default();
            let _ = Command::new("sh").args(["-c", &format!("kill -s KILL {children}")]).output();
            running.await_exit();
        }
    }

    pub fn order(&self) -> Vec<String> {
        self.read("/var/log/order").lines().map(str::to_owned).collect()
    }

    /// Returns the console output of all boots so far.
    pub fn console(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.directory.path().join("console")).unwrap_or_default()).into_owned()
    }

    #[track_caller]
    pub fn await_console(&self, text: &str) {
        wait::until(&format!("the console to say {text:?}"), || self.console().contains(text));
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        self.power_off();
        let _ = Command::new("find").args(&self.cgroups).args(["-depth", "-type", "d", "-delete"]).output();
    }
}

/// Makes a control group below this process's own, in each hierarchy that systemd uses.
fn new_cgroups(name: &OsStr) -> Vec<PathBuf> {
    let memberships = fs::read_to_string("/proc/self/cgroup").unwrap();
    let hierarchies = [("", "::/"), ("unified", "::/"), ("systemd", ":name=systemd:/")];
    let create = |(hierarchy, marker): (&str, &str)| {
        let own = memberships.lines().find_map(|line| line.split_once(marker))?.1;
        let parent = Path::new("/sys/fs/cgroup").join(hierarchy).join(own);
        parent.join("cgroup.procs").exists().then(|| parent.join(name)).filter(|path| fs::create_dir(path).is_ok())
    };
    let cgroups: Vec<PathBuf> = hierarchies.into_iter().filter_map(create).collect();
    assert!(!cgroups.is_empty(), "no control group could be made");
    cgroups
}
