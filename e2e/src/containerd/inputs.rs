//! Seeded containerd settings: every key of the table with values of every shape, and settings that users really give.

use fastrand::Rng;
use serde_json::{Value, json};

use super::nodeadm::{CRI, IMAGES, RUNTIME};
use crate::api::merged;

const TABLE: &str = include_str!("../../../crates/node/src/containerd/tables.txt");

/// Keys whose right values depend on the machine, or that pick the schema. `realistic` covers some of them.
#[rustfmt::skip]
const NOT_VARIED: [&str; 16] = [
    "version", "root", "state", "temp", "imports", "cgroup", "plugin_dir", "uid", "gid", "base_runtime_spec",
    "cgroup_writable", "tcp_tls_cert", "blockio_config_file", "rdt_config_file", "stream_server_address",
    "enable_fsverity",
];

/// The table's rows of one sort, as a path and the cells.
fn rows(sort: &str) -> Vec<(&'static str, Vec<&'static str>)> {
    let row = |line: &'static str| {
        let mut words = line.split(' ');
        (words.next()? == sort).then(|| (words.next().unwrap(), words.collect()))
    };
    TABLE.lines().filter_map(row).collect()
}

fn pick(rng: &mut Rng, values: Value) -> Value {
    rng.choice(values.as_array().unwrap()).unwrap().clone()
}

/// Half are of the cell's type. A string of the right type is left empty, since few keys take just any text.
fn value(rng: &mut Rng, cell: &str) -> Value {
    let fitting = match cell {
        "bool" => json!([true, false]),
        "string" => json!([""]),
        "list" => json!([[]]),
        "map" | "table" => json!([{}]),
        _ if cell.starts_with("duration") => json!(["90s", "1h30m", "5", "1d", "5 m", "", 30]),
        _ if cell.starts_with("float") => json!([0.5, 1]),
        _ => json!([1, 4096, 65536, -1, 4_294_967_296_u64]),
    };
    let mut others = vec![json!(true), json!(7), json!(1.5), json!(["a"]), json!([7]), json!({"a": "b"})];
    if cell != "string" {
        others.extend([json!("true"), json!("7")]);
    }
    let values = if rng.bool() { fitting } else { others.into() };
    pick(rng, values)
}

/// One key of the table, perhaps misspelled or a level too high, with a value.
fn setting(rng: &mut Rng, sort: &str, is_wanted: impl Fn(&str) -> bool) -> Value {
    let rows = rows(sort);
    let wanted: Vec<_> = rows.iter().filter(|(path, _)| is_wanted(path)).collect();
    let (path, cells) = rng.choice(wanted).unwrap();
    let cell = *rng.choice(cells.iter().filter(|cell| **cell != "-").collect::<Vec<_>>()).unwrap();
    let mut document = value(rng, cell);
    let (mut path, mut slip) = (*path, rng.u8(..10));
    while !path.is_empty() {
        let (parent, name) = path.rsplit_once('/').unwrap_or(("", path));
        let is_in_list = rows.iter().any(|(row, cells)| *row == parent && cells.contains(&"list"));
        document = match (name, slip) {
            ("*", _) if is_in_list => json!([document]),
            ("*", _) => json!({"item": document}),
            (_, 0) => json!({format!("{name}x"): document}),
            (_, 2) if parent.len() > "plugins".len() && document.is_object() => document,
            _ => json!({name: document}),
        };
        (path, slip) = (parent, if slip == 1 { 2 } else { u8::MAX });
    }
    document
}

