//! `kubectl-nodeadm`: the controller's checks and renderer, for a terminal or a pull request.
//!
//! Whatever is printed goes through `output`.
#![warn(clippy::print_stdout, clippy::print_stderr)]

mod arguments;
mod commands;
mod completion;
mod explain;
mod output;
mod report;

use std::io::ErrorKind;
use std::process::ExitCode;

use clap::Parser;

pub fn main() -> ExitCode {
    let words: Vec<_> = std::env::args_os().skip(1).collect();
    if let Some((first, typed)) = words.split_first()
        && first == completion::REQUEST
    {
        return if completion::answer(typed).is_ok() { ExitCode::SUCCESS } else { ExitCode::from(2) };
    }
    let arguments = match arguments::Arguments::try_parse() {
        Ok(arguments) => arguments,
        // clap's message quotes an argument, so it must be escaped like any other output.
        Err(misuse) if misuse.use_stderr() => {
            let _ = output::stderr().lines(&misuse.to_string());
            return ExitCode::from(2);
        }
        Err(help) => help.exit(),
    };
    match arguments.command.run() {
        Ok(verdict) => ExitCode::from(verdict as u8),
        // A reader such as `head` has seen enough.
        Err(commands::Error::Output(error)) if error.kind() == ErrorKind::BrokenPipe => ExitCode::from(2),
        Err(error) => {
            output::note(format_args!("error: {error}"));
            ExitCode::from(2)
        }
    }
}
