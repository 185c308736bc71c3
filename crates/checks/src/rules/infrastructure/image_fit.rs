//! Whether the image fits the instance types that launch it, and the container runtime that the spec asks for.
//!
//! A finding here is sure, and then stops joining, only if no node of the group could join.

use nodeadm_api::spec::Spec;
use nodeadm_api::views::InstanceSpec;
use nodeadm_node::FieldPath;
use nodeadm_node::capacity::InstanceType;

use super::image::{Image, Variant, advice};
use super::instance_types::first_faulty;
use crate::rules::containerd::DROP_INS;
use crate::rules::containerd::runtimes::{RuntimeUse, use_of};
use crate::{Certainty, Findings, rules};

declare_rules! {
    AMI_MISMATCH "ami-mismatch" Warning {
        summary: "The image does not fit an instance type's processor, or the root volume.",
        reason: "Such an instance does not launch. `AmazonLinux2023GPU` is always an x86_64 image. A pool has one image \
            for all its types, which CAPA looks up for the launch template's own `instanceType`, or else for x86_64.",
        example: [
            "# AWSMachineTemplate",
            "spec: {template: {spec: {instanceType: g5g.xlarge, ami: {eksLookupType: AmazonLinux2023GPU}}}}",
        ],
        fix: "Give an image of the type's architecture, and keep each pool to one architecture. Give the root volume \
            20 GiB or more.",
    }
    AMI_DRIVER "ami-driver" Warning {
        summary: "The image lacks the driver for the instance type's accelerators, or the runtime that containerd is \
            told to use.",
        reason: "Only the NVIDIA image has the GPU driver and the runtime `nvidia`, and only the Neuron image has the \
            driver for Inferentia and Trainium. On the NVIDIA image nodeadm sets up `nvidia` in place of `runc`.",
        example: ["# AWSMachineTemplate", "spec: {template: {spec: {instanceType: g5.xlarge}}}"],
        fix: "Set `ami.eksLookupType` to `AmazonLinux2023GPU`, or give the Neuron or arm64 NVIDIA image as `ami.id`. \
            Leave `default_runtime_name` to nodeadm.",
    }
}

/// The size of the snapshot in AWS's images.
const IMAGE_GIB: i64 = 20;

/// What one machine template or pool launches.
pub(super) struct Launch<'a> {
    /// The object's kind and name.
    pub name: &'a str,
    pub instance: &'a InstanceSpec,
    pub image: &'a Image<'a>,
    /// Those of its types that the table has.
    pub types: &'a [InstanceType],
    pub knows_all_types: bool,
}

pub(super) fn check(launch: &Launch, spec: &Spec, findings: &mut Findings) {
    let is_launched = architecture(launch, findings);
    let Some(variant) = launch.image.variant() else { return };
    if let Some(size) = launch.instance.root_volume.as_ref().and_then(|volume| volume.size).filter(|it| *it < IMAGE_GIB)
    {
        let problem = format!(
            "{} has a rootVolume of {size} GiB, and the image needs {IMAGE_GIB}, so CAPA would launch no instance",
            launch.name
        );
        findings.add(&rules::AMI_MISMATCH, &FieldPath::default(), problem, format!("give it {IMAGE_GIB} or more"));
    }
    if is_launched && !runtime(launch, variant, spec, findings) {
        drivers(launch, variant, spec, findings);
    }
}

fn architecture_name(is_arm: bool) -> &'static str {
    if is_arm { "arm64" } else { "x86_64" }
}

/// Returns false after a finding.
fn architecture(launch: &Launch, findings: &mut Findings) -> bool {
    let Launch { name, instance, image, types, .. } = *launch;
    let looked_up_for_arm = match instance.instance_type.as_str() {
        "" => Some(false),
        own => InstanceType::named(own).map(|own| own.is_arm),
    };
    let in_name = |word| matches!(image, Image::ByName { pattern, .. } if pattern.contains(word));
    let is_arm = match image {
        Image::ById(_) => None,
        Image::Latest(Variant::Nvidia) => Some(false),
        _ if in_name("x86_64") => Some(false),
        _ if in_name("arm64") => Some(true),
        _ => looked_up_for_arm,
    };
    // An image of unknown architecture is taken to suit the first type.
    let Some(image_is_arm) = is_arm.or(types.first().map(|first| first.is_arm)) else { return true };
    let is_unfit = |instance: &InstanceType| instance.is_arm != image_is_arm;
    let Some((first, others)) = first_faulty(types, is_unfit) else { return true };
    let are_all_unfit = types.iter().all(is_unfit);
    let fix = match image {
        _ if !are_all_unfit => "give each architecture a pool of its own",
        Image::Latest(Variant::Nvidia) => advice(types),
        _ if in_name("x86_64") || in_name("arm64") => "name the type's architecture in imageLookupFormat",
        _ => "give one of these types as awsLaunchTemplate.instanceType, for which CAPA looks the image up",
    };
    let (of_type, of_image) = (architecture_name(first.is_arm), architecture_name(image_is_arm));
    let cause = match is_arm {
        Some(_) => format!("looks up an {of_image} image"),
        None => format!("has one image, and {of_image} types"),
    };
    let problem = format!("{name} {cause}, but {} is {of_type}, so it would not launch{others}", first.name);
    let certainty = if are_all_unfit && launch.knows_all_types { Certainty::Sure } else { Certainty::Unsure };
    findings.add_as(certainty, &rules::AMI_MISMATCH, &FieldPath::default(), problem, fix);
    false
}

