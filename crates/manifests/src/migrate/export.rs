//! Takes out what the API server and the controllers wrote into an export from a live cluster.

use serde_json::Value;

use super::manifest::Manifest;

/// An object that has one of these came from a server.
const STAMPS: [&str; 4] = ["uid", "resourceVersion", "creationTimestamp", "managedFields"];
const OTHER_METADATA: [&str; 5] =
    ["generation", "ownerReferences", "selfLink", "deletionTimestamp", "deletionGracePeriodSeconds"];
const ANNOTATIONS: [&str; 2] =
    ["kubectl.kubernetes.io/last-applied-configuration", "machinedeployment.clusters.x-k8s.io/revision"];
/// In v1beta1 a reference may name one version of one object, which the migrated object is not.
const REFERENCES: [(&str, &str); 2] = [
    ("bootstrap/configRef", "configRef's uid and version"),
    ("infrastructureRef", "infrastructureRef's uid and version"),
];
const BOOTSTRAP: &str = "/spec/template/spec/bootstrap";

/// For an object that the migration changes. Any other is none of its business.
pub(crate) fn clean(manifest: &mut Manifest) {
    let is_export = STAMPS.iter().any(|stamp| !manifest.old["metadata"][stamp].is_null());
    let is_new_object =
        ["/apiVersion", "/metadata/name"].iter().any(|at| manifest.old.pointer(at) != manifest.new.pointer(at));
    let mut removed = Vec::new();
    if !manifest.kind().is_empty() && (is_export || is_new_object) {
        removed = without_server_fields(&mut manifest.new);
    }
    // Beside a reference, Cluster API writes the name. Without one, it is the user's own.
    let has_reference =
        manifest.kind() == "MachinePool" && !manifest.text(&format!("{BOOTSTRAP}/configRef/name")).is_empty();
    if has_reference && (is_export || manifest.old.pointer(BOOTSTRAP) != manifest.new.pointer(BOOTSTRAP)) {
        removed.extend(remove(&mut manifest.new, BOOTSTRAP, &["dataSecretName"]));
    }
    if !removed.is_empty() {
        manifest.inform("", format!("what the server wrote is left out: {}", removed.join(", ")));
    }
}

fn without_server_fields(object: &mut Value) -> Vec<&'static str> {
    let mut removed = remove(object, "", &["status"]);
    removed.extend(remove(object, "/metadata", &STAMPS));
    removed.extend(remove(object, "/metadata", &OTHER_METADATA));
    removed.extend(remove(object, "/metadata/annotations", &ANNOTATIONS));
    if object["metadata"]["annotations"].as_object().is_some_and(|annotations| annotations.is_empty()) {
        remove(object, "/metadata", &["annotations"]);
    }
    let is_cluster_api = |text: &Value| text.as_str().is_some_and(|text| text.contains("cluster.x-k8s.io"));
    if object["metadata"]["finalizers"].as_array().is_some_and(|finalizers| finalizers.iter().all(is_cluster_api)) {
        removed.extend(remove(object, "/metadata", &["finalizers"]));
    }
    for (reference, said) in REFERENCES {
        for spec in ["/spec", "/spec/template/spec"] {
            if !remove(object, &format!("{spec}/{reference}"), &["uid", "resourceVersion"]).is_empty() {
                removed.push(said);
            }
        }
    }
    if object["kind"].as_str().is_some_and(|kind| kind.ends_with("MachinePool")) {
        removed.extend(remove(object, "/spec", &["providerID", "providerIDList"]));
    }
    removed
}

/// Returns the keys that were there.
fn remove(object: &mut Value, pointer: &str, keys: &[&'static str]) -> Vec<&'static str> {
    let Some(Value::Object(fields)) = object.pointer_mut(pointer) else { return Vec::new() };
    keys.iter().copied().filter(|key| fields.remove(*key).is_some()).collect()
}
