//! Says what takes the room, when the userdata does not fit.

use serde_json::json;

use crate::FieldPath;
use crate::encoding::gzip;
use crate::finding::quoted;
use crate::node::Node;

/// The field that takes most, and a list of the largest for a message.
pub(super) fn largest_contributors(node: &Node) -> (FieldPath, String) {
    let packed = |bytes: &[u8]| gzip(bytes).len() * 4 / 3;
    let field = |name: &str, size: usize| (size, FieldPath::of(name), FieldPath::of(name).to_string());
    let files = node
        .files
        .iter()
        .map(|file| (packed(&file.content), file.origin.clone(), format!("{} {}", file.origin, quoted(&file.path))));
    // The NodeConfig is never compressed.
    let sections = node.nodeadm.as_object().into_iter().flatten();
    let mut all: Vec<(usize, FieldPath, String)> = files
        .chain(sections.map(|(name, section)| field(name, section.to_string().len())))
        .chain([
            field(node.pre_commands.field, packed(node.pre_commands.text.as_bytes())),
            field("users", packed(json!(node.users).to_string().as_bytes())),
            field("mounts", packed(json!([node.mounts, node.disks]).to_string().as_bytes())),
        ])
        .collect();
    all.sort_by_key(|(size, ..)| std::cmp::Reverse(*size));
    let listed = all.iter().take(3).filter(|(size, ..)| *size >= 100);
    let listing: Vec<String> = listed.map(|(size, _, name)| format!("{name} ({size} bytes)")).collect();
    (all.swap_remove(0).1, listing.join(", "))
}
