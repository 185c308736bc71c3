//! Renders without a cluster.

use nodeadm_api::Group;
use nodeadm_api::spec::Spec;
use nodeadm_checks::{Refusal, Rendered, rules};
use nodeadm_node::facts::{ClusterFacts, NodeGroupFacts};
use nodeadm_node::{Inputs, PayloadStore, References, references_of};
use serde_json::{Value, json};

pub fn cluster() -> ClusterFacts {
    let mut facts = ClusterFacts::default();
    facts.fill_placeholders();
    facts
}

/// The facts as a NodeConfig spells them.
pub fn node_config_cluster(facts: &ClusterFacts) -> Value {
    json!({
        "name": facts.name,
        "apiServerEndpoint": facts.endpoint,
        "certificateAuthority": facts.certificate_authority,
        "cidr": facts.service_range,
    })
}

/// Every reference has the value `referenced`.
/// Errors are ignored where they can be, since these specs are made to test the renderer.
pub fn render(spec_json: &str, cluster: &ClusterFacts, referenced: &[u8]) -> Result<Rendered, Refusal> {
    let ignore_checks = rules::ALL.iter().map(|rule| rule.id.to_owned()).collect();
    render_for(Spec { ignore_checks, ..serde_json::from_str(spec_json).unwrap() }, "v1.34.0", cluster, referenced)
}

pub fn render_for(spec: Spec, version: &str, cluster: &ClusterFacts, referenced: &[u8]) -> Result<Rendered, Refusal> {
    let references: References = references_of(&spec).into_iter().map(|key| (key, Ok(referenced.into()))).collect();
    let node_group = &NodeGroupFacts {
        kind: "MachineDeployment",
        name: "workers".into(),
        kubernetes_version: version.into(),
        ..Default::default()
    };
    let payload_store = &PayloadStore::new("prefix/namespace/cluster".into(), "salt", Group::Own);
    nodeadm_checks::judge(Inputs { spec: &spec, cluster, node_group, references: &references, payload_store }.into())
}

/// The lines of the checks crate's tables of verdicts: `verdict | version | spec`.
pub fn verdict_lines() -> Vec<String> {
    let tables = ["capacity", "commands", "containerd", "host", "kubelet"]
        .map(|topic| crate::tools::repository(&format!("crates/checks/tests/verdicts/{topic}.txt")))
        .map(|path| std::fs::read_to_string(path).unwrap());
    tables.iter().flat_map(|table| table.lines()).filter(|line| !line.is_empty()).map(str::to_owned).collect()
}
