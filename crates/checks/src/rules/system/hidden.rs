//! What the node needs and a mount or a command takes away: the files that nodeadm writes before cloud-init runs, and the
//! pause image, which the AMI keeps only in containerd's root.

use nodeadm_api::spec::Spec;
use nodeadm_node::FieldPath;

use super::local_storage::LocalStorage;
use crate::effects::paths::{covers, normalised, split};
use crate::effects::systemd::NODEADM_CONFIG;
use crate::effects::{Action, Agent, Boot, Command, Effect, Phase, Source, UNKNOWN};
use crate::rules::Rule;
use crate::rules::containerd::config_of;
use crate::{Findings, rules};

declare_rules! {
    MOUNT_HIDES "mount-hides" Error {
        summary: "A mount hides the pause image, or a mount or command takes away what nodeadm has written.",
        reason: "nodeadm writes its files before any disk is mounted or any command runs, and an empty disk covers what \
            was in the folder.",
        example: ["mounts: [[/dev/nvme1n1, /var/lib/kubelet]]"],
        fix: "Use `instance.localStorage`. Or in `preNodeadmCommands`, mount the disk elsewhere, copy the folder's \
            content to it, and only then mount it on the folder and add it to `/etc/fstab`.",
    }
    PAUSE_IMAGE "pause-image" Warning {
        summary: "A command hides or deletes the pause image, without which no pod starts.",
        reason: "The AMI keeps the pause image only in `/var/lib/containerd`, under a name that no registry serves.",
        example: ["preNodeadmCommands: [mount /dev/nvme1n1 /var/lib/containerd]"],
        fix: "Copy the folder's content to the disk first. Or afterwards start containerd, and run `ctr --namespace \
            k8s.io images import /etc/eks/pause.tar`.",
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
/// How many copies of a path are followed, so that the work stays linear.
const MOST_COPIES: usize = 16;
const IMPORT: &str = "start containerd and run ctr --namespace k8s.io images import /etc/eks/pause.tar";

const WRITTEN_BY_NODEADM: [(&str, &str); 5] = [
    ("/var/lib/kubelet/kubeconfig", "the kubeconfig"),
    ("/etc/kubernetes/kubelet/config.json", "kubelet's config"),
    ("/etc/kubernetes/pki/ca.crt", "the cluster's CA"),
    ("/etc/containerd/config.toml", "containerd's config"),
    ("/etc/eks/kubelet/environment", "kubelet's flags"),
];

/// Whether the spec brings the content to where it is looked for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kept {
    No,
    Perhaps,
    Yes,
}

/// The effect that takes a path away, and those around it.
struct Loss<'a> {
    path: &'a str,
    effect: &'a Effect,
    before: &'a [Effect],
    /// Starts with the effect itself.
    after: &'a [Effect],
}

pub(super) fn check(spec: &Spec, boot: &Boot, findings: &mut Findings) {
    check_nodeadms_files(boot, findings);
    check_pause_image(spec, boot, findings);
}

fn check_nodeadms_files(boot: &Boot, findings: &mut Findings) {
    for (path, what) in WRITTEN_BY_NODEADM {
        let Some(loss) = Loss::of(path, boot) else { continue };
        // nodeadm writes its files again if it is told to, or if a drop-in changes its config.
        let rewritten = if loss.after.iter().any(|effect| writes_config(&effect.action)) {
            Kept::Yes
        } else if boot.files.may_fill("/etc/eks/nodeadm.d") || boot.may_hide(split(path).0) {
            Kept::Perhaps
        } else {
            Kept::No
        };
        let kept = loss.undone().max(rewritten);
        if kept != Kept::Yes {
            return loss.report(kept, &rules::MOUNT_HIDES, what, "", findings);
        }
    }
}

fn writes_config(action: &Action) -> bool {
    action.runs_nodeadm("config") || matches!(action, Action::Start { unit, .. } if unit == NODEADM_CONFIG)
}

