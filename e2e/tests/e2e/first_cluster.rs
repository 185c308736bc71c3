//! Runs the shell blocks of `docs/first-cluster.md`, under Cluster API's and CAPA's real managers.
//!
//! A block that starts with `# Needs` is left out: it pushes an image, makes IAM roles, downloads the other providers,
//! or waits for a real instance. The tests in `clusterctl.rs` run `clusterctl init` with local repositories.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use nodeadm_e2e::cli::{Outcome, finish};
use nodeadm_e2e::launch::{self, EksCluster, Kind};
use nodeadm_e2e::process::succeed;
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
    let home = tempfile::tempdir().unwrap();
    prepare(home.path(), s);
    let page = fs::read_to_string(tools::repository("docs/first-cluster.md")).unwrap();
    let steps: Vec<&str> = page.split("\n## ").skip(1).collect();
    let [install, generate, check, apply, look, change, clean_up] = steps[..] else { panic!("{steps:#?}") };

    for step in [install, generate, check, apply] {
        follow(step, home.path());
    }
    wait::until_eq(|| group.instance_userdata().len(), 2);
    assert!(group.instance_userdata().iter().all(|userdata| userdata.contains("serializeImagePulls: false")));

    group.machines().iter().for_each(|machine| s.join(machine["metadata"]["name"].as_str().unwrap()));

    follow(look, home.path());
    follow(change, home.path());
    assert_eq!(group.counts().replacements(), 0);

    follow(clean_up, home.path());
    assert_eq!(s.api.get(&s.core("Cluster", "demo")), Value::Null);
    wait::until_eq(|| s.secrets("bootstrap").len(), 0);
}

/// Makes `home` stand for the clone, with the programs and a kubeconfig for the scenario's namespace.
fn prepare(home: &Path, s: &Scenario) {
    for name in ["Makefile", "hack"] {
        symlink(tools::repository(name), home.join(name)).unwrap();
    }
    fs::create_dir(home.join("bin")).unwrap();
    for program in [tools::program("kubectl"), tools::program("clusterctl"), tools::built("kubectl-nodeadm")] {
        symlink(&program, home.join("bin").join(program.file_name().unwrap())).unwrap();
    }
    symlink(tools::python(), home.join("bin/python3")).unwrap();
    fs::copy(s.site.server.admin_kubeconfig(), home.join("kubeconfig")).unwrap();
    succeed(&mut shell(&format!("kubectl config set-context --current --namespace {}", s.namespace), home), b"");
}

fn shell(script: &str, home: &Path) -> Command {
    let mut command = Command::new("timeout");
    // The page's own timeouts are meant for AWS.
    command.args(["180", "bash", "-e", "-o", "pipefail", "-c", script]).current_dir(home).env_clear();
    command.env("HOME", home).env("KUBECONFIG", home.join("kubeconfig")).env("DIST", home.join("dist"));
    command.env("PATH", format!("{}/bin:/usr/bin:/bin", home.display()));
    command.envs([("CLUSTERCTL_DISABLE_VERSIONCHECK", "true"), ("GOPROXY", "off")]);
    command
}

/// Runs a step's shell blocks. If the page shows a block's output, the block only reads, so it is repeated until it
/// prints that output.
fn follow(step: &str, home: &Path) {
    let blocks: Vec<&str> = step.split("```").skip(1).step_by(2).collect();
    assert!(!blocks.is_empty(), "{step}");
    for (index, block) in blocks.iter().enumerate() {
        let Some(script) = block.strip_prefix("sh\n").filter(|script| !script.starts_with("# Needs")) else { continue };
        let code = i32::from(script.ends_with("# exits with 1\n"));
        let run = || finish(&mut shell(script, home), "");
        match blocks.get(index + 1).and_then(|next| next.strip_prefix("text\n")) {
            Some(shown) => wait::until_ok(&format!("{script}to print\n{shown}"), || {
                let outcome = run();
                if outcome.code == code && has_printed(&outcome, shown) { Ok(()) } else { Err(outcome) }
            }),
            None => {
                let outcome = run();
                assert_eq!(outcome.code, code, "{script}{outcome:#?}");
            }
        }
    }
}

/// In the output that the page shows, `...` matches any text.
fn has_printed(outcome: &Outcome, shown: &str) -> bool {
    let printed = format!("{}{}", outcome.stdout, outcome.stderr);
    shown.lines().flat_map(|line| line.split("...")).all(|part| printed.contains(part.trim()))
}
