//! An EKSConfig's spec as a NodeadmConfig's.

use serde_json::{Map, Value, json};

pub fn convert(old: Value, notes: &mut Vec<String>) -> Value {
    let Value::Object(old) = old else { return json!({}) };
    let mut new = json!({});
    let sets_max_pods = old.get("kubeletExtraArgs").is_some_and(|arguments| arguments.get("max-pods").is_some());
    for (field, value) in old.into_iter().filter(|(_, value)| !value.is_null()) {
        let mut dropped = |why: &str| notes.push(format!("{field} is not carried over: {why}"));
        match field.as_str() {
            "files" | "users" | "ntp" | "diskSetup" | "mounts" => new[&field] = value,
            "kubeletExtraArgs" => new["kubelet"]["flags"] = flags(value.as_object().unwrap_or(&Map::new()), notes),
            "dnsClusterIP" => new["kubelet"]["config"]["clusterDNS"] = json!([value]),
            "serviceIPV6Cidr" => new["cluster"]["cidr"] = value,
            "useMaxPods" if value == false && !sets_max_pods => new["kubelet"]["config"]["maxPods"] = 110.into(),
            "useMaxPods" => dropped("nodeadm computes the pod limit, unless a flag gives one"),
            "preBootstrapCommands" | "postBootstrapCommands" => {
                let renamed = field.replace("Bootstrap", "Nodeadm");
                notes.push(format!(
                    "{field} became {renamed}: one bash script that now stops at the first error or unset variable"
                ));
                new[renamed] = value;
            }
            "containerRuntime" if value == "containerd" => dropped("containerd is the only runtime"),
            "containerRuntime" => dropped(&format!("{value} has no equivalent, and nodes will run containerd")),
            "dockerConfigJson" => {
                let docker: Value = value.as_str().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
                let mirrors: Vec<Value> = docker["registry-mirrors"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .map(|url| json!({"url": url}))
                    .collect();
                dropped(if mirrors.is_empty() {
                    "there is no Docker"
                } else {
                    "there is no Docker; only its registry-mirrors became containerd.registries"
                });
                if !mirrors.is_empty() {
                    new["containerd"]["registries"] = json!([{"host": "docker.io", "mirrors": mirrors}]);
                }
            }
            "apiRetryAttempts" => dropped(
                "nodeadm tries 30 times; set AWS_MAX_ATTEMPTS in instance.environment.default for another number",
            ),
            "pauseContainer" => dropped("the pause image is in the AMI"),
            // CAPA's own spelling, and the intended one.
            "boostrapCommandOverride" | "bootstrapCommandOverride" => {
                dropped("Amazon Linux 2023 has no bootstrap.sh to replace")
            }
            _ => dropped("EKSConfig has no such field"),
        }
    }
    new
}

fn flags(arguments: &Map<String, Value>, notes: &mut Vec<String>) -> Value {
    let flag = |(name, value): (&String, &Value)| {
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        if text.contains(['$', '`']) {
            notes.push(format!("kubeletExtraArgs.{name} may have relied on the shell, and nothing expands it now"));
        }
        let needs_quotes = text.contains(char::is_whitespace) && !text.contains(['"', '\'']);
        let name = name.trim_start_matches('-');
        if needs_quotes { format!("--{name}=\"{text}\"") } else { format!("--{name}={text}") }
    };
    arguments.iter().map(flag).collect()
}
