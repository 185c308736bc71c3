//! `doctor` explains the consoles of real nodes. With `RECORD_CONSOLES=1` they are saved for its offline tests.

use std::path::Path;

use nodeadm_e2e::cli::run;
use nodeadm_e2e::join::{Instance, NEEDS, TLS_OPENING_PROXY};
use nodeadm_e2e::scenario::Scenario;
use serde_json::{Value, json};

use crate::{Sites, Test, tests};

pub fn tests() -> Vec<Test> {
    tests![NEEDS; a_good_join, a_held_back_kubelet, a_proxy_that_opens_tls, too_much_reserved, a_refused_role, a_containerd_that_exits, no_cri]
}

/// Saves the lines of nodeadm and of our scripts, and cuts long ones short.
fn record(name: &str, console: &str) {
    let lines = console.lines().filter(|line| line.contains("nodeadm") && !line.contains('\x1b'));
    let text: String = lines.map(|line| format!("{:.900}\n", line.trim_end())).collect();
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../crates/cli/tests/consoles");
    std::fs::write(folder.join(format!("{name}.txt")), text).unwrap();
}

/// Boots until the console has `last_words`, and asserts that `doctor` then exits with `code` and prints `said`.
fn explain(name: &str, instance: &mut Instance, last_words: &str, code: i32, said: &str) {
    instance.power_on();
    instance.await_console(last_words);
    let console = instance.console();
    if std::env::var_os("RECORD_CONSOLES").is_some() {
        record(name, &console);
    }
    let outcome = run(&["doctor", "--console-log", "-"], console);
    assert!(outcome.code == code && outcome.stdout.contains(said), "{outcome:#?}");
}

fn explain_failure(sites: &Sites, name: &str, spec: Value, last_words: &str, said: &str) {
    let (s, _controller) = Scenario::running(sites.joinable(), &[]);
    explain(name, &mut Instance::of(&s, spec), last_words, 1, said);
}

const KUBELET_REPORT: &str = "s: kubelet is ";

fn a_good_join(sites: &Sites) {
    let (s, _controller) = Scenario::running(sites.joinable(), &[]);
    explain("joined", &mut Instance::of(&s, json!({})), "node registered", 0, "No broken link");
}

fn a_held_back_kubelet(sites: &Sites) {
    let spec = json!({"preNodeadmCommands": ["exit 3"]});
    explain_failure(sites, "held-back", spec, "kubelet is held back", "Fix: mend the command");
}

fn a_proxy_that_opens_tls(sites: &Sites) {
    let (s, _controller) = Scenario::running(sites.joinable(), &[]);
    let environment = json!({"default": {"AWS_MAX_ATTEMPTS": "3"}});
    let spec = json!({"proxy": {"https": TLS_OPENING_PROXY}, "instance": {"environment": environment}});
    explain("proxy-opens-tls", &mut Instance::of(&s, spec), "x509", 1, "Fix: exempt EC2");
}

fn too_much_reserved(sites: &Sites) {
    let spec = json!({"kubelet": {"config": {"kubeReserved": {"memory": "9Ti"}}}});
    explain_failure(sites, "too-much-reserved", spec, KUBELET_REPORT, "Fix: reserve less");
}

fn a_refused_role(sites: &Sites) {
    let (s, _controller) = Scenario::running(sites.joinable(), &[]);
    let mut instance = Instance::of(&s, json!({}));
    instance.refuse_role(true);
    explain("refused-role", &mut instance, KUBELET_REPORT, 1, "Fix: give the role an access entry");
}

fn a_containerd_that_exits(sites: &Sites) {
    let spec = json!({"containerd": {"config": "[debug]\nlevel = 'loud'"}, "preNodeadmCommands": ["true"], "ignoreChecks": ["containerd-value"]});
    explain_failure(sites, "containerd-exits", spec, KUBELET_REPORT, "Fix: mend containerd.config");
}

fn no_cri(sites: &Sites) {
    let config = "[plugins.'io.containerd.cri.v1.runtime'.containerd]\ndefault_runtime_name = 'absent'";
    let spec = json!({"containerd": {"config": config}, "ignoreChecks": ["containerd-value"]});
    explain_failure(sites, "no-cri", spec, KUBELET_REPORT, "Fix: mend containerd.config");
}
