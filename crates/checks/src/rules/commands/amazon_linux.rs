//! Commands that were written for Amazon Linux 2, or for another system.

use super::{CommandFault, CommandList};
use crate::rules::host::written::FileText;
use crate::rules::{COMMAND_AL2, COMMAND_DOUBTFUL};
use crate::shell::{Command, UNKNOWN};

declare_rules! {
    COMMAND_AL2 "command-al2" Error {
        summary: "A command needs something that only Amazon Linux 2 has.",
        reason: "The command fails on Amazon Linux 2023. It is an error where the command is sure to run and its \
            failure ends the script.",
        example: ["preNodeadmCommands: [/etc/eks/bootstrap.sh my-cluster]"],
        fix: "Remove `bootstrap.sh`, and move its arguments to `kubelet`. Use `dnf` for `amazon-linux-extras`.",
    }
    COMMAND_DOUBTFUL "command-doubtful" Warning {
        summary: "A command may fail on Amazon Linux 2023, or upsets the boot order.",
        reason: "The command relies on a program, package or file that the stock AMI lacks, or it starts kubelet early \
            or reboots. Your own image may differ.",
        example: ["preNodeadmCommands: [docker pull busybox]"],
        fix: "Change the command as the message says.",
    }
}

/// Files that only the Amazon Linux 2 AMI has or reads, and the field that takes the place of each.
const OLD_FILES: [(&str, &str); 7] = [
    ("/etc/kubernetes/kubelet/kubelet-config.json", "kubelet.config"),
    ("/etc/eks/bootstrap.sh", "kubelet"),
    ("/etc/eks/max-pods-calculator.sh", "kubelet.podCapacity"),
    ("/etc/eks/containerd/containerd-config.toml", "containerd.config"),
    ("/etc/systemd/system/kubelet.service.d/10-kubelet-args.conf", "kubelet.flags"),
    ("/etc/systemd/system/kubelet.service.d/30-kubelet-extra-args.conf", "kubelet.flags"),
    ("/etc/sysconfig/kubelet", "kubelet.flags"),
];
const OLD_PACKAGES: [&str; 6] = ["epel-release", "yum-cron", "ntp", "python2", "python2-pip", "python27"];
/// The AMI has a `-minimal` package that conflicts with each of these.
const CONFLICTING_PACKAGES: [&str; 2] = ["curl", "gnupg2"];
const EXTRA_ARGUMENTS: &str = "KUBELET_EXTRA_ARGS";

/// What the spec has added to the AMI so far.
pub(super) struct InstalledSoftware {
    has_docker: bool,
    swapped_packages: Vec<&'static str>,
    /// A unit of the user's own passes `KUBELET_EXTRA_ARGS` on.
    reads_extra_arguments: bool,
}

impl InstalledSoftware {
    pub(super) fn new(files: &[FileText], lists: &[CommandList]) -> InstalledSoftware {
        let texts =
            files.iter().map(FileText::known_text).chain(lists.iter().flat_map(|list| list.items).map(String::as_str));
        let reads = |text: &str| text.contains("ExecStart=") && text.contains(&format!("${EXTRA_ARGUMENTS}"));
        InstalledSoftware {
            has_docker: files.iter().any(|file| file.path.ends_with("bin/docker")),
            swapped_packages: Vec::new(),
            reads_extra_arguments: texts.into_iter().any(reads),
        }
    }

