//! Says what takes the room, when the userdata does not fit.

use serde_json::json;

use crate::FieldPath;
use crate::encoding::gzip;
use crate::quoted;
use crate::resolve::Node;

/// Something that takes room: its size once encoded, its field, and the name that a message gives it.
pub type Contributor = (usize, FieldPath, String);

fn field(name: &str, size: usize) -> Contributor {
    (size, FieldPath::of(name), FieldPath::of(name).to_string())
}

/// Lists the fields that stay in the userdata, uncompressed, in every mode.
pub fn inline_parts(node: &Node) -> Vec<Contributor> {
    let sections = node.nodeadm.as_object().into_iter().flatten();
    let in_boothook = node.fetch.iter().filter(|fetch| fetch.needs_private_ca);
    let certificates = in_boothook.map(|_| field("trustedCAs", node.trusted_certificates.len()));
    sections.map(|(name, section)| field(name, section.to_string().len())).chain(certificates).collect()
}

/// Lists the fields that can be compressed, and that Fetch mode moves into the payload.
pub fn movable_parts(node: &Node) -> Vec<Contributor> {
    let packed = |bytes: &[u8]| if node.fetch.is_some() { gzip(bytes).len() } else { gzip(bytes).len() * 4 / 3 };
    let files = node
        .files
        .iter()
        .map(|file| (packed(&file.content), file.origin.clone(), format!("{} {}", file.origin, quoted(&file.path))));
    let commands = [&node.pre_commands, &node.post_commands]
        .map(|commands| field(commands.field, packed(commands.text.as_bytes())));
    let others = [("users", json!(node.users)), ("mounts", json!([node.mounts, node.disks])), ("ntp", json!(node.ntp))];
    files.chain(commands).chain(others.map(|(name, value)| field(name, packed(value.to_string().as_bytes())))).collect()
}
