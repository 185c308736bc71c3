//! Which image CAPA launches for a node group, and whether that has nodeadm.

use nodeadm_api::views::{ControlPlane, Infrastructure, InstanceSpec};
use nodeadm_node::capacity::InstanceType;
use nodeadm_node::kubelet::tables::minor_of;
use nodeadm_node::{FieldPath, quoted};

use super::MANAGED_POOL;
use crate::{Findings, NodeGroup, rules};

declare_rules! {
    AMI_LOOKUP "ami-lookup" Warning {
        summary: "The machine template or pool looks up an Amazon Linux 2 image, or passes no userdata.",
        reason: "Amazon Linux 2, which CAPA looks up by default, has no nodeadm. A managed node group without a launch \
            template gets no userdata.",
        example: ["# AWSMachineTemplate", "spec: {template: {spec: {ami: {eksLookupType: AmazonLinux}}}}"],
        fix: "Set `ami.eksLookupType` to `AmazonLinux2023`, or `AmazonLinux2023GPU` for NVIDIA's GPUs. Give a managed \
            node group an `awsLaunchTemplate`, and `amiType: CUSTOM`.",
    }
    AMI_ID "ami-id" Warning {
        summary: "ami.id is empty, or is not an image's ID.",
        reason: "Once `ami.id` is there CAPA looks no image up, and passes the value on as it is. No instance is \
            launched.",
        example: ["# AWSMachineTemplate", r#"spec: {template: {spec: {ami: {id: ""}}}}"#],
        fix: "Give an ID that starts with `ami-`, or leave the field out and set `ami.eksLookupType`.",
    }
    AMI_TYPE "ami-type" Warning {
        summary: "A managed node group looks its image up, and its amiType is not CUSTOM, so EKS refuses it.",
        reason: "CAPA puts the image that it looked up in the launch template, and EKS takes such a template only with \
            the type `CUSTOM`.",
        example: ["# AWSManagedMachinePool", "spec: {amiType: AL2023_x86_64_STANDARD}"],
        fix: "Make a new pool with `amiType: CUSTOM`, since CAPA does not let the field change.",
    }
    OPERATING_SYSTEM "operating-system" Warning {
        summary: "An amiType or an image lookup names an operating system that does not run nodeadm.",
        reason: "Nothing in such an image reads this userdata, so no node would join. Any of the three `imageLookup` \
            fields, even on the control plane, makes CAPA ignore `ami.eksLookupType`.",
        example: ["# AWSManagedMachinePool", "spec: {amiType: BOTTLEROCKET_x86_64}"],
        fix: "Use an image of Amazon Linux 2023, and in a managed node group `amiType: CUSTOM`.",
    }
}

/// What an image's name or an `amiType` holds, in lower case, if it is of another system.
const OTHER_SYSTEMS: [(&str, &str); 5] = [
    ("bottlerocket", "Bottlerocket"),
    ("windows", "Windows"),
    ("ubuntu", "Ubuntu"),
    ("flatcar", "Flatcar"),
    ("centos", "CentOS"),
];
const AMAZON_LINUX_2: &str = "Amazon Linux 2";
const AMAZON_LINUX_2_NAMES: [&str; 5] = [
    "amazon-eks-node-1.",
    "amazon-eks-node-{{",
    "amazon-eks-gpu-node-",
    "amazon-eks-arm64-node-",
    "capa-ami-amazon-2-",
];
/// How the names of AWS's own images of Amazon Linux 2023 start.
const EKS_NAME: &str = "amazon-eks-node-al2023-";
/// CAPA's defaults for a lookup by name.
const DEFAULT_FORMAT: &str = "capa-ami-{{.BaseOS}}-?{{.K8sVersion}}-*";
const DEFAULT_BASE_OS: &str = "ubuntu-24.04";
/// CAPA's CRD gives this to every managed node group that names no other.
const DEFAULT_AMI_TYPE: &str = "AL2_x86_64";
/// The oldest minor version whose last AMI has every feature that `recent-ami` knows.
const OLDEST_WITH_RECENT_AMI: u32 = 29;

/// The kinds of AWS's image of Amazon Linux 2023, which differ in their drivers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Variant {
    Standard,
    Nvidia,
    Neuron,
}

