//! The names of secrets in AWS Secrets Manager: `<prefix>/<namespace>/<cluster>/<path>`.

use crate::views::NodeGroupKind;

/// The part of the name that all of one cluster's secrets start with.
pub fn folder(prefix: &str, namespace: &str, cluster: &str) -> String {
    format!("{}/{namespace}/{cluster}", prefix.trim_end_matches('/'))
}

pub fn payload_path(id: &str) -> String {
    format!("payload/{id}")
}

pub fn mirror_path(kind: NodeGroupKind, name: &str) -> String {
    format!("{}/{name}/userdata", kind.name().to_lowercase())
}

/// The node group whose mirror has this path.
pub fn mirrored_group(path: &str) -> Option<(NodeGroupKind, &str)> {
    let (kind, name) = path.strip_suffix("/userdata")?.split_once('/')?;
    Some((NodeGroupKind::ALL.into_iter().find(|known| known.name().to_lowercase() == kind)?, name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mirrors_path_names_its_node_group() {
        for kind in NodeGroupKind::ALL {
            assert_eq!(mirrored_group(&mirror_path(kind, "workers")), Some((kind, "workers")));
        }
        assert_eq!(mirror_path(NodeGroupKind::MachinePool, "p"), "machinepool/p/userdata");
        assert_eq!(mirrored_group(&payload_path("userdata")), None);
    }
}
