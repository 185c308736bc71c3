//! A MachineDeployment's rollout-after field, which Cluster API's two versions spell differently.

use serde_json::{Value, json};

/// Returns the field's value, or the empty string if it is unset.
pub fn value(deployment: &Value) -> &str {
    let spec = &deployment["spec"];
    spec.get("rolloutAfter").unwrap_or(&spec["rollout"]["after"]).as_str().unwrap_or_default()
}

/// Returns a patch of the spec that sets the field.
pub fn set_to(time: &str, version: &str) -> Value {
    if version == "v1beta1" { json!({"rolloutAfter": time}) } else { json!({"rollout": {"after": time}}) }
}

/// Returns a patch of the spec that removes the field. Cluster API's schema refuses an empty `rollout`.
pub fn removed_from(deployment: &Value) -> Value {
    match deployment["spec"]["rollout"].as_object() {
        None => json!({"rolloutAfter": null}),
        Some(rollout) if rollout.keys().all(|field| field == "after") => json!({"rollout": null}),
        Some(_) => json!({"rollout": {"after": null}}),
    }
}

/// Names the manager that would put its own value back, by server-side or client-side apply.
pub fn applier(deployment: &Value) -> Option<&str> {
    let paths: [&[&str]; 2] = [&["spec", "rolloutAfter"], &["spec", "rollout", "after"]];
    paths.into_iter().find_map(|path| super::applier::of(deployment, path))
}
