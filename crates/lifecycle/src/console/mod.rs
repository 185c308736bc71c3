//! Reads an instance's console log, and says why its Node has not registered.
//!
//! Any text that a [`Cause`] quotes from the log is masked and cut short.

mod system;
mod words;

use std::collections::BTreeSet;

use nodeadm_node::credentials::masked;

/// Starts each line that our boot scripts print.
const MARKER: &str = "nodeadm-bootstrap: ";
const KUBELET_STARTED: &str = "kubelet started";
const REGISTERED: &str = "node registered";
/// Followed by `<n>s: <unit> is <state>: <its last error>`.
const NOT_REGISTERED: &str = "node not registered after ";
const HELD_BACK: &str = "kubelet is held back";

// nodeadm prints these.
const NODEADM_STARTS: &str = "Loading configuration..";
const SETS_VARIABLE: &str = "Set nodeadm environment variable";
const EC2_ANSWERED: &str = "Instance details populated";

/// The most causes that are taken from the lines of other programs.
const MOST_SYMPTOMS: usize = 10;
const MOST_LINES_OF_OUTPUT: usize = 20;

/// A line that holds all the words of an entry shows its cause. The first entry that matches counts.
const SYMPTOMS: [(&[&str], Cause); 14] = [
    (&["You are in emergency mode"], Cause::EmergencyMode),
    (&["Kernel panic - not syncing"], Cause::KernelPanic),
    (&["could not find NodeConfig"], Cause::NoNodeConfig),
    (&["no config in chain"], Cause::NoNodeConfig),
    (&["UnauthorizedOperation"], Cause::Ec2RefusedRole),
    (&["no EC2 IMDS role found"], Cause::NoRole),
    (&["x509", "ec2."], Cause::Ec2Untrusted),
    (&["kubelet", "Unauthorized"], Cause::ApiServerRefusedRole),
    (&["Unable to register node", "forbidden"], Cause::ApiServerRefusedName),
    (&["Unable to register node", "dial tcp"], Cause::ApiServerUnreachable),
    (&["bootstrap.sh has been removed"], Cause::Al2Bootstrap),
    (&["ec2.", "dial tcp"], Cause::Ec2Unreachable),
    (&["DescribeInstances", "request send failed"], Cause::Ec2Unreachable),
    (&["retrying request EC2/DescribeInstances"], Cause::Ec2Unreachable),
];

/// What a console log shows of an instance's boot.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Boot {
    /// The errors of other programs come first, then those of our steps, then those of the daemons.
    pub causes: Vec<Cause>,
    /// Whether the last thing that our steps reported is that kubelet started.
    pub has_kubelet_started: bool,
    /// Whether the Node has registered, and no later boot has begun.
    pub has_registered: bool,
    /// Whether cloud-init gave its harmless warning about the part of the userdata that is nodeadm's.
    pub has_content_type_warning: bool,
}

impl Boot {
    /// A failed step comes first, since its commands' output may look like the errors of other programs.
    pub fn main_cause(&self) -> Option<&Cause> {
        self.causes.iter().find(|cause| matches!(cause, Cause::StepFailed { .. })).or(self.causes.first())
    }
}