    pub(super) fn fault(&mut self, command: &Command) -> Option<CommandFault> {
        let doubtful = |problem: &str, fix: &str| Some(CommandFault::likely(&COMMAND_DOUBTFUL, problem, fix));
        if command.words.first().is_some_and(|program| program == "/etc/eks/bootstrap.sh") {
            let fix = "remove it, and move its arguments to spec.kubelet";
            return Some(CommandFault::sure(&COMMAND_AL2, "on Amazon Linux 2023 bootstrap.sh only fails", fix));
        }
        if self.sets_extra_arguments(command) {
            return doubtful("nothing on Amazon Linux 2023 reads KUBELET_EXTRA_ARGS", "use spec.kubelet.flags");
        }
        if let Some((file, field)) = old_file(command) {
            return doubtful(
                &format!("{file} belongs to Amazon Linux 2, and does nothing here"),
                &format!("use spec.{field}"),
            );
        }
        let starts_docker =
            command.has_any(&["start", "restart", "enable"]) && command.has_any(&["docker", "docker.service"]);
        match command.name() {
            "amazon-linux-extras" => Some(CommandFault::sure(
                &COMMAND_AL2,
                "Amazon Linux 2023 has no amazon-linux-extras",
                "use dnf install",
            )),
            "apt" | "apt-get" if command.place.is_certain => doubtful("Amazon Linux 2023 has no apt", "use dnf"),
            "dnf" | "yum" => self.packages(command),
            name @ ("docker" | "systemctl" | "service") if !self.has_docker && (name == "docker" || starts_docker) => {
                doubtful("the AMI has no Docker", "use ctr or nerdctl, or install it first")
            }
            "curl" | "wget" if lacks_metadata_token(command) => {
                doubtful("Amazon Linux 2023 needs a token for instance metadata", "use ec2-metadata")
            }
            _ => None,
        }
    }

    fn sets_extra_arguments(&self, command: &Command) -> bool {
        let is_in_file = || {
            let is_set = command.printed().contains(&format!("{EXTRA_ARGUMENTS}="))
                || (command.name() == "sed" && command.mentions(EXTRA_ARGUMENTS));
            is_set && command.written().iter().any(|file| file.starts_with("/etc/"))
        };
        !self.reads_extra_arguments && (command.assigned.iter().any(|name| name == EXTRA_ARGUMENTS) || is_in_file())
    }

    fn packages(&mut self, command: &Command) -> Option<CommandFault> {
        let installs = command.has("install");
        self.has_docker |= installs && command.mentions("docker");
        let may_erase = command.has_any(&["--allowerasing", "swap", "remove"]);
        for package in CONFLICTING_PACKAGES {
            if may_erase && command.mentions(package) && !self.swapped_packages.contains(&package) {
                self.swapped_packages.push(package);
            }
        }
        if !installs || command.has_any(&["--skip-broken", "--setopt=strict=0"]) || command.mentions("--installroot") {
            return None;
        }
        let conflicts = |package: &&str| command.has(package) && !self.swapped_packages.contains(package);
        if let Some(package) = CONFLICTING_PACKAGES.into_iter().find(conflicts) {
            let problem =
                format!("{package} conflicts with the AMI's {package}-minimal, so nothing would be installed");
            return Some(CommandFault::likely(
                &COMMAND_DOUBTFUL,
                problem,
                format!("leave {package} out, or add --allowerasing"),
            ));
        }
        let package = OLD_PACKAGES.into_iter().find(|package| command.has(package))?;
        let problem = format!("Amazon Linux 2023 has no package {package}, so nothing would be installed");
        Some(CommandFault::likely(&COMMAND_DOUBTFUL, problem, "leave it out"))
    }
}

fn old_file(command: &Command) -> Option<(&'static str, &'static str)> {
    // These only print a path, or ask whether it is there.
    let only_names = matches!(command.name(), "echo" | "printf" | "logger" | ":" | "[" | "test" | "rm" | "command");
    let operands = if only_names { &[] } else { &command.words[..] };
    // A drop-in that is written whole works under any name.
    let outputs = command.outputs.iter().filter(|file| !file.ends_with(".conf"));
    let used: Vec<&String> =
        operands.iter().filter(|file| !(command.name() == "tee" && file.ends_with(".conf"))).chain(outputs).collect();
    // After a `cd`, this one is named without its folder.
    let is_named = |file: &str, word: &str| {
        word == file || (file.ends_with("/kubelet-config.json") && word == "kubelet-config.json")
    };
    OLD_FILES.into_iter().find(|(file, _)| used.iter().any(|word| is_named(file, word)))
}

fn lacks_metadata_token(command: &Command) -> bool {
    let may_be_header = |word: &String| word.starts_with(UNKNOWN) || word.to_lowercase().contains("metadata-token");
    command.mentions("169.254.169.254/")
        && !command.mentions("api/token")
        && !command.arguments().iter().any(may_be_header)
}
