//! Secrets that more people could read than their owner may expect. No finding quotes a value.

use nodeadm_api::spec::{Containerd, Spec};
use serde_json::{Value, json};

use crate::{Certainty, Findings, rules};
use nodeadm_node::credentials::{has_url_password, is_credential, without_logins};
use nodeadm_node::{FieldPath, Segment};

declare_rules! {
    SECRET_IN_USERDATA "secret-in-userdata" Error {
        summary: "A Secret's content travels in plain userdata.",
        reason: "Any process on the node that reaches the instance metadata can read the userdata. So can anyone who \
            may describe the instance or its launch template.",
        example: ["files:", "- path: /etc/agent/token", "  contentFrom: {secret: {name: agent, key: token}}"],
        fix: "Set `secretsManager.mode` to `Fetch`. To accept the exposure instead, list this rule in `ignoreChecks`, \
            which replaces no node.",
    }
    CREDENTIALS_IN_NODECONFIG "credentials-in-nodeconfig" Error {
        summary: "The NodeConfig, which is printed to the console, seems to hold a credential.",
        reason: "The NodeConfig stays in plain userdata even in Fetch mode, and nodeadm prints it to the console. A \
            password in a URL, or a login in containerd's registry settings, is an error. A guess from a name is a \
            warning.",
        example: [r#"proxy: {https: "http://nodes:hunter2@proxy.example.com:3128"}"#],
        fix: "Put the credential in a Secret, and use it through `containerd.registries` or a file, in Fetch mode. Let \
            a proxy admit nodes by their address.",
    }
}

pub(super) fn check_references(spec: &Spec, findings: &mut Findings) {
    if let Some(path) = first_secret(spec).filter(|_| !spec.is_fetched()) {
        let problem = "the Secret's content goes into the userdata, which any process on the node and anyone who can \
                       describe the instance can read";
        let fix = "set secretsManager.mode to Fetch, or accept this by listing the rule in ignoreChecks";
        findings.add(&rules::SECRET_IN_USERDATA, &path, problem, fix);
    }
}

pub(super) fn check_node_config(spec: &Spec, findings: &mut Findings) {
    let Containerd { config, base_runtime_spec, registries: _ } = &spec.containerd;
    let sections = json!({
        "cluster": spec.cluster,
        "containerd": {"config": config, "baseRuntimeSpec": base_runtime_spec},
        "instance": spec.instance,
        "kubelet": spec.kubelet,
        "proxy": spec.proxy,
    });
    visit(&sections, &mut FieldPath::default(), findings);
}

fn visit(value: &Value, path: &mut FieldPath, findings: &mut Findings) {
    let children: Vec<(Segment, &Value)> = match value {
        Value::Object(fields) => fields.iter().map(|(key, field)| (Segment::Key(key.clone()), field)).collect(),
        Value::Array(items) => items.iter().enumerate().map(|(index, item)| (Segment::Index(index), item)).collect(),
        Value::String(text) => return check_text(text, path, findings),
        _ => return,
    };
    for (segment, child) in children {
        path.0.push(segment);
        visit(child, path, findings);
        path.0.pop();
    }
}

fn check_text(text: &str, path: &FieldPath, findings: &mut Findings) {
    let keys = path.0.iter().filter_map(|segment| if let Segment::Key(key) = segment { Some(&**key) } else { None });
    let keys = Vec::from_iter(keys);
    let in_a_file = "put it in a file, from a Secret, with secretsManager.mode Fetch";
    let in_a_mirror = "use containerd.registries, with secretsManager.mode Fetch";
    let (has_login, is_named_as_secret, fix) = match keys[..] {
        ["containerd", "config"] => (has_registry_login(text), is_credential("containerd.config", text), in_a_mirror),
        ["instance", "environment", _, name] | ["kubelet", "config", "staticPodURLHeader", name] => {
            (false, is_credential(name, text), in_a_file)
        }
        ["proxy", ..] => (false, false, "let the proxy admit nodes by their address"),
        _ => (false, false, in_a_file),
    };
    let (certainty, what) = if has_url_password(text) {
        (Certainty::Sure, "holds a URL with a password")
    } else if has_login {
        (Certainty::Sure, "holds a registry's password or token")
    } else if is_named_as_secret || without_logins(text) != text {
        (Certainty::Unsure, "looks like a credential")
    } else {
        return;
    };
    let problem = format!("this {what}, and nodeadm prints it to the console in every mode");
    findings.add_as(certainty, &rules::CREDENTIALS_IN_NODECONFIG, path, problem, fix);
}

/// Whether containerd's config has a login in `registry.configs.<host>.auth`, or in the older `registry.auths.<host>`.
fn has_registry_login(config: &str) -> bool {
    fn tables(table: &Value) -> impl Iterator<Item = &Value> {
        table.as_object().into_iter().flat_map(|entries| entries.values())
    }
    let config = config.parse::<toml::Table>().map(|table| json!(table)).unwrap_or_default();
    let registries = tables(&config["plugins"]).map(|plugin| &plugin["registry"]);
    let logins = registries
        .flat_map(|registry| tables(&registry["configs"]).map(|host| &host["auth"]).chain(tables(&registry["auths"])));
    logins.filter_map(Value::as_object).flatten().any(|(key, value)| {
        ["password", "auth", "identitytoken"].contains(&key.to_lowercase().as_str()) && *value != ""
    })
}

/// The first field that takes a Secret's value. CA certificates do not count: they are public, and resolving keeps
/// nothing else of their Secret.
fn first_secret(spec: &Spec) -> Option<FieldPath> {
    let file = spec.files.iter().position(|file| file.is_secret());
    let user = spec.users.iter().position(|user| user.passwd_from.is_some());
    let registry = spec
        .containerd
        .registries
        .iter()
        .position(|registry| registry.mirrors.iter().any(|mirror| mirror.auth.is_some()));
    (file.map(|index| FieldPath::of("files").index(index).key("contentFrom")))
        .or(user.map(|index| FieldPath::of("users").index(index).key("passwdFrom")))
        .or(registry.map(|index| FieldPath::of("containerd.registries").index(index)))
}