/// Something that keeps a Node from registering.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The image is of this system, and nodeadm never ran.
    NoNodeadm {
        system: &'static str,
    },
    KernelPanic,
    EmergencyMode,
    /// systemd says that a unit failed or was skipped, and no program has said why. `error` is systemd's own.
    UnitFailed {
        unit: &'static str,
        error: Option<String>,
    },
    NoNodeConfig,
    NoRole,
    Ec2RefusedRole,
    Ec2Untrusted,
    Ec2Unreachable,
    Ec2UnreachableByProxy,
    ApiServerRefusedRole,
    ApiServerRefusedName,
    ApiServerUnreachable,
    /// A command called Amazon Linux 2's `bootstrap.sh`.
    Al2Bootstrap,
    NodeadmFailed {
        error: String,
    },
    /// `detail` is the rest of the line, such as ` with status 3`. `output` is the last of what its commands printed.
    StepFailed {
        step: String,
        detail: String,
        output: Vec<String>,
        fault: StepFault,
    },
    StepRetrying {
        step: String,
        error: String,
        fault: DownloadFault,
    },
    /// The log ends after a step started, and before kubelet did.
    StepUnfinished {
        step: String,
    },
    /// The instance was rebooted after a first boot that did not finish.
    KubeletHeldBack,
    /// `report` names containerd or kubelet, with its state and its last error.
    NotRegistered {
        age: String,
        report: String,
        fault: DaemonFault,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StepFault {
    File,
    User,
    Mount,
    S3Digest,
    Command,
    Other,
}

/// Why the payload, or an object in S3, cannot be had.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DownloadFault {
    Denied,
    NoRole,
    MissingOrChanged,
    Untrusted,
    Throttled,
    Unreachable,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DaemonFault {
    Containerd,
    RoleRefused,
    Untrusted,
    NoRole,
    Unreachable,
    TooMuchReserved,
    NoErrorLogged,
    Other,
}

pub fn read(log: &str) -> Boot {
    let has_registered = has_registered(log);
    let has_kubelet_started = step_lines(log).next_back() == Some(KUBELET_STARTED);
    // cloud-init still runs our script on such an image, and whatever that says only follows from this.
    if let Some(image) = system::image_cause(log).filter(|_| !has_registered && !has_kubelet_started) {
        return Boot { causes: vec![image], ..Default::default() };
    }
    let (mut steps, daemons) = (step_causes(log, has_registered), daemon_causes(log));
    // A step that was only started has passed if nodeadm has gone on to the daemons.
    if !daemons.is_empty() && !log.contains(": FAILED") && !log.contains(": retrying in ") {
        steps.clear();
    }
    let mut causes = [symptoms(log), steps, daemons].concat();
    if let Some(failed @ Cause::UnitFailed { unit, .. }) = system::unit_cause(recent(log))
        && !causes.iter().any(|cause| explains(cause, unit))
    {
        causes.insert(0, failed);
    }
    Boot {
        causes,
        has_kubelet_started,
        has_registered,
        has_content_type_warning: log.contains("Unhandled unknown content-type (application/node.eks.aws)"),
    }
}

/// Whether the cause may be why the unit failed. nodeadm-config runs before any of our steps or the user's commands.
fn explains(cause: &Cause, unit: &str) -> bool {
    match cause {
        Cause::StepUnfinished { .. } | Cause::Al2Bootstrap => false,
        Cause::StepFailed { .. } | Cause::StepRetrying { .. } | Cause::KubeletHeldBack => unit != "nodeadm-config",
        _ => true,
    }
}

/// An error from before kubelet last started, or the Node last registered, no longer holds.
fn recent(log: &str) -> &str {
    since(since(log, KUBELET_STARTED), REGISTERED)
}

/// The lines that our scripts printed, without their marker.
fn own_lines(log: &str) -> impl DoubleEndedIterator<Item = &str> {
    log.lines().filter_map(|line| Some(line.split_once(MARKER)?.1.trim()))
}

/// Our lines, except for the reports about the Node.
fn step_lines(log: &str) -> impl DoubleEndedIterator<Item = &str> {
    own_lines(log).filter(|line| *line != REGISTERED && !line.starts_with(NOT_REGISTERED))
}

/// The log from the last time that our scripts printed `line`, or all of it if they never did.
fn since<'a>(log: &'a str, line: &str) -> &'a str {
    log.rfind(&format!("{MARKER}{line}")).map_or(log, |at| &log[at..])
}

fn quote(text: &str, most_characters: usize) -> String {
    masked(text).chars().filter(|character| !character.is_control()).take(most_characters).collect()
}

fn has_registered(log: &str) -> bool {
    let mut later = own_lines(since(log, REGISTERED));
    later.next() == Some(REGISTERED)
        && !since(log, REGISTERED).contains(NODEADM_STARTS)
        && !later.any(|line| line.starts_with(NOT_REGISTERED) || line == HELD_BACK)
}

/// The causes that the lines of nodeadm, kubelet and the user's commands show.
fn symptoms(log: &str) -> Vec<Cause> {
    let recent = recent(log);
    // nodeadm's retries give no cause. Only its last error does, some ten minutes later.
    let are_retries_explained =
        recent.contains(EC2_ANSWERED) || recent.lines().any(|line| line.contains("x509") && line.contains("ec2."));
    let has_proxy = log.lines().any(|line| line.contains(SETS_VARIABLE) && line.to_lowercase().contains("https_proxy"));
    let mut causes = Vec::new();
    for line in recent.lines().filter(|line| !line.contains(MARKER)) {
        let cause = match SYMPTOMS.into_iter().find(|(words, _)| words.iter().all(|word| line.contains(word))) {
            Some((_, Cause::Ec2Unreachable)) if are_retries_explained => continue,
            Some((_, Cause::Ec2Unreachable)) if has_proxy => Cause::Ec2UnreachableByProxy,
            Some((_, cause)) => cause,
            None if line.contains("Command failed") && line.to_lowercase().contains("fatal") => {
                let error = line.split_once("\"error\":").map_or(line, |(_, error)| error).trim().trim_end_matches('}');
                Cause::NodeadmFailed { error: quote(error, 500) }
            }
            None => continue,
        };
        if causes.len() < MOST_SYMPTOMS && !causes.contains(&cause) {
            causes.push(cause);
        }
    }
    causes
}

