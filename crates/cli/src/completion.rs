//! Answers kubectl, which asks through `kubectl_complete-nodeadm` what may follow the words typed so far.

use std::ffi::OsString;
use std::io;

use clap::{Arg, Command, CommandFactory, FromArgMatches};
use clap_complete::engine::{ArgValueCandidates, CompletionCandidate, complete};
use kube::config::Kubeconfig;
use nodeadm_api::views::CORE_GROUP;

use crate::arguments::Arguments;
use crate::output;
use nodeadm_manifests::flags::Connection;
use nodeadm_manifests::live::Live;

/// The first argument of a request for completions.
pub const REQUEST: &str = "__complete";

/// kubectl's codes for whether the shell should also offer file names.
const OFFER_FILES: u8 = 0;
const OFFER_NO_FILES: u8 = 4;

/// The last word is the one being typed, and may be empty.
pub fn answer(typed: &[OsString]) -> io::Result<()> {
    let (current, earlier) = typed.split_last().map_or(Default::default(), |(last, rest)| (last.clone(), rest));
    let mut words = [&["kubectl-nodeadm".into()], earlier].concat();
    let matches = Arguments::command().ignore_errors(true).try_get_matches_from(&words);
    let connection = matches.and_then(|matches| Connection::from_arg_matches(&matches)).unwrap_or_default();
    words.push(current.clone());
    let candidates = complete(&mut with_names(Arguments::command(), &connection), words, earlier.len() + 1, None)?;

    let (current, mut out, mut directive) = (current.to_string_lossy(), output::stdout(), OFFER_FILES);
    // The shell wants only the value of `--flag=value`.
    let flag = current.split_inclusive('=').next().filter(|flag| flag.starts_with('-') && flag.ends_with('='));
    for candidate in candidates {
        let word = candidate.get_value().to_string_lossy();
        let word = word.trim_start_matches(flag.unwrap_or_default());
        // As in kubectl, flags are offered only after a dash, and paths are left to the shell.
        let is_path = word.starts_with(['/', '~']);
        if is_path || (word.starts_with('-') && !current.starts_with('-')) {
            continue;
        }
        match candidate.get_help() {
            Some(help) => writeln!(out, "{word}\t{help}")?,
            None => writeln!(out, "{word}")?,
        }
        directive = OFFER_NO_FILES;
    }
    writeln!(out, ":{directive}")
}

/// Adds the names of contexts, namespaces and Clusters as candidates. They are looked up only for the word being typed.
fn with_names(command: Command, connection: &Connection) -> Command {
    let takes_cluster = ["status", "doctor"].contains(&command.get_name());
    let add_names = |argument: Arg| {
        let names: fn(&Connection) -> Option<Vec<String>> = match argument.get_id().as_str() {
            "context" => contexts,
            "namespace" => namespaces,
            "cluster" | "target" if takes_cluster => clusters,
            _ => return argument,
        };
        let connection = connection.clone();
        argument.add(ArgValueCandidates::new(move || {
            names(&connection).into_iter().flatten().map(CompletionCandidate::new).collect::<Vec<_>>()
        }))
    };
    command.mut_args(add_names).mut_subcommands(|subcommand| with_names(subcommand, connection))
}

fn contexts(connection: &Connection) -> Option<Vec<String>> {
    let kubeconfig = connection.kubeconfig.as_ref().map_or_else(Kubeconfig::read, Kubeconfig::read_from).ok()?;
    Some(kubeconfig.contexts.into_iter().map(|context| context.name).collect())
}

fn namespaces(connection: &Connection) -> Option<Vec<String>> {
    names_of(&Live::connect(connection).ok()?, "", "Namespace", "")
}

fn clusters(connection: &Connection) -> Option<Vec<String>> {
    let live = Live::connect(connection).ok()?;
    names_of(&live, CORE_GROUP, "Cluster", connection.namespace.as_deref().unwrap_or(live.default_namespace()))
}

fn names_of(live: &Live, group: &str, kind: &str, namespace: &str) -> Option<Vec<String>> {
    live.list(group, kind, namespace, |mut object| serde_json::from_value(object["metadata"]["name"].take())).ok()
}
