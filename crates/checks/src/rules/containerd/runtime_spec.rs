//! The base runtime spec, which containerd decodes as it starts and hands to runc for each container.

use nodeadm_api::spec::Spec;
use serde_json::{Value, json};

use super::config::{Config, NODEADM_RUNTIMES};
use super::keys::rule_for_unknown_key;
use super::types::{Format, Mismatch, describe_kind, mismatches};
use crate::Findings;
use crate::rules::{CONTAINERD_UNUSUAL, NO_EFFECT, RUNTIME_SPEC_NUMBER, RUNTIME_SPEC_VALUE};
use nodeadm_node::containerd::tables::{Kind, TABLES};
use nodeadm_node::{FieldPath, suggest};

declare_rules! {
    RUNTIME_SPEC_NUMBER "runtime-spec-number" Error {
        summary: "A number in baseRuntimeSpec does not survive nodeadm's merge.",
        reason: "nodeadm's merge turns each number into a float. The usual value for no limit is then rounded past 64 \
            bits.",
        example: [
            "containerd:",
            "  baseRuntimeSpec: {process: {rlimits: [{type: RLIMIT_NOFILE, hard: 18446744073709551615}]}}",
        ],
        fix: "Give 9007199254740992 or less.",
    }
    RUNTIME_SPEC_VALUE "runtime-spec-value" Error {
        summary: "A value in baseRuntimeSpec is one that containerd cannot read, or with which no container starts.",
        reason: "containerd decodes the base runtime spec as it starts, and runc applies it to every container.",
        example: [
            "containerd:",
            "  baseRuntimeSpec: {process: {rlimits: [{type: RLIMIT_NOFILE, soft: 65536, hard: 1024}]}}",
        ],
        fix: "Give the type or value that the message names.",
    }
}

const FILE: &str = "/etc/containerd/base-runtime-spec.json";
/// The largest number that comes out of nodeadm's merge unchanged, along with all below it.
const LARGEST_EXACT: u64 = 1 << 53;
#[rustfmt::skip]
const RLIMITS: [&str; 16] = [
    "RLIMIT_AS", "RLIMIT_CORE", "RLIMIT_CPU", "RLIMIT_DATA", "RLIMIT_FSIZE", "RLIMIT_LOCKS", "RLIMIT_MEMLOCK",
    "RLIMIT_MSGQUEUE", "RLIMIT_NICE", "RLIMIT_NOFILE", "RLIMIT_NPROC", "RLIMIT_RSS", "RLIMIT_RTPRIO", "RLIMIT_RTTIME",
    "RLIMIT_SIGPENDING", "RLIMIT_STACK",
];

fn field() -> FieldPath {
    FieldPath::of("containerd.baseRuntimeSpec")
}

pub fn check(spec: &Spec, config: &Config, findings: &mut Findings) {
    if spec.containerd.base_runtime_spec.is_empty() {
        return;
    }
    let document = json!(spec.containerd.base_runtime_spec);
    keys_and_types(&document, config, findings);
    rlimits(&document["process"]["rlimits"], findings);
    if !is_used_by_default(config) && !config.may_import() {
        let problem = "the default runtime in containerd.config does not read this, so ordinary pods would not get it";
        findings.add(&NO_EFFECT, &field(), problem, format!("give that runtime base_runtime_spec = \"{FILE}\""));
    }
}

fn is_used_by_default(config: &Config) -> bool {
    let name = config.default_runtime().unwrap_or(NODEADM_RUNTIMES[0]);
    let own_file = config.runtimes()[name]["base_runtime_spec"].as_str();
    own_file.map_or(NODEADM_RUNTIMES.contains(&name), |file| file == FILE)
}

fn keys_and_types(document: &Value, config: &Config, findings: &mut Findings) {
    for (inner, fault) in mismatches(document, &TABLES.runtime_spec, config.reader, Format::Json, findings) {
        let path = FieldPath([field().0, inner.0.clone()].concat());
        let value = inner.value_in(document);
        match fault {
            Mismatch::WrongType { .. } if value.as_f64().is_some_and(|number| number >= u64::MAX as f64) => {
                let problem =
                    "nodeadm rounds this to a number that no longer fits 64 bits, so no container would start";
                findings.add(&RUNTIME_SPEC_NUMBER, &path, problem, format!("give {LARGEST_EXACT} or less"));
            }
            Mismatch::WrongType { wanted } => {
                let mut fix = format!("give {}", describe_kind(wanted, Format::Json));
                if matches!(wanted, Kind::Integer { bits: 64, .. }) {
                    fix += &format!(", and {LARGEST_EXACT} for no limit");
                }
                let problem = "containerd cannot read this value, so no Node would appear";
                findings.add(&RUNTIME_SPEC_VALUE, &path, problem, fix);
            }
            Mismatch::UnknownKey { table, name, .. } => {
                let tables_with_key = TABLES.runtime_spec.tables_with(name, config.reader);
                let fix = match (suggest::nearest(name, table.names(config.reader)), &tables_with_key[..]) {
                    (Some(near), _) => format!("did you mean {near}?"),
                    (None, [home]) if home.is_empty() => "move it to the top".to_owned(),
                    (None, [home]) => format!("move it under {}", home.join(".")),
                    (None, _) => "remove it, unless the AMI's containerd is newer and has it".to_owned(),
                };
                let release = config.reader.release();
                let problem =
                    format!("the runtime spec of containerd {release} has no such key here, so it is ignored");
                findings.add(rule_for_unknown_key(&inner), &path, problem, fix);
            }
        }
    }
}

fn rlimits(list: &Value, findings: &mut Findings) {
    let Some(limits) = list.as_array() else { return };
    let path = field().key("process").key("rlimits");
    for (index, limit) in limits.iter().enumerate() {
        let Some(fields) = limit.as_object() else { continue };
        let get = |name: &str| fields.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value);
        let name = get("type").map_or(Some(""), Value::as_str);
        if let Some(name) = name.filter(|name| !RLIMITS.contains(name)) {
            let problem = "runc has no limit of this type, so no container would start";
            let fix = suggest::fix(name, RLIMITS, "give one such as RLIMIT_NOFILE");
            findings.add(&RUNTIME_SPEC_VALUE, &path.index(index).key("type"), problem, fix);
        }
        let [soft, hard] = ["soft", "hard"].map(|name| get(name).map_or(Some(0), Value::as_u64));
        if soft.zip(hard).is_some_and(|(soft, hard)| soft > hard) {
            let problem = "the soft limit is above the hard one, which is 0 if left out, so no container would start";
            findings.add(&RUNTIME_SPEC_VALUE, &path.index(index), problem, "raise hard to soft or more");
        }
    }
    if limits.iter().all(|limit| limit["type"] != "RLIMIT_NOFILE") {
        let problem = "this list replaces nodeadm's, and so drops its RLIMIT_NOFILE";
        findings.add(&CONTAINERD_UNUSUAL, &path, problem, "add one");
    }
}
