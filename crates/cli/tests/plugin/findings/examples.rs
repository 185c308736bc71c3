//! Each rule's example, through `check`, and `explain`. `UPDATE_SNAPSHOTS=1` rewrites the snapshot of the messages.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use nodeadm_api::spec::Spec;
use nodeadm_checks::rules::{self, Level, Rule};
use nodeadm_e2e::api::{items, merged, text, yaml_documents};
use nodeadm_e2e::cli::run;
use nodeadm_e2e::{offline, tools};
use regex::{Captures, Regex};
use serde_json::{Value, json};

const SNAPSHOT: &str = "crates/cli/tests/plugin/findings/messages.txt";
const MAIN_FILE: &str = "workers/objects.yaml";
const AS_MANY_AS_FIT: &str = "<as many random characters as fit>";

/// The files of a whole node group that has the example in it, by path.
fn files_of(example: &str) -> BTreeMap<String, String> {
    let example = format!("\n{example}");
    let mut sections = example.split("\n# ");
    let spec = sections.next().unwrap().trim();
    let others = Vec::from_iter(sections.map(|section| {
        let (heading, fields) = section.split_once('\n').unwrap();
        let (kind, file) = heading.split_once(" in ").unwrap_or((heading, MAIN_FILE));
        (kind, file, serde_yaml::from_str::<Value>(fields).unwrap())
    }));

    let groups = yaml_documents(include_str!("node_groups.yaml"));
    let has_kinds = |group: &&Value| others.iter().all(|(kind, ..)| items(group).iter().any(|it| it["kind"] == *kind));
    let names_cluster = others.iter().any(|(kind, ..)| *kind == "Cluster");
    let group = if names_cluster { groups.last() } else { groups.iter().find(has_kinds) }.unwrap_or(&groups[0]);
    let mut objects = Vec::from_iter(items(group).iter().map(|object| (MAIN_FILE, object.clone())));
    for (kind, file, fields) in others {
        match objects.iter_mut().find(|(place, object)| *place == file && object["kind"] == kind) {
            Some((_, object)) => *object = merged(object.take(), &fields),
            None => objects.push((file, merged(json!({"kind": kind}), &fields))),
        }
    }

    // The spec goes in as text, so that the plugin reads the very lines that a user is shown.
    let spec = format!("\n{}", if spec.is_empty() { "{}" } else { spec }).replace('\n', "\n        ");
    let mut files = BTreeMap::<String, String>::new();
    for (file, object) in objects {
        let document = serde_yaml::to_string(&object).unwrap().replace(" SPEC", &spec);
        *files.entry(file.to_owned()).or_default() += &format!("---\n{document}");
    }
    files
}

pub(super) fn check(example: &str) -> Vec<Value> {
    check_with(example, &[])
}

pub(super) fn check_with(example: &str, flags: &[&str]) -> Vec<Value> {
    let example = Regex::new(r"<(\d+) random characters>").unwrap().replace_all(example, |found: &Captures| {
        let mut rng = fastrand::Rng::with_seed(1);
        String::from_iter((0..found[1].parse().unwrap()).map(|_: usize| rng.alphanumeric()))
    });
    let root = tempfile::tempdir().unwrap();
    for (path, content) in files_of(&example) {
        let path = root.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    let root = root.path().to_str().unwrap();
    let output = run(&[&["check", "-o", "json", root], flags].concat(), "").json()["findings"].to_string();
    serde_json::from_str(&output.replace(&format!("{root}/"), "")).unwrap()
}

pub(super) fn findings_of_example(rule: &Rule) -> Vec<Value> {
    if *rule == rules::UNRENDERABLE {
        return findings_of_unwritable_value();
    }
    if !rule.example.contains(AS_MANY_AS_FIT) {
        return check(rule.example);
    }
    let with = |count: &usize| check(&rule.example.replace(AS_MANY_AS_FIT, &format!("<{count} random characters>")));
    let counts = Vec::from_iter((100..20_000).step_by(50));
    let first_refused = counts.partition_point(|count| with(count).iter().all(|found| found["severity"] != "error"));
    with(&counts[first_refused - 1])
}

/// No manifest is known to hold a value that does not read back. A program can make one: serde_json reserves this key.
fn findings_of_unwritable_value() -> Vec<Value> {
    let mut spec = Spec::default();
    let annotations = json!({"$serde_json::private::RawValue": "{}"});
    spec.containerd.base_runtime_spec.insert("annotations".into(), annotations);
    let refusal = offline::render_for(spec, "v1.34.0", &offline::cluster(), b"").err().unwrap();
    Vec::from_iter(refusal.findings.iter().filter(|found| found.is_error()).map(|found| {
        let path = found.path.to_string();
        json!({"rule": found.rule.id, "severity": "error", "path": path, "message": found.problem, "fix": found.fix})
    }))
}

#[test]
fn the_node_groups_draw_nothing_without_an_example() {
    for example in ["", "# MachinePool\n{}", "# ClusterClass\n{}"] {
        assert_eq!(json!(check(example)), json!([]), "{example}");
    }
}

#[test]
fn each_example_draws_its_rule_with_the_recorded_message() {
    // These figures move with every edit of the boot scripts.
    let byte_counts = Regex::new(r"(would be |\()\d+ bytes").unwrap();
    let (mut messages, mut wrong) = (String::new(), Vec::new());
    for rule in rules::ALL.iter() {
        let found = findings_of_example(rule);
        let severity = if rule.level == Level::Warning { "warning" } else { "error" };
        match found.iter().find(|finding| finding["rule"] == rule.id && finding["severity"] == severity) {
            Some(finding) => {
                let [path, message, fix] = ["path", "message", "fix"].map(|field| text(&finding[field]));
                let message = byte_counts.replace_all(message, "${1}N bytes");
                messages += &format!("{severity}[{}] {path}\n  {message}\n  fix: {fix}\n", rule.id);
            }
            None => wrong.push(format!("{}: {}", rule.id, json!(found))),
        }
    }
    assert!(wrong.is_empty(), "these examples do not draw their rule:\n{}", wrong.join("\n"));

    let snapshot = tools::repository(SNAPSHOT);
    if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
        fs::write(&snapshot, &messages).unwrap();
    }
    let recorded = fs::read_to_string(snapshot).unwrap();
    let changes = similar::TextDiff::from_lines(&recorded, &messages).unified_diff().context_radius(1).to_string();
    assert!(changes.is_empty(), "if these changes are meant, run again with UPDATE_SNAPSHOTS=1:\n{changes}");
}

#[test]
fn explain_prints_a_rule_or_lists_them_all() {
    let rule = &rules::CREDENTIALS_IN_NODECONFIG;
    let explained = run(&["explain", rule.id], "");
    assert_eq!(explained.code, 0);
    for part in [rule.summary, rule.reason, rule.example, rule.fix] {
        assert!(explained.stdout.contains(part), "{explained:?}");
    }

    let list = run(&["explain"], "").stdout;
    let listed = BTreeSet::from_iter(list.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next()));
    assert_eq!(listed, rules::ids().collect());
    assert_eq!(listed.len(), rules::ALL.len(), "an id is declared twice");
}

#[test]
fn explain_suggests_and_completes_an_id() {
    let mistyped = run(&["explain", "kubelet-lable"], "");
    assert!(mistyped.code == 2 && mistyped.stderr.contains("did you mean kubelet-label?"), "{mistyped:?}");
    let offered = run(&["__complete", "explain", "sw"], "").stdout;
    assert_eq!(offered, format!("swap\t{}\n:4\n", rules::SWAP.summary));
}
