//! `migrate`: manifests for the own group, from EKSConfigs, the shared group or what is outside Cluster API.

mod convert;
mod edit;
mod eks_config;
mod export;
mod file;
mod follow;
mod import;
mod machine_templates;
mod manifest;
mod migration;
mod node_config;
mod notes;
mod outcome;
mod save;
mod variables;

use std::io::Write;
use std::path::PathBuf;

use clap::Args;

use super::{Error, Verdict, check, counted, print_to_stderr};
use crate::output;
use convert::{is_eks_config, successor};
use migration::Migration;
use nodeadm_manifests::flags::Facts;
use nodeadm_manifests::input::{self, Repository};
use nodeadm_manifests::near_miss;
use outcome::Outcome;

#[derive(Args)]
pub struct Options {
    /// Files, folders, or - for stdin
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Edit the files in place instead of printing the result
    #[arg(long)]
    write: bool,
    /// Exit with 1 if the result has errors, or if something is left for you to do
    #[arg(long)]
    strict: bool,
    /// Check the result for this version instead of each node group's own
    #[arg(long, value_parser = nodeadm_manifests::flags::version, value_name = "VERSION")]
    kubernetes_version: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum MigrateError {
    #[error("a file could not be read, so nothing was migrated")]
    UnreadableFile,
    #[error("{0} is not a file that can be edited in place; leave out --write")]
    NotAFile(String),
    #[error("{name}: {cause}")]
    Import { name: String, cause: Box<dyn std::error::Error> },
    #[error("{0}: the result does not read back as it should, so nothing was migrated")]
    Edit(String),
    #[error("cannot write {}, so no file was changed: {cause}", path.display())]
    Write { path: PathBuf, cause: std::io::Error },
}

pub fn run(options: &Options) -> Result<Verdict, Error> {
    let (on_disk, streams): (Vec<_>, Vec<_>) =
        options.paths.iter().cloned().partition(|path| !input::is_stdin(path) && (path.is_dir() || path.is_file()));
    if let Some(stream) = streams.iter().find(|path| options.write && (input::is_stdin(path) || path.exists())) {
        return Err(MigrateError::NotAFile(input::display_name(stream)).into());
    }
    let mut migration = Migration::read(&options.paths, options.write)?;
    migration.convert();
    let mut outcome = Outcome::default();
    for input in &migration.inputs {
        outcome.add(input, &mut migration.manifests[input.manifests.clone()], options.write)?;
    }
    let result = outcome.inventory(Repository::read(&on_disk, &[])?, options.write);
    let facts = Facts { kubernetes_version: options.kubernetes_version.clone(), ..Default::default() };
    let mut diagnostics = check::diagnose(&result, &facts)?.0;
    diagnostics.extend(near_miss::find(&result)?);

    if options.write {
        save::all(&outcome.changes)?;
    } else {
        output::exact().write_all(outcome.stream().as_bytes())?;
    }
    let left: usize =
        migration.inputs.iter().map(|input| notes::print(&migration.manifests[input.manifests.clone()])).sum();
    if outcome.changes.is_empty() && migration.manifests.iter().all(|manifest| manifest.notes.is_empty()) {
        output::note(format_args!(
            "Found nothing to migrate: no EKSConfig, shared-group config, NodeConfig, userdata, EC2NodeClass or ClusterConfig"
        ));
    }
    let has_errors = print_to_stderr(diagnostics)?;
    if options.write {
        outcome
            .changes
            .iter()
            .for_each(|change| output::note(format_args!("wrote {}", input::display_name(&change.path))));
        output::note(format_args!(
            "Wrote {}; {} left for you",
            counted(outcome.changes.len(), "file"),
            counted(left, "thing")
        ));
    }
    Ok(Verdict::found_if(options.strict && (has_errors || left > 0)))
}
