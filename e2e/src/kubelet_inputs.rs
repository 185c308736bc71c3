//! Seeded kubelet flags and config, good and bad, drawn from every name in the tables.

use fastrand::Rng;
use nodeadm_node::kubelet::tables::{Table, covered};
use serde_json::{Value, json};

use crate::api::merged;

/// Whether kubelet takes these depends on the machine (its files and cgroups), or they would remove the oracle's stop.
const LEFT_OUT: &str = "lock config-dir kubeconfig root-dir cert-dir file volume-plugin cgroupv1 singleprocessoomkill credential-provider x509 mounter";

#[rustfmt::skip]
const WORDS: &[&str] = &[
    "", "none", "None", "static", "Static", "best-effort", "single-numa-node", "pod", "container", "hairpin-veth", "json", "text",
    "systemd", "Webhook", "Watch", "NoSwap", "LimitedSwap", "UnlimitedSwap", "VersionTLS12", "TLS1.2", "pods", "kube-reserved",
    "system-reserved", "system-reserved-compressible", "TLS_AES_128_GCM_SHA256", "0-1", "1-0", "/a", "a/b", "/a/../b", "10Mi", "10MB",
    "10.0.0.1", "external", "aws", "net.core.somaxconn", "1.33", "1.30", "AlwaysVerify", "NoSchedule", "localhost:4317", "banana",
];
const NUMBERS: &[i64] = &[-2, -1, 0, 1, 2, 5, 31, 70, 80, 90, 101, 110, 1001, 65_536, 70_000, 3_000_000_000];
const DURATIONS: &[&str] =
    &["0s", "1ms", "100ms", "500ms", "2s", "10s", "45s", "1m30s", "5m", "24h", "-1s", "30", "1d"];
const KEYS: &[&str] = &[
    "memory.available",
    "nodefs.available",
    "memory",
    "cpu",
    "hugepages-1Gi",
    "team",
    "a/b/c",
    "kubernetes.io/role",
    "node.kubernetes.io/pool",
    "x-k8s.io/a",
    "kubernetes.io/os",
];
const AMOUNTS: &[&str] = &["100Mi", "100MB", "10%", "1m", "0", "data", "$(id)", ""];
const TAINTS: &[&str] = &[
    "a=b:NoSchedule",
    "a:NoExecute",
    "a=b",
    "a=b:noschedule",
    "a=b c:NoSchedule",
    "=b:NoSchedule",
    "a=c:NoSchedule",
    "a=b=c:NoExecute",
];
const ODD_FLAGS: &[&str] = &[
    "stray",
    "-max-pods=1",
    "--v 2",
    "-v=3",
    "--register-node false",
    "--max_pods=5",
    "--nope=1",
    "--v",
    "--node-labels='a=b,c=d'",
];

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

fn is_usable(name: &str) -> bool {
    let plain = name.to_lowercase().replace('-', "");
    name != "config" && !LEFT_OUT.replace('-', "").split(' ').any(|part| plain.contains(part))
}

/// A name that this version has, or now and then one of another's.
fn name(rng: &mut Rng, table: Table, minor: u32) -> (&'static str, &'static str) {
    let minor = if rng.u8(..8) == 0 { rng.u32(covered()) } else { minor };
    let names: Vec<_> = table.names(minor).filter(|name| table == Table::Gates || is_usable(name)).collect();
    let name = pick(rng, &names);
    (name, table.get(name, minor).unwrap())
}

/// One to three settings, as a spec's `kubelet` section.
pub fn section(rng: &mut Rng, minor: u32) -> Value {
    let (mut config, mut flags) = (json!({}), Vec::new());
    for _ in 0..pick(rng, &[1, 1, 2, 3]) {
        match rng.u8(..10) {
            0..4 => config = merged(config, &field(rng, minor)),
            4 => config["featureGates"] = json!({name(rng, Table::Gates, minor).0: rng.bool()}),
            5 => flags.push(match rng.u8(..3) {
                0 => pick(rng, ODD_FLAGS).to_owned(),
                1 => format!("--node-labels={}={}", pick(rng, KEYS), pick(rng, AMOUNTS)),
                _ => format!("--register-with-taints={},{}", pick(rng, TAINTS), pick(rng, TAINTS)),
            }),
            _ => flags.push(flag(rng, minor)),
        }
    }
    json!({"config": config, "flags": flags})
}

fn flag(rng: &mut Rng, minor: u32) -> String {
    let (flag, kind) = name(rng, Table::Flags, minor);
    let value = match if rng.u8(..12) == 0 { "string" } else { kind } {
        "bool" => pick(rng, &["true", "false", "1", "yes"]).to_owned(),
        "int" | "int32" | "Level" => pick(rng, NUMBERS).to_string(),
        "duration" => pick(rng, DURATIONS).to_owned(),
        "mapStringBool" => format!("{}={}", name(rng, Table::Gates, minor).0, rng.bool()),
        "[]v1.Taint" => pick(rng, TAINTS).to_owned(),
        "reserved-memory" => format!("0:{}={}", pick(rng, KEYS), pick(rng, AMOUNTS)),
        kind if kind.contains("ap") || kind.contains('=') => {
            format!("{}{}{}", pick(rng, KEYS), pick(rng, &["=", "=", "<", ":"]), pick(rng, AMOUNTS))
        }
        _ => pick(rng, WORDS).to_owned(),
    };
    format!("--{flag}={value}")
}

fn field(rng: &mut Rng, minor: u32) -> Value {
    let (path, kind) = name(rng, Table::Fields, minor);
    let others = ["string", "int32", "float64", "bool", "object", "[]string"];
    let kind = if rng.u8(..10) == 0 { pick(rng, &others) } else { kind };
    config_with(path, value(rng, kind, minor))
}

/// Each field with each JSON type, which chance alone would seldom reach.
pub fn every_shape(minor: u32) -> impl Iterator<Item = Value> {
    let shapes = |path| [json!([]), json!({}), json!(0), json!(1.5), json!(true)].map(|shape| config_with(path, shape));
    let paths = Table::Fields.names(minor).filter(|path| is_usable(path));
    paths.flat_map(shapes).map(|config| json!({"config": config}))
}

fn config_with(path: &str, value: Value) -> Value {
    let mut config = value;
    let names: Vec<&str> = path.split('.').collect();
    for depth in (0..names.len()).rev() {
        config = json!({names[depth]: config});
        if Table::Fields.get(&names[..depth].join("."), *covered().end()).is_some_and(|parent| parent.starts_with("[]"))
        {
            config = json!([config]);
        }
    }
    config
}

fn value(rng: &mut Rng, kind: &str, minor: u32) -> Value {
    match kind.trim_start_matches('*') {
        "bool" => rng.bool().into(),
        "int32" | "int64" | "uint32" => pick(rng, NUMBERS).into(),
        "float64" => pick(rng, &[0.0, 0.5, 1.0, 1.5]).into(),
        "duration" | "duration|int64" | "any" => pick(rng, DURATIONS).into(),
        "quantity" => pick(rng, AMOUNTS).into(),
        "object" => json!({}),
        "map[string]bool" => json!({name(rng, Table::Gates, minor).0: rng.bool()}),
        "map[string]string" => json!({pick(rng, KEYS): pick(rng, AMOUNTS)}),
        kind if kind.starts_with("map[string]") => json!({pick(rng, KEYS): value(rng, &kind[11..], minor)}),
        kind if kind.starts_with("[]") => (0..rng.u8(..3)).map(|_| value(rng, &kind[2..], minor)).collect(),
        _ => pick(rng, WORDS).into(),
    }
}
