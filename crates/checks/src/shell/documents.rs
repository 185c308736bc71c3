//! Recognises what was pasted among the commands and is not bash, though it may parse as bash.

use super::{Fault, Script, parse};

/// How many lines that look like the start of a document are examined. Each costs a pass over the text before it.
const SUSPECTS: usize = 4;
const SHELLS: [&str; 7] = ["bash", "sh", "dash", "ash", "ksh", "zsh", "busybox"];

pub(crate) fn pasted(script: &Script) -> Option<Fault> {
    let (mut offset, mut suspects, mut is_item_start) = (0, 0, true);
    for (line, text) in (1..).zip(script.text.split_inclusive('\n')) {
        let (before, rest) = script.text.split_at(offset);
        offset += text.len();
        is_item_start |= script.first_lines.binary_search(&line).is_ok();
        let found = kind(text.trim(), &rest[text.len()..], is_item_start);
        is_item_start &= text.trim().is_empty();
        let Some((what, fix)) = found else { continue };
        if parse::ends_between_words(before) {
            return Some(Fault {
                line,
                problem: format!("this is {what}, and the node would run it as bash"),
                fix: fix.into(),
            });
        }
        suspects += 1;
        if suspects == SUSPECTS {
            break;
        }
    }
    None
}

/// The kind of document that starts with this line, and the fix to suggest.
fn kind(line: &str, rest: &str, is_item_start: bool) -> Option<(&'static str, &'static str)> {
    let starts_with = |start: &str| line.get(..start.len()).is_some_and(|found| found.eq_ignore_ascii_case(start));
    let next_line = || rest.lines().take(50).map(str::trim).find(|next| !next.is_empty() && !next.starts_with('#'));
    let is_key = |next: &str| next.split(' ').next().is_some_and(|word| word.len() > 1 && word.ends_with(':'));
    if starts_with("MIME-Version:") || starts_with("Content-Type: multipart/") {
        Some(("a MIME document", "keep only its script here, or convert it with kubectl nodeadm migrate"))
    } else if line.starts_with("apiVersion:") && line.contains("node.eks.aws") {
        Some(("a NodeConfig", "move its settings to spec.kubelet, spec.containerd and spec.instance"))
    } else if line.starts_with("apiVersion:") {
        Some(("a YAML manifest", "put it in spec.files"))
    } else if line == "#cloud-config" && next_line().is_some_and(is_key) {
        Some(("a cloud-config", "use spec.files, spec.users and the like, and keep only runcmd's lines here"))
    } else if matches!(line, "<powershell>" | "[settings.kubernetes]") {
        Some(("userdata for another operating system", "remove it"))
    } else if is_item_start && is_other_language(line) && next_line().is_some_and(|next| !next.starts_with("exec ")) {
        Some(("a script in another language", "put it in spec.files, and call it from here"))
    } else {
        None
    }
}

/// Whether the first line of a script names an interpreter that is no shell.
pub fn is_other_language(line: &str) -> bool {
    let Some(command) = line.strip_prefix("#!").filter(|command| command.trim_start().starts_with('/')) else {
        return false;
    };
    let mut names = command.split_whitespace().filter_map(|word| word.rsplit('/').next());
    let program = names.find(|name| *name != "env" && !name.starts_with('-') && !name.contains('='));
    program.is_some_and(|program| !SHELLS.iter().any(|shell| program.starts_with(shell)))
}
