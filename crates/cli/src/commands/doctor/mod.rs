//! `doctor`: why a node did not join.

mod chain;
mod console;
mod ec2;
mod instance;
mod target;

use std::io::Write;
use std::path::PathBuf;

use clap::Args;
use clap::builder::styling::AnsiColor;

use super::{connect, printable};
use crate::arguments::Connection;
use crate::inventory::Inventory;
use crate::{Trouble, Verdict, input};

/// A node group's Machines usually fail alike.
const MACHINES_SHOWN: usize = 3;

#[derive(Args)]
pub struct Options {
    /// A Machine, MachineDeployment or MachinePool (as NAME or KIND/NAME), a node's name, or a provider or instance ID
    #[arg(required_unless_present = "console_log")]
    target: Option<String>,
    /// Ask EC2, through your own AWS CLI, for the instance, its userdata and its console log
    #[arg(long)]
    aws: bool,
    /// Explain this console log. With no TARGET, no cluster is needed
    #[arg(long, value_name = "FILE")]
    console_log: Option<PathBuf>,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Sound,
    /// Worth knowing, but it keeps no node from joining.
    Note,
    Broken,
}

/// One link of the chain from a cluster to a Node.
struct Link {
    name: &'static str,
    state: State,
    said: String,
    fix: String,
}

impl Link {
    fn sound(name: &'static str, said: impl Into<String>) -> Link {
        Link { name, state: State::Sound, said: said.into(), fix: String::new() }
    }

    fn note(name: &'static str, said: impl Into<String>) -> Link {
        Link { state: State::Note, ..Link::sound(name, said) }
    }

    fn broken(name: &'static str, said: impl Into<String>, fix: impl Into<String>) -> Link {
        Link { name, state: State::Broken, said: said.into(), fix: fix.into() }
    }
}

pub fn run(options: &Options) -> Result<Verdict, Trouble> {
    let read_log = |path: &PathBuf| {
        input::read(path)
            .map(|bytes| input::decode(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into_owned()))
    };
    let log = options.console_log.as_ref().map(read_log).transpose()?;
    let Some(target) = options.target.as_deref().map(target::Target::parse).transpose()? else {
        return Ok(Verdict::found_if(print("Console log", &console::explain(&log.unwrap_or_default()))?));
    };
    let inventory = Inventory::new(Vec::new(), &options.connection, Some(connect(&options.connection)?));
    let patients = target.find(&inventory)?;
    let mut is_broken = false;
    for patient in patients.iter().take(MACHINES_SHOWN) {
        is_broken |= print(&patient.title(), &chain::walk(patient, &inventory, options.aws, log.as_deref())?)?;
    }
    if patients.len() > MACHINES_SHOWN {
        writeln!(
            std::io::stdout(),
            "{} more are not shown; those without a Node come first.",
            patients.len() - MACHINES_SHOWN
        )?;
    }
    Ok(Verdict::found_if(is_broken))
}

/// Returns whether a link is broken.
fn print(title: &str, links: &[Link]) -> Result<bool, Trouble> {
    let mut out = anstream::stdout().lock();
    writeln!(out, "{title}")?;
    for link in links {
        let (word, colour) = match link.state {
            State::Sound => ("ok", AnsiColor::Green),
            State::Note => ("note", AnsiColor::Yellow),
            State::Broken => ("BROKEN", AnsiColor::Red),
        };
        let (style, said) = (colour.on_default(), printable(&link.said).replace('\n', &format!("\n{:19}", "")));
        writeln!(out, "  {style}{word:<7}{style:#}{:<10}{said}", link.name)?;
    }
    let first = links.iter().find(|link| link.state == State::Broken);
    match first {
        Some(link) => writeln!(out, "First broken link: {}. Fix: {}\n", link.name, link.fix)?,
        None => writeln!(out, "No broken link was found.\n")?,
    }
    Ok(first.is_some())
}
