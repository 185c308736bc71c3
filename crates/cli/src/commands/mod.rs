//! One module for each command.

pub mod check;
pub mod diff;
pub mod doctor;
pub mod iam_policy;
pub mod migrate;
pub mod render;
pub mod show;

use std::io::Write;
use std::path::PathBuf;
use std::rc::Rc;

use clap::CommandFactory;

use crate::arguments::{Arguments, Command, Connection};
use crate::inventory::Inventory;
use crate::live::Live;
use crate::report::{self, Diagnostic, Format};
use crate::{Trouble, Verdict, input};

pub fn run(command: Command) -> Result<Verdict, Trouble> {
    match command {
        Command::Check(options) => check::run(&options),
        Command::Render(options) => render::run(&options),
        Command::Show(options) => show::run(&options),
        Command::Diff(options) => diff::run(&options),
        Command::Migrate(options) => migrate::run(&options),
        Command::Doctor(options) => doctor::run(&options),
        Command::IamPolicy(options) => iam_policy::run(&options),
        Command::Completion { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "kubectl-nodeadm", &mut script);
            std::io::stdout().write_all(&script)?;
            Ok(Verdict::Clean)
        }
    }
}

/// The objects in these paths, and the files that could not be read.
fn load(
    paths: &[PathBuf],
    connection: &Connection,
    live: Option<Rc<Live>>,
) -> Result<(Inventory, Vec<Diagnostic>), Trouble> {
    let files = input::load(paths)?;
    let unreadable = files.iter().filter_map(Diagnostic::unreadable).collect();
    Ok((Inventory::new(files, connection, live), unreadable))
}

fn connect(connection: &Connection) -> Result<Rc<Live>, Trouble> {
    Ok(Rc::new(Live::connect(connection)?))
}

/// Prints findings for a command whose stdout is for something else. Returns whether one is an error.
fn complain(diagnostics: Vec<Diagnostic>) -> Result<bool, Trouble> {
    let diagnostics = report::in_order(diagnostics);
    report::print(&diagnostics, Format::Text, &mut anstream::stderr().lock())?;
    Ok(diagnostics.iter().any(Diagnostic::is_error))
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// With no control characters, which could drive the terminal.
fn printable(text: &str) -> String {
    text.trim_end_matches('\n')
        .replace(|character: char| character.is_control() && !"\n\t".contains(character), "\u{fffd}")
}
