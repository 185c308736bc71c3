//! Commands that wait for what comes after them, or that start it too soon.

use std::collections::BTreeMap;
use std::path::Path;

use nodeadm_api::spec::Spec;

use super::CommandFault;
use crate::rules::host::written::FileText;
use crate::rules::{COMMAND_DEADLOCK, COMMAND_DOUBTFUL};
use crate::shell::Command;

declare_rules! {
    COMMAND_DEADLOCK "command-deadlock" Error {
        summary: "A command waits for something that waits for it.",
        reason: "Pre-commands run inside cloud-init and before kubelet. One that waits for either of them hangs, and \
            the node never joins.",
        example: ["preNodeadmCommands: [cloud-init status --wait]"],
        fix: "Remove the wait, move the command to `postNodeadmCommands`, or start the unit with `--no-block`.",
    }
}

const DEFAULT_MOUNT_PATH: &str = "/mnt/k8s-disks";

/// What the files and the commands that were read so far have set up.
pub(super) struct BootProgress<'a> {
    /// The spec's own units that are ordered after a step of the boot, each with that step.
    late_units: BTreeMap<String, Step>,
    /// Where nodeadm will mount the instance's disks, unless a command has done so.
    pending_mount: Option<&'a str>,
    is_kubelet_started: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Step {
    /// Ends after the pre-commands.
    CloudInit,
    /// Ends after the post-commands.
    Nodeadm,
}

