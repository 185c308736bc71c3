//! What the kernel, systemd and cloud-init say: which image this is, and which units did not start.

use super::{Cause, NODEADM_STARTS, quote};

/// The lines in which an image names itself hold one of these. A user's command may print a system's name too.
const BANNERS: [&str; 6] =
    ["Cloud-init v. ", "Linux version ", "Welcome to ", " on an ", "EC2Launch", "Message: Windows"];
/// Each system, and words that name it in a banner. A digit must not follow them, as it does in `amzn2023`.
const SYSTEMS: [(&str, &[&str]); 9] = [
    ("Amazon Linux 2", &["amzn2", "Amazon Linux 2"]),
    ("Amazon Linux 1", &["amzn1", "Amazon Linux AMI"]),
    ("Bottlerocket", &["Bottlerocket", "bottlerocket"]),
    ("Windows", &["EC2Launch", "Windows"]),
    ("Ubuntu", &["Ubuntu", "ubuntu1", "ubuntu2", "ubuntu3", "ubuntu4"]),
    ("Flatcar", &["Flatcar", "flatcar"]),
    ("Talos", &["Talos", "-talos"]),
    ("Debian", &["Debian"]),
    ("Red Hat Enterprise Linux, or one like it", &["Red Hat Enterprise", "Rocky Linux", ".el8", ".el9", ".el10"]),
];
/// Each unit that a Node needs, and its description. On the console, systemd may cut the name short or leave it out.
const UNITS: [(&str, &str); 4] = [
    ("nodeadm-config", "Nodeadm Config"),
    ("containerd", "containerd container runtime"),
    ("nodeadm-run", "Nodeadm Run"),
    ("kubelet", "Kubernetes Kubelet"),
];
const FAILS: [&str; 6] = [
    "Failed to start",
    "Dependency failed for",
    ": Failed with result",
    ": Failed at step",
    "Ordering cycle found, skipping",
    "deleted to break ordering cycle",
];
const STARTS: [&str; 3] = ["Starting ", "Started ", "Finished "];
const GIVES_ERROR: [&str; 4] = [": Failed at step", ": Failed to ", ": Main process exited", "ordering cycle"];

/// Any system can have nodeadm installed, so an image is a cause only if the log shows no sign of nodeadm.
pub(super) fn image_cause(log: &str) -> Option<Cause> {
    if ["nodeadm[", "nodeadm-config", "EKS Nodeadm", NODEADM_STARTS].iter().any(|sign| log.contains(sign)) {
        return None;
    }
    let banners = log.lines().filter(|line| BANNERS.iter().any(|banner| line.contains(banner)));
    let names = |line: &str, word: &str| line.split(word).skip(1).any(|rest| !rest.starts_with(char::is_numeric));
    let system_in = |line: &str| SYSTEMS.iter().find(|(_, words)| words.iter().any(|word| names(line, word)));
    if !banners.clone().any(|line| line.contains("amzn2023") || line.contains("Amazon Linux 2023")) {
        return banners.clone().find_map(system_in).map(|(system, _)| Cause::NoNodeadm { system });
    }
    // nodeadm-config comes before cloud-init, so a log that has systemd's lines from the start would name it.
    let is_whole = log.contains("Welcome to ") && banners.clone().any(|line| line.contains(" finished at "));
    is_whole.then_some(Cause::NoNodeadm { system: "Amazon Linux 2023, but not the one for EKS" })
}

/// The first unit whose last attempt to start has failed. The later ones need it.
pub(super) fn unit_cause(log: &str) -> Option<Cause> {
    UNITS.into_iter().find_map(|(unit, description)| {
        let name = format!("{unit}.service");
        let holds = |line: &str, words: &[&str]| words.iter().any(|word| line.contains(word));
        let lines = log.lines().filter(|line| !line.contains("cloud-init[") && holds(line, &[&name, description]));
        let attempt = Vec::from_iter(lines.rev().take_while(|line| !holds(line, &STARTS)));
        let error = attempt.iter().rfind(|line| holds(line, &GIVES_ERROR));
        let error = error.and_then(|line| line.split_once(&format!("{name}: "))).map(|(_, error)| quote(error, 300));
        attempt.iter().any(|line| holds(line, &FAILS)).then_some(Cause::UnitFailed { unit, error })
    })
}
