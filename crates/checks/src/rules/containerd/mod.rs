//! containerd's config and base runtime spec, as nodeadm merges them with its own and the node's containerd reads them.

mod config;
pub(super) mod daemon;
pub(super) mod hosts_file;
pub(super) mod keys;
pub(super) mod mirrors;
pub(super) mod runtime_spec;
pub(super) mod runtimes;
pub(super) mod schema;
mod types;

use nodeadm_api::spec::Spec;
use serde_json::{Value, json};

use crate::effects::Boot;
use crate::{Findings, rules};
use config::Config;
use nodeadm_node::containerd::tables::Reader;
use nodeadm_node::containerd::{is_schema_3, is_version_1};

declare_rules! {
    CONTAINERD_TOML "containerd-toml" Error {
        summary: "containerd.config is not TOML.",
        reason: "nodeadm parses the text to merge it with its own. It fails before any file is written or any command \
            runs.",
        example: [r#"containerd: {config: "root = /data/containerd"}"#],
        fix: "Correct the line that the message names. A string needs quotes.",
    }
}

/// containerd 2.2 and later import every file here.
pub(super) const DROP_INS: &str = "/etc/containerd/conf.d";

pub(super) fn check(spec: &Spec, version: &str, boot: &Boot, findings: &mut Findings) {
    let text = &spec.containerd.config;
    let has_drop_ins = boot.files.may_fill(DROP_INS);
    let config = Config { settings: parse(text, findings), reader: reader(text, version), has_drop_ins };
    // Most specs have no config, and then the tables need not be loaded.
    if !text.is_empty() && schema::check(&config, version, findings) {
        keys::check(&config, findings);
        daemon::check(spec, &config, boot, findings);
        runtimes::check(&config, findings);
    }
    if config.may_import() {
        let (part, fix) = ("the config that containerd imports", "put those settings in containerd.config");
        findings.add_unchecked(&config::field(), part, "imported files are not read", fix);
    }
    mirrors::check(spec, &config, version, &boot.files, findings);
    runtime_spec::check(spec, &config, findings);
}

fn reader(text: &str, version: &str) -> Reader {
    match (is_schema_3(text), is_version_1(version)) {
        (true, _) => Reader::Version2,
        (false, true) => Reader::Version1,
        (false, false) => Reader::Migrating,
    }
}

/// The spec's config, for the rules of other topics. It is empty if the text is not TOML.
pub(super) fn config_of(spec: &Spec) -> Config {
    let text = &spec.containerd.config;
    Config { settings: parse(text, &mut Findings::default()), reader: reader(text, ""), has_drop_ins: false }
}

/// Whether the config chooses the snapshotter soci, and leaves it to nodeadm to define.
pub(super) fn names_soci(spec: &Spec) -> bool {
    let config = config_of(spec);
    config.snapshotter() == Some("soci") && config.settings["proxy_plugins"]["soci"].is_null()
}

/// Returns null, and reports a finding, if the text is not TOML.
fn parse(text: &str, findings: &mut Findings) -> Value {
    match text.parse::<toml::Table>() {
        Ok(table) => json!(table),
        Err(error) => {
            let before = error.span().and_then(|span| text.get(..span.start));
            let line = before.map_or(1, |before| before.matches('\n').count() + 1);
            let problem = format!("line {line} is not TOML ({}), so nodeadm would fail", error.message().trim());
            findings.add(&rules::CONTAINERD_TOML, &config::field(), problem, "correct it");
            Value::Null
        }
    }
}

pub(super) fn is_fast_pull(spec: &Spec) -> bool {
    spec.feature_gates.get("FastImagePull") == Some(&true)
}
