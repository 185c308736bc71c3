//! Values of the right type with which containerd does not start, or does not answer kubelet.

use std::path::Path;

use nodeadm_api::spec::Spec;
use serde_json::{Value, json};

use super::config::{Config, entries, field, items};
use super::is_fast_pull;
use crate::Findings;
use crate::effects::Boot;
use crate::rules::{CONTAINERD_KEY, CONTAINERD_VALUE};
use nodeadm_node::containerd::CRI_PLUGIN;
use nodeadm_node::containerd::tables::{Reader, plugin_ids};
use nodeadm_node::quoted;
use nodeadm_node::suggest;

declare_rules! {
    CONTAINERD_VALUE "containerd-value" Error {
        summary: "A containerd setting has a type or value with which no Node appears.",
        reason: "containerd does not start, or does not serve kubelet where kubelet looks for it.",
        example: [r#"containerd: {config: 'oom_score = "-999"'}"#],
        fix: "Give the type or value that the message names.",
    }
}

const SOCKET: &str = "/run/containerd/containerd.sock";
const SNAPSHOTTER_PREFIX: &str = "io.containerd.snapshotter.v1.";

pub fn check(spec: &Spec, config: &Config, boot: &Boot, findings: &mut Findings) {
    socket(spec, config, boot, findings);
    directories(config, findings);
    choices(config, findings);
    listeners(config, findings);
    streaming(config, findings);
    plugin_tables(config, findings);
    platforms(config, findings);
    differs(config, findings);
    disabled_plugins(config, findings);
    required_plugins(config, findings);
    proxy_plugins(spec, config, findings);
    snapshotter(spec, config, findings);
}

pub(crate) fn refuse(findings: &mut Findings, cause: impl AsRef<str>, fix: impl Into<String>) {
    findings.add(&CONTAINERD_VALUE, &field(), format!("{}, so no Node would appear", cause.as_ref()), fix);
}

/// An empty string leaves containerd's default in place.
fn given(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

fn socket(spec: &Spec, config: &Config, boot: &Boot, findings: &mut Findings) {
    let Some(address) = given(&config.settings["grpc"]["address"]) else { return };
    // /var/run is a link to /run.
    let resolved = address.strip_prefix("/var").unwrap_or(address);
    if Path::new(resolved) == Path::new(SOCKET) {
        return;
    }
    // kubelet may be pointed at it, or a link be made to it.
    let is_named_elsewhere = json!(spec.kubelet).to_string().contains(resolved) || boot.mentions(resolved);
    if !address.starts_with('/') || !is_named_elsewhere {
        let cause = format!("grpc.address is {}, but kubelet looks for containerd at {SOCKET}", quoted(address));
        refuse(findings, cause, "remove it, or give the same socket as kubelet.config.containerRuntimeEndpoint");
    }
}

fn directories(config: &Config, findings: &mut Findings) {
    let root = given(&config.settings["root"]).unwrap_or("/var/lib/containerd");
    if root == given(&config.settings["state"]).unwrap_or("/run/containerd") {
        refuse(findings, "containerd does not start when root and state are one directory", "give each its own");
    }
}

fn choices(config: &Config, findings: &mut Findings) {
    let settings = &config.settings;
    let level = given(&settings["debug"]["level"]).map(str::to_lowercase);
    let policy = settings["plugins"]["io.containerd.metadata.v1.bolt"]["content_sharing_policy"].as_str();
    let choices: [(&str, Option<&str>, &[&str]); 3] = [
        ("debug.level", level.as_deref(), &["trace", "debug", "info", "warn", "warning", "error", "fatal", "panic"]),
        ("debug.format", given(&settings["debug"]["format"]), &["text", "json"]),
        ("content_sharing_policy", policy.filter(|policy| !policy.is_empty()), &["shared", "isolated"]),
    ];
    for (key, chosen, offered) in choices {
        if let Some(chosen) = chosen.filter(|chosen| !offered.contains(chosen)) {
            let cause = format!("containerd does not take {} as {key}", quoted(chosen));
            refuse(findings, cause, format!("give one of {}", offered.join(", ")));
        }
    }
}

fn listeners(config: &Config, findings: &mut Findings) {
    for (table, key) in [("metrics", "address"), ("grpc", "tcp_address")] {
        let Some(address) = given(&config.settings[table][key]) else { continue };
        if address.contains('/') || address.rsplit_once(':').is_none_or(|(_, port)| is_past_ports(port)) {
            let cause = format!("containerd cannot listen on the {table}.{key} {}", quoted(address));
            refuse(findings, cause, "give an address and a port, such as 127.0.0.1:1338");
        }
    }
}

/// Go also takes a service's name for a port, so only a number can be judged.
fn is_past_ports(port: &str) -> bool {
    port.parse::<i64>().is_ok_and(|number| u16::try_from(number).is_err())
}

fn streaming(config: &Config, findings: &mut Findings) {
    let server = &config.settings["plugins"][CRI_PLUGIN];
    if server["stream_server_port"].as_str().is_some_and(is_past_ports) {
        refuse(findings, "containerd cannot listen on this stream_server_port", "give one from 0 to 65535");
    }
    let pair = &server["x509_key_pair_streaming"];
    match (server["enable_tls_streaming"] == true, given(&pair["tls_cert_file"]), given(&pair["tls_key_file"])) {
        (_, None, None) | (true, Some(_), Some(_)) => {}
        _ => refuse(
            findings,
            "containerd takes x509_key_pair_streaming only with both files and with enable_tls_streaming = true",
            "give all three, or remove the table",
        ),
    }
}

/// containerd 1.7 wants a table even for a plugin that it lacks.
fn plugin_tables(config: &Config, findings: &mut Findings) {
    let lacked = entries(&config.settings["plugins"]).filter(|(id, _)| !config.reader.has_plugin(id));
    for (id, _) in lacked.filter(|(_, settings)| config.reader == Reader::Version1 && !settings.is_object()) {
        refuse(findings, format!("containerd cannot read the value of plugins.{}", quoted(id)), "give a table");
    }
}

fn platforms(config: &Config, findings: &mut Findings) {
    const TRANSFER: &str = "io.containerd.transfer.v1.local";
    const WHOLE_NAMES: [&str; 7] = ["linux", "windows", "amd64", "x86_64", "arm64", "aarch64", "arm"];
    let plugins = &config.settings["plugins"];
    let of_tasks = items(&plugins["io.containerd.runtime.v2.task"]["platforms"]).filter_map(Value::as_str);
    let unpacked = items(&plugins[TRANSFER]["unpack_config"]).filter(|_| config.reader.needs_plugin(TRANSFER));
    let of_unpacking = unpacked.filter_map(|entry| entry.as_object()?.get("platform").map_or(Some(""), Value::as_str));
    for platform in of_tasks.chain(of_unpacking) {
        if !platform.contains('/') && !WHOLE_NAMES.contains(&platform.to_lowercase().as_str()) {
            let cause = format!("containerd does not take {} as a platform", quoted(platform));
            refuse(findings, cause, "give one such as linux/amd64, also in each unpack_config");
        }
    }
}

fn differs(config: &Config, findings: &mut Findings) {
    let chosen = &config.settings["plugins"]["io.containerd.service.v1.diff-service"]["default"];
    for name in items(chosen).filter_map(Value::as_str) {
        let is_built_in = plugin_ids().any(|id| id.strip_prefix("io.containerd.differ.v1.") == Some(name));
        if !is_built_in && config.settings["proxy_plugins"][name].is_null() {
            let cause = format!("containerd has no differ {}", quoted(name));
            refuse(findings, cause, "define it under proxy_plugins, or give walking");
        }
    }
}

/// Whether the id has the form of a plugin's full name, whether or not the plugin exists.
fn is_plugin_name(id: &str, reader: Reader) -> bool {
    if reader == Reader::Version1 {
        id.starts_with("io.containerd.") && id.split('.').count() >= 4
    } else {
        id.contains('.')
    }
}

fn disabled_plugins(config: &Config, findings: &mut Findings) {
    // A proxy can stand in for a built-in plugin of its type.
    let has_stand_in = entries(&config.settings["proxy_plugins"]).any(|(_, proxy)| proxy["type"] != "snapshot");
    for id in config.list("disabled_plugins") {
        let is_needed = config.reader.needs_plugin(id) && !id.starts_with(SNAPSHOTTER_PREFIX) && !has_stand_in;
        if !is_plugin_name(id, config.reader) {
            let cause = format!("{} in disabled_plugins is not a plugin's full name", quoted(id));
            refuse(findings, cause, "remove it, or give a name such as io.containerd.snapshotter.v1.zfs");
        } else if is_needed || id == CRI_PLUGIN {
            let cause = format!("without {id}, containerd does not serve the CRI that kubelet needs");
            refuse(findings, cause, "remove it from disabled_plugins");
        }
    }
}

fn required_plugins(config: &Config, findings: &mut Findings) {
    for id in config.list("required_plugins") {
        let name = id.rsplit('.').next().unwrap_or(id);
        let may_be_proxy = name == "soci" || !config.settings["proxy_plugins"][name].is_null();
        if !is_plugin_name(id, config.reader) {
            let cause = format!("{} in required_plugins is not a plugin's full name", quoted(id));
            refuse(findings, cause, format!("give a name such as {CRI_PLUGIN}"));
        } else if config.disables(id) {
            refuse(findings, format!("{} is both required and disabled", quoted(id)), "remove it from one list");
        } else if !config.reader.has_plugin(id) && !may_be_proxy {
            let release = config.reader.release();
            let problem = format!("containerd {release} lacks the required plugin {}, and would not start", quoted(id));
            let others = plugin_ids().filter(|other| config.reader.has_plugin(other));
            let fix = suggest::fix(id, others, "remove it, unless the AMI's containerd is newer and has it");
            findings.add(&CONTAINERD_KEY, &field(), problem, fix);
        }
    }
}

fn proxy_plugins(spec: &Spec, config: &Config, findings: &mut Findings) {
    const TYPES: [&str; 4] = ["snapshot", "content", "diff", "sandbox"];
    for (name, proxy) in entries(&config.settings["proxy_plugins"]).filter(|(_, proxy)| proxy.is_object()) {
        let from_nodeadm = if name == "soci" && is_fast_pull(spec) { TYPES[0] } else { "" };
        let Some(kind) = proxy.get("type").map_or(Some(from_nodeadm), |kind| kind.as_str()) else { continue };
        if !TYPES.contains(&kind) && !kind.starts_with("io.containerd.") {
            let cause = format!("the proxy plugin {} has no type that containerd knows", quoted(name));
            refuse(findings, cause, format!("give one of {} as its type", TYPES.join(", ")));
        }
    }
}

fn snapshotter(spec: &Spec, config: &Config, findings: &mut Findings) {
    let name = config.snapshotter().unwrap_or(if is_fast_pull(spec) { "soci" } else { "overlayfs" });
    let id = format!("{SNAPSHOTTER_PREFIX}{name}");
    let is_proxy = !config.settings["proxy_plugins"][name].is_null() || (name == "soci" && is_fast_pull(spec));
    if (name.is_empty() && config.reader == Reader::Version1) || config.may_import() {
        return;
    }
    if config.disables(&id) {
        let cause = format!("the snapshotter in use, {}, is disabled", quoted(name));
        refuse(findings, cause, "remove it from disabled_plugins");
    } else if !is_proxy && plugin_ids().all(|known| known != id) {
        let built_in = plugin_ids().filter_map(|known| known.strip_prefix(SNAPSHOTTER_PREFIX));
        let otherwise = match name {
            "soci" => "remove it, and turn on featureGates.FastImagePull",
            _ => "define it under proxy_plugins, or remove it",
        };
        let cause = format!("containerd has no snapshotter {}", quoted(name));
        refuse(findings, cause, suggest::fix(name, built_in, otherwise));
    }
}
