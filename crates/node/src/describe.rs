//! What a node gets, setting by setting, for comparing two specs.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::credentials::is_credential;
use crate::resolve::Node;
use crate::{Inputs, resolve};

#[derive(Clone, PartialEq, Eq)]
pub struct Setting {
    pub value: Vec<u8>,
    /// Whether the value must not be shown.
    pub is_secret: bool,
}

/// Lists the settings by name, such as `kubelet.config.maxPods` or `file /etc/motd`. Some of a refused spec's may be
/// missing.
pub fn describe(inputs: Inputs) -> BTreeMap<String, Setting> {
    let mut settings = BTreeMap::new();
    let (Some(node), _) = resolve::resolve(inputs) else { return settings };
    // Every field is named, so that `diff` cannot miss a new one.
    let Node {
        nodeadm,
        files,
        downloads,
        users,
        ntp,
        disks,
        mounts,
        pre_commands,
        post_commands,
        block_on_failure,
        metadata_labels,
        fetch,
        // These show in the NodeConfig's environment and among the files.
        environment: _,
        trusted_certificates: _,
        certificates: _,
        // These are the cluster's, and no setting of the spec.
        region: _,
        facts_used: _,
    } = node;
    let users: Value = users.iter().map(|user| (user.name.as_str(), json!(user))).collect();
    let downloads: Value = downloads.iter()
        .map(|file| (&file.path, json!({"uri": file.uri, "sha256": file.sha256, "owner": file.owner, "mode": format!("{:04o}", file.mode), "append": file.append})))
        .collect();
    let rest = json!({
        "kubelet": {"labelsFromMetadata": metadata_labels},
        "users": users,
        "ntp": ntp,
        "diskSetup": disks,
        "mounts": mounts,
        "s3": downloads,
        "preNodeadmCommands": pre_commands.text,
        "postNodeadmCommands": post_commands.text,
        "onFailure": if block_on_failure { "Block" } else { "Continue" },
        "secretsManager": fetch.as_ref().map(|_| &inputs.spec.secrets_manager),
    });
    for (name, value) in [&nodeadm, &rest].into_iter().filter_map(Value::as_object).flatten() {
        flatten(name, value, &mut settings);
    }
    for file in &files {
        let content =
            settings.entry(format!("file {}", file.path)).or_insert(Setting { value: Vec::new(), is_secret: false });
        if !file.append {
            content.value.clear();
        }
        content.value.extend(&file.content);
        content.is_secret |= file.is_secret;
        let owner = if file.owner.is_empty() { "root:root" } else { &file.owner };
        let manner = [(file.append, ", appended"), (file.deferred, ", deferred")]
            .map(|(is_so, word)| if is_so { word } else { "" })
            .concat();
        let attributes = format!("{owner} {:04o}{manner}", file.mode.unwrap_or(0o644));
        settings.insert(
            format!("file {} (owner and mode)", file.path),
            Setting { value: attributes.into(), is_secret: false },
        );
    }
    settings
}

fn flatten(name: &str, value: &Value, settings: &mut BTreeMap<String, Setting>) {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let value = match value {
        Value::Object(fields) => {
            for (key, field) in fields {
                flatten(&format!("{name}.{key}"), field, settings);
            }
            return;
        }
        Value::Array(items) => items.iter().map(|item| text(item) + "\n").collect(),
        Value::Null if !name.contains('.') => return,
        scalar => text(scalar),
    };
    if !value.is_empty() || name.starts_with("kubelet.config.") || name.starts_with("instance.environment.") {
        let is_secret = name.ends_with(".passwd") || is_credential(name, &value);
        settings.insert(name.to_owned(), Setting { value: value.into(), is_secret });
    }
}
