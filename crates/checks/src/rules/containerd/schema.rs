//! Whether the config is in the schema that nodeadm picks for it, and that the node's containerd reads.

use super::config::{Config, entries, field};
use crate::Findings;
use crate::rules::{CONTAINERD_KEY, CONTAINERD_SCHEMA};
use nodeadm_node::containerd::tables::{Reader, TABLES};
use nodeadm_node::containerd::{CRI_PLUGIN, is_version_1};
use nodeadm_node::quoted;

declare_rules! {
    CONTAINERD_SCHEMA "containerd-schema" Error {
        summary: "containerd.config mixes schemas, or uses one that the node's containerd lacks.",
        reason: "nodeadm picks schema 2 or 3 by the plugin names in your text, and not by `version`. containerd \
            ignores settings of the other schema, or does not start.",
        example: [r#"containerd: {config: "version = 3"}"#],
        fix: "Leave `version` out, and use the full plugin names of one schema.",
    }
}

const NEWEST_SCHEMA: i64 = 3;

/// Returns false, after a finding, if the schema is such that the config's keys cannot be checked.
pub fn check(config: &Config, version: &str, findings: &mut Findings) -> bool {
    let chosen = if config.reader == Reader::Version2 { 3 } else { 2 };
    let declared = config.settings.get("version");
    if !is_version_1(version) && declared.and_then(|number| number.as_i64()) > Some(NEWEST_SCHEMA) {
        let problem = format!(
            "containerd {} does not start with a schema after {NEWEST_SCHEMA}, and how a newer one reads this config is \
             not known",
            config.reader.release()
        );
        findings.add(&CONTAINERD_KEY, &field(), problem, "remove the version line, unless the AMI needs it");
        return false;
    }
    let (problem, fix) = if declared.is_some_and(|declared| *declared != chosen) {
        let problem = format!(
            "nodeadm picks its schema {chosen} template by the plugin names in this text, and this version would have \
             its settings ignored"
        );
        (problem, "remove the version line".to_owned())
    } else if chosen == 3 && has_settings_of_schema_2(config) {
        let problem = format!(
            "naming io.containerd.cri.v1, even in a comment, selects schema 3, which ignores the settings under \
             {CRI_PLUGIN}"
        );
        (problem, "use one family of plugin names".to_owned())
    } else if chosen == 3 && is_version_1(version) {
        ("this version's AMI has containerd 1.7, which fails on schema 3".to_owned(), format!("use {CRI_PLUGIN}"))
    } else {
        return plugin_names(config, findings);
    };
    findings.add(&CONTAINERD_SCHEMA, &field(), problem, fix);
    false
}

/// Schema 3 leaves only the streaming server under the old plugin's name.
fn has_settings_of_schema_2(config: &Config) -> bool {
    let Some(old) = TABLES.config.child("plugins").and_then(|plugins| plugins.child(CRI_PLUGIN)) else { return false };
    let mut keys = entries(&config.settings["plugins"][CRI_PLUGIN]).filter_map(|(name, _)| old.child(name));
    keys.any(|key| key.kind(Reader::Version2).is_none())
}

fn plugin_names(config: &Config, findings: &mut Findings) -> bool {
    let is_version_1 = config.reader == Reader::Version1;
    let mut are_full = true;
    for (name, _) in entries(&config.settings["plugins"]) {
        let outcome = if is_version_1 { "not start" } else { "ignore its settings" };
        let problem = format!("{} is not a plugin's full name, so containerd would {outcome}", quoted(name));
        let fix = format!("write it in quotes, as in [plugins.\"{CRI_PLUGIN}\"]");
        if name.split('.').count() < 4 || (is_version_1 && !name.starts_with("io.containerd.")) {
            findings.add(&CONTAINERD_SCHEMA, &field(), problem, fix);
            are_full = false;
        }
    }
    are_full
}
