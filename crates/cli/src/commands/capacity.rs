//! `capacity`: the pod limit, what is reserved and what is left, for each node group and instance type.

use std::io;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use nodeadm_api::spec::Spec;
use serde_json::{Value, json};

use super::{Error, ExitStatus, load, name_skipped, print_to_stderr};
use crate::output::{self, Log};
use nodeadm_manifests::diagnostic::Diagnostic;
use nodeadm_manifests::evaluate::capacity::{self, Row};
use nodeadm_manifests::evaluate::evaluate;
use nodeadm_manifests::flags::{Connection, FactFlags, Selection};
use nodeadm_manifests::node_group;

const HEADINGS: [&str; 7] =
    ["INSTANCE TYPE", "PODS", "RESERVED CPU", "RESERVED MEMORY", "EVICTION", "CPU LEFT", "MEMORY LEFT"];

#[derive(Args)]
pub struct Options {
    /// Files, folders, or - for stdin
    #[arg(required_unless_present = "instance_type", value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Use these types instead of each group's own. With no PATH, show nodeadm's defaults on them. May be repeated
    #[arg(long, value_delimiter = ',', value_name = "TYPE")]
    instance_type: Vec<String>,
    #[arg(long, short, value_enum, default_value = "text", value_name = "FORMAT")]
    output: Format,
    /// The namespace of objects that name none
    #[arg(long, short)]
    namespace: Option<String>,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    facts: FactFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
}

struct Table {
    title: String,
    file: Option<String>,
    rows: Vec<Row>,
}

pub fn run(options: &Options) -> Result<ExitStatus, Error> {
    let (tables, diagnostics) = if options.paths.is_empty() {
        let rows = capacity::rows(&Spec::default(), &options.instance_type);
        (vec![Table { title: "nodeadm's defaults".to_owned(), file: None, rows }], Vec::new())
    } else {
        of_files(options)?
    };
    let has_errors = print_to_stderr(diagnostics)?;
    if tables.is_empty() && !has_errors {
        return Err(Error::NoNodeGroup);
    }
    let out = &mut output::stdout();
    match options.output {
        Format::Text => tables.iter().try_for_each(|table| as_text(table, out))?,
        Format::Json => out.json(json!({"nodeGroups": tables.iter().map(as_json).collect::<Value>()}))?,
    }
    Ok(ExitStatus::found_if(has_errors || tables.iter().flat_map(|table| &table.rows).any(Row::is_overdrawn)))
}

/// Returns findings only for a group that is refused or not fully known. `check` reports the rest.
fn of_files(options: &Options) -> Result<(Vec<Table>, Vec<Diagnostic>), Error> {
    let connection = Connection { namespace: options.namespace.clone(), ..Default::default() };
    let (inventory, mut diagnostics) = load(&options.paths, &options.selection, &connection, None)?;
    name_skipped(&inventory);
    let mut tables = Vec::new();
    for group in node_group::find(&inventory)?.iter().filter(|group| !group.is_spare()) {
        let evaluation = evaluate(group, &inventory, &options.facts)?;
        if evaluation.rendered.is_none() || !evaluation.is_spec_known {
            diagnostics.extend(group.diagnostics(&evaluation.findings));
        }
        let own_types = evaluation.instance_types();
        let types = if options.instance_type.is_empty() { &own_types } else { &options.instance_type };
        let file = group.home().source.as_ref().map(|source| source.name.clone());
        tables.push(Table { title: group.title(), file, rows: evaluation.capacity_on(types) });
    }
    diagnostics.extend(inventory.take_doubts());
    Ok((tables, diagnostics))
}

fn as_json(table: &Table) -> Value {
    json!({"name": table.title, "file": table.file, "instanceTypes": table.rows.iter().map(Row::as_json).collect::<Value>()})
}

fn as_text(table: &Table, out: &mut Log) -> io::Result<()> {
    let place = table.file.as_ref().map(|file| format!(" in {file}")).unwrap_or_default();
    writeln!(out, "{}{place}", table.title)?;
    let names = table.rows.iter().filter_map(|row| row.instance_type.as_deref());
    let mut widths = HEADINGS.map(str::len);
    // No real type is as long as the bound.
    widths[0] = names.map(str::len).fold(widths[0], usize::max).min(40);
    writeln!(out, "  {:width$}  {}", HEADINGS[0], HEADINGS[1..].join("  "), width = widths[0])?;
    for row in &table.rows {
        let mut line = format!("{:width$}", row.instance_type.as_deref().unwrap_or("?"), width = widths[0]);
        for (cell, width) in cells(row).iter().zip(&widths[1..]) {
            line += &format!("  {cell:>width$}");
        }
        match &row.capacity {
            Err(doubt) => line += &format!("  cannot tell: {doubt}"),
            Ok(_) if row.is_overdrawn() => line += "  kubelet would not start",
            Ok(it) if it.pods != it.pods_reserved_for => {
                line += &format!("  nodeadm sizes its reservation for {} pods", it.pods_reserved_for);
            }
            Ok(_) => {}
        }
        writeln!(out, "  {line}")?;
    }
    writeln!(out)
}

/// The cells of a row after its first column, as far as they are known.
fn cells(row: &Row) -> Vec<String> {
    let mut cells = vec![row.pods.map_or("?".to_owned(), |pods| pods.to_string())];
    if let Ok(capacity) = &row.capacity {
        cells.extend([
            format!("{}m", capacity.reserved().cpu_milli),
            format!("{}Mi", capacity.reserved().memory_mib),
            format!("{}Mi", capacity.eviction_memory_mib),
            format!("{}m", capacity.cpu_left_milli()),
            format!("{}Mi", capacity.memory_left_mib()),
        ]);
    }
    cells
}
