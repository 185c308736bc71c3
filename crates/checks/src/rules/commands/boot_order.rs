//! Commands that wait for what comes after them, or that start it too soon.

use std::collections::BTreeSet;

use nodeadm_api::spec::Spec;

use crate::Findings;
use crate::effects::systemd::{CONTAINERD, KUBELET, NODEADM_RUN, Step, full_name};
use crate::effects::{Action, Agent, Boot, Command, Effect, Phase, Source};
use crate::rules::system::local_storage::{self, LocalStorage};
use crate::rules::{COMMAND_DEADLOCK, COMMAND_DOUBTFUL};

declare_rules! {
    COMMAND_DEADLOCK "command-deadlock" Error {
        summary: "A command waits for something that waits for it.",
        reason: "Pre-commands run inside cloud-init and before kubelet. One that waits for either of them hangs, and \
            the node never joins.",
        example: ["preNodeadmCommands: [cloud-init status --wait]"],
        fix: "Remove the wait, move the command to `postNodeadmCommands`, or start the unit with `--no-block`.",
    }
}

/// What the effects that were read so far have set up.
struct Progress<'a> {
    /// The units that were started without waiting, and that are ordered after the commands.
    queued_units: BTreeSet<&'a str>,
    /// What nodeadm has yet to mount.
    pending_storage: Option<LocalStorage>,
    is_containerd_started: bool,
    is_kubelet_started: bool,
}

pub(super) fn check(spec: &Spec, boot: &Boot, findings: &mut Findings) {
    let mut progress = Progress {
        queued_units: BTreeSet::new(),
        pending_storage: LocalStorage::of(spec),
        is_containerd_started: false,
        is_kubelet_started: false,
    };
    for Effect { action, source } in &boot.effects {
        if !source.place.is_background && source.phase != Phase::NextBoot {
            report_deadlock(action, source, &progress, findings);
        }
        if !source.place.is_background && source.phase == Phase::PreCommands {
            report_too_early(action, source, &progress, findings);
        }
        progress.is_containerd_started |= starts_containerd(action);
        progress.is_kubelet_started |= starts_kubelet(action);
        progress.pending_storage.take_if(|_| local_storage::sets_up_disks(action));
        if let Action::Start { unit, follows: Some(_), .. } = action {
            progress.queued_units.insert(unit);
        }
    }
}

fn starts_kubelet(action: &Action) -> bool {
    matches!(action, Action::Start { unit, .. } if unit == KUBELET) || action.runs_nodeadm("run")
}

fn starts_containerd(action: &Action) -> bool {
    starts_kubelet(action)
        || matches!(action, Action::RunUnread { .. })
        || matches!(action, Action::Start { unit, .. } if [CONTAINERD, "docker.service"].contains(&unit.as_str()))
}

fn report_too_early(action: &Action, source: &Source, progress: &Progress, findings: &mut Findings) {
    let (problem, fix) = match action.command() {
        _ if starts_kubelet(action) => (
            "this starts the node before the later commands, and before nodeadm would",
            "remove it: it starts by itself",
        ),
        Some(command) if reboots(command) && source.agent == Agent::Command => (
            "commands run once, so after a reboot among them kubelet may stay held back",
            "bake the change into the AMI",
        ),
        Some(command) if command.name() == "kubectl" && command.has("wait") => {
            ("the Node cannot exist until these commands end", "use postNodeadmCommands")
        }
        Some(command) if asks_containerd(command) && !progress.is_containerd_started => {
            ("containerd is not running yet, so this would fail", "run systemctl start containerd first")
        }
        _ => return,
    };
    source.warn(&COMMAND_DOUBTFUL, problem, fix, findings);
}

fn report_deadlock(action: &Action, source: &Source, progress: &Progress, findings: &mut Findings) {
    match action {
        Action::Start { unit, waits: true, .. } if unit == NODEADM_RUN => {
            let problem = "nodeadm-run waits for this command, so the node would never finish";
            source.report(&COMMAND_DEADLOCK, problem, "remove it: it starts by itself", findings);
        }
        Action::Start { waits: true, follows: Some(step), .. }
            if source.phase == Phase::PreCommands || *step == Step::Nodeadm =>
        {
            let problem = "this waits for a unit that is ordered after nodeadm, cloud-init or multi-user.target, which \
                waits for this command";
            source.warn(&COMMAND_DEADLOCK, problem, "add --no-block", findings);
        }
        Action::Run(command) if waits_for_cloud_init(command) && source.phase == Phase::PreCommands => {
            let problem = "cloud-init waits for this command, so the node would never join";
            source.report(&COMMAND_DEADLOCK, problem, "remove it", findings);
        }
        Action::Run(command) if command.has("is-system-running") && command.has("--wait") => {
            let problem = "this waits for the end of the boot, which comes only after these commands have ended";
            source.warn(&COMMAND_DEADLOCK, problem, "remove the wait", findings);
        }
        Action::Run(command) => {
            let Some(what) = polled_in_vain(command, source, progress) else { return };
            let problem = format!("this waits for {what}, which comes only after these commands have ended");
            source.warn(&COMMAND_DEADLOCK, problem, "use postNodeadmCommands", findings);
        }
        _ => {}
    }
}

fn waits_for_cloud_init(command: &Command) -> bool {
    command.name() == "cloud-init" && command.has("status") && command.has_any(&["--wait", "-w"])
}

/// What a loop asks for again and again, and cannot get before the commands end.
fn polled_in_vain(command: &Command, source: &Source, progress: &Progress) -> Option<&'static str> {
    let is_queued = |unit: &str| progress.queued_units.contains(&*full_name(unit));
    if !source.place.is_polled || progress.is_kubelet_started || source.phase >= Phase::PostCommands {
        return None;
    }
    Some(match command.name() {
        _ if probes_kubelet(command) => "kubelet",
        _ if source.phase == Phase::Daemons => return None,
        _ if progress.pending_storage.as_ref().is_some_and(|storage| storage.is_probed_by(command)) => {
            "the mount of instance.localStorage"
        }
        "systemctl" if command.has("is-active") && command.operands().any(is_queued) => "a unit that follows nodeadm",
        "[" | "test" if command.has("/var/lib/cloud/instance/boot-finished") => "the end of cloud-init",
        _ => return None,
    })
}

fn probes_kubelet(command: &Command) -> bool {
    match command.name() {
        "systemctl" => {
            command.has_any(&["is-active", "status", "show"])
                && command.operands().any(|unit| [KUBELET, NODEADM_RUN].contains(&&*full_name(unit)))
        }
        "pgrep" | "pidof" => command.has("kubelet"),
        "curl" | "wget" | "nc" => command.mentions("10248") || command.mentions("10250"),
        "kubectl" => command.has("get") && command.has_any(&["node", "nodes", "no"]),
        _ => false,
    }
}

fn asks_containerd(command: &Command) -> bool {
    matches!(command.name(), "ctr" | "nerdctl" | "crictl") && command.has_any(&["import", "load", "pull", "run", "tag"])
}

fn reboots(command: &Command) -> bool {
    match command.name() {
        "reboot" => true,
        "systemctl" => command.has("reboot"),
        "shutdown" => command.has("-r") && command.has("now"),
        _ => false,
    }
}
