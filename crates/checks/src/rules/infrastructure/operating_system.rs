//! Signs that a node group launches an image that has no nodeadm.

use nodeadm_api::views::{Infrastructure, InstanceSpec};

use crate::{Findings, rules};
use nodeadm_node::{FieldPath, quoted};

declare_rules! {
    OPERATING_SYSTEM "operating-system" Warning {
        summary: "An amiType or an image lookup names an operating system that does not run nodeadm.",
        reason: "Nothing in such an image reads this userdata, so no node would join.",
        example: ["# AWSManagedMachinePool", "spec: {amiType: BOTTLEROCKET_x86_64}"],
        fix: "Use an image of Amazon Linux 2023.",
    }
}

/// These are looked for in an image's name and in an `amiType`, in upper or lower case.
const OTHER_SYSTEMS: [&str; 4] = ["Bottlerocket", "Windows", "Ubuntu", "Flatcar"];
/// CAPA's CRD gives this to every managed node group that names no other.
const DEFAULT_AMI_TYPE: &str = "AL2_x86_64";

pub(super) fn check(name: &str, object: &Infrastructure, instance: Option<&InstanceSpec>, findings: &mut Findings) {
    let mut warn = |field: &str, value: &str, system: &str| {
        let problem =
            format!("{name} has {field} {}, but {system} has no nodeadm to read this userdata", quoted(value));
        findings.add(&rules::OPERATING_SYSTEM, &FieldPath::default(), problem, "use an image of Amazon Linux 2023");
    };
    let ami_type = object.ami_type();
    if let Some(system) = other_system(ami_type) {
        warn("amiType", ami_type, system);
    } else if object.has_ami_type() && means_amazon_linux_2(ami_type, instance) {
        warn("amiType", ami_type, "Amazon Linux 2");
    }
    // An ID or an EKS lookup wins over a lookup by name.
    if let Some(instance) = instance.filter(|instance| instance.ami == Default::default()) {
        let lookup = [
            ("imageLookupFormat", &instance.image_lookup_format),
            ("imageLookupBaseOS", &instance.image_lookup_base_os),
        ];
        if let Some((field, value, system)) =
            lookup.into_iter().find_map(|(field, value)| Some((field, value, other_system(value)?)))
        {
            warn(field, value, system);
        }
    }
}

fn other_system(text: &str) -> Option<&'static str> {
    let text = text.to_lowercase();
    OTHER_SYSTEMS.into_iter().find(|system| text.contains(&system.to_lowercase()))
}

/// An `amiType` cannot be changed, so beside an image's ID it may be only a leftover.
fn means_amazon_linux_2(ami_type: &str, instance: Option<&InstanceSpec>) -> bool {
    let is_overruled = instance.is_some_and(|instance| {
        !instance.ami.id.is_empty()
            || (ami_type == DEFAULT_AMI_TYPE && instance.ami.eks_lookup_type.starts_with("AmazonLinux2023"))
    });
    ami_type.starts_with("AL2_") && !is_overruled
}
