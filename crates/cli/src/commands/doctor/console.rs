//! Explains an instance's console log.

use nodeadm_node::credentials::masked;

use super::{Link, Stage, State};

const MARKER: &str = "nodeadm-bootstrap: ";
const REGISTERED: &str = "node registered";
/// Followed by `<n>s: <unit> is <state>: <its last error>`.
const NOT_REGISTERED: &str = "node not registered after ";
const HELD_BACK: &str = "kubelet is held back";
/// nodeadm's words.
const NODEADM_STARTS: &str = "Loading configuration..";
const SETS_VARIABLE: &str = "Set nodeadm environment variable";

/// Words that a line must all hold, what that means, and the fix. The first match explains a line.
const SYMPTOMS: [(&[&str], &str, &str); 9] = [
    (
        &["could not find NodeConfig"],
        "nodeadm found no NodeConfig in the userdata",
        "set cloudInit.insecureSkipSecretsManager to true in the machine template",
    ),
    (
        &["no config in chain"],
        "nodeadm found no NodeConfig in the userdata",
        "set cloudInit.insecureSkipSecretsManager to true in the machine template",
    ),
    (
        &["UnauthorizedOperation"],
        "the node's role was refused by EC2",
        "allow it ec2:DescribeInstances, as AmazonEKSWorkerNodePolicy does",
    ),
    (&["no EC2 IMDS role found"], "the instance has no role", "give the machine template an iamInstanceProfile"),
    (
        &["x509", "ec2."],
        "nodeadm does not trust whatever answers for the EC2 API",
        "exempt EC2 from the proxy's TLS inspection: this call precedes trustedCAs",
    ),
    (&["kubelet", "Unauthorized"], "the API server refused the node's role", ROLE_FIX),
    (
        &["Unable to register node", "forbidden"],
        "the API server refused the node's role under this node name",
        ROLE_FIX,
    ),
    (
        &["Unable to register node", "dial tcp"],
        "the API server is unreachable",
        "check the cluster's security group and endpoint access, and noProxy",
    ),
    (
        &["bootstrap.sh has been removed"],
        "a command called Amazon Linux 2's bootstrap.sh",
        "remove it, and move its arguments to spec.kubelet",
    ),
];
/// Any of these sets of words means that the EC2 API did not answer. nodeadm retries, so that may have passed.
const EC2_UNREACHABLE: [&[&str]; 3] =
    [&["ec2.", "dial tcp"], &["DescribeInstances", "request send failed"], &["retrying request EC2/DescribeInstances"]];
const EC2_FIX: &str = "give the subnet a NAT route or an EC2 VPC endpoint, or set spec.proxy";
const ASK_THE_CLUSTER: &str = "name the Machine or the instance as well, so that its cluster is asked";
const PROXY_FIX: &str = "if the proxy opens TLS, exempt EC2 from that, since this call precedes trustedCAs; otherwise see \
    that the node reaches the proxy, and the proxy EC2";
const ROLE_FIX: &str = "give the role an access entry, or map it in the control plane's iamAuthenticatorConfig";

/// For a log with no cluster to ask.
pub fn explain_alone(log: &str) -> Vec<Link> {
    let mut links = explain(log);
    links.push(if has_registered(log) {
        Link::ok(Stage::Node, "it has registered; only its cluster can tell whether it is Ready")
    } else {
        Link::unknown(Stage::Node, "the log does not say that one has registered", ASK_THE_CLUSTER)
    });
    links
}

fn markers(log: &str) -> impl DoubleEndedIterator<Item = &str> {
    log.lines().filter_map(|line| Some(line.split_once(MARKER)?.1.trim()))
}

/// What follows the last such marker, or the whole log.
fn since<'a>(log: &'a str, marker: &str) -> &'a str {
    log.rfind(&format!("{MARKER}{marker}")).map_or(log, |at| &log[at..])
}

/// Whether the Node has registered, and no later boot has begun. Userdata of release 0.1 never says so.
fn has_registered(log: &str) -> bool {
    let mut later = markers(since(log, REGISTERED));
    later.next() == Some(REGISTERED)
        && !since(log, REGISTERED).contains(NODEADM_STARTS)
        && !later.any(|marker| marker.starts_with(NOT_REGISTERED) || marker == HELD_BACK)
}

