//! The CPU of `diff` beside that of `check`, on a repository with a folder for each node group.

use std::fs;
use std::path::Path;
use std::time::Instant;

use nodeadm_e2e::{cli, strings, tools};

use crate::usage;

const GROUPS: usize = 10_000;
/// `diff` reads two trees, so it cannot be much under 2.
const TARGET: f64 = 3.0;

pub fn compare() {
    println!("\npreview: {GROUPS} node groups, of which one changes");
    for (names, are_distinct) in [("distinct", true), ("repeated", false)] {
        let folder = tempfile::tempdir().unwrap();
        write_trees(folder.path(), are_distinct);
        for _ in 0..strings::setting("CASES", 1) {
            let start = Instant::now();
            let check = cpu_seconds(folder.path(), &["check", "new"], 0);
            println!("  {names} names: check ends after {:.2} s", start.elapsed().as_secs_f64());
            let diff = cpu_seconds(folder.path(), &["diff", "old", "new"], 1);
            let ratio = diff / check;
            println!("  {names} names: check {check:.2} s, diff {diff:.2} s, {ratio:.2} times (target {TARGET})");
        }
    }
}

fn write_trees(root: &Path, are_distinct: bool) {
    let example = fs::read_to_string(tools::repository("examples/machine-deployment.yaml")).unwrap();
    for number in 0..GROUPS {
        let suffix = if are_distinct { format!("-{number}") } else { String::new() };
        let old =
            example.replace(": workers", &format!(": workers{suffix}")).replace(": demo", &format!(": demo{suffix}"));
        let old = old.replace("team=data", &format!("team=t{number}"));
        let new = if number == GROUPS / 2 { old.replace("500Mi", "600Mi") } else { old.clone() };
        for (tree, manifests) in [("old", old), ("new", new)] {
            let folder = root.join(format!("{tree}/cluster-{number}"));
            fs::create_dir_all(&folder).unwrap();
            fs::write(folder.join("nodes.yaml"), manifests).unwrap();
        }
    }
}

fn cpu_seconds(folder: &Path, arguments: &[&str], code: i32) -> f64 {
    let before = usage::children_cpu_seconds();
    let outcome = cli::finish(cli::command().current_dir(folder).args(arguments), "");
    assert_eq!(outcome.code, code, "{:.2000}", outcome.stderr);
    usage::children_cpu_seconds() - before
}
