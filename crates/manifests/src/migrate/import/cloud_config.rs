//! cloud-config's modules, as the fields that give the same.

use nodeadm_api::spec::{Certificates, JsonObject};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::draft::{Draft, NO_FIELD, shown};
use super::{lenient_yaml, placeholders, scalar, script, text};
use crate::input;

const MODULES: [&str; 11] = [
    "write_files",
    "users",
    "ntp",
    "mounts",
    "disk_setup",
    "fs_setup",
    "ca_certs",
    "ca-certs",
    "bootcmd",
    "packages",
    "runcmd",
];

/// cloud-init's key, our field, and how a value gets from one to the other.
type Field = (&'static str, &'static str, fn(&Value) -> Value);

const FILE: [Field; 7] = [
    ("path", "path", Value::clone),
    ("content", "content", Value::clone),
    ("owner", "owner", Value::clone),
    ("permissions", "permissions", mode),
    ("encoding", "encoding", encoding),
    ("append", "append", Value::clone),
    ("defer", "defer", Value::clone),
];
const USER: [Field; 13] = [
    ("name", "name", Value::clone),
    ("gecos", "gecos", Value::clone),
    ("groups", "groups", joined),
    ("homedir", "homeDir", Value::clone),
    ("shell", "shell", Value::clone),
    ("passwd", "passwd", Value::clone),
    ("primary_group", "primaryGroup", Value::clone),
    ("primary-group", "primaryGroup", Value::clone),
    ("lock_passwd", "lockPassword", Value::clone),
    ("lock-passwd", "lockPassword", Value::clone),
    ("sudo", "sudo", sudo_rule),
    ("ssh_authorized_keys", "sshAuthorizedKeys", listed),
    ("ssh-authorized-keys", "sshAuthorizedKeys", listed),
];
const NTP: [Field; 2] = [("enabled", "enabled", Value::clone), ("servers", "servers", Value::clone)];
const PARTITION: [Field; 3] = [
    ("layout", "layout", Value::clone),
    ("overwrite", "overwrite", Value::clone),
    ("table_type", "tableType", Value::clone),
];
const FILESYSTEM: [Field; 6] = [
    ("device", "device", Value::clone),
    ("filesystem", "filesystem", Value::clone),
    ("label", "label", Value::clone),
    ("partition", "partition", Value::clone),
    ("overwrite", "overwrite", Value::clone),
    ("extra_opts", "extraOpts", listed),
];

/// All cloud-config parts, merged.
#[derive(Default)]
pub struct CloudConfig(JsonObject);

impl CloudConfig {
    /// A later part replaces a key whole, unless it asks for lists to be appended.
    pub fn add(&mut self, name: &str, body: &str, merge_type: Option<&str>, draft: &mut Draft) {
        let documents = match input::parse("", body.as_bytes()).documents {
            Ok(documents) => {
                if documents.iter().any(|document| !document.repeated_keys.is_empty()) {
                    draft.omit(&format!("the earlier value of a repeated key in {name}"), "the last one counts");
                }
                documents.into_iter().map(|document| document.value).collect()
            }
            Err(_) => lenient_yaml::read(name, body, draft),
        };
        let mut settings = match &documents[..] {
            [] => return,
            [Value::Object(settings)] => settings.clone(),
            _ => return draft.omit(name, "it is not one YAML map"),
        };
        if body.contains("!!binary") {
            draft.leave(format!("{name} has !!binary content; give that file the encoding base64 or gzip+base64"));
        }
        let asked = ["merge_how", "merge_type"].map(|key| settings.remove(key).map(|how| how.to_string()));
        let how: String = asked.iter().flatten().map(String::as_str).chain(merge_type).collect();
        let appends = how.contains("append") && (how.contains("recurse_list") || how.contains("recurse_array"));
        for (key, value) in settings {
            match (self.0.get_mut(&key), value) {
                (Some(Value::Array(items)), Value::Array(more)) if appends => items.extend(more),
                (Some(earlier), value) if *earlier != value => {
                    let why = if how.is_empty() {
                        format!("cloud-init replaced it with the one in {name}")
                    } else {
                        format!("{name} has one too, and asks for a merge that you must make by hand")
                    };
                    draft.omit(&format!("the earlier {}", shown(&key)), &why);
                    *earlier = value;
                }
                (_, value) => _ = self.0.insert(key, value),
            }
        }
    }

    /// Returns the script that `runcmd` makes, which takes its turn among the other scripts.
    pub(crate) fn apply(self, draft: &mut Draft) -> Option<String> {
        let config = Value::from(self.0);
        draft.omit_rest("the cloud-config", &config, &MODULES, |_| NO_FIELD);
        // Commands are looked at once they are scripts.
        for key in MODULES.into_iter().filter(|key| !key.ends_with("cmd")) {
            placeholders::note_unfilled(key, &strings(&config[key]).join("\n"), draft);
        }
        for (what, entry) in draft.items("write_files", &config["write_files"]) {
            let file = renamed(&what, entry, &FILE, json!({}), draft);
            draft.spec.files.extend(file);
        }
        users(&config["users"], draft);
        if let Some(ntp) = config.get("ntp") {
            // The key alone turns it on.
            draft.spec.ntp = renamed("ntp", ntp, &NTP, json!({"enabled": true}), draft).unwrap_or_default();
        }
        disks(&config, draft);
        for key in ["ca_certs", "ca-certs"] {
            draft.omit_rest(key, &config[key], &["trusted"], |_| NO_FIELD);
            for (what, pem) in draft.items(&format!("{key}.trusted"), &listed(&config[key]["trusted"])) {
                let certificates = draft.typed::<Certificates>(&what, json!({"content": pem}));
                draft.spec.trusted_cas.extend(certificates);
            }
        }
        if let Some(bootcmd) = shell_script("bootcmd", &config["bootcmd"], draft) {
            script::run_first("bootcmd", &bootcmd, draft);
        }
        packages(&config["packages"], draft);
        shell_script("runcmd", &config["runcmd"], draft)
    }
}

