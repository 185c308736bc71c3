//! What kubelet makes of the flags and config that nodeadm hands it.

pub mod flags;
pub mod names;
pub mod taints;
