//! What a node gets. [`resolve`] turns a spec, the cluster's facts and the referenced values into a `Node`, and
//! [`render`] writes that as EC2 userdata. The crate also holds the tables of kubelet, containerd and instance types.
//!
//! It has no client and no randomness. Only [`isolation`], which stops slow parsers, reads a clock or starts a process.

pub mod autoscaler;
mod budget;
pub mod capacity;
pub mod containerd;
pub mod credentials;
mod describe;
pub mod encoding;
pub mod facts;
mod fault;
mod field_path;
mod fingerprint;
mod inputs;
pub mod isolation;
pub mod kubelet;
pub mod limits;
mod node_digest;
mod references;
pub mod render;
pub mod resolve;
pub mod stack;
pub mod suggest;
pub mod yaml;

pub use budget::estimated_work;
pub use credentials::quoted;
pub use describe::{Setting, describe};
pub use fault::{Fault, FaultKind, Faults};
pub use field_path::{FieldPath, Segment};
pub use fingerprint::{Fingerprint, canonical_spec};
pub use inputs::{Inputs, Payload, PayloadStore};
pub use node_digest::NodeDigest;
pub use references::{Reference, ReferencedBytes, References, SourceKind, Unresolved, references_of};
