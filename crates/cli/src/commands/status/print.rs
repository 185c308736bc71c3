//! A table of the groups, and below it what there is to say of each. Or the same in JSON.

use std::io;

use nodeadm_api::views::NodeGroupKind;
use nodeadm_node::credentials::masked;
use nodeadm_node::limits::USERDATA_BYTES;
use serde_json::{Value, json};

use super::report::{Aws, Change, FailedTopology, Report, State, Topic};
use crate::output::{self, Log};

const HEADINGS: [&str; 11] =
    ["NAMESPACE", "CLUSTER", "GROUP", "VALID", "JOINS", "CURRENT", "STALE", "STUCK", "CHANGE", "AWS", "BYTES"];

/// Nodes in these states may be stale.
const UNCOMPARED: [State; 4] = [State::PerhapsStale, State::PerhapsStuck, State::NotCompared, State::Unknown];
const PERHAPS_CURRENT: [State; 5] =
    [State::PerhapsStale, State::PerhapsStuck, State::PerhapsWaiting, State::NotCompared, State::Unknown];
const PERHAPS_STUCK: [State; 2] = [State::PerhapsStuck, State::Unknown];

pub fn as_text(reports: &[Report], has_namespaces: bool, names_nodes: bool, out: &mut Log) -> io::Result<()> {
    if reports.is_empty() {
        return Ok(());
    }
    let rows = reports.iter().map(|report| cells(report).map(|cell| output::inline(&cell)));
    let rows: Vec<_> = [HEADINGS.map(str::to_owned)].into_iter().chain(rows).collect();
    let widths: [usize; 11] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].len()).fold(0, usize::max));
    for row in &rows {
        let cells = row.iter().zip(widths).skip(usize::from(!has_namespaces));
        // No valid name is as long as the bound.
        let line: String = cells.map(|(cell, width)| format!("{cell:0$}  ", width.min(300))).collect();
        writeln!(out, "{}", line.trim_end())?;
    }
    for report in reports {
        let details = details(report, names_nodes);
        if !details.is_empty() {
            writeln!(out)?;
            writeln!(out, "{} {}/{}", report.kind.name(), report.namespace, report.name)?;
        }
        for (label, text) in details {
            for (number, line) in text.lines().enumerate() {
                writeln!(out, "  {:13}{line}", if number == 0 { label } else { "" })?;
            }
        }
    }
    Ok(())
}

pub fn failed_topologies(failed: &[FailedTopology], out: &mut Log) -> io::Result<()> {
    for FailedTopology { namespace, cluster, message } in failed {
        writeln!(out)?;
        writeln!(out, "Cluster {namespace}/{cluster}")?;
        writeln!(out, "  {:13}Cluster API cannot reconcile it, so no change reaches its node groups", "topology")?;
        message.lines().try_for_each(|line| writeln!(out, "  {:13}{line}", ""))?;
    }
    Ok(())
}

/// The name is one that `kubectl get` and `doctor` take.
pub fn cells(report: &Report) -> [String; 11] {
    let kind = match report.kind {
        NodeGroupKind::MachineDeployment => "md",
        NodeGroupKind::MachinePool => "mp",
        NodeGroupKind::Machine => "ma",
    };
    let answer = |answer: Option<bool>| answer.map_or("?", |yes| if yes { "yes" } else { "NO" }).to_owned();
    let count = |state: State, doubts: &[State]| match (report.count(&[state]), exact_count(report, state, doubts)) {
        (_, Some(count)) => count.to_string(),
        _ if state == State::Stale && report.has(&[State::PerhapsStale]) => "some".to_owned(),
        _ if state == State::Stuck && report.has(&[State::PerhapsStuck]) => "some".to_owned(),
        (0, None) => "?".to_owned(),
        (known, None) => format!("{known}+"),
    };
    let total = report.nodes.as_ref().map_or("?".to_owned(), |nodes| nodes.len().to_string());
    let change = match report.change {
        Change::None => "-",
        Change::Settling => "settling",
        Change::Held => "held",
        Change::Waiting => "waiting",
        Change::RolledBack => "ROLLED-BACK",
        Change::Blocked => "BLOCKED",
        Change::Unknown => "?",
    };
    let aws = match report.aws {
        Aws::Nothing => "-".to_owned(),
        Aws::Mirror(state) => format!("mirror:{state:?}"),
        Aws::Payload(state) => format!("payload:{state:?}"),
        Aws::Unknown => "?".to_owned(),
    };
    [
        report.namespace.clone(),
        report.cluster.clone(),
        format!("{kind}/{}", report.name),
        answer(report.valid),
        if report.can_join == Some(true) && report.joined.is_none() {
            "unproven".to_owned()
        } else {
            answer(report.can_join)
        },
        format!("{}/{total}", count(State::Current, &PERHAPS_CURRENT)),
        count(State::Stale, &UNCOMPARED),
        count(State::Stuck, &PERHAPS_STUCK),
        change.to_owned(),
        aws,
        report.userdata_bytes.map_or("?".to_owned(), |bytes| format!("{bytes}/{USERDATA_BYTES}")),
    ]
}