fn check_pause_image(spec: &Spec, boot: &Boot, findings: &mut Findings) {
    let (config, config_path) = (config_of(spec), FieldPath::of("containerd.config"));
    if let Some(image) = config.pause_image().filter(|image| !image.is_empty() && !image.starts_with("localhost/")) {
        if image.contains(".dkr.ecr") {
            let problem = "containerd pulls the pause image without kubelet's ECR credentials";
            findings.add(&rules::CONTAINERD_UNUSUAL, &config_path, problem, "keep the AMI's own, or name a public one");
        }
        return;
    }
    if let Some(root) = config.settings["root"].as_str().map(normalised).filter(|root| root != ROOT) {
        if LocalStorage::of(spec).is_some_and(|storage| storage.copy_of_containerds_root() == Some(root)) {
            return;
        }
        let problem =
            "the pause image is only in /var/lib/containerd, so with another root the node would stay NotReady";
        let fix = "copy that folder to the new root in preNodeadmCommands, or use instance.localStorage in its place";
        let kept = boot.effects.iter().map(|effect| saves(&effect.action, ROOT).0).fold(imported(boot), Kept::max);
        report(kept, &Source::of_field(config_path), &rules::CONTAINERD_ROOT, problem.into(), fix.into(), findings);
    } else if let Some(loss) = Loss::of(ROOT, boot) {
        let rule = if loss.effect.source.agent == Agent::Field { &rules::MOUNT_HIDES } else { &rules::PAUSE_IMAGE };
        let other_fix = format!("; or after it, in preNodeadmCommands, {IMPORT}");
        loss.report(loss.undone().max(imported(boot)), rule, "the pause image", &other_fix, findings);
    }
}

fn report(kept: Kept, source: &Source, rule: &'static Rule, problem: String, fix: String, findings: &mut Findings) {
    match kept {
        Kept::No => source.report(rule, problem, fix, findings),
        Kept::Perhaps => source.warn(rule, problem, fix, findings),
        Kept::Yes => {}
    }
}

impl<'a> Loss<'a> {
    fn of(path: &'a str, boot: &'a Boot) -> Option<Loss<'a>> {
        let mut lost: Option<(usize, Option<&str>)> = None;
        for (index, effect) in boot.effects.iter().enumerate() {
            match &effect.action {
                Action::Mount { device, point } if covers(point, path) && device != point => {
                    // Of two mounts in branches, the first is often for a disk that has been set up before.
                    let is_alternative = |first: &Source| !first.place.is_certain && first.phase == effect.source.phase;
                    lost.take_if(|(first, mounted)| mounted.is_some() && is_alternative(&boot.effects[*first].source));
                    lost.get_or_insert((index, Some(point)));
                }
                Action::Remove(removed) if covers(removed, path) || (path == ROOT && is_image_store(removed)) => {
                    lost.get_or_insert((index, None));
                }
                Action::Unmount(point) => _ = lost.take_if(|(_, mounted)| *mounted == Some(point)),
                _ => {}
            }
        }
        let (before, after) = boot.effects.split_at(lost?.0);
        Some(Loss { path, effect: &after[0], before, after })
    }

    /// Whether the content was saved before, and comes back with this effect or after it.
    fn undone(&self) -> Kept {
        let copies = self.before.iter().map(|effect| saves(&effect.action, self.path));
        let copies = Vec::from_iter(copies.filter(|(kept, _)| *kept != Kept::No).take(MOST_COPIES));
        let saved = copies.iter().map(|(kept, _)| *kept).max().unwrap_or(Kept::No);
        let copies_in = |place: &str| {
            let is_related = |copy: &&str| covers(place, copy) || covers(copy, place) || copy.contains(UNKNOWN);
            Vec::from_iter(copies.iter().map(|(_, copy)| *copy).filter(is_related))
        };
        // A disk goes by several names, so any that has got a copy may be the one that is mounted.
        let disks = self.before.iter().filter_map(|effect| match &effect.action {
            Action::Mount { point, .. } if !copies_in(point).is_empty() => Some(point.as_str()),
            _ => None,
        });
        let disks = Vec::from_iter(disks.take(MOST_COPIES));
        // Whether the content is back once `origin` appears at `folder`.
        let shows = |origin: &str, folder: &str| {
            let in_place = |place: &str| {
                let kept = |copy| if is_too_deep(copy, place, folder) { saved.min(Kept::Perhaps) } else { saved };
                copies_in(place).into_iter().map(kept).max()
            };
            disks.iter().copied().chain([origin]).filter_map(in_place).fold(Kept::No, Kept::max)
        };
        let brings_back = |effect: &Effect| match &effect.action {
            Action::Mount { device: origin, point: folder } | Action::Link { target: origin, path: folder }
                if covers(folder, self.path) =>
            {
                shows(origin, folder)
            }
            // The mount can be reached beneath, through a bind mount of the root.
            Action::Copy { from, to } if covers(to, self.path) && from.ends_with(to) && from != to => Kept::Yes,
            Action::Copy { to, .. } | Action::Write(to) if covers(to, self.path) => saved.max(Kept::Perhaps),
            _ => Kept::No,
        };
        self.after.iter().map(brings_back).fold(saved.min(Kept::Perhaps), Kept::max)
    }

    fn report(&self, kept: Kept, rule: &'static Rule, what: &str, other_fix: &str, findings: &mut Findings) {
        let (Effect { action, source }, path) = (self.effect, self.path);
        let (verb, fix) = match (action, source.agent) {
            (Action::Remove(_), _) => ("delete", "keep it, or copy it back afterwards"),
            (_, Agent::Field) => (
                "hide",
                "use instance.localStorage; or in preNodeadmCommands mount the disk elsewhere, copy the folder's content \
                 to it, and only then mount it here",
            ),
            _ => ("hide", "first mount the disk elsewhere, and copy the folder's content to it"),
        };
        let problem = match source.phase {
            Phase::NextBoot => {
                format!("this takes effect only at the next boot, and would then {verb} {what} in {path}")
            }
            _ => format!("this would {verb} {what} in {path}, so the node would not become Ready"),
        };
        // A daemon that is running has read its files.
        let kept = if source.phase > Phase::Daemons { kept.max(Kept::Perhaps) } else { kept };
        report(kept, source, rule, problem, format!("{fix}{other_fix}"), findings);
    }
}

