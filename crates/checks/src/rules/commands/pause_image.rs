//! The pause image, which every pod needs and which the AMI keeps only in containerd's root.

use std::path::Path;

use nodeadm_api::spec::Spec;
use serde_json::Value;

use super::CommandList;
use crate::rules::host::files::normalised;
use crate::rules::host::written::FileText;
use crate::shell::{Command, UNKNOWN};
use crate::{Certainty, Findings, rules};
use nodeadm_node::FieldPath;
use nodeadm_node::containerd::{CRI_PLUGIN, IMAGES_PLUGIN, is_schema_3};

declare_rules! {
    PAUSE_IMAGE "pause-image" Warning {
        summary: "A command hides or deletes the pause image, without which no pod starts.",
        reason: "The AMI keeps the pause image only in `/var/lib/containerd`, under a name that no registry serves.",
        example: ["preNodeadmCommands: [mount /dev/nvme1n1 /var/lib/containerd]"],
        fix: "Copy the folder's content over first. Or afterwards start containerd, and run `ctr --namespace k8s.io \
            images import /etc/eks/pause.tar`.",
    }
    CONTAINERD_ROOT "containerd-root" Error {
        summary: "Moving containerd's root loses the pause image.",
        reason: "The AMI keeps the pause image only in `/var/lib/containerd`. With another root no pod starts, and the \
            node stays NotReady.",
        example: [r#"containerd: {config: 'root = "/data/containerd"'}"#],
        fix: "Copy that folder to the new root in `preNodeadmCommands`, or use `instance.localStorage`.",
    }
}

const ROOT: &str = "/var/lib/containerd";
const IMPORT: &str = "run ctr --namespace k8s.io images import /etc/eks/pause.tar";

/// Whether the spec brings the image to where containerd will look.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum ImageKept {
    No,
    Perhaps,
    Yes,
}

pub(super) fn check(spec: &Spec, files: &[FileText], lists: &[CommandList], findings: &mut Findings) {
    let (text, config_path) = (&spec.containerd.config, FieldPath::of("containerd.config"));
    let config: Value = text.parse::<toml::Table>().map(|table| serde_json::json!(table)).unwrap_or_default();
    let plugins = &config["plugins"];
    let image = if is_schema_3(text) {
        &plugins[IMAGES_PLUGIN]["pinned_images"]["sandbox"]
    } else {
        &plugins[CRI_PLUGIN]["sandbox_image"]
    };
    if let Some(image) = image.as_str().filter(|image| !image.is_empty() && !image.starts_with("localhost/")) {
        if image.contains(".dkr.ecr") {
            let problem = "containerd pulls the pause image without kubelet's ECR credentials";
            findings.add(&rules::CONTAINERD_UNUSUAL, &config_path, problem, "keep the AMI's own, or name a public one");
        }
        return;
    }

    let commands = || lists.iter().flat_map(|list| &list.commands);
    let sets_namespace = commands().any(|command| command.assigned.iter().any(|name| name == "CONTAINERD_NAMESPACE"));
    let imported = commands().map(|command| imports(command, sets_namespace)).max().unwrap_or(ImageKept::No);
    let kept_otherwise = || imported.max(kept_by_unparsed_script(files, lists));
    let mut report = |kept: ImageKept, rule, path: &FieldPath, problem: &str, fix: String| match kept {
        ImageKept::No => findings.add(rule, path, problem, fix),
        ImageKept::Perhaps => findings.add_as(Certainty::Unsure, rule, path, problem, fix),
        ImageKept::Yes => {}
    };
    let is_moved = config["root"].as_str().is_some_and(|root| normalised(root) != ROOT);
    if is_moved {
        let kept = commands().map(copies).fold(kept_otherwise(), ImageKept::max);
        let problem =
            "the pause image is only in /var/lib/containerd, so with another root the node would stay NotReady";
        let fix = "copy that folder to the new root in preNodeadmCommands, or use instance.localStorage";
        return report(kept, &rules::CONTAINERD_ROOT, &config_path, problem, fix.into());
    }
    let hides = |mount: &Vec<String>| mount.get(1).is_some_and(|point| !point.ends_with('*') && holds_root(point));
    if let Some(index) = spec.mounts.iter().position(hides) {
        // The mount comes before the commands, so a copy helps only if it reaches beneath the mount.
        let reaches_beneath = commands().any(|command| matches!(command.name(), "umount" | "mount"));
        let copied = commands()
            .filter(|command| reaches_beneath && command.name() != "mount")
            .map(copies)
            .chain(commands().map(fills));
        let problem = "this would hide the pause image in /var/lib/containerd, so the node would not become Ready";
        let fix = format!("use instance.localStorage, or start containerd in preNodeadmCommands and {IMPORT}");
        let path = FieldPath::of("mounts").index(index).index(1);
        report(copied.fold(kept_otherwise(), ImageKept::max), &rules::MOUNT_HIDES, &path, problem, fix);
    }
    if imported == ImageKept::Yes {
        return;
    }
    let is_put_back = commands().any(puts_back);
    for list in lists {
        for command in &list.commands {
            if copies(command) != ImageKept::No && (command.name() != "mv" || is_put_back) {
                return;
            }
            if let Some(verb) = loses(command) {
                let problem = format!("this {verb} the pause image in {ROOT}, without which no pod starts");
                let fix = format!("copy the folder's content over first, or afterwards {IMPORT}");
                return findings.add(&rules::PAUSE_IMAGE, &list.path(command), problem, fix);
            }
        }
    }
}

