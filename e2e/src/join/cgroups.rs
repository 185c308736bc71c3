//! A control group below this process's own in every hierarchy, since kubelet manages all that it sees.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

pub struct Cgroups(pub Vec<PathBuf>);

impl Cgroups {
    pub fn new(name: &str) -> Cgroups {
        let memberships = fs::read_to_string("/proc/self/cgroup").unwrap();
        Cgroups(memberships.lines().filter_map(folder).map(|parent| create(&parent, name)).collect())
    }

    /// Returns the CPU time of all processes in these control groups, including those that have ended.
    pub fn cpu(&self) -> Duration {
        let statistics = self.0.iter().filter_map(|cgroup| fs::read_to_string(cgroup.join("cpu.stat")).ok());
        let statistics: String = statistics.collect();
        let usage = statistics.lines().find_map(|line| line.strip_prefix("usage_usec "));
        Duration::from_micros(usage.expect("no cgroup v2 hierarchy is mounted").parse().unwrap())
    }
}

impl Drop for Cgroups {
    fn drop(&mut self) {
        let _ = Command::new("find").args(&self.0).args(["-depth", "-type", "d", "-delete"]).output();
    }
}

/// The folder for a line of `/proc/self/cgroup`, if its hierarchy is mounted.
fn folder(membership: &str) -> Option<PathBuf> {
    let (controllers, own) = membership.split_once(':')?.1.split_once(":/")?;
    let hierarchies =
        if controllers.is_empty() { vec!["unified", ""] } else { vec![controllers.trim_start_matches("name=")] };
    let mut folders = hierarchies.into_iter().map(|hierarchy| Path::new("/sys/fs/cgroup").join(hierarchy).join(own));
    folders.find(|folder| folder.join("cgroup.procs").exists())
}

fn create(parent: &Path, name: &str) -> PathBuf {
    let cgroup = parent.join(name);
    fs::create_dir(&cgroup).unwrap();
    // In cgroup v1, a cpuset takes no process until it has these.
    for setting in ["cpuset.cpus", "cpuset.mems"] {
        if cgroup.join(setting).exists() {
            fs::write(cgroup.join(setting), fs::read(parent.join(setting)).unwrap()).unwrap();
        }
    }
    cgroup
}