/// How CAPA finds the image, in its order of precedence.
pub(super) enum Image<'a> {
    ById(&'a str),
    /// `field` is the first of the `imageLookup` fields that is set, and `pattern` the name that CAPA searches for.
    ByName {
        field: &'static str,
        is_of_control_plane: bool,
        pattern: String,
    },
    /// The latest of AWS's images, by `ami.eksLookupType`.
    Latest(Variant),
    AmazonLinux2,
}

impl<'a> Image<'a> {
    pub(super) fn of(instance: &'a InstanceSpec, control_plane: Option<&ControlPlane>) -> Image<'a> {
        if let Some(id) = &instance.ami.id {
            return Image::ById(id);
        }
        let own = [&instance.image_lookup_format, &instance.image_lookup_base_os, &instance.image_lookup_org];
        let shared = control_plane.map(lookup_of).unwrap_or_default();
        let given = |index: usize| [own[index].as_str(), shared[index]].into_iter().find(|value| !value.is_empty());
        if let Some(first) = (0..own.len()).find(|index| given(*index).is_some()) {
            let format = given(0).unwrap_or(DEFAULT_FORMAT).replace("{{ .BaseOS }}", "{{.BaseOS}}");
            return Image::ByName {
                field: ["imageLookupFormat", "imageLookupBaseOS", "imageLookupOrg"][first],
                is_of_control_plane: own[first].is_empty(),
                pattern: format.replacen("{{.BaseOS}}", given(1).unwrap_or(DEFAULT_BASE_OS), 1),
            };
        }
        match instance.ami.eks_lookup_type.as_str() {
            "AmazonLinux2023" => Image::Latest(Variant::Standard),
            "AmazonLinux2023GPU" => Image::Latest(Variant::Nvidia),
            _ => Image::AmazonLinux2,
        }
    }

    /// Known only for AWS's own images.
    pub(super) fn variant(&self) -> Option<Variant> {
        match self {
            Image::Latest(variant) => Some(*variant),
            Image::ByName { pattern, .. } => {
                let rest = pattern.strip_prefix(EKS_NAME)?;
                let words = [("standard", Variant::Standard), ("nvidia", Variant::Nvidia), ("neuron", Variant::Neuron)];
                words.into_iter().find(|(word, _)| rest.contains(word)).map(|(_, variant)| variant)
            }
            Image::ById(_) | Image::AmazonLinux2 => None,
        }
    }
}

/// The control plane's format, base OS and owner for a lookup by name.
pub(crate) fn lookup_of(control_plane: &ControlPlane) -> [&str; 3] {
    let spec = &control_plane.spec;
    [&spec.image_lookup_format, &spec.image_lookup_base_os, &spec.image_lookup_org]
}

/// Whether new nodes get AWS's latest image, which has all of nodeadm's features.
pub(crate) fn is_latest(group: NodeGroup) -> bool {
    let Some(instance) = group.infrastructure.and_then(|(kind, object)| object.instance(kind)) else { return false };
    let is_maintained =
        minor_of(&group.inputs.node_group.kubernetes_version).is_none_or(|minor| minor >= OLDEST_WITH_RECENT_AMI);
    is_maintained
        && match Image::of(instance, group.control_plane) {
            Image::Latest(_) => true,
            // A name ends in its release, such as v20251217.
            Image::ByName { pattern, .. } => {
                pattern.starts_with(EKS_NAME) && pattern.ends_with('*') && !pattern.contains("v20")
            }
            Image::ById(_) | Image::AmazonLinux2 => false,
        }
}

/// Says how to get the image that suits the first of the types, as the end of a fix.
pub(super) fn advice(types: &[InstanceType]) -> &'static str {
    match types.first() {
        Some(first) if first.neuron_devices > 0 => "give as ami.id AWS's Neuron image of Amazon Linux 2023",
        Some(first) if first.nvidia_gpus > 0 && first.is_arm => {
            "give as ami.id AWS's arm64 NVIDIA image of Amazon Linux 2023"
        }
        Some(first) if first.nvidia_gpus > 0 => "set its ami.eksLookupType to AmazonLinux2023GPU",
        _ => "set its ami.eksLookupType to AmazonLinux2023",
    }
}