pub fn explain(log: &str) -> Vec<Link> {
    let mut links: Vec<Link> = Vec::new();
    // What went wrong before kubelet last started, or the Node last registered, has been got over.
    let since_start = since(since(log, "kubelet started"), REGISTERED);
    let is_past_ec2 = since_start.contains("Instance details populated");
    // nodeadm's retries give no cause. Only its last error does, some ten minutes later.
    let has_ec2_cause = since_start.lines().any(|line| line.contains("x509") && line.contains("ec2."));
    let has_proxy = log.lines().any(|line| line.contains(SETS_VARIABLE) && line.to_lowercase().contains("https_proxy"));
    for line in since_start.lines().filter(|line| !line.contains(MARKER)) {
        let holds = |words: &[&str]| words.iter().all(|word| line.contains(word));
        let symptom = SYMPTOMS.iter().find(|(words, ..)| holds(words));
        let is_ec2_unreachable = EC2_UNREACHABLE.into_iter().any(holds);
        let is_nodeadms = line.contains("Command failed") && line.to_lowercase().contains("fatal");
        let link = match symptom {
            Some((_, meaning, fix)) => Link::broken(Stage::Console, *meaning, *fix),
            None if is_ec2_unreachable && (is_past_ec2 || has_ec2_cause) => continue,
            None if is_ec2_unreachable && has_proxy => {
                Link::broken(Stage::Console, "nodeadm's call to the EC2 API fails, and a proxy is set", PROXY_FIX)
            }
            None if is_ec2_unreachable => Link::broken(Stage::Console, "the EC2 API is unreachable", EC2_FIX),
            None if is_nodeadms => {
                let error = line.split_once("\"error\":").map_or(line, |(_, error)| error).trim().trim_end_matches('}');
                Link::broken(
                    Stage::Console,
                    format!("nodeadm failed: {:.500}", masked(error)),
                    "mend the setting that it names; `kubectl nodeadm check` may say how",
                )
            }
            None => continue,
        };
        if links.len() < 10 && links.iter().all(|held| held.message != link.message) {
            links.push(link);
        }
    }
    let (mut steps, daemons) = (steps(log), daemons(log));
    // A step that was only started has passed if nodeadm has gone on to the daemons.
    if !daemons.is_empty() && !log.contains(": FAILED") && !log.contains(": retrying in ") {
        steps.retain(|link| link.state != State::Broken);
    }
    links.extend(steps.into_iter().chain(daemons));
    if log.contains("Unhandled unknown content-type (application/node.eks.aws)") {
        links.push(Link::note(
            Stage::Console,
            "cloud-init's warning of an unknown content type is harmless: that part is nodeadm's",
        ));
    }
    if links.is_empty() && !has_registered(log) {
        links.push(Link::note(
            Stage::Console,
            "the log holds nothing that is known; EC2 can take minutes to show a boot",
        ));
    }
    links
}

/// Where our own steps got to.
fn steps(log: &str) -> Vec<Link> {
    let mut markers: Vec<&str> =
        markers(log).filter(|marker| *marker != REGISTERED && !marker.starts_with(NOT_REGISTERED)).collect();
    markers.dedup();
    let failures = markers.iter().filter_map(|marker| marker.strip_prefix("step ")?.split_once(": FAILED"));
    let failures: std::collections::BTreeSet<(&str, &str)> = failures.collect();
    let mut links: Vec<Link> = failures
        .iter()
        .map(|(step, status)| {
            Link::broken(Stage::Console, masked(&format!("step {step} failed{status}")), fix_for(step, log))
        })
        .collect();
    let last = markers.last().copied().unwrap_or_default();
    if let Some((step, why)) = last.strip_prefix("step ").and_then(|rest| rest.split_once(": retrying in ")) {
        let why = why.split_once(": ").map_or(why, |(_, why)| why);
        links.push(Link::broken(
            Stage::Console,
            format!("step {step} is retrying: {:.500}", masked(why)),
            fix_for_retry(why),
        ));
    } else if last == "kubelet started" {
        links.push(Link::ok(Stage::Console, "every step passed, and kubelet started"));
    } else if links.is_empty() && last == HELD_BACK {
        links.push(Link::broken(
            Stage::Console,
            "kubelet is held back, since the first boot did not finish",
            "read that boot's log, and replace the Machine",
        ));
    } else if let Some(step) = last.strip_suffix(": started").filter(|_| links.is_empty() && !has_registered(log)) {
        links.push(Link::broken(
            Stage::Console,
            format!("the log ends in or after {step}, before kubelet is known to run"),
            "see whether it hangs, or read nodeadm-run's journal",
        ));
    }
    links
}

