//! The units that make a node, and the spec's own unit files.

use crate::Findings;
use crate::effects::systemd::{self, CONTAINERD, KUBELET, NODEADM_CONFIG, NODEADM_RUN, Setting, Verb};
use crate::effects::{Action, Agent, Boot, Effect, Gap, Phase, UNKNOWN};
use crate::rules::{UNIT_FILE, UNIT_STOPPED};

declare_rules! {
    UNIT_STOPPED "unit-stopped" Error {
        summary: "nodeadm, kubelet or containerd is stopped, disabled or masked, and stays so.",
        reason: "`nodeadm-run` starts containerd and kubelet on every boot, after the pre-commands. Without any of \
            them the node does not join, or does not come back from a reboot.",
        example: ["preNodeadmCommands: [systemctl disable --now nodeadm-run]"],
        fix: "Remove the command. nodeadm waits for the pre-commands by itself, and takes more settings from \
            `/etc/eks/nodeadm.d`.",
    }
    UNIT_FILE "unit-file" Warning {
        summary: "systemd ignores or refuses a unit file, or the file takes kubelet's flags away.",
        reason: "systemd only logs a setting that it ignores. A unit that it refuses does not start, and kubelet cannot \
            join without the flags that nodeadm works out.",
        example: [
            "files:",
            "- path: /etc/systemd/system/containerd.service.d/limits.conf",
            "  content: LimitNOFILE=1048576",
        ],
        fix: "Change the file as the message says. Give kubelet's flags in `kubelet.flags`.",
    }
}

const FLAGS_VARIABLE: &str = "NODEADM_KUBELET_ARGS";

pub(super) fn check(boot: &Boot, findings: &mut Findings) {
    for unit in [NODEADM_RUN, NODEADM_CONFIG, KUBELET, CONTAINERD] {
        check_still_runs(unit, boot, findings);
    }
    check_files(boot, findings);
    for unit in [KUBELET, CONTAINERD] {
        check_daemon(unit, &systemd::settings_of(&boot.files, unit), boot, findings);
    }
}

fn check_still_runs(name: &str, boot: &Boot, findings: &mut Findings) {
    let (mut stopped, mut masked, mut disabled) = (None, None, None);
    let (is_nodeadm, mut is_started_by_hand) = (name.starts_with("nodeadm"), false);
    // A service may stop kubelet for a reason of its own, such as a coming interruption.
    for Effect { action, source } in boot.effects.iter().filter(|effect| effect.source.agent != Agent::Service) {
        is_started_by_hand |=
            action.runs_nodeadm("run") || matches!(action, Action::Start { unit, .. } if unit == KUBELET);
        match action {
            Action::Start { unit, .. } if unit == name => stopped = None,
            Action::Control { verb, unit } if unit == name => match verb {
                // Stopping nodeadm cancels its start. It starts the daemons itself, after the pre-commands.
                Verb::Stop if is_nodeadm == (source.phase < Phase::PostCommands) => stopped = Some(source),
                Verb::Mask => masked = Some(source),
                Verb::Unmask => masked = None,
                Verb::Disable if is_nodeadm => disabled = Some(source),
                Verb::Enable => disabled = None,
                _ => {}
            },
            _ if !is_nodeadm && action.runs_nodeadm("run") => stopped = None,
            _ => {}
        }
    }
    let (source, what) = match (stopped, masked, disabled) {
        (Some(source), ..) if is_nodeadm => (source, "cancels the start of"),
        (_, Some(source), _) => (source, "masks"),
        (Some(source), ..) => (source, "stops"),
        (.., Some(source)) => (source, "disables"),
        _ => return,
    };
    let is_fatal = source.phase == Phase::PreCommands && what != "disables" && name != NODEADM_CONFIG;
    let problem = |consequence: &str| format!("this {what} {name}, so {consequence}");
    let fix = if what == "stops" { "start it again afterwards" } else { "remove it" };
    if is_fatal && !is_started_by_hand && !boot.may_hide(name.trim_end_matches(".service")) && !boot.may_hide("nodeadm")
    {
        source.report(&UNIT_STOPPED, problem("the node would not join"), fix, findings);
    } else if is_fatal && is_nodeadm {
        source.warn(
            &UNIT_STOPPED,
            problem("no post-command would run, and the node would not report success"),
            fix,
            findings,
        );
    } else {
        source.warn(
            &UNIT_STOPPED,
            problem("the node would not stay Ready, at the latest after a reboot"),
            fix,
            findings,
        );
    }
}

fn check_files(boot: &Boot, findings: &mut Findings) {
    for (path, file) in boot.files.iter().filter(|(_, file)| file.gap.is_none()) {
        let Some((unit, is_drop_in)) = systemd::unit_of(path) else { continue };
        let settings = systemd::settings_in(file);
        let is_unit_file = systemd::full_name(unit) == unit && (!is_drop_in || path.ends_with(".conf"));
        if is_unit_file && !file.has_unknown_values && settings.first().is_some_and(|setting| !setting.is_in_section) {
            let problem = "systemd ignores a setting that stands before the first section";
            file.source.warn(&UNIT_FILE, problem, "start the file with its section, such as [Service]", findings);
        } else if is_drop_in && !path.ends_with(".conf") && settings.iter().any(|setting| setting.is_in_section) {
            let problem = "systemd reads only the drop-ins whose name ends in .conf";
            file.source.at_path().warn(&UNIT_FILE, problem, "rename it", findings);
        } else if is_drop_in && [KUBELET, CONTAINERD].contains(&&*format!("{unit}.service")) {
            let fix = format!("name the folder {unit}.service.d");
            file.source.at_path().warn(&UNIT_FILE, "systemd does not read this folder", fix, findings);
        }
    }
}

fn check_daemon(unit: &str, settings: &[Setting], boot: &Boot, findings: &mut Findings) {
    if settings.iter().any(|setting| setting.file.gap.is_some_and(|gap| gap != Gap::Edited)) {
        return;
    }
    // The AMI's own unit has one command, and an empty value clears the list.
    let mut has_command = systemd::file_of(&boot.files, unit).is_none();
    let commands = settings.iter().filter(|setting| setting.key == "ExecStart" && setting.is_in_section);
    for setting in commands.clone() {
        if std::mem::replace(&mut has_command, !setting.value.is_empty()) && has_command {
            let problem = format!("this gives {unit} a second ExecStart, so systemd would not start it");
            return setting.file.source.warn(&UNIT_FILE, problem, "put an empty ExecStart= before it", findings);
        }
    }
    if unit != KUBELET {
        return;
    }
    let lacks_flags = |line: &str| {
        let is_kubelet = line.split(' ').next().is_some_and(|program| program.ends_with("/kubelet"));
        is_kubelet && ![FLAGS_VARIABLE, "kubeconfig"].iter().any(|it| line.contains(it)) && !line.contains(UNKNOWN)
    };
    if let Some(setting) = commands.last().filter(|setting| lacks_flags(&setting.value)) {
        let problem = format!("this starts kubelet without ${FLAGS_VARIABLE}, so the node would not join");
        setting.file.source.warn(&UNIT_FILE, problem, "remove it, and use spec.kubelet.flags", findings);
    }
    for setting in
        settings.iter().filter(|it| it.key == "Environment" && it.value.contains(&format!("{FLAGS_VARIABLE}=")))
    {
        let problem = format!("nodeadm's environment file wins over this {FLAGS_VARIABLE}");
        setting.file.source.warn(&UNIT_FILE, problem, "use spec.kubelet.flags", findings);
    }
}