/// `name` is the object's kind and name.
pub(super) fn check(
    name: &str,
    instance: &InstanceSpec,
    image: &Image,
    types: &[InstanceType],
    findings: &mut Findings,
) {
    let (rule, problem, fix) = match image {
        // EC2 also takes the name of an SSM parameter that holds the ID.
        Image::ById(id) if id.starts_with("ami-") || id.starts_with("resolve:ssm:") => return,
        Image::ById(id) => (
            &rules::AMI_ID,
            format!(
                "{name} has ami.id {}, which CAPA takes in place of a lookup, so no instance would launch",
                quoted(id)
            ),
            "give an ID that starts with ami-, or leave it out and look the image up with ami.eksLookupType".to_owned(),
        ),
        Image::ByName { field, is_of_control_plane, pattern } => {
            let whose = if *is_of_control_plane { "the control plane's" } else { "its" };
            let lookup = format!("by {whose} {field}, {name} looks up the image {}", quoted(pattern));
            let removal = format!("remove {whose} imageLookup fields");
            if let Some(system) = other_system(pattern) {
                let problem = format!("{lookup}, but {system} has no nodeadm to read this userdata");
                (&rules::OPERATING_SYSTEM, problem, format!("{removal}, and {}", advice(types)))
            } else if !instance.ami.eks_lookup_type.is_empty() {
                let problem = format!("{lookup}, and CAPA ignores its ami.eksLookupType");
                (&rules::OVERRIDDEN, problem, format!("{removal}, or remove ami.eksLookupType"))
            } else {
                return;
            }
        }
        Image::Latest(_) => return,
        Image::AmazonLinux2 => (
            &rules::AMI_LOOKUP,
            format!("{name} looks up an Amazon Linux 2 image, which has no nodeadm"),
            advice(types).to_owned(),
        ),
    };
    findings.add(rule, &FieldPath::default(), problem, fix);
}

/// Checks the `amiType` of a managed node group, whose image is `None` if it has no launch template.
pub(super) fn check_managed(
    pool: &Infrastructure,
    image: Option<&Image>,
    types: &[InstanceType],
    findings: &mut Findings,
) {
    let (name, path) = (format!("{MANAGED_POOL} {}", pool.metadata.name), FieldPath::default());
    let ami_type = pool.ami_type();
    // An `amiType` cannot be changed, so beside an image's ID it may be only a leftover.
    let is_overruled = match image {
        Some(Image::ById(_)) => true,
        Some(Image::Latest(_) | Image::ByName { .. }) => ami_type == DEFAULT_AMI_TYPE,
        _ => false,
    };
    let is_amazon_linux_2 = pool.has_ami_type() && ami_type.starts_with("AL2_") && !is_overruled;
    if let Some(system) = other_system(ami_type).or(is_amazon_linux_2.then_some(AMAZON_LINUX_2)) {
        let problem =
            format!("{name} has amiType {}, but {system} has no nodeadm to read this userdata", quoted(ami_type));
        let fix = "make a new pool with amiType CUSTOM, and an image of Amazon Linux 2023 in its awsLaunchTemplate";
        findings.add(&rules::OPERATING_SYSTEM, &path, problem, fix);
    }
    match image {
        None => {
            let problem = format!("{name} has no launch template, so CAPA passes it no userdata");
            let fix = format!(
                "as CAPA lets none be added, make a new pool with amiType CUSTOM and an awsLaunchTemplate, and {}",
                advice(types)
            );
            findings.add(&rules::AMI_LOOKUP, &path, problem, fix);
        }
        // CAPA leaves amiType out of its request only beside an image's ID.
        Some(Image::ById(_)) => {}
        Some(_) if ami_type == "CUSTOM" => {}
        Some(_) => {
            let problem = format!(
                "{name} has amiType {}, which EKS refuses beside the image that CAPA looks up for the launch template",
                quoted(ami_type)
            );
            let fix = "make a new pool with amiType CUSTOM, as CAPA lets no amiType change";
            findings.add(&rules::AMI_TYPE, &path, problem, fix);
        }
    }
}

fn other_system(text: &str) -> Option<&'static str> {
    let text = text.to_lowercase();
    let named = OTHER_SYSTEMS.into_iter().find(|(word, _)| text.contains(word)).map(|(_, system)| system);
    named.or(AMAZON_LINUX_2_NAMES.iter().any(|start| text.starts_with(start)).then_some(AMAZON_LINUX_2))
}
