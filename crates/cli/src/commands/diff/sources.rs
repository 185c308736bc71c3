//! Reads both sides of a change, and finds what differs but could not be built.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::Options;
use super::group::GroupDiff;
use crate::commands::{Error, connect, take_stock};
use crate::output;
use nodeadm_manifests::build::{Builder, Given, Repository, Revision, UnreadKind};
use nodeadm_manifests::diagnostic::Diagnostic;
use nodeadm_manifests::inventory::Inventory;

/// How many files a note names.
const MOST_NAMES: usize = 5;

pub struct Sources {
    pub old: Inventory,
    pub new: Inventory,
    /// The findings for files that could not be read, and for mistyped references.
    pub faults: Vec<Diagnostic>,
    pub unknown: Vec<GroupDiff>,
    /// Keeps the old files on disk, since a finding is traced through them.
    pub _revision: Option<Revision>,
}

pub fn read(options: &Options) -> Result<Sources, Error> {
    let here = [PathBuf::from(".")];
    let (old_paths, new_paths) = match (&options.base, &options.paths[..]) {
        (Some(_), []) => (&[][..], &here[..]),
        (Some(_), paths) | (None, paths @ [_]) => (&[][..], paths),
        (None, paths @ [_, _]) => paths.split_at(1),
        (None, _) => return Err(Error::TooManyPaths),
    };
    let revision = options.base.as_ref().map(|name| Revision::check_out(name, new_paths)).transpose()?;
    let old_givens = revision.as_ref().map_or_else(|| Ok(Given::all(old_paths)), Revision::givens)?;
    let live = if old_givens.is_empty() { Some(connect(&options.connection)?) } else { None };

    let namespace = options.connection.default_namespace(live.as_deref());
    let mut builder = Builder::new(output::progress);
    let mut new = builder.read(&Given::all(new_paths), &options.selection.exclude, namespace)?;
    let mut old =
        builder.read(&old_givens, &options.selection.exclude, namespace).map_err(|error| match &options.base {
            Some(revision) => Error::AtBase { revision: revision.clone(), error },
            None => error.into(),
        })?;
    Repository::drop_unused(&mut old, &mut new);

    let mut unknown = not_built(&old, &new, live.is_some());
    if let Some(revision) = &revision {
        name_outside_changes(&old, &new);
        let why = "it changes, and may reach the given files from outside; give the repository's root";
        let names = revision.unread_changes(&old, &new)?;
        unknown.extend(names.into_iter().map(|name| GroupDiff::unknown(name, why.to_owned())));
    }
    let (old, mut faults) = take_stock(old, live.clone())?;
    let (new, unreadable) = take_stock(new, live)?;
    faults.extend(unreadable);
    Ok(Sources { old, new, faults, unknown, _revision: revision })
}

/// What was not built, and differs. Against a cluster, any of it may.
fn not_built(old: &Repository, new: &Repository, has_cluster: bool) -> Vec<GroupDiff> {
    let mut by_path: BTreeMap<&str, [Option<_>; 2]> = BTreeMap::new();
    for (index, repository) in [old, new].into_iter().enumerate() {
        for unread in &repository.unread {
            by_path.entry(&unread.relative).or_default()[index] = Some(unread);
        }
    }
    let changed = by_path.into_values().filter_map(|sides| match sides {
        [Some(was), Some(is)] if was.digest == is.digest => None,
        [Some(was), Some(is)] => Some(if is.kind == UnreadKind::Revision { was } else { is }),
        // A delivery that was built shows in its node groups when it comes or goes.
        [was, is] => is.or(was).filter(|only| only.kind != UnreadKind::Revision),
    });
    let doubt = if has_cluster { "cannot be compared with the cluster" } else { "it changes" };
    let distinct = BTreeMap::from_iter(changed.map(|unread| (&unread.name, &unread.what)));
    let entry = |(name, what): (&String, &String)| {
        let why = format!("it is {what}, and {doubt}; compare what it renders to, or leave it out with --exclude");
        GroupDiff::unknown(name.clone(), why)
    };
    distinct.into_iter().map(entry).collect()
}

/// Such a file may reach other roots too, which this comparison does not show.
fn name_outside_changes(old: &Repository, new: &Repository) {
    let all = BTreeSet::from_iter(old.outside.keys().chain(new.outside.keys()));
    let changed = all.into_iter().filter(|name| old.outside.get(*name) != new.outside.get(*name));
    let names = Vec::from_iter(changed.map(String::as_str));
    if !names.is_empty() {
        let more = if names.len() > MOST_NAMES { ", and more" } else { "" };
        output::note(format_args!(
            "note: the given paths depend on changed files outside them, which may reach other roots too: {}{more}",
            names[..names.len().min(MOST_NAMES)].join(", ")
        ));
    }
}