/// Whether `folder` itself was copied into `place`, which is to stand for it, rather than its content.
fn is_too_deep(copy: &str, place: &str, folder: &str) -> bool {
    split(copy) == (place, split(folder).1)
}

/// Whether the path is one of the folders in which containerd keeps an image's parts.
fn is_image_store(path: &str) -> bool {
    let (folder, name) = split(path);
    let store = name.strip_prefix("io.containerd.").filter(|_| folder == ROOT);
    store
        .is_some_and(|store| ["*", "metadata", "snapshotter.v1.overlayfs"].iter().any(|start| store.starts_with(start)))
}

/// Whether the action makes the path's content appear elsewhere, and where.
fn saves<'a>(action: &'a Action, path: &str) -> (Kept, &'a str) {
    let (from, to) = match action {
        Action::Copy { from, to } | Action::Mount { device: from, point: to } => (from, to),
        Action::Link { target, path } => (target, path),
        Action::Use(used) if covers(used, path) => return (Kept::Perhaps, ""),
        _ => return (Kept::No, ""),
    };
    // A bind mount of the root shows the same folder under a longer path.
    let is_path = covers(from, path) || (matches!(action, Action::Copy { .. }) && from.ends_with(path));
    let may_match = from.split_once(['*', '?', UNKNOWN]).is_some_and(|(start, _)| path.starts_with(start));
    let may_be_path = matches!(action, Action::Copy { .. }) && (may_match || from.ends_with(UNKNOWN));
    (
        if is_path {
            Kept::Yes
        } else if may_be_path {
            Kept::Perhaps
        } else {
            Kept::No
        },
        to,
    )
}

/// Whether containerd is given the pause image anew.
fn imported(boot: &Boot) -> Kept {
    let sets_namespace = boot.commands().any(|(it, _)| it.assigned.iter().any(|name| name == "CONTAINERD_NAMESPACE"));
    let imports = |command: &Command| {
        let loads = matches!(command.name(), "ctr" | "nerdctl") && command.has_any(&["import", "load", "pull", "tag"]);
        let is_for_kubelet = || sets_namespace || command.mentions("k8s.io") || command.mentions(&UNKNOWN.to_string());
        if loads && command.mentions("pause") && is_for_kubelet() {
            Kept::Yes
        } else if (loads && command.has_any(&["import", "load"])) || command.name() == "cache-pause-container" {
            Kept::Perhaps
        } else {
            Kept::No
        }
    };
    // A file may be run in a way that is not followed, such as by cron.
    let is_in_a_file = boot.files.iter().any(|(path, file)| {
        path != "/etc/fstab" && !path.ends_with(".mount") && [ROOT, "pause"].iter().any(|it| file.text().contains(it))
    });
    let is_hidden = is_in_a_file || boot.may_hide(ROOT) || boot.may_hide("pause");
    boot.commands()
        .map(|(command, _)| imports(command))
        .fold(if is_hidden { Kept::Perhaps } else { Kept::No }, Kept::max)
}
