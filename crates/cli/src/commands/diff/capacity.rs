//! How a group's pod limit and reservations change.

use serde_json::{Value, json};

use super::side::Config;
use nodeadm_manifests::evaluate::capacity::Row;

pub struct CapacityChange {
    old: Vec<Row>,
    new: Vec<Row>,
}

impl CapacityChange {
    /// `None` if they stay, or if nothing is known on either side.
    pub fn between(was: &Config, is: &Config) -> Option<CapacityChange> {
        let [old, new] = [was, is].map(|config| config.evaluation.capacity_on(&config.evaluation.instance_types()));
        let change = CapacityChange { old, new };
        let is_known = change.old.iter().chain(&change.new).any(|row| row.pods.is_some());
        (is_known && !change.lines().is_empty()).then_some(change)
    }

    pub fn as_json(&self) -> Value {
        let [old, new] = [&self.old, &self.new].map(|rows| rows.iter().map(Row::as_json).collect::<Value>());
        json!({"old": old, "new": new})
    }

    /// A `-` and a `+` line for each instance type that changes.
    pub fn lines(&self) -> Vec<String> {
        let [old, new] = [&self.old, &self.new].map(|rows| rows.iter().map(summary).collect::<Vec<_>>());
        let gone = old.iter().filter(|line| !new.contains(line)).map(|line| format!("- {line}"));
        let added = new.iter().filter(|line| !old.contains(line)).map(|line| format!("+ {line}"));
        gone.chain(added).collect()
    }
}

fn summary(row: &Row) -> String {
    let name = row.instance_type.as_ref().map(|name| format!("{name}: ")).unwrap_or_default();
    match (&row.capacity, row.pods) {
        (Ok(capacity), _) => format!(
            "{name}{} pods; {}m CPU, {}Mi memory and {}Mi disk reserved; {}m and {}Mi left",
            capacity.pods,
            capacity.reserved().cpu_milli,
            capacity.reserved().memory_mib,
            capacity.reserved().disk_mib,
            capacity.cpu_left_milli(),
            capacity.memory_left_mib(),
        ),
        (Err(doubt), Some(pods)) => format!("{name}{pods} pods; cannot tell the rest, as {doubt}"),
        (Err(doubt), None) => format!("{name}cannot tell, as {doubt}"),
    }
}
