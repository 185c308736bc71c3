//! The units that make a node, and the spec's own unit files.

use std::slice;

use super::unread::installs_docker;
use crate::Findings;
use crate::effects::systemd::{self, CONTAINERD, KUBELET, NODEADM_CONFIG, NODEADM_RUN, Section, Setting, Step, Verb};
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
    for Effect { action, source } in &boot.effects {
        is_started_by_hand |=
            action.runs_nodeadm("run") || matches!(action, Action::Start { unit, .. } if unit == KUBELET);
        match action {
            Action::Start { unit, .. } if unit == name || unit.contains(UNKNOWN) => stopped = None,
            Action::Control { verb: Verb::Unmask, unit } if unit == name || unit.contains(UNKNOWN) => masked = None,
            // A service may stop kubelet for a reason of its own, such as a coming interruption.
            _ if source.agent == Agent::Service => {}
            Action::Control { verb, unit } if unit == name => match verb {
                // Stopping nodeadm cancels its start. It starts the daemons itself, after the pre-commands.
                Verb::Stop if is_nodeadm == (source.phase < Phase::PostCommands) => stopped = Some(source),
                Verb::Mask => masked = Some(source),
                Verb::Disable if is_nodeadm => disabled = Some(source),
                Verb::Enable => disabled = None,
                _ => {}
            },
            _ if !is_nodeadm && action.runs_nodeadm("run") => stopped = None,
            _ => {}
        }
    }
    let (source, what, fix, spoils_first_boot) = match (stopped, masked, disabled) {
        (Some(source), ..) if is_nodeadm => (source, "cancels the start of", "remove it", true),
        (_, Some(source), _) => (source, "masks", "remove it", true),
        (Some(source), ..) => (source, "stops", "start it again afterwards", true),
        (.., Some(source)) => (source, "disables", "remove it", false),
        _ => return,
    };
    let is_fatal = spoils_first_boot && source.phase == Phase::PreCommands && name != NODEADM_CONFIG;
    let may_be_undone =
        is_started_by_hand || boot.may_hide(name.trim_end_matches(".service")) || boot.may_hide("nodeadm");
    let problem = |consequence: &str| format!("this {what} {name}, so {consequence}");
    if is_fatal && !may_be_undone {
        return source.report(&UNIT_STOPPED, problem("the node would not join"), fix, findings);
    }
    let consequence = if is_fatal && is_nodeadm {
        "no post-command would run, and the node would not report success"
    } else {
        "the node would not stay Ready, at the latest after a reboot"
    };
    source.warn(&UNIT_STOPPED, problem(consequence), fix, findings);
}

fn check_files(boot: &Boot, findings: &mut Findings) {
    for (path, file) in boot.files.iter().filter(|(_, file)| file.gap.is_none()) {
        let Some((unit, is_drop_in)) = systemd::unit_of(path) else { continue };
        let settings = systemd::settings_in(file);
        let is_unit_file = systemd::full_name(unit) == unit && (!is_drop_in || path.ends_with(".conf"));
        let is_misplaced = |setting: &Setting| match setting.section {
            None => !file.has_unknown_values && !file.is_addition,
            Some(Section::Other) => false,
            Some(_) => ["Exec", "Environment", "Limit"].iter().any(|start| setting.key.starts_with(start)),
        };
        if is_unit_file && settings.iter().any(is_misplaced) {
            let problem = "systemd ignores a setting that stands outside its section";
            file.source.warn(&UNIT_FILE, problem, "put its section, such as [Service], before it", findings);
        } else if is_drop_in && unit == "nodeadm.service" && systemd::file_of(&boot.files, unit).is_none() {
            let problem = "the AMI has no nodeadm.service, and nodeadm first runs before any file is written";
            file.source.at_path().warn(&UNIT_FILE, problem, "use spec.proxy or spec.instance.environment", findings);
        } else if is_drop_in && !path.ends_with(".conf") && settings.iter().any(|setting| setting.section.is_some()) {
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
    let is_late = |setting: &&Setting| systemd::step_followed(slice::from_ref(setting)) == Some(Step::Nodeadm);
    if let Some(setting) = settings.iter().find(is_late) {
        let problem = format!("nodeadm waits for {unit} to start, and this has it wait for nodeadm");
        setting.file.source.warn(&UNIT_FILE, problem, "remove that from After=", findings);
    }
    let needs_docker = |setting: &&Setting| setting.key == "Requires" && setting.value.contains("docker.service");
    if let Some(setting) = settings.iter().find(needs_docker)
        && !boot.effects.iter().any(|effect| installs_docker(&effect.action))
    {
        let problem = format!("the AMI has no Docker, so systemd would not start {unit}");
        setting.file.source.warn(&UNIT_FILE, problem, "remove it from Requires=", findings);
    }
    // The AMI's own unit has one command, and an empty value clears the list.
    let mut has_command = systemd::file_of(&boot.files, unit).is_none();
    let commands =
        settings.iter().filter(|setting| setting.key == "ExecStart" && setting.section == Some(Section::Other));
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
        // In braces, systemd makes one argument of all the flags.
        is_kubelet
            && !line.contains(&format!("${FLAGS_VARIABLE}"))
            && !line.contains("kubeconfig")
            && !line.contains(UNKNOWN)
    };
    if let Some(setting) = commands.clone().next_back().filter(|setting| lacks_flags(&setting.value)) {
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
