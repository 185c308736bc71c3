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
mod topology;
mod userdata;

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::Args;

use super::{Error, ExitStatus, connect, load, name_skipped, print_to_stderr};
use consequence::Consequence;
use group::{GroupDiff, SharedChanges};
use nodeadm_manifests::flags::{Connection, FactFlags, Selection};
use nodeadm_manifests::inventory::Inventory;
use side::Config;

#[derive(Args)]
pub struct Options {
    /// OLD and NEW, each a file or folder; or NEW alone, to compare with the cluster
    #[arg(required = true, num_args = 1..=2, value_name = "PATH")]
    paths: Vec<PathBuf>,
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
    let (old_paths, new_paths) = options.paths.split_at(options.paths.len() - 1);
    let live = if old_paths.is_empty() { Some(connect(&options.connection)?) } else { None };
    let (old, mut faults) = load(old_paths, &options.selection, &options.connection, live.clone())?;
    let (new, unreadable) = load(new_paths, &options.selection, &options.connection, live)?;
    faults.extend(unreadable);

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
    let shared = SharedChanges::of([&old, &new])?;
    let (mut diffs, mut errors) = (Vec::new(), Vec::new());
    for (before, after) in &pairs {
        diffs.extend(group::compare(before.as_ref(), after.as_ref(), &shared)?);
        errors.extend(after.iter().filter_map(|side| side.config.as_ref()).flat_map(Config::errors));
    }
    topology::refuse_other_bootstrap_kinds(&old, &new, &mut diffs)?;
    diffs.sort_by_key(|diff| diff.consequence == Consequence::Removed);
    diffs.extend(not_evaluated(&old, &new));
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

/// The charts, patches and other such files that differ. Against a cluster, any of them may.
fn not_evaluated(old: &Inventory, new: &Inventory) -> Vec<GroupDiff> {
    let mut by_path: BTreeMap<&str, [Option<_>; 2]> = BTreeMap::new();
    for (index, inventory) in [old, new].into_iter().enumerate() {
        for skipped in &inventory.skipped {
            by_path.entry(&skipped.relative).or_default()[index] = Some(skipped);
        }
    }
    let changed = by_path.into_values().filter(|[was, is]| was.map(|it| &it.digest) != is.map(|it| &it.digest));
    let doubt = if old.has_cluster() { "cannot be compared with the cluster" } else { "it changes" };
    let diffs = changed.filter_map(|[was, is]| is.or(was)).map(|skipped| {
        let why =
            format!("it is {}, and {doubt}; compare what it renders to, or leave it out with --exclude", skipped.what);
        GroupDiff::unknown(skipped.name.clone(), why)
    });
    diffs.collect()
}