/// `None` if there may be more, among the nodes that are in one of the states `doubts`.
fn exact_count(report: &Report, state: State, doubts: &[State]) -> Option<usize> {
    (report.nodes.is_some() && !report.has(doubts)).then(|| report.count(&[state]))
}

fn details(report: &Report, names_nodes: bool) -> Vec<(&'static str, String)> {
    let label = |topic| match topic {
        Topic::Invalid => "invalid",
        Topic::CannotJoin => "cannot join",
        Topic::CannotTell => "cannot tell",
        Topic::Waiting => "waiting",
        Topic::Stuck => "stuck",
        Topic::Stale => "stale",
        Topic::Change => "change",
        Topic::Aws => "aws",
    };
    let mut details: Vec<_> = report.notes.iter().map(|note| (label(note.topic), masked(&note.message))).collect();
    if !report.changed_inputs.is_empty() {
        details.push(("changed", Vec::from_iter(report.changed_inputs.iter().cloned()).join("; ")));
    }
    if let Some(roll) = &report.roll {
        details.push(("to roll", Vec::from_iter(roll.command.iter().chain(&roll.remark).cloned()).join("\n")));
    }
    if names_nodes {
        details.push(("from", report.source.clone()));
        for node in report.nodes.iter().flatten() {
            let state = match node.state {
                State::Current => "current",
                State::Stale => "stale",
                State::PerhapsStale => "maybe stale",
                State::Stuck => "stuck",
                State::PerhapsStuck => "maybe stuck",
                State::Waiting => "waiting",
                State::PerhapsWaiting => "may wait",
                State::NotCompared | State::Unknown => "unknown",
            };
            details.push((state, format!("{}  {}", node.name, node.changed_inputs.join("; ")).trim_end().to_owned()));
        }
    }
    details
}

pub fn as_json(reports: &[Report], failed: &[FailedTopology], forbidden: &[String]) -> Value {
    let groups: Value = reports.iter().map(group_as_json).collect();
    json!({"nodeGroups": groups, "failedTopologies": failed, "forbidden": forbidden})
}

fn group_as_json(report: &Report) -> Value {
    let secrets_manager = match report.aws {
        Aws::Nothing => json!({}),
        Aws::Mirror(state) => json!({"mirror": state}),
        Aws::Payload(state) => json!({"payload": state}),
        Aws::Unknown => Value::Null,
    };
    let notes = report.notes.iter().map(|note| json!({"topic": note.topic, "message": masked(&note.message)}));
    json!({
        "namespace": report.namespace,
        "cluster": report.cluster,
        "kind": report.kind.name(),
        "name": report.name,
        "source": report.source,
        "valid": report.valid,
        "canJoin": report.can_join,
        "joined": report.joined,
        "current": exact_count(report, State::Current, &PERHAPS_CURRENT),
        "stale": exact_count(report, State::Stale, &UNCOMPARED),
        "stuck": exact_count(report, State::Stuck, &PERHAPS_STUCK),
        "machines": report.nodes,
        "changedInputs": report.changed_inputs,
        "roll": report.roll,
        "change": report.change,
        "secretsManager": secrets_manager,
        "userdataBytes": report.userdata_bytes,
        "userdataLimit": USERDATA_BYTES,
        "notes": notes.collect::<Value>(),
    })
}
