//! Puts each cause into words: what happened, its fix, and its reason in a condition.

use nodeadm_api::conditions::Reason;

use super::{Cause, DaemonFault, DownloadFault, StepFault};

const MAP_THE_ROLE: &str = "give the role an access entry, or map it in the control plane's iamAuthenticatorConfig";
const GIVE_A_ROLE: &str = "give the machine template an iamInstanceProfile";
const REACH_THE_API_SERVER: &str = "check the cluster's security group and endpoint access, and noProxy";

impl Cause {
    /// What happened. It quotes no line but those of our own scripts.
    pub fn summary(&self) -> String {
        let fixed = match self {
            Cause::NoNodeadm { system } => &format!("the image is {system}, and no nodeadm has read the userdata"),
            Cause::KernelPanic => "the kernel panicked",
            Cause::EmergencyMode => "the boot stopped in emergency mode",
            Cause::UnitFailed { unit, .. } => &format!("{unit} failed to start"),
            Cause::NoNodeConfig => "nodeadm found no NodeConfig in the userdata",
            Cause::NoRole => "the instance has no role",
            Cause::Ec2RefusedRole => "the node's role was refused by EC2",
            Cause::Ec2Untrusted => "nodeadm does not trust whatever answers for the EC2 API",
            Cause::Ec2Unreachable => "the EC2 API is unreachable",
            Cause::Ec2UnreachableByProxy => "nodeadm's call to the EC2 API fails, and a proxy is set",
            Cause::ApiServerRefusedRole => "the API server refused the node's role",
            Cause::ApiServerRefusedName => "the API server refused the node's role under this node name",
            Cause::ApiServerUnreachable => "the API server is unreachable",
            Cause::Al2Bootstrap => "a command called Amazon Linux 2's bootstrap.sh",
            Cause::NodeadmFailed { .. } => "nodeadm failed",
            Cause::KubeletHeldBack => "kubelet is held back, since the first boot did not finish",
            Cause::StepFailed { step, detail, .. } => &format!("step {step} failed{detail}"),
            Cause::StepRetrying { step, error, .. } => &format!("step {step} is retrying: {error}"),
            Cause::StepUnfinished { step } => {
                &format!("the log ends in or after step {step}, before kubelet is known to run")
            }
            Cause::NotRegistered { age, report, .. } => &format!("no Node after {age}: {report}"),
        };
        fixed.to_owned()
    }

    pub fn fix(&self) -> &'static str {
        match self {
            Cause::NoNodeadm { .. } => {
                "launch the EKS image of Amazon Linux 2023: set ami.eksLookupType to AmazonLinux2023, or ami.id to one"
            }
            Cause::KernelPanic => "read the lines above it in the log, and try the newest EKS image",
            Cause::EmergencyMode => "see which mount failed; give a disk that may be absent the option nofail",
            Cause::UnitFailed { .. } => {
                "read that unit's journal on the node; if the image is your own, see what it changes about the unit or its program"
            }
            Cause::NoNodeConfig => "set cloudInit.insecureSkipSecretsManager to true in the machine template",
            Cause::NoRole => GIVE_A_ROLE,
            Cause::Ec2RefusedRole => "allow it ec2:DescribeInstances, as AmazonEKSWorkerNodePolicy does",
            Cause::Ec2Untrusted => "exempt EC2 from the proxy's TLS inspection: this call precedes trustedCAs",
            Cause::Ec2Unreachable => "give the subnet a NAT route or an EC2 VPC endpoint, or set spec.proxy",
            Cause::Ec2UnreachableByProxy => {
                "if the proxy opens TLS, exempt EC2 from that, since this call precedes trustedCAs; otherwise see that the \
                 node reaches the proxy, and the proxy EC2"
            }
            Cause::ApiServerRefusedRole | Cause::ApiServerRefusedName => MAP_THE_ROLE,
            Cause::ApiServerUnreachable => REACH_THE_API_SERVER,
            Cause::Al2Bootstrap => "remove it, and move its arguments to spec.kubelet",
            Cause::NodeadmFailed { .. } => "mend the setting that its error names; `kubectl nodeadm check` may say how",
            Cause::StepFailed { fault, .. } => step_fix(*fault),
            Cause::StepRetrying { fault, .. } => download_fix(*fault),
            Cause::StepUnfinished { .. } => "see whether it hangs, or read nodeadm-run's journal",
            Cause::KubeletHeldBack => "read that boot's log, and replace the Machine",
            Cause::NotRegistered { fault, .. } => daemon_fix(*fault),
        }
    }

    pub fn reason(&self) -> Reason {
        match self {
            Cause::NoNodeConfig => Reason::NoNodeConfig,
            Cause::NoRole | Cause::Ec2RefusedRole | Cause::ApiServerRefusedRole | Cause::ApiServerRefusedName => {
                Reason::RoleRefused
            }
            Cause::UnitFailed { unit: "containerd", .. } => Reason::ContainerdFailed,
            Cause::UnitFailed { unit: "kubelet", .. } => Reason::KubeletFailed,
            Cause::NoNodeadm { .. }
            | Cause::KernelPanic
            | Cause::EmergencyMode
            | Cause::UnitFailed { .. }
            | Cause::Ec2Untrusted
            | Cause::Ec2Unreachable
            | Cause::Ec2UnreachableByProxy
            | Cause::NodeadmFailed { .. } => Reason::NodeadmFailed,
            Cause::Al2Bootstrap | Cause::StepFailed { .. } => Reason::StepFailed,
            Cause::StepRetrying { .. } | Cause::StepUnfinished { .. } | Cause::KubeletHeldBack => {
                Reason::StepUnfinished
            }
            Cause::NotRegistered { fault: DaemonFault::RoleRefused | DaemonFault::NoRole, .. } => Reason::RoleRefused,
            Cause::NotRegistered { fault: DaemonFault::Containerd, .. } => Reason::ContainerdFailed,
            Cause::NotRegistered { .. } | Cause::ApiServerUnreachable => Reason::KubeletFailed,
        }
    }
}

fn step_fix(fault: StepFault) -> &'static str {
    match fault {
        StepFault::File => "a path or an owner does not work on the node; /var/log/cloud-init.log names it",
        StepFault::User => "cloud-init could not create a user; /var/log/cloud-init.log says why",
        StepFault::Mount => {
            "see that the disk exists and has a filesystem; give one that may be absent the option nofail"
        }
        StepFault::S3Digest => "the object in S3 has another digest; correct it or contentFrom.s3.sha256",
        StepFault::Command => "mend the command, and replace the Machine",
        StepFault::Other => "read the lines above it in the log",
    }
}

fn download_fix(fault: DownloadFault) -> &'static str {
    match fault {
        DownloadFault::Denied => {
            "the node's role was refused; give it the policy from `kubectl nodeadm iam-policy node --namespace NAMESPACE --cluster CLUSTER`"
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
