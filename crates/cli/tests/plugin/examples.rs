//! What the examples and templates need in order to work in a fresh AWS account.

use std::fs;
use std::path::{Path, PathBuf};

use nodeadm_e2e::tools::{EXAMPLE_VERSION, repository};
use nodeadm_node::kubelet::tables;

fn files_in(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files_in(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.to_owned()],
    }
}

/// The path and text of each file that a newcomer copies from.
fn texts() -> Vec<(PathBuf, String)> {
    let places = ["examples", "templates", "docs/first-cluster.md", "docs/recipes.md"];
    let files = places.into_iter().flat_map(|place| files_in(&repository(place)));
    files.map(|file| (file.clone(), fs::read_to_string(file).unwrap())).collect()
}

#[test]
fn all_name_one_version_which_the_tables_cover() {
    assert!(tables::covered().contains(&tables::minor_of(EXAMPLE_VERSION).unwrap()));
    let mut count = 0;
    for (file, text) in texts() {
        for version in text.split_whitespace().filter(|word| word.starts_with("v1.")) {
            assert_eq!(version, EXAMPLE_VERSION, "{file:?}");
            count += 1;
        }
    }
    assert!(count > 10, "{count}");
}

#[test]
fn no_control_plane_leaves_capa_to_ask_for_the_default_key_pair() {
    for (file, text) in texts() {
        for object in text.split("\n---\n").filter(|object| object.contains("\nkind: AWSManagedControlPlane")) {
            assert!(object.contains(" sshKeyName: "), "{file:?}");
        }
    }
}

#[test]
fn commands_that_race_with_the_boot_are_repeated() {
    for (file, text) in texts() {
        for line in text.lines().filter(|line| line.contains("dnf install") || line.contains("nvidia-smi")) {
            assert!(line.contains("timeout ") && line.contains("until "), "{file:?}: {line}");
        }
    }
}
