//! The one YAML reader and the one YAML writer. Kubernetes, nodeadm and cloud-init all read YAML 1.1.

mod builder;
mod document;
mod read;
mod scalar;
#[cfg(test)]
mod tests;
mod write;

pub use document::{Document, Place};
pub use read::{Limits, Problem, ReadError, Reader, events};
pub use write::{Unwritable, to_stream, to_string};
