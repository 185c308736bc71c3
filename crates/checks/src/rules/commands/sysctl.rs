//! Kernel settings that kubelet insists on, since nodeadm sets `protectKernelDefaults`.

use std::collections::BTreeMap;

use nodeadm_api::spec::Spec;

use super::{CommandList, may_be_turned_off};
use crate::rules::host::files::normalised;
use crate::rules::host::written::FileText;
use crate::shell::Command;
use crate::{Findings, rules};
use nodeadm_node::FieldPath;

declare_rules! {
    SYSCTL "sysctl" Warning {
        summary: "A kernel setting is given another value than kubelet requires.",
        reason: "nodeadm sets `protectKernelDefaults`, with which kubelet exits unless six kernel settings have the \
            values that it wants.",
        example: ["preNodeadmCommands: [sysctl -w vm.overcommit_memory=2]"],
        fix: "Leave that setting out, or set `kubelet.config.protectKernelDefaults` to `false`.",
    }
}

const REQUIRED: [(&str, i64); 6] = [
    ("vm.overcommit_memory", 1),
    ("vm.panic_on_oom", 0),
    ("kernel.panic", 10),
    ("kernel.panic_on_oops", 1),
    ("kernel.keys.root_maxkeys", 1_000_000),
    ("kernel.keys.root_maxbytes", 25_000_000),
];

pub(super) fn check(spec: &Spec, files: &[FileText], lists: &[CommandList], findings: &mut Findings) {
    let mut wrong = Vec::new();
    for (index, file) in files.iter().enumerate().filter(|(_, file)| is_sysctl_file(file.path)) {
        wrong.push((FieldPath::of("files").index(index), unmet(file.known_text())));
    }
    for list in lists {
        for command in &list.commands {
            wrong.extend(settings(command).map(|text| (list.path(command), unmet(&text))));
        }
    }
    wrong.retain(|(_, unmet)| !unmet.is_empty());
    if wrong.is_empty() || may_be_turned_off(spec, files, lists, "protectKernelDefaults", "protect-kernel-defaults") {
        return;
    }
    for (path, unmet) in wrong {
        for (key, required) in unmet {
            let problem = format!("kubelet does not start unless {key} is {required}, and this sets another value");
            findings.add(&rules::SYSCTL, &path, problem, "leave that setting out");
        }
    }
}

fn is_sysctl_file(path: &str) -> bool {
    let path = normalised(path);
    path == "/etc/sysctl.conf" || (path.contains("/sysctl.d/") && path.ends_with(".conf"))
}

/// What the command sets, as the lines of a sysctl file.
fn settings(command: &Command) -> Option<String> {
    if command.name() == "sysctl" {
        return Some(command.operands().collect::<Vec<_>>().join("\n"));
    }
    command.written().into_iter().find_map(|file| match file.strip_prefix("/proc/sys/") {
        Some(key) => Some(format!("{key}={}", command.printed())),
        None => is_sysctl_file(file).then(|| command.printed()),
    })
}

/// The required settings to which the text gives another value. Of several lines for one key, the last counts.
fn unmet(text: &str) -> Vec<(&'static str, i64)> {
    let lines = text.lines().filter_map(|line| line.split_once('='));
    let values: BTreeMap<String, &str> =
        lines.map(|(key, value)| (key.trim().trim_start_matches('-').replace('/', "."), value)).collect();
    let number = |key: &str| values.get(key)?.split_whitespace().next()?.parse::<i64>().ok();
    REQUIRED.into_iter().filter(|(key, required)| number(key).is_some_and(|value| value != *required)).collect()
}
