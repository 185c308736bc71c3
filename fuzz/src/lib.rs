//! Puts arbitrary text where a spec holds another language, and checks and renders the spec.
//!
//! An input's first line names the place, and the rest is the text. A place that starts with `/` is a file's path.
//!
//! The parsers run in this process, so that the fuzzer sees their coverage and every panic of our own code.

use std::fs;

use nodeadm_node::Inputs;
use nodeadm_node::facts::{ClusterFacts, NodeGroupFacts};
use serde_json::{Value, json};

/// The inputs in `seeds/`. Each is a spec that renders.
pub fn seeds() -> Vec<Vec<u8>> {
    let folder = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/seeds")).expect("the seeds are in the repository");
    let mut seeds: Vec<Vec<u8>> = folder.flatten().flat_map(|entry| fs::read(entry.path())).collect();
    seeds.sort();
    seeds
}

/// Whether the spec renders, or `None` if the input makes no spec or is skipped.
pub fn judge(input: &[u8]) -> Option<bool> {
    let (place, text) = str::from_utf8(input).ok()?.split_once('\n')?;
    if may_stall_the_bash_parser(text) {
        return None;
    }
    let spec = serde_json::from_value(spec_with(place, text)?).ok()?;
    let mut cluster = ClusterFacts::default();
    cluster.fill_placeholders();
    let inputs = Inputs {
        spec: &spec,
        cluster: &cluster,
        node_group: &NodeGroupFacts { kubernetes_version: "v1.34.0".into(), ..Default::default() },
        references: &Default::default(),
        payload_store: &Default::default(),
    };
    Some(nodeadm_checks::judge(inputs.into()).is_ok())
}

/// The parser's time doubles with each open parenthesis or `case`. The programs stop it, but nothing does so here.
pub fn may_stall_the_bash_parser(text: &str) -> bool {
    let mut depth = 0_usize;
    let mut depths = text.matches(['(', ')']).map(|bracket| {
        depth = if bracket == "(" { depth + 1 } else { depth.saturating_sub(1) };
        depth
    });
    depths.any(|depth| depth > 8) || text.matches("case").count() > 4
}

fn spec_with(place: &str, text: &str) -> Option<Value> {
    Some(match place {
        "commands" => json!({"preNodeadmCommands": Vec::from_iter(text.split("\n\n"))}),
        "containerd" => json!({"containerd": {"config": text}}),
        "expression" => json!({"kubelet": {"maxPodsExpression": text}}),
        "certificate" => json!({"trustedCAs": [{"content": text}]}),
        "spec" => serde_json::from_str(text).ok()?,
        path if path.starts_with('/') => json!({
            "files": [{"path": path, "content": text}],
            "kubelet": {"config": {"podPidsLimit": 900}, "taints": [{"key": "a", "effect": "NoSchedule"}]},
            "preNodeadmCommands": ["systemctl enable --now agent", "sysctl --system"],
        }),
        _ => return None,
    })
}
