//! Holds the plugin's expansion of a ClusterClass against the templates that Cluster API generated from it.

use nodeadm_node::yaml;
use serde_json::Value;

use crate::api::items;
use crate::cli;

/// Compares what `render` prints for one group of a topology, first as the manifests are, and then with Cluster API's
/// results in place of the class's patches. `generated` gives the patched `spec.template.spec` by the template's kind.
pub fn rendering_fault(manifests: &[Value], group: &str, generated: &Value) -> Option<String> {
    let [ours, theirs] = [manifests, &already_patched(manifests, generated)]
        .map(|objects| cli::run(&["render", "--name", group, "-"], yaml::to_stream(objects).unwrap()));
    let is_right = ours.code == 0 && ours.stdout.contains("kind: NodeConfig") && ours.stdout == theirs.stdout;
    (!is_right)
        .then(|| format!("Cluster API generates {generated} for {group}, which gives {theirs:#?}, not {ours:#?}"))
}

fn already_patched(manifests: &[Value], generated: &Value) -> Vec<Value> {
    let result_for = |kind: &Value| generated.get(kind.as_str()?);
    let mut objects = manifests.to_vec();
    for object in &mut objects {
        if let Some(spec) = result_for(&object["kind"]) {
            object["spec"]["template"]["spec"] = spec.clone();
        } else if object["kind"] == "ClusterClass" {
            let mut patches = items(&object["spec"]["patches"]).to_vec();
            let is_applied = |definition: &Value| result_for(&definition["selector"]["kind"]).is_some();
            patches.retain(|patch| !patch["definitions"].as_array().into_iter().flatten().any(is_applied));
            object["spec"]["patches"] = patches.into();
        }
    }
    objects
}