/// Whether the path is the root, a folder above it, or all that is in it.
fn holds_root(path: &str) -> bool {
    let path = normalised(path.trim_end_matches('*'));
    path.starts_with("/var") && Path::new(ROOT).starts_with(path)
}

fn loses(command: &Command) -> Option<&'static str> {
    let is_recursive = |word: &String| word.starts_with('-') && word.contains(['r', 'R']);
    let mut operands = command.operands();
    match command.name() {
        "mount" if !command.mentions("remount") && !command.mentions("--make-") => {
            mount_operands(command).last().is_some_and(|point| holds_root(point)).then_some("hides")
        }
        "rm" if command.arguments().iter().any(is_recursive) => operands.any(holds_root).then_some("deletes"),
        "find" if command.has("-delete") && !command.mentions("name") && !command.mentions("time") => {
            operands.next().is_some_and(holds_root).then_some("deletes")
        }
        "mv" => operands.rev().skip(1).any(holds_root).then_some("moves"),
        _ if command.written().contains(&"/etc/fstab") => {
            let hides = |line: &str| !line.starts_with('#') && line.split_whitespace().nth(1).is_some_and(holds_root);
            command.printed().lines().any(hides).then_some("hides")
        }
        _ => None,
    }
}

/// The device and the mount point, without the values of options.
fn mount_operands(command: &Command) -> Vec<&str> {
    let is_operand =
        |pair: &&[String]| !pair[1].starts_with('-') && !matches!(&*pair[0], "-o" | "-t" | "--options" | "--types");
    command.words.windows(2).filter(is_operand).map(|pair| pair[1].as_str()).collect()
}

/// Whether the command makes the root's content appear elsewhere.
fn copies(command: &Command) -> ImageKept {
    let sources: Vec<&str> = match command.name() {
        "cp" | "mv" | "rsync" if !command.has("-t") => command.operands().rev().skip(1).collect(),
        "cp" | "mv" | "tar" => command.operands().collect(),
        "ln" | "mount" if command.operands().next_back().is_some_and(|target| !holds_root(target)) => {
            return if mount_operands(command).first().is_some_and(|source| holds_root(source)) {
                ImageKept::Yes
            } else {
                ImageKept::No
            };
        }
        _ => return ImageKept::No,
    };
    let is_root = |path: &&str| holds_root(path) || normalised(path.trim_end_matches('*')).ends_with(ROOT);
    let is_whole_folder = command.name() != "cp" || command.arguments().iter().any(|word| word.starts_with('-'));
    let may_be_root =
        |path: &&str| path.starts_with(['.', '*']) || path.trim_end_matches(['/', '.', '*']).ends_with(UNKNOWN);
    if sources.iter().any(is_root) {
        ImageKept::Yes
    } else if is_whole_folder && sources.iter().any(may_be_root) {
        ImageKept::Perhaps
    } else {
        ImageKept::No
    }
}

/// Whether the command puts content into the root, which may be a copy of what was there.
fn fills(command: &Command) -> ImageKept {
    let is_copy = matches!(command.name(), "cp" | "mv" | "rsync" | "tar");
    if is_copy && command.operands().next_back().is_some_and(holds_root) { ImageKept::Perhaps } else { ImageKept::No }
}

/// Whether the command may make content that was moved away appear in the root again.
fn puts_back(command: &Command) -> bool {
    fills(command) != ImageKept::No || matches!(command.name(), "ln" | "mount")
}

fn imports(command: &Command, sets_namespace: bool) -> ImageKept {
    let loads = matches!(command.name(), "ctr" | "nerdctl") && command.has_any(&["import", "load", "pull", "tag"]);
    let is_for_kubelet = sets_namespace || command.mentions("k8s.io") || command.mentions(&UNKNOWN.to_string());
    if loads && command.mentions("pause") && is_for_kubelet {
        ImageKept::Yes
    } else if loads && command.has_any(&["import", "load"]) {
        ImageKept::Perhaps
    } else {
        ImageKept::No
    }
}

/// Whether a script or unit among the files, or a list of commands that was not parsed, seems to keep the image.
fn kept_by_unparsed_script(files: &[FileText], lists: &[CommandList]) -> ImageKept {
    let kept_by = |text: &str| {
        let lines = || text.lines().filter(|line| !line.trim_start().starts_with('#'));
        let has = |line: &str, words: &[&str]| words.iter().any(|word| line.contains(word));
        let copies = |line: &str| line.contains(ROOT) && has(line, &["cp ", "rsync ", "mv ", "tar "]);
        let imports = |line: &str| line.contains("pause") && has(line, &["import", "load", "pull"]);
        if lines().any(|line| copies(line) || imports(line)) {
            ImageKept::Yes
        } else if lines().any(|line| has(line, &[ROOT, "pause"])) {
            ImageKept::Perhaps
        } else {
            ImageKept::No
        }
    };
    let files = files.iter().map(|file| {
        let is_unseen_script = file.text.is_none() && (file.path.ends_with(".sh") || file.path.contains("bin/"));
        if is_unseen_script { ImageKept::Perhaps } else { kept_by(file.known_text()) }
    });
    let unread = lists.iter().filter(|list| !list.is_parsed).flat_map(|list| list.items).map(|item| kept_by(item));
    files.chain(unread).max().unwrap_or(ImageKept::No)
}
