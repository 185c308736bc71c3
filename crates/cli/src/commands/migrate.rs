//! `migrate`: manifests for the own group, from EKSConfigs, the shared group or what is outside Cluster API.

use std::io::Write;
use std::path::PathBuf;

use clap::Args;

use super::{Error, ExitStatus, check, counted, print_to_stderr};
use crate::output;
use nodeadm_manifests::build::Builder;
use nodeadm_manifests::diagnostic::Diagnostic;
use nodeadm_manifests::flags::FactFlags;
use nodeadm_manifests::inventory::Inventory;
use nodeadm_manifests::migrate::{Manifest, MigrateError, Migration, Outcome, save, verify};
use nodeadm_manifests::near_miss;
use nodeadm_manifests::{build, input};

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

pub fn run(options: &Options) -> Result<ExitStatus, Error> {
    let (on_disk, streams): (Vec<_>, Vec<_>) =
        options.paths.iter().cloned().partition(|path| !input::is_stdin(path) && (path.is_dir() || path.is_file()));
    if let Some(stream) = streams.iter().find(|path| options.write && (input::is_stdin(path) || path.exists())) {
        return Err(MigrateError::NotAFile(input::display_name(stream)).into());
    }
    let mut migration = Migration::read(&options.paths, options.write)?;
    if !migration.unreadable.is_empty() {
        print_to_stderr(migration.unreadable.iter().filter_map(Diagnostic::unreadable).collect())?;
        return Err(MigrateError::UnreadableFile.into());
    }
    migration.convert();
    let mut outcome = Outcome::default();
    for input in &migration.inputs {
        outcome.add(input, &mut migration.manifests[input.manifests.clone()], options.write)?;
    }
    let mut builder = Builder::new(output::progress);
    let report = verify::run(&migration, &outcome.changes, &on_disk, &mut builder);
    output::hide(&report.secrets);
    // A stream, and templates that go into new files, are no part of a build.
    let is_all_built = options.write && migration.inputs.iter().all(|input| input.templates.is_empty());
    let result = match is_all_built.then(|| report.built(&on_disk, &mut builder)).flatten() {
        Some(repository) => Inventory::of(repository, None),
        None => outcome.inventory(&build::patch_files(&on_disk)?, options.write),
    };
    let facts = FactFlags { kubernetes_version: options.kubernetes_version.clone(), ..Default::default() };
    let mut diagnostics = check::diagnose(&result, &facts)?.0;
    diagnostics.extend(near_miss::find(&result)?);

    if options.write {
        save::check_links(&migration.inputs, &outcome.changes)?;
        save::all(&outcome.changes)?;
    } else {
        output::exact().write_all(outcome.stream().as_bytes())?;
    }
    let mut left: usize =
        migration.inputs.iter().map(|input| print_notes(&migration.manifests[input.manifests.clone()])).sum();
    left += print_report(&report);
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
    Ok(ExitStatus::found_if(options.strict && (has_errors || left > 0)))
}

/// Prints the notes of one file, each with its line. Returns how many of them leave work to do.
fn print_notes(manifests: &[Manifest]) -> usize {
    let Some(source) = manifests.first().map(|manifest| &manifest.source) else { return 0 };
    let newlines = Vec::from_iter(source.text.match_indices('\n').map(|(offset, _)| offset));
    for manifest in manifests {
        let title = format!("{} {}", manifest.kind(), manifest.name());
        let title = if title.trim().is_empty() { String::new() } else { format!("{}: ", title.trim()) };
        let mut placed = Vec::from_iter(manifest.notes.iter().map(|note| (manifest.offset(&note.pointer), note)));
        placed.sort_by_key(|(offset, _)| *offset);
        for (offset, note) in placed {
            let line = 1 + newlines.partition_point(|newline| *newline < offset);
            let label = if note.is_left { "left for you: " } else { "" };
            output::note(format_args!("{}:{line}: {title}{label}{}", source.name, note.text));
        }
    }
    manifests.iter().flat_map(|manifest| &manifest.notes).filter(|note| note.is_left).count()
}

/// Prints what the builds have shown. Returns how many things that leaves to do.
fn print_report(report: &verify::Report) -> usize {
    for (text, roots) in &report.left {
        let place = match &roots[..] {
            [] => String::new(),
            [only] => format!("{only}: "),
            [first, others @ ..] => format!("{first} and {}: ", counted(others.len(), "other root")),
        };
        output::note(format_args!("{place}left for you: {text}"));
    }
    for (file, groups) in report.moved.iter().filter(|(file, _)| report.shared.contains(*file)) {
        output::note(format_args!("{file}: {groups} node groups are built from this file, and all move with it"));
    }
    if !report.moved.is_empty() {
        output::note(format_args!("Applying this moves {}", counted(report.moved.values().sum(), "node group")));
    }
    report.left.len()
}
