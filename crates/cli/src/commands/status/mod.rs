//! `status`: the fleet on one screen, from the statuses that the controller wrote.
//!
//! `gather` lists, `summary` and `roll` are pure and make a `report`, and `print` lays that out.

mod conditions;
mod gather;
mod print;
mod report;
mod roll;
mod summary;
#[cfg(test)]
mod tests;

use clap::{Args, ValueEnum};
use k8s_openapi::jiff::Timestamp;

use super::{Error, ExitStatus};
use crate::output;
use nodeadm_manifests::flags::Connection;
use nodeadm_manifests::live::Live;

#[derive(Args)]
pub struct Options {
    /// Only this Cluster's node groups
    cluster: Option<String>,
    /// Look in every namespace
    #[arg(long, short = 'A')]
    all_namespaces: bool,
    /// wide and json name the Machines
    #[arg(long, short, value_enum, default_value = "text", value_name = "FORMAT")]
    output: Format,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Text,
    Wide,
    Json,
}

pub fn run(options: &Options) -> Result<ExitStatus, Error> {
    let live = Live::connect(&options.connection)?;
    let given = options.connection.namespace.as_deref().filter(|namespace| !namespace.is_empty());
    let namespace = if options.all_namespaces { "" } else { given.unwrap_or(live.default_namespace()) };
    let scope = if options.all_namespaces { "any namespace".to_owned() } else { format!("namespace {namespace}") };
    let cluster = options.cluster.as_deref().map(|name| name.trim_start_matches("cluster/"));

    let fleet = gather::gather(&live, namespace, cluster)?;
    let groups = summary::summarize(&fleet, &options.connection, Timestamp::now());
    let is_empty = groups.is_empty() && fleet.forbidden.is_empty();
    if let Some(name) = cluster.filter(|_| is_empty && fleet.clusters.as_ref().is_some_and(|all| all.is_empty())) {
        return Err(Error::NoCluster { name: name.to_owned(), scope });
    }

    let failed = fleet.failed_topologies();
    let out = &mut output::stdout();
    match options.output {
        Format::Json => out.json(print::as_json(&groups, &failed, &fleet.forbidden))?,
        _ if is_empty => output::note(format_args!("No node group of this provider was found in {scope}.")),
        format => print::as_text(&groups, options.all_namespaces, format == Format::Wide, out)?,
    }
    if options.output != Format::Json {
        print::failed_topologies(&failed, out)?;
    }
    if fleet.is_shared_group_foreign {
        output::note("note: node groups in bootstrap.cluster.x-k8s.io are left out, since CAPA serves that API group");
    }
    fleet.forbidden.iter().for_each(|refusal| output::note(format_args!("cannot tell: {refusal}")));
    if !fleet.forbidden.is_empty() {
        return Err(Error::Incomplete);
    }
    Ok(ExitStatus::found_if(!failed.is_empty() || groups.iter().any(|group| group.needs_attention())))
}
