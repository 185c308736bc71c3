//! Which of the EKS images an instance type needs. Amazon Linux 2 had one image for all accelerators, and Amazon Linux
//! 2023 has one for each maker.

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Accelerated {
    Nvidia,
    NvidiaOnArm,
    Neuron,
}

impl Accelerated {
    /// `name` is an instance type, its family, or Karpenter's category such as `inf`.
    pub(crate) fn of(name: &str) -> Option<Accelerated> {
        let family = name.split('.').next().unwrap_or_default();
        match family.split(|letter: char| letter.is_ascii_digit()).next().unwrap_or_default() {
            "inf" | "trn" => Some(Accelerated::Neuron),
            _ if family == "g5g" || family.contains("-gb") => Some(Accelerated::NvidiaOnArm),
            // The GPUs of g4ad are AMD's.
            "g" | "gr" | "p" if family != "g4ad" => Some(Accelerated::Nvidia),
            _ => None,
        }
    }

    /// Whether CAPA can look this image up.
    pub(crate) fn has_lookup(self) -> bool {
        self == Accelerated::Nvidia
    }

    /// The end of a sentence that starts with the instance type.
    pub(crate) fn advice(self) -> String {
        let (image, parameter) = match self {
            Accelerated::Nvidia => {
                return "needs the NVIDIA image; set ami.eksLookupType to AmazonLinux2023GPU".to_owned();
            }
            Accelerated::NvidiaOnArm => ("NVIDIA image for Arm", "arm64/nvidia"),
            Accelerated::Neuron => ("Neuron image", "x86_64/neuron"),
        };
        format!(
            "needs the {image}, which CAPA cannot look up; set ami.id, in place of ami.eksLookupType, from the SSM \
             parameter /aws/service/eks/optimized-ami/VERSION/amazon-linux-2023/{parameter}/recommended/image_id"
        )
    }
}
