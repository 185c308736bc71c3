//! The user's shell commands, and the settings whose effect depends on them.
//!
//! A fault is an error only where the command is sure to run.

pub(super) mod amazon_linux;
pub(super) mod boot_order;
pub(super) mod pause_image;
pub(super) mod swap;
pub(super) mod sysctl;

use nodeadm_api::spec::Spec;

use crate::rules::host::files::{field_for_rewritten_path, normalised};
use crate::rules::host::written::FileText;
use crate::rules::{self, Rule};
use crate::shell::{self, Command, Reading};
use crate::{Certainty, Findings};
use nodeadm_node::FieldPath;
use nodeadm_node::kubelet::flags;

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

/// The pre-commands or the post-commands.
struct CommandList<'a> {
    field: &'static str,
    items: &'a [String],
    is_before_kubelet: bool,
    commands: Vec<Command>,
    /// When this is false, `commands` is empty, and the list may do anything.
    is_parsed: bool,
}

impl CommandList<'_> {
    fn path(&self, command: &Command) -> FieldPath {
        FieldPath::of(self.field).index(command.item)
    }
}

/// What is wrong with one command.
struct CommandFault {
    rule: &'static Rule,
    /// Whether the node is sure to suffer if the command runs.
    is_sure: bool,
    problem: String,
    fix: String,
}

impl CommandFault {
    fn sure(rule: &'static Rule, problem: impl Into<String>, fix: impl Into<String>) -> CommandFault {
        CommandFault { rule, is_sure: true, problem: problem.into(), fix: fix.into() }
    }

    fn likely(rule: &'static Rule, problem: impl Into<String>, fix: impl Into<String>) -> CommandFault {
        CommandFault { is_sure: false, ..CommandFault::sure(rule, problem, fix) }
    }
}

pub(super) fn check(spec: &Spec, files: &[FileText], findings: &mut Findings) {
    if !spec.pre_nodeadm_commands.is_empty() && !spec.pre_bootstrap_commands.is_empty() {
        findings.add(
            &rules::COMMANDS_TWICE,
            &FieldPath::of("preBootstrapCommands"),
            "this is the earlier name of preNodeadmCommands, and one of the two lists would be lost",
            "move these commands to preNodeadmCommands",
        );
    }
    let (field, items) = spec.pre_commands();
    let lists =
        [read(field, items, true, findings), read("postNodeadmCommands", &spec.post_nodeadm_commands, false, findings)];
    check_each(spec, files, &lists, findings);
    pause_image::check(spec, files, &lists, findings);
    swap::check(spec, files, &lists, findings);
    sysctl::check(spec, files, &lists, findings);
}

fn read<'a>(
    field: &'static str,
    items: &'a [String],
    is_before_kubelet: bool,
    findings: &mut Findings,
) -> CommandList<'a> {
    let path = |index: usize| FieldPath::of(field).index(index);
    for (index, _) in items.iter().enumerate().filter(|(_, text)| text.contains('\0')) {
        findings.add(&rules::COMMAND_NUL, &path(index), "bash drops a NUL byte", r"write it as printf '\0'");
    }
    let (list, fix) = (FieldPath::of(field), "simplify it, or move it to a script in files");
    let commands = match shell::read(items) {
        Reading::Commands { found, is_partial } => {
            if is_partial {
                let cause = "its inner scripts are too deep or too long, or its variables expand to too much text";
                findings.add_unchecked(&list, "a part of this list", cause, fix);
            }
            Some(found)
        }
        Reading::Broken(fault, item, line) => {
            let place = if items[item].trim_end().contains('\n') { format!("at line {line}, ") } else { String::new() };
            findings.add(&rules::COMMAND_SYNTAX, &path(item), place + &fault.problem, fault.fix);
            None
        }
        Reading::Unknown => {
            let cause = "it is too large or too complex, or uses a form of bash that our parser lacks";
            findings.add_unchecked(&list, "this list", cause, fix);
            None
        }
    };
    CommandList {
        field,
        items,
        is_before_kubelet,
        is_parsed: commands.is_some(),
        commands: commands.unwrap_or_default(),
    }
}

fn check_each(spec: &Spec, files: &[FileText], lists: &[CommandList], findings: &mut Findings) {
    if lists.iter().all(|list| list.commands.is_empty()) {
        return;
    }
    let (mut image, mut order) =
        (amazon_linux::InstalledSoftware::new(files, lists), boot_order::BootProgress::new(spec, files));
    for list in lists {
        for command in &list.commands {
            let faults = [rewrites(command), image.fault(command), order.fault(command, list.is_before_kubelet)];
            let Some(CommandFault { rule, is_sure, problem, fix }) = faults.into_iter().flatten().next() else {
                continue;
            };
            let certainty = if is_sure && command.place.is_certain { Certainty::Sure } else { Certainty::Unsure };
            findings.add_as(certainty, rule, &list.path(command), problem, fix);
        }
    }
}

fn rewrites(command: &Command) -> Option<CommandFault> {
    let (target, field) =
        command.written().into_iter().find_map(|target| Some((target, field_for_rewritten_path(target)?)))?;
    let target = normalised(target);
    let problem = format!("nodeadm rewrites {target} on every boot, so this would be lost at the first reboot");
    Some(CommandFault::sure(&rules::PATH_REWRITTEN, problem, format!("use spec.{field}")))
}

/// Whether the spec, or perhaps a drop-in file, sets a kubelet setting to false that is true on the AMI.
fn may_be_turned_off(spec: &Spec, files: &[FileText], lists: &[CommandList], key: &str, flag: &str) -> bool {
    let words = flags::split(&spec.kubelet.flags).words;
    let given = words.iter().filter_map(|word| flags::name_and_value(&word.text)).rfind(|(name, _)| name == flag);
    if let Some((_, value)) = given {
        return matches!(value, Some("false" | "False" | "FALSE" | "f" | "F" | "0"));
    }
    let sets =
        |text: &str| text.lines().any(|line| (line.contains(key) || line.contains(flag)) && line.contains("false"));
    let is_drop_in = |file: &&FileText| file.path.contains("kubelet") || file.path.contains("nodeadm.d");
    spec.kubelet.config.get(key).is_some_and(|value| *value == false)
        || files.iter().filter(is_drop_in).any(|file| file.text.as_deref().is_none_or(sets))
        || lists
            .iter()
            .flat_map(|list| &list.commands)
            .any(|command| !command.written().is_empty() && sets(&command.printed()))
}
