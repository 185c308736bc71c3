//! Limits that are checked first, so that no other rule is given enough input to be slow.

use nodeadm_api::spec::Spec;
use serde_json::{Value, json};

use crate::{FieldPath, Findings, limits, rules};

pub fn check(spec: &Spec, findings: &mut Findings) -> bool {
    let written = json!(spec);
    let inline = ["kubelet", "instance", "featureGates", "cluster", "proxy"]
        .map(|field| (field, written[field].to_string().len()));
    let containerd = spec.containerd.config.len() + written["containerd"]["baseRuntimeSpec"].to_string().len();
    let too_long = inline
        .into_iter()
        .chain([("containerd", containerd)])
        .find(|(_, bytes)| *bytes > limits::NODECONFIG_SECTION_BYTES);
    let excess = too_long.map(|(field, bytes)| {
        (FieldPath::of(field), format!("this holds {bytes} bytes, which could never fit in the userdata"))
    });
    let excess = excess.or_else(|| first_excess(&written, &mut FieldPath::default()));
    excess.map(|(path, problem)| findings.add(&rules::INPUT_LIMIT, &path, problem, "make it smaller")).is_none()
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
        return Some((path.clone(), format!("this is nested over {} deep", limits::NESTING)));
    }
    children.into_iter().find_map(|(segment, child)| {
        path.0.push(segment);
        let found = first_excess(child, path);
        path.0.pop();
        found
    })
}
