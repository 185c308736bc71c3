//! Runs the commands of the manual's task pages, as they are written there. The instances and Nodes are simulated.

use std::cell::Cell;
use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use nodeadm_api::keys;
use nodeadm_e2e::api::{items, read_yaml};
use nodeadm_e2e::cli::{Outcome, finish};
use nodeadm_e2e::scenario::{CLUSTER, Scenario};
use nodeadm_e2e::tools::{self, Need};
use nodeadm_e2e::{crds, wait};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::policies::{outwait_settling, policy, rollout_after};
use crate::{NOTHING, Sites, Test, tests};

const NEXT_VERSION: &str = "v1.35.0";

pub fn tests() -> Vec<Test> {
    let mut all = tests![NOTHING;
        upgrade_kubernetes,
        change_a_label,
        use_a_machine_health_check,
        roll_out_and_hold,
        ask_for_the_controllers_rights,
    ];
    all.extend(tests![[Need::Program("openssl")]; rotate_a_secret_and_a_ca]);
    all
}

/// Someone who follows a page, in a folder of their own, with a kubeconfig for the scenario's namespace.
struct Reader {
    page: String,
    home: TempDir,
    blocks_run: Cell<usize>,
}

impl Reader {
    fn of(page: &str, s: &Scenario) -> Reader {
        let page = fs::read_to_string(tools::repository(&format!("docs/{page}"))).unwrap();
        let home = tempfile::tempdir().unwrap();
        for program in [tools::program("kubectl"), tools::built("kubectl-nodeadm")] {
            symlink(&program, home.path().join(program.file_name().unwrap())).unwrap();
        }
        for name in ["kubeconfig", "workload.kubeconfig"] {
            fs::copy(s.site.server.admin_kubeconfig(), home.path().join(name)).unwrap();
        }
        let reader = Reader { page, home, blocks_run: Cell::new(0) };
        reader.run(&format!("kubectl config set-context --current --namespace {}", s.namespace));
        reader
    }

    fn try_run(&self, script: &str) -> Outcome {
        let home = self.home.path();
        let mut shell = Command::new("timeout");
        shell.args(["120", "bash", "-euo", "pipefail", "-c", script]).current_dir(home).env_clear();
        shell.env("HOME", home).env("KUBECONFIG", home.join("kubeconfig"));
        shell.env("PATH", format!("{}:{}", home.display(), std::env::var("PATH").unwrap()));
        shell.envs([("CLUSTER", CLUSTER), ("VERSION", NEXT_VERSION), ("MACHINE", "next")]);
        finish(&mut shell, "")
    }

    #[track_caller]
    fn run(&self, script: &str) -> String {
        let outcome = self.try_run(script);
        assert_eq!(outcome.code, 0, "{script}{outcome:#?}");
        outcome.stdout
    }

    /// The fenced blocks under a heading, each with its language as the first line.
    fn blocks(&self, heading: &str) -> Vec<&str> {
        let section = self.page.split("\n## ").find(|section| section.lines().next() == Some(heading));
        section.expect(heading).split("```").skip(1).step_by(2).collect()
    }

    /// Runs a section's shell blocks, and returns what they print. A block whose output the page shows only reads, so
    /// it is repeated until it prints that.
    #[track_caller]
    fn follow(&self, heading: &str) -> String {
        let blocks = self.blocks(heading);
        let mut printed = String::new();
        for (index, block) in blocks.iter().enumerate() {
            let Some(script) = block.strip_prefix("sh\n") else { continue };
            self.blocks_run.set(self.blocks_run.get() + 1);
            printed += &match blocks.get(index + 1).and_then(|next| next.strip_prefix("text\n")) {
                Some(shown) => self.await_output(script, shown),
                None => self.run(script),
            };
        }
        printed
    }

