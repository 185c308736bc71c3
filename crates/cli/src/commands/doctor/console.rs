//! Puts what a console log shows into words, each cause with its fix.

use nodeadm_lifecycle::console::{Boot, Cause, DaemonFault, DownloadFault, StepFault};

use super::{Link, Stage};

const MAP_THE_ROLE: &str = "give the role an access entry, or map it in the control plane's iamAuthenticatorConfig";
const GIVE_A_ROLE: &str = "give the machine template an iamInstanceProfile";
const REACH_THE_API_SERVER: &str = "check the cluster's security group and endpoint access, and noProxy";

/// Explains a log when there is no cluster to ask about the Node.
pub fn explain_alone(boot: &Boot) -> Vec<Link> {
    let mut links = explain(boot);
    links.push(if boot.has_registered {
        Link::ok(Stage::Node, "it has registered; only its cluster can tell whether it is Ready")
    } else {
        let fix = "name the Machine or the instance as well, so that its cluster is asked";
        Link::unknown(Stage::Node, "the log does not say that one has registered", fix)
    });
    links
}

pub fn explain(boot: &Boot) -> Vec<Link> {
    let (daemons, earlier): (Vec<_>, Vec<_>) =
        boot.causes.iter().partition(|cause| matches!(cause, Cause::NotRegistered { .. }));
    let mut links = Vec::from_iter(earlier.into_iter().map(link));
    links.extend(boot.has_kubelet_started.then(|| Link::ok(Stage::Console, "every step passed, and kubelet started")));
    links.extend(daemons.into_iter().map(link));
    if boot.has_content_type_warning {
        let note = "cloud-init's warning of an unknown content type is harmless: that part is nodeadm's";
        links.push(Link::note(Stage::Console, note));
    }
    if links.is_empty() && !boot.has_registered {
        let note = "the log holds nothing that is known; EC2 can take minutes to show a boot";
        links.push(Link::note(Stage::Console, note));
    }
    links
}

fn link(cause: &Cause) -> Link {
    let broken = |message: &str, fix: &str| Link::broken(Stage::Console, message, fix);
    match cause {
        Cause::NoNodeConfig => broken(
            "nodeadm found no NodeConfig in the userdata",
            "set cloudInit.insecureSkipSecretsManager to true in the machine template",
        ),
        Cause::NoRole => broken("the instance has no role", GIVE_A_ROLE),
        Cause::Ec2RefusedRole => broken(
            "the node's role was refused by EC2",
            "allow it ec2:DescribeInstances, as AmazonEKSWorkerNodePolicy does",
        ),
        Cause::Ec2Untrusted => broken(
            "nodeadm does not trust whatever answers for the EC2 API",
            "exempt EC2 from the proxy's TLS inspection: this call precedes trustedCAs",
        ),
        Cause::Ec2Unreachable => broken(
            "the EC2 API is unreachable",
            "give the subnet a NAT route or an EC2 VPC endpoint, or set spec.proxy",
        ),
        Cause::Ec2UnreachableByProxy => broken(
            "nodeadm's call to the EC2 API fails, and a proxy is set",
            "if the proxy opens TLS, exempt EC2 from that, since this call precedes trustedCAs; otherwise see that the \
             node reaches the proxy, and the proxy EC2",
        ),
        Cause::ApiServerRefusedRole => broken("the API server refused the node's role", MAP_THE_ROLE),
        Cause::ApiServerRefusedName => {
            broken("the API server refused the node's role under this node name", MAP_THE_ROLE)
        }
        Cause::ApiServerUnreachable => broken("the API server is unreachable", REACH_THE_API_SERVER),
        Cause::Al2Bootstrap => broken(
            "a command called Amazon Linux 2's bootstrap.sh",
            "remove it, and move its arguments to spec.kubelet",
        ),
        Cause::NodeadmFailed { error } => broken(
            &format!("nodeadm failed: {error}"),
            "mend the setting that it names; `kubectl nodeadm check` may say how",
        ),
        Cause::StepFailed { step, detail, fault } => broken(&format!("step {step} failed{detail}"), step_fix(*fault)),
        Cause::StepRetrying { step, error, fault } => {
            broken(&format!("step {step} is retrying: {error}"), download_fix(*fault))
        }
        Cause::StepUnfinished { step } => broken(
            &format!("the log ends in or after step {step}, before kubelet is known to run"),
            "see whether it hangs, or read nodeadm-run's journal",
        ),
        Cause::KubeletHeldBack => broken(
            "kubelet is held back, since the first boot did not finish",
            "read that boot's log, and replace the Machine",
        ),
        Cause::NotRegistered { age, report, fault } => {
            broken(&format!("no Node after {age}: {report}"), daemon_fix(*fault))
        }
    }
}

fn step_fix(fault: StepFault) -> &'static str {
    match fault {
        StepFault::File => "a path or an owner does not work on the node; /var/log/cloud-init.log names it",
        StepFault::S3Digest => "the object in S3 has another digest; correct it or contentFrom.s3.sha256",
        StepFault::Command => "mend the command whose output stands above that line, and replace the Machine",
        StepFault::Other => "read the lines above it in the log",
    }
}

fn download_fix(fault: DownloadFault) -> &'static str {
    match fault {
        DownloadFault::Denied => {
            "the node's role was refused; give it the policy from `kubectl nodeadm iam-policy node`"
        }
        DownloadFault::NoRole => GIVE_A_ROLE,
        DownloadFault::MissingOrChanged => {
            "the object is missing or was changed; the controller puts a payload back within its --sync-period"
        }
        DownloadFault::Untrusted => "add the proxy's CA to trustedCAs",
        DownloadFault::Throttled => "wait: the node joins once AWS lets it through",
        DownloadFault::Unreachable => {
            "give the subnet a route to the service, or a VPC endpoint; the node joins once it has one"
        }
    }
}

fn daemon_fix(fault: DaemonFault) -> &'static str {
    match fault {
        DaemonFault::Containerd => "mend containerd.config, or the file that the error names, and replace the Machine",
        DaemonFault::RoleRefused => MAP_THE_ROLE,
        DaemonFault::Untrusted => {
            "add the API server to proxy.noProxy if a proxy opens TLS; otherwise check cluster.certificateAuthority"
        }
        DaemonFault::NoRole => "give the machine template an iamInstanceProfile, so that `aws eks get-token` works",
        DaemonFault::Unreachable => REACH_THE_API_SERVER,
        DaemonFault::TooMuchReserved => {
            "reserve less in kubeReserved, systemReserved and evictionHard than the instance has, and replace the Machine"
        }
        DaemonFault::NoErrorLogged => "wait for the next report, or read kubelet's journal on the node",
        DaemonFault::Other => {
            "mend the setting that the error names, and replace the Machine; `kubectl nodeadm check` may say how"
        }
    }
}
