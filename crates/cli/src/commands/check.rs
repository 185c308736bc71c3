//! `check`: every finding in the files.

use std::collections::HashSet;
use std::path::PathBuf;
use std::rc::Rc;

use clap::Args;
use nodeadm_api::CONFIG_KIND;
use nodeadm_api::views::CORE_GROUP;
use nodeadm_checks::{Finding, rules};
use nodeadm_node::FieldPath;

use super::{Error, ExitStatus, counted, load, name_skipped};
use crate::output;
use crate::report::{self, Format};
use nodeadm_manifests::diagnostic::Diagnostic;
use nodeadm_manifests::evaluate::findings_of_each;
use nodeadm_manifests::flags::{Connection, FactFlags, Selection};
use nodeadm_manifests::inventory::{Inventory, Object};
use nodeadm_manifests::live;
use nodeadm_manifests::node_group;

#[derive(Args)]
pub struct Options {
    /// Files, folders, or - for stdin
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[arg(long, short, value_enum, default_value = "text", value_name = "FORMAT")]
    output: Format,
    /// Exit with 1 on warnings too, except those of the rules in ignoreChecks
    #[arg(long)]
    strict: bool,
    /// The namespace of objects that name none
    #[arg(long, short)]
    namespace: Option<String>,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    facts: FactFlags,
}

pub fn run(options: &Options) -> Result<ExitStatus, Error> {
    let connection = Connection { namespace: options.namespace.clone(), ..Default::default() };
    let (inventory, mut diagnostics) = load(&options.paths, &options.selection, &connection, None)?;
    let (found, checked) = diagnose(&inventory, &options.facts)?;
    diagnostics.extend(found);
    let diagnostics = nodeadm_manifests::diagnostic::in_order(diagnostics);
    let errors = diagnostics.iter().filter(|diagnostic| diagnostic.is_error()).count();
    report::print(&diagnostics, options.output, &mut output::stdout())?;
    name_skipped(&inventory);
    if options.output == Format::Text {
        let tally = [counted(errors, "error"), counted(diagnostics.len() - errors, "warning")];
        output::note(format_args!("Checked {}: {}", counted(checked, "config"), tally.join(", ")));
    }
    // The program ends here, and freeing a large repository value by value would only delay that.
    std::mem::forget(inventory);
    Ok(ExitStatus::found_if(
        errors > 0 || options.strict && diagnostics.iter().any(|diagnostic| !diagnostic.is_ignored),
    ))
}

/// The findings, and how many configs and templates were checked.
pub(super) fn diagnose(inventory: &Inventory, facts: &FactFlags) -> Result<(Vec<Diagnostic>, usize), live::Error> {
    let (mut diagnostics, mut checked) = (Vec::new(), HashSet::new());
    let groups = node_group::find(inventory)?;
    for (group, findings) in groups.iter().zip(findings_of_each(&groups, inventory, facts)?) {
        diagnostics.extend(group.diagnostics(&findings));
        checked.extend(group.written().map(Rc::as_ptr));
    }
    diagnostics.extend(inventory.from_files.iter().filter_map(|object| pool_secret_name(object)));
    diagnostics.extend(inventory.take_doubts());
    Ok((diagnostics, checked.len()))
}

/// Warns of a pool's manifest that sets dataSecretName. An export, which has a uid, is expected to have it.
fn pool_secret_name(pool: &Object) -> Option<Diagnostic> {
    let is_left = (pool.group(), pool.kind()) == (CORE_GROUP, "MachinePool")
        && pool.text("/spec/template/spec/bootstrap/configRef/kind") == CONFIG_KIND
        && !pool.text("/spec/template/spec/bootstrap/dataSecretName").is_empty()
        && pool.text("/metadata/uid").is_empty();
    is_left.then(|| {
        let finding = Finding::new(
            &rules::POOL_SECRET_NAME,
            FieldPath::of("template.spec.bootstrap.dataSecretName"),
            "Cluster API writes this name, so each sync that puts it back can roll the pool",
            "remove it, and keep configRef",
        );
        Diagnostic::of(&finding, pool)
    })
}
