//! `kubectl-nodeadm`: the controller's checks and renderer, for a terminal or a pull request.
//!
//! [`input`] reads manifests as kubectl does. An `Inventory` finds objects in them or in a live
//! cluster, `node_group` pairs each config with what uses it, and `evaluate` renders that pair.

mod arguments;
mod commands;
mod evaluate;
pub mod input;
mod inventory;
mod live;
mod node_group;
mod report;
mod schema;
pub mod unpack;

use std::process::ExitCode;

use clap::Parser;

/// What a command found. Misuse and trouble exit with 2.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Verdict {
    Clean = 0,
    Found = 1,
}

impl Verdict {
    fn found_if(found: bool) -> Verdict {
        if found { Verdict::Found } else { Verdict::Clean }
    }
}

/// What keeps a command from doing its work.
#[derive(Debug, thiserror::Error)]
enum Trouble {
    #[error("{0}")]
    Said(String),
    #[error("cannot write the output: {0}")]
    Output(#[from] std::io::Error),
}

impl From<String> for Trouble {
    fn from(message: String) -> Trouble {
        Trouble::Said(message)
    }
}

pub fn main() -> ExitCode {
    match commands::run(arguments::Arguments::parse().command) {
        Ok(verdict) => ExitCode::from(verdict as u8),
        Err(trouble) => {
            // A reader such as `head` has seen enough.
            if !matches!(&trouble, Trouble::Output(error) if error.kind() == std::io::ErrorKind::BrokenPipe) {
                eprintln!("error: {trouble}");
            }
            ExitCode::from(2)
        }
    }
}
