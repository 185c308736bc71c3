//! Who would put a field's value back if we changed it.

use serde_json::Value;

/// Names the manager that sets the field at `path` by server-side or client-side apply.
pub fn of<'a>(object: &'a Value, path: &[&str]) -> Option<&'a str> {
    // Managed fields put a prefix before each name.
    let holds =
        |root: &Value, prefix: &str| !path.iter().fold(root, |inner, name| &inner[format!("{prefix}{name}")]).is_null();
    let metadata = &object["metadata"];
    let mut entries = metadata["managedFields"].as_array().into_iter().flatten();
    if let Some(entry) = entries.find(|entry| entry["operation"] == "Apply" && holds(&entry["fieldsV1"], "f:")) {
        return entry["manager"].as_str();
    }
    let applied = metadata["annotations"]["kubectl.kubernetes.io/last-applied-configuration"].as_str()?;
    holds(&serde_json::from_str(applied).ok()?, "").then_some("the applied manifest")
}
