//! One module for each command.

pub mod capacity;
pub mod check;
pub mod diff;
pub mod doctor;
pub mod iam_policy;
pub mod migrate;
pub mod render;
pub mod show;
pub mod status;

use std::path::PathBuf;
use std::rc::Rc;

use crate::report::{self, Format};
use nodeadm_manifests::diagnostic::Diagnostic;
use nodeadm_manifests::flags::{Connection, Selection};
use nodeadm_manifests::input::{self, Repository};
use nodeadm_manifests::inventory::{Inventory, Skipped};
use nodeadm_manifests::live::{self, Live};
use nodeadm_manifests::near_miss;

/// What keeps a command from doing its work.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Input(#[from] input::ReadError),
    #[error(transparent)]
    Cluster(#[from] live::Error),
    #[error("cannot write the output: {0}")]
    Output(#[from] std::io::Error),
    #[error("there is no NodeadmConfig or NodeadmConfigTemplate to render")]
    NothingToRender,
    #[error(
        "the files hold no NodeadmConfig or NodeadmConfigTemplate; for nodeadm's defaults, give --instance-type alone"
    )]
    NoNodeGroup,
    #[error("there is no Cluster {name} in {scope}")]
    NoCluster { name: String, scope: String },
    #[error("the report is incomplete, since a list was forbidden")]
    Incomplete,
    #[error("the manifests have errors, so what they would do cannot be told")]
    InvalidManifests,
    #[error("the change would be refused")]
    Refused,
    #[error(transparent)]
    Unpack(#[from] nodeadm_manifests::unpack::Error),
    #[error(transparent)]
    Show(#[from] show::ShowError),
    #[error(transparent)]
    Migrate(#[from] nodeadm_manifests::migrate::MigrateError),
    #[error(transparent)]
    Doctor(#[from] doctor::DoctorError),
    #[error(transparent)]
    Policy(#[from] iam_policy::PolicyError),
}

/// What a command found. Misuse and errors exit with 2.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ExitStatus {
    Clean = 0,
    Found = 1,
}

impl ExitStatus {
    fn found_if(found: bool) -> ExitStatus {
        if found { ExitStatus::Found } else { ExitStatus::Clean }
    }
}

/// The objects in these paths, and findings for the files that could not be read and for mistyped references.
fn load(
    paths: &[PathBuf],
    selection: &Selection,
    connection: &Connection,
    live: Option<Rc<Live>>,
) -> Result<(Inventory, Vec<Diagnostic>), Error> {
    let repository = Repository::read(paths, &selection.exclude)?;
    let mut diagnostics: Vec<_> =
        repository.files.iter().filter_map(|(file, _)| Diagnostic::unreadable(file)).collect();
    let inventory = Inventory::of(repository, connection, live);
    diagnostics.extend(near_miss::find(&inventory)?);
    Ok((inventory, diagnostics))
}

/// Says on stderr what was left out: what only Helm or kustomize can make manifests of, and Clusters that are hidden.
fn name_skipped(inventory: &Inventory) {
    let of = |kinds: &'static [&str]| inventory.skipped.iter().filter(|skipped| kinds.contains(&skipped.what));
    for Skipped { name, what, .. } in of(&[Skipped::CHART, Skipped::VALUES, Skipped::PATCH]) {
        crate::output::note(format_args!("note: skipped {}, which is {what}", name.escape_debug()));
    }
    if inventory.is_missing_clusters.get() {
        crate::output::note(
            "note: Clusters in other namespaces cannot be listed, so any that use the class are left out",
        );
    }
    if of(&[Skipped::CHART]).next().is_some() {
        crate::output::note(format_args!("note: to cover a chart, pass what `helm template` prints"));
    }
    if let count @ 1.. = of(&[Skipped::KUSTOMIZATION]).count() {
        crate::output::note(format_args!(
            "note: {} not applied; to cover that, pass what `kustomize build` prints",
            counted(count, "kustomization")
        ));
    }
}

fn connect(connection: &Connection) -> Result<Rc<Live>, live::Error> {
    Ok(Rc::new(Live::connect(connection)?))
}

/// Prints findings for a command whose stdout is for something else. Returns whether one is an error.
fn print_to_stderr(diagnostics: Vec<Diagnostic>) -> Result<bool, Error> {
    let diagnostics = nodeadm_manifests::diagnostic::in_order(diagnostics);
    report::print(&diagnostics, Format::Text, &mut crate::output::stderr())?;
    Ok(diagnostics.iter().any(Diagnostic::is_error))
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
