//! `diff`: what a change does to each node group.

mod applied;
mod capacity;
mod consequence;
mod group;
mod hidden;
mod labels;
mod owner;
mod page;
mod pool;
mod print;
mod running;
mod side;
mod sources;
mod topology;
mod userdata;

use std::path::PathBuf;

use clap::Args;

use super::{Error, ExitStatus, name_skipped, print_to_stderr};
use consequence::Consequence;
use group::{GroupDiff, SharedChanges};
use nodeadm_manifests::flags::{Connection, FactFlags, Selection};
use side::Config;

#[derive(Args)]
pub struct Options {
    /// OLD and NEW, each a file or folder; or NEW alone, to compare with the cluster or with --base
    #[arg(required_unless_present = "base", value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Compare the work tree with this Git revision. PATH is then . unless you give some
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    #[arg(long, short, value_enum, default_value = "text", value_name = "FORMAT")]
    output: print::Format,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    connection: Connection,
    #[command(flatten)]
    facts: FactFlags,
}

pub fn run(options: &Options) -> Result<ExitStatus, Error> {
    let sources::Sources { old, new, faults, unknown, _revision } = sources::read(options)?;

    // Without one of the files, its groups would seem to come or go.
    if print_to_stderr(faults)? {
        return Err(Error::InvalidManifests);
    }

    let after = side::find(&new, &options.facts)?;
    let pairs = if old.has_cluster() {
        side::pair_with_cluster(&old, after, &options.facts)?
    } else {
        side::pair_trees(side::find(&old, &options.facts)?, after)
    };
    let shared = SharedChanges::of([&old, &new]);
    let (mut diffs, mut errors) = (Vec::new(), Vec::new());
    for (before, after) in &pairs {
        diffs.extend(group::compare(before.as_ref(), after.as_ref(), &shared)?);
        errors.extend(after.iter().filter_map(|side| side.config.as_ref()).flat_map(Config::errors));
    }
    topology::refuse_other_bootstrap_kinds(&old, &new, &mut diffs)?;
    diffs.sort_by_key(|diff| diff.consequence == Consequence::Removed);
    diffs.extend(unknown);
    if new.is_missing_clusters.get() {
        let why = "they may use a ClusterClass that the files change, and cannot be listed";
        diffs.push(GroupDiff::unknown("Clusters in other namespaces".to_owned(), why.to_owned()));
    }

    print_to_stderr(errors)?;
    name_skipped(&new);
    print::print(&diffs, options.output, &mut crate::output::stdout())?;
    if diffs.iter().any(|diff| diff.consequence == Consequence::Refused) {
        return Err(Error::Refused);
    }
    Ok(ExitStatus::found_if(diffs.iter().any(GroupDiff::has_change)))
}