fn step_causes(log: &str, has_registered: bool) -> Vec<Cause> {
    let failures: BTreeSet<(&str, &str)> =
        step_lines(log).filter_map(|line| line.strip_prefix("step ")?.split_once(": FAILED")).collect();
    let has_wrong_digest = log.contains("SHA-256 is not");
    let mut causes = Vec::from_iter(failures.into_iter().take(MOST_SYMPTOMS).map(|(step, detail)| {
        let fault = match step {
            "files" | "deferred files" => StepFault::File,
            "users" => StepFault::User,
            "mounts" => StepFault::Mount,
            _ if step.starts_with("files[") && has_wrong_digest => StepFault::S3Digest,
            _ if step.ends_with("Commands") => StepFault::Command,
            _ => StepFault::Other,
        };
        let says_why = matches!(fault, StepFault::Command | StepFault::User | StepFault::Mount);
        let output = if says_why { output_of(log, step) } else { Vec::new() };
        Cause::StepFailed { step: quote(step, 500), detail: quote(detail, 500), output, fault }
    }));
    let last = step_lines(log).next_back().unwrap_or_default();
    if let Some((step, rest)) = last.strip_prefix("step ").and_then(|rest| rest.split_once(": retrying in ")) {
        let error = rest.split_once(": ").map_or(rest, |(_, error)| error);
        let fault = download_fault(error);
        causes.push(Cause::StepRetrying { step: quote(step, 500), error: quote(error, 500), fault });
    } else if causes.is_empty() && last == HELD_BACK {
        causes.push(Cause::KubeletHeldBack);
    } else if let Some(step) = last.strip_suffix(": started").filter(|_| causes.is_empty() && !has_registered) {
        causes.push(Cause::StepUnfinished { step: quote(step.trim_start_matches("step "), 500) });
    }
    causes
}

/// The last lines between a step's start and its failure. Our own lines can reach the console twice, the second time
/// in order with the commands' output.
fn output_of(log: &str, step: &str) -> Vec<String> {
    let before_failure = log.rfind(&format!("{MARKER}step {step}: FAILED")).map_or("", |at| &log[..at]);
    let whole_lines = before_failure.rsplit_once('\n').map_or("", |(lines, _)| lines);
    let lines = since(whole_lines, &format!("step {step}: started")).lines().rev();
    let printed = lines.filter(|line| !line.contains(MARKER) && !line.trim().is_empty());
    let mut output: Vec<String> = printed.take(MOST_LINES_OF_OUTPUT).map(|line| quote(line, 300)).collect();
    output.reverse();
    output
}

/// The latest report of why no Node has registered. containerd comes first, since kubelet needs it.
fn daemon_causes(log: &str) -> Vec<Cause> {
    let mut newest_first =
        own_lines(since(log, REGISTERED)).rev().filter_map(|line| line.strip_prefix(NOT_REGISTERED)?.split_once(": "));
    // Each round has a line for kubelet, after one for containerd if that has an error.
    let last = newest_first.next();
    let before = newest_first.next().filter(|(_, report)| report.starts_with("containerd "));
    let cause = |(age, report): (&str, &str)| Cause::NotRegistered {
        age: quote(age, 20),
        report: quote(report, 800),
        fault: daemon_fault(report),
    };
    before.into_iter().chain(last).map(cause).collect()
}

fn daemon_fault(report: &str) -> DaemonFault {
    let faults: [(&[&str], _); 7] = [
        (&["runtime.v1.RuntimeService", "containerd.sock"], DaemonFault::Containerd),
        (&["Unauthorized", "forbidden", "provide credentials"], DaemonFault::RoleRefused),
        (&["x509"], DaemonFault::Untrusted),
        (&["getting credentials"], DaemonFault::NoRole),
        (&["dial tcp", "proxyconnect", "Client.Timeout", "deadline exceeded"], DaemonFault::Unreachable),
        (&["Allocatable", "reservation"], DaemonFault::TooMuchReserved),
        (&["no error logged"], DaemonFault::NoErrorLogged),
    ];
    if report.starts_with("containerd ") {
        return DaemonFault::Containerd;
    }
    first_match(report, &faults).unwrap_or(DaemonFault::Other)
}

fn download_fault(error: &str) -> DownloadFault {
    let faults: [(&[&str], _); 5] = [
        (&["AccessDenied", "Forbidden"], DownloadFault::Denied),
        (&["locate credentials"], DownloadFault::NoRole),
        (&["NotFound", "Not Found", "SHA-256"], DownloadFault::MissingOrChanged),
        (&["SSL", "certificate"], DownloadFault::Untrusted),
        (&["Throttl"], DownloadFault::Throttled),
    ];
    first_match(error, &faults).unwrap_or(DownloadFault::Unreachable)
}

/// The first fault of which the text holds any word.
fn first_match<Fault: Copy>(text: &str, faults: &[(&[&str], Fault)]) -> Option<Fault> {
    faults.iter().find(|(words, _)| words.iter().any(|word| text.contains(word))).map(|(_, fault)| *fault)
}
