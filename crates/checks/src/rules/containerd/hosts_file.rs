//! The `hosts.toml` files that the spec writes itself. containerd reads one at each pull, and only logs a fault in it.

use nodeadm_node::containerd::DEFAULT_HOSTS_DIRECTORIES;
use nodeadm_node::kubelet::go;
use nodeadm_node::{Segment, limits, stack, suggest};
use toml::{Table, Value};

use super::config::spelled;
use crate::Findings;
use crate::effects::paths::{covers, split};
use crate::effects::{Files, Gap, UNKNOWN, WrittenFile};
use crate::rules::HOSTS_FILE;

declare_rules! {
    HOSTS_FILE "hosts-file" Warning {
        summary: "containerd ignores a hosts.toml, or a setting in it.",
        reason: "The node joins, but its pulls go past the mirror, or lack its CA or login.",
        example: [
            "files:",
            "- path: /etc/containerd/certs.d/docker.io/hosts.toml",
            "  content: |",
            r#"    [host."https://cache.example.com"]"#,
            "    capabilities = pull",
        ],
        fix: "Correct the file as the message says, or give the mirror in `containerd.registries`.",
    }
}

const NAME: &str = "hosts.toml";
const HOST_KEYS: [&str; 7] = ["capabilities", "ca", "client", "skip_verify", "header", "override_path", "dial_timeout"];
const CAPABILITIES: [&str; 4] = ["pull", "resolve", "push", "referrers"];
const SKIPPED: &str = "so containerd would ignore the whole file";

/// A problem and its fix.
type Fault = (String, String);

pub fn check(files: &Files, findings: &mut Findings) {
    let mut room = limits::HOSTS_FILE_BYTES;
    for (path, file) in files.iter().filter(|(_, file)| !is_generated(file)) {
        let (folder, name) = split(path);
        let is_in_a_host_folder = DEFAULT_HOSTS_DIRECTORIES.contains(&split(folder).0);
        let is_misplaced = DEFAULT_HOSTS_DIRECTORIES.iter().any(|directory| covers(directory, path))
            && [".toml", ".yaml"].iter().any(|end| name.ends_with(end))
            && !(is_in_a_host_folder && name == NAME)
            && !path.contains(UNKNOWN);
        if is_misplaced && file.gap != Some(Gap::Edited) {
            let problem = format!("containerd reads only a {NAME} in a folder that is named after the registry");
            file.source.at_path().warn(&HOSTS_FILE, problem, "move it there", findings);
        } else if name == NAME && file.gap.is_none() {
            let left = room.checked_sub(file.content.len());
            room = left.unwrap_or(room);
            // Two unknown values may differ, which matters in the names of tables.
            let text = file.text();
            let parts = text.split_inclusive(UNKNOWN).enumerate();
            let text =
                String::from_iter(parts.map(|(index, part)| part.replace(UNKNOWN, &format!("{UNKNOWN}{index}"))));
            let is_secret = file.is_secret;
            // The parser, and the dropping of its result, recurse.
            match left.and_then(|_| stack::on_large(|| first_fault(&text, is_secret)).ok()?.ok()) {
                Some(Ok(None)) => {}
                Some(Err((problem, fix))) if !file.has_unknown_values => {
                    file.source.warn(&HOSTS_FILE, problem, fix, findings)
                }
                Some(Ok(Some((problem, fix)))) => file.source.warn(&HOSTS_FILE, problem, fix, findings),
                _ => {
                    let cause = "it is too large, or more than its strings is filled in on the node";
                    findings.add_unchecked(&file.source.field, NAME, cause, "use containerd.registries");
                }
            }
        }
    }
}

/// Whether the provider makes it, from `containerd.registries`.
pub(super) fn is_generated(file: &WrittenFile) -> bool {
    file.source.field.0.first() == Some(&Segment::Key("containerd".into()))
}

/// The error is for text that is not TOML. A Secret's keys are never shown.
fn first_fault(text: &str, is_secret: bool) -> Result<Option<Fault>, Fault> {
    let not_toml = |line: usize| (format!("line {line} of {NAME} is not TOML, {SKIPPED}"), "correct it".to_owned());
    let mut table: Table = text.parse().map_err(|error: toml::de::Error| {
        not_toml(1 + error.span().and_then(|span| text.get(..span.start)).unwrap_or_default().matches('\n').count())
    })?;
    let hosts = match (table.remove("server"), table.remove("host")) {
        (Some(server), _) if !server.is_str() => return Ok(Some(wrong_type("server", "a URL in quotes"))),
        (_, None) => Table::new(),
        (_, Some(Value::Table(hosts))) if hosts.values().all(Value::is_table) => hosts,
        _ => return Ok(Some(wrong_type("host", r#"a table for each mirror, as [host."https://cache.example.com"]"#))),
    };
    // The top level holds the settings of the registry itself.
    let mut settings = hosts.values().filter_map(Value::as_table).flatten().chain(&table);
    Ok(settings.find_map(|(key, value)| fault_of(key, value, is_secret)))
}

fn wrong_type(key: &str, wanted: &str) -> Fault {
    (format!("{key} in {NAME} has a value that it cannot take, {SKIPPED}"), format!("give {wanted}"))
}

fn fault_of(key: &str, value: &Value, is_secret: bool) -> Option<Fault> {
    let is_text_or_list =
        |value: &Value| value.is_str() || value.as_array().is_some_and(|it| it.iter().all(Value::is_str));
    let is_client = |value: &Value| is_text_or_list(value) && value.as_array().is_none_or(|pair| pair.len() == 2);
    let is_capability = |name: &str| CAPABILITIES.contains(&&*name.to_lowercase()) || name.contains(UNKNOWN);
    let (is_right, wanted) = match &*key.to_lowercase() {
        "capabilities" => (
            value.as_array().is_some_and(|list| list.iter().all(|item| item.as_str().is_some_and(is_capability))),
            "a list of pull, resolve and push",
        ),
        "ca" => (is_text_or_list(value), "a path, or a list of paths"),
        "client" => (
            value.is_str() || value.as_array().is_some_and(|list| list.iter().all(is_client)),
            "a path, or a list of paths or pairs",
        ),
        "skip_verify" | "override_path" => (value.is_bool(), "true or false, without quotes"),
        "header" => (value.as_table().is_some_and(|header| header.values().all(is_text_or_list)), "a table of strings"),
        "dial_timeout" => (
            value.as_str().is_some_and(|text| text.contains(UNKNOWN) || go::duration(text).is_some()),
            "a duration such as \"5s\"",
        ),
        _ if is_secret => {
            return Some((format!("containerd ignores a key in {NAME}"), format!("keep to {}", HOST_KEYS.join(", "))));
        }
        _ => {
            let otherwise = format!("put a mirror's URL in quotes after host., and keep to {}", HOST_KEYS.join(", "));
            let fix = suggest::fix(key, HOST_KEYS.into_iter().chain(["host", "server"]), &otherwise);
            return Some((format!("containerd ignores the key {} in {NAME}", spelled(key)), fix));
        }
    };
    (!is_right).then(|| wrong_type(key, wanted))
}
