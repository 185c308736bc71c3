//! Keys that containerd ignores, and values that it cannot decode.

use serde_json::Value;

use super::config::{Config, dotted, field, spelled};
use super::mirrors::single_path_advice;
use super::types::{Format, Mismatch, describe_kind, mismatches};
use crate::Findings;
use crate::rules::{self, Rule};
use nodeadm_node::containerd::tables::{ANY_ITEM, Key, Kind, Reader, TABLES};
use nodeadm_node::containerd::{CRI_PLUGIN, IMAGES_PLUGIN};
use nodeadm_node::{FieldPath, Segment, suggest};

declare_rules! {
    CONTAINERD_KEY "containerd-key" Warning {
        summary: "containerd does not know a key in that table, and ignores it.",
        reason: "containerd starts, but without the setting. Keys moved between the schemas, so one is often in the \
            wrong table.",
        example: [
            "containerd:",
            "  config: |",
            r#"    [plugins."io.containerd.grpc.v1.cri"]"#,
            "    discard_unpacked_layers = false",
        ],
        fix: "Move the key to the table that the message names, or correct it.",
    }
}

/// An unknown key at the top of a document is `containerd-unusual`, and one in a table is `containerd-key`.
pub(crate) fn rule_for_unknown_key(within_document: &FieldPath) -> &'static Rule {
    if within_document.0.len() == 1 { &rules::CONTAINERD_UNUSUAL } else { &rules::CONTAINERD_KEY }
}

pub fn check(config: &Config, findings: &mut Findings) {
    for (path, fault) in mismatches(&config.settings, &TABLES.config, config.reader, Format::Toml, findings) {
        // containerd does not read the table of a disabled plugin.
        if matches!(&path.0[..], [Segment::Key(top), Segment::Key(id), _, ..] if top == "plugins" && config.disables(id))
        {
            continue;
        }
        match fault {
            Mismatch::WrongType { .. } if config.reader == Reader::Migrating && is_cni_table(&path.0) => {
                let problem = "cni is not a table, so containerd 2 drops it as it migrates the config";
                findings.add(&rules::CONTAINERD_KEY, &field(), problem, "give a table");
            }
            Mismatch::WrongType { .. } if config.reader != Reader::Version1 && is_taken_for_header(&path, config) => {
                let problem = format!("{} is not a table, so containerd 2 ignores it", dotted(&path.0));
                findings.add(&rules::CONTAINERD_KEY, &field(), problem, "give a table");
            }
            Mismatch::WrongType { wanted } => findings.add(
                &rules::CONTAINERD_VALUE,
                &field(),
                format!("containerd cannot read the value of {}, so no Node would appear", dotted(&path.0)),
                if wanted == Kind::List && path.value_in(&config.settings).is_array() {
                    "leave the empty list out".to_owned()
                } else {
                    format!("give {}", describe_kind(wanted, Format::Toml))
                },
            ),
            Mismatch::UnknownKey { table, name, value } => {
                let unknown = IgnoredKey { place: &path.0[..path.0.len() - 1], table, name, reader: config.reader };
                if !unknown.is_harmless(value) {
                    let mut fix = unknown.fix();
                    // Once this takes effect, containerd 2 no longer reads nodeadm's list of directories.
                    let keeps_layers = name == "discard_unpacked_layers" && *value == false;
                    if keeps_layers && config.reader != Reader::Version1 && config.registry()["config_path"].is_null() {
                        fix += &format!(", and {}", single_path_advice(config.images_plugin_name()));
                    }
                    findings.add(rule_for_unknown_key(&path), &field(), unknown.problem(), fix);
                }
            }
        }
    }
}

/// containerd 2 writes a plugin's settings as TOML and reads them back, and `['a']` is then the header of a table.
fn is_taken_for_header(path: &FieldPath, config: &Config) -> bool {
    let is_plugin =
        matches!(&path.0[..], [Segment::Key(top), Segment::Key(id)] if top == "plugins" && id != CRI_PLUGIN);
    let list = path.value_in(&config.settings).as_array().map_or(&[][..], Vec::as_slice);
    is_plugin && matches!(list, [item] if !item.is_object())
}

fn is_cni_table(path: &[Segment]) -> bool {
    matches!(path, [_, Segment::Key(plugin), Segment::Key(name)] if plugin == CRI_PLUGIN && name == "cni")
}

struct IgnoredKey<'a> {
    /// The path of the table that holds the key.
    place: &'a [Segment],
    table: &'static Key,
    name: &'a str,
    reader: Reader,
}