/// The latest report of why no Node has registered. containerd comes first, since kubelet needs it.
fn daemons(log: &str) -> Vec<Link> {
    let mut newest_first = markers(since(log, REGISTERED))
        .rev()
        .filter_map(|marker| marker.strip_prefix(NOT_REGISTERED)?.split_once(": "));
    // Each round has a line for kubelet, after one for containerd if that has an error.
    let last = newest_first.next();
    let before = newest_first.next().filter(|(_, report)| report.starts_with("containerd "));
    let link = |(age, report): (&str, &str)| {
        Link::broken(
            Stage::Console,
            format!("no Node after {age:.20}: {:.800}", masked(report)),
            fix_for_daemon(report),
        )
    };
    before.into_iter().chain(last).map(link).collect()
}

fn fix_for_daemon(report: &str) -> &'static str {
    let says = |words: &[&str]| words.iter().any(|word| report.contains(word));
    if report.starts_with("containerd ") || says(&["runtime.v1.RuntimeService", "containerd.sock"]) {
        "mend containerd.config, or the file that the error names, and replace the Machine"
    } else if says(&["Unauthorized", "forbidden", "provide credentials"]) {
        ROLE_FIX
    } else if says(&["x509"]) {
        "add the API server to proxy.noProxy if a proxy opens TLS; otherwise check cluster.certificateAuthority"
    } else if says(&["getting credentials"]) {
        "give the machine template an iamInstanceProfile, so that `aws eks get-token` works"
    } else if says(&["dial tcp", "proxyconnect", "Client.Timeout", "deadline exceeded"]) {
        "check the cluster's security group and endpoint access, and noProxy"
    } else if says(&["Allocatable", "reservation"]) {
        "reserve less in kubeReserved, systemReserved and evictionHard than the instance has, and replace the Machine"
    } else if says(&["no error logged"]) {
        "wait for the next report, or read kubelet's journal on the node"
    } else {
        "mend the setting that the error names, and replace the Machine; `kubectl nodeadm check` may say how"
    }
}

fn fix_for(step: &str, log: &str) -> &'static str {
    match step {
        "files" | "deferred files" => "a path or an owner does not work on the node; /var/log/cloud-init.log names it",
        _ if step.starts_with("files[") && log.contains("SHA-256 is not") => {
            "the object in S3 has another digest; correct it or contentFrom.s3.sha256"
        }
        _ if step.ends_with("Commands") => {
            "mend the command whose output stands above that line, and replace the Machine"
        }
        _ => "read the lines above it in the log",
    }
}

fn fix_for_retry(why: &str) -> &'static str {
    let says = |words: &[&str]| words.iter().any(|word| why.contains(word));
    if says(&["AccessDenied", "Forbidden"]) {
        "the node's role was refused; give it the policy from `kubectl nodeadm iam-policy node`"
    } else if says(&["locate credentials"]) {
        "give the machine template an iamInstanceProfile"
    } else if says(&["NotFound", "Not Found", "SHA-256"]) {
        "the object is missing or was changed; the controller puts a payload back within its --sync-period"
    } else if says(&["SSL", "certificate"]) {
        "add the proxy's CA to trustedCAs"
    } else if says(&["Throttl"]) {
        "wait: the node joins once AWS lets it through"
    } else {
        "give the subnet a route to the service, or a VPC endpoint; the node joins once it has one"
    }
}