    /// In what the page shows, `...` matches any text, and the width of a column does not matter.
    #[track_caller]
    fn await_output(&self, script: &str, shown: &str) -> String {
        let code = i32::from(script.ends_with("# exits with 1\n"));
        wait::until_ok(&format!("{script}to print\n{shown}"), || {
            let outcome = self.try_run(script);
            let printed = single_spaced(&outcome.stdout);
            let mut parts = shown.lines().flat_map(|line| line.split("..."));
            let is_as_shown = parts.all(|part| printed.contains(&single_spaced(part)));
            if outcome.code == code && is_as_shown { Ok(printed) } else { Err(outcome) }
        })
    }

    /// Fails if the page has a shell block that the test has left out.
    #[track_caller]
    fn finish(self) {
        assert_eq!(self.blocks_run.get(), self.page.matches("```sh\n").count());
    }
}

fn single_spaced(text: &str) -> String {
    Vec::from_iter(text.split_whitespace()).join(" ")
}

fn upgrade_kubernetes(sites: &Sites) {
    let (s, controller) = Scenario::running(sites.plain(), &[]);
    s.add_group("workers", policy("Replace"));
    s.add_joined("workers", "old");
    let reader = Reader::of("upgrade-kubernetes.md", &s);
    reader.follow("Check the specs");
    reader.follow("Upgrade the control plane");
    assert_eq!(s.api.get(&s.control_plane(CLUSTER))["spec"]["version"], NEXT_VERSION);
    s.provision(CLUSTER, CLUSTER);
    reader.follow("Upgrade a node group");
    s.add_joined("workers", "new");
    s.remove_machine("old");
    outwait_settling(&controller);

    let printed = single_spaced(&reader.follow("Confirm"));
    assert!(printed.contains("md/workers yes yes 1/1 0"), "{printed}");
    assert!(printed.ends_with(&format!("NODE new {NEXT_VERSION} new")), "{printed}");
    assert_eq!(rollout_after(&s), Value::Null, "the controller added a rollout to Cluster API's");
    reader.finish();
}

fn rotate_a_secret_and_a_ca(sites: &Sites) {
    let (s, _controller) = Scenario::running(sites.plain(), &[]);
    let reader = Reader::of("rotate.md", &s);
    reader.run(
        "for ca in old-ca new-ca; do
           openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=$ca -keyout key -out $ca.pem
         done
         kubectl create configmap corporate-ca --from-file=ca.crt=old-ca.pem
         echo second > new-token",
    );
    s.put_secret("agent", "token", "first");
    let spec = json!({
        "files": [{"path": "/etc/agent/token", "contentFrom": {"secret": {"name": "agent", "key": "token"}}}],
        "trustedCAs": [{"contentFrom": {"configMap": {"name": "corporate-ca", "key": "ca.crt"}}}],
        "secretsManager": {"mode": "Fetch"},
    });
    s.add_group("workers", spec);
    s.add_joined("workers", "old");

    reader.follow("Store the new secret");
    assert_eq!(s.api.get(&s.secret("agent"))["metadata"]["annotations"], Value::Null);
    let stale = Reader::of("stale-nodes.md", &s);
    assert!(stale.follow("Find them").contains("old [Secret agent]"));
    stale.finish();

    assert_eq!(rollout_after(&s), Value::Null);
    reader.follow("Replace the nodes");
    assert!(rollout_after(&s).is_string());
    s.add_joined("workers", "new");
    assert_ne!(s.userdata("new"), s.userdata("old"));
    s.remove_machine("old");
    reader.follow("Revoke the old secret");

    reader.follow("Rotate a CA");
    wait::until_eq(|| s.status("new")["changedInputs"].take(), json!(["ConfigMap corporate-ca"]));
    s.add_joined("workers", "with-both");
    s.await_condition("with-both", "UpToDate", "True");
    reader.finish();
}

