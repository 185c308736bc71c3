//! Swap, with which kubelet does not start unless it is told to.

use nodeadm_api::spec::Spec;

use super::{CommandList, may_be_turned_off};
use crate::rules::host::written::FileText;
use crate::shell::Command;
use crate::{Certainty, Findings, rules};
use nodeadm_node::FieldPath;

declare_rules! {
    SWAP "swap" Error {
        summary: "Swap is turned on, and failSwapOn is not false, so kubelet would not start.",
        reason: "By default kubelet exits on a host that has swap. Swap that is turned on after kubelet has started \
            stops it at its next start.",
        example: ["preNodeadmCommands: [swapon /dev/nvme1n1]"],
        fix: "Set `kubelet.config.failSwapOn` to `false`.",
    }
}

pub(super) fn check(spec: &Spec, files: &[FileText], lists: &[CommandList], findings: &mut Findings) {
    // Each place that turns swap on, and whether it is sure to do so before kubelet starts.
    let mut places: Vec<(FieldPath, bool)> = Vec::new();
    for (index, mount) in spec.mounts.iter().enumerate() {
        let field = |at: usize| mount.get(at).map_or("", String::as_str);
        if field(2) == "swap" && !field(3).split(',').any(|option| option == "noauto") {
            // cloud-init skips a name such as `ephemeral0` if the instance has no such disk.
            let is_sure = field(0).contains(['/', '=']) && lists[0].is_parsed;
            places.push((FieldPath::of("mounts").index(index), is_sure));
        }
    }
    for list in lists {
        for command in &list.commands {
            if command.name() == "swapoff" && list.is_before_kubelet {
                places.clear();
            } else if turns_on(command) {
                let is_sure = list.is_before_kubelet && command.place.is_certain && command.operands().next().is_some();
                places.push((list.path(command), is_sure));
            }
        }
    }
    if places.is_empty() || may_be_turned_off(spec, files, lists, "failSwapOn", "fail-swap-on") {
        return;
    }
    for (path, is_sure) in places {
        findings.add_as(
            if is_sure { Certainty::Sure } else { Certainty::Unsure },
            &rules::SWAP,
            &path,
            "this turns swap on, and kubelet does not start with swap while failSwapOn is true",
            "set kubelet.config.failSwapOn to false",
        );
    }
}

fn turns_on(command: &Command) -> bool {
    let only_shows =
        command.mentions("--show") || command.has_any(&["-s", "--summary", "-h", "--help", "-V", "--version"]);
    command.name() == "swapon" && !command.arguments().is_empty() && !only_shows
}