fn realistic(rng: &mut Rng, schema: u8) -> Value {
    let runtime = |settings: Value| json!({"plugins": {if schema == 2 { CRI } else { RUNTIME }: settings}});
    let images = |settings: Value| json!({"plugins": {if schema == 2 { CRI } else { IMAGES }: settings}});
    let plugins = rows("plugin");
    let plugin = rng.choice(&plugins).unwrap().0;
    let crun = json!({"crun": {"runtime_type": "io.containerd.runc.v2", "options": {"BinaryName": "/usr/bin/crun"}}});
    match rng.u8(..14) {
        0 => json!({"disabled_plugins": [plugin]}),
        1 => json!({"disabled_plugins": pick(rng, json!([["cri"], [CRI], ["io.containerd.snapshotter.v1.zfs"], []]))}),
        2 => json!({"required_plugins": pick(rng, json!([["cri"], [CRI]]))}),
        3 => {
            let addresses = json!([
                "/run/containerd/containerd.sock",
                "/var/run/containerd/containerd.sock",
                "/run//containerd/containerd.sock",
                "unix:///run/containerd/containerd.sock",
                "/run/dockershim.sock",
            ]);
            json!({"grpc": {"address": pick(rng, addresses)}})
        }
        4 => runtime(json!({"containerd": {"default_runtime_name": pick(rng, json!(["crun", "runc", "Runc"]))}})),
        5 => runtime(json!({"containerd": {"default_runtime_name": "crun", "runtimes": crun}})),
        6 => {
            let chosen = json!({"snapshotter": pick(rng, json!(["native", "overlayfs", "overlay2", "soci"]))});
            images(if schema == 2 { json!({"containerd": chosen}) } else { chosen })
        }
        7 => json!({"debug": {"level": pick(rng, json!(["debug", "WARN", "verbose"]))}}),
        8 => json!({"debug": {"format": pick(rng, json!(["json", "text", "JSON", "logfmt"]))}}),
        9 => {
            json!({"metrics": {"address": pick(rng, json!(["127.0.0.1:1338", ":1338", "1338", "http://localhost:1338"]))}})
        }
        10 => {
            let mut registry = json!({"mirrors": {"docker.io": {"endpoint": ["https://mirror.example"]}}});
            if rng.bool() {
                registry["config_path"] = "".into();
            }
            images(json!({"registry": registry}))
        }
        11 => {
            let directories = pick(rng, json!([{"bin_dirs": ["/a", "/b"]}, {"bin_dirs": ["/a"], "bin_dir": ""}]));
            runtime(json!({"cni": directories}))
        }
        12 => {
            let proxy = json!({"type": pick(rng, json!(["snapshot", "snapshotter"])), "address": "/run/stargz.sock"});
            json!({"proxy_plugins": {"stargz": proxy}})
        }
        _ => {
            let keys = json!([
                {"io_type": "fifo"}, {"io_type": "pipe"}, {"runtime_engine": "/usr/bin/runc"},
                {"privileged_without_host_devices_all_devices_allowed": true}, {"pod_annotations": ["a/*"]},
            ]);
            runtime(json!({"containerd": {"runtimes": {"runc": pick(rng, keys)}}}))
        }
    }
}

/// Settings in schema 2 or 3. Those in schema 3 always name one of its plugins, which is how nodeadm tells.
pub fn config(rng: &mut Rng, schema: u8) -> Value {
    let is_wanted = |path: &str| {
        let is_of_schema_3 = path.contains(IMAGES) || path.contains(RUNTIME);
        let is_of_other_schema =
            if schema == 2 { is_of_schema_3 } else { path.contains(CRI) && !path.contains("stream") };
        !is_of_other_schema && !path.split('/').any(|name| NOT_VARIED.contains(&name))
    };
    let mut settings = if schema == 2 { json!({"oom_score": 0}) } else { json!({"plugins": {RUNTIME: {}}}) };
    for _ in 0..rng.usize(1..=2) {
        let more = if rng.u8(..3) == 0 { realistic(rng, schema) } else { setting(rng, "key", is_wanted) };
        settings = merged(settings, &more);
    }
    settings
}

pub fn runtime_spec(rng: &mut Rng) -> Value {
    if rng.u8(..4) > 0 {
        return setting(rng, "spec", |_| true);
    }
    let limit = pick(rng, json!([1024, 1024.0, -1, "1024", "unlimited", 0.5, 1_u64 << 53, i64::MAX, u64::MAX]));
    json!({"process": {"rlimits": [{"type": "RLIMIT_NOFILE", "soft": limit, "hard": limit}]}})
}