fn change_a_label(sites: &Sites) {
    let (s, controller) = Scenario::running(sites.plain(), &[]);
    s.add_group("workers", policy("Replace"));
    s.add_launched("workers", "old");
    let node = s.register("old");
    s.await_condition("old", "Joined", "True");
    let reader = Reader::of("change-a-label.md", &s);

    reader.follow("Let Cluster API set it");
    let deployment = s.api.get(&s.core("MachineDeployment", "workers"));
    assert_eq!(deployment["spec"]["template"]["metadata"]["labels"]["node.cluster.x-k8s.io/team"], "data");
    outwait_settling(&controller);
    s.await_condition("old", "UpToDate", "True");

    reader.follow("Set it yourself");
    assert_eq!(s.api.get(&node)["metadata"]["labels"]["team"], "data");
    s.await_reason("old", "UpToDate", "TemplateChanged");
    s.add_launched("workers", "new");
    assert!(s.userdata("new").contains("team=data"));
    outwait_settling(&controller);
    assert_eq!(rollout_after(&s), Value::Null);
    reader.finish();
}

/// The real CRD if there is one, so that kubectl refuses a field that Cluster API lacks.
fn health_check_crd() -> Value {
    let kind = "MachineHealthCheck";
    let Some(real) = crds::real("capi") else {
        return crds::stand_in("cluster.x-k8s.io", "v1beta2", kind, "Namespaced");
    };
    real.into_iter().find(|crd| crd["spec"]["names"]["kind"] == kind).unwrap()
}

fn use_a_machine_health_check(sites: &Sites) {
    let (s, _controller) = Scenario::running(sites.plain(), &["--join-timeout=2s"]);
    crds::install(s.api, &[health_check_crd()]);
    s.add_group("workers", json!({}));
    s.add_launched("workers", "dead");
    let reader = Reader::of("health-checks.md", &s);

    reader.follow("Add the check");
    let check = s.api.get(&s.core("MachineHealthCheck", "workers"));
    assert_eq!(check["spec"]["clusterName"], CLUSTER);
    assert_eq!(check["spec"]["selector"]["matchLabels"], json!({keys::DEPLOYMENT_NAME: "workers"}));

    // Cluster API would now delete the Machine, and make another.
    s.await_template("workers", "Joined", "False");
    s.remove_machine("dead");
    s.clone_machine("workers", "next");
    s.published("next");
    reader.follow("Find out why a deleted Machine failed");
    let machine = s.api.get(&s.core("Machine", "next"));
    assert_eq!(machine["metadata"]["annotations"]["cluster.x-k8s.io/skip-remediation"], "");
    reader.finish();
}

fn roll_out_and_hold(sites: &Sites) {
    let (s, controller) = Scenario::running(sites.plain(), &[]);
    let reader = Reader::of("rollouts.md", &s);
    let file = reader.home.path().join("spec.yaml");
    fs::write(&file, reader.blocks("Set the fleet up")[0].strip_prefix("yaml\n").unwrap()).unwrap();
    let spec = read_yaml(&file).remove(0);
    assert!(!items(&spec["postNodeadmCommands"]).is_empty());
    s.open_workload_cluster();
    s.add_group("workers", spec);
    s.add_launched("workers", "old");
    let node = s.register("old");
    let result = json!({"nodeadm.bootstrap.cluster.x-k8s.io/result": "succeeded"});
    s.api.patch(&node, json!({"metadata": {"annotations": result}}));

    let printed = single_spaced(&reader.follow("Watch a change go out"));
    assert!(printed.contains("md/workers yes yes"), "{printed}");
    reader.follow("Hold every group");
    s.edit_template("workers", json!({"kubelet": {"labels": {"team": "data"}}}));
    wait::until_eq(|| s.node_group("workers")["reason"].take(), "WaitingForTurn");
    outwait_settling(&controller);
    assert_eq!(rollout_after(&s), Value::Null);
    s.set_concurrency(CLUSTER, None);
    wait::until("the rollout", || rollout_after(&s).is_string());
    reader.finish();
}

fn ask_for_the_controllers_rights(sites: &Sites) {
    let reader = Reader::of("security.md", &Scenario::new(sites.plain()));
    assert_eq!(reader.follow("The controller's RBAC"), "yes");
    reader.finish();
}
