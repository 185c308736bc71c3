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

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::rc::Rc;

use crate::output;
use crate::report::{self, Format};
use nodeadm_manifests::build::{self, Builder, Given, Repository, Unread, UnreadKind};
use nodeadm_manifests::diagnostic::Diagnostic;
use nodeadm_manifests::flags::{Connection, Selection};
use nodeadm_manifests::input;
use nodeadm_manifests::inventory::Inventory;
use nodeadm_manifests::live::{self, Live};
use nodeadm_manifests::near_miss;

/// How many of the things that were not built are named on stderr.
const MOST_NOTES: usize = 20;

/// What keeps a command from doing its work.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Input(#[from] input::ReadError),
    #[error(transparent)]
    Build(#[from] build::Error),
    #[error("at {revision}: {error}")]
    AtBase { revision: String, error: build::Error },
    #[error("give OLD and NEW, or NEW alone; only --base takes more paths")]
    TooManyPaths,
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
    let namespace = connection.default_namespace(live.as_deref());
    let repository = Builder::new(output::progress).read(&Given::all(paths), &selection.exclude, namespace)?;
    take_stock(repository, live)
}

fn take_stock(repository: Repository, live: Option<Rc<Live>>) -> Result<(Inventory, Vec<Diagnostic>), Error> {
    output::hide(&repository.secrets);
    let mut diagnostics: Vec<_> = repository.unreadable.iter().filter_map(Diagnostic::unreadable).collect();
    let inventory = Inventory::of(repository, live);
    diagnostics.extend(near_miss::find(&inventory)?);
    Ok((inventory, diagnostics))
}

/// Says on stderr what was left out: what could not be built, and Clusters that are hidden.
fn name_skipped(inventory: &Inventory) {
    let sources = inventory.unread.iter().filter(|unread| unread.kind == UnreadKind::Source);
    let skipped = BTreeSet::from_iter(sources.map(|Unread { name, what, .. }| (name, what)));
    for (name, what) in skipped.iter().take(MOST_NOTES) {
        output::note(format_args!("note: not built in full: {name}, which is {what}"));
    }
    if let more @ 1.. = skipped.len().saturating_sub(MOST_NOTES) {
        output::note(format_args!("note: not built in full: {more} more"));
    }
    if inventory.is_missing_clusters.get() {
        output::note("note: Clusters in other namespaces cannot be listed, so any that use the class are left out");
    }
}

fn connect(connection: &Connection) -> Result<Rc<Live>, live::Error> {
    Ok(Rc::new(Live::connect(connection)?))
}

/// Prints findings for a command whose stdout is for something else. Returns whether one is an error.
fn print_to_stderr(diagnostics: Vec<Diagnostic>) -> Result<bool, Error> {
    let diagnostics = nodeadm_manifests::diagnostic::in_order(diagnostics);
    report::print(&diagnostics, Format::Text, &mut output::stderr())?;
    Ok(diagnostics.iter().any(Diagnostic::is_error))
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
