//! An EKSConfig's spec as a NodeadmConfig's.

use serde_json::{Map, Value, json};

use super::manifest::Note;
use crate::input::has_variable;

/// The notes' pointers start at the spec.
pub fn convert(old: Value, notes: &mut Vec<Note>) -> Value {
    let old = match old {
        Value::Object(old) => old,
        Value::Null => return json!({}),
        // The check of the result names it.
        other => return other,
    };
    let mut new = json!({});
    let sets_max_pods = old
        .get("kubeletExtraArgs")
        .is_some_and(|arguments| arguments.get("max-pods").or(arguments.get("--max-pods")).is_some());
    for (field, value) in old.into_iter().filter(|(_, value)| !value.is_null()) {
        let at = format!("/{}", token(&field));
        let needless = |why: &str| Note::informs(&at, format!("{field} is not carried over: {why}"));
        let lost = |why: &str| Note { is_left: true, ..needless(why) };
        match field.as_str() {
            "files" | "users" | "ntp" | "diskSetup" | "mounts" => new[&field] = value,
            "kubeletExtraArgs" => match value.as_object() {
                Some(arguments) => new["kubelet"]["flags"] = flags(arguments, notes),
                None => notes.push(lost("it is not a map of names to values")),
            },
            "dnsClusterIP" => match value.as_str() {
                Some(list) => new["kubelet"]["config"]["clusterDNS"] = addresses(list),
                None => notes.push(lost("it is not a string")),
            },
            "serviceIPV6Cidr" => new["cluster"]["cidr"] = value,
            // Like bootstrap.sh, nodeadm still reserves memory for the instance type's own limit.
            "useMaxPods" if value == false && !sets_max_pods => new["kubelet"]["config"]["maxPods"] = 110.into(),
            "useMaxPods" if value.is_boolean() => {
                notes.push(needless("nodeadm computes the pod limit, unless a flag gives one"));
            }
            "useMaxPods" => notes.push(lost("it is neither true nor false; for false, set kubelet.config.maxPods")),
            "preBootstrapCommands" | "postBootstrapCommands" => {
                let renamed = field.replace("Bootstrap", "Nodeadm");
                let text = format!(
                    "{field} became {renamed}: one bash script that now stops at the first error or unset variable"
                );
                notes.push(Note::informs(&at, text));
                new[renamed] = value;
            }
            "containerRuntime" if value == "containerd" => notes.push(needless("containerd is the only runtime")),
            "containerRuntime" => {
                notes.push(lost(&format!("{value} has no equivalent, and nodes will run containerd")))
            }
            "dockerConfigJson" => {
                let docker: Value = value.as_str().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
                let urls = docker["registry-mirrors"].as_array().into_iter().flatten();
                let mirrors = Vec::from_iter(urls.map(|url| json!({"url": url})));
                if mirrors.is_empty() {
                    notes.push(lost("there is no Docker"));
                } else {
                    let is_left = docker.as_object().is_some_and(|settings| settings.len() > 1);
                    let why = "there is no Docker; only its registry-mirrors became containerd.registries";
                    notes.push(Note { is_left, ..needless(why) });
                    new["containerd"]["registries"] = json!([{"host": "docker.io", "mirrors": mirrors}]);
                }
            }
            "apiRetryAttempts" => notes.push(needless(
                "nodeadm tries 30 times; set AWS_MAX_ATTEMPTS in instance.environment.default for another number",
            )),
            "pauseContainer" => notes.push(needless("the pause image is in the AMI")),
            // CAPA's own spelling, and the intended one.
            "boostrapCommandOverride" | "bootstrapCommandOverride" => {
                notes.push(lost("Amazon Linux 2023 has no bootstrap.sh to replace"));
            }
            _ => notes.push(lost("EKSConfig has no such field")),
        }
    }
    new
}

/// A key as a part of a JSON pointer.
pub(crate) fn token(key: &str) -> String {
    key.replace('~', "~0").replace('/', "~1")
}

fn addresses(list: &str) -> Value {
    // A variable's default may hold a comma.
    if has_variable(list) {
        return json!([list]);
    }
    list.split(',').map(str::trim).filter(|address| !address.is_empty()).collect()
}

/// One flag for each argument, in the map's order.
fn flags(arguments: &Map<String, Value>, notes: &mut Vec<Note>) -> Value {
    let flag = |(name, value): (&String, &Value)| {
        let text = match value {
            Value::String(text) => text.clone(),
            Value::Null => String::new(),
            other => other.to_string(),
        };
        if text.contains(['$', '`']) {
            // `${NAME}` may as well be for clusterctl or Flux, which still fill it in.
            let is_left = text.replace("${", "").contains(['$', '`']);
            let text = format!("kubeletExtraArgs.{name} may have relied on the shell, and nothing expands it now");
            notes.push(Note { pointer: format!("/kubeletExtraArgs/{}", token(name)), text, is_left });
        }
        let needs_quotes = text.contains(char::is_whitespace) && !text.contains(['"', '\'']);
        let name = name.trim_start_matches('-');
        if needs_quotes { format!("--{name}=\"{text}\"") } else { format!("--{name}={text}") }
    };
    arguments.iter().map(flag).collect()
}
