//! A node's pod limit and reservations on an instance type, as nodeadm and kubelet work them out.
//!
//! These figures feed checks and reports. They never feed userdata, whose bytes must not depend on a table.

pub mod expression;
pub mod instance_type;
pub mod overrides;
pub mod pod_capacity;
pub mod settings;
mod sizing;

pub use instance_type::InstanceType;
pub use sizing::Sizing;

use crate::quoted;

/// What nodeadm reserves for each pod.
const MIB_FOR_EACH_POD: u64 = 11;

/// The memory that nodeadm reserves when it expects this many pods.
pub fn mib_reserved_for(pods: u32) -> u64 {
    MIB_FOR_EACH_POD * u64::from(pods) + 255
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Resources {
    pub cpu_milli: u64,
    pub memory_mib: u64,
    pub disk_mib: u64,
}

/// What a spec gives on one instance type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Capacity {
    pub instance: InstanceType,
    /// The limit that the Node reports.
    pub pods: u32,
    /// The count from which nodeadm works out its memory reservation.
    pub pods_reserved_for: u32,
    pub kube_reserved: Resources,
    pub system_reserved: Resources,
    /// The hard threshold, which kubelet also keeps from pods.
    pub eviction_memory_mib: u64,
}

impl Capacity {
    /// What is reserved for Kubernetes and the system together.
    pub fn reserved(&self) -> Resources {
        let (kube, system) = (self.kube_reserved, self.system_reserved);
        Resources {
            cpu_milli: kube.cpu_milli + system.cpu_milli,
            memory_mib: kube.memory_mib + system.memory_mib,
            disk_mib: kube.disk_mib + system.disk_mib,
        }
    }

    /// Kubelet does not start if this is negative.
    pub fn cpu_left_milli(&self) -> i64 {
        i64::from(self.instance.cpus) * 1000 - self.reserved().cpu_milli as i64
    }

    /// Counts from the nominal memory. A real node has a few percent less, which the kernel and the firmware keep.
    pub fn memory_left_mib(&self) -> i64 {
        i64::from(self.instance.memory_mib) - (self.reserved().memory_mib + self.eviction_memory_mib) as i64
    }
}

/// Why a figure cannot be told.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unknown {
    #[error("it depends on the instance type, and none is given")]
    NoInstanceType,
    #[error("the instance type {} is not in this release's table", quoted(.0))]
    InstanceType(String),
    /// Holds the file's path.
    #[error("the file {} may change the pod limit or a reservation", quoted(.0))]
    DropIn(String),
    #[error("a command may change the pod limit or a reservation")]
    Command,
    /// Holds the name of kubelet's field or flag.
    #[error("what kubelet makes of its setting {0} cannot be told")]
    Setting(&'static str),
    #[error("maxPodsExpression cannot be evaluated here")]
    Expression,
}
