//! Files and variables that Amazon Linux 2 or kubeadm reads, and that nothing on Amazon Linux 2023 does.

use nodeadm_api::spec::Spec;
use nodeadm_node::FieldPath;

use crate::Findings;
use crate::effects::paths::{absolute, covers};
use crate::effects::systemd::{self, KUBELET};
use crate::effects::{Action, Agent, Boot, Command, Effect, Source};
use crate::rules::{COMMAND_DOUBTFUL, FILE_UNREAD, PATH_REWRITTEN};

declare_rules! {
    FILE_UNREAD "file-unread" Warning {
        summary: "A file or variable is set that nothing on Amazon Linux 2023 reads.",
        reason: "Amazon Linux 2 and kubeadm take settings from places that nodeadm's kubelet and containerd ignore. The \
            node would join without them.",
        example: [r#"files: [{path: /etc/sysconfig/kubelet, content: "KUBELET_EXTRA_ARGS=--max-pods=48"}]"#],
        fix: "Use the field that the message names, here `kubelet.flags`.",
    }
}

const OLD_KUBELET_CONFIG: &str = "/etc/kubernetes/kubelet/kubelet-config.json";
const DOCKER_CONFIG: &str = "/etc/docker/daemon.json";

/// The files and folders, and the field that takes the place of each.
const OLD_PATHS: [(&str, &str); 15] = [
    (OLD_KUBELET_CONFIG, "kubelet.config"),
    ("/var/lib/kubelet/config.yaml", "kubelet.config"),
    ("/etc/eksctl/kubelet.yaml", "kubelet.config"),
    ("/etc/eks/bootstrap.sh", "kubelet"),
    ("/etc/eks/max-pods-calculator.sh", "kubelet.podCapacity"),
    ("/etc/eks/eni-max-pods.txt", "kubelet.podCapacity"),
    ("/etc/eks/containerd/containerd-config.toml", "containerd.config"),
    ("/etc/containerd/config.d", "containerd.config"),
    (DOCKER_CONFIG, "containerd"),
    ("/etc/eks/ecr-credential-provider/ecr-credential-provider-config", "kubelet.flags"),
    ("/etc/systemd/system/kubelet.service.d/10-kubelet-args.conf", "kubelet.flags"),
    ("/etc/systemd/system/kubelet.service.d/30-kubelet-extra-args.conf", "kubelet.flags"),
    ("/etc/sysconfig/kubelet", "kubelet.flags"),
    ("/etc/default/kubelet", "kubelet.flags"),
    ("/var/lib/kubelet/kubeadm-flags.env", "kubelet.flags"),
];
const OLD_VARIABLES: [&str; 3] = ["KUBELET_EXTRA_ARGS", "KUBELET_ARGS", "KUBELET_KUBEADM_ARGS"];

pub(super) fn check(spec: &Spec, boot: &Boot, findings: &mut Findings) {
    let unread_paths = Vec::from_iter(OLD_PATHS.into_iter().filter(|(path, _)| !is_given_a_reader(path, spec, boot)));
    // A script that serves both systems asks for the file first.
    let tested = Vec::from_iter(unread_paths.iter().map(|(path, _)| *path).filter(|path| boot.tests_for(path)));
    let old = |path: &str| unread_paths.iter().find(|(old, _)| covers(old, path)).copied();
    for Effect { action, source } in &boot.effects {
        let used = match action {
            // A drop-in that is written whole works under any name.
            Action::Write(path) | Action::Copy { to: path, .. } if path.ends_with(".conf") => None,
            Action::Run(command) => {
                needed_paths(command).find_map(|path| old(&path).filter(|_| boot.files.get(&path).is_none()))
            }
            _ => action.changed_path().and_then(old),
        };
        let is_guarded = |path: &str| !source.place.is_certain && tested.contains(&path);
        let Some((path, field)) = used.filter(|(path, _)| !is_guarded(path)) else { continue };
        if path == OLD_KUBELET_CONFIG && source.agent == Agent::Field {
            let problem = "only Amazon Linux 2 reads this file";
            source.at_path().report(&PATH_REWRITTEN, problem, "use spec.kubelet.config", findings);
        } else {
            report(&source.at_path(), path, field, findings);
        }
    }
    for variable in OLD_VARIABLES {
        check_variable(variable, spec, boot, |path| old(path).is_some() && !path.ends_with(".conf"), findings);
    }
}

fn report(source: &Source, what: &str, field: &str, findings: &mut Findings) {
    let rule = if source.agent == Agent::Field { &FILE_UNREAD } else { &COMMAND_DOUBTFUL };
    source.warn(rule, format!("nothing on Amazon Linux 2023 reads {what}"), format!("use spec.{field}"), findings);
}

pub(in crate::rules) fn installs_docker(action: &Action) -> bool {
    matches!(action, Action::Install { package, .. } if package.contains("docker"))
        || action.changed_path().is_some_and(|path| path.ends_with("bin/docker"))
}

/// Whether the spec points kubelet or containerd at the path, or installs the program that reads it.
fn is_given_a_reader(path: &str, spec: &Spec, boot: &Boot) -> bool {
    spec.containerd.config.contains(path)
        || spec.kubelet.flags.iter().any(|flag| flag.contains(path))
        || systemd::settings_of(&boot.files, KUBELET).iter().any(|setting| setting.value.contains(path))
        || (path == DOCKER_CONFIG && boot.effects.iter().any(|effect| installs_docker(&effect.action)))
}

/// The paths without which the command would fail.
fn needed_paths(command: &Command) -> impl Iterator<Item = String> {
    // These only print a path or ask whether it is there, or are reported for what they write.
    let needs_none = "echo printf logger : [ test rm command tee mkdir".split(' ').any(|name| name == command.name());
    let words = command.words.iter().filter(move |word| !needs_none && !word.ends_with("/bootstrap.sh"));
    words.map(|word| absolute(&command.folder, word))
}

/// `is_reported` tells the files that have a finding already.
fn check_variable(name: &str, spec: &Spec, boot: &Boot, is_reported: impl Fn(&str) -> bool, findings: &mut Findings) {
    let assignment = format!("{name}=");
    let sets = |line: &str| {
        let start = line.split_once(&assignment).map(|(start, _)| start);
        start.is_some_and(|start| !start.ends_with('_') && !start.trim_start().starts_with('#'))
    };
    let in_files = boot
        .files
        .iter()
        .filter(|(path, file)| path.starts_with("/etc/") && !is_reported(path) && file.text().lines().any(sets));
    let in_effects = boot.effects.iter().filter(|effect| match &effect.action {
        Action::Run(command) => {
            command.assigned.iter().any(|assigned| assigned == name)
                || (command.has("set-environment") && command.arguments().iter().any(|word| sets(word)))
        }
        Action::Edit { path, script } => path.starts_with("/etc/") && !is_reported(path) && script.contains(name),
        _ => false,
    });
    let in_fields = spec.instance.environment.iter().filter(|(_, variables)| variables.contains_key(name));
    let sources = Vec::from_iter(
        (in_files.map(|(_, file)| file.source.clone())).chain(in_effects.map(|effect| effect.source.clone())).chain(
            in_fields
                .map(|(service, _)| Source::of_field(FieldPath::of("instance.environment").key(service).key(name))),
        ),
    );
    if !sources.is_empty() && !is_expanded(name, spec, boot) {
        sources.iter().for_each(|source| report(source, name, "kubelet.flags", findings));
    }
}

/// Whether a unit or a script of the spec's own uses the variable, other than to add to it.
fn is_expanded(name: &str, spec: &Spec, boot: &Boot) -> bool {
    let forms = [format!("${name}"), format!("${{{name}")];
    let uses = |text: &str| {
        text.lines().any(|line| forms.iter().any(|form| line.contains(form)) && !line.contains(&format!("{name}=")))
    };
    spec.pre_commands().1.iter().chain(&spec.post_nodeadm_commands).any(|command| uses(command))
        || boot.files.iter().any(|(_, file)| uses(&file.text()))
}
