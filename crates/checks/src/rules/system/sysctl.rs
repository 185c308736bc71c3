//! Kernel settings that kubelet or the pods' network depends on.

use nodeadm_api::spec::Spec;

use super::may_be_turned_off;
use crate::effects::paths::split;
use crate::effects::{Action, Boot, Source};
use crate::{Findings, rules};

declare_rules! {
    SYSCTL "sysctl" Warning {
        summary: "A kernel setting is given another value than kubelet or the pods' network requires.",
        reason: "nodeadm sets `protectKernelDefaults`, with which kubelet exits unless six kernel settings have the \
            values that it wants. Without IP forwarding the node is Ready, but its pods reach nothing.",
        example: ["preNodeadmCommands: [sysctl -w vm.overcommit_memory=2]"],
        fix: "Leave that setting out. For kubelet's six, you can also set `kubelet.config.protectKernelDefaults` to \
            `false`.",
    }
}

const REQUIRED_BY_KUBELET: [(&str, i64); 6] = [
    ("vm.overcommit_memory", 1),
    ("vm.panic_on_oom", 0),
    ("kernel.panic", 10),
    ("kernel.panic_on_oops", 1),
    ("kernel.keys.root_maxkeys", 1_000_000),
    ("kernel.keys.root_maxbytes", 25_000_000),
];
const REQUIRED_BY_IPV4: [(&str, i64); 2] = [("net.ipv4.ip_forward", 1), ("net.ipv4.conf.all.forwarding", 1)];
const REQUIRED_BY_IPV6: [(&str, i64); 2] = [("net.ipv6.conf.all.forwarding", 1), ("net.ipv6.conf.all.disable_ipv6", 0)];

pub(super) fn check(spec: &Spec, is_ipv6: bool, boot: &Boot, findings: &mut Findings) {
    let mut report = |(key, required): (&str, i64), consequence: &str, is_lifted: &dyn Fn() -> bool| {
        for source in other_values(boot, key, required).filter(|_| !is_lifted()) {
            let problem = format!("{consequence} unless {key} is {required}, and this sets another value");
            source.warn(&rules::SYSCTL, problem, "leave that setting out", findings);
        }
    };
    let is_unprotected = || may_be_turned_off(spec, boot, "protectKernelDefaults", "protect-kernel-defaults");
    for setting in REQUIRED_BY_KUBELET {
        report(setting, "kubelet does not start", &is_unprotected);
    }
    for setting in REQUIRED_BY_IPV4.into_iter().chain(REQUIRED_BY_IPV6.into_iter().filter(|_| is_ipv6)) {
        report(setting, "pods cannot reach the network", &|| false);
    }
}

/// What gives the key another value: the last command that sets it, and the last of the files that every boot reads.
fn other_values<'a>(boot: &'a Boot, wanted: &'a str, required: i64) -> impl Iterator<Item = &'a Source> {
    let settings = boot.effects.iter().filter_map(move |effect| match &effect.action {
        Action::SetKernelValue { key, value, file } if key == wanted => Some((file, value, &*effect.source)),
        _ => None,
    });
    let by_command = settings.clone().rfind(|(file, ..)| file.is_none());
    let is_kept =
        |path: &str| !boot.effects.iter().any(|it| matches!(&it.action, Action::Remove(gone) if gone == path));
    // The files are read in the order of their names, and /etc/sysctl.conf last.
    let order = |path: &'a str| (path == "/etc/sysctl.conf", split(path).1);
    let by_file = settings.filter(|(file, ..)| file.is_some()).max_by_key(|(file, ..)| file.as_deref().map(order));
    let by_file = by_file
        .filter(|(file, ..)| file.as_deref().is_some_and(|path| boot.files.get(path).is_some() || is_kept(path)));
    let differs = move |value: &str| value.split_whitespace().next()?.parse::<i64>().ok().map(|it| it != required);
    by_file.into_iter().chain(by_command).filter(move |(_, value, _)| differs(value) == Some(true)).map(|(.., it)| it)
}
