//! A script that cloud-init ran, as commands that do the same.
//!
//! It ran in a process of its own, under its own options, and its failure stopped nothing. Our commands share one
//! strict bash. So only a list of plain commands goes there directly, and any other script is written as a file and run.

use nodeadm_api::spec::{File, Spec};
use nodeadm_checks::{Finding, rules};
use nodeadm_node::facts::ClusterFacts;
use nodeadm_node::{FieldPath, Inputs};

use super::draft::Draft;
use super::{nodeadm_init, placeholders};

const FOLDER: &str = "/var/lib/imported-scripts";
/// cloud-init runs what it finds here on every boot.
const EVERY_BOOT_FOLDER: &str = "/var/lib/cloud/scripts/per-boot";
const SHELLS: [&str; 6] =
    ["/bin/bash", "/bin/sh", "/usr/bin/bash", "/usr/bin/sh", "/usr/bin/env bash", "/usr/bin/env sh"];
/// The words of bash that act on the shell itself, or on the lines that follow.
const SHELL_WORDS: &str = ". alias break builtin case cd command continue coproc declare disown do done elif else enable \
    esac eval exec exit export fi for function getopts hash if let local logout mapfile popd pushd read readarray readonly \
    return select set shift shopt source then time trap typeset ulimit umask unalias unset until wait while";

/// Makes the script run once, before kubelet starts.
pub(crate) fn run_once(name: &str, script: &str, draft: &mut Draft) {
    let script = prepared(name, script, draft);
    let (first, body) = script.split_once('\n').unwrap_or_default();
    // A note has named each placeholder that stands for whole lines.
    let is_insert = |line: &&str| line.starts_with("${") && placeholders::is_only_masks(&placeholders::masked(line));
    if !body.lines().filter(|line| !is_insert(line)).any(does_anything) {
        return;
    }
    let lines = || body.lines().map(str::trim).filter(|line| !["", "true"].contains(line));
    if SHELLS.contains(&interpreter(first)) && lines().all(|line| line.starts_with('#') || is_plain(line)) {
        let command = |line: &str| if line.starts_with('#') { line.to_owned() } else { format!("{line} || true") };
        draft.spec.pre_nodeadm_commands.extend(lines().map(command));
    } else {
        let path = write(FOLDER, script, draft);
        draft.inform(format!("{name} became the file {path}, which preNodeadmCommands runs"));
        draft.spec.pre_nodeadm_commands.push(format!("{path} || true"));
    }
}

pub(crate) fn run_on_every_boot(name: &str, script: &str, draft: &mut Draft) {
    let script = prepared(name, script, draft);
    let path = write(EVERY_BOOT_FOLDER, script, draft);
    draft.inform(format!("{name} became the file {path}, which cloud-init runs on every boot"));
}

/// Takes a boothook or `bootcmd`. No field of ours runs as early as they did, or on every boot.
pub(crate) fn run_first(name: &str, script: &str, draft: &mut Draft) {
    draft.leave(format!(
        "{name} ran on every boot, before files and disks were set up; now it runs once, after them, \
         at the start of preNodeadmCommands; make sure that this is enough"
    ));
    run_once(name, script, draft);
}

/// Whether a script has more than comments and options of the shell.
pub(crate) fn does_anything(script: &str) -> bool {
    let is_option = |line: &str| line.starts_with("set -") && line.chars().all(|it| is_literal(it) || it == ' ');
    script
        .lines()
        .map(str::trim)
        .any(|line| !["", "true"].contains(&line) && !line.starts_with('#') && !is_option(line))
}

/// One word of a command line.
pub(crate) fn quote(word: &str) -> String {
    let is_safe = !word.is_empty() && word.chars().all(is_literal);
    if is_safe { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

fn is_literal(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || "-_./=:,@+".contains(letter)
}

/// Whether the line runs one program, in the same way under any options of the shell.
fn is_plain(line: &str) -> bool {
    let program = line.split(' ').next().unwrap_or_default();
    let quotes = ['\'', '"'].map(|mark| line.matches(mark).count());
    program.chars().all(|letter| is_literal(letter) && letter != '=')
        && !SHELL_WORDS.split(' ').any(|word| word == program)
        && line.chars().all(|letter| is_literal(letter) || " >'\"".contains(letter))
        && !line.ends_with('>')
        && quotes.contains(&0)
        && quotes.iter().all(|count| count % 2 == 0)
}

fn interpreter(first_line: &str) -> &str {
    first_line.trim_start_matches("#!").trim()
}

/// The script with a first line that names its interpreter. Notes what it does that would fail on our nodes.
fn prepared(name: &str, script: &str, draft: &mut Draft) -> String {
    let mut script = format!("{}\n", script.replace("\r\n", "\n").trim_start().trim_end_matches('\n'));
    if !script.starts_with("#!") {
        draft.leave(format!("{name} has no #! line, without which cloud-init runs no script; now bash runs it"));
        script.insert_str(0, "#!/bin/bash\n");
    }
    let program = interpreter(script.lines().next().unwrap_or_default());
    let mut faults = Vec::new();
    if SHELLS.iter().any(|shell| program.starts_with(shell)) {
        script = nodeadm_init::take_over(name, &script, draft);
        faults = faults_of(&script);
    }
    placeholders::note_unfilled(name, &script, draft);
    let names_bootstrap =
        script.lines().any(|line| !line.trim_start().starts_with('#') && line.contains("/etc/eks/bootstrap.sh"));
    if names_bootstrap && !faults.iter().any(|fault| fault.rule == &rules::COMMAND_AL2) {
        draft.leave(format!("{name} uses bootstrap.sh, which only Amazon Linux 2 has; move its arguments to kubelet"));
    }
    for fault in faults {
        draft.leave(format!("in {name}: {}; {}", fault.problem, fault.fix));
    }
    script
}

/// What `check` would say if the script stood among the commands. These become work that is left for the user.
fn faults_of(script: &str) -> Vec<Finding> {
    let mut cluster = ClusterFacts::default();
    cluster.fill_placeholders();
    let outcome = nodeadm_checks::judge(
        Inputs {
            spec: &Spec { pre_nodeadm_commands: vec![script.to_owned()], ..Default::default() },
            cluster: &cluster,
            node_group: &Default::default(),
            references: &Default::default(),
            payload_store: &Default::default(),
        }
        .into(),
    );
    let mut findings = outcome.map_or_else(|refusal| refusal.findings, |rendered| rendered.warnings);
    findings.retain(|finding| finding.path == FieldPath::of("preNodeadmCommands").index(0));
    findings
}

fn write(folder: &str, content: String, draft: &mut Draft) -> String {
    // Numbered, so that the names sort in the order in which they run.
    let path = format!("{folder}/script-{:03}", draft.spec.files.len() + 1);
    draft.spec.files.push(File { path: path.clone(), permissions: "0700".to_owned(), content, ..Default::default() });
    path
}
