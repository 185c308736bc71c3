//! Packages that dnf would not install, or should not remove.

use std::collections::BTreeSet;

use crate::Findings;
use crate::effects::{Action, Boot, Command, Effect, UNKNOWN};
use crate::rules::COMMAND_DOUBTFUL;

const OLD_PACKAGES: [&str; 6] = ["epel-release", "yum-cron", "ntp", "python2", "python2-pip", "python27"];
/// The AMI has a `-minimal` package that conflicts with each of these.
const CONFLICTING_PACKAGES: [&str; 3] = ["curl", "libcurl", "gnupg2"];
const NEEDED_PACKAGES: [&str; 2] = ["containerd", "runc"];
const VERBS_THAT_ASK: &str = "install localinstall groupinstall reinstall update upgrade upgrade-minimal downgrade distro-sync remove erase swap";

pub(super) fn check(boot: &Boot, findings: &mut Findings) {
    let is_yes_configured =
        boot.files.iter().any(|(path, file)| path.ends_with(".conf") && file.text().contains("assumeyes"))
            || boot.commands().any(|(command, _)| command.mentions("assumeyes="));
    let is_runtime_installed = boot.effects.iter().any(|effect| match &effect.action {
        Action::Install { package, .. } => NEEDED_PACKAGES.iter().any(|needed| package.contains(needed)),
        _ => false,
    });
    let mut replaced = BTreeSet::new();
    for Effect { action, source } in &boot.effects {
        let (problem, fix) = match action {
            Action::Run(command) if !is_yes_configured && asks_for_confirmation(command) => {
                (format!("{} asks for confirmation, and fails since nobody answers", command.name()), "add -y".into())
            }
            Action::Uninstall(package) if NEEDED_PACKAGES.contains(&package.as_str()) && !is_runtime_installed => {
                (format!("without {package} the node runs no pod"), "keep it".into())
            }
            Action::Install { package, .. } if package.contains("epel-release-latest") => {
                ("EPEL does not install on Amazon Linux 2023".into(), "leave it out".into())
            }
            Action::Uninstall(package) | Action::Install { package, may_replace: true, .. } => {
                replaced.insert(package.trim_end_matches("-minimal").trim_end_matches("-full"));
                continue;
            }
            Action::Install { package, may_skip: false, .. } => match package.as_str() {
                name if CONFLICTING_PACKAGES.contains(&name) && !replaced.contains(name) => (
                    format!("{name} conflicts with the AMI's {name}-minimal, so nothing would be installed"),
                    format!("leave {name} out, or add --allowerasing"),
                ),
                name if OLD_PACKAGES.contains(&name) => (
                    format!("Amazon Linux 2023 has no package {name}, so nothing would be installed"),
                    "leave it out".into(),
                ),
                _ => continue,
            },
            _ => continue,
        };
        source.warn(&COMMAND_DOUBTFUL, problem, fix, findings);
    }
}

fn asks_for_confirmation(command: &Command) -> bool {
    let is_answered = || {
        let may_be_options = |word: &String| word.starts_with(UNKNOWN) && word.chars().count() == 1;
        command.has_switch('y')
            || command.mentions("assume")
            || command.input.is_some()
            || command.arguments().iter().any(may_be_options)
    };
    matches!(command.name(), "dnf" | "yum")
        && command.operands().take(2).any(|verb| VERBS_THAT_ASK.split(' ').any(|asking| asking == verb))
        && !command.has_any(&["list", "info", "updateinfo"])
        && !is_answered()
}