/// Each key and string in a value.
fn strings(value: &Value) -> Vec<&str> {
    match value {
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        Value::Object(fields) => {
            fields.iter().flat_map(|(key, field)| [vec![key.as_str()], strings(field)]).flatten().collect()
        }
        other => Vec::from_iter(other.as_str()),
    }
}

/// One of our types from a map of cloud-init's, over the fields that `ours` has already.
fn renamed<T: DeserializeOwned>(
    what: &str,
    theirs: &Value,
    fields: &[Field],
    mut ours: Value,
    draft: &mut Draft,
) -> Option<T> {
    let keys: Vec<&str> = fields.iter().map(|(key, ..)| *key).collect();
    draft.omit_rest(what, theirs, &keys, |_| NO_FIELD);
    if !theirs.is_object() && !theirs.is_null() {
        return None;
    }
    for (key, field, convert) in fields {
        let value = convert(&theirs[key]);
        if !value.is_null() {
            ours[field] = value;
        }
    }
    draft.typed(what, ours)
}

/// YAML has already read an unquoted 0644 as octal.
fn mode(value: &Value) -> Value {
    value.as_u64().map_or_else(|| value.clone(), |mode| format!("{mode:04o}").into())
}

fn encoding(value: &Value) -> Value {
    match text(value).trim().to_lowercase().as_str() {
        "text/plain" => Value::Null,
        "b64" | "base64" => "base64".into(),
        // Plain gzip can be given only as !!binary, which is base64.
        "gz" | "gzip" | "gz+b64" | "gz+base64" | "gzip+b64" | "gzip+base64" => "gzip+base64".into(),
        _ => value.clone(),
    }
}

fn listed(value: &Value) -> Value {
    if value.is_string() { json!([value]) } else { value.clone() }
}

fn joined(value: &Value) -> Value {
    words(value).map_or_else(|| value.clone(), |names| names.join(",").into())
}

fn sudo_rule(value: &Value) -> Value {
    match value {
        Value::Bool(false) => Value::Null,
        Value::Array(rules) if rules.len() == 1 => rules[0].clone(),
        _ => value.clone(),
    }
}

/// A list of strings and whole numbers. The spelling of any other scalar is lost by now.
fn words(list: &Value) -> Option<Vec<String>> {
    list.as_array()?.iter().map(|word| scalar(word).filter(|_| word.is_string() || word.is_i64())).collect()
}

fn users(list: &Value, draft: &mut Draft) {
    let users = draft.items("users", list);
    if list.is_array() && !users.iter().any(|(_, user)| *user == "default") {
        draft.inform("users left out the default user; now ec2-user is created too, and gets the launch key");
    }
    for (what, user) in users.into_iter().filter(|(_, user)| *user != "default") {
        let entry = if user.is_string() { json!({"name": user}) } else { user.clone() };
        let user = renamed(&what, &entry, &USER, json!({}), draft);
        draft.spec.users.extend(user);
    }
}

fn disks(config: &Value, draft: &mut Draft) {
    for (device, table) in draft.entries("disk_setup", &config["disk_setup"]) {
        let what = format!("disk_setup[{}]", shown(device));
        let partition = renamed(&what, table, &PARTITION, json!({"device": device, "layout": false}), draft);
        draft.spec.disk_setup.partitions.extend(partition);
    }
    for (what, entry) in draft.items("fs_setup", &config["fs_setup"]) {
        let filesystem = renamed(&what, entry, &FILESYSTEM, json!({"label": ""}), draft);
        draft.spec.disk_setup.filesystems.extend(filesystem);
    }
    for (what, mount) in draft.items("mounts", &config["mounts"]) {
        match words(mount) {
            Some(fields) => draft.spec.mounts.push(fields),
            None => draft.omit(&what, "it is not a list of words"),
        }
    }
}

fn packages(list: &Value, draft: &mut Draft) {
    let mut names = Vec::new();
    for (what, package) in draft.items("packages", list) {
        // A pair is a name and a version.
        match words(&listed(package)) {
            Some(words) => names.push(script::quote(&words.join("-"))),
            None => draft.omit(&what, "it is neither a name, nor a name and a version in quotes"),
        }
    }
    if !names.is_empty() {
        draft.leave("packages became a dnf command; the EKS AMI ignores that key, so make sure that you want them");
        draft.spec.pre_nodeadm_commands.push(format!("dnf install -y {} || true", names.join(" ")));
    }
}

/// As cloud-init writes it: a string is a line of shell, and a list is the words of one command.
fn shell_script(key: &str, commands: &Value, draft: &mut Draft) -> Option<String> {
    let mut lines = Vec::new();
    for (what, command) in draft.items(key, commands) {
        match (command, words(command)) {
            (Value::Null, _) => {}
            (Value::String(line), _) => lines.push(line.clone()),
            (_, Some(words)) => lines.push(words.iter().map(|word| script::quote(word)).collect::<Vec<_>>().join(" ")),
            _ => draft.omit(&what, "YAML reads it as neither a string nor a list of strings; put it in quotes"),
        }
    }
    (!lines.is_empty()).then(|| format!("#!/bin/sh\n{}\n", lines.join("\n")))
}
