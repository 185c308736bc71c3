//! The command line.

use std::io::Write;

use clap::{CommandFactory, Parser, Subcommand};

use crate::commands::{Error, ExitStatus, capacity, check, diff, doctor, iam_policy, migrate, render, show, status};
use crate::explain;
use nodeadm_manifests::flags::Connection;

#[derive(Parser)]
#[command(name = "kubectl-nodeadm", version, about = "Checks, renders and explains NodeadmConfigs")]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    _connection: Connection,
}

#[derive(Subcommand)]
pub enum Command {
    /// Find what would break a node. Exits with 1 on errors, and with 0 on warnings alone
    Check(check::Options),
    /// Say why a rule exists, with an example and its fix, or list the rules
    Explain(explain::Options),
    /// Print the userdata that the controller would publish
    Render(render::Options),
    /// Decode userdata, from a file or a live config, into its parts
    Show(show::Options),
    /// Show what a change does to each node group. Exits with 1 if there is one
    Diff(diff::Options),
    /// Print each node group's pod limit, what is reserved and what is left, for each instance type
    Capacity(capacity::Options),
    /// Print manifests for this provider, from EKSConfigs, the shared API group or a NodeConfig
    Migrate(migrate::Options),
    /// List a cluster's node groups, with the Machines that are stale or stuck. Exits with 1 if a group needs mending
    Status(status::Options),
    /// Find out why a node did not join. Exits with 1 if a link is broken
    Doctor(doctor::Options),
    /// Print the least IAM policy for the controller or for nodes
    IamPolicy(iam_policy::Options),
    /// Print a completion script for a shell
    #[command(alias = "completions")]
    Completion { shell: clap_complete::Shell },
}

impl Command {
    pub fn run(self) -> Result<ExitStatus, Error> {
        match self {
            Command::Check(options) => check::run(&options),
            Command::Explain(options) => {
                explain::run(&options)?;
                Ok(ExitStatus::Clean)
            }
            Command::Render(options) => render::run(&options),
            Command::Show(options) => show::run(&options),
            Command::Diff(options) => diff::run(&options),
            Command::Capacity(options) => capacity::run(&options),
            Command::Migrate(options) => migrate::run(&options),
            Command::Status(options) => status::run(&options),
            Command::Doctor(options) => doctor::run(&options),
            Command::IamPolicy(options) => iam_policy::run(&options),
            Command::Completion { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Arguments::command(), "kubectl-nodeadm", &mut script);
                crate::output::exact().write_all(&script)?;
                Ok(ExitStatus::Clean)
            }
        }
    }
}
