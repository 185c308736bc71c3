//! Where to mend what a ClusterClass has generated. Cluster API undoes an edit to the generated object.

use nodeadm_api::keys;
use nodeadm_api::views::{Cluster, Meta};

/// `None` unless the template or config was generated from the Cluster's topology.
pub fn advice(generated: &Meta, cluster: &Cluster) -> Option<String> {
    let class = cluster.class_name().filter(|_| generated.labels.has(keys::TOPOLOGY_OWNED))?;
    let name = &cluster.metadata.name;
    Some(format!(
        "This spec is generated: if it is at fault, mend ClusterClass {class} (its template or a patch) or a variable \
         in spec.topology of Cluster {name}; `kubectl nodeadm doctor` on the node group says which"
    ))
}
