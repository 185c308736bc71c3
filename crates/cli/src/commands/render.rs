//! `render`: the userdata, byte for byte.

use std::collections::HashSet;
use std::io::Write;
use std::path::PathBuf;

use clap::Args;

use super::{Error, ExitStatus, connect, load, name_skipped, print_to_stderr};
use crate::output;
use nodeadm_manifests::diagnostic::Diagnostic;
use nodeadm_manifests::evaluate::evaluate;
use nodeadm_manifests::flags::{Connection, FactFlags, Selection};
use nodeadm_manifests::node_group;

#[derive(Args)]
pub struct Options {
    /// Files, folders, or - for stdin
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Render only the config, template, node group, Cluster or ClusterClass of this name
    #[arg(long)]
    name: Option<String>,
    /// Take what the files lack from the cluster. Implied by --kubeconfig and --context
    #[arg(long)]
    live: bool,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    connection: Connection,
    #[command(flatten)]
    facts: FactFlags,
}

pub fn run(options: &Options) -> Result<ExitStatus, Error> {
    let connection = &options.connection;
    let is_live = options.live || connection.kubeconfig.is_some() || connection.context.is_some();
    let live = if is_live { Some(connect(connection)?) } else { None };
    let (inventory, mut diagnostics) = load(&options.paths, &options.selection, connection, live)?;
    let mut groups = node_group::find(&inventory)?;
    name_skipped(&inventory);
    groups.retain(|group| {
        let behind = || group.topology.iter().flat_map(|topology| topology.inputs().chain(&topology.live_owner));
        let objects = || group.owner.iter().map(|owner| &owner.object).chain([&group.source]).chain(behind());
        objects().any(|object| object.source.is_some())
            && (!group.is_spare() || options.name.is_some())
            && options.name.as_ref().is_none_or(|name| objects().any(|object| object.name() == name))
    });
    if groups.is_empty() && !diagnostics.iter().any(Diagnostic::is_error) {
        return Err(Error::NothingToRender);
    }
    let (mut outputs, mut seen) = (Vec::new(), HashSet::new());
    let (mut is_refused, mut is_incomplete) = (false, false);
    for group in &groups {
        let evaluation = evaluate(group, &inventory, &options.facts)?;
        diagnostics.extend(group.diagnostics(&evaluation.findings));
        // A Cluster's userdata is never guessed. A warning says why it is left out.
        if let Some(topology) = &group.topology
            && !topology.is_spec_known
            && (topology.cluster.is_some() || topology.template.is_none())
        {
            is_incomplete |= topology.template.is_some();
            continue;
        }
        let Some(rendered) = evaluation.rendered else {
            is_refused = true;
            continue;
        };
        if !evaluation.placeholders.is_empty() {
            let unknown = evaluation.placeholders.join(", ");
            output::note(format_args!(
                "note: {} has placeholders for {unknown}; give them by file or flag, or use --live",
                group.title()
            ));
        }
        if seen.insert(rendered.userdata.clone()) {
            outputs.push((group.title(), rendered.userdata));
        }
    }
    diagnostics.extend(inventory.take_doubts());
    if print_to_stderr(diagnostics)? || is_refused {
        return Ok(ExitStatus::Found);
    }
    let mut out = output::exact();
    for (title, userdata) in &outputs {
        if outputs.len() > 1 {
            writeln!(out, "# {}", output::inline(title))?;
        }
        out.write_all(userdata.as_bytes())?;
    }
    Ok(ExitStatus::found_if(is_incomplete || outputs.is_empty()))
}
