//! The user's shell commands, and those of the scripts and units that they start.

pub(super) mod amazon_linux;
pub(super) mod boot_order;
mod packages;

use nodeadm_api::spec::Spec;
use nodeadm_node::FieldPath;

use crate::effects::{Action, Agent, Boot, Effect, Unread};
use crate::{Findings, rules};

declare_rules! {
    COMMANDS_TWICE "commands-twice" Fatal {
        summary: "Both preNodeadmCommands and preBootstrapCommands are given.",
        reason: "They are two names for one list, so one of them would be lost.",
        example: ["preNodeadmCommands: [echo one]", "preBootstrapCommands: [echo two]"],
        fix: "Move all the commands to `preNodeadmCommands`.",
    }
    COMMAND_NUL "command-nul" Fatal {
        summary: "A command holds a NUL byte, which bash drops.",
        reason: "The node would run another command than the one that was written.",
        example: [r#"preNodeadmCommands: ["printf 'a\0' > /tmp/names"]"#],
        fix: "Have `printf` make the byte: write a backslash and a zero, outside YAML's double quotes.",
    }
    COMMAND_SYNTAX "command-syntax" Error {
        summary: "bash cannot run the commands as written, or a command is another kind of document.",
        reason: "Each list runs as one bash script. A failure among the pre-commands keeps kubelet from starting.",
        example: [r#"preNodeadmCommands: ["echo the node's disks are ready"]"#],
        fix: "Close the quote, block or here-document. Put a script in another language in `files`, and call it.",
    }
}

pub(super) fn check(spec: &Spec, boot: &Boot, findings: &mut Findings) {
    if !spec.pre_nodeadm_commands.is_empty() && !spec.pre_bootstrap_commands.is_empty() {
        findings.add(
            &rules::COMMANDS_TWICE,
            &FieldPath::of("preBootstrapCommands"),
            "this is the earlier name of preNodeadmCommands, and one of the two lists would be lost",
            "move these commands to preNodeadmCommands",
        );
    }
    for (field, items) in [spec.pre_commands(), ("postNodeadmCommands", &spec.post_nodeadm_commands)] {
        for (index, _) in items.iter().enumerate().filter(|(_, text)| text.contains('\0')) {
            let path = FieldPath::of(field).index(index);
            findings.add(&rules::COMMAND_NUL, &path, "bash drops a NUL byte", r"write it as printf '\0'");
        }
    }
    report_unread(boot, findings);
    amazon_linux::check(boot, findings);
    packages::check(boot, findings);
    boot_order::check(spec, boot, findings);
}

fn report_unread(boot: &Boot, findings: &mut Findings) {
    let fix = "simplify it, or try it on one node first";
    for Effect { action, source } in &boot.effects {
        let Action::RunUnread { why, .. } = action else { continue };
        let script = if source.caller.is_some() { "the script that this writes" } else { "this list" };
        match why {
            // A unit's command is read as bash, but is none.
            Unread::Broken { .. } if source.agent == Agent::Service => {}
            Unread::Broken { problem, fix } => source.report(&rules::COMMAND_SYNTAX, problem, fix, findings),
            Unread::Whole => {
                let cause = "it is too large or too complex, or uses a form of bash that our parser lacks";
                findings.add_unchecked(&source.field, script, cause, fix);
            }
            Unread::Part => {
                let cause = "its inner scripts are too deep or too long, or its variables expand to too much text";
                findings.add_unchecked(&source.field, &format!("a part of {script}"), cause, fix);
            }
            Unread::Foreign => {}
        }
    }
    if boot.is_partial {
        let cause = "they do too much, or start too many or too long scripts";
        findings.add_unchecked(&FieldPath::default(), "a part of what the files and commands do", cause, fix);
    }
}
