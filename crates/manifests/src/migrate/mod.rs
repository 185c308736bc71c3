//! Turns EKSConfigs, configs of the shared API group, and node settings from outside Cluster API into manifests of the
//! own group.
//!
//! A [`Migration`] reads the files and converts their documents, an [`Outcome`] holds the edited texts, and [`save`]
//! writes them.

mod convert;
mod edit;
mod eks_config;
mod export;
mod fetch;
mod file;
mod follow;
mod groups;
mod images;
mod import;
mod machine_templates;
mod manifest;
mod meaning;
mod migration;
mod node_config;
mod outcome;
pub mod save;
mod scope;
mod surroundings;
mod uses;
mod variables;
pub mod verify;

use std::path::PathBuf;

use convert::{is_eks_config, successor};
pub use manifest::Manifest;
pub use migration::Migration;
pub use outcome::Outcome;

#[derive(Debug, thiserror::Error)]
pub enum MigrateError {
    #[error(transparent)]
    Read(#[from] crate::input::ReadError),
    #[error("a file could not be read, so nothing was migrated")]
    UnreadableFile,
    #[error("{0} is not a file that can be edited in place; leave out --write")]
    NotAFile(String),
    #[error("{name}: {cause}")]
    Import { name: String, cause: Box<dyn std::error::Error> },
    #[error("{0}: the result does not read back as it should, so nothing was migrated")]
    Edit(String),
    #[error("{0} and {1} are hard links to one file, and need different edits; make one of them a copy")]
    HardLinks(String, String),
    #[error("cannot write {}, so no file was changed: {cause}", path.display())]
    Write { path: PathBuf, cause: std::io::Error },
    #[error("cannot write {}: {cause}; these files were changed, and could not be put back: {changed:?}", path.display())]
    PartlyWritten { path: PathBuf, cause: std::io::Error, changed: Vec<PathBuf> },
}