impl<'a> BootProgress<'a> {
    pub(super) fn new(spec: &'a Spec, files: &[FileText]) -> BootProgress<'a> {
        let storage = &spec.instance.local_storage;
        let mount_path = if storage.mount_path.is_empty() { DEFAULT_MOUNT_PATH } else { &storage.mount_path };
        let pending_mount = storage.strategy.is_some().then_some(mount_path);
        let mut order = BootProgress { late_units: BTreeMap::new(), pending_mount, is_kubelet_started: false };
        for file in files {
            if let Some(unit) = unit_of(file.path) {
                order.late_units.extend(awaited_step(file.known_text()).map(|step| (unit.to_owned(), step)));
            }
        }
        order
    }

    pub(super) fn fault(&mut self, command: &Command, is_before_kubelet: bool) -> Option<CommandFault> {
        if let Some(unit) = command.written().into_iter().find_map(unit_of) {
            self.late_units.extend(awaited_step(&command.printed()).map(|step| (unit.to_owned(), step)));
        }
        if command.name() == "setup-local-disks" {
            self.pending_mount = None;
        }
        let deadlock = if command.place.is_background { None } else { self.deadlock(command, is_before_kubelet) };
        if deadlock.is_some() || !is_before_kubelet {
            return deadlock;
        }
        let (problem, fix) =
            if started(command).contains(&"kubelet") || (command.name() == "nodeadm" && command.has("init")) {
                self.is_kubelet_started = true;
                (
                    "this starts the node before the later commands, and before nodeadm would",
                    "remove it: it starts by itself",
                )
            } else if reboots(command) {
                (
                    "commands run once, so after a reboot among them kubelet may stay held back",
                    "bake the change into the AMI",
                )
            } else if command.name() == "kubectl" && command.has("wait") && !command.place.is_background {
                ("the Node cannot exist until these commands end", "use postNodeadmCommands")
            } else {
                return None;
            };
        Some(CommandFault::likely(&COMMAND_DOUBTFUL, problem, fix))
    }

    fn deadlock(&self, command: &Command, is_before_kubelet: bool) -> Option<CommandFault> {
        let awaited = if command.has("--no-block") { Vec::new() } else { started(command) };
        if awaited.contains(&"nodeadm-run") {
            let problem = "nodeadm-run waits for this command, so the node would never finish";
            return Some(CommandFault::sure(&COMMAND_DEADLOCK, problem, "remove it: it starts by itself"));
        }
        let is_late =
            |unit: &&str| self.late_units.get(*unit).is_some_and(|step| is_before_kubelet || *step == Step::Nodeadm);
        if awaited.iter().any(is_late) {
            let problem =
                "this waits for a unit that is ordered after nodeadm or cloud-init, which waits for this command";
            return Some(CommandFault::likely(&COMMAND_DEADLOCK, problem, "add --no-block"));
        }
        if !is_before_kubelet {
            return None;
        }
        if command.name() == "cloud-init" && command.has("status") && command.has_any(&["--wait", "-w"]) {
            let problem = "cloud-init waits for this command, so the node would never join";
            return Some(CommandFault::sure(&COMMAND_DEADLOCK, problem, "remove it"));
        }
        let what = match command.name() {
            "systemctl" if command.has("is-system-running") && command.has("--wait") => "the end of the boot",
            _ if !command.place.is_polled || self.is_kubelet_started => return None,
            _ if probes_kubelet(command) => "kubelet",
            _ if self.probes_mount(command) => "the mount of instance.localStorage",
            "systemctl" if command.has("is-active") && units(command).iter().any(is_late) => {
                "a unit that follows nodeadm"
            }
            "[" | "test" if command.has("/var/lib/cloud/instance/boot-finished") => "the end of the boot",
            _ => return None,
        };
        let problem = format!("this waits for {what}, which comes only after these commands have ended");
        Some(CommandFault::likely(&COMMAND_DEADLOCK, problem, "use postNodeadmCommands"))
    }

    fn probes_mount(&self, command: &Command) -> bool {
        let Some(mount_path) = self.pending_mount else { return false };
        let is_storage = |word: &str| Path::new(word).starts_with(mount_path) || word.starts_with("/dev/md");
        matches!(command.name(), "[" | "test" | "mountpoint" | "findmnt" | "grep" | "ls" | "stat" | "df")
            && command.operands().any(is_storage)
    }
}

fn probes_kubelet(command: &Command) -> bool {
    match command.name() {
        "systemctl" => {
            command.has_any(&["is-active", "status", "show"])
                && units(command).iter().any(|unit| matches!(*unit, "kubelet" | "nodeadm-run"))
        }
        "pgrep" | "pidof" => command.has("kubelet"),
        "curl" | "wget" | "nc" => command.mentions("10248") || command.mentions("10250"),
        "kubectl" => command.has("get") && command.has_any(&["node", "nodes", "no"]),
        _ => false,
    }
}

fn reboots(command: &Command) -> bool {
    match command.name() {
        "reboot" => true,
        "systemctl" => command.has("reboot"),
        "shutdown" => command.has("-r") && command.has("now"),
        _ => false,
    }
}

fn units(command: &Command) -> Vec<&str> {
    command.operands().map(|unit| unit.trim_end_matches(".service")).collect()
}

fn started(command: &Command) -> Vec<&str> {
    let starts =
        command.has_any(&["start", "restart", "reload-or-restart"]) || (command.has("enable") && command.has("--now"));
    if starts && matches!(command.name(), "systemctl" | "service") { units(command) } else { Vec::new() }
}

/// The service that a unit file, or a drop-in for it, belongs to.
fn unit_of(path: &str) -> Option<&str> {
    let (_, name) = path.split_once("/systemd/system/")?;
    name.strip_suffix(".service").or_else(|| Some(name.split_once(".service.d/")?.0))
}

fn awaited_step(unit: &str) -> Option<Step> {
    let settings = unit.lines().filter_map(|line| line.split_once('='));
    let after = settings.filter(|(key, _)| key.trim() == "After").flat_map(|(_, units)| units.split_whitespace());
    let step = |unit: &str| match unit {
        "nodeadm-run.service" => Some(Step::Nodeadm),
        "cloud-final.service" | "cloud-init.target" => Some(Step::CloudInit),
        _ => None,
    };
    after.filter_map(step).max()
}
