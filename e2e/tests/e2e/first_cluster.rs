//! Runs the shell blocks of `docs/first-cluster.md`, under Cluster API's and CAPA's real managers.
//!
//! A block that starts with `# Needs` is left out: it pushes an image, makes IAM roles, downloads the other providers,
//! or waits for a real instance. The tests in `clusterctl.rs` run `clusterctl init` with local repositories.

use std::os::unix::fs::symlink;

use nodeadm_e2e::launch::{self, EksCluster, Kind};
use nodeadm_e2e::manual::Reader;
use nodeadm_e2e::scenario::Scenario;
use nodeadm_e2e::tools::{self, Need};
use nodeadm_e2e::wait;
use serde_json::Value;

use crate::{Sites, Test, tests};

pub fn tests() -> Vec<Test> {
    tests![[launch::needs(), vec![Need::Program("make")]].concat(); the_commands_do_what_the_page_says]
}

fn the_commands_do_what_the_page_says(sites: &Sites) {
    let cluster = EksCluster::unmade(sites.cloud(), &[]);
    let (s, group) = (&cluster.s, cluster.group_named(Kind::Deployment, "demo-workers"));
    let reader = reader_in_a_clone(s);
    for step in ["1. Install", "2. Generate the manifest", "3. Check it", "4. Apply it"] {
        reader.follow(step);
    }
    wait::until_eq(|| group.instance_userdata().len(), 2);
    assert!(group.instance_userdata().iter().all(|userdata| userdata.contains("serializeImagePulls: false")));

    group.machines().iter().for_each(|machine| s.join(machine["metadata"]["name"].as_str().unwrap()));

    reader.follow("5. Look at the node group");
    reader.follow("6. Make a change");
    assert_eq!(group.counts().replacements(), 0);

    reader.follow("7. Clean up");
    assert_eq!(s.api.get(&s.core("Cluster", "demo")), Value::Null);
    wait::until_eq(|| s.secrets("bootstrap").len(), 0);
    reader.finish();
}

fn reader_in_a_clone(s: &Scenario) -> Reader {
    let mut reader = Reader::of("first-cluster.md", s);
    let home = reader.home.path();
    for name in ["Makefile", "hack"] {
        symlink(tools::repository(name), home.join(name)).unwrap();
    }
    reader.install("clusterctl", &tools::program("clusterctl"));
    reader.install("python3", &tools::python());
    reader.environment = vec![
        ("DIST", home.join("dist").display().to_string()),
        ("CLUSTERCTL_DISABLE_VERSIONCHECK", "true".into()),
        ("GOPROXY", "off".into()),
    ];
    reader.shows_terminal = true;
    reader
}
