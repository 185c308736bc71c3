//! The `NodeadmConfig` API, and narrow views of the objects around it.
//!
//! [`spec`] and [`status`] are the schema: their doc comments become what `kubectl explain`
//! prints. One schema is served in two [`Group`]s. [`views`] reads only the few fields we need of
//! Cluster API's and CAPA's objects, in either of their API versions.

pub mod aws_names;
pub mod conditions;
pub mod crd;
mod digest;
mod group;
pub mod keys;
pub mod owner;
pub mod spec;
pub mod status;
pub mod stored;
pub mod views;

pub use digest::digest_fields;
pub use group::{CONFIG_KIND, Group, TEMPLATE_KIND, VERSION};

/// Unset and empty mean the same, so both serialise as absent.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