/// Whether a file or a command holds the word, and so may install what the image lacks.
fn mentions(spec: &Spec, word: &str) -> bool {
    let commands = spec.pre_commands().1.iter().chain(&spec.post_nodeadm_commands);
    let files = spec.files.iter().flat_map(|file| [&file.path, &file.content]);
    commands.chain(files).any(|text| text.to_ascii_lowercase().contains(word))
}

/// nodeadm defines one runtime: `nvidia` if the image has NVIDIA's toolkit, and otherwise `runc`. Returns true if the
/// spec needs the NVIDIA image and does not get it.
fn runtime(launch: &Launch, variant: Variant, spec: &Spec, findings: &mut Findings) -> bool {
    let (name, path) = (launch.name, FieldPath::of("containerd.config"));
    // The toolkit's programs and packages start with nvidia-ctk and nvidia-container.
    if spec.containerd.config.is_empty() || mentions(spec, "nvidia-c") || mentions(spec, DROP_INS) {
        return false;
    }
    if variant != Variant::Nvidia {
        let is_default = matches!(use_of("nvidia", spec), RuntimeUse::Default { .. });
        if is_default {
            let problem = format!(
                "this makes nvidia the default runtime, but the image that {name} looks up lacks it, so the node would \
                 run no pod"
            );
            let has_gpus = launch.types.first().is_some_and(|first| first.nvidia_gpus > 0);
            let fix = if has_gpus { advice(launch.types) } else { "remove the runtime here, or use NVIDIA's image" };
            findings.add(&rules::AMI_DRIVER, &path, problem, fix);
        }
        return is_default;
    }
    let cause = format!("on the NVIDIA image that {name} looks up, nodeadm sets up the runtime nvidia and not runc");
    match use_of("runc", spec) {
        RuntimeUse::Default { is_defined: false } => {
            let problem = format!(
                "{cause}, so containerd 1.7 would not serve kubelet, and containerd 2 would run pods without GPUs"
            );
            let fix = "remove default_runtime_name, or define runc with its runtime_type and SystemdCgroup = true";
            findings.add_as(Certainty::Unsure, &rules::AMI_DRIVER, &path, problem, fix);
        }
        RuntimeUse::Adjusted => {
            let problem = format!("{cause}, so ordinary pods do not get these settings of runc");
            findings.add(&rules::NO_EFFECT, &path, problem, "give them under runtimes.nvidia");
        }
        _ => {}
    }
    false
}

/// A node without the driver still joins.
fn drivers(launch: &Launch, variant: Variant, spec: &Spec, findings: &mut Findings) {
    let has_gpus: fn(&InstanceType) -> bool = |it| it.nvidia_gpus > 0;
    let accelerators = [(Variant::Nvidia, "NVIDIA", has_gpus), (Variant::Neuron, "Neuron", |it| it.neuron_devices > 0)];
    for (needed, driver, has_devices) in accelerators {
        // Among other types, an accelerated one is there for its capacity.
        let is_wanted = launch.types.iter().all(has_devices) && variant != needed;
        if let Some((first, others)) = first_faulty(launch.types, has_devices)
            && is_wanted
            && !mentions(spec, &driver.to_ascii_lowercase())
        {
            let problem = format!(
                "the image that {} looks up has no {driver} driver, so pods could not use the accelerators of {}{others}",
                launch.name, first.name
            );
            let fix = match launch.image {
                Image::ByName { .. } => format!("look up AWS's {driver} image in imageLookupFormat"),
                _ => advice(launch.types).to_owned(),
            };
            findings.add_as(Certainty::Unsure, &rules::AMI_DRIVER, &FieldPath::default(), problem, fix);
        }
    }
}
