//! What kubelet makes of the flags and config that nodeadm hands it.

pub mod defaults;
pub mod flags;
pub mod go;
pub mod names;
pub mod tables;
pub mod taints;