impl IgnoredKey<'_> {
    /// An empty table sets nothing. Nor do the blanks in a pasted default config of containerd 1.7.
    fn is_harmless(&self, value: &Value) -> bool {
        let is_blank_leftover = self.is_dropped() && is_blank(value);
        is_blank_leftover || value.as_object().is_some_and(|fields| fields.is_empty())
    }

    /// Whether containerd 1.7 has it in this very table, and containerd 2 does not even migrate it.
    fn is_dropped(&self) -> bool {
        let key = self.table.child(self.name);
        key.is_some_and(|key| key.kind(Reader::Version1).is_some() && key.kind(Reader::Migrating).is_none())
    }

    fn problem(&self) -> String {
        let (release, name) = (self.reader.release(), spelled(self.name));
        if self.table.names(self.reader).any(|known| known.eq_ignore_ascii_case(self.name)) {
            format!("containerd reads {name} in this mix of upper and lower case only in some versions and tables")
        } else if self.place.is_empty() {
            format!("containerd {release} has no top-level key {name}, and ignores it")
        } else {
            format!("containerd {release} has no key {name} in [{}], and ignores it", dotted(self.place))
        }
    }

    fn fix(&self) -> String {
        let in_schema_3 = self.tables_with_key(Reader::Version2);
        let tables_with_key = self.tables_with_key(self.reader);
        if self.name == "sandbox_image" && self.reader == Reader::Version2 {
            format!("give it as sandbox under [plugins.\"{IMAGES_PLUGIN}\".pinned_images]")
        } else if self.name == "systemd_cgroup" {
            "remove it, since nodeadm sets SystemdCgroup in the runtime's options".to_owned()
        } else if self.is_dropped() {
            "remove it, since only containerd 1.7 has it".to_owned()
        } else if !tables_with_key.is_empty() {
            format!("move it {}", tables_with_key.join(", or "))
        } else if self.reader == Reader::Version1 && !in_schema_3.is_empty() {
            "remove it, since only containerd 2 has it".to_owned()
        } else if !in_schema_3.is_empty() {
            format!("move it {}, and the rest of {CRI_PLUGIN} to schema 3 too", in_schema_3.join(", or "))
        } else {
            let otherwise = "remove it, unless the AMI's containerd is newer and has it";
            suggest::fix(self.name, self.table.names(self.reader), otherwise)
        }
    }

    /// Where this reader has a key of the name. Only the tables closest to the present one are given.
    fn tables_with_key(&self, reader: Reader) -> Vec<String> {
        const SHOWN: usize = 3;
        let mut tables = TABLES.config.tables_with(self.name, reader);
        if TABLES.runc_options.names(reader).any(|option| option == self.name) {
            let runtimes = TABLES.config.tables_with("runtimes", reader);
            tables.extend(runtimes.into_iter().map(|table| [table, vec!["runtimes", ANY_ITEM, "options"]].concat()));
        }
        // These two runtime tables of containerd 1.7 are deprecated.
        tables.retain(|table| !table.contains(&"default_runtime") && !table.contains(&"untrusted_workload_runtime"));
        let closeness = |table: &[&str]| {
            let shared = self.shared_steps(table);
            let needs_new_name = table[shared..].contains(&ANY_ITEM);
            (!needs_new_name, shared)
        };
        let closest = tables.iter().map(|table| closeness(table)).max();
        tables.retain(|table| Some(closeness(table)) == closest);
        tables.iter().take(SHOWN).map(|table| self.direction_to(table)).collect()
    }

    fn shared_steps(&self, table: &[&str]) -> usize {
        let is_shared = |(step, known): &(&Segment, &&str)| {
            **known == ANY_ITEM || matches!(step, Segment::Key(name) if name == *known)
        };
        self.place.iter().zip(table).take_while(is_shared).count()
    }

    fn direction_to(&self, table: &[&str]) -> String {
        if table.is_empty() {
            return "above the first table's header".to_owned();
        }
        let shared = self.shared_steps(table);
        let rest = table[shared..].iter().map(|name| if *name == ANY_ITEM { "NAME" } else { name });
        let path: Vec<Segment> =
            self.place[..shared].iter().cloned().chain(rest.map(|name| Segment::Key(name.to_owned()))).collect();
        format!("under [{}]", dotted(&path))
    }
}

fn is_blank(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields.values().all(is_blank),
        Value::Array(items) => items.is_empty(),
        _ => *value == false || *value == "" || *value == 0,
    }
}
