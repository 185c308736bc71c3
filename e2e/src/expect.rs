//! Holds what the node's programs read against what a spec says, without the renderer's help.

use nodeadm_node::encoding::from_base64;
use serde_json::{Map, Value, json};

use crate::api::{items, text};
use crate::judge;

/// nodeadm's dump has an empty object for each section that was not given.
fn without_empty_sections(spec: &Value) -> Value {
    let mut spec = spec.clone();
    if let Some(instance) = spec.get_mut("instance").and_then(Value::as_object_mut) {
        instance.retain(|_, section| *section != json!({}));
    }
    spec.as_object_mut().unwrap().retain(|_, section| *section != json!({}) && !section.is_null());
    spec
}

#[track_caller]
pub fn node_config(read: &Value, spec: &Value, cluster: &Value) {
    let mut wanted = json!({"cluster": cluster});
    for section in ["kubelet", "containerd", "instance", "featureGates"] {
        wanted[section] = spec[section].clone();
    }
    assert_eq!(without_empty_sections(read), without_empty_sections(&wanted));
}

/// `referenced` gives the value of a `{name, key}`.
#[track_caller]
pub fn cloud_init(verdict: &Value, spec: &Value, referenced: &dyn Fn(&Value) -> Vec<u8>) {
    files(verdict, spec, referenced);
    let config = &verdict["config"];
    let users = items(&spec["users"]).iter().map(|user| {
        let names = [
            ("homeDir", "homedir"),
            ("primaryGroup", "primary_group"),
            ("lockPassword", "lock_passwd"),
            ("sshAuthorizedKeys", "ssh_authorized_keys"),
        ];
        let mut wanted = renamed(user, &names);
        if let Some(source) = wanted.remove("passwdFrom") {
            wanted.insert("passwd".into(), String::from_utf8(referenced(&source["secret"])).unwrap().into());
        }
        Value::Object(wanted)
    });
    let default = spec.get("users").map(|_| json!("default"));
    assert_eq!(items(&config["users"]), default.into_iter().chain(users).collect::<Vec<_>>());
    assert_eq!((&config["ntp"], &config["mounts"]), (&spec["ntp"], &spec["mounts"]));
    let filesystems =
        items(&spec["diskSetup"]["filesystems"]).iter().map(|fs| renamed(fs, &[("extraOpts", "extra_opts")]).into());
    assert_eq!(items(&config["fs_setup"]), filesystems.collect::<Vec<Value>>());
    for partition in items(&spec["diskSetup"]["partitions"]) {
        let mut wanted = renamed(partition, &[("tableType", "table_type")]);
        let device = wanted.remove("device").unwrap();
        assert_eq!(config["disk_setup"][text(&device)], Value::Object(wanted));
    }
    let commands = spec.get("preNodeadmCommands").unwrap_or(&spec["preBootstrapCommands"]);
    if !commands.is_null() {
        let lines: String = items(commands).iter().map(|command| format!("{}\n", text(command))).collect();
        let script = judge::unpacked_script(text(&verdict["scripts"][0]), "pre").unwrap();
        assert_eq!(script, format!("#!/bin/bash\nset -o errexit -o nounset -o pipefail\n{lines}"));
    }
}

#[track_caller]
fn files(verdict: &Value, spec: &Value, referenced: &dyn Fn(&Value) -> Vec<u8>) {
    let mut written = items(&verdict["files"]).to_vec();
    written.retain(|file| !text(&file["path"]).starts_with("/var/lib/nodeadm-bootstrap/"));
    assert_eq!(written.len(), items(&spec["files"]).len());
    for (written, file) in written.iter().zip(items(&spec["files"])) {
        let stored =
            file.get("contentFrom").map_or_else(|| text(&file["content"]).into(), |from| referenced(&from["secret"]));
        let content = if file["encoding"] == "base64" { from_base64(&stored).unwrap() } else { stored };
        let mode = u32::from_str_radix(file["permissions"].as_str().unwrap_or("644"), 8).unwrap();
        let (user, group) = file["owner"].as_str().unwrap_or("root:root").split_once(':').unwrap();
        assert_eq!(written["path"], file["path"]);
        assert_eq!(from_base64(text(&written["base64"]).as_bytes()).unwrap(), content, "{}", file["path"]);
        assert_eq!((&written["mode"], &written["owner"]), (&json!(mode), &json!([user, group])));
        assert_eq!(written["append"], file["append"] == true);
    }
}

fn renamed(object: &Value, names: &[(&str, &str)]) -> Map<String, Value> {
    let rename = |key: &str| names.iter().find(|(ours, _)| *ours == key).map_or(key, |(_, theirs)| theirs).to_owned();
    object.as_object().unwrap().iter().map(|(key, value)| (rename(key), value.clone())).collect()
}
