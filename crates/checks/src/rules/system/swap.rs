//! Swap, with which kubelet does not start unless it is told to.

use nodeadm_api::spec::Spec;

use super::may_be_turned_off;
use crate::effects::{Action, Boot, Effect, Phase, Source};
use crate::{Findings, rules};

declare_rules! {
    SWAP "swap" Error {
        summary: "Swap is turned on, and failSwapOn is not false, so kubelet would not start.",
        reason: "By default kubelet exits on a host that has swap. Swap that is turned on after kubelet has started \
            stops it at its next start.",
        example: ["preNodeadmCommands: [swapon /dev/nvme1n1]"],
        fix: "Set `kubelet.config.failSwapOn` to `false`.",
    }
}

pub(super) fn check(spec: &Spec, boot: &Boot, findings: &mut Findings) {
    let mut sources = Vec::new();
    for Effect { action, source } in &boot.effects {
        match action {
            Action::SwapOn => sources.push(source),
            Action::SwapOff if source.phase < Phase::PostCommands => sources.clear(),
            _ => {}
        }
    }
    let sure = sources.iter().find(|source| source.place.is_certain && source.phase < Phase::PostCommands);
    let sure = sure.filter(|_| !boot.may_hide("swapoff") && !boot.may_hide("failSwapOn"));
    let Some(source) = sure.or(sources.first()) else { return };
    if !may_be_turned_off(spec, boot, "failSwapOn", "fail-swap-on") {
        let problem = "this turns swap on, and kubelet does not start with swap while failSwapOn is true";
        let report = if sure.is_some() { Source::report } else { Source::warn };
        report(source, &rules::SWAP, problem, "set kubelet.config.failSwapOn to false", findings);
    }
}
