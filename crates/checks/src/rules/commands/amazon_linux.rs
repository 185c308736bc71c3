//! Commands that were written for Amazon Linux 2, or for another system.

use crate::Findings;
use crate::effects::paths::absolute;
use crate::effects::systemd::Verb;
use crate::effects::{Action, Boot, Command, Effect, UNKNOWN};
use crate::rules::system::unread::installs_docker;
use crate::rules::{COMMAND_AL2, COMMAND_DOUBTFUL};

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
        reason: "The command relies on a program, package or file that the stock AMI lacks, asks a question that nobody \
            answers, starts kubelet early or reboots. Your own image may differ.",
        example: ["preNodeadmCommands: [docker pull busybox]"],
        fix: "Change the command as the message says.",
    }
}

const BOOTSTRAP: &str = "/etc/eks/bootstrap.sh";

pub(super) fn check(boot: &Boot, findings: &mut Findings) {
    let mut has_docker = boot.tests_for("docker");
    let has_extras = boot.files.iter().any(|(path, _)| path.ends_with("bin/amazon-linux-extras"));
    for Effect { action, source } in &boot.effects {
        has_docker |= installs_docker(action);
        let no_docker = (&COMMAND_DOUBTFUL, "the AMI has no Docker", "use ctr or nerdctl, or install it first");
        let (rule, problem, fix) = match action {
            Action::Start { unit, .. } | Action::Control { unit, verb: Verb::Enable }
                if unit == "docker.service" && !has_docker =>
            {
                no_docker
            }
            Action::Run(command) => match command.name() {
                "bootstrap.sh" if is_amis_bootstrap(command, boot) => (
                    &COMMAND_AL2,
                    "on Amazon Linux 2023 bootstrap.sh only fails",
                    "remove it, and move its arguments to spec.kubelet",
                ),
                "amazon-linux-extras" if !has_extras => {
                    (&COMMAND_AL2, "Amazon Linux 2023 has no amazon-linux-extras", "use dnf install")
                }
                "apt" | "apt-get" if source.place.is_certain => {
                    (&COMMAND_DOUBTFUL, "Amazon Linux 2023 has no apt", "use dnf")
                }
                "docker" if !has_docker => no_docker,
                "curl" | "wget" if lacks_metadata_token(command) => {
                    (&COMMAND_DOUBTFUL, "Amazon Linux 2023 needs a token for instance metadata", "use ec2-metadata")
                }
                _ => continue,
            },
            _ => continue,
        };
        source.report(rule, problem, fix, findings);
    }
}

fn is_amis_bootstrap(command: &Command, boot: &Boot) -> bool {
    absolute(&command.folder, &command.words[0]) == BOOTSTRAP && boot.files.get(BOOTSTRAP).is_none()
}

fn lacks_metadata_token(command: &Command) -> bool {
    let may_be_header = |word: &String| word.starts_with(UNKNOWN) || word.to_lowercase().contains("metadata-token");
    command.mentions("169.254.169.254/")
        && !command.mentions("api/token")
        && !command.arguments().iter().any(may_be_header)
}
