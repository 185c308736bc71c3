//! Runs the commands of the manual's task pages, as they are written there. The instances and Nodes are simulated.

use std::fs;

use nodeadm_api::keys;
use nodeadm_e2e::api::{items, read_yaml};
use nodeadm_e2e::manual::{Reader, single_spaced};
use nodeadm_e2e::scenario::{CLUSTER, Scenario};
use nodeadm_e2e::tools::Need;
use nodeadm_e2e::{crds, wait};
use serde_json::{Value, json};

use crate::joined::report;
use crate::policies::{policy, rollout_after};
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

fn reader_of(page: &str, s: &Scenario) -> Reader {
    let mut reader = Reader::of(page, s);
    reader.environment =
        vec![("CLUSTER", CLUSTER.into()), ("VERSION", NEXT_VERSION.into()), ("MACHINE", "next".into())];
    reader
}

fn upgrade_kubernetes(sites: &Sites) {
    let (s, controller) = Scenario::running(sites.plain(), &[]);
    s.add_group("workers", policy("Replace"));
    s.await_rollout_record("workers");
    s.add_joined("workers", "old");
    let reader = reader_of("upgrade-kubernetes.md", &s);
    reader.follow("Check the specs");
    reader.follow("Upgrade the control plane");
    assert_eq!(s.api.get(&s.control_plane(CLUSTER))["spec"]["version"], NEXT_VERSION);
    s.provision(CLUSTER, CLUSTER);
    reader.follow("Upgrade a node group");
    s.add_joined("workers", "new");
    s.remove_machine("old");
    wait::until_eq(|| s.node_group("workers")["latestLaunch"]["machine"].take(), "new");
    s.await_template("workers", "Joined", "True");
    controller.outwait_settling();

    let printed = single_spaced(&reader.follow("Confirm"));
    assert!(printed.contains("md/workers yes yes 1/1 0"), "{printed}");
    assert!(printed.ends_with(&format!("NODE new {NEXT_VERSION} new")), "{printed}");
    assert_eq!(rollout_after(&s), Value::Null, "the controller added a rollout to Cluster API's");
    reader.finish();
}

fn rotate_a_secret_and_a_ca(sites: &Sites) {
    let (s, _controller) = Scenario::running(sites.plain(), &[]);
    let reader = reader_of("rotate.md", &s);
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
    let stale = reader_of("stale-nodes.md", &s);
    assert!(single_spaced(&stale.follow("Find them")).contains("old [Secret agent]"));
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
    s.await_rollout_record("workers");
    s.add_launched("workers", "old");
    let node = s.register("old");
    s.await_condition("old", "Joined", "True");
    let reader = reader_of("change-a-label.md", &s);

    reader.follow("Let Cluster API set it");
    let deployment = s.api.get(&s.core("MachineDeployment", "workers"));
    assert_eq!(deployment["spec"]["template"]["metadata"]["labels"]["node.cluster.x-k8s.io/team"], "data");
    controller.outwait_settling();
    s.await_condition("old", "UpToDate", "True");

    reader.follow("Set it yourself");
    assert_eq!(s.api.get(&node)["metadata"]["labels"]["team"], "data");
    s.await_reason("old", "UpToDate", "TemplateChanged");
    s.add_launched("workers", "new");
    assert!(s.userdata("new").contains("team=data"));
    controller.outwait_settling();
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
    let reader = reader_of("health-checks.md", &s);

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
    let reader = reader_of("rollouts.md", &s);
    let file = reader.home.path().join("spec.yaml");
    fs::write(&file, reader.blocks("Set the fleet up")[0].strip_prefix("yaml\n").unwrap()).unwrap();
    let spec = read_yaml(&file).remove(0);
    assert!(!items(&spec["postNodeadmCommands"]).is_empty());
    s.open_workload_cluster();
    s.add_group("workers", spec);
    s.await_rollout_record("workers");
    s.add_launched("workers", "old");
    let node = s.register("old");
    report(&s, &node, "succeeded");

    let printed = single_spaced(&reader.follow("Watch a change go out"));
    assert!(printed.contains("md/workers yes yes"), "{printed}");
    reader.follow("Hold every group");
    s.edit_template("workers", json!({"kubelet": {"labels": {"team": "data"}}}));
    wait::until_eq(|| s.node_group("workers")["reason"].take(), "WaitingForTurn");
    controller.outwait_settling();
    assert_eq!(rollout_after(&s), Value::Null);
    s.set_concurrency(CLUSTER, None);
    wait::until("the rollout", || rollout_after(&s).is_string());
    reader.finish();
}

fn ask_for_the_controllers_rights(sites: &Sites) {
    let reader = reader_of("security.md", &Scenario::new(sites.plain()));
    assert_eq!(reader.follow("The controller's RBAC"), "yes\n");
    reader.finish();
}
