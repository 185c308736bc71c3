//! The files that nodeadm writes afresh on every boot.

use std::collections::BTreeSet;

use nodeadm_api::spec::Spec;

use crate::Findings;
use crate::effects::paths::{covers, split};
use crate::effects::{Action, Agent, Boot, Effect};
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
    // These tell nodeadm's own file, put back from a backup or after a mount, from one of the user's.
    let (mut saved, mut hidden, mut changed) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
    for Effect { action, source } in &boot.effects {
        let within = |outer| REWRITTEN.iter().map(|(path, _)| *path).filter(move |path| covers(outer, path));
        match action {
            Action::Copy { from, .. } => saved.extend(within(from)),
            Action::Mount { point, .. } => hidden.extend(within(point)),
            _ => changed.extend(action.changed_path()),
        }
        let Some(path) = action.changed_path().filter(|path| !repeated.contains(path)) else { continue };
        let fix = fix_for(path, spec);
        let is_put_back = match action {
            Action::Copy { from, .. } => saved.contains(path) && !changed.contains(from.as_str()),
            _ => hidden.contains(path) && matches!(action, Action::Write(_)) && source.agent == Agent::Command,
        };
        let problem = || format!("nodeadm rewrites {path} on every boot, so this would be lost at the first reboot");
        match fix {
            Some(fix) if !is_put_back => source.at_path().report(&PATH_REWRITTEN, problem(), fix, findings),
            None if holds_environment(path, spec) => {
                source.at_path().warn(&PATH_REWRITTEN, problem(), "give the file another name", findings);
            }
            _ => {}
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
        ("/etc/systemd/system.conf.d", "environment.conf") => {
            has_variables("default") || !spec.proxy.http.is_empty() || !spec.proxy.https.is_empty()
        }
        (folder, "environment.conf") => {
            let service = folder.strip_prefix("/etc/systemd/system/").and_then(|name| name.strip_suffix(".service.d"));
            service.is_some_and(has_variables)
        }
        _ => false,
    }
}
