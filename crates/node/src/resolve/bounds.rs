//! Limits that are checked first, so that no other rule is given enough input to be slow.

use nodeadm_api::spec::Spec;
use serde_json::{Value, json};
use toml::de::{DeTable, DeValue};

use crate::budget::{Budget, fact_bytes};
use crate::{FaultKind, Faults, FieldPath, Inputs, limits, stack};

/// Whether the inputs are small enough to resolve and check.
pub fn is_within_limits(inputs: Inputs) -> bool {
    check(inputs, &mut Budget::new(), &mut Faults::default())
}

pub(super) fn check(inputs: Inputs, budget: &mut Budget, faults: &mut Faults) -> bool {
    let written = json!(inputs.spec);
    if let Some((path, problem)) = excess(inputs.spec, &written) {
        faults.add(FaultKind::InputLimit, &path, problem, "make it smaller");
        return false;
    }
    for (name, field) in written.as_object().into_iter().flatten() {
        if budget.charge(field.to_string().len(), &FieldPath::of(name), faults).is_none() {
            return false;
        }
    }
    budget.charge(fact_bytes(inputs), &FieldPath::of("cluster"), faults).is_some()
}

fn excess(spec: &Spec, written: &Value) -> Option<(FieldPath, String)> {
    let inline = ["kubelet", "instance", "featureGates", "cluster", "proxy"]
        .map(|field| (field, written[field].to_string().len()));
    let containerd = spec.containerd.config.len() + written["containerd"]["baseRuntimeSpec"].to_string().len();
    let too_long = inline
        .into_iter()
        .chain([("containerd", containerd)])
        .find(|(_, bytes)| *bytes > limits::NODECONFIG_SECTION_BYTES);
    if let Some((field, bytes)) = too_long {
        return Some((
            FieldPath::of(field),
            format!("this holds {bytes} bytes, which could never fit in the userdata"),
        ));
    }
    first_excess(written, &mut FieldPath::default())
        .or_else(|| excess_in_all(written))
        .or_else(|| is_toml_too_deep(&spec.containerd.config).then(|| too_deep(FieldPath::of("containerd.config"))))
}

fn excess_in_all(written: &Value) -> Option<(FieldPath, String)> {
    let (mut maps, mut values, mut unvisited) = (0, 0, vec![written]);
    while let Some(value) = unvisited.pop() {
        values += 1;
        maps += usize::from(value.is_object());
        unvisited.extend(value.as_array().into_iter().flatten());
        unvisited.extend(value.as_object().into_iter().flat_map(|fields| fields.values()));
    }
    let counts = [(maps, "maps", limits::MAPS), (values, "values", limits::VALUES)];
    let (count, unit, limit) = counts.into_iter().find(|(count, _, limit)| count > limit)?;
    Some((FieldPath::default(), format!("this has {count} {unit} in all, and the limit is {limit}")))
}

fn too_deep(path: FieldPath) -> (FieldPath, String) {
    (path, format!("this is nested over {} deep", limits::NESTING))
}

/// The parser limits dotted keys and inline tables each alone, but together they multiply to thousands of levels.
fn is_toml_too_deep(config: &str) -> bool {
    fn exceeds(value: &DeValue, room: usize) -> bool {
        match value {
            DeValue::Table(table) => room == 0 || table.values().any(|field| exceeds(field.get_ref(), room - 1)),
            DeValue::Array(items) => room == 0 || items.iter().any(|item| exceeds(item.get_ref(), room - 1)),
            _ => false,
        }
    }
    // Invalid TOML counts too, since the parser builds what it can before it reports an error.
    let measure = || exceeds(&DeValue::Table(DeTable::parse_recoverable(config).0.into_inner()), limits::NESTING);
    // Each level takes one of these marks, so most configs need neither a parse nor a thread.
    let marks = config.bytes().filter(|byte| b".[{".contains(byte)).count();
    marks >= limits::NESTING && !matches!(stack::on_large(measure), Ok(Ok(false)))
}

fn first_excess(value: &Value, path: &mut FieldPath) -> Option<(FieldPath, String)> {
    let children: Vec<(crate::Segment, &Value)> = match value {
        Value::Array(items) => {
            items.iter().enumerate().map(|(index, item)| (crate::Segment::Index(index), item)).collect()
        }
        Value::Object(fields) => fields.iter().map(|(key, field)| (crate::Segment::Key(key.clone()), field)).collect(),
        _ => return None,
    };
    if children.len() > limits::ITEMS {
        return Some((path.clone(), format!("this has {} items, and the limit is {}", children.len(), limits::ITEMS)));
    }
    if path.0.len() > limits::NESTING {
        return Some(too_deep(path.clone()));
    }
    for (segment, child) in children {
        path.0.push(segment);
        if let Some(found) = first_excess(child, path) {
            return Some(found);
        }
        path.0.pop();
    }
    None
}
