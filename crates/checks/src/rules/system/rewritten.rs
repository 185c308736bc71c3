//! The files that nodeadm writes afresh on every boot.

use std::collections::{BTreeMap, BTreeSet};

use nodeadm_api::spec::Spec;

use crate::Findings;
use crate::effects::paths::{covers, split};
use crate::effects::{Action, Agent, Boot, Effect, Source};
use crate::rules::PATH_REWRITTEN;
use crate::rules::containerd::is_fast_pull;

declare_rules! {
    PATH_REWRITTEN "path-rewritten" Error {
        summary: "A file or command writes a path that nodeadm rewrites on every boot.",
        reason: "The node would work until its first reboot, and then lose the change.",
        example: [r#"files: [{path: /etc/containerd/config.toml, content: "oom_score = -999"}]"#],
        fix: "Use the field that the message names, here `containerd.config`.",
    }
}

/// Each file, and what to do instead of changing it.
const REWRITTEN: [(&str, &str); 8] = [
    ("/etc/containerd/config.toml", "use spec.containerd.config"),
    ("/etc/containerd/base-runtime-spec.json", "use spec.containerd.baseRuntimeSpec"),
    ("/etc/kubernetes/kubelet/config.json", "use spec.kubelet.config"),
    ("/etc/kubernetes/kubelet/config.json.d/40-nodeadm.conf", "use spec.kubelet.config"),
    ("/etc/eks/kubelet/environment", "use spec.kubelet.flags"),
    ("/etc/kubernetes/pki/ca.crt", "use spec.cluster.certificateAuthority"),
    ("/var/lib/kubelet/kubeconfig", "use spec.cluster"),
    (
        "/etc/eks/image-credential-provider/config.json",
        "use spec.kubelet.flags to name a file of your own, with --image-credential-provider-config",
    ),
];

/// What nodeadm also writes with FastImagePull.
const REWRITTEN_FOR_SOCI: [&str; 2] =
    ["/etc/soci-snapshotter-grpc/config.toml", "/etc/systemd/system/containerd.service.d/10-soci-snapshotter.conf"];

pub(super) fn check(spec: &Spec, boot: &Boot, findings: &mut Findings) {
    // A service makes its change again on each boot.
    let by_services = boot.effects.iter().filter(|effect| effect.source.agent == Agent::Service);
    let repeated = BTreeSet::from_iter(by_services.filter_map(|effect| effect.action.changed_path()));
    let mut history = History::default();
    let mut lost: Vec<(&str, &Source)> = Vec::new();
    for effect @ Effect { action, source } in &boot.effects {
        match action.changed_path().filter(|path| !repeated.contains(path)) {
            Some(path) if history.restores(action) && source.place.is_certain => lost.retain(|it| it.0 != path),
            Some(path) if fix_for(path, spec).is_some() && !history.may_put_back(effect, path) => {
                lost.push((path, source));
            }
            Some(path) if holds_environment(path, spec) => {
                source.at_path().warn(&PATH_REWRITTEN, problem(path), "give the file another name", findings);
            }
            _ => {}
        }
        history.record(action);
    }
    for (path, source) in lost {
        source.at_path().report(&PATH_REWRITTEN, problem(path), fix_for(path, spec).unwrap_or_default(), findings);
    }
}

fn problem(path: &str) -> String {
    format!("nodeadm rewrites {path} on every boot, so this would be lost at the first reboot")
}

/// Tells nodeadm's own file, put back from a backup or after a mount, from one of the user's.
#[derive(Default)]
struct History<'a> {
    /// nodeadm's files that were copied, alone or with their folder.
    saved: BTreeSet<&'a str>,
    /// nodeadm's files that were mounted over.
    hidden: BTreeSet<&'a str>,
    /// The paths that were written, edited or linked.
    changed: BTreeSet<&'a str>,
    /// Each copy of one of nodeadm's files from before any change, with that file.
    backups: BTreeMap<String, &'a str>,
}

impl<'a> History<'a> {
    fn record(&mut self, action: &'a Action) {
        let within = |outer| REWRITTEN.iter().map(|(path, _)| *path).filter(move |path| covers(outer, path));
        let is_intact = |path: &str| REWRITTEN.iter().any(|(file, _)| *file == path) && !self.changed.contains(path);
        match action {
            Action::Copy { from, to } if is_intact(from) => _ = self.backups.insert(to.clone(), from),
            Action::Copy { to, .. } => _ = self.backups.remove(to),
            // `sed -i.bak` keeps the original beside the file.
            Action::Edit { path, script } if is_intact(path) => {
                let suffix =
                    script.split(' ').find_map(|word| word.strip_prefix("-i").filter(|it| it.starts_with('.')));
                self.backups.extend(suffix.map(|suffix| (format!("{path}{suffix}"), path.as_str())));
            }
            _ => {}
        }
        match action {
            Action::Copy { from, .. } => self.saved.extend(within(from)),
            Action::Mount { point, .. } => self.hidden.extend(within(point)),
            _ => self.changed.extend(action.changed_path()),
        }
    }

    /// Whether the action undoes every change so far, by copying an unchanged backup over the file.
    fn restores(&self, action: &Action) -> bool {
        let Action::Copy { from, to } = action else { return false };
        self.backups.get(from) == Some(&to.as_str()) && !self.changed.contains(from.as_str())
    }

    fn may_put_back(&self, Effect { action, source }: &Effect, path: &str) -> bool {
        match action {
            Action::Copy { from, .. } => {
                self.restores(action) || (self.saved.contains(path) && !self.changed.contains(from.as_str()))
            }
            _ => self.hidden.contains(path) && matches!(action, Action::Write(_)) && source.agent == Agent::Command,
        }
    }
}

fn fix_for(path: &str, spec: &Spec) -> Option<&'static str> {
    if REWRITTEN_FOR_SOCI.contains(&path) && is_fast_pull(spec) {
        return Some("write it elsewhere, and have a systemd drop-in of another name use it");
    }
    REWRITTEN.iter().find(|(rewritten, _)| *rewritten == path).map(|(_, fix)| *fix)
}

/// Whether nodeadm writes `instance.environment` or the proxy's variables to this file.
fn holds_environment(path: &str, spec: &Spec) -> bool {
    let has_variables = |service: &str| spec.instance.environment.get(service).is_some_and(|it| !it.is_empty());
    match split(path) {
        ("/etc/systemd/system.conf.d", "environment.conf") => has_variables("default") || spec.proxy.has_url(),
        (folder, "environment.conf") => {
            let service = folder.strip_prefix("/etc/systemd/system/").and_then(|name| name.strip_suffix(".service.d"));
            service.is_some_and(has_variables)
        }
        _ => false,
    }
}
