//! nodeadm's own NodeConfig as a template.

use nodeadm_api::{Group, TEMPLATE_KIND};
use serde_json::{Value, json};

use super::eks_config::token;
use super::manifest::Note;

/// The template has a name only if the NodeConfig had one.
pub fn template(node_config: &Value, notes: &mut Vec<Note>) -> Value {
    let keys = node_config.as_object().into_iter().flat_map(|fields| fields.keys());
    for stray in keys.filter(|key| !["apiVersion", "kind", "metadata", "spec"].contains(&key.as_str())) {
        let text = format!("{stray} is not carried over: it stands beside spec, where nodeadm does not read it");
        notes.push(Note::left(&format!("/{}", token(stray)), text));
    }
    let mut spec = Some(&node_config["spec"]).filter(|spec| !spec.is_null()).cloned().unwrap_or(json!({}));
    if let Some(Value::Object(cluster)) = spec.get_mut("cluster") {
        for fact in ["name", "apiServerEndpoint", "certificateAuthority", "cidr"] {
            if cluster.remove(fact).is_some() {
                let text = format!("cluster.{fact} is left out, since the controller reads it from the cluster");
                notes.push(Note::informs(&format!("/spec/cluster/{fact}"), text));
            }
        }
    }
    if let Value::Object(fields) = &mut spec {
        fields.retain(|key, field| key != "cluster" || *field != json!({}));
    }
    let metadata = node_config["metadata"].as_object().cloned().unwrap_or_default();
    json!({"apiVersion": Group::Own.api_version(), "kind": TEMPLATE_KIND, "metadata": metadata, "spec": {"template": {"spec": spec}}})
}
